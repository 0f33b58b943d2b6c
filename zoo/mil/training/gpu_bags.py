"""Keeping bags on the GPU from one epoch to the next, as far as they fit."""

from dataclasses import replace
from weakref import WeakValueDictionary

import torch

from zoo.core.device import is_out_of_memory, send
from zoo.mil.network.bag_network import PlacedBag
from zoo.mil.training.cohort import Subject

_FREE_SHARE = 0.5  # of the card's memory, which no bag may take

# The folds of a trial train in step, and share their bags. The last to end frees them.
_on_gpus: WeakValueDictionary[tuple[object, ...], PlacedBag] = WeakValueDictionary()


class GpuBags:
    """The bags that one training keeps on a CUDA `device`.

    Make it once an epoch has ended. Torch has then reserved the memory that the largest bag's
    step needs, so what is still free is really spare. Other workers on the card count too.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.is_full = device, False
        self._kept: dict[tuple[object, ...], PlacedBag] = {}

    def load(self, subject: Subject) -> PlacedBag | None:
        """A copy of the bag of `subject` on the device, or None if it has no room there."""
        files = [slide.file for slide in subject.slides]
        key = (self.device, *(file.key for file in files))
        if (bag := _on_gpus.get(key) or self._place(subject)) is None:
            return None
        for file in files:
            file.check_unchanged()
        self._kept[key] = _on_gpus[key] = bag
        features = bag.features.to(torch.float32, copy=True)  # an aggregator may change its input
        return replace(bag, features=features, cells=subject.label.cells)

    def _place(self, subject: Subject) -> PlacedBag | None:
        files = [slide.file for slide in subject.slides]
        if self.is_full or not files[0].cache.limit:
            return None
        dtype = torch.float16 if all(file.is_half for file in files) else torch.float32
        size = dtype.itemsize * sum(file.shape[0] * file.shape[1] for file in files)
        free, total = torch.cuda.mem_get_info(self.device)
        if free - size >= _FREE_SHARE * total:
            bag = subject.load()
            try:
                features = send(bag.features, self.device, dtype)
                return PlacedBag(features, bag.coords, bag.tile_extent)
            except RuntimeError as error:  # a process may be limited to a part of the card
                if not is_out_of_memory(error):
                    raise
        self.is_full = True
        return None

"""Tiles a second from file to feature file, beside `read_region` in a DataLoader and eager float32.

Both times include loading ResNet50. Ours also finds the tissue and draws the preview.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import h5py
import numpy as np
import openslide
import timm
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

import zoo
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.reading import RATE, SIZE, usual_tile
from benchmarks.speed.slide_files import APERIO, write_slide
from zoo.slides.features import read_bag
from zoo.slides.records import Precision

TARGET, COSINE = 1.3, 0.9999
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)


class Tiles(Dataset):
    def __init__(self, path: Path, coords: np.ndarray) -> None:
        self.path, self.coords = path, coords

    @cached_property
    def slide(self) -> openslide.OpenSlide:  # opened in each of the loader's processes
        return openslide.OpenSlide(self.path)

    def __len__(self) -> int:
        return len(self.coords)

    def __getitem__(self, index: int) -> Tensor:
        tile = np.array(usual_tile(self.slide, tuple(self.coords[index].tolist()), SIZE))
        return (torch.from_numpy(tile).permute(2, 0, 1).contiguous() / 255 - MEAN) / STD


@torch.inference_mode()
def usual(tiles: Tiles, batch_size: int, device: torch.device, out: Path) -> None:
    network = timm.create_model(
        "resnet50.a1_in1k", pretrained=True, features_only=True, out_indices=[3]
    )
    network.eval().to(device)
    workers, on_gpu = min(8, torch.get_num_threads()), device.type == "cuda"
    loader = DataLoader(tiles, batch_size, num_workers=workers, pin_memory=on_gpu)
    features = [
        network(batch.to(device, non_blocking=True))[0].mean(dim=(2, 3)).cpu() for batch in loader
    ]
    with h5py.File(out, "w") as file:
        file["features"], file["coords"] = torch.cat(features).numpy(), tiles.coords


def measure(setup: Setup) -> Iterator[Figure]:
    on_cpu, folder = setup.device.type == "cpu", setup.folder
    side = SIZE * setup.size(16 if on_cpu else 128, 2)
    path = write_slide(folder / "extract.svs", setup.slide, APERIO, side, 0.5)

    def ours(precision: Precision = "auto") -> None:
        device = str(setup.device)
        zoo.extract(path, out=folder / "ours", device=device, precision=precision, overwrite=True)

    ours()
    bag = read_bag(folder / "ours" / "extract.h5")
    assert bag.coords is not None
    # Few people use batches of 2 on a CPU, but they explain much of our gain, so they get a row.
    targets = {32: TARGET, 2: 0} if on_cpu else {256: TARGET}
    out, tiles = folder / "usual.h5", Tiles(path, bag.coords)
    forms = [partial(usual, tiles, size, setup.device, out) for size in targets]
    rate, *baselines = (len(tiles) / seconds for seconds in setup.seconds([ours, *forms], 3))
    for (size, target), baseline in zip(targets.items(), baselines, strict=True):
        case = f"{len(tiles):,} tiles, the baseline in batches of {size}"
        yield Figure.gain(case, baseline, rate, RATE, target)
    expected = torch.from_numpy(read_bag(out).features).double()
    precision: Precision
    for precision in ("float32", "bfloat16"):
        ours(precision)
        found = torch.from_numpy(read_bag(folder / "ours" / "extract.h5").features).double()
        cosine = float(F.cosine_similarity(found, expected).min())
        case = f"In {precision}, the lowest cosine similarity to the baseline's features"
        yield Figure(case, None, cosine, "", target=f"≥ {COSINE}", met=cosine >= COSINE)

"""Reading what earlier commands embedded: images' embeddings, and tiles' features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.core.errors import ZooError
from zoo.core.folders.view_record import ViewRecord
from zoo.core.progress import log, progress_bar
from zoo.core.settings.schema import differences
from zoo.imagetext.model import ImageTextModel
from zoo.inference.stored_vectors import VECTORS, StoredVectors
from zoo.slides.features.bags import Bag, read_bag
from zoo.slides.sources import FEATURE_SUFFIXES, Source, find_sources


@dataclass(frozen=True)
class Images:
    """One results folder's."""

    embeddings: np.ndarray
    names: list[str]
    files: list[Path]

    def cells(self, index: int) -> dict[str, Any]:
        return {"image": self.names[index]}


@dataclass(frozen=True)
class Tiles:
    """One slide's."""

    embeddings: np.ndarray
    slide_id: str
    coords: np.ndarray | None

    def cells(self, index: int) -> dict[str, Any]:
        x, y = (None, None) if self.coords is None else self.coords[index].tolist()
        return {"slide_id": self.slide_id, "tile": index, "x": x, "y": y}


def holds_images(place: Path) -> bool:
    return (place / VECTORS).is_file()


def read_images(model: ImageTextModel, folder: Path) -> Images:
    """Read the embeddings that `zoo predict` or `zoo embed` saved in `folder`."""
    stored = StoredVectors.read(folder)
    names, embeddings, space = list(stored.by_id), np.stack([*stored.by_id.values()]), stored.space
    if space not in ("", model.space) or embeddings.shape[1] != model.config.embed_dim:
        raise ZooError(f"The embeddings in {folder} were made by another model. Name that one.")
    if not space:
        log.warning("%s does not record its model. Check that it was this one.", folder)
    files = ViewRecord.read(folder).files
    return Images(embeddings, names, [files.get(name, Path(name)) for name in names])


def read_tiles(
    model: ImageTextModel,
    sources: Sequence[Source],
    assume_compatible: bool,
    faults: dict[str, str],
) -> Iterator[Tiles]:
    """One slide at a time. A file that cannot be used gets its message in `faults`."""
    wanted = model.image_encoder()[1].model_dump(exclude={"license"})
    with progress_bar("Searching", len(sources)) as advance:
        for source in sources:
            try:
                if len((bag := read_bag(source.path)).features):
                    _check(bag, wanted, source.path, assume_compatible)
                    embeddings = model.project(torch.from_numpy(bag.features)).numpy()
                    yield Tiles(embeddings, source.slide_id, bag.coords)
            except ZooError as error:
                faults[source.slide_id] = str(error)
                log.warning("%s", error)
            advance(1)


def find_features(places: Sequence[Path]) -> list[Source]:
    sources = find_sources(places, FEATURE_SUFFIXES)
    if others := [source.path for source in sources if not source.is_features]:
        raise ZooError(f"{others[0]} is not stored features. Run `zoo extract` or `embed` first.")
    return sources


def _check(bag: Bag, wanted: dict[str, Any], path: Path, assume_compatible: bool) -> None:
    if bag.record:
        if bag.record.preprocessing.tiling.coarser:
            raise ZooError(f"{path} joins several resolutions. Extract it with one --mpp.")
        made = bag.record.preprocessing.encoder.model_dump(exclude={"license"})
        if changes := differences(made, wanted, ("in the file", "for the model")):
            raise ZooError(
                f"{path} was made by another encoder:\n{changes}\n"
                "Extract it with this model as --encoder."
            )
    elif not assume_compatible:
        raise ZooError(f"{path} does not record its encoder. If it is this: --assume-compatible.")
    elif (width := bag.features.shape[1]) != wanted["dim"]:
        raise ZooError(f"{path} has {width} features a tile, and this model takes {wanted['dim']}.")

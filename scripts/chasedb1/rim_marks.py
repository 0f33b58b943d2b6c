"""Counting the pixels that a model marks falsely near the rim of the field of view."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from scripts.chasedb1.drawn_rims import reframed
from scripts.chasedb1.photographs import Collection
from zoo.core.tables.table import ResultTable
from zoo.images.reading import read_image
from zoo.masks.reading.files import read_raster
from zoo.segmentation.images.field import field_width, find_field
from zoo.segmentation.model import SegmentationModel

_BAND, _SLACK = 0.02, 0.004  # as shares of the field's width
_DRAWINGS = 3  # of each validation photograph
METHOD = (
    f"A pixel is near the rim if it lies outside the field of view, or inside it by up to "
    f"{_BAND:.0%} of its width. A marked one is false if no observer traced a vessel within "
    f"{_SLACK:.1%} of that width. The counts are sums over the images. The share found is of the "
    "reference's vessel pixels near the rim, so a model cannot gain by marking nothing there. A "
    "real photograph's rim is the one that v2 finds."
)


class Case(NamedTuple):
    field: np.ndarray
    tracings: Sequence[np.ndarray]  # the reference first
    masks: Sequence[np.ndarray]  # one for each model


def drawn_cases(chase: Collection, models: Sequence[SegmentationModel]) -> Iterator[Case]:
    """The photographs of `chase`, each behind several drawn rims."""
    observers = [chase.tracings(folder) for folder in chase.observers]
    for seed, file in enumerate(sorted(chase.photographs * _DRAWINGS)):
        picture, field = reframed(read_image(file), seed)
        results = [model.segment(picture, answer_unfamiliar=True) for model in models]
        tracings = [_marked(own[file]) & field for own in observers]
        yield Case(field, tracings, [np.asarray(result.mask) for result in results])


def real_cases(collection: Collection, answers: Sequence[Path]) -> Iterator[Case]:
    """The photographs of a `collection`, with the masks in each model's folder of `answers`."""
    observers = [collection.tracings(folder) for folder in collection.observers]
    for file in collection.photographs:
        masks = [_marked(folder / "masks" / f"{file.stem}.png") for folder in answers]
        yield Case(find_field(read_image(file)), [_marked(own[file]) for own in observers], masks)


def count_marks(case: Case) -> np.ndarray:
    """For each mask, near the rim: its false pixels, its true ones, and those of the reference."""
    width = field_width(case.field)
    is_near = distance_transform_edt(case.field) <= _BAND * width
    is_untraced = distance_transform_edt(~np.any(case.tracings, axis=0)) > _SLACK * width
    real = case.tracings[0] & is_near
    return np.array(
        [
            [(mask & is_near & is_untraced).sum(), (mask & real).sum(), real.sum()]
            for mask in case.masks
        ]
    )


def rim_table(sets: Iterable[tuple[str, Iterable[Case]]]) -> ResultTable:
    """A row for each of the titled `sets`, whose cases have the masks of v1 and of v2."""
    rows = []
    for title, cases in sets:
        false, found, real = np.sum([count_marks(case) for case in cases], axis=0).T
        shares = (f"{share:.0%}" for share in found / real)
        rows.append(
            [title, *(f"{count:,}" for count in false), f"{false[1] / false[0]:.2f}", *shares]
        )
    columns = ["Images", "False pixels, v1", "False pixels, v2", "Ratio", "Found, v1", "Found, v2"]
    return ResultTable.of("Near the rim", METHOD, columns, rows)


def _marked(file: Path) -> np.ndarray:
    return read_raster(file, "reference").values > 0

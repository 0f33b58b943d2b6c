"""The contract of a measure, as checks."""

import math

import numpy as np

from zoo.contracts.masks import Mask
from zoo.contracts.measure import Measure
from zoo.core.errors import listing
from zoo.testing.figures import expect_figures, expect_one_answer
from zoo.testing.subject import Subject, declared_options, expect

_USUAL, _LARGE = 129, 1001
_DOUBLING = 1.3  # how far a figure may stray. A wrong power moves it by a factor of 2 or more


def columns(subject: Subject) -> None:
    measure = subject.create()
    expect(measure.columns, "columns is empty.")
    _measure(measure, _vessels(_USUAL))


def empty_masks_and_one_pixel(subject: Subject) -> None:
    measure, empty = subject.create(), np.zeros((_USUAL, _USUAL), bool)
    dot = empty.copy()
    dot[0, 0] = True
    for pixels in (empty, dot, ~empty):
        _measure(measure, pixels)


def field_of_view(subject: Subject) -> None:
    region = np.hypot(*(np.indices((_USUAL, _USUAL)) - _USUAL / 2)) < 0.35 * _USUAL
    _measure(subject.create(), _vessels(_USUAL) & region, region)


def units(subject: Subject) -> None:
    measure, pixels = subject.create(), _vessels(_USUAL)
    doubled = _measure(measure, pixels.repeat(2, axis=0).repeat(2, axis=1))
    for name, value in _measure(measure, pixels).items():
        if value and doubled[name] and math.isfinite(factor := doubled[name] / value):
            power = measure.columns[name]
            expect(
                1 / _DOUBLING < factor / 2**power < _DOUBLING,
                f"{name} is {factor:.2f} times as large in an image of twice the size, but its "
                f"power of length in columns is {power}.",
            )


def large_mask(subject: Subject) -> None:
    _measure(subject.create(), _vessels(_LARGE))


def determinism(subject: Subject) -> None:
    measure, pixels = subject.create(), _vessels(_USUAL)
    expect_one_answer(measure, lambda plugin: _measure(plugin, pixels), "mask")


GPU_CHECKS = ()  # a measure is given arrays, and never a device
CHECKS = (
    declared_options,
    columns,
    empty_masks_and_one_pixel,
    field_of_view,
    units,
    large_mask,
    determinism,
)


def _vessels(side: int) -> np.ndarray:
    """A ring with a bar through it, both seven pixels thick."""
    rows, across = np.indices((side, side)) - side // 2
    ring = np.abs(np.hypot(rows, across) - side // 5) < 3.5
    return ring | ((np.abs(rows) < 3.5) & (np.abs(across) < side // 2 - 4))


def _measure(
    measure: Measure, pixels: np.ndarray, region: np.ndarray | None = None
) -> dict[str, float]:
    mask, given = Mask(pixels.copy(), np.ones(2)), None if region is None else region.copy()
    figures = measure(mask, given)
    expect((mask.pixels == pixels).all(), "It changes the mask, which others share.")
    expect(np.all(given == region), "It changes the region, which others share.")
    odd = figures.keys() ^ measure.columns.keys()
    expect(not odd, f"These are not both in columns and in its answer: {listing(sorted(odd))}.")
    expect_figures(figures)
    return figures

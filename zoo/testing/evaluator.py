"""The contract of an evaluator, as checks."""

import math

import numpy as np

from zoo.contracts.evaluator import Evaluator
from zoo.contracts.masks import MaskPair, Undefined
from zoo.core.errors import listing
from zoo.testing.figures import expect_figures, expect_one_answer
from zoo.testing.subject import Subject, declared_options, expect

_USUAL, _LARGE = 33, {2: 1001, 3: 101}


def columns(subject: Subject) -> None:
    evaluator = subject.create()
    dimensions = set(evaluator.dimensions)
    expect(dimensions and dimensions <= {2, 3}, "dimensions must hold 2, 3 or both.")
    given = {name for ndim in dimensions for name in _score(evaluator, *_unlike(ndim, _USUAL))}
    never = evaluator.ideals.keys() - given
    expect(not never, f"These are in ideals, and never given: {listing(sorted(never))}.")


def perfect_prediction(subject: Subject) -> None:
    evaluator = subject.create()
    for mask in (_cross(ndim, _USUAL) for ndim in evaluator.dimensions):
        for name, value in _score(evaluator, mask, mask).items():
            ideal = evaluator.ideals[name]
            is_ideal = isinstance(value, Undefined) or math.isclose(value, ideal, abs_tol=1e-6)
            expect(is_ideal, f"{name} is {value:g} for a perfect prediction, not {ideal:g}.")


def empty_masks_and_one_pixel(subject: Subject) -> None:
    evaluator = subject.create()
    for cross in (_cross(ndim, _USUAL) for ndim in evaluator.dimensions):
        empty, dot = np.zeros_like(cross), np.zeros_like(cross)
        dot[(1,) * dot.ndim] = True
        for prediction in (empty, dot, cross, ~empty):
            for reference in (empty, dot, cross):
                _score(evaluator, prediction, reference)


def no_score_map(subject: Subject) -> None:
    evaluator = subject.create()
    for ndim in evaluator.dimensions:
        _score(evaluator, *_unlike(ndim, _USUAL), has_scores=False)


def large_mask(subject: Subject) -> None:
    evaluator = subject.create()
    for ndim in evaluator.dimensions:
        _score(evaluator, *_unlike(ndim, _LARGE[ndim]))


def determinism(subject: Subject) -> None:
    evaluator = subject.create()
    masks = _unlike(evaluator.dimensions[0], _USUAL)
    expect_one_answer(evaluator, lambda plugin: _score(plugin, *masks), "pair")


GPU_CHECKS = ()  # an evaluator is given arrays, and never a device
CHECKS = (
    declared_options,
    columns,
    perfect_prediction,
    empty_masks_and_one_pixel,
    no_score_map,
    large_mask,
    determinism,
)


def _cross(dimensions: int, side: int) -> np.ndarray:
    """A bar along each axis, three pixels thick."""
    offsets = np.abs(np.indices((side,) * dimensions) - side // 2)
    return ((offsets <= 1).sum(axis=0) >= dimensions - 1) & (offsets.max(axis=0) < side // 2 - 2)


def _unlike(dimensions: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    reference = _cross(dimensions, side)
    prediction = np.roll(reference, 1, axis=1)
    prediction[side // 4] = False
    return prediction, reference


def _score(
    evaluator: Evaluator, prediction: np.ndarray, reference: np.ndarray, has_scores: bool = True
) -> dict[str, float]:
    scores = prediction.astype(np.float32) if has_scores else None
    pair = MaskPair.of(prediction.copy(), reference.copy(), scores=scores)
    figures = evaluator(pair)
    is_intact = scores is None or (scores == prediction).all()
    expect(is_intact, "It changes the score map, which others share.")
    after = np.array([pair.prediction.pixels, pair.reference.pixels])
    expect((after == [prediction, reference]).all(), "It changes the masks, which others share.")
    for name in figures:
        expect(name in evaluator.ideals, f"{name} is not in ideals.")
    expect_figures(figures)
    return figures

"""Fitting probabilities and thresholds on validation examples.

A scaling is the factor of the log probabilities, followed by each class's bias. It never changes
an answer: a threshold moves with the probabilities, and the likeliest class stays the likeliest.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, softmax
from torch import Tensor

Scaling = tuple[float, ...]  # empty where none was fitted

# With fewer validation examples of a class than this, a fit is more noise than correction.
FEWEST_TO_CALIBRATE = 10
CALIBRATED = "The p_ columns are probabilities, calibrated on validation."
NOT_CALIBRATED = "The p_ columns are scores that rank cases: the model stores no calibration."
_SCALES = (0.05, 10.0)  # above 0, so that the order of the answers never changes


def can_calibrate(truths: np.ndarray, classes: int) -> bool:
    """Whether `truths`, which are indices of classes, hold enough of each of the `classes`."""
    return bool(np.bincount(truths.astype(int), minlength=classes).min() >= FEWEST_TO_CALIBRATE)


def choose_threshold(is_positive: np.ndarray, probability: np.ndarray) -> float:
    """The cut with the best balanced accuracy, midway between two scores; on a tie, nearest 0.5."""
    scores = np.unique(probability)
    cuts = (scores[1:] + scores[:-1]) / 2
    if not len(cuts):
        return 0.5
    positives, negatives = np.sort(probability[is_positive]), np.sort(probability[~is_positive])
    rejected, missed = negatives.searchsorted(cuts), positives.searchsorted(cuts)
    gain = rejected * len(positives) - missed * len(negatives)
    best = cuts[gain == gain.max()]
    return float(best[np.abs(best - 0.5).argmin()])


def calibrate_finding(
    is_present: np.ndarray, probabilities: np.ndarray, calibration: bool
) -> tuple[Scaling, float]:
    """One finding's scaling by Platt's method, and its threshold on the scaled probability.

    Args:
        is_present: Whether each validation example has the finding. Some must, and some must not.
        probabilities: (N, 2), of its absence and then of its presence.
        calibration: Whether a scaling is wanted. There is none if the examples are too few.
    """
    threshold = choose_threshold(is_present, probabilities[:, 1])
    if not (calibration and can_calibrate(is_present, 2)):
        return (), threshold
    # The log-odds are standardised, so that the limits on the scale suit timid and bold models.
    odds = np.diff(_logs(probabilities))[:, 0]
    centre, spread = odds.mean(), odds.std() or 1.0
    standard = np.outer((odds - centre) / spread, [0, 1])
    scale, bias = _fit(is_present.astype(int), standard, has_bias=True)
    scaling = float(scale / spread), 0.0, float(bias - scale * centre / spread)
    return scaling, float(rescale(both_classes(np.array(threshold)), scaling)[1])


def calibrate_classes(truths: np.ndarray, probabilities: np.ndarray) -> Scaling:
    """One temperature for `probabilities` (N, classes), if there are enough of each class.

    The classes get no biases, which would change answers and so undo `--class-weights`.
    """
    classes = probabilities.shape[1]
    if not can_calibrate(truths, classes):
        return ()
    logs = _logs(probabilities)
    spread = logs.std(axis=1).mean() or 1.0
    scale, _ = _fit(truths, logs / spread, has_bias=False)
    return float(scale / spread), *[0.0] * classes


def rescale(probabilities: np.ndarray, scaling: Sequence[float]) -> np.ndarray:
    """The `probabilities` (..., classes) under a `scaling`, which may be empty."""
    if not scaling:
        return probabilities
    return softmax(scaling[0] * _logs(probabilities) + np.array(scaling[1:]), axis=-1)


def rescale_tensor(probabilities: Tensor, scaling: Sequence[float]) -> Tensor:
    """`rescale` in torch."""
    if not scaling:
        return probabilities
    logs = probabilities.clamp(min=1e-30).log()
    return (scaling[0] * logs + logs.new_tensor(scaling[1:])).softmax(dim=-1)


def both_classes(probabilities: np.ndarray) -> np.ndarray:
    """Turn a finding's `probabilities` (...) into those of absence and presence (..., 2)."""
    return np.stack([1 - probabilities, probabilities], axis=-1)


def not_calibrated(what: str, is_wanted: bool, lacking: str = "examples of some class") -> str:
    """The caution that `what`, such as "The scores", were left as the network gave them."""
    reason = f"validation had under {FEWEST_TO_CALIBRATE} {lacking}"
    return f"{what} are not calibrated probabilities: {reason if is_wanted else 'none was fitted'}."


def in_some_folds(is_so: Sequence[bool]) -> str:
    """Words for a caution that holds for some folds only, such as " of 1 of the 4 folds"."""
    return "" if all(is_so) else f" of {sum(is_so)} of the {len(is_so)} folds"


def _fit(truths: np.ndarray, logs: np.ndarray, has_bias: bool) -> tuple[float, float]:
    """The factor of `logs` (N, classes), and the last class's bias, that suit the `truths` best.

    The labels are softened as in Platt (1999), so that a validation set with no mistake makes the
    answers only as sure as its size allows.
    """
    from scipy.optimize import minimize  # imported here, so that loading a model is quick

    classes = logs.shape[1]
    alike = np.bincount(truths, minlength=classes)[truths, None]
    wanted = (np.eye(classes)[truths] * alike + 1) / (alike + classes)

    def loss(values: np.ndarray) -> float:
        logits = values[0] * logs + values[1] * np.eye(classes)[-1]
        return -(wanted * log_softmax(logits, axis=1)).sum(axis=1).mean()

    biases = (None, None) if has_bias else (0, 0)
    scale, bias = minimize(loss, np.array([1.0, 0.0]), bounds=[_SCALES, biases]).x
    return scale, bias


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.astype(float).clip(1e-30))

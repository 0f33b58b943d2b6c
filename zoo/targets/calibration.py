"""Correcting probabilities that are too sure, or shifted: a temperature, and a bias a class."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, softmax

_SCALES = (0.05, 10.0)  # above 0, so that the order of two-class answers never changes


def fit_scaling(truths: np.ndarray, probabilities: np.ndarray) -> tuple[float, ...]:
    """The scale of the log `probabilities` (N, classes), followed by each class's bias.

    The labels are softened as in Platt (1999), so that a small validation set with no mistake
    does not make every answer certain.
    """
    from scipy.optimize import minimize  # imported here, so that loading a model is quick

    classes, logs = probabilities.shape[1], _logs(probabilities)
    alike = np.bincount(truths, minlength=classes)[truths, None]
    wanted = (np.eye(classes)[truths] * alike + 1) / (alike + classes)

    def loss(scaling: np.ndarray) -> float:
        return -(wanted * log_softmax(scaling[0] * logs + scaling[1:], axis=1)).sum(axis=1).mean()

    bounds = [_SCALES, *[(None, None)] * classes]
    return tuple(minimize(loss, np.r_[1.0, np.zeros(classes)], bounds=bounds).x.tolist())


def rescale(probabilities: np.ndarray, scaling: Sequence[float]) -> np.ndarray:
    """The `probabilities` (..., classes) under what `fit_scaling` gave, if it gave anything."""
    if not scaling:
        return probabilities
    return softmax(scaling[0] * _logs(probabilities) + np.array(scaling[1:]), axis=-1)


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(1e-30))

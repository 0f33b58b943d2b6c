"""Classification figures, and the choice of a threshold."""

import numpy as np
from sklearn.metrics import roc_auc_score

from zoo.mil.config import Target


def auc(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Macro one-vs-rest, which is the usual AUC for two classes. NaN if a class is absent."""
    classes = probabilities.shape[1]
    if len(set(targets)) < classes:
        return np.nan
    return float(roc_auc_score(np.eye(classes)[targets], probabilities))


def choose_threshold(is_positive: np.ndarray, probability: np.ndarray) -> float:
    """The cut with the best balanced accuracy, midway between two scores; on a tie, nearest 0.5."""
    scores = np.unique(probability)
    cuts = (scores[1:] + scores[:-1]) / 2
    if not len(cuts):
        return 0.5
    positives, negatives = np.sort(probability[is_positive]), np.sort(probability[~is_positive])
    gain = negatives.searchsorted(cuts) * len(positives) - positives.searchsorted(cuts) * len(
        negatives
    )
    best = cuts[gain == gain.max()]
    return float(best[np.abs(best - 0.5).argmin()])


def summarize(
    targets: np.ndarray, probabilities: np.ndarray, target: Target
) -> dict[str, float | None]:
    """Figures at the target's threshold; None where a class that one needs is absent."""
    right = target.decide(probabilities) == targets
    recalls = [
        right[targets == k].mean() if k in targets else np.nan for k in range(len(target.classes))
    ]
    figures = {
        "auc": auc(targets, probabilities),
        "accuracy": right.mean(),
        "balanced_accuracy": np.mean(recalls),
    }
    if (positive := target.positive_index) is not None:
        figures |= {"sensitivity": recalls[positive], "specificity": recalls[1 - positive]}
    return {name: None if np.isnan(value) else float(value) for name, value in figures.items()}

"""Figures for findings that need not exclude each other, with intervals by patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from zoo.core.intervals import estimate, mean_of_defined, resample
from zoo.core.ranking import ranking_figures
from zoo.imagetext.data.corpus import Items
from zoo.labeler.vocabulary import Vocabulary


@dataclass(frozen=True)
class Truth:
    """What is known of some images or texts, for the findings that are scored."""

    names: list[str]
    labels: np.ndarray  # (N, findings): 1, 0, or -1 where it is uncertain or unknown
    patients: list[str]

    @classmethod
    def of(cls, items: Items, names: Sequence[str], vocabulary: Vocabulary) -> Self:
        labels = items.labels[:, np.array([vocabulary.find(name) for name in names], int)]
        for column, name in enumerate(names):
            if own := items.classes.get(name):
                labels[list(own), column] = list(own.values())
        return cls(list(names), np.where(items.is_labelled[:, None], labels, -1), items.patients)

    @property
    def counts(self) -> np.ndarray:
        return (self.labels == 1).sum(axis=0)

    @property
    def scorable(self) -> list[str]:
        """The findings that are present in at least one item and absent in at least one."""
        both = (self.counts > 0) & (self.labels == 0).any(axis=0)
        return [name for name, is_so in zip(self.names, both, strict=True) if is_so]

    @cached_property
    def sole(self) -> np.ndarray:
        """Each item's only finding by index, or -1 if it has none, several or an uncertain one."""
        is_sole = ((self.labels == 1).sum(axis=1) == 1) & (self.labels >= 0).all(axis=1)
        return np.where(is_sole, (self.labels == 1) @ np.arange(len(self.names)), -1)

    @cached_property
    def weights(self) -> np.ndarray:
        """How often each resample draws each item, as (resamples, N). Patients are drawn whole."""
        patients, index = np.unique(self.patients, return_inverse=True)
        return resample(len(patients))[:, index]

    def mean_auc(self, scores: np.ndarray) -> float:
        return float(mean_of_defined(self._aucs(scores, np.ones((1, len(scores)))))[0])

    def resampled_mean_auc(self, scores: np.ndarray) -> np.ndarray:
        return mean_of_defined(self._aucs(scores, self.weights))

    def classification(self, scores: np.ndarray, choices: np.ndarray) -> dict[str, Any]:
        """Compute AUCs from `scores`, and accuracies from the highest logit in `choices`."""
        aucs = self._aucs(scores, self.weights)
        right, has_one = choices.argmax(axis=1) == self.sole, self.sole >= 0
        single = {
            "accuracy": estimate(self.mean(right, has_one)),
            "balanced_accuracy": estimate(self.mean_over_classes(right, self.sole)),
        }
        return {
            "auc": {name: estimate(auc) for name, auc in zip(self.names, aucs, strict=True)},
            "mean_auc": estimate(mean_of_defined(aucs)),
        } | (single if len(self.names) > 1 and has_one.any() else {})

    @np.errstate(invalid="ignore")
    def mean(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        return self.weights @ (values * among) / (self.weights @ among)

    def mean_over_classes(self, values: np.ndarray, classes: np.ndarray) -> np.ndarray:
        present = np.unique(classes[classes >= 0])
        means = [self.mean(values, classes == label) for label in present]
        return mean_of_defined(np.reshape(means, (len(present), len(self.weights))))

    def _aucs(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        aucs = []
        for labels, score in zip(self.labels.T, scores.T, strict=True):
            aucs.append(ranking_figures(labels == 1, score, weights * (labels >= 0))[0])
        return np.array(aucs)

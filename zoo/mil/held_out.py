"""Answers for slides that a model has not seen, and their figures with intervals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.intervals import estimate, mean_of_defined, resample
from zoo.core.tables import write_table
from zoo.mil.config import Target
from zoo.mil.labels import Label, knows_patients
from zoo.mil.metrics import figures


@dataclass(frozen=True)
class Answer:
    label: Label
    fold: int
    truth: int
    probabilities: np.ndarray


@dataclass(frozen=True)
class HeldOut:
    rows: Sequence[Answer]
    targets: Mapping[int, Target]  # by fold, since each chose its own threshold

    @property
    def target(self) -> Target:
        return next(iter(self.targets.values()))

    @cached_property
    def truths(self) -> np.ndarray:
        return np.array([row.truth for row in self.rows])

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.array([row.probabilities for row in self.rows])

    @cached_property
    def answers(self) -> np.ndarray:
        return np.array([self.targets[row.fold].decide(row.probabilities) for row in self.rows])

    @cached_property
    def folds(self) -> dict[int, np.ndarray]:
        """The rows of each fold."""
        folds = np.array([row.fold for row in self.rows])
        return {fold: np.flatnonzero(folds == fold) for fold in sorted(set(folds.tolist()))}

    @cached_property
    def resampled(self) -> dict[str, np.ndarray]:
        """Each figure, as (folds, 1 + resamples)."""
        return self._resample(list(self.folds.values()))

    def by_patient(self) -> "HeldOut":
        """A row for each patient, with their slides averaged. Those of two classes have none."""
        slides = defaultdict(list)
        for row in self.rows:
            slides[row.label.case_id, row.fold].append(row)
        rows = [
            Answer(own[0].label, fold, own[0].truth, np.mean([x.probabilities for x in own], 0))
            for (_, fold), own in slides.items()
            if len({each.truth for each in own}) == 1
        ]
        return HeldOut(rows, self.targets)

    def summary(self, report_by: Sequence[str]) -> dict[str, Any]:
        """The `test` section of metrics.json."""
        summary = self._counts() | {"slide": self._estimates(self.resampled)}
        if knows_patients([row.label for row in self.rows]):
            patients = self.by_patient()
            mixed = summary["patients"] - patients._counts()["patients"]
            summary["patients_of_two_classes"] = mixed
            if patients.rows:
                summary["patient"] = self._estimates(patients.resampled)
        summary["by"] = {column: self._breakdown(column) for column in report_by}
        return summary

    def write(self, path: Path) -> None:
        classes = self.target.classes
        names = [f"p_{name}" for name in classes]
        rows = (
            {"slide_id": row.label.slide_id, "case_id": row.label.case_id, "fold": row.fold}
            | {"label": classes[row.truth], "prediction": classes[answer]}
            | dict(zip(names, row.probabilities.tolist(), strict=True))
            for row, answer in zip(self.rows, self.answers, strict=True)
        )
        write_table(path, ["slide_id", "case_id", "fold", "label", "prediction", *names], rows)

    def _breakdown(self, column: str) -> dict[str, Any]:
        """With the folds pooled, since a group may have few slides in each."""
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.label.cells[column]].append(row)
        parts = {name: HeldOut(rows, self.targets) for name, rows in sorted(groups.items())}
        return {
            name: part._counts()
            | {"slide": self._estimates(part._resample([np.arange(len(part.rows))]))}
            for name, part in parts.items()
        }

    def _resample(self, folds: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        # One draw of patients serves all folds, as supplied splits may test a patient in several.
        patients, of_row = np.unique([x.label.case_id for x in self.rows], return_inverse=True)
        draws, positive = resample(len(patients)), self.target.positive_index
        cases = (self.truths, self.probabilities, self.answers)

        def of_fold(rows: np.ndarray) -> dict[str, np.ndarray]:
            truths, probabilities, answers = (each[rows] for each in cases)
            # In parts, as the figures hold a dozen arrays of resamples by slides.
            parts = [
                figures(truths, probabilities, answers, positive, some[:, of_row[rows]])
                for some in np.array_split(draws, 1 + len(rows) // 200)
            ]
            return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}

        of_folds = [of_fold(rows) for rows in folds]
        return {name: np.array([each[name] for each in of_folds]) for name in of_folds[0]}

    def _counts(self) -> dict[str, Any]:
        return {
            "slides": len({row.label.slide_id for row in self.rows}),
            "patients": len({row.label.case_id for row in self.rows}),
        }

    @staticmethod
    def _estimates(resampled: Mapping[str, np.ndarray]) -> dict[str, Any]:
        return {
            name: dict(estimate(mean_of_defined(values)))
            | {"folds": [None if np.isnan(x) else x for x in values[:, 0].tolist()]}
            for name, values in resampled.items()
        }

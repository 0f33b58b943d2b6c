"""The multilabel target: each example has or lacks each of several findings."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.target import (
    Answer,
    Cells,
    HeldOut,
    Monitored,
    Parts,
    Target,
    TensorMap,
    Wording,
)
from zoo.core.device import send
from zoo.core.errors import ZooError, listing
from zoo.core.numbers.intervals import mean_over_parts
from zoo.core.progress import log
from zoo.core.results import Plot
from zoo.core.settings.schema import Schema, comma_list
from zoo.core.tables.cells import as_number
from zoo.core.tables.table import ResultTable, column_key
from zoo.targets.calibration import (
    CALIBRATED,
    NOT_CALIBRATED,
    Scaling,
    both_classes,
    calibrate_finding,
    not_calibrated,
    rescale,
    rescale_tensor,
)
from zoo.targets.class_names import class_key, plain_finding, says_found
from zoo.targets.classification import metrics
from zoo.targets.classification.report import FEW_PATIENTS, output_name
from zoo.targets.curves import ranking_plots
from zoo.targets.findings import finding_figures, is_known
from zoo.targets.scoring import independent_unit

_SHOWN = ("auc", "average_precision", "balanced_accuracy", "sensitivity", "specificity", "brier")
_TITLES = {name: metrics.TITLES[name] for name in _SHOWN}
_BY_LABEL = {name: _TITLES[name] for name in _SHOWN[:5]}  # as many as fit across a page
Truth = tuple[float, ...]  # 1 present, 0 absent, NaN blank


class Finding(Schema):
    """One column's two values, and the share of its labelled examples that have the finding."""

    present: str
    absent: str
    share: float

    def read(self, cell: str, column: str) -> float:
        if not cell:
            return np.nan
        found = {class_key(self.absent): False, class_key(self.present): True}.get(class_key(cell))
        # Another cohort may spell its values otherwise, which is safe if neither cohort's mislead.
        if found is None and plain_finding([self.present, self.absent]) == self.present:
            found = says_found(cell)
        if found is None:
            raise ZooError(
                f"'{column}' holds '{cell}', and the model knows '{self.present}' and "
                f"'{self.absent}'. Rename it, or leave it blank."
            )
        return float(found)


class Multilabel(Target):
    """One model for several columns of two values each, such as genes that are mutated or not.

    Each column has its own output, threshold and figures. A blank is left out of the loss and of
    the figures. `positive` names the value that is the finding, or several with commas, for
    columns whose words do not make it plain. `calibration` corrects the probabilities of
    each label that validation has enough of.
    """

    monitored: ClassVar[Monitored] = {"auc": ("mean AUC", "max")}
    fitted, calibrated = ("columns", "read_from", "findings"), ("thresholds", "scalings")
    takes_blanks = True

    kind: str = "multilabel"
    positive: str | None = None
    calibration: bool = True
    columns: tuple[str, ...] = ()
    read_from: tuple[str, ...] = ()  # another cohort's names for the columns
    findings: tuple[Finding, ...] = ()
    thresholds: tuple[float, ...] = ()
    scalings: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def untrained(cls, columns: Sequence[str]) -> Self:
        """Make a target from the findings' names alone. Each is as likely present as absent."""
        findings = (Finding(present="1", absent="0", share=0.5),) * len(columns)
        return cls(columns=tuple(columns), findings=findings, calibration=False)

    def reading(self, given: str | None, **flags: str) -> Self:
        names = tuple(comma_list(given)) if given else self.columns
        if len(set(map(column_key, names))) < len(names):
            raise ZooError(f"--target {given}: it names a column twice.")
        if not self.findings:
            return super().reading(given, **flags).model_copy(update={"columns": names})
        if len(names) != len(self.columns):
            raise ZooError(f"--target must name a column for each of: {listing(self.columns)}.")
        if set(map(column_key, names)) == set(map(column_key, self.columns)):
            names = self.columns  # in whatever order they were given
        return super().reading(given, **flags).model_copy(update={"read_from": names})

    def asks_as(self, other: Target) -> bool:
        if not isinstance(other, Multilabel):
            return False
        return list(map(column_key, self.columns)) == list(map(column_key, other.columns))

    def subject(self, given: str) -> str:
        return "-".join(self.columns) if len(self.columns) < 5 else f"{len(self.columns)}-labels"

    def label_columns(self, given: str) -> list[str]:
        return list(self.read_from or self.columns)

    def fit(self, labels: Sequence[Cells], origin: str) -> Self:
        columns = zip(self.columns, zip(*labels, strict=True), strict=True)
        findings = tuple(self._learn(name, list(filter(None, cells))) for name, cells in columns)
        present = {class_key(finding.present) for finding in findings}
        if self.positive and class_key(self.positive) not in present:
            for value in comma_list(self.positive):
                if class_key(value) not in present:
                    raise ZooError(f"--positive {value}: no column of --target holds that value.")
        chosen = zip(self.columns, findings, strict=True)
        log.info("The findings are %s.", "; ".join(f"{k}: {one.present}" for k, one in chosen))
        return self.model_copy(update={"findings": findings})

    def _learn(self, column: str, cells: Sequence[str]) -> Finding:
        values = {class_key(cell): cell for cell in sorted(cells)}
        if len(values) != 2:
            is_numeric = len(values) > 5 and None not in map(as_number, cells)
            kind = "regression" if is_numeric else "classification"
            remedy = f"Train it alone, with --target-kind {kind}." if len(values) > 2 else ""
            raise ZooError(
                f"Each label needs two values, and '{column}' has {len(values)}: "
                f"{listing(values.values(), 5)}. {remedy or 'Leave it out of --target.'}"
            )
        named = [values[key] for key in map(class_key, self._positives()) if key in values]
        plain = None if named else plain_finding(values.values())
        if len(named) > 1 or not (present := named[0] if named else plain):
            raise ZooError(
                f"Which value of '{column}' is the finding: {' or '.join(values.values())}? Name "
                "one of them with --positive, which takes several columns' values as A,B."
            )
        [absent] = set(values.values()) - {present}
        share = np.mean([class_key(cell) == class_key(present) for cell in cells])
        return Finding(present=present, absent=absent, share=float(share))

    def _positives(self) -> list[str]:
        return list(
            dict.fromkeys([self.positive, *comma_list(self.positive)] if self.positive else [])
        )

    def encode(self, labels: Sequence[Cells]) -> list[Truth]:
        return [tuple(map(Finding.read, self.findings, cells, self.columns)) for cells in labels]

    def decode(self, truth: Truth) -> str:
        present = (name for name, value in zip(self.columns, truth, strict=True) if value == 1)
        return "; ".join(present) or "none"

    def truth_cells(self, truth: Truth) -> dict[str, Any]:
        return {f"label_{name}": text for name, text in self._values(truth).items()}

    def _values(self, truth: Sequence[float]) -> dict[str, str]:
        return {
            name: {1.0: finding.present, 0.0: finding.absent}.get(float(value), "")
            for name, finding, value in zip(self.columns, self.findings, truth, strict=True)
        }

    def stratum(self, truth: Truth) -> str:
        """The rarest finding that the example has, since that is the one that a split may lose."""
        present = [at for at, value in enumerate(truth) if value == 1]
        rarest = min(present, key=lambda at: self.findings[at].share, default=None)
        return "none" if rarest is None else self.columns[rarest]

    def needs_stratum(self, stratum: str) -> bool:
        return False

    def is_negative(self, truth: Truth) -> bool:
        return 1 not in truth

    @property
    def num_outputs(self) -> int:
        return len(self.columns)

    @property
    def criterion(self) -> Callable[[Tensor, Tensor], Tensor]:
        return self.batch_loss

    def batch_loss(self, logits: Tensor, truths: Tensor) -> Tensor:
        shifted = logits.to(truths.dtype) + self._prior_odds(truths)
        losses = F.binary_cross_entropy_with_logits(shifted, truths.nan_to_num(), reduction="none")
        return (losses * truths.isfinite()).mean()

    def _prior_odds(self, like: Tensor) -> Tensor:
        """Added to the logits, so that training need not first learn how rare each finding is."""
        return send([finding.share for finding in self.findings], like.device, like.dtype).logit()

    def estimate(self, logits: Tensor, normalise: TensorMap) -> Tensor:
        return (logits + self._prior_odds(logits)).sigmoid()

    def validation_figures(
        self, truths: np.ndarray, estimates: np.ndarray, weights: np.ndarray
    ) -> dict[str, float]:
        right = np.where(truths == 1, estimates, 1 - estimates).clip(1e-30)
        loss = np.average((-np.log(right) * np.isfinite(truths)).mean(axis=1), weights=weights)
        return self.monitored_figures(truths, estimates, 0.5) | {"loss": float(loss)}

    def calibrate(self, truths: np.ndarray, estimates: np.ndarray) -> Self:
        thresholds, scalings = [], []
        for finding, labels, scores in zip(self.findings, truths.T, estimates.T, strict=True):
            present, pairs = labels[is_known(labels)] == 1, both_classes(scores[is_known(labels)])
            scaling: Scaling = ()
            threshold = finding.share
            if present.any() and not present.all():
                scaling, threshold = calibrate_finding(present, pairs, self.calibration)
            scalings.append(scaling)
            thresholds.append(threshold)
        return self.model_copy(
            update={"thresholds": tuple(thresholds), "scalings": tuple(scalings)}
        )

    def adjust(self, estimates: np.ndarray) -> np.ndarray:
        adjusted = np.array(estimates)
        for at, scaling in enumerate(self.scalings):
            adjusted[..., at] = rescale(both_classes(estimates[..., at]), scaling)[..., 1]
        return adjusted

    def adjust_tensor(self, estimates: Tensor) -> Tensor:
        columns = list(estimates.unbind(dim=-1))
        for at, scaling in enumerate(self.scalings):
            pairs = torch.stack([1 - columns[at], columns[at]], dim=-1)
            columns[at] = rescale_tensor(pairs, scaling)[..., 1]
        return torch.stack(columns, dim=-1)

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        return (self.adjust(estimates) >= self._cuts).astype(int)

    @property
    def _cuts(self) -> tuple[float, ...]:
        """Each label's threshold, which is a half until one is chosen."""
        return self.thresholds or (0.5,) * len(self.columns)

    @property
    def _uncalibrated(self) -> list[str]:
        scaled = {name for name, own in zip(self.columns, self.scalings, strict=False) if own}
        return [name for name in self.columns if name not in scaled]

    def answer(self, estimate: np.ndarray) -> Answer:
        adjusted, decided = self.adjust(estimate), self.decide(estimate).tolist()
        probabilities = dict(zip(self.columns, adjusted.tolist(), strict=True))
        cells = [*probabilities.values(), *self._values(decided).values(), *self._cuts]
        details = dict(zip(self.detail_columns, cells, strict=True))
        shown = int((adjusted - self._cuts).argmax())
        name = self.columns[shown]
        caption = f"{output_name(name not in self._uncalibrated)} of {name} {adjusted[shown]:.3f}"
        caption += f", threshold {self._cuts[shown]:.3f}"
        return Answer(self.decode(decided), details, caption, shown, name, probabilities)

    @property
    def output_names(self) -> Sequence[str]:
        return self.columns

    def misfit(self, truth: Truth, estimate: np.ndarray) -> float:
        is_wrong = np.nansum(np.abs(self.decide(estimate) - np.array(truth))) > 0
        return float(int(is_wrong) + np.nanmean(np.abs(self.adjust(estimate) - truth)) - 1)

    @property
    def detail_columns(self) -> list[str]:
        kinds = "p", "prediction", "threshold"
        return [f"{kind}_{name}" for kind in kinds for name in self.columns]

    def figures(
        self, truths: np.ndarray, estimates: np.ndarray, decisions: np.ndarray, draws: np.ndarray
    ) -> dict[str, np.ndarray]:
        found = finding_figures(truths, estimates, decisions, draws)
        return {name: mean_over_parts(found[name]) for name in _SHOWN} | {
            f"{name}/{column}": found[name][at]
            for at, column in enumerate(self.columns)
            for name in _SHOWN
        }

    def summary(self, unit: str = "slide") -> str:
        return f"Says which of these a {unit} has: {', '.join(self.columns)}."

    def wording(self, folds: int = 1) -> Wording:
        raw, facts = self._uncalibrated, {}
        for at, (name, finding) in enumerate(zip(self.columns, self.findings, strict=False)):
            start = f"from a {output_name(name not in raw)} of {self._cuts[at]:.3g}"
            facts[f"Label {name}"] = f"{finding.present}, {start}"
        learning = (
            "Each label had its own output, learned with binary cross-entropy and with blanks "
            "left out. Its threshold had the best balanced accuracy on validation."
        )
        answers = NOT_CALIBRATED
        if len(raw) < len(self.columns):
            except_for = f" Those of {listing(raw, 100)} are uncalibrated scores." if raw else ""
            learning += f" Probabilities were calibrated there by Platt's method.{except_for}"
            answers = CALIBRATED + except_for
        which = "each fold's own thresholds" if folds > 1 else "the stored thresholds"
        method = f"Balanced accuracy, sensitivity and specificity are at {which}."
        return Wording(
            summary=self.summary(),
            titles={name: f"{title}, mean over the labels" for name, title in _TITLES.items()},
            facts=facts,
            method=method,
            loss="binary cross-entropy",
            by_group=("auc", "balanced_accuracy"),
            compared={"auc": "Mean AUC"} | {f"auc/{k}": f"AUC of {k}" for k in self.columns[:5]},
            parts=Parts("label", self.columns, _BY_LABEL, f"Blanks are left out. {method}", True),
            learning=learning,
            answers=f"{answers} A label is found where its p_ column reaches its threshold.",
        )

    def cautions(self, held_out: HeldOut) -> list[str]:
        counts = _patient_counts(held_out)
        few = [
            name
            for name, own in zip(self.columns, counts, strict=True)
            if min(own[:2]) < FEW_PATIENTS
        ]
        note = (
            f"These have under {FEW_PATIENTS} test {independent_unit(held_out)}s of one value, so "
            f"their intervals are too narrow: {listing(few)}."
        )
        cautions = [note] if few else []
        folds = (cast(Multilabel, own)._uncalibrated for own in held_out.targets.values())
        if raw := sorted(set().union(*folds), key=self.columns.index):
            scores = f"The scores of {listing(raw)}"
            if len(held_out.targets) > 1 and self.calibration:
                scores += ", in one fold or more,"
            cautions.append(not_calibrated(scores, self.calibration, "examples of one value"))
        return cautions

    def plots(self, held_out: HeldOut) -> list[Plot]:
        columns = zip(self.columns, held_out.truths.T, held_out.estimates.T, strict=True)
        return ranking_plots(held_out, {name: (true, scores) for name, true, scores in columns})

    def tables(self, held_out: HeldOut) -> list[ResultTable]:
        counted = zip(self.columns, self.findings, _patient_counts(held_out), strict=True)
        rows = [[name, finding.present, *counts] for name, finding, counts in counted]
        columns = ["Label", "Finding", "With it", "Without it", "Blank"]
        return [ResultTable.of(f"Test {independent_unit(held_out)}s by label", "", columns, rows)]

    def example(self, count: int) -> tuple[Self, list[Cells]]:
        labels = [(str(at % 2), ("yes", "no", "")[at % 3]) for at in range(count)]
        return self.reading("first,second"), list(labels)


def _patient_counts(held_out: HeldOut) -> list[list[int]]:
    """For each label, how many patients have the finding, lack it, and have a blank."""
    patients = np.array([case.patient for case in held_out.cases])
    return [
        [len(set(patients[rows])) for rows in (labels == 1, labels == 0, np.isnan(labels))]
        for labels in held_out.truths.T
    ]

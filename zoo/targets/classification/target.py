"""Reading classes, learning them, and choosing one as the answer."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self, cast

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.target import Answer, Cells, HeldOut, Monitored, Target, TensorMap, Wording
from zoo.core.errors import ZooError, listing, suggest
from zoo.core.progress import log
from zoo.core.results import Plot
from zoo.core.settings.schema import comma_list
from zoo.core.tables.cells import as_number
from zoo.core.tables.table import ResultTable
from zoo.targets.calibration import (
    calibrate_classes,
    calibrate_finding,
    in_some_folds,
    not_calibrated,
    rescale,
    rescale_tensor,
)
from zoo.targets.class_names import class_key, plain_finding
from zoo.targets.classification import metrics, report

_MOST_NUMBERED, _FEWEST_OF_A_CLASS = 10, 3


class Classification(Target):
    """Each example has one of two or more classes, which are the values of a column.

    With two classes, the answer is `positive` when its probability reaches a threshold that is
    chosen on validation examples. By default that class is the one that sounds like a finding or,
    if neither does, the later in the alphabet. With more classes, the answer is the likeliest.

    `order` lists classes that are grades, from the lowest: plots keep it, and quadratic kappa is
    reported. `calibration` corrects the probabilities, if validation has enough of each class.
    """

    fitted, calibrated = ("classes",), ("threshold", "scaling")
    has_classes = True

    kind: str = "classification"
    classes: tuple[str, ...] = Field(default=(), min_length=2)
    positive: str | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)
    order: Annotated[tuple[str, ...], BeforeValidator(comma_list)] = ()
    calibration: bool = True
    scaling: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _positive_is_a_class(self) -> Self:
        has_cut = self.classes and (self.positive, self.threshold) != (None, None)
        if has_cut and (len(self.classes) != 2 or self.positive not in self.classes):
            raise ValueError(
                "A positive class and a threshold need two classes, with it among them"
            )
        return self

    @classmethod
    def imported(cls, count: int, given: Any, positive: str | None) -> Self:
        """Make the target of a checkpoint with `count` outputs and the `given` classes."""
        classes = [str(name) for name in (range(count) if given is None else comma_list(given))]
        if given is None:
            log.warning("The classes are called %s. Name them with --classes.", listing(classes))
        if len(classes) != count or len(set(classes)) != count:
            raise ZooError(
                f"The checkpoint has {count} classes, and --classes gives: {listing(classes)}. "
                "Name each once, in the order of the training labels."
            )
        positive, threshold = _choose_positive(classes, positive), 0.5 if count == 2 else None
        return cls(
            classes=tuple(classes), positive=positive, threshold=threshold, calibration=False
        )

    @classmethod
    def untrained(cls, classes: Sequence[str]) -> Self:
        """Make a target from the names of `classes` alone.

        Of two classes, the positive is the one whose name sounds so.
        """
        return cls.imported(len(classes), list(classes), None)

    @property
    def monitored(self) -> Monitored:  # type: ignore[override]
        auc: Monitored = {"auc": ("AUC", "max")}
        return {**auc, "kappa": ("kappa", "max")} if self.order else auc

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    def asks_as(self, other: Target) -> bool:
        if not isinstance(other, Classification):
            return False
        return set(map(class_key, self.classes)) == set(map(class_key, other.classes))

    def fit(self, labels: Sequence[Cells], origin: str) -> Self:
        classes = tuple(sorted({name for (name,) in labels}))
        if len(classes) < 2:
            raise ZooError(f"Training needs two classes, and {origin} has: {listing(classes)}.")
        spellings: dict[str, str] = {}
        for name in classes:
            if (other := spellings.setdefault(class_key(name), name)) != name:
                raise ZooError(f"{origin} has both '{other}' and '{name}'. Spell them alike.")
        _refuse_measurements(Counter(name for (name,) in labels), origin)
        classes = _in_order(spellings, self.order, origin) if self.order else classes
        # Of two grades the higher is positive, whatever their names sound like.
        highest = classes[1] if len(self.order) == 2 else None
        positive = _choose_positive(classes, self.positive or highest)
        if positive and not self.positive:
            log.info("The positive class is '%s'. Change it with --positive.", positive)
        return self.model_copy(update={"classes": classes, "positive": positive})

    def encode(self, labels: Sequence[Cells]) -> list[int]:
        index = {class_key(name): position for position, name in enumerate(self.classes)}
        if unknown := sorted({name for (name,) in labels if class_key(name) not in index}):
            raise ZooError(
                f"The labels hold {listing(unknown)}, and the model's classes are "
                f"{listing(self.classes)}. Rename them or leave those rows blank, or name another "
                "column with --target."
            )
        return [index[class_key(name)] for (name,) in labels]

    def decode(self, truth: int) -> str:
        return self.classes[truth]

    stratum = decode

    def is_negative(self, truth: int) -> bool:
        return truth != self.positive_index

    @property
    def num_outputs(self) -> int:
        return len(self.classes)

    @property
    def criterion(self) -> Callable[[Tensor, Tensor], Tensor]:
        return F.cross_entropy

    def batch_loss(self, logits: Tensor, truths: Tensor) -> Tensor:
        return F.cross_entropy(logits, truths)

    def balance(self, truths: Sequence[int]) -> Callable[[int], float]:
        counts = np.bincount(truths)
        return lambda truth: float(counts.mean() / counts[truth])

    def estimate(self, logits: Tensor, normalise: TensorMap) -> Tensor:
        return normalise(logits)

    def evidence(self, tile_logits: Tensor, normalise: TensorMap) -> Tensor:
        return tile_logits.sigmoid() if tile_logits.shape[1] == 1 else normalise(tile_logits)

    def validation_figures(
        self, truths: np.ndarray, estimates: np.ndarray, weights: np.ndarray
    ) -> dict[str, float]:
        # The loss comes from the probabilities, so that models with losses of their own compare.
        losses = -np.log(estimates[np.arange(len(truths)), truths].clip(1e-30))
        found = {"loss": np.average(losses, weights=weights), "auc": metrics.auc(truths, estimates)}
        if self.order:
            once, answers = np.ones((1, len(truths))), self.decide(estimates)
            found["kappa"] = metrics.quadratic_kappa(truths, answers, once)[0]
        return found

    def calibrate(self, truths: np.ndarray, estimates: np.ndarray) -> Self:
        if (positive := self.positive_index) is None:
            scaling = calibrate_classes(truths, estimates) if self.calibration else ()
            return self.model_copy(update={"scaling": scaling})
        pairs = estimates[:, [1 - positive, positive]]
        scaling, threshold = calibrate_finding(truths == positive, pairs, self.calibration)
        if scaling and positive == 0:
            scaling = scaling[0], scaling[2], scaling[1]
        return self.model_copy(update={"threshold": threshold, "scaling": scaling})

    def adjust(self, estimates: np.ndarray) -> np.ndarray:
        return rescale(estimates, self.scaling)

    def adjust_tensor(self, estimates: Tensor) -> Tensor:
        return rescale_tensor(estimates, self.scaling)

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        """From probabilities (..., classes), the index of each answer."""
        positive, probabilities = self.positive_index, self.adjust(estimates)
        if positive is None or self.threshold is None:
            return probabilities.argmax(axis=-1)
        return np.where(probabilities[..., positive] >= self.threshold, positive, 1 - positive)

    def answer(self, estimate: np.ndarray) -> Answer:
        label = self.classes[int(self.decide(estimate))]
        probabilities = dict(zip(self.classes, self.adjust(estimate).tolist(), strict=True))
        shown = self.positive or label
        caption = f"{report.output_name(bool(self.scaling))} of {shown} {probabilities[shown]:.3f}"
        if self.threshold is not None:
            caption += f", threshold {self.threshold:.3f}"
        details = {f"p_{name}": value for name, value in probabilities.items()}
        if self.threshold is not None:
            details["threshold"] = self.threshold
        return Answer(label, details, caption, self.classes.index(shown), shown, probabilities)

    @property
    def output_names(self) -> Sequence[str]:
        return self.classes

    def misfit(self, truth: int, estimate: np.ndarray) -> float:
        error = 0 if self.decide(estimate) == truth else 1
        return float(error - self.adjust(estimate)[truth])

    @property
    def detail_columns(self) -> list[str]:
        columns = [f"p_{name}" for name in self.classes]
        return columns if self.threshold is None else [*columns, "threshold"]

    def figures(
        self, truths: np.ndarray, estimates: np.ndarray, decisions: np.ndarray, draws: np.ndarray
    ) -> dict[str, np.ndarray]:
        found = metrics.figures(truths, estimates, decisions, self.positive_index, draws)
        if self.order:
            found["kappa"] = metrics.quadratic_kappa(truths, decisions, draws)
        for index, name in enumerate(self.classes):
            own = metrics.class_figures(
                truths == index, estimates[:, index], decisions == index, draws
            )
            found |= {f"{figure}/{name}": values for figure, values in own.items()}
        return found

    def summary(self, unit: str = "slide") -> str:
        return f"Classifies a {unit} as {' or '.join(self.classes)}."

    def wording(self, folds: int = 1) -> Wording:
        return report.wording(
            self.classes,
            self.positive,
            self.threshold,
            folds,
            summary=self.summary(),
            is_ordered=bool(self.order),
            is_calibrated=bool(self.scaling),
        )

    def cautions(self, held_out: HeldOut) -> list[str]:
        cautions = report.too_few_patients(held_out)
        raw = [not cast(Classification, own).scaling for own in held_out.targets.values()]
        if any(raw):
            cautions.append(not_calibrated(f"The scores{in_some_folds(raw)}", self.calibration))
        return cautions

    def plots(self, held_out: HeldOut) -> list[Plot]:
        return report.model_plots(held_out, self.classes, self.positive_index)

    def tables(self, held_out: HeldOut) -> list[ResultTable]:
        return [report.worst_mistakes(held_out, self.classes)]

    def compared_plots(self, methods: Mapping[str, HeldOut]) -> list[Plot]:
        return [report.compared_roc(methods, self.classes, self.positive_index)]


def are_measurements(counts: Mapping[str, int]) -> bool:
    """Many numbers, of which some are too rare to be split, are not classes."""
    are_numbers = len(counts) > _MOST_NUMBERED and None not in map(as_number, counts)
    return are_numbers and min(counts.values()) < _FEWEST_OF_A_CLASS


def _refuse_measurements(counts: Mapping[str, int], origin: str) -> None:
    if are_measurements(counts):
        raise ZooError(
            f"{origin} holds {len(counts)} different numbers, and not classes. Use --target-kind "
            "regression or, for times to an event, --target-kind survival."
        )


def _in_order(spellings: Mapping[str, str], order: Sequence[str], origin: str) -> tuple[str, ...]:
    keys = [class_key(name) for name in order]
    if sorted(keys) != sorted(spellings):
        raise ZooError(
            f"--order must name each class once. It has {listing(order)}, and {origin} has "
            f"{listing(spellings.values())}."
        )
    return tuple(spellings[key] for key in keys)


def _choose_positive(classes: Sequence[str], positive: str | None) -> str | None:
    if positive is None:
        if len(classes) != 2:
            return None
        return plain_finding(classes) or classes[1]
    if len(classes) > 2:
        raise ZooError(f"--positive is for two classes, and there are more: {listing(classes)}.")
    spellings = {class_key(name): name for name in classes}
    if class_key(positive) not in spellings:
        raise ZooError(f"'{positive}' is not a class. {suggest(positive, classes)}")
    return spellings[class_key(positive)]

"""The contract of a target: what is predicted, and how it is read, learned and judged.

Three words recur. A *truth* is a label as the criterion takes it, such as a class's index. An
*estimate* is a model's output in a form that can be averaged over models or over a patient's
slides, such as probabilities. A *decision* is what the estimate comes to, such as one class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.plugin import Plugin
from zoo.core.errors import ZooError
from zoo.core.results import Plot
from zoo.core.settings.schema import Schema
from zoo.core.tables.table import ResultTable

Cells = tuple[str, ...]  # one example's text under each of the target's columns
TensorMap = Callable[[Tensor], Tensor]
Monitored = Mapping[str, tuple[str, Literal["max", "min"]]]


@dataclass(frozen=True)
class Answer:
    """An estimate, as the user gets it.

    Attributes:
        prediction: The `prediction` column of predictions.csv, and `Prediction.label`.
        details: Further columns of predictions.csv, named as in `Target.detail_columns`.
        caption: What a heatmap's title adds after the prediction.
        shown_output: Which output's tile scores the heatmap shows.
        shown_name: What those scores are evidence for.
        probabilities: Probabilities by name, if the target has any.
        risk: For a time to an event, a score that is higher if the event should come earlier.
        survival: For the same, the chance of having had no event by each of some times.
        unfamiliar: Whether the case is unlike those that the model was trained on. The model sets
            it, and it is None for one that stores no check of its input.
        distance: How far the case lies from them, where a typical one lies near 1.
    """

    prediction: Any
    details: Mapping[str, Any] = field(default_factory=dict)
    caption: str = ""
    shown_output: int = 0
    shown_name: str = "the prediction"
    probabilities: Mapping[str, float] = field(default_factory=dict)
    risk: float | None = None
    survival: Mapping[float, float] = field(default_factory=dict)
    unfamiliar: bool | None = None
    distance: float | None = None

    def withheld(self) -> Self:
        """This answer, without its prediction if it is `unfamiliar`, as `undecided` gives it."""
        return self.undecided() if self.unfamiliar else self

    def undecided(self) -> Self:
        """This answer without its prediction. Probabilities and scores stay.

        The `details` whose names start with `prediction_` are decisions too, and become None.
        """
        details = {
            name: None if name.startswith("prediction_") else value
            for name, value in self.details.items()
        }
        return replace(self, prediction=None, details=details, caption="")


@dataclass(frozen=True)
class Parts:
    """Figures that are given for each part of a target, such as each class, in their own table.

    `Target.figures` names each of them `figure/part`.

    Attributes:
        heading: What a part is, such as "class".
        names: The parts.
        titles: The title of each figure, by its name.
        method: What a reader must know of them.
        is_main: Whether the card and the terminal show them too, and not only the report.
    """

    heading: str
    names: Sequence[str]
    titles: Mapping[str, str]
    method: str = ""
    is_main: bool = False


@dataclass(frozen=True)
class Wording:
    """How cards and reports speak of a target.

    Attributes:
        summary: One sentence that says what the model predicts.
        titles: The title of each figure, by its name.
        facts: Rows for the table on the model's card.
        method: What a reader must know of the figures, printed above them.
        loss: The name of the validation loss.
        by_group: The figures that `--report-by` shows. By default, all.
        compared: The titles of the figures that a comparison shows. By default, all.
        compared_method: What a reader must know of those.
        parts: The figures that are given for each class, label or time.
        learning: A sentence for a paper's methods, on how the target is learned and decided.
        answers: What a reader must know of the `Answer.details`, printed above a table of them.
        meanings: A few words on each figure, by its name, which reports print. A name that zoo
            uses too, such as `auc`, has zoo's words by default.
    """

    summary: str
    titles: Mapping[str, str]
    facts: Mapping[str, str] = field(default_factory=dict)
    method: str = ""
    loss: str = "the target's criterion"
    by_group: Sequence[str] = ()
    compared: Mapping[str, str] = field(default_factory=dict)
    compared_method: str = ""
    parts: Parts | None = None
    learning: str = ""
    answers: str = ""
    meanings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    """A labelled example, with the estimate of a model that was not trained on it."""

    name: str
    patient: str
    fold: int
    truth: Any
    estimate: np.ndarray
    cells: Mapping[str, str] = field(default_factory=dict)  # of the columns that group results


@dataclass(frozen=True)
class HeldOut:
    """Held-out cases, with the target of each fold, since each fold calibrates its own.

    If training was repeated, `seeds` holds each repeat's own answers for the same cases, in the
    same order, and the estimates in `cases` are their mean.
    """

    cases: Sequence[Case]
    targets: "Mapping[int, Target]"
    unit: str = "slide"  # what reports and metrics.json call a case
    seeds: "Sequence[HeldOut]" = ()
    weighs_folds: bool = False  # whether a mean over the folds weighs each by its number of cases

    @property
    def target(self) -> "Target":
        return next(iter(self.targets.values()))

    @cached_property
    def truths(self) -> np.ndarray:
        return np.array([case.truth for case in self.cases])

    @cached_property
    def estimates(self) -> np.ndarray:
        """Each case's estimate, adjusted by the target of its fold."""
        return np.array([self.targets[case.fold].adjust(case.estimate) for case in self.cases])

    @cached_property
    def decisions(self) -> np.ndarray:
        return np.array([self.targets[case.fold].decide(case.estimate) for case in self.cases])

    @cached_property
    def folds(self) -> dict[int, np.ndarray]:
        """The positions of each fold's cases."""
        folds = np.array([case.fold for case in self.cases])
        return {fold: np.flatnonzero(folds == fold) for fold in sorted(set(folds.tolist()))}


class Target(Schema, Plugin, ABC):
    """What a model predicts.

    A target is a frozen pydantic model, and a saved model stores all of its fields. Those that
    it does not learn are options, which a recipe can set.

    Attributes:
        monitored: The validation figures that can choose a model, each with its title and with
            "max" if higher is better or "min" if lower is. By default the first of them chooses
            among aggregators and trials. If there are none, the loss does.
        fitted: The fields that `fit` fills.
        calibrated: The fields that `calibrate` fills, which metrics.json shows for each fold.
        takes_blanks: Whether an example with only some of its label's cells is kept. The others
            then reach `fit` and `encode` as "".
        has_classes: Whether a truth is the index of one class, and the logits compete for it.
        kind: The plugin's name, which zoo fills in.
    """

    monitored: ClassVar[Monitored] = {}
    fitted: ClassVar[tuple[str, ...]] = ()
    calibrated: ClassVar[tuple[str, ...]] = ()
    takes_blanks: ClassVar[bool] = False
    has_classes: ClassVar[bool] = False
    kind: str = ""

    def reading(self, given: str | None, **flags: str) -> Self:
        """A copy that reads one cohort's columns, for a target that stores their names.

        Args:
            given: What `--target` says, or None if it was left out.
            flags: Those of `--time`, `--event` and `--censored` that `zoo evaluate` was given.
        """
        if flags:
            raise ZooError(f"A {self.kind} model does not take --{next(iter(flags))}.")
        return self

    def asks_as(self, other: "Target") -> bool:
        """Whether a model of the `other` fitted target answers this one's question.

        A run then tests the model that it starts from, and keeps its head if the outputs are also
        in one order. By default the two must agree in all that they do not learn.
        """
        learned = {*self.fitted, *self.calibrated}
        return (
            self.num_outputs == other.num_outputs
            and set(self.output_names) == set(other.output_names)
            and self.model_dump(exclude=learned) == other.model_dump(exclude=learned)
        )

    def subject(self, given: str) -> str:
        """What a model's name and its report call the target, from what `--target` says."""
        return given

    def label_columns(self, given: str) -> list[str]:
        """The columns of the labels table to read, from what `--target` says."""
        return [given]

    def has_label(self, cells: Cells) -> bool:
        """Whether an example is kept, from its `cells`, in which a blank is ""."""
        return any(cells) if self.takes_blanks else all(cells)

    def check_cohort(self, patients: Iterable[Mapping[str, str]]) -> None:
        """Refuse a cohort that would be biased without the examples that have no label.

        Args:
            patients: Each one's cells under every column of the tables, with a label or without.
        """

    def fit(self, labels: Sequence[Cells], origin: str) -> Self:
        """A copy that has learned what it needs from the labels. `origin` names them in errors."""
        return self

    @abstractmethod
    def encode(self, labels: Sequence[Cells]) -> list[Any]:
        """Each label's truth: a number or a tuple of numbers. A bad label is a `ZooError`."""

    def decode(self, truth: Any) -> Any:
        """A truth as the `label` column of predictions.csv shows it."""
        return truth

    def truth_cells(self, truth: Any) -> dict[str, Any]:
        """Further columns of predictions.csv, for a truth that has several parts."""
        return {}

    def stratum(self, truth: Any) -> str:
        """The name of the group that splits must balance. By default there is one group."""
        return "any"

    def colour(self, truth: Any) -> str:
        """What colours an example on a map: a group's name, or a number to be cut into ranges."""
        return str(self.decode(truth))

    def needs_stratum(self, stratum: str) -> bool:
        """Whether a split is refused if its training or its validation lacks this group."""
        return True

    def is_negative(self, truth: Any) -> bool:
        """Whether an example lacks the finding, and so can be mined. By default, all can be."""
        return True

    @property
    @abstractmethod
    def num_outputs(self) -> int:
        """How many logits a model gives for one example."""

    @property
    @abstractmethod
    def criterion(self) -> Callable[[Tensor, Tensor], Tensor]:
        """The loss of one example, from its logits and its truth."""

    @property
    def min_batch(self) -> int:
        """Above 1, examples are learned in batches of at least this many, by `batch_loss` alone."""
        return 1

    def batch_loss(self, logits: Tensor, truths: Tensor) -> Tensor:
        """The mean loss of many examples, from their stacked `logits` and `truths`."""
        losses = [self.criterion(*example) for example in zip(logits, truths, strict=True)]
        return torch.stack(losses).mean()

    def balance(self, truths: Sequence[Any]) -> Callable[[Any], float]:
        """A truth's weight in the loss under `--class-weights`, given the training `truths`."""
        raise ZooError(f"The target '{self.kind}' cannot be balanced. Leave out --class-weights.")

    def estimate(self, logits: Tensor, normalise: TensorMap) -> Tensor:
        """Turn one example's `logits` into an estimate. `normalise` is the model's softmax."""
        return logits

    def evidence(self, tile_logits: Tensor, normalise: TensorMap) -> Tensor:
        """Each tile's logits (N, K) on the heatmap's scale of 0 to 1."""
        return tile_logits.sigmoid()

    def validation_figures(
        self, truths: np.ndarray, estimates: np.ndarray, weights: np.ndarray
    ) -> dict[str, float]:
        """The `loss`, weighted by `weights`, and each figure in `monitored`, after an epoch.

        The default gives the estimates to the criterion, so it suits estimates that are logits.
        """
        pairs = zip(torch.tensor(estimates), torch.tensor(truths), strict=True)
        loss = np.average([self.criterion(*pair).item() for pair in pairs], weights=weights)
        return self.monitored_figures(truths, estimates) | {"loss": float(loss)}

    def monitored_figures(
        self, truths: np.ndarray, estimates: np.ndarray, undefined: float = 0.0
    ) -> dict[str, float]:
        """Each figure in `monitored`, or the value `undefined` if these examples give none."""
        once = np.ones((1, len(truths)))
        figures = self.figures(truths, self.adjust(estimates), self.decide(estimates), once)
        known = [name for name in self.monitored if name in figures]
        return {name: float(np.nan_to_num(figures[name][0], nan=undefined)) for name in known}

    def calibrate(self, truths: np.ndarray, estimates: np.ndarray) -> Self:
        """A copy that has learned how to decide, from the validation examples."""
        return self

    def adjust(self, estimates: np.ndarray) -> np.ndarray:
        """One estimate or a stack of them, corrected by what `calibrate` learned.

        `figures` and `HeldOut.estimates` get the result. `decide` and `answer` get the estimate.
        """
        return estimates

    def adjust_tensor(self, estimates: Tensor) -> Tensor:
        """`adjust` in torch, through which `model.as_module()` lets gradients pass.

        A target that overrides `adjust` overrides this too. The `estimates` are CPU doubles.
        """
        if type(self).adjust is not Target.adjust:
            raise ZooError(
                f"The target '{self.kind}' has no `adjust_tensor`, which a module needs."
            )
        return estimates

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        """The decision for one estimate, or for each of a stack of them."""
        return estimates

    @abstractmethod
    def answer(self, estimate: np.ndarray) -> Answer:
        """What the user is told of one `estimate`."""

    @property
    def output_names(self) -> Sequence[str]:
        """What each logit is evidence for, if each deserves a heatmap of its own."""
        return ()

    def misfit(self, truth: Any, estimate: np.ndarray) -> float:
        """Above 0 for a mistake, and the higher the worse. The report shows the worst cases."""
        return 0.0

    @property
    def detail_columns(self) -> list[str]:
        """The keys of every answer's `details`."""
        return []

    @abstractmethod
    def figures(
        self, truths: np.ndarray, estimates: np.ndarray, decisions: np.ndarray, draws: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Each test figure, once for each row of `draws`; NaN where it is undefined.

        `draws` is (resamples, examples): how often each resample holds each example. Its first row
        is the sample as it is.
        """

    @abstractmethod
    def wording(self, folds: int = 1) -> Wording:
        """The target's part of a card or report whose figures are means over `folds` folds."""

    def summary(self, unit: str = "slide") -> str:
        """One sentence that says what is predicted for each `unit`, such as "slide" or "tile".

        By default it is the summary in `wording`, which is the same for every unit.
        """
        return self.wording().summary

    def further_metrics(self, held_out: HeldOut) -> dict[str, Any]:
        """What `test` in metrics.json holds beside the `figures`."""
        return {}

    def main_tables(self, held_out: HeldOut) -> list[ResultTable]:
        """Tables that follow the figures: in the terminal, on the card and in the report."""
        return []

    def cautions(self, held_out: HeldOut) -> list[str]:
        """Sentences that a reader must see before trusting the figures of `held_out`."""
        return []

    def plots(self, held_out: HeldOut) -> list[Plot]:
        """The pictures in one model's report."""
        return []

    def tables(self, held_out: HeldOut) -> list[ResultTable]:
        """Further tables for the end of one model's report."""
        return []

    def example(self, count: int) -> tuple[Self, list[Cells]]:
        """For `zoo plugin check`: a copy that can be fitted, and `count` labels to fit it to."""
        return self, [(str(at % 2),) * len(self.label_columns("label")) for at in range(count)]

    def compared_plots(self, methods: Mapping[str, HeldOut]) -> list[Plot]:
        """The pictures that set several `methods` side by side."""
        return []

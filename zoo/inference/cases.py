"""What a model is asked about, what it answers, and what becomes of each case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from zoo.contracts.target import Target
from zoo.inference.members import Members

Status = Literal["done", "unfamiliar", "no tissue", "failed"]


@dataclass(frozen=True, eq=False)
class InputCase:
    """What gets one answer: an image, a slide, or all of a patient's slides.

    Attributes:
        id: Names its row, and its pictures.
        files: Those whose content decides the answer.
        patient: Whose it is, if that is known.
        names: What a run's splits.csv would call its files, if that is not `id`.
        cells: What the user's tables say of it, such as its covariates.
        source: Anything else that the family needs to read it.
    """

    id: str
    files: Sequence[Path]
    patient: str | None = None
    names: Sequence[str] = ()
    cells: Mapping[str, str] = field(default_factory=dict)
    source: Any = None


@dataclass(frozen=True, eq=False)
class CaseAnswer:
    """A model's whole answer for one case. zoo withholds the `decisions` of an unfamiliar one.

    Attributes:
        decisions: The columns that state a finding, such as `prediction`.
        scores: The columns that every case keeps, such as probabilities and the threshold.
        unfamiliar: Whether the case is unlike the training data. None if the model cannot tell.
        distance: How far it lies from them.
        estimate: The model's output in the form that its target scores.
        probabilities: Probabilities by name, if there are any.
        embedding: The case as one vector.
        notes: Sentences for the row's message.
        detail_rows: The findings that go into each of the answerer's `detail_tables`. They are
            withheld with the `decisions`, but for those of its `input_tables`.
        result: Anything else that the family needs to save its pictures.
        caution: A few words for the printed table, such as "40% blurred".
    """

    decisions: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)
    unfamiliar: bool | None = None
    distance: float | None = None
    estimate: np.ndarray | None = None
    probabilities: Mapping[str, float] = field(default_factory=dict)
    embedding: np.ndarray | None = None
    notes: Sequence[str] = ()
    detail_rows: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    result: Any = None
    caution: str = ""

    @classmethod
    def from_cells(cls, cells: Mapping[str, Any], **fields: Any) -> Self:
        """Make an answer whose decisions are `prediction` and the columns `prediction_<name>`.

        Args:
            cells: Its columns of predictions.csv.
            fields: Its other attributes.
        """
        decisions = {name: cells[name] for name in cells if name.split("_")[0] == "prediction"}
        scores = {name: cells[name] for name in cells if name not in decisions}
        return cls(decisions, scores, **fields)

    @classmethod
    def from_estimate(cls, target: Target, estimate: np.ndarray, **fields: Any) -> Self:
        """Make the answer that a target gives.

        Args:
            target: That of the members that answered.
            estimate: Their output, as `Target.estimate` gives it.
            fields: The answer's other attributes, such as `unfamiliar`.
        """
        answer = target.answer(estimate)
        cells = {"prediction": answer.prediction, **answer.details}
        return cls.from_cells(
            cells, estimate=estimate, probabilities=dict(answer.probabilities), **fields
        )


@dataclass(frozen=True, eq=False)
class CaseOutcome:
    """What became of one case.

    Attributes:
        case: The case.
        status: "unfamiliar" means that there is an answer, and that its decisions are withheld.
        answer: None if the case failed, or has no tissue.
        message: What the user must know.
        members: Those that answered.
        fingerprint: That of the case's content. Empty if its files cannot be read.
        path: The main picture that was saved for it.
        basis: A hash of all about the case that decided this outcome.
        kept: What an examiner noted of the answer's `result`.
        is_reused: Whether an earlier call gave this outcome.
    """

    case: InputCase
    status: Status
    answer: CaseAnswer | None = None
    message: str = ""
    members: Members = field(default_factory=Members)
    fingerprint: str = ""
    path: Path | None = None
    basis: str = ""
    kept: Any = None
    is_reused: bool = False

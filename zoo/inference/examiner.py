"""What a family writes so that its models are scored on labelled cases."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.contracts.target import Case, HeldOut, Target
from zoo.inference.answerer import Answerer
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.runs.report.held_out import describe_test
from zoo.runs.results import Findings
from zoo.runs.tuned_classifier import TunedClassifier
from zoo.store.card import Card


class Examiner(ABC):
    """Reads a family's labelled cases. zoo does the rest of `evaluate`.

    zoo leaves out training patients, chooses the members, carries on after a failure, and writes
    the rows and the report. For a model with a `Target`, a subclass writes only the constructor,
    which sets these attributes. Any other overrides `describe`.

    Attributes:
        answerer: Answers for the cases.
        truths: Each case with its truth, as `Target.encode` gives it.
        target: The model's.
        report_by: Those of the cases' `cells` by which the figures are broken down.
        unreadable: The ids of cases that failed before they could be listed.
        kept: What `keep` notes, by the case's id, as values that JSON can hold. An examiner that
            notes anything sets this to a dict. `keep` may run on a worker or in another shard,
            from which nothing else comes back.
        tuned: A classifier that `describe` has trained, with its card. zoo then saves it.
    """

    answerer: Answerer
    truths: Mapping[InputCase, Any]
    target: Target
    report_by: Sequence[str] = ()
    unreadable: Sequence[str] = ()
    kept: dict[str, Any]
    tuned: tuple[TunedClassifier, Card] | None = None

    @abstractmethod
    def __init__(self, model: Any, settings: Mapping[str, Any]) -> None:
        """Read and check the cohort. Nothing may be written yet.

        Args:
            model: The loaded model.
            settings: Those that the user gave to `zoo.evaluate`, such as `labels`.
        """

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:
        """Get ready to answer for `cases` and to write into `out`, or refuse the whole call."""
        self.answerer.begin(cases, out)

    def target_of(self, folds: Sequence[int]) -> Target:
        """The target by which the members `folds` decide. By default, all share the model's."""
        return self.target

    def keep(self, outcome: CaseOutcome, out: Path) -> Path | None:
        """Take what the figures need from an answer's `result` into `kept`. It is then dropped.

        Args:
            outcome: A case and its answer. A `ZooError` fails this case only.
            out: The results folder.

        Returns:
            The case's main picture, if one was saved.
        """
        return None

    def truth_files(self, case: InputCase) -> Sequence[Path]:
        """The files that `keep` reads for `case`, such as its reference mask. By default, none."""
        return ()

    def describe(self, outcomes: Sequence[CaseOutcome], out: Path) -> Findings:
        """Measure the answers.

        Args:
            outcomes: Those of all cases that were asked. One that failed has no `answer`.
            out: The results folder.

        Returns:
            The figures. The first column of their `rows` holds the cases' ids.
        """
        answered = [outcome for outcome in outcomes if outcome.answer]
        findings = describe_test(self.target, self._held_out(answered), self.report_by)
        findings.view = self.answerer.view(answered, out) | {"unfamiliar": unfamiliar_ids(answered)}
        return findings

    def _held_out(self, outcomes: Sequence[CaseOutcome]) -> HeldOut:
        """Members' estimates need not share a scale, so each one's cases are scored as a fold."""
        count = self.answerer.members
        whole = tuple(range(count))
        groups = sorted({outcome.members.folds or whole for outcome in outcomes})
        numbers: dict[tuple[int, ...], int] = {one: one[0] for one in groups if len(one) == 1}
        several = [folds for folds in groups if len(folds) > 1]
        numbers |= {folds: at for at, folds in enumerate(several, count if numbers else 0)}
        cases = []
        for outcome in outcomes:
            assert outcome.answer and outcome.answer.estimate is not None
            case, fold = outcome.case, numbers[outcome.members.folds or whole]
            truth, estimate = self.truths[case], outcome.answer.estimate
            cases.append(Case(case.id, case.patient or case.id, fold, truth, estimate, case.cells))
        targets = {number: self.target_of(folds) for folds, number in numbers.items()}
        # A few of the run's patients among many new ones must not count as much as all of those.
        is_mixed = whole in groups and len(groups) > 1
        return HeldOut(cases, targets, self.answerer.unit, weighs_folds=is_mixed)


def unfamiliar_ids(outcomes: Sequence[CaseOutcome]) -> list[str] | None:
    """The cases that are unlike the training data. None if the model cannot tell."""
    checks = [(one.case.id, one.answer.unfamiliar) for one in outcomes if one.answer]
    if all(is_unfamiliar is None for _, is_unfamiliar in checks):
        return None
    return [name for name, is_unfamiliar in checks if is_unfamiliar]

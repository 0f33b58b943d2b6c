"""`zoo predict`, for models of any family."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.core.results import Predictions, Rows
from zoo.inference.answerer import Answerer
from zoo.inference.answers_table import answers_table, ranked
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.driving.call import Call
from zoo.inference.driving.inquiry import Inquiry
from zoo.inference.driving.loop import answer_questions, in_shard
from zoo.inference.members import FoldChoice, TrainingPatients
from zoo.inference.storing.answers_folder import AnswersFolder
from zoo.inference.summary import batch_notes, printed_table, warn_of


class Predicting:
    """One model's part in `zoo predict`. Nothing is written until it is given to `predict_cases`.

    Args:
        answerer: That of the model's family, with the user's options.
        cases: Those that it listed.
        call: Where its answers go.
        fold: As in `zoo.predict`.
        answer_unfamiliar: As in `zoo.predict`.
    """

    def __init__(
        self,
        answerer: Answerer,
        cases: Sequence[InputCase],
        call: Call,
        fold: FoldChoice | None = None,
        answer_unfamiliar: bool = False,
    ) -> None:
        training = TrainingPatients.of(answerer.model)
        training.check_fold(fold, answerer.members)
        self.answerer, self.cases, self.call = answerer, cases, call
        self._folder = AnswersFolder(call.out, answerer)
        self.inquiry = Inquiry(
            answerer,
            lambda case, identity: training.choose(identity, fold),
            partial(_save, self._folder),
            withhold=not answer_unfamiliar,
            reload=call.reload,
        )
        self._journal = call.journal(self.inquiry)
        self._outcomes: dict[InputCase, CaseOutcome] = {}
        self._outdated: list[str] = []

    def look(self, cases: Sequence[InputCase]) -> list[InputCase]:
        """Those `cases` for which the folder has no answer that still holds."""
        self._outcomes = self._folder.reusable(self._journal.recall(cases))
        rest = [case for case in cases if case not in self._outcomes]
        self._outdated = self._folder.outdated(rest)
        return rest

    def begin(self, rest: Sequence[InputCase]) -> None:
        self.answerer.begin(rest, self.call.out)
        self._folder.set_aside(self._outdated)

    def add(self, outcome: CaseOutcome) -> None:
        self._outcomes[outcome.case] = outcome
        self._journal.add(outcome)

    def store(self) -> None:
        """Add the outcomes so far to the folder's tables."""
        if outcomes := self._in_order():
            provenance = self.call.provenance_of(self.inquiry)
            table = answers_table(self.answerer.key, outcomes, provenance)
            self._folder.add(outcomes, table, provenance)

    def result(self) -> Predictions:
        answerer, outcomes = self.answerer, self._in_order()
        warn_of(outcomes, answerer)
        table = answers_table(answerer.key, outcomes, self.call.provenance)
        table = Rows(table.columns, ranked(table.rows, answerer.ranked_by))
        by_id, reported = {outcome.case.id: outcome for outcome in outcomes}, []
        for row in table.rows:
            outcome = by_id[row[answerer.key]]
            probabilities = dict(outcome.answer.probabilities) if outcome.answer else None
            reported.append(
                {"prediction": None, **row, "probabilities": probabilities, "path": outcome.path}
            )
        return Predictions(
            self.call.out,
            reported,
            printed_table(answerer, outcomes, table),
            failed=[outcome.case.id for outcome in outcomes if not outcome.answer],
            withheld=[outcome.case.id for outcome in outcomes if outcome.status == "unfamiliar"],
            skipped=[outcome.case.id for outcome in outcomes if outcome.is_reused],
            notes=batch_notes(answerer, outcomes),
            rows=table,
        )

    def _in_order(self) -> list[CaseOutcome]:
        return [self._outcomes[case] for case in self.cases if case in self._outcomes]


def predict_cases(
    parts: Sequence[Predicting], compute: Compute, shard: str | None = None
) -> list[Predictions]:
    """Answer in one pass over the inputs, and add each model's answers to those in its folder."""
    by_inquiry = {part.inquiry: part for part in parts}
    asked = in_shard([(part.inquiry, case) for part in parts for case in part.cases], shard)
    rests = {
        part: part.look([case for inquiry, case in asked if inquiry is part.inquiry])
        for part in parts
    }
    # A model that has nothing to answer is not loaded on the workers, so none may lean on it.
    busy = [part for part in parts if rests[part]]
    for at, part in enumerate(busy):
        part.answerer.share_with([earlier.answerer for earlier in busy[:at]])
    for part in parts:
        part.inquiry.name = part.call.out.name if len(parts) > 1 else ""
        part.begin(rests[part])
    questions = [(part.inquiry, case) for part in busy for case in rests[part]]
    with ExitStack() as at_the_end:  # an interrupted call keeps its answers
        for part in parts:
            at_the_end.callback(part.store)
        for inquiry, outcome in answer_questions(questions, compute):
            by_inquiry[inquiry].add(outcome)
    return [part.result() for part in parts]


def _save(folder: AnswersFolder, outcome: CaseOutcome) -> Path | None:
    if outcome.status == "unfamiliar":
        folder.remove_pictures(outcome.case)
    return folder.answerer.save(outcome, folder.out)

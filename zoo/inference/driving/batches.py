"""From a batch of cases to their outcomes. A case that fails stops no other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from zoo.core.failures import describe_failure
from zoo.core.progress import log
from zoo.core.sharing import Shared
from zoo.inference.answerer import Answerer
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase, Status
from zoo.inference.driving.inquiry import Inquiry, identify, input_fingerprint
from zoo.inference.members import Members

Question = tuple[Inquiry, InputCase]


@dataclass(eq=False)
class _Work:
    """A case on its way from its files to its answer."""

    inquiry: Inquiry
    case: InputCase
    fingerprint: str = ""
    basis: str = ""
    members: Members = field(default_factory=Members)
    data: Any = None
    answer: CaseAnswer | None = None
    error: Exception | None = None


class ReadBatch:
    """Some `questions`, whose inputs are read when it is made: once, however many models ask."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._shared = Shared()
        self._works = [self._read(*question) for question in questions]

    def outcomes(self) -> list[CaseOutcome]:
        """Answer the questions, in their order, and close what was read."""
        by_folds, outcomes = defaultdict(list), dict[object, CaseOutcome]()
        for work in self._works:
            folds = work.members.folds or tuple(range(work.inquiry.answerer.members))
            by_folds[work.inquiry, folds].append(work)
        with self._shared:
            for (inquiry, folds), alike in by_folds.items():
                for group in _in_batches(alike, inquiry.answerer.batch_size):
                    _answer(inquiry.answerer, [work for work in group if not work.error], folds)
                    outcomes |= {work: _conclude(work) for work in group}
        return [outcomes[work] for work in self._works]

    def _read(self, inquiry: Inquiry, case: InputCase) -> _Work:
        work, answerer = _Work(inquiry, case), inquiry.answerer
        try:
            key = "identity", type(answerer), case.id, case.patient, *case.files
            identity = self._shared.once(key, lambda: identify(answerer, case))
            work.fingerprint = input_fingerprint(answerer, case, identity)
            work.members = inquiry.choose(case, identity)
            work.basis = inquiry.basis(case, work.fingerprint, work.members)
            work.data = answerer.read_shared(case, self._shared)
        except Exception as error:
            work.error = error
        return work


def _in_batches(works: list[_Work], size: int) -> Iterator[list[_Work]]:
    return (works[start : start + size] for start in range(0, len(works), size))


def _answer(answerer: Answerer, group: Sequence[_Work], folds: Sequence[int]) -> None:
    if len(group) > 1:
        _answer_together(answerer, group, folds)
    for work in group:
        try:
            work.answer = work.answer or answerer.answer(work.case, work.data, folds)
        except Exception as error:
            work.error = error
        work.data = None


def _answer_together(answerer: Answerer, group: Sequence[_Work], folds: Sequence[int]) -> None:
    cases, data = [work.case for work in group], [work.data for work in group]
    try:
        answers = answerer.answer_batch(cases, data, folds)
    except Exception:  # each case is then answered alone, which shows the one at fault
        log.debug("A batch failed", exc_info=True)
        return
    for work, answer in zip(group, answers, strict=True):
        work.answer = answer


def _conclude(work: _Work) -> CaseOutcome:
    outcome = _kept(work)
    work.answer = work.error = None  # either may hold a slide's pixels
    return replace(outcome, basis=work.basis, kept=work.inquiry.kept.get(work.case.id))


def _kept(work: _Work) -> CaseOutcome:
    error = work.error
    if work.answer:
        outcome = _answered(work, work.answer)
        try:
            path = work.inquiry.keep(outcome)
        except Exception as fault:
            error = fault
        else:
            assert outcome.answer
            return replace(outcome, answer=replace(outcome.answer, result=None), path=path)
    assert error
    status, message = describe_failure(error, work.case.files[0])
    return CaseOutcome(work.case, status, message=message, fingerprint=work.fingerprint)


def _answered(work: _Work, answer: CaseAnswer) -> CaseOutcome:
    answerer, sentences = work.inquiry.answerer, []
    is_withheld = work.inquiry.withhold and bool(answer.unfamiliar)
    if is_withheld:
        rows = answer.detail_rows
        of_the_input = {name: rows[name] for name in answerer.input_tables if name in rows}
        decisions = dict.fromkeys(answer.decisions)
        answer = replace(answer, decisions=decisions, detail_rows=of_the_input)
        sentences.append(f"Unlike the model's training {answerer.unit}s, and so withheld.")
    elif answer.unfamiliar:
        sentences.append(
            f"Unlike the model's training {answerer.unit}s: do not trust the model here."
        )
    message = " ".join(filter(None, [*sentences, work.members.warning, *answer.notes]))
    status: Status = "unfamiliar" if is_withheld else "done"
    return CaseOutcome(work.case, status, answer, message, work.members, work.fingerprint)

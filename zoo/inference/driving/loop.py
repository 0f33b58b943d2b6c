"""The one loop over cases, which predict, embed and evaluate share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.cluster.shards import take_shard
from zoo.core.progress import log, progress_bar
from zoo.inference.cases import CaseOutcome
from zoo.inference.driving.batches import Question
from zoo.inference.driving.inquiry import Inquiry
from zoo.inference.driving.work import Answering


def answer_questions(
    questions: Sequence[Question], compute: Compute | None = None
) -> Iterator[tuple[Inquiry, CaseOutcome]]:
    """Yield each question's outcome as it ends: in order here, and in any order on workers.

    Questions about the same input go to one worker, which reads it once.
    """
    if not questions:
        return
    answerers = {inquiry.answerer for inquiry, _ in questions}
    is_slow = any(answerer.is_slow for answerer in answerers)
    size = 1 if is_slow else max(answerer.batch_size for answerer in answerers)
    inputs = _by_input(questions)
    batches = [
        [at for one in inputs[start : start + size] for at in one]
        for start in range(0, len(inputs), size)
    ]
    # A file that is missing here too is not the nodes' fault. It fails alone, as without workers.
    files = (file for _, case in questions for file in case.files if file.exists())
    compute, count = compute or Compute(Path()), 0
    with progress_bar("Answering", len(questions), show=not is_slow) as advance:
        for number, outcomes in compute.map(Answering(questions), batches, files=files):
            for at, outcome in zip(batches[number], outcomes, strict=True):
                (inquiry, case), count = questions[at], count + 1
                outcome = replace(outcome, case=case)  # a worker's is a copy
                if outcome.kept is not None:
                    inquiry.kept[case.id] = outcome.kept
                _announce(inquiry, outcome, f"[{count}/{len(questions)}]")
                advance(1)
                yield inquiry, outcome


def in_shard(questions: Sequence[Question], shard: str | None) -> list[Question]:
    """Those `questions` that fall to this `shard`. All that are about one input stay together."""
    inputs = take_shard(_by_input(questions), shard, lambda numbers: questions[numbers[0]][1].id)
    return [questions[at] for at in sorted(at for numbers in inputs for at in numbers)]


def _by_input(questions: Sequence[Question]) -> list[list[int]]:
    """The numbers of the questions about each input. A patient's slides are one input."""
    if len({inquiry for inquiry, _ in questions}) == 1:
        return [[at] for at in range(len(questions))]
    inputs: dict[int, list[int]] = {}
    first_about: dict[str, int] = {}
    # Patients come first, so that the single slides of another model find theirs.
    for at in sorted(range(len(questions)), key=lambda at: -len(questions[at][1].names)):
        names = questions[at][1].names or [questions[at][1].id]
        first = next((first_about[name] for name in names if name in first_about), at)
        first_about |= dict.fromkeys(names, first)
        inputs.setdefault(first, []).append(at)
    return sorted(map(sorted, inputs.values()))


def _announce(inquiry: Inquiry, outcome: CaseOutcome, place: str) -> None:
    """Log an outcome. Quick cases may be thousands, so only their failures get a line."""
    if inquiry.answerer.is_slow or not outcome.answer:
        say = log.warning if outcome.message else log.info
        subject = f"{outcome.case.id}, by {inquiry.name}" if inquiry.name else outcome.case.id
        say("%s", f"{place} {subject}: {outcome.status}. {outcome.message}".strip())

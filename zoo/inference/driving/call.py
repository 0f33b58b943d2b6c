"""One model's part in a command, and gathering a whole cohort's outcomes from its shards."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.core.folders.fingerprints import readable_fingerprints
from zoo.core.progress import log
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.driving.inquiry import Inquiry, Reload
from zoo.inference.driving.journal import Journal
from zoo.inference.driving.loop import answer_questions, in_shard
from zoo.inference.provenance import Provenance


@dataclass(frozen=True)
class Call:
    """Where one model's answers go, and what they are answers to.

    Attributes:
        out: The results folder, which the caller holds.
        provenance: What each row, and provenance.json, records of this call.
        purpose: What must be equal for two calls to share their answers.
        conditions: The other options. An answer that was given under other ones is made again.
        reload: Loads the model on a worker, if the user gave it by name.
    """

    out: Path
    provenance: Provenance
    purpose: str
    conditions: str = ""
    reload: Reload | None = None

    def journal(self, inquiry: Inquiry) -> Journal:
        """The outcomes in `out`. Those of another release, or of edited code, do not hold."""
        answerer, files = inquiry.answerer, []
        for kind in (type(answerer), type(answerer.model)):
            with suppress(TypeError, OSError):  # a class from a notebook has no file
                files.append(Path(inspect.getfile(kind)))
        code = version("medzoo"), readable_fingerprints(*files)
        card = answerer.model.config.card  # its words are in the pictures
        conditions = f"{self.conditions} {code} {card.name} {card.caveat}"
        return Journal(self.out, inquiry, self.purpose, conditions)

    def provenance_of(self, inquiry: Inquiry) -> Provenance:
        """The `provenance`, with the workers' device if they answered."""
        return replace(self.provenance, device=inquiry.device or self.provenance.device)


def gather_outcomes(
    inquiry: Inquiry, cases: Sequence[InputCase], call: Call, compute: Compute, shard: str | None
) -> tuple[list[CaseOutcome], int]:
    """Answer for the `shard`'s cases, for a command whose result needs those of every shard.

    Returns:
        The outcomes of all `cases` in order, and 0. While other shards are unfinished: the outcomes
        of this one, and the number of cases that are still awaited.
    """
    journal = call.journal(inquiry)
    outcomes: dict[InputCase, CaseOutcome] = {}

    def complete(some: Sequence[InputCase], recalled: dict[InputCase, CaseOutcome]) -> None:
        for case, outcome in recalled.items():
            # An evaluator's code may have changed, so its figures serve only among shards.
            if outcome.status != "failed" and (outcome.kept is None or shard is not None):
                outcomes[case] = outcome
                if outcome.kept is not None:
                    inquiry.kept[case.id] = outcome.kept
        rest = [(inquiry, case) for case in some if case not in outcomes]
        if skipped := len(some) - len(rest):
            log.info("Already answered: %d of %d.", skipped, len(some))
        for _, outcome in answer_questions(rest, compute):
            journal.add(outcome)
            outcomes[outcome.case] = outcome

    own = [case for _, case in in_shard([(inquiry, case) for case in cases], shard)]
    complete(own, journal.recall(own))
    awaited = 0
    if others := [case for case in cases if case not in outcomes]:
        awaited = journal.unattempted(others)
        recalled = {} if awaited else journal.recall(others)
        if not (awaited := awaited or len(others) - len(recalled)):
            complete(others, recalled)
    return [outcomes[case] for case in cases if case in outcomes], awaited

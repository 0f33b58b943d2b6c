"""`zoo evaluate`, for a model of any family."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError, listing
from zoo.core.files import make_folder
from zoo.core.folders.output import merging, stored_rows
from zoo.core.progress import log
from zoo.core.results import Evaluation, Rows
from zoo.inference.answers_table import Row, file_cell, with_shared_cells
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.driving.call import Call, gather_outcomes
from zoo.inference.driving.inquiry import Inquiry
from zoo.inference.driving.loop import answer_questions
from zoo.inference.examiner import Examiner, unfamiliar_ids
from zoo.inference.members import FoldChoice, Members, TrainingPatients
from zoo.inference.overlap import Overlap
from zoo.inference.provenance import Provenance
from zoo.runs.parent import listed_for
from zoo.runs.results import Findings
from zoo.runs.training.headline import add_to_headline

LEFT_OUT = "left_out.csv"


def evaluate_cases(
    examiner: Examiner,
    call: Call,
    fold: FoldChoice | None,
    compute: Compute,
    shard: str | None = None,
) -> Evaluation:
    """Score a cohort, and write the results.

    Args:
        examiner: That of the model's family, with the user's cohort.
        call: Where the results go.
        fold: As in `zoo.evaluate`.
        compute: Where the cases are answered.
        shard: As in `zoo.evaluate`.
    """
    answerer, out = examiner.answerer, call.out
    known = TrainingPatients.of(answerer.model)
    overlap = Overlap.find(known, answerer, list(examiner.truths), fold, listed_for(answerer.model))
    say = log.warning if overlap.seen or not overlap.is_checked else log.info
    say("%s", overlap.note)
    make_folder(out)
    examiner.begin(overlap.unseen, out)
    inquiry = _inquiry(examiner, overlap.members, out)
    inquiry.reload = call.reload
    outcomes, awaited = gather_outcomes(inquiry, overlap.unseen, call, compute, shard)
    if awaited:
        failed = [outcome.case.id for outcome in outcomes if not outcome.answer]
        return Evaluation(out, {}, [], failed, awaited=awaited)
    _require_an_answer(examiner, outcomes)
    with merging(out):  # two shards may end at the same moment
        return _report(examiner, overlap, outcomes, out, call.provenance_of(inquiry))


def _report(
    examiner: Examiner,
    overlap: Overlap,
    outcomes: Sequence[CaseOutcome],
    out: Path,
    provenance: Provenance,
) -> Evaluation:
    answerer, model = examiner.answerer, examiner.answerer.model
    findings = examiner.describe(outcomes, out)
    findings.rows, unscored = _join(findings.rows, outcomes, provenance)
    findings.metrics["patients_seen_in_training"] = overlap.patients if overlap.is_checked else None
    findings.notes = [overlap.note, *findings.cautions, *findings.notes]
    add_to_headline(findings, overlap.headline)
    count_failures(findings, examiner, outcomes)
    _count_unfamiliar(findings, examiner, outcomes)
    if (left_out := _left_out(findings.rows.columns[0], examiner, overlap, unscored)).rows:
        findings.files[LEFT_OUT] = left_out
    else:
        (out / LEFT_OUT).unlink(missing_ok=True)
    answers = [outcome.answer for outcome in outcomes if outcome.answer]
    for name in answerer.input_tables:
        if rows := [row for answer in answers for row in answer.detail_rows.get(name, ())]:
            # Among feature files, the table is the extraction's, and has other slides too.
            columns = answerer.detail_tables[name]
            by_id = {row[columns[0]]: row for row in (*stored_rows(out / name), *rows)}
            findings.files[name] = Rows(columns, list(by_id.values()))
    findings.write(out, model.config.card.name + findings.subject, [model.config.card.caveat])
    provenance.write(out)
    return Evaluation(out, findings.metrics, findings.tables, findings.failed, rows=findings.rows)


def answer_cohort(
    examiner: Examiner, members: Mapping[InputCase, Members], out: Path
) -> list[CaseOutcome]:
    """The outcome of each case, from its `members`. At least one has an answer."""
    examiner.begin(list(members), out)
    inquiry = _inquiry(examiner, members, out)
    outcomes = [outcome for _, outcome in answer_questions([(inquiry, case) for case in members])]
    _require_an_answer(examiner, outcomes)
    return outcomes


def _inquiry(examiner: Examiner, members: Mapping[InputCase, Members], out: Path) -> Inquiry:
    return Inquiry(
        examiner.answerer,
        lambda case, identity: members[case],
        lambda outcome: examiner.keep(outcome, out),
        kept=getattr(examiner, "kept", {}),
        truth_files=examiner.truth_files,
    )


def _require_an_answer(examiner: Examiner, outcomes: Sequence[CaseOutcome]) -> None:
    if not any(outcome.answer for outcome in outcomes):
        first = f"The first: {outcomes[0].message}" if outcomes else "None was found."
        raise ZooError(f"No {examiner.answerer.unit} could be scored. {first}")


def _join(
    scored: Rows, outcomes: Sequence[CaseOutcome], provenance: Provenance
) -> tuple[Rows, list[CaseOutcome]]:
    """The `scored` rows as rows of the answers table, and the `outcomes` that have none."""
    waiting = defaultdict[str, deque[CaseOutcome]](deque)
    # Two sources of images may use one name. Their rows are then in the order of their answers.
    for outcome in sorted(outcomes, key=lambda outcome: outcome.answer is None):
        waiting[outcome.case.id].append(outcome)
    matched = [waiting[row[scored.columns[0]]].popleft() for row in scored.rows]
    unscored = [outcome for rest in waiting.values() for outcome in rest]
    return with_shared_cells(scored, matched, provenance), unscored


def count_failures(findings: Findings, examiner: Examiner, outcomes: Sequence[CaseOutcome]) -> None:
    """Say beside the figures how many cases had no answer. Those with a row count as the worst."""
    scored = {row[findings.rows.columns[0]] for row in findings.rows.rows}
    failed = [*examiner.unreadable, *(one.case.id for one in outcomes if not one.answer)]
    findings.failed = findings.metrics["failed"] = failed
    asked = f"{len(outcomes) + len(examiner.unreadable):,} {examiner.answerer.unit}s"
    absent = [name for name in failed if name not in scored]
    if absent:
        add_to_headline(findings, f"With no answer, and in no figure: {len(absent):,} of {asked}.")
        findings.notes.append(f"Left out, with no answer ({len(absent)}): {listing(absent)}.")
    if worst := len(failed) - len(absent):
        sentence = f"With no answer, and counted as the worst: {worst:,} of {asked}."
        add_to_headline(findings, sentence)


def _count_unfamiliar(
    findings: Findings, examiner: Examiner, outcomes: Sequence[CaseOutcome]
) -> None:
    if (unfamiliar := unfamiliar_ids(outcomes)) is None:
        return
    findings.metrics["unfamiliar"] = findings.view["unfamiliar"] = unfamiliar
    if unfamiliar:
        unit, check = examiner.answerer.unit, examiner.answerer.model.familiarity
        count = f"{len(unfamiliar):,} of {sum(bool(one.answer) for one in outcomes):,}"
        if check:
            count += f", where {check.record.usual_share:.0%} is usual"
        add_to_headline(findings, f"Unfamiliar, and scored all the same: {count}.")
        findings.notes.append(
            f"Unlike the model's training {unit}s ({count}): {listing(unfamiliar)}."
        )


def _left_out(
    key: str, examiner: Examiner, overlap: Overlap, unscored: Sequence[CaseOutcome]
) -> Rows:
    """Each case that is in no figure, and why. So predictions.csv holds just those that are."""
    reasons = [(case, "seen in training", "") for case in overlap.seen]
    reasons += [(outcome.case, outcome.status, outcome.message) for outcome in unscored]
    rows: list[Row] = [
        {"case_id": case.patient, key: case.id, "status": status, "message": message}
        | {"file": file_cell(case)}
        for case, status, message in reasons
    ]
    unread = {"status": "failed", "message": "It cannot be read."}
    rows += [{key: name} | unread for name in examiner.unreadable]
    return Rows(list(dict.fromkeys([key, "case_id", "status", "message", "file"])), rows)

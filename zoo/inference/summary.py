"""What `zoo predict` prints when it has finished."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc

from zoo.core.errors import counted, listing
from zoo.core.progress import log
from zoo.core.results import Rows, columns_of
from zoo.core.tables.table import ResultTable
from zoo.inference.answerer import Answerer
from zoo.inference.answers_table import answer_cells
from zoo.inference.cases import CaseOutcome

ROWS_SHOWN = 30
NOTE = "Note"
_BY_CHANCE = 0.01
_WITHHELD = "do not trust its scores"
_MARKS = ("unfamiliar", "seen_in_training")  # shown only if an answered case has one


def printed_table(answerer: Answerer, outcomes: Sequence[CaseOutcome], table: Rows) -> ResultTable:
    """The first rows of `table`. Its `method` counts what became of the `outcomes`."""
    columns = columns_of(map(answer_cells, outcomes))
    answered = [row for row in table.rows if row["status"] == "done"]
    marks = [mark for mark in _MARKS if any(row.get(mark) for row in answered)]
    notes = {outcome.case.id: _note(outcome) for outcome in outcomes}
    shown = [
        {answerer.unit.capitalize(): row[answerer.key], "Status": row["status"]}
        | answerer.shown(dict(row), columns)
        | {mark: row[mark] for mark in marks}
        | ({NOTE: note} if (note := notes[row[answerer.key]]) else {})
        for row in table.rows[:ROWS_SHOWN]
    ]
    titles = columns_of(shown)
    cells = ([as_shown(row.get(title)) for title in titles] for row in shown)
    sentences = _counts(outcomes, answerer.unit)
    if len(table.rows) > ROWS_SHOWN:
        sentences.append(f"The first {ROWS_SHOWN} rows are shown.")
    return ResultTable.of(
        "Answers", " ".join([*sentences, answerer.describe()]).strip(), titles, cells
    )


def _note(outcome: CaseOutcome) -> str:
    withheld = _WITHHELD if outcome.status == "unfamiliar" else ""
    caution = outcome.answer.caution if outcome.answer else ""
    return ": ".join(filter(None, [caution, withheld]))


def batch_notes(answerer: Answerer, outcomes: Sequence[CaseOutcome]) -> list[str]:
    """How the inputs differ from the training data: by the model's check, and by its family's."""
    answers = [outcome.answer for outcome in outcomes if outcome.answer]
    distances = [answer.distance for answer in answers if answer.distance is not None]
    if not (distances and (check := answerer.model.config.familiarity)):
        return answerer.compare(outcomes)
    count, units = sum(bool(answer.unfamiliar) for answer in answers), f"{answerer.unit}s"
    median = float(np.median(distances))
    chance = bdtrc(count - 1, len(answers), check.usual_share)  # of so many or more
    differs = median > check.limit or chance < _BY_CHANCE
    sentence = (
        f"This batch is {'unlike' if differs else 'like'} the training {units}. Its median "
        f"distance from them is {median:.2f}, where a typical one's is near 1 and the limit is "
        f"{check.limit:.2f}. Unfamiliar: {count:,} of {len(answers):,}, where "
        f"{check.usual_share:.0%} is usual."
    )
    return [sentence, *answerer.compare(outcomes)]


def warn_of(outcomes: Sequence[CaseOutcome], answerer: Answerer) -> None:
    """Give each warning once, with the cases that it is about, unless each had its own line."""
    if answerer.is_slow:
        return
    warned = [outcome for outcome in outcomes if outcome.answer and outcome.message]
    for message in dict.fromkeys(outcome.message for outcome in warned):
        ids = [outcome.case.id for outcome in warned if outcome.message == message]
        log.warning("%s: %s", listing(ids, 3), message)


def _counts(outcomes: Sequence[CaseOutcome], unit: str) -> list[str]:
    statuses = Counter(outcome.status for outcome in outcomes)
    sentences = [f"Answered: {statuses['done']:,} of {counted(len(outcomes), unit)}."]
    if reused := sum(outcome.is_reused for outcome in outcomes):
        sentences.append(f"Skipped, as an earlier call's outcome still holds: {reused:,}.")
    if withheld := statuses["unfamiliar"]:
        sentences.append(
            f"Withheld as unfamiliar: {withheld:,}. To answer those too, give --answer-unfamiliar "
            "(answer_unfamiliar=True in Python)."
        )
    if empty := statuses["no tissue"]:
        sentences.append(f"With no tissue: {empty:,}.")
    if failed := statuses["failed"]:
        sentences.append(f"Failed: {failed:,}.")
    if seen := sum(outcome.members.have_seen for outcome in outcomes):
        sentences.append(f"Marked as seen in training: {seen:,}.")
    return sentences


def as_shown(cell: object) -> object:
    """A cell of a printed table."""
    if isinstance(cell, float | np.floating):
        return f"{cell:.3f}"
    return "" if cell is None else cell

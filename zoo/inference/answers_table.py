"""The answers table: what which model said of which input, and whether it may be trusted."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.core.results import Rows, columns_of
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.provenance import Provenance

ANSWERS = "predictions.csv"
FILE_SEPARATOR = "; "

Row = dict[str, Any]


def shared_cells(outcome: CaseOutcome, provenance: Provenance) -> Row:
    """The cells that follow the answer in every family's rows. A new column is one line here.

    A column that is None in every row is left out. `zoo evaluate`, `zoo embed` and `zoo measure`
    write these cells too. The table of several models repeats each for every model, unless
    `joined_table.py` treats it as the input's.
    """
    answer, members = outcome.answer, outcome.members
    return {
        "status": outcome.status,
        "message": outcome.message,
        "unfamiliar": answer.unfamiliar if answer else None,
        "distance": answer.distance if answer else None,
        "seen_in_training": members.have_seen if answer and provenance.knows_training else None,
        "answered_by_folds": " ".join(map(str, members.folds)) or None,
        "model": provenance.model,
        "model_fingerprint": provenance.model_fingerprint,
        "input_fingerprint": outcome.fingerprint,
        "file": file_cell(outcome.case),
    }


def file_cell(case: InputCase) -> str:
    """Where the files of `case` lie, whatever the working folder."""
    return FILE_SEPARATOR.join(str(Path(file).resolve()) for file in case.files)


def answer_cells(outcome: CaseOutcome) -> Row:
    """The cells that the family gives. A case with no answer has none."""
    return {**outcome.answer.decisions, **outcome.answer.scores} if outcome.answer else {}


def answers_table(key: str, outcomes: Sequence[CaseOutcome], provenance: Provenance) -> Rows:
    """A row for each of `outcomes`, with its id under `key`."""
    rows = [{key: outcome.case.id} | answer_cells(outcome) for outcome in outcomes]
    return with_shared_cells(Rows(columns_of([{key: None}, *rows]), rows), outcomes, provenance)


def with_shared_cells(table: Rows, outcomes: Sequence[CaseOutcome], provenance: Provenance) -> Rows:
    """The `table`, which has a row for each of `outcomes`, with the `shared_cells` of each."""
    shared = [shared_cells(outcome, provenance) for outcome in outcomes]
    filled = [name for name in columns_of(shared) if any(row[name] is not None for row in shared)]
    columns = list(dict.fromkeys([*table.columns, *filled]))
    rows = [{**own, **cells} for own, cells in zip(table.rows, shared, strict=True)]
    return Rows(columns, [{name: row.get(name) for name in columns} for row in rows])


def ranked(rows: Iterable[Mapping[str, Any]], column: str | None) -> list[Mapping[str, Any]]:
    """`rows` with the highest number under `column` first, and blanks last."""

    def number(row: Mapping[str, Any]) -> float:
        return float("-inf" if (cell := row.get(column or "")) in (None, "") else cell)

    return sorted(rows, key=number, reverse=True) if column else list(rows)

"""The one table of several models' answers, with a row for each input."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.core.folders.output import merging, stored_rows
from zoo.core.folders.view_record import ViewRecord
from zoo.core.results import Predictions, Rows, columns_of
from zoo.core.tables.table import ResultTable, write_table
from zoo.inference.answers_table import ANSWERS, FILE_SEPARATOR, Row
from zoo.inference.summary import NOTE, ROWS_SHOWN, as_shown

_OF_THE_INPUT = ("model", "file")  # the first is in each column's name, and the second stands once


def join_predictions(out: Path, results: Mapping[str, Predictions]) -> Predictions:
    """Write the joined table of the models' folders in `out`, and give this call's part of it."""
    with merging(out):  # other shards add to those folders, and the last one sees all their rows
        stored = {name: stored_rows(out / name / ANSWERS) for name in results}
        whole = _with_own_columns(_join(stored), stored_rows(out / ANSWERS), list(results))
        if whole.rows:
            write_table(out / ANSWERS, *whole)
            ViewRecord(models=tuple(results)).write(out)
    table = _join({name: result.rows.rows for name, result in results.items()})

    def ids(lists: Sequence[Sequence[str]]) -> list[str]:
        return list(dict.fromkeys(one for own in lists for one in own))

    return Predictions(
        out,
        [outcome for result in results.values() for outcome in result.outcomes],
        _printed(table, results),
        failed=ids([result.failed for result in results.values()]),
        withheld=ids([result.withheld for result in results.values()]),
        skipped=ids([result.skipped for result in results.values()]),
        notes=_notes(results),
        by_model=dict(results),
        rows=table,
    )


def _notes(results: Mapping[str, Predictions]) -> list[str]:
    """What every model says of the batch stands once, after what each says alone."""
    uses = Counter(note for result in results.values() for note in result.notes)
    of_all = [note for note, count in uses.items() if count == len(results)]
    own = ((name, note) for name, result in results.items() for note in result.notes)
    return [*(f"{name}: {note}" for name, note in own if note not in of_all), *of_all]


def _join(tables: Mapping[str, Sequence[Mapping[str, Any]]]) -> Rows:
    """Rows meet by their files, since families name a file differently. Columns are MODEL:NAME.

    Beside a model of slides, a patient's answer stands in the row of each of their slides.
    """
    keys = {name: next(iter(rows[0])) for name, rows in tables.items() if rows}
    key = next((key for key in keys.values() if key != "case_id"), "case_id")
    joined: dict[str, Row] = {}
    for name in sorted(keys, key=lambda name: keys[name] != key):
        uses = Counter(row.get("file") for row in tables[name])
        for row in tables[name]:
            own_id, file = row[keys[name]], row.get("file") or ""
            # The tiles of one zip share their file.
            places = [file if file and uses[file] == 1 else own_id]
            if keys[name] == "case_id" != key:
                places = file.split(FILE_SEPARATOR)
            left_out = (keys[name], *_OF_THE_INPUT) if keys[name] == key else _OF_THE_INPUT
            cells = {f"{name}:{column}": row[column] for column in row if column not in left_out}
            for place in places:
                joined.setdefault(place, {key: own_id, "file": file}).update(cells)
    named = columns_of(joined.values())
    answers = (column for name in tables for column in named if column.startswith(f"{name}:"))
    return Rows([key, *answers, "file"], list(joined.values()))


def _with_own_columns(table: Rows, before: Sequence[Row], models: Sequence[str]) -> Rows:
    """The `table`, with the columns that the user added to the one `before` it."""
    key, prefixes = table.columns[0], tuple(f"{name}:" for name in models)
    own = [
        column
        for column in columns_of(before[:1])
        if column not in table.columns and not column.startswith(prefixes)
    ]
    added = {row.get(key): {column: row[column] for column in own} for row in before}
    return Rows([*table.columns, *own], [{**row, **added.get(row[key], {})} for row in table.rows])


def _printed(table: Rows, results: Mapping[str, Predictions]) -> ResultTable:
    """Each model's prediction or, where there is none, its status, and then any cautions."""

    def cell(row: Mapping[str, Any], name: str) -> object:
        prediction = row.get(f"{name}:prediction")
        return as_shown(row.get(f"{name}:status") if prediction is None else prediction)

    key = table.columns[0]
    cells = [[row[key], *(cell(row, name) for name in results)] for row in table.rows[:ROWS_SHOWN]]
    method = "\n".join(f"{name}: {result.table.method}" for name, result in results.items())
    title = next(iter(next(iter(results.values())).table.columns), key)
    about = f"Each model has a folder there, and {ANSWERS} joins their tables.\n{method}"
    titles, cautions = [title, *results], _cautions(results)
    if any(row[0] in cautions for row in cells):
        titles, cells = [*titles, NOTE], [[*row, cautions.get(str(row[0]), "")] for row in cells]
    return ResultTable.of("Answers", about, titles, cells)


def _cautions(results: Mapping[str, Predictions]) -> dict[str, str]:
    """For each id, the fullest of the notes in the models' own tables."""
    tables = [result.table for result in results.values() if NOTE in result.table.columns]
    notes = [(row[0], row[table.columns.index(NOTE)]) for table in tables for row in table.rows]
    return {name: note for name, note in sorted(notes, key=lambda pair: len(pair[1])) if note}

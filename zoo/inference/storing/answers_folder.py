"""Adding answers to a folder that has some. Nothing is replaced by something else's answer."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.files import make_folder
from zoo.core.folders.output import earlier_folder, merging, move_results, stored_rows
from zoo.core.folders.view_record import PROVENANCE, REVIEW, VIEW_RECORD, ViewRecord, add_to_view
from zoo.core.progress import log
from zoo.core.results import Rows, columns_of
from zoo.core.tables.table import column_key, write_table
from zoo.inference.answerer import Answerer
from zoo.inference.answers_table import (
    ANSWERS,
    FILE_SEPARATOR,
    Row,
    file_cell,
    ranked,
    shared_cells,
)
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.driving.inquiry import identify, input_fingerprint, picture_ids
from zoo.inference.provenance import Provenance
from zoo.inference.stored_vectors import StoredVectors
from zoo.inference.storing.kept_reviews import restore_reviews
from zoo.inference.storing.resaved_cells import as_written


@dataclass(frozen=True)
class AnswersFolder:
    """The `out` of `zoo predict`, which holds one model's answers under one set of options."""

    out: Path
    answerer: Answerer

    def reusable(self, recalled: Mapping[InputCase, CaseOutcome]) -> dict[InputCase, CaseOutcome]:
        """Those of the `recalled` outcomes that are no failures, and whose ids are still theirs."""
        stored = self._rows() if recalled else {}
        return {
            case: outcome
            for case, outcome in recalled.items()
            if outcome.status != "failed"
            and (
                case.id not in stored
                or stored[case.id].get("input_fingerprint") == outcome.fingerprint
            )
        }

    def outdated(self, cases: Sequence[InputCase]) -> list[str]:
        """The ids of those `cases` for which the folder holds something that no longer is theirs.

        Raises:
            ZooError: If a case has the id of an answer for other files.
        """
        stored, outdated, clashes = self._rows(), [], []
        with merging(self.out):  # another shard may be writing the vectors
            StoredVectors.read(self.out)  # damage must show before the work, and not after it
        for case in cases:
            if (row := stored.get(case.id)) is None:
                # Pictures without a row may be another file's, whose row was deleted.
                if any(path.is_file() for path in self._saved(self._parts(case))):
                    outdated.append(case.id)
            elif row.get("status") == "failed" or self._has_content_of(row, case):
                continue
            elif _has_files_of(row, case):
                outdated.append(case.id)
            else:
                clashes.append(f"{case.id} is {row.get('file')} there, and {file_cell(case)} now.")
        if clashes:
            heading = f"{self.out} already has answers under these ids, for other files:"
            remedy = "Use another --out, or give these files other names."
            if self.answerer.key == "case_id":
                remedy = "Give all of each patient's slides, or use another --out."
            raise ZooError(f"{fault_list(heading, clashes, 10)}\n{remedy}")
        return outdated

    def set_aside(self, ids: Collection[str]) -> None:
        """Move all that is stored for `ids` to a subfolder, which is a results folder too."""
        with merging(self.out):
            self._set_aside(ids)

    def add(self, outcomes: Sequence[CaseOutcome], table: Rows, provenance: Provenance) -> None:
        """Add the `outcomes`, whose rows are `table`, to those that are stored."""
        with merging(self.out):
            stored = self._rows()
            losing = [
                outcome
                for outcome in outcomes
                if not outcome.answer
                and stored.get(outcome.case.id, {}).get("status") in ("done", "unfamiliar")
            ]
            # A failure that the file did not cause, as by a forgotten option, costs no answer.
            spared = {
                outcome.case.id
                for outcome in losing
                if outcome.status == "failed" and self._is_untouched(outcome.case)
            }
            self._set_aside({outcome.case.id for outcome in losing} - spared)
            added = [outcome for outcome in outcomes if outcome.case.id not in spared]
            ids = self._add_rows(table, spared, list(shared_cells(outcomes[0], provenance)))
            self._add_details(added)
            if self.answerer.space:
                self._add_vectors(added, ids)
            card, view = self.answerer.model.config.card, self.answerer.view(added, self.out)
            add_to_view(self.out, title=card.name, caveat=card.caveat, **view)
            provenance.write(self.out)
            new = {one.case.id: self._parts(one.case) for one in added if one.case.id not in stored}
            restore_reviews(self.out, self.answerer.key, new)

    def remove_pictures(self, case: InputCase) -> None:
        """An earlier answer's pictures must not stand beside a row that has no such answer."""
        for path in self._saved(self._parts(case)):
            path.unlink(missing_ok=True)

    def _rows(self) -> dict[str, Row]:
        rows, key = stored_rows(self.out / ANSWERS), self.answerer.key
        if rows and key not in rows[0]:
            raise ZooError(f"{self.out / ANSWERS} has lost its column '{key}'. Use another --out.")
        return {row[key]: row for row in rows}

    def _parts(self, case: InputCase) -> Sequence[str]:
        return picture_ids(self.answerer, case)

    def _saved(self, names: Collection[str]) -> list[Path]:
        return [path for name in names for path in self.answerer.saved_files(name, self.out)]

    def _has_content_of(self, row: Row, case: InputCase) -> bool:
        try:
            fingerprint = input_fingerprint(self.answerer, case, identify(self.answerer, case))
        except ZooError:
            return False
        return row.get("input_fingerprint") == fingerprint

    def _is_untouched(self, case: InputCase) -> bool:
        """A large file's fingerprint is of samples, and so can miss damage between them."""
        written = (self.out / ANSWERS).stat().st_mtime_ns
        return all(file.is_file() and file.stat().st_mtime_ns <= written for file in case.files)

    def _add_rows(self, table: Rows, spared: Collection[str], shared: Sequence[str]) -> list[str]:
        """Return the ids of the whole table. Columns that the user added to it are kept.

        The `shared` columns are renewed, even those that `table` leaves out.
        """
        rows, key = self._rows(), self.answerer.key
        stored_columns = columns_of(rows.values())
        # An answer stands before `status`. A call in which every case failed has no such columns.
        answered = takewhile(lambda column: column != "status", stored_columns)
        own = table.columns if table.columns[1] != "status" else list(answered)
        texts = {name for row in table.rows for name in row if isinstance(row[name], str)}
        numbers = {*own, "distance"} - texts
        rows = {name: as_written(row, numbers) for name, row in rows.items()}
        for row in table.rows:
            if row[key] not in spared:
                rows[row[key]] = rows.get(row[key], {}) | dict.fromkeys(shared) | dict(row)
        # A call in which every case failed has no columns of answers, and so does not lead.
        orders = sorted([list(table.columns), stored_columns], key=len, reverse=True)
        columns = dict.fromkeys([key, *orders[0], *orders[1]])
        merged = ranked(rows.values(), self.answerer.ranked_by)
        write_table(self.out / ANSWERS, list(columns), merged)
        return [row[key] for row in merged]

    def _add_details(self, outcomes: Sequence[CaseOutcome]) -> None:
        replaced = {name for outcome in outcomes for name in self._parts(outcome.case)}
        answers = [outcome.answer for outcome in outcomes if outcome.answer]
        for file, columns in self.answerer.detail_tables.items():
            rows: list[Mapping[str, Any]] = [
                as_written(row, columns[1:])
                for row in stored_rows(self.out / file)
                if row[columns[0]] not in replaced
            ]
            rows += [row for answer in answers for row in answer.detail_rows.get(file, ())]
            if rows or file not in self.answerer.input_tables or (self.out / file).exists():
                write_table(self.out / file, columns, rows)

    def _add_vectors(self, outcomes: Sequence[CaseOutcome], ids: Sequence[str]) -> None:
        """The vectors of the table's `ids` come first and in its order, with NaN for a failure."""
        vectors = dict(StoredVectors.read(self.out).by_id)
        for outcome in outcomes:
            vectors.pop(outcome.case.id, None)
            if outcome.answer and outcome.answer.embedding is not None:
                vectors[outcome.case.id] = outcome.answer.embedding
        if vectors:
            missing = np.full_like(next(iter(vectors.values())), np.nan)
            vectors = dict.fromkeys(ids, missing) | vectors
        StoredVectors(vectors, self.answerer.space).write(self.out)

    def _set_aside(self, ids: Collection[str]) -> None:
        if not ids:
            return
        out, aside, view = self.out, earlier_folder(self.out), ViewRecord.read(self.out)
        names = {*ids, *(name for one in ids for name in view.bags.get(one, ()))}
        answered = self._rows().keys() & set(ids)
        make_folder(aside)
        for record in (VIEW_RECORD, PROVENANCE):
            if (out / record).is_file():
                shutil.copyfile(out / record, aside / record)
        if view.photographs:  # they may have changed, and then only the overlays fit these masks
            view.model_copy(update={"photographs": {}}).write(aside)
        move_results([path for path in self._saved(names) if path.is_file()], out, aside)
        for table in (ANSWERS, REVIEW, *self.answerer.detail_tables):
            _move_rows(table, names, out, aside)
        stored = StoredVectors.read(out)
        moved = {name: vector for name, vector in stored.by_id.items() if name in names}
        kept = {name: vector for name, vector in stored.by_id.items() if name not in names}
        replace(stored, by_id=moved).write(aside)
        replace(stored, by_id=kept).write(out)
        for some, cause in (
            (answered, "The earlier answers for these no longer hold, and move"),
            (set(ids) - answered, "These have pictures but no row, as after a kill. Those move"),
        ):
            if some:
                log.warning("%s to %s (%d): %s.", cause, aside, len(some), listing(sorted(some)))


def _has_files_of(row: Row, case: InputCase) -> bool:
    """Whether `case` has all the files that `row` was made from. A patient may have gained one."""
    before, now = row.get("file", ""), file_cell(case)
    return set(before.split(FILE_SEPARATOR)) <= set(now.split(FILE_SEPARATOR))


def _move_rows(table: str, names: Collection[str], out: Path, aside: Path) -> None:
    """Move the rows about `names` from the `table` in `out` to one of its name in `aside`."""
    if not (rows := stored_rows(out / table)):
        return
    columns = list(rows[0])
    by_key = {column_key(column): column for column in columns}
    keys = map(column_key, ("slide_id", "image", "case_id"))
    key = next((by_key[name] for name in keys if name in by_key), columns[0])
    if moved := [row for row in rows if row[key] in names]:
        write_table(aside / table, columns, moved)
        write_table(out / table, columns, [row for row in rows if row[key] not in names])

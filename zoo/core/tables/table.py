"""The one reader and writer of tables. Every cell is text, so the id `007` stays `007`."""

import csv
import gzip
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, Union

from zoo.core import limits
from zoo.core.errors import ZooError, first_line, listing, suggest
from zoo.core.files import PathLike, atomic_write, read_text
from zoo.core.progress import log
from zoo.core.settings.schema import Schema
from zoo.core.tables import layout as table_layout
from zoo.core.tables.layout import SEPARATORS, TOP_ROWS, column_key as column_key, split_separator

if TYPE_CHECKING:
    import numpy as np
    from pandas import DataFrame

TableLike = Union[PathLike, "DataFrame"]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_UTF8_CSV = 'UTF-8, which Excel calls "CSV UTF-8"'
_FROM_EXCEL = f"{_UTF8_CSV}, or as an .xlsx workbook"

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-][.,]?\d[\d.,]*([eE][+-]?\d+)? ?%?")  # these are no formulas
_EXCEL_ROWS, _EXCEL_CHARACTERS = 2**20, 2**15 - 1  # the most in a sheet, and in a cell


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: dict[int, list[str]]  # by the row number that a spreadsheet shows
    separator: str = ""  # empty for a workbook, a DataFrame or JSON, whose numbers have a type

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that is a column, whatever its case and spacing."""
        keys = [column_key(column) for column in self.columns]
        for key in map(column_key, names):
            if keys.count(key) > 1:
                name = self.columns[keys.index(key)]
                raise ZooError(f"{self.path} has two columns named '{name}'. Rename one.")
            if key in keys:
                return keys.index(key)
        return None

    def require(self, *names: str, remedy: str) -> int:
        position = self.find(*names)
        if position is None:
            hint = suggest(names[0], filter(None, self.columns))
            raise ZooError(f"{self.path} has no column '{names[0]}'. {hint} {remedy}")
        return position


class ResultTable(Schema):
    """Figures as a person reads them, in a card, a report or the terminal."""

    title: str
    method: str
    columns: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, title: str, method: str, columns: Iterable[str], rows: Iterable[Iterable]) -> Self:
        """A table whose `method` says how it was measured. Each cell of `rows` becomes text."""
        cells = [[str(cell) for cell in row] for row in rows]
        return cls(title=title, method=method, columns=list(columns), rows=cells)

    def with_sentence(self, sentence: str) -> Self:
        """A copy with `sentence` at the end of its method."""
        return self.model_copy(update={"method": f"{self.method.rstrip()} {sentence}".strip()})


def is_frame(value: Any) -> bool:
    """Whether it is a DataFrame, found without importing pandas."""
    return hasattr(value, "to_csv") and hasattr(value, "columns")


def read_table(source: Any) -> Table:
    """Read a DataFrame, or a file: CSV or TSV, perhaps gzipped, JSON lines or a workbook.

    A title, a row of units, a total and a workbook's cover sheet are passed over.
    """
    path = Path("The DataFrame" if is_frame(source) else source)
    suffix, is_laid_out, separator = path.suffix.lower(), False, ""
    if is_frame(source):
        cells = _delimited_cells(",", frame_text(source), path)
    elif suffix in (".json", ".jsonl"):
        cells = _json_cells(path)
    elif suffix == ".xlsx":
        cells, is_laid_out = _excel_cells(path), True
    else:
        separator, text = split_separator(read_text(path, resave_as=_FROM_EXCEL))
        cells, is_laid_out = _delimited_cells(separator, text, path), True
    numbered = ((number, [_clean(cell) for cell in row]) for number, row in enumerate(cells, 1))
    rows = {number: row for number, row in numbered if any(row)}
    if len(rows) < 2:
        raise ZooError(f"{path} needs a header row and at least one row below it.")
    if is_laid_out:
        rows = _without_surroundings(rows, path)
    header = rows.pop(min(rows))
    if wide := [number for number, row in rows.items() if any(row[len(header) :])]:
        raise ZooError(
            f"{path}: row {wide[0]} has more cells than the header ({listing(header)}). "
            "Give each column a name, and put quotes around a cell that holds the separator."
        )
    rows = {number: row + [""] * (len(header) - len(row)) for number, row in rows.items()}
    used = [at for at, name in enumerate(header) if name or any(row[at] for row in rows.values())]
    if len(used) < len(header):  # a margin, or a separator at the end of each line
        header = [header[at] for at in used]
        rows = {number: [row[at] for at in used] for number, row in rows.items()}
    return Table(path, header, rows, separator)


def _without_surroundings(rows: dict[int, list[str]], path: Path) -> dict[int, list[str]]:
    numbers = list(rows)
    header = table_layout.header_position([rows[number] for number in numbers[:TOP_ROWS]])
    left_out = dict.fromkeys(numbers[:header], "a title")
    if len(numbers) > header + 2:
        below = numbers[header + 1 : header + 3]
        further = table_layout.further_headers([rows[number] for number in below])
        left_out |= dict.fromkeys(below[:further], "more of the header")
        if table_layout.is_units(rows[numbers[header + 1]]):
            left_out[numbers[header + 1]] = "units"
        if table_layout.is_total(rows[numbers[-1]]):
            left_out[numbers[-1]] = "a total"
    if not left_out:
        return rows
    named = (f"{number} ({kind})" for number, kind in left_out.items())
    log.info("These rows of %s are not read: %s.", path, listing(named))
    return {number: row for number, row in rows.items() if number not in left_out}


def frame_text(frame: "DataFrame") -> str:
    """Write `frame` as CSV.

    A named index becomes a column, and whole numbers beside a gap stay whole.
    """
    with_index = any(name and name not in frame.columns for name in frame.index.names)
    return frame.convert_dtypes().to_csv(index=with_index, quoting=csv.QUOTE_ALL)


def read_numbers(path: Path, opened: BinaryIO | None = None) -> "np.ndarray":
    """The float32 rows under a CSV file's header, without the cost of a string for each cell."""
    import numpy as np

    _, text = split_separator(read_text(path, resave_as=_UTF8_CSV, opened=opened))
    lines = [row for line in text.splitlines() if (row := line.rstrip(",;\t "))] or [""]
    # The comma is tried last, because beside another separator it is the decimal mark.
    separator = next((mark for mark in SEPARATORS[::-1] if mark in lines[-1]), ",")
    rows = list(dropwhile(lambda line: _is_heading(line, separator), lines[1:]))
    limits.BAG_TILES.check(len(rows), path)
    if separator != ",":
        rows = [row.replace(",", ".") for row in rows]
    return np.loadtxt(rows, np.float32, delimiter=separator, quotechar='"', ndmin=2)


def _is_heading(line: str, separator: str) -> bool:
    """Whether a line above rows of numbers has words, or is the 0, 1, 2... that pandas writes."""
    cells = [cell.strip('" ') for cell in line.split(separator)]
    has_words = re.search(r"[^\W\d_e]", re.sub("nan|inf(inity)?|#?n/?a", "", cells[0].lower()))
    return bool(has_words) or (len(cells) > 2 and cells == list(map(str, range(len(cells)))))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write CSV, unless the name asks for a workbook or TSV. A name in `.gz` is gzipped."""
    cells: list[Sequence[object]] = [
        columns,
        *([row.get(column) for column in columns] for row in rows),
    ]
    name = path.name.lower()
    if name.endswith(".xlsx"):
        _write_workbook(path, cells)
        return
    text, separator = io.StringIO(), "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows(map(_as_text, row) for row in cells)
    content = text.getvalue().encode()
    with atomic_write(path) as temporary:
        temporary.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def _write_workbook(path: Path, cells: Sequence[Sequence[Any]]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.Workbook()
    for number, row in enumerate(cells, 1):
        texts = [value for value in row if isinstance(value, str)]
        if number > _EXCEL_ROWS or any(
            len(text) > _EXCEL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text) for text in texts
        ):
            raise ZooError(
                f"{path} cannot hold row {number}. A workbook takes {_EXCEL_ROWS:,} rows, "
                f"{_EXCEL_CHARACTERS:,} characters a cell, and no control codes. Write a .csv file."
            )
        for column, value in enumerate(row, 1):
            cell = book.worksheets[0].cell(number, column, value)
            if isinstance(value, str):
                cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
    with atomic_write(path) as temporary:
        book.save(temporary)


def _delimited_cells(separator: str, text: str, path: Path) -> Iterator[list[str]]:
    lines = io.StringIO(text)
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_BYTES.most))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    # A first pass that keeps nothing is far quicker than the second, and so is a refusal.
    try:
        width = 0
        for count, row in enumerate(filter(any, reader), 1):
            width = max(width, len(row))
            limits.TABLE_ROWS.check(count, path)
            limits.TABLE_CELLS.check(count * width, path)  # short rows are filled up
    except csv.Error as error:
        raise ZooError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from error
    lines.seek(0)
    return csv.reader(lines, reader.dialect)


def _json_cells(path: Path) -> Iterator[list[str]]:
    """Read an object on each line, as CheXpert Plus has its labels, or one list of objects."""
    text = read_text(path).strip()
    lines = filter(str.strip, text.split("\n"))
    try:
        records = json.loads(text if text.startswith("[") else f"[{','.join(lines)}]")
    except (ValueError, RecursionError) as error:
        raise ZooError(f"{path} is not valid JSON: {getattr(error, 'msg', 'too deep')}.") from error
    if not all(isinstance(record, dict) for record in records):
        raise ZooError(f"{path} is not a table. Give each row as a JSON object on its own line.")
    columns = list(dict.fromkeys(key for record in records for key in record))
    limits.TABLE_ROWS.check(len(records), path)
    limits.TABLE_CELLS.check(len(records) * len(columns), path)
    yield columns
    for record in records:
        yield ["" if (cell := record.get(key)) is None else str(cell) for key in columns]


def _excel_cells(path: Path) -> Iterator[list[str]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as parts:
            limits.TEXT_BYTES.check(sum(part.file_size for part in parts.infolist()), path)
        sheets = openpyxl.load_workbook(path, data_only=True).worksheets
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise ZooError(f"{path} cannot be read as a workbook: {first_line(error)}.") from error
    tables = (
        sheet
        for sheet in sheets
        if not table_layout.is_cover(list(islice(filter(any, _sheet_cells(sheet, path)), TOP_ROWS)))
    )
    sheet = next(tables, sheets[0])
    if len(sheets) > 1:
        log.info("Of the sheets of %s, '%s' is read.", path, sheet.title)
    return _sheet_cells(sheet, path)


def _sheet_cells(sheet: Any, path: Path) -> Iterator[list[str]]:
    limits.TABLE_CELLS.check(sheet.max_row * sheet.max_column, path)  # one stray cell can do it
    return (["" if cell is None else str(cell) for cell in row] for row in sheet.values)


def without_point(cell: str) -> str:
    """`12.0` as `12`: pandas writes whole numbers so when their column has a gap."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", cell)


def _clean(cell: str) -> str:
    cell = cell.rstrip("\0").strip()  # fixed-width exports pad with NUL
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _as_text(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value

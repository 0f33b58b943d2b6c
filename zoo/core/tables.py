"""The one reader and writer of tables. Every cell is text, so the id `007` stays `007`."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Union

from zoo.core import limits
from zoo.core.errors import ZooError, first_line, listing, suggest
from zoo.core.files import PathLike, read_text, write_text
from zoo.core.schema import Schema

if TYPE_CHECKING:
    import numpy as np
    from pandas import DataFrame

TableLike = Union[PathLike, "DataFrame"]
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: dict[int, list[str]]  # by the row number that a spreadsheet shows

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


def is_frame(value: Any) -> bool:
    """Whether it is a DataFrame, found without importing pandas."""
    return hasattr(value, "to_csv") and hasattr(value, "columns")


def read_table(source: Any) -> Table:
    """Read a DataFrame, or a file: CSV or TSV, perhaps gzipped, or a workbook's first sheet."""
    path = Path("The DataFrame" if is_frame(source) else source)
    if path.suffix.lower() == ".xlsx":
        cells = _excel_cells(path)
    else:
        cells = _delimited_cells(frame_text(source) if is_frame(source) else read_text(path), path)
    numbered = ((number, [_clean(cell) for cell in row]) for number, row in enumerate(cells, 1))
    rows = {number: row for number, row in numbered if any(row)}
    if len(rows) < 2:
        raise ZooError(f"{path} needs a header row and at least one row below it.")
    header = rows.pop(min(rows))
    if wide := [number for number, row in rows.items() if any(row[len(header) :])]:
        raise ZooError(
            f"{path}: row {wide[0]} has more cells than the header ({listing(header)}). "
            "The header must be the first row, and a cell that holds the separator needs quotes."
        )
    return Table(
        path, header, {n: row + [""] * (len(header) - len(row)) for n, row in rows.items()}
    )


def frame_text(frame: "DataFrame") -> str:
    """As CSV. A named index becomes a column, and whole numbers beside a gap stay whole."""
    with_index = any(name and name not in frame.columns for name in frame.index.names)
    return frame.convert_dtypes().to_csv(index=with_index, quoting=csv.QUOTE_ALL)


def read_numbers(path: Path) -> "np.ndarray":
    """The float32 rows under a CSV file's header, without the cost of a string for each cell."""
    import numpy as np

    text = read_text(path)
    rows = [row for line in text.strip().splitlines()[1:] if (row := line.rstrip(",;\t "))]
    limits.BAG_TILES.check(len(rows), path)
    return np.loadtxt(rows, np.float32, delimiter=_delimiter(text), quotechar='"', ndmin=2)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def _delimiter(text: str) -> str:
    header = text.strip().partition("\n")[0]
    return max(",;\t|", key=re.sub(r'"[^"]*"', "", header).count)


def _delimited_cells(text: str, path: Path) -> Iterator[list[str]]:
    lines, delimiter = io.StringIO(text), _delimiter(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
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


def _excel_cells(path: Path) -> Iterator[list[str]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as parts:
            limits.TEXT_BYTES.check(sum(part.file_size for part in parts.infolist()), path)
        sheet = openpyxl.load_workbook(path, data_only=True).worksheets[0]
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise ZooError(f"{path} cannot be read as a workbook: {first_line(error)}.") from error
    limits.TABLE_CELLS.check(sheet.max_row * sheet.max_column, path)  # one stray cell can do it
    return (["" if cell is None else str(cell) for cell in row] for row in sheet.values)


def column_key(name: str) -> str:
    """What is left of a name without its case and spacing."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def without_point(cell: str) -> str:
    """`12.0` as `12`: pandas writes whole numbers so when their column has a gap."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", cell)


def _clean(cell: str) -> str:
    cell = cell.strip()
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

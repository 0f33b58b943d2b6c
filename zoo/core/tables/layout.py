"""Telling a table from what lies around it: a title, a row of units, or a total."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice, takewhile

from zoo.core.files import without_fence

SEPARATORS = ",;\t|"
TOP_ROWS = 30  # the header is looked for among this many rows that are not empty
_TOP_CHARACTERS = 2**17 - 1  # no cell of so few is too long for the csv module
_STATED = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
# Cells that mark a row as a header, when the shape of the rows does not.
_USUAL_NAME = re.compile(
    r"(slide|case|patient|image|file|report)(id|name|index)?|(u|subject|study|dicom)?id|path|"
    r"(finding)?labels?|findings|impression|text|sentence|split|role|fold"
)
_VALUE = re.compile(r"[-+]?[\d.,:/ -]+|.*[.:]")  # a number, a date, a sentence or a caption
_UNIT = re.compile(r"-?|\([^\d()]{1,12}\)|\[[^\d\[\]'\"]{1,12}\]")
_NUMBER = re.compile(r"[-+\d.,% ]*")
# cBioPortal's lines of titles, descriptions, types and priorities. Their quotes follow no rule.
_ATTRIBUTE_LINES = re.compile(r"(#.*\n)*#(STRING|NUMBER|BOOLEAN)\b.*\n(#.*\n)*")
_TYPE = re.compile("#?(STRING|NUMBER|BOOLEAN)")

Row = Sequence[str]


def column_key(name: str) -> str:
    """What is left of a name without its case and spacing."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def split_separator(text: str) -> tuple[str, str]:
    """Return the separator, and the text without any `sep=` line, which Excel does not show."""
    text = without_fence(text)
    if described := _ATTRIBUTE_LINES.match(text):
        text = "\n" * described[0].count("\n") + text[described.end() :]
    if stated := _STATED.match(text):
        return stated[1], text[stated.end() :]
    top = text[:_TOP_CHARACTERS].lstrip()
    first_line = re.sub(r'"[^"]*"', "", top.partition("\n")[0])
    likeliest = max(SEPARATORS, key=first_line.count)

    def merit(separator: str) -> tuple[int, bool, int, bool]:
        reader = csv.reader(io.StringIO(top), delimiter=separator, skipinitialspace=True)
        stripped = ([cell.strip() for cell in row] for row in reader)
        rows = list(islice(filter(any, stripped), TOP_ROWS))
        if not rows:
            return 0, False, 0, separator == likeliest
        at = header_position(rows)
        if separator != likeliest and at == 0:
            return -1, False, 0, False
        header, is_likeliest = rows[at], separator == likeliest
        fits = is_likeliest and all(_filled(row) > 1 for row in rows[at : at + 2])
        # A column of prose has semicolons too, but not the same number in each row.
        is_even = len({len(row) for row in rows[at : max(at + 2, len(rows) - 1)]}) == 1
        return _usual_names(header), fits, _filled(header) if is_even else 0, is_likeliest

    return max(SEPARATORS, key=merit), text


def header_position(rows: Sequence[Row]) -> int:
    """Which of a table's first rows, none of them empty, is its header."""
    if described := _described_rows(rows):
        return described + header_position(rows[described:])
    named = max(range(len(rows)), key=lambda at: _usual_names(rows[at]))
    names, cells = _usual_names(rows[named]), _filled(rows[named])
    if names == cells == 1 and any(_filled(row) > 1 for row in rows):
        names = 0  # a lone "Labels" above wider rows may be a title
    elif _usual_names(rows[0]) and _filled(rows[0]) >= cells:
        return 0
    is_widest = all(_filled(row) < cells for row in rows[:named])
    if names and (names > 1 or names == cells or is_widest) and named < max(len(rows) - 1, 1):
        return named
    for at, row in enumerate(rows[:-1]):
        if _filled(row) > 1:
            # Above pandas' unnamed index, a lone name is a header and no title.
            is_indented = bool(row[0]) and not rows[0][0]
            is_header = not any(_VALUE.fullmatch(cell) for cell in row)
            return at if is_header and not is_indented else 0
    return 0


def _described_rows(rows: Sequence[Row]) -> int:
    """How many rows above the header describe the table, as comments or as cBioPortal's do."""
    for at, row in enumerate(rows[:-2]):
        if all(_TYPE.fullmatch(cell) for cell in row if cell):
            has_priorities = all(cell.lstrip("#").isdecimal() for cell in rows[at + 1] if cell)
            return at + 2 if has_priorities else at + 1
    comments = list(takewhile(lambda row: row[0].startswith("#"), rows[:-1]))
    # A header may start with # too, as it does above a column of row numbers.
    if comments and _usual_names(rows[len(comments)]) >= max(1, *map(_usual_names, comments)):
        return len(comments)
    return 0


def is_cover(rows: Sequence[Row]) -> bool:
    """Whether a sheet whose filled rows start with `rows` has only a few lines of notes."""
    return len(rows) < 10 and all(_filled(row) == 1 and not _usual_names(row) for row in rows)


def is_units(row: Row) -> bool:
    return not row[0] and all(map(_UNIT.fullmatch, row))


def further_headers(rows: Sequence[Row]) -> int:
    """How many of the `rows` below a header belong to it, as two do in TCGA's biotab files."""
    is_last = [all(cell.startswith("CDE_ID:") for cell in row if cell) for row in rows[:2]]
    return is_last.index(True) + 1 if any(is_last) else 0


def is_total(row: Row) -> bool:
    caption, *figures = filter(None, row)
    is_captioned = column_key(caption).rstrip(":") in ("total", "totals", "grandtotal", "sum")
    return is_captioned and bool(figures) and all(map(_NUMBER.fullmatch, figures))


def _usual_names(row: Row) -> int:
    return len({key for key in map(column_key, row) if _USUAL_NAME.fullmatch(key)})


def _filled(row: Row) -> int:
    return sum(map(bool, row))

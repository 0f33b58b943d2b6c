"""Tables as a LaTeX document, in which users' text is never markup."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from zoo.core.tables.table import ResultTable

_MOST_COLUMNS, _MOST_ROWS = 4, 36  # of figures, in a part of a table that fits a page
_PREAMBLE = r"""% This compiles with pdflatex. In a paper, the tables need the three packages below.
\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{booktabs}
\usepackage{graphicx}
\setlength{\textwidth}{17cm}\setlength{\oddsidemargin}{-0.3cm}
\begin{document}"""
_SIGNS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    # After the end of a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{MINUS SIGN}": "$-$",
    "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
for _letter in _GREEK.split():
    _case = "SMALL" if _letter.islower() else "CAPITAL"
    _name = "LAMDA" if _letter.lower() == "lambda" else _letter.upper()  # as Unicode spells it
    _SIGNS[unicodedata.lookup(f"GREEK {_case} LETTER {_name}")] = f"$\\{_letter}$"
_LATIN_END, _LATIN_LACKING = 0x17F, "ĦħĸĿŀŉŦŧ"


def latex_document(tables: Sequence[ResultTable], notes: Sequence[str] = ()) -> str:
    """A whole document of the `tables`, after the `notes`. A large table is set in parts."""
    parts = [part for table in tables for part in _parts(table)]
    return "\n\n".join([_PREAMBLE, *map(latex_text, notes), *parts, r"\end{document}"]) + "\n"


def latex_text(text: str) -> str:
    """The `text` as LaTeX. A character that pdflatex's fonts lack is given by its code point."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r"(?:^|(?<=[ (]))-(?=\d+\.\d)", "$-$", escaped)


def _character(sign: str) -> str:
    if sign in _SIGNS:
        return _SIGNS[sign]
    if sign.isprintable() and ord(sign) < _LATIN_END and sign not in _LATIN_LACKING:
        return sign
    return f"{{[}}U+{ord(sign):04X}]"


def _parts(table: ResultTable) -> Iterator[str]:
    caption = latex_text(f"{table.title}. {table.method}")
    for top in range(0, len(table.rows), _MOST_ROWS):
        rows = [table.columns, *table.rows[top : top + _MOST_ROWS]]
        for left in range(1, len(table.columns), _MOST_COLUMNS):
            cells = [row[:1] + row[left : left + _MOST_COLUMNS] for row in rows]
            yield _table(caption, cells)
            caption = latex_text(f"{table.title}, continued.")


def _table(caption: str, cells: Sequence[Sequence[str]]) -> str:
    headings, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in cells)
    lines = [
        r"\begin{table}[!htbp]",
        r"\centering",
        rf"\caption{{{caption}}}",
        r"\medskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}",
        r"\toprule",
        headings,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)

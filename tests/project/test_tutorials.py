"""Each tutorial, followed as a newcomer would follow it, from an empty folder.

Nothing is shortened or replaced. A block with a `title` is a file that the reader saves, and a
`text` block is what the block before it printed, or some lines of that.
"""

import re
from pathlib import Path

import pytest

from tests.support.commands import run_commands

pytestmark = pytest.mark.draws

FOLDER = Path(__file__).parents[2] / "docs" / "tutorials"
TUTORIALS = sorted(FOLDER.glob("*.md"))
FIGURE = re.compile(r"(?<![\w.])[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?!\w)")
# Processors round differently. That barely moves a shipped model's answers, but training builds on
# it, and one patient who changes sides moves the accuracy of a small test set by 0.08.
BEFORE_TRAINING, AFTER_TRAINING = 0.015, 0.1
ERRATIC_ROWS = ("betti0_error", "betti1_error")  # a few pixels change these counts severalfold
# These follow the count of pieces. Dice barely tells one size of speck from another, so which size
# it removes depends on the processor. Only the order of the two methods is the same everywhere.
ORDERED_ROWS = ("zoo_structure", "structure_unbroken")


def words_and_figures(line):
    """The line with a # for each figure, and those figures."""
    figures = [float(figure.replace(",", "")) for figure in FIGURE.findall(line)]
    return FIGURE.sub("#", line).split(), figures


def agrees(shown, printed, tolerance):
    """Whether two lines have the same words, and figures that differ by no more than `tolerance`.

    For a figure above 1, such as a count, the tolerance is a share of it.
    """
    words, figures = words_and_figures(shown)
    printed_words, printed_figures = words_and_figures(printed)
    if words != printed_words:
        return False
    if words[0] in ERRATIC_ROWS:
        return True
    if words[0] in ORDERED_ROWS:
        (first, second), (printed_first, printed_second) = figures[1::3], printed_figures[1::3]
        return (first < second) == (printed_first < printed_second)
    return printed_figures == pytest.approx(figures, abs=tolerance, rel=tolerance)


def lines_not_printed(shown, printed, tolerance):
    return [
        line
        for line in shown.splitlines()
        if line.strip(" ─")
        and not any(agrees(line, other, tolerance) for other in printed.splitlines())
    ]


def without_results(output):
    """The headings of the tables, and the first cell of each row."""
    lines = output.splitlines()
    return "\n".join(
        line if following.startswith("─") else line.strip().partition("  ")[0]
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
    )


def files_named(text):
    """The paths in the prose that lie in a folder which the tutorial made."""
    prose = re.sub(r"(?s)```.*?```", "", text)
    paths = map(Path, re.findall(r"`([\w-]+/[\w./-]*)`", prose))
    return [path for path in paths if Path(path.parts[0]).is_dir()]


def case(page):
    starts_ray = re.search(r"(?m)^zoo tune ", page.read_text(encoding="utf-8"))
    return pytest.param(page, id=page.stem, marks=[pytest.mark.ray] if starts_ray else [])


@pytest.mark.parametrize("page", [case(page) for page in TUTORIALS])
@pytest.mark.slow
def test_a_tutorial_works_as_written(page, cli, tmp_path, monkeypatch, capsys):
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    text, printed = page.read_text(encoding="utf-8"), ""
    commands, outdated = "", []
    for language, file, body in re.findall(r'(?s)```(\w+)(?: title="(.*?)")?\n(.*?)```', text):
        if file:
            Path(file).write_text(body, encoding="utf-8")
        elif language == "sh":
            printed = run_commands(body, cli, site)
            commands += body
        elif language == "python":
            exec(body, {})
            printed = capsys.readouterr().out
        elif language == "text":
            if "zoo tune" in commands:  # trials are proposed and stopped as results come in
                missing = lines_not_printed(without_results(body), without_results(printed), 0)
            else:
                tolerance = AFTER_TRAINING if "zoo train" in commands else BEFORE_TRAINING
                missing = lines_not_printed(body, printed, tolerance)
            if missing:
                outdated += ["The page shows:", *missing, "But this was printed:", printed]
        else:
            files = Path().rglob(f"*.{language}")
            assert any(body in file.read_text(encoding="utf-8") for file in files), body
    assert not outdated, "\n".join(outdated)
    named = files_named(text)
    assert named and [path for path in named if not path.exists()] == []


@pytest.mark.parametrize(
    ("printed", "is_accepted"),
    [
        ("slide_01  done  tumor  0.912 (-0.001 to 1.000)  1,810", True),
        ("slide_01  done  normal  0.900 (+0.002 to 1.000)  1,800", False),
        ("slide_02  done  tumor  0.900 (+0.002 to 1.000)  1,800", False),
        ("slide_01  done  tumor  0.500 (+0.002 to 1.000)  1,800", False),
        ("slide_01  done  tumor  0.900 (+0.002 to 1.000)  900", False),
        ("slide_01  done  tumor  nan (+0.002 to 1.000)  1,800", False),
        ("", False),
    ],
)
def test_a_page_may_differ_from_the_output_only_by_rounding(printed, is_accepted):
    shown = " slide_01   done   tumor   0.900 (+0.002 to 1.000)   1,800"
    assert lines_not_printed(shown, printed, BEFORE_TRAINING) == ([] if is_accepted else [shown])


def test_two_methods_must_keep_their_order_by_structure():
    row = "zoo_structure 1 {} (0.5 to 1.0) {} (0.5 to 1.0)".format
    assert agrees(row(0.88, 0.91), row(0.76, 0.90), AFTER_TRAINING)
    assert not agrees(row(0.88, 0.91), row(0.91, 0.88), AFTER_TRAINING)


def test_each_picture_is_small_and_on_a_page():
    pages = "".join(page.read_text(encoding="utf-8") for page in TUTORIALS)
    pictures = {file.name: file.stat().st_size for file in (FOLDER / "pictures").iterdir()}
    assert set(re.findall(r"\(pictures/(.*?)\)", pages)) == set(pictures)
    assert max(pictures.values()) < 150_000

"""Tables and YAML files as people lay them out, and tables written under each kind of name."""

import json
from types import SimpleNamespace

import openpyxl
import pytest

from zoo import ZooError
from zoo.core.settings.recipes import read_yaml
from zoo.core.tables.table import read_numbers, read_table, write_table
from zoo.inference.members import TrainingPatients

ROWS = [["007", "high"], ["008", "low"]]


def read(path, text):
    path.write_text(text, encoding="utf-8", newline="")
    table = read_table(path)
    return [table.columns, *table.rows.values()]


@pytest.mark.parametrize("header", [["slide_id", "label"], ["name", "grade"]])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("sep={s}\r\n", ""),
        ('\ufeff"sep={s}"\nMy cohort\n', ""),
        ("My cohort\n", ""),
        ("Labels{s}\n{s}\n", ""),
        ('"Cohort A, second batch"\nExported on 2024-01-02\n\n', ""),
        ("# Made by a script\n", "Total{s}2\n"),
        ("```csv\n", "```\n"),
    ],
)
def test_what_surrounds_a_table_is_passed_over(tmp_path, header, separator, above, below):
    body = "".join(separator.join(row) + "\n" for row in [header, *ROWS])
    text = (above + body + below).format(s=separator)
    assert read(tmp_path / "a.csv", text) == [header, *ROWS]


@pytest.mark.parametrize(
    "text",
    [
        "Cohort A, second batch\nslide_id,label\n007,high\n008,low",
        "Cohort A, second batch\nslide_id;label\n007;high\n008;low",
        "Exported:,2024-01-02\nBy:,the lab\n\nslide_id,label\n007,high\n008,low",
        ",slide_id,label,\n,,(grade),\n,007,high,\n,008,low,",
    ],
)
def test_a_title_may_have_several_cells(tmp_path, text):
    assert read(tmp_path / "a.csv", text) == [["slide_id", "label"], *ROWS]


@pytest.mark.parametrize(
    "rows",
    [
        [["report"], ["No edema; small effusion"], ["Clear; normal"]],
        [["note"], ["No edema; small effusion."], ["Clear; normal."]],
        [["", "grade"], ["a", "high"], ["b", "low"]],
        [["name", "grade", ""], ["a", "high", "check"], ["b", "low", ""]],
        [["name", "kind"], ["a", "patient"], ["b", "control"]],
        [["slide_id", "a", "b"], ["x", "image", "text"], ["y", "text", "image"]],
        [["img", "found"], ["a", "X|Y|Z"], ["b", "X|Y|Z"], ["c", "X|Y|Z"]],
        [["name", "grade"], ["a", "high"], ["total", "low"]],
    ],
)
def test_a_header_is_not_taken_for_a_title(tmp_path, rows):
    assert read(tmp_path / "a.csv", "\n".join(map(",".join, rows))) == rows


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(tmp_path):
    (tmp_path / "a.csv").write_text("sep=;\nMy cohort\n\nslide_id;label\n007;high")
    assert list(read_table(tmp_path / "a.csv").rows) == [4]


def test_a_workbook_may_have_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported by the lab"])
    sheet = book.create_sheet()
    for row in [["My cohort"], [], ["name", "grade"], *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert (table.columns, list(table.rows.values())) == (["name", "grade"], ROWS)


def test_json_lines(tmp_path):
    lines = "\n".join(map(json.dumps, [{"id": "007", "a": 1.0}, {"id": "008", "a": None}]))
    assert read(tmp_path / "a.json", lines) == [["id", "a"], ["007", "1.0"], ["008", ""]]
    for text, message in (("{", "not valid JSON"), ("[1]", "not a table")):
        with pytest.raises(ZooError, match=message):
            read(tmp_path / "a.json", text)


def test_a_very_long_cell(tmp_path):
    assert len(read(tmp_path / "a.csv", "report\n" + "x" * 200_000)[1][0]) == 200_000


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n1e-1,2,3\n4,5,6",
        "# features\n1e-1,2,3\n4,5,6",
        "sep=;\nOne slide\n\n0;1;2\n0,1;2;3\n4;5;6",
        "One slide, by tile\nf0,f1,f2\n0.1,2,3\n4,5,6",
    ],
)
def test_numbers_under_a_title(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_numbers(tmp_path / "a.csv").ravel() == pytest.approx([0.1, 2, 3, 4, 5, 6])


def test_a_signed_number_gets_no_apostrophe(tmp_path):
    cells = ["-1", "-3.5", "+2", "-1e-4", "-.5", "-1+1", "-1 or so"]
    write_table(tmp_path / "a.csv", ["x"], [{"x": cell} for cell in cells])
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == [*cells[:5], "'-1+1", "'-1 or so"]


def test_what_a_workbook_cannot_hold_is_refused(tmp_path):
    for cell in ("x" * 40_000, "a page\x0cbreak"):
        with pytest.raises(ZooError, match=r"cannot hold row 2.*\.csv"):
            write_table(tmp_path / "a.xlsx", ["x"], [{"x": cell}])
    assert not list(tmp_path.iterdir())


def test_yaml_copied_from_a_web_page(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text("```yaml\ntrain:\n\xa0\xa0lr:\xa01\nnote: a\xa0b\n```\n", encoding="utf-8")
    assert read_yaml(file) == {"train": {"lr": "1"}, "note": "a\xa0b"}
    file.write_text("train:\n\tlr: 1")
    with pytest.raises(ZooError, match=r"line 2.*Indent with spaces"):
        read_yaml(file)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b\n1,2,3",
        b"\xff\xfe",
        b"slide_id,split\ns1,train",
        b"slide_id,case_id,role\ns1,p1,test",
    ],
)
def test_an_unrelated_splits_file_says_nothing_of_a_model(tmp_path, content):
    (tmp_path / "splits.csv").write_bytes(content)
    model = SimpleNamespace(folder=tmp_path / "model", run_folds=())
    assert not TrainingPatients.of(model).are_known


def test_the_nul_padding_of_a_fixed_width_export_is_no_part_of_a_value(tmp_path):
    assert read(tmp_path / "t.csv", "id,label\n007\0,high \0\0\n008,low\n")[1:] == ROWS

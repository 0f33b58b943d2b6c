"""review.csv: what a save changes, which files are refused, and what `--labels` makes of it."""

import json
import shutil

import pytest

from tests.support.results import read_csv
from tests.support.viewer.viewer_folders import CHANCES, slide_results
from zoo.cohort.gathering import gather
from zoo.cohort.kinds import SLIDES
from zoo.cohort.settings import TableSettings
from zoo.cohort.tables.label_columns import UsedColumns
from zoo.cohort.tables.label_tables import read_label_tables
from zoo.cohort.tables.row_tables import join_rows
from zoo.core.errors import ZooError
from zoo.core.tables.table import read_table, write_table
from zoo.viewer.cohort import Cohort
from zoo.viewer.review import Change

HEADER = "slide_id,label,answer,verdict,note\n"


def labels_from(tables, column="label"):
    files, used = dict.fromkeys(CHANCES), UsedColumns(labels=[column])
    read = read_label_tables(tables, files, SLIDES)
    cohort = gather(files, read, SLIDES, TableSettings(groups="none"), used, "ignore")
    return cohort.cells_under(column)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}001,,,,\n002,,,,größer\n".encode("cp1252"), "row 3: this is not UTF-8"),
        (f"{HEADER}001,,,,\n2,,,,x\n".encode(), "row 3: there is no case '2'.*of '002'"),
        (f"{HEADER}1.23E+15,,,,x\n".encode(), "row 2: there is no case '1.23E"),
        (f"{HEADER}001,,,,\n002,,,unsure,\n".encode(), "row 3: the verdict 'unsure'"),
        (f"{HEADER}001,,,,a\n001,,,,b\n".encode(), "row 3: '001' has a row above"),
        (f"{HEADER}001,,,,a\n,,,,b\n".encode(), "row 3: there is no slide_id"),
        (f"Read by A\n{HEADER}001,,,,a\n".encode(), "row 1: this is neither"),
        (b"slide_id,mine,mine\n001,a,b\n", "row 1: two columns are named 'mine'"),
    ],
)
def test_a_file_that_is_not_understood_is_not_written(out, content, message):
    (out / "review.csv").write_bytes(content)
    with pytest.raises(ZooError, match=message):
        Cohort([out]).reviews[0].save("001", Change(verdict="agree"))
    assert (out / "review.csv").read_bytes() == content


def test_a_stored_review_keeps_its_corrections_and_other_rows(out):
    rows = "001,tumor,tumor,,\n002,normal,tumor,Agree,\ngone,normal,normal,,Old.\n"
    (out / "review.csv").write_text(HEADER + rows)
    [review] = Cohort([out]).reviews
    for verdict in ("exclude", "", "agree"):
        review.save("001", Change(verdict=verdict))
    assert review.opinions() == {
        "001": {"verdict": "agree", "note": "", "label": "tumor"},
        "002": {"verdict": "agree", "note": "", "judged": "tumor"},
        "gone": {"verdict": "", "note": "Old."},
    }
    review.save("001", Change(label=""))
    assert read_csv(review.path)[0]["label"] == "normal"


def test_two_readers_notes_on_one_case_are_both_kept(out):
    first, second = (Cohort([out]).reviews[0] for _ in range(2))
    first.save("001", Change(note="Mine.", note_before=""))
    second.save("001", Change(note="Also", note_before=""))
    second.save("001", Change(note="Also mine.", note_before="Also"))
    assert first.opinions()["001"]["note"] == "Mine.\nAlso mine."
    first.save("001", Change(note="", note_before="Mine.\nAlso mine."))
    assert not second.opinions()


def test_a_verdict_on_another_answer_and_an_unknown_label_are_refused(out):
    [review] = Cohort([out]).reviews
    with pytest.raises(ZooError, match="has changed to 'tumor'"):
        review.save("001", Change(verdict="agree", answer="normal"))
    with pytest.raises(ZooError, match="cannot be the label"):
        review.save("001", Change(label="tumour"))
    assert not review.path.exists()


def test_a_comparisons_joint_review_goes_to_the_methods_that_were_judged(out, tmp_path):
    shutil.copytree(out, (joint := tmp_path / "joint") / "first")
    slide_results(joint / "second", CHANCES | {"002": 0.8}, slides=out / "slides")
    metrics = {"format_version": 1, "differences": {"first": {}, "second": {}}}
    (joint / "metrics.json").write_text(json.dumps(metrics))
    stored = f"{HEADER}001,normal,tumor,agree,\n002,normal,tumor,disagree,Odd.\n"
    (joint / "review.csv").write_text(stored)
    first, second = Cohort([joint]).reviews
    second.save("003", Change(note="New."))
    assert first.opinions() == {
        "001": {"verdict": "agree", "note": ""},
        "002": {"verdict": "", "note": "Odd."},
    }
    assert second.opinions() == {
        "002": {"verdict": "disagree", "note": "Odd."},
        "003": {"verdict": "", "note": "New."},
    }
    assert (joint / "review.csv").read_text() == stored


def test_each_scored_method_has_its_own_review(tmp_path):
    cells = {"id": "01", "prediction": "a.png", "reference": "b.png"}
    rows = [cells | {"method": "a", "dice": 0.5}, cells | {"method": "b/c", "dice": 0.75}]
    write_table(tmp_path / "scores.csv", list(rows[0]), rows)
    (tmp_path / "review.csv").write_text("id,answer,verdict,note\n01,dice 0.750,agree,\n")
    first, second = Cohort([tmp_path]).reviews
    assert not first.opinions()
    first.save("01", Change(verdict="disagree"))
    verdicts = [review.opinions()["01"]["verdict"] for review in (first, second)]
    assert verdicts == ["disagree", "agree"] and first.path == tmp_path / "reviews" / "a.csv"


def test_labels_takes_a_correction_over_the_original(out, tmp_path):
    [review] = Cohort([out]).reviews
    review.save("001", Change(label="tumor"))
    review.save("002", Change(label="tumor", verdict="exclude"))
    rows = "".join(f"{name},normal,low\n" for name in CHANCES)
    (labels := tmp_path / "labels.csv").write_text(f"slide_id,label,grade\n{rows}")
    (named := tmp_path / "named.csv").write_text(f"slide_id,diagnosis,grade\n{rows}")
    expected = {"001": "tumor", "002": "normal", "003": "normal"}
    assert labels_from([labels, review.path]) == labels_from([review.path, labels]) == expected
    assert labels_from([named, review.path], "diagnosis") == expected
    assert set(labels_from([named, review.path], "grade").values()) == {"low"}
    assert labels_from([review.path]) == {"001": "tumor", "003": "normal"}

    review.save("002", Change(label=""))
    joined = join_rows(read_table(labels), read_table(review.path), ["slide_id"])
    assert {row[0]: row[1] for row in joined.rows.values()} == expected
    # Where the reader corrected nothing, tables that disagree are still refused.
    labels.write_text(labels.read_text().replace("003,normal", "003,tumor"))
    with pytest.raises(ZooError, match="disagrees"):
        labels_from([labels, review.path])

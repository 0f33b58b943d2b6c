"""Label tables whose patient column repeats the slides, or whose classes are signs."""

from pathlib import Path

import numpy as np
import pytest

import zoo
from tests.support.results import read_csv
from zoo.cohort.labels import match_labels
from zoo.mil.recipe import SlideRecipe
from zoo.slides.sources import Source
from zoo.targets.classification.target import Classification

NODES = [f"patient_{patient:03d}_node_{node}" for patient in range(8) for node in range(3)]
QUICK = {"aggregator": "mean", "train": {"epochs": 1}, "device": "cpu"}


def matched(tmp_path, ids, patients, labels, target=None):
    rows = map(",".join, zip(ids, patients, labels, strict=True))
    (tmp_path / "a.csv").write_text("\n".join(["slide_id,patient,label", *rows]), encoding="utf-8")
    sources = [Source(Path(f"{name}.h5"), name) for name in ids]
    recipe = SlideRecipe(labels=tmp_path / "a.csv")
    return list(match_labels(recipe, sources, target or Classification()).values())


def camelyon17(folder, classes=("macro", "negative")):
    """As its stage_labels.csv: one column names the files, and each patient has a row too."""
    rows = ["patient,stage", "patient_000.zip,pN0"]
    (folder / "bags").mkdir()
    for number, name in enumerate(NODES):
        np.save(folder / "bags" / name, np.random.default_rng(number).normal(size=(3, 4)))
        rows.append(f"{name}.tif,{classes[number % len(classes)]}")
    (folder / "stages.csv").write_text("\n".join(rows))
    table = {"labels": folder / "stages.csv", "slide_column": "patient", "target": "stage"}
    return {"features": folder / "bags", **table, **QUICK}


def test_camelyon17s_patients_stay_on_one_side(tmp_path, caplog):
    caplog.set_level("INFO", "zoo")
    run = zoo.train(out=tmp_path / "run", folds=2, **camelyon17(tmp_path))
    sides = {
        (row["slide_id"][:11], row["fold"], row["role"])
        for row in read_csv(run.path / "splits.csv")
    }
    assert len(sides) == 8 * 2 and "patient_000_node_0 is of patient_000" in caplog.text


def test_tcgas_barcodes_give_the_patient(tmp_path):
    ids = ["TCGA-05-4250-01Z-00-DX1.90f6", "TCGA-05-4250-01Z-00-DX2.1", "TCGA-05-4251-01Z-00-DX1.0"]
    labels = matched(tmp_path, ids, [f"{name}.svs" for name in ids], "aab")
    assert [label.case_id for label in labels] == ["TCGA-05-4250", "TCGA-05-4250", "TCGA-05-4251"]


@pytest.mark.parametrize(
    ("cells", "classes", "positive"),
    [
        ("+ - NA", "+ -", "+"),
        ("++ - +", "+ ++ -", None),
        ("2+ - ?", "- 2+", "2+"),
        ("+/- - +++", "+++ +/- -", None),
        ("tumor - normal", "normal tumor", "tumor"),
        ("ER+ - ER-", "ER+ ER-", "ER+"),
    ],
)
def test_a_dash_is_a_class_beside_a_plus(tmp_path, cells, classes, positive):
    labels = matched(tmp_path, "abc", "xyz", cells.split())
    target = Classification().fit([label.values for label in labels], "The table")
    assert (target.classes, target.positive) == (tuple(classes.split()), positive)


def test_a_models_own_classes_say_what_a_dash_is(tmp_path):
    assert len(matched(tmp_path, "ab", "xy", "--", Classification(classes=("+", "-")))) == 2
    assert len(matched(tmp_path, "ab", "xy", "+-", Classification(classes=("+", "++")))) == 1


@pytest.mark.parametrize("name", ["NA", "not reported"])
def test_a_models_own_class_is_never_a_blank(tmp_path, name):
    assert len(matched(tmp_path, "ab", "xy", [name, "x"])) == 1
    assert len(matched(tmp_path, "ab", "xy", [name, "x"], Classification(classes=(name, "x")))) == 2

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from tests.support.bags import split_items
from tests.support.cluster.searches import resolve_recipes
from zoo import ZooError
from zoo.cohort.labels import match_cohort, slide_labels
from zoo.cohort.splits.folds import make_folds
from zoo.cohort.splits.leaks import check_leaks, checked_split
from zoo.cohort.splits.roles import SplitItem
from zoo.core.tables.table import read_table
from zoo.mil.recipe import SlideRecipe as Recipe
from zoo.slides.sources import Source

IDS = ["001", "002", "007", "12", "a.1", "b"]
LABELS = [SplitItem(name, f"p{name}", "xy"[n % 2]) for n, name in enumerate(IDS)]
ROLES = dict(zip(IDS, ["train"] * 2 + ["validation"] * 2 + ["test"] * 2, strict=True))


def labelled(recipe):
    table = read_table(recipe.labels)
    names = [Path(row[table.find("slide_id", "image")]).stem for row in table.rows.values()]
    sources = [Source(Path(name), name) for name in names]
    cohort = match_cohort(recipe, sources, recipe.new_target(), split_column="split")
    matched = slide_labels(cohort).values()
    return [SplitItem(row.slide_id, row.case_id, *row.values, row.cells) for row in matched]


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.integers(1, 3), min_size=6, max_size=20), min_size=2, max_size=4),
    st.sampled_from([None, 2, 4]),
    st.integers(0, 99),
)
def test_a_patient_has_one_role_and_each_role_every_class(slides_of_patients, count, seed):
    labels = [
        SplitItem(f"{kind}-{patient}-{slide}", f"{kind}-{patient}", str(kind))
        for kind, patients in enumerate(slides_of_patients)
        for patient, slides in enumerate(patients)
        for slide in range(slides)
    ]
    folds = make_folds(labels, Recipe(folds=count, seed=seed))
    for fold in folds:
        assert len({(slide.patient, fold[slide.name]) for slide in labels}) == sum(
            map(len, slides_of_patients)
        )
        assert len({(slide.stratum, fold[slide.name]) for slide in labels}) == 3 * len(
            slides_of_patients
        )
    tested = Counter(name for fold in folds for name, role in fold.items() if role == "test")
    assert set(tested.values()) == {1} and (count is None or len(tested) == len(labels))


def test_four_folds_are_60_15_25_in_each_class_and_follow_the_seed():
    labels = split_items(400)
    folds = make_folds(labels, Recipe(folds=4))
    for fold in folds:
        rare = Counter(fold[slide.name] for slide in labels if slide.stratum == "b")
        assert rare == {"train": 60, "validation": 15, "test": 25}
    assert (
        folds == make_folds(labels, Recipe(folds=4)) != make_folds(labels, Recipe(folds=4, seed=1))
    )


@pytest.mark.parametrize(("count", "expected"), [(None, 5), (2, 2)])
def test_whole_sites_are_held_out(count, expected):
    labels = split_items()
    folds = make_folds(labels, Recipe(fold_by="site", folds=count))
    assert len(folds) == expected
    for fold in folds:
        assert len({(slide.cells["site"], fold[slide.name] == "test") for slide in labels}) == 5


def test_a_patient_seen_at_two_sites_is_a_leak():
    labels = [*split_items(), SplitItem("again", "p0", "b", {"site": "site3"})]
    with pytest.raises(ZooError, match=r"(?s)two sides.* and test \(1\): p0\.\n.*--allow-leaks"):
        check_leaks(labels, make_folds(labels, Recipe(fold_by="site")), allowed=False)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"folds": 6}, "6 folds need 6 patients of each label, and b has 5"),
        ({"fold_by": "site", "folds": 3}, "has 2 groups"),
        ({"folds": 2, "split": {"test_ids": "s1*"}}, "one is supplied"),
        ({"split": {"test_ids": "x*"}}, "No slide's id matches"),
    ],
)
def test_splits_that_cannot_be_made_are_explained(recipe, message):
    with pytest.raises(ZooError, match=message):
        make_folds(split_items(20, sites=2), Recipe(**recipe))


def test_a_split_column_is_followed():
    words = ["Train", "training", "VAL", "valid", "test", "test"]
    labels = [
        SplitItem(slide.name, slide.patient, slide.stratum, {"split": word})
        for slide, word in zip(LABELS, words, strict=True)
    ]
    assert make_folds(labels, Recipe()) == [ROLES]
    with pytest.raises(ZooError, match="slide c: the split is 'holdout'"):
        make_folds([*labels, SplitItem("c", "c", "x", {"split": "holdout"})], Recipe())


@pytest.mark.parametrize(
    "text",
    [
        ",train,val,test\n0,001,007,a.1\n1,002,12,b.svs\n2,gone,,",
        ",train,val,test\n0,1.0,7.0,a.1\n1,2.0,12.0,b",
        ",train,train_label,val,val_label,test,test_label\n0,001,0,007,0.0,a.1,0.0\n1,002,1,12,1.0,b,1.0",
        ",train,val,test\n"
        + "\n".join(
            f"{name},{role == 'train'},{role == 'validation'},{role == 'test'}"
            for name, role in ROLES.items()
        ),
        "slide_id;fold;role\n" + "\n".join(f"{name};0;{role}" for name, role in ROLES.items()),
    ],
)
def test_split_files_of_clam_transmil_and_zoo(tmp_path, text):
    (tmp_path / "split.csv").write_text(text)
    assert make_folds(LABELS, Recipe(splits=tmp_path / "split.csv")) == [ROLES]


def test_a_folder_of_splits_gives_folds_in_numeric_order(tmp_path):
    (tmp_path / "splits_10.csv").write_text("train,val,test\n001,a.1,007\n002,b,12")
    (tmp_path / "splits_2.csv").write_text("train,val,test\n001,007,a.1\n002,12,b")
    (tmp_path / "splits_2_descriptor.csv").write_text(",train,val,test\nx,1,1,1")
    assert [fold["b"] for fold in make_folds(LABELS, Recipe(splits=tmp_path))] == [
        "test",
        "validation",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train,val,test\n001,007,001", "'001' in both train and test"),
        ("train,test\nx,y", r"No id in .* \(x, y\)"),
        ("learn,test\n001,002", "no column 'train'"),
    ],
)
def test_doubtful_split_files_are_explained(tmp_path, text, message):
    (tmp_path / "split.csv").write_text(text)
    with pytest.raises(ZooError, match=message):
        make_folds(LABELS, Recipe(splits=tmp_path / "split.csv"))


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("split", "sizes"), [(None, [243, 27, 129]), ("transmil_fold0.csv", [216, 54, 129])]
)
def test_camelyon16_splits_as_the_paper_and_as_its_code_do(data, split, sizes):
    folder = data / "camelyon16"
    given = {
        "slides": "images",
        "labels": folder / "reference.csv",
        "splits": split and folder / split,
    }
    (recipe,) = resolve_recipes("camelyon16", given).values()
    (fold,) = make_folds(labelled(recipe), recipe)
    assert [Counter(fold.values())[role] for role in ("train", "validation", "test")] == sizes


@pytest.mark.realdata
def test_the_published_lung_split_is_refused_for_its_7_leaked_patients(data):
    recipe = Recipe(labels=data / "tcga" / "lung.csv", splits=data / "tcga" / "lung_splits_0.csv")
    labels = labelled(recipe)
    folds = make_folds(labels, recipe)
    with pytest.raises(ZooError, match=r"in train and test \(7\): (TCGA-\w\w-\w{4}[,.]\s){7}"):
        check_leaks(labels, folds, allowed=False)
    # Seven more patients are in both training and validation, or in both validation and test.
    assert len(check_leaks(labels, folds, allowed=True)) == 14


def test_copies_change_a_split_only_if_it_parts_them():
    items, draw = split_items(), partial(make_folds, recipe=Recipe())
    (plain,) = draw(items)
    trained, tested = ([n for n in plain if plain[n] == role] for role in ("train", "test"))

    def with_copies(*names):
        marked = [replace(item, content="same" if item.name in names else "") for item in items]
        return checked_split(marked, draw, allow_leaks=False).folds[0]

    assert with_copies(*trained[:2]) == plain
    redrawn = with_copies(trained[0], tested[0])
    assert redrawn[trained[0]] == redrawn[tested[0]]


def test_copies_that_leave_too_few_patients_are_named():
    items = [replace(item, content=item.stratum) for item in split_items()]
    with pytest.raises(ZooError, match=r"(?s)at least 3 patients.*Identical files.* s0 = s4"):
        checked_split(items, partial(make_folds, recipe=Recipe()), allow_leaks=False)

"""Joined tables and `--where` in every family, and tables of tiles and of samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import zoo
from tests.support.chest import write_csv
from tests.support.results import read_csv
from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.cli import app
from zoo.cohort.flow import FlowStep
from zoo.cohort.labels import match_cohort, slides_to_cut
from zoo.cohort.settings import SlideTables, TableSettings
from zoo.families import read_draft
from zoo.imagetext.data.dataset import read_data
from zoo.labeler.vocabulary import read_vocabulary
from zoo.segmentation.files import find_traced
from zoo.slides.sources import Source
from zoo.targets.classification.target import Classification
from zoo.tiles.data.labels import read_tiles
from zoo.tiles.settings import TileSet

CLASSES = ("normal", "tumor")


def draw(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (16, 16), (number, 0, 0)).save(folder / name)
    return folder


def slides(names):
    return [Source(Path(f"{name}.h5"), name) for name in names]


def slide_cases(recipe):
    cohort = match_cohort(recipe, slides(map(str, range(8))), Classification())
    return cohort.patients


def tile_cases(recipe):
    return {tile.name: tile.patient for tile in read_tiles(recipe.tiles, recipe, Classification())}


def traced_cases(recipe):
    return {one.id: one.patient for one in find_traced(recipe)}


def radiograph_cases(recipe):
    _, studies, _ = read_data(recipe, read_vocabulary(None), split=False)
    return {study.name: study.patient for study in studies}


FAMILIES = {
    "mil": (slide_cases, ["features"]),
    "tiles": (tile_cases, ["tiles"]),
    "segmentation": (traced_cases, ["images", "masks"]),
    "imagetext": (radiograph_cases, ["images"]),
}


@pytest.fixture(params=FAMILIES)
def cases_of(request, tmp_path):
    """Reads one family's cases of eight files and four patients. Gives the patients by number."""
    read, keys = FAMILIES[request.param]
    names = [f"{number}.png" for number in range(8)]
    files = [[name, f"p{at // 2}", ("edema", "fracture")[at % 2]] for at, name in enumerate(names)]
    patients = [[f"P{at}", age] for at, age in enumerate(["30", "70", "NA", "61"])]
    tables = [
        write_csv(tmp_path / "files.csv", [["image", "case_id", "label"], *files]),
        write_csv(tmp_path / "patients.csv", [["Subject ID", "age"], *patients]),
    ]
    given = {key: draw(tmp_path / key, names) for key in keys} | {"labels": tables}
    if request.param == "imagetext":  # images and labels with no reports would train a classifier
        given["family"] = "imagetext"

    def run(*more_rows, **settings):
        more = [write_csv(tmp_path / "more.csv", more_rows)] if more_rows else []
        _, draft = read_draft(None, given | {"labels": tables + more} | settings)
        assert draft.values["family"] == request.param
        return {int(Path(name).stem): one for name, one in read(draft.as_written()).items()}

    return run


def test_a_condition_on_a_joined_table_picks_the_same_cases(cases_of):
    assert cases_of() == {number: f"p{number // 2}" for number in range(8)}
    assert cases_of(where="age>=60") == {2: "p1", 3: "p1", 6: "p3", 7: "p3"}
    assert list(cases_of(where=["age>=60", "label=Edema"])) == [2, 6]
    assert list(cases_of(where={"age": None})) == [4, 5]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("agee>3", "Did you mean 'age'"),
        (["label=edema", "label=fractur"], "Did you mean 'fracture'"),
        ("age>99", "meets --where age>99"),
    ],
)
def test_a_mistaken_condition_is_refused(cases_of, where, message):
    with pytest.raises(zoo.ZooError, match=message):
        cases_of(where=where)


def test_a_second_table_of_files_may_spell_them_otherwise_but_not_disagree(cases_of):
    review = [["image", "verdict", "label"], ["3", "exclude", ""], ["4", "keep", "edema"]]
    assert list(cases_of(*review, where="verdict!=exclude")) == [0, 1, 2, 4, 5, 6, 7]
    with pytest.raises(zoo.ZooError, match="disagrees"):
        cases_of(["image", "label"], ["4", "fracture"], where="label!=")


def test_a_segmenter_trains_and_is_scored_on_what_its_tables_pick(tmp_path):
    folders = traced_photographs(tmp_path, children=6, size=48)
    roles = ["train", "train", "val", "test", "test", "train"]
    rows = [[f"{child:02d}", role, 10 + child] for child, role in enumerate(roles)]
    table = pd.DataFrame(rows, columns=["patient", "split", "age"])
    settings = folders | QUICK_CROPS | {"labels": table, "device": "cpu"}
    run = zoo.train(out=tmp_path / "run", where="age<14", **settings)
    found = {(row["case_id"], row["role"]) for row in read_csv(run.path / "splits.csv")}
    assert found == {("00", "train"), ("01", "train"), ("02", "validation"), ("03", "test")}
    table.to_csv(tmp_path / "ages.csv", index=False)
    flags = folders | {"labels": tmp_path / "ages.csv", "where": "age=15", "out": tmp_path / "e"}
    words = [word for name, value in flags.items() for word in (f"--{name}", str(value))]
    assert CliRunner().invoke(app, ["evaluate", str(run.path), *words]).exit_code == 0
    scored = {path.stem for path in (tmp_path / "e" / "masks").glob("*.png")}
    assert scored == {"Image_05L", "Image_05R"}


def tiles_of(place, **settings):
    return read_tiles([place], TileSet(**settings), Classification())


@pytest.mark.parametrize("column", ["case", "subject_id", "slide", "slide_id"])
def test_a_table_of_tiles_is_read_as_one_of_slides(tmp_path, column):
    labels = [*CLASSES * 3, "NA", "[Not Available]"]
    rows = [[f"{at}.png", label, f"P{at // 2}"] for at, label in enumerate(labels)]
    table = write_csv(tmp_path / "a.csv", [["path", "label", column], *rows])
    draw(tmp_path, [row[0] for row in rows])
    assert [[tile.name, *tile.values, tile.patient] for tile in tiles_of(table)] == rows[:6]


def test_a_wanted_tile_needs_its_file_and_its_patient(tmp_path):
    draw(tmp_path, ["0.png", "1.png"])
    rows = [["path", "label", "case_id"], ["0.png", "a", "p"], ["2.png", "b", "q"]]
    table = write_csv(tmp_path / "a.csv", rows)
    with pytest.raises(zoo.ZooError, match=r"row 3: there is no file '2\.png'"):
        tiles_of(table)
    assert len(tiles_of(table, where="label=a")) == 1
    patients = write_csv(tmp_path / "b.csv", [["path", "case_id"], ["0.png", "p"]])
    with pytest.raises(zoo.ZooError, match=r"row 2 of .*tiles has a label but no patient"):
        tiles_of(draw(tmp_path / "tiles", ["a/0.png", "b/1.png"]), labels=patients)


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_table_of_slides_gives_tiles_their_patients_and_not_their_labels(tmp_path, is_listed):
    names = [f"{label}/s{slide}_0_256.png" for label in CLASSES for slide in range(3)]
    place = draw(tmp_path / "tiles", names)
    if is_listed:  # as `zoo tiles` writes it, when it is given no patients
        rows = [[name, name.split("/")[0], name[-12:-10], name[-12:-10]] for name in names]
        place = write_csv(place / "a.csv", [["path", "label", "slide_id", "case_id"], *rows])
    rows = [["s0.svs", "ann", "1", "a"], ["s1.svs", "ann", "1", "a"], ["s2.svs", "bob", "0", "b"]]
    table = write_csv(tmp_path / "slides.csv", [["slide_id", "patient", "label", "site"], *rows])
    tiles = tiles_of(place, labels=table, where="site=a")
    assert [(*tile.values, tile.patient) for tile in tiles] == [
        (label, "ann") for label in CLASSES for _ in range(2)
    ]


def test_groups_may_be_about_the_tiles_or_their_slides(tmp_path):
    rows = [[f"{at}.png", CLASSES[at % 2], "ab"[at // 2]] for at in range(4)]
    table = write_csv(tmp_path / "a.csv", [["path", "label", "slide_id"], *rows])
    draw(tmp_path, [row[0] for row in rows])
    of_slides = write_csv(tmp_path / "s.csv", [["slide_id", "case_id"], ["a", "p"], ["b", "p"]])
    of_tiles = write_csv(tmp_path / "t.csv", [["path", "case_id"], *enumerate("qqrr")])
    for groups, patients in {"none": "aabb", of_slides: "pppp", of_tiles: "qqrr"}.items():
        assert [tile.patient for tile in tiles_of(table, groups=groups)] == list(patients)


@pytest.mark.parametrize("tops", ["train holdout", "fold1 fold2", "siteA siteB siteC"])
def test_folders_above_the_labels_are_not_taken_for_them(tmp_path, tops):
    names = [f"{top}/{label}/{top}-{label}.png" for top in tops.split() for label in CLASSES]
    place = draw(tmp_path / "tiles", names)
    with pytest.raises(zoo.ZooError, match="a table with the columns path and label"):
        tiles_of(place)
    rows = [[name, name.split("/")[1]] for name in names]
    table = write_csv(tmp_path / "a.csv", [["path", "label"], *rows])
    assert {tile.values[0] for tile in tiles_of(place, labels=table, groups="none")} == {*CLASSES}


def test_a_labels_folder_may_have_one_for_each_slide(tmp_path):
    draw(tmp_path, [f"{label}/slide{at}/0.png" for label in CLASSES for at in range(3)])
    assert {tile.values[0] for tile in tiles_of(tmp_path, groups=r"slide\d")} == {*CLASSES}


TUMOURS = [f"TCGA-ZZ-100{at}-01Z-00-DX1" for at in range(2)]
NORMAL = "TCGA-ZZ-1000-11A-01-TS1"


def tcga(tmp_path, names, header, *rows):
    settings = SlideTables(labels=write_csv(tmp_path / "a.csv", [header, *rows]))
    cohort = match_cohort(settings, slides(names), Classification())
    return {case.id: case.labels[0] for case in cohort.cases}, cohort.flow


@pytest.mark.parametrize("column", ["Sample ID", "note"])
def test_a_patients_label_is_not_given_to_their_normal_tissue(tmp_path, column):
    rows = [[name[:12], name[:15], label] for name, label in zip(TUMOURS, "AB", strict=True)]
    labels, flow = tcga(tmp_path, [*TUMOURS, NORMAL], ["Patient ID", column, "label"], *rows)
    assert labels == dict(zip(TUMOURS, "AB", strict=True))
    assert flow[1:] == [FlowStep("Normal tissue, by its TCGA barcode", 1, 0)]


def test_normal_tissue_is_kept_where_it_is_meant(tmp_path):
    both, own = [TUMOURS[0], NORMAL], {TUMOURS[0]: "tumor", NORMAL: "normal"}
    assert tcga(tmp_path, both, ["slide_id", "label"], *own.items())[0] == own
    samples = [[name[:12], name[:15], label] for name, label in own.items()]
    assert tcga(tmp_path, both, ["Patient ID", "Sample ID", "label"], *samples)[0] == own
    assert tcga(tmp_path, [NORMAL], ["patient", "label"], [NORMAL[:12], "A"])[0] == {NORMAL: "A"}


@pytest.mark.parametrize(("column", "parts"), [("visit", "1 2 1"), ("sample_id", "S01 S02 S03")])
def test_a_table_of_samples_or_visits_labels_only_their_own_slides(tmp_path, column, parts):
    owned = list(zip("ppq", parts.split(), strict=True))
    files = [[name, *own] for name, own in zip("abc", owned, strict=True)]
    labels = [[*owned[0], "early"], [*owned[2], "late"]]
    tables = [
        write_csv(tmp_path / "a.csv", [["slide_id", "case_id", column], *files]),
        write_csv(tmp_path / "b.csv", [["case_id", column, "label"], *labels]),
    ]
    cases = match_cohort(SlideTables(labels=tables), slides("abc"), Classification()).cases
    assert [(case.id, *case.labels) for case in cases] == [("a", "early"), ("c", "late")]


def test_slides_are_picked_for_cutting_and_need_one_patient_each():
    table = pd.DataFrame({"slide": ["a", "b"], "case": ["p", "q"], "age": np.array([30, 70])})
    a, b, c = slides("abc")
    picked = slides_to_cut([a, b, c], [table], TableSettings(where="age>50"))
    assert {source: facts.patient for source, facts in picked.items()} == {b: "q"}
    with pytest.raises(zoo.ZooError, match="no row gives the patient of 'c'"):
        slides_to_cut([a, b, c], [table], TableSettings())
    with pytest.raises(zoo.ZooError, match="disagrees"):
        slides_to_cut([a], [table.assign(slide="a")], TableSettings())


def test_the_slides_to_cut_are_found_under_a_column_that_the_user_names():
    slide = Source(Path("a.svs"), "a")
    table = pd.DataFrame({"scan": ["a"], "case_id": ["p1"]})
    assert slides_to_cut([slide], [table], TableSettings(), "scan")[slide].patient == "p1"

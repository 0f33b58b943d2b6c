import gzip
import json

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image

import zoo
from benchmarks.datasets import damage
from benchmarks.datasets.vessels import vessel_tree
from tests.support.mask_files import save, with_palette
from tests.support.results import read_csv
from zoo.masks.reading.pairing import pair_files

TREE = vessel_tree()
BYTES = TREE.astype(np.uint8)


def gzipped(path):
    path.write_bytes(gzip.compress(save(path.with_suffix(""), BYTES * 255).read_bytes()))


def coloured(inside, outside):
    return lambda path: save(path, np.where(TREE[..., None], inside, outside).astype(np.uint8))


def dice(*arguments, **settings):
    return zoo.score(*arguments, metrics="pixel", **settings)["dice"]


FORMS = {
    "ones.png": lambda path: save(path, BYTES),
    "full.PNG": lambda path: save(path, BYTES * 255),
    "bit.png": lambda path: save(path, TREE),
    "deep.png": lambda path: save(path, TREE.astype(np.uint16) * 65535),
    "white.png": coloured([255] * 3, [0] * 3),
    "blue.png": coloured([0, 0, 255], [0] * 3),
    "viridis.png": coloured([253, 231, 37, 255], [68, 1, 84, 255]),
    "black-on-clear.png": coloured([0, 0, 0, 255], [255, 255, 255, 0]),
    "near.gif": lambda path: with_palette(path, TREE, [(3, 3, 3), (253, 253, 253)]),
    "reversed.gif": lambda path: with_palette(path, ~TREE, [(255, 255, 255), (0, 0, 0)]),
    "shades.png": lambda path: with_palette(
        path, TREE * 2 + np.eye(160, dtype=int), [(grey,) * 3 for grey in (0, 4, 250, 255)]
    ),
    "voc.png": lambda path: with_palette(path, TREE, [(0, 0, 0), (128, 0, 0)]),
    "bits.tif": lambda path: tifffile.imwrite(path, TREE),
    "pillow-bits.tif": lambda path: save(path, TREE, compression="group4"),
    "imagej.tif": lambda path: tifffile.imwrite(path, BYTES * 255, photometric="miniswhite"),
    "deep.tif": lambda path: tifffile.imwrite(path, TREE * np.uint16(9), photometric="miniswhite"),
    "a.mha": lambda path: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(BYTES), path),
    "float.tiff": lambda path: tifffile.imwrite(path, TREE.astype(np.float32)),
    "a.ppm.gz": gzipped,
    "a.npy": lambda path: np.save(path, TREE),
    "a.npz": lambda path: np.savez(path, mask=BYTES),
    "a.nii.gz": lambda path: nibabel.save(nibabel.Nifti1Image(BYTES[..., None], np.eye(4)), path),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_is_the_same_mask(tmp_path, name):
    FORMS[name](tmp_path / name)
    assert zoo.score(tmp_path / name, TREE) == zoo.score(TREE, TREE)


def test_a_nearly_black_picture_is_empty(tmp_path):
    with_palette(tmp_path / "a.gif", TREE * 0, [(3, 3, 3)])
    assert dice(tmp_path / "a.gif", TREE & False) == 1


def test_score_maps_need_a_threshold_on_either_scale(tmp_path):
    scores = (TREE * 150 + np.arange(160) // 2).astype(np.uint8)
    file = save(tmp_path / "a.png", scores)
    with pytest.raises(zoo.ZooError, match=r"a\.png is not binary.*give --threshold"):
        dice(file, TREE)
    assert dice(file, TREE, threshold=150) == dice(file, TREE, threshold=0.5) == 1
    with pytest.raises(zoo.ZooError, match="--reference-threshold"):
        dice(TREE, file, threshold=150)
    assert dice(BYTES, file, threshold=150, reference_threshold=150) == 1


@pytest.mark.parametrize(
    ("outside", "inside", "kind", "threshold", "expected"),
    [
        (0, 76, np.uint8, 0.5, 0),
        (0, 76, np.uint8, 0.25, 1),
        (0, 76, np.uint8, 77, 0),
        (0, 200, np.uint8, 0.9, 0),
        (10, 20, np.int16, 30, 0),
        (0, 255, np.uint8, 256, 0),
        (0, 2, np.float32, 3, 0),
        (0, 1, np.uint8, 0.5, 1),
        (0, 255, np.uint16, 0.5, 1),
        (0, 1, bool, 0.5, 1),
        (150, 200, np.uint8, 0.5, 2 * TREE.sum() / (TREE.sum() + TREE.size)),
    ],
)
def test_a_threshold_applies_to_two_values_too(outside, inside, kind, threshold, expected):
    scores = np.where(TREE, inside, outside).astype(kind)
    assert dice(scores, TREE, threshold=threshold) == pytest.approx(expected)
    assert dice(TREE, scores, reference_threshold=threshold) == pytest.approx(expected)


def test_a_threshold_on_another_scale_is_remarked_on(caplog):
    assert dice(BYTES * 76, TREE, threshold=0.5) == 0 and "127.5 of 255" in caplog.text
    assert dice(BYTES, TREE, threshold=128) == 1 and "holds only 0 and 1" in caplog.text


def test_a_threshold_serves_score_maps_while_a_class_serves_label_maps():
    scores = (TREE * 150 + np.arange(160) // 2).astype(np.uint8)
    labels = np.where(TREE, 2, np.eye(160)).astype(np.uint8)
    assert dice(scores, labels, threshold=0.5, classes=2) == 1
    assert dice(labels, labels, threshold=0.5, classes=2) == 1


ROWS, COLUMNS = np.indices(TREE.shape)
RADIUS = np.hypot(ROWS - 80, COLUMNS - 80)
DISC = RADIUS < 70
SHADES = np.random.default_rng(0).normal(120, 10, TREE.shape) * DISC


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.png", SHADES),
        ("colour.jpg", np.dstack([SHADES * 1.5, SHADES, SHADES / 3])),
        ("saturated.png", np.dstack([DISC * 255, SHADES, SHADES / 3])),
    ],
)
def test_a_photograph_is_not_a_region(tmp_path, name, pixels):
    with pytest.raises(zoo.ZooError, match=f"{name} has shades, as a photograph has"):
        dice(TREE, TREE, region=save(tmp_path / name, pixels.astype(np.uint8)))


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("lossy.jpg", DISC * 255),
        ("lossy-colour.jpg", np.dstack([DISC * 255] * 3)),
        ("soft.png", np.clip(70.5 - RADIUS, 0, 1) * 255),
        ("dim.png", DISC * 76),
        ("halves.png", DISC * (1 + (ROWS > 80))),
    ],
)
def test_a_region_may_be_lossy_soft_or_labelled(tmp_path, name, pixels):
    region = save(tmp_path / name, pixels.astype(np.uint8))
    assert dice(DISC, DISC | True, region=region) == pytest.approx(1, abs=0.005)
    half = DISC & (ROWS > 80)
    assert dice(half, DISC, region=region) == pytest.approx(dice(half, DISC), abs=0.005)


def test_a_figure_names_its_evaluator():
    assert zoo.score(TREE, TREE, metrics="Dice,pixel") == zoo.score(TREE, TREE, metrics="pixel")
    assert {"nmi", "cldice"} <= zoo.score(TREE, TREE, metrics="nmi,clDice").keys()
    with pytest.raises(zoo.ZooError, match="Did you mean 'dice'"):
        zoo.score(TREE, TREE, metrics="dise")


def test_label_maps_take_a_class(tmp_path):
    lower = damage.lost(TREE, 50)
    labels = BYTES + lower
    with_palette(tmp_path / "a.png", labels, [(0, 0, 0), (255, 0, 0), (0, 255, 0)])
    assert dice(tmp_path / "a.png", labels, classes=2) == dice(labels, lower, classes=2) == 1
    assert dice(labels, BYTES * 255, classes="1,2") == dice(labels, TREE, classes="any") == 1
    assert dice(lower * 1, labels, reference_classes=2) == 1
    assert dice(BYTES, labels, classes=2) == 0  # a label map that lacks the class
    with Image.open(tmp_path / "a.png") as picture:
        painted = picture.convert("RGB")  # its red and green are equally bright
    for given in (labels, tmp_path / "a.png", painted):
        with pytest.raises(zoo.ZooError, match=r"is not binary.*--class"):
            dice(given, TREE)
    with pytest.raises(zoo.ZooError, match="colours, not class numbers"):
        dice(painted, labels, classes=2)


def test_volumes_agree_whatever_their_axes_order_but_not_their_spacing(tmp_path):
    volume = np.pad(np.stack([BYTES[:100]] * 3), ((1, 4), (0, 0), (0, 0)))
    image = nibabel.Nifti1Image(volume, np.diag([2, 0.5, 0.5, 1]))
    nibabel.save(image, tmp_path / "a.nii")
    nibabel.save(image.as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "turned.nii")
    nibabel.save(nibabel.Nifti1Image(volume, np.diag([3, 0.5, 0.5, 1])), tmp_path / "other.nii")
    tifffile.imwrite(tmp_path / "stack.tif", volume)
    assert (
        dice(tmp_path / "turned.nii", tmp_path / "a.nii")
        == dice(tmp_path / "stack.tif", volume)
        == 1
    )
    with pytest.raises(zoo.ZooError, match=r"has the spacing 3\.0"):
        dice(tmp_path / "other.nii", tmp_path / "a.nii")


def paired(tmp_path, predictions, references):
    for side, names in (("p", predictions), ("r", references)):
        for name in names.split():
            (tmp_path / side / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / side / name).touch()
    return pair_files(tmp_path / "p", tmp_path / "r")


@pytest.mark.parametrize(
    ("predictions", "references", "ids"),
    [
        ("im0001.vk.png im0002.vk.png", "im0001.ah.ppm.gz im0002.ah.ppm.gz", "im0001 im0002"),
        ("Image_01L_2ndHO.png", "Image_01L_1stHO.png Image_01R_1stHO.png", "Image_01L"),
        (
            "01_test.png 10_test.png 2_test.png",
            "01_manual1.gif 10_manual1.gif 2_manual1.gif",
            "01 10 2",
        ),
        ("01_test.png", "01_manual1.gif", "01"),
        ("pred7.npy pred10.npy", "gt007.png gt010.png", "007 010"),
        ("a1/seg.nii.gz a2/seg.nii.gz", "a1/label.nii.gz a2/label.nii.gz", "a1 a2"),
        ("c_1/c_1_seg.nii.gz c_10/c_10_seg.nii.gz", "c_1.nii.gz c_10.nii.gz", "c_1 c_10"),
        ("c_1/c_1_trans.nii.gz", "c_1.nii.gz c_2.nii.gz", "c_1"),
        ("c1_0000/c1_0000_seg.nii c2_0000/c2_0000_seg.nii", "c1/gt.nii c2/gt.nii", "c1 c2"),
        ("img01/img01_seg.nii img02/img02_seg.nii", "label01.nii label02.nii", "01 02"),
        ("01_h_pred.png 01_dr_pred.png", "01_h.tif 01_dr.tif 01_g.tif", "01_h 01_dr"),
        ("1.seg.nrrd 2.seg.nrrd", "1.mha 2.mhd 2.raw", "1 2"),
        ("left_pred.png RIGHT_pred.png", "left.png right.png", "left right"),
        ("case.1.png case.1.1.png", "case.1.png case.1.1.png", "case.1 case.1.1"),
    ],
)
def test_files_pair_by_their_shared_id(tmp_path, predictions, references, ids):
    found = paired(tmp_path, predictions, references)
    names = {
        found.ids[reference]: prediction.relative_to(tmp_path / "p").as_posix()
        for reference, prediction in found.pairs.items()
    }
    assert names == dict(zip(ids.split(), predictions.split(), strict=True))


@pytest.mark.parametrize(
    ("predictions", "references"),
    [
        ("im_1.png", "im_2.png"),
        ("a.png b.png", "c.png d.png"),
        ("01_h.png 02_h.png 03_h.png", "01_dr.png 02_dr.png 03_dr.png"),
        ("01_h_pred.png", "01_g.png"),
        ("Image_01L.png Image_02L.png Image_03L.png", "Image_01R.png Image_02R.png Image_03R.png"),
        ("im_1.png im_2.png", "im_3.png im_4.png"),
    ],
)
def test_files_never_pair_by_their_order(tmp_path, predictions, references):
    with pytest.raises(zoo.ZooError, match="shares an id"):
        paired(tmp_path, predictions, references)


def test_what_is_unpaired_or_ambiguous_is_listed(tmp_path):
    found = paired(
        tmp_path, "1.png 1.npy 2.png 3.png ._2.png notes.txt", "1_gt.png 2_gt.png 4_gt.png"
    )
    assert [file.name for file in found.pairs] == ["2_gt.png"]
    assert [file.name for file in found.unpaired] == ["3.png", "4_gt.png"]
    assert [[file.name for file in group] for group in found.ambiguous] == [
        ["1.npy", "1.png", "1_gt.png"]
    ]


@pytest.mark.parametrize(("own", "real", "shared"), [("h", "dr", "g"), ("x", "y", "z")])
def test_a_word_that_tells_cases_apart_is_not_a_tag(tmp_path, own, real, shared):
    names = (f"01_{shared}.png 01_{word}.png 02_{word}.png 03_{word}.png" for word in (own, real))
    found = paired(tmp_path, *names)
    assert [file.stem for file in found.pairs] == [f"01_{shared}"] and len(found.unpaired) == 6


@pytest.mark.parametrize(
    ("metrics", "options", "column", "tolerance", "worst"),
    [
        (None, {}, "zoo_structure", 2, "shifted"),
        (None, {"centerline": {"tolerance": 6}}, "centerline_f1", 6, "cut"),
        ("centerline,structure", {"structure": {"tolerance": 6}}, "zoo_structure", 6, "cut"),
        ("pixel,centerline", {}, "centerline_f1", 2, "shifted"),
    ],
)
def test_the_report_ranks_at_the_tolerance_that_it_draws(
    tmp_path, metrics, options, column, tolerance, worst
):
    line = (ROWS == 80) & (abs(COLUMNS - 80) < 60)
    for name, said in {"shifted": np.roll(line, 4, axis=0), "cut": line & (COLUMNS < 110)}.items():
        save(tmp_path / "said" / f"{name}.png", said)
        save(tmp_path / "real" / f"{name}.png", line)
    folders = tmp_path / "said", tmp_path / "real"
    zoo.score_files(*folders, out=tmp_path / "out", metrics=metrics, options=options)
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert f"By {column}." in page and f"more than {tolerance} pixels" in page
    assert min(("shifted", "cut"), key=lambda name: page.index(f"{name}: ")) == worst


@pytest.fixture
def folders(tmp_path):
    for number in range(1, 5):
        real = TREE if number > 1 else TREE & False
        save(tmp_path / "real" / f"={number}<b>.png", real)
        save(tmp_path / "good" / f"={number}<b>.png", damage.specks(TREE, number))
        save(tmp_path / "poor" / f"={number}<b>.png", damage.gaps(TREE, 10 * number))
        save(tmp_path / "fov" / f"={number}<b>_mask.gif", np.indices(TREE.shape)[0] < 150)
    return [tmp_path / name for name in ("good", "poor", "real")]


@pytest.mark.draws
def test_the_command_compares_methods_and_says_what_it_left_out(cli, folders, tmp_path):
    save(folders[1] / "=4<b>.png", TREE[1:])
    flags = ["--region", tmp_path / "fov", "--option", "centerline.tolerance=3"]
    done = cli("score", *folders, *flags, "--out", tmp_path / "out")
    assert done.status == 1 and "has the size 159 × 160" in done.err and "1 left out" in done.out

    rows = read_csv(tmp_path / "out" / "scores.csv")
    assert next(iter(rows[0].items())) == ("id", "'=1<b>") and rows[0]["node_ratio"] == ""
    assert "the reference has no node" in rows[0]["notes"] and "size" in rows[7]["notes"]
    assert float(rows[1]["accuracy"]) == pytest.approx(1 - 2 / (150 * 160))
    summary = json.loads((tmp_path / "out" / "summary.json").read_text(encoding="utf-8"))
    ratio = summary["methods"]["good"]["means"]["node_ratio"]
    assert (ratio["cases"], ratio["left_out"], ratio["value"]) == (3, 1, 1)
    scores = [float(row["zoo_structure"]) for row in rows]
    assert scores[7] == 0
    difference = summary["differences"]["good"]["poor"]["zoo_structure"]
    assert difference["value"] == pytest.approx(np.mean(scores[:4]) - np.mean(scores[4:]))
    assert summary["settings"]["region"] == str(tmp_path / "fov")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page and page.count("<img") == 7 and "tolerance=3" in page


def test_a_size_mismatch_alone_is_an_error(cli, tmp_path):
    files = save(tmp_path / "a.png", TREE), save(tmp_path / "b.png", TREE[1:])
    assert cli("score", *files, "--out", tmp_path / "out").status == 2
    assert not (tmp_path / "out" / "scores.csv").exists()


@pytest.mark.realdata
def test_real_volumes(data, tmp_path):
    volumes = data / "retina" / "volumes"
    result = zoo.score_files(volumes, volumes, classes="any", out=tmp_path)
    means = result.metrics["methods"]["volumes"]["means"]
    assert (means["betti2_error"]["value"], means["cldice"]["value"]) == (0, 1)
    assert "do not apply: topology, cal" in result.metrics["notes"][-1]

"""`zoo measure`, from masks and from photographs."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

import zoo
from zoo.demo.fundus import draw_fundus
from zoo.images.reading import read_image
from zoo.masks.classes import parse_classes
from zoo.masks.reading.class_maps import class_note, class_picture
from zoo.segmentation.images.preparation import Preparation
from zoo.segmentation.measuring.sharpness import LEAST_SHARPNESS, sharpness

COLUMNS = "image density length calibre tortuosity fractal_dimension branch_points end_points loops"


def bar(width=6):
    pixels = np.zeros((50, 120), bool)
    pixels[10 : 10 + width, 10:110] = True
    return pixels


def artery_and_vein():
    labels = bar(6).astype(np.uint8)
    labels[30:39, 10:110] = 2
    return labels


def save(picture, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(
        path, **options
    )
    return path


def test_masks_give_a_table_and_pictures_and_a_bad_one_stops_no_other(cli, tmp_path):
    masks, out = tmp_path / "masks", tmp_path / "masks" / "out"
    save(bar(), masks / "007.png")
    save(np.zeros((50, 120), bool), masks / "clinic" / "empty.png")
    (masks / "broken.png").write_bytes(b"no picture")
    for _ in range(2):  # the second call must not take the first one's pictures for masks
        result = cli("measure", "--masks", masks, "--mpp", "2", "--out", out)
        assert result.status == 1 and "Lengths are in microns" in result.out
    table = pd.read_csv(out / "measures.csv", dtype={"image": str}).set_index("image", drop=False)
    assert list(table.columns[:9]) == COLUMNS.split()
    assert list(table.status) == ["done", "failed", "done"]
    row = table.loc["007"]
    assert (row.density, row.length, row.calibre) == pytest.approx((0.1, 200, 12), rel=0.02)
    assert "there is no vessel" in table.loc["clinic/empty"].message
    picture = np.asarray(Image.open(out / "pictures" / "007.jpg"))
    assert picture[115:125, 550, 0].max() > 200  # the centre line is white
    assert not (out / "earlier-1").exists()
    assert cli("measure", "--masks", masks / "007.png", "--out", out).status == 0
    assert (out / "earlier-1" / "pictures" / "clinic" / "empty.jpg").is_file()


def test_the_density_is_of_the_region(tmp_path):
    region = np.zeros((50, 120), bool)
    region[:25, :60] = True
    save(bar(), tmp_path / "masks" / "01_vessels.png")
    save(region, tmp_path / "fields" / "01.png")
    [row] = zoo.measure(masks=tmp_path / "masks", region=tmp_path / "fields").rows.rows
    assert (row["density"], row["length"]) == pytest.approx((0.2, 50), rel=0.02)


@pytest.mark.parametrize("kind", ["numbers", "colours", "stored"])
def test_each_class_is_measured_with_the_ratio_of_arteries_to_veins(tmp_path, kind):
    labels, file = artery_and_vein(), tmp_path / "eye.png"
    classes = parse_classes(["artery=1", "vein=2"])
    if kind == "stored":
        save(class_picture(labels, classes), file, pnginfo=class_note(classes))
        named = None
    elif kind == "colours":
        save(np.array([[0, 0, 0], [254, 0, 0], [0, 0, 255]], np.uint8)[labels], file)
        named = "artery=red,vein=blue"
    else:
        save(labels, file)
        named = {"artery": 1, "vein": 2}
    [row] = zoo.measure(masks=file, classes=named).rows.rows
    figures = row["calibre"], row["calibre_artery"], row["calibre_vein"], row["calibre_ratio"]
    assert figures == pytest.approx((7.5, 6, 9, 2 / 3), rel=0.02)
    if named:
        [row] = zoo.measure(masks=file).rows.rows
        column = "calibre_blue" if kind == "colours" else "calibre_2"
        assert row[column] == pytest.approx(9, rel=0.02) and "calibre_ratio" not in row


def test_the_ratio_is_shown_and_its_hint_takes_red_for_arteries(cli, tmp_path):
    labels = artery_and_vein()
    labels[10:16, 50:60] = 3
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 0, 255], [0, 255, 0]], np.uint8)
    save(colours[labels], file := tmp_path / "eye.png")
    result = cli("measure", "--masks", file, "--metrics", "density", "--out", tmp_path / "out")
    assert "artery=red,vein=blue" in result.err
    [table] = zoo.measure(masks=file, classes="artery=red,vein=blue").tables
    assert "calibre_ratio" in repr(table)


@pytest.mark.parametrize(
    ("top", "classes"), [(255, None), (255, "any"), (255, "255"), (6, None), (6, "artery=6,vein=3")]
)
def test_the_noise_of_a_jpeg_is_no_class(tmp_path, top, classes):
    save((bar() * top).astype(np.uint8), file := tmp_path / "eye.jpg")
    with pytest.raises(zoo.ZooError, match=r"is a JPEG file.*threshold 0\.5"):
        zoo.measure(masks=file, classes=classes)
    with pytest.raises(zoo.ZooError, match=r"is a JPEG file.*--reference-threshold 0\.5"):
        zoo.score(bar(), file, reference_classes="any", metrics="dice")


@pytest.mark.parametrize("white", [(255, 255, 255), (255, 250, 245)])
def test_a_threshold_reads_a_jpeg_in_black_and_white(tmp_path, white):
    save((bar()[..., None] * white).astype(np.uint8), tmp_path / "eye.jpg")
    [row] = zoo.measure(masks=tmp_path, threshold=0.5, metrics="density").rows.rows
    assert row["density"] == pytest.approx(bar().mean()) and not row["message"]


def test_colours_that_were_compressed_are_refused(tmp_path):
    rng, drawn = np.random.default_rng(0), np.zeros((96, 96, 3), np.uint8)
    drawn[rng.choice(96, 9), :], drawn[:, rng.choice(96, 9)] = (255, 0, 0), (0, 0, 255)
    save(drawn, exact := tmp_path / "exact.png")
    save(drawn, lossy := tmp_path / "eye.jpg")
    save(np.asarray(Image.open(lossy)), converted := tmp_path / "eye.png")
    [row] = zoo.measure(masks=exact, threshold=0.5, metrics="density").rows.rows
    assert row["density"] == pytest.approx(drawn.any(axis=2).mean())
    for file, threshold in ((lossy, None), (lossy, 0.5), (converted, 0.5)):
        with pytest.raises(zoo.ZooError, match=r"dims thin coloured lines.*as PNG"):
            zoo.measure(masks=file, threshold=threshold)
        with pytest.raises(zoo.ZooError, match="dims thin coloured lines"):
            zoo.score(file, drawn.any(axis=2), threshold=threshold, metrics="dice")


def test_a_class_that_one_mask_lacks_has_no_length_there():
    masks = {"both": artery_and_vein(), "vein": 2 * bar().astype(np.uint8)}
    table = zoo.measure(masks=masks).measures
    assert list(table.length_1) == pytest.approx([100, 0], rel=0.02)
    [row] = zoo.measure(masks=masks["both"], classes=2).rows.rows
    assert row["calibre"] == pytest.approx(9, rel=0.02)


def test_pixels_of_no_class_still_join_the_whole_tree():
    labels = artery_and_vein()
    labels[10:16, 50:60] = 3
    [row] = zoo.measure(masks=labels, classes="artery=1,vein=2").rows.rows
    assert (row["end_points"], row["end_points_artery"]) == (4, 4)
    assert "Pixels of 3" in row["message"]


def test_groups_are_compared_by_patient(cli, tmp_path):
    widths = {"a": 4, "b": 6, "c": 8, "d": 10, "e": 12, "f": 14, "g": 5}
    for patient, width in widths.items():
        for eye in "LR" if patient == "a" else "L":
            save(bar(width), tmp_path / "masks" / f"{patient}{eye}.png")
    rows = [f"{name}L.png,{name},{'<b>ill' if name in 'def' else 'well'}" for name in "abcdef"]
    text = "\n".join(["image,patient_id,Diagnosis", *rows, "aR,a,well", "gL,g,"])
    (labels := tmp_path / "labels.csv").write_text(text)
    call = ["measure", "--masks", tmp_path / "masks", "--labels", labels, "--metrics", "calibre"]
    assert "--target" in cli(*call, "--out", tmp_path / "out").err
    result = cli(*call, "--target", "diagnosis", "--out", tmp_path / "out")
    assert result.status == 0 and "Not compared, with no diagnosis (1): gL" in result.err
    means = json.loads((tmp_path / "out" / "summary.json").read_text())["groups"]["means"]
    assert means["well"]["calibre"] == pytest.approx({"patients": 3, "mean": 6, "sd": 2}, rel=0.02)
    [row] = pd.read_csv(tmp_path / "out" / "differences.csv").itertuples()
    assert (row.group, row.against) == ("well", "<b>ill")
    assert (row.difference, row.p) == pytest.approx((-6, 0.0213), rel=0.05)
    assert "<b>ill" not in (tmp_path / "out" / "report.html").read_text()
    some = zoo.measure(
        masks=tmp_path / "masks",
        labels=pd.read_csv(labels),
        target="Diagnosis",
        where="patient_id!=a",
    )
    assert list(some.measures.case_id) == list("bcdefg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"masks": None}, "either photographs, or masks"),
        ({"images": "photographs"}, "either photographs, or masks"),
        ({"mpp": 0}, "more than 0"),
        ({"model": "unet-chasedb1"}, "--model is not for masks"),
        ({"metrics": "caliber"}, "Did you mean 'calibre'"),
        ({"target": "sex"}, "Give that table too"),
        ({"masks": np.ones((4, 5, 6), bool)}, "is a volume"),
        ({"masks": np.linspace(0, 1, 100).reshape(10, 10)}, "give --threshold"),
        ({"masks": {"../up": bar()}}, "cannot be a mask's id"),
        ({"region": np.ones((3, 3), bool)}, "must be equal"),
        ({"labels": pd.DataFrame({"image": ["mask"], "label": ["a"]})}, "needs 2 to 10 groups"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, options, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.measure(**{"masks": bar(), "out": tmp_path / "out"} | options)
    assert not list(tmp_path.rglob("*.csv"))


def test_a_users_own_pictures_are_not_replaced(tmp_path):
    save(bar(), tmp_path / "pictures" / "mask.jpg")
    with pytest.raises(zoo.ZooError, match="zoo did not draw"):
        zoo.measure(masks=bar(), out=tmp_path)


class Area(zoo.Measure):
    columns = {"area": 2}  # noqa: RUF012

    def __call__(self, mask, region):
        return {"area": mask.area}


class WrongUnit(Area):
    columns = {"area": 1}  # noqa: RUF012


def test_another_packages_measure_has_its_unit_and_its_agreement(install):
    install("areas", f"[zoo.measures]\narea = {__name__}:Area\nwrong = {__name__}:WrongUnit\n")
    assert zoo.measure(masks=bar(), mpp=3).measures.area[0] == 600 * 9
    assert zoo.score(bar(7), bar(6), metrics="area_error")["area_error"] == 100
    zoo.testing.check_plugin("area")
    assert "4.00 times as large" in zoo.testing.run_checks("wrong")["units"]


def test_blur_is_told_from_dimness_and_through_noise():
    rng = np.random.default_rng(0)
    pixels, preparation = draw_fundus(rng, size=256)[0], Preparation(width=768)
    blurred = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(6)))
    noisy = (blurred + rng.normal(0, 4, (256, 256, 1))).clip(0, 255).astype(np.uint8)
    sharp, dim, *poor = (
        sharpness(read_image(one), preparation) for one in (pixels, pixels // 3, blurred, noisy)
    )
    assert dim == pytest.approx(sharp, rel=0.05) and max(poor) < LEAST_SHARPNESS < sharp


@pytest.mark.slow
def test_an_unfamiliar_or_blurred_photograph_gets_no_numbers(cli, tmp_path):
    rng, folder, out = np.random.default_rng(0), tmp_path / "photographs", tmp_path / "out"
    sharp = Image.fromarray(draw_fundus(rng)[0])
    save(sharp, folder / "a.png")
    save(rng.integers(0, 256, (40, 256, 3), np.uint8), folder / "noise.png")
    assert cli("measure", folder, "--out", out).status == 0
    table = pd.read_csv(out / "measures.csv")
    assert list(table.status) == ["done", "unfamiliar"]
    assert table[COLUMNS.split()[1:]].notna().sum(axis=1).tolist() == [8, 0]
    assert [file.name for file in out.glob("pictures/*.jpg")] == ["a.jpg"]
    assert table.density[0] == pytest.approx(zoo.load("unet-chasedb1").predict(sharp).share)
    assert table.model[0].startswith("unet-chasedb1") and (out / "provenance.json").is_file()
    blurred = save(sharp.filter(ImageFilter.GaussianBlur(4)), tmp_path / "blurred.png")
    unchecked = zoo.load("unet-chasedb1.v1")  # it finds no photograph unfamiliar
    [row] = zoo.measure(blurred, model=unchecked).rows.rows
    assert row["status"] == "blurred" and row["density"] is None
    [row] = zoo.measure(blurred, model=unchecked, answer_unfamiliar=True).rows.rows
    assert row["status"] == "done" and row["density"] >= 0 and "do not trust" in row["message"]

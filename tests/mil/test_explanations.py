"""Held-out tile scores, top tiles, heatmaps over stored features, and scoring those heatmaps."""

import io
import json
import shutil

import h5py
import numpy as np
import pytest
import shapely
from PIL import Image
from skimage.measure import regionprops
from sklearn.metrics import roc_auc_score

import zoo
from tests.support.results import read_csv
from tests.support.slide_files import box, write_geojson
from tests.support.tissue import MARKER, marked_slide
from zoo.mil.inference import localisation_figures as figures
from zoo.render.drawing import paint_tiles
from zoo.render.scales import attention_heat
from zoo.slides.annotations import lesions
from zoo.slides.annotations.lesions import Detections
from zoo.slides.features.bags import read_bag
from zoo.slides.tile_scores import TileScores
from zoo.viewer.cohort import Cohort


def shown_tiles(figure):
    images = (image.get_array() for axes in figure.axes for image in axes.images)
    return [np.asarray(pixels) for pixels in images][2:]


def as_other_tool(cohort, folder, in_microns=False):
    folder.mkdir()
    for file in (cohort / "features").glob("*.h5"):
        with h5py.File(folder / file.name, "w") as other:
            other["feats" if in_microns else "features"] = (bag := read_bag(file)).features
            other["coords"] = bag.coords
            other.attrs.update({"tile_size_um": 32} if in_microns else {})
    return folder


@pytest.mark.draws
def test_a_run_keeps_the_scores_of_the_member_that_held_each_slide_out(recipe, cohort, tmp_path):
    run = zoo.train(out=tmp_path, folds=2, shown_slides=cohort / "slides", **recipe)
    for name, fold in run.predictions[["slide_id", "fold"]].to_numpy():
        kept = TileScores.load(tmp_path, name)
        own, other = (
            run.model.predict(cohort / "features" / f"{name}.h5", fold=at)
            for at in (fold, 1 - fold)
        )
        np.testing.assert_allclose(kept.scores[kept.shown], own.scores, rtol=1e-5)
        assert (kept.coords == own.coords).all() and not np.allclose(own.scores, other.scores)
    wrong = run.predictions.query("label != prediction")
    sureness = wrong[["p_normal", "p_tumor"]].to_numpy()[
        range(len(wrong)), (wrong["label"] == "tumor").astype(int)
    ]
    sheet = (tmp_path / "figures" / "top-tiles-mistakes.svg").read_text()
    places = [sheet.find(f"{name} is ") for name in wrong["slide_id"].iloc[sureness.argsort()][:6]]
    assert places[0] > 0 and places == sorted(places)


def test_a_report_gains_top_tiles_when_the_slides_come(run, cohort, tmp_path):
    folder = shutil.copytree(run.path, tmp_path / "run")
    assert "Top tiles" not in (folder / "report.html").read_text()
    for given in ({"slides": cohort / "slides"}, {"slides": cohort / "slides"}, {}):
        zoo.report(folder, **given)
        page = (folder / "report.html").read_text()
        assert page.count("<h2>Top tiles") == 1 and "surest right answers of tumor" in page


def test_a_patients_slides_each_keep_their_scores(recipe, cohort, tmp_path):
    rows = [f"{at:03d},p{at // 4 * 2 + at % 2},{at % 2}" for at in range(16)]
    (tmp_path / "labels.csv").write_text("\n".join(["slide_id,case_id,label", *rows]))
    changes = {"labels": tmp_path / "labels.csv", "shown_slides": cohort / "slides"}
    run = zoo.train(out=tmp_path / "run", bag="patient", **recipe | changes)
    viewed = Cohort([run.path])
    assert len(viewed.listing(0)) == 2 * len(run.predictions)
    assert not any(viewed.scene(0, row["id"]).messages for row in viewed.listing(0))


@pytest.mark.parametrize("kind", ["ours", "pixels", "microns"])
def test_slides_beside_features_put_the_tissue_under_the_heatmap(
    marker_model, cohort, tmp_path, kind
):
    folder = cohort / "features"
    if kind != "ours":
        folder = as_other_tool(cohort, tmp_path / "theirs", kind == "microns")
    # In microns, the features also fit a scan of the same slide at twice the resolution.
    corner = marker_model.predict(cohort / "slides" / "001.tif").regions[0].outline.bounds[:2]
    finer = marked_slide(tmp_path / "001.tif", 0.5, (128, 128), corner)
    slides = finer if kind == "microns" else cohort / "slides"
    assert not shown_tiles(
        marker_model.predict(folder / "001.h5", assume_compatible=True).heatmap()
    )
    result = marker_model.predict(folder / "001.h5", slides=slides, assume_compatible=True)
    assert (shown_tiles(result.heatmap())[0] == MARKER).all()
    assert (shown_tiles(result.heatmap("normal"))[0] != MARKER).all()
    assert result.regions[0].diameter_mm == pytest.approx(0.032 * 2**0.5)


def test_a_wrong_slide_leaves_the_answer_and_a_warning(marker_model, cohort, tmp_path, caplog):
    other = marked_slide(tmp_path / "001.tif", 1, (64, 64), None)
    result = marker_model.predict(cohort / "features" / "001.h5", slides=other)
    assert result.label == "tumor" and not shown_tiles(result.heatmap())
    assert "were not cut from" in caplog.text


def test_training_leaves_another_tools_features_alone(recipe, cohort, tmp_path):
    theirs = as_other_tool(cohort, tmp_path / "theirs")
    given = recipe | {"features": theirs, "slides": cohort / "slides", "out": tmp_path / "run"}
    run = zoo.train(**given)
    assert len(list(theirs.iterdir())) == 16 and run.model.config.preprocessing is None
    assert "Top tiles" in (run.path / "report.html").read_text()
    assert zoo.train(**given).metrics == run.metrics


def test_top_tiles_leave_out_those_below_even_attention(run, cohort):
    assert attention_heat(np.array([0.1, 0.5, 0.3, 0.1])).top_tiles() == [1, 2]
    assert attention_heat(np.full(3, 1 / 3, np.float32)).top_tiles() == [0, 1, 2]
    result = run.model.predict(cohort / "slides" / "001.tif")
    assert len(shown_tiles(result.heatmap())) == min(
        8, (result.scores >= result.scores.mean()).sum()
    )


@pytest.mark.draws
def test_a_notebook_shows_a_prediction_as_its_heatmap(run, cohort):
    picture = run.model.predict(cohort / "slides" / "001.tif")._repr_png_()
    assert Image.open(io.BytesIO(picture)).width > 1000
    assert run.model.predict(np.ones((3, 6)))._repr_png_() is None


@pytest.mark.parametrize("side", [0.3, 2.5, 4, 9])
def test_small_and_large_tiles_are_painted_alike(side):
    rng, expected = np.random.default_rng(0), np.full((60, 70), np.nan, np.float32)
    corners, values = rng.uniform(-12, 35, (200, 2)), np.sort(rng.random(200))
    for corner, value in zip(corners, values, strict=True):
        start = np.round(corner).astype(int) + 20
        end = np.maximum(np.round(corner + side).astype(int) + 20, start + 1)
        expected[start[1] : end[1], start[0] : end[0]] = value
    found = paint_tiles((20, 30), corners, side, values)
    np.testing.assert_array_equal(found, expected[20:40, 20:50])


def test_the_major_axis_is_scikit_images():
    shape = shapely.Polygon([(10, 10), (380, 90), (300, 200), (200, 120), (30, 150)])
    y, x = np.mgrid[:400, :400] + 0.5
    [region] = regionprops((mask := shapely.contains_xy(shape, x, y)).astype(int))
    assert lesions._major_axis(mask) == pytest.approx(region.axis_major_length)


def test_peaks_are_matched_to_lesions_by_the_challenges_rules():
    corners, values = np.argwhere(np.ones((30, 30)))[:, ::-1] * 100.0, np.zeros((30, 30))
    values -= np.arange(900).reshape(30, 30)  # so that the background has one peak, at the corner
    values[5, 5], values[5, 6], values[5, 9], values[15, 15], values[25, 25] = 9, 8, 7, 6, 5
    near = [shapely.box(400, 400, 700, 700), shapely.box(760, 400, 1100, 700)]  # one lesion
    missed, isolated = shapely.box(200, 2000, 600, 2400), shapely.box(1510, 1510, 1590, 1590)
    found = lesions.detect(
        values.ravel(), corners, 100, shapely.union_all([*near, missed, isolated]), 1
    )
    assert sorted(found.lesions) == [-np.inf, 9] and sorted(found.false_alarms) == [0, 5]


def test_the_froc_score_is_the_mean_sensitivity_at_six_rates():
    found = [
        Detections(np.array([0.9, 0.5, -np.inf, 0.05]), np.array([0.8])),
        Detections(np.array([]), np.array([0.7, 0.6, 0.4, 0.3, 0.2, 0.1])),
    ]
    # The lesions are found after 0, 1.5 and 3.5 false alarms a slide, and one never is.
    assert figures.sensitivities(found, np.ones((1, 2))).tolist() == [
        [0.25] * 3 + [0.5, 0.75, 0.75]
    ]


@pytest.mark.parametrize("count", [50, 20_000])
def test_tile_auc_is_scikit_learns(count):
    rng = np.random.default_rng(0)
    parts = [(rng.normal(1, 1, count // 5), rng.normal(0, 1, count).round(2)) for _ in range(3)]
    slides = [
        figures.HeatmapOverlap(str(at), *part, 0, 0, 0, None) for at, part in enumerate(parts)
    ]
    drawn = [parts[0], parts[0], parts[2]]
    truth = np.concatenate([[1] * len(inside) + [0] * len(outside) for inside, outside in drawn])
    expected = roc_auc_score(truth, np.concatenate([np.concatenate(part) for part in drawn]))
    assert figures.tile_auc(slides, np.array([[2.0, 0, 1]])) == pytest.approx(expected, abs=1e-4)


@pytest.mark.draws
def test_evaluate_scores_where_the_model_looked(cli, marker_model, tmp_path):
    for name in "abcd":
        marked_slide(tmp_path / "slides" / f"{name}.tif", 1, (640, 640), (64, 64) * (name != "d"))
    (tmp_path / "labels.csv").write_text("slide_id,label\na,tumor\nb,tumor\nc,tumor\nd,normal")
    stroma = {"Stroma": [box(0, 480, 128)]}
    write_geojson(tmp_path / "drawn" / "a.geojson", {"Tumor": [box(0, 0, 256)]} | stroma)
    write_geojson(tmp_path / "drawn" / "b.geojson", {"Tumor": [box(320, 320, 256)]})
    inputs = {name: tmp_path / name for name in ("slides", "out")} | {
        "labels": tmp_path / "labels.csv"
    }
    flags = [f"--{name}={path}" for name, path in inputs.items()]
    result = cli("evaluate", marker_model.folder, *flags, "--annotations", tmp_path / "drawn")
    assert result.status == 0 and "FROC score" in result.out
    found = json.loads((tmp_path / "out" / "metrics.json").read_text())["localisation"]
    assert (found["slides"], found["lesions"], found["classes"]) == (3, 2, ["Tumor"])
    assert (
        list(found["left_out"]) == ["c"]
        and len(read_csv(tmp_path / "out" / "predictions.csv")) == 4
    )
    assert found["dice"]["value"] == pytest.approx(2 * 1 / (2 + 2 * 64))
    assert found["sensitivity/0.5"]["value"] == 0.5
    assert [one.name for one in Cohort([tmp_path / "out"]).scene(0, "b").annotations] == ["Tumor"]
    with pytest.raises(zoo.ZooError, match="has the class 'fat'"):
        zoo.evaluate(
            marker_model, annotations=tmp_path / "drawn", annotation_classes="tumor,fat", **inputs
        )
    # The lesions' class is the one that is not normal, and b's false alarm is ignored.
    normal, ignored = {"normal": [box(0, 480, 128)]}, {"Ignore*": [box(0, 0, 256)]}
    write_geojson(tmp_path / "own" / "a.geojson", {"metastases": [box(0, 0, 256)]} | normal)
    write_geojson(tmp_path / "own" / "b.geojson", {"Metastases": [box(320, 320, 256)]} | ignored)
    write_geojson(tmp_path / "own" / "c.geojson", normal)
    own = zoo.evaluate(marker_model, annotations=tmp_path / "own", **inputs).metrics["localisation"]
    assert (own["classes"], list(own["left_out"])) == (["metastases"], ["c"])
    assert own["dice"]["value"] == pytest.approx(2 * 1 / (1 + 2 * 64))
    write_geojson(tmp_path / "unclear" / "a.geojson", {"Cancer": [box(0, 0, 256)]} | stroma)
    other = zoo.evaluate(marker_model, annotations=tmp_path / "unclear", **inputs)
    assert "localisation" not in other.metrics
    assert "annotations have: Cancer, Stroma" in (other.path / "report.html").read_text()

"""Score maps: their areas, the sweep, and the folder that a segmenter writes."""

import gzip

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn import metrics

import zoo
from benchmarks.datasets.vessels import vessel_tree
from tests.support.mask_files import save
from tests.support.results import read_csv

TREE = vessel_tree()
REGION = np.indices(TREE.shape)[0] < 120


def probabilities(seed):
    noise = np.random.default_rng(seed).normal(0.1, 0.15, TREE.shape)
    blurred = ndimage.gaussian_filter(TREE.astype(float), 1)
    return (255 * (blurred + noise).clip(0, 1)).astype(np.uint8)


def dice_of(mask):
    return metrics.f1_score(TREE.ravel(), mask.ravel())


@pytest.mark.parametrize(
    "scores", [probabilities(0), probabilities(0) / 255, probabilities(0) * np.uint16(257)]
)
def test_the_areas_are_of_the_map_before_its_threshold(scores):
    expected = pytest.approx(metrics.roc_auc_score(TREE[REGION], scores[REGION]))
    for said, settings in (
        (scores, {"threshold": 0.9, "metrics": "dice,roc_auc"}),
        (scores, {"metrics": "ranking"}),
        (TREE, {"scores": scores, "metrics": "dice,roc_auc"}),
    ):
        assert zoo.score(said, TREE, region=REGION, **settings)["roc_auc"] == expected


def test_other_figures_still_need_a_threshold():
    with pytest.raises(zoo.ZooError, match="give --threshold"):
        zoo.score(probabilities(0), TREE, metrics="dice,roc_auc")


def test_a_plain_mask_or_a_label_map_is_no_score_map():
    labels = TREE.astype(np.uint8) + (TREE & REGION)
    for said, settings in ((TREE * np.uint8(255), {}), (labels, {"classes": "any"})):
        for threshold in (None, 0.5):
            found = zoo.score(said, TREE, metrics="ranking", threshold=threshold, **settings)
            assert "no score map" in found["pr_auc"].reason


def test_a_faint_score_map_is_not_taken_for_a_mask():
    assert zoo.score(TREE, TREE, scores=TREE.astype(np.uint8), threshold=0.5)["dice"] == 0


def segmenter_folder(folder, ids):
    for seed, name in enumerate(ids):
        save(folder / "probabilities" / f"{name}.png", probabilities(seed))
        save(folder / "masks" / f"{name}.png", (probabilities(seed) >= 100) * np.uint8(255))
        save(folder / "overlays" / f"{name}.jpg", probabilities(seed))
    (folder / "predictions.csv").write_text("image\n" + "\n".join(ids))
    return folder


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    ("ids", "ending"),
    [(["Image_02R", "Image_02L"], "_1stHO.png"), (["im0004", "im0005"], ".ah.ppm.gz")],
)
def test_a_segmenters_folder_is_read_as_it_is(tmp_path, ids, ending, count):
    said = segmenter_folder(tmp_path / "vessels", ids[:count])
    for name in ids:
        file = save(tmp_path / "real" / f"{name}{ending}".removesuffix(".gz"), TREE * np.uint8(255))
        if ending.endswith(".gz"):
            file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
            file.unlink()
    asked = {"metrics": "dice,pr_auc", "missing": "worst"}
    result = zoo.score_files(said, tmp_path / "real", out=said / "scores", **asked)
    row = result.predictions.set_index("id").loc[ids[0]]
    assert len(result.failed) == 2 - count and row["method"] == "vessels"
    assert row["dice"] == pytest.approx(dice_of(probabilities(0) >= 100))
    expected = metrics.average_precision_score(TREE.ravel(), probabilities(0).ravel())
    assert row["pr_auc"] == pytest.approx(expected)


@pytest.fixture
def folders(tmp_path):
    for name in ("1", "2"):
        save(tmp_path / "real" / f"{name}.png", TREE)
    return segmenter_folder(tmp_path / "vessels", ["1", "2"]), tmp_path / "real"


def test_a_threshold_applies_to_a_segmenters_probabilities(folders, tmp_path):
    (folders[0] / "probabilities" / "2.png").unlink()
    result = zoo.score_files(*folders, out=tmp_path / "out", metrics="dice", threshold=0.8)
    row, failed = result.rows.rows
    assert failed["dice"] == 0
    assert row["dice"] == pytest.approx(dice_of(probabilities(0) >= 204))
    assert row["prediction"] == str(folders[0] / "probabilities" / "1.png")
    assert "2.png, which does not exist" in result.failed[0]


def test_scores_do_not_displace_a_segmenters_results(folders):
    with pytest.raises(zoo.ZooError, match="Use another --out"):
        zoo.score_files(*folders, out=folders[0])
    assert (folders[0] / "predictions.csv").is_file()


@pytest.mark.draws
def test_a_sweep_equals_scoring_at_each_threshold(cli, folders, tmp_path):
    out, region = tmp_path / "out", save(tmp_path / "fov.png", REGION)
    flags = "--sweep", "--metrics", "dice,cldice,ranking", "--region", region, "--json"
    summary = cli("score", folders[0] / "probabilities", folders[1], *flags, "--out", out).json
    rows, maps = read_csv(out / "sweep.csv"), [probabilities(0), probabilities(1)]
    assert len(rows) == 19 and "roc_auc" not in rows[0]
    for row in rows[3::4]:
        settings = {"threshold": float(row["threshold"]), "region": REGION, "metrics": "cldice"}
        expected = np.mean([zoo.score(scores, TREE, **settings)["cldice"] for scores in maps])
        assert float(row["cldice"]) == pytest.approx(expected)
    true, pooled = np.tile(TREE[REGION], 2), np.concatenate([scores[REGION] for scores in maps])
    swept = summary["summary"]["sweep"]["methods"]["probabilities"]
    assert swept["pooled_roc_auc"] == pytest.approx(metrics.roc_auc_score(true, pooled))
    assert swept["pooled_pr_auc"] == pytest.approx(metrics.average_precision_score(true, pooled))
    point = next(row for row in read_csv(out / "curves.csv") if row["threshold"] == "0.6")
    assert float(point["precision"]) == pytest.approx(true[pooled >= 153].mean())
    assert "no --threshold was given, so it is 0.5" in summary["summary"]["notes"][0]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "The ROC curve" in page and "The mean cldice at each threshold" in page

    assert cli("score", *folders, "--metrics", "dice", "--out", out).status == 0
    assert not (out / "sweep.csv").exists() and (out / "earlier-1" / "sweep.csv").is_file()


def test_a_sweep_leaves_out_what_is_no_probability_and_needs_one_that_is(folders, tmp_path):
    masks, settings = folders[0] / "masks", {"sweep": True, "metrics": "dice"}
    with pytest.raises(zoo.ZooError, match="--sweep needs score maps"):
        zoo.score_files(masks, folders[1], out=tmp_path / "out", **settings)
    logits = tmp_path / "logits"
    logits.mkdir()
    Image.fromarray(probabilities(0) / np.float32(25) - 5).save(logits / "1.tif")
    methods = [folders[0], masks, logits]
    settings |= {"missing": "skip"}
    summary = zoo.score_files(methods, folders[1], out=tmp_path / "out", **settings).metrics
    assert list(summary["sweep"]["methods"]) == ["vessels"]
    assert "no score map" in summary["notes"][0] and "between 0 and 1" in summary["notes"][-1]
    with pytest.raises(zoo.ZooError, match=r"use zoo\.score_files"):
        zoo.score(TREE, TREE, sweep=True)

"""The evaluators that run only when named, against other libraries and cases worked by hand."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from scipy import ndimage
from sklearn import metrics

import zoo
from benchmarks.datasets.vessels import vessel_tree
from zoo_topology import betti_matching

TREE = vessel_tree()
EMPTY = np.zeros_like(TREE)
needs_topolosses = pytest.mark.skipif(not find_spec("topolosses"), reason="no topolosses")


def field(shape, seed, blur=1.5):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)


def blobs(shape, seed, blur=1.5):
    noise = field(shape, seed, blur)
    return noise > np.quantile(noise, 0.6)


def test_overlap_equals_scikit_learns_inside_the_region():
    said, real, region = (blobs((40, 50), seed) for seed in range(3))
    inside = real[region], said[region]
    assert zoo.score(said, real, region=region, metrics="overlap") == pytest.approx(
        {
            "iou": metrics.jaccard_score(*inside),
            "precision": metrics.precision_score(*inside),
            "mcc": metrics.matthews_corrcoef(*inside),
        }
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [
        ((60, 70), None),
        ((60, 70), (0.4, 1.3)),
        ((20, 24, 28), None),
        ((20, 24, 28), (2.0, 0.5, 0.7)),
    ],
)
def test_surface_distances_and_overlap_equal_monais(shape, spacing):
    from monai import metrics as monai

    said, real = blobs(shape, 0, blur=3), blobs(shape, 1, blur=3)
    batch = [torch.from_numpy(mask).float()[None, None] for mask in (said, real)]
    shared = {"include_background": True, "spacing": spacing}
    counts = monai.get_confusion_matrix(*batch)
    expected = {
        "hd95": monai.compute_hausdorff_distance(*batch, percentile=95, **shared),
        "assd": monai.compute_average_surface_distance(*batch, symmetric=True, **shared),
        "nsd": monai.compute_surface_dice(*batch, [1.55], **shared),
        "iou": monai.compute_iou(*batch),
        "precision": monai.compute_confusion_matrix_metric("precision", counts),
        "mcc": monai.compute_confusion_matrix_metric("mcc", counts),
    }
    options = {"surface": {"tolerance": 1.55}}
    found = zoo.score(said, real, metrics="surface,overlap", spacing=spacing, options=options)
    assert found == pytest.approx({name: float(value) for name, value in expected.items()}, 1e-5)


def test_an_empty_mask_has_no_distance_and_says_why():
    found = zoo.score(EMPTY, TREE, metrics="surface,overlap")
    assert found["hd95"].reason == found["precision"].reason == "the prediction is empty"
    assert found["nsd"] == found["iou"] == found["mcc"] == 0
    assert zoo.score(TREE, EMPTY, metrics="assd")["assd"].reason == "the reference is empty"
    assert zoo.score(EMPTY, EMPTY, metrics="surface") == {"hd95": 0, "assd": 0, "nsd": 1}


@pytest.mark.parametrize("decimals", [1, 8])
def test_the_areas_equal_scikit_learns_inside_the_region(decimals):
    real, region = blobs((40, 50), 0), blobs((40, 50), 1)
    scores = (real / 5 + field(real.shape, 2)).round(decimals)
    pair = zoo.MaskPair.of(scores > 0.1, real, region, scores=scores)
    inside = real[region], scores[region]
    assert zoo.create("ranking")(pair) == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(*inside),
            "pr_auc": metrics.average_precision_score(*inside),
        }
    )


def test_the_areas_need_a_score_map_and_both_kinds_of_pixel():
    ranking = zoo.create("ranking")
    assert "no score map" in ranking(zoo.MaskPair.of(TREE, TREE))["roc_auc"].reason
    assert "empty" in ranking(zoo.MaskPair.of(TREE, EMPTY, scores=TREE / 2))["pr_auc"].reason
    with pytest.raises(zoo.ZooError, match="a score for each pixel"):
        zoo.MaskPair.of(TREE, TREE, scores=TREE[1:] / 2)


def matching_errors(said, real, connectivity="corners"):
    options = {"betti-matching": {"connectivity": connectivity}}
    return list(zoo.score(said, real, metrics="betti-matching", options=options).values())


@needs_topolosses
@pytest.mark.parametrize(("ndim", "expected"), [(2, [2, 2]), (3, [2, 0, 2])])
def test_features_in_different_places_do_not_cancel(ndim, expected):
    shell = np.pad(np.pad(np.zeros((3,) * ndim, bool), 1, constant_values=True), (0, 8))
    elsewhere = np.flip(shell)
    assert not any(zoo.score(elsewhere, shell, metrics="betti").values())
    assert matching_errors(elsewhere, shell) == expected
    assert matching_errors(ndimage.binary_dilation(shell), shell) == [0] * ndim


@needs_topolosses
@pytest.mark.parametrize("connectivity", ["corners", "sides"])
@pytest.mark.parametrize("shape", [(30, 34), (9, 10, 11)])
@pytest.mark.parametrize("seed", range(3))
def test_betti_matching_sees_the_features_that_betti_counts(shape, connectivity, seed):
    said, real = blobs(shape, seed, blur=0.5), blobs(shape, seed + 10, blur=0.5)
    betti = zoo.create("betti", connectivity=connectivity)
    pair = zoo.MaskPair.of(said, real)
    own, true = np.array(betti.numbers(pair.prediction)), np.array(betti.numbers(pair.reference))
    assert matching_errors(said, said & False, connectivity) == own.tolist()
    assert not any(matching_errors(said, said, connectivity))
    errors = np.array(matching_errors(said, real, connectivity))
    assert (errors >= abs(own - true)).all() and not ((own + true - errors) % 2).any()


@needs_topolosses
def test_masks_too_large_to_match_say_so(monkeypatch):
    monkeypatch.setattr(betti_matching, "_MOST_CELLS", {2: 1000})
    assert "too large" in matching_errors(TREE, TREE)[0].reason


@needs_topolosses
@pytest.mark.slow
def test_betti_matching_imports_no_torch():
    program = (
        "import sys, numpy, zoo\nzoo.score(numpy.eye(5), numpy.eye(5), metrics='betti-matching')\n"
        "print({'torch', 'cv2'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr


def test_without_its_library_betti_matching_names_the_extra(install, monkeypatch, caplog):
    monkeypatch.setattr(betti_matching, "_COMPILED", "absent_library.src.betti_matching")
    monkeypatch.setattr(betti_matching, "_library", betti_matching._library.__wrapped__)
    with pytest.raises(zoo.ZooError, match=r"medzoo\[betti-matching\]"):
        zoo.score(TREE, TREE, metrics="betti-matching")
    figures = zoo.score(TREE, TREE, metrics="all")
    assert "hd95" in figures and "betti0_matching_error" not in figures
    assert "medzoo[betti-matching]" in caplog.text


def test_optional_evaluators_run_only_when_they_are_named():
    default, everything = zoo.score(TREE, TREE), zoo.score(TREE, TREE, metrics="all")
    assert list(everything)[: len(default)] == list(default)
    assert {"iou", "hd95", "roc_auc"} <= everything.keys() - default.keys()
    named = zoo.score(TREE, TREE, metrics="default,HD95")
    assert list(named) == [*default, "hd95", "assd", "nsd"]


def test_an_outside_evaluator_keeps_its_name_and_its_columns(install):
    site = install("elder", "[zoo.evaluators]\nsurface = elder:Surface\n")
    (site / "elder.py").write_text(
        "import zoo\nclass Surface(zoo.Evaluator):\n    ideals = {'iou': 7, 'ranking': 7}\n"
        "    def __init__(self, *, answer: int = 7): self.answer = answer\n"
        "    def __call__(self, pair): return dict.fromkeys(self.ideals, self.answer)"
    )
    for metric in ("surface", "iou", "ranking"):
        assert zoo.score(TREE, TREE, metrics=metric) == {"iou": 7, "ranking": 7}
    assert zoo.score(TREE, TREE)["iou"] == 7
    everything = zoo.score(TREE, TREE, metrics="all", options={"surface": {"answer": 3}})
    assert (everything["iou"], everything["mcc"], everything["hd95"]) == (3, 1, 0)
    assert list(zoo.score(TREE, TREE, metrics="medzoo/surface")) == ["hd95", "assd", "nsd"]

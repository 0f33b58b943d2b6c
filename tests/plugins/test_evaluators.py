import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import ndimage
from skimage import draw, morphology

import zoo
from benchmarks.datasets import damage
from benchmarks.datasets.vessels import vessel_tree
from benchmarks.thinning import plain
from tests.support.results import read_csv
from zoo.core.numbers.thinning import thin

TREE = vessel_tree()
EMPTY = np.zeros_like(TREE)


def picture(*rows):
    return np.array([[cell == "#" for cell in row] for row in rows])


def ring(side=9):
    return np.pad(np.pad(np.zeros((side - 4,) * 2, bool), 1, constant_values=True), 1)


@given(
    st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.floats(0, 3)
)
def test_thinning_equals_scikit_images(seed, height, width, share, blur):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random((height, width)), blur)
    mask = noise <= np.quantile(noise, share)
    np.testing.assert_array_equal(thin(mask), morphology.thin(mask))
    np.testing.assert_array_equal(thin(mask.T), morphology.thin(mask.T))


def test_thinning_a_mask_that_is_worked_through_in_parts():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).random((400, 500)), 1) > 0.48
    np.testing.assert_array_equal(thin(mask), morphology.thin(mask))


def test_the_papers_metrics_equal_a_plain_script():
    other = damage.spurs(damage.erode(TREE, 2), 5)
    assert list(zoo.score(other, TREE, metrics="topology").values()) == pytest.approx(
        plain(other, TREE)
    )


def test_every_evaluator_gives_its_ideals_for_identity():
    found = zoo.score(TREE, TREE)
    ideals = {
        name: ideal
        for entry in zoo.list_plugins("evaluator")
        for name, ideal in entry.load().ideals.items()
        if entry.load().by_default
    }
    assert found == {name: ideal for name, ideal in ideals.items() if name != "betti2_error"}
    assert {type(value) for value in found.values()} == {float}


def test_pixel_scores_by_hand_and_within_a_region():
    said, real = picture("###.", "....", "...."), picture(".###", "#...", "....")
    expected = {"accuracy": 9 / 12, "sensitivity": 2 / 4, "specificity": 7 / 8, "dice": 4 / 7}
    assert zoo.score(said, real, metrics="pixel") == pytest.approx(expected)
    inside = zoo.score(said, real, metrics="pixel", region=picture(".###", ".###", "...."))
    assert inside == pytest.approx(
        {"accuracy": 5 / 6, "sensitivity": 2 / 3, "specificity": 1, "dice": 0.8}
    )


@pytest.mark.parametrize(
    "rows",
    [
        ["#######", "...#...", "...#...", "...#..."],
        ["..#..", "..#..", "#####", "..#..", "..#.."],
        ["#....#", ".#..#.", "..##..", "..##..", ".#..#.", "#....#"],
    ],
)
def test_a_junction_or_a_crossing_is_one_node(rows):
    assert len(zoo.MaskPair.of(picture(*rows), picture(*rows)).reference.nodes) == 1


def test_half_a_line_has_full_precision_and_half_the_sensitivity():
    real = np.pad(np.ones((1, 20), bool), 3)
    found = zoo.score(real & (np.arange(26) < 13), real, metrics="cldice")
    assert found == pytest.approx(
        {"cldice": 2 / 3, "cldice_precision": 1, "cldice_sensitivity": 0.5}
    )
    assert zoo.score(np.roll(real, 2, axis=0), real)["cldice"] == 0


def test_betti_errors_are_apart_not_squared_and_of_the_whole_image():
    dots = np.zeros((9, 9), bool)
    dots[2, 2] = dots[6, 6] = True
    assert zoo.score(dots, ring(), metrics="betti") == {"betti0_error": 1, "betti1_error": 1}
    dots[2, 6] = True
    assert zoo.score(dots & False, dots)["betti0_error"] == 3
    assert zoo.score(np.zeros((600, 600)), ring(600), metrics="betti")["betti1_error"] == 1
    sides = {"metrics": "betti", "options": {"betti": {"connectivity": "sides"}}}
    assert zoo.score(np.eye(5), np.zeros((5, 5)), **sides)["betti0_error"] == 5
    assert zoo.score(np.eye(5), np.zeros((5, 5)))["betti0_error"] == 1


def test_betti_numbers_of_a_hollow_box_and_a_torus():
    box = np.pad(np.pad(np.zeros((3, 3, 3), bool), 1, constant_values=True), 1)
    torus = np.stack([ring(7)] * 7)
    assert list(zoo.score(box, box & False, metrics="betti").values()) == [1, 0, 1]
    assert list(zoo.score(torus, box & False, metrics="betti").values()) == [1, 1, 0]


def test_a_skeleton_that_vanishes_and_a_metric_that_does_not_apply_are_reported():
    even, odd = (
        np.pad(np.ones((side, 4, 20), bool), ((2, 7 - side), (2, 2), (2, 2))) for side in (4, 5)
    )
    assert not morphology.skeletonize(even).any()
    found = zoo.score(even, odd)
    for name in ("cldice", "completeness", "zoo_structure"):
        assert math.isnan(found[name]) and "prediction vanishes" in found[name].reason
    assert found["dice"] == pytest.approx(8 / 9) and "nmi" not in found
    assert zoo.score(odd, odd)["cldice"] == 1
    asked = pickle.loads(pickle.dumps(zoo.score(odd, odd, metrics="topology")))
    assert asked["nmi"].reason == "topology does not apply in 3-D"


def test_tolerances_follow_the_spacing():
    first = np.zeros((9, 9, 20), bool)
    first[4, 4] = True
    second = np.roll(first, 1, axis=0)
    assert zoo.score(second, first)["completeness"] == 1
    assert zoo.score(second, first, spacing=(1.5, 0.5, 0.5))["completeness"] == 0


def test_the_policy_for_empty_masks(caplog):
    scores = ("dice", "cldice", "cal", "centerline_f1", "zoo_structure", "correlation")
    both = zoo.score(EMPTY, EMPTY)
    assert [both[name] for name in (*scores, "node_ratio", "nmi")] == [1] * 7 + [2]
    assert "Both masks are empty" in caplog.text
    missed, invented = zoo.score(EMPTY, TREE), zoo.score(TREE, EMPTY)
    for found in (missed, invented):
        assert [found[name] for name in (*scores, "nmi")] == pytest.approx([0] * 6 + [1])
        assert found["betti0_error"] == 1
    assert (
        missed["node_ratio"] == 0 and invented["node_ratio"].reason == "the reference has no node"
    )


def structure(mask):
    return zoo.score(mask, TREE, metrics="structure")["zoo_structure"]


def test_our_score_forgives_the_shift_that_fools_the_papers():
    shifted, halved = damage.shift(TREE, 1), damage.lost(TREE, 50)
    assert zoo.score(shifted, TREE)["nmi"] < zoo.score(halved, TREE)["nmi"]
    assert structure(shifted) == 1 > structure(halved) > structure(damage.spurs(halved, 10))


@pytest.mark.parametrize("spoil", [damage.gaps, damage.spurs, damage.specks, damage.lost])
def test_our_score_falls_steadily(spoil):
    assert (np.diff([structure(spoil(TREE, amount)) for amount in (0, 5, 15, 45)]) < 0).all()


def test_nodes_are_matched_one_to_one():
    def comb(*teeth):
        mask = np.zeros((20, 40), bool)
        mask[5] = True
        for column in teeth:
            mask[draw.line(5, column, 15, column)] = True
        return mask

    assert zoo.score(comb(18, 22), comb(20))["node_f1"] == pytest.approx(2 / 3)


def test_arrays_and_tensors_in_any_usual_form_agree():
    said = damage.erode(TREE, 2)
    expected = zoo.score(said, TREE)
    tensor = torch.tensor(said)[None, None]
    for form in (
        said * np.uint8(255),
        said[..., None] * 1.0,
        np.dstack([said] * 3),
        tensor,
        said.tolist(),
    ):
        assert zoo.score(form, TREE * np.uint8(255)) == expected
    soft = (tensor * 0.5 + 0.25).bfloat16().requires_grad_()
    assert zoo.score(soft, TREE, threshold=0.5) == expected


@pytest.mark.parametrize(
    ("said", "settings", "message"),
    [
        (np.zeros((2, 1, 8, 8)), {}, "one at a time"),
        (np.zeros(8), {}, "2-D or 3-D"),
        (TREE[1:], {}, "has the size 159 × 160"),
        (TREE * 0.7, {}, "give --threshold"),
        (TREE * 0.7, {"threshold": 128}, "runs from 0 to 1"),
        (TREE * np.nan, {"threshold": 0.5}, "NaN"),
        (TREE, {"metrics": "cldise"}, "Did you mean 'cldice'"),
        (TREE, {"options": {"bety": {}}}, "not among the metrics"),
    ],
)
def test_what_cannot_be_scored_is_refused(said, settings, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.score(said, TREE, **settings)


def test_an_inverted_mask_gets_a_warning(caplog):
    zoo.score(~TREE, TREE, metrics="pixel")
    assert "may be inverted" in caplog.text


def test_an_outside_evaluator_joins_in_and_a_broken_one_harms_none(install, caplog):
    site = install("ruler", "[zoo.evaluators]\nruler = ruler:Ruler\nbroken = absent:Nothing\n")
    (site / "ruler.py").write_text(
        "import zoo\nclass Ruler(zoo.Evaluator):\n    ideals = {'length': 1}\n"
        "    def __call__(self, pair):\n"
        "        return {'length': len(pair.prediction.ends) / len(pair.reference.ends)}"
    )
    assert zoo.score(TREE, TREE)["length"] == 1 and "'broken'" in caplog.text


@pytest.mark.slow
def test_scoring_files_imports_neither_torch_nor_ray(tmp_path):
    np.save(tmp_path / "a.npy", TREE)
    program = (
        "import sys, zoo.cli\ntry: zoo.cli.main(['score', 'a.npy', 'a.npy', '--out', 'out'])\n"
        "finally: assert not {'torch', 'ray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
    assert read_csv(tmp_path / "out" / "scores.csv")[0]["dice"] == "1.0"


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "second", "first", "count"),
    [("STARE", "stare/vk", "stare/ah", 20), ("CHASE_DB1", "chase/second", "chase/first", 28)],
)
def test_an_independent_scripts_figures_are_reproduced(data, tmp_path, name, second, first, count):
    expected = {
        line["image"]: line
        for line in read_csv(data / "retina/expected.csv")
        if line["dataset"] == name
    }
    folders = (data / "retina" / second, data / "retina" / first)
    zoo.score_files(*folders, metrics="pixel,topology,centerline,cldice,betti,cal", out=tmp_path)
    rows = read_csv(tmp_path / "scores.csv")
    renamed = {
        "correctness": "correctness_2px",
        "completeness": "completeness_2px",
        "node_f1": "node_f1_5px",
    }
    assert len(rows) == len(expected) == count
    # The script lacks this figure, which takes most of the time, so one pair has it.
    assert 0.5 < zoo.score(rows[0]["prediction"], rows[0]["reference"])["zoo_structure"] < 0.9
    for row in rows:
        theirs = expected[row["id"]]
        shared = {key: renamed.get(key, key) for key in row if renamed.get(key, key) in theirs}
        assert len(shared) == 17
        for ours, column in shared.items():
            assert float(row[ours]) == pytest.approx(float(theirs[column]), abs=1e-4)
        options = {"cldice": {"skeleton": "thin"}, "betti": {"connectivity": "sides"}}
        other = zoo.score(
            row["prediction"], row["reference"], metrics="cldice,betti", options=options
        )
        for ours, suffix in (("cldice", "thin"), ("betti0_error", "fg4"), ("betti1_error", "fg4")):
            assert other[ours] == pytest.approx(float(theirs[f"{ours}_{suffix}"]), abs=1e-4)

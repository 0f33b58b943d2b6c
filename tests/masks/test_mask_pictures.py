"""Where vessels are broken or falsely joined, and the pictures that show it."""

import numpy as np
import pytest
from PIL import Image

import zoo
from benchmarks.datasets.vessels import vessel_tree
from tests.support.mask_files import save
from zoo.masks.report.breaks import find_breaks

pytestmark = pytest.mark.draws

VESSELS = np.zeros((60, 80), bool)
VESSELS[19:22, 5:75] = VESSELS[39:42, 5:75] = True


def changed(value, *where):
    mask = VESSELS.copy()
    mask[where] = value
    return mask


def faults(said, real, spacing=None):
    pair = zoo.MaskPair.of(said, real, spacing=spacing)
    masks = pair.reference, pair.prediction
    return find_breaks(*masks, 2), find_breaks(*masks[::-1], 2)


@pytest.mark.parametrize("width", [1, 3, 21])
@pytest.mark.parametrize("shift", [0, 2])
def test_a_gap_is_marked_once_at_its_middle(width, shift):
    gap = slice(40 - width // 2, 41 + width // 2)
    breaks, joins = faults(np.roll(changed(False, slice(30), gap), shift, axis=0), VESSELS)
    np.testing.assert_allclose(breaks, [[20, 40]], atol=1)
    assert not len(joins)


def test_a_bridge_is_a_false_join():
    breaks, joins = faults(changed(True, slice(20, 40), 30), VESSELS)
    np.testing.assert_allclose(joins, [[30, 30]], atol=1)
    assert not len(breaks)


def test_a_gap_in_a_loop_is_a_break_though_the_pieces_stay_one():
    loop = changed(True, slice(20, 40), [5, 74])
    cut = loop.copy()
    cut[:30, 40] = False
    assert zoo.score(cut, loop, metrics="betti")["betti0_error"] == 0
    np.testing.assert_allclose(faults(cut, loop)[0], [[20, 40]], atol=1)


@pytest.mark.parametrize(
    ("said", "real"),
    [
        (changed(False, slice(30), slice(50, None)), VESSELS),
        (changed(True, slice(8, 20), 30), VESSELS),
        (changed(False, 20, 40), VESSELS),
        (VESSELS & False, VESSELS),
        (np.roll(vessel_tree(), 1, axis=1), vessel_tree()),
    ],
    ids=["lost tip", "spur", "pinhole", "empty", "shift"],
)
def test_other_damage_is_neither(said, real):
    assert [len(places) for places in faults(said, real)] == [0, 0]


def test_a_break_in_a_volume_is_placed_by_the_spacing():
    masks = changed(False, slice(30), slice(39, 42)), VESSELS
    said, real = (np.pad(np.stack([mask] * 3), [(2, 2), (0, 0), (0, 0)]) for mask in masks)
    np.testing.assert_allclose(faults(said, real, (3, 1, 1))[0], [[9, 20, 40]], atol=1)


@pytest.fixture
def call(tmp_path):
    for name in ("a<b>$1", "eye2", "eye3"):
        save(tmp_path / "said" / f"{name}.png", changed(False, slice(30), slice(39, 42)))
        save(tmp_path / "real" / f"{name}.png", VESSELS)
    red = np.full((*VESSELS.shape, 3), (200, 0, 0), np.uint8)
    save(tmp_path / "photographs" / "a<b>$1.jpg", red)
    save(tmp_path / "photographs" / "eye2.jpg", red[1:])
    folders = tmp_path / "said", tmp_path / "real", "--images", tmp_path / "photographs"
    return "score", *folders, "--metrics", "dice", "--out", tmp_path / "out"


def test_any_case_is_drawn_over_its_photograph(cli, call, tmp_path):
    figures = tmp_path / "out" / "figures"
    assert cli(*call, "--draw", "all").status == 0
    names = sorted(file.name for file in figures.glob("case-*"))
    assert names == ["case-1-1-a_b_1.jpg", "case-1-2-eye2.svg", "case-1-3-eye3.svg"]
    red, green, blue = np.moveaxis(np.asarray(Image.open(figures / names[0])), -1, 0)
    assert ((red > 100) & (green < 30)).mean() > 0.5
    rows, columns = np.nonzero(((red > 200) & (green > 180) & (blue < 120))[: len(red) * 3 // 4])
    assert abs(columns.mean() / red.shape[1] - 0.5) < 0.03 and rows.max() < len(red) * 0.4
    assert "Falsely joined" in (figures / names[1]).read_text(encoding="utf-8")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Breaks: 1. False joins: 0." in page and "<b>" not in page
    assert "eye2.jpg is not of the size of its mask" in page and "no photograph for eye3" in page

    assert cli(*call, "--draw", "eye3").status == 0
    assert [file.name for file in figures.glob("case-*")] == ["case-1-3-eye3.svg"]


def test_an_unknown_id_is_refused_before_anything_is_scored(cli, call, tmp_path):
    done = cli(*call, "--draw", "eye2,eye33")
    assert done.status == 2 and "Did you mean 'eye3'" in done.err
    assert not (tmp_path / "out" / "scores.csv").exists()

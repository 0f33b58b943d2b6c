"""The measures of drawn vessels whose shape is known."""

import numpy as np
import pytest

import zoo
from benchmarks.measures.masks import measured, real_masks
from benchmarks.measures.shapes import KINDS, Shape, drawn, tree
from zoo.masks.measuring.measurer import Measurer

COUNTS = ("branch_points", "end_points", "loops")
UNITLESS = ("density", "tortuosity", "fractal_dimension", *COUNTS)
TOLERANCES = {"length": 0.03, "tortuosity": 0.02, "calibre": 0.1}


@pytest.fixture(scope="module")
def measure():
    measurer = Measurer()
    return lambda pixels: measured(measurer, pixels)


def counts(figures):
    return tuple(figures[name] for name in COUNTS)


def straight(width, degrees=0.0, length=160):
    line = np.column_stack([np.zeros(4 * length), np.linspace(0, length, 4 * length)])
    shape = Shape([line], [width], 0, 2).turned(np.radians(degrees))
    return shape.draw(np.random.default_rng(0), has_flat_ends=True)


def doubled(pixels):
    return pixels.repeat(2, axis=0).repeat(2, axis=1)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_drawn_vessels_have_their_true_measures(measure, kind):
    for seed in range(100, 102):
        pixels, truth = drawn(kind, seed)
        found = measure(pixels)
        assert counts(found) == counts(truth), seed
        for name in truth.keys() & TOLERANCES.keys():
            assert found[name] == pytest.approx(truth[name], rel=TOLERANCES[name]), (seed, name)


@pytest.mark.parametrize("width", [4, 15])
def test_a_line_is_as_long_and_as_straight_at_any_slant(measure, width):
    for degrees in (0, 5, 22.5, 45, 63, 90):
        found = measure(pixels := straight(width, degrees))
        assert found["length"] == pytest.approx(160, rel=0.02)
        assert found["tortuosity"] < 1.01 and counts(found) == (0, 2, 0)
        # At 45 degrees the grid itself makes a line of 4 pixels either 3.5 or 4.2 wide.
        assert found["calibre"] == pytest.approx(pixels.sum() / 160, rel=0.03)


@pytest.mark.parametrize("width", [4, 8, 15])
def test_spurs_pinholes_and_specks_count_for_nothing(measure, width):
    pixels = np.zeros((70, 240), bool)
    pixels[30 : 30 + width, 20:220] = True
    pixels[25:30, 60] = pixels[27:30, 90:93] = pixels[30 + width : 34 + width, 200:202] = True
    pixels[31, 120] = False
    pixels[30 + width // 2 - 1 : 30 + width // 2 + 1, 150:152] = False
    pixels[5, 5] = pixels[60:63, 100:103] = True
    found = measure(pixels)
    assert counts(found) == (0, 2, 0)
    assert found["length"] == pytest.approx(200, rel=0.02)
    assert found["calibre"] == pytest.approx(width, rel=0.05)


def test_two_branches_near_each_other_are_no_crossing(measure):
    pixels = np.zeros((160, 200), bool)
    pixels[76:84, 10:190] = pixels[10:80, 80:86] = pixels[80:150, 105:111] = True
    assert counts(measure(pixels)) == (2, 4, 0)


def test_a_vessel_that_leaves_the_image_ends_at_its_edge(measure):
    pixels = np.zeros((40, 150), bool)
    pixels[10:20] = True
    assert measure(pixels)["length"] == pytest.approx(150, rel=0.01)


def test_a_ring_has_no_tortuosity_and_an_empty_mask_no_calibre(measure):
    ring = np.abs(np.hypot(*(np.indices((80, 80)) - 39.5)) - 17.5) < 7.5
    found, empty = measure(ring), measure(np.zeros((9, 9), bool))
    assert counts(found) == (0, 0, 1) and isinstance(found["tortuosity"], zoo.Undefined)
    assert (empty["density"], empty["length"], *counts(empty)) == (0,) * 5
    assert empty["calibre"].reason == "there is no vessel"


def test_the_fractal_dimension_of_known_sets(measure):
    rows, columns = np.indices((128, 128))
    shapes = {1: rows == 5, np.log2(3): rows & columns == 0, 2: rows >= 0}
    for dimension, pixels in shapes.items():
        mask = zoo.Mask(np.pad(pixels, (3, 40)), np.ones(2))
        found = zoo.create("fractal-dimension")(mask, None)["fractal_dimension"]
        assert found == pytest.approx(dimension)


def test_doubling_doubles_the_lengths_and_leaves_the_rest(measure):
    pixels, _ = drawn(tree, 1)
    before, after = measure(pixels), measure(doubled(pixels))
    for name, value in before.items():
        assert after[name] == pytest.approx(value * (1 if name in UNITLESS else 2), rel=0.01)


@pytest.mark.realdata
@pytest.mark.parametrize("folder", ["chase/first", "stare/ah"])
def test_doubling_a_real_mask(measure, data, folder):
    [pixels] = real_masks(data / "retina" / folder, 1)
    before, after = measure(pixels), measure(doubled(pixels))
    for name in UNITLESS:
        assert after[name] == pytest.approx(before[name], rel=0.05)


def test_oblong_pixels_are_made_square():
    [segment] = zoo.Mask(straight(8, 30)[:, ::2], np.array([1.0, 2.0])).tree.segments
    assert (segment.length, segment.width) == pytest.approx((160, 8), rel=0.03)


def test_noise_is_traced_without_a_fault(measure):
    for seed, share in enumerate(np.linspace(0.1, 0.9, 12)):
        found = measure(np.random.default_rng(seed).random((24, 31)) < share)
        assert np.isfinite(found["length"])

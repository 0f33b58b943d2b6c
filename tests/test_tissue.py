"""Images here are at 4 µm a pixel, in tiles of 32 pixels."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from tests.helpers import EOSIN, block, glass, kept_tiles, texture

SECTION = block(range(2, 6), range(1, 4))
GLASSES = [(243, 242, 244), (255, 255, 255), (236, 232, 218), (226, 221, 230)]


def section(colour=EOSIN, background=GLASSES[0], contrast=12):
    pixels = glass((384, 384), background)
    pixels[32:128, 64:192] = texture((96, 128), colour, grain=3, contrast=contrast)
    return pixels


@pytest.mark.parametrize("background", GLASSES)
@pytest.mark.parametrize("stain", [EOSIN, (85, 45, 135), (170, 120, 80), (160, 165, 200)])
def test_stained_tissue_is_kept_on_any_glass(tmp_path, stain, background):
    assert kept_tiles(tmp_path, section(stain, background)) == SECTION


@pytest.mark.parametrize("background", GLASSES[:2])
@pytest.mark.parametrize("contrast", [0, 3])
def test_pale_tissue_is_kept_beside_dark(tmp_path, background, contrast):
    pixels = section((242, 231, 240), background, contrast)
    pixels[256:320, 256:320] = texture((64, 64), (110, 50, 140))
    assert kept_tiles(tmp_path, pixels) == SECTION | block((8, 9), (8, 9))


def test_a_small_biopsy_is_kept_and_dust_is_not(tmp_path):
    pixels = glass((3000, 3000))
    pixels[1600:1632, 640:704] = texture((32, 64))
    pixels[100:110, 100:110] = EOSIN
    assert kept_tiles(tmp_path, pixels, min_tissue=0.05) == {(20, 50), (21, 50)}


@pytest.mark.parametrize("colour", [EOSIN, (240, 226, 238)])
def test_an_image_that_is_all_tissue_is_all_kept(tmp_path, colour):
    assert kept_tiles(tmp_path, texture((96, 128), colour, contrast=4)) == block(range(4), range(3))


@pytest.mark.parametrize("background", [*GLASSES, (0, 0, 0)])
def test_a_blank_slide_has_no_tissue(tmp_path, background):
    pixels = glass((384, 384), background)
    pixels[:, :250] = 255  # where the scanner did not go
    assert kept_tiles(tmp_path, pixels) == set()


@pytest.mark.parametrize(
    "ink",
    [(30, 130, 80), (20, 140, 150), (30, 60, 190), (25, 25, 130), (35, 32, 45), (210, 30, 35)],
)
def test_marker_ink_is_not_tissue(tmp_path, ink):
    stroke = Image.new("L", (384, 384))
    ImageDraw.Draw(stroke).line([(20, 300), (200, 250), (340, 330)], 240, width=60)
    image = Image.fromarray(section())
    image.paste(ink, mask=stroke.filter(ImageFilter.GaussianBlur(6)))
    assert kept_tiles(tmp_path, np.asarray(image)) == SECTION


def test_what_is_transparent_is_not_tissue(tmp_path):
    alpha = np.zeros((384, 384, 1), np.uint8)
    alpha[32:128, 64:192] = 255
    assert kept_tiles(tmp_path, np.dstack([texture((384, 384)), alpha])) == SECTION


def test_the_papers_rule_cuts_at_a_saturation_of_15(tmp_path):
    pixels = np.full((32, 96, 3), 255, np.uint8)
    pixels[:, 32:64, 1], pixels[:, 64:, 1] = 255 - 14, 255 - 15
    assert kept_tiles(tmp_path, pixels, tissue="saturation") == {(2, 0)}
    assert kept_tiles(tmp_path, pixels, tissue="all") == block(range(3), [0])


def test_min_tissue_is_a_share_of_the_tile(tmp_path):
    pixels = glass((64, 128))
    pixels[:, :48] = EOSIN
    assert kept_tiles(tmp_path, pixels, min_tissue=0.5) == block((0, 1), (0, 1))
    assert kept_tiles(tmp_path, pixels, min_tissue=0.6) == block((0,), (0, 1))

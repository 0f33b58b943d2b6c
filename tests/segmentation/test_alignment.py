"""Masks and regions of photographs that an orientation tag turns."""

import numpy as np
import pytest
from PIL import ExifTags, Image

import zoo
from tests.support.mask_files import save
from zoo.core.folders.output import PICTURES_NOTE
from zoo.demo.fundus import draw_fundus
from zoo.images.reading import read_image
from zoo.segmentation.alignment import read_region
from zoo.segmentation.answering.result import Segmentation
from zoo.segmentation.files import Traced
from zoo.segmentation.settings import TracedSet

STORED = np.random.default_rng(0).integers(0, 2, (8, 12), np.uint8) * 255


def tagged(path, pixels, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return save(path, pixels, exif=exif)


def check_matches(photograph, mask):
    picture, reference = Traced("a", "a", photograph, mask, mask).read(TracedSet())
    for found in (reference.labels, reference.region):
        np.testing.assert_array_equal(found, np.asarray(picture)[..., 0] > 0)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "deep.png"])
@pytest.mark.parametrize(("orientation", "width"), [(2, 12), (3, 12), (4, 12), (6, 8)])
def test_a_mask_that_fits_either_way_up_is_refused(tmp_path, name, orientation, width):
    pixels = STORED[:, :width].astype(np.uint16 if name == "deep.png" else np.uint8)
    photograph = tagged(tmp_path / name, pixels, orientation)
    mask = save(tmp_path / "mask.png", STORED[:, :width])
    with pytest.raises(zoo.ZooError, match=f"no orientation tag.*-Orientation={orientation}"):
        Traced("a", "a", photograph, mask, None).read(TracedSet())
    with pytest.raises(zoo.ZooError, match="no orientation tag"):
        read_region(mask, read_image(read_image(photograph)))


@pytest.mark.parametrize("is_drawn_as_shown", [True, False])
def test_the_edges_settle_which_way_a_mask_was_drawn(tmp_path, is_drawn_as_shown):
    pixels, stored = draw_fundus(np.random.default_rng(0), size=256)
    shown, photograph = stored[::-1, ::-1], tagged(tmp_path / "a.png", pixels, 3)
    mask = save(tmp_path / "mask.png", shown if is_drawn_as_shown else stored)
    found = Traced("a", "a", photograph, mask, None).read(TracedSet())[1].labels
    np.testing.assert_array_equal(found, shown > 0)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_sizes_settle_which_way_a_mask_was_drawn(tmp_path, orientation):
    photograph = tagged(tmp_path / "a.png", STORED, orientation)
    check_matches(photograph, save(tmp_path / "stored.png", STORED))
    check_matches(photograph, save(tmp_path / "shown.png", np.asarray(read_image(photograph))))


@pytest.mark.parametrize("name", ["mask.png", "mask.tif"])
def test_a_tag_settles_it_and_a_segmenter_writes_one(tmp_path, name):
    photograph, shown = tagged(tmp_path / "a.png", STORED, 3), STORED[::-1, ::-1]
    check_matches(photograph, tagged(tmp_path / name, STORED, 3))
    check_matches(photograph, tagged(tmp_path / name, shown, 1))
    result = Segmentation(shown > 0, shown / 255, shown >= 0, read_image(photograph), False, 0.0)
    result.save_mask(tmp_path / name)
    check_matches(photograph, tmp_path / name)


def test_results_with_no_tag_are_upright(tmp_path):
    photograph, shown = tagged(tmp_path / "a.png", STORED, 3), STORED[::-1, ::-1]
    np.testing.assert_array_equal(read_region(shown, read_image(photograph)), shown > 0)
    (tmp_path / PICTURES_NOTE).touch()
    check_matches(photograph, save(tmp_path / "mask.png", shown))

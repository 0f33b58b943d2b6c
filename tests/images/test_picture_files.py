"""Photographs, tiles and masks are read alike, and no image is passed over in silence."""

import gzip
import zipfile

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import zoo
from tests.support.mask_files import save
from zoo.core.pictures.reading import read_page
from zoo.images.finding import find_images, named_images
from zoo.images.reading import header_fault, read_image
from zoo.imagetext.network import tower_cache
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.pairing import find_masks
from zoo.slides.reading.slide import Slide
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, find_sources
from zoo.tiles.data.files import list_tiles

RGB = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
RGB[0, :2] = [[0], [255]]
DEEP, GREY, PLANES = RGB.astype(np.uint16), RGB[..., 0], np.moveaxis(RGB, 2, 0)
BGR_TABLES = [np.outer(primary, np.arange(256)).astype(np.uint8) for primary in np.eye(3)[::-1]]


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def with_preview(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB[::4, ::4])
        tiff.write(RGB)


def planes(pixels, kind, **metadata):
    options = {kind: True, "photometric": "minisblack", "metadata": {"axes": "CYX", **metadata}}
    return lambda path: tifffile.imwrite(path, pixels, **options)


def gzipped_tiff(path):
    tifffile.imwrite(plain := path.with_suffix(""), DEEP << 4)
    path.write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()


FORMS = {
    **{
        f"{bits}.tif": lambda path, bits=bits: tifffile.imwrite(path, DEEP << bits - 8)
        for bits in (8, 10, 12, 14, 16)
    },
    "12.png": lambda path: path.write_bytes(imagecodecs.png_encode(DEEP << 4)),
    "16.png": lambda path: path.write_bytes(imagecodecs.png_encode(DEEP * 257)),
    "12.ppm": lambda path: path.write_bytes(
        b"P6 24 16 65535\n" + (DEEP << 4).astype(">u2").tobytes()
    ),
    "12.jp2": lambda path: path.write_bytes(imagecodecs.jpeg2k_encode(DEEP << 4, level=0)),
    "12.tif.gz": gzipped_tiff,
    "float.tif": lambda path: tifffile.imwrite(path, RGB / 255, photometric="rgb"),
    "planar.tif": lambda path: tifffile.imwrite(path, PLANES, photometric="rgb"),
    "deep-planar.tif": lambda path: tifffile.imwrite(
        path, PLANES * np.uint16(16), photometric="rgb"
    ),
    "imagej.tif": planes(PLANES, "imagej"),
    "deep-imagej.tif": planes(PLANES * np.uint16(16), "imagej"),
    "bgr-imagej.tif": planes(PLANES[::-1], "imagej", LUTs=BGR_TABLES),
    "bgr.ome.tif": planes(PLANES[::-1], "ome", Channel={"Name": ["Blue", "Green", "Red"]}),
    "preview.tif": with_preview,
    "a.webp": lambda path: save(path, RGB, lossless=True),
    "turned.png": lambda path: save(path, np.rot90(RGB), exif=turned(6)),
    "turned.tif": lambda path: save(path, np.rot90(RGB), exif=turned(6)),
    "deep-turned.tif": lambda path: tifffile.imwrite(
        path, np.rot90(DEEP << 4), extratags=[(274, "H", 1, 6)]
    ),
}


def zipped(*files):
    with zipfile.ZipFile(path := files[0].parent / "tiles.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return path


@pytest.mark.parametrize("name", FORMS)
def test_every_form_is_the_same_photograph_tile_and_mask(tmp_path, name):
    FORMS[name](file := tmp_path / name)
    assert find_images([tmp_path]) == list(find_masks(tmp_path)) == [file]
    assert header_fault(file) is None
    np.testing.assert_array_equal(read_image(file), RGB)
    np.testing.assert_array_equal(read_raster(file, "mask").values, RGB.max(axis=2))
    [tile] = list_tiles(zipped(file)).values()
    np.testing.assert_array_equal(tile.read(), RGB)


@pytest.mark.parametrize("name", ["12.tif", "12.png", "16.png"])
def test_a_deep_picture_is_the_same_as_a_slide(tmp_path, name):
    FORMS[name](tmp_path / name)
    with Slide(tmp_path / name) as slide:
        np.testing.assert_array_equal(slide.read(0, 0, 16, 16), RGB[:, :16])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_mask_is_turned_as_its_photograph_is(tmp_path, name, orientation):
    photograph = read_image(save(tmp_path / "b.png", RGB, exif=turned(orientation)))
    file = save(tmp_path / name, GREY, exif=turned(orientation))
    np.testing.assert_array_equal(read_raster(file, "mask").values, photograph.getchannel("R"))
    with file.open("rb") as opened:
        given = read_raster(Image.open(opened), "mask")
    np.testing.assert_array_equal(given.values, photograph.getchannel("R"))


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_a_negative_is_shown_as_its_tag_says_and_a_mask_keeps_its_numbers(tmp_path, kind):
    stored = (255 - GREY).astype(kind)
    tifffile.imwrite(file := tmp_path / "a.tif", stored, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(file).getchannel("R"), GREY)
    np.testing.assert_array_equal(read_raster(file, "mask").values, stored)


def test_a_deep_grey_mask_in_rgb_keeps_its_numbers(tmp_path):
    tifffile.imwrite(file := tmp_path / "a.tif", DEEP[..., [0, 0, 0]] * 3)
    np.testing.assert_array_equal(read_raster(file, "mask").values, DEEP[..., 0] * 3)


STACKS = {
    "a.tif": lambda path: tifffile.imwrite(path, PLANES[:2]),
    "z.tif": lambda path: tifffile.imwrite(path, PLANES, imagej=True, metadata={"axes": "ZYX"}),
    "large.tif": lambda path: tifffile.imwrite(path, PLANES[:2], imagej=True, truncate=True),
    "a.gif": lambda path: save(path, GREY, save_all=True, append_images=[Image.fromarray(~GREY)]),
}


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_is_no_photograph_or_tile_and_is_a_volume_as_a_mask(tmp_path, name):
    STACKS[name](file := tmp_path / name)
    [tile] = list_tiles(zipped(file)).values()
    for read in (tile.read, lambda: read_image(file)):
        with pytest.raises(zoo.ZooError, match=f"{name} is a stack of"):
            read()
    assert "is a stack of" in header_fault(file)
    volume = read_raster(file, "mask").values
    assert volume.ndim == 3 and (volume[0] == GREY).all()


def test_a_cameras_further_frames_are_no_stack(tmp_path):
    further = {"save_all": True, "append_images": [Image.new("RGB", (24, 16))]}
    file = save(tmp_path / "a.jfif", RGB * 0 + 200, format="MPO", **further)
    assert np.asarray(read_image(file)).min() == 200


def test_a_pyramid_gives_the_level_that_is_asked_for(tmp_path):
    with tifffile.TiffWriter(file := tmp_path / "a.tif") as tiff:
        tiff.write(GREY, subifds=2)
        for step in (2, 4):
            tiff.write(GREY[::step, ::step], subfiletype=1)
    sizes = [read_page(file, wanted_pixels=most).size for most in (None, 100, 1)]
    assert sizes == [(24, 16), (12, 8), (6, 4)]


def test_a_huge_tile_is_refused_in_a_zip_as_outside_it(tmp_path):
    (file := tmp_path / "a.pgm").write_bytes(b"P5 20000 20000 255\n")
    for place in (file, zipped(file)):
        [tile] = list_tiles(place).values()
        with pytest.raises(zoo.ZooError, match=r"a\.pgm is over the limit of 178,956,970 pixels"):
            tile.read()


FINDERS = {
    "images": lambda root: find_images([root]),
    "named": lambda root: named_images(["a", "b"], root),
    "masks": find_masks,
    "tiles": list_tiles,
    "zip": lambda root: list_tiles(zipped(*root.iterdir())),
    "slides": lambda root: find_sources(root, SLIDE_SUFFIXES),
}


@pytest.mark.parametrize("finder", FINDERS)
def test_what_cannot_be_read_is_listed_with_a_way_to_convert_it(tmp_path, caplog, finder):
    save(tmp_path / "a.png", RGB)
    for name in ("b.vsi", "c.isyntax", "d.HEIC", "notes.txt", "README"):
        (tmp_path / name).write_text("something")
    (tmp_path / "e.ome.zarr").mkdir()
    assert len(FINDERS[finder](tmp_path)) == 1
    for said in ("b.vsi", "bfconvert", "c.isyntax", "d.HEIC", "magick", "e.ome.zarr"):
        assert said in caplog.text
    assert "notes.txt" not in caplog.text and "README" not in caplog.text


def test_an_image_of_another_use_or_with_no_extension_is_mentioned(tmp_path, caplog):
    save(tmp_path / "a.png", RGB), save(tmp_path / "b.bmp", RGB)
    save(tmp_path / "IMG0001", RGB, format="JPEG")
    (tmp_path / "c.h5").touch()
    find_sources(tmp_path, FEATURE_SUFFIXES)
    assert not caplog.text
    find_sources(tmp_path, SLIDE_SUFFIXES)
    assert "b.bmp" in caplog.text and "IMG0001" in caplog.text


def test_a_thumbnail_never_stands_for_its_slide(tmp_path):
    tifffile.imwrite(file := tmp_path / "a.vsi", RGB)
    readers = Slide, read_image, list_tiles, lambda path: read_raster(path, "mask")
    for read in (*readers, lambda path: find_sources(path.parent, SLIDE_SUFFIXES)):
        with pytest.raises(zoo.ZooError, match=r"a\.vsi.*bfconvert"):
            read(file)
    with pytest.raises(zoo.ZooError, match=r"a\.czi.*bfconvert"):
        Slide(file.rename(tmp_path / "a.czi"))


def test_features_that_another_reader_gave_are_not_reused(tmp_path, monkeypatch):
    items = save(tmp_path / "a.png", RGB), "A sentence."
    before = list(map(tower_cache._key, items))
    monkeypatch.setattr(tower_cache, "READER_VERSION", 1)
    image, text = map(tower_cache._key, items)
    assert image != before[0] and text == before[1]

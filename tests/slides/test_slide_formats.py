"""Slides as other tools write them read as the clean slide does, or are refused by name."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import zoo
from tests.support.slide_files import (
    jpeg_tiles,
    padded,
    read_square,
    reduced,
    section,
    write_dicom,
    write_levels,
    write_ome,
)
from tests.support.tissue import glass, plan_of
from zoo import ZooError
from zoo.slides.reading.resolution import resolve_mpp
from zoo.slides.reading.slide import Slide

PIXELS = section()
SQUARE = PIXELS[96:352, 192:448].astype(int)
PLANES = np.moveaxis(PIXELS, 2, 0)
APERIO = "Aperio Image Library v12\n|AppMag = 40"


def downsamples(path):
    with Slide(path) as slide:
        return list(slide._backend.level_downsamples)


def mpp_of(path, fallback=None):
    with Slide(path) as slide:
        return resolve_mpp(slide, override=None, fallback=fallback)


def assert_close(found, expected):
    assert np.abs(found - expected).mean() < 3


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_square_that_starts_before_an_untiled_slide_shows_its_part(tmp_path, name):
    pixels = np.random.default_rng(0).integers(0, 200, (64, 80, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / name)
    on_white = np.pad(pixels, ((40, 40), (40, 40), (0, 0)), constant_values=255)
    for x, y in [(-8, -4), (-8, 10), (70, -4), (-40, -40), (5, 7)]:
        expected = on_white[y + 40 : y + 72, x + 40 : x + 72]
        np.testing.assert_array_equal(read_square(tmp_path / name, x, y, 32), expected)


@pytest.mark.parametrize(
    ("size", "factors", "fill", "options"),
    [
        ((1550, 1050), [1, 2, 4, 8], 255, {}),
        ((1550, 1050), [1, 4, 16], 0, {"description": APERIO}),
        ((1100, 1100), [1, 2, 4], 0, {}),  # the shape stays square
        ((1024, 1024), [1, 4, 16], 255, {}),  # and the wrong ratio, 8, is a whole number
        ((1270, 1020), [1, 2], 255, {}),  # the wrong ratio is off by under 1%
        ((1550, 1050), [1, 3], 255, {}),
    ],
)
def test_padded_levels_have_their_true_downsamples(tmp_path, size, factors, fill, options):
    pixels = section(size, (672, 672, 1008, 1008))
    first, *others = (reduced(pixels, factor) for factor in factors)
    levels = [first, *(padded(level, 128, fill) for level in others)]
    path = write_levels(tmp_path / "a.tif", levels, **options)
    assert downsamples(path) == factors
    for factor in factors:
        expected = reduced(pixels[624:1008, 624:1008], factor)
        np.testing.assert_array_equal(read_square(path, 624, 624, 384, factor), expected)
    assert (read_square(path, size[0] + 16, 0, 48, factors[-1]) == 255).all()  # not the padding


def test_padding_is_noticed_in_level_0_too_and_in_ome_and_dicom(tmp_path):
    pixels = section((1300, 900), (800, 480, 1200, 880))
    levels = [padded(reduced(pixels, factor), 128, 255) for factor in (1, 2, 4)]
    for number, level in enumerate(levels):
        dicom = write_dicom(tmp_path / "dicom" / f"{number}.dcm", level, "1.2.3")
    ome = write_ome(tmp_path / "a.ome.tif", (levels, {}))
    for path in (write_levels(tmp_path / "a.tif", levels), ome, dicom):
        assert downsamples(path) == [1, 2, 4]
        assert_close(read_square(path, 768, 448, 256, 4), reduced(pixels[448:704, 768:1024], 4))


def test_a_level_that_shows_something_else_is_not_read(tmp_path, caplog):
    other = section((128, 48), (8, 8, 120, 40))
    path = write_levels(tmp_path / "a.tif", [PIXELS, reduced(PIXELS, 2), other])
    assert downsamples(path) == [1, 2]
    assert "level 2 does not match" in caplog.text
    assert_close(read_square(path, downsample=8), reduced(PIXELS[96:352, 192:448], 8))


@pytest.mark.parametrize("pixels", [section((1024, 512)), glass((512, 1024))])
def test_right_levels_in_whole_tiles_are_left_alone(tmp_path, caplog, pixels):
    path = write_levels(tmp_path / "a.tif", [reduced(pixels, factor) for factor in (1, 2, 4)])
    assert downsamples(path) == [1, 2, 4] and not caplog.text


@pytest.mark.parametrize("lost", [1, 100, 3000])
def test_an_aperio_slide_that_was_cut_short_is_damaged(tmp_path, lost):
    path = tmp_path / "a.svs"
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(PIXELS, tile=(128, 128), description=APERIO, metadata=None)
        tiff.write(PIXELS[:16, :16], description="label", metadata=None)
    # As Aperio does, put the last directory at the end.
    with tifffile.TiffFile(path) as tiff:
        first, last = (page.offset for page in tiff.pages)
        link, length = first + 2 + 12 * len(tiff.pages[0].tags), 6 + 12 * len(tiff.pages[1].tags)
    whole = bytearray(path.read_bytes())
    whole[link : link + 4] = len(whole).to_bytes(4, "little")
    whole += whole[last : last + length]
    path.write_bytes(whole)
    np.testing.assert_array_equal(read_square(path), SQUARE)
    path.write_bytes(whole[:-lost])
    with pytest.raises(ZooError, match=r"a\.svs cannot be read as a slide.*is complete"):
        Slide(path)


@pytest.mark.parametrize("lost", [10, 3000])
def test_an_ome_tiff_that_was_cut_short_is_damaged(tmp_path, lost):
    path = write_ome(tmp_path / "a.ome.tif", ([PIXELS], {"PhysicalSizeX": 1}))
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(ZooError, match="damaged"):
        Slide(path)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("tag", ["RGB", "YBR_FULL_422"])
@pytest.mark.parametrize("coding", [{"keep_rgb": True}, {"subsampling": 0}, {"subsampling": 2}])
def test_dicom_has_its_true_colours_whatever_the_tag(tmp_path, tag, coding, sparse):
    for factor in (1, 2):
        level, path = reduced(PIXELS, factor), tmp_path / f"{factor}.dcm"
        write_dicom(path, level, "1.2.3", factor, tag=tag, sparse=sparse, **coding)
    assert_close(read_square(path), SQUARE)
    assert_close(read_square(path, downsample=2), reduced(PIXELS[96:352, 192:448], 2))
    assert mpp_of(path) == 1


@pytest.mark.parametrize(("tag", "coding"), [(2, {"subsampling": 0}), (6, {"keep_rgb": True})])
def test_a_tiff_has_its_true_colours_whatever_the_tag(tmp_path, tag, coding):
    path, tiles = tmp_path / "a.tif", jpeg_tiles(PIXELS, 128, **coding)
    layout = {"shape": PIXELS.shape, "dtype": "uint8", "tile": (128, 128), "subsampling": (1, 1)}
    tifffile.imwrite(path, tiles, compression="jpeg", metadata=None, **layout)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["PhotometricInterpretation"].overwrite(tag)
    assert_close(read_square(path), SQUARE)


@pytest.mark.parametrize(("size", "unit"), [(0.5, "µm"), (500, "nm"), (0.0005, "mm")])
def test_omes_pixel_size_comes_before_the_tiffs_and_the_flag(tmp_path, size, unit):
    sizes = {f"PhysicalSize{a}{k}": v for a in "XY" for k, v in (("", size), ("Unit", unit))}
    path = write_ome(tmp_path / "a.ome.tif", ([PIXELS], sizes), resolution=(25_400, 25_400))
    assert mpp_of(path, fallback=0.25) == pytest.approx(0.5)


@pytest.mark.parametrize("compression", ["zlib", "jpeg", "jpeg2000", 33003, 33005, "zstd"])
@pytest.mark.parametrize("layout", ["interleaved", "samples", "channels", "strips"])
def test_an_ome_pyramid_reads_alike_in_any_layout(tmp_path, compression, layout):
    levels = [reduced(PIXELS, factor) for factor in (1, 2, 4)]
    options, metadata = {"photometric": "rgb", "compression": compression}, {}
    if layout != "interleaved":
        levels = [np.moveaxis(level, 2, 0) for level in levels]
    if layout == "samples":
        options["planarconfig"] = "separate"
    elif layout != "interleaved":
        options["photometric"], metadata["axes"] = "minisblack", "CYX"
    tile = None if layout == "strips" else (128, 128)
    path = write_ome(tmp_path / "a.ome.tif", (levels, metadata), tile=tile, **options)
    assert downsamples(path) == [1, 2, 4]
    assert_close(read_square(path), SQUARE)
    assert_close(read_square(path, downsample=4), reduced(PIXELS[96:352, 192:448], 4))


def test_a_plain_tiff_may_have_subifds_and_jpeg_2000(tmp_path):
    options = {"tile": (128, 128), "compression": "jpeg2000", "metadata": None}
    with tifffile.TiffWriter(path := tmp_path / "a.btf", bigtiff=True) as tiff:
        tiff.write(PIXELS, subifds=1, resolution=(2e4, 2e4), resolutionunit=3, **options)
        tiff.write(reduced(PIXELS, 2), subfiletype=1, **options)
    assert (downsamples(path), mpp_of(path)) == ([1, 2], 0.5)
    assert_close(read_square(path), SQUARE)


@pytest.mark.parametrize(
    "channels", [{"Name": ["Blue", "Green", "Red"]}, {"Color": [65535, 16711935, -16776961]}]
)
def test_planes_are_put_in_order(tmp_path, channels):
    image = [PLANES[::-1]], {"axes": "CYX", "Channel": channels}
    path = write_ome(tmp_path / "a.ome.tif", image, photometric="minisblack")
    np.testing.assert_array_equal(read_square(path), SQUARE)


def test_sixteen_bits_and_the_first_focal_plane(tmp_path, caplog):
    stack = np.stack([PIXELS, PIXELS[::-1]]).astype(np.uint16) * 257
    path = write_ome(tmp_path / "a.ome.tif", ([stack], {"axes": "ZYXS"}), photometric="rgb")
    np.testing.assert_array_equal(read_square(path), SQUARE)
    assert "several focal planes" in caplog.text


def test_the_label_and_the_macro_are_not_the_slide(tmp_path, caplog):
    label = [glass((64, 64))], {"Name": "label"}
    macro = [glass((400, 900))], {"Name": "macro image", "PhysicalSizeX": 9}
    scan = [PIXELS], {"Name": "macrophages", "PhysicalSizeX": 0.5}
    path = write_ome(tmp_path / "a.ome.tif", label, macro, scan)
    np.testing.assert_array_equal(read_square(path), SQUARE)
    assert mpp_of(path) == 0.5 and not caplog.text
    write_ome(path, ([PIXELS[:300, :300]], {"Name": "second", "PhysicalSizeX": 0.5}), scan)
    np.testing.assert_array_equal(read_square(path), SQUARE)
    [outcome] = zoo.extract(path, out=tmp_path / "out", encoder="colour", tile_size=32)
    assert outcome.status == "failed" and not list(tmp_path.glob("out/*.h5"))
    assert "several scanned areas (series 0, 'second', series 1, 'macrophages')" in outcome.message


@pytest.mark.parametrize(
    ("planes", "channels", "named"),
    [
        (PLANES, {"Name": ["DAPI", "FITC", "Cy5"]}, "DAPI, FITC, Cy5"),
        (PLANES, {"ExcitationWavelength": [405, 488, 640]}, ""),
        (PLANES[:2], {"Name": ["CD3", "CD8"]}, "CD3, CD8"),
        (PLANES[:1], {"Name": ["Hoechst"]}, "Hoechst"),
        (255 - PLANES, {}, ""),
        ((255 - PLANES).astype(np.uint16) * 16, {"Name": ["Red", "Green", "Blue"]}, ""),
    ],
)
def test_fluorescence_is_refused_by_name(tmp_path, planes, channels, named):
    image = [planes], {"axes": "CYX", "Channel": channels}
    with pytest.raises(ZooError, match=f"a.ome.tif is a fluorescence image.*{named}"):
        Slide(write_ome(tmp_path / "a.ome.tif", image, photometric="minisblack"))


def test_a_fluorescence_qptiff_is_refused_by_name(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as tiff:
        for plane, dye in zip(PLANES, ["DAPI", "Opal 520", "Opal 690"], strict=True):
            tiff.write(plane, tile=(128, 128), description=f"<Name>{dye}</Name>", metadata=None)
    with pytest.raises(ZooError, match=r"fluorescence image \(DAPI, Opal 520"):
        Slide(tmp_path / "a.qptiff")


def test_a_mirax_file_without_its_folder_is_no_slide(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.mrxs", "JPEG")
    with pytest.raises(ZooError, match=r"a\.mrxs is only a thumbnail.*Copy that folder"):
        plan_of(tmp_path / "a.mrxs", 1)


def test_a_magnification_suggests_a_resolution_and_is_not_used(tmp_path):
    with pytest.raises(ZooError, match=r"40x, which suggests --slide-mpp 0\.25"):
        mpp_of(write_levels(tmp_path / "a.svs", [PIXELS], description=APERIO))

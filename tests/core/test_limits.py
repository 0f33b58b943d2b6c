"""An input over a limit is refused before any memory or time is spent on it."""

import dataclasses
import gzip
import struct

import h5py
import nibabel
import numpy as np
import openpyxl
import pydicom
import pytest
import tifffile
from PIL import Image

import zoo
from tests.support.tissue import marked_slide, plan_of
from zoo import ZooError
from zoo.core import limits
from zoo.core.settings.recipes import parse_yaml, read_yaml
from zoo.core.tables.table import read_table
from zoo.images.reading import read_image
from zoo.slides.features.bags import make_bag, read_bag
from zoo.slides.reading.slide import Slide

LIMITS = {name: value for name, value in vars(limits).items() if isinstance(value, limits.Limit)}


def refused(limit):
    return pytest.raises(ZooError, match=f"over the limit of {limit.most:,} {limit.unit}")


@pytest.fixture
def lower(monkeypatch):
    def lower(name, most):
        monkeypatch.setattr(limits, name, limit := dataclasses.replace(LIMITS[name], most=most))
        return limit

    return lower


def claiming(path, side, **options):
    """A small TIFF whose header says that it is huge."""
    tifffile.imwrite(path, np.zeros((16, 16, 3), np.uint8), metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip", "TileWidth", "TileLength"):
            if name in tiff.pages.first.tags:
                tiff.pages.first.tags[name].overwrite(side, dtype="I")
    return path


def test_the_manual_states_every_limit(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "limits.md").read_text(encoding="utf-8")
    assert [name for name, limit in LIMITS.items() if f" {limit.most:,} " not in page] == []


def test_a_slides_pixels(tmp_path):
    with refused(limits.SLIDE_PIXELS):
        Slide(claiming(tmp_path / "a.tif", 2**20, tile=(16, 16)))
    with refused(limits.UNTILED_PIXELS):
        Slide(claiming(tmp_path / "b.tif", 2**17))


def test_a_pictures_pixels_whoever_reads_it(tmp_path):
    assert limits.IMAGE_PIXELS.most == 2 * Image.MAX_IMAGE_PIXELS
    Image.new("RGB", (8, 8)).save(path := tmp_path / "a.jpg")
    size = b"\x08" + struct.pack(">HH", 8, 8) + b"\x03"
    path.write_bytes(path.read_bytes().replace(size, b"\x08\x40\0\x40\0\x03"))
    for read in (Slide, read_image, lambda file: zoo.score(file, file)):
        with pytest.raises(ZooError, match=r"a\.jpg.*limit of 178,?956,?970 pixels"):
            read(path)


def test_a_dicoms_pixels(tmp_path):
    dataset = pydicom.Dataset()
    dataset.update({"Rows": 60_000, "Columns": 60_000, "BitsAllocated": 8, "PixelData": b"\0\0"})
    dataset.save_as(tmp_path / "a.dcm", implicit_vr=True)
    with refused(limits.IMAGE_PIXELS):
        read_image(tmp_path / "a.dcm")


def test_a_masks_voxels(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    for mask in (tmp_path / "a.nii", np.broadcast_to(True, (3000, 3000, 3000))):
        with refused(limits.MASK_VOXELS):
            zoo.score(mask, mask)


def test_too_fine_a_grid_is_refused_before_a_pixel_is_read(tmp_path, lower):
    with refused(limits.GRID_TILES):
        plan_of(claiming(tmp_path / "a.tif", 2**17, tile=(16, 16)), 0.5, tile_size=16)
    path = marked_slide(tmp_path / "b.tif", 1, (64, 64), None)
    lower("BAG_TILES", 16)
    assert len(plan_of(path, 1, mpp=1, tile_size=16).coords) == 16
    with refused(lower("BAG_TILES", 15)):
        plan_of(path, 1, mpp=1, tile_size=16)


@pytest.mark.parametrize("name", ["features", "feats", "coords"])
@pytest.mark.parametrize(
    ("shape", "limit"), [((10**9, 1024), limits.BAG_TILES), ((10, 10**11), limits.BAG_NUMBERS)]
)
def test_a_feature_file_is_refused_by_its_header(tmp_path, name, shape, limit):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(name, shape, "f4", chunks=(8, 8))
    with refused(limit):
        read_bag(tmp_path / "a.h5")


def test_an_array_and_its_file(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "f2", (2_000_001, 1))
    with refused(limits.BAG_TILES):
        read_bag(tmp_path / "a.npy")
    with refused(limits.BAG_TILES):
        make_bag(np.broadcast_to(1.0, (10**9, 1024)), None, "The array")


def test_a_tables_bytes_rows_and_cells(tmp_path, lower):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.TEXT_BYTES.most + 1)
    with refused(limits.TEXT_BYTES):
        read_table(tmp_path / "huge.csv")
    (tmp_path / "wide.csv").write_text("a," * 20_000 + "\n1" * 20_000)
    with refused(limits.TABLE_CELLS):
        read_table(tmp_path / "wide.csv")
    (tmp_path / "long.csv").write_text("a" + "\n1" * 9)
    lower("TABLE_ROWS", 10)
    assert len(read_table(tmp_path / "long.csv").rows) == 9
    with refused(lower("TABLE_ROWS", 9)):
        read_table(tmp_path / "long.csv")


def test_a_workbook_with_a_stray_cell_in_its_far_corner(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "slide_id", "x"
    book.save(tmp_path / "a.xlsx")
    with refused(limits.TABLE_CELLS):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.slow
def test_gzip_is_judged_by_what_it_unpacks_to(tmp_path):
    (tmp_path / "a.yaml.gz").write_bytes(gzip.compress(b"#" * limits.YAML_BYTES.most))
    assert read_yaml(tmp_path / "a.yaml.gz") == {}
    (tmp_path / "a.yaml.gz").write_bytes(gzip.compress(b"#" * (limits.YAML_BYTES.most + 1)))
    with refused(limits.YAML_BYTES):
        read_yaml(tmp_path / "a.yaml.gz")


def chain(link, count):
    return "k0: &k0 [x]\n" + "".join(
        f"k{n}: &k{n} {link.replace('@', f'*k{n - 1}')}\n" for n in range(1, count)
    )


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a: " + "[" * 100_000, limits.YAML_DEPTH),
        ("a: " + "[" * 32 + "]" * 32, limits.YAML_DEPTH),
        ("".join(" " * n + "a:\n" for n in range(40)), limits.YAML_DEPTH),
        ("a: &a [*a]", limits.YAML_DEPTH),
        ("train: &a {<<: *a}", limits.YAML_DEPTH),
        (chain("[@]", 500), limits.YAML_DEPTH),
        (chain("[@, @, @, @, @, @, @, @, @]", 12), limits.YAML_VALUES),
    ],
    ids=["brackets", "one too deep", "indents", "circular", "circular merge", "chain", "laughs"],
)
def test_a_recipes_nesting(tmp_path, cli, text, limit):
    (tmp_path / "a.yaml").write_text(text)
    result = cli("train", tmp_path / "a.yaml", "--out", tmp_path / "run")
    assert result.status == 2 and f"{limit.most:,} {limit.unit}" in " ".join(result.err.split())


def test_ordinary_aliases_and_the_deepest_nesting_are_read():
    assert parse_yaml("a: &a {x: [1]}\nb: {<<: *a, y: 2}", "")["b"] == {"x": ["1"], "y": "2"}
    assert str(parse_yaml("[" * 32 + "]" * 32, "")).count("[") == 32


@pytest.mark.parametrize("setting", ["a." * 5000 + "a=1", "train=" + "[" * 5000])
def test_a_flags_nesting(tmp_path, cli, setting):
    result = cli("train", "--set", setting, "--out", tmp_path / "run")
    assert result.status == 2 and "levels of nesting" in " ".join(result.err.split())


def test_a_models_config_of_endless_brackets(tmp_path):
    (tmp_path / "config.json").write_text("[" * 100_000)
    with pytest.raises(ZooError, match="not valid JSON"):
        zoo.load(tmp_path)

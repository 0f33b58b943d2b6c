"""Finding files, and matching a table's cells to them, as every family does."""

from pathlib import Path

import pytest

from zoo import ZooError
from zoo.core.folders.finding import files_under
from zoo.core.tables.matching import EXTENSIONS, Matcher
from zoo.images.finding import find_images
from zoo.images.reading import IMAGE_SUFFIXES
from zoo.masks.reading.pairing import find_masks
from zoo.slides.sources import INPUT_SUFFIXES, SLIDE_SUFFIXES, find_sources
from zoo.tiles.data.files import list_tiles

FINDERS = {
    "any": files_under,
    "slides": lambda root: [source.path for source in find_sources(root, SLIDE_SUFFIXES)],
    "images": lambda root: find_images([root]),
    "tiles": lambda root: [file.path for file in list_tiles(root).values()],
    "masks": find_masks,
}


@pytest.mark.parametrize("kind", FINDERS)
def test_every_kind_of_file_is_found_once_through_links_and_never_hidden(tmp_path, kind):
    root = tmp_path / "root"
    for name in ("z/b", "z/._b", ".cache/c", "__MACOSX/d", "../elsewhere/e"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.png").touch()
    for link, target in {"best": "z", "far": "../elsewhere", "z/up": "../.."}.items():
        (root / link).symlink_to(target)
    assert list(FINDERS[kind](root)) == [root / "far/e.png", root / "z/b.png"]


def test_every_readers_extension_is_known():
    assert EXTENSIONS.issuperset([*INPUT_SUFFIXES, *IMAGE_SUFFIXES])


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("a.1", "a.1"),
        ("D:\\scans\\A.1.ome.TIF", "a.1"),
        ("a", None),
        ("7.0", "007"),
        ("7", None),
        ("u\u0308.svs", "\xfc"),
        ("x.png", "left/x"),
        ("data/right/y.nii.gz", "right/y"),
        ("right/x", None),
        ("", None),
    ],
)
def test_a_cell_is_matched_however_it_spells_the_file(cell, name):
    assert Matcher(["a.1", "007", "\xfc", "left/x", "left/y", "right/y"]).find(cell) == name


def test_a_cell_that_could_mean_two_files_is_refused():
    with pytest.raises(ZooError, match="'y' could be any of left/y, right/y"):
        Matcher(["left/y", "right/y"]).find("y")


def test_a_row_of_another_case_or_folder_does_not_take_a_file():
    assert Matcher(["a1", "b1"]).find_all(["A1", "a1", "B1"]) == {"a1": "a1", "B1": "b1"}
    site = Matcher(["01", "02"], Path("/data/siteA"))
    assert site.find_all(["siteA/01.png", "siteB/01.png", "siteB/02.png"]) == {"siteA/01.png": "01"}

"""Which files in a folder are slides, and their ids."""

import pytest

import zoo
from tests.support.slide_files import reduced, section, write_dicom, write_ome
from zoo.slides.sources import SLIDE_SUFFIXES, bare_id, find_sources

SETTINGS = {"encoder": "colour", "mpp": 1, "tile_size": 64}


def ids(*inputs):
    return [source.slide_id for source in find_sources(inputs, SLIDE_SUFFIXES)]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def write_series(folder, series, prefix=""):
    return [
        write_dicom(folder / f"{prefix}{factor}.dcm", reduced(section(), factor), series, factor)
        for factor in (1, 2)
    ]


def test_more_suffixes_are_slides_and_ome_is_no_part_of_an_id(tmp_path):
    touch(tmp_path, "a.qptiff", "b.btf", "c.1.ome.tif", "d.OME.TIFF", "e.ome.btf", "home.tif")
    assert ids(tmp_path) == ["a", "b", "c.1", "d", "e", "home"]
    (tmp_path / "slides.csv").write_text("path\nc.1.ome.tif\n")
    assert ids(tmp_path / "slides.csv") == ids(tmp_path / "c.1.ome.tif") == ["c.1"]
    assert {bare_id(text) for text in ("c.1", "c.1.ome", "x/c.1.ome.tif", "c.1.ome.h5")} == {"c.1"}


def test_the_parts_of_a_slide_are_no_slides(tmp_path):
    touch(tmp_path, "a.jpg", "a(1,0).jpg", "a_map.jpg", "a_macro.jpg", "b.jpg", "c.mrxs", "c/1.jpg")
    (tmp_path / "a.vms").write_text(
        "[Virtual Microscope Specimen]\r\nImageFile=a.jpg\r\nImageFile(1,0)=a(1,0).jpg\r\n"
        "MapFile=a_map.jpg\r\nMacroImage=a_macro.jpg\r\n"
    )
    assert ids(tmp_path) == ["a", "b", "c"]


def test_masks_of_slides_are_passed_over_with_a_note(tmp_path, caplog):
    masks = ["a_mask.tif", "a-Mask.png", "b_tumor_mask.tif", "masks/b_mask.tiff"]
    touch(tmp_path, "a.tif", "b.ome.tif", "c_mask.tif", "damask.tif", *masks)
    assert ids(tmp_path) == ["a", "b", "c_mask", "damask"]
    assert "masks of other slides (4)" in caplog.text
    (tmp_path / "slides.csv").write_text("path\na.tif\na_mask.tif\n")
    assert ids(tmp_path / "slides.csv") == ["a", "a_mask"]
    assert ids(tmp_path / "a_mask.tif") == ["a_mask"]


def test_links_that_go_round_in_a_circle_end(tmp_path):
    touch(tmp_path, "one/a.svs", "two/b.svs")
    (tmp_path / "one" / "next").symlink_to(tmp_path / "two")
    (tmp_path / "two" / "next").symlink_to(tmp_path / "one")
    (tmp_path / "two" / "itself.svs").symlink_to("itself.svs")
    assert ids(tmp_path) == ids(tmp_path / "one") == ["a", "b", "itself"]


def test_a_dicom_series_is_one_slide(tmp_path):
    files = write_series(tmp_path / "first", "1.1")
    write_series(tmp_path / "second", "1.2")
    write_series(tmp_path / "shared", "1.3", "a")
    write_series(tmp_path / "shared", "1.4", "b")
    touch(tmp_path, "shared/broken.dcm")
    assert ids(tmp_path) == ["first", "second", "a1", "b1", "broken"]
    assert (ids(*files), ids(files[1])) == (["first"], ["2"])
    (tmp_path / "slides.csv").write_text("path,slide_id\nfirst/1.dcm,x\nfirst/2.dcm,x\n")
    assert ids(tmp_path / "slides.csv") == ["x"]
    [outcome] = zoo.extract(tmp_path / "first", out=tmp_path / "out", **SETTINGS)
    assert (outcome.path.name, outcome.tiles) == ("first.h5", 9)


@pytest.mark.parametrize("former", ["a.ome", "1"])
def test_features_under_a_slides_former_id_are_not_made_again(tmp_path, former):
    slides, out = tmp_path / "a", tmp_path / "out"
    if former == "1":
        write_series(slides, "1.1")
    else:
        slides.mkdir()
        write_ome(slides / "a.ome.tif", ([section()], {"PhysicalSizeX": 1}))
    zoo.extract(slides, out=out, **SETTINGS)
    (out / "a.h5").rename(out / f"{former}.h5")
    [outcome] = zoo.extract(slides, out=out, **SETTINGS)
    assert (outcome.status, list(out.glob("*.h5"))) == ("skipped", [out / f"{former}.h5"])

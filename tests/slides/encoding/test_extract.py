import json
import shutil

import h5py
import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image, ImageCms
from scipy.spatial.distance import cosine

import zoo
from tests.support.tissue import MARKER, glass, marked_slide, texture
from zoo.demo.drawing import write_pyramid
from zoo.slides.features.bags import read_bag
from zoo.slides.reading.slide import Slide

SETTINGS = {"encoder": "colour", "mpp": 1, "tile_size": 32}
FLAGS = ["--encoder", "colour", "--mpp", 1, "--tile-size", 32, "--json"]


@pytest.fixture
def slide(tmp_path):
    return marked_slide(tmp_path / "slides" / "a.tif", 0.5, (96, 64), (64, 32))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def statuses(result):
    return {outcome["slide_id"]: outcome["status"] for outcome in result.json}


def test_the_file_is_as_clam_reads_it(slide, out):
    zoo.extract(slide, out=out, **SETTINGS)
    assert sorted(path.name for path in out.iterdir()) == ["a.h5", "a.tissue.png", "quality.csv"]
    with h5py.File(out / "a.h5") as file:
        assert file["coords"][()].tolist() == [[x, y] for y in (0, 64) for x in (0, 64, 128)]
        assert (file["coords"].attrs["patch_size"], file["coords"].attrs["patch_level"]) == (64, 0)
        assert (file["features"].shape, file["features"].dtype) == ((6, 6), np.float32)
        np.testing.assert_allclose(file["features"][5, :3] * 255, MARKER, atol=0.01)


@pytest.mark.draws
def test_broken_and_blank_slides_do_not_stop_the_others(slide, out, cli):
    folder = slide.parent
    (folder / "0-cut.tif").write_bytes(slide.read_bytes()[:600])
    write_pyramid(folder / "1-blank.tif", glass((256, 256)), 1)
    marked_slide(folder / "2-bare.tif", 1, (64, 64), None, state_mpp=False)
    result = cli("extract", folder, "--out", out, *FLAGS)
    expected = {"0-cut": "failed", "1-blank": "no tissue", "2-bare": "failed", "a": "done"}
    assert (result.status, statuses(result)) == (1, expected)
    assert Image.open(out / "1-blank.tissue.png").width > 500

    (folder / "0-cut.tif").unlink()
    result = cli("extract", folder, "--out", out, *FLAGS, "--slide-mpp", 1)
    expected = {"1-blank": "no tissue", "2-bare": "done", "a": "skipped"}
    assert (result.status, statuses(result)) == (0, expected)


def test_a_failure_part_way_leaves_no_feature_file(slide, out, monkeypatch):
    def fail(self, slide, plan):
        yield np.zeros((1, 6))
        raise MemoryError

    monkeypatch.setattr("zoo.slides.encoding.tile_encoder.TileEncoder.encode_slide", fail)
    [outcome] = zoo.extract(slide, out=out, **SETTINGS)
    assert outcome.status == "failed" and "MemoryError" in outcome.message
    assert [path.name for path in out.iterdir()] == ["a.tissue.png"]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"tile_size": 16}, "tile_size: 32 there, 16 now"),
        ({"mpp": 2}, "mpp: 1.0 there, 2.0 now"),
        ({"tissue": "all"}, "tissue: texture there, all now"),
        ({"encoder_options": {"gain": 2}}, "weights_sha256"),
    ],
)
@pytest.mark.draws
def test_other_settings_are_noticed_and_nothing_is_lost(slide, out, change, shown):
    zoo.extract(slide, out=out, **SETTINGS)
    before = (out / "a.h5").read_bytes()
    with pytest.raises(zoo.ZooError, match=shown):
        zoo.extract(slide, out=out, **SETTINGS | change)
    assert (out / "a.h5").read_bytes() == before
    assert zoo.extract(slide, out=out, overwrite=True, **SETTINGS | change)[0].status == "done"
    assert (out / "a.h5").read_bytes() != before


def test_a_copy_is_skipped_but_another_slide_or_resolution_is_noticed(tmp_path, out):
    def extract(path, slide_mpp):
        return zoo.extract(path, out=out, slide_mpp=slide_mpp, **SETTINGS)[0]

    first = marked_slide(tmp_path / "one" / "a.tif", 1, (64, 64), None, state_mpp=False)
    other = marked_slide(tmp_path / "two" / "a.tif", 1, (64, 64), (0, 0), state_mpp=False)
    extract(first, 1)
    shutil.copy(first, tmp_path)
    assert extract(tmp_path / "a.tif", 1).status == "skipped"
    assert "another file with the same id" in extract(other, 1).message
    assert "1 µm a pixel, not 0.5" in extract(first, 0.5).message


def test_another_tools_features_are_not_overwritten(slide, out):
    out.mkdir()
    with h5py.File(out / "a.h5", "w") as file:
        file["features"] = np.ones((3, 4))
    with pytest.raises(zoo.ZooError, match="zoo did not make"):
        zoo.extract(slide, out=out, **SETTINGS)


def as_first_released(tiling):
    assert tiling["tissue"] == "colour"
    return {key: tiling[key] for key in ("mpp", "tile_size", "min_tissue")} | {"tissue": "auto"}


def rule_of(file):
    return read_bag(file).record.preprocessing.tiling.tissue


def test_a_released_extraction_goes_on_once_its_rule_is_named(slide, out):
    zoo.extract(slide, out=out, tissue="colour", **SETTINGS)
    with h5py.File(out / "a.h5", "r+") as file:
        record = json.loads(file.attrs["zoo"]) | {"format_version": 1}
        record["preprocessing"]["tiling"] = as_first_released(record["preprocessing"]["tiling"])
        file.attrs["zoo"] = json.dumps(record)
    other = shutil.copy(slide, slide.with_name("b.tif"))
    with pytest.raises(zoo.ZooError, match=r"colour there, texture now\n.*extract --tissue colour"):
        zoo.extract(other, out=out, **SETTINGS)
    outcomes = zoo.extract(slide.parent, out=out, tissue="colour", **SETTINGS)
    assert [outcome.status for outcome in outcomes] == ["skipped", "done"]
    assert [rule_of(outcome.path) for outcome in outcomes] == ["colour"] * 2
    zoo.extract(slide.parent, out=out, overwrite=True, **SETTINGS)
    assert [rule_of(outcome.path) for outcome in outcomes] == ["texture"] * 2


@pytest.mark.slow
def test_a_released_run_goes_on_with_its_rule_even_without_its_features(cohort, out):
    tiling = {"mpp": 1, "tile_size": 32}
    settings = {"slides": cohort / "slides", "labels": cohort / "labels.csv", "encoder": "colour"}
    settings |= {"aggregator": "mean", "train": {"epochs": 1}, "device": "cpu", "out": out}
    zoo.train(**settings, tiling=tiling | {"tissue": "colour"})
    recipe = yaml.safe_load((out / "recipe.yaml").read_text())
    recipe |= {"format_version": 1, "tiling": as_first_released(recipe["tiling"])}
    (out / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    for _ in ("as released", "as rewritten"):
        shutil.rmtree(out / "features")
        assert zoo.train(**settings, tiling=tiling).model.preprocessing.tiling.tissue == "colour"


def test_the_shipped_models_keep_their_rule():
    assert zoo.load("abmil-camelyon16.pcam", device="cpu").preprocessing.tiling.tissue == "colour"


def test_a_doubt_is_in_the_outcome(tmp_path, out, caplog):
    write_pyramid(tmp_path / "a.tif", texture((512, 512), grain=2), 8, downsamples=(1,))
    [outcome] = zoo.extract(tmp_path / "a.tif", out=out, encoder="colour", mpp=8, tile_size=128)
    assert outcome.status == "done" and "Nearly all" in outcome.message
    assert caplog.text.count("Nearly all") == 1


@pytest.mark.parametrize("layout", [{"tile": (32, 32), "metadata": None}, {"ome": True}])
def test_an_icc_profile_is_applied_on_request_and_recorded(tmp_path, cli, layout):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    pixels = np.full((32, 32, 3), (200, 100, 50), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, iccprofile=swapped, **layout)
    flags = [tmp_path / "a.tif", *FLAGS, "--slide-mpp", 1, "--tissue", "all", "--out"]
    for extra, colour in (([], (200, 100, 50)), (["--icc"], (50, 100, 200))):
        out = tmp_path / str(len(extra))
        assert cli("extract", *flags, out, *extra).status == 0
        bag = read_bag(out / "a.h5")
        np.testing.assert_allclose(bag.features[0, :3] * 255, colour, atol=1.5)
        assert bag.record.preprocessing.tiling.icc == bool(extra)
    assert "icc: True there, False now" in cli("extract", *flags, out).err


@pytest.mark.realdata
def test_bfloat16_keeps_resnet50s_features_of_real_tissue(data):
    with Slide(data / "slides" / "CMU-1-Small-Region.svs") as slide:
        tiles = np.stack([slide.read(1000, y, 192, 96) for y in range(700, 2500, 192)])
    exact, quick = (
        zoo.load("transmil-camelyon16.pcam", device="cpu", precision=precision).encode_tiles(tiles)
        for precision in ("float32", "bfloat16")
    )
    assert 0 < max(cosine(*pair) for pair in zip(exact, quick, strict=True)) < 1e-4


@pytest.mark.realdata
def test_real_slides_of_each_kind(data, out):
    slides = [path for path in (data / "slides").iterdir() if path.is_file()]
    extracted = zoo.extract(slides, out=out, encoder="colour")
    outcomes = {outcome.slide_id: outcome for outcome in extracted}
    assert 30 <= outcomes["CMU-1-Small-Region"].tiles <= 50  # of 88
    assert "no resolution" in outcomes["tcga-cr-7395-01a-01-ts1"].message
    assert "implausible" in outcomes["panimg_valid_tiff"].message

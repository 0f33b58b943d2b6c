"""Blur and ink are measured and reported, and a slide that is mostly unusable is withheld."""

import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import zoo
from tests.support.results import read_csv
from tests.support.tissue import glass, plan_of, texture
from zoo.demo.drawing import write_pyramid
from zoo.mil.model import SlideModel
from zoo.mil.slide_profile import SlideProfile, is_unusable
from zoo.slides.records import SlideQuality
from zoo.slides.tissue import quality
from zoo.viewer.cohort import Cohort

INKS = {"green": (20, 130, 60), "blue": (20, 40, 180), "black": (10, 10, 10)}


def tissue(blurred=0.0, shape=(256, 640)):
    """At 1 µm a pixel, with this share of its width blurred."""
    pixels, width = texture(shape, grain=4), round(blurred * shape[1])
    pixels[:, :width] = gaussian_filter(pixels, (3, 3, 0))[:, :width]
    return pixels


def slide_of(path, pixels, mpp=1):
    write_pyramid(path, pixels, mpp, downsamples=(1,), compression="zlib")
    return path


def measured(tmp_path, pixels, mpp=1, **tiling):
    path = slide_of(tmp_path / "a.tif", pixels, mpp)
    return plan_of(path, mpp, **{"mpp": mpp, "tile_size": 32} | tiling).quality.figures


@pytest.fixture
def trusting(marker_model):
    """It has no check of its features, so only quality can make a slide unfamiliar."""
    config = marker_model.config.model_copy(update={"familiarity": None})
    return SlideModel(config, marker_model.networks, device="cpu")


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_the_blurred_share_is_measured_whatever_the_tiles(tmp_path, share):
    figures = measured(tmp_path, tissue(share))
    assert figures.blurred_share == pytest.approx(share, abs=0.02) and not figures.marked_share
    assert figures.tissue_mm2 == pytest.approx(0.256 * 0.64, rel=0.02)
    assert measured(tmp_path, tissue(share), mpp=1, tile_size=128) == figures


def test_a_large_slide_is_judged_by_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(quality, "MOST_JUDGED", 25)
    figures = measured(tmp_path, tissue(0.4, (640, 1280)))
    assert figures.blurred_share == pytest.approx(0.4, abs=0.08)


def test_glass_is_not_blurred_even_if_it_is_kept(tmp_path):
    pixels = np.concatenate([gaussian_filter(glass((512, 640)), (3, 3, 0)), tissue()])
    assert measured(tmp_path, pixels, tissue="all").blurred_share == 0


@pytest.mark.parametrize("ink", INKS)
def test_ink_counts_where_it_covers_tissue(tmp_path, ink):
    def stroked(rows):
        pixels = glass((400, 400))
        pixels[100:300, 100:300] = texture((200, 200), grain=2)
        pixels[rows] = 0.25 * pixels[rows] + 0.75 * np.array(INKS[ink])
        return measured(tmp_path, pixels, mpp=4).marked_share

    assert 0.22 < stroked(slice(170, 230)) < 0.33  # of 0.3, less the ends that cannot be known
    assert stroked(slice(10, 70)) == 0


def test_tissue_that_shows_through_a_stroke_along_its_edge_counts(tmp_path):
    pixels = glass((400, 400))
    pixels[100:300, 100:300] = texture((200, 200), grain=2)
    pixels[:, 60:160] = pixels[:, 60:160] * (0.16, 0.63, 0.35)
    figures = measured(tmp_path, pixels, mpp=4)
    assert figures.marked_share == pytest.approx(0.3, abs=0.03)
    assert figures.tissue_mm2 == pytest.approx(0.8**2, rel=0.05)


def test_the_table_of_several_models_has_the_note_too(trusting, tmp_path):
    models = [tmp_path / name for name in "ab"]
    for folder in models:
        trusting.save(folder)
    table = zoo.predict(models, slide_of(tmp_path / "a.tif", tissue(0.4)), out=tmp_path / "o").table
    assert (table.columns[-1], table.rows[0][-1]) == ("Note", "40% blurred")


def test_a_partly_blurred_slide_is_answered_and_says_so(cli, trusting, tmp_path):
    trusting.save(tmp_path / "model")
    files = [slide_of(tmp_path / f"{n}.tif", tissue(s)) for n, s in (("sharp", 0), ("soft", 0.4))]
    finished = cli("predict", tmp_path / "model", *files, "--out", (out := tmp_path / "out"))
    assert "40% blurred" in finished.out and "see well (1): soft (40% blurred)" in finished.err
    assert "20% blurred (more than the training slides, with 0% to 0%)" in finished.err
    sharp, soft = read_csv(out / "predictions.csv")
    assert (sharp["status"], sharp["message"], soft["status"]) == ("done", "", "done")
    rows = read_csv(out / "quality.csv")
    assert list(rows[0]) == ["slide_id", "tissue_mm2", "blurred_share", "marked_share"]
    assert [row.get("unusable") for row in Cohort([out]).listing(0)] == [None, 0.4]


def test_a_mostly_blurred_slide_is_withheld_and_so_are_its_features(trusting, tmp_path):
    slide = slide_of(tmp_path / "a.tif", tissue(0.8))
    [made] = zoo.extract(slide, out=tmp_path / "features", for_model=trusting)
    assert "80% blurred" in made.message
    for file in (slide, made.path):
        [row] = zoo.predict(trusting, file, out=(out := tmp_path / file.suffix[1:])).outcomes
        assert (row["status"], row["prediction"]) == ("unfamiliar", None)
        assert "Mostly unusable" in row["message"]
        assert read_csv(out / "quality.csv") == read_csv(tmp_path / "features" / "quality.csv")
    assert trusting.predict(made.path).label is None
    assert trusting.predict(made.path, answer_unfamiliar=True).label


def test_a_stain_that_looks_like_ink_passes_if_the_model_learned_from_it():
    stained = SlideQuality(tissue_mm2=1, blurred_share=0, marked_share=0.6)
    blurred = SlideQuality(tissue_mm2=1, blurred_share=0.4, marked_share=0.6)
    usual = SlideProfile.of([stained])
    assert is_unusable(stained, None) and not is_unusable(stained, usual)
    assert is_unusable(blurred, usual)


def test_the_summary_says_whether_a_batch_is_like_the_training_slides(run, cohort, tmp_path):
    [distance, profile] = zoo.predict(run.model, cohort / "features/001.h5", out=tmp_path).notes
    assert "is like the training slides" in distance and profile.count("(like the") == 3
    np.save(tmp_path / "odd.npy", np.full((4, 6), 9.0))
    [note] = zoo.predict(
        run.model, tmp_path / "odd.npy", out=tmp_path, assume_compatible=True
    ).notes
    assert "is unlike the training slides" in note and "Unfamiliar: 1 of 1" in note


def test_extraction_keeps_the_rows_of_other_slides_and_no_table_of_the_users(cohort, tmp_path):
    settings = {"out": tmp_path, "encoder": "colour", "mpp": 1, "tile_size": 32}
    for name in ("001", "000"):
        zoo.extract(cohort / "slides" / f"{name}.tif", **settings)
    assert [row["slide_id"] for row in read_csv(tmp_path / "quality.csv")] == ["000", "001"]
    (tmp_path / "quality.csv").write_text("slide_id,grade\n000,good\n")
    with pytest.raises(zoo.ZooError, match=r"quality\.csv is not a result"):
        zoo.extract(cohort / "slides" / "002.tif", **settings)


@pytest.mark.realdata
def test_sharp_real_tissue_has_no_faults(tmp_path):
    data = Path(os.environ["ZOO_DATA"])
    for file in sorted(data.glob("slides/*.svs")):
        assert plan_of(file, 0.5).quality.figures.unusable_share < 0.05
    with zipfile.ZipFile(data / "pcam" / "valid.zip") as patches:
        names = sorted(name for name in patches.namelist() if not name.endswith("/"))[::10][:64]
        tiles = np.stack([Image.open(io.BytesIO(patches.read(name))) for name in names])
    mosaic = tiles.reshape(8, 8, 96, 96, 3).swapaxes(1, 2).reshape(768, 768, 3)
    cells = np.linalg.norm(np.indices((768, 1536)) % 64 - 32, axis=0)[..., None] < 33
    fat = np.where(cells, (243, 241, 243), (215, 160, 200)).astype(np.uint8)
    for pixels in (mosaic, np.concatenate([mosaic, gaussian_filter(fat, (0.6, 0.6, 0))], axis=1)):
        assert measured(tmp_path, pixels, mpp=0.972).unusable_share < 0.05

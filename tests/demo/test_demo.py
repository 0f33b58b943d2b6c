import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation, label

from tests.support.results import read_csv
from zoo.demo import practice, walkthrough
from zoo.demo.drawing import draw_slide
from zoo.demo.fundus import draw_fundus
from zoo.demo.radiograph import draw_radiograph

pytestmark = pytest.mark.draws


def test_a_lesion_is_darker_than_the_tissue_around_it():
    pixels, lesion = draw_slide(np.random.default_rng(0), lesion=True)
    plain, nothing = draw_slide(np.random.default_rng(0), lesion=False)
    assert not nothing.any() and 0.02 < lesion.mean() < 0.1
    assert pixels[lesion].mean() < plain[lesion].mean() - 20


def test_the_drawn_vessels_are_one_dark_tree():
    pixels, vessels = draw_fundus(np.random.default_rng(0))
    beside = binary_dilation(vessels, iterations=3) & ~vessels
    assert pixels[vessels, 1].mean() < pixels[beside, 1].mean() - 10
    pieces, _ = label(vessels, np.ones((3, 3)))
    assert np.bincount(pieces[vessels]).max() > 0.98 * vessels.sum()


@pytest.mark.parametrize("finding", ["cardiomegaly", "effusion"])
def test_a_drawn_finding_hides_some_lung(finding):
    healthy = {"cardiomegaly": False, "effusion": False}
    plain, ill = (
        draw_radiograph(np.random.default_rng(0), **findings)
        for findings in (healthy, healthy | {finding: True})
    )
    assert (ill < 100).sum() < (plain < 100).sum() - 500


@pytest.mark.parametrize(("kind", "folder"), [("cohort", "slides"), ("features", "features")])
def test_a_practice_table_names_the_files_beside_it(kind, folder, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(practice, "_PATIENTS", 2)
    result = cli("demo", "--draw", kind, "--out", tmp_path)
    assert result.status == 0 and "drawn, not real" in result.out
    named = {row["slide_id"] for row in read_csv(tmp_path / "labels.csv")}
    assert named == {file.stem for file in (tmp_path / folder).iterdir()}


def test_practice_data_never_replace_a_users_files(cli, tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    result = cli("demo", "--draw", "cohort", "--out", tmp_path)
    assert result.status == 2 and "new or empty folder" in result.err
    assert (tmp_path / "labels.csv").read_text() == "mine"


@pytest.mark.slow
def test_the_demo_leaves_the_heatmap_of_a_held_out_slide(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(walkthrough, "_SLIDES", 8)
    monkeypatch.setattr(walkthrough, "_EPOCHS", 2)
    result = cli("demo", "--out", tmp_path)
    assert result.status == 0 and "drawn, not real" in result.out
    held_out = {
        row["slide_id"]
        for row in read_csv(tmp_path / "run" / "splits.csv")
        if row["role"] == "test"
    }
    assert any(f"held-out slide {name} " in result.out for name in held_out)
    assert Image.open(tmp_path / "heatmap.png").width > 1000
    assert result.out.splitlines()[-1] == f"zoo view {tmp_path / 'run'}"

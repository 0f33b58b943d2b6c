"""Several models in one call: a folder for each, one joined table, and no work done twice."""

import shutil
from collections import Counter

import pytest

import zoo
from tests.support.results import read_csv
from zoo.mil.model import SlideModel
from zoo.registry.build import build
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.reading.slide import Slide
from zoo.slides.tiling import plan
from zoo.viewer.cohort import Cohort


@pytest.fixture
def slides(cohort):
    return [cohort / "slides" / f"00{at}.tif" for at in range(2)]


@pytest.fixture
def calls(monkeypatch):
    """Counts how often slides are opened and read, and encoders are built."""
    counts = Counter()

    def count(owner, name, label):
        original = getattr(owner, name)

        def counted(*arguments, **keywords):
            counts[label] += 1
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, counted)

    count(Slide, "__init__", "opened")
    count(Slide, "overview", "surveyed")
    count(plan, "ahead", "read")
    count(TileEncoder, "__init__", "encoders")
    return counts


def variant(model, name, **changes):
    changes["card"] = model.config.card.model_copy(update={"name": name})
    return SlideModel(model.config.model_copy(update=changes), model.networks, device="cpu")


def test_each_model_has_the_folder_that_it_would_have_alone(
    cli, run, marker_model, slides, tmp_path, calls
):
    runs, out = [run.path, marker_model.folder.parent], tmp_path / "both"
    finished = cli("predict", ",".join(map(str, runs)), *slides, "--out", out)
    assert finished.status == 0 and calls == {"opened": 2, "surveyed": 2, "read": 2, "encoders": 1}
    joined = read_csv(out / "predictions.csv")
    assert [row["slide_id"] for row in joined] == ["000", "001"]
    for folder in runs:
        zoo.predict(folder, slides, out=(alone := tmp_path / folder.name))
        rows = read_csv(alone / "predictions.csv")
        assert read_csv(out / folder.name / "predictions.csv") == rows
        assert {file.name for file in alone.iterdir()} == {
            file.name for file in (out / folder.name).iterdir()
        }
        assert [row[f"{folder.name}:p_tumor"] for row in joined] == [row["p_tumor"] for row in rows]
    assert [one.name for one in Cohort([out]).models] == [folder.name for folder in runs]


def test_other_encoders_and_tilings_still_share_the_reading(marker_model, slides, tmp_path, calls):
    made = marker_model.preprocessing
    plugin = made.plugin.model_copy(update={"options": {"gain": 2.0}})
    doubled = made.model_copy(update={"plugin": plugin, "encoder": build("encoder", plugin).record})
    coarse = made.model_copy(update={"tiling": made.tiling.model_copy(update={"tile_size": 64})})
    models = [
        variant(marker_model, name, preprocessing=own)
        for name, own in {"plain": made, "doubled": doubled, "coarse": coarse}.items()
    ]
    result = zoo.predict(models, slides[1], out=tmp_path)
    assert calls == {"opened": 1, "surveyed": 1, "read": 2, "encoders": 3}
    for model, own in zip(models, result.by_model.values(), strict=True):
        assert own.outcomes[0]["probabilities"] == model.predict(slides[1]).probabilities


def test_a_patients_answer_stands_beside_each_slide(marker_model, cohort, tmp_path):
    files = [
        shutil.copy(cohort / "features" / f"00{at}.h5", tmp_path / f"TCGA-AA-0001-01Z-00-DX{at}.h5")
        for at in range(2)
    ]
    models = [variant(marker_model, "pooled", bag="patient"), variant(marker_model, "single")]
    table = zoo.predict(models, files, out=tmp_path / "out").predictions
    assert list(table["pooled:case_id"]) == ["TCGA-AA-0001"] * 2 and table["slide_id"].is_unique
    assert list(table["pooled:tiles"]) == [32, 32] and list(table["single:tiles"]) == [16, 16]


def test_a_model_that_is_given_twice_is_refused(run, slides, tmp_path):
    with pytest.raises(zoo.ZooError, match="is given twice"):
        zoo.predict([run.path, run.path / "model"], slides, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_features_for_a_model_give_its_answer(cli, run, slides, tmp_path):
    assert cli("extract", slides[1], "--for", run.path, "--out", tmp_path).status == 0
    of_features, of_slide = map(run.model.predict, (tmp_path / "001.h5", slides[1]))
    assert of_features.probabilities == of_slide.probabilities
    refused = cli("extract", slides[1], "--for", run.path, "--mpp", 2, "--out", tmp_path)
    assert refused.status == 2 and "Leave out --mpp" in refused.err

"""A call repeats no answer that still holds, reuses none that does not, and may be one of many."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import zoo
from tests.support.results import read_csv
from tests.support.tissue import marked_slide
from zoo.core.folders import fingerprints
from zoo.inference.driving.journal import JOURNAL
from zoo.inference.predict import Predicting
from zoo.mil.model import SlideModel


@pytest.fixture
def features(cohort, tmp_path):
    return [shutil.copy(cohort / "features" / f"00{at}.h5", tmp_path) for at in range(3)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_second_call_skips_what_is_answered_and_gives_the_same(marker_model, features, out):
    first = zoo.predict(marker_model, features[:2], out=out)
    tables = {name: read_csv(out / name) for name in ("predictions.csv", "regions.csv")}
    again = zoo.predict(marker_model, features[:2], out=out)
    assert (first.skipped, again.skipped) == ([], ["000", "001"])
    assert again.outcomes == first.outcomes and "still holds: 2" in again.table.method
    assert {name: read_csv(out / name) for name in tables} == tables
    assert zoo.predict(marker_model, features, out=out).skipped == ["000", "001"]


@pytest.mark.parametrize("change", ["input", "option", "picture", "model"])
def test_an_answer_is_made_again_when_what_decided_it_changes(marker_model, features, out, change):
    model, options = marker_model, {}
    zoo.predict(model, features[0], out=out)
    if change == "input":
        shutil.copy(features[1], features[0])
    elif change == "option":
        options = {"answer_unfamiliar": True}
    elif change == "picture":
        (out / "000.geojson").unlink()
    else:
        target = model.config.target.model_copy(update={"threshold": 0.123})
        model = SlideModel(model.config.model_copy(update={"target": target}), model.networks)
    result = zoo.predict(model, features[0], out=out, **options)
    assert not result.skipped and not result.failed and (out / "000.geojson").exists()


def test_a_change_between_a_large_files_samples_is_noticed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "_SAMPLES", 2)
    monkeypatch.setattr(fingerprints, "_SAMPLE_BYTES", 4)
    bag, file, rows = np.full((4, 6), 0.5, np.float32), tmp_path / "a.npy", []
    for value in (0.5, 0.9):
        bag[1, 1] = value
        np.save(file, bag)
        rows += zoo.predict(run.model, file, out=tmp_path / "out", assume_compatible=True).outcomes
    assert rows[0]["input_fingerprint"] == rows[1]["input_fingerprint"]
    assert rows[0]["p_tumor"] != rows[1]["p_tumor"]


def test_a_resolution_repeats_only_the_slides_that_it_decides(marker_model, tmp_path, out):
    stated = marked_slide(tmp_path / "stated.tif", 1, (64, 64), None)
    silent = marked_slide(tmp_path / "silent.tif", 1, (64, 64), (0, 0), state_mpp=False)
    assert zoo.predict(marker_model, [stated, silent], out=out).failed == ["silent"]
    for mpp, tiles in ((1, 4), (0.5, 1)):
        result = zoo.predict(marker_model, [stated, silent], out=out, slide_mpp=mpp)
        assert result.skipped == ["stated"] and result.outcomes[1]["tiles"] == tiles


def test_a_killed_call_loses_no_answer(marker_model, features, out, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(Predicting, "store", lambda self: None)
        zoo.predict(marker_model, features, out=out)
    [journal] = (out / JOURNAL).iterdir()
    journal.write_bytes(journal.read_bytes()[:-20])
    assert zoo.predict(marker_model, features, out=out).skipped == ["000", "001"]
    assert [row["status"] for row in read_csv(out / "predictions.csv")] == ["done"] * 3


def test_shards_that_share_a_folder_at_one_time_lose_nothing(run, tmp_path, out):
    for number in range(9):
        np.save(tmp_path / f"bag{number}.npy", np.full((2, 6), number / 9))
    files, options = sorted(tmp_path.glob("*.npy")), {"assume_compatible": True}
    zoo.predict(run.model, files, out=tmp_path / "whole", **options)
    with ThreadPoolExecutor(3) as jobs:
        shards = list(
            jobs.map(
                lambda at: zoo.predict(run.model, files, out=out, shard=f"{at}/3", **options),
                (1, 2, 3),
            )
        )
    assert [len(shard.outcomes) for shard in shards] == [3, 3, 3]
    rows = sorted(read_csv(out / "predictions.csv"), key=lambda row: row["slide_id"])
    assert rows == read_csv(tmp_path / "whole" / "predictions.csv")
    assert not list(out.glob("earlier-*"))


def test_a_shard_may_be_empty_and_a_wrong_one_writes_nothing(cli, run, features, out):
    assert "Write I/N" in cli("predict", run.path, *features, "--out", out, "--shard", "3").err
    assert not out.exists()
    finished = cli("predict", run.path, *features, "--out", out, "--shard", "4/5")
    assert finished.status == 0 and "No input falls to this shard" in finished.err


def test_the_last_shard_of_an_embedding_writes_all_vectors(cli, run, features, out, tmp_path):
    whole = zoo.embed(run.path, features, out=tmp_path / "whole")
    first = cli("embed", run.path, *features, "--out", out, "--shard", "1/2")
    assert "Left to the others: 2" in first.out and not (out / "embeddings.csv").exists()
    assert cli("embed", run.path, *features, "--out", out, "--shard", "2/2").status == 0
    assert read_csv(out / "embeddings.csv") == read_csv(whole.path / "embeddings.csv")

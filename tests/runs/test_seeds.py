"""`seeds` in the families whose figures the shared code averages."""

import numpy as np
import pytest
import timm
import torch

import zoo
from tests.support.labs.toy_lab import ENTRY_POINTS, LineExperiment
from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.core.numbers.intervals import format_estimate
from zoo.runs.seeds.figures import mean_estimate, mean_figures


def table(run, title):
    [found] = [one for one in run.tables if one.title == title]
    assert found in run.model.config.card.results
    return found


def assert_is_the_mean(run, *keys):
    """Also that the interval has the seeds' luck, and is in the first table."""

    def figure(test):
        for key in keys:
            test = test[key]
        return test

    mean = figure(run.metrics["test"])
    each = [figure(seed["test"]) for seed in run.metrics["seeds"]]
    assert mean["value"] == pytest.approx(np.mean([one["value"] for one in each]))
    assert mean["low"] <= mean["value"] <= mean["high"]
    assert "luck of training" in run.tables[0].method
    assert any(format_estimate(mean) in cell for row in run.tables[0].rows for cell in row)


def assert_keeps_the_best(run, key, best):
    seeds = run.metrics["seeds"]
    kept = best(seeds, key=lambda seed: seed[key])
    assert run.metrics["saved_model"] == {"seed": kept["seed"], "test": kept["test"]}
    said = f"The saved model is seed {seeds.index(kept) + 1} of {len(seeds)} alone"
    assert said in (run.path / "report.html").read_text(encoding="utf-8")
    assert len(table(run, "By seed").rows) == len(seeds)


def test_an_outside_family(install, tmp_path, monkeypatch):
    install("toys", ENTRY_POINTS)
    zeroed = LineExperiment.task

    def task(self, recipe, fold, workers):
        made = zeroed(self, recipe, fold, workers)
        torch.nn.init.constant_(made.module.weight, {0: 0, 1000: 2, 2000: -3}[recipe.seed])
        return made

    monkeypatch.setattr(LineExperiment, "task", task)
    x = np.random.default_rng(0).normal(size=30)
    np.save(tmp_path / "points.npy", np.stack([x, 2 * x], axis=1))
    settings = {"points": tmp_path / "points.npy", "train": {"epochs": 1}, "device": "cpu"}
    run = zoo.train(out=tmp_path / "run", seeds=3, **settings)
    errors = [seed["test"]["squared_error"] for seed in run.metrics["seeds"]]
    assert run.metrics["test"]["squared_error"] == pytest.approx(np.mean(errors))
    assert_keeps_the_best(run, "validation_loss", min)
    assert zoo.load(run.path).predict([1]) == pytest.approx([2], abs=0.3)
    assert table(run, "Mean over seeds").rows[0][0] == "squared_error"
    alone = zoo.train(out=tmp_path / "alone", **settings)
    assert alone.metrics["test"]["squared_error"] == errors[0] and "seeds" not in alone.metrics

    # Only the seed whose checkpoint is gone trains again.
    first, lost, last = sorted(run.path.rglob("last.pt"))
    times = first.stat().st_mtime_ns, last.stat().st_mtime_ns
    lost.unlink()
    assert zoo.train(out=run.path, seeds=3, **settings).metrics == run.metrics
    assert lost.exists() and times == (first.stat().st_mtime_ns, last.stat().st_mtime_ns)


def test_a_segmenter_averages_its_seeds(tmp_path):
    settings = traced_photographs(tmp_path, 10, 48) | QUICK_CROPS | {"metrics": ["overlap"]}
    run = zoo.train(out=tmp_path / "run", seeds=2, **settings)
    alone = zoo.train(out=tmp_path / "alone", **settings)
    assert (run.path / "splits.csv").read_text() == (alone.path / "splits.csv").read_text()
    model = zoo.load(run.path)
    first, second = (network.state_dict() for network in model.networks)
    torch.testing.assert_close(first, alone.model.networks[0].state_dict(), atol=0, rtol=0)
    assert not all(torch.equal(first[name], second[name]) for name in first)
    assert_is_the_mean(run, "dice")
    assert run.metrics["seeds"][0]["test"] == alone.metrics["test"]
    assert table(run, "By seed").rows[-1][0] == "Their average"

    image = next(settings["images"].iterdir())
    own = alone.model.predict(image).probabilities
    alone.model.networks[0].load_state_dict(second)
    mean = (own + alone.model.predict(image).probabilities) / 2
    np.testing.assert_allclose(model.predict(image).probabilities, mean, atol=1.5 / 255)


def test_a_tile_model_is_the_best_seed(labelled_tiles, tmp_path):
    timm.models.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=True)
    encoder = {"name": f"timm:{tmp_path}", "resize": None}
    run = zoo.train(out=tmp_path / "run", seeds=2, encoder=encoder, **labelled_tiles)
    assert_is_the_mean(run, "tile", "auc")
    assert_keeps_the_best(run, "validation_auc", max)


def test_an_image_text_model_is_the_best_seed(unpaired, tmp_path):
    run = zoo.train(out=tmp_path, seeds=2, freeze=True, train={"epochs": 1}, **unpaired)
    assert_is_the_mean(run, "zero_shot", "mean_auc")
    assert_keeps_the_best(run, "validation_auc", max)


def test_seeds_that_disagree_widen_an_interval_and_twins_do_not():
    one = {"value": 0.7, "low": 0.6, "high": 0.75}
    assert mean_estimate([one, one]) == pytest.approx(one, abs=1e-3)
    apart = [{name: value + shift for name, value in one.items()} for shift in (-0.2, 0, 0.2)]
    mean = mean_estimate(apart)
    assert mean["value"] == pytest.approx(0.7) and mean["low"] < 0.5 and mean["high"] > 0.85


def test_counts_words_and_undefined_figures_stay():
    figures = {"images": 8, "note": "text", "auc": dict.fromkeys(["value", "low", "high"])}
    assert mean_figures(figures, [figures, figures], {}) == figures

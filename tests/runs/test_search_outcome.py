"""Whole searches: the default recipe, the average of trials and the difference between them.

The trials run in this process, with the search's own searcher and scheduler. Only Ray is left out.
"""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from sklearn.metrics import roc_auc_score

import zoo
from tests.released import cases
from tests.support.bags import needle_cohort
from tests.support.cluster.searches import search_plan
from tests.support.results import read_csv
from zoo.api import training
from zoo.cluster.compute import Compute
from zoo.engine.monitor import Monitor
from zoo.engine.search import tuner
from zoo.engine.search.ledger import Ledger, Trial, trial_folder
from zoo.engine.search.study import importances, propose
from zoo.runs.results import Findings, Resampled
from zoo.runs.tuning.against_default import against_default
from zoo.runs.tuning.finalists import Finalists
from zoo.slides.features.bags import read_bag

pytestmark = pytest.mark.usefixtures("without_ray")

AUC = Monitor("auc", "AUC", "max")
BRIEF = {"epochs": 2, "batch_size": 4}
MIXED = {
    "aggregator": [
        {"name": "abmil", "hidden_dim": 16, "search": {"standardize": [True]}},
        {"name": "max", "hidden_dim": 24, "search": {"aggregator.hidden_dim": [8]}},
    ],
    "train": BRIEF | {"lr": 0.01},
    "tune": {"scheduler": "none"},
}


@pytest.fixture(scope="module")
def needles(tmp_path_factory):
    """Every fifth patient's bags are those of the other label, so that no AUC is perfect."""
    cohort = needle_cohort(tmp_path_factory.mktemp("needles"), 32)
    for patient, slide in np.ndindex(6, 2):
        source, copy = (f"s{5 * patient + step:02d}.{slide}.npy" for step in (1, 0))
        np.save(cohort["features"] / copy, np.load(cohort["features"] / source) + 0.1)
    return cohort


@pytest.fixture(scope="module")
def mixed(without_ray, needles, tmp_path_factory):
    """A search whose model averages all four of its trials, whatever their validation figures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Finalists, "_merit", lambda *_: (0, 0))
        return zoo.tune(out=tmp_path_factory.mktemp("mixed"), average=4, **MIXED, **needles)


def plan_of(file=None, **settings):
    return search_plan(file, {"features": "bags"} | settings)


def test_the_first_trials_are_what_zoo_train_would_run():
    plan = plan_of(aggregator="abmil,clam-sb,mean", **{"train.weight_decay": 0.5})
    assert list(plan.defaults()) == ["abmil", "clam-sb", "mean"]
    for name, values in plan.defaults().items():
        given = {"features": "bags", "aggregator": name, "train.weight_decay": 0.5}
        untuned = training.read_draft(None, given)[1].recipe()
        assert plan.recipe(name, values).resolved() == untuned.resolved()


def test_a_default_outside_the_space_is_tried_and_searched_data_take_their_first_choice(tmp_path):
    search = {"train.lr": {"log": [0.01, 0.1]}, "max_tiles": {"int": [5, 9]}}
    search |= {"aggregator.hidden_dim": [8, 16], "features": ["/one", "/other"]}
    plan = search_plan(None, {"aggregator": "abmil", "search": search})
    values = {"train.lr": 5e-4, "max_tiles": None, "aggregator.hidden_dim": 500, "features": "/one"}
    assert plan.defaults() == {"abmil": values}
    ledger = Ledger(tmp_path, "aggregator", AUC)
    ledger.trials = [Trial(0, "abmil", values, "done", [(1, 1.0)], 0, is_default=True)]
    for number in range(1, 13):  # Optuna's model takes over after ten
        method, tried = propose(plan.space, ledger.trials, "tpe", 0, AUC)
        assert all(varied.holds(tried[varied.key]) for varied in plan.space[method])
        ledger.trials.append(Trial(number, method, tried, "done", [(1, tried["train.lr"])], 0))
    assert importances(plan.space, ledger).keys() == values.keys()


def test_a_default_that_is_among_the_choices_is_not_tried_again(tmp_path):
    search = {"train.lr": [5e-4, 0.1], "aggregator.gated": [True, False]}
    plan, ledger = plan_of(aggregator="abmil", search=search), Ledger(tmp_path, "aggregator", AUC)
    proposing = tuner.Search(None, plan.space, plan.settings, 0, plan.defaults())
    while trial := proposing.next_trial(ledger):
        ledger.trials.append(trial)
    assert [trial.is_default for trial in ledger.trials] == [True, False, False, False]


def test_a_stored_search_has_the_same_defaults(tmp_path):
    plan = plan_of(aggregator="abmil,clam-sb")
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(plan.resolved(), sort_keys=False))
    assert search_plan(tmp_path / "recipe.yaml", {}).defaults() == plan.defaults()


@pytest.mark.parametrize(("is_default", "decision"), [(True, "CONTINUE"), (False, "STOP")])
def test_a_default_that_lags_is_not_stopped(tmp_path, is_default, decision):
    ledger = Ledger(tmp_path, "aggregator", AUC)
    ledger.trials = [Trial(0, "mean", {}, "done", [(1, 0.9), (2, 0.9)], 0, is_default=True)]
    scheduler = tuner._scheduler(plan_of().settings, ledger)
    lagging = SimpleNamespace(trial_id="late", config={"is_default": is_default})
    scheduler.on_trial_add(None, lagging)
    assert scheduler.on_trial_result(None, lagging, {"epoch": 2, "score": 0.5}) == decision


def test_the_best_default_and_the_finalists_keep_their_checkpoints(tmp_path):
    ledger = Ledger(tmp_path, "aggregator", AUC, keep=2)
    ends = [("done", 0.5), ("done", 0.6), ("done", 0.7), ("done", 0.9), ("done", 0.8)]
    for number, (status, score) in enumerate([*ends, ("stopped", 1)]):
        ledger.trials.append(Trial(number, "mean", {}, status, [(1, score)], 0, 0, "", number < 2))
        (trial_folder(tmp_path, number) / "checkpoints").mkdir(parents=True)
    ledger.drop_checkpoints()
    kept = sorted(int(folder.parent.name) for folder in tmp_path.glob("trials/*/checkpoints"))
    assert kept == [1, 3, 4] and ledger.default().number == 1


@pytest.mark.parametrize(
    ("averages", "features", "chosen"),
    [
        ({3: (0.91, 1), 2: (0.95, 1)}, "aaa", [0, 1, 2]),
        ({3: (0.89, 0), 2: (0.91, 1)}, "aaa", [0, 1]),
        ({3: (0.89, 0), 2: (0.89, 0)}, "aaa", [0]),
        ({3: (0.9, 0.6), 2: (0.9, 0.4)}, "aaa", [0, 1]),  # the loss breaks a tie
        ({2: (0.95, 0)}, "aba", [0, 2]),
    ],
)
def test_as_many_trials_are_averaged_as_validation_allows(tmp_path, averages, features, chosen):
    def fold(auc, loss):
        """It has no test figures, so the choice cannot rest on them."""
        return SimpleNamespace(best={"validation/auc": auc, "validation/loss": loss})

    experiment = SimpleNamespace(
        folds=1,
        train_fold=lambda *_: fold(0.9, 0.5),
        average=lambda trials: [fold(*averages[len(trials)])],
    )
    ledger = Ledger(tmp_path, "aggregator", AUC, keep=3)
    for number, name in enumerate(features):
        ledger.trials.append(Trial(number, "mean", {"features": name}, "done", [(1, -number)], 0))
    plan = search_plan(None, {"aggregator": "mean", "search": {"features": ["a", "b"]}})
    members, _ = Finalists(experiment, plan, ledger, Compute(tmp_path, device="cpu")).choose()
    assert [trial.number for trial in members] == chosen


@pytest.mark.parametrize(
    ("shift", "words"),
    [
        (0.01, "within noise"),
        (0.2, "is higher than"),
        (-0.2, "is lower than"),
        (np.nan, "unproven"),
    ],
)
def test_the_verdict_follows_the_paired_interval(shift, words):
    def found(values):
        return Findings({"validation_auc": 0.8}, resample=lambda: {"auc": Resampled("AUC", values)})

    # The two intervals overlap widely in every case, so only pairing tells the models apart.
    shared, own = np.random.default_rng(0).normal(0, [[0.3], [0.03]], (2, 1001))
    default = Trial(0, "mean", {})
    difference = against_default(found(shared + own + shift), found(shared), default, AUC)
    assert words in difference.verdict and difference.verdict in difference.table.method


@pytest.mark.slow
def test_an_average_of_unlike_trials_is_the_model_that_was_tested(mixed, needles, tmp_path):
    mixed.model.save(tmp_path / "copy")
    model, rows = (
        zoo.load(tmp_path / "copy", device="cpu"),
        read_csv(mixed.path / "predictions.csv"),
    )
    kinds = [model.config, *model.config.averaged_with]
    assert sorted(
        (kind.aggregator.name, kind.aggregator.options["hidden_dim"], kind.standardize)
        for kind in kinds
    ) == [("abmil", 16, False), ("abmil", 16, True), ("max", 8, False), ("max", 24, False)]
    assert len(model.networks) == 4 * 3 and len(rows) == 16
    for row in rows:
        bag = read_bag(file := needles["features"] / f"{row['slide_id']}.npy")
        result, outputs = model.predict(file), [network(bag) for network in model.networks]
        members = [output.logits.softmax(0)[1].item() for output in outputs]
        assert result.estimate[1] == pytest.approx(np.mean(members))  # before calibration
        assert result.probabilities["tumor"] == pytest.approx(float(row["p_tumor"]))
        assert result.label == row["prediction"]
    own = [model.networks[0].tile_scores(output, model.config.target) for output in outputs[:3]]
    np.testing.assert_allclose(result.scores, torch.stack(own).mean(0)[:, -1].detach(), rtol=1e-5)


@pytest.mark.slow
def test_the_validation_figure_is_that_of_the_average(mixed, needles):
    labels = {row["slide_id"]: row["label"] == "tumor" for row in read_csv(needles["labels"])}
    splits, aucs = read_csv(mixed.path / "splits.csv"), []
    for fold in range(3):
        wanted = str(fold), "validation"
        names = [row["slide_id"] for row in splits if (row["fold"], row["role"]) == wanted]
        bags = [read_bag(needles["features"] / f"{name}.npy") for name in names]
        networks = mixed.model.networks[fold::3]
        scores = [sum(net(bag).logits.softmax(0)[1].item() for net in networks) for bag in bags]
        aucs.append(roc_auc_score([labels[name] for name in names], scores))
    assert mixed.metrics["validation_auc"] == pytest.approx(np.mean(aucs))


@pytest.mark.slow
def test_an_average_is_published_and_evaluated_like_any_model(mixed, needles, hub, tmp_path):
    published = mixed.model.push_to_hub("ours/average", license="mit")
    fetched, file = zoo.load(published.address, device="cpu"), needles["features"] / "s01.0.npy"
    assert fetched.predict(file).probabilities == mixed.model.predict(file).probabilities
    assert "Averaged with" in fetched.readme() and "averages 4 of 4 trials" in fetched.readme()
    assert zoo.evaluate(fetched, out=tmp_path, **needles).metrics["test"]["slides"] == 64


@pytest.mark.slow
@pytest.mark.draws
def test_the_difference_is_from_the_best_default_trained_alone(mixed, needles, tmp_path):
    trials = read_csv(mixed.path / "trials.csv")
    assert [trial["default"] for trial in trials] == ["true", "true", "false", "false"]
    default = json.loads((mixed.path / "metrics.json").read_text())["search"]["default"]
    assert default["trial"] == np.argmax([float(trial["validation_auc"]) for trial in trials[:2]])
    method = {k: v for k, v in MIXED["aggregator"][default["trial"]].items() if k != "search"}
    given = {"aggregator": method, "train": MIXED["train"], "splits": mixed.path / "splits.csv"}
    alone = zoo.train(out=tmp_path, **given, **needles).model
    rows = read_csv(trial_folder(mixed.path, default["trial"]) / "predictions.csv")
    files = [needles["features"] / f"{row['slide_id']}.npy" for row in rows]
    scores = [result.probabilities["tumor"] for result in alone.predict(files)]
    assert scores == pytest.approx([float(row["p_tumor"]) for row in rows])
    auc, gap = roc_auc_score([row["label"] for row in rows], scores), default["differences"]["auc"]
    assert gap["value"] == pytest.approx(mixed.metrics["test"]["slide"]["auc"]["value"] - auc)
    assert (
        gap["low"] <= 0 <= gap["high"] and gap["low"] < gap["high"] and gap["within_noise"] is True
    )
    for page in ("report.html", "model/README.md"):
        assert f"{gap['high']:+.3f}): within noise" in (mixed.path / page).read_text()


@pytest.mark.slow
def test_the_command_prints_the_difference_and_resumes_to_the_same_end(needles, tmp_path, cli):
    (file := tmp_path / "search.yaml").write_text(
        "train: {lr: 1.0e-7, epochs: 2, batch_size: 4}\nsearch: {train.lr: [0.003]}\n"
    )
    flags = ["--features", needles["features"], "--labels", needles["labels"], "--out", tmp_path]
    flags += ["--aggregator", "mean", "--folds", "1", "--device", "cpu", file]
    first = cli("tune", *flags, "--trials", "1", "--average", "2")
    assert first.status == 0 and "Raise --trials" in first.err
    assert "No trial beat the default recipe on validation" in " ".join(first.out.split())
    longer = cli("tune", *flags, "--average", "2")
    assert "Against the default recipe" in longer.out and "AUC on the test" in longer.out
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["search"]["tested"] == [0, 1]
    assert "the test has now scored 2" in (tmp_path / "model/README.md").read_text()
    with cases.optimizer_steps() as steps:
        again = zoo.tune(tmp_path / "recipe.yaml", out=tmp_path, device="cpu")
    assert not steps and again.metrics == metrics
    assert "tune.average: 2 there, 3 now" in cli("tune", *flags, "--average", "3").err
    assert "'average' cannot be 0" in cli("tune", *flags, "--average", "0").err


@pytest.mark.slow
def test_a_default_that_fails_is_reported_and_the_search_ends(needles, tmp_path):
    (file := tmp_path / "search.yaml").write_text(
        "train: {lr: 1.0e+30, epochs: 1, optimizer: sgd}\nsearch: {train.lr: [0.01]}\nfolds: 1\n"
    )
    run = zoo.tune(file, out=tmp_path / "run", aggregator="mean", **needles)
    assert [row["status"] for row in read_csv(run.path / "trials.csv")] == ["failed", "done"]
    assert run.metrics["search"]["default"] is None
    assert "is not compared" in (run.path / "report.html").read_text()


@pytest.mark.slow
def test_an_image_text_search_is_paired_with_its_default_and_not_averaged(unpaired, tmp_path):
    (file := tmp_path / "search.yaml").write_text(
        "train: {lr: 1.0e-7}\nsearch: {train.lr: [0.02]}\n"
    )
    settings = unpaired | {"freeze": True, "train": {"epochs": 3, "batch_size": 16}}
    with pytest.raises(zoo.ZooError, match="cannot average"):
        zoo.tune(file, out=tmp_path / "refused", average=2, **settings)
    run = zoo.tune(file, out=tmp_path / "run", **settings)
    search = run.metrics["search"]
    assert (search["averaged"], search["default"]["trial"]) == ([1], 0)
    ours, theirs = (
        side["test"]["zero_shot"]["mean_auc"] for side in (run.metrics, search["default"])
    )
    gap = search["default"]["differences"]["zero_shot"]
    assert gap["value"] == pytest.approx(ours["value"] - theirs["value"])
    assert gap["low"] < gap["value"] < gap["high"]


@pytest.mark.slow
def test_a_released_search_keeps_its_method_however_often_it_is_extended(tmp_path):
    root = cases.unpack(tmp_path / "released")
    out, settings = root / "killed" / "slide-search", cases.settings("slide-search", root)
    splits = read_csv(out / "splits.csv")
    for count in (2, 3):
        run = zoo.tune(out=out, trials=count, **settings)
        assert [row["default"] for row in read_csv(out / "trials.csv")] == ["false"] * count
        assert len(run.model.networks) == 1 and "default" not in run.metrics["search"]
        assert read_csv(out / "splits.csv") == splits
    with pytest.raises(zoo.ZooError, match=r"tune\.average: 1 there, 3 now"):
        zoo.tune(out=root / "finished" / "slide-search", trials=2, average=3, **settings)

"""Survival, regression and several labels, from the tables to a saved model's answers."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional as F

import zoo
from tests.released.cases import SITE
from tests.support.bags import AGGREGATORS, SMALL_TRANSMIL
from tests.support.results import read_csv
from tests.support.study import KINDS, QUICK, SURVIVAL
from zoo.engine.workers import Workers
from zoo.mil.network.aggregator_loss import suits
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.settings import SlideSettings
from zoo.mil.training.task import BagTask, _Loaded
from zoo.slides.features.bags import Bag
from zoo.targets.survival.target import Survival

COX = SURVIVAL | {"target_kind": {"name": "survival", "loss": "cox"}}
BRIEF = QUICK | {"train": {"epochs": 1}}  # where nothing need be learned
COLUMNS = {
    "survival": ["risk", "time", "event"],
    "regression": ["label", "prediction"],
    "multilabel": ["p_TP53", "p_KRAS", "prediction_TP53", "label_KRAS"],
}


@pytest.fixture(scope="module", params=KINDS)
def trained(request, study, tmp_path_factory):
    settings, figure = KINDS[request.param]
    run = zoo.train(out=tmp_path_factory.mktemp("run"), folds=2, **study, **QUICK, **settings)
    return request.param, run, figure


def test_each_kind_learns_and_writes_its_columns(trained):
    kind, run, figure = trained
    assert run.metrics["test"]["patient"][figure]["low"] > 0.6
    assert set(COLUMNS[kind]) <= set(run.predictions)
    assert len(read_csv(run.path / "predictions_by_patient.csv")) == 90
    assert run.tables[0].rows[0][1] in (run.path / "model" / "README.md").read_text("utf-8")


def test_the_saved_members_give_the_runs_own_answers(trained, study, tmp_path):
    _, run, figure = trained
    scored = zoo.evaluate(run.path, out=tmp_path, device="cpu", **study)
    found, own = (
        one.predictions.sort_values("slide_id", ignore_index=True) for one in (scored, run)
    )
    pd.testing.assert_frame_equal(found[own.columns], own, atol=1e-4)
    assert scored.metrics["test"]["slide"][figure]["value"] == pytest.approx(
        run.metrics["test"]["slide"][figure]["value"]
    )


def test_a_report_is_drawn_again_as_it_was(trained):
    _, run, _ = trained
    assert zoo.report(run.path).metrics["test"] == run.metrics["test"]


def test_a_prediction_has_what_its_kind_promises(trained, study, cli, tmp_path):
    kind, run, _ = trained
    result = zoo.load(run.path, device="cpu").predict(file := study["features"] / "P001_a.h5")
    if kind == "survival":
        curve = list(result.survival.values())
        assert curve == sorted(curve, reverse=True) and len(curve) == 4
        assert result.risk == pytest.approx(1 - np.mean(curve))
    elif kind == "regression":
        true = pd.read_csv(study["labels"][1])["burden"][1]
        assert result.label == pytest.approx(true, abs=700)
    else:
        assert list(result.probabilities) == ["TP53", "KRAS"]
    assert cli("predict", run.path, file, "--out", tmp_path).status == 0
    [row] = read_csv(tmp_path / "predictions.csv")
    assert result.details.keys() <= row.keys() and (tmp_path / "P001_a.heatmap.png").exists()


def test_each_kind_is_published_and_loaded(trained, study, hub):
    _, run, _ = trained
    zoo.publish(run.path, "ours/study", license="mit")
    file = study["features"] / "P001_a.h5"
    answer = zoo.load("hf://ours/study", device="cpu").predict(file).answer
    assert answer == run.model.predict(file, fold="all").answer


def test_the_sense_of_the_events_column_is_the_flags(study, tmp_path):
    def train(name, **column):
        settings = SURVIVAL | {"event": None} | column
        run = zoo.train(out=tmp_path / name, **study, **BRIEF, **settings)
        return run.predictions.drop(columns="model_fingerprint")  # a model names its columns

    words, censored = train("words", event="status"), train("censored", censored="censorship")
    pd.testing.assert_frame_equal(words, censored)
    with pytest.raises(zoo.ZooError, match="Use --censored censorship"):
        train("swapped", event="censorship")


@pytest.mark.parametrize("trained", ["survival"], indirect=True)
def test_another_cohort_may_name_its_columns_otherwise(trained, study, tmp_path):
    _, run, _ = trained
    table = pd.read_csv(study["labels"][1]).rename(columns={"months": "os"})
    given = {"features": study["features"], "labels": table, "time": "os", "censored": "censorship"}
    other = zoo.evaluate(run.model, out=tmp_path / "other", **given)
    same = zoo.evaluate(run.model, out=tmp_path / "same", **study)
    assert other.metrics["test"] == same.metrics["test"]
    assert other.metrics["test"]["risk_groups"]["hazard_ratio"]["low"] > 1


def test_what_a_target_learns_comes_from_no_test_patient(study, tmp_path):
    run = zoo.train(out=tmp_path, bag="patient", **study, **BRIEF, **KINDS["regression"][0])
    splits = pd.read_csv(run.path / "splits.csv").merge(pd.read_csv(study["labels"][1]))
    assert run.metrics["mean"] == pytest.approx(splits.query("role != 'test'")["burden"].mean())


def test_a_logarithm_is_learned_and_the_columns_units_are_answered(study, tmp_path):
    kind = {"target_kind": {"name": "regression", "log": True}, "target": "burden"}
    run = zoo.train(out=tmp_path, **study, **QUICK, **kind)
    figures = run.metrics["test"]["slide"]
    assert run.metrics["centre"] == pytest.approx(np.log(5000), abs=0.1)
    assert 10 < figures["mae"]["value"] < figures["mae_of_mean"]["value"] / 2


def test_cox_learns_from_batches(study, tmp_path):
    quick = QUICK | {"train": {"epochs": 10, "lr": 0.003, "batch_size": 16}}
    run = zoo.train(out=tmp_path, folds=2, **study, **quick, **COX)
    figures = run.metrics["test"]["patient"]
    assert figures["c_index"]["low"] > 0.6
    assert figures["brier"]["value"] < figures["brier_of_average"]["value"]


def test_coxs_two_passes_give_the_gradient_of_the_whole_batch():
    rng, target = np.random.default_rng(0), Survival(loss="cox")
    bags = [
        _Loaded((float(at), 1.0 * (at % 3 > 0)), Bag(rng.random((5, 4), "f"))) for at in range(8)
    ]
    network = BagNetwork(zoo.create("clam-sb", in_dim=4, num_outputs=1), False).train()  # dropout
    torch.manual_seed(0)
    logits = torch.stack([network(one.bag).logits for one in bags])
    whole = target.batch_loss(logits, torch.tensor([one.target for one in bags]))
    [expected] = torch.autograd.grad(whole, network.aggregator.embed.weight)
    task = BagTask(network, target, bags, [], SlideSettings(), Workers())
    torch.manual_seed(0)
    for terms in task.losses(bags):
        (terms["bag"] / 8).backward()
    assert terms["bag"].item() == pytest.approx(whole.item())
    torch.testing.assert_close(network.aggregator.embed.weight.grad, expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_every_aggregator_trains_on_each_kind(study, tmp_path, monkeypatch, kind):
    monkeypatch.syspath_prepend(SITE)
    names = [SMALL_TRANSMIL, *AGGREGATORS[1:], "outside-pool"]
    quick = QUICK | {"aggregator": names, "train": {"epochs": 1}, "where": "sex=male"}
    compared = zoo.train(out=tmp_path, **study, **quick, **KINDS[kind][0])
    said = {k for k, run in compared.runs.items() if "needs classes" in run.metrics["methods"]}
    assert len(compared.runs) == 10 and said - {"outside-pool"} == {"clam-sb", "clam-mb"}


@pytest.mark.parametrize(
    ("extra", "is_kept"),
    [
        (lambda output, truth, criterion: criterion(output.scores.amax(dim=0), truth), True),
        (lambda output, truth, criterion: output.scores.square().mean(), True),
        (lambda output, truth, criterion: output.scores[:, int(truth)].mean(), False),
        (lambda output, truth, criterion: F.cross_entropy(output.logits, truth), False),
        (lambda output, truth, criterion: criterion(output.scores, truth), False),
    ],
)
def test_a_loss_that_reads_the_label_is_for_classes_alone(monkeypatch, extra, is_kept):
    aggregator = zoo.create("mean", in_dim=4, num_outputs=1)
    monkeypatch.setattr(type(aggregator), "loss", lambda self, *given: {"extra": extra(*given)})
    assert suits(aggregator, zoo.create("regression")) == is_kept
    assert suits(aggregator, zoo.create("classification"))


def test_an_aggregator_reads_how_far_training_has_come(study, tmp_path, monkeypatch):
    seen, kind = [], type(zoo.create("mean", in_dim=1, num_outputs=1))

    def loss(self, output, target, criterion):
        seen.append(self.training_progress)
        return {"bag": criterion(output.logits, target)}

    monkeypatch.setattr(kind, "loss", loss)
    zoo.train(out=tmp_path, target="TP53", **study, **QUICK | {"train": {"epochs": 2}})
    half = len(seen) // 2
    assert [seen[half - 1], seen[-1]] == [zoo.Progress(1, 0.5), zoo.Progress(2, 1.0)]
    assert seen[0].fraction == pytest.approx(1 / len(seen))


def test_grades_keep_their_order(study, tmp_path):
    settings = {"target": "grade", "order": "Low,mid,high", "monitor": "kappa"}
    run = zoo.train(out=tmp_path, **study, **QUICK, **settings)
    assert zoo.load(run.path).classes == ("low", "mid", "high")
    assert run.metrics["test"]["slide"]["kappa"]["value"] > 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "burden"}, "Use --target-kind regression"),
        ({"target": "TP53,KRAS"}, "zoo train --target-kind multilabel"),
        ({"target": "TP53", "target_kind": "regression"}, "use --target-kind classification"),
        ({"target": "KRAS", "target_kind": "regression"}, "use --target-kind classification"),
        ({"target": "TP53,grade", "target_kind": "multilabel"}, "--target-kind classification"),
        ({"target": "TP53,age", "target_kind": "multilabel"}, "--target-kind regression"),
        ({"target": "TP53,sex", "target_kind": "multilabel"}, "Which value of 'sex'"),
        ({"time": "months", "event": "status"}, "is for --target-kind survival"),
        (SURVIVAL | {"event": None}, "one of --event COLUMN"),
        (SURVIVAL | {"censored": "censorship"}, "one of --event COLUMN"),
        (SURVIVAL | {"time": "censorship", "event": "months"}, "not swapped"),
        (SURVIVAL | {"covariates": "months"}, "what the model must predict"),
        (COX, "train.batch_size"),
        ({"target": "grade", "order": "low,high"}, "must name each class once"),
    ],
)
def test_a_column_of_another_kind_gets_the_right_flag(study, tmp_path, settings, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(out=tmp_path, **study, **QUICK, **settings)
    assert not (tmp_path / "recipe.yaml").exists()


@pytest.mark.ray
def test_survival_is_tuned_and_cox_shares_its_batch_among_workers(study, tmp_path):
    search = {"search": {"train.lr": [1e-7, 0.003]}, "tune": {"scheduler": "none"}, "folds": 2}
    quick = QUICK | {"train": {"epochs": 3}, "covariates": "age", "bag": "patient"}
    tuned = zoo.tune(out=tmp_path / "search", trials=3, **study, **quick, **SURVIVAL, **search)
    assert "validation_c_index" in read_csv(tuned.path / "trials.csv")[0]
    assert tuned.metrics["test"]["patient"]["c_index"]["value"] > 0.6
    assert zoo.report(tuned.path, report_by="sex").metrics["search"] == tuned.metrics["search"]
    settings = study | QUICK | COX | {"train": {"epochs": 2, "batch_size": 10, "optimizer": "sgd"}}
    one, two = (zoo.train(out=tmp_path / str(count), workers=count, **settings) for count in (1, 2))
    np.testing.assert_allclose(one.predictions["risk"], two.predictions["risk"], atol=1e-5)

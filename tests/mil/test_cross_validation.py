import json
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import zoo
from tests.support.bags import needle_cohort
from tests.support.results import read_csv
from zoo.mil.network.bag_network import BagNetwork
from zoo.slides.features.bags import read_bag
from zoo.targets.calibration import choose_threshold

QUICK = {"aggregator": {"name": "abmil", "hidden_dim": 16}, "train": {"epochs": 3, "lr": 0.003}}


@pytest.fixture(scope="module")
def needles(tmp_path_factory):
    return needle_cohort(tmp_path_factory.mktemp("needles"))


@pytest.fixture(scope="module")
def folded(needles, tmp_path_factory):
    out = tmp_path_factory.mktemp("folded")
    return zoo.train(out=out, folds=4, report_by="site", **needles, **QUICK)


def member_probability(network, needles, slide_id):
    with torch.no_grad():
        logits = network(read_bag(needles["features"] / f"{slide_id}.npy")).logits
    return logits.double().softmax(dim=0)[1].item()


@pytest.mark.slow
def test_every_slide_is_scored_once_by_the_fold_that_did_not_see_it(folded, needles):
    rows, model = read_csv(folded.path / "predictions.csv"), zoo.load(folded.path)
    splits = read_csv(folded.path / "splits.csv")
    roles = {(split["slide_id"], split["fold"]): split["role"] for split in splits}
    assert len(rows) == len({row["slide_id"] for row in rows}) == 80
    for row in rows:
        assert roles[row["slide_id"], row["fold"]] == "test"
        fold, p = int(row["fold"]), float(row["p_tumor"])
        assert member_probability(model.networks[fold], needles, row["slide_id"]) == pytest.approx(
            p
        )
        assert (row["prediction"] == "tumor") == (p >= folded.metrics["folds"][fold]["threshold"])
    folds = [[row for row in rows if row["fold"] == str(fold)] for fold in range(4)]
    aucs = [
        roc_auc_score([row["label"] for row in part], [float(row["p_tumor"]) for row in part])
        for part in folds
    ]
    assert folded.metrics["test"]["slide"]["auc"]["value"] == pytest.approx(np.mean(aucs))
    assert json.loads((folded.path / "metrics.json").read_text()) == folded.metrics
    assert sum(site["slides"] for site in folded.metrics["test"]["by"]["site"].values()) == 80


def test_the_saved_model_averages_its_members_at_the_pooled_threshold(folded, needles):
    model, file = zoo.load(folded.path), needles["features"] / "s01.0.npy"
    result = model.predict(file, fold="all")
    members = [member_probability(network, needles, "s01.0") for network in model.networks]
    assert len(set(members)) == 4

    def calibrated(score):
        return model.config.target.adjust(np.array([1 - score, score]))[1]

    assert result.probabilities["tumor"] == pytest.approx(calibrated(np.mean(members)))
    scores = torch.stack([network(read_bag(file)).scores[:, 0] for network in model.networks])
    np.testing.assert_allclose(result.scores, scores.mean(dim=0).detach(), rtol=1e-5)

    rows = [row for row in read_csv(folded.path / "splits.csv") if row["role"] == "validation"]
    pooled = [
        member_probability(model.networks[int(row["fold"])], needles, row["slide_id"])
        for row in rows
    ]
    is_tumor = np.array([int(row["case_id"][1:]) % 2 == 1 for row in rows])
    assert model.threshold == pytest.approx(
        calibrated(choose_threshold(is_tumor, np.array(pooled)))
    )
    card = (folded.path / "model" / "README.md").read_text()
    assert "out-of-fold" in card and "s01" not in card and "site0" not in card


@pytest.mark.slow
def test_a_runs_splits_can_be_used_again(folded, needles, tmp_path):
    again = zoo.train(out=tmp_path, splits=folded.path / "splits.csv", **needles, **QUICK)
    assert read_csv(again.path / "predictions.csv") == read_csv(folded.path / "predictions.csv")


def test_labels_that_mean_nothing_give_an_interval_around_a_half(needles, tmp_path):
    rows = read_csv(needles["labels"])
    dealt = np.random.default_rng(0).permutation(40) % 2
    text = "".join(
        f"{row['slide_id']},{row['case_id']},{dealt[int(row['case_id'][1:])]}\n" for row in rows
    )
    (tmp_path / "labels.csv").write_text("slide_id,case_id,label\n" + text)
    cohort = needles | {"labels": tmp_path / "labels.csv"}
    auc = zoo.train(out=tmp_path / "run", folds=4, **cohort, **QUICK).metrics["test"]["slide"][
        "auc"
    ]
    assert auc["low"] < 0.5 < auc["high"]


def test_an_allowed_leak_is_on_the_card_and_in_the_report(needles, tmp_path):
    split = {"test_ids": "s0?.1"}
    with pytest.raises(zoo.ZooError, match=r"in train and test \(\d+\): s0\d, s0\d"):
        zoo.train(out=tmp_path, split=split, **needles, **QUICK)
    zoo.train(out=tmp_path, split=split, allow_leaks=True, **needles, **QUICK)
    for name in ("model/README.md", "report.html"):
        assert "patients on two sides (10)" in (tmp_path / name).read_text()


def test_the_cap_applies_in_training_alone(needles, tmp_path, monkeypatch):
    sizes, forward = {True: set(), False: set()}, BagNetwork.forward

    def watched(self, bag):
        sizes[self.training].add(len(bag.features))
        return forward(self, bag)

    monkeypatch.setattr(BagNetwork, "forward", watched)
    zoo.train(out=tmp_path, max_tiles=5, **needles, **QUICK)
    assert sizes[True] == {4, 5} and max(sizes[False]) == 11


@pytest.mark.parametrize(("weighted", "expected"), [(False, 0.2), (True, 0.5)])
@pytest.mark.slow
def test_class_weights_even_out_the_prior(tmp_path, weighted, expected):
    for number in range(50):
        np.save(tmp_path / f"{number}.npy", np.full((1, 2), 1 + number * 1e-6))
    rows = "".join(f"{number},{int(number < 10)}\n" for number in range(50))
    (tmp_path / "labels.csv").write_text("slide_id,label\n" + rows)
    run = zoo.train(
        out=tmp_path / "run",
        features=tmp_path,
        labels=tmp_path / "labels.csv",
        aggregator="mean",
        class_weights=weighted,
        split={"test": 0},
        train={"batch_size": 40, "epochs": 30, "lr": 1e-3},
    )
    assert run.model.predict(np.ones((1, 2))).probabilities["1"] == pytest.approx(
        expected, abs=0.03
    )
    assert run.metrics["test"] is None


def test_a_comparison_pairs_its_methods_and_can_be_added_to(needles, tmp_path, cli):
    flags = ["--features", needles["features"], "--labels", needles["labels"], "--out", tmp_path]
    flags += ["--folds", 2, "--set", "train.epochs=2"]
    assert "Differences from" in cli("train", "--aggregator", "mean,abmil", *flags).out
    result = cli("train", "--aggregator", "mean, abmil, max", "--json", *flags)
    assert result.err.count("Epoch 1/") == 2  # only max is new, and it trains two folds
    metrics, names = result.json["metrics"], ["mean", "abmil", "max"]
    assert len({(tmp_path / name / "splits.csv").read_text() for name in [*names, "."]}) == 1
    methods = metrics["aggregators"]
    auc = {name: methods[name]["test"]["slide"]["auc"] for name in names}
    gap, back = (
        metrics["differences"][one][other]["auc"] for one, other in [names[::2], names[::-2]]
    )
    assert gap["value"] == pytest.approx(auc["mean"]["value"] - auc["max"]["value"])
    assert gap["low"] == pytest.approx(-back["high"])
    assert metrics["best"] == max(names, key=lambda name: methods[name]["validation_auc"])
    assert zoo.load(tmp_path).config.aggregator.name == metrics["best"]
    assert "another recipe" in cli("train", "--aggregator", "mean", *flags).err


@pytest.mark.slow
def test_twins_differ_by_exactly_nothing(needles, tmp_path):
    twins = [{"name": "mean", "train": {"epochs": 1, "patience": patience}} for patience in (1, 2)]
    run = zoo.train(out=tmp_path, aggregator=twins, **needles)
    assert run.metrics["differences"]["mean"]["mean-2"]["auc"] == {"value": 0, "low": 0, "high": 0}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.mark.draws
def test_the_report_is_one_file_in_which_names_stay_text(tmp_path):
    classes = ["<script>x</script>", "=a $\\bad$", "_é & {{7}}"]
    cohort = needle_cohort(tmp_path, 18, classes, prefix="<i>")
    run = zoo.train(
        out=tmp_path / "run", folds=2, aggregator="mean", train={"epochs": 1, "lr": 1e-9}, **cohort
    )
    page = Page(run.path / "report.html")
    assert not page.tags & {"script", "i", "link"}
    assert set(classes) <= set(page.texts) and any(text.startswith("<i>") for text in page.texts)
    assert [link[:26] for link in page.links] == ["data:image/svg+xml;base64,"] * 5
    for name in ("roc", "confusion"):
        assert set(classes) <= set(
            ElementTree.parse(run.path / "figures" / f"{name}.svg").getroot().itertext()
        )


def test_evaluate_scores_another_cohort_at_the_stored_threshold(folded, tmp_path, cli):
    other = needle_cohort(tmp_path, 10, ["Normal", "TUMOR"], prefix="t")
    (other["features"] / "t00.0.npy").write_text("cut short")
    flags = ["--features", other["features"], "--labels", other["labels"], "--report-by", "site"]
    result = cli("evaluate", folded.path, *flags, "--out", tmp_path / "out", "--json")
    metrics = result.json["metrics"]
    assert (result.status, metrics["failed"], metrics["test"]["slides"]) == (1, ["t00.0"], 19)
    assert metrics["patients_seen_in_training"] == [] and len(metrics["test"]["by"]["site"]) == 4
    for row in read_csv(tmp_path / "out" / "predictions.csv"):
        answer = folded.model.predict(other["features"] / f"{row['slide_id']}.npy")
        assert (row["prediction"], float(row["p_tumor"])) == (
            answer.label,
            answer.probabilities["tumor"],
        )
    assert "Left out, with no answer (1): t00.0." in Page(tmp_path / "out" / "report.html").texts


@pytest.mark.slow
def test_evaluate_knows_the_slides_whose_features_the_run_trained_on(run, cohort, tmp_path, caplog):
    given = {"slides": cohort / "slides", "labels": cohort / "labels.csv", "out": tmp_path / "out"}
    seen = sorted(
        row["case_id"] for row in read_csv(run.path / "splits.csv") if row["role"] != "test"
    )
    for model in (run.path, run.path / "model", run.model):
        assert zoo.evaluate(model, **given).metrics["patients_seen_in_training"] == seen
    assert "trained on their patients: 12 of 16 slides" in caplog.text
    alone = shutil.copytree(run.path / "model", tmp_path / "copy")
    assert zoo.evaluate(alone, **given).metrics["patients_seen_in_training"] is None
    assert "unchecked" in caplog.text


def test_a_cohort_of_one_class_has_the_figures_that_it_can(folded, needles, tmp_path):
    (tmp_path / "labels.csv").write_text("slide_id,label\ns00.0,normal\ns02.0,normal")
    given = needles | {"labels": tmp_path / "labels.csv"}
    slide = zoo.evaluate(folded.path, out=tmp_path, **given).metrics["test"]["slide"]
    assert slide["auc"]["value"] is None and slide["specificity"]["value"] is not None


def test_evaluate_refuses_other_classes_and_a_runs_own_folder(folded, needles, tmp_path, cli):
    with pytest.raises(zoo.ZooError, match=r"hold site0, .* classes are normal, tumor"):
        zoo.evaluate(folded.path, out=tmp_path, target="site", **needles)
    with pytest.raises(zoo.ZooError, match="training run's results"):
        zoo.evaluate(folded.path, out=folded.path, **needles)
    result = cli("predict", folded.path, needles["features"], "--out", folded.path)
    assert result.status == 2 and "training run's results" in result.err

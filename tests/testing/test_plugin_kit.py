"""What an outside author uses: the generated package, the contract's checks and `zoo doctor`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import zoo
from benchmarks.datasets.vessels import vessel_tree
from tests.support.bags import needle_cohort
from tests.support.cluster.searches import resolve_recipes
from tests.support.commands import PIP, run_commands
from tests.support.packages import BUILT_IN
from tests.support.study import QUICK, SURVIVAL
from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.registry.plugins import KINDS, group_of


def shell(script, folder):
    """With pip installing into `folder`/site, which Python then sees."""
    site, path = str(folder / "site"), f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    settings = os.environ | PIP | {"PIP_TARGET": site, "PYTHONPATH": site, "PATH": path}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=settings, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: f"{entry.kind} {entry.name}")
def test_the_built_in_methods_keep_the_contract(entry):
    faults = zoo.testing.run_checks(entry.full_name, kind=entry.kind)
    assert len(faults) > 3 and not any(faults.values()), faults


@pytest.mark.slow
def test_the_built_in_encoders_keep_the_contract(unpaired, cli):
    folder = str(unpaired["image_tower"]).removeprefix("hf:")
    for name in ("resnet50", "timm:resnet18.a1_in1k", f"hf:{folder}", folder):
        result = cli("plugin", "check", name)
        assert result.status == 0, result.out


@pytest.mark.slow
def test_generated_packages_install_pass_their_tests_and_work(
    cli, cohort, unpaired, tmp_path, monkeypatch
):
    for kind in KINDS:
        made = cli("plugin", "new", f"my-{kind}", "--kind", kind, "--out", tmp_path / kind)
        assert made.status == 0
    folders = " ".join(f"./{kind}" for kind in KINDS)
    assert f"{len(KINDS)} passed" in shell(f"pip install {folders}; pytest {folders}", tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert all(f"medzoo-my-{kind}" in cli("list").out for kind in KINDS)

    data = {"slides": cohort / "slides", "labels": cohort / "labels.csv", "train": {"epochs": 2}}
    own = {"encoder": "my-encoder", "aggregator": {"name": "my-aggregator", "hidden_dim": 5}}
    run = zoo.train(out=tmp_path / "run", tiling={"mpp": 1, "tile_size": 32}, **data, **own)
    result = zoo.load(run.path).predict(slide := cohort / "slides" / "001.tif")
    assert result.embedding.shape == (5,)
    assert result.probabilities == run.model.predict(slide).probabilities

    traced = traced_photographs(tmp_path / "traced") | QUICK_CROPS
    own = {"segmenter": "my-segmenter", "loss": "my-loss", "monitor": "my_evaluator_ratio"}
    run = zoo.train(out=tmp_path / "segmenter", **traced | own)
    assert "my_evaluator_ratio" in run.predictions and run.model.describe().endswith("my-segmenter")

    numbers = tmp_path / "numbers.csv"
    numbers.write_text(data["labels"].read_text().replace("tumor", "7").replace("normal", "3"))
    data = {"features": cohort / "features", "labels": numbers, "train": {"epochs": 1}}
    run = zoo.train(out=tmp_path / "numbers", target_kind="my-target", aggregator="mean", **data)
    assert zoo.load(run.path).config.target.mean == 5 and set(run.predictions["label"]) <= {3, 7}

    pairs = unpaired | {"objective": "my-objective", "labels": None, "freeze": True}
    pairs["reports"] = unpaired["reports"].with_name("pairs.csv")
    chest = zoo.train(out=tmp_path / "chest", train={"epochs": 1}, **pairs)
    assert zoo.load(chest.path).heads.objective.smoothing == 0.1
    tree = vessel_tree()
    assert zoo.score(np.ones_like(tree), tree)["my_evaluator_ratio"] == tree.size / tree.sum()
    assert zoo.measure(masks=tree).measures["my_measure"][0] == pytest.approx(48, abs=3)
    assert zoo.score(tree, tree, metrics="my_measure_error")["my_measure_error"] == 0


@pytest.mark.slow
def test_the_authors_page_runs_as_written(hub, cli, cohort, tmp_path, monkeypatch, pytestconfig):
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(tmp_path)
    page = (pytestconfig.rootpath / "docs" / "plugins.md").read_text(encoding="utf-8")
    for name in ("features", "labels.csv"):
        (tmp_path / name).symlink_to(cohort / name)
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", page)).replace("YOUR_NAME", "ours")
    run_commands(script, cli, site)
    assert b'"distribution": "medzoo-my-pool"' in hub.repos["ours/my-model"].files["config.json"]
    assert len((tmp_path / "results" / "predictions.csv").read_text().splitlines()) == 17


@pytest.mark.slow
def test_the_guides_aggregator_keeps_the_contract_and_trains(
    install, study, tmp_path, pytestconfig
):
    page = (pytestconfig.rootpath / "docs" / "plugins.md").read_text(encoding="utf-8")
    site = install("guide", "[zoo.aggregators]\nneighbourly = guide:Neighbourly\n")
    (site / "guide.py").write_text(re.search(r"(?s)```python\n(.*?)```", page)[1])
    zoo.testing.check_plugin("neighbourly")
    run = zoo.train(
        out=tmp_path / "run", **study, **QUICK | {"aggregator": "neighbourly"}, **SURVIVAL
    )
    assert run.metrics["folds"][0]["history"][0]["train/top_tile"] > 0


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("My Pool", "aggregator", "cannot be called"),
        ("abmil", "aggregator", "medzoo already has"),
        ("pool", "agregator", "Did you mean 'aggregator'"),
        ("pool", "aggregator", "README.md exists already"),
    ],
)
def test_a_package_is_refused_and_nothing_is_lost(cli, tmp_path, name, kind, message):
    (tmp_path / "README.md").write_text("Mine")
    result = cli("plugin", "new", name, "--kind", kind, "--out", tmp_path)
    assert result.status == 2 and message in result.err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["Mine"]


class Faulty(zoo.Aggregator):
    def __init__(self, in_dim, num_outputs, *, fault=""):
        super().__init__(in_dim, num_outputs)
        self.fault, self.head = fault, torch.nn.Linear(in_dim, num_outputs)
        self.offset = torch.randn(num_outputs) * (fault == "unsaved")

    def forward(self, features, coords=None):
        scores = self.head(features.mul_(2) if self.fault == "in place" else features)
        logits = scores.mean(dim=0) + self.offset
        match self.fault:
            case "batched":
                logits = logits[None]
            case "top two":
                logits = scores.topk(2, dim=0).values.mean(dim=0)
            case "capped":
                scores = scores[:1000]
            case "root of zero":
                logits = logits + (0 * logits).abs().sqrt()
            case "sorted":
                scores = scores.sort(dim=0, descending=True).values
            case "ranked":
                scores = scores[features[:, 0].argsort()]
            case "detached head":
                logits = features.mean(dim=0) @ self.head.weight.detach().T + self.head.bias
            case "noisy":
                logits = logits + torch.rand(self.num_outputs)
        return zoo.BagOutput(logits, features.mean(dim=0), scores)


@pytest.mark.parametrize(
    ("fault", "check", "message"),
    [
        ("batched", "shapes", "logits is (1, 2), not (2,)"),
        ("in place", "shapes", "changes its input"),
        ("top two", "one tile", "RuntimeError at test_plugin_kit.py:"),
        ("capped", "large bag", "scores is (1000, 2)"),
        ("root of zero", "finite gradients", "head.weight is not finite"),
        ("sorted", "scores in order", "not sorted"),
        ("ranked", "scores in order", "not sorted"),
        ("detached head", "head is trained", "get no gradient: head.weight"),
        ("noisy", "determinism", "two answers"),
        ("unsaved", "save and reload", "a parameter or a buffer"),
    ],
)
@pytest.mark.slow
def test_each_check_finds_its_fault(install, cli, fault, check, message):
    install("careless", f"[zoo.aggregators]\nfaulty = {__name__}:Faulty\n")
    zoo.testing.check_plugin("faulty")
    result = cli("plugin", "check", "faulty", "--option", f"fault={fault}", "--json")
    assert result.status == 1 and message in result.json[check]
    with pytest.raises(AssertionError, match=check):
        zoo.testing.check_plugin("faulty", options={"fault": fault})


@pytest.mark.parametrize(
    ("name", "attribute", "value", "check"),
    [
        ("mean", "train_defaults", {"learning_rate": 1}, "training defaults"),
        ("mean", "search_space", {"aggregator.width": [1, 2]}, "training defaults"),
        ("pixel", "__init__", lambda self, width=1: None, "declared options"),
        ("pixel", "__call__", lambda self, pair: {"dice": 0.5}, "perfect prediction"),
        ("pixel", "__call__", lambda self, pair: {"dice": 1 / pair.reference.area}, "empty masks"),
        ("pixel", "__call__", lambda self, pair: {"other": 1}, "columns"),
        (
            "clip",
            "logits",
            lambda self, images, texts: self.scale() * images @ texts.detach().T,
            "finite gradients",
        ),
        (
            "colour",
            "forward",
            lambda self, tiles: tiles.float().mean().expand(len(tiles), 6),
            "one tile",
        ),
    ],
)
def test_faults_in_declarations_and_other_kinds(monkeypatch, name, attribute, value, check):
    [entry] = [plugin for plugin in zoo.list_plugins() if plugin.name == name]
    monkeypatch.setattr(entry.load(), attribute, value)
    assert any(
        title.startswith(check) and fault for title, fault in zoo.testing.run_checks(name).items()
    )


@pytest.mark.parametrize("code", ["raise ValueError('no licence')", "exit('no licence')"])
@pytest.mark.slow
def test_a_plugin_that_raises_on_import_breaks_nothing_else(hub, install, cli, tmp_path, code):
    healthy = cli("doctor")
    assert healthy.status == 0 and "logged in as user" in healthy.out and "OpenSlide" in healthy.out
    assert healthy.out.endswith("No fault was found.\n")
    points = "".join(f"[{group_of(kind)}]\nbroken = raising:Plugin\n" for kind in KINDS)
    (install("faulty", points) / "raising.py").write_text(code.replace("exit", "raise SystemExit"))
    result = cli("doctor", "--json")
    faults = {finding["part"]: finding for finding in result.json if finding["error"]}
    assert result.status == 1 and set(faults) == {f"{kind} broken" for kind in KINDS}
    assert all(
        finding["about"] == "faulty 1.0" and "no licence" in finding["error"]
        for finding in faults.values()
    )
    features = needle_cohort(tmp_path)["features"]
    compared = resolve_recipes(None, {"features": features, "aggregator": "all"})
    assert "abmil" in compared and "broken" not in compared
    assert zoo.score(vessel_tree(), vessel_tree())["dice"] == 1


def test_the_doctor_needs_no_login_and_reports_a_bad_one(hub, cli, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert "not logged in" in cli("doctor").out and not hub.requests
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "does not accept your token" in cli("doctor").out

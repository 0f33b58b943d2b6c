import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest

import zoo
from zoo.core.files import sha256


@pytest.mark.parametrize("arguments", [["list"], ["--help"], ["info", "transmil-camelyon16"]])
def test_listing_imports_no_torch_ray_or_plugin(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "zoo", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}
    assert "zoo" in imported
    assert not imported & {"torch", "ray", "zoo_mil", "zoo_encoders"}


def test_packages_are_scanned_again_only_once_they_have_changed(install):
    def names():
        return {entry.name for entry in zoo.list_plugins("aggregator")}

    before = names()
    with mock.patch("importlib.metadata.entry_points") as scan:
        assert names() == before
    scan.assert_not_called()
    site = install("later", "[zoo.aggregators]\nlater = tests.support.labs.lab:Greenest\n")
    assert names() == before | {"later"}
    shutil.rmtree(site / "later-1.0.dist-info")
    assert names() == before


def test_every_public_name_exists():
    assert all(callable(getattr(zoo, name)) for name in zoo.__all__)
    assert not hasattr(zoo, "lod")


def test_list_shows_models_plugins_and_recipes(cli):
    listed = cli("list", "--json").json
    assert ("transmil-camelyon16", "pcam") in {
        (model["name"], model["tag"]) for model in listed["models"]
    }
    assert {"transmil", "resnet50", "greenest"} <= {plugin["name"] for plugin in listed["plugins"]}
    assert "camelyon16" in listed["recipes"]
    assert "lesions (default)" in cli("list").out


def test_info_shows_plugins_and_recipes(cli):
    assert cli("info", "transmil", "--json").json["train_defaults"]["lr"] == 2e-4
    assert "kernel_sizes" in cli("info", "transmil").out
    assert "resnet50.tv_in1k" in cli("info", "camelyon16").out


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: zoo.load("transmil-camelyon"), "transmil-camelyon16"),
        (lambda: zoo.load("transmil-camelyon16.pcan"), "transmil-camelyon16.pcam"),
        (lambda: zoo.create("TransMIL"), "transmil"),
        (lambda: zoo.list_plugins("encoders"), "encoder"),
        (lambda: zoo.pull("transmil-camelyon"), "transmil-camelyon16"),
        (lambda: zoo.pull("virchow"), "virchow2"),
        (lambda: zoo.train("camelyon", out="unused"), "camelyon16"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(call, meant):
    with pytest.raises(zoo.ZooError, match=f"Did you mean '{meant}'"):
        call()


def test_a_mistake_is_one_message_and_status_2(cli):
    result = cli("info", "resnet5")
    assert (result.status, result.out) == (2, "")
    assert result.err.count("\n") == 1 and "Did you mean 'resnet50'?" in result.err


def test_missing_arguments_are_named():
    with pytest.raises(zoo.ZooError, match="needs num_outputs="):
        zoo.create("transmil", in_dim=4)


def test_a_broken_plugin_harms_no_other(install):
    points = "[zoo.aggregators]\nbroken = broken_plugin:Model\nwrong = json:JSONDecoder\n"
    (install("faulty", points) / "broken_plugin.py").write_text("raise ValueError('no licence')")
    assert {"broken", "transmil"} <= {entry.name for entry in zoo.list_plugins("aggregator")}
    assert zoo.create("transmil", in_dim=4, num_outputs=2).in_dim == 4
    with pytest.raises(zoo.ZooError, match=r"faulty 1\.0 cannot be imported: no licence"):
        zoo.create("broken", in_dim=4, num_outputs=2)
    with pytest.raises(zoo.ZooError, match=r"not a subclass of zoo\.Aggregator"):
        zoo.create("wrong", in_dim=4, num_outputs=2)


def test_a_shared_name_is_ambiguous_but_not_for_a_saved_model(install, run):
    install("rival", "[zoo.aggregators]\ntransmil = tests.support.labs.lab:Greenest\n")
    with pytest.raises(zoo.ZooError, match="'medzoo/transmil' or 'rival/transmil'"):
        zoo.create("transmil", in_dim=4, num_outputs=2)
    assert type(zoo.create("rival/transmil", in_dim=4, num_outputs=2)).__name__ == "Greenest"
    assert type(zoo.load(run.path).networks[0].aggregator).__name__ == "TransMIL"


def test_a_newer_contract_is_refused(monkeypatch):
    monkeypatch.setattr("tests.support.labs.lab.Greenest.contract_version", 99)
    with pytest.raises(zoo.ZooError, match="Upgrade medzoo"):
        zoo.create("greenest", in_dim=4, num_outputs=2)


def test_a_package_adds_named_models_whose_checksums_are_verified(install, run):
    package = install("shelf", "[zoo.models]\nshelf = shelf\nlost = not_installed\n") / "shelf"
    weights = shutil.copytree(run.path / "model", package / "v1") / "model.safetensors"
    (package / "__init__.py").write_text("raise ImportError('listing must not import this')")
    checksum = f"{weights.name}: {sha256(weights)}"
    tag = f"{{source: v1, license: MIT, summary: Ours, sha256: {{{checksum}}}}}"
    (package / "registry.yaml").write_text(
        f"format_version: 1\nmodels: {{ours: {{default: v1, tags: {{v1: {tag}}}}}}}"
    )
    assert zoo.load("ours").config == zoo.load("ours.v1").config == run.model.config
    weights.write_bytes(weights.read_bytes()[:-1] + b"x")
    with pytest.raises(zoo.ZooError, match=r"damaged\. Reinstall shelf"):
        zoo.load("ours")


@pytest.fixture
def lab_registry(tmp_path, monkeypatch):
    def write(name, default="v1"):
        tag = "{source: v1, license: MIT, summary: Zürich, sha256: {}}"
        models = f"{{{name}: {{default: {default}, tags: {{v1: {tag}}}}}}}"
        file = tmp_path / "registry.yaml"
        file.write_text(f"format_version: 1\nmodels: {models}", encoding="utf-8")
        monkeypatch.setenv("ZOO_REGISTRY", str(file))

    return write


def test_a_default_that_is_no_tag_is_named(lab_registry, cli):
    lab_registry("ours", default="V1")
    assert "'models.ours.default' cannot be 'V1'. The tags are: v1." in cli("list").err


def test_a_shared_name_is_listed_with_its_owners(lab_registry, cli, tmp_path):
    lab_registry("abmil-camelyon16")
    names = {model["name"] for model in cli("list", "--json").json["models"]}
    assert {f"{owner}/abmil-camelyon16" for owner in ("medzoo", tmp_path.name)} < names


def test_text_that_the_terminal_cannot_encode_is_escaped(lab_registry):
    lab_registry("ours")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-m", "zoo", "list"], env=ascii_only)
    assert rb"Z\xfcrich" in printed

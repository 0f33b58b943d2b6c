"""The steps from older formats, each on an input that the test builds."""

import json
from pathlib import Path

import h5py
import pytest

import zoo
from tests.released import cases, second_cases
from zoo.core.settings.recipes import write_yaml
from zoo.labeler.rules import Labeler
from zoo.labeler.vocabulary import Vocabulary, read_vocabulary
from zoo.migrations.models import MODEL
from zoo.migrations.recipes import RECIPE, read_recipe
from zoo.migrations.runs import is_of_first_format, kept_defaults
from zoo.migrations.stored_format import StoredFormat

FILE = Path("stored.json")


def note(word):
    return lambda values, path: values["steps"].append(word)


@pytest.mark.parametrize(("version", "taken"), [(1, ["a", "b", "c"]), (2, ["c"]), (3, [])])
def test_stored_values_take_the_steps_from_their_own_version(version, taken):
    kind = StoredFormat({1: [note("a"), note("b")], 2: [note("c")]})
    upgraded = kind.upgrade({"format_version": version, "steps": []}, FILE)
    assert upgraded == {"format_version": 3, "steps": taken}


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"format_version": 3}, "Upgrade medzoo"),
        ({"format_version": 1}, "stored.json is damaged"),
        ({"format_version": 0}, "stored.json is damaged"),
        ([], "not written by zoo"),
    ],
)
def test_what_cannot_be_upgraded_is_refused(stored, message):
    with pytest.raises(zoo.ZooError, match=message):
        StoredFormat({1: [note("a")]}).upgrade(stored, FILE)


def test_a_recipe_with_no_version_is_of_today(tmp_path):
    written = {"caveat": "Mine.", "slides": "slides", "tiling": {"tissue": "auto"}}
    write_yaml(tmp_path / "recipe.yaml", written)
    assert read_recipe(tmp_path / "recipe.yaml") == written


def test_a_later_releases_recipe_is_refused(tmp_path):
    write_yaml(tmp_path / "later.yaml", {"format_version": RECIPE.version + 1, "new_key": 1})
    with pytest.raises(zoo.ZooError, match="Upgrade medzoo"):
        zoo.train(tmp_path / "later.yaml", out=tmp_path / "run")


def begin_run(folder, **keys):
    (folder / "checkpoints").mkdir(parents=True)
    write_yaml(folder / "recipe.yaml", {"format_version": 1, "caveat": "", "slides": "s"} | keys)
    return folder


def test_a_stored_auto_becomes_the_rule_that_the_run_used(tmp_path):
    first, second = {"tissue": "auto"}, {"tissue": "auto", "skip_blurred": False}
    on_old_features = begin_run(tmp_path / "old-features", tiling=second)
    (on_old_features / "features").mkdir()
    with h5py.File(on_old_features / "features" / "a.h5", "w") as file:
        file.attrs["zoo"] = json.dumps({"format_version": 1, "preprocessing": {"tiling": first}})
    runs = [begin_run(tmp_path / "1", tiling=first), begin_run(tmp_path / "2", tiling=second)]
    rules = [
        read_recipe(run / "recipe.yaml")["tiling"]["tissue"] for run in (*runs, on_old_features)
    ]
    assert rules == ["colour", "texture", "colour"]


def test_a_run_keeps_a_former_default_unless_the_command_gives_the_key(tmp_path):
    run = begin_run(tmp_path, tiling={"tissue": "auto"})
    assert kept_defaults(run, {"family": "mil"})["tiling.tissue"] == "colour"
    assert "tiling.tissue" not in kept_defaults(run, {"family": "mil", "tiling": {"tissue": "all"}})
    assert kept_defaults(run, {"family": "tiles"}) == {}


@pytest.mark.parametrize(("splits", "grows"), [("supplied.csv", False), (None, True)])
def test_a_supplied_split_that_could_not_grow_does_not_start_to(tmp_path, splits, grows):
    run = begin_run(tmp_path, splits=splits, split={"test": 0.25})
    assert read_recipe(run / "recipe.yaml")["split"]["grow"] == grows


def test_a_models_vocabulary_gains_todays_phrases_and_keeps_its_own():
    path = cases.STORED / "models" / "frozen-towers" / "config.json"
    assert (
        Vocabulary(**MODEL.upgrade(cases.read_json(path), path)["vocabulary"]) == read_vocabulary()
    )
    config = cases.read_json(path)
    config["vocabulary"]["findings"]["Edema"] |= {"phrases": ["wet"], "present": ["Wet lungs."]}
    vocabulary = Vocabulary(**MODEL.upgrade(config, path)["vocabulary"])
    assert vocabulary.findings["Edema"].present == ("Wet lungs.",)
    labels = dict(
        zip(
            vocabulary.names, Labeler(vocabulary).sentence("No PTX, mildly wet lungs."), strict=True
        )
    )
    assert (labels["Pneumothorax"], labels["Edema"]) == (0, 1)


@pytest.mark.parametrize(
    ("path", "was_asked"),
    [
        (cases.STORED / "models/slide/config.json", False),
        (second_cases.STORED / "finished/survival/model/config.json", False),
        (second_cases.STORED / "finished/classes/model/config.json", True),
    ],
)
def test_a_stored_target_says_whether_calibration_was_asked_for(path, was_asked):
    assert zoo.load(path.parent, device="cpu").config.target.calibration is was_asked


def test_a_registry_that_names_an_earlier_tag_still_lists_its_models(tmp_path, monkeypatch):
    tag = {"source": "folder", "license": "mit", "summary": "Ours.", "sha256": {}}
    model = {"default": "v2", "earlier": "v1", "tags": {"v1": tag, "v2": dict(tag, sha256={})}}
    write_yaml(tmp_path / "registry.yaml", {"format_version": 1, "models": {"ours": model}})
    monkeypatch.setenv("ZOO_REGISTRY", str(tmp_path / "registry.yaml"))
    assert [entry.tag for entry in zoo.list_models() if entry.name == "ours"] == ["v1", "v2"]


def test_a_models_fingerprint_outlasts_a_migration(run, monkeypatch):
    """A fine-tuned run stores its parent's, and a folder of answers its model's."""
    before = zoo.load(run.path).fingerprint()
    assert run.model.fingerprint() == before
    monkeypatch.setitem(MODEL.steps, MODEL.version, [lambda config, path: None])
    model = zoo.load(run.path)
    assert model.config.format_version == MODEL.version and model.fingerprint() == before
    model.config = model.config.model_copy(update={"familiarity": None})
    assert model.fingerprint() != before


def test_a_later_version_gives_a_run_none_of_the_first_ones_allowances(run, monkeypatch):
    monkeypatch.setitem(RECIPE.steps, RECIPE.version, [])
    assert not is_of_first_format(run.path)

"""`--start-from`, in every family."""

import json
import shutil

import pytest
import torch
import yaml

import zoo
from tests.support import every_family
from tests.support.bags import needle_cohort
from tests.support.results import read_csv, without_drawing
from zoo.cohort.splits.roles import SplitItem
from zoo.contracts.encoder import weights_hash
from zoo.core.folders.fingerprints import file_fingerprint
from zoo.inference.members import Identity, TrainingPatients
from zoo.inference.overlap import seen_by_parent
from zoo.segmentation.networks import build_network, foreground_logits, with_new_classes

BUILDERS = ("slides", "tiles", "photographs", "radiographs")
OF_THE_PARENT = {"aggregator", "encoder", "segmenter", "image_tower", "text_tower", "embed_dim"}
ONE_EPOCH = {"epochs": 1, "batch_size": 4}
STILL = {"epochs": 1, "lr": 1e-12}  # so that a run ends with the weights that it began with


@pytest.fixture(scope="module", autouse=True)
def no_figures():
    with without_drawing():
        yield


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return every_family.save_parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(scope="module", params=BUILDERS)
def runs(request, parts, tmp_path_factory):
    """A parent, and a child that learns nothing. It has the parent's files under other ids."""
    folder, build = tmp_path_factory.mktemp("start"), getattr(every_family, request.param)
    count, found = 24 if request.param == "radiographs" else 8, []
    for name, ids in {"parent": range(count), "child": range(100, 100 + 2 * count)}.items():
        (folder / name).mkdir()
        _, settings = build(folder / name, [f"case{at}" for at in ids], {}, parts)
        settings |= {"groups": "none", "device": "cpu", "train": ONE_EPOCH}
        if found:
            settings = {key: settings[key] for key in settings.keys() - OF_THE_PARENT}
            settings |= {"start_from": found[0].path, "train": ONE_EPOCH | STILL}
        found.append(zoo.train(out=folder / f"{name}-run", **settings))
    return found


@pytest.fixture(scope="module")
def needles(tmp_path_factory):
    """A slide model, and a second cohort of the same kind."""
    folder = tmp_path_factory.mktemp("needles")
    settings = {"aggregator": {"name": "abmil", "hidden_dim": 8}, "standardize": True}
    first = needle_cohort(folder / "first", 12)
    parent = zoo.train(out=folder / "parent", train={"epochs": 2}, **first, **settings)
    return parent, first, needle_cohort(folder / "second", 12, prefix="t")


def roles(run):
    return {
        row["case_id"].removesuffix(".png"): row["role"]
        for row in read_csv(run.path / "splits.csv")
    }


def test_training_begins_with_the_parents_weights(runs):
    parent, child = (zoo.load(run.path).module.named_parameters() for run in runs)
    torch.testing.assert_close(dict(child), dict(parent), atol=1e-6, rtol=0)


def test_the_parent_and_training_from_scratch_stand_beside_it(runs):
    child = runs[1]
    start, page = child.metrics["start"], (child.path / "report.html").read_text("utf-8")
    assert "Starting model" in page and "From scratch" in page
    tested = [row["case_id"] for row in read_csv(child.path / "predictions.csv")]
    for rival in ("starting-model", "from-scratch"):
        assert [
            row["case_id"] for row in read_csv(child.path / rival / "predictions.csv")
        ] == tested
    # The child has learned nothing, so it ranks the cases as its parent does.
    gaps = start["starting_model"]["differences"]
    assert gaps.get("roc_auc", next(iter(gaps.values())))["value"] == pytest.approx(0, abs=1e-3)
    assert start["from_scratch"]["test"].keys() >= start["starting_model"]["test"].keys()


def test_the_parents_patients_are_only_trained_on(runs):
    parent, child = map(roles, runs)
    copies = {f"case{100 + int(name[4:])}" for name in parent if parent[name] != "test"}
    assert {child[name] for name in copies} == {"train"}
    assert "test" in child.values()


def test_the_card_names_the_parent_and_no_path(runs):
    parent, child = runs
    for file in ("README.md", "config.json"):
        text = (child.path / "model" / file).read_text("utf-8")
        assert f"Started from {parent.model.config.card.name}." in text
        assert str(parent.path) not in text


def test_weights_that_were_changed_by_hand_lose_their_results(runs, tmp_path):
    model = zoo.load(runs[0].path)
    model.save(tmp_path / "same")
    assert zoo.load(tmp_path / "same").config.card.results
    with torch.no_grad():
        next(model.module.parameters()).add_(0.01)
    model.save(tmp_path / "changed")
    changed = zoo.load(tmp_path / "changed")
    assert weights_hash(changed.module) == weights_hash(model.module)
    assert not changed.config.card.results and "were changed" in changed.config.card.limits[0]


def test_a_tower_that_was_changed_by_hand_is_stored(chest_run, tmp_path):
    model = zoo.load(chest_run.path)
    with torch.no_grad():
        next(model.tower("text").parameters()).add_(0.01)
    model.save(tmp_path)
    changed = zoo.load(tmp_path)
    assert changed.config.stored == ("text",) and not changed.config.card.results
    assert changed.encode_texts("effusion") == pytest.approx(model.encode_texts("effusion"))


def test_another_target_gets_a_new_head_and_freeze_trains_only_that(needles, tmp_path):
    parent, cohort = needles[0], needle_cohort(tmp_path, 18, ("a", "b", "c"), prefix="u")
    settings = {"start_from": parent.path, "freeze": True, "train": {"epochs": 1}}
    run = zoo.train(out=tmp_path / "run", **settings, **cohort)
    before, after = (one.model.networks[0].state_dict() for one in (parent, run))
    moved = [name for name in after if not torch.equal(before[name], after[name])]
    assert [len(after[name]) for name in moved] == [3, 3]
    assert run.metrics["start"].keys() == {"model", "from_scratch"}
    assert "as it predicts another target" in (run.path / "model" / "README.md").read_text("utf-8")


def test_the_same_classes_in_another_order_keep_the_head(needles, tmp_path):
    parent = zoo.load(needles[0].path)
    target = parent.config.target
    turned = target.model_copy(update={"classes": target.classes[::-1]})
    parent.config = parent.config.model_copy(update={"target": turned})
    parent.save(tmp_path / "parent")
    settings = {"start_from": tmp_path / "parent", "from_scratch": False, "train": STILL}
    run = zoo.train(out=tmp_path / "run", **settings, **needles[2])
    assert run.model.config.target.classes == turned.classes
    torch.testing.assert_close(*(one.networks[0].state_dict() for one in (run.model, parent)))
    gap = run.metrics["start"]["starting_model"]["differences"]["auc"]
    assert gap["value"] == pytest.approx(0, abs=1e-3)


def test_a_stored_recipe_resumes_and_a_changed_parent_is_refused(needles, tmp_path):
    shutil.copytree(needles[0].path, tmp_path / "parent")
    settings = {"start_from": tmp_path / "parent", "from_scratch": False, "train": STILL}
    run = zoo.train(out=tmp_path / "run", **settings, **needles[2])
    assert not (run.path / "from-scratch").exists()
    assert zoo.train(run.path / "recipe.yaml", out=run.path).metrics["test"] == run.metrics["test"]
    run.model.save(tmp_path / "parent" / "model")
    with pytest.raises(zoo.ZooError, match="started from has changed"):
        zoo.train(out=run.path, **settings, **needles[2])
    # The child knows its parent's patients without the parent.
    shutil.rmtree(tmp_path / "parent")
    known = TrainingPatients.of(zoo.load(run.path))
    for patient, role in roles(needles[0]).items():
        assert known.choose(Identity(patient=patient)).have_seen == (role != "test")


def test_a_supplied_test_loses_the_parents_patients(needles, tmp_path):
    parent, first, _ = needles
    split = {"test_ids": ["s00*", "s01*", "s02*", "s03*", "s04*", "s05*"]}
    settings = {"start_from": parent.path, "from_scratch": False, "train": STILL, "split": split}
    placed = roles(zoo.train(out=tmp_path, **settings, **first))
    for number in range(6):
        was_tested = roles(parent)[name := f"s{number:02d}"] == "test"
        assert placed.get(name) == ("test" if was_tested else None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"aggregator": "mean"}, "brings its own 'aggregator': abmil"),
        ({"standardize": False}, "brings its own 'standardize'"),
        ({"start_from": None, "freeze": True}, "--freeze keeps the weights"),
        ({"start_from": "unet-chasedb1"}, "is of the family 'segmentation'"),
        ({"start_from": "abmil-camelyon16"}, r"takes \d+ features a tile, and these have 8"),
        ({"start_from": "unet-chasedb"}, "neither a named model nor a folder"),
    ],
)
def test_a_start_that_cannot_fit_is_refused(needles, changes, message, tmp_path):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(out=tmp_path, **needles[2], **{"start_from": needles[0].path} | changes)


def test_a_shipped_parent_is_pinned_and_gives_its_licence(parts, tmp_path, caplog):
    _, settings = every_family.photographs(tmp_path, [f"eye{at}" for at in range(4)], {}, parts)
    settings = {key: settings[key] for key in settings.keys() - OF_THE_PARENT}
    settings |= {"groups": "none", "from_scratch": False, "freeze": True, "image": {"width": 48}}
    run = zoo.train(out=tmp_path / "run", start_from="unet-chasedb1", **settings)
    parent = zoo.load("unet-chasedb1")
    stored = yaml.safe_load((run.path / "recipe.yaml").read_text("utf-8"))
    assert stored["start_from"] == parent.config.card.name
    card = json.loads((run.path / "model" / "config.json").read_text("utf-8"))["card"]
    assert card["license"] == "cc-by-4.0"
    run.model.push_to_hub("org/name", license="mit", dry_run=True)
    assert "licence is cc-by-4.0, and you are publishing it as mit" in caplog.text
    before, after = (model.module.state_dict() for model in (parent, run.model))
    assert sum(not torch.equal(before[name], after[name]) for name in after) == 2


@pytest.mark.parametrize(("before", "after"), [(1, 2), (3, 1), (2, 3)])
def test_a_segmenter_with_new_classes_finds_the_same_foreground(before, after):
    record = zoo.load("unet-chasedb1").config.segmenter
    trained, images = build_network(record, 1, before).eval(), torch.randn(1, 1, 32, 32)
    with torch.no_grad():
        old, new = (one(images)[0].numpy() for one in (trained, with_new_classes(trained, after)))
    assert len(new) == after
    assert foreground_logits(new) == pytest.approx(foreground_logits(old), abs=1e-4)


@pytest.mark.realdata
def test_the_children_that_taught_the_shipped_segmenter_are_known(data):
    files = {file.stem: file for file in (data / "retina" / "chase" / "images").iterdir()}
    items = [SplitItem(name, name[:8], "image") for name in files]

    def identify(item):
        return Identity(fingerprints=[file_fingerprint(files[item.name])])

    seen = seen_by_parent("unet-chasedb1", items, identify)
    assert seen == {f"Image_{child:02d}{eye}" for child in range(1, 11) for eye in "LR"}


def test_the_patients_that_taught_the_shipped_chest_model_are_known_by_name():
    # Patient 2 taught it, though not by this image. Patient 1 is not in its sample.
    names = ["images\\00000002_017.png", "00000001_000.png", "100000002_000.png"]
    items = [SplitItem(name, name, "image") for name in names]
    assert seen_by_parent("medclip-chestxray14", items, lambda item: Identity()) == {names[0]}

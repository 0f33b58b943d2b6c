"""Slides are cut at the encoder's own scale, and what was stored keeps the scale that it had."""

import pytest

import zoo
from tests.support.labs.lab import ColourEncoder
from tests.support.tissue import marked_slide
from zoo.core.settings.recipes import write_yaml
from zoo.migrations.features import FEATURES
from zoo.migrations.models import MODEL
from zoo.mil.recipe import SlideRecipe
from zoo.runs.draft import Draft
from zoo.runs.training.folder import check_recipe
from zoo.runs.tuning.search_plan import plan_search
from zoo.slides.features.bags import read_bag


def draft(**keys):
    given = {"family": "mil", "slides": "slides", "labels": "labels.csv", "aggregator": "mean"}
    return Draft.read(SlideRecipe, None, given | keys)


def scale(tiling):
    return tiling.tile_size, tiling.mpp


@pytest.mark.parametrize(
    ("encoder", "tiling", "expected"),
    [
        ("resnet50", {}, (256, 0.5)),
        ("virchow2", {}, (224, 0.5)),
        ("virchow2", {"mpp": 1}, (224, 1)),
        ("virchow2", {"tile_size": 256}, (256, 0.5)),
        ("resnet18-lymphnode", {}, (96, 0.972)),
    ],
)
def test_a_recipe_takes_the_encoders_scale(encoder, tiling, expected):
    assert scale(draft(encoder=encoder, tiling=tiling).recipe().tiling) == expected


def test_extraction_takes_the_encoders_scale(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(ColourEncoder, "trained_on", (32, 1.0))
    slide = marked_slide(tmp_path / "a.tif", 1, (192, 192), None)
    [outcome] = zoo.extract(slide, out=tmp_path / "own", encoder="colour")
    assert scale(read_bag(outcome.path).record.preprocessing.tiling) == (32, 1)
    assert "other tiles" not in caplog.text
    zoo.extract(slide, out=tmp_path / "other", encoder="colour", tile_size=64)
    with pytest.raises(
        zoo.ZooError, match="To add to these features, use `zoo extract --tile-size 64"
    ):
        zoo.extract(slide, out=tmp_path / "other", encoder="colour")


def test_each_searched_encoder_has_its_own_scale_also_in_the_stored_recipe(tmp_path):
    plan = plan_search(draft(search={"encoder": ["uni", "phikon"]}), {})
    write_yaml(tmp_path / "recipe.yaml", plan.resolved())
    for one in (plan, plan_search(Draft.read(SlideRecipe, tmp_path / "recipe.yaml", {}), {})):
        recipes = [one.recipe("mean", {"encoder": name}) for name in ("uni", "phikon")]
        assert [recipe.tiling.tile_size for recipe in recipes] == [256, 224]


@pytest.mark.parametrize(
    ("encoder", "pooling"),
    [("midnight", "cls"), ("virchow2", "auto"), ("resnet18-lymphnode", None)],
)
def test_the_same_command_resumes_a_run_of_the_former_scale(tmp_path, encoder, pooling):
    begun = draft(encoder=encoder, tiling={"tile_size": 256, "mpp": 0.5}).recipe().resolved()
    write_yaml(tmp_path / "recipe.yaml", begun | {"format_version": 1})
    (tmp_path / "checkpoints").mkdir()
    recipe = draft(encoder=encoder).resuming(tmp_path).recipe()
    check_recipe(tmp_path, SlideRecipe, recipe.resolved())
    assert scale(recipe.tiling) == (256, 0.5)
    assert recipe.plugin("encoder").options.get("pooling") == pooling


@pytest.mark.parametrize(("kind", "version"), [(FEATURES, 2), (MODEL, 1)])
def test_a_stored_midnight_stays_the_class_token(tmp_path, kind, version):
    def pooling(version):
        plugin = {"name": "midnight", "distribution": "medzoo", "options": {"pooling": "auto"}}
        stored = {"format_version": version, "preprocessing": {"tiling": {}, "plugin": plugin}}
        return kind.upgrade(stored, tmp_path)["preprocessing"]["plugin"]["options"]["pooling"]

    assert (pooling(version), pooling(kind.version)) == ("cls", "auto")

import pytest

from tests.support.bags import AGGREGATORS
from tests.support.cluster.searches import resolve_recipes
from zoo import ZooError
from zoo.core.settings.recipes import parse_assignments


def resolve_recipe(recipe, overrides):
    (only,) = resolve_recipes(recipe, overrides).values()
    return only


def from_text(tmp_path, text, *assignments):
    path = tmp_path / "recipe.yaml"
    path.write_text(f"features: bags\n{text}", encoding="utf-8-sig")
    return resolve_recipe(path, parse_assignments(assignments))


def test_camelyon16_is_the_papers_protocol():
    recipe = resolve_recipe("camelyon16", {"slides": "images"}).resolved()
    assert recipe["encoder"] == {"name": "resnet50", "source": "resnet50.tv_in1k", "resize": None}
    paper = {"optimizer": "radam", "lookahead": True, "lr": 2e-4, "weight_decay": 1e-5}
    assert (paper | {"batch_size": 2, "epochs": 200, "patience": 10}).items() <= recipe[
        "train"
    ].items()
    assert (recipe["split"]["validation"], recipe["standardize"]) == (0.1, False)


def test_overrides_beat_the_file_which_beats_the_plugin(tmp_path):
    text = "train: {lr: 1e-3, epochs: 7}\naggregator: {name: transmil, heads: 4}"
    recipe = from_text(
        tmp_path, text, "train.epochs=9", "aggregator.kernel_sizes=[3]", "train.patience=null"
    )
    train = recipe.train
    assert (train.lr, train.epochs, train.patience, train.optimizer) == (1e-3, 9, None, "radam")
    assert {"heads": 4, "kernel_sizes": [3]}.items() <= recipe.resolved()["aggregator"].items()
    assert recipe.features == tmp_path / "bags"
    other = from_text(tmp_path, text, "aggregator=greenest", "aggregator.sharpness=2")
    assert other.resolved()["aggregator"] == {"name": "greenest", "sharpness": 2}


@pytest.mark.parametrize("name", ["yes", "007", "1.50", "2024-01-01"])
def test_names_stay_as_typed(tmp_path, name):
    assert from_text(tmp_path, f"positive: {name}").positive == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {epocs: 3}", "'train.epocs' is not a setting. Did you mean 'train.epochs'"),
        ("train: {lr: -1}", "'train.lr' cannot be '-1'"),
        ("train: {lr: nan}", "finite"),
        ("aggregator: abmil,abmil", "none twice"),
        ("aggregator: [abmil, clam]", "Did you mean 'clam-"),
        ("aggregator: {name: abmil, hidden_dim: 0}", "'hidden_dim' cannot be '0'"),
        ("features_from: uni", "give --mpp and --tile-size"),
        ("train: 3", "'train' cannot be '3'"),
        ("aggregator: {name: transmil, head: 4}", "Did you mean 'heads'"),
        ("seed: 1\nseed: 2", "line 3: .*'seed' is given twice"),
        ("train:\n\tlr: 1", "line 3: not valid YAML"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(ZooError, match=message):
        from_text(tmp_path, text)


def test_a_recipes_path_may_start_at_home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "recipe.yaml").write_text("features: bags")
    assert resolve_recipe("~/recipe.yaml", {}).features == tmp_path / "bags"


def test_an_assignment_needs_a_value():
    with pytest.raises(ZooError, match="KEY=VALUE"):
        parse_assignments(["train.lr"])


def test_each_aggregator_of_a_comparison_has_its_own_defaults_and_folder():
    choices = ["dsmil", "abmil", {"name": "abmil", "gated": True, "train": {"epochs": 3}}]
    recipes = resolve_recipes(None, {"features": "bags", "aggregator": choices, "train.epochs": 7})
    assert {name: (recipe.train.lr, recipe.train.epochs) for name, recipe in recipes.items()} == {
        "dsmil": (1e-4, 7),
        "abmil": (5e-4, 7),
        "abmil-gated=True": (5e-4, 3),
    }
    everything = resolve_recipes(None, {"features": "bags", "aggregator": "all"})
    assert set(everything) == {*AGGREGATORS, "greenest"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --features a --features b", "--features is given 2 times"),
        ("tune --aggregator=mean --aggregator max", "--aggregator is given 2 times"),
        ("predict model a.svs --fold 0 --fold 1", "--fold is given 2 times"),
        ("plugin new aggregator mine --out other", "--out is given 2 times"),
        ("train --set train.lr=1 --set train.lr=2", "train.lr is set twice"),
    ],
)
def test_a_repeated_flag_never_drops_a_value(cli, tmp_path, arguments, message):
    finished = cli(*arguments.split(), "--out", tmp_path / "out")
    assert finished.status == 2 and message in finished.err
    assert not (tmp_path / "out").exists()

"""What a search stores repeats it, and a search takes seeds and notices changed code. No Ray."""

import pytest

import zoo
from tests.support.bags import needle_cohort
from tests.support.results import read_csv
from tests.support.traced import QUICK_CROPS, traced_photographs

pytestmark = pytest.mark.usefixtures("without_ray")

SEARCH = {"search": {"train.lr": [0.01, 0.03]}, "trials": 2}


def test_a_search_with_seeds_repeats_until_its_plugin_changes(edit, tmp_path):
    data = needle_cohort(tmp_path, 20) | {"aggregator": "pool", "train": {"epochs": 1}}
    first = zoo.tune(out=tmp_path / "run", seeds=2, folds=1, **SEARCH, **data)
    assert len(first.model.networks) == 2 * len(first.metrics["search"]["averaged"])
    assert len(first.metrics["test"]["seeds"]) == 2
    again = zoo.tune(first.path / "recipe.yaml", out=tmp_path / "again", device="cpu")
    assert len(read_csv(again.path / "trials.csv")) == 2
    assert again.metrics["test"] == first.metrics["test"]
    edit("parts.py", "SCALE = 2", "SCALE = 4")
    with pytest.raises(zoo.ZooError, match="edited/pool"):
        zoo.tune(first.path / "recipe.yaml", out=first.path, trials=3, device="cpu")


def test_a_segmenters_best_recipe_keeps_the_searchs_split(tmp_path):
    data = traced_photographs(tmp_path, size=64) | QUICK_CROPS | {"metrics": ["overlap"]}
    search = zoo.tune(out=tmp_path / "search", folds=2, **SEARCH | {"trials": 1}, **data)
    best = zoo.train(search.path / "best.yaml", out=tmp_path / "best", device="cpu")
    assert read_csv(best.path / "splits.csv") == read_csv(search.path / "splits.csv")
    assert best.metrics["test"] == search.metrics["test"]

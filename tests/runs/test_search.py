"""What a search tries and what it is shown, none of which needs Ray."""

import pytest

import zoo
from tests.support.bags import AGGREGATORS, needle_cohort, split_items
from tests.support.cluster.searches import search_plan
from zoo.cluster.compute import Compute
from zoo.cohort.splits.folds import make_folds, make_search_folds
from zoo.cohort.splits.leaks import check_leaks
from zoo.cohort.splits.roles import SplitItem
from zoo.engine.monitor import Monitor
from zoo.engine.search.budget import Budget
from zoo.engine.search.ledger import Ledger, Trial
from zoo.engine.search.study import importances, propose
from zoo.mil.experiment import SlideExperiment
from zoo.mil.recipe import SlideRecipe as Recipe
from zoo.runs.tuning import search as tuning
from zoo.runs.tuning.search_plan import combinations

AUC = Monitor("auc", "AUC", "max")


def plan_of(recipe=None, **settings):
    return search_plan(recipe, {"features": "bags", "aggregator": "abmil"} | settings)


def keys(plan):
    return {
        name: [dimension.key for dimension in dimensions] for name, dimensions in plan.space.items()
    }


def search(space, score, count, sampler="tpe"):
    trials = []
    while len(trials) < count and (proposal := propose(space, trials, sampler, 0, AUC)):
        trials.append(Trial(len(trials), *proposal, "done", [(1, score(proposal[1]))], 0.5))
    return trials


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.slow
def test_each_aggregators_own_space_gives_models_that_can_be_built(name, tmp_path):
    plan = plan_of(
        aggregator=name,
        **{key: value for key, value in needle_cohort(tmp_path, 8).items() if key != "device"},
    )
    experiment = SlideExperiment([plan.recipe(name, {})], tmp_path, Compute(tmp_path), False)
    assert len(plan.space[name]) > 3
    for trial in search(plan.space, lambda _: 0.5, 3):
        recipe = plan.recipe(name, trial.values)
        assert recipe.train.lr == trial.values["train.lr"]
        assert experiment.network(recipe, 0).aggregator.in_dim == 8


def test_what_the_user_sets_is_not_searched(tmp_path):
    assert "train.lr" in keys(plan_of())["abmil"]
    assert "train.lr" not in keys(plan_of(**{"train.lr": 0.1}))["abmil"]
    path = tmp_path / "search.yaml"
    path.write_text(
        "search:\n  aggregator: [abmil, mean]\n  aggregator.gated: [true, false]\n"
        "  train:\n    lr: {log: [1e-5, 1e-3]}\n  features: [a, b]\n"
    )
    plan = search_plan(path, {})
    assert keys(plan) == {
        "abmil": ["aggregator.gated", "train.lr", "features"],
        "mean": ["train.lr", "features"],
    }
    assert combinations(plan.space["mean"], Recipe.data_keys) == [
        {"features": str(tmp_path / name)} for name in "ab"
    ]
    fixed = plan_of(path, **{"train.lr": 0.1})
    assert keys(fixed) == {"abmil": ["aggregator.gated"]}


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"train.rl": [0.1]}, "Did you mean 'train.lr'"),
        ({"train.lr": [0.1, "fast"]}, "'train.lr' cannot be 'fast'"),
        ({"train.lr": 0.1}, "a list of choices"),
        ({"train.lr": {"log": [0, 1]}}, "above 0"),
        ({"train.epochs": {"int": [1, 2.5]}}, "a list of choices"),
        ({"aggregator.heads": [2, 4]}, "none of its aggregators has"),
        ({"aggregator.hidden_dim": {"uniform": [1, 9]}}, "use int or a list"),
        ({"seed": [0, 1]}, "the same data"),
        ({"split.test": [0.1, 0.2]}, "the same data"),
        ({"tiling.mpp": {"uniform": [0.5, 1]}}, "a list of choices, not a range"),
    ],
)
def test_mistakes_in_a_search_show_before_it_starts(section, message):
    with pytest.raises(zoo.ZooError, match=message):
        plan_of(search=section)


def test_the_sampler_closes_in_and_the_report_knows_what_mattered(tmp_path):
    section = {"train.final_lr": {"uniform": [0, 1]}, "train.weight_decay": {"uniform": [0, 1]}}
    space = plan_of(search=section).space
    trials, blind = (
        search(space, lambda values: -abs(values["train.final_lr"] - 0.3), 60, sampler)
        for sampler in ("tpe", "random")
    )
    assert sum(trial.score for trial in trials[20:]) > sum(trial.score for trial in blind[20:]) / 2
    ledger = Ledger(tmp_path, "aggregator", AUC)
    ledger.trials = trials
    assert importances(space, ledger)["train.final_lr"] > 0.6
    ledger.trials = trials[:5]
    assert importances(space, ledger) == {}


def test_a_small_space_is_tried_once_over():
    space = plan_of(search={"train.epochs": {"int": [1, 3]}, "standardize": [True, False]}).space
    trials = search(space, lambda _: 0.5, 20)
    assert len(trials) == len({trial.settings for trial in trials}) == 6


def test_the_ledger_ranks_and_keeps_only_the_checkpoints_still_needed(tmp_path):
    ledger = Ledger(tmp_path, "aggregator", AUC)
    ends = [("stopped", 0.99, 0), ("done", 0.9, 0.4), ("done", 0.9, 0.3), ("unfinished", 0.5, 1)]
    for number, (status, score, loss) in enumerate([*ends, ("failed", 1, 0)]):
        ledger.trials.append(Trial(number, "mean", {}, status, [(1, score)], loss))
        (tmp_path / "trials" / f"00{number}" / "checkpoints").mkdir(parents=True)
    ledger.save()
    again = Ledger(tmp_path, "aggregator", AUC)
    assert [trial.number for trial in again.ranked()] == [2, 1, 0, 3]
    again.drop_checkpoints()
    assert sorted(folder.parent.name for folder in tmp_path.glob("trials/*/checkpoints")) == [
        "002",
        "003",
    ]


def test_budgets():
    assert Budget().allows(20) and not Budget().allows(21)
    assert Budget(minutes=1).allows(1000) and not Budget(minutes=1, trials=3).allows(4)
    assert [Budget(minutes=1).is_spent(seconds) for seconds in (59, 60)] == [False, True]


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 3),
        ({"folds": 1}, 1),
        ({"split": {"validation": 0.3}}, 1),
        ({"folds": 4}, 4),
        ({"fold_by": "site", "folds": 2}, 2),
    ],
)
def test_every_fold_of_a_search_has_the_same_test(settings, count):
    labels = split_items()
    folds = make_search_folds(labels, Recipe(**settings))
    [test] = {frozenset(slide for slide, role in fold.items() if role == "test") for fold in folds}
    assert len(folds) == count and test and not check_leaks(labels, folds, allowed=False)
    if "fold_by" in settings:
        for fold in folds:
            assert len({(label.cells["site"], fold[label.name]) for label in labels}) == 5
    else:  # the test set is that of `zoo train`, so that the two can be compared
        assert test == {
            slide for slide, role in make_folds(labels, Recipe())[0].items() if role == "test"
        }


@pytest.mark.parametrize(
    ("patients", "rare", "roles", "count"),
    [
        (1300, 650, None, 3),
        (1400, 700, None, 1),  # 210 validation patients are enough
        (40, 3, None, 1),  # the rare label cannot be in three folds and the test
        (40, 20, ["train", "train", "train", "test"], 3),
        (40, 20, ["train", "train", "val", "test"], 1),
    ],
)
def test_only_a_small_cohort_with_no_validation_set_gets_folds(patients, rare, roles, count):
    members = [
        SplitItem(f"s{at}", f"p{at}", str(at < rare), {"split": roles[at % 4]} if roles else {})
        for at in range(patients)
    ]
    folds = make_search_folds(members, Recipe())
    assert len(folds) == count
    if count > 1:  # every patient outside the test is judged once
        for member in members:
            assert sorted(fold[member.name] for fold in folds) in (
                ["test"] * 3,
                ["train", "train", "validation"],
            )


@pytest.mark.slow
def test_trials_are_not_given_the_test_slides(tmp_path, monkeypatch):
    def look(search, *_):
        *_, experiment = search.make_trainers.args
        [cohort] = experiment.cohorts.values()
        assert len(cohort.bags) == 32 and len(cohort.folds) == 3
        assert not any("test" in fold.values() for fold in cohort.folds)
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "run_search", look)
    with pytest.raises(KeyboardInterrupt):
        zoo.tune(out=tmp_path / "run", **needle_cohort(tmp_path, 20))
    with pytest.raises(zoo.ZooError, match=r"(?s)another recipe:\n.*search\.train\.lr"):
        zoo.tune(
            out=tmp_path / "run",
            search={"train.lr": [0.1]},
            features=tmp_path / "bags",
            labels=tmp_path / "labels.csv",
        )


def test_a_split_whose_test_rotates_is_refused(tmp_path):
    cohort = needle_cohort(tmp_path, 20)
    run = zoo.train(out=tmp_path / "a", folds=2, aggregator="mean", train={"epochs": 1}, **cohort)
    with pytest.raises(zoo.ZooError, match="in no fold's training"):
        zoo.tune(out=tmp_path / "b", splits=run.path / "splits.csv", **cohort)

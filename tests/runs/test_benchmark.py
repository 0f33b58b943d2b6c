"""`zoo benchmark`: what it trains, what it never reuses, and what it writes."""

import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import zoo
from tests.support.bags import needle_cohort
from tests.support.labs.toy_lab import ENTRY_POINTS, spectra_cohort
from tests.support.results import without_drawing
from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.core.files import read_json, write_json
from zoo.core.settings.recipes import packaged_suites, read_yaml, write_yaml
from zoo.engine.loop import Trainer
from zoo.families import read_draft
from zoo.mil.experiment import SlideExperiment
from zoo.runs.benchmark.costs import Cost
from zoo.runs.benchmark.entry import Entry
from zoo.runs.benchmark.folders import Hashes, Home, folder_name
from zoo.runs.benchmark.jobs import Scoring, Trained
from zoo.runs.benchmark.planning import plan_tasks
from zoo.runs.benchmark.schedule import _Schedule
from zoo.runs.benchmark.scores import SeedScores
from zoo.runs.benchmark.suite import Method, Suite
from zoo_mil.max import MaxPool

AWKWARD = "[x]* 50% & _a_ #1 {b} $c$ ~^\\ <β> |é| 中/.."
TASK = {"features": "bags", "labels": "labels.csv", "train": {"epochs": 1, "batch_size": 8}}
SUITE = {
    "tasks": {"needles": TASK | {"folds": 2}, "=held out": TASK},
    "methods": ["mean", {"name": "max", "label": AWKWARD}],
    "seeds": 2,
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmark")
    needle_cohort(folder, 16)
    write_yaml(folder / "mine.yaml", SUITE)
    with without_drawing():
        return zoo.benchmark(folder / "mine.yaml", out=folder / "out", device="cpu")


@pytest.fixture
def again(finished, tmp_path):
    """Run the suite in a copy of its data and its results, with these keys changed."""
    shutil.copytree(finished.path.parent, tmp_path, dirs_exist_ok=True)

    def again(out="out", **keys):
        return zoo.benchmark(tmp_path / "mine.yaml", out=tmp_path / out, overrides=keys)

    return again


@contextmanager
def trainings(stop_at=None):
    """Yield a list of the checkpoint of each epoch that is trained. One may be interrupted."""
    trained, epoch = [], Trainer._epoch

    def noted(trainer, number):
        if len(trained) == stop_at:
            raise KeyboardInterrupt
        trained.append(trainer.checkpoint)
        return epoch(trainer, number)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_epoch", noted)
        yield trained


def test_the_figures_are_those_of_the_stored_predictions(finished):
    results = pd.read_csv(finished.path / "results.csv")
    columns = "task method fraction seed fold metric value parameters seconds peak_mb"
    assert list(results) == columns.split() and (results["seconds"] > 0).all()
    own = results.query("task == 'needles' and method == 'mean' and metric == 'auc'")
    for row in own.itertuples():
        file = finished.path / f"runs/needles/mean/seeds/{row.seed}/predictions.csv"
        fold = pd.read_csv(file).query(f"fold == {row.fold}")
        assert row.value == pytest.approx(roc_auc_score(fold["label"] == "tumor", fold["p_tumor"]))
    network = zoo.create("mean", in_dim=8, num_outputs=2)
    assert set(own["parameters"]) == {sum(one.numel() for one in network.parameters())}
    mean, other = finished.table.query("task == 'needles' and metric == 'auc'").itertuples()
    assert len(own) == 4 and mean.value == pytest.approx(own["value"].mean())
    assert other.difference == pytest.approx(other.value - mean.value) and 0 < other.p_holm <= 1
    assert mean.mean_rank + other.mean_rank == 3


def test_an_interval_stays_within_what_an_auc_can_be(again, tmp_path):
    for seed, auc in ((0, 0.0), (1000, 1.0)):  # seeds so unlike give margins of about 6
        file = tmp_path / f"out/runs/needles/mean/seeds/{seed}/scores.json"
        scores = SeedScores.read(file)
        scores.figures["auc"].values[:] = auc
        scores.write(file)
    table = again(**{"tasks.=held out": None}).table
    mean, other = table.query("metric == 'auc'").itertuples()
    assert (mean.low, mean.high) == (0, 1)
    assert (other.difference_low, other.difference_high) == (-1, 1)


def test_a_figure_may_be_named_as_the_table_heads_it(again):
    result = again(figures="Brier score,AUC,auc", methods="mean", **{"tasks.=held out": None})
    assert result.tables[0].columns[1:] == ["Brier score", "AUC"]


def test_a_site_that_gives_the_label_away_is_noted_below_the_table(again, tmp_path, caplog):
    labels = pd.read_csv(tmp_path / "labels.csv")
    labels.assign(site=labels["label"]).to_csv(tmp_path / "labels.csv", index=False)
    result = again("sited", seeds=1, **{"tasks.=held out": None})
    text = (result.path / "table.md").read_text(encoding="utf-8")
    assert "Figures are per slide." in text
    for said in (text, caplog.text):
        assert said.count("site alone rivals") == 1 and "--fold-by" not in said
    assert "needles, mean: The site alone" in caplog.text and "`fold_by`" in caplog.text


def test_scores_of_the_first_version_give_the_same_table(finished, again, tmp_path):
    for file in tmp_path.glob("out/runs/*/*/seeds/*/scores.json"):
        kept = {k: v for k, v in read_json(file).items() if k not in ("unit", "cautions")}
        write_json(file, kept | {"format_version": 1})
    with trainings() as trained:
        assert again().table.equals(finished.table) and not trained


def test_no_plot_of_an_earlier_table_is_left(again, tmp_path):
    figures = tmp_path / "out" / "figures"
    (figures / "my-means.svg").write_text("The user drew this.")
    assert (figures / "ranks.svg").exists() and (figures / "needles-differences.svg").exists()
    again(methods="mean", **{"tasks.=held out": None})
    left = {file.stem for file in figures.iterdir()}
    assert left == {"my-means", "needles-means", "needles-learning"}


def test_a_systems_litter_is_no_part_of_the_data(tmp_path):
    (tmp_path / "a.npy").write_text("bag")
    clean = Hashes(tmp_path / "out").of_path(tmp_path)
    (tmp_path / "__MACOSX").mkdir()
    for name in ("Thumbs.db", "desktop.ini", ".DS_Store", "~$labels.xlsx", "__MACOSX/a.npy"):
        (tmp_path / name).write_text("litter")
    assert Hashes(tmp_path / "out").of_path(tmp_path) == clean
    (tmp_path / "b.npy").write_text("bag")
    assert Hashes(tmp_path / "out").of_path(tmp_path) != clean


def test_a_list_of_options_is_titled_as_it_was_typed():
    for sizes in (["3", "7"], [3, 7]):
        assert Method(name="transmil", kernel_sizes=sizes).title == "transmil kernel_sizes=[3, 7]"


def test_labels_stay_text(finished):
    assert "'=held out" in (finished.path / "results.csv").read_text(encoding="utf-8")
    assert "<β>" not in (finished.path / "report.html").read_text(encoding="utf-8")
    assert r"\<β\> \|é\|" in (finished.path / "table.md").read_text(encoding="utf-8")
    assert len(list(finished.path.glob("runs/*/*/splits.csv"))) == 4


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on the path")
def test_the_latex_compiles(finished, tmp_path):
    command = [
        "pdflatex",
        "-halt-on-error",
        "-interaction=nonstopmode",
        finished.path / "table.tex",
    ]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert compiled.returncode == 0 and "Overfull" not in compiled.stdout, compiled.stdout


@pytest.mark.slow
def test_only_what_is_new_is_trained(finished, again):
    with trainings() as trained:
        assert again().table.equals(finished.table) and not trained
        methods = [*SUITE["methods"], {"name": "mean", "seed": 7, "tasks": "third"}]
        again(methods=methods, seeds=3, **{"tasks.third": TASK, "tasks.needles": None})
    old = [file.parent.name for file in trained if "third" not in file.parts]
    assert old == ["fold-0-seed-2"] * 2 and len(trained) == 2 + 3 * 3


def test_a_method_keeps_its_work_under_a_new_label(again, tmp_path):
    keys = {"tasks.needles": None, "seeds": 1, "fractions": "0.5,1"}
    before = again(methods="mean", **keys).table
    methods = [{"name": "mean", "label": "Fast", "train.lr": 0.1}, {"name": "mean", "label": "A b"}]
    with trainings() as trained:
        after = again(methods=methods, **keys).table.query("method == 'A b'")
    assert [file.parents[2].name for file in trained] == ["Fast", "Fast@0.5"]
    assert list(after["value"]) == list(before["value"])
    assert not list(tmp_path.glob("out/runs/=held-*/mean*"))


@pytest.mark.parametrize("change", ["recipe", "features", "labels"])
def test_a_change_is_trained_anew_and_loses_nothing(again, tmp_path, change):
    keys = {"tasks.needles": None, "methods": "mean", "seeds": 1}
    if change == "recipe":
        keys["methods"] = [{"name": "mean", "train.lr": 0.1}]
    elif change == "features":
        np.save(tmp_path / "bags" / "s00.0.npy", np.ones((3, 8)))
    else:
        table = pd.read_csv(tmp_path / "labels.csv")
        table.assign(label=table["label"][::-1].tolist()).to_csv(tmp_path / "labels.csv")
    with trainings() as trained:
        again(**keys)
    assert len(trained) == 1 and len(list(tmp_path.glob("out/earlier-1/**/last.pt"))) == 2


def test_a_later_release_trains_nothing_anew(again, tmp_path):
    [note] = tmp_path.glob("out/runs/=held-*/mean/checkpoints/entry.json")
    record = read_json(note)
    record["recipe"]["format_version"] = 1
    del record["recipe"]["local_evidence"]  # a key that has come since, as its migration says
    for plugin in record["code"].values():
        plugin |= {"version": "0.0.1", "modules": {"former": "code"}}
    write_json(note, record)
    with trainings() as trained:
        again(methods="mean", seeds=1, **{"tasks.needles": None})
    assert not trained and not list(tmp_path.glob("out/earlier-*"))


def test_a_later_release_finds_the_prepared_data(tmp_path):
    def folder(**tiling):
        values = {"slides": tmp_path, "labels": "labels.csv", "tiling": tiling}
        return Home(tmp_path).prepared_folder("lung", [read_draft(None, values)[1].recipe()])

    # With fewer keys in its recipe, the earlier release gave the folder another name.
    earlier = folder(tissue="colour").rename(tmp_path / "prepared" / "lung" / "earlier")
    [recipe] = read_json(earlier / "recipes.json")
    del recipe["tiling"]["enlarge"]
    write_json(earlier / "recipes.json", [recipe | {"format_version": 1}])
    assert folder(tissue="colour") == earlier != folder(tissue="colour", enlarge=True)


def test_workers_time_each_entry_and_then_start_the_longest_first(tmp_path):
    recipe = read_draft(None, TASK | {"seeds": 2})[1].recipe()
    seconds, data = {"short": 1, "long": 9, "medium": 5}, SimpleNamespace(folds=2)
    entries = [Entry("", name, 1, data, [recipe], tmp_path) for name in seconds]
    schedule, started = _Schedule(entries, None, run_side_by_side=True), []
    while schedule.waiting:
        if not isinstance(job := schedule.items[schedule.take()], Scoring):
            started.append(name := entries[job.entry].method)
            schedule.follow(job, Trained(None, Cost(seconds[name])))
    assert started[::2] == started[1::2] == [*seconds, "long", "medium", "short"]


def test_the_log_says_what_starts_and_advises_keys(again, cli, tmp_path):
    shutil.rmtree(tmp_path / "out/runs/needles/mean/seeds/1000")
    command = "benchmark", tmp_path / "mine.yaml", "--out", tmp_path / "out"
    command += "--set", "methods=mean", "--set"
    said = cli(*command, "figures=auc/tumor").err
    assert "Starting needles, mean, seed 1000, fold 0, with 1 training still to start." in said
    assert "`features_from` declares it" in said and "--" not in said
    assert "`fold_by`" in cli(*command, "tasks.needles.fold_by=x").err


def test_a_folder_is_named_in_the_users_own_letters():
    assert folder_name("lésion") == folder_name("le\u0301sion") == "lésion"
    assert folder_name("फेफड़ा") == "फेफड़ा" and folder_name("../a b").startswith("a-b-")
    assert len(folder_name("𠀀" * 99).encode()) < 99


def test_an_edited_plugin_alone_is_trained_anew(edit, again):
    keys = {"tasks.needles": None, "methods": "mean,pool", "seeds": 1}
    again(**keys)
    edit("parts.py", "SCALE = 2", "SCALE = 4")
    with trainings() as trained:
        again(**keys)
    assert [file.parents[2].name for file in trained] == ["pool"]


def test_a_failure_is_shown_and_tried_again(finished, again, cli, tmp_path, monkeypatch):
    shutil.rmtree(next(tmp_path.glob("out/runs/needles/x-*/seeds/1000")))
    with monkeypatch.context() as patch:
        patch.setattr(MaxPool, "forward", lambda *_, **__: 1 / 0)
        result = cli("benchmark", tmp_path / "mine.yaml", "--out", tmp_path / "out")
    assert result.status == 1 and " failed " in result.out and "Mean rank" not in result.out
    assert "ZeroDivisionError" in (tmp_path / "out" / "table.md").read_text(encoding="utf-8")
    rows = pd.read_csv(tmp_path / "out" / "results.csv")
    assert list(rows.query("task == 'needles' and method != 'mean'")["metric"]) == ["failed"]
    assert again().table.equals(finished.table)


@pytest.mark.slow
def test_a_tuned_suite_that_is_stopped_at_every_epoch_ends_with_the_same_table(again, tmp_path):
    task = TASK | {"train": {"epochs": 2, "batch_size": 8}, "folds": 1}
    keys = {"tasks.needles": None, "tasks.=held out": task, "trials": 2, "methods": "mean"}
    with trainings() as whole:
        expected = again("whole", **keys)
    assert len(whole) == 2 * (2 + 1)  # the first seed of the best trial is not trained twice
    for _ in whole[1:]:
        with trainings(stop_at=1), pytest.raises(KeyboardInterrupt):
            again("stopped", **keys)
    assert again("stopped", **keys).table.equals(expected.table)
    [folder] = tmp_path.glob("stopped/runs/*/mean")
    trials = pd.read_csv(folder / "trials.csv")
    best = trials.sort_values(["validation_auc", "validation_loss"], ascending=[False, True])
    tested = {file.parents[2].name for file in folder.rglob("scores.json")}
    assert tested == {f"{best['trial'].iloc[0]:03d}"}


def test_shares_are_nested_and_leave_validation_and_the_test_alone(again, monkeypatch):
    seen, train_fold = [], SlideExperiment.train_fold

    def noted(experiment, recipe, fold, *where):
        seen.append(set(experiment.cohort(recipe).folds[fold].items()))
        return train_fold(experiment, recipe, fold, *where)

    monkeypatch.setattr(SlideExperiment, "train_fold", noted)
    result = again("new", fractions="0.3,1,0.6", methods="mean", seeds=1, **{"tasks.needles": None})
    whole, some, few = seen
    assert few < some < whole and {role for _, role in whole - few} == {"train"}
    assert [row[0] for row in result.tables[0].rows] == ["mean, 100%", "mean, 60%", "mean, 30%"]


@pytest.mark.slow
def test_the_stored_suite_repeats_elsewhere_and_knows_other_data(finished, again, tmp_path):
    stored = tmp_path / "out" / "suite.yaml"
    values = read_yaml(stored)
    assert str(finished.path.parent) not in stored.read_text(encoding="utf-8")
    assert set(values["hashes"]) == {"bags", "labels.csv"}
    assert values["versions"]["medzoo"] == zoo.__version__
    assert zoo.benchmark(stored, out=tmp_path / "repeat").table.equals(finished.table)
    np.save(tmp_path / "bags" / "s00.0.npy", np.ones((3, 8)))
    with pytest.raises(zoo.ZooError, match=r"not the data.*\n  bags\n"):
        zoo.benchmark(stored, out=tmp_path / "out")
    changes = {"hashes": None, "tasks.needles": None, "seeds": 1}
    zoo.benchmark(stored, out=tmp_path / "out", overrides=changes)
    assert read_yaml(stored)["hashes"]["bags"] != values["hashes"]["bags"]
    assert len(list(tmp_path.glob("out/earlier-1/runs/*/*"))) == 2


@pytest.mark.slow
def test_an_entry_is_finished_as_a_run_with_no_training(again, tmp_path):
    again(**{"tasks.=held out": None})
    folder = tmp_path / "out" / "runs" / "needles" / "mean"
    with trainings() as trained:
        run = zoo.train(folder / "recipe.yaml", out=folder)
    assert not trained and run.model.config.seeds == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reference": "men"}, "Did you mean 'mean'"),
        ({"methods": "mean,Mean"}, "twice"),
        ({"methods": "abmill"}, "Did you mean 'abmil'"),
        ({"methods": "mean,resnet50,uni"}, "Its recipe is that of 'resnet50'"),
        ({"methods": ["mean", {"label": "other", "split.test": 0.5}]}, "the same folds"),
        ({"methods": [{"name": "mean", "tasks": "needle"}]}, "Did you mean 'needles'"),
        ({"methods": [{"name": "mean", "lr": 0.1}]}, "write train.lr"),
        ({"methods": [{"abmil": {"gated": True}}]}, "name: abmil, OPTION: VALUE"),
        ({"seeds": [0, 1]}, "how many seeds to train, such as 2"),
        ({"figures": "auc,acuracy"}, "Did you mean 'accuracy'"),
        ({"fractions": 25}, "fractions"),
        ({"seed": 3}, "Did you mean 'seeds'"),
        ({"seeds": 10**9}, "over the limit"),
        ({"data": "elsewhere"}, "--data"),
        ({"tasks.needles.features": "bag"}, "paths start at .* Correct their names"),
    ],
)
def test_a_mistake_shows_before_any_training(finished, tmp_path, keys, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.benchmark(finished.path.parent / "mine.yaml", out=tmp_path, overrides=keys)
    assert not list(tmp_path.rglob("*.pt"))


def test_a_users_own_suite_is_not_written_over(again, tmp_path):
    own = shutil.copy(tmp_path / "mine.yaml", tmp_path / "suite.yaml")
    with pytest.raises(zoo.ZooError, match="is an input"):
        zoo.benchmark(own, out=tmp_path)


@pytest.mark.parametrize("name", packaged_suites())
def test_a_packaged_suite_is_sound(name):
    suite = Suite.read(name, {}, None)
    assert all(len(task.methods) > 2 for task in plan_tasks(suite, read_draft))


def test_a_tasks_family_is_found_from_tables_beside_the_suite(chest):
    task = {"images": "images", "labels": "labels.csv"}
    suite = Suite.read({"tasks": {"chest": task}, "methods": "resnet50"}, {}, chest)
    [recipe] = plan_tasks(suite, read_draft)[0].methods[0].recipes
    assert (recipe.family, recipe.encoder.name, recipe.images) == (
        "tiles",
        "resnet50",
        chest / "images",
    )


@pytest.mark.slow
def test_every_family_takes_part(unpaired, chest, install, tmp_path):
    install("toys", ENTRY_POINTS)
    paired = {key: unpaired[key] for key in ("images", "image_tower", "text_tower", "prompts")}
    paired |= {"reports": chest / "pairs.csv", "freeze": True, "probe": False}
    tasks = {
        "chest": paired | {"train": {"epochs": 1, "batch_size": 4}},
        "vessels": traced_photographs(tmp_path, size=48) | QUICK_CROPS | {"metrics": "pixel"},
    }
    methods = [{"name": name, "tasks": "chest"} for name in ("clip", "siglip")]
    methods += [{"name": name, "tasks": "vessels"} for name in ("dice", "cldice")]
    suite = {"tasks": tasks, "methods": methods, "seeds": 1, "fractions": [0.5]}
    with pytest.raises(zoo.ZooError, match="Did you mean 'zero_shot'"):
        zoo.benchmark(suite | {"figures": "dice,zeroshot"}, out=tmp_path / "out", device="cpu")
    result = zoo.benchmark(suite, out=tmp_path / "out", device="cpu")
    assert not result.failed and result.tables[0].columns[1:] == [
        "chest: Zero-shot AUC",
        "vessels: dice",
    ]
    assert {"image_to_text_1", "balanced_accuracy"} < set(result.table["metric"])
    slow = {"label": "slow", "train.lr": 1e-4}
    outside = {"tasks": {"toy": spectra_cohort(tmp_path)}, "methods": [{"label": "quick"}, slow]}
    quick, slow = zoo.benchmark(outside, out=tmp_path / "toy").table.itertuples()
    assert quick.value < slow.value and np.isnan(slow.p_holm)  # the family resamples nothing


@pytest.mark.slow
@pytest.mark.parametrize("key", ["objective", "loss"])
def test_zoo_train_compares_objectives_and_losses(unpaired, chest, tmp_path, key):
    if key == "loss":
        names, settings = ["dice", "cldice"], traced_photographs(tmp_path, size=48) | QUICK_CROPS
        settings["metrics"] = "pixel"
    else:
        names, settings = ["clip", "siglip"], unpaired | {"reports": chest / "pairs.csv"}
        settings |= {"labels": None, "freeze": True, "probe": False, "train": {"epochs": 1}}
    run = zoo.train(out=tmp_path / "run", **settings | {key: ",".join(names)})
    assert list(run.runs) == names and run.tables[0].columns[0] == key.capitalize()
    assert [read_yaml(run.path / name / "recipe.yaml")[key]["name"] for name in names] == names
    stored = read_draft(run.path / "recipe.yaml", {})[1].recipes()
    assert [getattr(recipe, key).name for recipe in stored.values()] == list(stored) == names
    assert (run.path / "table.tex").is_file()


def test_a_comparison_goes_on_without_a_method_that_fails(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(finished.path.parent)
    monkeypatch.setattr(MaxPool, "forward", lambda *_, **__: 1 / 0)
    run = zoo.train(out=tmp_path, aggregator="max,mean", **TASK)
    assert run.failed == ["max"] and list(run.runs) == ["mean"]
    assert run.tables[0].rows[1] == ["max", *["failed"] * 4]

"""Several aggregators on the same folds, and their paired differences."""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import permutations
from pathlib import Path
from typing import Any

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError
from zoo.core.files import write_json
from zoo.core.intervals import estimate, format_estimate, mean_of_defined
from zoo.core.tables import ResultTable
from zoo.engine.results import Run
from zoo.engine.run_folder import begin_run, check_recipe, hold_run_folder
from zoo.mil.folds import new_network
from zoo.mil.gathering import gather_cohort
from zoo.mil.held_out import HeldOut
from zoo.mil.metrics import TITLES
from zoo.mil.recipe import Recipe
from zoo.mil.report import roc_curves
from zoo.mil.results import METRICS_VERSION, cautions, leak_caution
from zoo.mil.spreading import train_folds
from zoo.mil.training import finish_run, write_splits
from zoo.render import plots
from zoo.render.page import Plot, write_page

_SHOWN = ("auc", "balanced_accuracy", "accuracy")


def compare(recipes: Mapping[str, Recipe], out: Path, compute: Compute) -> Run:
    """Train each into `out/NAME`. The same command with one more name trains only that one."""
    first = next(iter(recipes.values()))
    shared = {key: x for key, x in first.resolved().items() if key not in ("aggregator", "train")}
    with hold_run_folder(out), ExitStack() as held:
        check_recipe(out, shared)
        for name, recipe in recipes.items():
            check_recipe(out / name, recipe.resolved())
        cohort, failed = gather_cohort(first, out / "features", compute)
        if not any("test" in fold.values() for fold in cohort.folds):
            raise ZooError("A comparison needs test slides, and this split has none.")
        for recipe in recipes.values():
            new_network(recipe, cohort, 0)  # a bad option shows now, not after the others' hours
        begin_run(out, shared, cohort.fingerprint)
        write_splits(out, cohort)
        for name, recipe in recipes.items():
            held.enter_context(hold_run_folder(out / name))
            begin_run(out / name, recipe.resolved(), cohort.fingerprint)
            write_splits(out / name, cohort)
        ended = {
            path.name: finish_run(recipes[path.name], cohort, folds, failed, path, compute.device)
            for path, folds in train_folds({out / x: recipes[x] for x in recipes}, cohort, compute)
        }
        runs = {name: ended[name][0] for name in recipes}
        held_out = {name: ended[name][1] for name in recipes}

        # By validation, so that the test figures of the model chosen are not the luckiest.
        best = max(runs, key=lambda name: runs[name].metrics["validation_auc"])
        metrics = {
            "format_version": METRICS_VERSION,
            "best": best,
            "aggregators": {
                name: {key: run.metrics[key] for key in ("validation_auc", "test")}
                for name, run in runs.items()
            },
            "differences": _differences(held_out),
        }
        tables = _tables(metrics)
        runs[best].model.save(out / "model")
        write_json(out / "metrics.json", metrics)
        notes = [
            f"{best} had the highest validation AUC, and is the model in model/. Each "
            "aggregator's folder has its own model and report.",
            *cautions(held_out[best], runs[best].metrics["test"]),
            *leak_caution(cohort.leaked),
        ]
        title = f"Aggregators compared on {first.target}"
        write_page(out, title, notes, [*tables, _plots(held_out, metrics)])
    return Run(out, runs[best].model, metrics, tables, failed, runs)


def _differences(held_out: Mapping[str, HeldOut]) -> dict[str, dict[str, Any]]:
    """[a][b][figure] is a's minus b's, per slide, with both on the same resamples of patients."""
    differences: dict[str, dict[str, Any]] = {name: {} for name in held_out}
    for one, other in permutations(held_out, 2):
        mine, theirs = held_out[one].resampled, held_out[other].resampled
        differences[one][other] = {x: estimate(mean_of_defined(mine[x] - theirs[x])) for x in mine}
    return differences


def _ranked(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return dict(sorted(metrics["aggregators"].items(), key=lambda x: -x[1]["validation_auc"]))


def _tables(metrics: Mapping[str, Any]) -> list[ResultTable]:
    best, ranked = metrics["best"], _ranked(metrics)
    titles = [TITLES[name] if name != "accuracy" else "Accuracy" for name in _SHOWN]
    test = ranked[best]["test"]
    results = ResultTable(
        title="Results",
        method=f"Per slide, on {test['slides']:,} test slides, as the mean over the folds and with "
        "95% intervals from resampling patients. Balanced accuracy is at each fold's threshold, "
        "and accuracy is of the likeliest class. In order of validation AUC.",
        columns=["Aggregator", "Validation AUC", *titles],
        rows=[
            [
                *(name, f"{each['validation_auc']:.3f}"),
                *(format_estimate(each["test"]["slide"][figure]) for figure in _SHOWN),
            ]
            for name, each in ranked.items()
        ],
    )
    against = {name: metrics["differences"][name][best] for name in ranked if name != best}
    differences = ResultTable(
        title=f"Differences from {best}",
        method="Paired: both are scored on the same resamples. An interval that holds 0 shows no "
        "difference. The intervals leave out the luck of the training seed, and are not corrected "
        "for the number of comparisons.",
        columns=["Aggregator", *titles],
        rows=[[name, *(format_estimate(x[f], "+") for f in _SHOWN)] for name, x in against.items()],
    )
    return [results, differences]


def _plots(held_out: Mapping[str, HeldOut], metrics: Mapping[str, Any]) -> list[Plot]:
    best, ranked = metrics["best"], _ranked(metrics)
    aucs = {name: each["test"]["slide"]["auc"] for name, each in ranked.items()}
    gaps = {name: metrics["differences"][name][best]["auc"] for name in ranked if name != best}
    curves = {
        name: [curve for of_class in each.values() for curve in of_class]
        for name in ranked
        if (each := roc_curves(held_out[name]))
    }
    return [
        Plot("auc", plots.interval_plot(aucs, "AUC"), "Test AUC, with 95% intervals."),
        Plot(
            "differences",
            plots.interval_plot(gaps, f"AUC minus that of {best}", zero=True),
            "Paired differences, with 95% intervals.",
        ),
        Plot(
            "roc",
            plots.roc_plot(curves, show_folds=False),
            "ROC per slide, as the mean over the folds, and over the classes if more than two.",
        ),
    ]

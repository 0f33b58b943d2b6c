"""Figures as the tables and sentences of a card, a report and the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from zoo.core.intervals import RESAMPLES, format_estimate
from zoo.core.tables import ResultTable
from zoo.mil.cohort import Cohort
from zoo.mil.held_out import HeldOut
from zoo.mil.labels import knows_patients
from zoo.mil.metrics import TITLES
from zoo.mil.recipe import Recipe
from zoo.registry.build import recorded_plugin
from zoo.store.card import Card

METRICS_VERSION = 1
_FEW_PATIENTS = 20


def results_table(test: Mapping[str, Any]) -> ResultTable:
    levels = [level for level in ("slide", "patient") if level in test]
    folds, has_threshold = (
        len(test["slide"]["auc"]["folds"]),
        "accuracy_at_threshold" in test["slide"],
    )
    has_patients = "patients_of_two_classes" in test
    method = [
        f"{test['slides']:,} test slides" + (f" of {test['patients']:,} patients" * has_patients),
        f", as the mean over {folds} folds" * (folds > 1),
        f". Brackets are 95% intervals from {RESAMPLES:,} resamples of the ",
        "patients. A patient's slides are averaged. " if has_patients else "slides. ",
    ]
    if has_threshold:
        which = "each fold's own threshold" if folds > 1 else "the stored threshold"
        method.append(f"Balanced accuracy, sensitivity and specificity are at {which}.")
    else:
        method.append("The answer is the likeliest class. Figures of one class are macro averages.")
    titles = TITLES if has_threshold else TITLES | {"accuracy": "Accuracy"}
    return ResultTable(
        title="Results",
        method="".join(method),
        columns=["Figure", *(f"Per {level}" for level in levels)],
        rows=[
            [titles[name], *(_cell(test[level][name]) for level in levels)]
            for name in test["slide"]
        ],
    )


def breakdown_tables(test: Mapping[str, Any]) -> list[ResultTable]:
    names = ("auc", "balanced_accuracy", "sensitivity", "specificity")
    return [
        ResultTable(
            title=f"By {column}",
            method="Per slide, with the folds pooled. A figure that needs an absent class is "
            "undefined.",
            columns=[column, "Slides", *(TITLES[name] for name in names)],
            rows=[
                [value or "(blank)", str(x["slides"]), *(_cell(x["slide"][name]) for name in names)]
                for value, x in groups.items()
            ],
        )
        for column, groups in test["by"].items()
    ]


def cautions(held_out: HeldOut, test: Mapping[str, Any]) -> list[str]:
    """What a reader must know before trusting the figures."""
    notes = []
    if not knows_patients([row.label for row in held_out.rows]):
        notes.append("Patients are not known: each slide was taken to be another patient's.")
    patients = {(row.truth, row.label.case_id) for row in held_out.rows}
    classes = range(len(held_out.target.classes))
    if (fewest := min(sum(x == k for x, _ in patients) for k in classes)) < _FEW_PATIENTS:
        notes.append(
            f"The smallest class has {fewest} in the test. With under {_FEW_PATIENTS} patients of "
            "a class, the intervals are too narrow."
        )
    if mixed := test.get("patients_of_two_classes"):
        notes.append(f"The figures per patient leave out those with two classes of slide: {mixed}.")
    return notes


def leak_caution(leaked: Sequence[str]) -> list[str]:
    note = f"The figures flatter: the split has patients on two sides ({len(leaked)})."
    return [note] if leaked else []


def describe_run(
    recipe: Recipe,
    cohort: Cohort,
    held_out: HeldOut,
    metrics: Mapping[str, Any],
    notes: Sequence[str],
) -> Card:
    aggregator, train = recipe.aggregator.record("aggregator"), recipe.train
    citation = recorded_plugin("aggregator", aggregator).load().citation
    optimizer = f"Lookahead over {train.optimizer}" if train.lookahead else train.optimizer
    folds, test = metrics["folds"], metrics["test"]
    slides = round(sum(each["slides"]["train"] for each in folds) / len(folds))
    epochs = ", ".join(f"{each['best_epoch']} of {each['epochs']}" for each in folds)
    limits = cautions(held_out, test) if test else ["No slide was held out, so none was measured."]
    search = metrics.get("search")
    if len(folds) > 1 and not search:
        limits.append(
            f"The saved model averages the {len(folds)} folds' models. The figures are those "
            "members' out-of-fold ones: the average itself has not been measured."
        )
    limits += [*notes, *leak_caution(cohort.leaked)]
    return Card(
        name=f"{aggregator.name}-{recipe.target}",
        summary=f"Classifies a slide as {' or '.join(cohort.target.classes)}.",
        caveat=recipe.caveat,
        training=f"Trained on {slides:,} slides{' a fold' * (len(folds) > 1)}, with {optimizer} at "
        f"a rate of {train.lr:.3g} and seed {recipe.seed}. The epoch with the lowest validation "
        f"loss was kept ({epochs})."
        + (f" Whole groups by '{recipe.fold_by}' were held out." if recipe.fold_by else ""),
        results=[results_table(test)] if test else [],
        limits=limits,
        citations=[citation] if citation else [],
    )


def _cell(figure: Any) -> str:
    """A mean says so when it leaves out folds, such as a hospital with one class."""
    defined, folds = sum(each is not None for each in figure["folds"]), len(figure["folds"])
    return format_estimate(figure) + (f", {defined} of {folds} folds" * (0 < defined < folds))

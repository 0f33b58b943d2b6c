"""What a run says about itself: its splits, predictions, figures and card."""

from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.files import write_json
from zoo.core.tables import write_table
from zoo.engine.checkpoint import History
from zoo.mil.cohort import Cohort, LabelledBag
from zoo.mil.config import Target
from zoo.mil.metrics import choose_threshold, summarize
from zoo.mil.recipe import Recipe
from zoo.mil.task import BagTask
from zoo.registry.build import recorded_plugin
from zoo.store.card import Card, ResultTable


def write_splits(out: Path, cohort: Cohort) -> None:
    rows = (vars(bag) | {"fold": 0} for bag in cohort.bags)
    write_table(out / "splits.csv", ["slide_id", "case_id", "fold", "role"], rows)


def evaluate_run(
    out: Path, task: BagTask, cohort: Cohort, history: History
) -> tuple[Target, dict[str, Any]]:
    """Choose the threshold on the validation slides, then score the test slides once."""

    def predict(role: str) -> tuple[np.ndarray, np.ndarray]:
        bags = cohort.with_role(role)
        return np.array([bag.target for bag in bags]), np.array(list(map(task.probabilities, bags)))

    target = cohort.target
    targets, probabilities = predict("validation")
    if (positive := target.positive_index) is not None:
        threshold = choose_threshold(targets == positive, probabilities[:, positive])
        target = target.model_copy(update={"threshold": threshold})
    metrics: dict[str, Any] = {
        "format_version": 1,
        "epochs": len(history.epochs),
        "best_epoch": history.best_epoch,
        "threshold": target.threshold,
        "validation": {"slides": len(targets)} | summarize(targets, probabilities, target),
    }
    targets, probabilities = predict("test")
    if len(targets):
        metrics["test"] = {"slides": len(targets)} | summarize(targets, probabilities, target)
    _write_predictions(out, cohort.with_role("test"), probabilities, target)
    metrics["history"] = history.epochs
    write_json(out / "metrics.json", metrics)
    return target, metrics


def results_table(metrics: dict[str, Any]) -> ResultTable:
    roles = [role for role in ("validation", "test") if role in metrics]

    def cell(value: float | None) -> str:
        return (
            "undefined"
            if value is None
            else f"{value:.3f}"
            if isinstance(value, float)
            else str(value)
        )

    return ResultTable(
        title="Results",
        method="Per slide, on one split, with no intervals. The validation slides chose the epoch "
        "and the threshold, so their figures are optimistic.",
        columns=["Figure", *roles],
        rows=[
            [
                name.replace("_", " ").replace("auc", "AUC"),
                *(cell(metrics[role][name]) for role in roles),
            ]
            for name in metrics["validation"]
        ],
    )


def describe_run(recipe: Recipe, cohort: Cohort, metrics: dict[str, Any]) -> Card:
    aggregator, train = recipe.aggregator.record("aggregator"), recipe.train
    citation = recorded_plugin("aggregator", aggregator).load().citation
    optimizer = f"Lookahead over {train.optimizer}" if train.lookahead else train.optimizer
    return Card(
        name=f"{aggregator.name}-{recipe.target}",
        summary=f"Classifies a slide as {' or '.join(cohort.target.classes)}.",
        caveat=recipe.caveat,
        training=f"{len(cohort.with_role('train'))} slides; {optimizer} at a rate of {train.lr:g}, "
        f"seed {recipe.seed}. Epoch {metrics['best_epoch']} of {metrics['epochs']} had the lowest "
        "validation loss and was kept.",
        results=[results_table(metrics)],
        citations=[citation] if citation else [],
    )


def _write_predictions(
    out: Path, bags: list[LabelledBag], probabilities: np.ndarray, target: Target
) -> None:
    names = [f"p_{name}" for name in target.classes]
    rows = (
        vars(bag)
        | {"fold": 0, "label": target.classes[bag.target]}
        | {"prediction": target.classes[int(target.decide(row))]}
        | dict(zip(names, row.tolist(), strict=True))
        for bag, row in zip(bags, probabilities, strict=True)
    )
    columns = ["slide_id", "case_id", "fold", "label", "prediction", *names]
    write_table(out / "predictions.csv", columns, rows)

"""From a recipe to a run folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.cluster.compute import Compute
from zoo.core.files import write_json
from zoo.core.tables import write_table
from zoo.engine.results import Run, SearchResults
from zoo.engine.run_folder import begin_run, check_recipe, hold_run_folder
from zoo.mil.cohort import Cohort
from zoo.mil.config import ModelConfig
from zoo.mil.folds import TrainedFold, new_network, with_threshold
from zoo.mil.gathering import gather_cohort
from zoo.mil.held_out import Answer, HeldOut
from zoo.mil.model import SlideModel
from zoo.mil.recipe import Recipe
from zoo.mil.report import write_report
from zoo.mil.results import METRICS_VERSION, breakdown_tables, describe_run
from zoo.mil.spreading import check_batch, train_folds


def train_recipe(recipe: Recipe, out: Path, compute: Compute) -> Run:
    if (recipe.folds or 1) == 1 and not (recipe.fold_by or recipe.splits):
        check_batch(recipe, compute)  # before hours of extraction
    with hold_run_folder(out):
        check_recipe(out, recipe.resolved())
        cohort, failed = gather_cohort(recipe, out / "features", compute)
        new_network(recipe, cohort, 0)  # a bad option must not claim the folder
        begin_run(out, recipe.resolved(), cohort.fingerprint)
        write_splits(out, cohort)
        [(_, folds)] = train_folds({out: recipe}, cohort, compute)
        return finish_run(recipe, cohort, folds, failed, out, compute.device)[0]


def finish_run(
    recipe: Recipe,
    cohort: Cohort,
    folds: Sequence[TrainedFold],
    failed: list[str],
    out: Path,
    device: str | None,
    search: SearchResults | None = None,
) -> tuple[Run, HeldOut]:
    """Write the model, its figures and its report into `out`, which the caller holds."""
    # Pooled for the saved model alone: one fold's validation slides are another's test.
    target = with_threshold(cohort.target, [row for each in folds for row in each.validation])
    targets = {number: each.target for number, each in enumerate(folds)}
    held_out = HeldOut([row for each in folds for row in each.test], targets)
    if search:  # its folds share one test, which the saved model can therefore sit itself
        held_out = HeldOut(
            [_averaged(x) for x in zip(*(x.test for x in folds), strict=True)], {0: target}
        )
    metrics: dict[str, Any] = {
        "format_version": METRICS_VERSION,
        **target.model_dump(mode="json", exclude={"kind"}),
        "validation_auc": float(np.mean([each.record["validation_auc"] for each in folds])),
        "leaked_patients": len(cohort.leaked),
        "test": held_out.summary(recipe.report_by) if held_out.rows else None,
        "folds": [each.record for each in folds],
    } | ({"search": search.summary} if search else {})
    config = ModelConfig(
        in_dim=cohort.dim,
        aggregator=recipe.aggregator.record("aggregator"),
        members=len(folds),
        standardize=recipe.standardize,
        preprocessing=cohort.preprocessing,
        target=target,
        card=describe_run(recipe, cohort, held_out, metrics, search.notes if search else []),
    )
    model = SlideModel(
        config, [each.network for each in folds], device=device, folder=out / "model"
    )
    model.save(out / "model")
    held_out.write(out / "predictions.csv")
    write_json(out / "metrics.json", metrics)
    card = config.card
    notes, tables = [card.caveat, card.training, *card.limits], list(card.results)
    write_report(
        out, card.name, notes, held_out, metrics, [search.table, search.plots] if search else []
    )
    if search:
        tables.insert(0, search.table)
    if held_out.rows:
        tables += breakdown_tables(metrics["test"])
    return Run(out, model, metrics, tables, failed), held_out


def write_splits(out: Path, cohort: Cohort) -> None:
    rows = (
        vars(bag.label) | {"fold": number, "role": fold[bag.label.slide_id]}
        for number, fold in enumerate(cohort.folds)
        for bag in cohort.bags
        if bag.label.slide_id in fold
    )
    write_table(out / "splits.csv", ["slide_id", "case_id", "fold", "role"], rows)


def _averaged(answers: Sequence[Answer]) -> Answer:
    return replace(answers[0], probabilities=np.mean([x.probabilities for x in answers], axis=0))

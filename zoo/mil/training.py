"""From a recipe to a run folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.core.errors import ZooError
from zoo.core.files import write_json
from zoo.core.progress import log
from zoo.core.tables import ResultTable, write_table
from zoo.engine.run_folder import begin_run, check_recipe, hold_run_folder
from zoo.mil.cohort import Cohort, make_cohort
from zoo.mil.config import ModelConfig
from zoo.mil.folds import new_network, train_fold, with_threshold
from zoo.mil.held_out import HeldOut
from zoo.mil.labels import Label, make_target, match_labels
from zoo.mil.model import SlideModel
from zoo.mil.recipe import Recipe
from zoo.mil.report import write_report
from zoo.mil.results import METRICS_VERSION, breakdown_tables, describe_run
from zoo.mil.splits import check_leaks, make_folds
from zoo.slides.encoding import TileEncoder
from zoo.slides.extract import extract_slides
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, find_sources


@dataclass(frozen=True)
class Run:
    """A finished run. For a comparison, `model` is that of the best aggregator on validation."""

    path: Path
    model: SlideModel
    metrics: dict[str, Any] = field(repr=False)
    tables: list[ResultTable] = field(repr=False)  # the main results, as a person reads them
    failed: list[str]  # the slides that could not be read, and were left out
    runs: dict[str, "Run"] = field(default_factory=dict, repr=False)  # those compared


def train_recipe(recipe: Recipe, out: Path, device: torch.device) -> Run:
    with hold_run_folder(out):
        check_recipe(out, recipe.resolved())
        cohort, failed = gather_cohort(recipe, out, device)
        return train_cohort(recipe, cohort, failed, out, device)[0]


def gather_cohort(recipe: Recipe, out: Path, device: torch.device) -> tuple[Cohort, list[str]]:
    """The labelled bags, extracted first if need be, and the slides that failed."""
    files, failed = _feature_files(recipe, out, device)
    cohort = make_cohort(files, recipe)
    if cohort.target.positive and not recipe.positive:
        log.info("The positive class is '%s'. Change it with --positive.", cohort.target.positive)
    if cohort.preprocessing is None:
        log.warning(
            "The features do not record their encoder, so the model will take features only. "
            "--features-from declares it."
        )
    unused = {"encoder"} if recipe.features_from else {"encoder", "tiling"}
    if recipe.slides is None and (given := sorted(recipe.model_fields_set & unused)):
        log.warning("Not used, as the features are already made: %s.", " and ".join(given))
    return cohort, failed


def train_cohort(
    recipe: Recipe, cohort: Cohort, failed: list[str], out: Path, device: torch.device
) -> tuple[Run, HeldOut]:
    """Train every fold into `out`, which the caller holds."""
    new_network(recipe, cohort, 0)  # a bad option must not claim the folder
    begin_run(out, recipe.resolved(), cohort.fingerprint)
    write_splits(out, cohort)
    folds = [train_fold(recipe, cohort, fold, out, device) for fold in range(len(cohort.folds))]

    # Pooled for the saved model alone: one fold's validation slides are another's test.
    target = with_threshold(cohort.target, [row for each in folds for row in each.validation])
    targets = {number: each.target for number, each in enumerate(folds)}
    held_out = HeldOut([row for each in folds for row in each.test], targets)
    metrics: dict[str, Any] = {
        "format_version": METRICS_VERSION,
        **target.model_dump(mode="json", exclude={"kind"}),
        "validation_auc": float(np.mean([each.record["validation_auc"] for each in folds])),
        "leaked_patients": len(cohort.leaked),
        "test": held_out.summary(recipe.report_by) if held_out.rows else None,
        "folds": [each.record for each in folds],
    }
    config = ModelConfig(
        in_dim=cohort.dim,
        aggregator=recipe.aggregator.record("aggregator"),
        members=len(folds),
        standardize=recipe.standardize,
        preprocessing=cohort.preprocessing,
        target=target,
        card=describe_run(recipe, cohort, held_out, metrics),
    )
    model = SlideModel(
        config, [each.network for each in folds], device=device, folder=out / "model"
    )
    model.save(out / "model")
    held_out.write(out / "predictions.csv")
    write_json(out / "metrics.json", metrics)
    card = config.card
    write_report(out, card.name, [card.caveat, card.training, *card.limits], held_out, metrics)
    tables = [*card.results, *(breakdown_tables(metrics["test"]) if held_out.rows else [])]
    return Run(out, model, metrics, tables, failed), held_out


def write_splits(out: Path, cohort: Cohort) -> None:
    rows = (
        vars(bag.label) | {"fold": number, "role": fold[bag.label.slide_id]}
        for number, fold in enumerate(cohort.folds)
        for bag in cohort.bags
        if bag.label.slide_id in fold
    )
    write_table(out / "splits.csv", ["slide_id", "case_id", "fold", "role"], rows)


def _feature_files(
    recipe: Recipe, out: Path, device: torch.device
) -> tuple[dict[Path, Label], list[str]]:
    if recipe.slides is None:
        matched = match_labels(recipe, find_sources(recipe.features or [], FEATURE_SUFFIXES))
        return {source.path: label for source, label in matched.items()}, []
    matched = match_labels(recipe, find_sources(recipe.slides, SLIDE_SUFFIXES))
    labels = list(matched.values())
    # A mistake in the labels must show now, not after hours of extraction.
    make_target(labels, recipe, recipe.positive)
    check_leaks(labels, make_folds(labels, recipe), recipe.allow_leaks)
    encoder = TileEncoder(recipe.encoder.record("encoder"), recipe.tiling, device)
    folder = recipe.features or out / "features"
    outcomes = extract_slides(list(matched), encoder, folder, slide_mpp=recipe.slide_mpp)
    files = {each.path: label for each, label in zip(outcomes, labels, strict=True) if each.path}
    if not files:
        raise ZooError(f"No slide could be read. The first: {outcomes[0].message}")
    return files, [each.slide_id for each in outcomes if each.status == "failed"]

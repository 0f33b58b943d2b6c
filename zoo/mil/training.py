"""From a recipe to a run folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.engine.loop import Trainer, seeded
from zoo.engine.run_folder import begin_run, check_recipe, hold_run_folder
from zoo.mil.cohort import Cohort, make_cohort
from zoo.mil.config import ModelConfig
from zoo.mil.labels import Label, make_target, match_labels
from zoo.mil.model import SlideModel
from zoo.mil.network import BagNetwork
from zoo.mil.recipe import Recipe
from zoo.mil.run_results import describe_run, evaluate_run, write_splits
from zoo.mil.splits import assign_roles
from zoo.mil.task import BagTask
from zoo.registry.build import build
from zoo.slides.encoding import TileEncoder
from zoo.slides.extract import extract_slides
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, find_sources


@dataclass(frozen=True)
class Run:
    path: Path
    model: SlideModel
    metrics: dict[str, Any] = field(repr=False)
    failed: list[str]  # the slides that could not be read, and were left out


def train_recipe(recipe: Recipe, out: Path, device: torch.device) -> Run:
    resolved = recipe.resolved()
    with hold_run_folder(out):
        check_recipe(out, resolved)
        files, failed = _feature_files(recipe, out, device)
        cohort = make_cohort(files, recipe)
        _announce(recipe, cohort)

        aggregator = recipe.aggregator.record("aggregator")
        with seeded(recipe.seed):
            module = build(
                "aggregator", aggregator, in_dim=cohort.dim, num_outputs=len(cohort.target.classes)
            )
        network = BagNetwork(module, recipe.standardize)
        task = BagTask(network, cohort.with_role("train"), cohort.with_role("validation"))
        if network.standardizer:
            network.standardizer.fit(bag.load().features for bag in task.training)

        begin_run(out, resolved, cohort.fingerprint)
        write_splits(out, cohort)
        history = Trainer(task, recipe.train, folder=out, device=device, seed=recipe.seed).fit()

        target, metrics = evaluate_run(out, task, cohort, history)
        config = ModelConfig(
            in_dim=cohort.dim,
            aggregator=aggregator,
            standardize=recipe.standardize,
            preprocessing=cohort.preprocessing,
            target=target,
            card=describe_run(recipe, cohort, metrics),
        )
        model = SlideModel(config, network, device=device)
        model.save(out / "model")
    return Run(out, model, metrics, failed)


def _feature_files(
    recipe: Recipe, out: Path, device: torch.device
) -> tuple[dict[Path, Label], list[str]]:
    """The labelled feature files, extracted first if need be, and the slides that failed."""
    if recipe.slides is None:
        labels = match_labels(recipe, find_sources(recipe.features or [], FEATURE_SUFFIXES))
        return {source.path: label for source, label in labels.items()}, []
    labels = match_labels(recipe, find_sources(recipe.slides, SLIDE_SUFFIXES))
    # A mistake in the labels must show now, not after hours of extraction.
    make_target(list(labels.values()), recipe)
    assign_roles(list(labels.values()), recipe.split, recipe.seed)
    encoder = TileEncoder(recipe.encoder.record("encoder"), recipe.tiling, device)
    folder = recipe.features or out / "features"
    outcomes = extract_slides(list(labels), encoder, folder, slide_mpp=recipe.slide_mpp)
    files = {
        each.path: label for each, label in zip(outcomes, labels.values(), strict=True) if each.path
    }
    if not files:
        raise ZooError(f"No slide could be read. The first: {outcomes[0].message}")
    return files, [each.slide_id for each in outcomes if each.status == "failed"]


def _announce(recipe: Recipe, cohort: Cohort) -> None:
    counts = (len(cohort.with_role(role)) for role in ("train", "validation", "test"))
    log.info("Slides: %d for training, %d for validation, %d for the test.", *counts)
    if cohort.target.positive and not recipe.positive:
        log.info("The positive class is '%s'. Change it with --positive.", cohort.target.positive)
    if cohort.preprocessing is None:
        log.warning("The features do not record their encoder: the model will take features only.")
    if recipe.slides is None and recipe.model_fields_set & {"tiling", "encoder"}:
        log.warning("The recipe's tiling and encoder are not used: the features are already made.")

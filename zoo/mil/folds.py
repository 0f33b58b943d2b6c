"""Training one fold, and choosing its threshold before any test slide is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.core.progress import log
from zoo.engine.loop import Trainer, seeded
from zoo.engine.workers import Workers
from zoo.mil.cohort import Cohort
from zoo.mil.config import Target
from zoo.mil.held_out import Answer
from zoo.mil.metrics import choose_threshold
from zoo.mil.network import BagNetwork
from zoo.mil.recipe import Recipe
from zoo.mil.task import BagTask
from zoo.registry.build import build


@dataclass(frozen=True)
class TrainedFold:
    network: BagNetwork
    target: Target  # with this fold's threshold
    validation: list[Answer]
    test: list[Answer]
    record: dict[str, Any]  # its entry in metrics.json


def new_network(recipe: Recipe, cohort: Cohort, fold: int) -> BagNetwork:
    plugin, classes = recipe.aggregator.record("aggregator"), len(cohort.target.classes)
    with seeded(recipe.seed + fold):
        aggregator = build("aggregator", plugin, in_dim=cohort.dim, num_outputs=classes)
    return BagNetwork(aggregator, recipe.standardize)


def make_trainer(
    recipe: Recipe, cohort: Cohort, fold: int, out: Path, device: torch.device, workers: Workers
) -> Trainer[BagTask]:
    training, validation = (cohort.with_role(fold, role) for role in ("train", "validation"))
    network = new_network(recipe, cohort, fold)
    if network.standardizer:
        network.standardizer.fit(bag.load().features for bag in training)
    task = BagTask(
        network,
        training,
        validation,
        class_weights=recipe.class_weights,
        max_tiles=recipe.max_tiles,
    )
    return Trainer(
        task,
        recipe.train,
        folder=out,
        part=f"fold-{fold}",
        device=device,
        seed=recipe.seed + fold,
        workers=workers,
    )


def train_fold(
    recipe: Recipe, cohort: Cohort, fold: int, out: Path, device: torch.device, workers: Workers
) -> TrainedFold:
    bags = {role: cohort.with_role(fold, role) for role in ("train", "validation", "test")}
    log.info(
        "%s, fold %d: %d slides for training, %d for validation, %d for the test.",
        *(recipe.aggregator.name, fold, *map(len, bags.values())),
    )
    trainer = make_trainer(recipe, cohort, fold, out, device, workers)
    history, task = trainer.fit(), trainer.task

    def answers(role: str) -> list[Answer]:
        found = zip(bags[role], task.answers(bags[role], workers), strict=True)
        return [Answer(bag.label, fold, bag.target, probabilities) for bag, probabilities in found]

    validation = answers("validation")
    target = with_threshold(cohort.target, validation)
    record = {
        "slides": {role: len(each) for role, each in bags.items()},
        "epochs": len(history.epochs),
        "best_epoch": history.best_epoch,
        "threshold": target.threshold,
        "validation_auc": history.best["validation/auc"],
        "history": history.epochs,
    }
    test = answers("test")
    return TrainedFold(task.module.cpu(), target, validation, test, record)


def with_threshold(target: Target, validation: Sequence[Answer]) -> Target:
    if (positive := target.positive_index) is None:
        return target
    is_positive = np.array([each.truth == positive for each in validation])
    probability = np.array([each.probabilities[positive] for each in validation])
    return target.model_copy(update={"threshold": choose_threshold(is_positive, probability)})

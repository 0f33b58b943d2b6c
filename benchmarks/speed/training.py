"""An epoch of `abmil`, beside a bare PyTorch loop over the same bags as tensors on the device.

Both train and validate. zoo's epoch also computes its metrics, and writes its checkpoint and log.
The files are in the system's cache, so slower storage makes streaming slower still.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.datasets.bags import random_cohort
from benchmarks.datasets.tcga import unpack
from benchmarks.speed.aggregators import DIM
from benchmarks.speed.measuring import Figure, Setup
from zoo.cluster.compute import Compute
from zoo.core.environment import environment
from zoo.core.progress import quietly
from zoo.engine.workers import Workers
from zoo.families import read_draft
from zoo.mil.experiment import SlideExperiment
from zoo.mil.recipe import SlideRecipe

SMALL_TARGET, LARGE_TARGET = 1.25, 1.1
Cohort = tuple[Path, Path]  # the features and the labels


def measure(setup: Setup) -> Iterator[Figure]:
    if setup.tcga:
        features = unpack(setup.tcga, "lung", setup.folder)
        case, small = "TCGA lung", (features, setup.tcga / "lung.csv")
    else:
        case = "Bags of 40 × 192"
        small = random_cohort(setup.folder / "small-bags", setup.size(958, 12), 40, 192)
    yield from _compare(setup, case, small, SMALL_TARGET, rounds=5)
    large = random_cohort(setup.folder / "large-bags", 12, setup.size(8_800, 20), DIM)
    yield from _compare(setup, f"Bags of 8,800 × {DIM:,}", large, LARGE_TARGET, rounds=3)


def _compare(setup: Setup, case: str, cohort: Cohort, most: float, rounds: int) -> Iterator[Figure]:
    train = {"epochs": 1 + rounds, "patience": None, "precision": "float32"}
    values = {"features": cohort[0], "labels": cohort[1], "aggregator": "abmil", "train": train}
    [recipe] = read_draft(None, values)[1].recipes().values()
    assert isinstance(recipe, SlideRecipe)
    with quietly():
        held = SlideExperiment([recipe], setup.folder, Compute(setup.folder), False)
        with environment(ZOO_BAGS_GB="0"):
            streamed = SlideExperiment([recipe], setup.folder, Compute(setup.folder), False)
        forms = [_bare_epoch(held, recipe, setup.device)]
        for name, experiment in {"held": held, "streamed": streamed}.items():
            folder = setup.folder / f"{name} {cohort[0].name}"
            epochs = experiment.trainer(recipe, 0, folder, setup.device, Workers()).epochs()
            forms.append(epochs.__next__)
        bare, in_memory, from_files = setup.seconds(forms, rounds)
    yield Figure.growth(f"{case}, in memory", bare, in_memory, "s", most)
    yield replace(Figure.growth(f"{case}, streamed", bare, from_files, "s", np.inf), target="")


def _bare_epoch(
    experiment: SlideExperiment, recipe: SlideRecipe, device: torch.device
) -> Callable[[], object]:
    """The loop that one would write by hand, with the same fused optimiser."""
    aggregator = experiment.network(recipe, 0).aggregator.to(device)
    rate, decay = recipe.train.lr, recipe.train.weight_decay
    optimizer = torch.optim.Adam(aggregator.parameters(), rate, weight_decay=decay, fused=True)
    training, validation = (
        [
            (torch.tensor(one.load().features).to(device), torch.tensor(one.target).to(device))
            for one in experiment.cohort(recipe).with_role(0, role)
        ]
        for role in ("train", "validation")
    )

    def epoch() -> list[float]:
        torch.set_flush_denormal(True)  # as zoo does, or this loop would slow down as it trains
        aggregator.train()
        for index in torch.randperm(len(training)).tolist():
            features, target = training[index]
            F.cross_entropy(aggregator(features).logits, target).backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.set_flush_denormal(False)
        aggregator.eval()
        with torch.no_grad():
            return [F.cross_entropy(aggregator(bag).logits, y).item() for bag, y in validation]

    return epoch

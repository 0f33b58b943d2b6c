"""Training a slide model's folds, and making one model of them."""

import copy
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from zoo.cluster.compute import Compute
from zoo.contracts.target import Case, HeldOut, Target
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.results import Plot, Rows
from zoo.engine.loop import seeded
from zoo.engine.workers import Workers
from zoo.mil.card import describe_run
from zoo.mil.cohort import Cohort, gather_cohort
from zoo.mil.config import Architecture, SlideConfig
from zoo.mil.earlier_rule import with_earlier_rule
from zoo.mil.familiarity import summarise_slides
from zoo.mil.held_bags import hold
from zoo.mil.model import SlideModel
from zoo.mil.network import BagNetwork
from zoo.mil.recipe import SlideRecipe
from zoo.mil.task import BagTask
from zoo.registry.build import build
from zoo.render.plots import learning_plot
from zoo.runs.experiment import Experiment
from zoo.runs.held_out import describe_test
from zoo.runs.results import Findings
from zoo.runs.splits.roles import ROLES
from zoo.slides.features import Bag
from zoo.targets.scoring import averaged, validation_figures


@dataclass(frozen=True)
class TrainedFold:
    network: BagNetwork
    target: Target  # calibrated on this fold's validation slides
    validation: list[Case]
    test: list[Case]
    best: dict[str, float]  # the figures of the epoch that was kept
    record: dict[str, Any]  # its entry in metrics.json
    others: Sequence[tuple[SlideRecipe, BagNetwork]] = ()  # further trials that it averages


class SlideExperiment(Experiment):
    """Holds one cohort or, if a search varies the features, one for each set of them."""

    def __init__(
        self, recipes: Sequence[SlideRecipe], out: Path, compute: Compute, is_search: bool
    ) -> None:
        sets = {_feature_set(recipe): recipe for recipe in recipes}
        share_a_folder = len(sets) > 1 and len({recipe.features for recipe in recipes}) == 1
        self.is_search, self.cohorts = is_search, dict[str, Cohort]()
        self.held: dict[Path, Bag] | None = None  # the bags that a trial has read
        for number, (key, recipe) in enumerate(sets.items()):
            folder = (recipe.features or out / "features").resolve()
            folder /= f"set-{number}" if share_a_folder and recipe.slides else ""
            recipe = with_earlier_rule(recipe, out)
            self.cohorts[key] = cohort = gather_cohort(recipe, folder, compute, is_search, out)
            if odd := cohort.folds[0].keys() ^ self.cohort(recipes[0]).folds[0].keys():
                raise ZooError(
                    "Trials must be judged on the same slides, and only some of the features "
                    f"searched have these: {listing(sorted(odd))}. Leave them out of the labels."
                )
        self.folds, self.failed, self.splits = len(cohort.folds), cohort.failed, _splits(cohort)
        self.fingerprint = " ".join(cohort.fingerprint for cohort in self.cohorts.values())
        for recipe in recipes:
            lacking = [bag.path.name for bag in self.cohort(recipe).bags if not bag.has_coords]
            if lacking and recipe.method_class().needs_coords:
                raise ZooError(
                    f"{recipe.method_name} needs the tiles' coordinates, which these files lack: "
                    f"{listing(lacking, 3)}. Give features that have coords, or leave it out."
                )
        if is_search:
            self.fingerprint = hashlib.sha256(self.fingerprint.encode()).hexdigest()
            return
        if len(recipes) > 1 and not any("test" in fold.values() for fold in cohort.folds):
            raise ZooError("A comparison needs test slides, and this split has none.")
        for recipe in recipes:
            self.network(recipe, 0)  # a bad option must show now, and not claim the folder

    def cohort(self, recipe: SlideRecipe) -> Cohort:
        return self.cohorts[_feature_set(recipe)]

    def without_test(self) -> Self:
        blind = copy.copy(self)
        blind.cohorts = {key: cohort.without_test() for key, cohort in self.cohorts.items()}
        blind.held = {}
        return blind

    def files(self) -> Iterable[Path]:
        return (bag.path for cohort in self.cohorts.values() for bag in cohort.bags)

    def network(self, recipe: SlideRecipe, fold: int) -> BagNetwork:
        cohort, plugin = self.cohort(recipe), recipe.plugin("aggregator")
        with seeded(recipe.seed + fold):
            sizes = {"in_dim": cohort.dim, "num_outputs": cohort.target.num_outputs}
            aggregator = build("aggregator", plugin, **sizes)
            return BagNetwork(aggregator, recipe.standardize, recipe.local_evidence)

    def task(self, recipe: SlideRecipe, fold: int, workers: Workers) -> BagTask:
        cohort, network = self.cohort(recipe), self.network(recipe, fold)
        training, validation = (
            hold(cohort.with_role(fold, role), cohort, self.held)
            for role in ("train", "validation")
        )
        if network.standardizer:
            network.standardizer.fit(bag.load().features for bag in training)
        balance, max_tiles = recipe.class_weights, recipe.max_tiles
        return BagTask(network, cohort.target, training, validation, balance, max_tiles)

    def train_fold(
        self, recipe: SlideRecipe, fold: int, folder: Path, device: torch.device, workers: Workers
    ) -> TrainedFold:
        """Also scores the fold. Its target is calibrated before any test slide is read."""
        cohort, monitor = self.cohort(recipe), recipe.make_monitor()
        bags = {role: cohort.with_role(fold, role) for role in ROLES}
        log.info(
            "%s, fold %d: %d slides for training, %d for validation, %d for the test.",
            *(recipe.aggregator.name, fold, *map(len, bags.values())),
        )
        trainer = self.trainer(recipe, fold, folder, device, workers)
        history, task = trainer.fit(), trainer.task

        def cases(examples: Sequence[Any]) -> list[Case]:
            estimated = list(zip(examples, task.estimates(examples, workers), strict=True))
            if lost := [bag.path for bag, estimate in estimated if not np.isfinite(estimate).all()]:
                raise ZooError(
                    f"The model's output is not finite for {listing(lost, 3)}. Check whether those "
                    "features are far larger than the others."
                )
            return [bag.label.case(fold, bag.target, estimate) for bag, estimate in estimated]

        target = _calibrated(cohort.target, validation := cases(bags["validation"]))
        record = {
            "slides": {role: len(bags[role]) for role in ROLES},
            "epochs": len(history.epochs),
            "best_epoch": history.best_epoch,
            **target.model_dump(mode="json", include=set(target.calibrated)),
            monitor.key: monitor.read(history.best),
            "history": history.epochs,
        }
        test = cases(bags["test"])
        return TrainedFold(task.module.cpu(), target, validation, test, history.best, record)

    def average(
        self, trials: Sequence[tuple[SlideRecipe, Sequence[TrainedFold]]]
    ) -> list[TrainedFold]:
        recipes, merged = [recipe for recipe, _ in trials], []
        cohort = self.cohort(recipes[0])
        for number, alike in enumerate(zip(*(folds for _, folds in trials), strict=True)):
            validation = _mean_cases([fold.validation for fold in alike])
            # The loss is weighted as the best trial's was, so that the two can be compared.
            learned = [bag.target for bag in cohort.with_role(number, "train")]
            weight = cohort.target.balance(learned) if recipes[0].class_weights else lambda _: 1.0
            truths, estimates = zip(*((one.truth, one.estimate) for one in validation), strict=True)
            figures = validation_figures(cohort.target, truths, estimates, weight)
            best = {f"validation/{name}": float(value) for name, value in figures.items()}
            others = list(zip(recipes, (fold.network for fold in alike), strict=True))[1:]
            test = _mean_cases([fold.test for fold in alike])
            merged.append(
                replace(alike[0], validation=validation, test=test, best=best, others=others)
            )
        return merged

    def finish(
        self, recipe: SlideRecipe, folds: Sequence[TrainedFold], out: Path, device: str | None
    ) -> tuple[SlideModel, Findings]:
        cohort, records = self.cohort(recipe), [fold.record for fold in folds]
        # Validation is pooled for the saved model alone: one fold's is another fold's test.
        target = _calibrated(cohort.target, [case for fold in folds for case in fold.validation])
        targets = {number: fold.target for number, fold in enumerate(folds)}
        held_out = HeldOut([case for fold in folds for case in fold.test], targets)
        if self.is_search:  # its folds share one test, so the saved average can itself be tested
            held_out = HeldOut(_mean_cases([fold.test for fold in folds]), {0: target})
        loss, kept = target.wording().loss, [record["best_epoch"] for record in records]
        caption = f"The training loss is the method's own. The validation loss is {loss}."
        curves = Plot("learning", learning_plot([one["history"] for one in records], kept), caption)
        findings = describe_test(target, held_out, recipe.report_by, curves)
        findings.metrics |= {"leaked_patients": len(cohort.leaked), "folds": records}
        findings.subject = f" on {recipe.target}"
        if cohort.leaked:
            note = (
                f"The figures flatter: the split has patients on two sides ({len(cohort.leaked)})."
            )
            findings.cautions.append(note)
        learned = cohort.without_test().bags
        familiarity, limit = summarise_slides(
            np.stack([bag.mean for bag in learned]),
            np.array([bag.tiles for bag in learned]),
            [bag.label.case_id for bag in learned],
        )
        others = [other for other, _ in folds[0].others]
        config = SlideConfig(
            in_dim=cohort.dim,
            aggregator=recipe.plugin("aggregator"),
            members=len(folds),
            standardize=recipe.standardize,
            local_evidence=recipe.local_evidence,
            averaged_with=tuple(map(_architecture, others)),
            unfamiliar_above=limit,
            preprocessing=cohort.preprocessing,
            target=target,
            named_encoder=cohort.named_encoder,
            card=describe_run([recipe, *others], target, findings, self.is_search),
        )
        networks = [fold.network for fold in folds]
        networks += [fold.others[at][1] for at in range(len(others)) for fold in folds]
        return SlideModel(config, networks, device=device, familiarity=familiarity), findings

    def repeatable(self, recipe: SlideRecipe) -> dict[str, Any]:
        values = recipe.resolved() | {"splits": "splits.csv", "folds": None, "fold_by": None}
        if recipe.slides:  # so that they are not extracted again
            values["features"] = str(self.cohort(recipe).bags[0].path.parent)
        return values


def _feature_set(recipe: SlideRecipe) -> str:
    return recipe.model_dump_json(include=set(recipe.data_keys))


def _architecture(recipe: SlideRecipe) -> Architecture:
    switches = recipe.model_dump(include={"standardize", "local_evidence"})
    return Architecture(aggregator=recipe.plugin("aggregator"), **switches)


def _mean_cases(models: Sequence[Sequence[Case]]) -> list[Case]:
    """From several models' answers for the same slides, in the same order."""
    return [averaged(cases) for cases in zip(*models, strict=True)]


def _calibrated(target: Target, validation: Sequence[Case]) -> Target:
    held_out = HeldOut(validation, {})
    return target.calibrate(held_out.truths, held_out.estimates)


def _splits(cohort: Cohort) -> Rows:
    rows = [
        {"slide_id": name, "case_id": bag.label.case_id, "fold": number, "role": fold[name]}
        for number, fold in enumerate(cohort.folds)
        for bag in cohort.bags
        if (name := bag.label.slide_id) in fold
    ]
    return Rows(list(rows[0]), rows)

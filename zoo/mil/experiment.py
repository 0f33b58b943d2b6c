"""Training a slide model's folds, and making one model of them."""

import copy
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
import torch

from zoo.cluster.compute import Compute
from zoo.cohort.splits.roles import ROLES
from zoo.cohort.splits.rows import split_table
from zoo.cohort.splits.training_share import patients_in_share
from zoo.core.device import pick_device, place
from zoo.core.errors import ZooError, listing
from zoo.core.folders.fingerprints import case_fingerprint, readable_fingerprints
from zoo.core.progress import log
from zoo.engine.checkpoint import History
from zoo.engine.loop import seeded
from zoo.engine.workers import Workers
from zoo.mil.card import slide_card
from zoo.mil.config import Architecture, SlideConfig
from zoo.mil.model import SlideModel
from zoo.mil.network.aggregator_loss import instead, suits
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.network.covariates import covariate_texts, learn_covariates
from zoo.mil.recipe import SlideRecipe
from zoo.mil.slide_profile import training_profile
from zoo.mil.study.added_value import fit_alone, linear_answers
from zoo.mil.study.explaining import explain_run, keep_tile_scores
from zoo.mil.study.findings import TrainedFold, describe_study, score_study
from zoo.mil.study.tile_labels import add_tile_figures
from zoo.mil.training.cohort import Cohort, gather_cohort
from zoo.mil.training.fold_answers import Answers, answer_fold, mean_answers
from zoo.mil.training.parent_network import check_features, head_names, inherit
from zoo.mil.training.task import BagTask
from zoo.registry.build import build
from zoo.runs.experiment import Experiment, Seeds
from zoo.runs.parent import parent_of_kind
from zoo.runs.report.held_out import answered_by_parent, foreseen_titles
from zoo.runs.results import Findings
from zoo.slides.origins import slide_origins
from zoo.targets.choice import can_keep_head
from zoo.targets.scoring import calibrated, loss_weight, validation_figures


class SlideExperiment(Experiment):
    """Holds one cohort or, if a search varies the features, one for each set of them."""

    averages_seeds = True

    def __init__(
        self, recipes: Sequence[SlideRecipe], out: Path, compute: Compute, is_search: bool
    ) -> None:
        sets = {_feature_set(recipe): recipe for recipe in recipes}
        share_a_folder = len(sets) > 1 and len({recipe.features for recipe in recipes}) == 1
        self.is_search, self.cohorts = is_search, dict[str, Cohort]()
        for number, (key, recipe) in enumerate(sets.items()):
            folder = (recipe.features or out / "features").resolve()
            if share_a_folder and recipe.slides:
                folder /= f"set-{number}"
            self.cohorts[key] = cohort = gather_cohort(recipe, folder, compute, is_search, out)
            if odd := cohort.folds[0].keys() ^ self.cohort(recipes[0]).folds[0].keys():
                raise ZooError(
                    "Trials must be judged on the same slides, and only some of the features "
                    f"searched have these: {listing(sorted(odd))}. Leave them out of the labels."
                )
        self.folds, self.failed = len(cohort.folds), cohort.failed
        self.splits = split_table("slide_id", cohort.patients, cohort.folds)
        self.digests, self.empty = cohort.digests, cohort.empty
        self.fingerprint = " ".join(cohort.fingerprint for cohort in self.cohorts.values())
        for recipe in recipes:
            if recipe.start_from:
                check_features(self.cohort(recipe), _parent(recipe).config)
            lacking = [bag.path.name for bag in self.cohort(recipe).bags if not bag.file.has_coords]
            if lacking and recipe.method_class().needs_coords:
                raise ZooError(
                    f"{recipe.method_name} needs the tiles' coordinates, which these files lack: "
                    f"{listing(lacking, 3)}. Give features that have coords, or leave it out."
                )
        if is_search:
            self.fingerprint = hashlib.sha256(self.fingerprint.encode()).hexdigest()
            return
        for recipe in recipes:
            # Building the network shows a bad option now, before the folder is claimed.
            if not suits(self.network(recipe, 0).aggregator, cohort.target):
                log.warning("%s", instead(recipe.method_name, cohort.target))

    def cohort(self, recipe: SlideRecipe) -> Cohort:
        return self.cohorts[_feature_set(recipe)]

    def without_test(self) -> Self:
        blind = copy.copy(self)
        blind.cohorts = {key: cohort.without_test() for key, cohort in self.cohorts.items()}
        return blind

    def with_share(self, share: float, seed: int) -> Self:
        def reduced(cohort: Cohort) -> Cohort:
            folds = []
            for number, fold in enumerate(cohort.folds):
                training = cohort.with_role(number, "train")
                strata = (
                    (one.label.case_id, cohort.target.stratum(one.target)) for one in training
                )
                kept, patients = patients_in_share(strata, share, seed), cohort.patients
                folds.append({k: r for k, r in fold.items() if r != "train" or patients[k] in kept})
            return replace(cohort, folds=folds)

        fewer = copy.copy(self)
        fewer.cohorts = {key: reduced(cohort) for key, cohort in self.cohorts.items()}
        return fewer

    def files(self) -> Iterable[Path]:
        return (bag.path for cohort in self.cohorts.values() for bag in cohort.bags)

    def input_fingerprints(self) -> dict[str, list[str]]:
        """The fingerprints of each slide's features and, where it is known, of the slide."""
        found, slides = defaultdict[str, set[str]](set), defaultdict[str, set[Path]](set)
        for cohort in self.cohorts.values():
            for bag in cohort.bags:
                name = bag.label.slide_id
                found[name].update(bag.file.known_by)
                if name in cohort.slides:
                    slides[name].add(cohort.slides[name])
        return {name: sorted({*own, *slide_origins(slides[name])}) for name, own in found.items()}

    def row_fingerprints(self, recipe: SlideRecipe) -> dict[str, str]:
        """Those of the slides if the run was given slides, and otherwise of the feature files."""
        cohort, found = self.cohort(recipe), {}
        slides = cohort.slides if recipe.slides else {}
        for fold in range(self.folds):
            for subject in cohort.with_role(fold, "test"):
                files: list[str] = []
                for bag in subject.slides:
                    slide = slides.get(bag.label.slide_id)
                    files += readable_fingerprints(slide) if slide else [bag.file.fingerprint]
                others = covariate_texts(recipe.covariates, subject.label.cells)
                fingerprint = case_fingerprint(files, others)
                found[subject.label.slide_id] = fingerprint
        return found

    def network(self, recipe: SlideRecipe, fold: int, more_outputs: int = 0) -> BagNetwork:
        cohort, plugin = self.cohort(recipe), recipe.plugin("aggregator")
        cells = [subject.label.cells for subject in cohort.with_role(fold, "train")]
        covariates = learn_covariates(recipe.covariates, cells)
        with seeded(recipe.seed + fold):
            sizes = {"in_dim": cohort.dim, "num_outputs": cohort.target.num_outputs + more_outputs}
            scale_dims = cohort.preprocessing.scale_dims if cohort.preprocessing else None
            aggregator = build("aggregator", plugin, scale_dims=scale_dims, **sizes)
            return BagNetwork(
                aggregator,
                standardize=recipe.standardize,
                local_evidence=recipe.local_evidence,
                covariates=covariates,
                has_classes=cohort.target.has_classes,
            )

    def task(self, recipe: SlideRecipe, fold: int, workers: Workers) -> BagTask:
        cohort, network = self.cohort(recipe), self.network(recipe, fold)
        training, validation = (cohort.with_role(fold, role) for role in ("train", "validation"))
        if recipe.start_from:
            parent, head = _parent(recipe), head_names(network, self.network(recipe, fold, 1))
            keeps_head = can_keep_head(cohort.target, parent.config.target)
            inherit(network, parent.networks[0], head, keeps_head=keeps_head, freeze=recipe.freeze)
        elif network.standardizer:
            network.standardizer.fit(bag.load().features for bag in training)
        if network.clinical:
            fit_alone(network.clinical, cohort, fold)
        return BagTask(network, cohort.target, training, validation, recipe, workers)

    def train_fold(
        self, recipe: SlideRecipe, fold: int, folder: Path, device: torch.device, workers: Workers
    ) -> TrainedFold:
        """Train and score a fold. Its target is calibrated on its validation slides alone."""
        cohort, monitor = self.cohort(recipe), recipe.make_monitor()
        subjects = {role: cohort.with_role(fold, role) for role in ROLES}
        log.info(
            "%s, fold %d: %d %ss for training, %d for validation, %d for the test.",
            recipe.aggregator.name,
            fold,
            len(subjects["train"]),
            cohort.unit,
            len(subjects["validation"]),
            len(subjects["test"]),
        )

        def train(changed: SlideRecipe, variant: str = "") -> tuple[BagNetwork, History, Answers]:
            trainer = self.trainer(changed, fold, folder, device, workers, variant)
            history = trainer.fit()
            answers = answer_fold(cohort, fold, partial(trainer.task.estimates, workers=workers))
            if recipe.freeze:  # the model is handed over with nothing frozen
                trainer.task.module.requires_grad_(True)
            return trainer.task.module.cpu(), history, answers

        network, history, answers = train(recipe)
        alone = {}
        if head := network.clinical:
            log.info("Fold %d again: slides alone.", fold)
            without_covariates = recipe.model_copy(update={"covariates": ()})
            alone["covariates"] = [linear_answers(head.covariates, cohort, fold)]
            alone["slides"] = [train(without_covariates, "-slides-alone")[2]]
        record = {
            "slides": {role: sum(len(one.slides) for one in subjects[role]) for role in ROLES},
            "epochs": len(history.epochs),
            "best_epoch": history.best_epoch,
            **_calibration(cohort, [answers]),
            monitor.key: monitor.read(history.best),
            "history": history.epochs,
        }
        return TrainedFold([network], [answers], history.best, record, alone)

    def average(
        self, trials: Sequence[tuple[SlideRecipe, Sequence[TrainedFold]]]
    ) -> list[TrainedFold]:
        recipes, merged = [recipe for recipe, _ in trials], []
        cohort = self.cohort(recipes[0])
        for number, alike in enumerate(zip(*(folds for _, folds in trials), strict=True)):
            answers = mean_answers([fold.answers[0] for fold in alike])
            alone = {
                name: [mean_answers([fold.alone[name][0] for fold in alike])]
                for name in alike[0].alone
            }
            # The loss is weighted as the best trial's was, so that the two can be compared.
            learned = [bag.target for bag in cohort.with_role(number, "train")]
            weight = loss_weight(cohort.target, learned, recipes[0].class_weights)
            truths = [case.truth for case in answers.validation]
            estimates = [case.estimate for case in answers.validation]
            figures = validation_figures(cohort.target, truths, estimates, weight)
            best = {f"validation/{name}": float(value) for name, value in figures.items()}
            others = list(zip(recipes, (fold.networks for fold in alike), strict=True))[1:]
            merged.append(
                replace(alike[0], answers=[answers], alone=alone, best=best, others=others)
            )
        return merged

    def finish_average(
        self, recipe: SlideRecipe, seeds: Seeds, out: Path, device: str | None
    ) -> tuple[SlideModel, Findings]:
        cohort, key, folds = self.cohort(recipe), recipe.make_monitor().key, []
        for alike in zip(*seeds, strict=True):
            fold = TrainedFold.of_seeds(alike)
            means = _calibration(cohort, fold.answers) | {
                key: fmean(one.record[key] for one in alike)
            }
            folds.append(replace(fold, record=fold.record | means))
        return self.finish(recipe, folds, out, device)

    def finish(
        self, recipe: SlideRecipe, folds: Sequence[TrainedFold], out: Path, device: str | None
    ) -> tuple[SlideModel, Findings]:
        cohort = self.cohort(recipe)
        validation = [mean_answers(fold.answers).validation for fold in folds]
        # Validation is pooled for the saved model alone: one fold's is another fold's test.
        target = calibrated(cohort.target, [case for cases in validation for case in cases])
        others, heads = [other for other, _ in folds[0].others], [f.networks[0] for f in folds]
        findings = describe_study([recipe, *others], cohort, folds, target, self.is_search)
        config = SlideConfig(
            in_dim=cohort.dim,
            aggregator=recipe.plugin("aggregator"),
            members=len(folds),
            seeds=recipe.seeds,
            bag=recipe.bag,
            covariates=tuple(head.clinical.covariates for head in heads if head.clinical),
            standardize=recipe.standardize,
            local_evidence=recipe.local_evidence,
            averaged_with=tuple(map(_architecture, others)),
            preprocessing=cohort.preprocessing,
            target=target,
            member_targets=tuple(calibrated(cohort.target, cases) for cases in validation),
            named_encoder=cohort.named_encoder,
            training_slides=training_profile(
                bag.file.outline.record for bag in cohort.without_test().bags
            ),
            card=slide_card([recipe, *others], target, findings, self.is_search),
        )
        # Each fold lists its networks by recipe and then by seed, and the model interleaves them.
        of_folds = [chain(fold.networks, *(more for _, more in fold.others)) for fold in folds]
        networks = chain.from_iterable(zip(*of_folds, strict=True))
        model = SlideModel(config, networks, device=device)
        learned = cohort.without_test().bags
        model.learn_familiarity(
            learned,
            [bag.label.case_id for bag in learned],
            read=lambda bag: bag.file.read().features,
            pooled=recipe.bag == "patient",
        )
        keep_tile_scores(model, cohort, findings, out, self.is_search)
        add_tile_figures(model, cohort, findings, out)
        explain_run(model, cohort, findings)
        return model, findings

    def score(
        self, recipe: SlideRecipe, folds: Sequence[TrainedFold], out: Path, device: str | None
    ) -> Findings:
        return score_study(recipe, self.cohort(recipe), folds, self.is_search)

    def figure_titles(self, recipe: SlideRecipe) -> dict[str, str]:
        cohort = self.cohort(recipe)
        return foreseen_titles(cohort.target, [one.target for one in cohort.with_role(0, "test")])

    def score_parent(
        self, recipe: SlideRecipe, findings: Findings, out: Path, device: str | None
    ) -> Findings:
        assert findings.held_out
        parent, cohort = _parent(recipe), self.cohort(recipe)
        if missing := sorted(set(parent.config.covariate_names) - set(recipe.covariates)):
            raise ZooError(f"It takes covariates that this run lacks: {listing(missing)}")
        target, networks = parent.config.target, copy.deepcopy(parent.networks)
        for network in networks:
            place(network, pick_device(device))
        tested = (one for fold in range(self.folds) for one in cohort.with_role(fold, "test"))
        subjects = {one.label.slide_id: one for one in tested}

        @torch.no_grad()
        def estimate(name: str) -> np.ndarray:
            bag = subjects[name].load()
            return np.mean([one.estimate(one(bag), target) for one in networks], axis=0)

        labels = {name: one.label.values for name, one in subjects.items()}
        return answered_by_parent(findings.held_out, target, labels, partial(map, estimate))

    def repeatable(self, recipe: SlideRecipe) -> dict[str, Any]:
        values = super().repeatable(recipe)
        if recipe.slides:  # so that they are not extracted again
            values["features"] = str(self.cohort(recipe).bags[0].path.parent)
        return values


def _parent(recipe: SlideRecipe) -> SlideModel:
    return parent_of_kind(str(recipe.start_from), SlideModel, recipe.trains)


def _feature_set(recipe: SlideRecipe) -> str:
    return recipe.model_dump_json(include=set(recipe.data_keys))


def _calibration(cohort: Cohort, answers: Sequence[Answers]) -> dict[str, Any]:
    """What a fold's target learns from the average of these `answers` on validation."""
    target = calibrated(cohort.target, mean_answers(answers).validation)
    return target.model_dump(mode="json", include=set(target.calibrated))


def _architecture(recipe: SlideRecipe) -> Architecture:
    switches = recipe.model_dump(include={"standardize", "local_evidence"})
    return Architecture(aggregator=recipe.plugin("aggregator"), **switches)

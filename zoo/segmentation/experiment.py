"""Splitting traced photographs by patient, and making a model of the networks trained on them."""

import copy
import hashlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Self

import torch
from torch import nn

from zoo.cluster.compute import Compute
from zoo.cohort.splits.folds import draw_folds
from zoo.cohort.splits.leaks import checked_split
from zoo.cohort.splits.roles import ROLES, Role, SplitItem
from zoo.cohort.splits.rows import split_table
from zoo.cohort.splits.training_share import patients_in_share
from zoo.contracts.segmenter import Segmenter
from zoo.core.errors import ZooError, first_line
from zoo.core.folders.fingerprints import readable_fingerprints
from zoo.core.progress import log, quietly
from zoo.core.results import Plot
from zoo.engine.checkpoint import History
from zoo.engine.loop import seeded
from zoo.engine.workers import Workers
from zoo.images.reading import in_threads
from zoo.inference.members import Identity
from zoo.inference.overlap import seen_by_parent
from zoo.masks.scoring.scorer import scorer_for
from zoo.render.plots import learning_plot
from zoo.runs.experiment import Experiment, Seeds
from zoo.runs.folded_recipe import without_auto_folds
from zoo.runs.parent import parent_of_kind
from zoo.runs.report.held_out import OtherTargetError
from zoo.runs.results import Findings
from zoo.segmentation.answering.cut import Cut
from zoo.segmentation.answering.saving import check_folders
from zoo.segmentation.card import segmenter_card
from zoo.segmentation.files import Traced, find_traced
from zoo.segmentation.inference.held_out import possible_columns, score_model
from zoo.segmentation.model import SegmentationConfig, SegmentationModel
from zoo.segmentation.networks import build_network, freeze_all_but_last_layer, with_new_classes
from zoo.segmentation.recipe import SegmentationRecipe
from zoo.segmentation.references import check_classes
from zoo.segmentation.training.examples import Example, prepare, survey, with_width
from zoo.segmentation.training.input_check import learn_input_check
from zoo.segmentation.training.task import SegmentationTask
from zoo.store.card import Card


class SegmentationExperiment(Experiment):
    averages_seeds = True

    def __init__(
        self, recipes: Sequence[SegmentationRecipe], out: Path, compute: Compute, is_search: bool
    ) -> None:
        recipe = recipes[0]
        check_folders(out)
        cohort = find_traced(recipe, fold_by=recipe.fold_by, split_column=recipe.split.column)
        unread = [SplitItem(one.id, one.patient, "image", one.cells) for one in cohort]
        files = {one.id: one.image for one in cohort}

        def identify(item: SplitItem) -> Identity:
            return Identity([item.name], item.patient, readable_fingerprints(files[item.name]))

        inherited = seen_by_parent(recipe.guarded_parent, unread, identify)
        # Every image has many pixels to judge by, so a search on few needs no more folds.
        request = without_auto_folds(recipe) if is_search else recipe
        draw = partial(draw_folds, recipe=request, is_search=is_search, seen=inherited)
        with quietly():  # an image that a supplied split leaves out need not be readable
            placed = set().union(*draw(unread))
        self.cohort = [one for one in cohort if one.id in placed]
        self.classes = check_classes([one.mask for one in self.cohort], recipe, needs_all=True)
        surveys = survey(self.cohort, recipe)
        contents = {name: seen.content for name, seen in surveys.items()}
        items = [
            SplitItem(one.id, one.patient, "image", one.cells, content=contents.get(one.id, ""))
            for one in cohort
        ]
        split = checked_split(items, draw, allow_leaks=recipe.allow_leaks)
        self.roles, self.leaked, self.folds = split.folds, split.leaked, len(split.folds)
        training = [surveys[one.id] for one in self._having("train", 0)]
        self.preparation = with_width(recipe, training)
        for one in {repr(one.segmenter): one for one in recipes}.values():
            self._check_network(one)
        self._check_monitor(recipe)

        def prepared(one: Traced) -> Example:
            return prepare(one, surveys[one.id], self.preparation, recipe, out)

        used = [one for one in self.cohort if {at.get(one.id) for at in self.roles} - {"test"}]
        self.examples = {one.traced.id: one for one in in_threads(prepared, used)}
        self.splits = split_table("image", {one.id: one.patient for one in self.cohort}, self.roles)
        self.digests = {"image or mask": {name: seen.digest for name, seen in surveys.items()}}
        self.fingerprint = hashlib.sha256(f"{self.splits.rows} {self.digests}".encode()).hexdigest()

    def without_test(self) -> Self:
        blind = copy.copy(self)
        blind.cohort = [one for one in self.cohort if one.id in self.examples]
        return blind

    def with_share(self, share: float, seed: int) -> Self:
        fewer = copy.copy(self)
        fewer.roles = []
        for number, fold in enumerate(self.roles):
            training = self._having("train", number)
            kept = patients_in_share(((one.patient, "") for one in training), share, seed)
            dropped = {one.id for one in training if one.patient not in kept}
            fewer.roles.append({name: fold[name] for name in fold if name not in dropped})
        return fewer

    def files(self) -> Iterable[Path]:
        return [file for one in self.examples.values() for file in (one.file, *one.traced.files)]

    def input_fingerprints(self) -> dict[str, tuple[str, ...]]:
        return {one.id: readable_fingerprints(one.image) for one in self.cohort}

    def network(self, recipe: SegmentationRecipe, fold: int = 0) -> Segmenter:
        with seeded(recipe.seed, fold):
            channels = self.preparation.channels
            return build_network(recipe.plugin("segmenter"), channels, recipe.class_count)

    def first_network(self, recipe: SegmentationRecipe, fold: int = 0) -> Segmenter:
        """The network with the weights that training begins with."""
        if not recipe.start_from:
            network = self.network(recipe, fold)
            with seeded(recipe.seed, fold):
                network.load_pretrained()
            return network
        parent = _parent(recipe)
        if _has_classes_of(parent, recipe):
            network = copy.deepcopy(parent.networks[0])
        else:
            network = with_new_classes(parent.networks[0], recipe.class_count)
        if recipe.freeze:
            freeze_all_but_last_layer(network)
        return network

    def task(self, recipe: SegmentationRecipe, fold: int, workers: Workers) -> SegmentationTask:
        network = self.first_network(recipe, fold)
        roles: tuple[Role, ...] = ("train", "validation")
        training, validation = (
            [self.examples[one.id] for one in self._having(role, fold)] for role in roles
        )
        return SegmentationTask(network, training, validation, recipe, self.preparation)

    def train_fold(
        self,
        recipe: SegmentationRecipe,
        fold: int,
        folder: Path,
        device: torch.device,
        workers: Workers,
    ) -> History:
        counts = (len(self._having(role, fold)) for role in ROLES)
        log.info("%d images for training, %d for validation, %d for the test.", *counts)
        return super().train_fold(recipe, fold, folder, device, workers)

    def finish(
        self, recipe: SegmentationRecipe, folds: Sequence[History], out: Path, device: str | None
    ) -> tuple[SegmentationModel, Findings]:
        return self.finish_average(recipe, [folds], out, device)

    def finish_average(
        self, recipe: SegmentationRecipe, seeds: Seeds, out: Path, device: str | None
    ) -> tuple[SegmentationModel, Findings]:
        model, folds = self.model(recipe, seeds, device), seeds[0]
        learned = (example.traced for example in self.examples.values())
        learn_input_check(model, {one.image for one in learned})
        held_out = {
            one: numbers
            for one in self.cohort
            if (numbers := [at for at, fold in enumerate(self.roles) if fold.get(one.id) == "test"])
        }
        scorer = scorer_for(recipe.scoring(recipe.judged_column))
        findings = score_model(model, held_out, recipe, scorer, out)
        histories, kept = [fold.epochs for fold in folds], [fold.best_epoch for fold in folds]
        caption = "Training crops are augmented, and validation is on whole images."
        if len(seeds) > 1:
            caption += " These are the first seed's."
        findings.blocks.append([Plot("learning", learning_plot(histories, kept), caption)])
        findings.metrics |= {
            "images": {role: len(self._having(role, 0)) for role in ROLES},
            "folds": [
                {"best_epoch": fold.best_epoch, **cut.model_dump(), "history": fold.epochs}
                for fold, cut in zip(folds, model.config.cuts, strict=True)
            ],
        }
        findings.note_leaks(self.leaked)
        card = segmenter_card(recipe, findings)
        model.config = model.config.model_copy(update={"card": card})
        return model, findings

    def figure_titles(self, recipe: SegmentationRecipe) -> dict[str, str]:
        ideals = scorer_for(recipe.scoring(recipe.judged_column)).ideals
        return {name: name for name in possible_columns(ideals, recipe.class_names)}

    def score_parent(
        self, recipe: SegmentationRecipe, findings: Findings, out: Path, device: str | None
    ) -> Findings:
        if not _has_classes_of(parent := _parent(recipe), recipe):
            raise OtherTargetError("It has other classes")
        # With no check of its input it answers for every image, as the run's own members do.
        config = parent.config.model_copy(update={"familiarity": None})
        model = SegmentationModel(config, copy.deepcopy(parent.module), device=device)
        tested = [one for one in self.cohort if "test" in {at.get(one.id) for at in self.roles}]
        scorer = scorer_for(recipe.scoring(recipe.judged_column))
        return score_model(model, dict.fromkeys(tested, ()), recipe, scorer, out)

    def model(
        self, recipe: SegmentationRecipe, seeds: Seeds, device: str | None
    ) -> SegmentationModel:
        """The trained folds of all `seeds` as a model, untested and with an empty card."""
        trained = [fold for folds in seeds for fold in folds]
        networks = nn.ModuleList(self.network(recipe) for _ in trained)
        for network, fold in zip(networks, trained, strict=True):
            network.load_state_dict(fold.best_weights)
        cuts = [Cut.middle([*map(_chosen_cut, alike)]) for alike in zip(*seeds, strict=True)]
        config = SegmentationConfig(
            segmenter=recipe.plugin("segmenter"),
            image=self.preparation,
            classes=tuple(self.classes),
            ignored_classes=recipe.ignored_classes if self.classes else (),
            cuts=cuts,
            seeds=len(seeds),
            card=Card(name=recipe.method_name, summary=""),
        )
        return SegmentationModel(config, networks, device=device)

    def _having(self, role: Role, fold: int) -> list[Traced]:
        return [one for one in self.cohort if self.roles[fold].get(one.id) == role]

    def _check_network(self, recipe: SegmentationRecipe) -> None:
        """A bad choice must show now, and not claim the run's folder."""
        network = self.first_network(recipe).eval()
        side = network.fitting_side(recipe.crop)
        try:
            with torch.no_grad():
                network(torch.zeros(1, network.in_channels, side, side))
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ZooError(
                f"The segmenter {recipe.method_name} cannot take crops of {side} pixels: "
                f"{first_line(error)}. Change them with --set crop=N."
            ) from error

    def _check_monitor(self, recipe: SegmentationRecipe) -> None:
        judge = recipe.judge()
        for fold in range(self.folds):
            validation = self._having("validation", fold)
            if not any(judge.applies_to(one.read(recipe)[1]) for one in validation):
                raise ZooError(
                    f"'{judge.column}' is undefined for every validation mask, even for a perfect "
                    "prediction. Choose another --monitor."
                )


def _chosen_cut(fold: History) -> Cut:
    return Cut.model_validate({name: fold.best[f"validation/{name}"] for name in Cut.model_fields})


def _parent(recipe: SegmentationRecipe) -> SegmentationModel:
    return parent_of_kind(str(recipe.start_from), SegmentationModel, recipe.trains)


def _has_classes_of(parent: SegmentationModel, recipe: SegmentationRecipe) -> bool:
    """Whether the `parent`'s logits mean what the `recipe`'s do. One class needs no name."""
    names = [one.name for one in parent.config.classes]
    return recipe.class_names == (names if len(names) > 1 else [])

"""Training an image-text model on a recipe's data, and testing it."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import torch

from zoo.cluster.compute import Compute
from zoo.cohort.splits.training_share import patients_in_share
from zoo.core.folders.fingerprints import readable_fingerprints
from zoo.core.progress import log
from zoo.engine.checkpoint import History
from zoo.engine.loop import seeded
from zoo.engine.workers import Workers
from zoo.images.augment import Augmentation
from zoo.images.reading import in_threads
from zoo.imagetext.answering.calibration import Calibration
from zoo.imagetext.assessment.assess import assess
from zoo.imagetext.assessment.presentation import (
    COMPARED_TITLES,
    compared_figures,
    describe_test,
    learning,
)
from zoo.imagetext.config import SIDES, ImageTextConfig, Side
from zoo.imagetext.data.corpus import fingerprint, make_part, split_rows
from zoo.imagetext.data.dataset import ImageTextData, read_data
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.network.projections import Heads, Network, Projection
from zoo.imagetext.network.public_parts import public_heads, scoring_of
from zoo.imagetext.network.tower_cache import CachedTower, FeatureCache, fill_cache
from zoo.imagetext.network.towers import NetworkTower, Tower, build_tower
from zoo.imagetext.recipe import ImageTextRecipe
from zoo.imagetext.training.data_checks import check_data
from zoo.imagetext.training.task import ImageTextTask
from zoo.labeler.vocabulary import Vocabulary, read_vocabulary
from zoo.registry.build import build
from zoo.runs.experiment import Experiment
from zoo.runs.report.card import describe_run
from zoo.runs.results import Findings
from zoo.store.card import Card
from zoo.store.familiarity_fitting import sample_cases


class ImageTextExperiment(Experiment):
    """Holds the data and, for each frozen tower, the cache of its features."""

    def __init__(
        self, recipes: Sequence[ImageTextRecipe], out: Path, compute: Compute, is_search: bool
    ) -> None:
        first = recipes[0]
        self.data, studies, self.failed = read_data(
            first, _vocabulary(first), parent=None if first.allow_leaks else first.start_from
        )
        self.fingerprint, self.splits = fingerprint(studies), split_rows(studies)
        self.sources = first.all_sources()
        self.training_studies = [study for study in studies if study.role == "train"]
        distinct = {
            (one.objective.name, *(repr(one.tower(side)) for side in SIDES), one.freeze): one
            for one in recipes
        }
        for recipe in distinct.values():
            check_data(recipe, self.data)
        self._cache_root = (first.cache or out / "features").resolve()
        uses = [
            (recipe, side, repr(recipe.tower(side)))
            for recipe in distinct.values()
            for side in SIDES
        ]
        # Every tower is loaded before any encodes, so that a wrong name shows at once.
        choices = {key: recipe.tower(side) for recipe, side, key in uses}
        towers = {key: build_tower(choice) for key, choice in choices.items()}
        self.scorings = {
            recipe.start_from: scoring_of(towers[key])
            for recipe, side, key in uses
            if side == "text" and recipe.starts_from_public
        }
        self.shared_cache, self.caches = first.cache, dict[str, FeatureCache]()
        for recipe in distinct.values():
            self._fill_caches(recipe, compute, towers)

    def prepare(self, recipe: ImageTextRecipe, compute: Compute) -> None:
        self._fill_caches(recipe, compute, {})

    def _fill_caches(
        self, recipe: ImageTextRecipe, compute: Compute, built: Mapping[str, NetworkTower]
    ) -> None:
        """Encode the data with each frozen tower that has no cache yet. Some are `built`."""
        for side in SIDES:
            if recipe.is_frozen(side) and (key := repr(recipe.tower(side))) not in self.caches:
                tower = built[key] if key in built else build_tower(recipe.tower(side))
                inputs = self.data.inputs(side)
                self.caches[key] = fill_cache(self._cache_root, tower, inputs, compute)

    def without_test(self) -> Self:
        blind = copy.copy(self)
        blind.data = self.data.without_test()
        return blind

    def with_share(self, share: float, seed: int) -> Self:
        """Each source keeps that share of its patients, whether it has images or only text."""
        strata = ((study.patient, str(study.source)) for study in self.training_studies)
        kept, fewer = patients_in_share(strata, share, seed), copy.copy(self)
        fewer.training_studies = [one for one in self.training_studies if one.patient in kept]
        part = make_part(fewer.training_studies, self.sources, len(self.data.vocabulary.names))
        fewer.data = replace(self.data, parts=self.data.parts | {"train": part})
        return fewer

    def files(self) -> list[Path]:
        """Even a cached image must be there, since its features are found by its size and time."""
        cache = [self.shared_cache] if self.shared_cache and self.caches else []
        return self.data.without_test().inputs("image") + cache

    def input_fingerprints(self) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)  # two sources may use one name
        for images in (part.images for part in self.data.parts.values()):
            hashed = in_threads(readable_fingerprints, images.items)
            for name, fingerprints in zip(images.names, hashed, strict=True):
                found[name] += fingerprints
        return found

    def checkpoint_name(self, fold: int) -> str:
        return ""

    def task(self, recipe: ImageTextRecipe, fold: int, workers: Workers) -> ImageTextTask:
        data, batch_size = self.data.without_test(), recipe.train.batch_size
        prompts, validation = data.scorable("validation"), data.parts["validation"]
        return ImageTextTask(
            module=self._network(recipe, data),
            training=data.parts["train"],
            validation=validation,
            prompts=prompts,
            truth=data.truth(validation.images, prompts),
            workers=workers,
            batch_size=batch_size,
            micro_batch=batch_size if all(map(recipe.is_frozen, SIDES)) else recipe.micro_batch,
            balance=recipe.balance,
        )

    def finish(
        self, recipe: ImageTextRecipe, folds: Sequence[History], out: Path, device: str | None
    ) -> tuple[ImageTextModel, Findings]:
        [history] = folds
        model, network = self._model(recipe, history, device)
        calibration = model.config.calibration
        training = self.data.parts["train"].images
        known = sample_cases(range(len(training)))
        features = network.image_tower.encode([training.items[at] for at in known], show=True)
        model.learn_familiarity(features, [training.patients[at] for at in known])
        curves = learning(history.epochs, history.best_epoch)
        findings = Findings({"test": None}, blocks=[[curves]])
        if len(self.data.parts["test"].images):
            result = assess(model, network, self.data, recipe, out)
            findings = describe_test(result, out, curves)
            findings.cautions += result.notes
        findings.note_leaks(self.data.leaked)
        findings.metrics |= {"best_epoch": history.best_epoch, "history": history.epochs}
        card = self._card(recipe, history, findings, calibration)
        model.config = model.config.model_copy(update={"card": card})
        return model, findings

    def score(
        self, recipe: ImageTextRecipe, folds: Sequence[History], out: Path, device: str | None
    ) -> Findings:
        return self._figures_alone(*self._model(recipe, folds[0], device), recipe, out)

    def figure_titles(self, recipe: ImageTextRecipe) -> dict[str, str]:
        return COMPARED_TITLES

    def score_parent(
        self, recipe: ImageTextRecipe, findings: Findings, out: Path, device: str | None
    ) -> Findings:
        parent = recipe.parent
        assert parent
        model = ImageTextModel(parent.config, copy.deepcopy(parent.heads), device=device)
        image, text = (self._tower(recipe, side, self.data) for side in SIDES)
        network = Network(image, text, model.heads).eval().to(model.device)
        zero_shot = recipe.model_copy(update={"probe": False, "fine_tune": False})
        return self._figures_alone(model, network, zero_shot, out)

    def _figures_alone(
        self, model: ImageTextModel, network: Network, recipe: ImageTextRecipe, out: Path
    ) -> Findings:
        """The test of a model that gets no report."""
        result = assess(model, network, self.data, recipe, out)
        return Findings({}, result.rows(), resample=partial(compared_figures, result))

    def _model(
        self, recipe: ImageTextRecipe, history: History, device: str | None
    ) -> tuple[ImageTextModel, Network]:
        """The calibrated model, and its network with cached features for any frozen tower."""
        network = self._network(recipe, self.data)
        network.load_state_dict(history.best_weights)
        towers = zip(SIDES, (network.image_tower, network.text_tower), strict=True)
        trained = {side: tower for side, tower in towers if isinstance(tower, NetworkTower)}
        if (parent := recipe.parent) and not recipe.starts_from_public:
            # The model must not depend on its parent's folder, so it stores those towers too.
            for side in parent.config.stored:
                trained[side] = trained.get(side) or parent.load_tower(side)
                trained[side].choice = parent.config.towers[side].choice
        records = {
            side: trained[side].describe() if side in trained else self._cache(recipe, side).record
            for side in SIDES
        }
        config = ImageTextConfig(
            objective=recipe.plugin("objective"),
            embed_dim=network.heads.image.linear.out_features,
            towers=records,
            stored=tuple(trained),
            card=Card(name=recipe.method_name, summary=""),  # written once it is tested
            vocabulary=self.data.vocabulary,
        )
        model = ImageTextModel(config, network.heads, towers=trained, device=device)
        network.eval().to(model.device)
        calibration = self._calibration(network) if recipe.calibration else None
        model.config = model.config.model_copy(update={"calibration": calibration})
        return model, network

    @torch.no_grad()
    def _calibration(self, network: Network) -> Calibration | None:
        """Fitted on the validation images, if they hold enough of any finding."""
        images, prompts = self.data.parts["validation"].images, self.data.prompts
        labels = self.data.truth(images, prompts).labels
        if not Calibration.possible(prompts, labels):
            log.info("The validation images are too few to calibrate, so the model gives scores.")
            return None
        embeddings = network.heads.image(network.image_tower.encode(images.items, show=True))
        odds, _ = prompts.logits(embeddings, network.embed_texts, network.heads.objective)
        return Calibration.fit(prompts, labels, odds.numpy())

    def _cache(self, recipe: ImageTextRecipe, side: Side) -> FeatureCache:
        return self.caches[repr(recipe.tower(side))]

    def _network(self, recipe: ImageTextRecipe, data: ImageTextData) -> Network:
        towers, training = [self._tower(recipe, side, data) for side in SIDES], data.parts["train"]
        if recipe.starts_from_public:
            scoring, objective = self.scorings[recipe.start_from], recipe.plugin("objective")
            heads = public_heads(towers[0].dim, objective, scoring, recipe.dropout)
            return Network(towers[0], towers[1], heads)
        if parent := recipe.parent:
            return Network(towers[0], towers[1], _heads_of(parent, recipe))
        with seeded(recipe.seed):
            image, text = (Projection(one.dim, recipe.embed_dim, recipe.dropout) for one in towers)
            heads = Heads(image, text, build("objective", recipe.plugin("objective")))
        pools = training.images, training.texts
        for tower, head, pool in zip(towers, (image, text), pools, strict=True):
            if isinstance(tower, CachedTower):
                head.standardize(tower.encode(pool.items))
        return Network(towers[0], towers[1], heads)

    def _tower(self, recipe: ImageTextRecipe, side: Side, data: ImageTextData) -> Tower:
        if recipe.is_frozen(side):
            return CachedTower(self._cache(recipe, side), data.inputs(side))
        tower = build_tower(recipe.tower(side)).freeze(getattr(recipe.freeze, side))
        if side == "image" and recipe.augment:
            tower.augmentation = Augmentation(recipe.flip)
        return tower

    def _card(
        self,
        recipe: ImageTextRecipe,
        history: History,
        findings: Findings,
        calibration: Calibration | None,
    ) -> Card:
        part, objective = self.data.parts["train"], recipe.method_class()
        used = (
            f"{part.images.is_labelled.sum():,} images and {len(part.texts):,} distinct sentences"
        )
        used = f"{len(part.pairs):,} images with their reports" if objective.needs_pairs else used
        limits = ["Zero-shot scores rank images. They are not calibrated, and 0.5 is no threshold."]
        if calibration:
            limits = calibration.limits()
        if len(part.texts):
            limits.append("Findings that a table did not give were found in the text by rules.")
        return describe_run(
            recipe,
            findings,
            name=f"{recipe.objective.name}-model",
            summary="Puts images and sentences in one space, to classify and search images "
            "by text.",
            examples=used,
            epochs=[(history.best_epoch, len(history.epochs))],
            limits=limits,
            cited=[objective],
        )


def _vocabulary(recipe: ImageTextRecipe) -> Vocabulary:
    """The recipe's own or, by default, its parent's."""
    if not recipe.vocabulary and (parent := recipe.parent):
        return parent.config.vocabulary
    return read_vocabulary(recipe.vocabulary)


def _heads_of(parent: ImageTextModel, recipe: ImageTextRecipe) -> Heads:
    """A copy of the `parent`'s projections. Its temperature suits only its own objective."""
    heads = copy.deepcopy(parent.heads)
    heads.image.dropout.p = heads.text.dropout.p = recipe.dropout
    with seeded(recipe.seed):
        objective = build("objective", choice := recipe.plugin("objective"))
    if choice.name == parent.config.objective.name:
        objective.load_state_dict(heads.objective.state_dict())
    return Heads(heads.image, heads.text, objective)

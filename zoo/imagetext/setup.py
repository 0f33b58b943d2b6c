"""From a recipe and its data to a trainer. All that is here can be sent to a worker."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch

from zoo.cluster.compute import Compute
from zoo.contracts.encoder import Encoder
from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.engine.loop import Trainer, seeded
from zoo.engine.workers import Workers
from zoo.images.augment import Augmentation
from zoo.imagetext.cache import CachedTower, FeatureCache, fill_cache
from zoo.imagetext.config import SIDES, Side
from zoo.imagetext.data.dataset import Data
from zoo.imagetext.network import Heads, Network, Projection
from zoo.imagetext.recipe import Recipe
from zoo.imagetext.task import ImageTextTask
from zoo.imagetext.towers import Tower, build_tower
from zoo.registry.build import build, recorded_plugin


@dataclass(frozen=True)
class Setup:
    data: Data
    caches: dict[str, FeatureCache]  # of the frozen towers, by their choice

    def cache(self, recipe: Recipe, side: Side) -> FeatureCache:
        return self.caches[recipe.tower(side).model_dump_json()]

    def network(self, recipe: Recipe) -> Network:
        towers = [self._tower(recipe, side) for side in SIDES]
        with seeded(recipe.seed):
            image, text = (
                Projection(each.dim, recipe.embed_dim, recipe.dropout) for each in towers
            )
            heads = Heads(image, text, build("objective", recipe.objective.record("objective")))
        training = self.data.parts["train"]
        for tower, head, pool in zip(
            towers, (image, text), (training.images, training.texts), strict=True
        ):
            if isinstance(tower, CachedTower):
                head.standardize(tower.encode(pool.items))
        return Network(towers[0], towers[1], heads)

    def trainer(
        self, recipe: Recipe, folder: Path, device: torch.device, workers: Workers
    ) -> Trainer[ImageTextTask]:
        data, batch_size = self.data, recipe.train.batch_size
        prompts, validation = data.scorable("validation"), data.parts["validation"]
        task = ImageTextTask(
            module=self.network(recipe),
            training=data.parts["train"],
            validation=validation,
            prompts=prompts,
            truth=data.truth(validation.images, prompts),
            workers=workers,
            batch_size=batch_size,
            micro_batch=batch_size if all(map(recipe.is_frozen, SIDES)) else recipe.micro_batch,
            balance=recipe.balance,
        )
        return Trainer(
            task, recipe.train, folder=folder, device=device, seed=recipe.seed, workers=workers
        )

    def _tower(self, recipe: Recipe, side: Side) -> Tower:
        if recipe.is_frozen(side):
            return CachedTower(self.cache(recipe, side), _inputs(self.data, side))
        tower = build_tower(recipe.tower(side)).freeze(getattr(recipe.freeze, side))
        if side == "image" and recipe.augment:
            tower.augmentation = Augmentation(recipe.flip)
        return tower


def set_up(recipes: Iterable[Recipe], data: Data, out: Path, compute: Compute) -> Setup:
    """Load each tower, so that a wrong name shows now, and encode for those that are frozen."""
    wanted = {
        (side, recipe.tower(side).model_dump_json(), recipe.is_frozen(side)): recipe
        for recipe in recipes
        for side in SIDES
    }
    towers = {(side, key): build_tower(x.tower(side)) for (side, key, _), x in wanted.items()}
    caches = {}
    for (side, key, is_frozen), recipe in wanted.items():
        if is_frozen:
            root = recipe.cache or out / "features"
            caches[key] = fill_cache(root, towers[side, key], _inputs(data, side), compute)
    return Setup(data, caches)


def check_data(recipe: Recipe, data: Data) -> None:
    """Say what the objective will use, and refuse what it cannot."""
    objective, name = recipe.objective_class(), recipe.objective.name
    encoder = recorded_plugin("encoder", recipe.image_tower.record("encoder")).load()
    if encoder.save is Encoder.save and not recipe.is_frozen("image"):
        raise ZooError(
            f"The encoder '{recipe.image_tower.name}' cannot be saved once trained. "
            "Set freeze.image=true, or use a timm: or hf: tower."
        )
    for role in ("train", "validation"):
        part = data.parts[role]
        images = len(part.pairs) if objective.needs_pairs else int(part.images.is_labelled.sum())
        kind = "images with a report" if objective.needs_pairs else "labelled images"
        if images < 2 or len(part.texts) < 2:
            other = " With labels and no pairs, use medclip." * objective.needs_pairs
            raise ZooError(
                f"{name} needs {kind}, and sentences. The {role} part has {images} and "
                f"{len(part.texts)}. Give more sources or patients, or change 'split'.{other}"
            )
        if role == "train":
            _say_what_is_used(name, objective.needs_pairs, images, data)
            if objective.needs_labels and not (
                part.images.labels.any() and part.texts.labels.any()
            ):
                raise ZooError(
                    f"{name} needs findings, and the vocabulary's are not in both the labels "
                    "and the sentences. Give a 'vocabulary' for this specialty, or use clip."
                )
    if not (data.scorable("validation").names or len(data.parts["validation"].pairs)):
        raise ZooError(
            "No finding with prompts is both present and absent among the validation images. "
            "Give 'prompts', or raise split.validation."
        )


def _say_what_is_used(name: str, needs_pairs: bool, images: int, data: Data) -> None:
    part = data.parts["train"]
    if needs_pairs:
        texts = len({text for own in part.own_texts for text in own})
        unused = (len(part.images) - images, len(part.texts) - texts)
        say = log.warning if any(unused) else log.info
        say(
            "%s uses only pairs: %d. Unpaired, so unused: %d images, %d sentences.",
            name,
            images,
            *unused,
        )
        return
    log.info("%s draws %d images and %d sentences independently.", name, images, len(part.texts))
    if unlabelled := len(part.images) - images:
        log.warning(
            "%d training images have neither labels nor a report, and are unused.", unlabelled
        )


def _inputs(data: Data, side: Side) -> list:
    if side == "image":
        return [each for part in data.parts.values() for each in part.images.items]
    return [x for part in data.parts.values() for x in part.texts.items] + data.prompts.sentences

"""A segmentation model: a photograph in, and a mask of its size out."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from PIL import Image
from pydantic import Field, PositiveInt
from torch import nn

from zoo.contracts.records import PluginRecord
from zoo.core.device import explain_memory
from zoo.core.files import PathLike
from zoo.images.finding import bare_name
from zoo.images.reading import read_image
from zoo.inference.members import FoldChoice, check_folds, choose_for_files, read_fold
from zoo.masks.classes import ClassValues, MaskClass, spell_value
from zoo.segmentation.alignment import read_region
from zoo.segmentation.answering.cut import Cut, ScoreMap
from zoo.segmentation.answering.result import Segmentation
from zoo.segmentation.answering.traits import image_traits
from zoo.segmentation.answering.windows import predict_logits
from zoo.segmentation.files import name_images
from zoo.segmentation.images.preparation import Preparation
from zoo.segmentation.module import SegmentationModule
from zoo.segmentation.networks import build_network, foreground_logits
from zoo.store.card import render_card
from zoo.store.familiarity import familiarity_facts
from zoo.store.model import Model, ModelConfig


class SegmentationConfig(ModelConfig):
    family: Literal["segmentation"] = "segmentation"
    segmenter: PluginRecord
    image: Preparation
    classes: tuple[MaskClass, ...] = ()  # in the order of the logits. One class needs no name.
    ignored_classes: ClassValues = ()  # the values of its references that were left out
    cuts: list[Cut] = Field(min_length=1)  # one for each fold
    seeds: PositiveInt = 1  # how often each fold was trained; the networks go seed by seed


class SegmentationModel(Model):
    """Segments 2-D images. It averages the probabilities of its folds and seeds."""

    config_class = SegmentationConfig
    config: SegmentationConfig
    module: nn.ModuleList

    @classmethod
    def build(cls, config: SegmentationConfig) -> nn.ModuleList:
        channels, count = config.image.channels, config.seeds * len(config.cuts)
        classes = max(1, len(config.classes))
        return nn.ModuleList(
            build_network(config.segmenter, channels, classes) for _ in range(count)
        )

    def __repr__(self) -> str:
        return f"SegmentationModel({self.config.card.name!r})"

    @property
    def networks(self) -> list[Any]:
        """Each fold's `Segmenter`, for one seed after another."""
        return list(self.module)

    @overload
    def predict(
        self,
        images: PathLike | Image.Image | np.ndarray,
        region: Any = None,
        *,
        fold: FoldChoice | None = None,
        answer_unfamiliar: bool = False,
    ) -> Segmentation: ...

    @overload
    def predict(
        self,
        images: list[Any] | tuple[Any, ...],
        region: Any = None,
        *,
        fold: FoldChoice | None = None,
        answer_unfamiliar: bool = False,
    ) -> list[Segmentation]: ...

    def predict(
        self,
        images: Any,
        region: Any = None,
        *,
        fold: FoldChoice | None = None,
        answer_unfamiliar: bool = False,
    ) -> Segmentation | list[Segmentation]:
        """Segment one image, or give a list of answers for several.

        Args:
            images: A file, a Pillow image, or an (H, W) or (H, W, 3) array. Or several: a list of
                those, or a folder, whose images are taken in order of name. A type checker takes a
                path for one image.
            region: A file or array that is white inside the field of view, for every image. By
                default each image's own field of view is found.
            fold: A member of a cross-validation, counted from 0, or "all" for their average. By
                default, a file of the model's own run is answered by the members that held it out,
                and any other by all. "held-out" refuses a file that all have seen.
            answer_unfamiliar: Give the mask of an unfamiliar image too, which is otherwise None.

        Examples:
            >>> zoo.load("unet-chasedb1").predict("fundus.jpg").save_overlay("vessels.jpg")
        """

        def answer(image: Any, name: str = "") -> Segmentation:
            is_file = isinstance(image, str | os.PathLike)
            files = {name or bare_name(Path(image).name): Path(image)} if is_file else {}
            members = choose_for_files(self, len(self.config.cuts), files, read_fold(fold))
            result = self.segment(image, region, members.folds, answer_unfamiliar=answer_unfamiliar)
            return replace(result, seen_in_training=members.have_seen)

        if isinstance(images, str | os.PathLike) and Path(images).is_dir():
            return [answer(file, name) for file, name in name_images([images]).items()]
        return list(map(answer, images)) if isinstance(images, list | tuple) else answer(images)

    def segment(
        self,
        image: Any,
        region: Any = None,
        folds: Sequence[int] = (),
        *,
        answer_unfamiliar: bool = False,
    ) -> Segmentation:
        """Segment one image.

        Args:
            image: As in `predict`.
            region: As in `predict`.
            folds: The members of a cross-validation that answer, counted from 0. By default, all.
            answer_unfamiliar: As in `predict`.
        """
        count = len(self.config.cuts)
        folds = folds or range(count)
        check_folds(folds, count)
        picture = read_image(image)
        with explain_memory("Segmenting the image", "Crop it."):
            prepared = self.config.image(picture, read_region(region, picture))
            networks = [network for fold in folds for network in self.networks[fold::count]]
            logits = [predict_logits(network, prepared.pixels) for network in networks]
            scores = ScoreMap.of(logits, prepared.field, prepared.scale)
            labels = Cut.middle([self.config.cuts[fold] for fold in folds]).labels(scores)
        responses = [prepared.within_lit(foreground_logits(own)) for own in logits]
        traits = image_traits(picture, prepared.lit, responses)
        unfamiliar, distance = self.judge_familiarity(traits)
        result = Segmentation(
            labels > 0, scores.probabilities, prepared.field, picture, unfamiliar, distance
        )
        if classes := self.config.classes:
            names = [one.name for one in classes]
            by_class = dict(zip(names, scores.class_probabilities, strict=True))
            result = replace(result, classes=classes, labels=labels, class_probabilities=by_class)
        return result if answer_unfamiliar else result.withheld()

    def as_module(self) -> SegmentationModule:
        """The model's own answer as a torch module, as `Model.as_module` describes it.

        Call it as `module(images, region=None)`, with a list of images of one size or a batch
        (B, H, W, 3), and a `region` as for `predict`. It gives the probabilities as (B, classes,
        H, W), before they are rounded to steps of 1/255. Gradients reach the weights, and not the
        pixels, whose field of view and contrast are found outside torch.
        """
        return SegmentationModule(self.config.image, self.module).eval()

    def describe(self) -> str:
        return f"a segmenter, {self.config.segmenter.name}"

    def readme(self, name: str | None = None) -> str:
        config, count = self.config, len(self.config.cuts)
        weights = sum(weight.numel() for weight in self.module[0].parameters())
        average = f", averaged over {count} folds" if count > 1 else ""
        facts = {
            "Input": config.image.describe(),
            "Network": f"{config.segmenter.name}, with {weights:,} weights{average}",
            "Foreground": Cut.middle(config.cuts).describe(),
            **familiarity_facts(config.familiarity),
        }
        if config.classes:
            facts["Classes"] = "; ".join(
                f"{one.name}, written as {one.number} in {spell_value(one.colour)}"
                for one in config.classes
            )
        if config.seeds > 1:
            facts["Seeds"] = f"Each fold was trained {config.seeds} times, and all are averaged"
        usage = 'result = model.predict("photograph.jpg")\nresult.save_mask("mask.png")'
        return render_card(config.card, facts, name, usage, task="image-segmentation")

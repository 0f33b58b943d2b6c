"""Learning to segment from crops, as the engine runs it."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from skimage.morphology import skeletonize
from torch import Tensor

from zoo.contracts.loss import Loss, Tracing
from zoo.contracts.segmenter import Segmenter
from zoo.core.ahead import ahead
from zoo.core.device import send
from zoo.engine.workers import Workers
from zoo.registry.build import build
from zoo.segmentation.answering.cut import ScoreMap
from zoo.segmentation.answering.judge import Sample
from zoo.segmentation.answering.windows import predict_logits
from zoo.segmentation.images.crops import Crop
from zoo.segmentation.images.preparation import Preparation
from zoo.segmentation.networks import binary_logits
from zoo.segmentation.recipe import SegmentationRecipe
from zoo.segmentation.references import Reference
from zoo.segmentation.training.examples import Example

_PASS_PIXELS = 2**20  # of one forward pass, which bounds the memory that a batch needs
_LEAST_CROPS = 256  # in an epoch by default, so that small images still get enough steps


class _Draw(NamedTuple):
    image: int  # among the training images
    seed: int  # of the crop's place and its augmentation


class SegmentationTask:
    def __init__(
        self,
        network: Segmenter,
        training: Sequence[Example],
        validation: Sequence[Example],
        recipe: SegmentationRecipe,
        preparation: Preparation,
    ) -> None:
        self.module, self.recipe, self.preparation = network, recipe, preparation
        self.training, self.validation, self.judge = training, validation, recipe.judge()
        self.loss: Loss = build("loss", recipe.plugin("loss"))
        self.side = network.fitting_side(recipe.crop)
        area = sum(example.planes()[0].size for example in training)
        self.count = recipe.crops_per_epoch or max(area // self.side**2, _LEAST_CROPS)

    def examples(self, rng: np.random.Generator) -> Sequence[_Draw]:
        """Each image gives the same number of crops, give or take one."""
        images = rng.permutation(np.resize(rng.permutation(len(self.training)), self.count))
        return list(map(_Draw, images.tolist(), rng.integers(2**63, size=self.count).tolist()))

    def read_ahead(self, shares: Sequence[Sequence[_Draw]]) -> Generator[Any, None, None]:
        def read(share: Sequence[_Draw]) -> list[tuple[np.ndarray, np.ndarray]]:
            augment = partial(self.recipe.augment, side=self.side, classes=self.recipe.class_count)
            crops = (augment(self.training[at].planes(), seed=seed) for at, seed in share)
            return [(crop.pixels, self._truth(crop)) for crop in crops]

        return ahead(read, shares)

    def losses(
        self, examples: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> Iterator[dict[str, Tensor]]:
        size, device = max(1, _PASS_PIXELS // self.side**2), next(self.module.parameters()).device
        for start in range(0, len(examples), size):
            pixels, truths = map(np.stack, zip(*examples[start : start + size], strict=True))
            # Convolutions are about twice as fast with the channels stored last.
            images = send(pixels, device).to(memory_format=torch.channels_last)
            yield self._terms(self.module(images), truths)

    def validate(self, workers: Workers) -> dict[str, float]:
        """On whole images at their own size, with the cut that the monitor likes best."""
        losses, samples, channels = [], [], self.preparation.channels
        for example in workers.share(self.validation):
            planes = example.planes()
            logits = predict_logits(self.module, planes[:channels])
            truth = self._truth(Crop.of(logits, planes[channels:-2], *planes[-2:]))
            terms = self._terms(torch.from_numpy(logits)[None], truth[None])
            losses.append(float(sum(terms.values())))
            samples.append(self._sample(example, np.nan_to_num(logits)))
        cut, figures = self.judge.choose(samples, workers)
        return {"loss": float(np.mean(workers.join(losses))), **figures, **cut.model_dump()}

    def _sample(self, example: Example, logits: np.ndarray) -> Sample:
        picture, reference = example.traced.read(self.recipe)
        lit, region = self.preparation.lit_area(picture), reference.region
        field, scale = lit if region is None else region, self.preparation.scale_of(lit)
        return Sample(ScoreMap.of([logits], field, scale), partial(self._reference, example))

    def _reference(self, example: Example) -> Reference:
        return example.traced.read(self.recipe)[1]

    def _truth(self, crop: Crop) -> np.ndarray:
        """The three planes of a `Tracing`, for each channel of `binary_logits`."""
        masks = [*crop.classes, crop.mask] if len(crop.classes) > 1 else [crop.mask]
        thinned = skeletonize if self.loss.needs_skeleton else np.zeros_like
        return np.array([[mask, crop.region, thinned(mask)] for mask in masks])

    def _terms(self, logits: Tensor, truths: np.ndarray) -> dict[str, Tensor]:
        truth = Tracing(*send(truths, logits.device).float().flatten(0, 1).split(1, dim=1))
        with torch.autocast(logits.device.type, enabled=False):
            binary = binary_logits(logits.float()).contiguous()
            terms = self.loss(binary.flatten(0, 1)[:, None], truth)
        return {name: values.sum() / binary.shape[1] for name, values in terms.items()}

"""Learning a segmenter's check of its input, from its images as other cameras would take them."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.contracts.segmenter import Segmenter
from zoo.core.progress import progress_bar
from zoo.images.reading import read_image
from zoo.segmentation.answering.traits import LEAST_SPREADS, RED_OVER_GREEN, THUMBNAIL, image_traits
from zoo.segmentation.answering.windows import predict_logits
from zoo.segmentation.images.crops import CropAugmentation
from zoo.segmentation.images.preparation import Preparation
from zoo.segmentation.model import SegmentationModel
from zoo.segmentation.networks import foreground_logits
from zoo.store.familiarity import Familiarity, FamiliarityRecord, FeatureSpread
from zoo.store.familiarity_fitting import WITHHELD_SHARE, sample_cases

# These are harsher than training's defaults, as a poor image of the right kind deserves an answer.
_CHANGES = CropAugmentation(zoom=(0.5, 1.25), contrast=0.5, blur=2.5, noise=0.6, spots=0.6)
_MOST_TRIMMED = 0.15  # of the height, or of the width, at each end
_SATURATION, _WHITE_BALANCE, _MOST_CONTRAST = (0.3, 1.2), 0.15, 2.0
_VIEWS_AN_IMAGE, _MOST_VIEWS = 3, 120
_LEAST_LIMIT, _GREY_DISTANCE = 2.5, 2.75  # in spreads


def learn_input_check(model: SegmentationModel, images: Collection[Path]) -> None:
    """Give the `model` its check, from the `images` that it learned from."""
    files = sample_cases(sorted(images) * _VIEWS_AN_IMAGE, _MOST_VIEWS)
    networks, preparation, traits = model.networks, model.config.image, []
    unchanged = len(files) // _VIEWS_AN_IMAGE
    with progress_bar("Learning what is familiar", len(files)) as advance:
        for view, file in enumerate(files):
            picture, network = read_image(file), networks[view % len(networks)]
            if view < unchanged:
                traits.append(_traits_as_taken(picture, preparation, network))
            else:
                traits.append(_traits_from_another_camera(picture, preparation, network, view))
            advance(1)
    model.use_familiarity(_fit_check(np.array(traits[:unchanged]), np.array(traits[unchanged:])))


def _fit_check(own: np.ndarray, changed: np.ndarray) -> Familiarity:
    """The check for the traits (N, D) of a model's `own` images, and of their `changed` copies.

    One trait is enough to withhold a mask. A radiograph may differ from a retina in little but
    its colour, which a mean over all the traits would hide.
    """
    traits = np.concatenate([own, changed])
    centre, scale = traits.mean(axis=0), traits.std(axis=0)
    # Some copies are so pale that a grey picture could pass for one of them.
    widest = max(abs(centre[RED_OVER_GREEN]) / _GREY_DISTANCE, own[:, RED_OVER_GREEN].std())
    scale[RED_OVER_GREEN] = min(scale[RED_OVER_GREEN], widest)
    parts = centre, np.maximum(scale, LEAST_SPREADS), np.empty((0, len(scale))), [1], [1, 1, 0]
    spread = FeatureSpread(*(np.asarray(part, np.float32) for part in parts))
    usual = np.quantile(spread.furthest(own), 1 - WITHHELD_SHARE)
    record = FamiliarityRecord(
        measure="furthest", limit=max(_LEAST_LIMIT, float(usual)), usual_share=WITHHELD_SHARE
    )
    return Familiarity(record, spread)


def _traits_as_taken(
    picture: Image.Image, preparation: Preparation, network: Segmenter
) -> np.ndarray:
    prepared = preparation(picture)
    logits = foreground_logits(predict_logits(network, prepared.pixels))
    return image_traits(picture, prepared.lit, [prepared.within_lit(logits)])


def _traits_from_another_camera(
    picture: Image.Image, preparation: Preparation, network: Segmenter, seed: int
) -> np.ndarray:
    """The `image_traits` of an RGB `picture` in another frame, colour, scale and quality."""
    rng = np.random.default_rng(seed)
    picture, zoom = _trimmed(picture, rng), np.exp(rng.uniform(*np.log(_CHANGES.zoom)))
    if preparation.rescale and preparation.width:
        preparation = preparation.model_copy(update={"width": round(zoom * preparation.width)})
    prepared = preparation(picture)
    logits = foreground_logits(predict_logits(network, _CHANGES.degrade(prepared.pixels, rng)))
    small = _recoloured(picture.resize(THUMBNAIL, Image.Resampling.BOX), rng)
    return image_traits(small, prepared.lit, [prepared.within_lit(logits)])


def _trimmed(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Many cameras cut off two sides of their field of view."""
    left, top = (rng.permutation([0, rng.uniform(0, _MOST_TRIMMED)]) * picture.size).astype(int)
    return picture.crop((left, top, picture.width - left, picture.height - top))


def _recoloured(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Give `picture` a random contrast, saturation and white balance."""
    logs = np.log1p(np.asarray(picture, np.float32))
    grey = logs.mean(axis=2, keepdims=True)
    colour, middle = rng.uniform(*_SATURATION) * (logs - grey), np.median(grey)
    brightness = middle + _MOST_CONTRAST ** rng.uniform(-1, 1) * (grey - middle)
    logs = brightness + colour + rng.normal(0, _WHITE_BALANCE, 3)
    return Image.fromarray(np.expm1(logs).clip(0, 255).round().astype(np.uint8))

"""Photographs and masks, checked once and kept in the run's folder as the network sees them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from skimage.morphology import skeletonize

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.files import atomic_write, sha256
from zoo.core.pictures.reading import READER_VERSION
from zoo.core.progress import log
from zoo.images.reading import in_threads
from zoo.segmentation.files import Traced
from zoo.segmentation.images.crops import dotted
from zoo.segmentation.images.field import field_width
from zoo.segmentation.images.preparation import Preparation, resized
from zoo.segmentation.recipe import SegmentationRecipe
from zoo.segmentation.references import IGNORED

_WIDEST = 1024  # the default working width is at most this, which a CPU can train on
_WIDEST_FOR_SEVERAL = 768  # classes, so that a crop shows more of what lies around a pixel
_MOST_OUTSIDE = 0.02  # the share of a mask that may lie outside its field of view unremarked


@dataclass(frozen=True)
class Survey:
    """What one reading of an image and its mask showed."""

    digest: str
    content: str  # a checksum of the photograph's pixels, by which its copies are known
    field_width: int
    share: float  # of the field of view that is foreground
    outside: float  # the share of the mask that lies outside the field of view


@dataclass(frozen=True)
class Example:
    traced: Traced
    file: Path

    def planes(self) -> np.ndarray:
        """At the working size: the prepared channels, each class, what to ignore, the centre lines.

        The pixels to ignore are those of an ignored class, and those that the user's region leaves
        out. The blank surround is learnt as background, or a network would be free to let vessels
        spill in from it. The planes are mapped from disk, so that any cohort needs little memory.
        """
        return np.load(self.file, mmap_mode="r")


def survey(cohort: Sequence[Traced], recipe: SegmentationRecipe) -> dict[str, Survey]:
    """Read every image and mask, and refuse at once all that cannot be used."""

    def look(traced: Traced) -> Survey | str:
        try:
            picture, reference = traced.read(recipe)
        except ZooError as error:
            return str(error)
        lit, mask, region = recipe.image.lit_area(picture), reference.foreground, reference.region
        field = lit if region is None else region
        digest = hashlib.sha256(" ".join(map(sha256, traced.files)).encode()).hexdigest()[:16]
        outside = mask[~field].sum() / max(mask.sum(), 1) if region is None else 0.0
        content = hashlib.sha256(picture.tobytes()).hexdigest()
        return Survey(digest, content, field_width(lit), mask[field].mean(), outside)

    found = dict(zip((one.id for one in cohort), in_threads(look, cohort), strict=True))
    if faults := [fault for fault in found.values() if isinstance(fault, str)]:
        raise ZooError(fault_list("These images or masks cannot be used:", faults))
    surveys = {name: seen for name, seen in found.items() if isinstance(seen, Survey)}
    if not any(seen.share for seen in surveys.values()):
        raise ZooError(f"Every mask in {recipe.masks} is empty, so there is nothing to learn.")
    if full := [name for name, seen in surveys.items() if seen.share > 0.5]:
        log.warning("These masks are mostly foreground, and may be inverted: %s.", listing(full))
    if cut := [name for name, seen in surveys.items() if seen.outside > _MOST_OUTSIDE]:
        log.warning(
            "These masks reach outside the field of view that was found: %s. Give --region, or "
            "--set image.find_field=false.",
            listing(cut),
        )
    return surveys


def with_width(recipe: SegmentationRecipe, training: Sequence[Survey]) -> Preparation:
    """The `recipe`'s preparation with its working width settled, from the `training` images."""
    preparation, widest = recipe.image, _WIDEST_FOR_SEVERAL if recipe.class_count > 1 else _WIDEST
    if preparation.width or not preparation.rescale:
        return preparation
    width = round(median(seen.field_width for seen in training))
    return preparation.model_copy(update={"width": min(max(width, 16), widest)})


def prepare(
    traced: Traced, seen: Survey, preparation: Preparation, recipe: SegmentationRecipe, out: Path
) -> Example:
    """Keep an example under `out`, unless an earlier call has."""
    classes = recipe.reference_classes, recipe.ignored_classes
    settings = recipe.reference_threshold, classes, preparation, READER_VERSION
    name = hashlib.sha256(f"{seen.digest} {settings}".encode()).hexdigest()[:24]
    if not (file := out.resolve() / "prepared" / f"{name}.npy").exists():
        picture, reference = traced.read(recipe)
        prepared = preparation(picture, reference.region)
        shape = prepared.pixels.shape[1:]
        mask, labels = reference.foreground & prepared.field, reference.labels * prepared.field
        ignored = (prepared.lit & ~prepared.field) | (reference.labels == IGNORED)
        shares = [resized(labels == 1 + at, shape) for at in range(recipe.class_count)]
        lines = (np.argwhere(skeletonize(mask)) + 0.5) * np.divide(shape, mask.shape) - 0.5
        truth = [*shares, resized(ignored, shape), dotted(lines, shape)]
        with atomic_write(file) as temporary, temporary.open("wb") as opened:
            np.save(opened, np.concatenate([prepared.pixels, truth]).astype(np.float16))
    return Example(traced, file)

"""What a reference mask says of each pixel: its class, and whether it counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.masks.classes import ANY, MaskClass, Value, is_colour, parse_value, spell_value
from zoo.masks.reading.binary import foreground, is_label_map
from zoo.masks.reading.class_maps import class_labels, pixels_of, values_at
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.palettes import check_palettes, palette_of
from zoo.masks.reading.raster import Raster
from zoo.segmentation.settings import TracedSet

IGNORED = 255  # the label of a pixel that is left out of the loss and of every figure
_MOST_SUGGESTED = 8
_IF_PALETTES_DISAGREE = (
    "Save all the masks with one palette, or as class numbers, or give the classes as colours."
)


@dataclass(frozen=True)
class Reference:
    """The truth for one image. Each array has the image's own size."""

    labels: np.ndarray  # uint8: 0 on the background, 1 on the first class, and so on, or `IGNORED`
    region: np.ndarray | None = None  # the user's field of view

    @property
    def foreground(self) -> np.ndarray:
        return (self.labels > 0) & (self.labels != IGNORED)

    @property
    def scored(self) -> np.ndarray | None:
        """The pixels that count, or None if all do."""
        counts = self.labels != IGNORED
        if counts.all():
            return self.region
        return counts if self.region is None else counts & self.region


def read_labels(raster: Raster, settings: TracedSet) -> np.ndarray:
    """The `labels` of a `Reference`, the same way up as the `raster`."""
    values = [value for one in settings.classes for value in one.values]
    if len(settings.classes) > 1 or any(map(is_colour, values)):
        labels = class_labels(raster, settings.classes)
    else:
        try:
            mask = foreground(raster, settings.reference_threshold, values, "reference")[0]
        except ZooError:
            if not values:
                _refuse_unnamed_classes(raster)
            raise
        labels = mask.astype(np.uint8)
    labels[pixels_of(raster, [*map(parse_value, settings.ignored_classes)])] = IGNORED
    return labels


def check_classes(
    masks: Sequence[Path], settings: TracedSet, *, needs_all: bool
) -> list[MaskClass]:
    """Refuse classes that do not fit these `masks`, and warn of values that have no class.

    Args:
        masks: The references. One that cannot be used is passed over here.
        settings: Their classes.
        needs_all: Whether a class that no mask has is a fault, as it is in training.

    Returns:
        The classes, in the colours of the masks' palette if they have one. With one class, none.
    """
    classes = settings.classes
    for one in classes:
        if not is_colour(one.values[0]):
            check_palettes(_usable(masks, settings), one.values, _IF_PALETTES_DISAGREE)
    if len(classes) < 2:
        return []
    log.info("Classes, which are kept apart: %s.", ", ".join(settings.reference_classes))
    found, unlisted, palette = set[int](), set[Value](), dict[Value, int]()
    for raster in _usable(masks, settings):
        labels = read_labels(raster, settings)
        found.update(np.unique(labels).tolist())
        unlisted.update(values_at(raster, labels == 0, like=classes[0].values[0]))
        palette.update(palette_of(raster).items() if raster.is_tinted else ())
    others = listing([spell_value(value) for value in sorted(unlisted)])
    absent = [one.name for label, one in enumerate(classes, 1) if label not in found]
    if found and absent:
        fault = f"No mask in {settings.masks} has the class {listing(absent)}."
        if needs_all or len(absent) == len(classes):
            seen = f" They have {others}." if unlisted else ""
            raise ZooError(f"{fault}{seen} Check --reference-class.")
        log.warning("%s", fault)
    if unlisted:
        log.warning(
            "The masks also have %s, which counts as background. To leave such pixels out, give "
            "--ignore-class.",
            others,
        )
    colours = [palette.get(one.values[0]) for one in classes]
    if not all(colours) or len(set(colours)) < len(colours):
        return classes
    return [
        one.model_copy(update={"colour": f"#{colour:06x}"})
        for one, colour in zip(classes, colours, strict=True)
    ]


def for_model(
    settings: TracedSet, classes: Sequence[MaskClass], ignored: Sequence[str]
) -> TracedSet:
    """The `settings` with which references are read to test a model of these `classes`.

    A model of several classes reads them as it did in training, unless the user says otherwise. It
    is judged on its whole foreground if the user gives one class for them all.
    """
    given = settings.classes
    if not classes and len(given) > 1:
        joined = "+".join(spell_value(value) for one in given for value in one.values)
        log.warning("This model has one class, so the references' %s count as one.", joined)
        return settings.model_copy(update={"reference_classes": (joined,)})
    if not classes or settings.reference_threshold is not None:
        return settings
    # One of the model's own classes, given alone, cannot stand for all of them.
    if len(given) == 1 and not any(
        given[0].name == one.name or given[0].values == one.values for one in classes
    ):
        return settings
    values = _in_order_of(classes, given) if given else [one.values for one in classes]
    spellings = tuple(
        f"{one.name}={'+'.join(map(spell_value, own))}"
        for one, own in zip(classes, values, strict=True)
    )
    left_out = settings.ignored_classes or (() if given else tuple(ignored))
    return settings.model_copy(update={"reference_classes": spellings, "ignored_classes": left_out})


def _in_order_of(
    classes: Sequence[MaskClass], given: Sequence[MaskClass]
) -> list[tuple[Value, ...]]:
    """The values of the `given` class that has the name, or else the values, of each class."""
    by_name = {one.name: one.values for one in given}
    if by_name.keys() == {one.name for one in classes}:
        return [by_name[one.name] for one in classes]
    if set(by_name.values()) == {one.values for one in classes}:
        return [one.values for one in classes]
    example = ",".join(f"{one.name}=VALUE" for one in classes)
    raise ZooError(
        f"The model's classes are {listing([one.name for one in classes])}. Give the number or "
        f"colour of each, as --reference-class {example}, or give {ANY} to judge them as one."
    )


def _usable(masks: Iterable[Path], settings: TracedSet) -> Iterable[Raster]:
    for mask in masks:
        try:
            read_labels(raster := read_raster(mask, "reference"), settings)
        except ZooError:
            continue
        yield raster


def _refuse_unnamed_classes(raster: Raster) -> None:
    """Nothing in a mask says which of its values are classes, and which mark undecided pixels."""
    is_painted = raster.is_tinted and 2 < len(raster.colours) <= _MOST_SUGGESTED
    if not (is_painted or (not raster.colours and is_label_map(raster))):
        return
    everywhere = np.ones(raster.values.shape, bool)
    values = values_at(raster, everywhere, like="#000000" if is_painted else 0)
    if 1 < len(values) <= _MOST_SUGGESTED and raster.softmax is None:
        spelled = [spell_value(value) for value in values]
        raise ZooError(
            f"{raster.name} has the classes {listing(spelled, _MOST_SUGGESTED)}. Give "
            f"--reference-class {','.join(spelled)} to keep them apart, or {'+'.join(spelled)} to "
            "join them. --ignore-class leaves one out, such as that of undecided pixels."
        ) from None

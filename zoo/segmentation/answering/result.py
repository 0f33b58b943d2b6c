"""A segmenter's answer for one image."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import ExifTags, Image, ImageDraw

from zoo.core.errors import ZooError, suggest
from zoo.core.files import PathLike, atomic_write
from zoo.masks.classes import MaskClass
from zoo.masks.reading.class_maps import class_note, class_picture

_VESSEL_COLOUR, _OPACITY = (0, 255, 255), 0.65
_LARGEST_OVERLAY = 2048
_KEEP_PALETTES = (".png", ".tif", ".tiff", ".bmp")
_DIMMED = 0.8  # the brightness of the grey photograph under several classes


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """What `SegmentationModel.predict` returns. Each array has the image's own height and width.

    Attributes:
        mask: True on the foreground, after the model's threshold and its removal of specks. It
            is None for an unfamiliar image, unless it was asked for.
        probabilities: From 0 to 1, in steps of 1/255. They are 0 outside the field of view.
        field: True inside the field of view.
        image: The photograph, as a Pillow image.
        unfamiliar: Whether the image is unlike those that the model was trained on. None for a
            model that stores no check of its input.
        distance: How far it lies from them, where a typical one lies near 1.
        seen_in_training: Whether a member that answered was trained or validated on this image's
            patient. It is known only while the model lies in its run's folder.
        classes: Those of a model that has several, each with its `name`, `number` and `colour`.
            `mask` and `probabilities` are then of all the classes together.
        labels: With several classes: 0 on the background, 1 on the first class, and so on. It is
            None if `mask` is.
        class_probabilities: With several classes, each one's probabilities by its name.
    """

    mask: np.ndarray | None
    probabilities: np.ndarray
    field: np.ndarray
    image: Image.Image
    unfamiliar: bool | None = None
    distance: float | None = None
    seen_in_training: bool = False
    classes: tuple[MaskClass, ...] = ()
    labels: np.ndarray | None = None
    class_probabilities: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        width, height = self.image.size
        found = "mask withheld" if self.share is None else f"{self.share:.1%} of the field of view"
        if self.unfamiliar:
            found += ", unfamiliar"
        return f"Segmentation({width} × {height} px, {found})"

    def withheld(self) -> Self:
        """This answer, without its mask if the image is `unfamiliar`."""
        return replace(self, mask=None, labels=None) if self.unfamiliar else self

    @property
    def share(self) -> float | None:
        """The share of the field of view that is foreground. None if the mask is withheld."""
        return None if self.mask is None else float(self.mask.sum() / self.field.sum())

    @property
    def class_masks(self) -> dict[str, np.ndarray]:
        """Each class's mask by its name. It is empty for one class, or if the mask is withheld."""
        if self.labels is None:
            return {}
        return {one.name: self.labels == label for label, one in enumerate(self.classes, 1)}

    def save_mask(self, path: PathLike) -> None:
        """Write the mask, with 255 on the foreground or, for several classes, with a palette.

        Each class then has its number and its colour, and a PNG file keeps its name too.

        Args:
            path: The picture's file, such as `mask.png`.
        """
        if self.mask is None:
            raise ZooError(
                "The image is unlike those that the model was trained on, so its mask is withheld. "
                "To have it anyway, predict with answer_unfamiliar=True."
            )
        if self.labels is None:
            _save(Image.fromarray(self.mask).convert("L"), Path(path))
        elif Path(path).suffix.lower() in _KEEP_PALETTES:
            picture = class_picture(self.labels, self.classes)
            _save(picture, Path(path), pnginfo=class_note(self.classes))
        else:
            raise ZooError(f"{path} would not keep the classes' numbers. End it with .png or .tif.")

    def save_probabilities(self, path: PathLike, name: str | None = None) -> None:
        """Write the probabilities in grey, with 255 for 1.

        Args:
            path: The picture's file, such as `probabilities.png`.
            name: One of several classes. By default, the probabilities are of all together.
        """
        if name is not None and name not in self.class_probabilities:
            raise ZooError(
                f"The model has no class '{name}'. {suggest(name, self.class_probabilities)}"
            )
        chances = self.probabilities if name is None else self.class_probabilities[name]
        _save(Image.fromarray((255 * chances).round().astype(np.uint8)), Path(path))

    def save_overlay(self, path: PathLike) -> None:
        """Write the photograph with the mask over it in cyan, at most 2,048 pixels on a side.

        Several classes have their own colours, over the photograph in grey, as red would not
        show on a retina. An unfamiliar image is marked as such, and a mask that is withheld is
        not drawn.

        Args:
            path: The picture's file, such as `overlay.jpg`.
        """
        overlay = self.image.copy()
        if self.labels is not None:
            overlay = overlay.convert("L").point(lambda grey: _DIMMED * grey).convert("RGB")
            painted = class_picture(self.labels, self.classes).convert("RGB")
            overlay.paste(painted, mask=Image.fromarray(self.labels > 0))
        elif self.mask is not None:
            opacity = self.mask * np.uint8(round(255 * _OPACITY))
            overlay.paste(_VESSEL_COLOUR, mask=Image.fromarray(opacity))
        overlay.thumbnail((_LARGEST_OVERLAY, _LARGEST_OVERLAY))
        if self.labels is not None:
            _write_key(overlay, self.classes)
        if self.unfamiliar:
            _mark(overlay, "UNFAMILIAR: mask withheld" if self.mask is None else "UNFAMILIAR")
        _save(overlay, Path(path), quality=90)


def _mark(picture: Image.Image, text: str) -> None:
    """Write `text` in white on a dark band across the top of the `picture`."""
    size, pen = max(8, picture.width // 28), ImageDraw.Draw(picture)
    pen.rectangle((0, 0, picture.width, 1.6 * size), fill="darkred")
    pen.text((0.4 * size, 0.2 * size), text, fill="white", font_size=size)


def _write_key(picture: Image.Image, classes: tuple[MaskClass, ...]) -> None:
    """Name each class beside its colour, in the lower left corner of the `picture`."""
    size, pen = max(8, picture.width // 60), ImageDraw.Draw(picture)
    for rows_up, one in enumerate(reversed(classes), 1):
        top = picture.height - 1.4 * size * rows_up
        pen.rectangle((0.4 * size, top, 1.4 * size, top + size), fill=one.colour)
        pen.text(
            (1.8 * size, top),
            one.name,
            font_size=size,
            stroke_width=1,
            stroke_fill="black",
            fill="white",
        )


def _save(picture: Image.Image, path: Path, **options: Any) -> None:
    if (kind := Image.registered_extensions().get(path.suffix.lower())) not in Image.SAVE:
        raise ZooError(f"{path} does not name a picture's format. End it with .png or .jpg.")
    # The tag says that it is upright, so that a mask can be laid over a photograph that is turned.
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 1
    with atomic_write(path) as temporary:
        picture.save(temporary, kind, exif=exif, **(options if kind in ("JPEG", "PNG") else {}))

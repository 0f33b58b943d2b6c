"""A segmenter's answer for one image."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.core.errors import ZooError
from zoo.core.files import PathLike, atomic_write

_VESSEL_COLOUR, _OPACITY = (0, 255, 255), 0.65
_LARGEST_OVERLAY = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """What `SegmentationModel.predict` returns. Each array has the image's own height and width.

    Attributes:
        mask: True on the foreground, after the model's threshold and its removal of specks.
        probabilities: From 0 to 1, in steps of 1/255. They are 0 outside the field of view.
        field: True inside the field of view.
        image: The photograph, as a Pillow image.
    """

    mask: np.ndarray
    probabilities: np.ndarray
    field: np.ndarray
    image: Image.Image

    def __repr__(self) -> str:
        width, height = self.image.size
        return f"Segmentation({width} × {height} px, {self.share:.1%} of the field of view)"

    @property
    def share(self) -> float:
        """The share of the field of view that is foreground."""
        return float(self.mask.sum() / self.field.sum())

    def save_mask(self, path: PathLike) -> None:
        """Write the mask, with 255 on the foreground.

        Args:
            path: The picture's file, such as `mask.png`.
        """
        _save(Image.fromarray(self.mask).convert("L"), Path(path))

    def save_probabilities(self, path: PathLike) -> None:
        """Write the probabilities in grey, with 255 for 1.

        Args:
            path: The picture's file, such as `probabilities.png`.
        """
        _save(Image.fromarray((255 * self.probabilities).round().astype(np.uint8)), Path(path))

    def save_overlay(self, path: PathLike) -> None:
        """Write the photograph with the mask over it in cyan, at most 2,048 pixels on a side.

        Args:
            path: The picture's file, such as `overlay.jpg`.
        """
        overlay = self.image.copy()
        opacity = self.mask * np.uint8(round(255 * _OPACITY))
        overlay.paste(_VESSEL_COLOUR, mask=Image.fromarray(opacity))
        overlay.thumbnail((_LARGEST_OVERLAY, _LARGEST_OVERLAY))
        _save(overlay, Path(path), quality=90)


def _save(picture: Image.Image, path: Path, **options: int) -> None:
    if (kind := Image.registered_extensions().get(path.suffix.lower())) not in Image.SAVE:
        raise ZooError(f"{path} does not name a picture's format. End it with .png or .jpg.")
    with atomic_write(path) as temporary:
        picture.save(temporary, kind, **(options if kind == "JPEG" else {}))

"""Measuring one image's vessels, and drawing what was measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from zoo.contracts.masks import Mask, describe_undefined
from zoo.core.folders.output import note_our_pictures, refuse_others_files
from zoo.masks.classes import MaskClass
from zoo.masks.measuring.measurer import Measurer
from zoo.render.vessels import Panel, save_panels

PICTURES = "pictures"
Status = Literal["done", "unfamiliar", "blurred", "no tissue", "failed"]


@dataclass(frozen=True)
class Vessels:
    """An image's vessels. Each array is boolean, and has the image's height and width."""

    whole: np.ndarray
    classes: Mapping[MaskClass, np.ndarray]  # empty if there is only one
    region: np.ndarray | None
    photograph: Image.Image | None = None


@dataclass(frozen=True)
class Measured:
    """What became of one image. Only one that is "done" has `figures`."""

    status: Status
    figures: Mapping[str, float] = field(default_factory=dict)
    message: str = ""
    cells: Mapping[str, Any] = field(default_factory=dict)  # say where the figures came from


@dataclass(frozen=True)
class Measuring:
    """Measures one image after another, and saves their pictures in `out` if there is one."""

    measurer: Measurer
    mpp: float | None
    out: Path | None

    def __call__(self, name: str, vessels: Vessels) -> Measured:
        def within(pixels: np.ndarray) -> Mask:
            inside = pixels if vessels.region is None else pixels & vessels.region
            return Mask(inside, np.ones(2))

        whole = within(vessels.whole)
        classes = {one: within(pixels) for one, pixels in vessels.classes.items()}
        by_name = {one.name: mask for one, mask in classes.items()}
        figures = self.measurer.measure(whole, vessels.region, self.mpp or 1.0, by_name)
        if self.out:
            panels = [Panel("all vessels", whole.pixels, whole.tree, None)]
            panels += [
                Panel(one.name, own.pixels, own.tree, one.colour) for one, own in classes.items()
            ]
            note_our_pictures(self.out / PICTURES)
            save_panels(panels, vessels.photograph, picture_of(name, self.out))
        return Measured("done", figures, " ".join(_remarks(figures, whole, vessels.region)))


def picture_of(name: str, out: Path) -> Path:
    return out / PICTURES / f"{name}.jpg"


def earlier_pictures(out: Path) -> list[Path]:
    """The pictures that an earlier call drew in `out`. Someone's own folder is refused."""
    folder = out / PICTURES
    refuse_others_files(folder, "zoo did not draw")
    return sorted(folder.rglob("*.jpg"))


def _remarks(figures: Mapping[str, float], whole: Mask, region: np.ndarray | None) -> list[str]:
    remarks = [f"No {phrase}." for phrase in describe_undefined(figures)]
    if whole.area > (whole.pixels.size if region is None else region.sum()) / 2:
        remarks.append("The mask is mostly foreground, and may be inverted.")
    return remarks

"""What was measured of a mask: its centre lines, its branch points and its ends."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from zoo.core.files import atomic_write
from zoo.core.vessels.tree import VesselTree

_SIDE = 1100  # pixels, of a panel's longer side
_LEAST_WIDTH, _BAND, _TEXT = 760, 44, 20  # a panel has room for its key, in a band under it
_PANELS_A_ROW = 3
_BRIGHTNESS, _OPACITY = 0.6, 0.6
_VESSEL, _LINE, _BRANCH, _END = "#0090c8", "white", "#fff020", "#2bf07a"


class Panel(NamedTuple):
    """The `pixels` of a mask or of one class, with their `tree` and the class's `colour`."""

    title: str
    pixels: np.ndarray
    tree: VesselTree
    colour: str | None


def save_panels(panels: Sequence[Panel], photograph: Image.Image | None, path: Path) -> None:
    """Write the `panels` side by side as a JPEG file, each over any `photograph`."""
    height, width = panels[0].pixels.shape
    scale = _SIDE / max(height, width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    ground = Image.new("RGB", size)
    if photograph is not None:  # in grey, as an artery's red would not show on a retina
        grey = photograph.convert("L").resize(size, Image.Resampling.BILINEAR)
        ground = grey.point(lambda level: _BRIGHTNESS * level).convert("RGB")
    across, down = max(size[0], _LEAST_WIDTH), size[1] + _BAND
    rows = math.ceil(len(panels) / _PANELS_A_ROW)
    sheet = Image.new("RGB", (across * min(len(panels), _PANELS_A_ROW), down * rows))
    for number, panel in enumerate(panels):
        row, column = divmod(number, _PANELS_A_ROW)
        sheet.paste(_draw(panel, ground, scale), (column * across, row * down))
        _write_key(ImageDraw.Draw(sheet), panel, column * across, (row + 1) * down - _BAND / 2)
    with atomic_write(path) as temporary:
        sheet.save(temporary, "JPEG", quality=90, subsampling=0)


def _draw(panel: Panel, ground: Image.Image, scale: float) -> Image.Image:
    picture = ground.copy()
    cover = Image.fromarray(panel.pixels * np.uint8(255 * _OPACITY))
    picture.paste(panel.colour or _VESSEL, mask=cover.resize(ground.size, Image.Resampling.BOX))
    pen = ImageDraw.Draw(picture)

    def placed(points: np.ndarray) -> np.ndarray:
        return (points[:, ::-1] + 0.5) * scale

    for segment in panel.tree.segments:
        pen.line(placed(segment.path).ravel().tolist(), _LINE)
    for x, y in placed(panel.tree.end_points):
        _mark_end(pen, x, y)
    for x, y in placed(panel.tree.branch_points):
        _mark_branch(pen, x, y)
    return picture


def _mark_branch(pen: ImageDraw.ImageDraw, x: float, y: float) -> None:
    pen.ellipse((x - 6, y - 6, x + 6, y + 6), outline=_BRANCH, width=2)


def _mark_end(pen: ImageDraw.ImageDraw, x: float, y: float) -> None:
    pen.rectangle((x - 2, y - 2, x + 2, y + 2), fill=_END)


def _write_key(pen: ImageDraw.ImageDraw, panel: Panel, left: float, middle: float) -> None:
    entries = [
        (None, panel.title),
        (_mark_branch, f"branch points: {len(panel.tree.branch_points):,}"),
        (_mark_end, f"end points: {len(panel.tree.end_points):,}"),
        (None, f"loops: {panel.tree.loops:,}"),
    ]
    for mark, text in entries:
        left += _TEXT
        if mark:
            mark(pen, left + 6, middle)
            left += _TEXT
        pen.text((left, middle), text, "white", anchor="lm", font_size=_TEXT)
        left += pen.textlength(text, font_size=_TEXT) + _TEXT / 2

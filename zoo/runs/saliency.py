"""Saliency by occlusion: how far each finding's log-odds fall when a part of the image is hidden.

It needs nothing of a model but its answers, so it suits them all.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from zoo.core.files import PathLike
from zoo.render.drawing import save_and_clear
from zoo.render.saliency import saliency_plot
from zoo.slides.tile_scores import TileScores, image_id, scores_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CELLS, _WINDOW = 8, 2  # along the image's longer side, and along a side of what is hidden
_LARGEST = 1024  # pixels; a larger image is reduced first, since no encoder sees more


@dataclass(frozen=True)
class Saliency:
    """What a model's `saliency` returns.

    Attributes:
        maps: For each finding, the mean fall in its log-odds when a cell is hidden, as
            (rows, columns).
        cell: A cell's side in the image's pixels. The first lies at the top left.
        scores: Each finding's score for the whole image.
    """

    maps: dict[str, np.ndarray] = field(repr=False)
    cell: float
    scores: dict[str, float]
    _picture: Image.Image = field(repr=False)
    _caveat: str = field(repr=False)

    @property
    def tile_scores(self) -> TileScores:
        """The cells as tiles, as a results folder keeps them."""
        best = max(self.scores, key=self.scores.__getitem__)
        corners = np.argwhere(np.ones(self.maps[best].shape))[:, ::-1] * self.cell
        scores = {name: falls.ravel() for name, falls in self.maps.items()}
        return TileScores(
            scores=scores, shown=best, kind="saliency", coords=corners, extent=self.cell
        )

    def figure(self, title: str = "") -> "Figure":
        """A matplotlib figure with a panel for each finding, the highest score first."""
        names, tiles = sorted(self.maps, key=lambda name: -self.scores[name]), self.tile_scores
        panels = {f"{name}: score {self.scores[name]:.2f}": tiles.heat(name) for name in names}
        shape = self.maps[names[0]].shape
        return saliency_plot(self._picture, panels, shape, title, self._caveat)

    def save(self, path: PathLike, title: str = "") -> None:
        """Save the `figure` to `path`, as PNG, JPEG, PDF or SVG."""
        save_and_clear(self.figure(title), Path(path))


def saliency_files(out: Path, name: str) -> tuple[Path, Path]:
    """The picture and the scores that the results folder `out` keeps for the image `name`."""
    return out / "saliency" / f"{image_id(name)}.png", scores_file(out, image_id(name))


def keep_saliency(found: Saliency, out: Path, name: str, is_unfamiliar: bool) -> Path:
    """Write the `saliency_files`, and return the picture's."""
    picture, title = saliency_files(out, name)[0], Path(name).name
    found.save(picture, f"{title}: UNFAMILIAR" if is_unfamiliar else title)
    found.tile_scores.save(out, image_id(name))
    return picture


def occlude(
    picture: Image.Image,
    log_odds: Callable[[list[np.ndarray]], np.ndarray],
    names: Sequence[str],
    caveat: str,
) -> Saliency:
    """Hide each window of cells in turn. `log_odds` gives (images, findings) for the `names`."""
    small = picture.copy()
    small.thumbnail((_LARGEST, _LARGEST))
    pixels, side = np.asarray(small), max(small.size) / _CELLS
    rows, columns = (math.ceil(length / side - 1e-6) for length in pixels.shape[:2])
    corners = list(np.ndindex(max(1, rows - _WINDOW + 1), max(1, columns - _WINDOW + 1)))
    whole, *hidden = log_odds([pixels, *(_hide(pixels, corner, side) for corner in corners)])
    falls, counts = np.zeros((rows, columns, len(names))), np.zeros((rows, columns, 1))
    for (row, column), odds in zip(corners, hidden, strict=True):
        falls[row : row + _WINDOW, column : column + _WINDOW] += whole - odds
        counts[row : row + _WINDOW, column : column + _WINDOW] += 1
    maps = dict(zip(names, np.moveaxis(falls / counts, 2, 0), strict=True))
    scores = dict(zip(names, (0.5 + np.tanh(whole / 2) / 2).tolist(), strict=True))
    return Saliency(maps, max(picture.size) / _CELLS, scores, small, caveat)


def _hide(pixels: np.ndarray, corner: tuple[int, ...], side: float) -> np.ndarray:
    """The window gets the median colour around it. Black would itself look like a finding."""

    def window(margin: float) -> tuple[slice, ...]:
        ends = ((start - margin, start + _WINDOW + margin) for start in corner)
        return tuple(slice(max(0, round(low * side)), round(high * side)) for low, high in ends)

    is_around = np.zeros(pixels.shape[:2], bool)
    is_around[window(0.5)], is_around[window(0)] = True, False
    hidden = pixels.copy()
    hidden[window(0)] = np.median(pixels[is_around], axis=0) if is_around.any() else 0
    return hidden

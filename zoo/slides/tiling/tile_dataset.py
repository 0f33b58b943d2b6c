"""A slide and its tissue tiles, as parts for a user's own PyTorch loop."""

import os
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.slides.reading.resolution import check_mpp, known_mpp
from zoo.slides.reading.slide import Slide
from zoo.slides.records import Tiling, TissueRule
from zoo.slides.resizing.by_torch import by_torch
from zoo.slides.sources import Source
from zoo.slides.tiling.plan import no_tissue, open_tiled
from zoo.slides.tiling.scales import surrounding


class _Handles:
    """Opens a slide once in each process that reads it.

    A forked process shares its parent's position in an open file, and may inherit a lock that is
    held, so it leaves its parent's handle alone.
    """

    def __init__(self, path: Path, icc: bool = False) -> None:
        self.path, self.icc = path, icc
        self._open: dict[int, Slide] = {}
        weakref.finalize(self, _close_own, self._open)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Handles, (self.path, self.icc)

    def own(self) -> Slide:
        if os.getpid() not in self._open:
            slide = Slide(self.path)
            if self.icc:
                slide.use_icc_profile()
            self._open.setdefault(os.getpid(), slide)
        return self._open[os.getpid()]

    def close(self) -> None:
        _close_own(self._open)


def _close_own(slides: dict[int, Slide]) -> None:
    if slide := slides.pop(os.getpid(), None):
        slide.__exit__()


class SlideTiles(Dataset[tuple[Any, Tensor]]):
    """A slide's tissue tiles, row by row. Get them from `WholeSlide.tiles`.

    An item is a tile and its top-left corner. The tile is a uint8 tensor (H, W, 3), with the pixels
    that `zoo extract` encodes, or whatever the transform makes of them. At several resolutions it
    has one more axis in front, with the finest first. Each worker of a `DataLoader` opens the slide
    for itself.

    Attributes:
        coords: All the corners, as x and y in pixels of level 0: (N, 2).
        tile_extent: A tile's side in those pixels.
    """

    def __init__(
        self,
        source: Source,
        tiling: Tiling,
        slide_mpp: float | None,
        transform: Callable[[Image.Image], Any] | None,
    ) -> None:
        slide, plan = open_tiled(source, tiling, slide_mpp)
        with slide:
            if not len(plan.coords):
                raise no_tissue(source.path)
        self.coords, self.tile_extent = plan.coords, plan.geometry.tile_extent
        self._handles, self._size = _Handles(source.path, tiling.icc), tiling.tile_size
        self._transform, self._scales = transform, [(self.coords, self.tile_extent)]
        for factor in tiling.factors:
            around, places = surrounding(plan, factor)
            self._scales.append((around.coords[places], around.geometry.tile_extent))

    def __len__(self) -> int:
        return len(self.coords)

    def __getitem__(self, index: int) -> tuple[Any, Tensor]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Any, Tensor]]:
        """A `DataLoader` asks for a whole batch, whose neighbours then share decoded pixels."""
        rows, slide, scales = [int(index) for index in indices], self._handles.own(), []
        for coords, extent in self._scales:
            corners = coords[rows].tolist()
            tiles = slide.reader(corners, extent, self._size, by_torch)(corners)
            scales.append([self._as_item(tile) for tile in tiles])
        items = scales[0]
        if len(scales) > 1:
            items = [torch.stack(views) for views in zip(*scales, strict=True)]
        return list(zip(items, torch.from_numpy(self.coords[rows]), strict=True))

    def _as_item(self, tile: np.ndarray) -> Any:
        return self._transform(Image.fromarray(tile)) if self._transform else torch.from_numpy(tile)


class WholeSlide:
    """A slide in any format that zoo reads. Get one from `zoo.open_slide`.

    It can be pickled. A `with` block closes its file at the end, and its tiles stay readable.

    Attributes:
        path: Its file.
        dimensions: The width and height of level 0, in pixels.
        bounds: The scanned area in those pixels: x, y, width and height.
        mpp: Their size in microns, or None if that is not known.
    """

    def __init__(self, path: Path, slide_mpp: float | None = None) -> None:
        check_mpp(slide_mpp, "slide_mpp")
        self.path, self._slide_mpp = path.expanduser().absolute(), slide_mpp
        self._handles = _Handles(self.path)
        slide = self._handles.own()
        self.dimensions, self.bounds = slide.dimensions, slide.bounds
        self.mpp = known_mpp(slide, slide_mpp)

    def __repr__(self) -> str:
        width, height = self.dimensions
        return f"WholeSlide({self.path.name!r}, {width} x {height} pixels, mpp={self.mpp})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._handles.close()

    def read(self, x: int, y: int, extent: int, size: int | None = None) -> np.ndarray:
        """A square of the slide, as uint8 (size, size, 3). What was not scanned is white.

        Args:
            x: Its left edge, in pixels of level 0.
            y: Its top edge.
            extent: Its side.
            size: The side to which it is resized. By default it is not.
        """
        if min(extent, size := extent if size is None else size) < 1:
            raise ZooError(f"A square's side must be at least 1 pixel, not {min(extent, size)}.")
        return self._handles.own().read(int(x), int(y), int(extent), int(size))

    def tiles(
        self,
        *,
        mpp: float | Sequence[float] = 0.5,
        tile_size: int = 256,
        tissue: TissueRule = "auto",
        min_tissue: float = 0.25,
        skip_blurred: bool = False,
        icc: bool = False,
        enlarge: bool = False,
        transform: Callable[[Image.Image], Any] | None = None,
    ) -> SlideTiles:
        """Find the tissue, and give its tiles as a `Dataset`. With none, raise `NoTissueError`.

        Args:
            mpp: Microns per pixel of the tiles: 0.5 is 20x. With several, such as `(0.5, 2)`, each
                tile comes with the coarser tiles around it.
            tile_size: A tile's side in pixels.
            tissue: As in `zoo.extract`.
            min_tissue: As in `zoo.extract`.
            skip_blurred: As in `zoo.extract`.
            icc: As in `zoo.extract`.
            enlarge: As in `zoo.extract`.
            transform: Takes each tile as a Pillow image, as torchvision's transforms do. At several
                resolutions it must give a tensor.
        """
        settings = {
            "mpp": mpp,
            "tile_size": tile_size,
            "tissue": tissue,
            "min_tissue": min_tissue,
            "skip_blurred": skip_blurred,
            "icc": icc,
            "enlarge": enlarge,
        }
        tiling = Tiling.parse(settings, "The tiling")
        return SlideTiles(Source.of(self.path), tiling, self._slide_mpp, transform)


def open_slide(path: PathLike, *, slide_mpp: float | None = None) -> WholeSlide:
    """Open a slide, to read its tiles in your own code.

    Args:
        path: The slide's file.
        slide_mpp: Its microns per pixel, if it does not state them.

    Examples:
        >>> tiles = zoo.open_slide("slide.svs").tiles(mpp=0.5, tile_size=224)
        >>> loader = torch.utils.data.DataLoader(tiles, batch_size=64, num_workers=4)
    """
    return WholeSlide(Path(path), slide_mpp)

"""The Betti matching error, computed by its authors' library."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import ClassVar, Literal

import numpy as np
from scipy.ndimage import maximum_filter

from zoo import Evaluator, MaskPair, Undefined, ZooError

_COMPILED = "topolosses.losses.betti_matching.src.betti_matching"
# The library takes about 150 bytes a cell in 2-D and 1,200 in 3-D, so these need up to 7 GB.
_MOST_CELLS = {2: 40_000_000, 3: 6_000_000}
_INSTALL = 'Install it with: pip install "medzoo[betti-matching]". It is built for Linux on x86-64.'


class BettiMatching(Evaluator):
    """The pieces (0), loops (1) and cavities (2) that have no partner (Stucki et al. 2023).

    A feature of the prediction and one of the reference are partners if they become the same
    feature of the two masks' union. So, unlike in `betti`, a lost loop in one place does not cancel
    a false loop in another. The whole image is matched at once. This needs the extra
    `medzoo[betti-matching]`.

    Args:
        connectivity: As in `betti`: with "corners", foreground pixels that touch at a corner are
            connected. "sides" is the library's own rule, and is several times as fast.
    """

    citation = (
        "Stucki et al. Topologically Faithful Image Segmentation via Induced Matching of "
        "Persistence Barcodes. ICML 2023."
    )
    by_default = False
    ideals: ClassVar[Mapping[str, float]] = {
        "betti0_matching_error": 0,
        "betti1_matching_error": 0,
        "betti2_matching_error": 0,
    }

    def __init__(self, *, connectivity: Literal["corners", "sides"] = "corners") -> None:
        self.connectivity = connectivity
        _library()  # a missing library is reported before any work is done

    def __call__(self, pair: MaskPair) -> dict[str, float]:
        columns = list(self.ideals)[: pair.ndim]
        masks = _without_repeats(np.stack([pair.prediction.pixels, pair.reference.pixels]))
        by_corners = self.connectivity == "corners"
        if masks[0].size * (2**pair.ndim if by_corners else 1) > _MOST_CELLS[pair.ndim]:
            return dict.fromkeys(columns, Undefined("the masks are too large for Betti matching"))
        images = (_filtration(_joined_at_corners(mask) if by_corners else mask) for mask in masks)
        matching = _library().compute_matching(*images)
        unmatched = matching.num_unmatched_input1 + matching.num_unmatched_input2
        return dict(zip(columns, map(float, unmatched), strict=True))


def _without_repeats(masks: np.ndarray) -> np.ndarray:
    """Drop each row or slice that repeats the one before it in both masks. No feature changes."""
    for axis in range(1, masks.ndim):
        others = tuple(other for other in range(masks.ndim) if other != axis)
        differs = np.diff(masks, axis=axis).any(axis=others)
        masks = masks.compress(np.r_[True, differs], axis=axis)
    return masks


def _joined_at_corners(mask: np.ndarray) -> np.ndarray:
    """Draw each pixel with its edges and corners, on a grid that is twice as fine.

    The library joins pixels only by their sides. On this grid, two pixels that touched at a corner
    share that corner's cell.
    """
    fine = np.zeros([2 * side + 1 for side in mask.shape], bool)
    fine[(slice(1, None, 2),) * mask.ndim] = mask
    return maximum_filter(fine, size=3, mode="constant")


def _filtration(mask: np.ndarray) -> np.ndarray:
    """The mask as the library takes it, with the foreground at 0 and the background at 1.

    The library never counts an image's oldest piece, so two masks with one piece each would always
    agree. An older dot in the margin takes that place.
    """
    image = np.pad(~mask, 2, constant_values=True).astype(np.float64, order="C")
    image[(0,) * mask.ndim] = -1
    return image


@cache
def _library() -> ModuleType:
    """The compiled module alone, because the packages above it import torch and OpenCV."""
    if _COMPILED in sys.modules:
        return sys.modules[_COMPILED]
    root, *between, _ = _COMPILED.split(".")
    package = find_spec(root)
    roots = package.submodule_search_locations if package else None
    spec = PathFinder.find_spec(_COMPILED, [str(Path(top, *between)) for top in roots or ()])
    if spec is None or spec.loader is None:
        raise ZooError(f"The evaluator 'betti-matching' needs the library topolosses. {_INSTALL}")
    try:
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise ZooError(f"The library topolosses cannot be loaded: {error}. {_INSTALL}") from error
    return module

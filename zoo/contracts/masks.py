"""What evaluators and measures are given. Skeletons and nodes are worked out once, for them all."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, maximum_bipartite_matching
from scipy.spatial import KDTree

from zoo.core.errors import ZooError, listing
from zoo.core.numbers.thinning import thin
from zoo.core.vessels.outline import Outline
from zoo.core.vessels.tree import VesselTree, trace_tree

_MOST_VANISHED = 0.01  # the share of a mask's voxels that may be left with no skeleton


class Undefined(float):
    """NaN, with the reason that there is no figure.

    Args:
        reason: Why the figure cannot be computed, such as "the reference is empty".
    """

    reason: str

    def __new__(cls, reason: str) -> Self:
        undefined = super().__new__(cls, "nan")
        undefined.reason = reason
        return undefined

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.reason,)

    def __repr__(self) -> str:
        return f"Undefined({self.reason!r})"


def describe_undefined(figures: Mapping[str, float]) -> list[str]:
    """A phrase for each reason why `figures` are undefined, such as "hd95, as it is empty"."""
    columns = defaultdict[str, list[str]](list)
    for column, value in figures.items():
        if isinstance(value, Undefined):
            columns[value.reason].append(column)
    return [f"{listing(names, 3)}, as {reason}" for reason, names in columns.items()]


@dataclass(frozen=True, eq=False)
class Points:
    coords: np.ndarray  # (N, dimensions), in pixels of the finest axis

    def __len__(self) -> int:
        return len(self.coords)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.coords)

    def are_near(self, others: "Points", distance: float) -> np.ndarray:
        """Return, for each of these points, whether any of `others` is within `distance`."""
        return np.isfinite(others._tree.query(self.coords, distance_upper_bound=distance + 1e-9)[0])

    def matches(self, others: "Points", distance: float) -> int:
        """Count the pairs in the largest one-to-one matching with `others` within `distance`."""
        close = self._tree.sparse_distance_matrix(
            others._tree, distance + 1e-9, output_type="ndarray"
        )
        shape = len(self), len(others)
        links = sparse.csr_array((np.ones(len(close)), (close["i"], close["j"])), shape)
        return int((maximum_bipartite_matching(links) >= 0).sum()) if len(close) else 0


@dataclass(frozen=True, eq=False)
class Mask:
    """A binary mask, whose skeleton, components and nodes are computed on first use.

    Args:
        pixels: A boolean array, 2-D or 3-D.
        scale: The pixel spacing along each axis, divided by the smallest spacing.
    """

    pixels: np.ndarray
    scale: np.ndarray

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @cached_property
    def components(self) -> tuple[np.ndarray, int]:
        """The image of component labels, and their count. Touching corners count as connected."""
        return ndimage.label(self.pixels, np.ones((3,) * self.pixels.ndim))

    @cached_property
    def skeleton(self) -> np.ndarray:
        """scikit-image's `skeletonize`: Zhang's method in 2-D, and Lee's in 3-D."""
        from skimage.morphology import skeletonize

        return skeletonize(self.pixels)

    @cached_property
    def thinned(self) -> np.ndarray:
        """The mask thinned as by MATLAB's `bwmorph`. That is 2-D only, so 3-D uses `skeleton`."""
        return thin(self.pixels) if self.pixels.ndim == 2 else self.skeleton

    @cached_property
    def vanished(self) -> float:
        """The share of the mask in components with no skeleton: Lee's method erases some whole."""
        if self.pixels.ndim == 2 or not self.area:
            return 0.0
        labels = self.components[0]
        return float(np.isin(labels[self.pixels], labels[self.skeleton], invert=True).mean())

    @cached_property
    def centerline(self) -> Points:
        return Points(self._graph[0] * self.scale)

    @cached_property
    def ends(self) -> Points:
        """Thinned pixels with one neighbour or none."""
        coords, links = self._graph
        return Points(coords[np.diff(links.indptr) <= 1] * self.scale)

    @cached_property
    def nodes(self) -> Points:
        """The centre of each cluster of thinned pixels that have three neighbours or more."""
        is_in_node = self._node_numbers >= 0
        numbers = self._node_numbers[is_in_node]
        sizes = np.bincount(numbers)
        sums = np.zeros((len(sizes), self.pixels.ndim))
        np.add.at(sums, numbers, self._graph[0][is_in_node])
        return Points(sums / sizes[:, None] * self.scale)

    @cached_property
    def tree(self) -> VesselTree:
        """The vessels of a 2-D mask as smooth segments, traced from `thinned` and its `nodes`.

        Pinholes are filled first, and pixels that are not square are made so.
        """
        if self.pixels.ndim != 2:
            raise ZooError("Vessels are traced in 2-D masks, and this one is a volume.")
        if self.scale.max() > 1:
            square = ndimage.zoom(self.pixels, self.scale, order=0, mode="nearest", grid_mode=True)
            return Mask(square, np.ones(2)).tree
        outline = Outline(self.pixels)
        pinholes, loops = outline.holes()
        if pinholes.any():
            return Mask(self.pixels | pinholes, self.scale).tree
        return trace_tree(outline, *self._graph, self._node_numbers, loops)

    @cached_property
    def _node_numbers(self) -> np.ndarray:
        """The node that each thinned pixel belongs to, or -1."""
        links = self._graph[1]
        branching = np.flatnonzero(np.diff(links.indptr) >= 3)
        numbers = np.full(links.shape[0], -1)
        numbers[branching] = connected_components(links[branching][:, branching], directed=False)[1]
        return numbers

    @cached_property
    def _graph(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The thinned pixels, and which of them touch."""
        padded = np.pad(self.thinned, 1)
        flat, at = padded.ravel(), np.flatnonzero(padded)
        origin = np.ravel_multi_index((1,) * padded.ndim, padded.shape)
        corners = np.transpose(list(product(range(3), repeat=padded.ndim)))
        steps = np.ravel_multi_index(tuple(corners), padded.shape) - origin
        steps = steps[steps != 0]
        rows, which = np.nonzero(flat[at[:, None] + steps])
        columns = np.searchsorted(at, at[rows] + steps[which])
        links = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (len(at), len(at)))
        return np.transpose(np.unravel_index(at, padded.shape)) - 1, links


@dataclass(frozen=True, eq=False)
class MaskPair:
    """A prediction and its reference. Make one with `MaskPair.of`.

    Args:
        prediction: The predicted mask, already cleared outside the region.
        reference: The true mask, already cleared outside the region.
        region: The pixels that are scored, or None for the whole image.
        spacing: The size of a pixel along each axis.
        scores: The prediction's score map before it was thresholded, or None if it has none. A
            higher score means foreground. It is not cleared outside the region.
    """

    prediction: Mask
    reference: Mask
    region: np.ndarray | None = field(repr=False)
    spacing: tuple[float, ...]
    scores: np.ndarray | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        prediction: np.ndarray,
        reference: np.ndarray,
        region: np.ndarray | None = None,
        spacing: tuple[float, ...] | None = None,
        *,
        scores: np.ndarray | None = None,
    ) -> Self:
        """Make a pair from boolean arrays of the same shape.

        Args:
            prediction: The predicted mask.
            reference: The true mask.
            region: The pixels to score. Both masks are cleared outside it. By default, all.
            spacing: The size of a pixel along each axis. By default, 1.
            scores: The floats that were thresholded to make the prediction, if there are any.
        """
        if scores is not None and scores.shape != reference.shape:
            raise ZooError(
                f"The score map has the shape {scores.shape}, and the reference has "
                f"{reference.shape}. Give a score for each pixel."
            )
        spacing = spacing or (1.0,) * reference.ndim
        scale = np.divide(spacing, min(spacing))
        if region is not None:
            prediction, reference = prediction & region, reference & region
        return cls(Mask(prediction, scale), Mask(reference, scale), region, spacing, scores)

    @property
    def ndim(self) -> int:
        return self.reference.pixels.ndim

    @cached_property
    def size(self) -> int:
        """The number of pixels that are scored."""
        whole = self.reference.pixels.size
        return whole if self.region is None else int(np.count_nonzero(self.region))

    @property
    def if_empty(self) -> float | None:
        """The score to give for empty masks: 1 if both are empty, 0 if one is, otherwise None."""
        empty = [not mask.area for mask in (self.prediction, self.reference)]
        return float(all(empty)) if any(empty) else None

    @property
    def if_no_skeleton(self) -> float | None:
        """The score to give when the skeletons cannot be compared, or None when they can.

        It is `if_empty` for an empty mask, and an `Undefined` if over 1% of a 3-D mask lies in
        components that have no skeleton.
        """
        if self.if_empty is not None:
            return self.if_empty
        for name, mask in (("prediction", self.prediction), ("reference", self.reference)):
            if mask.vanished > _MOST_VANISHED:
                reason = f"the skeleton of {mask.vanished:.0%} of the {name} vanishes in 3-D"
                return Undefined(reason)
        return None

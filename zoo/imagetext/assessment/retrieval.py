"""Retrieval both ways, as precision at k."""

from typing import Any

import numpy as np
from torch import Tensor

from zoo.core.numbers.intervals import estimate
from zoo.imagetext.data.corpus import Part
from zoo.imagetext.data.truth import Truth

DEPTHS = (1, 2, 5, 10)


def by_finding(
    images: Tensor, texts: Tensor, image_truth: Truth, text_truth: Truth
) -> dict[str, Any] | None:
    """Measure retrieval where a hit has the same finding as the query, as in the MedCLIP paper.

    Only items with exactly one finding count. The paper's classes are of equal size and ours are
    not, so the figures are averaged over classes instead.
    """
    if not (precisions := resampled_precisions(images, texts, image_truth, text_truth)):
        return None
    shared = _shared_findings(image_truth, text_truth)
    figures: dict[str, Any] = {
        "findings": [image_truth.names[finding] for finding in shared],
        "images": int(np.isin(image_truth.sole, shared).sum()),
        "texts": int(np.isin(text_truth.sole, shared).sum()),
        "chance": 1 / len(shared),
    }
    for name, by_depth in precisions.items():
        figures[name] = {str(k): estimate(values) for k, values in by_depth.items()}
    return figures


def resampled_precisions(
    images: Tensor, texts: Tensor, image_truth: Truth, text_truth: Truth
) -> dict[str, dict[int, np.ndarray]]:
    """For each direction and depth, the precision of `by_finding` in each resample."""
    shared = _shared_findings(image_truth, text_truth)
    if len(shared) < 2:
        return {}
    sides = [
        (embeddings, truth, np.where(np.isin(truth.sole, shared), truth.sole, -1))
        for embeddings, truth in ((images, image_truth), (texts, text_truth))
    ]
    precisions = {}
    for name, both in (("image_to_text", sides), ("text_to_image", sides[::-1])):
        (queries, truth, classes), (pool, _, pool_classes) = both
        kept = np.flatnonzero(pool_classes >= 0)
        hits = pool_classes[kept][_nearest(queries, pool[kept])] == classes[:, None]
        precisions[name] = {
            k: truth.mean_over_classes(hits[:, :k].mean(axis=1), classes)
            for k in DEPTHS
            if k <= len(kept)
        }
    return precisions


def _shared_findings(image_truth: Truth, text_truth: Truth) -> np.ndarray:
    return np.setdiff1d(np.intersect1d(image_truth.sole, text_truth.sole), [-1])


def by_pair(
    images: Tensor, texts: Tensor, part: Part, image_truth: Truth, text_truth: Truth
) -> dict[str, Any] | None:
    """Measure retrieval where a hit is an image and a sentence of that image's own report."""
    pairs = {(image, text) for image, own in enumerate(part.own_texts) for text in own}
    if not pairs:
        return None
    paired = [np.unique(side) for side in zip(*pairs, strict=True)]
    figures: dict[str, Any] = {
        "images": len(paired[0]),
        "texts": len(paired[1]),
        "chance": len(pairs) / len(paired[0]) / len(paired[1]),
    }
    directions = {
        "image_to_text": (images, texts, image_truth, paired, pairs),
        "text_to_image": (texts, images, text_truth, paired[::-1], {pair[::-1] for pair in pairs}),
    }
    for name, (queries, pool, truth, (asked, kept), right) in directions.items():
        found = enumerate(kept[_nearest(queries, pool[kept])].tolist())
        hits = np.array([[(query, item) in right for item in row] for query, row in found])
        among = np.isin(np.arange(len(queries)), asked)
        figures[name] = {
            str(k): estimate(truth.mean(hits[:, :k].mean(axis=1), among))
            for k in DEPTHS
            if k <= len(kept)
        }
    return figures


def _nearest(queries: Tensor, pool: Tensor) -> np.ndarray:
    depth = min(max(DEPTHS), len(pool))
    return np.vstack([(rows @ pool.T).topk(depth).indices.numpy() for rows in queries.split(256)])

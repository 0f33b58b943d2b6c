"""The first stage: local evidence alone, which is both the baseline and each model's start."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.datasets.pcam import PATCH_SIZE
from scripts.camelyon16.slides import Slide
from zoo.engine.loop import seeded
from zoo.mil.network.allowance import Allowance, excess
from zoo.mil.network.bag_network import Standardizer
from zoo.mil.network.evidence import LocalEvidence

# A tile's evidence is sigmoid(sharpness * (log odds - doubt)). Sharper evidence found no more on
# validation at equal false alarms.
_SHARPNESS, _DOUBT = 0.7, 1.0
_USUAL_TILES = 10_000  # beyond this, false alarms on validation rose with a slide's size
_PENALTY = 0.005


def fit_evidence(
    head: tuple[np.ndarray, float], standardizer: Standardizer, training: Sequence[Slide]
) -> tuple[LocalEvidence, Allowance]:
    """Evidence from the tile `head`, pooled so that its second logit is the log odds of tumour."""
    pool, weight = training[0].pool, _SHARPNESS * torch.tensor(head[0]).float()
    bias = _SHARPNESS * (head[1] - _DOUBT)
    # One number a tile is all that the pooling reads, and is far quicker than the features.
    odds = standardizer(torch.from_numpy(pool.features)) @ weight + bias
    reduced, pooling = replace(pool, features=odds[:, None].numpy()), LocalEvidence(1, 1, 2)
    pooling.start_from(torch.ones(1), 0)
    with torch.no_grad():
        bags = (replace(slide, pool=reduced).load() for slide in training)
        pooled = [
            pooling(torch.tensor(bag.features), torch.tensor(bag.coords) / PATCH_SIZE).pooled
            for bag in bags
        ]
    weights, intercept, allowance = fit_odds(torch.stack(pooled).numpy(), training)

    with seeded(0):
        evidence = LocalEvidence(len(weight), 2)
    evidence.start_from(weight, bias)
    with torch.no_grad():
        # Only the evidence for tumour is pooled: a slide is normal for want of it.
        evidence.pool.weight.zero_()[1, 1::2] = torch.tensor(weights)
        evidence.pool.bias.zero_()[1] = intercept
    return evidence, allowance


def fit_odds(
    columns: np.ndarray, slides: Sequence[Slide], most: Sequence[float] | None = None
) -> tuple[np.ndarray, float, Allowance]:
    """A logistic regression of the `slides` on `columns`, together with its allowance.

    Plain logistic regression would be bent by the many lesions that leave no evidence. If `most`
    is given, each weight lies between 0 and that.
    """
    truths, width = np.array([slide.target for slide in slides]), columns.shape[1]
    sizes = np.array([excess(slide.rows.size, _USUAL_TILES) for slide in slides])

    def loss(values: np.ndarray) -> float:
        *weights, intercept, unseen = values
        odds = np.logaddexp(columns @ np.array(weights) + intercept - sizes, unseen)
        misfit = np.logaddexp(0, odds) - truths * odds
        return float(misfit.sum() + _PENALTY * np.square(weights).sum())

    limits = [(0, high) for high in most] if most else [(None, None)] * width
    start = np.r_[np.full(width, 0.5), 0, -1]
    *weights, intercept, unseen = minimize(loss, start, bounds=[*limits, *[(None, None)] * 2]).x
    allowance = Allowance(least_probability=float(expit(unseen)), usual_tiles=_USUAL_TILES)
    return np.array(weights), float(intercept), allowance

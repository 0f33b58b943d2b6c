"""The models' check of their input: which tiles are known, and which slides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scripts.camelyon16.pools import Pool
from scripts.camelyon16.slides import Slide
from scripts.camelyon16.tile_head import PATCHES
from zoo.store.familiarity import Familiarity, FamiliarityRecord, case_distance, roots
from zoo.store.familiarity_fitting import fit_familiarity

_UNKNOWN_TILES, _WITHHELD_CROPS = 0.005, 0.03
_GROUPS = 600  # enough for the summary to keep all the directions that it can


def fit_check(tiles: np.ndarray, pools: Sequence[Pool]) -> Familiarity:
    """Summarise the real tissue among `labelled_tiles`, and set the limits on the `pools`.

    Patches drawn at random mix many slides, and so are all about equally far out. A piece is
    from one slide, as a user's crop is, so the pieces set the limit.
    """
    is_real = (np.arange(len(tiles)) < PATCHES) | (tiles[:, 0] == 1)
    groups = np.array_split(roots(tiles[is_real, 1:]), _GROUPS)
    fitted = fit_familiarity(groups, list(map(str, range(_GROUPS))), np.asarray, False)
    assert fitted
    distances = [fitted.spread.distances(roots(pool.features)) for pool in pools]
    tile_limit = float(np.quantile(np.concatenate(distances), 1 - _UNKNOWN_TILES))
    crops = [
        case_distance(own[lesion.filling], tile_limit)
        for pool, own in zip(pools, distances, strict=True)
        for lesion in pool.lesions
    ]
    record = FamiliarityRecord(
        measure="roots",
        limit=float(np.quantile(crops, 1 - _WITHHELD_CROPS)),
        usual_share=_WITHHELD_CROPS,
        tile_limit=tile_limit,
        screens_tiles=True,
    )
    return replace(fitted, record=record)


def hidden_by_a_runs_check(training: Sequence[Slide], pool: Pool) -> float:
    """The share of the `pool`'s tumour tiles that are unknown to the check that a run would learn.

    That check samples each of the `training` slides evenly, so it hardly sees a small lesion.
    This is why the models that users train screen no tiles.
    """
    names = list(map(str, range(len(training))))
    check = fit_familiarity(training, names, lambda slide: slide.load().features, False)
    assert check and check.record.tile_limit
    tumour = pool.features[np.concatenate([lesion.filling for lesion in pool.lesions])]
    return float(np.mean(check.tile_distances(tumour) > check.record.tile_limit))

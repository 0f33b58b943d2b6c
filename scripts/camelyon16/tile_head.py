"""The classifier of single tiles, fitted again for tiles that fall anywhere on the tissue.

The encoder's own head saw only whole patches, and often takes the seam between two for tumour.
"""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets.pcam import PATCH_SIZE, read_patches
from scripts.camelyon16.mosaics import as_tiles, drawn_fat, lay_piece, normal_mosaic, surroundings
from scripts.camelyon16.pieces import read_pieces
from scripts.camelyon16.pools import Encode
from zoo.mil.network.bag_network import Standardizer

PATCHES = 5000
_MOSAICS, _MOSAIC_SIDE, _PIECES, _FAT_STYLES = 60, 8, 800, 60
_INVERSE_PENALTY = 0.003  # the best on validation of 0.0003, 0.003, 0.03 and 0.3


def labelled_tiles(patches: Path, encode: Encode) -> np.ndarray:
    """Tiles from the encoder's training patches. Each row is 1 for tumour, and the features.

    The first `PATCHES` are whole patches. Normal mosaics follow, and then pieces laid among them.
    """
    rng, archive = np.random.default_rng(0), patches / "train.zip"
    pixels, is_tumour = read_patches(archive)
    chosen, normal = rng.permutation(len(pixels))[:PATCHES], pixels[~is_tumour]
    rows = [np.column_stack([is_tumour[chosen], encode(pixels[chosen])])]
    for _ in range(_MOSAICS):
        picture = normal_mosaic(normal, _MOSAIC_SIDE, _MOSAIC_SIDE, True, rng)
        features = encode(np.concatenate(as_tiles(picture)))
        rows.append(np.column_stack([np.zeros(len(features)), features]))
    for number, piece in enumerate(read_pieces([archive])[:_PIECES]):
        picture = surroundings(piece, normal, number % 2 == 1, rng)
        is_mostly_piece = as_tiles(lay_piece(piece, picture, rng)).mean(axis=(2, 3)) >= 0.5
        features = encode(as_tiles(picture)[is_mostly_piece])
        rows.append(np.column_stack([np.ones(len(features)), features]))
    return np.concatenate(rows).astype(np.float32)


def fat_tiles(encode: Encode) -> np.ndarray:
    """Drawn fat, as (styles, tiles, D). It is like enough to a node's loose tissue to be known."""
    rng, size = np.random.default_rng(0), (3 * PATCH_SIZE, 4 * PATCH_SIZE)
    pictures = (drawn_fat(*size, rng) for _ in range(_FAT_STYLES))
    return np.stack([encode(np.concatenate(as_tiles(picture))) for picture in pictures])


def fit_tile_head(
    tiles: np.ndarray, fat: np.ndarray, standardizer: Standardizer
) -> tuple[np.ndarray, float]:
    """The weights and bias that give the log odds of tumour from standardised features."""
    features = np.concatenate([tiles[:, 1:], *fat])
    is_tumour = np.pad(tiles[:, 0], (0, len(features) - len(tiles)))
    standardised = (features - standardizer.mean.numpy()) / standardizer.std.numpy()
    fit = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(standardised, is_tumour)
    return fit.coef_[0], fit.intercept_.item()

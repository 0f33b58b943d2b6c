"""Joining overlapping patches into the real lesions on which the slide models are measured."""

import zipfile

import numpy as np
from PIL import Image

from scripts.camelyon16.mosaics import lay_piece
from scripts.camelyon16.pieces import read_pieces


def test_patches_that_overlap_are_joined_and_laid_without_a_seam(tmp_path):
    rng = np.random.default_rng(0)
    tissue = rng.integers(256, size=(400, 400, 1), dtype=np.uint8).repeat(3, axis=2)
    tissue[80:112] = 200  # flat blocks are equal everywhere, and must link nothing
    corners = [(48, 64), (0, 0), (16, 128), (80, 288)]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number, (top, left) in enumerate(corners):
            with archive.open(f"tumor/{number}.jpg", "w") as file:
                Image.fromarray(tissue[top : top + 96, left : left + 96]).save(
                    file, "JPEG", quality=95
                )

    joined, lone = read_pieces([tmp_path / "a.zip"])
    assert sorted(map(tuple, joined.corners.tolist())) == sorted(corners[:3]) and lone.area == 1
    pixels, mask = joined.picture()
    assert np.abs(pixels[mask].astype(int) - tissue[:144, :224][mask]).mean() < 3
    picture = np.zeros((300, 300, 3), np.uint8)
    covered = lay_piece(joined, picture, rng)
    assert covered.sum() == mask.sum() and picture.sum() == pixels.sum()

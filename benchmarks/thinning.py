"""The paper's three metrics beside a plain script: `python -m benchmarks.thinning DATA`.

DATA is as for `benchmarks.topology`. Times are CPU seconds. Exits with 1 unless ours is five
times as fast, and a large mask costs at most its share of pixels.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.morphology import thin

import zoo
from benchmarks.topology import read_masks

TARGET, SIDE, ROUNDS = 5.0, 4000, 5
Pair = tuple[np.ndarray, np.ndarray]


def plain(prediction: np.ndarray, reference: np.ndarray) -> list[float]:
    def entropy(values: np.ndarray) -> float:
        shares = np.bincount(values.ravel()) / values.size
        return -sum(share * np.log(share) for share in shares if share)

    def nodes(skeleton: np.ndarray) -> int:
        around = ndimage.convolve(skeleton, np.ones((3, 3), np.uint8), mode="constant")
        return ndimage.label(skeleton & (around > 3), np.ones((3, 3)))[1]

    said, real = (thin(mask).astype(np.uint8) for mask in (prediction, reference))
    nmi = (entropy(said) + entropy(real)) / entropy(2 * said + real)
    return [nmi, np.corrcoef(said.ravel(), real.ravel())[0, 1], nodes(said) / nodes(real)]


def ours(prediction: np.ndarray, reference: np.ndarray) -> list[float]:
    return list(zoo.score(prediction, reference, metrics="topology").values())


def seconds(form: Callable[..., list[float]], pairs: Sequence[Pair], rounds: int) -> float:
    """Return the CPU seconds for one pair: the mean over pairs, and the median over rounds."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        for pair in pairs:
            form(*pair)
        times.append((time.process_time() - start) / len(pairs))
    return float(np.median(times))


def mosaic(masks: Sequence[np.ndarray]) -> np.ndarray:
    rows, columns = (math.ceil(SIDE / side) for side in masks[0].shape)
    grid = [
        [masks[(row * columns + column) % len(masks)] for column in range(columns)]
        for row in range(rows)
    ]
    return np.block(grid)[:SIDE, :SIDE].copy()


def enlarged(mask: np.ndarray) -> np.ndarray:
    """Enlarge a mask. Its vessels become six times as thick, and need six times the passes."""
    return ndimage.zoom(mask.astype(np.float32), SIDE / np.array(mask.shape), order=1) > 0.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    second, first = (read_masks(data / "stare" / observer) for observer in ("vk", "ah"))
    pairs = list(zip(second, first, strict=True))
    np.testing.assert_allclose(ours(*pairs[0]), plain(*pairs[0]))
    slow, quick = seconds(plain, pairs, 1), seconds(ours, pairs, ROUNDS)
    print(f"STARE: {1e3 * slow:.0f} ms plain, {1e3 * quick:.1f} ms ours: {slow / quick:.1f}x")
    met = [slow / quick >= TARGET]
    large = {
        "a mosaic": (mosaic(second), mosaic(first)),
        "enlarged": (enlarged(second[0]), enlarged(first[0])),
    }
    for (name, pair), small in zip(
        large.items(), (quick, seconds(ours, pairs[:1], 3 * ROUNDS)), strict=True
    ):
        spent, share = seconds(ours, [pair], ROUNDS), small * SIDE**2 / first[0].size
        print(
            f"{SIDE:,} × {SIDE:,}, {name}: {1e3 * spent:.0f} ms, {spent / share:.2f} of its share"
        )
        met.append(spent <= share)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

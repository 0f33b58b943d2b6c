"""Real masks, doubled and beside PVBM: `python -m benchmarks.measures.masks RETINA`.

RETINA holds chase/first, stare/ah and hrf/vessels. With --pvbm, that library must be installed.
"""

import argparse
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
from skimage.morphology import skeletonize

from benchmarks.measures.shapes import Shape
from zoo.cli.output import print_table
from zoo.contracts.masks import Mask
from zoo.masks.measuring.formatting import format_number
from zoo.masks.measuring.measurer import Measurer
from zoo.masks.reading.files import read_raster

_FOLDERS = ("chase/first", "stare/ah", "hrf/vessels")
_UNITLESS = ("density", "tortuosity", "fractal_dimension", "branch_points", "end_points", "loops")


def measured(measurer: Measurer, pixels: np.ndarray) -> dict[str, float]:
    return measurer.measure(Mask(pixels, np.ones(2)), None)


def real_masks(folder: Path, count: int) -> Iterator[np.ndarray]:
    """Some of the masks in `folder`, evenly spaced by name."""
    files = sorted(folder.iterdir())
    for file in files[:: max(len(files) // count, 1)][:count]:
        yield read_raster(file, "mask").values > 0


def doubling(retina: Path, count: int) -> None:
    """The largest change in each measure that has no unit, when the masks are doubled."""
    measurer, rows = Measurer(), []
    for folder in _FOLDERS:
        changes = []
        for pixels in real_masks(retina / folder, count):
            before = measured(measurer, pixels)
            after = measured(measurer, pixels.repeat(2, axis=0).repeat(2, axis=1))
            changes.append([abs(after[name] / before[name] - 1) for name in _UNITLESS])
        rows.append([folder, *(f"{change:.1%}" for change in np.max(changes, axis=0))])
    print_table(["Masks", *_UNITLESS], rows)


def by_pvbm(pixels: np.ndarray) -> dict[str, float]:
    """PVBM's figures, by its class that needs no optic disc. It gives no calibre and no loops."""
    with warnings.catch_warnings(action="ignore"):
        geometry = import_module("PVBM.GeometricalAnalysis").GeometricalVBMs()
    fractals = import_module("PVBM.FractalAnalysis").MultifractalVBMs(min_proba=1e-4, maxproba=1)
    skeleton = skeletonize(pixels).astype(int)
    ends, branching, _, branch_pixels = geometry.compute_particular_points(skeleton)
    tortuosity, length, one, other, _ = geometry.compute_tortuosity_length(skeleton)
    return {
        "density": geometry.area(pixels) / pixels.size,
        "length": length,
        "length, of its arcs": max(sum(one), sum(other)),
        "tortuosity": tortuosity,
        "fractal_dimension": fractals.get_multi_fractal_dimension(pixels.astype(float), 0)[0],
        "branch_points": branching,
        "branch_points, as clusters": Mask(branch_pixels, np.ones(2)).components[1],
        "end_points": ends,
    }


def beside_pvbm(retina: Path, count: int) -> None:
    """Both tools' means on CHASE_DB1, and their figures for a straight line at a slant."""
    centre = np.column_stack([np.zeros(1200), np.linspace(0, 300, 1200)])
    line = Shape([centre], [8], 0, 2).turned(np.radians(22.5)).draw(np.random.default_rng(0), True)
    measurer, masks = Measurer(), [line, *real_masks(retina / _FOLDERS[0], count)]
    ours, theirs = [measured(measurer, one) for one in masks], [by_pvbm(one) for one in masks]
    rows = []
    for name in theirs[0]:
        own = np.array([figures[name.partition(",")[0]] for figures in ours])
        other = np.array([figures[name] for figures in theirs])
        cells = [own[0], other[0], own[1:].mean(), other[1:].mean()]
        correlation = np.corrcoef(own[1:], other[1:])[0, 1]
        rows.append([name, *map(format_number, cells), f"{correlation:.2f}"])
    print_table(["Measure", "Line: zoo", "PVBM", "CHASE_DB1: zoo", "PVBM", "Correlation"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retina", type=Path)
    parser.add_argument("--count", type=int, default=7, help="Masks of each collection.")
    parser.add_argument("--pvbm", action="store_true", help="Compare with PVBM, and do not double.")
    options = parser.parse_args()
    (beside_pvbm if options.pvbm else doubling)(options.retina, options.count)


if __name__ == "__main__":
    main()

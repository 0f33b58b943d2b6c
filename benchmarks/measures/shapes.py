"""Drawn vessels whose measures are known: `python -m benchmarks.measures.shapes`."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

import zoo
from zoo.cli.output import print_table

_STEP = 0.25  # pixels between the points of a true centre line


@dataclass(frozen=True)
class Shape:
    """True centre lines, each from one branch point or end to the next, with their widths."""

    lines: list[np.ndarray]
    widths: list[float]
    branch_points: int
    end_points: int
    loops: int = 0

    def truth(self) -> dict[str, float]:
        lengths = np.array([np.hypot(*np.diff(line, axis=0).T).sum() for line in self.lines])
        chords = np.array([np.hypot(*(line[-1] - line[0])) for line in self.lines])
        known = {"length": lengths.sum(), "calibre": np.average(self.widths, weights=lengths)}
        if chords.min() > 1:
            known["tortuosity"] = np.average(lengths / chords, weights=lengths)
        counts = ("branch_points", "end_points", "loops")
        return known | {name: getattr(self, name) for name in counts}

    def turned(self, angle: float) -> Self:
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        return replace(self, lines=[line @ turn for line in self.lines])

    def draw(self, rng: np.random.Generator, has_flat_ends: bool) -> np.ndarray:
        """The pixels within half a width of a line, at a random offset from the grid."""
        corner = np.concatenate(self.lines).min(axis=0) - max(self.widths) - rng.uniform(2, 3, 2)
        lines = [line - corner for line in self.lines]
        mask = np.zeros((np.concatenate(lines).max(axis=0) + max(self.widths)).astype(int), bool)
        tips = np.concatenate([line[[0, -1]] for line in lines])
        for line, width in zip(lines, self.widths, strict=True):
            reach = np.arange(-int(width / 2) - 3, int(width / 2) + 5)
            near = np.zeros(np.add(mask.shape, 8), bool)
            for row, column in line[::8].astype(int):
                near[np.ix_(row + reach, column + reach)] = True
            pixels = np.argwhere(near[:-8, :-8])
            distances, nearest = KDTree(line).query(pixels)
            is_inside = distances <= width / 2
            for tip, before in ((0, 1), (len(line) - 1, len(line) - 2)):
                is_free = (np.hypot(*(tips - line[tip]).T) < 1).sum() == 1
                if has_flat_ends and is_free:
                    is_past = (pixels - line[tip]) @ (line[tip] - line[before]) > 0
                    is_inside &= ~(is_past & (nearest == tip))
            mask[tuple(pixels[is_inside].T)] = True
        return mask


def _straight(start: np.ndarray | tuple[float, float], degrees: float, length: float) -> np.ndarray:
    direction = np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    return np.add(start, np.outer(np.linspace(0, length, int(length / _STEP)), direction))


def _circle(radius: float, degrees: float) -> np.ndarray:
    angles = np.linspace(0, np.radians(degrees), int(radius * np.radians(degrees) / _STEP))
    return radius * np.column_stack([np.sin(angles), np.cos(angles)])


def line(rng: np.random.Generator, width: float) -> Shape:
    return Shape([_straight((0, 0), 0, rng.uniform(120, 300))], [width], 0, 2)


def arc(rng: np.random.Generator, width: float) -> Shape:
    return Shape([_circle(rng.uniform(60, 120), rng.uniform(90, 240))], [width], 0, 2)


def wave(rng: np.random.Generator, width: float) -> Shape:
    period, along = rng.uniform(80, 160), np.arange(0, rng.uniform(240, 360), _STEP / 2)
    across = rng.uniform(0.08, 0.25) * period * np.sin(2 * np.pi * along / period)
    return Shape([np.column_stack([across, along])], [width], 0, 2)


def fork(rng: np.random.Generator, width: float) -> Shape:
    headings = (180, rng.uniform(20, 80), -rng.uniform(20, 80))
    lines = [_straight((0, 0), degrees, rng.uniform(90, 140)) for degrees in headings]
    return Shape(lines, [width, *rng.uniform(max(4, 0.6 * width), width, 2)], 1, 3)


def crossing(rng: np.random.Generator, width: float) -> Shape:
    angle, other = rng.uniform(30, 90), rng.uniform(max(4, 0.5 * width), width)
    headings = (0, 180, angle, angle + 180)
    lines = [_straight((0, 0), degrees, rng.uniform(90, 140)) for degrees in headings]
    return Shape(lines, [width, width, other, other], 1, 4)


def ring(rng: np.random.Generator, width: float) -> Shape:
    return Shape([_circle(rng.uniform(25, 100), 360)], [width], 0, 0, 1)


def tree(rng: np.random.Generator, width: float) -> Shape:
    lines, widths, tips = [_straight((0, 0), 0, 100)], [width], [(0, 0.0)]
    for spread in (45, 25):
        parents, tips = tips, []
        for parent, degrees in parents:
            for side in (-1, 1):
                turned = degrees + side * (spread + rng.uniform(-5, 5))
                tips.append((len(lines), turned))
                lines.append(_straight(lines[parent][-1], turned, rng.uniform(80, 110)))
                widths.append(max(4, 0.8 * widths[parent]))
    return Shape(lines, widths, 3, 5)


def grid(rng: np.random.Generator, width: float) -> Shape:
    """Two vessels that cross two others, and so enclose one loop."""
    side = rng.uniform(70, 100)
    lines = [_straight((row * side, at * side), 0, side) for row in (1, 2) for at in range(3)]
    return Shape([*lines, *(one[:, ::-1] for one in lines)], [width] * 12, 4, 8, 1)


KINDS: list[Callable[[np.random.Generator, float], Shape]]
KINDS = [line, arc, wave, fork, crossing, ring, tree, grid]


def drawn(kind: Callable, seed: int) -> tuple[np.ndarray, dict[str, float]]:
    """A mask and its true measures. Widths are 4 to 15 pixels, and odd seeds have flat ends."""
    rng = np.random.default_rng(seed)
    shape = kind(rng, rng.uniform(4, 15)).turned(rng.uniform(0, 2 * np.pi))
    return shape.draw(rng, has_flat_ends=seed % 2 == 1), shape.truth()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=50, help="Shapes of each kind.")
    options, rows = parser.parse_args(), []
    sizes, counts = ("length", "tortuosity", "calibre"), ("branch_points", "end_points", "loops")
    for kind in KINDS:
        errors, right = dict.fromkeys(sizes, 0.0), 0
        cases = [drawn(kind, options.first_seed + number) for number in range(options.count)]
        masks = {number: mask for number, (mask, _) in enumerate(cases)}
        for found, (_, truth) in zip(zoo.measure(masks=masks).rows.rows, cases, strict=True):
            right += all(found[name] == truth[name] for name in counts)
            for name in truth.keys() & errors.keys():
                errors[name] = max(errors[name], abs(found[name] / truth[name] - 1))
        cells = (f"{error:.1%}" for error in errors.values())
        rows.append([kind.__name__, *cells, f"{right} of {options.count}"])
    print_table(["Shape", *(f"Largest error in {name}" for name in sizes), "Exact counts"], rows)


if __name__ == "__main__":
    main()

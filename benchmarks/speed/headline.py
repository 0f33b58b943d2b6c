"""Seconds from a slide's file to the answer of `transmil-camelyon16`, beside its `pcam` tag.

Both times include loading the model and its encoder.
"""

from collections.abc import Iterator
from functools import partial

import zoo
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.slide_files import APERIO, write_slide

NAME, TARGET = "transmil-camelyon16", 3


def measure(setup: Setup) -> Iterator[Figure]:
    path = write_slide(setup.folder / "node.svs", setup.slide, APERIO, setup.size(7680, 480), 0.486)
    tiles = []

    def answer(name: str) -> None:
        tiles.append(len(zoo.load(name, device=str(setup.device)).predict(path).scores))

    earlier, ours = setup.seconds([partial(answer, f"{NAME}.pcam"), partial(answer, NAME)], 1)
    yield Figure.gain(f"{tiles[0]:,} tiles, and {tiles[1]:,} for ours", earlier, ours, "s", TARGET)

"""What models withhold: `python -m benchmarks.unfamiliar slides|vessels DATA --work FOLDER`.

`slides` trains a lung model, and needs tcga/ in DATA, as in `benchmarks.datasets.tcga`. `vessels`
shows `unet-chasedb1` pictures that are not retinas. It needs chest/nih_images.zip (ChestX-ray14)
and pcam/test.zip (PatchCamelyon). Exits with 1 if a target is missed.
"""

import argparse
import io
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import skimage.data
from PIL import Image
from sklearn.datasets import load_sample_images

import zoo
from benchmarks.datasets.tcga import unpack
from zoo.slides.features.bags import read_bag

_PICTURES = 30  # from each archive
_PHOTOGRAPHS = (
    "astronaut brick camera cat clock coffee coins grass gravel hubble_deep_field moon page "
    "rocket text"
)


class Withheld(NamedTuple):
    """The verdicts on one kind of input, and the shares between which the withheld should lie."""

    name: str
    verdicts: list[bool]
    least: float
    most: float

    @property
    def is_met(self) -> bool:
        return self.least <= sum(self.verdicts) / len(self.verdicts) <= self.most


def slides(data: Path, work: Path) -> list[Withheld]:
    """The check does not depend on the aggregator, so the cheapest one is trained."""
    lung, kidney = (unpack(data / "tcga", cohort, work) for cohort in ("lung", "kidney"))
    labels = data / "tcga" / "lung.csv"
    run = zoo.train(
        features=lung, labels=labels, aggregator="mean", train={"epochs": 1}, out=work / "run"
    )
    tested = set(run.predictions["slide_id"])
    held_out = [read_bag(file).features for file in lung.rglob("*.pt") if file.stem in tested]
    others = [read_bag(file).features for file in sorted(kidney.rglob("*.pt"))]
    # These features' encoder is not public, so noise stands in for tiles that it does not know.
    rng = np.random.default_rng(0)
    padded = (np.vstack([bag, rng.normal(0, bag.std(), bag.shape)]) for bag in held_out)
    return [
        Withheld("Held-out lung slides", _verdicts(run.model, held_out), 0, 0.04),
        Withheld("The same, with as many tiles of noise", _verdicts(run.model, padded), 0, 0.04),
        Withheld("Kidney slides", _verdicts(run.model, others), 0.6, 1),
    ]


def vessels(data: Path, work: Path) -> list[Withheld]:
    model = zoo.load("unet-chasedb1")
    photographs = [getattr(skimage.data, name)() for name in _PHOTOGRAPHS.split()]
    pictures = {
        "Chest radiographs": _pictures(data / "chest" / "nih_images.zip"),
        "Slide tiles": _pictures(data / "pcam" / "test.zip"),
        "Everyday photographs": [*photographs, *load_sample_images().images],
    }
    return [Withheld(name, _verdicts(model, own), 1, 1) for name, own in pictures.items()]


def _verdicts(model: zoo.Model, inputs: Iterable[Any]) -> list[bool]:
    return [model.predict(one).unfamiliar for one in inputs]


def _pictures(archive: Path) -> Iterator[Image.Image]:
    with zipfile.ZipFile(archive) as opened:
        names = sorted(name for name in opened.namelist() if name.endswith((".png", ".jpg")))
        for at in np.random.default_rng(0).choice(len(names), _PICTURES, replace=False):
            yield Image.open(io.BytesIO(opened.read(names[at])))


def main() -> int:
    parts = {"slides": slides, "vessels": vessels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    rows = parts[options.part](options.data, options.work)
    for row in rows:
        count, total = sum(row.verdicts), len(row.verdicts)
        missed = "" if row.is_met else " MISSED"
        print(f"{row.name}: {count} of {total} withheld ({count / total:.1%}){missed}")
    return int(not all(row.is_met for row in rows))


if __name__ == "__main__":
    sys.exit(main())

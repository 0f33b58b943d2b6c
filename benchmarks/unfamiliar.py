"""What models withhold: `python -m benchmarks.unfamiliar PART DATA --work FOLDER`.

`slides` trains a lung model, and needs tcga/ in DATA, as in `benchmarks.datasets.tcga`. `vessels`
shows `unet-chasedb1` pictures that are not retinas. It needs chest/nih_images.zip (ChestX-ray14)
and pcam/test.zip (PatchCamelyon). `pictures` learns classifiers' checks from a few of those, and
also needs retina/hrf/images. Exits with 1 if a target is missed.
"""

import argparse
import io
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import skimage.data
from PIL import Image
from sklearn.datasets import load_sample_images

import zoo
from benchmarks.datasets.tcga import unpack
from zoo.slides.features.bags import read_bag
from zoo.store.familiarity_fitting import fit_familiarity
from zoo.tiles.data.files import as_square
from zoo.tiles.network import TileNetwork
from zoo_encoders.timm_model import TimmEncoder

_PICTURES = 30  # from each archive
_ENCODED, _SIDE, _DRAWS = 200, 128, 10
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
    others = {
        "Chest radiographs": _pictures(data / "chest" / "nih_images.zip"),
        "Slide tiles": _pictures(data / "pcam" / "test.zip"),
        "Everyday photographs": _everyday_photographs(),
    }
    return [Withheld(name, _verdicts(model, own), 1, 1) for name, own in others.items()]


def pictures(data: Path, work: Path) -> list[Withheld]:
    """Each row pools ten draws of the training pictures, each of which counts as a patient."""
    kinds: dict[str, Iterable[Any]] = {
        "radiographs": _pictures(data / "chest" / "nih_images.zip", _ENCODED),
        "tiles": _pictures(data / "pcam" / "test.zip", _ENCODED),
        "retinas": sorted((data / "retina" / "hrf" / "images").iterdir()),
        "everyday photographs": _everyday_photographs(),
    }
    encoder = TimmEncoder(source="resnet18.a1_in1k", resize=_SIDE).eval()
    network, rng = TileNetwork(encoder, 2), np.random.default_rng(0)
    features = {
        kind: np.concatenate(
            [network.features(as_square(one, _SIDE, "image")[None]) for one in own]
        )
        for kind, own in kinds.items()
    }
    rows = []
    for known, count in product(("radiographs", "tiles"), (25, 120)):
        verdicts = defaultdict[str, list[bool]](list)
        for _ in range(_DRAWS):
            learned, held_out = np.split(rng.permutation(features[known]), [count])
            check = fit_familiarity(learned, list(map(str, range(count))), np.asarray, False)
            assert check
            for kind, own in (features | {known: held_out}).items():
                verdicts[kind] += [check.judge(one)[0] for one in own]
        for kind, found in verdicts.items():
            least, most = (0, 0.05) if kind == known else (0.95, 1)
            rows.append(Withheld(f"Learned from {count} {known}: {kind}", found, least, most))
    return rows


def _everyday_photographs() -> list[np.ndarray]:
    photographs = [getattr(skimage.data, name)() for name in _PHOTOGRAPHS.split()]
    return [*photographs, *load_sample_images().images]


def _verdicts(model: zoo.Model, inputs: Iterable[Any]) -> list[bool]:
    return [model.predict(one).unfamiliar for one in inputs]


def _pictures(archive: Path, count: int = _PICTURES) -> Iterator[Image.Image]:
    with zipfile.ZipFile(archive) as opened:
        names = sorted(name for name in opened.namelist() if name.endswith((".png", ".jpg")))
        for at in np.random.default_rng(0).choice(len(names), count, replace=False):
            yield Image.open(io.BytesIO(opened.read(names[at])))


def main() -> int:
    parts = {"slides": slides, "vessels": vessels, "pictures": pictures}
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

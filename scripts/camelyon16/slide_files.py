"""A sample that takes a user's path: compressed slide files, given to a loaded model."""

from pathlib import Path

import numpy as np

import zoo
from benchmarks.datasets.pcam import PATCH_MPP, PATCH_SIZE
from scripts.camelyon16.mosaics import drawn_bubbles, lay_piece, normal_mosaic
from scripts.camelyon16.pools import Tissue, cached
from scripts.camelyon16.scoring import share
from scripts.camelyon16.slides import LEAST_SCORED_AREA
from zoo.demo.drawing import write_pyramid

SIDE, _NORMAL_CROPS = 8, 20
_KINDS = {
    "lesion-alone": "Lesions",
    "lesion-fat": "Lesions beside fat",
    "normal-alone": "Normal crops",
    "normal-fat": "Normal crops beside fat",
}


def write_crops(tissue: Tissue, folder: Path) -> None:
    """Each piece among normal patches, and normal crops: alone, and beside as much drawn fat."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    pieces = [piece for piece in tissue.pieces if piece.area >= LEAST_SCORED_AREA]
    for number, piece in enumerate([*pieces, *[None] * _NORMAL_CROPS]):
        side = max(SIDE, int(piece.corners.max()) // PATCH_SIZE + 3 if piece else 0)
        picture = normal_mosaic(tissue.normal, side, side, number % 2 == 1, rng)
        if piece:
            lay_piece(piece, picture, rng)
        beside_fat = np.hstack([picture, drawn_bubbles(len(picture), len(picture), rng)])
        for setting, pixels in {"alone": picture, "fat": beside_fat}.items():
            name = f"{'lesion' if piece else 'normal'}-{setting}-{number}.tif"
            write_pyramid(folder / name, pixels, PATCH_MPP)


def answer_crops(model: str, crops: Path, work: Path) -> dict[str, str]:
    """The figures of the `model`, which is a name or a folder, on the files in `crops`."""
    files = sorted(crops.glob("*.tif"))
    flags = cached(work / f"{Path(model).name}-crops.npy", _verdicts, model, files)
    figures = {}
    for kind, title in _KINDS.items():
        is_called, is_withheld = flags[[file.name.startswith(kind) for file in files]].T
        figures[f"{title}: called tumour"] = share(is_called)
        figures[f"{title}: withheld"] = share(is_withheld)
    return figures


def _verdicts(model: str, files: list[Path]) -> np.ndarray:
    results = zoo.load(model, device="cpu").predict(files)
    return np.array([(result.label == "tumor", result.unfamiliar) for result in results])

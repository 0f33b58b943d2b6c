"""Every public entry against the real Hub: `python -m benchmarks.public.hub [NAME...]`.

Each model is fetched, loaded and asked about a tile, and its licence is compared with its card's.
Each lymph node classifier is then scored on PatchCamelyon's test patches, which shows whether its
classes are in the right order. What cannot be fetched is marked "not run". It exits with 1 if a
model that was fetched fails a check.
"""

import argparse
import io
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from huggingface_hub import errors, snapshot_download
from PIL import Image
from sklearn.metrics import roc_auc_score

import zoo
from benchmarks.datasets.pcam import PATCH_MPP, PATCH_SIZE, read_patches
from zoo.contracts.probe import made_up_tile
from zoo.core.errors import first_line
from zoo.core.progress import quietly
from zoo.registry.models import ModelEntry, hub_repository
from zoo.store.card_metadata import license_fields
from zoo.store.hub import explain_hub

CONTROL = "resnet18-lymphnode.v1"  # a shipped model, which shows that the check itself works
CONFIRMED, REVERSED = 0.7, 0.3  # AUCs; one between them settles nothing
_COPY_ON_THE_HUB = "1aurent/PatchCamelyon"
_EACH_CLASS, _BAG = 128, 8
# The Hub answered, and said that what the registry names is not there.
_WRONG_ENTRY = (errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError)
_OUT_OF_REACH = (errors.HfHubHTTPError, errors.LocalEntryNotFoundError)

Patches = tuple[np.ndarray, np.ndarray]  # as `read_patches` gives them


@cache
def choose_patches(archive: Path | None) -> Patches:
    """As many normal patches as tumour ones, in that order."""
    pixels, is_tumor = read_patches(archive) if archive else _patches_from_the_hub()
    rng = np.random.default_rng(0)
    of_class = (np.flatnonzero(is_tumor == label) for label in (False, True))
    chosen = np.concatenate([rng.choice(own, _EACH_CLASS, replace=False) for own in of_class])
    return pixels[chosen], is_tumor[chosen]


def _patches_from_the_hub() -> Patches:
    first = "data/test-00000-*.parquet"
    with explain_hub(_COPY_ON_THE_HUB, "Give --patches."):
        folder = snapshot_download(_COPY_ON_THE_HUB, repo_type="dataset", allow_patterns=first)
    rows = pd.read_parquet(next(Path(folder).glob(first))).head(8 * _EACH_CLASS)
    pictures = (Image.open(io.BytesIO(image["bytes"])).convert("RGB") for image in rows["image"])
    return np.stack([np.asarray(picture) for picture in pictures]), rows["label"].to_numpy(bool)


def at_scale(patch: np.ndarray, tile_size: int, mpp: float) -> np.ndarray:
    """The tile around the patch's centre. One that is wider than the patch mirrors its edges."""
    padded = np.pad(patch, [(PATCH_SIZE, PATCH_SIZE)] * 2 + [(0, 0)], mode="symmetric")
    half, centre = tile_size * mpp / PATCH_MPP / 2, len(padded) / 2
    box = (centre - half, centre - half, centre + half, centre + half)
    size, method = (tile_size, tile_size), Image.Resampling.LANCZOS
    return np.asarray(Image.fromarray(padded).resize(size, method, box))


def answers(model: Any, patches: np.ndarray) -> list[Any]:
    """An answer for each patch or, from a slide model, for each bag of them."""
    is_for_slides = isinstance(model, zoo.SlideModel)
    scale = model.preprocessing.tiling if is_for_slides else model.config
    tiles = np.stack([at_scale(patch, scale.tile_size, scale.mpp) for patch in patches])
    if not is_for_slides:
        return model.predict(tiles)
    features = model.encode_tiles(tiles)
    return [model.predict(features[at : at + _BAG]) for at in range(0, len(tiles), _BAG)]


def order_of_classes(model: Any, patches: Patches) -> tuple[str, bool]:
    """What the patches say of the model's classes, and whether that confirms them."""
    (pixels, is_tumor), positive = patches, model.config.target.positive
    scores = [answer.probabilities[positive] for answer in answers(model, pixels)]
    auc = roc_auc_score(is_tumor[:: len(pixels) // len(scores)], scores)
    verdict = "confirmed" if auc >= CONFIRMED else "REVERSED" if auc <= REVERSED else "UNCLEAR"
    return f"{verdict}: AUC {auc:.3f} for '{positive}'", auc >= CONFIRMED


def check(entry: ModelEntry, patches: Callable[[], Patches]) -> tuple[list[str], bool]:
    """The cells of the entry's row, and whether nothing was found wrong."""
    is_of_nodes = "camelyon" in entry.trained_on.lower()
    try:
        model: Any = zoo.load(entry.full_name, device="cpu")
        tile = made_up_tile(PATCH_SIZE)
        if isinstance(model, zoo.ImageTextModel):
            outputs = np.ravel(model.encode_images(list(tile))).tolist()
        else:
            outputs = list(answers(model, tile)[0].probabilities.values())
    except zoo.ZooError as error:
        is_sound = _is_out_of_reach(error)
        outcome = f"{'not run' if is_sound else 'FAILED'}: {first_line(error)}"
        return [outcome, "not run", "not run" if is_of_nodes else ""], is_sound
    is_finite = bool(np.isfinite(outputs).all())
    terms, agrees = _licence(entry)
    order, is_confirmed = "", True
    if is_of_nodes:
        try:
            order, is_confirmed = order_of_classes(model, patches())
        except zoo.ZooError as error:
            order, is_confirmed = f"not run: {first_line(error)}", _is_out_of_reach(error)
    cells = ["ran" if is_finite else "FAILED: its answer is not finite", terms, order]
    return cells, is_finite and agrees and is_confirmed


def _licence(entry: ModelEntry) -> tuple[str, bool]:
    """What the card says of the terms, and whether the registry may be right."""
    if not (repo := hub_repository(entry.full_name)):
        return "", True
    on_card = zoo.read_license(repo)
    fields = license_fields(on_card), license_fields(entry.license)
    if fields[0] == fields[1]:
        return "agrees", True
    # Terms that either side does not give by the Hub's own name cannot be compared.
    is_open = any(side["license"] in ("unknown", "other") for side in fields)
    return f"{'' if is_open else 'DIFFERS: '}the card says {on_card}", is_open


def _is_out_of_reach(error: BaseException) -> bool:
    causes = list(_causes(error))
    is_wrong = any(isinstance(cause, _WRONG_ENTRY) for cause in causes)
    return not is_wrong and any(isinstance(cause, _OUT_OF_REACH) for cause in causes)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, every public entry")
    parser.add_argument(
        "--patches",
        type=Path,
        help=f"a zip with JPEGs in normal/ and tumor/, in place of {_COPY_ON_THE_HUB} on the Hub",
    )
    arguments = parser.parse_args(words)
    entries = [one for one in zoo.list_models() if one.outside or one.full_name == CONTROL]
    if unknown := set(arguments.names) - {alias for one in entries for alias in one.aliases}:
        parser.error(f"no public entry is called {', '.join(sorted(unknown))}")
    print("| Model | Result | Licence | Order of the classes |\n|---|---|---|---|")
    verdicts = []
    for entry in entries:
        if not arguments.names or set(arguments.names) & set(entry.aliases):
            with quietly():
                cells, is_sound = check(entry, partial(choose_patches, arguments.patches))
            print(f"| {' | '.join([entry.full_name, *cells])} |", flush=True)
            verdicts.append(is_sound)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

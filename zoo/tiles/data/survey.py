"""Reading every picture once before training, so that all faults are listed together."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from zoo.core.ahead import ahead
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import log, progress_bar
from zoo.images.stain import looks_stained
from zoo.tiles.data.files import TileFile, Unit

_READERS = 4
_STAINED_SHARE = 0.8  # of a cohort of sections; the rest may be glass or fat


@dataclass(frozen=True)
class Sighting:
    """What one reading of a picture shows."""

    shape: tuple[int, ...]
    checksum: str
    is_blank: bool  # of one colour, as tiles of many slides are by chance
    is_stained: bool


def survey(files: Sequence[TileFile], unit: Unit) -> dict[TileFile, Sighting]:
    """Read every file. A tile that cannot be read is refused, and a whole image is left out."""
    seen, faults = {}, []
    with (
        progress_bar(f"Checking {unit}s", len(files)) as advance,
        closing(ahead(_look_at, files, _READERS)) as results,
    ):
        for file, result in zip(files, results, strict=True):
            if isinstance(result, Sighting):
                seen[file] = result
            else:
                faults.append(result)
            advance(1)
    if faults:
        fault = fault_list(f"{unit.capitalize()}s that cannot be used ({len(faults)}):", faults)
        if unit == "tile" or not seen:
            raise ZooError(fault)
        log.warning("%s\nThey are left out.", fault)
    return seen


def _look_at(file: TileFile) -> Sighting | str:
    try:
        pixels = np.array(file.read())
    except ZooError as error:
        return str(error)
    checksum, is_blank = hashlib.sha256(pixels.data).hexdigest(), (pixels == pixels[0, 0]).all()
    return Sighting(pixels.shape[:2], checksum, bool(is_blank), looks_stained(pixels))


def are_stained(seen: Mapping[TileFile, Sighting]) -> bool:
    """Whether these pictures are of H&E sections."""
    return sum(one.is_stained for one in seen.values()) >= _STAINED_SHARE * len(seen)


def common_side(seen: Mapping[TileFile, Sighting]) -> int:
    """The side of some tiles, which must be squares of one size."""
    [((side, _), _)] = Counter(one.shape for one in seen.values()).most_common(1)
    odd = [
        f"{file} ({one.shape[1]} by {one.shape[0]})"
        for file, one in seen.items()
        if one.shape != (side, side)
    ]
    if odd:
        raise ZooError(
            f"Tiles must be squares of one size, and these are not {side} pixels a side: "
            f"{listing(odd, 3)}. Remove them, or resize all tiles with --tile-size. For whole "
            "images of any shape, give --images in place of --tiles."
        )
    return side

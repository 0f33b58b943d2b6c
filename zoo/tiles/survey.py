"""Reading every tile once before training, so that all faults are listed together."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import progress_bar
from zoo.tiles.files import TileFile


def survey_tiles(files: Sequence[TileFile], tile_size: int | None) -> tuple[int, list[str]]:
    """The tiles' side and each one's checksum. Without a `tile_size`, all must be one square."""
    shapes, checksums, faults = [], [], []
    with progress_bar("Checking tiles", len(files)) as advance:
        for file in files:
            try:
                pixels = file.read()
            except ZooError as error:
                faults.append(str(error))
            else:
                shapes.append(pixels.shape[:2])
                checksums.append(hashlib.sha256(pixels.data).hexdigest())
            advance(1)
    if faults:
        raise ZooError(fault_list(f"These {len(faults)} tiles cannot be used:", faults))
    if tile_size:
        return tile_size, checksums
    [((side, _), _)] = Counter(shapes).most_common(1)
    odd = [
        f"{file} ({width} by {height})"
        for file, (height, width) in zip(files, shapes, strict=True)
        if (height, width) != (side, side)
    ]
    if odd:
        raise ZooError(
            f"Tiles must be squares of one size, and these are not {side} pixels a side: "
            f"{listing(odd, 3)}. Remove them, or resize all tiles with --tile-size."
        )
    return side, checksums

"""Limits on the size of inputs. Each is above real use, and below what would hang a machine."""

from dataclasses import dataclass

from zoo.core.errors import ZooError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str

    def check(self, amount: int, origin: object) -> None:
        if amount > self.most:
            raise ZooError(
                f"{origin} is over the limit of {self.most:,} {self.unit}. {self.remedy}"
            )


_TILE_IT = "Convert it to a tiled TIFF, as `vips tiffsave IN OUT.tif --tile --pyramid` does."
_FEWER_TILES = "Use larger tiles, and check the slide's resolution."
_SMALLER_TABLE = "Keep only the rows and columns that you need."

SLIDE_PIXELS = Limit(10**12, "pixels", "Check that the file is not damaged.")
UNTILED_PIXELS = Limit(10**10, "pixels in an untiled TIFF", _TILE_IT)
# This is the size above which Pillow itself refuses a picture.
IMAGE_PIXELS = Limit(178_956_970, "pixels", "Shrink or crop it.")
MASK_VOXELS = Limit(2**31, "voxels", "Crop it.")
GRID_TILES = Limit(20_000_000, "tiles, glass included", _FEWER_TILES)
BAG_TILES = Limit(2_000_000, "tiles", _FEWER_TILES)
BAG_NUMBERS = Limit(2**32, "numbers", _FEWER_TILES)
TEXT_BYTES = Limit(2 * 10**9, "bytes of text", "Check that it is the right file, or split it.")
ARCHIVE_FILES = Limit(2_000_000, "files in an archive", "Unpack it yourself, and give the folder.")
TABLE_ROWS = Limit(5_000_000, "rows", _SMALLER_TABLE)
TABLE_CELLS = Limit(100_000_000, "cells, empty ones included", _SMALLER_TABLE)
_SIMPLER_OUTLINES = "Simplify the outlines, leave out detected cells, or give a mask image."
OUTLINES = Limit(100_000, "outlines", _SIMPLER_OUTLINES)
OUTLINE_VERTICES = Limit(2_000_000, "vertices", _SIMPLER_OUTLINES)
OUTLINE_OVERLAPS = Limit(500_000, "pairs of outlines that overlap", _SIMPLER_OUTLINES)
OUTLINE_CROSSINGS = Limit(
    50_000, "crossings of one outline with itself", "Check that its points are in order."
)
XML_ELEMENTS = Limit(3_000_000, "XML elements", _SIMPLER_OUTLINES)
XML_DEPTH = Limit(32, "levels of nesting", "Check that it is the right file.")
SUITE_TRAININGS = Limit(100_000, "trainings of a fold", "Use fewer seeds, trials or fractions.")
YAML_BYTES = Limit(2 * 10**6, "bytes of YAML", "Check that it is the right file.")
YAML_DEPTH = Limit(32, "levels of nesting", "Check its brackets, dots and aliases.")
YAML_VALUES = Limit(200_000, "values, with its aliases written out", "Use fewer aliases.")

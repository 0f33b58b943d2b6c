"""The kinds of case, and the columns by which tables name each."""

from dataclasses import dataclass

# "0" heads the files in DSMIL's index, and "bag_name" the slides in torchmil's splits.
SLIDE_COLUMNS = (
    "slide_id",
    "filename",
    "slide",
    "image",
    "image_id",
    "slide_name",
    "bag_name",
    "0",
)
_FILE_COLUMNS = ("path", "image", "image_id", "file", "filename")


@dataclass(frozen=True)
class CaseKind:
    """What one case is.

    Attributes:
        noun: What messages call it.
        id_columns: The usual names of the column that names it, from the likeliest.
        remedy: What to do if a table has no such column, or the wrong one was taken.
        origin_columns: The usual names of the column that names what it was cut from. All the
            cases that were cut from one thing have the same patient.
    """

    noun: str
    id_columns: tuple[str, ...]
    remedy: str
    origin_columns: tuple[str, ...] = ()


SLIDES = CaseKind("slide", SLIDE_COLUMNS, "Name the column of ids with --slide-column.")
IMAGES = CaseKind(
    "image",
    ("image", *_FILE_COLUMNS, "image_name"),
    "The column 'image' names each row's file.",
)
TILES = CaseKind(
    "tile",
    (*_FILE_COLUMNS, "tile", "tile_id"),
    "The column 'path' names each tile's file.",
    origin_columns=("slide_id", "slide", "slide_name"),
)

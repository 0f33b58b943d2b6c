"""DICOM slides: a series of files, with one for each level, the label and the overview."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.slides.reading.jpeg_colour import Colours, decode_jpeg, telling_tiles, true_colours
from zoo.slides.reading.pyramid import Level, Size, tiled_level
from zoo.slides.reading.stored_bytes import StoredBytes

if TYPE_CHECKING:
    from pydicom import Dataset

_SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"
_JPEG = "1.2.840.10008.1.2.4.50"
_ITEM_HEADER, _ELEMENT_HEADER = 8, 12  # in bytes


def series_of(path: Path) -> str | None:
    """The series to which the file at `path` belongs, or None if it is no DICOM slide."""
    import pydicom  # which is slow to import

    try:
        with path.open("rb") as file:
            # What follows the series' group can hold an entry for every tile.
            header = pydicom.filereader.read_partial(file, lambda tag, *_: tag.group > 0x0020)
        return header.SeriesInstanceUID if header.SOPClassUID == _SLIDE_CLASS else None
    except Exception:  # a damaged file raises many kinds of error, and then fails as a slide
        return None


def recoloured_levels(path: Path, files: ExitStack) -> dict[Size, Level]:
    """The levels in the series of `path` whose JPEG tiles are not what their colour tag says."""
    series, levels = series_of(path), {}
    for file in sorted(path.parent.iterdir()):
        is_member = series and file.is_file() and series_of(file) == series
        if is_member and (level := _recoloured(file, files)):
            levels[level.size] = level
    return levels


def _recoloured(path: Path, files: ExitStack) -> Level | None:
    import pydicom
    from pydicom.encaps import parse_basic_offsets, parse_fragments

    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True)
        if header.file_meta.TransferSyntaxUID != _JPEG or "VOLUME" not in header.ImageType:
            return None
        file.seek(_ELEMENT_HEADER, 1)
        parse_basic_offsets(file)
        _, items = parse_fragments(file)
    stored, shape = StoredBytes(path, files), (header.Rows, header.Columns, 3)

    def frame(number: int) -> bytes:
        length = int.from_bytes(stored.read(items[number] + 4, 4), "little")
        return stored.read(items[number] + _ITEM_HEADER, length)

    tagged: Colours = "RGB" if header.PhotometricInterpretation == "RGB" else "YCbCr"
    lengths = np.diff(items, append=path.stat().st_size).tolist()
    colours = true_colours(
        [frame(number) for number in telling_tiles(lengths)], None, tagged, shape
    )
    if colours == tagged:
        return None
    if len(items) != int(header.NumberOfFrames):
        raise ValueError(f"its colour tag says {tagged}, and its tiles hold {colours}")
    numbers = _frame_numbers(header)

    def decode(column: int, row: int) -> np.ndarray | None:
        number = numbers.get((column, row))
        return None if number is None else decode_jpeg(frame(number), None, colours, shape)

    size = header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows
    return tiled_level(size, (header.Columns, header.Rows), decode)


def _frame_numbers(header: "Dataset") -> dict[tuple[int, int], int]:
    """The frame at each (column, row) of the first focal plane."""
    frames = header.get("PerFrameFunctionalGroupsSequence")
    if not frames or "PlanePositionSlideSequence" not in frames[0]:
        across = math.ceil(header.TotalPixelMatrixColumns / header.Columns)
        return {(at % across, at // across): at for at in range(int(header.NumberOfFrames))}
    numbers: dict[tuple[int, int], int] = {}
    for number, frame in enumerate(frames):
        place = frame.PlanePositionSlideSequence[0]
        column = (place.ColumnPositionInTotalImagePixelMatrix - 1) // header.Columns
        row = (place.RowPositionInTotalImagePixelMatrix - 1) // header.Rows
        numbers.setdefault((column, row), number)
    return numbers

"""PNG, JPEG and DICOM files, as a radiologist would see them."""

import gzip
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import imagecodecs
import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

from zoo.core import limits
from zoo.core.errors import ZooError, first_line

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".ppm", ".pgm")
_GZIPPED = (".ppm.gz", ".pgm.gz")  # as STARE is published
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, ".dcm", ".dicom")
ImageLike = Any  # a path, a Pillow image, or an (H, W) or (H, W, 3) array
Item = TypeVar("Item")
Result = TypeVar("Result")
_HTJ2K = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


def read_image(image: ImageLike) -> Image.Image:
    """Read `image` as 8-bit RGB.

    Deeper pixels are scaled by the file's display window or, if it has none, by their own range.
    """
    if isinstance(image, Image.Image):
        return _from_picture(image)
    if hasattr(image, "__array__"):
        return _from_array(np.asarray(image))
    path = Path(image)
    with _explained(path):
        if not is_picture(path):
            return _from_dicom(_open_dicom(path))
        with _open_picture(path) as picture:
            return _from_picture(picture)


def is_picture(path: Path) -> bool:
    """Whether the name of `path` is that of a picture which Pillow reads."""
    return path.name.lower().endswith((*PICTURE_SUFFIXES, *_GZIPPED))


def read_square(image: ImageLike, side: int) -> np.ndarray:
    """Fit the whole `image` into uint8 (side, side, 3), centred on black."""
    return on_black_square(read_image(image), side)


def on_black_square(picture: Image.Image, side: int) -> np.ndarray:
    """`read_square`, for a `picture` that is already read."""
    width, height = (max(1, round(length * side / max(picture.size))) for length in picture.size)
    square = Image.new("RGB", (side, side))
    resized = picture.resize((width, height), Image.Resampling.BICUBIC)
    square.paste(resized, ((side - width) // 2, (side - height) // 2))
    return np.array(square)


def header_fault(path: Path) -> str | None:
    """Why the file at `path` is not a usable image, judged by its header alone; None if it is."""
    try:
        with _explained(path):
            if is_picture(path):
                _open_picture(path).close()
            else:
                _open_dicom(path, defer_size="1 KB")
    except ZooError as error:
        return str(error)
    return None


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to `items` in threads. This helps because decoders release the GIL."""
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(function, items))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # decoders raise many kinds of error for a damaged file
        cause = getattr(error, "strerror", None) or first_line(error)
        raise ZooError(f"{path} cannot be read as PNG, JPEG or DICOM: {cause}.") from error


def _open_picture(path: Path) -> Image.Image:
    is_gzipped = path.suffix.lower() == ".gz"
    return Image.open(gzip.open(io.BytesIO(path.read_bytes())) if is_gzipped else path)  # type: ignore[arg-type]


def _from_picture(picture: Image.Image) -> Image.Image:
    upright = ImageOps.exif_transpose(picture)
    is_deep = upright.mode.startswith(("I", "F"))  # convert() would clip these at 255
    return _from_array(np.asarray(upright)) if is_deep else upright.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
        raise ZooError(f"An image must be (H, W) or (H, W, 3), not {pixels.shape}")
    if pixels.dtype != np.uint8:
        if not np.isfinite(pixels).all():
            raise ZooError("An image holds NaN or infinity")
        pixels = _to_bytes(pixels, float(pixels.min()), float(pixels.max()))
    return Image.fromarray(pixels).convert("RGB")


def _to_bytes(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    shares = (pixels.astype(np.float32) - black) / max(white - black, 1e-6)
    return (255 * shares.clip(0, 1)).round().astype(np.uint8)


def _open_dicom(path: Path, **options: Any) -> pydicom.Dataset:
    dataset = pydicom.dcmread(path, force=True, **options)  # old files have no preamble
    if "PixelData" not in dataset:
        raise ZooError("it holds no pixels")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise ZooError(f"it holds {dataset.NumberOfFrames} frames, and only one can be used")
    rows, columns = (int(dataset.get(key) or 0) for key in ("Rows", "Columns"))
    limits.IMAGE_PIXELS.check(rows * columns, "it")
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


def _stored_pixels(dataset: pydicom.Dataset) -> np.ndarray:
    """Decode with pydicom, or with imagecodecs where pydicom's own decoders cannot."""
    syntax, bits = dataset.file_meta.TransferSyntaxUID, int(dataset.get("BitsStored") or 8)
    if syntax not in _HTJ2K and not (syntax in _LOSSY_JPEG and bits > 8):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # padding is harmless
            return dataset.pixel_array
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if b"\xff\xd9" not in frame[-16:]:  # libjpeg would fill in the missing rows with grey
        raise ZooError("its compressed pixels are cut short")
    decode = imagecodecs.jpeg2k_decode if syntax in _HTJ2K else imagecodecs.jpeg8_decode
    pixels = decode(frame)
    if pixels.shape[:2] != (dataset.Rows, dataset.Columns):
        raise ZooError("its compressed pixels are not of the size that its header states")
    if dataset.get("PixelRepresentation") and pixels.dtype.kind == "u":
        # The stream holds signed values as two's complement in the stored bits.
        return (pixels.astype(np.int32) ^ (1 << bits - 1)) - (1 << bits - 1)
    return pixels


def _from_dicom(dataset: pydicom.Dataset) -> Image.Image:
    pixels = _stored_pixels(dataset)
    kind = dataset.PhotometricInterpretation
    if not kind.startswith("MONOCHROME"):
        return _from_array(apply_color_lut(pixels, dataset) if kind == "PALETTE COLOR" else pixels)
    pixels = apply_modality_lut(pixels, dataset)
    centre, width = (np.ravel(dataset.get(key) or 0)[0] for key in ("WindowCenter", "WindowWidth"))
    if dataset.get("VOILUTSequence"):
        depth = dataset.VOILUTSequence[0].LUTDescriptor[2]
        grey = _to_bytes(apply_voi(pixels.round().astype(int), dataset), 0, 2**depth - 1)
    elif width > 0 and dataset.get("VOILUTFunction") == "SIGMOID":
        grey = _to_bytes(np.tanh(2 * (pixels - float(centre)) / width), -1, 1)
    elif width > 0:
        grey = _to_bytes(pixels, centre - width / 2, centre + width / 2 - 1)
    else:
        grey = np.asarray(_from_array(pixels))
    return _from_array(255 - grey if kind == "MONOCHROME1" else grey)

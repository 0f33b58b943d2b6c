"""One slide to its feature file, unless that is done."""

import hashlib
import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Literal

from zoo.core.errors import NoTissueError, ZooError
from zoo.render.preview import save_preview
from zoo.slides.encoding import TileEncoder
from zoo.slides.features import FORMAT_VERSION, read_record, write_features
from zoo.slides.outcomes import Outcome
from zoo.slides.records import FeatureRecord, Preprocessing
from zoo.slides.resolution import resolve_mpp
from zoo.slides.slide import Slide
from zoo.slides.sources import PREVIEW_SUFFIX, Source
from zoo.slides.tiling import TilePlan, plan_tiles

_REMEDY = "Use another --out, or `zoo extract --overwrite` to replace it."


def write_preview(path: Path, title: str, plan: TilePlan) -> None:
    geometry, overview = plan.geometry, plan.overview
    corners = (plan.coords - geometry.bounds[:2]) / overview.downsample
    side, mpp = geometry.tile_extent / overview.downsample, geometry.mpp * overview.downsample
    save_preview(path, overview.pixels, corners, side, mpp, title)


def no_tissue(path: Path) -> NoTissueError:
    return NoTissueError(f"No tissue was found in {path}. If it has some, try --tissue all.")


def prepare_slide(
    source: Source, encoder: TileEncoder, out: Path, slide_mpp: float | None, overwrite: bool
) -> Callable[[], Outcome]:
    """Find the tissue and draw the preview. What is returned encodes the tiles."""
    file = out / f"{source.slide_id}.h5"

    def outcome(status: Literal["done", "skipped"], tiles: int) -> Outcome:
        if not tiles:
            return Outcome(source.slide_id, "no tissue", 0, file, str(no_tissue(source.path)))
        return Outcome(source.slide_id, status, tiles, file)

    with ExitStack() as opened:
        slide = opened.enter_context(Slide(source.path))
        mpp = resolve_mpp(slide, override=source.mpp, fallback=slide_mpp)
        fingerprint = _fingerprint(source.path)
        if file.exists() and not overwrite:
            return partial(outcome, "skipped", _check_same_slide(file, mpp, fingerprint))
        plan = plan_tiles(slide, mpp, encoder.preprocessing.tiling)
        write_preview(out / f"{source.slide_id}{PREVIEW_SUFFIX}", source.slide_id, plan)
        opened.pop_all()  # it stays open, since opening a plain image decodes it
    record = FeatureRecord(
        format_version=FORMAT_VERSION,
        preprocessing=encoder.preprocessing,
        geometry=plan.geometry,
        slide_fingerprint=fingerprint,
    )

    def encode() -> Outcome:
        with slide, closing(encoder.encode_slide(slide, plan)) as batches:
            write_features(file, batches, plan.coords, record)
        return outcome("done", len(plan.coords))

    return encode


def check_same_settings(file: Path, wanted: Preprocessing) -> None:
    """Before any work, so that a folder never ends up with features of two kinds."""
    try:
        record, _ = read_record(file)
    except ZooError:
        return  # a damaged file fails its own slide, not the others
    if record is None:
        raise ZooError(f"{file} holds features that zoo did not make. {_REMEDY}")
    made, names = record.preprocessing, ("there", "now")
    changes = [made.differences(wanted, names), made.tissue_differences(wanted, names)]
    if lines := "\n".join(filter(None, changes)):
        raise ZooError(f"{file} was made with other settings:\n{lines}\n{_REMEDY}")


def _check_same_slide(file: Path, mpp: float, fingerprint: str) -> int:
    """The number of tiles in `file`, if it was made from this slide at this resolution."""
    try:
        record, tiles = read_record(file)
    except ZooError as error:
        raise ZooError(f"{error} {_REMEDY}") from error
    if record is None or record.slide_fingerprint != fingerprint:
        raise ZooError(f"{file} was made from another file with the same id. {_REMEDY}")
    if not math.isclose(record.geometry.mpp, mpp):
        raise ZooError(
            f"{file} took the slide to have {record.geometry.mpp:g} µm a pixel, not {mpp:g}. "
            + _REMEDY
        )
    return tiles


def _fingerprint(path: Path, sample: int = 2**20) -> str:
    """The size and both ends of a file: unchanged by copying, and quick for gigabytes."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(sample)
        file.seek(max(0, size - sample))
        return hashlib.sha256(b"%d %b%b" % (size, start, file.read())).hexdigest()

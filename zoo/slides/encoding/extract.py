"""Turning slides into feature files, and skipping those that are already done."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.contracts.records import PluginRecord
from zoo.core.device import claim_device
from zoo.core.errors import ZooError, listing
from zoo.core.files import make_folder
from zoo.core.folders.claims import claim
from zoo.core.folders.fingerprints import slide_fingerprint
from zoo.core.progress import log
from zoo.core.settings.flags import as_flag
from zoo.migrations.features import FEATURES, former_feature_file
from zoo.registry.build import encoder_code
from zoo.slides.annotations.marking import marked_area, marking_digest
from zoo.slides.annotations.shapes import covered_shares
from zoo.slides.encoding.own_scale import SCALE_KEYS, own_scale
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.features.bags import read_coords, read_record, write_features
from zoo.slides.outcomes import Outcome, announce, attempt_slides
from zoo.slides.quality_table import add_quality, check_quality_table
from zoo.slides.reading.resolution import check_mpp, resolve_mpp
from zoo.slides.reading.slide import Slide
from zoo.slides.records import FeatureRecord, Precision, Preprocessing, SlideQuality, Tiling
from zoo.slides.sources import PREVIEW_SUFFIX, Source
from zoo.slides.tiling.plan import TilePlan, no_tissue, open_tiled

_REMEDY = "Use another --out, or `zoo extract --overwrite` to replace it."


def extract_slides(
    sources: Sequence[Source],
    plugin: PluginRecord,
    tiling: Tiling,
    out: Path,
    compute: Compute,
    *,
    slide_mpp: float | None = None,
    overwrite: bool = False,
    precision: Precision = "auto",
    float16: bool = False,
) -> list[Outcome]:
    """Write each slide's features, preview and row of quality.csv. The outcomes are in order.

    Args:
        sources: The slides.
        plugin: The encoder.
        tiling: How tiles are cut and which are kept.
        out: The folder to write to.
        compute: Where the work runs.
        slide_mpp: The resolution of slides that state none.
        overwrite: Replace existing feature files, rather than check and skip them.
        precision: The precision of the encoder's arithmetic.
        float16: Store the features in that type.
    """
    check_mpp(slide_mpp, "--slide-mpp")
    _warn_of_another_scale(plugin, tiling)
    if compute.uses_ray:  # workers have another working directory
        sources = [replace(source, path=source.path.absolute()) for source in sources]
        make_folder(out := out.resolve())
    code = encoder_code(plugin)
    work = _Extraction(plugin, tiling, precision, float16, out, slide_mpp, overwrite, code)
    # A slide that is missing here too is not the nodes' fault. It fails alone, as without workers.
    files = [out, *(source.path for source in sources if source.path.exists())]
    outcomes: dict[int, Outcome] = {}
    # The shards of one extraction share the folder. Each may have its own copy of the weights.
    options = plugin.options | {"source": Path(str(plugin.options.get("source"))).name}
    job = f"extract {tiling} {plugin.name} {options}"
    if precision == "int8":
        job += " int8"
    with claim(out, job):
        check_quality_table(out)
        try:
            for index, outcome in compute.map(work, sources, files=files, plugins=[plugin]):
                outcomes[index] = announce(outcome, len(outcomes) + 1, len(sources))
        finally:
            add_quality(
                out, {one.slide_id: one.quality for one in outcomes.values() if one.quality}
            )
    if overwrite and work.first_report:
        _warn_of_a_mixture(out, work.first_report, work.code)
    return [outcomes[index] for index in range(len(sources))]


@dataclass
class _Extraction(Work[Source, Outcome]):
    plugin: PluginRecord
    tiling: Tiling
    precision: Precision
    float16: bool
    out: Path
    slide_mpp: float | None
    overwrite: bool
    code: str | None  # the hash of the encoder's
    first_report: Preprocessing | None = None

    def start(self, device: str | None, threads: int | None) -> Preprocessing:
        claimed = claim_device(device, threads)
        self.encoder = TileEncoder(self.plugin, self.tiling, claimed, self.precision)
        return self.encoder.preprocessing

    def check(self, report: Preprocessing) -> None:
        """The first worker must match the files in the folder, and the others must match it."""
        if self.first_report is None:
            self.first_report = report
            make_folder(self.out)
            if not self.overwrite:
                for file in sorted(self.out.glob("*.h5")):
                    _check_same_settings(file, report, self.code)
        elif changes := self.first_report.differences(report, ("on one", "on another")):
            raise ZooError(
                f"The nodes have different encoders:\n{changes}\nRun `zoo pull` on each."
            )

    def run(self, item: Source) -> Outcome:
        [outcome] = self.run_in_order([item])
        return outcome

    def run_in_order(self, items: Sequence[Source]) -> Iterator[Outcome]:
        return attempt_slides(items, self._prepare)

    def lost(self, item: Source, error: ZooError) -> Outcome:
        return Outcome(item.slide_id, "failed", message=str(error))

    def _prepare(self, source: Source) -> Callable[[], Outcome]:
        """Find the tissue and draw the preview. The returned function encodes the tiles."""
        file = _feature_file(self.out, source)
        if file.exists() and not self.overwrite:
            record, tiles = _check_same_slide(file, source, self.slide_mpp)
            return partial(_outcome, source, file, "skipped", tiles, record.quality)
        preview = self.out / f"{source.slide_id}{PREVIEW_SUFFIX}"
        slide, plan = open_tiled(source, self.tiling, self.slide_mpp, preview, warn=False)
        return partial(self._encode, source, file, slide, plan)

    def _encode(self, source: Source, file: Path, slide: Slide, plan: TilePlan) -> Outcome:
        with slide, closing(self.encoder.encode_slide(slide, plan)) as batches:
            record = FeatureRecord(
                format_version=FEATURES.version,
                preprocessing=self.encoder.preprocessing,
                geometry=plan.geometry,
                slide_fingerprint=slide_fingerprint(source.path),
                precision=self.encoder.precision,
                marking=marking_digest(source),
                encoder_code=self.code,
                quality=plan.quality.figures,
            )
            write_features(file, batches, plan.coords, record, self.float16)
        return _outcome(source, file, "done", len(plan.coords), record.quality, plan.doubt)


def _warn_of_another_scale(plugin: PluginRecord, tiling: Tiling) -> None:
    """The encoder's own scale is the default, so the user has asked for this one."""
    own = own_scale(plugin)
    is_other_size = own.get("tile_size", tiling.tile_size) != tiling.tile_size
    if is_other_size or not math.isclose(own.get("mpp", tiling.mpp), tiling.mpp, rel_tol=0.1):
        log.warning(
            "The encoder learned from other tiles than these of %d pixels at %g µm. "
            "For its best features, give %s.",
            tiling.tile_size,
            tiling.mpp,
            _as_flags(own),
        )


def _as_flags(settings: Mapping[str, object]) -> str:
    return " ".join(f"{as_flag(key)} {value}" for key, value in settings.items())


def _feature_file(out: Path, source: Source) -> Path:
    """Where the slide's features go. A file that it has under another name stays there."""
    file = out / f"{source.slide_id}.h5"
    former = former_feature_file(out, source.path, source.slide_id)
    if former and not file.exists():
        with suppress(ZooError, OSError):
            record, _ = read_record(former)
            if record and record.slide_fingerprint == slide_fingerprint(source.path):
                return former
    return file


def _outcome(
    source: Source,
    file: Path,
    status: Literal["done", "skipped"],
    tiles: int,
    quality: SlideQuality | None,
    doubt: str = "",
) -> Outcome:
    cells = quality.model_dump() if quality else None
    if not tiles:
        message = doubt or str(no_tissue(source.path))
        return Outcome(source.slide_id, "no tissue", 0, file, message, quality=cells)
    if quality and quality.faults:
        doubt = f"Its tissue is {quality.faults}. {doubt}".rstrip()
    return Outcome(source.slide_id, status, tiles, file, doubt, quality=cells)


def _check_same_settings(file: Path, wanted: Preprocessing, code: str | None) -> None:
    """Refuse a file made with other settings, so that a folder never mixes two kinds of feature."""
    try:
        record, _ = read_record(file)
    except ZooError:
        return  # a damaged file fails its own slide, not the others
    if record is None:
        raise ZooError(f"{file} holds features that zoo did not make. {_REMEDY}")
    made, names = record.preprocessing, ("there", "now")
    changes = [made.differences(wanted, names), made.tissue_differences(wanted, names)]
    if lines := "\n".join(filter(None, changes)):
        remedy = _REMEDY
        if flags := _flags_to_match(made, wanted):
            remedy = f"To add to these features, use `zoo extract {flags}`. {_REMEDY}"
        raise ZooError(f"{file} was made with other settings:\n{lines}\n{remedy}")
    if code and record.encoder_code not in (None, code):
        raise ZooError(
            f"The code of the encoder '{wanted.plugin.name}' has changed since {file} was made. "
            f"{_REMEDY}"
        )


def _flags_to_match(made: Preprocessing, wanted: Preprocessing) -> str:
    """The flags that set the defaults in which `wanted` differs from features already `made`."""
    there, now = (dict(one.tiling) | {"mpp": one.tiling.typed_mpp} for one in (made, wanted))
    keys = [key for key in (*SCALE_KEYS, "tissue") if there[key] != now[key]]
    changes = [_as_flags({key: there[key] for key in keys})] if keys else []
    pooling = made.plugin.options.get("pooling")
    if made.plugin.name == wanted.plugin.name and pooling != wanted.plugin.options.get("pooling"):
        changes.append(f"--encoder-option pooling={pooling}")
    return " ".join(changes)


def _warn_of_a_mixture(out: Path, wanted: Preprocessing, code: str | None) -> None:
    others = []
    for file in sorted(out.glob("*.h5")):
        try:
            _check_same_settings(file, wanted, code)
        except ZooError:
            others.append(file.name)
    if others:
        log.warning(
            "%s now mixes two kinds of features. These were made with other settings (%d): %s. "
            "Replace them too, by `zoo extract --overwrite`, or move them away.",
            out,
            len(others),
            listing(others),
        )


def _check_same_slide(
    file: Path, source: Source, slide_mpp: float | None
) -> tuple[FeatureRecord, int]:
    """The record of `file` and its number of tiles, if it is this slide's at this resolution."""
    with Slide(source.path) as slide:
        mpp = resolve_mpp(slide, override=source.mpp, fallback=slide_mpp)
        bounds, size = slide.bounds, slide.dimensions
    try:
        record, tiles = read_record(file)
    except ZooError as error:
        raise ZooError(f"{error} {_REMEDY}") from error
    if record is None or record.slide_fingerprint != slide_fingerprint(source.path):
        raise ZooError(f"{file} was made from another file with the same id. {_REMEDY}")
    if record.marking != marking_digest(source):
        how = "with other annotations" if record.marking else "from the whole slide"
        raise ZooError(f"{file} was made {how}. {_REMEDY}")
    if not math.isclose(record.geometry.mpp, mpp):
        raise ZooError(
            f"{file} took the slide to have {record.geometry.mpp:g} µm a pixel, not {mpp:g}. "
            + _REMEDY
        )
    # The hash is of one file, and what that marks also depends on the masks beside it and on zoo.
    if source.marking and tiles:
        area = marked_area(source, bounds, size)
        shares = covered_shares(area, read_coords(file), record.geometry.tile_extent)
        if shares.min() < record.preprocessing.tiling.min_tissue - 1e-6:
            raise ZooError(f"{file} has tiles outside the marked regions. {_REMEDY}")
    return record, tiles

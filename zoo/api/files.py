"""Preparing data: features and tiles from slides, and findings from reports."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from zoo.api.arguments import given_options, options_set
from zoo.cluster.compute import Compute
from zoo.cluster.shards import take_shard
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike
from zoo.core.settings.flags import as_flag
from zoo.core.settings.schema import as_list, comma_list
from zoo.core.tables.table import TableLike
from zoo.labeler.reports import check_out, label_table, read_reports
from zoo.labeler.rules import Labeler
from zoo.labeler.vocabulary import read_vocabulary
from zoo.registry.build import choose
from zoo.slides.encoding.own_scale import own_scale
from zoo.slides.outcomes import Outcome
from zoo.slides.records import Precision, Tiling, TissueRule, check_precision
from zoo.slides.sources import SLIDE_SUFFIXES, find_sources
from zoo.slides.tiling.settings import CutSettings

if TYPE_CHECKING:
    from zoo.store.model import Model


def extract(
    slides: TableLike | Iterable[PathLike],
    *,
    out: PathLike,
    for_model: "PathLike | Model | None" = None,
    encoder: PathLike | None = None,
    encoder_options: Mapping[str, Any] | None = None,
    mpp: float | Sequence[float] | str | None = None,
    tile_size: int | None = None,
    tissue: TissueRule | None = None,
    min_tissue: float | None = None,
    skip_blurred: bool = False,
    icc: bool = False,
    enlarge: bool = False,
    slide_mpp: float | None = None,
    annotations: PathLike | None = None,
    annotation_classes: Sequence[str] | str | None = None,
    as_tissue: bool = False,
    overwrite: bool = False,
    shard: str | None = None,
    precision: Precision = "auto",
    float16: bool = False,
    encoder_weights: PathLike | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
) -> list[Outcome]:
    """Write `<slide_id>.h5`, a preview and a row of quality.csv for each slide.

    A slide that fails does not stop the rest.

    Args:
        slides: Files, folders, or a table or DataFrame with `path` and optionally `slide_id` and
            `mpp`.
        out: The folder to write to.
        for_model: A loaded model, or anything that `zoo.load` takes. Its encoder and tiling are
            used, so that it takes these features. The settings that only choose which tiles are
            kept may still be given.
        encoder: A preset such as "uni", `timm:NAME`, `hf:NAME` or a folder. By default, "resnet50".
        encoder_options: The encoder's options, such as `{"resize": 224}`.
        mpp: Microns per pixel of the tiles. By default the encoder's own or, if it states none,
            0.5, which is 20x. With several, such as `(0.5, 2)`, each tile's features are followed
            by those of the coarser tiles around it.
        tile_size: A tile's side in pixels. By default the encoder's own, or else 256.
        tissue: How tissue is found. "auto" is the default rule, "texture".
            "saturation" is TransMIL's rule, and "all" keeps every tile.
        min_tissue: The least share of a tile that must be tissue. By default, 0.25.
        skip_blurred: Leave out the tiles that are out of focus.
        icc: Convert colours to sRGB by each slide's ICC profile.
        enlarge: Accept slides whose pixels are over 1.25 times as large as `mpp`.
        slide_mpp: Microns per pixel, for slides that do not state their resolution.
        annotations: A folder of GeoJSON, XML or masks. Only the regions that they mark are kept.
        annotation_classes: Keep only the regions of these classes.
        as_tissue: Take those regions for the tissue, and do not look for it.
        overwrite: Extract again the slides that already have a feature file.
        shard: "I/N" takes every Nth slide, for one job of an array that shares `out`.
        precision: "float32", "float16" or "bfloat16". "auto" is what the encoder's authors use on a
            GPU, and float32 on a CPU. "int8" is faster on a CPU, and counts as another encoder, as
            its features differ.
        float16: Store the features in float16, which halves the files.
        encoder_weights: With `for_model`, as in `zoo.load`.
        device: As in `zoo.train`.
        workers: As in `zoo.train`.
        address: As in `zoo.train`.
        cpus_per_worker: As in `zoo.train`.
        gpus_per_worker: As in `zoo.train`.

    Returns:
        What became of each slide.
    """
    check_precision(precision)
    scale = given_options(mpp=mpp, tile_size=tile_size)
    if for_model is None:
        if encoder_weights is not None:
            raise ZooError("--encoder-weights goes with --for. Give a folder as --encoder.")
        plugin = choose("encoder", str(encoder or "resnet50"), encoder_options or {})
        settings: dict[str, Any] = {**own_scale(plugin, given=scale), **scale}
    else:
        encoding = {"encoder": encoder, "encoder_option": encoder_options, "icc": icc, **scale}
        plugin, own, precision = _settings_of(
            for_model, encoding, device="cpu", encoder_weights=encoder_weights, precision=precision
        )
        settings = own.model_dump()
    keeping = {"tissue": tissue, "min_tissue": min_tissue, "skip_blurred": skip_blurred}
    settings |= options_set(keeping | {"icc": icc, "enlarge": enlarge})
    tiling, sources = Tiling.parse(settings, "The tiling"), find_sources(slides, SLIDE_SUFFIXES)
    sources = take_shard(sources, shard, lambda source: source.slide_id)
    from zoo.slides.annotations.marking import with_markings
    from zoo.slides.encoding.extract import extract_slides

    sources = with_markings(sources, annotations, annotation_classes, as_tissue)
    with Compute(
        Path(out),
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    ) as compute:
        return extract_slides(
            sources,
            plugin,
            tiling,
            Path(out),
            compute,
            slide_mpp=slide_mpp,
            overwrite=overwrite,
            precision=precision,
            float16=float16,
        )


def _settings_of(
    model: "PathLike | Model", encoding: Mapping[str, Any], **loading: Any
) -> tuple[PluginRecord, Tiling, Precision]:
    """How this `model`'s features are made. The user's own `encoding` settings are refused."""
    from zoo.api.models import as_model
    from zoo.api.prompting import extraction_settings

    if given := options_set(encoding):
        flags = listing(map(as_flag, given))
        raise ZooError(f"--for takes the encoder and the scale from the model. Leave out {flags}.")
    return extraction_settings(as_model(model, **loading))


def cut_tiles(
    slides: TableLike | Iterable[PathLike],
    *,
    annotations: PathLike,
    out: PathLike,
    annotation_classes: Sequence[str] | str | None = None,
    background: str | None = None,
    labels: TableLike | Sequence[TableLike] | None = None,
    where: str | Sequence[str] | Mapping[str, Any] | None = None,
    groups: PathLike | None = None,
    slide_column: str | None = None,
    case_column: str | None = None,
    mpp: float = 0.5,
    tile_size: int = 256,
    tissue: TissueRule = "auto",
    enlarge: bool = False,
    min_share: float = 0.75,
    per_label: int = 500,
    seed: int = 0,
    slide_mpp: float | None = None,
) -> list[Outcome]:
    """Write labelled tiles from annotated slides, for `zoo.train(tiles=out)`.

    Args:
        slides: As in `zoo.extract`.
        annotations: A folder of GeoJSON, XML or masks. A label is a class in lower case.
        out: The folder to write to: `LABEL/*.png` and `tiles.csv`.
        annotation_classes: Take only the regions of these classes.
        background: A label for the tissue that no annotation touches. A slide with no annotation
            file gets it only if that is its `label` in `labels`.
        labels: A table of the slides, with their patients as `case_id`; or several to join.
        where: Cut only the slides that meet these conditions, as in `zoo.train`.
        groups: The slides' patients, as in `zoo.train`.
        slide_column: The column of slide ids, if it has no usual name.
        case_column: The column of patients, if it has no usual name.
        mpp: Microns per pixel of the tiles.
        tile_size: A tile's side in pixels.
        tissue: How tissue is found, as in `zoo.extract`.
        enlarge: As in `zoo.extract`.
        min_share: The least share of a tile that must lie in its class's regions.
        per_label: The most tiles of one label from one slide. They are drawn at random.
        seed: For that draw.
        slide_mpp: Microns per pixel, for slides that do not state their resolution.

    Returns:
        What became of each slide.
    """
    from zoo.cohort.labels import slides_to_cut
    from zoo.cohort.settings import TableSettings
    from zoo.slides.annotations.folder import AnnotationFolder
    from zoo.slides.tiling.labelled_tiles import cut_slides

    settings = {
        "tiling": {"mpp": mpp, "tile_size": tile_size, "tissue": tissue, "enlarge": enlarge},
        "annotation_classes": annotation_classes or (),
        "background": background,
        "min_share": min_share,
        "per_label": per_label,
        "seed": seed,
    }
    cutting, sources = (
        CutSettings.parse(settings, "The tiles"),
        find_sources(slides, SLIDE_SUFFIXES),
    )
    choice = {"where": where, "groups": groups, "case_column": case_column}
    tables = [] if labels is None else as_list(labels)
    patients = slides_to_cut(
        sources, tables, TableSettings.parse(choice, "The slides"), slide_column
    )
    folder = AnnotationFolder(annotations)
    return cut_slides(patients, folder, cutting, Path(out), slide_mpp)


def label(
    reports: TableLike,
    *,
    out: PathLike | None = None,
    text: Sequence[str] | str = (),
    by: Literal["report", "sentence"] = "report",
    vocabulary: PathLike | None = None,
) -> list[dict[str, object]]:
    """Find the findings in reports, by rules.

    Args:
        reports: A table or DataFrame, or a folder of text or OpenI's XML files.
        out: A CSV, TSV or `.xlsx` file to write the rows to.
        text: The columns to read. By default they are found by their names.
        by: Whether a row is a "report" or a "sentence".
        vocabulary: A YAML file of findings and their terms. By default, those of the chest.

    Returns:
        The input's rows, with each finding as 1, 0, -1 (uncertain) or None (not mentioned).
    """
    if by not in ("report", "sentence"):
        raise ZooError(f"Labels are by 'report' or by 'sentence', not by '{by}'.")
    labeler, file = Labeler(read_vocabulary(vocabulary)), None if out is None else Path(out)
    if file:
        check_out(file, reports, vocabulary)
    return label_table(read_reports(reports), labeler, comma_list(text), by == "sentence", file)

"""`zoo predict`."""

from typing import Annotated, Any

from typer import Argument, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson, Out, for_images
from zoo.cli.output import exit_for, print_json, print_table
from zoo.cli.recipe_flags import (
    COMPUTE_FLAGS,
    FOR_IMAGE_TEXT,
    FOR_SEGMENTERS,
    PATIENT_FLAGS,
    SLIDE_MPP_FLAG,
)
from zoo.cli.setting_flags import flags_of, with_flags
from zoo.core.progress import log
from zoo.imagetext.data.settings import DataSettings
from zoo.segmentation.settings import TracedSet
from zoo.slides.records import TISSUE_FLAG, TissueRule


@with_flags(
    PATIENT_FLAGS,
    SLIDE_MPP_FLAG,
    flags_of(DataSettings, "prompts", "findings", panel=FOR_IMAGE_TEXT),
    flags_of(TracedSet, "region", panel=FOR_SEGMENTERS),
    COMPUTE_FLAGS,
)
def predict(
    model: Annotated[
        str,
        Argument(help="A name from `zoo list`, a folder, or hf://org/name. Several are A,B."),
    ],
    inputs: options.Inputs,
    out: Out,
    tissue: Annotated[TissueRule | None, Option(help=TISSUE_FLAG.help)] = None,
    slides: options.SlidesBeside = None,
    annotations: options.Annotations = None,
    annotation_classes: options.AnnotationClasses = None,
    as_tissue: options.AsTissue = False,
    assume_compatible: options.AssumeCompatible = False,
    fold: options.Fold = None,
    answer_unfamiliar: Annotated[
        bool,
        Option(
            "--answer-unfamiliar",
            help="Give the label or mask of an input that is unlike the training data too.",
        ),
    ] = False,
    single_label: Annotated[bool, for_images("Choose one finding each.", "--single-label")] = False,
    search: Annotated[str | None, for_images("Rank images by this text.", metavar="TEXT")] = None,
    saliency: Annotated[
        bool, for_images("Draw what counts for each finding.", "--saliency")
    ] = False,
    top_k: options.TopK = None,
    mpp: options.PromptedMpp = None,
    tile_size: options.PromptedTileSize = None,
    encoder_weights: options.EncoderWeights = None,
    precision: options.EncoderPrecision = "auto",
    shard: options.Shard = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Answer for slides or images: writes predictions.csv, and heatmaps, embeddings or masks."""
    result = zoo.predict(
        model,
        inputs,
        out=out,
        tissue=tissue,
        slides=slides,
        annotations=annotations,
        annotation_classes=annotation_classes,
        as_tissue=as_tissue,
        assume_compatible=assume_compatible,
        fold=fold,
        answer_unfamiliar=answer_unfamiliar,
        single_label=single_label,
        search=search,
        saliency=saliency,
        top_k=top_k,
        mpp=mpp,
        tile_size=tile_size,
        encoder_weights=encoder_weights,
        precision=precision,
        shard=shard,
        **settings,
    )
    if as_json:
        print_json(result.outcomes)
    else:
        print_table(result.table.columns, result.table.rows)
    statuses, fine = [outcome["status"] for outcome in result.outcomes], ["done", "unfamiliar"]
    if not statuses:
        log.info("No input falls to this shard.")
    elif set(statuses) & set(fine):
        log.info("%s", f"The results are in {out}. {result.table.method}".strip())
    for note in result.notes:
        log.info("%s", note)
    exit_for(statuses, fine=fine)

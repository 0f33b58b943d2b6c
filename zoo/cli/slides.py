"""`zoo extract`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import zoo
from zoo.cli import options
from zoo.cli.options import AsJson, Device, Out, SlideMpp
from zoo.cli.output import finish
from zoo.core.recipes import parse_assignments
from zoo.slides.records import TissueRule


def extract(
    slides: Annotated[list[Path], Argument(help="Slides, folders, or tables with a path column.")],
    out: Out,
    encoder: Annotated[str, Option(help=options.ENCODER_HELP)] = "resnet50",
    encoder_option: options.EncoderOptions = None,
    mpp: Annotated[float, Option(help=options.MPP_HELP)] = 0.5,
    tile_size: Annotated[int, Option(help=options.TILE_SIZE_HELP)] = 256,
    slide_mpp: SlideMpp = None,
    tissue: Annotated[TissueRule, Option(help=options.TISSUE_HELP)] = "auto",
    min_tissue: Annotated[float, Option(help="The share of a tile that must be tissue.")] = 0.25,
    overwrite: Annotated[bool, Option("--overwrite", help="Extract again what is done.")] = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Take every Nth slide, as one job of an array.")
    ] = None,
    device: Device = None,
    precision: options.EncoderPrecision = "auto",
    workers: options.Workers = None,
    address: options.Address = None,
    cpus_per_worker: options.CpusPerWorker = None,
    gpus_per_worker: options.GpusPerWorker = None,
    as_json: AsJson = False,
) -> None:
    """Cut slides into tiles and encode them: writes a feature file and a preview for each."""
    outcomes = zoo.extract(
        slides,
        out=out,
        encoder=encoder,
        encoder_options=parse_assignments(encoder_option or []),
        mpp=mpp,
        tile_size=tile_size,
        tissue=tissue,
        min_tissue=min_tissue,
        slide_mpp=slide_mpp,
        overwrite=overwrite,
        shard=shard,
        precision=precision,
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    )
    finish(outcomes, fine=["done", "skipped", "no tissue"], as_json=as_json)

"""`zoo predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import zoo
from zoo.cli import options
from zoo.cli.options import IMAGE_TEXT, AsJson, Device, Out, SlideMpp
from zoo.cli.output import finish, print_json, print_table
from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.slides.records import TissueRule
from zoo.slides.sources import FEATURE_SUFFIXES, SLIDE_SUFFIXES, find_sources
from zoo.store.locate import find_model

_ROWS_SHOWN, _SCORES_SHOWN = 20, 3


def predict(
    model: options.Model,
    inputs: Annotated[
        list[Path],
        Argument(help="Slides, feature files or images; or folders or tables of slides."),
    ],
    out: Out,
    slide_mpp: SlideMpp = None,
    tissue: Annotated[TissueRule | None, Option(help=options.TISSUE_HELP)] = None,
    assume_compatible: options.AssumeCompatible = False,
    prompts: options.Prompts = None,
    findings: options.Findings = None,
    single_label: Annotated[
        bool,
        Option(
            "--single-label", help="Choose one finding for each image.", rich_help_panel=IMAGE_TEXT
        ),
    ] = False,
    search: Annotated[
        str | None,
        Option(metavar="TEXT", help="Rank the images by this text.", rich_help_panel=IMAGE_TEXT),
    ] = None,
    encoder_weights: options.EncoderWeights = None,
    device: Device = None,
    precision: options.EncoderPrecision = "auto",
    as_json: AsJson = False,
) -> None:
    """Classify slides or images: writes predictions.csv, and heatmaps and GeoJSON or embeddings."""
    from zoo.api import is_image_text

    if is_image_text(find_model(model, card_only=True)):
        from zoo.images.finding import find_images
        from zoo.imagetext.predict_files import predict_images

        if slide_mpp or tissue or assume_compatible:
            raise ZooError("--slide-mpp, --tissue and --assume-compatible are for slide models.")
        files = find_images(inputs)
        loaded = zoo.load(
            model, device=device, encoder_weights=encoder_weights, precision=precision
        )
        chosen = loaded.prompts(prompts, findings=findings or (), single_label=single_label)
        _finish_images(predict_images(loaded, files, chosen, search, out), out, as_json)
        return
    if prompts or findings or single_label or search:
        raise ZooError(
            "--prompts, --findings, --single-label and --search need an image-text model."
        )
    sources = find_sources(inputs, SLIDE_SUFFIXES + FEATURE_SUFFIXES)
    loaded = zoo.load(model, device=device, encoder_weights=encoder_weights, precision=precision)
    from zoo.mil.predict_files import predict_files

    outcomes = predict_files(
        loaded,
        sources,
        out,
        slide_mpp=slide_mpp,
        tissue=tissue,
        assume_compatible=assume_compatible,
    )
    if any(outcome.status == "done" for outcome in outcomes):
        log.info("The results are in %s.", out)
    finish(outcomes, fine=["done"], as_json=as_json)


def _finish_images(rows: list[dict[str, Any]], out: Path, as_json: bool) -> None:
    def cells(row: dict[str, Any]) -> list[str]:
        if row["status"] == "failed":
            return [row["image"], "failed"]
        scores = [(x, k.removeprefix("score_")) for k, x in row.items() if k.startswith("score_")]
        best = ", ".join(
            f"{name} {x:.2f}" for x, name in sorted(scores, reverse=True)[:_SCORES_SHOWN]
        )
        return [row["image"], best, *([f"{row['similarity']:.3f}"] if searched else [])]

    searched, failed = "similarity" in rows[0], sum(row["status"] == "failed" for row in rows)
    if as_json:
        print_json(rows)
    else:
        columns = ["Image", "Highest scores", *["Similarity"] * searched]
        print_table(columns, map(cells, rows[:_ROWS_SHOWN]))
    log.info(
        "All %d rows are in %s. Scores rank images, and are not probabilities.", len(rows), out
    )
    if failed:
        raise Exit(2 if failed == len(rows) else 1)

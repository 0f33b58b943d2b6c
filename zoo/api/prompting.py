"""Words as the question: zero-shot slides, searching by a sentence, and calibrating the answers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.abilities import (
    Calibrates,
    Extracts,
    PoolsTileScores,
    RecognisesSlides,
    ScoresTiles,
    Searches,
    able_to,
)
from zoo.api.arguments import call_with_options, given_options, recipe_keys
from zoo.api.models import as_model
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.folders.output import own_output
from zoo.core.results import Matches
from zoo.core.tables.table import TableLike
from zoo.families import find_family
from zoo.runs.draft import Draft
from zoo.slides.records import Precision, Tiling
from zoo.store.folder import refuse_model_folder, refuse_run_folder
from zoo.store.model import Model

_ANY_PROMPTS = {"tissue": ["Tissue."], "glass": ["Glass."]}
_POOLING = ("top_k", "mpp", "tile_size")
ZERO_SHOT_OPTIONS = ("prompts", "findings", "single_label", *_POOLING)
# An option that only slides have says that the inputs are slides, whatever their format.
_OF_SLIDES = (*_POOLING, "slides", "features", "slide_mpp", "tissue", "annotations")


def zero_shot_slides(
    model: PathLike | Model,
    prompts: Mapping[str, Any] | PathLike | None = None,
    *,
    findings: Sequence[str] | str | None = None,
    single_label: bool = False,
    top_k: int | None = None,
    mpp: float | None = None,
    tile_size: int | None = None,
    precision: Precision = "auto",
) -> Model:
    """Make a slide model from a tile classifier or a model of images and text, with no training.

    Each tile is scored by the classifier or against the prompts, and the best tiles are averaged,
    as in MI-Zero (Lu et al. 2023). `zoo.predict` and `zoo.evaluate` do this when they get slides.

    Args:
        model: A loaded model, or anything that `zoo.load` takes.
        prompts: The classes, described in sentences, or a YAML file of that. Not for a classifier.
        findings: Score only these among the prompts.
        single_label: Make the findings exclude each other.
        top_k: How many tiles are averaged for each class. By default, 10.
        mpp: Microns per pixel of the tiles. By default a classifier's own, and 0.5 for prompts.
        tile_size: A tile's side in pixels. By default, that of the model's input.
        precision: That of the encoder, as in `zoo.extract`.

    Examples:
        >>> zoo.zero_shot_slides("plip", "prompts.yaml").predict("slide.svs").save_heatmap("a.png")
    """
    loaded = as_model(model)
    family = able_to(find_family(loaded.config.family), ScoresTiles, "predict --prompts")
    slide_family = able_to(find_family(None), PoolsTileScores, "predict --prompts")
    scorer = call_with_options(
        family.tile_scorer, loaded, prompts=prompts, findings=findings, single_label=single_label
    )
    return call_with_options(
        slide_family.from_scorer,
        scorer,
        loaded.device,
        top_k=top_k,
        mpp=mpp,
        tile_size=tile_size,
        precision=precision,
    )


def extraction_settings(model: Model) -> tuple[PluginRecord, Tiling, Precision]:
    """How `model` makes the features of a slide, for `zoo extract --for`."""
    if isinstance(family := find_family(model.config.family), ScoresTiles):
        # Features do not depend on the prompts, so any will do where there must be some.
        prompts = None if isinstance(family, RecognisesSlides) else _ANY_PROMPTS
        model = zero_shot_slides(model, prompts)
    if not isinstance(family := find_family(model.config.family), Extracts):
        raise ZooError(f"{model.config.card.name} takes no slides, so it has no features of them.")
    return family.extraction_settings(model)


def model_for_inputs(model: Model, options: dict[str, Any], inputs: Any = ()) -> Model:
    """`model` or, if it can score tiles and the inputs are slides, its form for slides.

    The `options` that go into that form are taken out.
    """
    from zoo.slides.recognising import are_slides

    if not isinstance(family := find_family(model.config.family), ScoresTiles):
        return model
    if options.keys().isdisjoint(_OF_SLIDES):
        if isinstance(family, RecognisesSlides):
            has_slides = family.takes_as_slides(model, inputs)
        else:
            has_slides = "prompts" in options and are_slides(inputs)
        if not has_slides:
            return model
    taken = {key: options.pop(key) for key in ZERO_SHOT_OPTIONS if key in options}
    return zero_shot_slides(model, taken.pop("prompts", None), **taken)


def search(
    model: PathLike | Model,
    stored: PathLike | Iterable[PathLike],
    *,
    text: Sequence[str] | str | None = None,
    image: Sequence[PathLike] | PathLike | None = None,
    top: int = 10,
    slides: TableLike | None = None,
    out: PathLike | None = None,
    assume_compatible: bool = False,
    device: str | None = None,
    encoder_weights: PathLike | None = None,
) -> Matches:
    """Find the stored tiles or images that are nearest to a sentence or to an example image.

    Args:
        model: The model that made what is stored, loaded or as `zoo.load` takes it.
        stored: Feature files or their folders, or the `out` of `zoo.predict` or `zoo.embed`.
        text: One query or several, as sentences.
        image: One or several, as example images.
        top: The number of matches for each query.
        slides: For feature files: their slides, so that the report can show the tiles.
        out: A folder for matches.csv and report.html. By default nothing is written.
        assume_compatible: Accept feature files that do not record how they were made.
        device: As in `zoo.load`.
        encoder_weights: As in `zoo.load`.

    Examples:
        >>> zoo.search("medclip-chestxray14", "findings/", text="A large effusion.").predictions
    """
    options = given_options(
        text=text, image=image, top=top, slides=slides, assume_compatible=assume_compatible
    )
    loaded = as_model(model, device=device, encoder_weights=encoder_weights)
    find = able_to(find_family(loaded.config.family), Searches, "search").search
    if out is None:
        return call_with_options(find, loaded, stored, None, **options)
    refuse_run_folder(out := Path(out))
    if any((out / name).exists() for name in ("predictions.csv", "embeddings.csv")):
        raise ZooError(f"{out} holds other results, which a search may need. Use another --out.")
    with own_output(out, f"search {stored} {options}", ["matches.csv", "report.html"], options):
        return call_with_options(find, loaded, stored, out, **options)


def calibrate(
    model: PathLike | Model,
    recipe: PathLike | None = None,
    *,
    out: PathLike,
    images: PathLike | None = None,
    labels: TableLike | Sequence[TableLike] | None = None,
    prompts: Mapping[str, Any] | PathLike | None = None,
    findings: Sequence[str] | str | None = None,
    device: str | None = None,
    encoder_weights: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Model:
    """Save a copy of a model with probabilities and thresholds fitted on validation images.

    Args:
        model: A loaded model of images and text, or anything that `zoo.load` takes.
        recipe: A YAML file whose `sources` are the images, in place of `images` and `labels`.
        out: The folder of the new model.
        images: The folder of the images that `labels` names.
        labels: A table or DataFrame of their findings. Keep these patients out of any test. Those
            that the model's run trained on are left out, and its validation patients are used.
        prompts: What to score. They become the new model's default.
        findings: Only these among the prompts.
        device: As in `zoo.load`.
        encoder_weights: As in `zoo.load`.
        overrides: Settings by dotted key, as `--set` gives them.
        settings: Other keys that describe the images, as in `zoo.evaluate`.

    Examples:
        >>> zoo.calibrate("runs/chest", images="images/", labels="validation.csv", out="ready")
    """
    keywords = given_options(
        images=images, labels=labels, prompts=prompts, findings=findings, **settings
    )
    given = recipe_keys(keywords, overrides, out)
    refuse_model_folder(Path(out))
    refuse_run_folder(Path(out))
    loaded = as_model(model, device=device, encoder_weights=encoder_weights)
    family = find_family(loaded.config.family)
    calibrated = call_with_options(
        able_to(family, Calibrates, "calibrate").calibrate,
        loaded,
        Draft.read(family.recipe, recipe, given),
    )
    calibrated.save(out)
    return calibrated

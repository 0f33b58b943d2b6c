"""A slide model's card: what it says of a run, and its README."""

from collections.abc import Sequence

from zoo.contracts.target import Target
from zoo.mil.config import SlideConfig
from zoo.mil.recipe import SlideRecipe
from zoo.runs.report.card import describe_run
from zoo.runs.results import Findings
from zoo.store.card import Card, render_card
from zoo.store.familiarity import familiarity_facts


def slide_card(
    recipes: Sequence[SlideRecipe], target: Target, findings: Findings, is_search: bool
) -> Card:
    """The card of a model that averages `recipes`. It describes the training of the first."""
    recipe, folds = recipes[0], findings.metrics["folds"]
    slides = round(sum(fold["slides"]["train"] for fold in folds) / len(folds))
    limits = []
    if len(folds) > 1 and not is_search:
        limits.append(
            f"The saved model averages the {len(folds)} folds' models. The figures are those "
            "members' out-of-fold ones: the average itself has not been measured."
        )
    return describe_run(
        recipe,
        findings,
        name=f"{recipe.plugin('aggregator').name}-{target.subject(recipe.target)}",
        summary=target.wording().summary,
        examples=f"{slides:,} slides a fold" if len(folds) > 1 else f"{slides:,} slides",
        epochs=[(fold["best_epoch"], fold["epochs"]) for fold in folds],
        details=[f"Whole groups by '{recipe.fold_by}' were held out."] if recipe.fold_by else [],
        limits=limits,
        cited=[one.method_class() for one in recipes],
    )


def model_card(config: SlideConfig, model_name: str | None) -> str:
    preprocessing = config.preprocessing
    facts = {"Input": f"Features only, {config.in_dim} a tile: their encoder is not recorded"}
    if config.named_encoder:
        facts = {"Input": f"Features only, {config.in_dim} a tile, from {config.named_encoder}"}
    if preprocessing:
        tiling, encoder = preprocessing.tiling, preprocessing.encoder
        resize = f"resized to {encoder.resize} px" if encoder.resize else "not resized"
        resize += f", centre {encoder.crop} px" if encoder.crop else ""
        facts = {
            "Input": "A slide, or features made as below",
            "Tiles": f"{tiling.tile_size} px at {tiling.resolutions}, {resize}",
            "Encoder": f"{preprocessing.encoder_name}, {preprocessing.dim} features, "
            f"pooling: {encoder.pooling}, weights {(encoder.weights_sha256 or 'unchecked')[:12]}",
            "Encoder's licence": f"{encoder.license}. Its terms may extend to this model",
        }
        if preprocessing.declared:
            facts["Declared"] = (
                "The tiles and the encoder were declared by the model's maker, not recorded. "
                "Nothing has checked that they give the features that it was trained on"
            )
    facts["Aggregator"] = config.aggregator.summary
    if config.local_evidence:
        facts["Local evidence"] = "Tiles that their neighbours support are pooled beside it"
    if config.allowance:
        facts["Allowance"] = config.allowance.summary
    facts |= familiarity_facts(config.familiarity)
    if config.members > 1:
        averaged = "probabilities" if config.target.has_classes else "answers"
        facts["Members"] = f"{config.members}, whose {averaged} and tile scores are averaged"
    if config.seeds > 1:
        facts["Seeds"] = f"Each member was trained {config.seeds} times, and all are averaged"
    if config.bag == "patient":
        facts["Bag"] = "All of a patient's slides together"
    if config.covariates:
        columns = "; ".join(covariate.summary for covariate in config.covariates[0])
        facts["Covariates"] = f"{columns}. A blank counts as the training average"
    if config.averaged_with:
        others = "; ".join(other.aggregator.summary for other in config.averaged_with)
        facts["Averaged with"] = f"{others}. These add to the answer, and not to the tile scores"
    given = '"slide.svs"' if preprocessing else "features"
    if config.covariates:
        given += f", covariates={dict.fromkeys(config.covariate_names)}"
    shown = "probabilities" if config.target.has_classes else "details"
    usage = f"result = model.predict({given})\nprint(result.label, result.{shown})"
    facts |= config.target.wording().facts
    parts = [preprocessing.plugin] if preprocessing else []
    return render_card(
        config.card, facts, model_name, usage, task="image-classification", parts=parts
    )

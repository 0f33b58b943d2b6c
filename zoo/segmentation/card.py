"""What a segmenter's card says of its run."""

from zoo.registry.build import recorded_plugin
from zoo.runs.report.card import describe_run
from zoo.runs.results import Findings
from zoo.segmentation.recipe import SegmentationRecipe
from zoo.store.card import Card


def segmenter_card(recipe: SegmentationRecipe, findings: Findings) -> Card:
    images, folds = findings.metrics["images"], findings.metrics["folds"]
    examples = f"crops of {images['train']:,} images"
    if len(folds) > 1:
        examples += f" in each of {len(folds)} folds"
    plugins = {key: recipe.plugin(key) for key in ("segmenter", "loss")}
    into = f" into the classes {', '.join(recipe.class_names)}" if recipe.class_names else ""
    return describe_run(
        recipe,
        findings,
        name=f"{plugins['segmenter'].name}-{plugins['loss'].name}",
        summary=f"Segments a 2-D image{into}: it gives a mask, and a probability for each pixel.",
        examples=examples,
        epochs=[(fold["best_epoch"], len(fold["history"])) for fold in folds],
        details=[
            f"The loss was {recipe.loss.name}.",
            f"The threshold and the removal of specks were chosen by {recipe.judged_column} on "
            f"{images['validation']:,} validation images.",
        ],
        cited=[recorded_plugin(kind, record).load() for kind, record in plugins.items()],
    )

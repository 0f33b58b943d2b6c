"""What a segmenter's card says of its run."""

from zoo.registry.build import recorded_plugin
from zoo.runs.results import Findings
from zoo.segmentation.model import SegmentationConfig
from zoo.segmentation.recipe import SegmentationRecipe
from zoo.store.card import Card


def describe_run(
    recipe: SegmentationRecipe, config: SegmentationConfig, findings: Findings
) -> Card:
    train, metrics, folds = recipe.train, findings.metrics, findings.metrics["folds"]
    kept = ", ".join(f"{fold['best_epoch']} of {len(fold['history'])}" for fold in folds)
    training = [
        f"Trained on crops of {metrics['images']['train']:,} images"
        + f" in each of {len(folds)} folds" * (len(folds) > 1)
        + f", with the {recipe.loss.name} loss, {train.optimizer_name} at a rate of "
        f"{train.lr:.3g} and seed {recipe.seed}.",
        f"The epoch with {recipe.make_monitor().best_of} was kept ({kept}).",
        f"The threshold and the removal of specks were chosen by {recipe.judged_column} on "
        f"{metrics['images']['validation']:,} validation images.",
    ]
    plugins = (recorded_plugin(key, recipe.plugin(key)).load() for key in ("segmenter", "loss"))
    return Card(
        name=f"{config.segmenter.name}-{recipe.loss.name.rpartition('/')[2]}",
        summary="Segments a 2-D image: it gives a mask, and a probability for each pixel.",
        caveat=recipe.caveat,
        training=" ".join(training),
        results=findings.tables[:1],
        limits=list(findings.cautions),
        citations=[plugin.citation for plugin in plugins if plugin.citation],
    )

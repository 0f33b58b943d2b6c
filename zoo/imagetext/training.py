"""From an image-text recipe to a run folder."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

from zoo.cluster.compute import Compute
from zoo.core.device import pick_device
from zoo.core.files import PathLike, write_json
from zoo.core.progress import log
from zoo.engine.results import Run, SearchResults
from zoo.engine.run_folder import begin_run, check_recipe, hold_run_folder
from zoo.engine.workers import Workers
from zoo.imagetext.assessment.assess import assess
from zoo.imagetext.assessment.presentation import (
    METRICS_VERSION,
    learning,
    prompts_table,
    report_blocks,
    result_tables,
)
from zoo.imagetext.config import SIDES, ImageTextConfig, Side
from zoo.imagetext.data.corpus import fingerprint, write_splits
from zoo.imagetext.data.dataset import Data, read_data
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.recipe import Recipe, make_recipe, read_values
from zoo.imagetext.setup import Setup, check_data, set_up
from zoo.imagetext.towers import NetworkTower
from zoo.labeler.vocabulary import read_vocabulary
from zoo.render.page import Block, write_page
from zoo.store.card import Card


def train_image_text(
    file: PathLike | None, overrides: Mapping[str, Any], out: Path, compute: Compute
) -> Run:
    values, origin = read_values(file, overrides)
    if "search" in values:
        log.warning("The search is not used: only `zoo tune` reads it.")
    recipe = make_recipe(values, origin)
    recipe.train.check_divides(compute.request.workers or 1, "use fewer --workers")
    with hold_run_folder(out):
        setup, failed = begin([recipe], recipe.resolved(), out, compute)
        if compute.uses_ray:
            from zoo.engine.data_parallel import share_batches

            cluster = compute.cluster(images_read([recipe], setup.data), recipe.plugins())
            job = partial(
                _fit, Setup(setup.data.without_test(), setup.caches), recipe, out.resolve()
            )
            share_batches(job, cluster, recipe.train.batch_size)
        return finish_run(recipe, setup, out, failed, out, compute)


def begin(
    recipes: list[Recipe], identity: dict[str, Any], out: Path, compute: Compute
) -> tuple[Setup, list[str]]:
    """Read and check all that a run needs, and only then claim the folder."""
    check_recipe(out, identity)
    data, studies, failed = read_data(recipes[0], read_vocabulary(recipes[0].vocabulary))
    for each in {(x.objective.name, x.image_tower.name, x.freeze): x for x in recipes}.values():
        check_data(each, data)
    setup = set_up(recipes, data, out, compute)
    begin_run(out, identity, fingerprint(studies))
    write_splits(out, studies)
    return setup, failed


def images_read(recipes: list[Recipe], data: Data) -> list[Path]:
    """What every node must see. Cached features are found by their images' sizes and times."""
    files = [each for part in data.without_test().parts.values() for each in part.images.items]
    return files + [each.cache for each in recipes if each.cache and each.cache.exists()]


def finish_run(
    recipe: Recipe,
    setup: Setup,
    folder: Path,
    failed: list[str],
    out: Path,
    compute: Compute,
    search: SearchResults | None = None,
) -> Run:
    """Train in `folder`, or take up what workers left there. Then test, and write into `out`."""
    trainer = setup.trainer(recipe, folder, pick_device(compute.device), Workers())
    history, network, test = trainer.fit(), trainer.task.module, setup.data.parts["test"]
    towers = dict(zip(SIDES, (network.image_tower, network.text_tower), strict=True))
    trained: dict[Side, NetworkTower] = {
        k: x for k, x in towers.items() if isinstance(x, NetworkTower)
    }
    config = ImageTextConfig(
        objective=recipe.objective.record("objective"),
        embed_dim=recipe.embed_dim,
        towers={
            x: trained[x].describe() if x in trained else setup.cache(recipe, x).record
            for x in SIDES
        },
        stored=tuple(trained),
        card=_card(recipe, setup.data, history.best_epoch, search),
        vocabulary=setup.data.vocabulary,
    )
    model = ImageTextModel(
        config, network.heads, towers=trained, device=trainer.device, folder=out / "model"
    )
    metrics: dict[str, Any] = {
        "format_version": METRICS_VERSION,
        "validation_auc": history.best["validation/auc"],
        "best_epoch": history.best_epoch,
        "history": history.epochs,
        "test": None,
    } | ({"search": search.summary} if search else {})
    card, tables = config.card, []
    blocks: list[Block] = [learning(history.epochs, history.best_epoch)]
    searched: list[Block] = [search.table, search.plots] if search else []
    if len(test.images):
        result = assess(model, network, setup.data, recipe, out)
        result.write(out, test.images.names)
        metrics |= {"prompts": result.prompts.written(), "test": result.figures}
        tables = result_tables(result.figures)
        card = card.model_copy(update={"results": tables, "limits": card.limits + result.notes})
        blocks = report_blocks(result, history.epochs, history.best_epoch)
        searched += prompts_table(result)
        for note in result.notes:
            log.warning("%s", note)
    model.config = config.model_copy(update={"card": card})
    model.save(out / "model")
    write_json(out / "metrics.json", metrics)
    write_page(out, card.name, [card.caveat, card.training, *card.limits], blocks + searched)
    return Run(out, model, metrics, [search.table, *tables] if search else tables, failed)


def _fit(
    setup: Setup, recipe: Recipe, folder: Path, device: torch.device, workers: Workers
) -> None:
    setup.trainer(recipe, folder, device, workers).fit()


def _card(recipe: Recipe, data: Data, epoch: int, search: SearchResults | None) -> Card:
    part, objective = data.parts["train"], recipe.objective_class()
    used = (
        f"{int(part.images.is_labelled.sum()):,} images and {len(part.texts):,} distinct sentences"
    )
    used = f"{len(part.pairs):,} images with their reports" if objective.needs_pairs else used
    limits = ["Zero-shot scores rank images. They are not calibrated, and 0.5 is no threshold."]
    if len(part.texts):
        limits.append("Findings that a table did not give were found in the text by rules.")
    return Card(
        name=f"{recipe.objective.name}-model",
        summary="Puts images and sentences in one space, to classify and search images by text.",
        caveat=recipe.caveat,
        training=f"Trained on {used}. Epoch {epoch} had the lowest validation loss, and was kept.",
        limits=limits + (search.notes if search else []),
        citations=[objective.citation] if objective.citation else [],
    )

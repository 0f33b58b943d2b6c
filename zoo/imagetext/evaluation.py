"""Scoring a saved image-text model on other data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike, make_folder, write_json
from zoo.core.progress import log
from zoo.core.tables import read_table
from zoo.engine.results import Evaluation
from zoo.engine.run_folder import refuse_run_folder
from zoo.imagetext.assessment.assess import assess
from zoo.imagetext.assessment.presentation import (
    METRICS_VERSION,
    prompts_table,
    report_blocks,
    result_tables,
)
from zoo.imagetext.data.dataset import read_data
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.network import Network
from zoo.imagetext.recipe import data_settings, read_values
from zoo.render.page import write_page


def evaluate_image_text(
    model: ImageTextModel, recipe: PathLike | None, overrides: Mapping[str, Any], out: Path
) -> Evaluation:
    settings = data_settings(*read_values(recipe, overrides))
    refuse_run_folder(out)
    learns = settings.probe or settings.fine_tune
    data, _, failed = read_data(settings, model.config.vocabulary, split=learns)
    test = data.parts["test"]
    if not (data.scorable("test").names or len(test.pairs)):
        raise ZooError(
            f"There is nothing to score. Of the {len(test.images)} test images none has a report, "
            f"and none of these is both present and absent: {listing(data.prompts.names, 20)}."
        )
    seen = _seen_in_training(model, test.images.names, test.images.patients)
    make_folder(out)
    network = Network(model.tower("image"), model.tower("text"), model.heads)
    result = assess(model, network, data, settings, out)
    notes = [model.config.card.caveat, _overlap_note(seen), *result.notes]
    notes += [f"Left out, as unreadable ({len(failed)}): {listing(failed)}."] * bool(failed)
    for note in result.notes + [_overlap_note(seen)] * (seen != []):
        log.warning("%s", note)
    metrics = {
        "format_version": METRICS_VERSION,
        "patients_seen_in_training": seen,
        "failed": failed,
        "prompts": result.prompts.written(),
        "test": result.figures,
    }
    result.write(out, test.images.names)
    write_json(out / "metrics.json", metrics)
    blocks = [*report_blocks(result, [], 0), *prompts_table(result)]
    write_page(out, model.config.card.name, notes, blocks)
    return Evaluation(out, metrics, result_tables(result.figures), failed)


def _seen_in_training(
    model: ImageTextModel, names: Sequence[str], patients: Sequence[str]
) -> list[str] | None:
    """None if it cannot be known: a model folder names no patient, only the run around it does."""
    if not (model.folder and (splits := model.folder.parent / "splits.csv").is_file()):
        return None
    table = read_table(splits)
    image, case, role = (table.require(x, remedy="") for x in ("image", "case_id", "role"))
    used = [row for row in table.rows.values() if row[role] != "test"]
    images, cases = {row[image] for row in used}, {row[case] for row in used}
    return sorted(
        {x for name, x in zip(names, patients, strict=True) if x in cases or name in images}
    )


def _overlap_note(seen: Sequence[str] | None) -> str:
    if seen is None:
        return "The model is not in its run's folder, so overlap with its training is unchecked."
    if not seen:
        return "None of these patients' ids was among those that the model was trained on."
    fault = "The model's run trained on patients with these ids, which may flatter it"
    return f"{fault} ({len(seen)}): {listing(seen)}."

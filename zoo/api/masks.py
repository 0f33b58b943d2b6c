"""Scoring segmentation masks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.api.arguments import settings_in, take_compute
from zoo.core.files import PathLike
from zoo.core.output import own_output
from zoo.core.progress import log
from zoo.core.results import Evaluation
from zoo.core.schema import as_list
from zoo.masks.scoring import scorer_for
from zoo.store.folder import refuse_run_folder

_Values = int | str | Sequence[int | str] | None


def score(
    prediction: Any,
    reference: Any,
    *,
    region: Any = None,
    metrics: Sequence[str] | str | None = None,
    threshold: float | None = None,
    classes: _Values = None,
    reference_threshold: float | None = None,
    reference_classes: _Values = None,
    spacing: Sequence[float] | str | None = None,
    ignore_affines: bool = False,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    **settings: Any,
) -> dict[str, float]:
    """Score one mask against another, in 2-D or 3-D.

    Args:
        prediction: An array, a tensor or a file.
        reference: The same, for the true mask.
        region: A mask outside which nothing is scored, such as the field of view.
        metrics: The evaluators to use, by their names or by a figure that they give. By
            default, all that apply.
        threshold: For a score map: the value from which a pixel is foreground.
        classes: For a label map: the values that are foreground, or "any".
        reference_threshold: As `threshold`, for a soft reference.
        reference_classes: As `classes`, for the reference. By default, the same.
        spacing: A voxel's sides. By default, those in the reference's header.
        ignore_affines: Compare volume files as they are stored, wherever their headers put them.
        options: Options by evaluator, such as `{"centerline": {"tolerance": 3}}`.
        settings: Any other keyword is a mistake, and gets an error that offers the closest one.

    Returns:
        Each figure by name. One that is undefined is a NaN with a `reason`.
    """
    scorer = scorer_for(settings_in(locals(), "prediction", "reference", "region"))
    scored = scorer.score(prediction, reference, region)
    for caution in scored.cautions:
        log.warning("%s.", caution.capitalize())
    return scored.figures


def score_files(
    predictions: PathLike | Sequence[PathLike],
    references: PathLike,
    *,
    out: PathLike,
    region: PathLike | None = None,
    workers: int | None = None,
    address: str | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a folder of masks, or compare several: writes scores.csv, summary.json and a report.

    Args:
        predictions: A folder or file for each method. Files are paired by the id in their names.
        references: The folder or file of the true masks.
        out: The folder to write to.
        region: Masks outside which nothing is scored: a folder, or one file for all.
        workers: As in `zoo.train`.
        address: As in `zoo.train`.
        settings: `metrics`, `threshold` and the other keywords of `zoo.score`.
    """
    from zoo.masks import score_files as files

    scorer = scorer_for(settings_in(settings))
    folders, inside = list(map(Path, as_list(predictions))), Path(region) if region else None
    refuse_run_folder(Path(out))
    inputs, writes = [folders, references, region], ["scores.csv", "summary.json", "report.html"]
    with (
        own_output(Path(out), f"score {inputs} {scorer.settings}", writes, inputs),
        take_compute(
            {"out": out, "device": "cpu", "workers": workers, "address": address}
        ) as compute,
    ):
        return files.score_files(scorer, folders, Path(references), inside, Path(out), compute)

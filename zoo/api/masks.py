"""Scoring segmentation masks."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from zoo.api.arguments import given_options
from zoo.cluster.compute import Compute
from zoo.cohort.patients.groups import check_case_column
from zoo.cohort.patients.identifying import name_patients
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.folders.output import own_output
from zoo.core.progress import log
from zoo.core.results import Evaluation
from zoo.core.settings.schema import as_list, comma_list
from zoo.masks.reading.segmenter_folder import refuse_segmenter_folder
from zoo.masks.scoring.scorer import scorer_for
from zoo.store.folder import refuse_run_folder

_Values = int | str | Sequence[int | str] | None
_ONLY_FOR_FILES = {"sweep", "per_class", "groups", "missing", "images", "draw"}


def score(
    prediction: Any,
    reference: Any,
    *,
    region: Any = None,
    scores: Any = None,
    metrics: Sequence[str] | str | None = None,
    threshold: float | None = None,
    classes: _Values = None,
    reference_threshold: float | None = None,
    reference_classes: _Values = None,
    ignored_classes: _Values = None,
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
        scores: The score map that the prediction was made from, for `roc_auc` and `pr_auc`. A
            `threshold` then applies to it. It is not needed if the prediction is a score map.
        metrics: The evaluators to use, by their names or by a figure that they give. "default"
            stands for those that run when none is named, and "all" for every one installed.
        threshold: For a score map: the value from which a pixel is foreground.
        classes: For a label map: the values that are foreground, or "any".
        reference_threshold: As `threshold`, for a soft reference.
        reference_classes: As `classes`, for the reference. By default, the same.
        ignored_classes: The reference's numbers or colours whose pixels are not scored.
        spacing: A voxel's sides. By default, those in the reference's header.
        ignore_affines: Compare volume files as they are stored, wherever their headers put them.
        options: Options by evaluator, such as `{"centerline": {"tolerance": 3}}`.
        settings: Any other keyword is a mistake, and gets an error that offers the closest one.

    Returns:
        Each figure by name. One that is undefined is a NaN with a `reason`.
    """
    given = given_options(
        metrics=metrics,
        threshold=threshold,
        classes=classes,
        reference_threshold=reference_threshold,
        reference_classes=reference_classes,
        ignored_classes=ignored_classes,
        spacing=spacing,
        ignore_affines=ignore_affines,
        options=options,
        **settings,
    )
    if for_files := sorted(given.keys() & _ONLY_FOR_FILES):
        raise ZooError(
            f"zoo.score gives one set of figures. For '{for_files[0]}', use zoo.score_files."
        )
    scored = scorer_for(given).score(prediction, reference, region, scores)
    for caution in scored.cautions:
        log.warning("%s.", caution.capitalize())
    return scored.figures


def score_files(
    predictions: PathLike | Sequence[PathLike],
    references: PathLike,
    *,
    out: PathLike,
    region: PathLike | None = None,
    sweep: bool = False,
    per_class: bool = False,
    groups: PathLike | None = None,
    case_column: str | None = None,
    missing: Literal["worst", "skip"] | None = None,
    images: PathLike | None = None,
    draw: str | Sequence[str] | None = None,
    workers: int | None = None,
    address: str | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a folder of masks, or compare several: writes scores.csv, summary.json and a report.

    Args:
        predictions: A folder or file for each method. Files are paired by the id in their names.
            The folder of a segmenter's predictions or of its training run is read as it is.
        references: The folder or file of the true masks.
        out: The folder to write to.
        region: Masks outside which nothing is scored: a folder, or one file for all.
        sweep: Also score the score maps at 19 thresholds, into sweep.csv and curves.csv.
        per_class: Also score each class of the label maps, into scores_by_class.csv.
        groups: Each case's patient, so that the intervals resample patients: a table with the
            columns `image` and `case_id`, or a regular expression that finds the patient in an id.
            By default, ids that seem to share a patient do so. "none" makes each case one.
        case_column: That table's column of patients, if it has no usual name.
        missing: Whether references with no usable prediction count as the "worst", or are left
            out by "skip". By default, an absent file is refused and a bad one is the worst.
        images: The folder of photographs that the report's pictures lie over.
        draw: The ids of the cases to draw besides the worst, or "all".
        workers: As in `zoo.train`.
        address: As in `zoo.train`.
        settings: `metrics`, `threshold` and the other keywords of `zoo.score`.
    """
    from zoo.masks import score_files as files

    check_case_column(case_column, groups)
    scorer = scorer_for(given_options(sweep=sweep, per_class=per_class, **settings))
    folders, inside = list(map(Path, as_list(predictions))), Path(region) if region else None
    refuse_run_folder(Path(out))
    refuse_segmenter_folder(Path(out), "scores")
    inputs, writes = [folders, references, region], files.files_written(scorer, Path(out))
    purpose = f"score {inputs} {scorer.settings} {groups} {missing}"
    with (
        own_output(Path(out), purpose, writes, [inputs, groups, images]),
        Compute(Path(out), device="cpu", workers=workers, address=address) as compute,
    ):
        return files.score_files(
            scorer,
            folders,
            Path(references),
            inside,
            Path(out),
            compute,
            name_patients=partial(
                name_patients, groups=groups, case_column=case_column, may_guess=True
            ),
            groups=groups,
            missing=missing,
            images=Path(images) if images else None,
            draw=[str(name) for name in as_list(comma_list(draw))] if draw else [],
            read_image=_read_photograph,
        )


def _read_photograph(path: Path) -> Image.Image:
    from zoo.images.reading import read_image  # most scorings need none of its decoders

    return read_image(path)

"""Measuring the vessels in photographs or in masks."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from zoo.api.arguments import given_options, options_set, save_frames
from zoo.cohort.column_groups import group_rows
from zoo.cohort.gathering import gather
from zoo.cohort.kinds import IMAGES
from zoo.cohort.patients.from_tables import Doubt
from zoo.cohort.settings import TableSettings
from zoo.cohort.tables.label_columns import UsedColumns
from zoo.cohort.tables.label_tables import read_label_tables
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.files import PathLike
from zoo.core.folders.output import own_output
from zoo.core.folders.view_record import PROVENANCE
from zoo.core.settings.flags import as_flag
from zoo.core.tables.table import TableLike, write_table
from zoo.masks.measuring.cases import Measured, Measuring
from zoo.masks.measuring.from_masks import measure_masks, name_masks
from zoo.masks.measuring.measurer import Measurer
from zoo.masks.measuring.results import (
    MEASURES,
    Grouping,
    Measures,
    conclude,
    files_written,
    measures_table,
)
from zoo.masks.measuring.settings import DEFAULT_MODEL, MeasureSettings
from zoo.masks.reading.segmenter_folder import refuse_segmenter_folder
from zoo.store.folder import refuse_run_folder

if TYPE_CHECKING:
    from zoo.store.model import Model

_MOST_GROUPS = 10


def measure(
    images: PathLike | Iterable[PathLike] | None = None,
    *,
    masks: Any = None,
    out: PathLike | None = None,
    model: "PathLike | Model | None" = None,
    region: Any = None,
    mpp: float | None = None,
    classes: Any = None,
    labels: TableLike | Sequence[TableLike] | None = None,
    target: str | None = None,
    where: Sequence[str] | str | None = None,
    groups: TableLike | None = None,
    case_column: str | None = None,
    answer_unfamiliar: bool = False,
    device: str | None = None,
    **settings: Any,
) -> Measures:
    """Measure the vessels of each image: writes measures.csv, a picture of each, and a report.

    An image that fails does not stop the rest.

    Args:
        images: Photographs, as files or folders. A model finds their vessels.
        masks: In place of those: a file or folder of masks, or a list of such. It may also be one
            array, or a dict of arrays by their ids.
        out: The folder to write to. With none, the figures are only returned.
        model: For photographs: a segmenter, or its name or folder. By default, `unet-chasedb1`.
        region: A folder of field-of-view masks, or one for all. By default, a photograph's field
            of view is found, and a mask's is the whole image.
        mpp: Microns a pixel, to have lengths in microns. By default they are in pixels.
        classes: For masks: the classes, such as "artery=1,vein=2" or `{"artery": "red", "vein":
            "blue"}`. By default, each number or colour is one.
        labels: A table or DataFrame with a row for each image or patient, or a list of tables to
            join. Each measure is then compared between groups.
        target: Their column that gives the groups. By default, "label".
        where: Measure only the images that meet these conditions, such as "age>=50".
        groups: Each image's patient, as `zoo.train` takes them.
        case_column: The column of patients, if it has no usual name.
        answer_unfamiliar: Measure photographs that are unfamiliar or blurred too.
        device: As in `zoo.load`.
        settings: `metrics` names the measures to run, `options` gives theirs by name, and
            `threshold` is for masks that are score maps.

    Examples:
        >>> zoo.measure("photographs/", labels="labels.csv", out="measures").measures
    """
    given = given_options(mpp=mpp, classes=classes, **settings)
    chosen = MeasureSettings.parse(given, "The measuring")
    if (images is None) == (masks is None):
        raise ZooError("Give either photographs, or masks with --masks.")
    if labels is None and target:
        raise ZooError("--target names a column of --labels. Give that table too.")
    folder = None if out is None else Path(out)
    measuring = Measuring(Measurer(chosen.metrics, chosen.options), chosen.mpp, folder)
    with TemporaryDirectory() as temporary:
        about = given_options(labels=labels, where=where, groups=groups, case_column=case_column)
        tables = TableSettings.parse(save_frames(about, Path(temporary)), "The measuring")
        if images is None:
            _refuse("masks", model=model, answer_unfamiliar=answer_unfamiliar, device=device)
            source = _from_masks(masks, region, chosen, measuring)
        else:
            _refuse("photographs", **{"class": chosen.classes or None}, threshold=chosen.threshold)
            source = _from_photographs(
                images, model, region, device, answer_unfamiliar, given, measuring
            )
        patients, grouping = _cohort(source, tables, target or "label")
    record = {**chosen.model_dump(mode="json", exclude={"metrics", "options"}), **source.record}
    if folder is None:
        return _conclude(dict(source.measure(patients)), measuring, grouping, record)
    refuse_run_folder(folder)
    refuse_segmenter_folder(folder, "measures")
    files = [file for file in source.files.values() if isinstance(file, str | os.PathLike)]
    purpose = f"measure {files} {chosen} {record} {grouping}"
    writes = [PROVENANCE, *(file.relative_to(folder).as_posix() for file in files_written(folder))]
    with own_output(folder, purpose, writes, [files, region, labels, groups]):
        for stale in files_written(folder):
            stale.unlink(missing_ok=True)
        measured: dict[str, Measured] = {}
        try:
            for name, one in source.measure(patients):
                measured[name] = one
        finally:  # an interrupted call keeps its rows
            if any(one.status != "failed" for one in measured.values()):
                write_table(folder / MEASURES, *measures_table(measured, measuring, grouping))
        return _conclude(measured, measuring, grouping, record)


@dataclass(frozen=True)
class _Source:
    """Photographs or masks.

    Attributes:
        files: Each one's file or array, by its id.
        root: The folder that their ids are paths from, if there is one.
        record: What the summary says of them.
        measure: Measures those whose patients it is given, by id.
    """

    files: Mapping[str, Any]
    root: Path | None
    record: Mapping[str, Any]
    measure: Callable[[Mapping[str, str]], Iterator[tuple[str, Measured]]]


def _from_masks(masks: Any, region: Any, chosen: MeasureSettings, measuring: Measuring) -> _Source:
    if not (named := name_masks(masks)):
        raise ZooError("No mask was given.")
    record = {"region": "the whole image" if region is None else "the given field of view"}
    return _Source(
        named,
        _only_folder(masks),
        record,
        lambda ids: measure_masks({name: named[name] for name in ids}, region, chosen, measuring),
    )


def _from_photographs(
    images: Any,
    model: "PathLike | Model | None",
    region: PathLike | None,
    device: str | None,
    answer_unfamiliar: bool,
    given: Mapping[str, Any],
    measuring: Measuring,
) -> _Source:
    # These import torch, which masks have no need of.
    from zoo.api.models import as_model
    from zoo.inference.answering import list_cases
    from zoo.inference.provenance import Provenance
    from zoo.segmentation.inference.answerer import SegmentationAnswerer
    from zoo.segmentation.measuring.photographs import measure_photographs
    from zoo.segmentation.model import SegmentationModel

    loaded = as_model(model or DEFAULT_MODEL, device=device)
    if not isinstance(loaded, SegmentationModel):
        raise ZooError(f"--model must be a segmenter, and this is {loaded.describe()}.")
    answerer = SegmentationAnswerer(loaded, region=region)
    cases = {case.id: case for case in list_cases(answerer, images)}
    options = {**given, **given_options(region=region, answer_unfamiliar=answer_unfamiliar)}
    provenance = Provenance.of("measure", loaded, options)

    def measure_some(patients: Mapping[str, str]) -> Iterator[tuple[str, Measured]]:
        # A run's own patient is answered by the members that held them out.
        chosen = [
            cases[name] if patient == name else replace(cases[name], patient=patient)
            for name, patient in patients.items()
        ]
        yield from measure_photographs(
            answerer, chosen, provenance, measuring, answer_unfamiliar=answer_unfamiliar
        )
        if measuring.out:
            provenance.write(measuring.out)

    record = {
        "region": "the field of view" if region is None else "the given field of view",
        "model": provenance.model,
        "model_fingerprint": provenance.model_fingerprint,
        "answer_unfamiliar": answer_unfamiliar,
    }
    files = {name: case.files[0] for name, case in cases.items()}
    return _Source(files, _only_folder(images), record, measure_some)


def _only_folder(places: Any) -> Path | None:
    place = places[0] if isinstance(places, list | tuple) and len(places) == 1 else places
    return Path(place) if isinstance(place, str | os.PathLike) and Path(place).is_dir() else None


def _refuse(inputs: str, **options: Any) -> None:
    if stray := options_set(options):
        raise ZooError(f"{listing(map(as_flag, stray))} is not for {inputs}. Leave that out.")


def _cohort(
    source: _Source, settings: TableSettings, column: str
) -> tuple[dict[str, str], Grouping | None]:
    """The patient of each image that is to be measured, and their groups if there are labels."""
    tables = read_label_tables(
        settings.tables, source.files, IMAGES, root=source.root, case_column=settings.case_column
    )
    required = {column: "Name the column of groups with --target."} if tables else {}
    doubt: Doubt = "guess" if tables else "ignore"
    cohort = gather(source.files, tables, IMAGES, settings, UsedColumns(required=required), doubt)
    if not tables:
        return cohort.patients, None
    cells = {name: cell for name, cell in cohort.cells_under(column).items() if cell}
    ids, rows = list(cells), group_rows(column, list(cells.values()))
    if not 2 <= len(rows) <= _MOST_GROUPS:
        raise ZooError(
            f"A comparison needs 2 to {_MOST_GROUPS} groups, and these images have {len(rows):,} "
            f"under '{column}'. Name the column of groups with --target."
        )
    groups = {ids[row]: group for group, own in rows.items() for row in own}
    return cohort.patients, Grouping(column, groups, cohort.patients)


def _conclude(
    measured: Mapping[str, Measured],
    measuring: Measuring,
    grouping: Grouping | None,
    record: Mapping[str, Any],
) -> Measures:
    if all(one.status == "failed" for one in measured.values()):
        faults = [one.message for one in measured.values()]
        raise ZooError(fault_list("Nothing could be measured:", faults, 3))
    return conclude(measured, measuring, grouping, record)

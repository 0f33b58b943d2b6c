"""`zoo score`: from folders of masks to scores.csv, summary.json and a report."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo.cluster.compute import Compute
from zoo.contracts.masks import describe_undefined
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.files import PathLike, make_folder, write_json
from zoo.core.folders.view_record import add_to_view
from zoo.core.progress import log
from zoo.core.results import Evaluation, Rows
from zoo.core.tables.table import write_table
from zoo.masks.measuring.agreement import PairedMeasures, agreement, agreement_rows
from zoo.masks.report.page import write_report
from zoo.masks.report.pictures import (
    Drawing,
    case_pictures,
    chosen_ids,
    find_photographs,
    report_figures,
)
from zoo.masks.report.summary_tables import summary_tables
from zoo.masks.scoring.by_class import class_summary
from zoo.masks.scoring.cases import (
    Case,
    NamePatients,
    ScoredCase,
    find_cases,
    find_patients,
    score_cases,
)
from zoo.masks.scoring.missing import Missing, check_missing, count_as_worst
from zoo.masks.scoring.scorer import Scored, Scorer
from zoo.masks.scoring.summary import Patients, comparison
from zoo.masks.scoring.sweep import Sweep, curve_rows, pooled_curves, sweep_rows, sweep_summary
from zoo.migrations.results import SCORE_SUMMARY

_SCORES, _BY_CLASS, _SWEEP, _CURVES = "scores.csv", "scores_by_class.csv", "sweep.csv", "curves.csv"
_AGREEMENT = "agreement.csv"
_FAULTS_SHOWN = 10


def score_files(
    scorer: Scorer,
    predictions: Sequence[Path],
    references: Path,
    region: Path | None,
    out: Path,
    compute: Compute,
    *,
    name_patients: NamePatients,
    groups: PathLike | None = None,
    missing: Missing | None = None,
    images: Path | None = None,
    draw: Sequence[str] = (),
    read_image: Callable[[Path], Image.Image] = Image.open,
) -> Evaluation:
    """Score every prediction, and write the tables, the summary and the report.

    Args:
        scorer: The evaluators and their settings.
        predictions: A folder or file for each method.
        references: The folder or file of reference masks.
        region: A folder with a region for each reference, one file for them all, or None.
        out: The folder to write to.
        compute: Where the scoring runs.
        name_patients: Gives each id its patient.
        groups: The table or pattern that it follows, for the summary.
        missing: Whether a reference with no usable prediction counts as the worst, or is skipped.
        images: The photographs that the pictures lie over.
        draw: The ids of the cases to draw besides the worst, or "all".
        read_image: Reads a photograph, and raises a ZooError if it cannot.
    """
    ideals, is_cut = scorer.ideals, scorer.settings.threshold is not None
    cases, unpaired = find_cases(predictions, references, region, needs_scores=is_cut)
    check_missing(missing, cases)
    joined = max(scorer.settings.reference_classes, scorer.settings.classes, key=len)
    if len(joined) > 1 and not scorer.settings.per_class:
        log.info("The classes %s are scored as one. --per-class scores each.", listing(joined))
    named = find_patients(cases, name_patients)
    is_grouped = groups is not None or len(set(named.values())) < len(named)
    patients = named if is_grouped else None
    photographs = find_photographs(images, references) if images else None
    drawing = Drawing(chosen_ids(draw, cases), photographs, read_image)
    make_folder(out)
    results = score_cases(scorer, cases, compute)
    masked = {case: result for case, result in results.items() if isinstance(result, ScoredCase)}
    failures = {case: result for case, result in results.items() if isinstance(result, str)}
    # A reference that the user says was never predicted is no fault.
    reported = (failures[case] for case in failures if case.prediction or missing != "skip")
    faults = [*dict.fromkeys(reported), *unpaired]
    computed = {name for result in masked.values() for name in result.figures}
    if not computed:
        raise ZooError(fault_list("Nothing could be scored:", faults, 3))
    stand_ins = {} if missing == "skip" else count_as_worst(scorer, results)
    results |= stand_ins
    scored = {case: result for case, result in results.items() if isinstance(result, ScoredCase)}
    columns, notes = [name for name in ideals if name in computed], _notes(masked)
    summary = {
        "format_version": SCORE_SUMMARY.version,
        "settings": _settings(scorer, region, groups),
        "ideals": {name: ideals[name] for name in columns},
        **_compared(scored, columns, patients),
        "unanswered": _unanswered(failures, stand_ins),
        "notes": notes,
        "not_scored": faults,
    }
    tables = {_SCORES: _case_rows(results, stand_ins, columns, patients, is_cut)}
    if scorer.settings.per_class:
        summary |= class_summary(scored, columns, patients)
        tables[_BY_CLASS] = _class_rows(scored, columns, patients)
    if measured := {case: own.measures for case, own in masked.items() if own.measures}:
        summary["agreement"] = _agreement(measured, named)
        by_id = {(case.id, case.method): own for case, own in measured.items()}
        tables[_AGREEMENT] = agreement_rows(by_id)
    sweeps = _sweeps(scored) if scorer.settings.sweep else {}
    curves = {method: own for method, swept in sweeps.items() if (own := pooled_curves(swept))}
    if sweeps:
        summary["sweep"] = swept = sweep_summary(sweeps, curves, columns)
        tables |= {_SWEEP: sweep_rows(swept), _CURVES: curve_rows(curves)}
    for note in notes:
        log.warning("%s", note)
    if faults:
        log.warning(
            "%s", fault_list(f"These could not be scored ({len(faults)}):", faults, _FAULTS_SHOWN)
        )
        notes = [*notes, f"These could not be scored ({len(faults)}): {listing(faults, 3)}"]
    for name, rows in tables.items():
        write_table(out / name, *rows)
    write_json(out / "summary.json", summary)
    if photographs:
        found = {case.id: photographs.get(case.reference.absolute()) for case in cases}
        add_to_view(out, photographs={name: file for name, file in found.items() if file})
    for stale in report_figures(out):
        stale.unlink()
    pictures = case_pictures(out, scorer, masked, drawing)
    write_report(out, summary, notes, curves, pictures, scorer.meanings(summary["ideals"]))
    return Evaluation(out, summary, summary_tables(summary), faults, rows=tables[_SCORES])


def files_written(scorer: Scorer, out: Path) -> list[str]:
    """The names in `out` that a scoring with `scorer` replaces, or would leave out of date."""
    settings, is_reused = scorer.settings, (out / _SCORES).is_file()
    names = [_SCORES, "summary.json", "report.html"]
    if settings.per_class or is_reused:
        names.append(_BY_CLASS)
    if scorer.measurer or is_reused:
        names.append(_AGREEMENT)
    if settings.sweep or is_reused:
        names += [_SWEEP, _CURVES]
    return names + [file.relative_to(out).as_posix() for file in report_figures(out)]


def _settings(scorer: Scorer, region: Path | None, groups: PathLike | None) -> dict[str, Any]:
    return scorer.settings.model_dump(mode="json", exclude={"metrics", "options"}) | {
        "region": str(region or "the whole image"),
        "groups": None if groups is None else str(groups),
        "evaluators": [plugin.model_dump() for plugin in scorer.plugins],
    }


def _compared(
    scored: Mapping[Case, Scored], columns: Sequence[str], patients: Patients
) -> dict[str, Any]:
    methods: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for case, result in scored.items():
        methods[case.method][case.key] = result.figures
    count = {"patients": len({patients[case.key] for case in scored})} if patients else {}
    return count | comparison(methods, columns, patients)


def _agreement(
    measured: Mapping[Case, PairedMeasures], patients: Mapping[str, str]
) -> dict[str, Any]:
    methods: dict[str, dict[str, PairedMeasures]] = defaultdict(dict)
    for case, own in measured.items():
        methods[case.method][case.key] = own
    return {method: agreement(cases, patients) for method, cases in methods.items()}


def _unanswered(failed: Iterable[Case], stand_ins: Collection[Case]) -> dict[str, Any]:
    """For each method with `failed` cases, the ids that count as the worst and those left out."""
    found: dict[str, dict[str, list[str]]] = {}
    for case in failed:
        own = found.setdefault(case.method, {"worst": [], "left_out": []})
        own["worst" if case in stand_ins else "left_out"].append(case.id)
    return found


def _sweeps(scored: Mapping[Case, ScoredCase]) -> dict[str, list[Sweep]]:
    sweeps = defaultdict(list)
    for case, result in scored.items():
        if result.sweep:
            sweeps[case.method].append(result.sweep)
    if not sweeps:
        raise ZooError(
            f"--sweep needs score maps that run from 0 to 1, or 8-bit or 16-bit pictures of them, "
            f"and {next(iter(scored)).prediction} is not one. Give the model's probabilities."
        )
    return sweeps


def _remarks(scored: Scored) -> list[str]:
    lines = [f"no {phrase}" for phrase in describe_undefined(scored.figures)]
    if scored.skipped:
        lines.append(f"not computed, as they do not apply: {listing(scored.skipped)}")
    return scored.cautions + lines


def _notes(scored: Mapping[Case, Scored]) -> list[str]:
    """Each remark once, with the cases that it is about."""
    cases, several = defaultdict(list), len({case.method for case in scored}) > 1
    for case, result in scored.items():
        for remark in _remarks(result):
            cases[remark].append(f"{case.id} of {case.method}" if several else case.id)
    return [f"{listing(ids, 5)}: {remark}." for remark, ids in cases.items()]


def _case_rows(
    results: Mapping[Case, Scored | str],
    stand_ins: Collection[Case],
    columns: Sequence[str],
    patients: Patients,
    is_cut: bool,
) -> Rows:
    rows = []
    for case, result in results.items():
        # The row names the file that the scored mask came from, which the viewer reads again.
        source = case.scores if case.scores and is_cut else case.prediction
        has_mask = source is not None and case not in stand_ins
        files = {"prediction": str(source) if has_mask else "", "reference": str(case.reference)}
        rows.append(_row(case, result, patients) | files)
    patient = ["patient"] if patients else []
    return Rows(["id", "method", *columns, *patient, "notes", "prediction", "reference"], rows)


def _class_rows(
    scored: Mapping[Case, ScoredCase], columns: Sequence[str], patients: Patients
) -> Rows:
    rows = [
        _row(case, own, patients) | {"class": name}
        for case, result in scored.items()
        for name, own in result.by_class.items()
    ]
    patient = ["patient"] if patients else []
    return Rows(["id", "method", "class", *columns, *patient, "notes"], rows)


def _row(case: Case, result: Scored | str, patients: Patients) -> dict[str, object]:
    about = {"id": case.id, "method": case.method}
    about |= {"patient": patients[case.key]} if patients else {}
    if isinstance(result, str):
        return {**about, "notes": result}
    figures = {name: value for name, value in result.figures.items() if np.isfinite(value)}
    return {**about, **figures, "notes": "; ".join(_remarks(result))}

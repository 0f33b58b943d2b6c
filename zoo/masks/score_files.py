"""`zoo score`: from folders of masks to scores.csv, summary.json and a report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import Path

import numpy as np

from zoo.cluster.compute import Compute
from zoo.contracts.masks import Undefined
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.files import make_folder, write_json
from zoo.core.progress import log
from zoo.core.results import Evaluation, Rows
from zoo.core.tables import write_table
from zoo.masks.cases import Case, find_cases, score_cases
from zoo.masks.report import write_report
from zoo.masks.scoring import Scored, Scorer
from zoo.masks.summary import differences, means, summary_tables

FORMAT_VERSION = 1
_FAULTS_SHOWN = 10


def score_files(
    scorer: Scorer,
    predictions: Sequence[Path],
    references: Path,
    region: Path | None,
    out: Path,
    compute: Compute,
) -> Evaluation:
    """Score every prediction, and write the table, the summary and the report.

    Args:
        scorer: The evaluators and their settings.
        predictions: A folder or file for each method.
        references: The folder or file of reference masks.
        region: A folder with a region for each reference, one file for them all, or None.
        out: The folder to write to.
        compute: Where the scoring runs.
    """
    ideals = scorer.ideals
    cases, unpaired = find_cases(predictions, references, region)
    make_folder(out)
    results = score_cases(scorer, cases, compute)
    scored = {case: result for case, result in results.items() if isinstance(result, Scored)}
    failures = (result for result in results.values() if isinstance(result, str))
    faults = [*dict.fromkeys(failures), *unpaired]
    computed = {name for result in scored.values() for name in result.figures}
    if not computed:
        raise ZooError(fault_list("Nothing could be scored:", faults, 3))
    columns = [name for name in ideals if name in computed]
    methods: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for case, result in scored.items():
        methods[case.method][str(case.reference)] = result.figures
    notes = _notes(scored)
    summary = {
        "format_version": FORMAT_VERSION,
        "settings": scorer.settings.model_dump(mode="json", exclude={"metrics", "options"})
        | {
            "region": str(region or "the whole image"),
            "evaluators": [plugin.model_dump() for plugin in scorer.plugins],
        },
        "ideals": {name: ideals[name] for name in columns},
        "methods": {
            method: {"cases": len(figures), "means": means(figures, columns)}
            for method, figures in methods.items()
        },
        "differences": differences(methods, columns),
        "notes": notes,
        "not_scored": faults,
    }
    for note in notes:
        log.warning("%s", note)
    if faults:
        log.warning("%s", fault_list(f"Not scored ({len(faults)}):", faults, _FAULTS_SHOWN))
        notes = [*notes, f"Not scored, and so in no mean ({len(faults)}): {listing(faults, 3)}"]
    header = ["id", "method", *columns, "notes", "prediction", "reference"]
    rows = Rows(header, list(starmap(_row, results.items())))
    write_table(out / "scores.csv", *rows)
    write_json(out / "summary.json", summary)
    write_report(out, scorer, scored, summary, notes)
    return Evaluation(out, summary, summary_tables(summary), faults, rows=rows)


def _remarks(scored: Scored) -> list[str]:
    undefined = defaultdict(list)
    for column, value in scored.figures.items():
        if isinstance(value, Undefined):
            undefined[value.reason].append(column)
    lines = [f"no {listing(columns, 3)}, as {reason}" for reason, columns in undefined.items()]
    skipped = [f"not computed, as they do not apply: {listing(scored.skipped)}"]
    return scored.cautions + lines + skipped * bool(scored.skipped)


def _notes(scored: Mapping[Case, Scored]) -> list[str]:
    """Each remark once, with the cases that it is about."""
    cases, several = defaultdict(list), len({case.method for case in scored}) > 1
    for case, result in scored.items():
        for remark in _remarks(result):
            cases[remark].append(f"{case.id} of {case.method}" if several else case.id)
    return [f"{listing(ids, 5)}: {remark}." for remark, ids in cases.items()]


def _row(case: Case, result: Scored | str) -> dict[str, object]:
    about = {"id": case.id, "method": case.method}
    about |= {"prediction": str(case.prediction), "reference": str(case.reference)}
    if isinstance(result, str):
        return {**about, "notes": result}
    figures = {name: value for name, value in result.figures.items() if np.isfinite(value)}
    return {**about, **figures, "notes": "; ".join(_remarks(result))}

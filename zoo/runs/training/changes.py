"""Saying how a run's data differ from those that it began with."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from zoo.core.errors import listing
from zoo.core.files import read_json
from zoo.core.folders.output import stored_rows
from zoo.runs.experiment import Experiment

DIGESTS = "checkpoints/digests.json"


def describe_changes(out: Path, experiment: Experiment) -> list[str]:
    """A line for each way in which the `experiment` is not that of the run in `out`."""
    before, now = _roles(stored_rows(out / "splits.csv")), _roles(experiment.splits.rows)
    found = (
        {"New": now.keys() - before.keys(), "Gone": before.keys() - now.keys()} if before else {}
    )
    stored = read_json(out / DIGESTS) if (out / DIGESTS).exists() else {}
    for part, digests in experiment.digests.items():
        earlier = stored.get(part, {})
        found[f"Other {part}"] = {k for k in digests if earlier.get(k, digests[k]) != digests[k]}
    if not any(found.values()):  # any of those would move others too, as the split is drawn anew
        found["Another patient or role"] = {k for k in now if before.get(k, now[k]) != now[k]}
    lines = [
        f"{what} ({len(ids)}): {listing(sorted(ids), 5)}." for what, ids in found.items() if ids
    ]
    if leaked := _on_two_sides(stored_rows(out / "splits.csv"), experiment.splits.rows):
        lines.append(
            f"Patients on two sides of its split ({len(leaked)}): {listing(sorted(leaked), 5)}."
        )
    return lines or ["The examples and their roles are the same, so a label or a file has changed."]


def _roles(rows: Iterable[Mapping[str, Any]]) -> dict[str, set[str]]:
    roles = defaultdict(set)
    for row in rows:
        roles[_name(row)].add(f"{row.get('case_id')} {row.get('fold')} {row.get('role')}")
    return dict(roles)


def _on_two_sides(
    before: Iterable[Mapping[str, Any]], now: Iterable[Mapping[str, Any]]
) -> set[str]:
    """The patients, as they are named `now`, who had several roles in one fold `before`."""
    patients = {_name(row): str(row["case_id"]) for row in now if row.get("case_id")}
    roles = defaultdict(set)
    for row in before:
        if (patient := patients.get(_name(row))) and row.get("role"):
            roles[patient, row.get("fold")].add(row["role"])
    return {patient for (patient, _), found in roles.items() if len(found) > 1}


def _name(row: Mapping[str, Any]) -> str:
    return str(next(row[key] for key in ("slide_id", "image", "case_id") if key in row))

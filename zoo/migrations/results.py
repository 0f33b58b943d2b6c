"""A results folder: its metrics, report, summary of scores, provenance and tile scores."""

from pathlib import Path

from zoo.core.files import read_json
from zoo.core.settings.recipes import Values
from zoo.migrations.stored_format import StoredFormat
from zoo.migrations.targets import leave_uncalibrated


def _weigh_folds_equally(report: Values, path: Path) -> None:
    """Every fold counted the same in a mean over the folds."""
    for held_out in (report["held_out"], *report["held_out"]["seeds"]):
        held_out["weighs_folds"] = False


def _leave_uncalibrated(report: Values, path: Path) -> None:
    for held_out in (report["held_out"], *report["held_out"]["seeds"]):
        leave_uncalibrated(held_out["targets"].values())


def _leave_unit_and_cautions_unsaid(scores: Values, path: Path) -> None:
    scores.update(unit="", cautions=[])


METRICS = StoredFormat()
REPORT = StoredFormat({1: [_weigh_folds_equally, _leave_uncalibrated]})
SCORE_SUMMARY = StoredFormat()
MEASURES_SUMMARY = StoredFormat()
PROVENANCE_FILE = StoredFormat()
TILE_SCORES_FILE = StoredFormat()
SUITE = StoredFormat()  # the suite.yaml of a benchmark
SEED_SCORES = StoredFormat({1: [_leave_unit_and_cautions_unsaid]})
ENTRY_RECORD = StoredFormat()  # what a benchmark's stored work depends on


def read_metrics(folder: Path) -> Values:
    """The `metrics.json` in `folder`, in today's format."""
    path = folder / "metrics.json"
    return METRICS.upgrade(read_json(path, "The command that made it writes it again."), path)

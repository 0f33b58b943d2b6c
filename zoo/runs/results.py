"""What a family reports about a model, and the run that the user gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoo.contracts.target import HeldOut
from zoo.core.files import write_json
from zoo.core.folders.view_record import ViewRecord
from zoo.core.results import Block, Result, Rows
from zoo.core.tables.table import ResultTable, write_table
from zoo.migrations.results import METRICS
from zoo.render.page import write_page
from zoo.runs.report_record import RECORD, ReportRecord, write_record
from zoo.store.model import Model
from zoo.store.publication import Publication

BY_PATIENT = "predictions_by_patient.csv"
RESULT_FILES = ("predictions.csv", BY_PATIENT, "metrics.json", "report.html", RECORD)


class Resampled(NamedTuple):
    """A test figure for each resample of the patients. The first value is the sample's own."""

    title: str
    values: np.ndarray
    place: tuple[str, ...] = ()  # its keys under `test` in metrics.json, if not just its name


@dataclass
class Findings:
    """What a family measured of a model. zoo writes it into the output folder.

    Attributes:
        metrics: The contents of metrics.json.
        rows: The contents of predictions.csv.
        tables: The main results, which the command prints.
        blocks: The tables and pictures that open report.html.
        details: Those that close it, after any account of a search.
        notes: Sentences for the top of the report.
        cautions: What a reader must know before trusting the figures, if methods are compared.
        subject: What the report's title adds to the model's name, such as " on grade".
        failed: The inputs that got no answer, in an evaluation.
        held_out: The test cases, in a family whose methods can be compared.
        resample: Gives the main test figures by name, so that a search can be paired with the
            default recipe. Two models that are tested on the same cases must get the same draws.
        tabulate: Makes the `tables` from figures laid out as `metrics["test"]`, so that they can
            show the means over several seeds. A family with `held_out` needs none.
        results: Those of the `tables` that belong on the model's card.
        subgroups: The tables of `--report-by`, which stand before the `details`.
        files: Further CSV files, by name.
        cohort: What the family needs to find the cases' columns again, for `zoo report`.
        view: Fields of the `ViewRecord`, such as the cases' `files`, for `zoo view`.
        meanings: A few words on each figure, by its title, which the report prints.
        independent_unit: What the intervals resample: "patient" or, if patients are not known,
            the kind of case, such as "image".
    """

    metrics: dict[str, Any]
    rows: Rows = field(default_factory=Rows)
    tables: list[ResultTable] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    details: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    held_out: HeldOut | None = None
    subject: str = ""
    resample: Callable[[], Mapping[str, Resampled]] = dict
    results: list[ResultTable] = field(default_factory=list)
    subgroups: list[ResultTable] = field(default_factory=list)
    files: dict[str, Rows] = field(default_factory=dict)
    cohort: dict[str, Any] | None = None
    view: dict[str, Any] = field(default_factory=dict)
    tabulate: Callable[[Any], Sequence[ResultTable]] | None = None
    meanings: dict[str, str] = field(default_factory=dict)
    independent_unit: str = "patient"

    def note_leaks(self, leaked: Sequence[str]) -> None:
        """Record the patients whom the user allowed on two sides, and caution if there are any."""
        self.metrics["leaked_patients"] = len(leaked)
        if leaked:
            self.cautions.append(
                f"The figures flatter: the split has patients on two sides ({len(leaked)})."
            )

    def write_predictions(self, out: Path) -> None:
        """Write predictions.csv into `out`, if the family gave any."""
        if self.rows.columns:
            write_table(out / "predictions.csv", *self.rows)

    def write(self, out: Path, title: str, first_notes: Sequence[str] = ()) -> None:
        """Write predictions.csv, metrics.json and report.html into `out`.

        The `first_notes` stand before its own, and begin with the model's caveat.
        """
        self.metrics = {"format_version": METRICS.version} | self.metrics
        self.write_predictions(out)
        if self.rows.columns:
            ViewRecord(title=title, caveat="".join(first_notes[:1]), **self.view).write(out)
        write_json(out / "metrics.json", self.metrics)
        for name, rows in self.files.items():
            write_table(out / name, *rows)
        notes = [*first_notes, *self.notes]
        write_page(out, title, notes, [*self.blocks, *self.subgroups, *self.details], self.meanings)
        if self.cohort and self.held_out:
            record = ReportRecord(
                title, notes, self.blocks, self.details, self.held_out, self.cohort
            )
            write_record(out, record)


@dataclass(frozen=True)
class Run(Result):
    """A finished run, as `zoo.train` and `zoo.tune` return it.

    Attributes:
        model: The trained model. For a comparison, the best one on validation.
        metrics: Every figure, as metrics.json holds them.
        tables: The main figures, formatted for reading.
        failed: The inputs that could not be read, and were left out.
        runs: For a comparison, each method's own run.
        published: Where the model was uploaded, if it was.
    """

    model: Model
    metrics: dict[str, Any] = field(repr=False)
    tables: list[ResultTable] = field(repr=False)
    failed: list[str]
    runs: dict[str, "Run"] = field(default_factory=dict, repr=False)
    published: Publication | None = None

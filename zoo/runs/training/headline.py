"""What the first table of figures must say of the cases that are not in it."""

from collections.abc import Sequence

from zoo.core.tables.table import ResultTable
from zoo.runs.experiment import Experiment
from zoo.runs.results import Findings


def unanswered_in_run(experiment: Experiment) -> str:
    """Such inputs are dropped before the split, so any of them might have been a test case."""
    if count := len(experiment.failed) + len(experiment.empty):
        return f"Inputs with no answer, as unreadable or empty, and so in no figure: {count:,}."
    return ""


def with_sentence(tables: Sequence[ResultTable], sentence: str) -> list[ResultTable]:
    """The `tables`, with `sentence` at the end of the first one's method."""
    if not (sentence and tables):
        return list(tables)
    return [tables[0].with_sentence(sentence), *tables[1:]]


def add_to_headline(findings: Findings, sentence: str) -> None:
    """Add `sentence` to the first of the `findings`' tables, wherever that stands."""
    if not findings.tables:
        return
    old, findings.tables = findings.tables[0], with_sentence(findings.tables, sentence)
    new = findings.tables[0]
    findings.results = [new if table == old else table for table in findings.results]
    findings.blocks = [new if block == old else block for block in findings.blocks]

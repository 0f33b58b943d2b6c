"""The header of a model card, by which the Hugging Face Hub indexes the model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.tables.table import ResultTable
from zoo.registry.build import recorded_plugin
from zoo.registry.models import hub_repository

LIBRARY = "medzoo"
# The Hub refuses a licence that is not on this list of its own.
_LISTED = """
    afl-3.0 agpl-3.0 apache-2.0 apple-amlr apple-ascl artistic-2.0 bigcode-openrail-m
    bigscience-bloom-rail-1.0 bigscience-openrail-m bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear
    bsl-1.0 c-uda cc cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0
    cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0
    cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0
    creativeml-openrail-m deepfloyd-if-license ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2
    fair-noncommercial-research-license gemma gfdl gpl gpl-2.0 gpl-3.0 grok2-community h-research
    intel-research isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr llama2 llama3 llama3.1 llama3.2 llama3.3
    llama4 lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl odc-by ofl-1.1 openmdw-1.0 openmdw-1.1 openrail
    openrail++ osl-3.0 other pddl postgresql unknown unlicense wtfpl zlib
"""
HUB_LICENSES = frozenset(_LISTED.split())
# A measured figure has decimals, unlike a count or an ideal, and may be followed by its interval.
_FIGURE = re.compile(r"(-?\d+\.\d+)(?: \(.+\))?")


def license_fields(license: str) -> dict[str, str]:
    """The Hub's identifier for `license` or, if it has none, `other` with the licence's name."""
    if (listed := "-".join(re.findall(r"[a-z0-9.+]+", license.lower()))) in HUB_LICENSES:
        return {"license": listed}
    name = "-".join(re.findall(r"[a-z0-9.]+", license.lower()))
    return {"license": "other", "license_name": name} if name else {"license": "other"}


def base_models(parts: Iterable[PluginRecord | str]) -> list[str]:
    """The repositories of those `parts` that are on the Hub: encoders, and other models' names."""
    found = (
        hub_repository(part) if isinstance(part, str) else _repository_of_encoder(part)
        for part in parts
    )
    return list(dict.fromkeys(filter(None, found)))


def model_index(
    name: str, task: str, datasets: Sequence[str], results: Sequence[ResultTable]
) -> list[dict[str, Any]]:
    """The model's own figures in the first of its `results`, as the Hub lists them.

    They are read from the table, so the Hub shows no figure that the card does not.
    """
    if not results:
        return []
    table = results[0]
    for at, column in enumerate(table.columns[1:], start=1):
        if metrics := list(_metrics(table, at)):
            # With several data sets, the card does not say on which one the figures were measured.
            identifier = datasets[0] if len(datasets) == 1 else "custom"
            dataset = {"type": identifier, "name": f"{table.title}: {column}"}
            result = {"task": {"type": task}, "dataset": dataset, "metrics": metrics}
            return [{"name": name, "results": [result]}]
    return []


def _metrics(table: ResultTable, column: int) -> Iterator[dict[str, Any]]:
    # A table by finding or by class has the same figure in each row, and names it in its title.
    rows_name_figures = table.columns[0] in ("Figure", "Metric")
    for row in table.rows:
        if figure := _FIGURE.fullmatch(row[column]):
            title = row[0] if rows_name_figures else f"{table.title}: {row[0]}"
            kind = "_".join(re.findall(r"[^\W_]+", title.lower()))
            yield {"type": kind, "name": title, "value": float(figure[1])}


def _repository_of_encoder(record: PluginRecord) -> str | None:
    try:
        encoder = recorded_plugin("encoder", record).load()
    except ZooError:  # training on features needs no encoder, so it may not be installed
        return None
    source = encoder.describe_source(**record.options)
    return hub_repository(source) if source else None

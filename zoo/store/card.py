"""The model card: what a model is for, how it was measured and where it fails."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from zoo.contracts.records import PluginRecord
from zoo.core.files import sha256
from zoo.core.settings.schema import Schema
from zoo.core.tables.table import ResultTable
from zoo.registry.models import HUB
from zoo.store.card_metadata import LIBRARY, base_models, license_fields, model_index

_HEADER = re.compile(r"\A---\n(.*?)\n---\n+", re.DOTALL)
_LOADING = re.compile(r"^model = zoo\.load\(.*$", re.MULTILINE)


class Card(Schema):
    """What a model says of itself, from which its README.md is written."""

    name: str
    summary: str
    # One line that travels with the model: logged when it loads, and printed on each heatmap.
    caveat: str = "Research use only."
    license: str = "unknown"
    training: str = ""
    results: list[ResultTable] = []  # noqa: RUF012 (pydantic copies defaults)
    limits: list[str] = []  # noqa: RUF012
    citations: list[str] = []  # noqa: RUF012
    # The models that it started from, by name or address. Its encoders need not be listed.
    base_models: list[str] = []  # noqa: RUF012
    datasets: list[str] = []  # noqa: RUF012 (those on the Hub that it learned from, as org/name)


def imported_card(
    method: str, checkpoint: Path, license: str, limits: list[str], citation: str | None
) -> Card:
    """The card of a model that was made from an author's `checkpoint`."""
    return Card(
        name=f"{method}-imported",
        summary=f"Imported from a checkpoint with SHA-256 {sha256(checkpoint)}.",
        caveat="Imported from a checkpoint, and not measured here. Research use only.",
        license=license,
        limits=limits,
        citations=[citation] if citation else [],
    )


def render_card(
    card: Card,
    facts: Mapping[str, str],
    name: str | None,
    usage: str = "",
    *,
    task: str = "other",
    parts: Iterable[PluginRecord | str] = (),
) -> str:
    """A Hub model card.

    Args:
        card: What the model says of itself.
        facts: The family's own rows: its input and its parts.
        name: What the example loads. By default, the card's name.
        usage: The example's further lines.
        task: The Hub's `pipeline_tag`, such as "image-classification".
        parts: The encoders that it is built on, and the names of other pretrained parts.
    """
    header = _header(card, task, parts)
    blocks = [
        f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---",
        f"# {markdown_text(card.name)}",
        f"**{markdown_text(card.caveat)}**",
        markdown_text(card.summary),
        f"```python\nimport zoo\n\n{_loading(name or card.name)}\n{usage}\n```",
        "## Model",
        _table(["Part", "Value"], [*facts.items(), ("Licence", card.license)]),
    ]
    if card.training:
        blocks += ["## Training", markdown_text(card.training)]
    blocks += map(markdown_section, card.results)
    for title, items in (("Limits", card.limits), ("Citations", card.citations)):
        if items:
            blocks += [f"## {title}", "\n".join(f"- {markdown_text(item)}" for item in items)]
    return "\n\n".join(blocks) + "\n"


def card_body(markdown: str) -> str:
    """A card without its metadata header."""
    return _HEADER.sub("", markdown)


def card_header(markdown: str) -> dict[str, Any] | None:
    """A card's metadata, or None if it has none that can be read."""
    try:
        header = yaml.safe_load(found[1]) if (found := _HEADER.match(markdown)) else None
    except yaml.YAMLError:
        return None
    return header if isinstance(header, dict) else None


def with_name(markdown: str, name: str) -> str:
    """A card whose example loads the model by `name`."""
    return _LOADING.sub(lambda _: f"model = zoo.load({_quoted(name)})", markdown, count=1)


def _loading(name: str) -> str:
    advice = "" if name.startswith(HUB) else "  # if no registry has it, give its folder"
    return f"model = zoo.load({_quoted(name)}){advice}"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _header(card: Card, task: str, parts: Iterable[PluginRecord | str]) -> dict[str, Any]:
    bases = base_models([*card.base_models, *parts])
    header = {
        "library_name": LIBRARY,
        **license_fields(card.license),
        "pipeline_tag": task,
        "tags": ["medical"],
        "base_model": bases,
        # Unless it is told, the Hub takes a model with several bases for a merger of them.
        "base_model_relation": "finetune" if bases else None,
        "datasets": card.datasets,
        "model-index": model_index(card.name, task, card.datasets, card.results),
    }
    return {key: value for key, value in header.items() if value}


def markdown_section(table: ResultTable) -> str:
    parts = (
        f"## {markdown_text(table.title)}",
        markdown_text(table.method),
        _table(table.columns, table.rows),
    )
    return "\n\n".join(parts)


def _table(columns: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [
        map(markdown_text, columns),
        ["---"] * len(columns),
        *(map(markdown_text, row) for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown_text(text: str) -> str:
    """Names and labels are the user's text, never Markdown or HTML."""
    markup = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is plain
    return re.sub(markup, r"\\\g<0>", " ".join(text.split()))

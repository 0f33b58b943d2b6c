"""Making a plugin from a user's choice or from a stored record."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from pydantic_core import to_jsonable_python

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.files import read_text
from zoo.core.schema import Schema
from zoo.registry.models import HUB, list_models
from zoo.registry.plugins import PluginEntry, find_plugin, list_plugins


def find_choice(choice: str, kind: str | None) -> tuple[PluginEntry, dict[str, Any]]:
    """The plugin meant by `NAME`, `NAME:SOURCE` or an encoder's folder, and the options implied."""
    installed = {name for entry in list_plugins(kind) for name in (entry.name, entry.full_name)}
    name, colon, source = choice.partition(":")
    if name not in installed and kind in (None, "encoder"):
        if trained := _zoo_model(choice):
            name, colon, source = "trained", ":", trained
        elif Path(choice).is_dir():
            name, colon, source = "local", ":", choice
        elif kind == "encoder" and "/" in name:
            raise ZooError(
                f"'{choice}' is neither a folder nor an installed encoder. For a model on the "
                f"Hub, write timm:{choice} or hf:{choice}."
            )
    if source and Path(source).is_dir():
        source = str(Path(source).resolve())  # a model must find it from any directory
    return find_plugin(name, kind), {"source": source} if colon else {}


def _zoo_model(choice: str) -> str | None:
    """If `choice` is a zoo model, a lasting name for it: a bare name gets today's default tag."""
    if choice.startswith(HUB):
        return choice
    for entry in list_models():
        if choice in entry.aliases:
            return choice if choice.endswith(entry.full_name) else f"{choice}.{entry.tag}"
    return choice if is_zoo_folder(Path(choice)) else None


def is_zoo_folder(folder: Path) -> bool:
    """Whether it is a zoo model's or run's folder, and not one that timm or transformers saved."""
    configs = folder / "config.json", folder / "model" / "config.json"
    return any(file.is_file() and '"format_version"' in read_text(file) for file in configs)


def choose(kind: str, choice: str, options: Mapping[str, Any]) -> PluginRecord:
    """Check a choice and its options, without building anything."""
    entry, implied = find_choice(choice, kind)
    return PluginRecord(
        name=entry.name,
        distribution=entry.distribution,
        version=entry.version,
        options=to_jsonable_python(entry.resolve_options({**options, **implied})),
    )


def recorded_plugin(kind: str, record: PluginRecord) -> PluginEntry:
    return find_plugin(f"{record.distribution}/{record.name}", kind)


def build(kind: str, record: PluginRecord, **arguments: object) -> Any:
    return recorded_plugin(kind, record).create(record.options | arguments)


class PluginChoice(Schema):
    """A plugin's name. The other keys are its options, which the plugin checks."""

    model_config = ConfigDict(extra="allow")
    name: str

    def record(self, kind: str) -> PluginRecord:
        return choose(kind, self.name, self.model_extra or {})


def create(name: str, /, *, kind: str | None = None, **options: Any) -> Any:
    """Build any plugin by name.

    Args:
        name: As `zoo.list_plugins` gives it. An encoder may be `timm:NAME`, `hf:NAME` or a folder.
        kind: Such as "aggregator", needed only if plugins of two kinds have that name.
        options: The plugin's options, which `zoo info NAME` lists. An aggregator also needs
            `in_dim` and `num_outputs`.

    Example:
        >>> zoo.create("transmil", in_dim=1024, num_outputs=2)
    """
    entry, implied = find_choice(name, kind)
    return entry.create(options | implied)

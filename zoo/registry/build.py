"""Making a plugin from a user's choice or from a stored record."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from pydantic_core import to_jsonable_python

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.files import read_text
from zoo.core.folders.claims import digest
from zoo.core.settings.schema import Schema
from zoo.registry.code import BUILT_IN, code_hashes
from zoo.registry.models import HUB, ModelEntry, list_models, outside_entry, with_tag
from zoo.registry.outside import library_of, peek_at
from zoo.registry.plugins import PluginEntry, find_plugin, list_plugins

PUBLIC_ENCODER = "clip-image"  # the image half of a transformers or open_clip checkpoint


def find_choice(choice: str, kind: str | None) -> tuple[PluginEntry, dict[str, Any]]:
    """The plugin meant by `NAME`, `NAME:SOURCE` or an encoder's folder, and the options implied."""
    installed = {name for entry in list_plugins(kind) for name in (entry.name, entry.full_name)}
    name, colon, source = choice.partition(":")
    if (name not in installed or choice.startswith(HUB)) and kind in (None, "encoder"):
        if outside := _public_towers(choice):
            name, colon, source = PUBLIC_ENCODER, ":", outside.source.removeprefix(HUB)
        elif trained := _zoo_model(choice):
            name, colon = _encoder_of_model(trained), ":"
            source = trained.removeprefix(HUB) if name == PUBLIC_ENCODER else trained
        elif library_of(Path(choice)) == "open_clip":
            name, colon, source = PUBLIC_ENCODER, ":", choice
        elif choice.lower().endswith(".onnx"):
            name, colon, source = "onnx", ":", choice
        elif Path(choice).is_dir():
            name, colon, source = "local", ":", choice
        elif kind == "encoder" and "/" in name:
            raise ZooError(
                f"'{choice}' is neither a folder nor an installed encoder. For a model on the "
                f"Hub, write timm:{choice} or hf:{choice}."
            )
    if source and Path(source).is_dir():
        source = str(Path(source).resolve())  # a model must find it from any directory
    elif source and Path(source).is_file():
        source = str(Path(source).absolute())  # a link into the Hub's cache must keep its name
    return find_plugin(name, kind), {"source": source} if colon else {}


def lasting_choice(choice: str, kind: str) -> str:
    """`choice`, written so that it means the same from any directory and in any later release."""
    if kind != "encoder" and ":" not in choice:  # a plain name
        return choice
    try:
        entry, implied = find_choice(choice, kind)
    except ZooError:  # whatever builds the plugin says what is wrong
        return choice
    if not (source := implied.get("source")) or choice.startswith(HUB):
        return choice
    name, colon, _ = choice.partition(":")
    if colon and name in (entry.name, entry.full_name):
        return f"{name}:{source}"
    return choice if _public_towers(choice) else source


def _public_towers(choice: str) -> ModelEntry | None:
    """The entry of `choice`, if that names a checkpoint for transformers or open_clip."""
    entry = outside_entry(choice)
    return entry if entry and entry.outside and not entry.outside.layout else None


def _zoo_model(choice: str) -> str | None:
    """If `choice` is a zoo model, a lasting name for it: a bare name gets today's default tag."""
    if choice.startswith(HUB):
        return choice
    if named := with_tag(choice):
        return named
    return choice if is_zoo_folder(Path(choice)) else None


def _encoder_of_model(model: str) -> str:
    """The plugin that makes an encoder of a model's name, address or folder."""
    source = next((entry.source for entry in list_models() if model in entry.aliases), model)
    folder = peek_at(source.removeprefix(HUB)) if source.startswith(HUB) else Path(source)
    if folder and library_of(folder):
        return PUBLIC_ENCODER
    has_towers = folder and any('"towers":' in text for text in _configs(folder))
    return "image-tower" if has_towers else "trained"


def is_zoo_folder(folder: Path) -> bool:
    """Whether it is a zoo model's or run's folder, and not one that timm or transformers saved."""
    return any('"format_version"' in text for text in _configs(folder))


def _configs(folder: Path) -> list[str]:
    files = folder / "config.json", folder / "model" / "config.json"
    return [read_text(file) for file in files if file.is_file()]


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


def encoder_code(record: PluginRecord) -> str | None:
    """A hash of the code of another package's encoder, by which stale features are known.

    It is None for a built-in one, whose features no release changes without saying so.
    """
    if record.distribution == BUILT_IN:
        return None
    entry = recorded_plugin("encoder", record)
    entry.load()
    return digest(repr(code_hashes(entry.entry_point)))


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
            `in_dim` and `num_outputs`, and may be given `scale_dims`. A segmenter needs
            `in_channels`.

    Examples:
        >>> zoo.create("transmil", in_dim=1024, num_outputs=2)
    """
    entry, implied = find_choice(name, kind)
    return entry.create(options | implied)

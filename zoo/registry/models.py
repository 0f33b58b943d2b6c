"""Named models, from the `registry.yaml` of packages in `zoo.models` and those in ZOO_REGISTRY."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import metadata, util
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo, field_validator

from zoo.core import limits
from zoo.core.errors import ZooError, listing, suggest
from zoo.core.files import read_text
from zoo.core.progress import log
from zoo.core.settings.recipes import read_yaml
from zoo.core.settings.schema import Schema
from zoo.migrations.registries import REGISTRY
from zoo.registry.installed import entry_points

HUB = "hf://"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class PublicCheckpointNotes(Schema):
    """What a registry adds for a checkpoint that was published in another library's format."""

    citation: str = ""
    gated: bool = False  # whether the Hub asks users to accept its terms
    has_run: bool = False  # whether the registry's authors have run its real weights
    layout: str | None = None  # the plugin that reads it. None: transformers or open_clip does
    options: dict[str, Any] = {}  # noqa: RUF012 (the layout's; pydantic copies defaults)
    classes: tuple[str, ...] = ()  # in order, in place of those that the layout gives
    positive: str | None = None

    @property
    def cautions(self) -> list[str]:
        cautions = []
        if self.gated:
            cautions.append("It is gated: accept its terms on the Hub, then run `hf auth login`.")
        if not self.has_run:
            cautions.append("Not run here with its real weights.")
        return cautions


class _Tag(Schema):
    source: str  # a model folder, relative to the registry; or hf://org/name@commit
    license: str
    summary: str
    sha256: dict[str, str]  # by file name
    trained_on: str = ""  # if it differs from that of the name's other tags
    outside: PublicCheckpointNotes | None = None


class _Name(Schema):
    tags: dict[str, _Tag]
    default: str
    inputs: tuple[str, ...] = ()  # the kinds that it takes, such as slide, tile or radiograph
    trained_on: str = ""
    learned_files: tuple[str, ...] = ()  # the fingerprints of public files that taught its tags
    learned_names: str = ""  # how the names of its public patients' files begin, between spaces

    @field_validator("default")
    @classmethod
    def _is_a_tag(cls, default: str, info: ValidationInfo) -> str:
        if default not in (tags := info.data.get("tags", [default])):
            raise ValueError(f"The tags are: {listing(tags)}")
        return default


class _Registry(Schema):
    format_version: int
    models: dict[str, _Name]


@dataclass(frozen=True)
class ModelEntry:
    name: str
    tag: str
    is_default: bool
    distribution: str  # the package; for a lab's own file, the name of its folder
    summary: str
    license: str
    source: str  # a folder, or an address on the Hub
    sha256: dict[str, str]
    remedy: str  # what to tell the user if the model's folder is damaged
    outside: PublicCheckpointNotes | None = None  # None for a model in zoo's own format
    inputs: tuple[str, ...] = ()
    trained_on: str = ""
    learned_files: tuple[str, ...] = ()
    learned_names: tuple[str, ...] = ()

    @property
    def has_run(self) -> bool:
        """Whether the registry's authors have run its real weights."""
        return self.outside is None or self.outside.has_run

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.tag}"

    @property
    def aliases(self) -> list[str]:
        names = [self.name, self.full_name] if self.is_default else [self.full_name]
        return names + [f"{self.distribution}/{name}" for name in names]


def list_models(input: str | None = None) -> list[ModelEntry]:
    """List every tag of every named model. An unreadable registry is skipped with a warning.

    Args:
        input: Only those that take this kind of input, such as "slide", "tile" or "radiograph".
    """
    readers: dict[str, Callable[[], list[ModelEntry]]] = {
        point.value: partial(_read_package, point) for point in entry_points("zoo.models")
    }
    for name in filter(None, os.environ.get("ZOO_REGISTRY", "").split(os.pathsep)):
        file = Path(name).expanduser().resolve()
        remedy = f"Copy it again, or correct {file}."
        readers[str(file)] = partial(_read_registry, file, file.parent, file.parent.name, remedy)
    entries = []
    for origin, read in readers.items():
        try:
            entries += read()
        except ZooError as error:
            log.warning("The models of '%s' are left out. %s", origin, error)
    if input is not None:
        if input not in (kinds := {kind for entry in entries for kind in entry.inputs}):
            raise ZooError(f"No model takes the input '{input}'. {suggest(input, kinds)}")
        entries = [entry for entry in entries if input in entry.inputs]
    return sorted(entries, key=lambda entry: entry.full_name)


def _read_package(point: metadata.EntryPoint) -> list[ModelEntry]:
    top, *inner = point.module.split(".")
    spec = util.find_spec(top)  # finding a subpackage would import its parents
    if not (spec and spec.submodule_search_locations and point.dist):
        raise ZooError("It is not an installed package.")
    package = Path(next(iter(spec.submodule_search_locations)), *inner)
    file, root = package / "registry.yaml", package
    if point.module == "zoo":
        # Our own registry lies beside the package in a checkout, and a wheel has a copy inside
        # the package. The sources of both begin with `zoo/`.
        root = package.parent
        if not file.exists():
            file = root / "registry.yaml"
    return _read_registry(file, root, point.dist.name, f"Reinstall {point.dist.name}.")


def _read_registry(file: Path, root: Path, distribution: str, remedy: str) -> list[ModelEntry]:
    """The entries of the registry in `file`, whose model folders are named from `root`."""
    registry = _parse_registry(file, read_text(file, limits.YAML_BYTES))
    return [
        ModelEntry(
            name=name,
            tag=tag,
            is_default=tag == model.default,
            distribution=distribution,
            summary=spec.summary,
            license=spec.license,
            source=spec.source if spec.source.startswith(HUB) else str(root / spec.source),
            sha256=dict(spec.sha256),
            remedy=remedy,
            outside=spec.outside,
            inputs=model.inputs,
            trained_on=spec.trained_on or model.trained_on,
            learned_files=model.learned_files,
            learned_names=tuple(model.learned_names.split()),
        )
        for name, model in registry.models.items()
        for tag, spec in model.tags.items()
    ]


@lru_cache(maxsize=16)
def _parse_registry(file: Path, text: str) -> _Registry:
    """Parsing is slow, so it is done again only when the file's `text` has changed."""
    values = read_yaml(file)
    if str(values.get("format_version")).isdigit():
        values = REGISTRY.upgrade(values | {"format_version": int(values["format_version"])}, file)
    return _Registry.parse(values, file)


def outside_entry(name: object) -> ModelEntry | None:
    """The entry of the checkpoint in another library's format that has this `name`, if any has."""
    return next((entry for entry in list_models() if entry.outside and name in entry.aliases), None)


def hub_repository(name: str) -> str | None:
    """The `org/name` on the Hub of a named model or an address. None for anything local."""
    source = next((entry.source for entry in list_models() if name in entry.aliases), name)
    found = _REPOSITORY.match(source.removeprefix(HUB))
    return found[0] if found and not Path(source).exists() else None


def with_tag(name: str) -> str | None:
    """A named model's `name` with today's default tag, if it has none. None for any other name."""
    for entry in list_models():
        if name in entry.aliases:
            return name if name.endswith(entry.full_name) else f"{name}.{entry.tag}"
    return None

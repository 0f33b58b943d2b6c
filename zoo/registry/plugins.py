"""Plugins, found through entry points and imported on first use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module, metadata
from typing import Any

from zoo.contracts.plugin import CONTRACT_VERSION
from zoo.contracts.weights.local_weights import require_place
from zoo.core.errors import ZooError, first_line, suggest
from zoo.core.progress import log
from zoo.registry.installed import entry_points, name_and_version

REQUIRED_ARGUMENTS = {"aggregator": ("in_dim", "num_outputs"), "segmenter": ("in_channels",)}
# A name that is given without a kind is sought among these last, so `cldice` is the evaluator.
_LAST_KINDS = ("segmenter", "loss")
KINDS = (
    "aggregator",
    "encoder",
    "objective",
    "evaluator",
    "measure",
    "target",
    "layout",
    *_LAST_KINDS,
)
FAMILY_GROUP = "zoo.families"  # the entry-point group of other packages' families


def group_of(kind: str) -> str:
    """The entry-point group of a `kind` of plugin."""
    return f"zoo.{kind}es" if kind.endswith("s") else f"zoo.{kind}s"


@dataclass(frozen=True)
class PluginEntry:
    """An installed plugin, as its package's metadata describes it."""

    kind: str
    name: str
    distribution: str
    version: str
    entry_point: metadata.EntryPoint = field(repr=False)

    @property
    def full_name(self) -> str:
        return f"{self.distribution}/{self.name}"

    def load(self) -> Any:
        """Import the plugin's class."""
        title = f"The {self.kind} '{self.name}' from {self.distribution} {self.version}"
        try:
            plugin = self.entry_point.load()
        except (Exception, SystemExit) as error:
            raise ZooError(
                f"{title} cannot be imported: {first_line(error)}. Reinstall {self.distribution}."
            ) from error
        base = getattr(import_module(f"zoo.contracts.{self.kind}"), self.kind.capitalize())
        if base not in getattr(plugin, "__mro__", ()):
            raise ZooError(f"{title} is not a subclass of zoo.{base.__name__}. Tell its authors.")
        if plugin.contract_version > CONTRACT_VERSION:
            raise ZooError(
                f"{title} needs plugin contract {plugin.contract_version}, and this release has "
                f"{CONTRACT_VERSION}. Upgrade medzoo."
            )
        return plugin

    def resolve_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Check `options` against the constructor's annotations, and add its defaults."""
        from zoo.registry.options import resolve_options

        return resolve_options(self.load(), options, f"The {self.kind} '{self.name}'")

    def create(self, values: Mapping[str, Any]) -> Any:
        """An instance, from the arguments that its kind requires and its own options."""
        required = REQUIRED_ARGUMENTS.get(self.kind, ())
        if missing := [f"{name}=" for name in required if name not in values]:
            raise ZooError(f"The {self.kind} '{self.name}' needs {' and '.join(missing)}.")
        options = {name: value for name, value in values.items() if name not in required}
        if self.kind == "encoder":  # any other kind has its trained weights in the model
            for value in options.values():
                require_place(value)
        make = self.load()
        if (
            self.kind == "aggregator"
            and len(scale_dims := options.pop("scale_dims", None) or ()) > 1
        ):
            make = partial(make.for_scales, scale_dims)
        return make(*(values[name] for name in required), **self.resolve_options(options))


def list_plugins(kind: str | None = None) -> list[PluginEntry]:
    """List the installed plugins, without importing any.

    Args:
        kind: Only this kind, such as "aggregator" or "target". By default, all kinds.
    """
    if kind is not None and kind not in KINDS:
        raise ZooError(f"'{kind}' is not a kind of plugin. {suggest(kind, KINDS)}")
    entries = [
        PluginEntry(listed, point.name, *name_and_version(point.dist), point)
        for listed in ([kind] if kind else KINDS)
        for point in entry_points(group_of(listed))
        if point.dist
    ]
    return sorted(entries, key=lambda entry: (entry.kind, entry.name, entry.distribution))


def working_plugins(kind: str) -> list[PluginEntry]:
    """The plugins that can be imported. A broken one gets a warning, and harms no other."""
    entries = []
    for entry in list_plugins(kind):
        try:
            entry.load()
        except ZooError as error:
            log.warning("%s", error)
        else:
            entries.append(entry)
    return entries


def find_plugin(name: str, kind: str | None = None) -> PluginEntry:
    """The plugin called `name` or `distribution/name`."""
    entries = list_plugins(kind)
    matches = [entry for entry in entries if name in (entry.name, entry.full_name)]
    matches = [entry for entry in matches if entry.kind not in _LAST_KINDS] or matches
    if len(matches) == 1:
        return matches[0]
    if len({entry.kind for entry in matches}) > 1:
        kinds = " or ".join(sorted({f"kind='{entry.kind}'" for entry in matches}))
        raise ZooError(f"'{name}' names plugins of different kinds. Pass {kinds}.")
    if matches:
        choices = " or ".join(f"'{entry.full_name}'" for entry in matches)
        raise ZooError(f"Several packages have a plugin '{name}'. Write {choices}.")
    hint = suggest(name, (entry.name for entry in entries))
    if name.count("/") == 1:
        hint = f"Install the package {name.partition('/')[0]}."
    raise ZooError(f"No {kind or 'plugin'} '{name}' is installed. {hint}")

"""The parent of a run: the model that `--start-from` names, and what the run inherits from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Protocol, TypeVar, runtime_checkable

from zoo.contracts.encoder import Encoder
from zoo.contracts.records import PluginRecord
from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.core.folders.fingerprints import strict_stamp
from zoo.core.settings.recipes import Values
from zoo.registry.code import BUILT_IN
from zoo.registry.models import HUB, list_models, with_tag
from zoo.store.folder import CONFIG
from zoo.store.model import Model
from zoo.targets.choice import in_order_of

SomeModel = TypeVar("SomeModel", bound=Model)


@dataclass(frozen=True)
class Inheritance:
    """The keys that a recipe takes from its parent. Both mappings are by dotted key.

    Attributes:
        fixed: Those without which the parent's weights would not fit, or would mean nothing.
        defaults: Those that the user may change.
    """

    fixed: Values = field(default_factory=dict)
    defaults: Values = field(default_factory=dict)


@dataclass(frozen=True)
class ListedData:
    """The public data from which a registry says that a model learned.

    Attributes:
        files: The fingerprints of its files.
        name_starts: How the names of its patients' files begin.
    """

    files: frozenset[str] = frozenset()
    name_starts: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.files or self.name_starts)

    def has_file(self, fingerprints: Iterable[str]) -> bool:
        return not self.files.isdisjoint(fingerprints)

    def has_name(self, names: Iterable[str]) -> bool:
        # A Windows path may have either kind of slash.
        return any(PureWindowsPath(name).name.startswith(self.name_starts) for name in names)


@runtime_checkable
class LendsEncoder(Protocol):
    """A model with an encoder of images, from which a classifier can start."""

    def encoder_origin(self) -> PluginRecord:
        """The plugin that builds the encoder as it was before this model's training."""

    def copy_of_encoder(self) -> Encoder:
        """The encoder as it is now. Training the copy leaves the model unchanged."""


def as_choice(record: PluginRecord) -> Values:
    """A stored plugin as a recipe names it."""
    is_ambiguous = record.distribution != BUILT_IN
    name = f"{record.distribution}/{record.name}" if is_ambiguous else record.name
    return {"name": name, **record.options}


def lasting_parent(name: str) -> str:
    """`name`, written to mean the same from any directory, and after a default tag has changed."""
    if named := with_tag(name):
        return named
    path = Path(name).expanduser()
    if path.exists():
        return str(path.resolve())
    is_repository = name.count("/") == 1 and not name.startswith((".", "/", "~"))
    return HUB + name if is_repository and not path.parent.is_dir() else name


def load_parent(name: str) -> Model:
    """The model called `name`, on the CPU. Every fold shares it, so train only a copy."""
    name = lasting_parent(name)
    configs = (Path(name, CONFIG), Path(name, "model", CONFIG), Path(name))
    return _load(name, tuple(strict_stamp(file) for file in configs if file.is_file()))


def listed_for(model: Model, name: str = "") -> ListedData:
    """What registries list for the `model`, which may also be called `name`, or for its parent."""
    names = {name, model.config.card.name, *model.config.card.base_models}
    entries = [entry for entry in list_models() if names.intersection(entry.aliases)]
    return ListedData(
        frozenset(chain.from_iterable(entry.learned_files for entry in entries)),
        tuple(set(chain.from_iterable(entry.learned_names for entry in entries))),
    )


def parent_of_kind(name: str, kind: type[SomeModel], trains: str) -> SomeModel:
    """As `load_parent`, for a run that `trains` models of this `kind`, such as "segmenters"."""
    if not isinstance(parent := load_parent(name), kind):
        raise misfit(parent, trains)
    return parent


def in_parents_order(target: Target, name: str | None) -> Target:
    """The fitted `target`, with its classes ordered as any parent called `name` orders them."""
    parents = getattr(load_parent(name).config, "target", None) if name else None
    return in_order_of(target, parents)


def misfit(parent: Model, trains: str) -> ZooError:
    return ZooError(
        f"--start-from: {parent.config.card.name} is of the family '{parent.config.family}', and "
        f"these data train {trains}. Start from one of those, or give the data that it takes."
    )


@lru_cache(maxsize=1)
def _load(name: str, stamps: tuple[str, ...]) -> Model:
    import zoo  # the parent may be of any family, and only the public functions know them all

    return zoo.load(name, device="cpu")

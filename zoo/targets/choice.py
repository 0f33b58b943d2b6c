"""Making a target from a recipe's choice, or from a model's config."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.registry.build import PluginChoice
from zoo.registry.options import declared_options
from zoo.registry.plugins import find_plugin, working_plugins
from zoo.targets.class_names import class_key
from zoo.targets.classification.target import Classification
from zoo.targets.settings import DEFAULT_KIND

# A stored kind names its package, unless it is built in, so that it can never become ambiguous.
_BUILT_IN = "medzoo/"


def new_target(choice: PluginChoice, column: str, calibration: bool = True, **flags: Any) -> Target:
    """A target that is not yet fitted.

    Args:
        choice: Its kind and options.
        column: What `--target` says.
        calibration: Whether to calibrate, for a kind that has this option.
        flags: Further options, which have recipe keys of their own.
    """
    entry = find_plugin(choice.name, "target")
    given = {name: value for name, value in flags.items() if value}
    if flag := min(given.keys() - declared_options(entry.load()).keys(), default=None):
        kinds = [one.name for one in working_plugins("target") if flag in one.load().model_fields]
        raise ZooError(
            f"--{flag} is for --target-kind {' or '.join(kinds)}, and the kind is {entry.name}."
        )
    options = (choice.model_extra or {}) | given
    if "calibration" in declared_options(entry.load()):
        options.setdefault("calibration", calibration)
    target = entry.create(options)
    kind = entry.full_name.removeprefix(_BUILT_IN)
    return target.model_copy(update={"kind": kind}).reading(column)


def chosen_target(keys: Mapping[str, Any]) -> Target:
    """The `new_target` that the `keys` of a recipe, or of other settings, describe."""
    flags = {name: keys[name] for name in ("positive", "order", "time", "event", "censored")}
    return new_target(keys["target_kind"], keys["target"], keys.get("calibration", True), **flags)


def check_batch_size(target: Target, batch_size: int, unit: str) -> None:
    """Refuse a batch that is too small for the `target`'s loss. An example is called a `unit`."""
    if batch_size < target.min_batch:
        raise ZooError(
            f"This loss compares the {unit}s of a batch, and needs at least {target.min_batch}. "
            "Add --set train.batch_size=32."
        )


def _restore(stored: Any) -> Any:
    if not isinstance(stored, Mapping):
        return stored
    kind = str(stored.get("kind", DEFAULT_KIND))
    plugin = find_plugin(kind if "/" in kind else _BUILT_IN + kind, "target").load()
    return plugin.model_validate(stored)


StoredTarget = Annotated[SerializeAsAny[Target], BeforeValidator(_restore)]


def can_keep_head(target: Target, parents: Target) -> bool:
    """Whether each output of a network for the `parents` target means the same for `target`."""
    ours, theirs = (list(map(class_key, one.output_names)) for one in (target, parents))
    return target.asks_as(parents) and ours == theirs


def in_order_of(target: Target, parents: object) -> Target:
    """The newly fitted `target`, with its classes in the order of the `parents`, if it has those.

    The parent's head can then be kept, whatever its network. Grades keep their own order.
    """
    if not isinstance(target, Classification) or not isinstance(parents, Classification):
        return target
    if target.order or not target.asks_as(parents):
        return target
    theirs = list(map(class_key, parents.classes))
    classes = sorted(target.classes, key=lambda name: theirs.index(class_key(name)))
    return target.model_copy(update={"classes": tuple(classes)})

"""Making a target from a recipe's choice, or from a model's config."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from zoo.contracts.target import Target
from zoo.registry.build import PluginChoice
from zoo.registry.plugins import find_plugin

DEFAULT_KIND = "classification"
# A stored kind names its package, unless it is built in, so that it can never become ambiguous.
_BUILT_IN = "medzoo/"


def new_target(choice: PluginChoice, **flags: Any) -> Target:
    """A target that is not yet fitted. `flags` are options that have recipe keys of their own."""
    entry = find_plugin(choice.name, "target")
    given = {name: value for name, value in flags.items() if value is not None}
    target = entry.create((choice.model_extra or {}) | given)
    return target.model_copy(update={"kind": entry.full_name.removeprefix(_BUILT_IN)})


def _restore(stored: Any) -> Any:
    if not isinstance(stored, Mapping):
        return stored
    kind = str(stored.get("kind", DEFAULT_KIND))
    plugin = find_plugin(kind if "/" in kind else _BUILT_IN + kind, "target").load()
    return plugin.model_validate(stored)


StoredTarget = Annotated[SerializeAsAny[Target], BeforeValidator(_restore)]

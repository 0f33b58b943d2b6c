"""A plugin's options: the keyword-only arguments of its constructor."""

import inspect
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import create_model

from zoo.core.settings.schema import Schema


def declared_options(plugin: Any) -> dict[str, inspect.Parameter]:
    if hasattr(plugin, "model_fields"):  # a target, whose fields also hold what it learns
        fields, learned = inspect.signature(plugin).parameters, plugin.fitted + plugin.calibrated
        return {name: fields[name] for name in fields if name not in ("kind", *learned)}
    parameters = inspect.signature(plugin.__init__, eval_str=True).parameters.values()
    return {option.name: option for option in parameters if option.kind is option.KEYWORD_ONLY}


def resolve_options(plugin: type, options: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """Every option's value, converted to its annotated type."""
    return dict(_options_schema(plugin).parse(options, origin))


@lru_cache(maxsize=256)
def _options_schema(plugin: type) -> type[Schema]:
    """Remembered, because making it takes longer than building a small network."""
    fields: dict[str, Any] = {
        name: (_annotation(option), ... if option.default is option.empty else option.default)
        for name, option in declared_options(plugin).items()
    }
    return create_model("Options", __base__=Schema, **fields)


def _annotation(option: inspect.Parameter) -> Any:
    if option.annotation is not option.empty:
        return option.annotation
    # Recipes hand over text, so an option with no annotation takes its default's type.
    return Any if option.default in (option.empty, None) else type(option.default)

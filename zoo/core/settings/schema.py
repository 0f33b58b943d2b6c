"""Strict settings: checking them, merging them and saying how two of them differ."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from zoo.core.errors import UnknownKeyError, ZooError, suggest
from zoo.core.setting_faults import describe_faults

FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class Schema(BaseModel):
    """Settings that cannot change, and that reject a key they do not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, values: object, origin: object) -> Self:
        """Check `values`; a fault is a ZooError that names `origin` and the key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = error.errors()
            described = describe_faults(faults, values, lambda key: suggest(key, cls._keys()))
            message = f"{origin}: {described}"
            if any(fault["type"] == "extra_forbidden" for fault in faults):
                raise UnknownKeyError(message) from None
            raise ZooError(message) from None

    @classmethod
    def _keys(cls) -> list[str]:
        keys = list(cls.model_fields)
        for name, field in cls.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Schema):
                keys += [f"{name}.{inner}" for inner in field.annotation._keys()]
        return keys


def check_format_version(stored: object, supported: int, origin: object) -> None:
    """Refuse a file from a later release, before its unknown keys cause a more confusing error."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise ZooError(f"{origin} was not written by zoo: it has no format_version.")
    if version > supported:
        raise ZooError(
            f"{origin} has format version {version}, and this release reads up to {supported}. "
            "Upgrade medzoo."
        )


def as_list(value: Any) -> Any:
    """Wrap a single value in a list. A list or a tuple is returned as it is."""
    return value if isinstance(value, list | tuple) else [value]


def comma_list(value: Any) -> Any:
    """Split a flag's `a, b` into a list. Anything but text is returned as it is."""
    if not isinstance(value, str):
        return value
    return [part.strip() for part in value.split(",") if part.strip()]


Names = Annotated[tuple[str, ...], BeforeValidator(comma_list)]  # a list, or a flag's `a,b`


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` updated with `changes`, merging nested sections key by key."""
    merged = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_sections else value
    return merged


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
            value = dict(enumerate(value))
        flat.update(flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value})
    return flat


def leaves(values: Any) -> Iterator[Any]:
    """Each single value in `values`, however deep in sections, lists and sets it lies."""
    if isinstance(values, Mapping | list | tuple | set):
        for value in values.values() if isinstance(values, Mapping) else values:
            yield from leaves(value)
    else:
        yield values


def map_leaves(change: Callable[[Any], Any], values: Any) -> Any:
    """A copy of `values` with each single value changed, at any depth. Tuples become lists."""
    if isinstance(values, Mapping):
        return {key: map_leaves(change, value) for key, value in values.items()}
    if isinstance(values, list | tuple):
        return [map_leaves(change, value) for value in values]
    return change(values)


def differences(first: Mapping[str, Any], second: Mapping[str, Any], names: tuple[str, str]) -> str:
    """Describe each setting that differs on an indented line. The text is empty if none differs."""
    first, second = flatten(first), flatten(second)
    return "\n".join(
        f"  {key}: {first.get(key)} {names[0]}, {second.get(key)} {names[1]}"
        for key in first | second
        if first.get(key) != second.get(key)
    )

"""How a setting says that it is also a flag, so that it is written only once.

A field that is annotated with `Flag` becomes a flag of each command that takes its class. The
flag's name, type and default are the field's. `zoo --help` imports every such class, so their
modules import nothing heavy.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic.fields import FieldInfo

from zoo.core.settings.schema import Schema, flatten


@dataclass(frozen=True)
class Flag:
    """Marks a field as a flag: `folds: Annotated[int, Flag("Cross-validate by patient.")]`.

    Attributes:
        help: What `--help` says of it. The field's default is added to that.
        metavar: What `--help` calls its value, such as "COLUMN".
        spelling: The flag, if it is not the field's name with hyphens.
        takes: The type that is typed, if the field's does not tell. A list may be repeated.
    """

    help: str
    metavar: str | None = None
    spelling: str | None = None
    takes: Any = None


@dataclass(frozen=True)
class InnerFlags:
    """Marks a section, of whose own flags these `names` stand beside the others."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class FlaggedField:
    """A setting that has a flag. It lies at the top of its settings, or in a `section`."""

    name: str
    field: FieldInfo
    flag: Flag
    section: str | None = None

    @property
    def key(self) -> str:
        return f"{self.section}.{self.name}" if self.section else self.name

    @property
    def spelling(self) -> str:
        return self.flag.spelling or as_flag(self.name)


def as_flag(keyword: str) -> str:
    """The flag that goes with a Python `keyword`: `--top-k` for `top_k`."""
    return "--" + keyword.replace("_", "-")


def flagged_fields(schema: type[Schema]) -> Iterator[FlaggedField]:
    """The fields of `schema` that have flags."""
    for name, field in schema.model_fields.items():
        for mark in field.metadata:
            if isinstance(mark, Flag):
                yield FlaggedField(name, field, mark)
            elif isinstance(mark, InnerFlags):
                for inner in flagged_fields(type(field.default)):
                    if inner.name in mark.names:
                        yield FlaggedField(inner.name, inner.field, inner.flag, section=name)


def names_in_messages(schema: type[Schema], given: Mapping[str, Any]) -> dict[str, str]:
    """What to call each key of `schema`: its flag if that was `given`, and otherwise the key."""
    names, given_keys = {key: f"'{key}'" for key in schema.model_fields}, flatten(given)
    for flagged in flagged_fields(schema):
        if flagged.key in given_keys:
            names[flagged.section or flagged.name] = flagged.spelling
    return names

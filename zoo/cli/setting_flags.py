"""Making a command's flags from the fields of settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from typer import Option

from zoo.core.settings.flags import FlaggedField, flagged_fields
from zoo.core.settings.schema import Schema

Command = Callable[..., None]


@dataclass(frozen=True)
class SettingFlag:
    """A setting's flag, as one command shows it.

    Attributes:
        setting: The field.
        default: What the help says of its default, if anything.
        panel: The title of its group in the help.
        audience: A sentence on the families that take it, where that title does not say.
    """

    setting: FlaggedField
    default: str
    panel: str | None
    audience: str = ""

    def parameter(self) -> Parameter:
        """The flag as Typer reads it. It has no default of its own, as it overrides a file."""
        setting, spelling = self.setting, self.setting.spelling
        kind = setting.flag.takes or _typed_as(setting.field.annotation)
        if setting.field.default is True:
            spelling = f"{spelling}/--no-{spelling.removeprefix('--')}"
        text = setting.flag.help
        if self.default:
            text += f" Default: {self.default}."
        if self.audience:
            text += f" {self.audience}"
        option = Option(
            spelling, help=text, metavar=setting.flag.metavar, rich_help_panel=self.panel
        )
        if kind is bool and setting.field.default is not True:
            annotation, default = Annotated[bool, option], False
        else:
            annotation, default = _optional(kind, option), None
        return Parameter(
            setting.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )


def _optional(kind: Any, option: Any) -> Any:
    return Annotated[kind | None, option]


def flags_of(schema: type[Schema], *names: str, panel: str | None = None) -> list[SettingFlag]:
    """The flags of `schema` or, with `names`, those of these fields."""
    fields = {setting.name: setting for setting in flagged_fields(schema)}
    return [
        SettingFlag(fields[name], _shown_default(fields[name]), panel) for name in names or fields
    ]


def flags_by_family(
    schemas: Mapping[str, type[Schema]], leading: Sequence[str] = ()
) -> list[SettingFlag]:
    """The flags of several families: those for all, and then one group for each family.

    A flag that only some share stands under the first of them, and names the others.

    Args:
        schemas: Each family's settings, by what its models are called.
        leading: The keys that a newcomer needs, which come first in a group of their own.
    """
    takers: dict[str, dict[str, FlaggedField]] = {}
    for models, schema in schemas.items():
        for setting in flagged_fields(schema):
            takers.setdefault(setting.key, {})[models] = setting

    def flag(key: str) -> SettingFlag:
        families = takers[key]
        first, *others = families
        is_for_all = len(families) == len(schemas)
        if key in leading:
            panel, audience = "Start here", "" if is_for_all else f"For {_with_and([*families])}."
        elif is_for_all:
            panel, audience = "For any model", ""
        else:
            panel, audience = f"For {first}", f"Also for {_with_and(others)}." if others else ""
        return SettingFlag(families[first], _default_by_family(families), panel, audience)

    # The keys were gathered one family after another, and the sort keeps that order.
    rest = [key for key in takers if key not in leading]
    rest.sort(key=lambda key: len(takers[key]) < len(schemas))
    return [flag(key) for key in (*leading, *rest)]


def with_flags(*groups: Sequence[SettingFlag]) -> Callable[[Command], Command]:
    """Give a command these flags after its own. It gets those that were typed as keywords."""
    flags = [flag for group in groups for flag in group]
    added = {flag.setting.name: flag.parameter() for flag in flags}

    def decorate(command: Command) -> Command:
        @wraps(command, assigned=("__name__", "__doc__"))
        def run(**values: Any) -> None:
            settings: dict[str, Any] = {}
            for setting in (flag.setting for flag in flags):
                value = values.pop(setting.name)
                if value in (added[setting.name].default, []):
                    continue
                section = settings.setdefault(setting.section, {}) if setting.section else settings
                section[setting.name] = value
            command(**values, **settings)

        own = [
            parameter
            for parameter in signature(command).parameters.values()
            if parameter.kind is not Parameter.VAR_KEYWORD and parameter.name not in added
        ]
        parameters = [*own, *added.values()]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _typed_as(annotation: Any) -> Any:
    """The type that the command line checks. All else is text, which the settings convert."""
    kinds = list(_alternatives(annotation))
    if len(kinds) == 1 and (kinds[0] in (bool, int, float) or get_origin(kinds[0]) is Literal):
        return kinds[0]
    return Path if Path in kinds else str


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The types that a field may have, other than None."""
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif annotation is not NoneType:
        yield annotation


def _shown_default(setting: FlaggedField) -> str:
    default = setting.field.default
    if isinstance(default, Schema):
        return getattr(default, "name", "")  # a plugin goes by its name
    if isinstance(default, tuple):
        return ", ".join(map(str, default))
    if default is None or default is False or setting.field.is_required():
        return ""
    return "on" if default is True else str(default)


def _default_by_family(families: Mapping[str, FlaggedField]) -> str:
    users: dict[str, list[str]] = {}
    for models, setting in families.items():
        users.setdefault(_shown_default(setting), []).append(models)
    if len(users) == 1:
        return next(iter(users))
    return "; ".join(f"{value} for {_with_and(models)}" for value, models in users.items() if value)


def _with_and(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last

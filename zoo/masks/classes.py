"""The classes of a mask, and how a user spells them: `1,2`, `artery=red,vein=blue` or `1+2`."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from zoo.core.settings.schema import Schema, as_list, comma_list

ANY = "any"  # stands for every value but the background's
COLOURS = {
    "red": "#ff0000",
    "blue": "#0000ff",
    "green": "#00ff00",
    "yellow": "#ffff00",
    "cyan": "#00ffff",
    "magenta": "#ff00ff",
    "white": "#ffffff",
}
MOST_CLASSES = 32
_NAME = r"[\w+-]{1,40}"  # a class's name is also that of a folder and of columns

Value = int | str  # a class number, `ANY`, or a colour as #rrggbb


class MaskClass(Schema):
    """One class of a mask.

    Attributes:
        name: What tables and pictures call it.
        values: The numbers or the colours that mark it in a reference.
        number: Its palette index in the masks that zoo writes.
        colour: Its colour in those masks, as #rrggbb.
    """

    name: str = Field(pattern=f"^{_NAME}$")
    values: tuple[Value, ...]
    number: int = Field(ge=1, le=255)
    colour: str = Field(pattern="^#[0-9a-f]{6}$")


def parse_value(text: str) -> Value:
    """The number, colour or `ANY` that `text` spells. A ValueError says if it is none of them."""
    word = text.strip().casefold()
    if re.fullmatch(r"-?\d+", word):
        return int(word)
    if word in COLOURS or word == ANY or re.fullmatch("#[0-9a-f]{6}", word):
        return COLOURS.get(word, word)
    raise ValueError(
        f"'{text}' is neither a class number nor a colour, such as 2, red or #ff8000. To name a "
        "class, write NAME=VALUE"
    )


def spell_value(value: Value) -> str:
    """The shortest text that `parse_value` reads as `value`."""
    return next((name for name, colour in COLOURS.items() if colour == value), str(value))


def is_colour(value: Value) -> bool:
    return isinstance(value, str) and value != ANY


def parse_classes(spellings: Sequence[str]) -> list[MaskClass]:
    """The class that each of the `spellings` stands for.

    A class keeps its own number or colour, so that a mask written with them matches a reference.
    """
    named = [_name_and_values(spelling) for spelling in spellings]
    _check_distinct(named)
    firsts = [values[0] for _, values in named]
    own_numbers = [value for value in firsts if isinstance(value, int) and 0 < value < 256]
    own_colours = [str(value) for value in firsts if is_colour(value) and value != "#000000"]
    numbers = own_numbers if len(own_numbers) == len(named) else range(1, len(named) + 1)
    colours = own_colours if len(own_colours) == len(named) else _usual_colours(len(named))
    return [
        MaskClass(name=name, values=values, number=number, colour=colour)
        for (name, values), number, colour in zip(named, numbers, colours, strict=True)
    ]


def _name_and_values(spelling: str) -> tuple[str, tuple[Value, ...]]:
    name, _, listed = spelling.rpartition("=")
    values = tuple(dict.fromkeys(map(parse_value, listed.split("+"))))
    name = name.strip() or "+".join(spell_value(value).lstrip("#") for value in values)[:40]
    if not re.fullmatch(_NAME, name):
        raise ValueError(f"'{name}' cannot name a class. Use up to 40 letters, digits, _ and -")
    return name, values


def _check_distinct(named: Sequence[tuple[str, tuple[Value, ...]]]) -> None:
    names = [name.casefold() for name, _ in named]
    values = [value for _, own in named for value in own]
    if len(named) > MOST_CLASSES:
        raise ValueError(f"{len(named)} classes are listed, and the most is {MOST_CLASSES}")
    if ANY in values and len(values) > 1:
        raise ValueError(f"'{ANY}' takes every value, so it stands alone")
    if twice := [value for value in values if values.count(value) > 1]:
        raise ValueError(
            f"{spell_value(twice[0])} is in two classes, and a pixel has only one. To leave such "
            "pixels out, give their value to --ignore-class"
        )
    if len(set(names)) < len(names):
        raise ValueError("two classes have one name. To join values, write NAME=1+2")
    if len(set(map(is_colour, values))) > 1:
        raise ValueError("give all the classes as numbers, or all as colours")


def _usual_colours(count: int) -> list[str]:
    """The named colours, and then others that lie far apart."""
    others = (f"#{step * 0x9E3779 % 0x1000000 | 0x202040:06x}" for step in range(1, count))
    return [*COLOURS.values(), *others][:count]


def as_texts(given: Any) -> Any:
    """A flag's `a,b`, a list, one number, or a mapping from names to values, as a list of texts."""
    if isinstance(given, Mapping):
        return [f"{name}={'+'.join(as_texts(values))}" for name, values in given.items()]
    return [str(part) for part in as_list(comma_list(given))]


def _checked_classes(spellings: tuple[str, ...]) -> tuple[str, ...]:
    parse_classes(spellings)
    return spellings


def _checked_values(spellings: tuple[str, ...]) -> tuple[str, ...]:
    if ANY in map(parse_value, spellings):
        raise ValueError(f"'{ANY}' would leave nothing. List the numbers or the colours")
    return spellings


_Texts = Annotated[tuple[str, ...], BeforeValidator(as_texts)]
ClassSpellings = Annotated[_Texts, AfterValidator(_checked_classes)]  # for `parse_classes`
ClassValues = Annotated[_Texts, AfterValidator(_checked_values)]  # each for `parse_value`

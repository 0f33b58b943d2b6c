"""The `search` and `tune` sections of a recipe."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import yaml
from pydantic import PositiveFloat, PositiveInt, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.core.settings.flags import Flag
from zoo.core.settings.recipes import nest, parse_yaml
from zoo.core.settings.schema import Schema, flatten

_RANGES: dict[str, Any] = {
    "uniform": tuple[float, float],
    "log": tuple[float, float],
    "int": tuple[int, int],
}
_FORMS = "a list of choices, or one of {uniform: [0, 0.5]}, {log: [1e-5, 1e-3]} and {int: [4, 16]}"


class TuneSettings(Schema):
    sampler: Literal["tpe", "random"] = "tpe"
    scheduler: Literal["asha", "none"] = "asha"
    grace_epochs: PositiveInt = 2  # ASHA keeps the best third at 1, 3, 9... times this many epochs
    default_first: bool = True  # each method's default recipe is tried first, and never stopped
    auto_folds: bool = True  # a small cohort is judged on several folds, unless `folds` is given
    average: Annotated[PositiveInt, Flag("The most trials that a slide model averages.")] = 3
    # The budget. It is kept so that a stored search repeats, and may change when one resumes.
    trials: PositiveInt | None = None
    minutes: PositiveFloat | None = None


@dataclass(frozen=True)
class Dimension:
    key: str
    kind: Literal["choice", "uniform", "log", "int"]
    values: tuple[Any, ...]  # the choices, or both ends

    @property
    def section(self) -> str:
        """The top-level key of the recipe in which the dimension lies."""
        return self.key.partition(".")[0]

    def check_is_choice(self, origin: str) -> None:
        if self.kind != "choice":
            raise ZooError(f"{origin} must search '{self.key}' by a list of choices, not a range.")

    def holds(self, value: Any) -> bool:
        """Whether the search could propose `value`. A default may lie outside the dimension."""
        if self.kind == "choice":
            return value in self.values
        return isinstance(value, int | float) and self.values[0] <= value <= self.values[1]

    @property
    def written(self) -> Any:
        """The dimension in the form in which a recipe writes it."""
        return list(self.values) if self.kind == "choice" else {self.kind: list(self.values)}

    @property
    def samples(self) -> tuple[Any, ...]:
        """Representative values: every choice, or a range's two ends and a value between them."""
        if self.kind == "choice":
            return self.values
        low, high = self.values
        return low, high, low + (1 if self.kind == "int" else (high - low) / math.pi)


# Maps the name of each method that may be tried to the dimensions that are searched for it.
Space = Mapping[str, list[Dimension]]


def parse_dimensions(section: Any, origin: str) -> dict[str, Dimension]:
    """Parse a `search` section into dimensions by dotted key. Its keys may be dotted or nested."""
    if not isinstance(section, Mapping):
        raise ZooError(f"{origin}: 'search' must hold lines such as train.lr: [1e-4, 3e-4].")
    # A round trip through YAML makes values from Python and from a file equal, so either resumes.
    section = parse_yaml(yaml.safe_dump(to_jsonable_python(section), sort_keys=False), origin)
    return {dimension.key: dimension for dimension in _dimensions(section, "", origin)}


def take_search(
    values: dict[str, Any], overrides: Mapping[str, Any], origin: str
) -> dict[str, Dimension]:
    """Take the `search` section out of a recipe's values, less the keys that flags have set."""
    found = parse_dimensions(values.pop("search", None) or {}, origin)
    given = {key for layer in nest(overrides) for key in flatten(layer)}
    for key in found.keys() & given:
        if not any(f"search.{key}" in flag for flag in given):
            log.info("'%s' is given, so it is not searched.", key)
            del found[key]
    return found


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _dimensions(section: Mapping[str, Any], prefix: str, origin: str) -> Iterator[Dimension]:
    for name, value in section.items():
        key = prefix + name
        fault = f"{origin}: the search for '{key}' cannot be {value_text(value)}."
        if isinstance(value, list) and value:
            yield Dimension(key, "choice", tuple(value))
        elif not (isinstance(value, Mapping) and value):
            raise ZooError(f"{fault} Write {_FORMS}.")
        elif len(value) == 1 and (kind := next(iter(value))) in _RANGES:
            yield Dimension(key, kind, _ends(kind, value[kind], fault))
        else:
            yield from _dimensions(value, f"{key}.", origin)


def _ends(kind: str, ends: Any, fault: str) -> tuple[float, float]:
    try:
        low, high = TypeAdapter(_RANGES[kind]).validate_python(ends)
    except ValidationError:
        raise ZooError(f"{fault} Write {_FORMS}.") from None
    if not (0 if kind == "log" else -float("inf")) < low < high < float("inf"):
        raise ZooError(f"{fault} The lower end comes first, and for log it is above 0.")
    return low, high

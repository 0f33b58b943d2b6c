"""Recipes as YAML: finding, reading and writing them, and their dotted keys."""

import os
import re
from collections.abc import Hashable, Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar

import yaml

from zoo.core import limits
from zoo.core.errors import ZooError, suggest
from zoo.core.files import PathLike, read_text, without_fence, write_text
from zoo.core.settings.schema import merge

Values = dict[str, Any]
_PACKAGED = Path(__file__).parents[2] / "recipes"
# A line's indentation and its key, with the space that follows.
_LEAD = re.compile(r"^[ \xa0]*(?:-[ \xa0]+)*(?:\w[\w ./-]*:[ \xa0]+)?", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    """Leaves every value but null as text, for the schema to convert.

    YAML's own guesses turn the class `yes` into True, `010` into 8, and leave `1e-4` as text.
    """

    yaml_implicit_resolvers: ClassVar[dict] = {  # type: ignore[misc]
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else key
            if name in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(name)
        return super().construct_mapping(node, deep)


class _PlainDumper(yaml.SafeDumper):
    """Quotes only what `_Loader` would misread."""

    yaml_implicit_resolvers: ClassVar[dict] = _Loader.yaml_implicit_resolvers  # type: ignore[misc]

    def represent_data(self, data: Any) -> yaml.Node:
        is_number = isinstance(data, int | float)
        return super().represent_data(str(data).lower() if is_number else data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def parse_yaml(text: str, origin: object) -> Any:
    try:
        _check_size(text, origin)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        remedy = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise ZooError(f"{origin}{line}: not valid YAML: {error.problem}.{remedy}") from None
    except yaml.YAMLError as error:
        raise ZooError(f"{origin} is not YAML text. Save it again as UTF-8.") from error


def _check_size(text: str, origin: object) -> None:
    """Before anything is built: a few lines of aliases can stand for billions of values."""
    values, anchored = 0, {}
    unclosed: list[tuple[str | None, int]] = []  # each one's anchor, and the values before it
    deepest = [0]  # the nesting reached inside the document, and inside each of those
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = (0, limits.YAML_DEPTH.most)  # if it holds itself, no end
            unclosed.append((event.anchor, values))
            deepest.append(len(unclosed))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), reached = unclosed.pop(), deepest.pop()
            anchored[anchor] = (values - before, reached - len(unclosed))
            deepest[-1] = max(deepest[-1], reached)
        elif isinstance(event, yaml.AliasEvent):
            count, depth = anchored.get(event.anchor, (1, 0))
            values, deepest[-1] = values + count, max(deepest[-1], len(unclosed) + depth)
        else:
            values += isinstance(event, yaml.ScalarEvent)
        limits.YAML_DEPTH.check(deepest[-1], origin)
        limits.YAML_VALUES.check(values, origin)


def read_yaml(path: Path) -> dict[str, Any]:
    # Text copied from a web page may come with a fence around it, and with no-break spaces.
    text = without_fence(read_text(path, limits.YAML_BYTES))
    values = parse_yaml(_LEAD.sub(lambda lead: lead[0].replace("\xa0", " "), text), path) or {}
    if not isinstance(values, dict):
        raise ZooError(f"{path} must hold 'key: value' lines.")
    return values


def as_yaml(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(values), sort_keys=False, allow_unicode=True)


def as_plain_yaml(values: Mapping[str, Any]) -> str:
    """As `as_yaml`, for values that were read as text: `4` gets no quotes."""
    return yaml.dump(dict(values), Dumper=_PlainDumper, sort_keys=False, allow_unicode=True)


def as_read_back(values: Mapping[str, Any], origin: object) -> Values:
    """The `values` as they would be read from a file, which gives all but null as text."""
    spelled: Values = parse_yaml(as_yaml(values), origin)
    return spelled


def write_yaml(path: Path, values: Mapping[str, Any]) -> None:
    write_text(path, as_yaml(values))


def packaged_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_PACKAGED.glob("*.yaml"))}


def packaged_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_PACKAGED.glob("suites/*.yaml"))}


def find_recipe(recipe: PathLike) -> Path:
    """The file of a recipe given by its path or its packaged name."""
    return _file_or_packaged(recipe, packaged_recipes(), "recipe")


def find_suite(suite: PathLike) -> Path:
    """The file of a suite given by its path or its packaged name."""
    return _file_or_packaged(suite, packaged_suites(), "suite")


def _file_or_packaged(given: PathLike, packaged: Mapping[str, Path], kind: str) -> Path:
    if (path := Path(os.path.expanduser(given))).is_file():  # noqa: PTH111 (it never raises)
        return path
    if str(given) not in packaged:
        hint = suggest(str(given), packaged)
        raise ZooError(f"'{given}' is neither a file nor a packaged {kind}. {hint}")
    return packaged[str(given)]


def is_address(value: Any) -> bool:
    """Whether it names something on the Hub. A `Path` keeps only one of the slashes of `hf://`."""
    return isinstance(value, str | Path) and Path(value).as_posix().startswith("hf:/")


def located(value: Any, folder: Path) -> Any:
    if is_address(value):
        return value
    if isinstance(value, list):
        return [located(item, folder) for item in value]
    return folder / Path(value).expanduser() if isinstance(value, str) else value


def parse_assignments(assignments: Iterable[str] | None) -> dict[str, Any]:
    """Turn `train.lr=1e-4` into {"train.lr": "1e-4"}."""
    parsed = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        if not equals:
            raise ZooError(f"{assignment}: write it as KEY=VALUE, such as train.lr=1e-4.")
        if key.strip() in parsed:
            raise ZooError(f"{key.strip()} is set twice. Set it once.")
        # Only lists, sections and null are YAML, so that `*_test` or `a: b` stays as typed.
        structured = value.startswith(("[", "{")) or value == "null"
        parsed[key.strip()] = parse_yaml(value, f"--set {assignment}") if structured else value
    return parsed


def nest(dotted: Mapping[str, Any]) -> Iterable[dict[str, Any]]:
    """Turn each {"train.lr": 1e-4} into {"train": {"lr": 1e-4}}."""
    for key, value in dotted.items():
        limits.YAML_DEPTH.check(key.count(".") + 1, f"The setting '{key[:30]}...'")
        for part in reversed(key.split(".")):
            value = {part: value}
        yield value


def with_dotted(values: Mapping[str, Any], dotted: Mapping[str, Any]) -> Values:
    """A copy of `values` with each of the `dotted` keys set in its section."""
    return reduce(merge, nest(dotted), dict(values))

"""A suite as its YAML file has it: tasks, methods, seeds, trials and shares."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from zoo.core import limits
from zoo.core.errors import ZooError, suggest
from zoo.core.files import PathLike
from zoo.core.settings.recipes import Values, find_suite, packaged_suites, read_yaml, with_dotted
from zoo.core.settings.schema import Names, Schema, as_list, comma_list
from zoo.engine.search.space import value_text
from zoo.migrations.results import SUITE
from zoo.runs.recipe import OWN_SECTIONS


def _not_a_list(seeds: Any) -> Any:
    if isinstance(seeds, list | tuple):
        raise ValueError(f"It is how many seeds to train, such as {len(seeds) or 3}")
    return seeds


_Listed = BeforeValidator(lambda given: as_list(comma_list(given)))
_Share = Annotated[float, Field(gt=0, le=1)]


class Method(Schema, extra="allow"):
    """A row of the table.

    With a `name`, its other keys are that plugin's options, or its own `train` and `search`.
    Without one, they are keys of the recipe.

    Attributes:
        name: An aggregator, objective, encoder, segmenter or loss.
        label: What the table calls it. By default, its name and options.
        tasks: The only tasks on which it runs. By default, all.
        seed: The first of its training seeds. The split keeps the task's seed.
    """

    name: str | None = None
    label: str | None = None
    tasks: Names = ()
    seed: NonNegativeInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, values: Any) -> Any:
        return {"name": values} if isinstance(values, str) else values

    @property
    def title(self) -> str:
        given = dict(self.model_extra or {}) | self.model_dump(include={"seed"}, exclude_none=True)
        words = [f"{k}={_as_typed(given[k])}" for k in given if not _is_own_section(k)]
        return " ".join((self.label or " ".join([self.name or "", *words])).split())

    def recipe_keys(self, plugin_key: str | None) -> Values:
        """What it lays over a task's recipe, in which its plugin goes under `plugin_key`."""
        given = dict(self.model_extra or {})
        if plugin_key is None:
            return given
        own = {key: given.pop(key) for key in list(given) if _is_own_section(key)}
        return {plugin_key: {"name": self.name, **given}, **own}


class Suite(Schema):
    """What `zoo benchmark` runs. The manual's page on benchmarks describes each key."""

    format_version: int | None = Field(default=None, ge=1, le=SUITE.version)
    data: Path = Path()
    tasks: dict[str, Values | str | None]
    methods: Annotated[tuple[Method, ...], _Listed, Field(min_length=1)]
    reference: str | None = None
    seeds: Annotated[PositiveInt, BeforeValidator(_not_a_list)] = 3
    trials: PositiveInt | None = None
    fractions: Annotated[tuple[_Share, ...], _Listed, Field(min_length=1)] = (1.0,)
    figures: Names = ()
    # These two are written by zoo, so that a reader knows whether a repeat is exact.
    versions: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    hashes: dict[str, str] | None = None

    @classmethod
    def read(
        cls, source: PathLike | Values, overrides: Mapping[str, Any], data: PathLike | None
    ) -> Self:
        """The suite in a file, a packaged one or a dict, with `overrides` by dotted key.

        Its `data` becomes the whole path of the folder at which its other paths start.
        """
        file = None if isinstance(source, Mapping) else find_suite(source)
        values = dict(source) if isinstance(source, Mapping) else read_yaml(find_suite(source))
        if isinstance(tasks := values.get("tasks"), Mapping):  # so that a key can be laid over one
            values["tasks"] = {
                name: {"recipe": str(task)} if isinstance(task, str | Path) else task
                for name, task in tasks.items()
            }
        origin = f"The suite {source}" if file else "The suite"
        suite = cls.parse(with_dotted(values, overrides), origin)
        is_users = file is not None and file not in packaged_suites().values()
        folder = (file.parent if file and is_users else Path()) / suite.data.expanduser()
        changes = {
            "data": Path(data or folder).expanduser().resolve(),
            "tasks": {name: task for name, task in suite.tasks.items() if task is not None},
            "fractions": tuple(sorted(set(suite.fractions), reverse=True)),
            "reference": suite.reference or suite.methods[0].title,
        }
        named = set(suite.tasks)
        suite = suite.model_copy(update=changes)
        suite._check(origin, named)
        return suite

    def methods_of(self, task: str) -> list[Method]:
        return [method for method in self.methods if not method.tasks or task in method.tasks]

    def _check(self, origin: str, named_tasks: set[str]) -> None:
        if not self.tasks:
            raise ZooError(f"{origin} has no task.")
        titles = [method.title for method in self.methods]
        if not all(name.strip() for name in (*titles, *self.tasks)):
            raise ZooError(
                f"{origin} has a method or a task with no name. Give it one, or a label."
            )
        for kind, names in (("method", titles), ("task", list(self.tasks))):
            [(name, uses)] = Counter(map(_folded, names)).most_common(1)
            if uses > 1:
                raise ZooError(
                    f"{origin} has the {kind} '{name}' twice, if letter case is ignored. "
                    "Give each its own label."
                )
        if self.reference not in titles:
            hint = suggest(str(self.reference), titles)
            raise ZooError(f"{origin}: the reference '{self.reference}' is not a method. {hint}")
        for method in self.methods:
            for task in set(method.tasks) - named_tasks:
                hint = suggest(task, named_tasks)
                raise ZooError(
                    f"{origin}: '{task}', in the tasks of {method.title}, is not a task. {hint}"
                )
        for task in self.tasks:
            if not self.methods_of(task):
                raise ZooError(f"{origin} has no method for the task '{task}'.")
        rows = sum(len(self.methods_of(task)) for task in self.tasks) * len(self.fractions)
        limits.SUITE_TRAININGS.check(rows * (self.seeds + (self.trials or 0)), origin)


def _folded(name: str) -> str:
    """What a system that ignores letter case makes of a folder's `name`."""
    return unicodedata.normalize("NFC", name).casefold()


def _as_typed(value: Any) -> str:
    """An option as its author wrote it. A file's numbers are read as text, but need no quotes."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_typed, value))}]"
    return value_text(value)


def _is_own_section(key: str) -> bool:
    return key.partition(".")[0] in OWN_SECTIONS

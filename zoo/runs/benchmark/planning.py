"""From a suite to its entries. Every mistake in it shows here, before anything is trained."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from zoo.cluster.compute import Compute
from zoo.core.errors import UnknownKeyError, ZooError, listing, suggest
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.core.settings.recipes import Values, packaged_recipes
from zoo.core.settings.schema import map_leaves
from zoo.engine.settings import TrainSettings
from zoo.registry.build import find_choice
from zoo.registry.plugins import list_plugins
from zoo.runs.benchmark.entry import Entry, count_test_patients, named_splits
from zoo.runs.benchmark.folders import Home, open_entry
from zoo.runs.benchmark.results.standings import named_figure
from zoo.runs.benchmark.suite import Method, Suite
from zoo.runs.benchmark.trials import draw_trials
from zoo.runs.draft import SEARCH_SECTIONS, Draft
from zoo.runs.experiment import Experiment
from zoo.runs.family import Family
from zoo.runs.recipe import Recipe
from zoo.runs.training.plugin_code import read_code
from zoo.runs.tuning.search_plan import plan_search

ReadDraft = Callable[[PathLike | None, Mapping[str, Any]], tuple[Family, Draft]]


@dataclass(frozen=True)
class PlannedMethod:
    """A method on one task.

    Attributes:
        method: As the suite gives it.
        recipes: Its recipe, or that of each trial.
        prepared: The recipes for which the data are read.
        trials: The searched values of each trial.
        identity: The values on which its results depend, whatever the number of trials.
    """

    method: Method
    recipes: Sequence[Recipe]
    prepared: Sequence[Recipe]
    trials: Sequence[Values]
    identity: Values


@dataclass(frozen=True)
class PlannedTask:
    name: str
    family: Family
    draft: Draft
    methods: Sequence[PlannedMethod]


def plan_tasks(suite: Suite, read_draft: ReadDraft) -> list[PlannedTask]:
    """Check every recipe of the `suite`. No data are read."""
    tasks = []
    for name, given in suite.tasks.items():
        with _naming(f"The task '{name}'"):
            family, draft = _read_task(given, suite.data, read_draft)
        methods: list[PlannedMethod] = []
        for method in suite.methods_of(name):
            subject = f"The method '{method.title}' on the task '{name}'"
            with _naming(subject), _pointing_to_train(method):
                planned = _plan_method(method, draft, suite)
                _check_is_new(planned, methods)
            methods.append(planned)
        tasks.append(PlannedTask(name, family, draft, methods))
    return tasks


def open_entries(
    tasks: Sequence[PlannedTask], suite: Suite, home: Home, compute: Compute
) -> list[Entry]:
    """Read the `tasks`' data, and make each entry's folder ready to train or to resume."""
    data = []
    for task in tasks:
        with _naming(f"The task '{task.name}'"):
            data.append(_read_data(task, home, compute, is_search=suite.trials is not None))
    if suite.figures:
        _check_figures(suite.figures, tasks, data)
    return [
        entry
        for task, experiments in zip(tasks, data, strict=True)
        for entry in _open_task(task, experiments, suite, home)
    ]


def _check_figures(
    figures: Sequence[str], tasks: Sequence[PlannedTask], data: Sequence[Sequence[Experiment]]
) -> None:
    """Refuse the `figures` that no test can give, if every family knows what its tests give."""
    known = []
    for task, experiments in zip(tasks, data, strict=True):
        for planned, experiment in zip(task.methods, experiments, strict=True):
            if (titles := experiment.figure_titles(planned.recipes[0])) is None:
                return
            known.append(titles)
    for figure in figures:
        if not any(named_figure(figure, titles) for titles in known):
            hint = suggest(figure, {name for titles in known for name in titles})
            raise ZooError(f"No task has the figure '{figure}', which is in 'figures'. {hint}")


def _open_task(
    task: PlannedTask, experiments: Sequence[Experiment], suite: Suite, home: Home
) -> list[Entry]:
    entries, titles = [], [planned.method.title for planned in task.methods]
    with _naming(f"The task '{task.name}'"):
        shares: dict[tuple[int, float], Experiment] = {}
        for planned, whole in zip(task.methods, experiments, strict=True):
            method, seed = planned.method, planned.prepared[0].seed
            changes = {"seeds": suite.seeds, "seed": seed if method.seed is None else method.seed}
            recipes = [recipe.model_copy(update=changes) for recipe in planned.recipes]
            code = read_code(planned.prepared)
            for share in suite.fractions:
                if (id(whole), share) not in shares:
                    shares[id(whole), share] = whole.with_share(share, seed) if share < 1 else whole
                folder = home.entry_folder(task.name, method.title, share)
                data = shares[id(whole), share]
                entry = Entry(task.name, method.title, share, data, recipes, folder, planned.trials)
                unused = home.unused_folders(task.name, titles, share)
                open_entry(entry, whole, planned.identity, code, home, unused)
                entries.append(entry)
    return entries


def _read_task(given: Any, folder: Path, read_draft: ReadDraft) -> tuple[Family, Draft]:
    values = deepcopy(given) if isinstance(given, dict) else {"recipe": given}
    file = values.pop("recipe", None)
    if file and ((folder / str(file)).is_file() or str(file) not in packaged_recipes()):
        file = folder / Path(str(file)).expanduser()
    values = _as_text(values)
    # Only the family knows which keys are paths, and finding it may need to read a table.
    with chdir(folder) if folder.is_dir() else nullcontext():
        family, _ = read_draft(file, values)
    family.recipe.locate(values, folder)
    return read_draft(file, values)


def _plan_method(method: Method, task: Draft, suite: Suite) -> PlannedMethod:
    _check_is_named(method, task.schema)
    keys = _as_text(
        method.recipe_keys(_plugin_key(method.name, task.schema) if method.name else None)
    )
    task.schema.locate(keys, suite.data)
    draft, *others = task.override(keys).by_method().values()
    if others:
        raise ZooError("It names several methods. List each on its own, under 'methods'.")
    if suite.trials is None:
        if any(section in draft.values for section in SEARCH_SECTIONS):
            log.warning("The search of %s is not used: the suite has no 'trials'.", method.title)
        recipe = draft.recipe()
        return PlannedMethod(method, [recipe], [recipe], (), recipe.resolved())
    plan = plan_search(replace(draft, values=dict(draft.values)), {})
    if len(plan.candidates) > 1:
        raise ZooError("Its search is among methods. List each on its own, under 'methods'.")
    [name], prepared, trials = plan.candidates, plan.prepared(), draw_trials(plan, suite.trials)
    recipes = [plan.recipe(name, values) for values in trials]
    return PlannedMethod(method, recipes, prepared, trials, plan.resolved())


def _plugin_key(name: str, schema: type[Recipe]) -> str:
    """The key of the recipe that takes the plugin `name`."""
    kinds = {key: kind for key, kind in schema.plugin_keys.items() if kind}
    for key, kind in kinds.items():
        with suppress(ZooError):
            find_choice(name, kind)
            return key
    known = _plugin_names(schema)
    what = " or ".join(dict.fromkeys(kinds.values())) or "method"
    raise ZooError(
        f"No {what} '{name}' is installed. {suggest(name, known)} If it is for other tasks, name "
        "those under its 'tasks'."
    )


def _plugin_names(schema: type[Recipe]) -> set[str]:
    """Those of every installed plugin that such a recipe can take."""
    kinds = filter(None, schema.plugin_keys.values())
    return {entry.name for kind in kinds for entry in list_plugins(kind)}


def _check_is_named(method: Method, schema: type[Recipe]) -> None:
    """Refuse `abmil: {gated: true}`, whose plugin would be taken for a misspelt key."""
    if method.name:
        return
    plugins = _plugin_names(schema)
    for key in method.model_extra or {}:
        if key in plugins and key not in schema.model_fields:
            raise ZooError(
                f"'{key}' is a method's name, and not a key. List each method with its options "
                f"beside its name, as in methods: [{{name: {key}, OPTION: VALUE}}]."
            )


def _check_is_new(planned: PlannedMethod, earlier: Sequence[PlannedMethod]) -> None:
    for other in earlier:
        if (other.identity, other.method.seed) == (planned.identity, planned.method.seed):
            raise ZooError(
                f"Its recipe is that of '{other.method.title}'. An encoder counts only where the "
                "task has slides or images. For a copy of a method, give it another 'seed'."
            )


def _read_data(
    task: PlannedTask, home: Home, compute: Compute, is_search: bool
) -> list[Experiment]:
    """Each method's data. Methods that differ only in how they train share one reading."""
    schema = task.family.recipe
    free = set(schema.searchable) - set(schema.data_keys)
    needs = [
        _distinct(recipe.model_dump_json(exclude=free) for recipe in planned.prepared)
        for planned in task.methods
    ]
    experiments: dict[str, Experiment] = {}
    for need in dict.fromkeys(needs):
        alike = [planned for planned, own in zip(task.methods, needs, strict=True) if own == need]
        recipes = [recipe for planned in alike for recipe in planned.prepared]
        folder = home.prepared_folder(task.name, recipes)
        titles = [planned.method.title for planned in alike]
        whose = f", for {listing(titles, 3)}" if len(alike) < len(task.methods) else ""
        log.info("Reading the data of %s%s.", task.name, whose)
        experiments[need] = task.family.experiment(recipes, folder, compute, is_search)
        _check_split(experiments[need], next(iter(experiments.values())), titles[0])
    return [experiments[need] for need in needs]


def _check_split(experiment: Experiment, first: Experiment, method: str) -> None:
    if not count_test_patients(experiment):
        raise ZooError("Its split has no test cases.")
    if odd := named_splits(experiment) ^ named_splits(first):
        raise ZooError(
            f"Every method must have the same folds, and those of '{method}' differ, in "
            f"{listing(sorted({name or patient for name, patient, *_ in odd}), 3)}. Give it the "
            "same cases and split, or make it a task of its own."
        )


def _distinct(texts: Iterator[str]) -> str:
    return json.dumps(sorted(set(texts)))


def _as_text(values: Any) -> Any:
    """A copy with each path as text, which is how a file gives it, so that it can be located."""
    return map_leaves(lambda value: str(value) if isinstance(value, Path) else value, values)


@contextmanager
def _pointing_to_train(method: Method) -> Iterator[None]:
    """Say where a key such as `lr` belongs, if the `method` has one and a key is refused."""
    try:
        yield
    except UnknownKeyError as error:
        if keys := [key for key in method.model_extra or {} if key in TrainSettings.model_fields]:
            raise ZooError(f"{error} To change the training, write train.{keys[0]}.") from error
        raise


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except ZooError as error:
        raise ZooError(f"{subject}: {error}") from error

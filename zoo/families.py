"""The one table of families, and how the family of a model or a recipe is found."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import EntryPoint
from typing import Any

from zoo.abilities import (
    ConvertsLayouts,
    DeclinesRecipes,
    KeepsTunedTowers,
    OpensPublicModels,
    RecognisesCheckpoints,
)
from zoo.contracts.layout import Classifier
from zoo.core.errors import ZooError, first_line, listing, suggest
from zoo.core.files import PathLike
from zoo.core.progress import log, quietly
from zoo.core.settings.flags import flagged_fields, names_in_messages
from zoo.core.settings.recipes import find_recipe, read_yaml
from zoo.engine.search.space import TuneSettings
from zoo.registry.installed import entry_points
from zoo.registry.plugins import FAMILY_GROUP
from zoo.runs.draft import SEARCH_SECTIONS, Draft
from zoo.runs.family import Family
from zoo.runs.settings import RunSettings

# The first is the default. Other packages add to the table through the group `zoo.families`.
_NAMES = ("mil", "imagetext", "tiles", "segmentation")
_BUILT_IN = {name: f"zoo.{name}.family:FAMILY" for name in _NAMES}


def find_family(name: str | None) -> Family:
    """The family called `name`, which is imported only now. None is the default family."""
    table = _table()
    if (name := name or next(iter(table))) not in table:
        raise ZooError(f"No family of models '{name}' is installed. {suggest(name, table)}")
    try:
        return table[name].load()
    except Exception as error:  # another package's code may raise anything
        raise ZooError(f"The family '{name}' cannot be imported: {first_line(error)}.") from error


def family_names() -> list[str]:
    """The names of the installed families, none of which is imported."""
    return list(_table())


def read_draft(file: PathLike | None, given: Mapping[str, Any]) -> tuple[Family, Draft]:
    """A recipe's family, and the recipe in `file` with the `given` keys laid over it.

    The key `family` decides. Without it, the family is the first that has all of the recipe's
    keys and does not decline it. A key that only other families have is refused.
    """
    values = (read_yaml(find_recipe(file)) if file else {}) | dict(given)
    keys = {key.partition(".")[0] for key in values} - set(SEARCH_SECTIONS)
    name = str(values.get("family") or _closest_family(keys, file, given))
    family = find_family(name)
    draft = Draft.read(family.recipe, file, {**given, "family": name})

    def keys_of(some: Family) -> dict[str, str]:
        return names_in_messages(some.recipe, given)

    if stray := draft.values.keys() - family.recipe.model_fields.keys() - set(SEARCH_SECTIONS):
        if values.get("family"):
            choosers = ["--family" if "family" in given else "'family'"]
        else:
            choosers = [keys_of(family)[key] for key in _telling_keys(family, keys)]
        reason = f"{listing(choosers)} chose" if choosers else "These settings chose"
        refuse_keys_of_others(name, sorted(stray), keys_of, reason)
    draft = draft.with_parent()
    return family, draft.with_hub_data(check=draft.by_method)


def refuse_keys_of_others(
    name: str,
    keys: Iterable[str],
    keys_of: Callable[[Family], Mapping[str, str]],
    reason: str = "This model is of",
) -> None:
    """Refuse those `keys` that the family `name` lacks and another has, and say whose they are.

    Args:
        name: The family that is in use.
        keys: What the user gave. One that no family has is left to be reported as misspelt.
        keys_of: A family's keys for the command at hand, each with its name in a message.
        reason: The words before that family in the message, which say why it is in use.
    """
    family = find_family(name)
    if not (stray := [key for key in keys if key not in keys_of(family)]):
        return
    others = {_described(name, other): keys_of(other) for name, other in _working()}
    refused, sentences = [], []
    for key in stray:
        if owners := [owner for owner, known in others.items() if key in known]:
            refused.append(others[owners[0]][key])
            sentences.append(f"{refused[-1]} is for {' or '.join(owners)}.")
    if refused:
        raise ZooError(
            f"{reason} {_described(name, family)}, which does not take {listing(refused)}. "
            f"{' '.join(sentences)} Leave that out."
        )


def key_of_flag(flag: str) -> str | None:
    """The dotted key of a recipe that a flag of `zoo train` or `zoo tune` sets, if it sets one."""
    for prefix, schema in (("", RunSettings), ("tune.", TuneSettings)):
        for setting in flagged_fields(schema):
            if setting.spelling == flag:
                return prefix + setting.key
    with quietly():  # a broken family is no news here
        settings = (one for _, family in _working() for one in flagged_fields(family.recipe))
        return next((setting.key for setting in settings if setting.spelling == flag), None)


def _described(name: str, family: Family) -> str:
    return f"the family '{name}' ({family.recipe.trains})"


def _closest_family(keys: set[str], file: PathLike | None, given: Mapping[str, Any]) -> str:
    """The first family that has all of these `keys` or, failing that, the one that fits best.

    One that declines the recipe is chosen only if no other has them all. The keys that name data
    weigh most, as they say what there is to train on.
    """
    recipes = {}
    for name, family in _working():
        if keys <= family.recipe.model_fields.keys() and not (
            isinstance(family, DeclinesRecipes)
            and family.declines(Draft.read(family.recipe, file, given))
        ):
            return name
        recipes[name] = family.recipe
    data_keys = {key for recipe in recipes.values() for key in recipe.path_keys}

    def misfit(name: str) -> tuple[int, int]:
        lacking = keys - recipes[name].model_fields.keys()
        return len(lacking & data_keys), len(lacking)

    return min(recipes, key=misfit)


def _telling_keys(family: Family, keys: set[str]) -> list[str]:
    """Those `keys` that `family` has and some other family lacks."""
    recipes = [other.recipe for _, other in _working()]
    own = sorted(keys & family.recipe.model_fields.keys())
    return [key for key in own if not all(key in recipe.model_fields for recipe in recipes)]


def family_of_checkpoint(weights: Mapping[str, Any]) -> Family:
    """The family that recognises these `weights` or, if none does, the default one."""
    recognising = (
        family
        for _, family in _working()
        if isinstance(family, RecognisesCheckpoints) and family.recognises(weights)
    )
    return next(recognising, find_family(None))


def family_of_layout(found: Classifier) -> ConvertsLayouts:
    """The family that makes a model of what a layout has `found`."""
    able = (family for _, family in _working() if isinstance(family, ConvertsLayouts))
    return next(family for family in able if isinstance(found, family.converts))


def family_of_public() -> OpensPublicModels:
    """The family that opens checkpoints which were published for transformers or open_clip."""
    return next(family for _, family in _working() if isinstance(family, OpensPublicModels))


def family_of_tuned() -> KeepsTunedTowers:
    """The family whose models a fine-tuned image tower becomes."""
    return next(family for _, family in _working() if isinstance(family, KeepsTunedTowers))


def _table() -> dict[str, EntryPoint]:
    table = {name: EntryPoint(name, place, FAMILY_GROUP) for name, place in _BUILT_IN.items()}
    return table | {new.name: new for new in entry_points(FAMILY_GROUP) if new.name not in table}


def _working() -> Iterator[tuple[str, Family]]:
    """The families that can be imported. A broken one gets a warning, and harms no other."""
    for name in _table():
        try:
            yield name, find_family(name)
        except ZooError as error:
            log.warning("%s", error)

"""Which evaluators the names in `--metrics` stand for.

An evaluator that runs by default comes before one that does not, so that installing an optional
one never changes what a name or a column already meant.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError, listing, suggest
from zoo.core.progress import log
from zoo.registry.build import choose
from zoo.registry.plugins import PluginEntry, find_plugin, list_plugins, working_plugins

ALL, DEFAULT = "all", "default"
_USUAL_ORDER = (
    *("pixel", "structure", "topology", "centerline", "cldice", "betti", "cal"),
    *("overlap", "ranking", "surface", "betti-matching", "agreement"),
)


def choose_evaluators(
    metrics: Sequence[str], options: Mapping[str, Mapping[str, Any]]
) -> list[PluginRecord]:
    """The evaluators that `metrics` name, each once and with its options checked.

    Args:
        metrics: Names of evaluators or of their columns, "default" or "all". None means "default".
        options: Options by the evaluator's name, or by `distribution/name`.
    """
    meant = [entry for name in metrics for entry in _meant(name)] if metrics else _installed()[0]
    entries = {entry.full_name: entry for entry in meant}
    default_names = {entry.name for entry in entries.values() if entry.load().by_default}
    plugins, unused = [], set(options)
    for entry in entries.values():
        has_bare_name = entry.load().by_default or entry.name not in default_names
        key = entry.name if has_bare_name and entry.full_name not in options else entry.full_name
        plugins.append(choose("evaluator", entry.full_name, options.get(key, {})))
        unused.discard(key)
    if unused:
        raise ZooError(f"There are options for '{min(unused)}', which is not among the metrics.")
    return plugins


def _meant(metric: str) -> list[PluginEntry]:
    if "/" in metric:
        return [find_plugin(metric, "evaluator")]
    named = [entry for entry in list_plugins("evaluator") if entry.name == metric]
    if len(named) == 1 and named[0].load().by_default:  # the others need not be imported
        return named
    default, optional = _installed()
    if found := _called(metric, default) or _called(metric, optional):
        return [found]
    if metric == DEFAULT:
        return default
    if metric == ALL:
        return default + [entry for entry in optional if _can_run(entry)]
    known = {name for entry in default + optional for name in (entry.name, *entry.load().ideals)}
    hint = suggest(metric, known | {ALL, DEFAULT})
    raise ZooError(f"No evaluator '{metric}' is installed, and none gives that figure. {hint}")


def _installed() -> tuple[list[PluginEntry], list[PluginEntry]]:
    """The evaluators that run by default and the optional ones, each in their usual order."""
    ranks = {name: rank for rank, name in enumerate(_USUAL_ORDER)}
    working = working_plugins("evaluator")
    working.sort(key=lambda entry: ranks.get(entry.name, len(ranks)))
    default = [entry for entry in working if entry.load().by_default]
    return default, [entry for entry in working if entry not in default]


def _called(metric: str, entries: Sequence[PluginEntry]) -> PluginEntry | None:
    """The one of `entries` that is called `metric`, or that gives a column of that name."""
    wanted = metric.casefold()
    named = [entry for entry in entries if entry.name == metric]
    named = named or [entry for entry in entries if entry.name.casefold() == wanted]
    if len(named) > 1:
        choices = " or ".join(f"'{entry.full_name}'" for entry in named)
        raise ZooError(f"Several packages have a plugin '{metric}'. Write {choices}.")
    givers = named or [
        entry for entry in entries if wanted in map(str.casefold, entry.load().ideals)
    ]
    if len(givers) > 1:
        names = listing(sorted(entry.name for entry in givers))
        raise ZooError(f"Several evaluators give '{metric}': {names}. Name one of them.")
    return givers[0] if givers else None


def _can_run(entry: PluginEntry) -> bool:
    """An optional evaluator may lack its library, which should not stop all the others."""
    try:
        entry.create({})
    except ZooError as error:
        log.warning("%s It is left out.", error)
        return False
    return True

"""Running the measures on a mask and on each of its classes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from zoo.contracts.masks import Mask, Undefined
from zoo.contracts.measure import Measure
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.registry.build import build, choose
from zoo.registry.code import BUILT_IN
from zoo.registry.plugins import PluginEntry, find_plugin, working_plugins

RATIO = "calibre_ratio"
_USUAL_ORDER = (
    *("density", "length", "calibre", "tortuosity", "fractal-dimension"),
    *("branch-points", "end-points", "loops"),
)
_ARTERIES = ("artery", "arteries", "arteriole", "arterioles")
_VEINS = ("vein", "veins", "venule", "venules")


def installed_measures() -> list[PluginEntry]:
    """The measures that run when none is named. Another package's never replaces zoo's column."""
    ranks = {f"{BUILT_IN}/{name}": rank for rank, name in enumerate(_USUAL_ORDER)}
    working = working_plugins("measure")
    entries, taken = [], set[str]()
    for entry in sorted(working, key=lambda entry: ranks.get(entry.full_name, len(ranks))):
        if shared := taken & set(entry.load().columns):
            log.warning("%s is left out: another measure gives %s.", entry.full_name, min(shared))
        else:
            entries.append(entry)
            taken.update(entry.load().columns)
    return entries


class Measurer:
    """Some measures. They are not pickled: each worker builds its own.

    Args:
        names: The measures' names, or those of their columns. By default, all that are installed.
        options: Their options, by name.
    """

    def __init__(
        self, names: Sequence[str] = (), options: Mapping[str, Mapping[str, Any]] | None = None
    ) -> None:
        entries, options = installed_measures(), options or {}
        if names:
            givers = {column: entry for entry in entries for column in entry.load().columns}
            named = (givers.get(name) or find_plugin(name, "measure") for name in names)
            entries = list({entry.full_name: entry for entry in named}.values())
        if unused := options.keys() - {entry.name for entry in entries}:
            raise ZooError(f"There are options for '{min(unused)}', which is not being measured.")
        columns = [column for entry in entries for column in entry.load().columns]
        if twice := {column for column in columns if columns.count(column) > 1}:
            raise ZooError(f"Two measures give '{min(twice)}'. Choose one, with --metrics.")
        self.plugins = [
            choose("measure", entry.full_name, options.get(entry.name, {})) for entry in entries
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {"plugins": self.plugins}

    @cached_property
    def measures(self) -> list[Measure]:
        return [build("measure", plugin) for plugin in self.plugins]

    @property
    def columns(self) -> list[str]:
        """The columns of the whole mask. A class's are named as `calibre_vein` is."""
        return [column for measure in self.measures for column in measure.columns]

    def meanings(self, columns: Sequence[str]) -> dict[str, str]:
        """A few words on each of `columns` that has any."""
        known = {name: text for one in self.measures for name, text in one.meanings.items()}
        known[RATIO] = "The arteries' calibre over the veins', in the whole field of view."
        return {name: known[name] for name in columns if name in known}

    def measure(
        self,
        whole: Mask,
        region: np.ndarray | None,
        pixel_size: float = 1.0,
        classes: Mapping[str, Mask] | None = None,
    ) -> dict[str, float]:
        """Every column of a mask.

        Args:
            whole: All its vessels, cleared outside the region.
            region: The field of view, or None for the whole image.
            pixel_size: A pixel's shorter side, in the unit of the lengths.
            classes: The mask of each class, by name.
        """
        figures = self._figures(whole, region, pixel_size)
        for name, mask in (classes or {}).items():
            own = self._figures(mask, region, pixel_size)
            figures |= {f"{column}_{name}": value for column, value in own.items()}
        if "calibre" in figures and (pair := arteries_and_veins(list(classes or ()))):
            artery, vein = (figures[f"calibre_{name}"] for name in pair)
            ratio = artery / vein
            figures[RATIO] = ratio if np.isfinite(ratio) else Undefined("there is no vessel")
        return figures

    def _figures(self, mask: Mask, region: np.ndarray | None, size: float) -> dict[str, float]:
        figures: dict[str, float] = {}
        for plugin, measure in zip(self.plugins, self.measures, strict=True):
            given = measure(mask, region)
            if odd := given.keys() ^ measure.columns.keys():
                raise ZooError(
                    f"The measure '{plugin.name}' gives other columns than it declares: "
                    f"{listing(sorted(odd))}. Tell its authors."
                )
            for column, power in measure.columns.items():
                value = given[column]
                if isinstance(value, Undefined):
                    figures[column] = value
                else:  # a count stays a whole number
                    figures[column] = (
                        float(value) * size**power if power else np.array(value).item()
                    )
        return figures


def arteries_and_veins(classes: Sequence[str]) -> tuple[str, str] | None:
    """The names of the class of arteries and of the class of veins, if there are both."""
    arteries = [name for name in classes if name.casefold() in _ARTERIES]
    veins = [name for name in classes if name.casefold() in _VEINS]
    return (arteries[0], veins[0]) if arteries and veins else None

"""Scoring one prediction against its reference."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveFloat

from zoo.contracts.evaluator import Evaluator
from zoo.contracts.masks import MaskPair, Undefined
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError, listing, suggest
from zoo.core.schema import Schema, as_list, comma_list
from zoo.masks.binary import foreground, region_of
from zoo.masks.grid import on_grid
from zoo.masks.reading import read_raster
from zoo.registry.build import build, choose
from zoo.registry.plugins import list_plugins, working_plugins

_Listed = BeforeValidator(lambda value: as_list(comma_list(value)))
_Classes = Annotated[tuple[int | Literal["any"], ...], _Listed]
_USUAL_ORDER = ("pixel", "structure", "topology", "centerline", "cldice", "betti", "cal")


class ScoreSettings(Schema):
    metrics: Annotated[tuple[str, ...], _Listed] = ()  # by default, all that apply
    options: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    threshold: float | None = None
    reference_threshold: float | None = None
    classes: _Classes = ()
    reference_classes: _Classes = ()  # by default, `classes`
    spacing: Annotated[tuple[PositiveFloat, ...], _Listed] = ()
    ignore_affines: bool = False


@dataclass(frozen=True)
class Scored:
    figures: dict[str, float]
    cautions: list[str]  # warnings about masks that look wrong or are empty
    skipped: list[str]  # the evaluators that do not apply


class Scorer:
    """The evaluators that `settings` choose. They are not pickled: each worker builds its own."""

    def __init__(self, settings: ScoreSettings) -> None:
        self.settings, self.plugins = settings, _choose_plugins(settings)

    def __getstate__(self) -> dict[str, Any]:
        return {"settings": self.settings, "plugins": self.plugins}

    @cached_property
    def evaluators(self) -> list[Evaluator]:
        return [build("evaluator", plugin) for plugin in self.plugins]

    @cached_property
    def ideals(self) -> dict[str, float]:
        """The best possible value of each column."""
        ideals: dict[str, float] = {}
        for evaluator in self.evaluators:
            if twice := [name for name in ideals if name in evaluator.ideals]:
                raise ZooError(f"Two evaluators give '{twice[0]}'. Choose one, with --metrics.")
            ideals |= evaluator.ideals
        return ideals

    def read(
        self, prediction: Any, reference: Any, region: Any = None
    ) -> tuple[MaskPair, list[str]]:
        """Read `prediction`, `reference` and `region` as binary masks, with any cautions."""
        settings, real = self.settings, read_raster(reference, "reference")
        said, inside = read_raster(prediction, "prediction"), None
        said, cautions = on_grid(said, real, "prediction", settings.ignore_affines)
        if region is not None:
            field = read_raster(region, "region")
            field, about_region = on_grid(field, real, "region", settings.ignore_affines)
            inside, cautions = region_of(field), cautions + about_region
        if settings.spacing and len(settings.spacing) != real.values.ndim:
            raise ZooError(f"{real.name} has {real.values.ndim} axes. Give a spacing for each.")
        classes = settings.reference_classes or settings.classes
        predicted, about_said = foreground(said, settings.threshold, settings.classes, "prediction")
        true, about_real = foreground(real, settings.reference_threshold, classes, "reference")
        pair = MaskPair.of(predicted, true, inside, settings.spacing or real.spacing)
        return pair, cautions + about_said + about_real

    def score(self, prediction: Any, reference: Any, region: Any = None) -> Scored:
        """Read `prediction`, `reference` and `region`, and run every evaluator that applies."""
        pair, cautions = self.read(prediction, reference, region)
        figures: dict[str, float] = {}
        skipped = []
        for plugin, evaluator in zip(self.plugins, self.evaluators, strict=True):
            if pair.ndim in evaluator.dimensions:
                for name, value in evaluator(pair).items():
                    figures[name] = value if isinstance(value, Undefined) else float(value)
            elif self.settings.metrics:
                reason = f"{plugin.name} does not apply in {pair.ndim}-D"
                figures |= dict.fromkeys(evaluator.ideals, Undefined(reason))
            else:
                skipped.append(plugin.name)
        if odd := figures.keys() - self.ideals.keys():
            raise ZooError(f"An evaluator gives {listing(odd)} without an ideal. Tell its authors.")
        return Scored(figures, cautions + _cautions(pair), skipped)


def scorer_for(given: Mapping[str, Any]) -> Scorer:
    """The scorer for the `given` fields of `ScoreSettings`."""
    return _scorer(ScoreSettings.parse(given, "The scoring").model_dump_json(), tuple(sys.path))


@lru_cache(maxsize=8)
def _scorer(settings: str, import_path: tuple[str, ...]) -> Scorer:
    """Cached, because finding the plugins takes longer than scoring one pair in a training loop."""
    return Scorer(ScoreSettings.model_validate_json(settings))


def _choose_plugins(settings: ScoreSettings) -> list[PluginRecord]:
    def chosen(name: str) -> PluginRecord:
        return choose("evaluator", name, settings.options.get(name.rpartition("/")[2], {}))

    plugins = [chosen(name) for name in dict.fromkeys(map(_evaluator_of, settings.metrics))]
    if not plugins:
        order: Mapping[str, int] = {name: rank for rank, name in enumerate(_USUAL_ORDER)}
        entries = list(working_plugins("evaluator"))
        entries.sort(key=lambda entry: order.get(entry.name, len(order)))
        plugins = [chosen(entry.full_name) for entry in entries]
    if unused := settings.options.keys() - {plugin.name for plugin in plugins}:
        raise ZooError(f"There are options for '{min(unused)}', which is not among the metrics.")
    return plugins


def _evaluator_of(metric: str) -> str:
    """The evaluator that is called `metric`, or that gives a column of that name."""
    names = {entry.name for entry in list_plugins("evaluator")}
    if metric in names or "/" in metric:
        return metric
    if same := [name for name in names if name.casefold() == metric.casefold()]:
        return same[0]
    columns = [
        (column, entry.name)
        for entry in working_plugins("evaluator")
        for column in entry.load().ideals
    ]
    givers = [name for column, name in columns if column.casefold() == metric.casefold()]
    if len(givers) > 1:
        raise ZooError(f"Several evaluators give '{metric}': {listing(givers)}. Name one of them.")
    if not givers:
        hint = suggest(metric, names | {column for column, _ in columns})
        raise ZooError(f"No evaluator '{metric}' is installed, and none gives that figure. {hint}")
    return givers[0]


def _cautions(pair: MaskPair) -> list[str]:
    if pair.if_empty == 1:
        return ["both masks are empty, which counts as a perfect score"]
    cautions = []
    for name, mask in (("prediction", pair.prediction), ("reference", pair.reference)):
        if not mask.area:
            cautions.append(f"the {name} is empty")
        elif mask.area > pair.size / 2:
            cautions.append(f"the {name} is mostly foreground, and may be inverted")
        if vars(mask).get("vanished"):  # cached only if an evaluator needed the skeleton
            cautions.append(f"some pieces of the {name} have no skeleton")
    return cautions

"""Scoring one prediction against its reference."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveFloat

from zoo.contracts.evaluator import Evaluator
from zoo.contracts.masks import MaskPair, Undefined
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError, listing
from zoo.core.schema import Schema, as_list, comma_list
from zoo.masks.binary import foreground
from zoo.masks.reading import Raster, oriented_like, read_raster
from zoo.registry.build import build, choose
from zoo.registry.plugins import working_plugins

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


@dataclass(frozen=True)
class Scored:
    figures: dict[str, float]
    cautions: list[str]  # of masks that may be wrong, or whose figures are by convention
    skipped: list[str]  # the evaluators that do not apply


class Scorer:
    def __init__(self, settings: ScoreSettings) -> None:
        self.settings, self.plugins = settings, _choose_plugins(settings)

    def __getstate__(self) -> dict[str, Any]:
        return {"settings": self.settings, "plugins": self.plugins}

    @cached_property
    def evaluators(self) -> list[Evaluator]:
        return [build("evaluator", each) for each in self.plugins]

    @cached_property
    def ideals(self) -> dict[str, float]:
        columns = [name for each in self.evaluators for name in each.ideals]
        if twice := [name for name in columns if columns.count(name) > 1]:
            raise ZooError(f"Two evaluators give '{twice[0]}'. Choose one, with --metrics.")
        return {name: ideal for each in self.evaluators for name, ideal in each.ideals.items()}

    def pair(self, prediction: Any, reference: Any, region: Any = None) -> MaskPair:
        settings, real = self.settings, read_raster(reference, "reference")
        said, inside = _beside(real, prediction, "prediction"), None
        if region is not None:
            inside = foreground(field := _beside(real, region, "region"), 0.5, (), "")
            if not inside.any():
                raise ZooError(f"{field.name} is empty, so there is nothing to score.")
        if settings.spacing and len(settings.spacing) != real.values.ndim:
            raise ZooError(f"{real.name} has {real.values.ndim} axes. Give a spacing for each.")
        classes = settings.reference_classes or settings.classes
        return MaskPair.of(
            foreground(said, settings.threshold, settings.classes, "--"),
            foreground(real, settings.reference_threshold, classes, "--reference-"),
            inside,
            settings.spacing or real.spacing,
        )

    def score(self, pair: MaskPair) -> Scored:
        figures: dict[str, float] = {}
        skipped = []
        for plugin, evaluator in zip(self.plugins, self.evaluators, strict=True):
            if pair.ndim in evaluator.dimensions:
                found = evaluator(pair).items()
                figures |= {k: x if isinstance(x, Undefined) else float(x) for k, x in found}
            elif self.settings.metrics:
                reason = f"{plugin.name} does not apply in {pair.ndim}-D"
                figures |= dict.fromkeys(evaluator.ideals, Undefined(reason))
            else:
                skipped.append(plugin.name)
        if odd := figures.keys() - self.ideals.keys():
            raise ZooError(f"An evaluator gives {listing(odd)} without an ideal. Tell its authors.")
        return Scored(figures, _cautions(pair), skipped)


def scorer_for(given: Mapping[str, Any]) -> Scorer:
    return _scorer(ScoreSettings.parse(given, "The scoring").model_dump_json(), tuple(sys.path))


@lru_cache(maxsize=8)
def _scorer(settings: str, import_path: tuple[str, ...]) -> Scorer:
    """Finding the plugins takes longer than scoring, and a training loop asks at every step."""
    return Scorer(ScoreSettings.model_validate_json(settings))


def _choose_plugins(settings: ScoreSettings) -> list[PluginRecord]:
    def chosen(name: str) -> PluginRecord:
        return choose("evaluator", name, settings.options.get(name.rpartition("/")[2], {}))

    plugins = [chosen(name) for name in dict.fromkeys(settings.metrics)]
    if not plugins:
        order: Mapping[str, int] = {name: at for at, name in enumerate(_USUAL_ORDER)}
        entries = sorted(working_plugins("evaluator"), key=lambda x: order.get(x.name, len(order)))
        plugins = [chosen(entry.full_name) for entry in entries]
    if unused := settings.options.keys() - {each.name for each in plugins}:
        raise ZooError(f"There are options for '{min(unused)}', which is not among the metrics.")
    return plugins


def _beside(reference: Raster, given: Any, role: str) -> Raster:
    raster = oriented_like(read_raster(given, role), reference)
    sizes: Sequence[Any] = [each.values.shape for each in (raster, reference)]
    what = "size"
    if sizes[0] == sizes[1] and raster.spacing and reference.spacing:
        # A file written with no geometry has a spacing of 1.
        if set(raster.spacing) == {1} or np.allclose(raster.spacing, reference.spacing, rtol=0.01):
            return raster
        sizes, what = [raster.spacing, reference.spacing], "spacing"
    if sizes[0] != sizes[1]:
        first, second = (" × ".join(map(str, each)) for each in sizes)
        raise ZooError(
            f"{raster.name} has the {what} {first}, and {reference.name} has {second}. "
            "Nothing is resampled here: bring it back to the reference's grid."
        )
    return raster


def _cautions(pair: MaskPair) -> list[str]:
    if pair.if_empty == 1:
        return ["both masks are empty, which counts as a perfect score"]
    cautions = []
    for name, mask in (("prediction", pair.prediction), ("reference", pair.reference)):
        if not mask.area:
            cautions.append(f"the {name} is empty")
        elif mask.area > pair.size / 2:
            cautions.append(f"the {name} is mostly foreground, and may be inverted")
        if vars(mask).get("vanished"):  # only if an evaluator has asked
            cautions.append(f"some pieces of the {name} have no skeleton")
    return cautions

"""Scoring one prediction against its reference."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from zoo.contracts.evaluator import Evaluator
from zoo.contracts.masks import MaskPair, Undefined
from zoo.core.errors import ZooError, listing
from zoo.core.numbers.meanings import explain
from zoo.masks.measuring.evaluator import Agreement
from zoo.masks.measuring.measurer import Measurer
from zoo.masks.reading.pairs import ReadPair, read_pair
from zoo.masks.scoring.choosing import ALL, DEFAULT, choose_evaluators
from zoo.masks.settings import ScoreSettings as ScoreSettings
from zoo.registry.build import build


@dataclass(frozen=True)
class Scored:
    figures: dict[str, float]
    cautions: list[str]  # warnings about masks that look wrong or are empty
    skipped: list[str]  # the evaluators that do not apply


class Scorer:
    """The evaluators that `settings` choose. They are not pickled: each worker builds its own."""

    def __init__(self, settings: ScoreSettings) -> None:
        self.settings = settings
        self.plugins = choose_evaluators(settings.metrics, settings.options)

    def __getstate__(self) -> dict[str, Any]:
        return {"settings": self.settings, "plugins": self.plugins}

    @cached_property
    def evaluators(self) -> list[Evaluator]:
        return [build("evaluator", plugin) for plugin in self.plugins]

    @cached_property
    def measurer(self) -> Measurer | None:
        """The measures whose agreement is reported. There are none if other metrics are named."""
        is_named = any(isinstance(evaluator, Agreement) for evaluator in self.evaluators)
        return Measurer() if is_named or not self._are_named else None

    @property
    def _are_named(self) -> bool:
        return not {ALL, DEFAULT} & set(self.settings.metrics or [DEFAULT])

    @cached_property
    def ideals(self) -> dict[str, float]:
        """The best possible value of each column."""
        return {
            column: ideal
            for evaluator in self.evaluators
            for column, ideal in evaluator.ideals.items()
            if self._givers[column] is evaluator
        }

    def meanings(self, columns: Iterable[str]) -> dict[str, str]:
        """A few words on each of the `columns` that has any."""
        own = {
            column: evaluator.meanings[column]
            for column, evaluator in self._givers.items()
            if column in evaluator.meanings
        }
        return explain({column: column for column in columns}, own)

    @cached_property
    def _givers(self) -> dict[str, Evaluator]:
        """The evaluator of each column. An optional one gives way to one that runs by default."""
        givers: dict[str, Evaluator] = {}
        for evaluator in sorted(self.evaluators, key=lambda evaluator: not evaluator.by_default):
            for column in evaluator.ideals:
                first = givers.setdefault(column, evaluator)
                if first is not evaluator and first.by_default == evaluator.by_default:
                    raise ZooError(f"Two evaluators give '{column}'. Choose one, with --metrics.")
        return givers

    def read(
        self, prediction: Any, reference: Any, region: Any = None
    ) -> tuple[MaskPair, list[str]]:
        """Read `prediction`, `reference` and `region` as binary masks, with any cautions."""
        read = self.read_pair(prediction, reference, region)
        return read.pair, read.cautions

    def read_pair(
        self, prediction: Any, reference: Any, region: Any = None, scores: Any = None
    ) -> ReadPair:
        """`pairs.read_pair`, with this scorer's settings."""
        is_needed = any(evaluator.needs_threshold for evaluator in self.evaluators)
        return read_pair(
            self.settings, prediction, reference, region, scores, needs_threshold=is_needed
        )

    def score(
        self, prediction: Any, reference: Any, region: Any = None, scores: Any = None
    ) -> Scored:
        """Read what `read_pair` takes, and run every evaluator that applies."""
        read = self.read_pair(prediction, reference, region, scores)
        scored = self.score_pair(read.pair)
        return replace(scored, cautions=read.cautions + scored.cautions)

    def score_pair(self, pair: MaskPair, *, only_thresholded: bool = False) -> Scored:
        """Run every evaluator that applies.

        Args:
            pair: The masks.
            only_thresholded: Leave out the evaluators whose figures no threshold changes.
        """
        figures: dict[str, float] = {}
        skipped = []
        for plugin, evaluator in zip(self.plugins, self.evaluators, strict=True):
            if only_thresholded and not evaluator.needs_threshold:
                continue
            if pair.ndim in evaluator.dimensions:
                given = evaluator(pair)
            elif self._are_named:
                reason = f"{plugin.name} does not apply in {pair.ndim}-D"
                given = dict.fromkeys(evaluator.ideals, Undefined(reason))
            else:
                skipped.append(plugin.name)
                continue
            if odd := given.keys() - self.ideals.keys():
                raise ZooError(
                    f"An evaluator gives {listing(odd)} without an ideal. Tell its authors."
                )
            for name, value in given.items():
                if self._givers[name] is evaluator:
                    figures[name] = value if isinstance(value, Undefined) else float(value)
        return Scored(figures, _cautions(pair), skipped)


def scorer_for(given: Mapping[str, Any]) -> Scorer:
    """The scorer for the `given` fields of `ScoreSettings`."""
    return _scorer(ScoreSettings.parse(given, "The scoring").model_dump_json(), tuple(sys.path))


@lru_cache(maxsize=8)
def _scorer(settings: str, import_path: tuple[str, ...]) -> Scorer:
    """Cached, because finding the plugins takes longer than scoring one pair in a training loop."""
    return Scorer(ScoreSettings.model_validate_json(settings))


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

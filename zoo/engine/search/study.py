"""What to try next, and what mattered, as Optuna sees the ledger."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, product
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from zoo.core.progress import only_errors
from zoo.engine.monitor import Monitor
from zoo.engine.search.ledger import Ledger, Trial
from zoo.engine.search.space import Dimension, Space

_METHOD = "method"
_FEWEST_FOR_IMPORTANCE = 10


def propose(
    space: Space, trials: Sequence[Trial], sampler: str, seed: int, monitor: Monitor
) -> tuple[str, dict[str, Any]] | None:
    """A method and its values that have not been tried; None if there are none."""
    rng = np.random.default_rng([seed, len(trials)])
    samplers = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
    with _quiet():
        sampling = samplers[sampler](seed=int(rng.integers(2**31)))
        asked = _study(space, trials, monitor, sampling).ask()
        method = asked.suggest_categorical(_METHOD, list(space))
        values = {dimension.key: _suggest(asked, dimension) for dimension in space[method]}
    tried = [(trial.method, trial.values) for trial in trials]
    if (method, values) not in tried:
        return method, values
    # Training is seeded, so a repeat would give the same score.
    return next((point for point in _shuffled_grid(space, rng) if point not in tried), None)


def importances(space: Space, ledger: Ledger) -> dict[str, float]:
    """Each key's share of what tells the best trials from the rest. Empty with too few trials."""
    scored = [
        trial
        for trial in ledger.trials
        if trial.status in ("done", "stopped")
        and all(varied.holds(trial.values[varied.key]) for varied in space[trial.method])
    ]
    if len(scored) < _FEWEST_FOR_IMPORTANCE or len({trial.score for trial in scored}) < 2:
        return {}
    keys = {_name(dimension): dimension.key for dimension in chain(*space.values())}
    keys |= {_METHOD: ledger.method} if len(space) > 1 else {}
    shares: dict[str, float] = defaultdict(float)
    with _quiet():
        found = optuna.importance.get_param_importances(_study(space, scored, ledger.monitor))
    for name in found.keys() & keys.keys():
        shares[keys[name]] += float(found[name])
    return dict(sorted(shares.items(), key=lambda share: -share[1]))


def _study(
    space: Space, trials: Sequence[Trial], monitor: Monitor, sampler: Any = None
) -> optuna.Study:
    study = optuna.create_study(direction="maximize", sampler=sampler)
    merits = {
        trial.number: monitor.merit(trial.last) for trial in trials if trial.score is not None
    }
    worst = min(merits.values(), default=0.0)
    for trial in trials:
        params: dict[str, Any] = {_METHOD: trial.method}
        distributions: dict[str, Any] = {_METHOD: CategoricalDistribution(list(space))}
        for dimension in space[trial.method]:
            value = trial.values[dimension.key]
            if not dimension.holds(value):  # Optuna refuses a default that lies outside the range
                continue
            is_choice = dimension.kind == "choice"
            params[_name(dimension)] = dimension.values.index(value) if is_choice else value
            distributions[_name(dimension)] = _distribution(dimension)
        # The sampler keeps away from running trials, and from failed ones if they count as bad.
        outcome: dict[str, Any] = {"value": merits.get(trial.number, worst)}
        if trial.status == "unfinished":
            outcome = {"state": TrialState.RUNNING}
        study.add_trial(optuna.create_trial(params=params, distributions=distributions, **outcome))
    return study


def _name(dimension: Dimension) -> str:
    """Methods share what they have learned of a key only where they search it alike."""
    return f"{dimension.key} {dimension.written}"


def _distribution(dimension: Dimension) -> Any:
    if dimension.kind == "choice":
        return CategoricalDistribution(range(len(dimension.values)))
    low, high = dimension.values
    if dimension.kind == "int":
        return IntDistribution(low, high)
    return FloatDistribution(low, high, log=dimension.kind == "log")


def _suggest(asked: optuna.Trial, dimension: Dimension) -> Any:
    name, values = _name(dimension), dimension.values
    if dimension.kind == "choice":
        return values[asked.suggest_categorical(name, range(len(values)))]
    if dimension.kind == "int":
        return asked.suggest_int(name, *values)
    return asked.suggest_float(name, *values, log=dimension.kind == "log")


def _shuffled_grid(space: Space, rng: np.random.Generator) -> Iterator[tuple[str, dict[str, Any]]]:
    def candidates(dimension: Dimension) -> list[Any]:
        if dimension.kind == "choice":
            return [dimension.values[index] for index in rng.permutation(len(dimension.values))]
        low, high = dimension.values
        if dimension.kind == "int":
            return (low + rng.choice(high - low + 1, min(high - low + 1, 1000), False)).tolist()
        share = rng.random()
        return [
            low * (high / low) ** share if dimension.kind == "log" else low + share * (high - low)
        ]

    for method in rng.permutation(list(space)).tolist():
        keys = [dimension.key for dimension in space[method]]
        for values in product(*map(candidates, space[method])):
            yield method, dict(zip(keys, values, strict=True))


@contextmanager
def _quiet() -> Iterator[None]:
    with only_errors(logging.getLogger("optuna")), warnings.catch_warnings(action="ignore"):
        yield

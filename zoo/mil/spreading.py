"""Where folds are trained: here, side by side on workers, or one of them by all the workers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.core.device import claim_device
from zoo.core.errors import ZooError
from zoo.engine.workers import Workers
from zoo.mil.cohort import Cohort
from zoo.mil.folds import TrainedFold, train_fold
from zoo.mil.recipe import Recipe

if TYPE_CHECKING:
    from zoo.engine.data_parallel import Job


def check_batch(recipe: Recipe, compute: Compute) -> None:
    """For a single model, whose batch the workers share."""
    remedy = "use fewer --workers, or train --folds, which run side by side"
    recipe.train.check_divides(compute.request.workers or 1, remedy)


def train_folds(
    runs: Mapping[Path, Recipe], cohort: Cohort, compute: Compute, *, together: bool = True
) -> Iterator[tuple[Path, list[TrainedFold]]]:
    """Each run's folds, as soon as it has them all. `together` lets workers share a lone model."""
    count = len(cohort.folds)
    places = [(out, fold) for out in runs for fold in range(count)]
    jobs: list[Job] = [
        partial(train_fold, runs[out], cohort, fold, out.resolve()) for out, fold in places
    ]
    files = (bag.path for bag in cohort.bags)
    plugins = (recipe.aggregator.record("aggregator") for recipe in runs.values())
    results: Iterable[tuple[int, TrainedFold]]
    if compute.uses_ray and together and len(jobs) == 1:
        from zoo.engine.data_parallel import share_batches

        [recipe] = runs.values()
        check_batch(recipe, compute)
        cluster = compute.cluster(files, plugins)
        results = [(0, share_batches(jobs[0], cluster, recipe.train.batch_size))]
    else:
        names = [f"{out.name}, " * (len(runs) > 1) + f"fold {fold}" for out, fold in places]
        results = compute.map(_Training(), jobs, files=files, plugins=plugins, names=names)
    done: dict[Path, dict[int, TrainedFold]] = defaultdict(dict)
    for index, trained in results:
        out, fold = places[index]
        done[out][fold] = trained
        if len(done[out]) == count:
            yield out, [each for _, each in sorted(done.pop(out).items())]


class _Training(Work["Job", TrainedFold]):
    def start(self, device: str | None, threads: int | None) -> None:
        self.device = claim_device(device, threads)

    def run(self, item: "Job") -> TrainedFold:
        return item(self.device, Workers())

    def lost(self, item: "Job", error: ZooError) -> TrainedFold:
        raise ZooError(f"Training failed. {error}")

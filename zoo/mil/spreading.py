"""Where folds are trained: here, side by side on workers, or one of them by all the workers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.cluster.compute import Compute
from zoo.core.device import claim_device, pick_device
from zoo.core.errors import ZooError
from zoo.engine.workers import Workers
from zoo.mil.cohort import Cohort
from zoo.mil.folds import TrainedFold, train_fold
from zoo.mil.recipe import Recipe

if TYPE_CHECKING:
    from zoo.cluster.connection import Cluster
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
    jobs = [partial(train_fold, runs[out], cohort, fold, out.resolve()) for out, fold in places]
    results: Iterator[tuple[int, TrainedFold]]
    if not compute.uses_ray:
        device = pick_device(compute.device)
        results = enumerate(job(device, Workers()) for job in jobs)
    else:
        first, together = next(iter(runs.values())), together and len(jobs) == 1
        if together:
            check_batch(first, compute)
        plugins = [each.aggregator.record("aggregator") for each in runs.values()]
        cluster = compute.cluster((bag.path for bag in cohort.bags), plugins)
        names = [f"{out.name}, " * (len(runs) > 1) + f"fold {fold}" for out, fold in places]
        results = _together(jobs[0], first, cluster) if together else _apart(jobs, names, cluster)
    done: dict[Path, dict[int, TrainedFold]] = defaultdict(dict)
    for index, trained in results:
        out, fold = places[index]
        done[out][fold] = trained
        if len(done[out]) == count:
            yield out, [each for _, each in sorted(done.pop(out).items())]


def _together(job: "Job", recipe: Recipe, cluster: "Cluster") -> Iterator[tuple[int, TrainedFold]]:
    from zoo.engine.data_parallel import share_batches

    yield 0, share_batches(job, cluster, recipe.train.batch_size)


def _apart(
    jobs: Sequence["Job"], names: list[str], cluster: "Cluster"
) -> Iterator[tuple[int, TrainedFold]]:
    from zoo.cluster.pool import Pool

    alone = [partial(_alone, job, cluster.slot.device, cluster.slot.cpus) for job in jobs]
    with Pool(cluster, len(jobs)) as pool:
        for index, result in pool.run(alone, [f"[{name}] " for name in names]):
            if isinstance(result, ZooError):
                raise ZooError(f"Training {names[index]} failed. {result}")
            yield index, result


def _alone(job: "Job", device: str, threads: int) -> TrainedFold:
    return job(claim_device(device, threads), Workers())

"""Comparing methods on several tasks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo.api.arguments import save_frames
from zoo.cluster.compute import Compute
from zoo.core.files import PathLike
from zoo.core.settings.recipes import find_suite
from zoo.families import key_of_flag, read_draft
from zoo.runs.benchmark.flag_advice import advising_keys
from zoo.runs.benchmark.running import Benchmark, run_suite
from zoo.runs.benchmark.suite import Suite


def benchmark(
    suite: PathLike | Mapping[str, Any],
    *,
    out: PathLike,
    data: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    cpus_per_worker: int | None = None,
    gpus_per_worker: float | None = None,
) -> Benchmark:
    """Train and test a suite's methods on its tasks, and write the tables. It resumes.

    Args:
        suite: A YAML file, the name of a packaged suite, or a dict with the same keys.
        out: The benchmark's folder. What it already holds is not trained again.
        data: The folder at which the suite's paths start. By default, that of its file, or the
            current one for a packaged suite or a dict.
        overrides: Keys of the suite by dotted name, such as `{"tasks.lung.train.epochs": 5}`.
        device: As in `zoo.train`.
        workers: Ray workers in all. With one and no `address`, Ray is not used.
        address: As in `zoo.train`.
        cpus_per_worker: As in `zoo.train`.
        gpus_per_worker: As in `zoo.train`.

    Examples:
        >>> task = {"features": "features/", "labels": "labels.csv", "folds": 4}
        >>> suite = {"tasks": {"lung": task}, "methods": ["abmil", "mean"]}
        >>> zoo.benchmark(suite, out="runs/table").table
    """
    folder, file = Path(out), None if isinstance(suite, Mapping) else find_suite(suite)
    source = file or save_frames(suite, folder.resolve() / "tables")
    compute = Compute(
        folder,
        device=device,
        workers=workers,
        address=address,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
    )
    read = Suite.read(source, overrides or {}, data)
    with advising_keys(key_of_flag), compute:
        return run_suite(read, file, read_draft, key_of_flag, folder, compute)

"""A set of files to score, here or on workers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError
from zoo.core.progress import progress_bar
from zoo.masks.pairing import pair_files
from zoo.masks.scoring import Scored, Scorer

_MOST_IN_A_JOB = 16


@dataclass(frozen=True)
class Case:
    id: str
    method: str
    prediction: Path
    reference: Path
    region: Path | None

    @property
    def files(self) -> list[Path]:
        return [self.prediction, self.reference, *([self.region] if self.region else [])]


def find_cases(
    predictions: Sequence[Path], references: Path, region: Path | None
) -> tuple[list[Case], list[str]]:
    """The cases, and a line for each file that is left out. One region file serves them all."""
    regions = pair_files(region, references).pairs if region and not region.is_file() else None
    cases, faults = [], []
    for method, folder in zip(_method_names(predictions), predictions, strict=True):
        found = pair_files(folder, references)
        faults += [f"These share one id: {', '.join(map(str, each))}." for each in found.ambiguous]
        for file in found.unpaired:
            lack = f"prediction in {folder}" if file in found.ids else "reference"
            faults += [f"{file} has no {lack}."] * (folder.is_dir() or file not in found.ids)
        for reference, prediction in found.pairs.items():
            if regions is not None and reference not in regions:
                faults.append(f"{reference} has no region in {region}, or has several.")
                continue
            own = region if regions is None else regions[reference]
            files = [each.absolute() for each in (prediction, reference)]
            cases.append(
                Case(found.ids[reference], method, files[0], files[1], own and own.absolute())
            )
    return cases, list(dict.fromkeys(faults))


def score_cases(
    scorer: Scorer, cases: Sequence[Case], compute: Compute
) -> dict[Case, Scored | str]:
    """Each case's figures, or why it failed."""
    results: dict[Case, Scored | str] = {}
    some = (
        _on_workers(scorer, cases, compute)
        if compute.uses_ray
        else (_score(scorer, [x]) for x in cases)
    )
    with progress_bar("Scoring", len(cases)) as advance:
        for each in some:
            results |= each
            advance(len(each))
    return {case: results[case] for case in cases}


def _on_workers(
    scorer: Scorer, cases: Sequence[Case], compute: Compute
) -> Iterator[dict[Case, Scored | str]]:
    from zoo.cluster.pool import Pool

    cluster = compute.cluster((file for each in cases for file in each.files), scorer.plugins)
    size = min(_MOST_IN_A_JOB, len(cases) // (4 * cluster.workers) or 1)
    jobs = [cases[start : start + size] for start in range(0, len(cases), size)]
    with Pool(cluster, len(jobs)) as pool:
        for at, result in pool.run([partial(_score, scorer, each) for each in jobs]):
            lost = (
                {x: f"{x.prediction}: {result}" for x in jobs[at]}
                if isinstance(result, ZooError)
                else None
            )
            yield lost or result  # type: ignore[misc]


def _score(scorer: Scorer, cases: Sequence[Case]) -> dict[Case, Scored | str]:
    results: dict[Case, Scored | str] = {}
    for case in cases:
        try:
            results[case] = scorer.score(scorer.pair(*case.files))
        except ZooError as error:
            results[case] = str(error)
    return results


def _method_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name or, where two have the same, as much of its path as tells them apart."""
    paths = [Path(os.path.abspath(each)) for each in folders]  # noqa: PTH100 (a link keeps its name)
    if not paths or len(set(paths)) < len(paths):
        raise ZooError("Give each method's predictions once, and then the references.")
    if len({each.name for each in paths}) == len(paths):
        return [each.name for each in paths]
    return [each.relative_to(os.path.commonpath(paths)).as_posix() for each in paths]

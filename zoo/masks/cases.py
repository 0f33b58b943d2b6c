"""Finding the cases to score, and scoring them in this process or on workers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log, progress_bar
from zoo.masks.pairing import pair_files
from zoo.masks.scoring import Scored, Scorer


@dataclass(frozen=True)
class Case:
    """One method's prediction for one reference."""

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
    """Return the cases, and a message for each file that is left out.

    Args:
        predictions: A folder or file for each method.
        references: The folder or file of reference masks.
        region: A folder with a region for each reference, one file for them all, or None.
    """
    regions = pair_files(region, references).pairs if region and not region.is_file() else None
    cases, faults = [], []
    for method, folder in zip(_method_names(predictions), predictions, strict=True):
        found = pair_files(folder, references)
        if all(found.tags):
            tags, real_tags = map(listing, found.tags)
            log.info("Names with '%s' in %s pair with those with '%s'.", tags, folder, real_tags)
        faults += [f"These share one id: {', '.join(map(str, same))}." for same in found.ambiguous]
        for file in found.unpaired:
            lack = f"prediction in {folder}" if file in found.ids else "reference"
            faults += [f"{file} has no {lack}."] * (folder.is_dir() or file not in found.ids)
        for reference, prediction in found.pairs.items():
            if regions is not None and reference not in regions:
                faults.append(f"{reference} has no region in {region}, or has several.")
                continue
            own = region if regions is None else regions[reference]
            files = prediction.absolute(), reference.absolute(), own and own.absolute()
            cases.append(Case(found.ids[reference], method, *files))
    return cases, list(dict.fromkeys(faults))


def score_cases(
    scorer: Scorer, cases: Sequence[Case], compute: Compute
) -> dict[Case, Scored | str]:
    """Score `cases` wherever `compute` says. A case that fails gets the reason as its result."""
    files = (file for case in cases for file in case.files)
    results = {}
    scored = compute.map(_Scoring(scorer), cases, files=files, plugins=scorer.plugins)
    with progress_bar("Scoring", len(cases)) as advance:
        for index, result in scored:
            results[index] = result
            advance(1)
    return {case: results[index] for index, case in enumerate(cases)}


@dataclass
class _Scoring(Work[Case, Scored | str]):
    scorer: Scorer

    def run(self, item: Case) -> Scored | str:
        try:
            return self.scorer.score(*item.files)
        except ZooError as error:
            return str(error)

    def lost(self, item: Case, error: ZooError) -> str:
        return f"{item.prediction}: {error}"


def _method_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name or, where two have the same, as much of its path as tells them apart."""
    paths = [Path(os.path.abspath(path)) for path in folders]  # noqa: PTH100 (a link keeps its name)
    if not paths or len(set(paths)) < len(paths):
        raise ZooError("Give each method's predictions once, and then the references.")
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]

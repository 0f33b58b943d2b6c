"""Finding the cases to score, and scoring them in this process or on workers."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from zoo.cluster.compute import Compute
from zoo.cluster.work import Work
from zoo.contracts.masks import MaskPair
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log, progress_bar
from zoo.masks.classes import spell_value
from zoo.masks.measuring.agreement import PairedMeasures, measure_pair
from zoo.masks.reading.class_maps import stored_classes
from zoo.masks.reading.files import mask_stem
from zoo.masks.reading.pairing import pair_files
from zoo.masks.reading.pairs import ReadPair
from zoo.masks.reading.segmenter_folder import is_segmenter_folder, probabilities_of
from zoo.masks.scoring.scorer import Scored, Scorer
from zoo.masks.scoring.sweep import Sweep, sweep_pair
from zoo.masks.scoring.worst import score_for_mean

NamePatients = Callable[[Iterable[str]], dict[str, str]]  # gives each id its patient


@dataclass(frozen=True)
class Case:
    """One method's prediction for one reference."""

    id: str
    method: str
    prediction: Path | None  # None if the method has none, or several
    reference: Path
    region: Path | None
    scores: Path | None = None  # the score map that a segmenter saved beside its mask
    fault: str = ""  # why it cannot be scored, if that is known before any file is read

    @property
    def key(self) -> str:
        """What the cases of all methods for one reference have in common."""
        return str(self.reference)

    @property
    def files(self) -> list[Path]:
        return [
            file for file in (self.prediction, self.reference, self.region, self.scores) if file
        ]

    def read(self, scorer: Scorer) -> ReadPair:
        if self.fault:
            raise ZooError(self.fault)
        return scorer.read_pair(self.prediction, self.reference, self.region, self.scores)


@dataclass(frozen=True)
class ScoredCase(Scored):
    """A case's figures, with those of its classes and its thresholds if they were asked for."""

    by_class: dict[str, Scored]
    sweep: Sweep | None
    measures: PairedMeasures | None = None


def find_cases(
    predictions: Sequence[Path], references: Path, region: Path | None, needs_scores: bool = False
) -> tuple[list[Case], list[str]]:
    """Return the cases, and a message for each file that makes no case.

    Args:
        predictions: A folder or file for each method.
        references: The folder or file of reference masks.
        region: A folder with a region for each reference, one file for them all, or None.
        needs_scores: Whether a segmenter's mask is of no use without its score map.
    """
    regions = pair_files(region, references).pairs if region and not region.is_file() else None
    cases, faults = [], []
    for method, folder in zip(_method_names(predictions), predictions, strict=True):
        found = pair_files(folder, references)
        if all(found.tags):
            tags, real_tags = map(listing, found.tags)
            log.info("Names with '%s' in %s pair with those with '%s'.", tags, folder, real_tags)
        faults += [f"These share one id: {', '.join(map(str, same))}." for same in found.ambiguous]
        faults += [f"{file} has no reference." for file in found.unpaired if file not in found.ids]
        # One file is given for one case, and a training run keeps the masks of its test alone.
        is_run = is_segmenter_folder(folder) and (folder / "splits.csv").is_file()
        is_for_all = folder.is_dir() and not is_run
        for reference in found.ids if is_for_all else found.pairs:
            if regions is not None and reference not in regions:
                faults.append(f"{reference} has no region in {region}, or has several.")
                continue
            own = region if regions is None else regions[reference]
            prediction, scores, fault = found.pairs.get(reference), None, ""
            if prediction is None:
                fault = f"{reference} has no prediction in {folder}, or has several."
            elif is_segmenter_folder(folder):
                if (beside := probabilities_of(prediction, folder)).is_file():
                    scores = beside.absolute()
                elif needs_scores:
                    fault = f"--threshold applies to {beside}, which does not exist."
            case = Case(
                id=found.ids[reference],
                method=method,
                prediction=prediction.absolute() if prediction else None,
                reference=reference.absolute(),
                region=own.absolute() if own else None,
                scores=scores,
                fault=fault,
            )
            cases.append(case)
    return cases, list(dict.fromkeys(faults))


def find_patients(cases: Sequence[Case], name_patients: NamePatients) -> dict[str, str]:
    """The patient of each of `cases` by its key.

    An id may be shorter than any name that the user knows, as `01` is for `01_manual1.gif`, so the
    names of the references and then of the predictions are tried too.
    """

    def by_key(names: dict[str, str]) -> dict[str, str]:
        patients = name_patients(names.values())
        return {key: patients[name] for key, name in names.items()}

    try:
        return by_key({case.key: case.id for case in cases})
    except ZooError:
        references = {case.key: case.reference for case in cases}
        predictions = {case.key: case.prediction or case.reference for case in reversed(cases)}
        for files in (references, predictions):
            with suppress(ZooError):
                return by_key(
                    {key: mask_stem(file.name) or file.stem for key, file in files.items()}
                )
        raise


def score_cases(
    scorer: Scorer, cases: Sequence[Case], compute: Compute
) -> dict[Case, ScoredCase | str]:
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
class _Scoring(Work[Case, ScoredCase | str]):
    scorer: Scorer

    def run(self, item: Case) -> ScoredCase | str:
        try:
            return self._score(item, item.read(self.scorer))
        except ZooError as error:
            return str(error)

    def _score(self, case: Case, read: ReadPair) -> ScoredCase:
        scorer = self.scorer
        whole = score_for_mean(scorer, read.pair)
        cautions = read.cautions + whole.cautions
        is_measured = read.pair.ndim == 2 and scorer.measurer is not None
        by_class, class_pairs = {}, {}
        for name, pair in read.class_pairs():
            by_class[name] = score_for_mean(scorer, pair)
            if is_measured:  # the pairs of a volume's classes would fill the memory
                class_pairs[name] = pair
        sweep = sweep_pair(scorer, read.pair) if scorer.settings.sweep else None
        if isinstance(sweep, str):
            sweep, cautions = None, [*cautions, f"not swept, as {sweep}"]
        measures = None
        if is_measured and scorer.measurer:
            measures = measure_pair(scorer.measurer, read.pair, _named(case, class_pairs))
        return ScoredCase(whole.figures, cautions, whole.skipped, by_class, sweep, measures)

    def lost(self, item: Case, error: ZooError) -> str:
        return f"{item.prediction}: {error}"


def _named(case: Case, classes: Mapping[str, MaskPair]) -> dict[str, MaskPair]:
    """The `classes` under the names that a segmenter stored in its mask, if it did."""
    stored = stored_classes(case.prediction) if classes and case.prediction else []
    names = {spell_value(value): one.name for one in stored for value in (one.number, one.colour)}
    return {names.get(name, name): pair for name, pair in classes.items()}


def _method_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name or, where two have the same, as much of its path as tells them apart."""
    paths = [Path(os.path.abspath(path)) for path in folders]  # noqa: PTH100 (a link keeps its name)
    if not paths or len(set(paths)) < len(paths):
        raise ZooError("Give each method's predictions once, and then the references.")
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]

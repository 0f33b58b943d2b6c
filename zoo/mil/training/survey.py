"""Checking every feature file of a cohort before training starts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zoo.cohort.labels import Label
from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.folders.fingerprints import readable_fingerprints
from zoo.core.memory.node_cache import NodeCache
from zoo.core.progress import log, progress_bar
from zoo.mil.recipe import SlideRecipe
from zoo.slides.features.declared import (
    check_declared_name,
    check_declared_width,
    declare,
    named_by_folder,
)
from zoo.slides.features.held_bag import HeldBag
from zoo.slides.features.named_encoders import NamedEncoder, check_one_encoder
from zoo.slides.records import Preprocessing


@dataclass(frozen=True)
class Survey:
    file: HeldBag
    fingerprints: tuple[str, ...]  # of the file's bytes

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def dim(self) -> int:
        return self.file.shape[1]

    @property
    def preprocessing(self) -> Preprocessing | None:
        record = self.file.outline.record
        return record.preprocessing if record else None

    @property
    def named_encoder(self) -> NamedEncoder | None:
        return self.file.outline.named_encoder


def survey_files(files: Mapping[Path, Label], is_declared: bool, cache: NodeCache) -> list[Survey]:
    """Read every file into the `cache`, so that all faults are listed together, before training.

    `is_declared` says whether the user has stated how the features were made.
    """
    surveys: list[Survey] = []
    faults, empty = [], []
    with progress_bar("Checking features", len(files)) as advance:
        for path, label in files.items():
            try:
                file = HeldBag(path, cache)
            except ZooError as error:
                faults.append(str(error))
            else:
                if file.shape[0]:
                    _share_preprocessing(file, surveys[-1].preprocessing if surveys else None)
                    # Hashed now, while the system still has the file's bytes in memory.
                    surveys.append(Survey(file, readable_fingerprints(path)))
                else:
                    empty.append(label.slide_id)
            advance(1)
    if streamed := sum(not survey.file.is_in_memory for survey in surveys):
        log.info(
            "%d of the %d feature files do not fit in memory, and are read in every epoch.",
            streamed,
            len(surveys),
        )
    if empty:
        log.warning("Left out, with no tissue (%d): %s.", len(empty), listing(empty))
    of_other_tools = {one.path: one.named_encoder for one in surveys if not one.preprocessing}
    check_one_encoder(of_other_tools, is_declared)
    for usual, count in Counter(survey.dim for survey in surveys).most_common(1):
        others = f"and {count} other files have {usual}"
        odd = (survey for survey in surveys if survey.dim != usual)
        faults += [f"{survey.path} has {survey.dim} features, {others}." for survey in odd]
    if faults:
        raise ZooError(fault_list(f"Files that cannot be used ({len(faults)}):", faults))
    return surveys


def _share_preprocessing(file: HeldBag, usual: Preprocessing | None) -> None:
    """Let files that were made alike share one record of it, since every worker is sent them."""
    if (record := file.outline.record) and record.preprocessing == usual:
        shared = record.model_copy(update={"preprocessing": usual})
        file.outline = replace(file.outline, record=shared)


def named_encoder(surveys: Sequence[Survey]) -> NamedEncoder | None:
    """The encoder that another tool's files name, if any does."""
    named = [survey.named_encoder for survey in surveys if survey.named_encoder]
    return max(named, key=lambda encoder: bool(encoder.name), default=None)


def check_made_alike(surveys: Sequence[Survey]) -> None:
    """Refuse files whose records say that they were made in different ways."""
    first, remedy = surveys[0], "Train on features of one kind."
    for survey in surveys[1:]:
        pair = f"{first.path} and {survey.path}"
        if first.preprocessing and survey.preprocessing:
            names = ("in the first", "in the second")
            if changes := first.preprocessing.differences(survey.preprocessing, names):
                raise ZooError(f"{pair} were made differently:\n{changes}\n{remedy}")
        elif first.preprocessing or survey.preprocessing:
            raise ZooError(f"Of {pair}, only one records how it was made. {remedy}")


def shared_preprocessing(surveys: Sequence[Survey], recipe: SlideRecipe) -> Preprocessing | None:
    """How the features were made, which must be the same for all. None if nobody knows."""
    unused = {"encoder"} if recipe.features_from else {"encoder", "tiling"}
    if recipe.slides is None and (given := sorted(recipe.model_fields_set & unused)):
        log.warning("Not used, as the features are already made: %s.", " and ".join(given))
    check_made_alike(surveys)
    first = surveys[0]
    if recipe.features_from is None:
        if first.preprocessing is None and (named := named_encoder(surveys)):
            log.warning("The model will take only features from %s. See --features-from.", named)
        elif first.preprocessing is None:
            log.warning(
                "The features do not record their encoder, so the model will take features only. "
                "--features-from declares it."
            )
        return first.preprocessing
    if first.preprocessing:
        raise ZooError(f"{first.path} records how it was made. Leave out --features-from.")
    declared = declare(recipe.plugin("features_from"), recipe.tiling)
    in_files, by_folder = named_encoder(surveys), named_by_folder(first.path)
    check_declared_name(declared, in_files)
    if not (in_files and in_files.name):
        check_declared_name(declared, by_folder)
    check_declared_width(declared, first.dim, first.path, in_files or by_folder)
    return declared

"""Checking every feature file of a cohort before training starts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from zoo.cohort.labels import Label
from zoo.core.errors import ZooError, fault_list, listing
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


def survey_files(files: Mapping[Path, Label], is_declared: bool, cache: NodeCache) -> list[HeldBag]:
    """Read every file into the `cache`, so that all faults are listed together, before training.

    `is_declared` says whether the user has stated how the features were made.
    """
    bags: list[HeldBag] = []
    faults, empty = [], []
    with progress_bar("Checking features", len(files)) as advance:
        for path, label in files.items():
            try:
                file = HeldBag(path, cache)
            except ZooError as error:
                faults.append(str(error))
            else:
                if file.shape[0]:
                    _share_preprocessing(file, bags[-1].preprocessing if bags else None)
                    bags.append(file)
                else:
                    empty.append(label.slide_id)
            advance(1)
    if streamed := sum(not bag.is_in_memory for bag in bags):
        log.info(
            "%d of the %d feature files do not fit in memory, and are read in every epoch.",
            streamed,
            len(bags),
        )
    if empty:
        log.warning("Left out, with no tissue (%d): %s.", len(empty), listing(empty))
    of_other_tools = {one.path: one.named_encoder for one in bags if not one.preprocessing}
    check_one_encoder(of_other_tools, is_declared)
    for usual, count in Counter(bag.dim for bag in bags).most_common(1):
        others = f"and {count} other files have {usual}"
        odd = (bag for bag in bags if bag.dim != usual)
        faults += [f"{bag.path} has {bag.dim} features, {others}." for bag in odd]
    if faults:
        raise ZooError(fault_list(f"Files that cannot be used ({len(faults)}):", faults))
    return bags


def _share_preprocessing(file: HeldBag, usual: Preprocessing | None) -> None:
    """Let files that were made alike share one record of it, since every worker is sent them."""
    if (record := file.outline.record) and record.preprocessing == usual:
        shared = record.model_copy(update={"preprocessing": usual})
        file.outline = replace(file.outline, record=shared)


def named_encoder(bags: Sequence[HeldBag]) -> NamedEncoder | None:
    """The encoder that another tool's files name, if any does."""
    named = [bag.named_encoder for bag in bags if bag.named_encoder]
    return max(named, key=lambda encoder: bool(encoder.name), default=None)


def check_made_alike(bags: Sequence[HeldBag]) -> None:
    """Refuse files whose records say that they were made in different ways."""
    first, remedy = bags[0], "Train on features of one kind."
    for bag in bags[1:]:
        pair = f"{first.path} and {bag.path}"
        if first.preprocessing and bag.preprocessing:
            names = ("in the first", "in the second")
            if changes := first.preprocessing.differences(bag.preprocessing, names):
                raise ZooError(f"{pair} were made differently:\n{changes}\n{remedy}")
        elif first.preprocessing or bag.preprocessing:
            raise ZooError(f"Of {pair}, only one records how it was made. {remedy}")


def shared_preprocessing(bags: Sequence[HeldBag], recipe: SlideRecipe) -> Preprocessing | None:
    """How the features were made, which must be the same for all. None if nobody knows."""
    unused = {"encoder"} if recipe.features_from else {"encoder", "tiling"}
    if recipe.slides is None and (given := sorted(recipe.model_fields_set & unused)):
        log.warning("Not used, as the features are already made: %s.", " and ".join(given))
    check_made_alike(bags)
    first = bags[0]
    if recipe.features_from is None:
        if first.preprocessing is None and (named := named_encoder(bags)):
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
    in_files, by_folder = named_encoder(bags), named_by_folder(first.path)
    check_declared_name(declared, in_files)
    if not (in_files and in_files.name):
        check_declared_name(declared, by_folder)
    check_declared_width(declared, first.dim, first.path, in_files or by_folder)
    return declared

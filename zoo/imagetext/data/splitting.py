"""Giving each study its role."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from zoo.cohort.splits.by_patient_id import assign_roles
from zoo.cohort.splits.leaks import checked_split
from zoo.cohort.splits.roles import Fold, Role, SplitItem
from zoo.core.folders.fingerprints import file_fingerprint, readable_fingerprints
from zoo.images.reading import in_threads
from zoo.imagetext.data.settings import DataSettings
from zoo.imagetext.data.sources import Study
from zoo.inference.members import Identity
from zoo.inference.overlap import seen_by_parent


def split_studies(
    studies: Sequence[Study], settings: DataSettings, parent: str | None = None
) -> tuple[list[Study], list[str]]:
    """The `studies` with their roles, and the patients whom the user allowed on two sides.

    A patient from whom the model `parent` learned is only trained on or, if the source sets them
    aside for the test, left out.
    """
    contents = _contents(study.image for study in studies if study.image)
    items = [
        SplitItem(str(study.image), study.patient, "", content=contents.get(study.image, ""))
        if study.image
        else SplitItem(f"text {number}", study.patient, "")
        for number, study in enumerate(studies)
    ]

    by_name = {item.name: study for item, study in zip(items, studies, strict=True)}

    def identify(item: SplitItem) -> Identity:
        image = by_name[item.name].image
        return Identity((), item.patient, readable_fingerprints(image) if image else ())

    seen = seen_by_parent(parent, items, identify)

    def draw(linked: Sequence[SplitItem]) -> list[Fold]:
        pairs = zip(studies, linked, strict=True)
        examples = [(study.source, item.patient, study.role) for study, item in pairs]
        roles = assign_roles(examples, settings.split, settings.seed)
        fold: Fold = {item.name: role for item, role in zip(linked, roles, strict=True)}
        untested = {item.patient for item in linked if item.name in seen}
        for study, item in zip(studies, linked, strict=True):
            if item.patient in untested and study.role == "test":
                fold.pop(item.name, None)
            elif item.patient in untested and study.role != "validation":
                fold[item.name] = "train"
        return [fold]

    split = checked_split(items, draw, allow_leaks=settings.allow_leaks)
    [fold] = split.folds
    placed = [
        replace(study, role=cast(Role, fold[item.name]))
        for study, item in zip(studies, items, strict=True)
        if item.name in fold
    ]
    return placed, split.leaked


def _contents(files: Iterable[Path]) -> dict[Path, str]:
    """A checksum of each file that may be a copy. One whose size no other has is not read."""
    by_size = defaultdict(list)
    for file in files:
        by_size[file.stat().st_size].append(file)
    alike = [file for same in by_size.values() if len(same) > 1 for file in same]
    return dict(zip(alike, in_threads(file_fingerprint, alike), strict=True))

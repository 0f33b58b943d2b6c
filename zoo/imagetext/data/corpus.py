"""All the sources together: images and sentences, each in a pool of their own."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError, fault_list
from zoo.core.progress import log
from zoo.core.results import Rows
from zoo.images.reading import header_fault, in_threads
from zoo.imagetext.data.sources import Patients, Source, Study, read_source
from zoo.labeler.rules import Labeler, Labels
from zoo.labeler.vocabulary import Vocabulary


@dataclass(frozen=True)
class Items:
    """Images or texts."""

    items: list  # files, or sentences
    labels: np.ndarray  # (N, findings): 1 present, 0 absent or unmentioned, -1 uncertain
    is_labelled: np.ndarray
    weights: np.ndarray
    patients: list[str]
    names: list[str]

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True)
class Part:
    """One side of the split."""

    images: Items
    texts: Items  # each once, however many reports have it
    own_texts: list[list[int]]  # for each image, the sentences of its report

    @property
    def pairs(self) -> np.ndarray:
        return np.flatnonzero([bool(each) for each in self.own_texts])


def read_studies(
    sources: Sequence[Source], vocabulary: Vocabulary, exclude: Patients
) -> tuple[list[Study], list[str]]:
    """The studies, and the images that cannot be read."""
    labeler = Labeler(vocabulary)
    studies = [x for n, each in enumerate(sources) for x in read_source(n, each, labeler, exclude)]
    files = Counter(each.image for each in dict.fromkeys(studies) if each.image)
    if twice := [str(file) for file, count in files.items() if count > 1]:
        heading = "These images are in several rows or sources that differ. Keep one of each:"
        raise ZooError(fault_list(heading, twice, 10))
    faults = {
        x: fault
        for x, fault in zip(files, in_threads(header_fault, list(files)), strict=True)
        if fault
    }
    if faults:
        log.warning("%s", fault_list("These images are left out:", list(faults.values()), 10))
    kept = [replace(x, image=None) if x.image in faults else x for x in dict.fromkeys(studies)]
    return kept, [str(file) for file in faults]


def make_part(studies: Sequence[Study], sources: Sequence[Source], findings: int) -> Part:
    def pool(rows: Sequence[tuple[object, Labels | None, Study]]) -> Items:
        values = [[value or 0 for value in labels or [0] * findings] for _, labels, _ in rows]
        return Items(
            items=[item for item, _, _ in rows],
            labels=np.array(values, np.int8).reshape(len(rows), findings),
            is_labelled=np.array([labels is not None for _, labels, _ in rows], bool),
            weights=np.array([sources[study.source].weight for _, _, study in rows]),
            patients=[study.patient for _, _, study in rows],
            names=[study.name for _, _, study in rows],
        )

    texts: dict[tuple[str, Labels], Study] = {}
    for study in sorted(studies, key=lambda each: -sources[each.source].weight):
        for each in study.texts:
            texts.setdefault(each, study)
    position = {each: at for at, each in enumerate(texts)}
    pictured = [each for each in studies if each.image]
    return Part(
        images=pool([(each.image, each.labels, each) for each in pictured]),
        texts=pool([(text, labels, study) for (text, labels), study in texts.items()]),
        own_texts=[[position[text] for text in each.texts] for each in pictured],
    )


def make_parts(
    studies: Sequence[Study], sources: Sequence[Source], findings: int
) -> dict[str, Part]:
    return {
        role: make_part([each for each in studies if each.role == role], sources, findings)
        for role in ("train", "validation", "test")
    }


def fingerprint(studies: Sequence[Study]) -> str:
    """Of all but the pixels, so that a damaged image can be replaced and the run resumed."""
    digest = hashlib.sha256()
    for each in studies:
        digest.update(repr(replace(each, image=each.image and Path(each.image.name))).encode())
    return digest.hexdigest()


def split_rows(studies: Sequence[Study]) -> Rows:
    """The contents of splits.csv."""
    rows = [
        vars(study) | {"image": study.image and study.name, "case_id": study.patient}
        for study in studies
    ]
    columns = ["source", "image", "case_id", "role"]
    return Rows(columns, [{column: row[column] for column in columns} for row in rows])

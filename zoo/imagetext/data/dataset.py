"""A recipe's data, read, split and tied to the prompts by which a model is judged."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Self

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.tables.table import column_key
from zoo.imagetext.answering.prompts import Prompts
from zoo.imagetext.data.corpus import ItemPool, Part, make_parts, read_studies
from zoo.imagetext.data.settings import DataSettings
from zoo.imagetext.data.sources import Study
from zoo.imagetext.data.splitting import split_studies
from zoo.imagetext.data.truth import Truth
from zoo.labeler.rules import Labeler
from zoo.labeler.vocabulary import Finding, Vocabulary


@dataclass(frozen=True)
class ImageTextData:
    parts: dict[str, Part]  # by role
    vocabulary: Vocabulary
    prompts: Prompts
    leaked: tuple[str, ...] = ()  # the patients whom the user allowed on two sides

    def truth(self, items: ItemPool, prompts: Prompts) -> Truth:
        return Truth.of(items, prompts.names, self.vocabulary)

    def scorable(self, role: str) -> Prompts:
        """Return the prompts of the findings that are both present and absent in a part's images.

        Classes that exclude each other are all kept, because each is a possible wrong answer.
        """
        names = self.truth(self.parts[role].images, self.prompts).scorable
        if not names:
            return Prompts({}, {})
        return self.prompts.only(names, self.vocabulary) if self.prompts.absent else self.prompts

    def inputs(self, side: str) -> list:
        """Every image or text that the tower of this `side` may be asked to encode."""
        if side == "image":
            return [file for part in self.parts.values() for file in part.images.items]
        texts = [text for part in self.parts.values() for text in part.texts.items]
        return texts + self.prompts.sentences

    def without_test(self) -> Self:
        parts = {role: part for role, part in self.parts.items() if role != "test"}
        return replace(self, parts=parts)


def read_data(
    settings: DataSettings,
    vocabulary: Vocabulary,
    *,
    split: bool = True,
    parent: str | None = None,
) -> tuple[ImageTextData, list[Study], list[str]]:
    """Return the data, its studies, and the paths of the images that cannot be read.

    If `split` is false, no split is drawn: a source that has no test rows of its own is used for
    testing in full. `parent` is a model whose training patients must stay out of the test.
    """
    prompts = Prompts.built_in(vocabulary)
    if settings.prompts is not None:
        prompts = Prompts.parse(settings.prompts)
        vocabulary = _with_classes(vocabulary, prompts.names)
    prompts = prompts.only(settings.findings, vocabulary)
    sources = settings.all_sources()
    classes = [] if settings.prompts is None else prompts.names
    studies, failed = read_studies(
        sources,
        Labeler(vocabulary),
        settings.exclude,
        classes,
        where=settings.where,
        doubt="refuse" if split else "guess",
    )
    _check_classes(classes, studies, vocabulary)
    leaked: list[str] = []
    if split:
        studies, leaked = split_studies(studies, settings, parent)
    else:
        official = {study.source for study in studies if study.role == "test"}
        studies = [
            study if study.source in official else replace(study, role="test") for study in studies
        ]
    parts = make_parts(studies, sources, len(vocabulary.names))
    return ImageTextData(parts, vocabulary, prompts, tuple(leaked)), studies, failed


def _with_classes(vocabulary: Vocabulary, names: list[str]) -> Vocabulary:
    """Add the user's own classes to the vocabulary, so that a table's labels match them by name."""
    new = {name: Finding() for name in names if vocabulary.find(name) is None}
    values = vocabulary.model_dump() | {"findings": vocabulary.findings | new}
    return Vocabulary.parse(values, "The prompts")


def _check_classes(classes: list[str], studies: list[Study], vocabulary: Vocabulary) -> None:
    """A class that no table has by name stands for its whole finding, which may be wider."""
    keys, by_finding = list(map(column_key, classes)), defaultdict(list)
    named = {name for study in studies for name, _ in study.classes}
    labelled = [study for study in studies if study.labels]
    for name in classes:
        by_finding[vocabulary.find(name)].append(name)
    for at, names in by_finding.items():
        spelled_twice = any(keys.count(column_key(name)) > 1 for name in names)
        if spelled_twice or (len(names) > 1 and not named.issuperset(names)):
            raise ZooError(
                f"The prompts for {listing(names)} are for one finding, and the labels do not "
                "tell them apart. Join them."
            )
        finding = vocabulary.names[at or 0]
        for name in names:
            is_alias = column_key(name) != column_key(finding)
            if is_alias and any(name not in dict(study.classes) for study in labelled):
                log.warning("Where a table has no '%s', it is scored as '%s'.", name, finding)

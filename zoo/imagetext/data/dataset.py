"""A recipe's data, read, split and tied to the prompts by which a model is judged."""

from dataclasses import dataclass, replace
from typing import Self

from zoo.core.errors import ZooError, listing
from zoo.imagetext.data.corpus import Items, Part, make_parts, read_studies
from zoo.imagetext.data.sources import Study
from zoo.runs.splits.by_patient_id import assign_roles
from zoo.imagetext.data.truth import Truth
from zoo.imagetext.prompts import Prompts
from zoo.imagetext.data.settings import DataSettings
from zoo.labeler.vocabulary import Finding, Vocabulary


@dataclass(frozen=True)
class Data:
    parts: dict[str, Part]  # by role
    vocabulary: Vocabulary
    prompts: Prompts

    def truth(self, items: Items, prompts: Prompts) -> Truth:
        return Truth.of(items, prompts.names, self.vocabulary)

    def scorable(self, role: str) -> Prompts:
        """The prompts of the findings that some of that part's images have, and some lack.

        Classes that exclude each other are all kept, as each is a possible wrong answer.
        """
        names = self.truth(self.parts[role].images, self.prompts).scorable
        if not names:
            return Prompts({}, {})
        return self.prompts.only(names, self.vocabulary) if self.prompts.absent else self.prompts

    def inputs(self, side: str) -> list:
        """All that the tower of this `side` may be asked to encode."""
        if side == "image":
            return [file for part in self.parts.values() for file in part.images.items]
        texts = [text for part in self.parts.values() for text in part.texts.items]
        return texts + self.prompts.sentences

    def without_test(self) -> Self:
        return replace(self, parts={k: x for k, x in self.parts.items() if k != "test"})


def read_data(
    settings: DataSettings, vocabulary: Vocabulary, *, split: bool = True
) -> tuple[Data, list[Study], list[str]]:
    """With its studies and unreadable images. Unless `split`, all unsplit sources are test."""
    prompts = Prompts.built_in(vocabulary)
    if settings.prompts is not None:
        prompts = Prompts.parse(settings.prompts)
        vocabulary = _with_classes(vocabulary, prompts.names)
    prompts = prompts.only(settings.findings, vocabulary)
    sources = settings.all_sources()
    studies, failed = read_studies(sources, vocabulary, settings.exclude)
    if split:
        examples = [(study.source, study.patient, study.role) for study in studies]
        roles = assign_roles(examples, settings.split, settings.seed)
        studies = [replace(study, role=role) for study, role in zip(studies, roles, strict=True)]
    else:
        official = {each.source for each in studies if each.role == "test"}
        studies = [x if x.source in official else replace(x, role="test") for x in studies]
    return (
        Data(make_parts(studies, sources, len(vocabulary.names)), vocabulary, prompts),
        studies,
        failed,
    )


def _with_classes(vocabulary: Vocabulary, names: list[str]) -> Vocabulary:
    """So that a table's labels are tied to the user's own classes, by name."""
    known = [at for name in names if (at := vocabulary.find(name)) is not None]
    if twice := [name for name in names if known.count(vocabulary.find(name)) > 1]:  # type: ignore[arg-type]
        raise ZooError(f"The prompts for {listing(twice)} are for one finding. Join them.")
    new = {name: Finding() for name in names if vocabulary.find(name) is None}
    values = vocabulary.model_dump() | {"findings": vocabulary.findings | new}
    return Vocabulary.parse(values, "The prompts")

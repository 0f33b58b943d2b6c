"""Keeping a model's training patients out of a cohort that is to be scored or calibrated on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from zoo.cohort.splits.roles import SplitItem
from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.images.reading import in_threads
from zoo.inference.answerer import Answerer
from zoo.inference.cases import InputCase
from zoo.inference.driving.inquiry import identify
from zoo.inference.members import FoldChoice, Identity, Members, TrainingPatients
from zoo.runs.parent import ListedData, listed_for, load_parent


@dataclass(frozen=True)
class Overlap:
    """How a cohort's cases stand to the run that trained the model.

    Attributes:
        members: Those that answer each case.
        is_checked: False for a model outside its run, unless a registry lists some of the cases.
        unit: What messages call a case.
    """

    members: Mapping[InputCase, Members]
    is_checked: bool
    unit: str

    @classmethod
    def find(
        cls,
        known: TrainingPatients,
        answerer: Answerer,
        cases: Sequence[InputCase],
        fold: FoldChoice | None,
        listed: ListedData,
    ) -> Self:
        """Choose the members for each of `cases`, and refuse a cohort that they have all seen.

        Every member counts as having seen the patients of the `listed` data.
        """

        def identity(case: InputCase) -> Identity:
            if known.by_fingerprint or listed.files:
                with suppress(ZooError):  # a file that cannot be read fails when it is answered
                    return identify(answerer, case)
            return Identity(case.names or [case.id], case.patient)

        known.check_fold(fold, answerer.members)
        identities = dict(zip(cases, in_threads(identity, cases), strict=True))
        chosen = known.choose_for_cohort(list(identities.values()), fold)
        public = _of_listed_patients(listed, identities, fold)
        members = dict(zip(identities, chosen, strict=True)) | public
        found = cls(members, known.are_known or bool(public), answerer.unit)
        if found.seen and not found.unseen:
            raise ZooError(
                f"Nothing is left: the model was trained on the patients of all {len(cases):,} "
                f"{found.unit}s ({listing(found.patients, 5)}), so its answers flatter it. Give "
                f"other patients. {found.doubt}".rstrip()
            )
        return found

    @property
    def seen(self) -> list[InputCase]:
        """The cases that no member can answer without having learned from their patient."""
        return [case for case, members in self.members.items() if members.have_seen]

    @property
    def unseen(self) -> list[InputCase]:
        return [case for case, members in self.members.items() if not members.have_seen]

    @property
    def patients(self) -> list[str]:
        """The patients of the `seen` cases."""
        return sorted({case.patient or case.id for case in self.seen})

    @property
    def doubt(self) -> str:
        if any(members.by_id_alone for members in self.members.values()):
            return "If these ids only coincide with the run's, give --fold all."
        return ""

    @property
    def headline(self) -> str:
        """What must stand beside the figures."""
        if not self.seen:
            return ""
        return (
            f"Left out, as the model was trained on their patients: {len(self.seen):,} of "
            f"{len(self.members):,} {self.unit}s."
        )

    @property
    def note(self) -> str:
        """The whole account, which names patients and so stays out of a model's card."""
        if not self.is_checked:
            return (
                "Overlap with its training patients is unchecked: only a run's folder lists them."
            )
        sentences = []
        if self.seen:
            sentences += [self.headline, f"Those patients are {listing(self.patients)}."]
        if held_out := sum(bool(self.members[case].folds) for case in self.unseen):
            sentences.append(
                f"Answered by members that never saw their patients, and not by the whole model: "
                f"{held_out:,} {self.unit}s."
            )
        if not sentences:
            return "None of these patients is among those that the model was trained on."
        return " ".join([*sentences, self.doubt]).rstrip()


def _of_listed_patients(
    listed: ListedData, cases: Mapping[InputCase, Identity], fold: FoldChoice | None
) -> dict[InputCase, Members]:
    """The `cases` whose patients have a `listed` file. With `fold` "all", no name counts."""
    by_file, by_name = set[str](), set[str]()
    for case, identity in cases.items():
        if listed.has_file(identity.hashes):
            by_file.add(case.patient or case.id)
        elif fold != "all" and listed.has_name(identity.names):
            by_name.add(case.patient or case.id)
    return {
        case: Members(have_seen=True, by_id_alone=patient not in by_file)
        for case in cases
        if (patient := case.patient or case.id) in by_file or patient in by_name
    }


def seen_by_parent(
    parent: str | None, items: Sequence[SplitItem], identify: Callable[[SplitItem], Identity]
) -> set[str]:
    """The names of the `items` whose patients taught the model that a run starts from.

    Args:
        parent: That model's name, or None if there is none or leaks are allowed.
        items: The run's examples.
        identify: Gives what may tie one of them to the parent's run.
    """
    if not parent:
        return set()
    model = load_parent(parent)
    known, listed = TrainingPatients.of(model), listed_for(model, parent)
    if not (known.are_known or listed):
        return set()
    pairs = zip(items, in_threads(identify, items), strict=True)
    patients = {
        item.patient
        for item, case in pairs
        if known.may_have_taught(case)
        or listed.has_file(case.hashes)
        or listed.has_name([item.name])
    }
    if patients == {item.patient for item in items}:
        raise ZooError(
            f"Nobody is left to test: the starting model learned from all {len(patients):,} "
            f"patients ({listing(sorted(patients), 5)}). Add new patients. If these are other "
            "people with the same ids, pass --allow-leaks."
        )
    if patients:
        log.warning(
            "The starting model learned from patients with these ids or files, so they are not "
            "tested (%d): %s.",
            len(patients),
            listing(sorted(patients)),
        )
    return {item.name for item in items if item.patient in patients}

"""Which members of a model answer a case, by the records of the run that trained it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from zoo.cohort.patients.identifying import known_patients
from zoo.core.errors import ZooError, listing
from zoo.core.folders.fingerprints import readable_fingerprints, strict_stamp
from zoo.core.folders.output import stored_rows
from zoo.core.progress import log
from zoo.runs.training.input_record import recorded_inputs
from zoo.runs.training.lineage import learned_by_ancestors, run_around
from zoo.slides.sources import bare_id
from zoo.store.model import Model

FoldChoice = int | Literal["held-out", "all"]

# Two cohorts easily share an id such as 7 or P01, but not a collection's barcode or a long number.
_UNIQUE_ID = re.compile(r"TCGA-\w\w-\w{4}|C3[LN]-\d{5}|(\D*\d){8}", re.IGNORECASE)


def read_fold(given: object) -> FoldChoice | None:
    """What `--fold` says: a member's number, "held-out", "all", or nothing."""
    if given is None:
        return None
    if given == "held-out":
        return "held-out"
    if given == "all":
        return "all"
    if not str(given).isdecimal():
        raise ZooError(f"--fold takes a number from 0, held-out or all, and not '{given}'.")
    return int(str(given))


def check_folds(folds: Iterable[int], members: int) -> None:
    """Refuse any of the `folds` that a model with so many `members` lacks."""
    if absent := [fold for fold in folds if not 0 <= fold < members]:
        known = listing(range(members))
        raise ZooError(f"There is no fold {absent[0]}. This model's folds are: {known}.")


@dataclass(frozen=True)
class Identity:
    """What may show that a case is one of a run's patients.

    Attributes:
        names: The ids of its slides or images.
        patient: Whose it is, if that is known.
        fingerprints: Those of its files, by which a renamed copy is known.
        origins: Hashes of what its files were made from, such as the slide of some features.
    """

    names: Sequence[str] = ()
    patient: str | None = None
    fingerprints: Sequence[str] = ()
    origins: Sequence[str] = ()

    @property
    def hashes(self) -> list[str]:
        return [*self.fingerprints, *self.origins]


@dataclass(frozen=True)
class Members:
    """The members that answer one case.

    Attributes:
        folds: Their numbers, counted from 0. Empty if the whole model answers.
        have_seen: Whether any of them learned from the case's patient, which flatters the answer.
        by_id_alone: Whether only a short id, which may coincide, ties the case to the run.
    """

    folds: tuple[int, ...] = ()
    have_seen: bool = False
    by_id_alone: bool = False

    @property
    def warning(self) -> str:
        """What the user must know of the answer. Empty if there is nothing."""
        if not self.have_seen:
            return ""
        if self.by_id_alone:
            return (
                "The model was trained on a patient with this id, so the answer may flatter it. "
                "If this is another patient, give --fold all."
            )
        return "The model was trained on this patient, so the answer flatters it."


@dataclass(frozen=True)
class TrainingPatients:
    """Who trained each member of a model.

    A model's own folder names no patient. Only the run around it does, so nothing is known of a
    model that was moved out of its run.

    Attributes:
        members: How many members the run's records describe. 0 outside a run.
        learners: For each patient of the run, the members that learned from them.
        by_name: The patients of each of the run's slides or images.
        by_fingerprint: The patients of each of the run's files. A family may record none.
        has_slides: Whether the names are slides' ids, which hold no folder or extension.
    """

    members: int = 0
    learners: Mapping[str, frozenset[int]] = field(default_factory=dict)
    by_name: Mapping[str, Collection[str]] = field(default_factory=dict)
    by_fingerprint: Mapping[str, Collection[str]] = field(default_factory=dict)
    has_slides: bool = False

    @classmethod
    def of(cls, model: Model, roles: tuple[str, ...] = ("train", "validation")) -> Self:
        """Read the run around `model`.

        Args:
            model: A loaded or newly trained model, or some of one's members.
            roles: Those in which a member counts as having learned from a patient. Validation
                chose its epoch and its threshold.
        """
        if not (run := run_around(model)):
            return cls()
        splits = run / "splits.csv"
        return cls._read(splits, strict_stamp(splits), roles, model.run_folds)

    @classmethod
    @lru_cache(maxsize=4)  # since `Model.predict` asks for every case
    def _read(cls, splits: Path, stamp: str, roles: tuple[str, ...], kept: tuple[int, ...]) -> Self:
        rows = [row for row in stored_rows(splits) if row.get("case_id") and row.get("role")]
        if not rows:
            return cls()
        kept = kept or tuple(range(1 + max(int(row.get("fold", 0)) for row in rows)))
        has_slides = "slide_id" in rows[0]
        learners, by_name = defaultdict[str, set[int]](set), defaultdict[str, set[str]](set)
        for row in rows:
            if name := (bare_id(row["slide_id"]) if has_slides else row.get("image")):
                by_name[name].add(row["case_id"])
            if row["role"] in roles and (fold := int(row.get("fold", 0))) in kept:
                learners[row["case_id"]].add(kept.index(fold))
        by_fingerprint = defaultdict[str, set[str]](set)
        for name, fingerprints in recorded_inputs(splits.parent).items():
            for fingerprint in fingerprints:
                by_fingerprint[fingerprint] |= by_name[bare_id(name) if has_slides else name]
        patients = {row["case_id"] for row in rows}
        for one in learned_by_ancestors(splits.parent):  # every member began with what they taught
            patients.add(patient := one["case_id"])
            learners[patient].update(range(len(kept)))
            if one["name"]:
                by_name[bare_id(one["name"]) if has_slides else one["name"]].add(patient)
            for fingerprint in one["fingerprints"]:
                by_fingerprint[fingerprint].add(patient)
        frozen = {patient: frozenset(learners[patient]) for patient in patients}
        return cls(len(kept), frozen, dict(by_name), dict(by_fingerprint), has_slides)

    @property
    def are_known(self) -> bool:
        return self.members > 0

    def check_fold(self, fold: FoldChoice | None, members: int) -> None:
        """Refuse a choice of `fold` that could serve no case of a model with so many `members`."""
        if isinstance(fold, int):
            check_folds([fold], members)
        if fold == "held-out" and not self.are_known:
            raise ZooError(
                "--fold held-out needs the run's splits.csv. Name the run's folder as the model."
            )

    def choose(self, case: Identity, fold: FoldChoice | None = None) -> Members:
        """The members that answer one `case`.

        Args:
            case: What is known of it.
            fold: By default, the members that held its patient out answer, or all if none did.
                "held-out" refuses a case that none held out, and a number names one member. With
                "all" the whole model answers, and a short id is taken to be another patient's.
        """
        members = self._members(self._certain(case), self._by_short_id(case), fold)
        if fold == "held-out" and members.have_seen:
            raise ZooError("It has no held-out answer: every member trained or validated on it.")
        return members

    def may_have_taught(self, case: Identity) -> bool:
        """Whether any member learned from the `case`'s patient, or from one with the same id."""
        return bool(self._learners_of(self._certain(case) | self._by_short_id(case)))

    def choose_for_cohort(
        self, cases: Sequence[Identity], fold: FoldChoice | None = None
    ) -> list[Members]:
        """The members that answer each of the `cases` of a cohort that is to be scored.

        One file that the run has under the same patient's id shows that the cohort uses the run's
        ids. Without one, short ids may belong to other people, and the user must say which.

        Args:
            cases: What is known of each.
            fold: As in `choose`, but that "held-out" says that the ids are the run's.
        """
        copied = defaultdict[str | None, set[str]](set)
        for case in cases:
            if not case.patient:
                continue
            for fingerprint in case.hashes:
                # A file that several of the run's patients have, such as a blank tile, names none.
                if len(owners := self.by_fingerprint.get(fingerprint, ())) == 1:
                    copied[case.patient].update(owners)
        chosen = [
            self._members(self._certain(case) | copied[case.patient], self._by_short_id(case), fold)
            for case in cases
        ]
        has_own_files = any(patient in owners for patient, owners in copied.items())
        if has_own_files or fold == "held-out":
            return [replace(members, by_id_alone=False) for members in chosen]
        doubtful = {
            case.patient or listing(case.names)
            for case, members in zip(cases, chosen, strict=True)
            if members.by_id_alone
        }
        if doubtful and fold is None and self.by_fingerprint:
            raise ZooError(
                f"These ids are also among those that the model was trained on, but with other "
                f"files ({len(doubtful)}): {listing(sorted(doubtful))}. If they are the same "
                "patients, give --fold held-out. If they are other people, give --fold all."
            )
        return chosen

    def _certain(self, case: Identity) -> set[str]:
        """The run's patients whose file or unique id the `case` has."""
        copies = (self.by_fingerprint.get(fingerprint, ()) for fingerprint in case.hashes)
        named = (patients for id_, patients in self._by_id(case) if _UNIQUE_ID.match(id_))
        return set[str]().union(*copies, *named)

    def _by_short_id(self, case: Identity) -> set[str]:
        """The run's patients whose id, or whose example's name, the `case` has."""
        named = (patients for id_, patients in self._by_id(case) if not _UNIQUE_ID.match(id_))
        return set[str]().union(*named)

    def _by_id(self, case: Identity) -> list[tuple[str, Collection[str]]]:
        names = map(bare_id, case.names) if self.has_slides else case.names
        found = [(name, self.by_name.get(name, ())) for name in names]
        if case.patient and case.patient in self.learners:
            found.append((case.patient, [case.patient]))
        return found

    def _members(self, certain: set[str], possible: set[str], fold: FoldChoice | None) -> Members:
        surely = self._learners_of(certain)
        if fold == "all":
            return Members(have_seen=bool(surely))
        learners = surely | self._learners_of(possible)
        if isinstance(fold, int):
            return Members((fold,), fold in learners, fold in learners - surely)
        if not learners:
            return Members()
        held_out = tuple(member for member in range(self.members) if member not in learners)
        return Members(held_out, have_seen=not held_out, by_id_alone=learners != surely)

    def _learners_of(self, patients: Collection[str]) -> set[int]:
        return set[int]().union(*(self.learners[patient] for patient in patients))


def choose_for_files(
    model: Model,
    members: int,
    files: Mapping[str, Path],
    fold: FoldChoice | None,
    origins: Sequence[str] = (),
) -> Members:
    """The members that answer one case in `Model.predict`. It warns if they have seen the case.

    Args:
        model: The model.
        members: How many it has.
        files: The case's files, by their ids. An array has none, and so is a new patient's.
        fold: As in `TrainingPatients.choose`.
        origins: As in `Identity`.
    """
    known = TrainingPatients.of(model)
    known.check_fold(fold, members)
    patient = next(iter(known_patients(files).values()), None)
    fingerprints = readable_fingerprints(*files.values()) if known.by_fingerprint else ()
    chosen = known.choose(Identity(list(files), patient, fingerprints, origins), fold)
    if chosen.warning:
        log.warning("%s: %s", listing(files), chosen.warning)
    return chosen

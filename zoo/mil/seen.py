"""Which members of a cross-validated model have seen a slide, by the records of its run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from zoo.core.errors import ZooError
from zoo.core.output import stored_rows
from zoo.slides.sources import bare_id
from zoo.store.folder import DATA_NOTE

FoldChoice = int | Literal["held-out"]
SEEN_WARNING = (
    "The model was trained on this patient, so the answer flatters it. To ask only the folds "
    "that were not, give --fold held-out, or fold='held-out' in Python."
)


def read_fold(given: object) -> FoldChoice | None:
    """What `--fold` says: a member's number, "held-out", or nothing."""
    if given is None:
        return None
    if given == "held-out":
        return "held-out"
    if not str(given).isdecimal():
        raise ZooError(f"--fold takes a number from 0, or held-out, and not '{given}'.")
    return int(str(given))


@dataclass(frozen=True)
class Seen:
    """What a run's splits.csv says. A model's own folder names no slide.

    Attributes:
        patients: The patient of each slide of the run. Empty for a model outside its run.
        used: The members that trained or validated on each patient.
    """

    patients: Mapping[str, str]
    used: Mapping[str, set[int]]

    @classmethod
    def read(cls, model: Path | None) -> Self:
        """From the run around the folder `model`."""
        run = model.parent if model and model.name == "model" else None
        rows = stored_rows(run / "splits.csv") if run and (run / DATA_NOTE).exists() else []
        used = defaultdict(set)
        for row in rows:
            if row["role"] != "test":
                used[row["case_id"]].add(int(row["fold"]))
        return cls({row["slide_id"]: row["case_id"] for row in rows}, dict(used))

    def among(self, folds: Sequence[int]) -> Self:
        """For a model of only these `folds`, which are numbered from 0 again."""
        used = {
            patient: {at for at, fold in enumerate(folds) if fold in members}
            for patient, members in self.used.items()
        }
        return replace(self, used=used)

    def folds(self, slide_ids: Iterable[str], patient: str | None) -> set[int]:
        """The members that used these slides' patients, or the `patient` named."""
        patients = {self.patients.get(bare_id(name)) for name in slide_ids} | {patient}
        return set().union(*(self.used.get(name, ()) for name in patients if name))

    def choose(
        self, fold: FoldChoice | None, members: int, slide_ids: Sequence[str], patient: str | None
    ) -> Sequence[int]:
        """Those of a model's `members` that `--fold` picks for a bag of these slides."""
        if fold != "held-out":
            return range(members) if fold is None else [fold]
        if not self.patients:
            raise ZooError(
                "--fold held-out needs the run's splits.csv. Name the run's folder as the model."
            )
        if not (unseen := sorted(set(range(members)) - self.folds(slide_ids, patient))):
            raise ZooError("It has no held-out answer: every member trained or validated on it.")
        return unseen

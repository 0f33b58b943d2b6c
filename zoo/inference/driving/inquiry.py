"""What one model is asked in one call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo.core.folders.claims import digest
from zoo.core.folders.fingerprints import case_fingerprint, file_stamp, unsampled_stamp
from zoo.inference.answerer import Answerer
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.members import Identity, Members
from zoo.store.model import Model

Choose = Callable[[InputCase, Identity], Members]
Keep = Callable[[CaseOutcome], Path | None]
Reload = Callable[[str | None], Model]


@dataclass(eq=False)
class Inquiry:
    """A model's `answerer`, and what is done around each of its answers.

    Attributes:
        answerer: The family's.
        choose: Gives the members that answer a case. It runs in the thread that reads.
        keep: Saves or scores an outcome that has an answer, and may return its main file. Only it
            sees the answer's `result`, which is then dropped, since it may be large.
        withhold: Whether an unfamiliar case gets the status "unfamiliar", and no decisions.
        kept: What `keep` notes for each id. It is brought back from the workers.
        truth_files: The files besides a case's own on which those notes depend.
        reload: Loads the model on a worker's device. Without it, workers are sent the model.
        name: What the log calls the model, if there are several.
        device: Where the workers computed, once some have.
    """

    answerer: Answerer
    choose: Choose
    keep: Keep = lambda outcome: None
    withhold: bool = False
    kept: dict[str, Any] = field(default_factory=dict)
    truth_files: Callable[[InputCase], Sequence[Path]] = lambda case: ()
    reload: Reload | None = None
    name: str = ""
    device: str | None = None

    def basis(self, case: InputCase, fingerprint: str, members: Members) -> str:
        """A hash of all about `case` that decides its outcome, whose input has that fingerprint."""
        stamps = [unsampled_stamp(file) for file in case.files]
        truths = [file_stamp(file) for file in self.truth_files(case)]
        circumstances = self.answerer.circumstances(case)
        return digest(repr([fingerprint, members, stamps, truths, circumstances]))


def identify(answerer: Answerer, case: InputCase) -> Identity:
    """Read the files of `case`, and collect what may tie it to the model's own run."""
    names = case.names or [case.id]
    return Identity(names, case.patient, answerer.fingerprints(case), answerer.origins(case))


def input_fingerprint(answerer: Answerer, case: InputCase, identity: Identity) -> str:
    """Hash a case's files and its other inputs."""
    return case_fingerprint(identity.fingerprints, answerer.other_inputs(case))


def picture_ids(answerer: Answerer, case: InputCase) -> Sequence[str]:
    """The ids that name the pictures of `case`: its own, or those of a patient's slides."""
    return case.names if answerer.key == "case_id" and case.names else [case.id]

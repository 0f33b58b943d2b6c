"""Dividing slides into training, validation and test, never through a patient."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.mil.labels import Label
from zoo.mil.recipe import SplitSettings


def assign_roles(labels: Sequence[Label], settings: SplitSettings, seed: int) -> list[str]:
    """Each slide's role: as the table or `test_ids` give it, and otherwise drawn."""
    rng = np.random.default_rng(seed)
    roles = [each.role or "train" for each in labels]
    if not any(each.role for each in labels):
        if settings.test_ids is None:
            _hold_out(labels, roles, "test", settings.test, rng)
        else:
            roles = [
                "test" if fnmatchcase(x.slide_id, settings.test_ids) else "train" for x in labels
            ]
            if "test" not in roles:
                raise ZooError(f"No slide's id matches split.test_ids, '{settings.test_ids}'.")
    if "validation" not in roles:
        _hold_out(labels, roles, "validation", settings.validation, rng)
    _check(labels, roles)
    return roles


def _hold_out(
    labels: Sequence[Label], roles: list[str], role: str, share: float, rng: np.random.Generator
) -> None:
    """Move a share of each class's training patients, and at least one, to `role`."""
    of_patient = defaultdict(set)
    for each, current in zip(labels, roles, strict=True):
        if current == "train":
            of_patient[each.case_id].add(each.label)
    # A patient with slides of several classes counts for the rarest of them.
    frequency = Counter(each.label for each in labels)
    of_class = defaultdict(list)
    for patient, classes in of_patient.items():
        of_class[min(sorted(classes), key=frequency.__getitem__)].append(patient)
    held: set[str] = set()
    for _, patients in sorted(of_class.items()):
        count = min(max(1, round(share * len(patients))), len(patients) - 1) if share else 0
        held.update(patients[index] for index in rng.permutation(len(patients))[:count])
    for index, each in enumerate(labels):
        if roles[index] == "train" and each.case_id in held:
            roles[index] = role


def _check(labels: Sequence[Label], roles: list[str]) -> None:
    roles_of_patient, classes_in_role = defaultdict(set), defaultdict(set)
    for each, role in zip(labels, roles, strict=True):
        roles_of_patient[each.case_id].add(role)
        classes_in_role[role].add(each.label)
    if leaked := [patient for patient, seen in roles_of_patient.items() if len(seen) > 1]:
        raise ZooError(
            f"The split puts these patients on two sides, which would flatter the results: "
            f"{listing(leaked)}. Keep each patient's slides together."
        )
    for role in ("train", "validation"):
        if absent := sorted({each.label for each in labels} - classes_in_role[role]):
            raise ZooError(
                f"The {role} set has no slide of these classes: {listing(absent)}. Each class "
                "needs at least three patients. Check that --target names a column of classes."
            )

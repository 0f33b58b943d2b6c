"""A share of the training patients, for measuring how a method gains from more data."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable


def patients_in_share(examples: Iterable[tuple[str, str]], share: float, seed: int) -> set[str]:
    """That `share` of each stratum's patients, and at least one.

    The order of the patients follows from their ids, so a larger share holds every smaller one.

    Args:
        examples: The patient and the stratum of each training example.
        share: Above 0, and up to 1.
        seed: Decides the order.
    """
    stratum_of: dict[str, str] = {}
    for patient, stratum in sorted(examples):
        stratum_of.setdefault(patient, stratum)
    of_stratum = defaultdict(list)
    for patient, stratum in stratum_of.items():
        of_stratum[stratum].append(patient)
    kept: set[str] = set()
    for patients in of_stratum.values():
        patients.sort(key=lambda name: hashlib.sha256(f"share {seed} {name}".encode()).digest())
        kept.update(patients[: max(1, round(share * len(patients)))])
    return kept

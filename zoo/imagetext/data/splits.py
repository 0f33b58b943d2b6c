"""Giving every study a role, so that no patient is on two sides, in any source."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field, NonNegativeInt

from zoo.core.errors import ZooError, listing
from zoo.core.progress import log
from zoo.core.schema import Schema
from zoo.imagetext.data.sources import Role, Study


class SplitSettings(Schema):
    test: float = Field(default=0.25, ge=0, lt=1)  # the share of patients
    validation: float = Field(default=0.2, gt=0, lt=1)  # the share of the patients left
    seed: NonNegativeInt | None = None  # by default the recipe's


def assign_roles(studies: Sequence[Study], settings: SplitSettings, seed: int) -> list[Study]:
    """An official role stands. Any other follows from the patient's id alone.

    So a patient's reports go where their images go, and more sources move nobody.
    """
    seed = seed if settings.seed is None else settings.seed
    official: dict[str, dict[int, set[Role]]] = defaultdict(lambda: defaultdict(set))
    for each in studies:
        if each.role:
            official[each.patient][each.source].add(each.role)
    _check_leaks(official)
    has_validation = any(each.role == "validation" for each in studies)
    has_test = {each.source for each in studies if each.role == "test"}

    def role(study: Study) -> Role:
        known = study.role
        if known is None and study.patient in official:
            by_source = official[study.patient]
            known = min(by_source.get(study.source) or set().union(*by_source.values()))
        digest = hashlib.sha256(f"{seed} {study.patient}".encode()).digest()
        for_test, for_validation = (int.from_bytes(x) / 2**128 for x in (digest[:16], digest[16:]))
        if known is None and study.source not in has_test and for_test < settings.test:
            return "test"
        if known is None or (known == "train" and not has_validation):
            return "validation" if for_validation < settings.validation else "train"
        return known

    return [replace(each, role=role(each)) for each in studies]


def _check_leaks(official: dict[str, dict[int, set[Role]]]) -> None:
    if leaked := [name for name, x in official.items() if max(map(len, x.values())) > 1]:
        raise ZooError(
            f"The split has {len(leaked)} patients on two sides, which would flatter the results: "
            f"{listing(leaked)}. Move each to one side, or 'exclude' them."
        )
    if shared := [name for name, x in official.items() if len(set().union(*x.values())) > 1]:
        log.warning(
            "These ids are on different sides in different sources. If they are the same "
            "patients, the results flatter: %s.",
            listing(shared),
        )

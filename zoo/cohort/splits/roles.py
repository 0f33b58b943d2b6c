"""The three roles, and the items that a split gives them to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from zoo.core.errors import ZooError
from zoo.core.settings.schema import Schema
from zoo.core.tables.cells import plain_words

Role = Literal["train", "validation", "test"]
ROLES: tuple[Role, ...] = ("train", "validation", "test")
ROLE_WORDS: dict[str, Role] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["val", "valid", "validate", "validation"], "validation"),
}
Fold = dict[str, str]  # each example's role, by its name


class Shares(Schema):
    test: float = Field(default=0.25, ge=0, lt=1)  # of all patients
    validation: float = Field(default=0.2, gt=0, lt=1)  # of the patients left


@dataclass(frozen=True)
class SplitItem:
    """An example, as a split sees it. Each role gets its share of every `stratum`."""

    name: str
    patient: str
    stratum: str
    cells: Mapping[str, str] = field(default_factory=dict)  # of the columns that split or group
    is_needed: bool = True  # whether training and validation must each have some of its stratum
    content: str = ""  # a checksum, by which copies are kept on one side


def read_role(cell: str, where: str) -> Role:
    if (word := plain_words(cell)) not in ROLE_WORDS:
        raise ZooError(f"{where}: the split is '{cell}'. Write train, validation or test.")
    return ROLE_WORDS[word]

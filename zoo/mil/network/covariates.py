"""Clinical columns, such as age and sex, as numbers that a network can take."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.core.settings.schema import Schema
from zoo.core.tables.cells import as_number, as_numbers, doubtful_mark
from zoo.targets.class_names import class_key

Clinical = Mapping[str, str]  # one example's cells by column; a missing value is ""

_MOST_LEVELS = 30
_FARTHEST = 50  # standard deviations; a number beyond them is in another unit, or is a code


class Covariate(Schema):
    """How one column is encoded, as learned from the training examples.

    A number is standardised, and a category gets an indicator for each level. All are centred, so
    that a missing value counts as the training average. So does a level that this fold never met.

    Attributes:
        name: The column.
        levels: For a category, each level's share of the training examples. Empty for a number.
        mean: For a number, its mean in training.
        spread: For a number, its standard deviation in training.
        missing: The share of training examples with no value. If there were any, a further
            indicator says whether the value is missing.
    """

    name: str
    levels: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)
    mean: float = 0.0
    spread: float = 1.0
    missing: float = 0.0

    @classmethod
    def learn(cls, name: str, cells: Sequence[str]) -> Self:
        """Learn the encoding of the column `name` from the training examples' `cells`."""
        if not (given := [cell for cell in cells if cell]):
            raise ZooError(f"--covariates {name}: no training example has a value. Leave it out.")
        missing, numbers = 1 - len(given) / len(cells), [as_number(cell) for cell in given]
        if None not in numbers:
            values = np.array(as_numbers(given, f"--covariates {name}", ""))
            return cls(name=name, mean=values.mean(), spread=values.std() or 1, missing=missing)
        counts = Counter(map(class_key, given))
        words = sorted(level for level in counts if as_number(level) is None)
        # Grades such as 1, 2 and 3a are few and whole. Anything else is a measurement.
        has_fractions = any(number % 1 for number in numbers if number is not None)
        if len(counts) - len(words) > max(2 if has_fractions else 10, len(words)):
            raise _not_numbers(name, words)
        if len(counts) > _MOST_LEVELS:
            raise ZooError(
                f"--covariates {name}: it has {len(counts)} values that are not all numbers, such "
                f"as {listing(words, 3)}. Group them into {_MOST_LEVELS} or fewer."
            )
        levels = {level: counts[level] / len(given) for level in sorted(counts)}
        return cls(name=name, levels=levels, missing=missing)

    @property
    def width(self) -> int:
        return (len(self.levels) or 1) + bool(self.missing)

    @property
    def summary(self) -> str:
        """The column and its encoding, for a model's card."""
        encoding = listing(self.levels) if self.levels else "a number"
        return f"{self.name} ({encoding})"

    def knows(self, cell: str) -> bool:
        """Whether `cell` is anything but a level that training never met."""
        return not (cell and self.levels) or class_key(cell) in self.levels

    def is_far_from(self, cell: str) -> bool:
        """Whether `cell` is a number that cannot be on the scale of those in training."""
        number = None if self.levels else as_number(cell)
        return number is not None and abs(number - self.mean) > _FARTHEST * self.spread

    def encode(self, cell: str) -> list[float]:
        indicator = [float(not cell) - self.missing] if self.missing else []
        if not (cell and self.knows(cell)):
            return [0.0] * (len(self.levels) or 1) + indicator
        if self.levels:
            own = class_key(cell)
            return [float(level == own) - share for level, share in self.levels.items()] + indicator
        if (number := as_number(cell)) is None:
            raise _not_numbers(self.name, [cell])
        return [(number - self.mean) / self.spread, *indicator]


def learn_covariates(names: Sequence[str], training: Sequence[Clinical]) -> tuple[Covariate, ...]:
    return tuple(Covariate.learn(name, [cells[name] for cells in training]) for name in names)


def encode_covariates(covariates: Sequence[Covariate], cells: Clinical) -> np.ndarray:
    """One example's numbers. A column that `cells` lacks counts as missing."""
    encoded = (covariate.encode(cells.get(covariate.name, "")) for covariate in covariates)
    return np.array([number for numbers in encoded for number in numbers], np.float32)


def check_covariates(folds: Sequence[Sequence[Covariate]], cells: Clinical) -> None:
    """Refuse a case with a value that the training of none of the `folds` met.

    A rare level that only some folds met is answered, and the others count it as their average.
    """
    for learned in zip(*folds, strict=True):
        name, cell = learned[0].name, cells.get(learned[0].name, "")
        if not any(covariate.knows(cell) for covariate in learned):
            levels = sorted({level for covariate in learned for level in covariate.levels})
            raise ZooError(
                f"Training met no {name} '{cell}', only {listing(levels, _MOST_LEVELS)}. Write "
                "one of those, or leave it blank to count it as not known."
            )
        if all(covariate.is_far_from(cell) for covariate in learned):
            raise ZooError(
                f"Training met no {name} near {cell}: its mean was {learned[0].mean:.4g}. Give it "
                "in the same unit, or leave it blank to count it as not known."
            )


def as_cells(names: Sequence[str], given: Mapping[str, Any] | None) -> Clinical:
    """The values that a caller has `given` for the covariates `names`, as a table holds them."""
    values = dict({} if given is None else given)
    if absent := [name for name in names if name not in values]:
        raise ZooError(
            f"This model also takes {listing(absent)}. Give a table of them with --labels or, to "
            "`model.predict`, a dict as covariates=. A value that is not known may be blank."
        )
    texts = {name: str(values[name]).strip() for name in names}
    return {name: "" if text in ("None", "nan", "<NA>") else text for name, text in texts.items()}


def check_given(given: Mapping[str, Any] | None, *, takes_covariates: bool) -> None:
    """Refuse the covariates that a caller has `given`, if the model or their spelling is wrong."""
    if given is not None and not takes_covariates:
        raise ZooError("This model was trained without covariates. Leave them out.")
    check_typed_numbers(given)


def check_typed_numbers(given: Mapping[str, Any] | None) -> None:
    """Refuse a caller's `1,265`, which has no column around it to show what its comma marks."""
    for name, value in dict({} if given is None else given).items():
        if doubtful_mark(str(value).strip()) == ",":
            raise ZooError(
                f"covariates= has {value} for {name}, whose comma may mark thousands or decimals. "
                "Give it as a number, and not as text."
            )


def _not_numbers(name: str, cells: Sequence[str]) -> ZooError:
    return ZooError(
        f"The covariate '{name}' holds numbers, and also {listing(map(repr, cells))}. "
        "Write those as numbers, or leave them blank."
    )


def covariate_texts(names: Sequence[str], cells: Mapping[str, str]) -> list[str]:
    """A case's `cells` under the covariates of these `names`, as its fingerprint takes them."""
    return [f"{name}={cells[name]}" for name in names if name in cells]

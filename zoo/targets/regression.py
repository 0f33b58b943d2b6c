"""The regression target: each example has a number."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveFloat
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.target import Answer, Cells, HeldOut, Monitored, Target, Wording
from zoo.core.errors import ZooError, listing
from zoo.core.numbers.ranking import resampled_ranks
from zoo.core.results import Plot
from zoo.core.tables.cells import as_numbers
from zoo.core.tables.table import ResultTable, column_key
from zoo.render.plots import agreement_plot

_TITLES = {
    "mae": "Mean absolute error",
    "mae_of_mean": "Mean absolute error of always answering the mean",
    "r2": "R²",
    "r2_of_mean": "R² of always answering the mean",
    "pearson": "Pearson's r",
    "spearman": "Spearman's rho",
}
_FOR_CLASSES = "For classes, use --target-kind classification."
_LARGEST_LOG = 80  # keeps the answer for a very odd slide finite
_MOST_STRATA, _EXAMPLES_A_STRATUM, _ERRORS_SHOWN = 4, 25, 20


class Regression(Target):
    """Each example has a number, which is learned on a standard scale and answered in its units.

    The default loss is Huber's, on which a few extreme values weigh little. `loss: squared` aims
    at the mean instead, and so at R². `log: true` learns log(1 + value), which suits a count or
    another amount with a long tail. Answers and figures stay in the column's units.
    """

    monitored: ClassVar[Monitored] = {
        "mae": ("mean absolute error", "min"),
        "r2": ("R²", "max"),
        "pearson": ("Pearson's r", "max"),
        "spearman": ("Spearman's rho", "max"),
    }
    fitted = ("column", "mean", "centre", "spread", "cuts")

    kind: str = "regression"
    loss: Literal["huber", "squared"] = "huber"
    log: bool = False
    column: str = "label"
    mean: float = 0.0  # in the column's units
    centre: float = 0.0  # this and the spread are of the values as they are learned
    spread: PositiveFloat = 1.0
    cuts: tuple[float, ...] = ()  # between the ranges that splits balance

    def reading(self, given: str | None, **flags: str) -> Self:
        return super().reading(given, **flags).model_copy(update={"column": given or self.column})

    def asks_as(self, other: Target) -> bool:
        return (
            isinstance(other, Regression)
            and self.log == other.log
            and column_key(self.column) == column_key(other.column)
        )

    def subject(self, given: str) -> str:
        return self.column

    def label_columns(self, given: str) -> list[str]:
        return [self.column]

    def fit(self, labels: Sequence[Cells], origin: str) -> Self:
        values = np.array(as_numbers([cell for (cell,) in labels], origin, _FOR_CLASSES))
        if len(distinct := np.unique(values)) < 3:
            only = listing(f"{value:g}" for value in distinct)
            raise ZooError(f"{origin} has only the values {only}. {_FOR_CLASSES}")
        strata = min(_MOST_STRATA, len(values) // _EXAMPLES_A_STRATUM)
        cuts = np.unique(np.quantile(values, np.linspace(0, 1, strata + 1)[1:-1]))
        if self.log and distinct[0] < 0:
            raise ZooError(f"{origin} has negative values, which have no logarithm. Leave out log.")
        learned = np.log1p(values) if self.log else values
        scale = {"mean": values.mean(), "centre": learned.mean(), "spread": learned.std()}
        fields = {name: float(value) for name, value in scale.items()}
        return self.model_copy(update=fields | {"cuts": tuple(cuts.tolist())})

    def encode(self, labels: Sequence[Cells]) -> list[float]:
        cells = [cell for (cell,) in labels]
        return as_numbers(cells, f"'{self.column}'", "Name the column of numbers with --target.")

    def stratum(self, truth: float) -> str:
        return f"range {1 + np.searchsorted(self.cuts, truth)} of {1 + len(self.cuts)}"

    def needs_stratum(self, stratum: str) -> bool:
        return False

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def criterion(self) -> Callable[[Tensor, Tensor], Tensor]:
        return self.batch_loss

    def batch_loss(self, logits: Tensor, truths: Tensor) -> Tensor:
        loss = F.huber_loss if self.loss == "huber" else F.mse_loss
        learned = truths.log1p() if self.log else truths
        return loss(logits[..., 0].to(truths.dtype), (learned - self.centre) / self.spread)

    def adjust(self, estimates: np.ndarray) -> np.ndarray:
        """Convert `estimates` to the column's units."""
        learned = self.centre + self.spread * estimates[..., 0]
        return np.expm1(learned.clip(0, _LARGEST_LOG)) if self.log else learned

    def adjust_tensor(self, estimates: Tensor) -> Tensor:
        learned = self.centre + self.spread * estimates[..., 0]
        return learned.clamp(0, _LARGEST_LOG).expm1() if self.log else learned

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        return self.adjust(estimates)

    def answer(self, estimate: np.ndarray) -> Answer:
        shown = f"a higher {self.column}"
        return Answer(float(self.adjust(estimate)), caption=self.column, shown_name=shown)

    def misfit(self, truth: float, estimate: np.ndarray) -> float:
        return abs(float(self.adjust(estimate)) - truth)

    @np.errstate(invalid="ignore", divide="ignore")
    def figures(
        self, truths: np.ndarray, estimates: np.ndarray, decisions: np.ndarray, draws: np.ndarray
    ) -> dict[str, np.ndarray]:
        shares = draws / draws.sum(axis=1, keepdims=True)
        variance, errors = _covariance(truths, truths, shares), estimates - truths
        ranks = (resampled_ranks(values, draws) for values in (truths, estimates))
        return {
            "mae": shares @ np.abs(errors),
            "mae_of_mean": shares @ np.abs(self.mean - truths),
            "r2": 1 - shares @ errors**2 / variance,
            "r2_of_mean": 1 - shares @ (self.mean - truths) ** 2 / variance,
            "pearson": _correlation(truths, estimates, shares),
            "spearman": _correlation(next(ranks), next(ranks), shares),
        }

    def summary(self, unit: str = "slide") -> str:
        return f"Predicts {self.column} for a {unit}, in that column's units."

    def wording(self, folds: int = 1) -> Wording:
        loss = "Huber's loss" if self.loss == "huber" else "the squared error"
        learned = f"log(1 + {self.column})" if self.log else self.column
        return Wording(
            summary=self.summary(),
            titles=_TITLES,
            facts={"Target": f"{self.column}, whose mean in training was {self.mean:.4g}"},
            method=f"Errors are in the units of {self.column}. Its mean is {self.mean:.4g}.",
            loss=f"{loss} on the standard scale",
            by_group=("mae", "mae_of_mean", "spearman"),
            compared={name: _TITLES[name] for name in ("mae", "r2", "spearman")},
            learning=f"The target, {learned}, was standardised and learned with {loss}.",
        )

    def plots(self, held_out: HeldOut) -> list[Plot]:
        figure = agreement_plot(held_out.truths, held_out.estimates, self.column, self.mean)
        caption = (
            f"Each dot is a test {held_out.unit}. A perfect model lies on the dashed line, and "
            "always answering the mean on the dotted one."
        )
        return [Plot("agreement", figure, caption)]

    def tables(self, held_out: HeldOut) -> list[ResultTable]:
        cases, truths, estimates = held_out.cases, held_out.truths, held_out.estimates
        rows = [
            [cases[at].name, cases[at].fold, f"{truths[at]:g}", f"{estimates[at]:.4g}"]
            for at in np.argsort(-np.abs(estimates - truths))[:_ERRORS_SHOWN]
        ]
        columns = [held_out.unit.capitalize(), "Fold", "True", "Predicted"]
        method = "Check their values and tissue first."
        return [ResultTable.of("Largest errors", method, columns, rows)]

    def example(self, count: int) -> tuple[Self, list[Cells]]:
        return self, [(str(1.5 * at),) for at in range(count)]


def _covariance(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The covariance for each resample.

    It is NaN where either side has one value, which rounding would hide.
    """
    product, is_constant = shares, np.zeros(len(shares), bool)
    for values in (first, second):
        drawn = np.where(shares > 0, values, np.nan)
        is_constant |= np.fmax.reduce(drawn, axis=1) == np.fmin.reduce(drawn, axis=1)
        product = product * (values - (shares * values).sum(axis=1, keepdims=True))
    return np.where(is_constant, np.nan, product.sum(axis=1))


def _correlation(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
    spreads = _covariance(first, first, shares) * _covariance(second, second, shares)
    return _covariance(first, second, shares) / np.sqrt(spreads)

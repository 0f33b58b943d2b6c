"""Learning times to an event, and answering with a risk and a survival curve."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
import torch
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.target import Answer, Cells, HeldOut, Monitored, Target, TensorMap, Wording
from zoo.core.device import send
from zoo.core.errors import ZooError
from zoo.core.numbers.intervals import mean_over_parts
from zoo.core.results import Plot
from zoo.core.settings.schema import comma_list
from zoo.core.tables.table import ResultTable, column_key
from zoo.targets.calibration import FEWEST_TO_CALIBRATE, in_some_folds, not_calibrated
from zoo.targets.survival import report, statistics
from zoo.targets.survival.outcomes import is_event, read_events
from zoo.targets.survival.time_columns import TimeColumns, check_times

Truth = tuple[float, float]  # the time, and 1 for an event or 0 for a censoring
Times = Annotated[
    tuple[PositiveFloat, ...],
    BeforeValidator(comma_list),
    AfterValidator(lambda times: tuple(sorted(set(times)))),
]

_LAST_QUANTILE = 0.9  # of the event times; after it, too few are still followed to judge a curve
_FEWEST_EVENTS, _COX_BATCH = 3, 8
_ANCHOR = 0.1  # Cox's loss ignores a common shift, and the folds' models must share a scale
_LEAST_TRUST = 0.05  # above 0, so that the order of the risks never changes


class Survival(Target):
    """Each example has a follow-up time, which ended in an event or was censored.

    `time` names the column of times, or several with commas: that of the events, and those of the
    last visit. Either `event` names a column in which 1 is an event, or `censored` one in which 1
    is none. The survival curve is given at `times`: by default, `bins` quantiles of the event
    times. The loss `hazards` learns the chance of an event in each interval between them, from one
    bag at a time. `cox` learns one relative hazard, and needs a batch.
    `calibration` draws curves that are too sure towards the cohort's, if validation has the events.
    """

    monitored: ClassVar[Monitored] = {
        "c_index": ("Harrell's C", "max"),
        "uno_c": ("Uno's C", "max"),
    }
    fitted, calibrated = ("average",), ("baseline", "cut", "trust")

    kind: str = "survival"
    time: str | None = None
    event: str | None = None
    censored: str | None = None
    loss: Literal["hazards", "cox"] = "hazards"
    bins: int = Field(default=4, ge=1, le=100)
    times: Times = ()
    calibration: bool = True
    average: tuple[float, ...] = ()  # the cohort's Kaplan-Meier curve at `times`
    baseline: tuple[float, ...] = ()  # for Cox: the curve of a case whose output is 0
    cut: float | None = None  # the risk from which a case is in the high group
    trust: float | None = None  # the share that calibration keeps of a curve's gap from `average`

    def reading(self, given: str | None, **flags: str) -> Self:
        unset = {"event": None, "censored": None} if flags.keys() - {"time"} else {}
        target = self.model_copy(update=unset | flags)
        if not target.time or bool(target.event) == bool(target.censored):
            raise ZooError(
                "Survival needs --time COLUMN, and one of --event COLUMN, in which 1 is an event, "
                "and --censored COLUMN, in which 1 is none."
            )
        if given not in (None, "label"):
            raise ZooError("Survival reads --time, and --event or --censored. Leave out --target.")
        return target

    def asks_as(self, other: Target) -> bool:
        question = {"kind", "time", "event", "censored", "loss"}
        is_alike = self.model_dump(include=question) == other.model_dump(include=question)
        return is_alike and self.num_outputs == other.num_outputs

    def subject(self, given: str) -> str:
        return "survival"

    def label_columns(self, given: str) -> list[str]:
        return [*self._time_columns.names, self._status_column]

    @property
    def _time_columns(self) -> TimeColumns:
        return TimeColumns.parse(str(self.time))

    @property
    def _status_column(self) -> str:
        return str(self.event or self.censored)

    def has_label(self, cells: Cells) -> bool:
        *times, status = cells
        if status.lower() in ("", "unknown"):
            return False
        return self._time_columns.has_time(times, bool(is_event(status, bool(self.event))))

    def check_cohort(self, patients: Iterable[Mapping[str, str]]) -> None:
        rows, key = list(patients), column_key(self._status_column)
        statuses = [next(row[name] for name in row if column_key(name) == key) for row in rows]
        outcomes = [is_event(status, bool(self.event)) for status in statuses]
        known = [cell for cell, one in zip(statuses, outcomes, strict=True) if one is not None]
        read_events(known, self._status_column, bool(self.event))  # a wrong flag is named first
        events = [row for row, one in zip(rows, outcomes, strict=True) if one]
        censored = [row for row, one in zip(rows, outcomes, strict=True) if one is False]
        if events and not censored and statuses.count("") >= len(events) / 10:
            raise ZooError(
                f"Nobody is censored: '{self._status_column}' has {len(events)} events, and is "
                f"blank for {statuses.count('')} patients. Fill it in for those who had no event, "
                f"or leave them out with --where '{self._status_column}!='."
            )
        check_times(self._time_columns, self._status_column, events, censored)

    def fit(self, labels: Sequence[Cells], origin: str) -> Self:
        times, had = np.array(self.encode(labels)).T
        events, flag = had == 1, "event" if self.event else "censored"
        column = getattr(self, flag)
        if len(set(times) - {0, 1}) == 0:
            raise ZooError(f"--time {self.time} holds only 0 and 1. Name the column of times.")
        if (events & (times > 0)).sum() < _FEWEST_EVENTS:
            raise ZooError(
                f"--{flag} {column} gives {events.sum()} events among {len(times)}, which is too "
                "few. Check whether --event or --censored is meant."
            )
        shares = np.linspace(0, _LAST_QUANTILE, self.bins + 1)[1:]
        quantiles = np.quantile(times[events & (times > 0)], shares)
        edges = self.times or tuple(sorted({float(f"{edge:.3g}") for edge in quantiles}))
        average = statistics.kaplan_meier(times, events, np.array(edges))
        return self.model_copy(update={"times": edges, "average": tuple(average.tolist())})

    def encode(self, labels: Sequence[Cells]) -> list[Truth]:
        statuses = [cells[-1] for cells in labels]
        events = read_events(statuses, self._status_column, marks_events=bool(self.event))
        times = self._time_columns.read([cells[:-1] for cells in labels], events)
        return list(zip(times, map(float, events), strict=True))

    def decode(self, truth: Truth) -> str:
        return f"{self.stratum(truth)} at {truth[0]:g}"

    def truth_cells(self, truth: Truth) -> dict[str, Any]:
        return {"time": truth[0], "event": int(truth[1])}

    def stratum(self, truth: Truth) -> str:
        return "event" if truth[1] else "censored"

    colour = stratum

    def needs_stratum(self, stratum: str) -> bool:
        return stratum == "event"

    @property
    def num_outputs(self) -> int:
        return 1 if self.loss == "cox" else len(self.times)

    @property
    def min_batch(self) -> int:
        return _COX_BATCH if self.loss == "cox" else 1

    @property
    def criterion(self) -> Callable[[Tensor, Tensor], Tensor]:
        if self.loss == "cox":
            raise ZooError("Cox's loss compares the bags of a batch. Here, use the loss 'hazards'.")
        return self.batch_loss

    def batch_loss(self, logits: Tensor, truths: Tensor) -> Tensor:
        logits = logits.to(truths.dtype)
        if self.loss == "cox":
            times, events = truths[:, :1], truths[:, 1:]
            at_risk = logits.T.expand(len(logits), -1).masked_fill(times > times.T, -torch.inf)
            losses = events * (at_risk.logsumexp(dim=1, keepdim=True) - logits)
            return losses.mean() + _ANCHOR * logits.mean().square()
        odds = logits + self._average_odds(logits)
        return self._hazard_losses(F.logsigmoid(odds), F.logsigmoid(-odds), truths).mean()

    def _hazard_losses(self, log_hazards: Tensor, log_escapes: Tensor, truths: Tensor) -> Tensor:
        """A censored case has escaped the event for the part of its last interval that it lived."""
        times, events = truths[..., :1], truths[..., 1:]
        edges = send([0.0, *self.times], truths.device, truths.dtype)
        lived = ((times - edges[:-1]) / edges.diff()).clamp(0, 1)
        interval = (times > edges[1:]).sum(dim=-1, keepdim=True)
        ended = events * (interval == torch.arange(len(self.times), device=truths.device))
        return -(ended * log_hazards + (1 - ended) * lived * log_escapes).sum(dim=-1)

    def _average_odds(self, like: Tensor) -> Tensor:
        """Added to the logits, so that an output of 0 is the cohort's own hazard."""
        curve = np.array([1.0, *self.average]).clip(1e-6)
        hazards = (1 - curve[1:] / curve[:-1]).clip(0.01, 0.99)
        return send(hazards, like.device, like.dtype).logit()

    def estimate(self, logits: Tensor, normalise: TensorMap) -> Tensor:
        """The survival curve or, for Cox, the log relative hazard."""
        if self.loss == "cox":
            return logits
        return F.logsigmoid(-logits - self._average_odds(logits)).cumsum(dim=-1).exp()

    def evidence(self, tile_logits: Tensor, normalise: TensorMap) -> Tensor:
        return tile_logits.mean(dim=1, keepdim=True).sigmoid()

    def validation_figures(
        self, truths: np.ndarray, estimates: np.ndarray, weights: np.ndarray
    ) -> dict[str, float]:
        if self.loss == "cox":
            loss = self.batch_loss(torch.tensor(estimates), torch.tensor(truths)).item()
        else:
            loss = self._curve_loss(truths, estimates)
        return self.monitored_figures(truths, estimates, 0.5) | {"loss": loss}

    def _curve_loss(self, truths: np.ndarray, curves: np.ndarray) -> float:
        """The negative log of the likelihood of the outcomes under their survival `curves`."""
        escapes = F.pad(torch.tensor(curves).clamp(min=1e-300).log(), (1, 0)).diff()
        hazards = (-escapes.expm1()).clamp(min=1e-30).log()
        return self._hazard_losses(hazards, escapes, torch.tensor(truths)).mean().item()

    def calibrate(self, truths: np.ndarray, estimates: np.ndarray) -> Self:
        from scipy.optimize import minimize_scalar  # here, so that loading a model is quick

        target = self.model_copy(update={"trust": None})
        if self.loss == "cox":
            baseline = statistics.breslow(
                times=truths[:, 0],
                events=truths[:, 1] == 1,
                log_hazards=estimates[:, 0],
                at=np.array(self.times),
            )
            target = target.model_copy(update={"baseline": tuple(baseline.tolist())})
        if self.calibration and truths[:, 1].sum() >= FEWEST_TO_CALIBRATE:
            curves = target.adjust(estimates)

            def loss(trust: float) -> float:
                return self._curve_loss(truths, self._towards_average(curves, trust))

            best = minimize_scalar(loss, bounds=(_LEAST_TRUST, 1))
            target = target.model_copy(update={"trust": float(best.x)})
        cut = np.median(statistics.risk_of(target.adjust(estimates)))
        return target.model_copy(update={"cut": float(cut)})

    def adjust(self, estimates: np.ndarray) -> np.ndarray:
        """The survival curve, whichever the loss."""
        curves = estimates
        if self.loss == "cox":
            curves = self._baseline ** np.exp(estimates.clip(-30, 30))
        return curves if self.trust is None else self._towards_average(curves, self.trust)

    def adjust_tensor(self, estimates: Tensor) -> Tensor:
        curves = estimates
        if self.loss == "cox":
            curves = estimates.new_tensor(self._baseline) ** estimates.clamp(-30, 30).exp()
        if self.trust is None:
            return curves
        return curves.new_tensor(self.average).lerp(curves, self.trust)

    @property
    def _baseline(self) -> np.ndarray:
        """Cox's. One of exactly 0 or 1 would give every case the same curve."""
        return np.clip(self.baseline or self.average, 1e-3, 1 - 1e-3)

    def _towards_average(self, curves: np.ndarray, trust: float) -> np.ndarray:
        """Shrink survival `curves` towards the average curve.

        A risk is linear in its curve, so this keeps every patient's rank and risk group.
        """
        return trust * curves + (1 - trust) * np.array(self.average)

    def decide(self, estimates: np.ndarray) -> np.ndarray:
        """1 for the high risk group, and 0 for the low."""
        return (statistics.risk_of(self.adjust(estimates)) >= self._threshold).astype(int)

    @property
    def _threshold(self) -> float:
        """The risk from which a case is in the high group: the cohort's, until one is chosen."""
        return float(statistics.risk_of(np.array(self.average))) if self.cut is None else self.cut

    def answer(self, estimate: np.ndarray) -> Answer:
        curve = self.adjust(estimate)
        risk, survival = float(statistics.risk_of(curve)), curve.tolist()
        return Answer(
            report.GROUPS[int(self.decide(estimate))],
            dict(zip(self.detail_columns, [risk, *survival, self._threshold], strict=True)),
            caption=f"risk {risk:.3f}",
            shown_name="a higher risk",
            risk=risk,
            survival=dict(zip(self.times, survival, strict=True)),
        )

    @property
    def detail_columns(self) -> list[str]:
        return ["risk", *(f"survival_at_{time:g}" for time in self.times), "threshold"]

    def figures(
        self, truths: np.ndarray, estimates: np.ndarray, decisions: np.ndarray, draws: np.ndarray
    ) -> dict[str, np.ndarray]:
        found = statistics.figures(truths, estimates, self.times, self.average, draws)
        for name in ("auc", "brier", "brier_of_average"):
            found[name] = mean_over_parts(np.array([found[f"{name}/{t:g}"] for t in self.times]))
        return found

    def further_metrics(self, held_out: HeldOut) -> dict[str, Any]:
        return {"risk_groups": report.risk_groups(held_out)}

    def summary(self, unit: str = "slide") -> str:
        return f"Gives a {unit} a risk and a survival curve, over {self._time_columns.names[0]}."

    def wording(self, folds: int = 1) -> Wording:
        return report.wording(
            column=self._time_columns.names[0],
            times=self.times,
            is_cox=self.loss == "cox",
            cut=self.cut,
            is_calibrated=self.trust is not None,
            summary=self.summary(),
        )

    def cautions(self, held_out: HeldOut) -> list[str]:
        cautions = report.too_few_events(held_out)
        raw = [cast(Survival, own).trust is None for own in held_out.targets.values()]
        if any(raw):
            curves = f"The survival curves{in_some_folds(raw)}"
            cautions.append(not_calibrated(curves, self.calibration, "events"))
        return cautions

    def plots(self, held_out: HeldOut) -> list[Plot]:
        return report.model_plots(held_out, self._time_columns.names[0], self.times)

    def main_tables(self, held_out: HeldOut) -> list[ResultTable]:
        return [report.groups_table(held_out)]

    def example(self, count: int) -> tuple[Self, list[Cells]]:
        labels = [(str(2 + at), str(int(at % 3 > 0))) for at in range(count)]
        return self.reading(None, time="time", event="event"), list(labels)

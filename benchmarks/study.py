"""Survival, mutations and regression on TCGA: `python -m benchmarks.study DATA --work FOLDER`.

DATA holds the TCGA bags and labels, and lung_patients.csv and kidney_patients.csv. Each study
pools a patient's slides, has four folds, and takes the better of two aggregators on validation.
Beside it stands a linear model of each patient's mean features, on the same folds.

It takes about 40 minutes of CPU. The same command resumes. Exits with 1 if a target is missed.
"""

import argparse
import logging
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from torchsurv.loss.cox import neg_partial_log_likelihood
from torchsurv.metrics.cindex import ConcordanceIndex

import zoo
from benchmarks.datasets.tcga import unpack
from zoo.core.numbers.intervals import format_estimate
from zoo.slides.features.bags import read_bag

STOPPING: dict[str, Any] = {"patience": 5, "min_epochs": 0}
# On validation this rate beat the aggregators' own, for all but the number of mutated genes.
RECIPE: dict[str, Any] = {
    "bag": "patient",
    "folds": 4,
    "aggregator": ["abmil", "mean"],
    "standardize": True,
    "train": STOPPING | {"lr": 3e-5},
}
PENALTIES = (10.0, 100.0, 1000.0, 10000.0)  # the baseline's, chosen on each fold's validation
SURVIVAL = {"target_kind": "survival", "time": "survival_months", "censored": "censorship"}
SWAPPED = {"target_kind": "survival", "time": "survival_months", "event": "censorship"}
TP53 = {"target": "TP53", "positive": "mutated"}
GENES = {"target_kind": "multilabel", "target": "TP53,KEAP1,PIK3CA"}
BURDEN = {"target_kind": "regression", "target": "mutated_genes", "train": STOPPING}


@dataclass(frozen=True)
class Study:
    """`figure` must reach `least`, or if the labels are shuffled, hold `chance` in its interval."""

    cohort: str
    settings: dict[str, Any]
    figure: str
    least: float | None = None
    chance: float | None = field(default=None, kw_only=True)


STUDIES = {
    "kidney-survival": Study("kidney", SURVIVAL, "c_index", 0.70),
    "kidney-survival-age": Study("kidney", SURVIVAL | {"covariates": "age"}, "c_index", 0.70),
    "lung-survival": Study("lung", SURVIVAL, "c_index"),
    "lung-survival-age": Study("lung", SURVIVAL | {"covariates": "age"}, "c_index"),
    "lung-tp53": Study("lung", TP53, "auc", 0.72),
    "lung-genes": Study("lung", GENES, "auc/TP53", 0.72),
    "lung-burden": Study("lung", BURDEN, "spearman", 0.25),
    "kidney-swapped": Study("kidney", SWAPPED, "c_index"),
    "shuffled-survival": Study("kidney", SURVIVAL, "c_index", chance=0.5),
    "shuffled-tp53": Study("lung", TP53, "auc", chance=0.5),
    "shuffled-genes": Study("lung", GENES, "auc", chance=0.5),
    "shuffled-burden": Study("lung", BURDEN, "spearman", chance=0.0),
}


def tables(data: Path, study: Study) -> list[pd.DataFrame]:
    """The slides' table and the patients', whose outcomes are dealt at random for a control."""
    slides = pd.read_csv(data / f"{study.cohort}.csv")
    outcomes = slides.drop(columns=["slide_id", "label"]).drop_duplicates("case_id")
    patients = outcomes.merge(pd.read_csv(data / f"{study.cohort}_patients.csv"), how="left")
    if study.chance is not None:
        patients["case_id"] = np.random.default_rng(0).permutation(patients["case_id"])
    return [slides[["slide_id", "case_id"]], patients]


def linear_baseline(study: Study, run: Path, features: Path, patients: pd.DataFrame) -> float:
    """The mean over the run's folds of the study's figure, from other libraries than zoo."""
    splits, patients = pd.read_csv(run / "splits.csv"), patients.set_index("case_id")
    fit, score, truths = _linear_parts(study, patients)
    slides = splits.drop_duplicates("slide_id").groupby("case_id")["slide_id"]
    means = {
        patient: np.concatenate([read_bag(features / f"{one}.pt").features for one in ids]).mean(0)
        for patient, ids in slides
    }

    def of_folds() -> Iterator[float]:
        for _, fold in splits[splits["case_id"].isin(truths.index)].groupby("fold"):
            ids = {role: rows["case_id"].unique() for role, rows in fold.groupby("role")}
            x = {role: np.stack([means[one] for one in ids[role]]) for role in ids}
            scaler = StandardScaler().fit(x["train"])
            x = {role: scaler.transform(x[role]) for role in x}
            y = {role: truths.loc[ids[role]].to_numpy() for role in ids}
            weights = [fit(x["train"], y["train"], penalty) for penalty in PENALTIES]
            best = max(weights, key=lambda own: score(y["validation"], x["validation"] @ own))
            yield score(y["test"], x["test"] @ best)

    return float(np.mean(list(of_folds())))


def _linear_parts(study: Study, patients: pd.DataFrame) -> tuple[Callable, Callable, Any]:
    """How to fit weights, how to score them, and each patient's truth."""
    if study.figure == "c_index":
        events = patients["censorship"] == int("event" in study.settings)
        return _fit_cox, _c_index, pd.concat([patients["survival_months"], 1.0 * events], axis=1)
    if study.figure == "spearman":
        return (
            lambda x, y, penalty: Ridge(penalty).fit(x, y).coef_,
            lambda y, said: spearmanr(y, said).statistic,
            patients["mutated_genes"].dropna(),
        )
    return (
        lambda x, y, penalty: LogisticRegression(C=1 / penalty, max_iter=1000).fit(x, y).coef_[0],
        roc_auc_score,
        patients["TP53"].dropna() == "mutated",
    )


def _fit_cox(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    inputs, (times, events) = torch.tensor(x, dtype=torch.float32), torch.tensor(y).float().T
    weights = torch.zeros(x.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = neg_partial_log_likelihood(inputs @ weights, events == 1, times, "breslow", "sum")
        (total := total + penalty * weights.square().sum() / 2).backward()
        return total

    optimizer.step(loss)
    return weights.detach().numpy()


def _c_index(y: np.ndarray, risks: np.ndarray) -> float:
    times, events = torch.tensor(y).float().T
    return float(ConcordanceIndex()(torch.tensor(risks).float(), events == 1, times))


def measure(name: str, data: Path, work: Path) -> bool:
    """Train the study called `name`, print its row, and return whether it met its target."""
    study, out = STUDIES[name], work / name
    features, labels = unpack(data, study.cohort, work), tables(data, study)
    given: dict[str, Any] = RECIPE | study.settings | {"features": features, "labels": labels}
    compared = zoo.train(out=out, device="cpu", **given)
    metrics = compared.runs[compared.metrics["best"]].metrics
    found = metrics["test"]["patient"][study.figure]
    met, more = study.least is None or found["value"] >= study.least, ""
    if study.chance is not None:
        met = found["low"] <= study.chance <= found["high"]
    if "covariates" in metrics:
        gain = metrics["covariates"]["both_minus_slides"][study.figure]
        met, more = met and gain["value"] >= 0, f"; age adds {format_estimate(gain, '+')}"
    linear = linear_baseline(study, out, features, labels[1])
    cells = [name, metrics["test"]["patients"], study.figure, compared.metrics["best"]]
    verdict = "" if met else " MISSED"
    cells += [format_estimate(found) + more + verdict, f"{linear:.3f}"]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=list(STUDIES), default=list(STUDIES))
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Study | Patients | Figure | Aggregator | Ours | Linear |\n|---|---|---|---|---|---|")
    met = [measure(name, options.data, options.work) for name in options.only]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

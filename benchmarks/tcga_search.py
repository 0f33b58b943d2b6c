"""Does a search beat the default recipe? `python -m benchmarks.tcga_search DATA --work FOLDER`.

Each of four outer folds of TCGA lung gets a search of its own, which never sees that fold's test
slides. DATA is as in `benchmarks.datasets.tcga`. The searches are compared with
their own default trials, and with `zoo train` at an aggregator's unchanged defaults.

The same command resumes, and no test figure is shown before the last fold has ended. Exits with 1
if the searches' mean test AUC is below that of a default.
"""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import zoo
from benchmarks.datasets.tcga import unpack
from zoo.cli.output import messages_on_stderr
from zoo.core.numbers.intervals import PatientBootstrap, estimate, format_estimate
from zoo.core.numbers.ranking import ranking_figures
from zoo.engine.search.ledger import trial_folder

AGGREGATORS, OUTER_FOLDS, TRIALS, POSITIVE = "abmil,clam-sb,mean", 4, 20, "LUSC"
# These two make the searches fit into an hour of one core. Most methods have had their best epoch
# on these bags by the sixth. All else is as `zoo tune` has it.
ECONOMIES = {"train.epochs": 6, "tune.grace_epochs": 1}
SEARCH = "The search"


def train_default(cohort: Mapping[str, Any], aggregator: str, work: Path) -> Path:
    out = work / f"default-{aggregator}"
    if not (out / "report.html").exists():
        zoo.train(out=out, aggregator=aggregator, folds=OUTER_FOLDS, **cohort)
    return out


def search_fold(cohort: Mapping[str, Any], splits: pd.DataFrame, out: Path, workers: int) -> Path:
    """Search with the test slides of one outer fold's `splits`, and divide the rest anew."""
    if not (out / "report.html").exists():
        file = out.with_suffix(".csv")
        splits[["slide_id", "role"]].replace("validation", "train").to_csv(file, index=False)
        zoo.tune(
            out=out,
            splits=file,
            aggregator=AGGREGATORS,
            trials=TRIALS,
            workers=workers,
            cpus_per_worker=1,
            overrides=ECONOMIES,
            **cohort,
        )
    return out


def default_trial(search: Path) -> Path:
    metrics = json.loads((search / "metrics.json").read_text(encoding="utf-8"))
    return trial_folder(search, metrics["search"]["default"]["trial"])


def joined_predictions(folders: Sequence[Path]) -> pd.DataFrame:
    """The test predictions of one run for each outer fold, as those of a cross-validation."""
    parts = (pd.read_csv(folder / "predictions.csv") for folder in folders)
    return pd.concat(part.assign(fold=fold) for fold, part in enumerate(parts))


def resampled_aucs(predictions: pd.DataFrame) -> np.ndarray:
    """Each fold's AUC, as (folds, 1 + resamples). The same patients get the same resamples."""
    draws, aucs = PatientBootstrap(predictions["case_id"]).weights(), []
    is_positive, scores = predictions["label"] == POSITIVE, predictions[f"p_{POSITIVE}"]
    for fold in range(OUTER_FOLDS):
        rows = predictions["fold"].to_numpy() == fold
        is_true = is_positive.to_numpy()[rows]
        aucs.append(ranking_figures(is_true, scores.to_numpy()[rows], draws[:, rows])[0])
    return np.array(aucs)


def report(predictions: Mapping[str, pd.DataFrame]) -> bool:
    """Print the table, and return whether the search is at least as good as every default."""
    tested = {frozenset(zip(t["slide_id"], t["fold"], strict=True)) for t in predictions.values()}
    if len(tested) > 1:
        raise zoo.ZooError("The runs were tested on different folds. Use another --work.")
    aucs = {name: resampled_aucs(table) for name, table in predictions.items()}
    print("| Model | Mean test AUC | By fold | The search minus this |\n|---|---|---|---|")
    for name, values in aucs.items():
        mean, gap = values.mean(axis=0), (aucs[SEARCH] - values).mean(axis=0)
        folds = ", ".join(f"{auc:.3f}" for auc in values[:, 0])
        difference = "" if name == SEARCH else format_estimate(estimate(gap), "+")
        print(f"| {name} | {format_estimate(estimate(mean))} | {folds} | {difference} |")
    return all(aucs[SEARCH][:, 0].mean() >= values[:, 0].mean() for values in aucs.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=1, help="With more, trials vary by run.")
    parser.add_argument("--defaults", default="abmil", help="Those for `zoo train`, as a,b.")
    options = parser.parse_args()
    work = options.work
    work.mkdir(parents=True, exist_ok=True)
    cohort = {
        "features": unpack(options.data, "lung", work),
        "labels": options.data / "lung.csv",
        "positive": POSITIVE,
        "device": options.device,
    }
    with messages_on_stderr():
        trained = {name: train_default(cohort, name, work) for name in options.defaults.split(",")}
        splits = pd.read_csv(next(iter(trained.values())) / "splits.csv")
        searches = [
            search_fold(cohort, rows, work / f"search-{fold}", options.workers)
            for fold, rows in splits.groupby("fold")
        ]
    predictions = {
        SEARCH: joined_predictions(searches),
        "Its best default trial": joined_predictions(list(map(default_trial, searches))),
    }
    for name, out in trained.items():
        predictions[f"`zoo train --aggregator {name}`"] = pd.read_csv(out / "predictions.csv")
    return 0 if report(predictions) else 1


if __name__ == "__main__":
    sys.exit(main())

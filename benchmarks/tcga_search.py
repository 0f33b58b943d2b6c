"""A search beside the default recipe: `python -m benchmarks.tcga_search DATA --work FOLDER`.

Thirty trials of TransMIL's own search space on TCGA lung; DATA is as for `benchmarks.tcga`. Both
are scored on the same test slides. The same command resumes.
"""

import argparse
from pathlib import Path
from typing import Any

import zoo
from benchmarks.tcga import unpack
from zoo.cli.output import messages_on_stderr
from zoo.core.intervals import format_estimate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    cohort: dict[str, Any] = {
        "features": unpack(options.data, "lung", options.work),
        "labels": options.data / "lung.csv",
        "device": options.device,
    }
    with messages_on_stderr():
        runs = {
            "Default": zoo.train(out=options.work / "default", **cohort),
            "Best of 30": zoo.tune(
                out=options.work / "search", trials=30, workers=options.workers, **cohort
            ),
        }
    print("| Recipe | Validation AUC | Test AUC |\n|---|---|---|")
    for name, run in runs.items():
        test = format_estimate(run.metrics["test"]["slide"]["auc"])
        print(f"| {name} | {run.metrics['validation_auc']:.3f} | {test} |")


if __name__ == "__main__":
    main()

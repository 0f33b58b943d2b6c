"""Calibrate, test and ship: `python -m scripts.chestxray14.calibrated DATA --work FOLDER`.

FOLDER holds the runs of `scripts.chestxray14.towers`. Each, and the starter, is calibrated on the
validation patients and scored on the test patients. `--ship` writes the starter as the tag
`calibrated`. It resumes.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

import zoo
from benchmarks.public_clip import nih_part
from scripts.chestxray14.__main__ import CARD, CREDIT, LIMITS, NAME
from scripts.chestxray14.towers import TRAINED
from scripts.shipping import ship
from zoo.cli.output import messages_on_stderr
from zoo.core.files import read_text
from zoo.core.folders.output import stored_rows
from zoo.core.numbers.intervals import estimate, format_estimate
from zoo.imagetext.assessment.presentation import result_tables
from zoo.imagetext.data.truth import Truth

STARTER = "starter"
_SCORED_BEFORE = "Its test patients had been scored before, for other models of this project."


def figures(folder: Path) -> dict[str, Any]:
    return json.loads(read_text(folder / "metrics.json"))["test"]


def resampled_auc(folder: Path) -> np.ndarray:
    """The mean zero-shot AUC of an evaluation, on resamples that all evaluations share."""
    rows, names = stored_rows(folder / "predictions.csv"), list(figures(folder)["with_finding"])
    labels, scores = (
        np.array([[row[f"{kind}_{name}"] for name in names] for row in rows], float)
        for kind in ("label", "zero_shot")
    )
    return Truth(names, labels, [row["case_id"] for row in rows]).resampled_mean_auc(scores)


def ship_starter(folder: Path) -> None:
    model = zoo.load(folder / "model", device="cpu")
    card = model.config.card
    changes = CARD | {
        "name": f"{NAME.partition('.')[0]}.calibrated",
        "results": [*result_tables(figures(folder / "test")), card.results[-1]],
        "limits": [*LIMITS, _SCORED_BEFORE, card.limits[-1]],
        "citations": list(dict.fromkeys([*card.citations, CREDIT])),
    }
    model.config = model.config.model_copy(update={"card": card.model_copy(update=changes)})
    ship(model, "Chest radiographs, classified and searched by text. Saw very little data.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--ship", action="store_true")
    options = parser.parse_args()
    work, done = options.work, options.work / "calibrated"
    parts = {role: [nih_part(options.data, work, role)] for role in ("validation", "test")}
    models = {STARTER: NAME} | {name: str(work / name) for name in ("frozen", *TRAINED)}
    with messages_on_stderr():
        for name, source in models.items():
            if not (model := done / name / "model").exists():
                zoo.calibrate(source, sources=parts["validation"], out=model)
            for role, sources in parts.items():
                if not (done / name / role / "report.html").exists():
                    # The registry lists the validation patients, who would otherwise be left out.
                    zoo.evaluate(model, sources=sources, fold="all", out=done / name / role)
    aucs = {name: {role: resampled_auc(done / name / role) for role in parts} for name in models}
    print("| Model | Validation AUC | Test AUC | Minus the starter's |\n|---|---|---|---|")
    for name, own in aucs.items():
        gap = format_estimate(estimate(own["test"] - aucs[STARTER]["test"]), "+")
        test = format_estimate(estimate(own["test"]))
        print(f"| {name} | {own['validation'][0]:.3f} | {test} | {gap} |")
    if options.ship:
        ship_starter(done / STARTER)


if __name__ == "__main__":
    main()

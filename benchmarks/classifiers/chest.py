"""Whole images against a linear probe: `python -m benchmarks.classifiers.chest DATA --work FOLDER`.

DATA holds nih_images.zip and nih_labels.csv, from ChestX-ray14 (Wang et al. 2017, NIH Clinical
Center). The classifier is `zoo train --images --labels` with its defaults. The probe is
scikit-learn's logistic regression on the same frozen encoder, pixels and split by patient, with its
penalty chosen on validation. It resumes, and exits with 1 if the probe has the higher mean AUC.
"""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import zoo
from benchmarks.datasets.chest import unpack
from zoo.core.folders.output import stored_rows
from zoo.core.numbers.intervals import PatientBootstrap, estimate, format_estimate
from zoo.images.reading import read_square
from zoo.targets.findings import finding_aucs

ENCODER = "timm:resnet18.a1_in1k"
STRENGTHS = np.logspace(-4, 0, 9)  # scikit-learn's C
OURS, PROBE = "`zoo train --images`", "Linear probe"
REFITTED = "Linear probe, fitted again with the validation images"


def frozen_features(files: list[Path], side: int, cache: Path) -> np.ndarray:
    if not cache.exists():
        encoder = zoo.create(ENCODER, kind="encoder", resize=side).eval()
        batches = (files[start : start + 32] for start in range(0, len(files), 32))
        pixels = (np.stack([read_square(file, side) for file in batch]) for batch in batches)
        with torch.inference_mode():
            np.save(cache, torch.cat([encoder(torch.from_numpy(own)) for own in pixels]).numpy())
    return np.load(cache)


def probe_scores(
    features: np.ndarray, truths: np.ndarray, roles: np.ndarray
) -> dict[str, np.ndarray]:
    """Each probe's scores for the test images, as (N, findings)."""

    def scores(strength: float, learned: np.ndarray, asked: np.ndarray) -> np.ndarray:
        scaled = StandardScaler().fit(features[learned]).transform(features)
        regression = LogisticRegression(C=strength, max_iter=1000)
        columns = [
            regression.fit(scaled[learned], labels[learned]).decision_function(scaled[asked])
            for labels in truths.T
        ]
        return np.stack(columns, axis=1)

    training, validation, test = (roles == role for role in ("train", "validation", "test"))
    known = truths[validation].any(axis=0)

    def validation_auc(strength: float) -> float:
        found = scores(strength, training, validation)
        return float(roc_auc_score(truths[validation][:, known], found[:, known]))

    best = max(STRENGTHS, key=validation_auc)
    return {PROBE: scores(best, training, test), REFITTED: scores(best, ~test, test)}


def compare(scores: Mapping[str, np.ndarray], truths: np.ndarray, patients: list[str]) -> bool:
    """Print each method's mean AUC, and return whether the classifier's reaches the probe's."""
    draws, aucs = PatientBootstrap(patients).weights(), {}
    for name, own in scores.items():
        aucs[name] = np.nanmean(finding_aucs(truths, own, draws), axis=0)
    print(f"{len(truths)} test images of {len(set(patients))} patients.\n")
    print("| Method | Mean AUC | The classifier's lead |\n|---|---|---|")
    for name, own in aucs.items():
        lead = "" if name == OURS else format_estimate(estimate(aucs[OURS] - own))
        print(f"| {name} | {format_estimate(estimate(own))} | {lead} |")
    return bool(aucs[OURS][0] >= aucs[PROBE][0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--side", type=int, default=224, help="Of the images, in pixels.")
    parser.add_argument("--precision", default="auto", help="Of the fine-tuning, such as bfloat16.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    nih = unpack(options.data, options.work)
    images, table = nih["images"], nih["table"]
    run = zoo.train(
        images=images,
        labels=table,
        encoder={"name": ENCODER, "resize": options.side},
        train={"precision": options.precision},
        seed=options.seed,
        out=options.work / f"run-{options.side}-{options.seed}",
    )
    findings, split = run.metrics["columns"], stored_rows(run.path / "splits.csv")
    listed = {row["Image Index"]: row["Finding Labels"].split("|") for row in stored_rows(table)}
    truths = np.array([[name in listed[row["image"]] for name in findings] for row in split], float)
    roles, files = (
        np.array([row["role"] for row in split]),
        [images / row["image"] for row in split],
    )
    features = frozen_features(files, options.side, options.work / f"features-{options.side}.npy")
    answers = {row["image_id"]: row for row in stored_rows(run.path / "predictions.csv")}
    tested = [row for row in split if row["role"] == "test"]
    ours = [[float(answers[row["image"]][f"p_{name}"]) for name in findings] for row in tested]
    scores = {OURS: np.array(ours), **probe_scores(features, truths, roles)}
    print(f"Fine-tuning was {'kept' if run.metrics['fine_tuned'] else 'not kept'}.", end=" ")
    return 0 if compare(scores, truths[roles == "test"], [row["case_id"] for row in tested]) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The lymph node encoder: training it, and what is measured of it for the cards."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import zoo
from benchmarks.datasets.pcam import read_patches
from zoo.core.tables.table import ResultTable
from zoo.images.stain import turned


def train_encoder(patches: Path, out: Path) -> Any:
    """What `zoo train encoder.yaml --tiles ...` does. A finished run is only loaded."""
    if (out / "metrics.json").exists():
        return zoo.load(out, device="cpu")
    return zoo.train(
        Path(__file__).with_name("encoder.yaml"),
        tiles=[patches / "train.zip", patches / "train_more.zip"],
        validation_tiles=patches / "valid.zip",
        test_tiles=patches / "test.zip",
        out=out,
    ).model


def try_flips(model: zoo.TileModel, patches: Path) -> ResultTable:
    pixels, is_tumour = read_patches(patches / "valid.zip")
    forms = [logit(np.array(model.estimates(turned(pixels, form)))[:, 1]) for form in range(8)]
    rows = []
    for name, scores in {"One": forms[0], "Eight, averaged": np.mean(forms, axis=0)}.items():
        cuts = np.quantile(scores[~is_tumour], [0.95, 0.99])
        figures = roc_auc_score(is_tumour, scores), *(scores[is_tumour, None] > cuts).mean(axis=0)
        rows.append([name, *(f"{figure:.3f}" for figure in figures)])
    return ResultTable.of(
        "Averaging over flips",
        f"On the {len(pixels):,} validation patches. Eight views take eight times as long, so the "
        "shipped slide models use one.",
        ["Views", "AUC", "Sensitivity at 95% specificity", "At 99%"],
        rows,
    )

"""Trained towers beside frozen ones: `python -m scripts.chestxray14.towers DATA --work FOLDER`.

DATA is as for `scripts.chestxray14`. The test patients are left out of every run, and
`scripts.chestxray14.calibrated` then scores them. It resumes.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import zoo
from benchmarks.datasets.chest import SETTINGS
from scripts.chestxray14.data import training_data
from zoo.cli.output import messages_on_stderr
from zoo.core.files import read_text
from zoo.imagetext.data.dataset import read_data
from zoo.imagetext.data.settings import DataSettings
from zoo.labeler.vocabulary import read_vocabulary

# At 224 pixels, one run takes 40 minutes on a core.
RESNET = {"name": "timm:resnet18.a1_in1k", "resize": 128}
SHARPER = {"objective": SETTINGS["objective"], "train": {"lr": 3e-4}}
TRAINED: dict[str, dict[str, Any]] = {
    "image-trained": SHARPER | {"image_tower": RESNET | {"stage": 3}, "freeze": {"text": 1}},
    "both-trained": SHARPER,
    "paper": {},
}
FROZEN = {key: SETTINGS[key] for key in ("freeze", "objective", "dropout", "train")}


def train_all(data: dict[str, Any], work: Path) -> dict[str, float]:
    """Train each recipe into `work`, and return its zero-shot AUC on validation."""
    shared: dict[str, Any] = data | {
        "image_tower": RESNET,
        "text_tower": {"name": SETTINGS["text_tower"]},
        "split": SETTINGS["split"],
        "monitor": "auc",
        "probe": False,
        "cache": work / "cache",
    }
    aucs = {}
    for name, own in ({"frozen": FROZEN} | TRAINED).items():
        if not (work / name / "report.html").exists():
            zoo.train("medclip", out=work / name, **shared | own)
        aucs[name] = json.loads(read_text(work / name / "metrics.json"))["validation_auc"]
    return aucs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    data = training_data(options.data, work := options.work)
    nih, sentences = data["sources"]
    settings = DataSettings.parse({"sources": [nih], "split": SETTINGS["split"]}, "The data")
    parts = read_data(settings, read_vocabulary())[0].parts
    tested = sorted(set(parts["test"].images.patients))
    with messages_on_stderr():
        aucs = train_all(data | {"sources": [nih | {"exclude": tested}, sentences]}, work)
    for name, auc in aucs.items():
        print(f"{name}: validation AUC {auc:.3f}")


if __name__ == "__main__":
    main()

"""The data of the suite `medclip`: `python -m benchmarks.datasets.chest DATA FOLDER`.

DATA holds nih_images.zip and nih_labels.csv, from ChestX-ray14 (Wang et al. 2017, NIH Clinical
Center), and openi_reports.csv as for `benchmarks.labeler`. No image has a report of its own. CLIP
and SigLIP need pairs, so each training and validation image gets a made-up one.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets.archives import unzipped
from benchmarks.labeler import SHARED
from zoo.core.tables.table import write_table
from zoo.imagetext.data.dataset import ImageTextData, read_data
from zoo.imagetext.data.settings import DataSettings
from zoo.labeler.vocabulary import read_vocabulary

# Those of the shipped chest model. They were chosen on validation.
SETTINGS: dict[str, Any] = {
    "text_tower": "sentence-transformers/all-MiniLM-L6-v2",
    "freeze": True,
    "objective": {"name": "medclip", "target_temperature": 0.2},
    "dropout": 0.5,
    "findings": list(SHARED),
    "split": {"seed": 0},
    "probe": False,
    "train": {"lr": 1e-3, "epochs": 20},
}


def unpack(data: Path, work: Path) -> dict[str, Path]:
    """Unpack the NIH images if need be, and return them with their labels as a recipe's source."""
    images = unzipped(data / "nih_images.zip", work / "images")
    return {"table": data / "nih_labels.csv", "images": images}


def made_up_pairs(data: ImageTextData) -> list[dict[str, Any]]:
    """A row for each image, with one of its own part's sentences that best fit its findings."""
    rng, names, rows = np.random.default_rng(0), data.vocabulary.names, []
    for role, part in data.parts.items():
        pool, said = part.images, part.texts.labels != 0
        for name, patient, labels in zip(pool.names, pool.patients, pool.labels, strict=True):
            fit = said @ np.where(labels != 0, 1, -2)
            sentence = part.texts.items[rng.choice(np.flatnonzero(fit == fit.max()))]
            about = {"filename": name, "patient": patient}
            about["sentence"] = "" if role == "test" else sentence
            rows.append(about | dict(zip(names, labels.tolist(), strict=True)))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    images = unpack(options.data, options.folder)
    reports = shutil.copyfile(options.data / "openi_reports.csv", options.folder / "reports.csv")
    settings = DataSettings.parse({"sources": [images, {"table": reports}]}, "The data")
    rows = made_up_pairs(read_data(settings, read_vocabulary())[0])
    write_table(options.folder / "images.csv", list(rows[0]), rows)


if __name__ == "__main__":
    main()

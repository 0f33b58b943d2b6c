"""Draw, extract, train, reload and predict, by the same calls that a user would make."""

from pathlib import Path
from typing import Any

import numpy as np

from zoo.api.files import extract
from zoo.api.models import load
from zoo.api.training import train
from zoo.core.progress import log
from zoo.core.tables.table import write_table
from zoo.demo.drawing import draw_slide, write_pyramid
from zoo.runs.results import Run

_SLIDES, _EPOCHS = 32, 20


def run_demo(out: Path, device: str | None = None) -> tuple[Run, Any, Path]:
    log.info("1. Drawing %d slides, half of them with a lesion. None is real.", _SLIDES)
    slides, labels = out / "drawn-slides", out / "drawn-labels.csv"
    rows = []
    for number in range(_SLIDES):
        name, lesion = f"drawn_{number:02d}", number % 2 == 1
        pixels, _ = draw_slide(np.random.default_rng(number), lesion=lesion)
        write_pyramid(slides / f"{name}.tif", pixels, mpp=1.0)
        rows.append({"slide_id": name, "case_id": name, "label": "lesion" if lesion else "normal"})
    write_table(labels, list(rows[0]), rows)

    log.info("2. Finding their tissue, and encoding it with ResNet50.")
    extract(slides, out=out / "features", mpp=1.0, tile_size=64, device=device)

    log.info("3. Training TransMIL.")
    run = train(
        out=out / "run",
        features=out / "features",
        shown_slides=slides,
        labels=labels,
        positive="lesion",
        standardize=True,
        caveat="Trained on drawn slides, not on tissue. A demonstration only.",
        train={"epochs": _EPOCHS},
        device=device,
    )

    log.info("4. Reloading the model, and predicting a slide that it has not seen.")
    name = run.predictions.query("label == 'lesion'")["slide_id"].iloc[0]
    result = load(run.path / "model", device=device).predict(slides / f"{name}.tif")
    result.save_heatmap(out / "heatmap.png")
    return run, result, out / "heatmap.png"

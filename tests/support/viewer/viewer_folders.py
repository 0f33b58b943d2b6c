"""Results folders that are written by hand, so that no model is needed."""

import numpy as np
from PIL import Image

from tests.support.tissue import marked_slide
from zoo.core.folders.view_record import ViewRecord
from zoo.core.tables.table import write_table
from zoo.slides.tile_scores import TileScores

CAVEAT = "Research use only."
TILE, SIZE, SPOT = 32, (640, 480), (416, 128)
CHANCES = {"001": 0.9, "002": 0.2, "003": 0.55}  # of tumor


def write_results(folder, rows, **record):
    columns = dict.fromkeys(column for row in rows for column in row)
    write_table(folder / "predictions.csv", list(columns), rows)
    ViewRecord(title=folder.name, caveat=CAVEAT, **record).write(folder)
    return folder


def write_scores(folder, name, size=SIZE, spot=SPOT, corner=(0, 0), shown="tumor"):
    """Evidence for tumor in the tile at `spot`, and for normal in all others."""
    coords = np.argwhere(np.ones(np.array(size) // TILE)) * TILE
    tumor = np.where((coords == spot).all(axis=1), 0.99, 0.01)
    scores = {"normal": 1 - tumor, "tumor": tumor}
    tiles = TileScores(
        scores=scores, shown=shown, kind="evidence", coords=coords + corner, extent=TILE
    )
    tiles.save(folder, name)


def slide_results(folder, chances=CHANCES, *, size=SIZE, spot=SPOT, shown="tumor", slides=None):
    """Answers for slides that are all labelled normal, and have a marker under their hot tile."""
    files, rows = {}, []
    for name, chance in chances.items():
        files[name] = (slides or folder / "slides") / f"{name}.tif"
        if not files[name].exists():
            marked_slide(files[name], 1, size, spot)
        write_scores(folder, name, size, spot, shown=shown)
        answer = "tumor" if chance >= 0.5 else "normal"
        cells = {"label": "normal", "prediction": answer, "p_normal": 1 - chance, "p_tumor": chance}
        rows.append({"slide_id": name} | cells)
    return write_results(folder, rows, files=files)


def radiograph_results(folder):
    """A calibrated model's answers. The second says "No Finding" beside a finding."""
    thresholds = {"No Finding": 0.4, "Cardiomegaly": 0.08, "Edema": 0.05, "Pneumothorax": 0.3}
    chances = {"a": (0.1, 0.12, 0.1, 0.21), "b": (0.6, 0.2, 0.01, 0.1), "c": (0.9, 0.01, 0.04, 0.1)}
    rows, files = [], {}
    for name, own in chances.items():
        files[str(folder / f"{name}.png")] = file = folder / f"{name}.png"
        folder.mkdir(exist_ok=True)
        Image.linear_gradient("L").save(file)
        pairs = dict(zip(thresholds, own, strict=True))
        found = [finding for finding in pairs if pairs[finding] >= thresholds[finding]]
        row = {"image": str(file), "prediction": "; ".join(found)}
        for finding, chance in pairs.items():
            row |= {f"p_{finding}": chance, f"threshold_{finding}": thresholds[finding]}
            row[f"prediction_{finding}"] = int(finding in found)
        rows.append(row)
    return write_results(folder, rows, files=files)

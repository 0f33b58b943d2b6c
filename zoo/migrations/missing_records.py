"""The records that the first release's results lack, rebuilt from the files that they have."""

import json
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError
from zoo.core.files import read_json, read_text
from zoo.core.folders.output import stored_rows
from zoo.core.settings.recipes import Values
from zoo.migrations.models import MODEL
from zoo.migrations.recipes import read_recipe
from zoo.migrations.results import REPORT, read_metrics


def report_of_run_without_one(run: Path) -> Values | None:
    """What `report.json` would hold for a slide run of the first release, which wrote none.

    It has no `blocks`, and its `details` name the plots that the run left. None for any other
    folder. That release's only target was classification.
    """
    rows = stored_rows(run / "predictions.csv")
    if not (rows and {"slide_id", "fold"} <= rows[0].keys() and (run / "model").is_dir()):
        return None
    config, metrics = _model_config(run), read_metrics(run)
    target, card = config["target"], config["card"]
    if target["kind"] != "classification":
        return None
    classes = target["classes"]
    cases = [
        [
            *(row["slide_id"], row["case_id"], int(row["fold"])),
            classes.index(row["label"]),
            [float(row[f"p_{name}"]) for name in classes],
        ]
        for row in rows
    ]
    # A search's folds share one test, which is answered at the model's own threshold.
    folds = [metrics] if "search" in metrics else metrics["folds"]
    targets = {at: target | {"threshold": fold["threshold"]} for at, fold in enumerate(folds)}
    plots = sorted(file.stem for file in run.glob("figures/*.svg"))
    recipe = read_recipe(run / "recipe.yaml")
    tables = ("labels", "slide_column", "case_column", "report_by")
    report = {
        "format_version": 1,
        "title": card["name"],
        "notes": [card["caveat"], card["training"], *card["limits"]],
        "blocks": [],
        "details": [[{"name": name, "caption": f"{name.capitalize()}."} for name in plots]],
        "held_out": {"unit": "slide", "targets": targets, "cases": cases, "seeds": []},
        "cohort": {
            "tables": {key: recipe[key] for key in tables},
            "patients": {row["slide_id"]: row["case_id"] for row in rows},
        },
    }
    return REPORT.upgrade(report, run / "report.json")


def view_of_folder_without_one(folder: Path) -> Values:
    """The `title` and `caveat` for the first release's results, which had no `view.json`."""
    if (folder / "model" / "config.json").is_file():
        card = _model_config(folder)["card"]
        return {"title": card["name"], "caveat": card["caveat"]}
    caveat = "This folder does not record its model's caveat. Research use only."
    return {"title": folder.resolve().name, "caveat": caveat}


def tile_scores_in_geojson(folder: Path, slide_id: str) -> Values | None:
    """A slide's tile scores where the first release kept them: in its GeoJSON alone.

    The `coords` count from the corner of the scanned area, as the GeoJSON's do.
    """
    if not (path := folder / f"{slide_id}.geojson").is_file():
        return None
    try:
        features = json.loads(read_text(path))["features"]
        tiles = [one for one in features if one["properties"]["objectType"] == "tile"]
        squares = np.array([tile["geometry"]["coordinates"][0] for tile in tiles])
        measured = [tile["properties"]["measurements"] for tile in tiles]
        title = list(measured[0])[-1]
    except (ValueError, LookupError, TypeError) as error:
        raise ZooError(f"{path} is not as `zoo predict` wrote it.") from error
    shown = title.removeprefix("Evidence for ")
    return {
        "scores": {shown: np.array([tile["score"] for tile in measured])},
        "shown": shown,
        "kind": "attention" if shown == title else "evidence",
        "coords": squares[:, 0],
        "extent": float(np.ptp(squares[0, :, 0])),
    }


def _model_config(run: Path) -> Values:
    path = run / "model" / "config.json"
    return MODEL.upgrade(read_json(path), path)

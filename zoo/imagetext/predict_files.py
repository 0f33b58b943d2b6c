"""`zoo predict` for images: scores, embeddings and the prompts behind them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.core.errors import ZooError, listing
from zoo.core.files import atomic_write, make_folder, write_json
from zoo.core.output import merging, paths_in, stored_rows
from zoo.core.progress import log, progress_bar
from zoo.core.recipes import write_yaml
from zoo.core.results import Predictions, Rows
from zoo.core.tables import ResultTable, write_table
from zoo.core.view_record import add_to_view
from zoo.images.finding import find_images
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.prompts import Prompts
from zoo.runs.embedded import SPACE
from zoo.slides.tile_scores import image_id

_ROWS_SHOWN, _SCORES_SHOWN = 20, 3
_UNFAMILIAR = "Unlike the images that the model knows: do not trust the answer."


def predict_images(
    model: ImageTextModel,
    inputs: Any,
    out: Path,
    *,
    prompts: Any = None,
    findings: Sequence[str] | str = (),
    single_label: bool = False,
    search: str | None = None,
    saliency: bool = False,
) -> Predictions:
    """A row for each file or, with a `search`, the closest first. One that fails stops no other."""
    files = find_images([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    chosen = model.prompts(prompts, findings=findings, single_label=single_label)
    make_folder(out)
    wanted = None if search is None else model.encode_query(search)
    features, faults = encode_files(model, files)
    result, embeddings = model.answer(features, chosen), model.project(features).numpy()
    likeness = None if wanted is None else embeddings @ wanted
    order = range(len(files)) if likeness is None else np.argsort(-likeness, kind="stable")
    rows, shown, scores = [], [], result.rows()
    for at in order:
        answer: dict[str, Any] = {} if likeness is None else {"similarity": float(likeness[at])}
        best = sorted(scores[at].items(), key=lambda score: -score[1])[:_SCORES_SHOWN]
        cells = [", ".join(f"{name} {score:.2f}" for name, score in best)]
        cells += [f"{similarity:.3f}" for similarity in answer.values()]
        cells += [] if result.unfamiliar is None else [str(result.unfamiliar[at])]
        shown.append([files[at], *(["failed"] if at in faults else cells)])
        answer |= result.cells(at)
        about = {"image": str(files[at]), "status": "failed" if at in faults else "done"}
        answer = dict.fromkeys(answer) if at in faults else answer
        message = faults.get(at, _UNFAMILIAR if answer.get("unfamiliar") else "")
        rows.append(about | answer | {"message": message})
    if (file := out / "prompts.yaml").resolve() not in paths_in(prompts):
        write_yaml(file, chosen.written())
    with merging(out):
        _merge(out, rows, embeddings[list(order)])
        add_to_view(out, files={str(file): file for file in files})
        write_json(out / SPACE, {"space": model.space})
    if saliency:
        _draw_saliency(
            model, [file for at, file in enumerate(files) if at not in faults], chosen, out
        )
    if odd := [row["image"] for row in rows if row.get("unfamiliar")]:
        log.warning("%s (%d): %s.", _UNFAMILIAR.rstrip("."), len(odd), listing(odd, 3))
    method = f"Rows in all: {len(rows):,}. Scores rank images, and are not probabilities."
    if result.found is not None:
        method += " The table also has calibrated probabilities, and answers at their thresholds."
    elif model.config.calibration:
        method += " The model's calibration is not used, as it is for other prompts."
    columns = ["Image", "Highest scores", *["Similarity"] * (search is not None)]
    columns += [] if result.unfamiliar is None else ["Unfamiliar"]
    table = ResultTable.of("Scores", method, columns, shown[:_ROWS_SHOWN])
    failed = [str(files[at]) for at in faults]
    return Predictions(out, rows, table, failed, rows=Rows(list(rows[0]), rows))


def _draw_saliency(model: ImageTextModel, files: list[Path], prompts: Prompts, out: Path) -> None:
    with progress_bar("Saliency", len(files)) as advance:
        for file in files:
            found, name = model.saliency(file, prompts.written()), image_id(str(file))
            found.save(out / "saliency" / f"{name}.png", file.name)
            found.tile_scores.save(out, name)
            advance(1)


def _merge(out: Path, rows: list[dict[str, Any]], embeddings: np.ndarray) -> None:
    """Add to the earlier answers, so that row i of the table stays row i of the embeddings."""
    table, file = out / "predictions.csv", out / "embeddings.npy"
    merged: dict[str, tuple[dict[str, Any], np.ndarray]] = {}
    if file.exists() and len(earlier := stored_rows(table)) == len(vectors := np.load(file)):
        merged = {row["image"]: (row, one) for row, one in zip(earlier, vectors, strict=True)}
    for row, vector in zip(rows, embeddings, strict=True):
        if row["status"] == "done" or merged.get(row["image"], [row])[0]["status"] == "failed":
            merged[row["image"]] = row, vector
    answers = list(merged.values())
    if "similarity" in rows[0]:
        answers.sort(key=lambda answer: -float(answer[0]["similarity"] or "-inf"))
    with atomic_write(file) as path, path.open("wb") as handle:
        np.save(handle, np.stack([vector for _, vector in answers]))
    write_table(table, list(rows[0]), (row for row, _ in answers))


def encode_files(
    model: ImageTextModel, files: Sequence[Path]
) -> tuple[torch.Tensor, dict[int, str]]:
    """The tower's features, with NaN for a file that cannot be read, and those files' messages."""
    tower, faults = model.tower("image"), {}
    features = torch.full((len(files), tower.dim), torch.nan)

    def encode(some: range) -> None:
        try:
            features[some] = tower.encode([files[at] for at in some])
        except ZooError as error:
            if len(some) == 1:
                faults[some[0]] = str(error)
                log.warning("%s", error)
                return
            for at in some:
                encode(range(at, at + 1))

    with progress_bar("Encoding", len(files)) as advance:
        for start in range(0, len(files), tower.batch_size):
            encode(some := range(start, min(start + tower.batch_size, len(files))))
            advance(len(some))
    return features, faults

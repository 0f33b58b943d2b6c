"""`zoo predict` for images: scores, embeddings and the prompts behind them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.core.errors import ZooError
from zoo.core.files import atomic_write, make_folder
from zoo.core.progress import log, progress_bar
from zoo.core.tables import write_table
from zoo.engine.run_folder import refuse_run_folder, write_recipe
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.prompts import Prompts


def predict_images(
    model: ImageTextModel, files: Sequence[Path], prompts: Prompts, query: str | None, out: Path
) -> list[dict[str, Any]]:
    """A row for each file; with a query, the likest first. One that fails stops no other."""
    refuse_run_folder(out)
    make_folder(out)
    wanted = None if query is None else model.encode_texts(query)[0]
    embeddings, faults = _encode(model, files)
    result = model.classify(embeddings, prompts)
    likeness = None if wanted is None else embeddings @ wanted
    order = range(len(files)) if likeness is None else np.argsort(-likeness, kind="stable")
    rows = []
    for at in order:
        answer: dict[str, Any] = {} if likeness is None else {"similarity": float(likeness[at])}
        answer |= {"prediction": result.labels[at]} if result.labels else {}
        answer |= {
            f"score_{x}": y for x, y in zip(result.classes, result.scores[at].tolist(), strict=True)
        }
        about = {"image": str(files[at]), "status": "failed" if at in faults else "done"}
        rows.append(
            about
            | (dict.fromkeys(answer) if at in faults else answer)
            | {"message": faults.get(at, "")}
        )
    write_recipe(out / "prompts.yaml", prompts.written())
    with atomic_write(out / "embeddings.npy") as path, path.open("wb") as file:
        np.save(file, embeddings[list(order)])
    write_table(out / "predictions.csv", list(rows[0]), rows)
    return rows


def _encode(model: ImageTextModel, files: Sequence[Path]) -> tuple[np.ndarray, dict[int, str]]:
    """A file that cannot be read has NaN, and a message."""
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

    with progress_bar("Encoding", len(files)) as advance, torch.no_grad():
        for start in range(0, len(files), tower.batch_size):
            encode(some := range(start, min(start + tower.batch_size, len(files))))
            advance(len(some))
        return model.heads.image(features).cpu().numpy(), faults

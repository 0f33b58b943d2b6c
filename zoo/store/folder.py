"""The model folder: `config.json`, `model.safetensors` and `README.md`. Nothing in it is code."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo.core.errors import ZooError, first_line
from zoo.core.files import atomic_write, read_json, write_json, write_text
from zoo.core.tables.table import read_table
from zoo.migrations.models import MODEL
from zoo.registry.outside import library_of
from zoo.store.local_weights import drop_library_paths

if TYPE_CHECKING:
    from torch import Tensor

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
DATA_NOTE = "checkpoints/data.sha256"  # in a run's folder: the fingerprint of its data


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    if library := library_of(folder):
        raise ZooError(
            f"{folder} holds a checkpoint for {library}, and not a model in zoo's format."
        )
    if not path.is_file():
        raise ZooError(f"{folder} is not a model folder: it has no {CONFIG}.")
    return MODEL.upgrade(read_json(path), path)


def read_weights(folder: Path) -> "dict[str, Tensor]":
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise ZooError(
            f"{folder / WEIGHTS} is missing or damaged ({first_line(error)}). Copy it again."
        ) from error


def read_splits(model_folder: Path) -> list[list[str]]:
    """The name, patient and role of each example of the run around a model. Empty outside a run.

    A model may also lie beside a `splits.csv` of the user's own, which says nothing of it.
    """
    run = model_folder.resolve().parent
    if not (file := run / "splits.csv").is_file():
        return []
    is_run = (run / DATA_NOTE).exists()
    try:
        table = read_table(file)
        columns = table.find("slide_id", "image"), table.find("case_id"), table.find("role")
    except ZooError:
        if is_run:
            raise
        return []
    if not is_run and None in columns:
        return []
    return [["" if at is None else row[at] for at in columns] for row in table.rows.values()]


def refuse_run_folder(folder: Path) -> None:
    """Refuse a run's `folder`, whose own predictions and figures would be overwritten."""
    if (folder / DATA_NOTE).exists():
        raise ZooError(f"{folder} holds a training run's results. Use another --out.")


def refuse_model_folder(folder: Path) -> None:
    """Refuse a `folder` for a new model, if it has one already."""
    if (folder / CONFIG).exists():
        raise ZooError(f"{folder} already holds a model. Use another --out.")


def files_in(folder: Path) -> dict[str, Path]:
    found = sorted(file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in found}


def write_model(
    folder: Path,
    config: dict[str, Any],
    weights: "dict[str, Tensor]",
    card: str,
    subfolders: Mapping[str, Callable[[Path], None]] | None = None,
) -> None:
    """Write a model into a new or empty folder, or over another model. Other files stay.

    `subfolders` are further parts by name, each with the function that writes it.
    """
    from safetensors.torch import save

    subfolders = subfolders or {}
    if any((folder / name).exists() for name in (CONFIG, WEIGHTS, CARD, *subfolders)):
        try:
            read_config(folder)
        except ZooError:
            raise ZooError(
                f"Saving to {folder} would overwrite files that are not a zoo model's. "
                "Use another folder."
            ) from None
    # The slow writes come first; the renames then follow each other at once.
    with ExitStack() as renames:
        for name, write in subfolders.items():
            write(part := renames.enter_context(atomic_write(folder / name)))
            drop_library_paths(part)
        temporary = renames.enter_context(atomic_write(folder / WEIGHTS))
        temporary.write_bytes(save({name: weights[name].cpu().contiguous() for name in weights}))
        write_json(folder / CONFIG, config)
        write_text(folder / CARD, card)
        for name in subfolders:  # a folder cannot be renamed over a full one
            shutil.rmtree(folder / name, ignore_errors=True)

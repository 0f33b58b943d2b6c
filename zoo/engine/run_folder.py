"""A run's folder belongs to one recipe, and to one process at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from zoo.core.errors import ZooError
from zoo.core.files import make_folder, read_text, write_text
from zoo.core.recipes import parse_yaml, read_yaml
from zoo.core.schema import differences


@contextmanager
def hold_run_folder(folder: Path) -> Iterator[None]:
    make_folder(folder)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise ZooError(f"Another run is writing to {folder}. Wait, or use another --out.") from None
    with held:
        yield


def refuse_run_folder(folder: Path) -> None:
    """For a command that would overwrite a run's own predictions and figures."""
    if (folder / "checkpoints" / "data.sha256").exists():
        raise ZooError(f"{folder} holds a training run's results. Use another --out.")


def check_recipe(folder: Path, recipe: Mapping[str, Any]) -> None:
    """Refuse a folder that holds another recipe's run, or a model that no run here made."""
    path = folder / "recipe.yaml"
    if not path.exists():
        if (folder / "model").exists() or (folder / "checkpoints").exists():
            raise ZooError(f"{folder} holds a model or checkpoints, but no run. Use another --out.")
        return
    # Through YAML and back, so that both sides spell their values alike.
    wanted = parse_yaml(_as_yaml(recipe), "the recipe")
    if changes := differences(read_yaml(path), wanted, ("there", "now")):
        raise ZooError(
            f"{folder} holds a run with another recipe:\n{changes}\n"
            "Use another --out, or the same recipe to resume it."
        )


def begin_run(folder: Path, recipe: Mapping[str, Any], data_fingerprint: str) -> None:
    """Record what the run is, refusing to resume it on other data."""
    note = folder / "checkpoints" / "data.sha256"
    if note.exists() and read_text(note) != data_fingerprint:
        raise ZooError(
            f"The data or labels have changed since the run in {folder} began. Use another --out."
        )
    write_recipe(folder / "recipe.yaml", recipe)
    write_text(note, data_fingerprint)


def write_recipe(path: Path, recipe: Mapping[str, Any]) -> None:
    write_text(path, _as_yaml(recipe))


def _as_yaml(recipe: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(recipe), sort_keys=False, allow_unicode=True)

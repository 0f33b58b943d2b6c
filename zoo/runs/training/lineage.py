"""A run's record of its parent, and of the patients from whom its ancestors learned."""

from pathlib import Path
from typing import Any, TypedDict

from zoo.core.errors import ZooError
from zoo.core.files import read_json, write_json
from zoo.core.folders.claims import digest
from zoo.core.folders.output import stored_rows
from zoo.runs.parent import listed_for, load_parent
from zoo.runs.training.input_record import recorded_inputs
from zoo.store.folder import DATA_NOTE
from zoo.store.model import Model

_FILE = "checkpoints/parent.json"


class Learned(TypedDict):
    """A slide or image that an ancestor trained or validated on."""

    name: str
    case_id: str
    fingerprints: list[str]


def run_around(model: Model) -> Path | None:
    """The folder of the run that trained `model`, if the model still lies in it."""
    if not model.folder or model.folder.name != "model":
        return None
    run = model.folder.parent
    return run if (run / "splits.csv").is_file() and (run / DATA_NOTE).is_file() else None


def record_parent(run: Path, name: str) -> None:
    """Store what is known of the parent `name`, so that it is still known once that has moved."""
    parent = load_parent(name)
    fingerprint = digest(parent.fingerprint())
    if _stored(run).get("fingerprint", fingerprint) != fingerprint:
        raise ZooError(
            f"The model that the run in {run} started from has changed since. Use another --out."
        )
    earlier = run_around(parent)
    learned = [*_learned_in(earlier), *learned_by_ancestors(earlier)] if earlier else []
    learned += [
        Learned(name="", case_id=f"{name} {fingerprint}", fingerprints=[fingerprint])
        for fingerprint in sorted(listed_for(parent, name).files)
    ]
    write_json(run / _FILE, {"fingerprint": fingerprint, "learned": learned})


def learned_by_ancestors(run: Path) -> list[Learned]:
    """What the `run`'s parent learned from, and its parent in turn, as far as that is known."""
    return _stored(run).get("learned", [])


def _stored(run: Path) -> dict[str, Any]:
    if not (file := run / _FILE).is_file():
        return {}
    return read_json(file, "Delete it, and repeat the run's command to write it again.")


def _learned_in(run: Path) -> list[Learned]:
    inputs = recorded_inputs(run)
    examples = dict.fromkeys(
        (row.get("slide_id") or row.get("image") or "", row["case_id"])
        for row in stored_rows(run / "splits.csv")
        if row.get("case_id") and row.get("role") in ("train", "validation")
    )
    return [
        Learned(name=name, case_id=patient, fingerprints=inputs.get(name, []))
        for name, patient in examples
    ]

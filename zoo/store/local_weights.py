"""Putting hashes in place of local weights' paths as a record is stored, and back as it is read."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from zoo.contracts.weights.local_weights import find_placeholder, placeholder
from zoo.core.files import read_text, sha256, write_json
from zoo.core.folders.fingerprints import strict_stamp
from zoo.core.folders.places import recall

# A library may want a word before the path, as timm's `local-dir:` is. A drive has one letter.
_PREFIXED = re.compile(r"([\w-]{2,}:(?!//))?(.+)", re.DOTALL)
_WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".onnx", ".json")
# These sections of a config hold the user's words and labels, and never name weights.
_FREE_TEXT = ("card", "target", "member_targets", "vocabulary", "calibration", "covariates")


@dataclass(frozen=True)
class _Field:
    """A text in a record, with the sections that hold it, the innermost last."""

    key: str
    text: str
    sections: tuple[Mapping[str, Any], ...]

    @property
    def is_option(self) -> bool:
        return len(self.sections) > 1 and self.sections[-2].get("options") is self.sections[-1]

    @property
    def names_weights(self) -> bool:
        """Whether the key names weights: a plugin's `source`, or a text tower's `name`."""
        return self.key == ("name" if "max_tokens" in self.sections[-1] else "source")

    @property
    def recorded_hash(self) -> str | None:
        """The hash that is recorded beside the weights, for their tower or encoder."""
        depth = 3 if self.is_option else 2
        if not (self.names_weights and len(self.sections) >= depth):
            return None
        owner = self.sections[-depth]
        record = owner["encoder"] if isinstance(owner.get("encoder"), Mapping) else owner
        return record.get("weights_sha256")

    def note_key(self, stand_in: str) -> str:
        """Two plugins may read the same weights from folders with different layouts."""
        return f"{self.sections[-2].get('name')} {stand_in}" if self.is_option else stand_in


def withhold_paths(values: Any) -> tuple[Any, dict[str, str]]:
    """A record's `values` with placeholders for their local paths, and the notes to `remember`."""
    places = {}

    def withheld(field: _Field) -> str:
        if already := find_placeholder(field.text):  # a schema may have made a full path of it
            return already if Path(field.text).is_absolute() else field.text
        if not (found := _local_path(field)):
            return field.text
        prefix, path = found
        weights = field.recorded_hash or _hash_of_files(path)
        if weights and path.exists():
            places[field.note_key(placeholder(weights))] = str(path)
        return prefix + placeholder(weights)

    return _with_texts(values, withheld), places


def restore_paths(values: Any, beside: Path | None, given: Path | None = None) -> Any:
    """A record's `values` with the paths that are known here in place of their placeholders.

    Args:
        values: As they were stored.
        beside: A run or a folder of features, whose notes come before the user's own.
        given: The weights that the user has named, which come before both.
    """

    def restored(field: _Field) -> str:
        if not (found := find_placeholder(field.text)):
            return field.text
        path = given or recall(field.note_key(found), beside)
        return field.text.removesuffix(found) + str(path) if path else field.text

    return _with_texts(values, restored)


def lacks_weights(values: Any) -> bool:
    """Whether a record's stored `values` have a placeholder for some weights."""
    return find_placeholder(repr(values)) is not None


def drop_library_paths(part: Path) -> None:
    """Remove the paths that timm and transformers record in a saved `part`, and do not need."""

    def cleaned(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: cleaned(value) for key, value in values.items() if not _is_origin(key, value)}

    for file in part.rglob("*config.json"):
        values = json.loads(read_text(file))
        # A zoo model inside another has withheld its own paths.
        if "format_version" not in values and (kept := cleaned(values)) != values:
            write_json(file, kept)


def _is_origin(key: str, value: Any) -> bool:
    """Whether a library's setting is a local path. A tokenizer's "/" is none."""
    if not (isinstance(value, str) and (parts := _PREFIXED.fullmatch(value))):
        return False
    if (path := Path(parts[2])).is_absolute():
        return bool(path.name)
    return key.endswith(("name_or_path", "file")) and os.path.exists(path)  # noqa: PTH110


def _with_texts(
    values: Any,
    change: Callable[[_Field], str],
    key: str = "",
    sections: tuple[Mapping[str, Any], ...] = (),
) -> Any:
    if isinstance(values, str):
        return change(_Field(key, values, sections))
    if isinstance(values, list):
        return [_with_texts(value, change, key, sections) for value in values]
    if not isinstance(values, dict):
        return values
    return {
        name: value
        if name in _FREE_TEXT and not sections
        else _with_texts(value, change, name, (*sections, values))
        for name, value in values.items()
    }


def _local_path(field: _Field) -> tuple[str, Path] | None:
    """The prefix and the full path, if the `field` names something on this machine.

    A relative path counts only where weights are expected, as any word may be a folder's name.
    """
    if not (parts := _PREFIXED.fullmatch(field.text)):
        return None
    prefix, text = parts[1] or "", os.path.expanduser(parts[2])  # noqa: PTH111 (it never raises)
    path, exists = Path(text), os.path.exists(text)  # noqa: PTH110 (it bears any text)
    if not path.name:
        return None
    if field.names_weights:
        is_local = exists or path.is_absolute()
    elif path.is_absolute():
        is_local = exists or field.is_option
    else:
        is_local = exists and bool(path.suffix) and path.is_file()
    return (prefix, path.absolute()) if is_local else None


def _hash_of_files(path: Path) -> str | None:
    """Hash weights whose record has no hash. A run's folder stands for its model."""
    path = path / "model" if (path / "model" / "config.json").is_file() else path
    if not path.exists():
        return None
    inside = (file for file in sorted(path.glob("[!.]*")) if file.suffix in _WEIGHT_SUFFIXES)
    files = [path] if path.is_file() else list(filter(Path.is_file, inside))
    digests = [_hash_of_file(file, strict_stamp(file)) for file in files]
    return hashlib.sha256("".join(digests or [str(path)]).encode()).hexdigest()


@lru_cache(maxsize=256)
def _hash_of_file(file: Path, stamp: str) -> str:
    """The `stamp` is part of the cache's key, so that a changed file is read again."""
    return sha256(file)

"""Turning the keywords of a public function into what the code below it takes."""

import hashlib
import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike, write_text
from zoo.core.settings.flags import as_flag
from zoo.core.tables.table import column_key, frame_text, is_frame

_PATH_COLUMNS = ("path", "imgpath", "imagepath")


def given_options(**options: Any) -> dict[str, Any]:
    """Those `options` that the caller gave, which are all that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def recipe_keys(
    keywords: Mapping[str, Any], overrides: Mapping[str, Any] | None, out: PathLike
) -> dict[str, Any]:
    """The keys that a call lays over a recipe. Its DataFrames become files under `out`."""
    return save_frames({**keywords, **(overrides or {})}, Path(out, "tables"))


def call_with_options(function: Callable, *arguments: Any, **options: Any) -> Any:
    """Call a family's `function` with the `options` that are set, which it must all know."""
    return function(*arguments, **known_options(function, options))


def options_set(options: Mapping[str, Any]) -> dict[str, Any]:
    """The `options` that ask for something: neither None, nor empty, nor a switch that is off."""
    return {
        name: value
        for name, value in options.items()
        if value is not None and value is not False and not (isinstance(value, dict) and not value)
    }


def known_options(function: Callable, options: Mapping[str, Any]) -> dict[str, Any]:
    """The `options` that are set. One that `function` does not take is an error."""
    given = options_set(options)
    refuse_options(given.keys() - inspect.signature(function).parameters.keys())
    return given


def refuse_options(names: Collection[str]) -> None:
    """Refuse the options with these `names`, if there are any, as not for this kind of model."""
    if names:
        flags = listing(sorted(map(as_flag, names)))
        raise ZooError(f"This kind of model does not take {flags}. Leave that out.")


def save_frames(value: Any, folder: Path, has_images: bool = False) -> Any:
    """Replace each DataFrame by a CSV file in `folder`, so that the run's recipe can name it.

    The file is named by its contents, so the same DataFrame resumes the same run.
    """
    if isinstance(value, Mapping):
        return {key: save_frames(value[key], folder, "images" in value) for key in value}
    if isinstance(value, list | tuple):
        return type(value)(save_frames(item, folder, has_images) for item in value)
    if not is_frame(value):
        return value
    frame = value.copy()
    for column in frame.columns:
        # A table's paths start at its own folder, and this one's started at the current one.
        if column_key(str(column)) in _PATH_COLUMNS and not has_images:
            frame[column] = frame[column].map(
                lambda path: path and Path(path).expanduser().absolute(), "ignore"
            )
    text = frame_text(frame)
    write_text(file := folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.csv", text)
    return file

"""What must not leave the machine with a model: local paths, tokens, slide and patient ids."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zoo.contracts.pretrained import LOCAL_FOLDER
from zoo.core.errors import ZooError, fault_list
from zoo.core.files import read_text, write_json
from zoo.core.tables import read_table

# Not the slashes of a URL, a DOI or "and/or".
_PATH = re.compile(r"(?<![\w.:/\\<*|-])(?:(?:~|\.{0,2})/|[A-Za-z]:[/\\]|\\\\)[\w.][^\s,;'\")]*")
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}")
_SHORTEST_ID = 5  # a shorter one, such as 12, cannot be told from a figure


def withhold_folders(values: Any) -> Any:
    """A model's config, without the local folders that its encoder or towers came from."""
    if not isinstance(values, dict):
        return values
    # An encoder has its folder as `source`, and a text tower as `name`.
    key = "name" if "max_tokens" in values else "source"
    source = values.get(key)
    is_local = isinstance(source, str) and (_PATH.match(source) or Path(source).is_dir())
    kept = {name: withhold_folders(each) for name, each in values.items()}
    return kept | {key: LOCAL_FOLDER} if is_local else kept


def clean_towers(folder: Path) -> None:
    """timm and transformers note where they loaded from, and do not need it back."""

    def cleaned(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {k: cleaned(x) for k, x in values.items() if not _PATH.match(str(x))}

    for file in folder.glob("*/*config.json"):
        values = json.loads(read_text(file))
        if (kept := cleaned(values)) != values:
            write_json(file, kept)


def cohort_ids(model_folder: Path | None) -> set[str]:
    """Those of the run that a model is in. A model alone records none."""
    if not (model_folder and (file := model_folder.resolve().parent / "splits.csv").is_file()):
        return set()
    table = read_table(file)
    columns = [at for x in ("slide_id", "image", "case_id") if (at := table.find(x)) is not None]
    return {row[at] for row in table.rows.values() for at in columns}


def check_private(config: dict[str, Any], ids: set[str]) -> None:
    """The card is made from the config, so this covers both."""
    texts = dict(_texts(config, ""))
    whole = "\n".join(texts.values())
    ids = {x for x in ids if len(x) >= _SHORTEST_ID and x in whole}
    faults = []
    for key, text in texts.items():
        faults += [f"{key} holds the path {each}" for each in _PATH.findall(text)]
        faults += [f"{key} holds a token"] * bool(_TOKEN.search(text))
        named = (x for x in sorted(ids) if re.search(rf"(?<![^\W_]){re.escape(x)}(?![^\W_])", text))
        faults += [f"{key} holds the id {each}" for each in named]
    if faults:
        heading = "Nothing was uploaded. Take these out of the model's config.json, and try again:"
        raise ZooError(fault_list(heading, faults))


def _texts(values: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(values, str):
        yield key.removeprefix("."), values
    elif isinstance(values, dict | list):
        for name, each in values.items() if isinstance(values, dict) else enumerate(values):
            yield from _texts(each, f"{key}.{name}")

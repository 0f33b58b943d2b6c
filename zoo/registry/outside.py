"""Recognising a CLIP or SigLIP checkpoint that was saved by transformers or by open_clip."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal

from zoo.core.files import read_text

Library = Literal["transformers", "open_clip"]
OPEN_CLIP_CONFIG, SHARD_INDEX = "open_clip_config.json", "model.safetensors.index.json"
# In order of preference. Both libraries read a pickle's tensors alone, and run none of it.
WEIGHT_FILES: dict[Library, tuple[str, ...]] = {
    "transformers": ("model.safetensors", "pytorch_model.bin"),
    "open_clip": ("open_clip_model.safetensors", "open_clip_pytorch_model.bin"),
}
CHECKPOINT_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin")  # of a model in one file
_MODEL_TYPES = ("clip", "siglip")


def library_of(folder: Path) -> Library | None:
    """The library that opens the checkpoint in `folder`, or None if it holds no such checkpoint.

    Some are published for both. Then transformers is chosen, since it is always installed, unless
    only open_clip's weights are there.
    """
    libraries = libraries_of(folder)
    for library in libraries:
        if any((folder / name).is_file() for name in (*WEIGHT_FILES[library], SHARD_INDEX)):
            return library
    return next(iter(libraries), None)


def libraries_of(folder: Path) -> list[Library]:
    """The libraries whose configs are in `folder`."""
    has_config: dict[Library, bool] = {
        "transformers": _model_type(folder / "config.json") in _MODEL_TYPES,
        "open_clip": (folder / OPEN_CLIP_CONFIG).is_file(),
    }
    return [library for library in has_config if has_config[library]]


def peek_at(address: str) -> Path | None:
    """The folder of `org/name[@revision]` in the Hub's cache, with its configs fetched.

    None if neither can be had. Whatever loads the model then says why.
    """
    from huggingface_hub import hf_hub_download

    (repo, _, revision), folder = address.partition("@"), None
    for name in ("config.json", OPEN_CLIP_CONFIG):
        with suppress(Exception):  # the client also raises the errors of its HTTP libraries
            folder = Path(hf_hub_download(repo, name, revision=revision or None)).parent
    return folder


def _model_type(file: Path) -> object:
    try:
        config = json.loads(read_text(file)) if file.is_file() else None
    except (json.JSONDecodeError, RecursionError):  # the reader of zoo's own configs explains this
        return None
    return config.get("model_type") if isinstance(config, dict) else None

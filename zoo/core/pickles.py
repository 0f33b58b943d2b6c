"""Reading what `torch.save` wrote, without running any code from the file."""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from zoo.core.errors import ZooError, first_line

# Classes in which training scripts save settings beside their weights. They are never imported.
_SETTINGS = re.compile(
    r"(addict|pathlib|pytorch_lightning|lightning|lightning_fabric)\..*"
    r"|argparse\.Namespace|collections\.defaultdict|builtins\.(dict|list|int|float)"
)
_NUMPY_FUNCTIONS = {
    "_reconstruct": np.empty(0).__reduce__()[0],
    "scalar": np.float32(0).__reduce__()[0],
}
_NUMPY: list[Any] = [
    np.ndarray,
    np.dtype,
    (lambda: b"", "builtins.bytes"),  # an empty array's data; the real class could fill the memory
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
    *(
        (function, f"numpy.{package}.multiarray.{name}")
        for name, function in _NUMPY_FUNCTIONS.items()
        for package in ("core", "_core")  # before and since NumPy 2
    ),
]


class _Ignored:
    """Stands in for a class of settings: whatever it is given, the result is a plain mapping."""

    def __new__(cls, *arguments: object, **options: object) -> Any:
        return OrderedDict()


def load_tensors(path: Path, opened: BinaryIO | None = None) -> Any:
    """Load a file that holds only tensors, numeric NumPy arrays and containers of them.

    A caller that has `opened` the file already may give it.
    """
    try:
        try:
            return _load(opened or path, _NUMPY)
        except pickle.UnpicklingError:
            if not zipfile.is_zipfile(path):  # torch can list classes only in its zip format
                raise
            names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            ignored = [(_Ignored, name) for name in names if _SETTINGS.fullmatch(name)]
            return _load(path, _NUMPY + ignored)
    except pickle.UnpicklingError as error:
        culprit = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"holds the Python object {culprit[1]}" if culprit else "is not plain tensors"
        raise ZooError(
            f"{path} {cause}, and no code is run from a file. Where it was made, save only the "
            "tensor, or the model's state_dict()."
        ) from error
    # A damaged file makes torch's unpickler raise errors of many kinds.
    except Exception as error:
        raise ZooError(
            f"{path} cannot be read as a torch file: {first_line(error)}. Copy it again."
        ) from error


def _load(file: Path | BinaryIO, allowed: list[Any]) -> Any:
    with torch.serialization.safe_globals(allowed):
        return torch.load(file, map_location="cpu", weights_only=True)


def load_state_dict(path: Path) -> dict[str, torch.Tensor]:
    """Load a checkpoint's weights, without the wrappers that Lightning and DataParallel add."""
    if not path.is_file():
        raise ZooError(f"{path} does not exist.")
    if _is_torchscript(path):
        raise ZooError(
            f"{path} is TorchScript, which is a program, and no code is run from a file. Give the "
            "model's weights instead, such as its model.safetensors."
        )
    saved = _load_safetensors(path) if path.suffix == ".safetensors" else load_tensors(path)
    for wrapper in ("state_dict", "model_state_dict", "model"):
        if isinstance(saved, Mapping) and isinstance(saved.get(wrapper), Mapping):
            saved = saved[wrapper]
    items = (saved if isinstance(saved, Mapping) else {}).items()
    weights = {str(key): value for key, value in items if isinstance(value, torch.Tensor)}
    for prefix in ("model.", "module."):
        inside = [key for key in weights if key.startswith(prefix)]
        weights = {key.removeprefix(prefix): weights[key] for key in inside} or weights
    if not weights:
        raise ZooError(f"{path} holds no named weights. Give a checkpoint with a state_dict.")
    return weights


def _is_torchscript(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (zipfile.BadZipFile, OSError):  # whatever reads the file then says what is wrong
        return False


def _load_safetensors(path: Path) -> dict[str, torch.Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise ZooError(f"{path} is damaged ({first_line(error)}). Copy it again.") from error

"""Exported encoders in the user's cache, so that a model needs neither timm nor the exporter twice.

Importing those two takes longer than answering for a small slide. A graph is filed under the hash
of the weights that a model was trained with, so it is that model's encoder wherever it came from.
"""

import hashlib
import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from zoo.contracts.weights.local_weights import find_placeholder
from zoo.core.errors import ZooError
from zoo.core.files import atomic_write
from zoo.core.folders.claims import digest
from zoo.core.folders.places import user_cache
from zoo.registry.code import BUILT_IN
from zoo.slides.records import Preprocessing

_FOLDER = "encoders"


def cached_graph(preprocessing: Preprocessing) -> bytes | None:
    """The float32 ONNX graph of this encoder, if the cache has it undamaged."""
    if start := _start_of_name(preprocessing):
        for file in start.parent.glob(f"{start.name}-*.onnx"):
            with suppress(OSError):
                if _file_of(start, graph := file.read_bytes()) == file:
                    return graph
    return None


def cache_graph(preprocessing: Preprocessing, graph: bytes) -> None:
    """Keep the `graph`, if there is room. Without it the next call is slower, and no more."""
    if start := _start_of_name(preprocessing):
        with suppress(OSError, ZooError), atomic_write(_file_of(start, graph)) as temporary:
            temporary.write_bytes(graph)


def _start_of_name(preprocessing: Preprocessing) -> Path | None:
    """None if the encoder's code may change unseen, or its weights are the user's own files."""
    plugin, record, cache = preprocessing.plugin, preprocessing.encoder, user_cache()
    texts = [value for value in plugin.options.values() if isinstance(value, str)]
    is_local = any(find_placeholder(text) or os.path.lexists(text) for text in texts)
    if not (cache and record.weights_sha256) or plugin.distribution != BUILT_IN or is_local:
        return None
    releases = version("medzoo"), version("onnxruntime")
    described = plugin.name, sorted(plugin.options.items()), record, preprocessing.tiling.tile_size
    return cache / _FOLDER / digest(f"{releases} {described}")


def _file_of(start: Path, graph: bytes) -> Path:
    return start.with_name(f"{start.name}-{hashlib.sha256(graph).hexdigest()[:16]}.onnx")

"""Sending an object to a worker without its large parts, which the worker loads for itself."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

from ray import cloudpickle


def pickle_without(value: object, parts: Sequence[object]) -> bytes:
    """Pickle `value`, with a number in place of each reference to one of the `parts`."""
    numbers = {id(part): number for number, part in enumerate(parts)}

    class Pickler(cloudpickle.CloudPickler):
        def persistent_id(self, one: object) -> int | None:
            return numbers.get(id(one))

    Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def unpickle_with(pickled: bytes, parts: Sequence[object]) -> Any:
    """Undo `pickle_without`, with these `parts` in the place of its own."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return parts[number]

    return Unpickler(io.BytesIO(pickled)).load()

"""Work that several users need, and that the first of them does for all."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any, TypeVar

Made = TypeVar("Made")


class Shared(ExitStack):
    """Holds what several models read of one input, and closes it when they have all answered."""

    def __init__(self) -> None:
        super().__init__()
        self._made: dict[Hashable, Any] = {}
        self.callback(self._made.clear)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` returns. It is called only if nothing has been made under this `key`."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

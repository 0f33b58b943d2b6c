"""What `Compute.map` does with each item."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

from zoo.core.errors import ZooError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Backlog(Generic[Item]):
    """The items that no worker has finished, each under a number. More may come at any time."""

    def __init__(self) -> None:
        self.items: dict[int, Item] = {}
        self.names: list[str] = []
        self.waiting: deque[int] = deque()

    def add(self, item: Item, name: str = "") -> None:
        """Give `item` the next number, and let it wait."""
        number = len(self.names)
        self.items[number] = item
        self.names.append(name)
        self.waiting.append(number)

    def take(self) -> int:
        """The number of the item that is to start now. By default, it has waited longest."""
        return self.waiting.popleft()


class Work(ABC, Generic[Item, Result]):
    """Turns one item into one result. Only `run` has to be written.

    Each Ray worker gets its own pickled copy, on which it calls `start` once and then `run` for
    every item it is given. `check` and `lost` are called on the original, in the calling process.
    Without Ray, the original does everything.
    """

    def start(self, device: str | None, threads: int | None) -> Any:
        """Load what all items need, and return a report for `check`.

        Args:
            device: The device to compute on, or None for the best one available.
            threads: The worker's share of the cores, or None in the calling process.
        """

    def check(self, report: Any) -> None:
        """Raise if a worker's `report` from `start` is wrong. Until this returns, it is idle."""

    @abstractmethod
    def run(self, item: Item) -> Result:
        """Do the work for `item`. An exception stops the whole map."""

    def run_in_order(self, items: Sequence[Item]) -> Iterator[Result]:
        """Run all `items` in one process. Override this to overlap one item with the next."""
        return map(self.run, items)

    def lost(self, item: Item, error: ZooError) -> Result:
        """Called if `item` killed its worker at every attempt. Return a result to carry on."""
        raise error

"""Dividing the inputs among the jobs of an array, which do not talk to each other."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from zoo.core.errors import ZooError

Item = TypeVar("Item")


def read_shard(shard: str) -> slice:
    """The part that "I/N" names. I may run from 0 or from 1: N means 0."""
    match = re.fullmatch(r"\s*(\d+)\s*/\s*([1-9]\d*)\s*", str(shard))
    if not match or int(match[1]) > int(match[2]):
        raise ZooError(f"--shard cannot be '{shard}'. Write I/N, such as 3/10, with I at most N.")
    index, count = map(int, match.groups())
    return slice(index % count, None, count)


def take_shard(
    items: Iterable[Item], shard: str | None, id_of: Callable[[Item], str]
) -> list[Item]:
    """Every Nth of the `items` in the order of their ids. With no `shard`, all as they are."""
    return list(items) if shard is None else sorted(items, key=id_of)[read_shard(shard)]

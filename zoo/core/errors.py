"""Errors that the user can mend, and the phrases that they share."""

import difflib
import re
from collections.abc import Iterable, Sequence

from pydantic import ValidationError

from zoo.core.setting_faults import describe_faults


class ZooError(Exception):
    """A mistake in a call or its input. The message gives the file, the cause and the remedy."""


class UnknownKeyError(ZooError):
    """Settings hold a key that their schema lacks."""


class NoTissueError(ZooError):
    """The slide was read, and no tile of it holds tissue."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, or lists them if none is close."""
    by_lower_case = {choice.lower(): choice for choice in sorted(known)}
    if close := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    return f"Choose from: {listing(by_lower_case.values(), limit=20)}."


def listing(names: Iterable[object], limit: int = 10) -> str:
    """Join the first `limit` names with commas, and say how many more there are."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest if texts else "none"


def counted(count: int, noun: str) -> str:
    """Return "1 patient" or "1,200 patients", for a `noun` whose plural adds an s."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_line(error: BaseException) -> str:
    """Return the first line of another library's error, to quote in a message of our own."""
    if isinstance(error, ValidationError):  # its own first line only counts the faults
        return describe_faults(error.errors()).rstrip(".")
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def says_device_is_full(error: BaseException | None) -> bool:
    """Whether its message is a GPU's for having no memory. This needs no import of torch."""
    return bool(re.search("out of memory|ALLOC(ATION)?_FAILED", str(error)))


def fault_list(heading: str, faults: Sequence[str], limit: int = 50) -> str:
    """Format a heading with the first `limit` faults under it, one on each line."""
    rest = [f"and {len(faults) - limit} more."] if len(faults) > limit else []
    return "\n  ".join([heading, *faults[:limit], *rest])

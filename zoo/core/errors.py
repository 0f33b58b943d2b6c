"""Errors that the user can mend, and the phrases that they share."""

import difflib
from collections.abc import Iterable, Sequence


class ZooError(Exception):
    """A mistake in a call or its input. The message gives the file, the cause and the remedy."""


class NoTissueError(ZooError):
    """The slide was read, and no tile of it holds tissue."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name or, failing that, all of them."""
    by_lower_case = {choice.lower(): choice for choice in sorted(known)}
    if close := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    return f"Choose from: {listing(by_lower_case.values(), limit=20)}."


def listing(names: Iterable[object], limit: int = 10) -> str:
    """The first few names, and a count of the rest."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest if texts else "none"


def first_line(error: BaseException) -> str:
    """The gist of another library's error, to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def fault_list(heading: str, faults: Sequence[str], limit: int = 50) -> str:
    """A heading, with a line under it for each of the first faults."""
    rest = [f"and {len(faults) - limit} more."] if len(faults) > limit else []
    return "\n  ".join([heading, *faults[:limit], *rest])

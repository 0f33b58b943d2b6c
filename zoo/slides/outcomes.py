"""Working through many slides, where one failure must not stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from zoo.core.ahead import ahead
from zoo.core.errors import counted
from zoo.core.failures import describe_failure
from zoo.core.progress import log
from zoo.slides.sources import Source

Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    """What happened to one slide."""

    slide_id: str
    status: Literal["done", "skipped", "no tissue", "failed"]
    tiles: int = 0
    path: Path | None = None  # the main file written
    message: str = ""
    prediction: str | None = None
    probabilities: dict[str, float] | None = None
    quality: dict[str, float] | None = None  # its columns of quality.csv, if it was measured


# Does the part of a slide's work that needs no encoder, and returns a function that finishes it.
Prepare = Callable[[Source], Callable[[], Outcome]]


def for_each_slide(sources: Sequence[Source], prepare: Prepare) -> Iterator[Outcome]:
    """Like `attempt_slides`, and log each outcome."""
    for number, outcome in enumerate(attempt_slides(sources, prepare), 1):
        yield announce(outcome, number, len(sources))


def attempt_slides(sources: Sequence[Source], prepare: Prepare) -> Iterator[Outcome]:
    """Yield the outcome of each of `sources`, in order. An error becomes a failed outcome.

    A thread calls `prepare` on the next slide while the current one is being finished.
    """
    prepared = ahead(lambda source: _guarded(partial(prepare, source), source), sources)
    with closing(prepared):
        for source, finish in zip(sources, prepared, strict=True):
            yield finish if isinstance(finish, Outcome) else _guarded(finish, source)


def _guarded(work: Callable[[], Result], source: Source) -> Result | Outcome:
    try:
        return work()
    except Exception as error:
        status, message = describe_failure(error, source.path)
        return Outcome(source.slide_id, status, message=message)


def announce(outcome: Outcome, number: int, total: int) -> Outcome:
    """Log and return `outcome`, which is the `number`th to end out of `total`."""
    say = log.warning if outcome.message else log.info
    detail = outcome.message or f"{counted(outcome.tiles, 'tile')}."
    say("[%d/%d] %s: %s. %s", number, total, outcome.slide_id, outcome.status, detail)
    return outcome

"""Working through many slides, where one failure must not stop the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from zoo.core.errors import NoTissueError, ZooError, first_line
from zoo.core.progress import log
from zoo.slides.sources import Source


@dataclass(frozen=True)
class Outcome:
    slide_id: str
    status: Literal["done", "skipped", "no tissue", "failed"]
    tiles: int = 0
    path: Path | None = None  # the main file written
    message: str = ""
    prediction: str | None = None
    probabilities: dict[str, float] | None = None


def for_each_slide(
    sources: Sequence[Source], work: Callable[[Source], Outcome]
) -> Iterator[Outcome]:
    for number, source in enumerate(sources, 1):
        yield announce(attempt(work, source), number, len(sources))


def attempt(work: Callable[[Source], Outcome], source: Source) -> Outcome:
    try:
        return work(source)
    except NoTissueError as error:
        return Outcome(source.slide_id, "no tissue", message=str(error))
    except ZooError as error:
        return Outcome(source.slide_id, "failed", message=str(error))
    except Exception as error:  # hours of other slides are at stake
        log.debug("%s failed unexpectedly", source.path, exc_info=True)
        message = f"{source.path}: unexpected {type(error).__name__}: {first_line(error)}."
        return Outcome(source.slide_id, "failed", message=message)


def announce(outcome: Outcome, number: int, total: int) -> Outcome:
    say = log.warning if outcome.message else log.info
    detail = outcome.message or f"{outcome.tiles:,} tiles."
    say("[%d/%d] %s: %s. %s", number, total, outcome.slide_id, outcome.status, detail)
    return outcome

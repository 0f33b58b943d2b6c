"""Messages and progress bars. Both go to stderr, so that stdout holds results alone."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

log = logging.getLogger("zoo")
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bar(description: str, total: int, *, show: bool = True) -> Iterator[Callable]:
    """Yield a function that advances the bar. It is drawn only where a person is watching."""
    if not (show and (console.is_terminal or console.is_jupyter)):
        yield lambda steps: None
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda steps: bar.advance(task, steps)


@contextmanager
def messages_to(show: Callable[[int, str], object]) -> Iterator[None]:
    """Call `show` with the level and the text of each message inside the block."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            show(record.levelno, record.getMessage())

    handler, level = Handler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def quietly(is_quiet: bool = True) -> Iterator[None]:
    """Log nothing inside the block, for work that is done twice and should speak once."""
    before, log.disabled = log.disabled, log.disabled or is_quiet
    try:
        yield
    finally:
        log.disabled = before


@contextmanager
def only_errors(logger: logging.Logger) -> Iterator[None]:
    """Let the `logger` give nothing but errors inside the block."""
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)

"""A benchmark runs the code of `zoo train`, whose messages advise flags. A suite has keys."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zoo.core.errors import ZooError
from zoo.core.progress import log

KeyOfFlag = Callable[[str], str | None]

_ADVICE = re.compile(
    r"""
    `[^`\n]*`  # a quoted command keeps its own flags
    | --set[ ](?P<key>[a-z_][\w.]*)=(?P<assigned>[^\s,]*[^\s,.])?
    | (?<![\w/-])(?P<flag>--[a-z]+(?:-[a-z]+)*)(?![\w/-])
      # What follows is the flag's value only if it cannot be the sentence's next word.
      (?:[ ](?P<value>'[^'\n]*'|(?:none|[A-Z]{2,}|\d|\w+[=_])(?:[^\s:]*[^\s,.:])?))?
    """,
    re.VERBOSE,
)
_SUITES_OWN = ("hashes",)  # what `zoo benchmark --set` is advised for


def with_keys(message: str, key_of: KeyOfFlag) -> str:
    """The `message` with the key of a task in the place of each flag that sets one."""

    def reworded(advice: re.Match[str]) -> str:
        key = key_of(advice["flag"]) if advice["flag"] else advice["key"]
        if key is None or key in _SUITES_OWN:
            return advice[0]
        value = advice["value"] or advice["assigned"]
        return f"`{key}: {value}`" if value else f"`{key}`"

    return _ADVICE.sub(reworded, message)


@contextmanager
def advising_keys(key_of: KeyOfFlag) -> Iterator[None]:
    """Pass each message and each error of the block through `with_keys`."""

    def reword(record: logging.LogRecord) -> bool:
        record.msg, record.args = with_keys(record.getMessage(), key_of), ()
        return True

    log.addFilter(reword)
    try:
        yield
    except ZooError as error:
        error.args = (with_keys(str(error), key_of),)
        raise
    finally:
        log.removeFilter(reword)

"""Cutting a report into the sentences that report something."""

import re
from collections.abc import Iterator

from zoo.labeler.vocabulary import Cues, pattern, spaced

_PARAGRAPH = re.compile(r"\n\s*\n")
_BULLET = re.compile(r"\n\s*(?:[-*•]|\d+[.)])\s+")
# A single line break is wrapping, unless a heading follows it.
_HEADING = re.compile(r"(?:^|(?<=[.\n]))\s*([^\W\d][\w ()/]{1,40}):")


class SentenceSplitter:
    def __init__(self, cues: Cues) -> None:
        self._skipped = re.compile(pattern(cues.skipped_headings) + "(?:s )?")
        self._kept = re.compile(pattern(cues.kept_headings) + "(?:s )?")
        short = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in cues.abbreviations)
        # Dictation software often leaves out the space after a full stop.
        self._end = re.compile(rf"(?<=[.!?])(?i:{short})(?:\s+|(?<=[a-z]{{2}}\.)(?=[A-Z]))")

    def split(self, report: str) -> list[str]:
        pieces = (
            sentence
            for section in self._sections(report)
            for item in _BULLET.split("\n" + section)
            for sentence in self._end.split(" ".join(item.split()))
        )
        worded = (piece for piece in pieces if re.search(r"[^\W\d_]{2}", piece))
        return [piece for piece in worded if not self._kept.fullmatch(spaced(piece))]

    def _sections(self, report: str) -> Iterator[str]:
        """Yield the text outside skipped sections, such as the indication.

        A skipped section ends at the next heading or empty line. If its heading stands alone, the
        paragraph after the heading is skipped too.
        """
        skipping = False
        for paragraph in _PARAGRAPH.split(report):
            body, *rest = _HEADING.split(paragraph)
            if not skipping:
                yield body
            for heading, body in zip(rest[::2], rest[1::2], strict=True):
                skipping = bool(self._skipped.fullmatch(spaced(heading)))
                if not skipping:  # any other heading is part of what is said: "Pneumothorax: none"
                    yield body if self._kept.fullmatch(spaced(heading)) else f"{heading}:{body}"
            skipping = skipping and bool(rest) and not body.strip()

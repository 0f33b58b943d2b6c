"""Cutting a report into the sentences that report something."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise

from zoo.labeler.vocabulary import Vocabulary, pattern, spaced

_PARAGRAPH = re.compile(r"\n\s*\n")
_BULLET = re.compile(r"\n\s*(?:[-*•]|\d+[.)])\s+")
_HEADING = re.compile(r"(?:^|(?<=[.\n]))\s*([^\W\d][\w ()/]{1,40}):")
_BLOCK_TAG = re.compile(r"</?(?:p|div|li|ul|ol|tr|h\d)(?: [^<>]*)?>", re.IGNORECASE)
_LINE_TAG = re.compile(r"<br ?/?>", re.IGNORECASE)
_STYLE = re.compile(r"</?(?:[biu]|em|strong|span|font)(?: [^<>]*)?>|\x1b\[[\d;]*m", re.IGNORECASE)
_WRAPPED_WIDTH = 50  # a line of this many characters may have been ended by the margin


class SentenceSplitter:
    def __init__(self, vocabulary: Vocabulary) -> None:
        cues, findings = vocabulary.cues, vocabulary.findings.values()
        nouns = [phrase for finding in findings for phrase in finding.phrases]
        openers = (*cues.negates_next, *cues.doubts_next, *cues.persists, *cues.changes)
        self._ends_in_finding = re.compile(pattern([*nouns, *vocabulary.other_abnormalities]) + "$")
        self._opens_statement = re.compile(pattern([*openers, *cues.details]))
        self._unfinished = re.compile(pattern(cues.unfinished) + "$")
        self._continuing = re.compile(pattern(cues.continuing))
        self._skipped = re.compile(pattern(cues.skipped_headings) + "(?:s )?")
        self._kept = re.compile(pattern(cues.kept_headings) + "(?:s )?")
        short = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in cues.abbreviations)
        # Dictation software often leaves out the space after a full stop.
        self._end = re.compile(rf"(?<=[.!?])(?i:{short})(?:\s+|(?<=[a-z]{{2}}\.)(?=[A-Z]))")

    def split(self, report: str) -> list[str]:
        pieces = (
            sentence
            for section in self._sections(self._plain(report))
            for item in _BULLET.split("\n" + section)
            for passage in self._unwrapped(item)
            for sentence in self._end.split(" ".join(passage.split()))
        )
        worded = (piece for piece in pieces if re.search(r"[^\W\d_]{2}", piece))
        return [piece for piece in worded if not self._kept.fullmatch(spaced(piece))]

    def _plain(self, report: str) -> str:
        """Take out the markup that reporting systems leave in their exports."""
        lines = _LINE_TAG.sub("\n", _BLOCK_TAG.sub("\n\n", report))
        return html.unescape(_STYLE.sub("", lines))

    def _unwrapped(self, text: str) -> Iterator[str]:
        """Join the lines that are wrapped prose, and part those that are a statement each."""
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        passage = lines[:1]
        for above, below in pairwise(lines):
            if self._is_new_statement(above, below):
                yield " ".join(passage)
                passage = []
            passage.append(below)
        yield " ".join(passage)

    def _is_new_statement(self, above: str, below: str) -> bool:
        if above.endswith((".", "-")):  # a full stop is judged later, as it may end "vs."
            return False
        words_above, words_below = spaced(above), spaced(below)
        has_capital = below[0].isupper() and not above.isupper()
        if self._unfinished.search(words_above):
            return has_capital and words_above.split()[-2:-1] == [":"]  # as in "Effusion: no"
        if self._continuing.match(words_below):
            return has_capital and not below.split()[0].isupper()
        return has_capital or (
            len(above) < _WRAPPED_WIDTH
            and bool(
                self._ends_in_finding.search(words_above)
                or self._opens_statement.match(words_below)
            )
        )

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

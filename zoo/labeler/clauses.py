"""Finding the cues in a sentence, and cutting it at them into clauses and their parts."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from zoo.labeler.vocabulary import WORDS_ONLY, Cues, pattern

_SPLITTERS_OWN = ("skipped_headings", "kept_headings", "abbreviations", "unfinished", "continuing")


@dataclass(frozen=True)
class Cue:
    kinds: tuple[str, ...]  # the lists that have it
    start: int
    end: int
    is_word: bool  # and not a mark, such as a comma or a slash


@dataclass
class Mention:
    finding: int
    start: int
    end: int
    effects: set[str] = field(default_factory=set)  # of the cues that reach it, as "negates"


@dataclass
class Part:
    """The words between two commas, or two words such as "and" or "after"."""

    opener: str  # "comma", "and" or "aside"; empty at the start of a clause
    start: int
    end: int
    cues: list[Cue] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)  # by where they end

    def has(self, *kinds: str) -> bool:
        return any(kind in kinds for cue in self.cues for kind in cue.kinds)

    @property
    def has_or(self) -> bool:
        return any(cue.is_word and "doubts_both" in cue.kinds for cue in self.cues)


@dataclass(frozen=True)
class Clause:
    """A stretch of a sentence that no cue acts across."""

    text: str  # the whole sentence, which every position counts from
    parts: list[Part]

    @property
    def span(self) -> tuple[int, int]:
        return self.parts[0].start, self.parts[-1].end

    def part_at(self, position: int) -> int:
        return bisect_left(self.parts, position, key=lambda part: part.end)

    def is_in_one_part(self, match: re.Match[str]) -> bool:
        return self.part_at(match.start() + 1) == self.part_at(match.end())

    def place(self, mentions: Iterable[Mention]) -> None:
        """Give each mention to the part that has its last word."""
        for mention in sorted(mentions, key=lambda placed: placed.end):
            self.parts[self.part_at(mention.end)].mentions.append(mention)


class ClauseFinder:
    def __init__(self, cues: Cues) -> None:
        self._patterns = {
            kind: re.compile(pattern(phrases, WORDS_ONLY))
            for kind, phrases in cues
            if kind not in _SPLITTERS_OWN
        }

    def clauses(self, text: str) -> Iterator[Clause]:
        """Cut `text`, which is `spaced`."""
        parts = [Part("", 0, len(text))]
        for cue in self._cues(text):
            if not {"breaks", "asides", "joins"} & set(cue.kinds):
                parts[-1].cues.append(cue)
                continue
            parts[-1].end = cue.start
            if "breaks" in cue.kinds:
                yield Clause(text, parts)
                parts = [Part("", cue.end, len(text))]
                continue
            join = "and" if cue.is_word else "comma"
            if parts[-1].start == cue.start and len(parts) > 1:  # as in ", and"
                parts.pop()
            parts.append(Part("aside" if "asides" in cue.kinds else join, cue.end, len(text)))
        yield Clause(text, parts)

    def _cues(self, text: str) -> Iterator[Cue]:
        """Yield cues from left to right, the longest first, so "not" is not found in "not seen"."""
        hits = [
            (match.span(), kind)
            for kind, regex in self._patterns.items()
            for match in regex.finditer(text)
        ]
        hits.sort(key=lambda hit: (hit[0][0], -hit[0][1]))
        reached = 0
        for (start, end), same in groupby(hits, key=lambda hit: hit[0]):
            if start >= reached:
                reached = end
                yield Cue(tuple(kind for _, kind in same), start, end, text[start].isalnum())

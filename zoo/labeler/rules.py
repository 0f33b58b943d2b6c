"""Findings from a report's words, by rules for negation and doubt within a clause."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from zoo.labeler.sentences import SentenceSplitter
from zoo.labeler.vocabulary import Cues, Finding, Vocabulary, pattern, spaced

PRESENT, ABSENT, UNCERTAIN = 1, 0, -1
Labels = tuple[int | None, ...]  # one for each finding; None where it is not mentioned
_CUE_KINDS = [
    each for each in Cues.model_fields if not each.endswith(("headings", "abbreviations"))
]


def strongest(values: Iterable[int | None]) -> int | None:
    """Present beats uncertain, which beats absent."""
    found = set(values)
    return next((each for each in (PRESENT, UNCERTAIN, ABSENT) if each in found), None)


@dataclass(frozen=True)
class _Cue:
    kind: str
    start: int
    end: int


class _Rule:
    def __init__(self, finding: Finding) -> None:
        self.phrases, self.unless, self.denied_by, self.hinted_by = (
            re.compile(pattern(each))
            for each in (finding.phrases, finding.unless, finding.denied_by, finding.hinted_by)
        )

    def apply(self, text: str, start: int, end: int, cues: Sequence[_Cue]) -> Iterator[int | None]:
        """A value for each mention in the clause `text[start:end]`."""
        denials = list(self.denied_by.finditer(text, start, end))
        for each in denials:
            if _status(text, each, cues) != ABSENT:
                yield ABSENT
        for mention in self.phrases.finditer(text, start, end):
            others = [*denials, *self.unless.finditer(text, start, end)]
            if not any(x.start() < mention.end() and mention.start() < x.end() for x in others):
                yield _status(text, mention, cues)
        for hint in self.hinted_by.finditer(text, start, end):
            if _status(text, hint, cues):
                yield UNCERTAIN


def _status(text: str, mention: re.Match, cues: Sequence[_Cue]) -> int | None:
    # A cue inside the mention counts as before it: "the heart is not enlarged".
    # One that starts it is part of the phrase: "no acute".
    before = {cue.kind for cue in cues if mention.start() != cue.start < mention.end()}
    # One that follows does not reach back over a comma.
    after = {
        cue.kind
        for cue in cues
        if cue.start >= mention.end() and "," not in text[mention.end() : cue.start]
    }
    if "negates_next" in before or "negates_last" in after:
        return ABSENT
    if "ignores_next" in before:
        return None
    doubted = before & {"doubts_next", "doubts_both"} or after & {"doubts_last", "doubts_both"}
    return UNCERTAIN if doubted else PRESENT


class Labeler:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.split = SentenceSplitter(vocabulary.cues).split
        other = Finding(phrases=vocabulary.other_abnormalities)
        findings = [*vocabulary.findings.values(), other]
        self._rules = [_Rule(each) for each in findings]
        self._normal = vocabulary.names.index(vocabulary.normal) if vocabulary.normal else None
        self._abnormal = [at for at, x in enumerate(findings) if x.abnormal and at != self._normal]
        self._cues = {x: re.compile(pattern(getattr(vocabulary.cues, x))) for x in _CUE_KINDS}
        self._mentions = lru_cache(maxsize=2**16)(self._read)  # reports repeat their sentences

    def sentence(self, text: str) -> Labels:
        """It is normal only if it says so, or denies something: most say nothing either way."""
        values = self._mentions(text)
        denies = any(values[at] == ABSENT for at in self._abnormal)
        says_so = self._normal is not None and values[self._normal] in (PRESENT, UNCERTAIN)
        return self._with_normal(values, denies or says_so)

    def report(self, sentences: Sequence[str]) -> Labels:
        """It is normal unless it has an abnormality, or is empty."""
        rows = [self._mentions(each) for each in sentences]
        values = tuple(strongest(row[at] for row in rows) for at in range(len(self._rules)))
        return self._with_normal(values, bool(sentences))

    def _with_normal(self, values: Labels, may_be_normal: bool) -> Labels:
        normal = may_be_normal and not any(values[at] for at in self._abnormal)
        return tuple(
            (PRESENT if normal else None) if at == self._normal else value
            for at, value in enumerate(values[:-1])
        )

    def _read(self, sentence: str) -> Labels:
        text = spaced(sentence)
        clauses = list(self._clauses(text))
        return tuple(
            strongest(value for clause in clauses for value in rule.apply(text, *clause))
            for rule in self._rules
        )

    def _clauses(self, text: str) -> Iterator[tuple[int, int, list[_Cue]]]:
        found = [_Cue(k, *x.span()) for k, each in self._cues.items() for x in each.finditer(text)]
        start = reached = 0
        cues: list[_Cue] = []
        for cue in sorted(found, key=lambda each: (each.start, -each.end)):
            if cue.end <= reached:  # as "not" is in "cannot be excluded" and "not seen"
                continue
            reached = cue.end
            if cue.kind == "breaks":
                yield start, cue.start, cues
                start, cues = cue.end, []
            else:
                cues.append(cue)
        yield start, len(text), cues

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
    name for name in Cues.model_fields if not name.endswith(("headings", "abbreviations"))
]


def strongest(values: Iterable[int | None]) -> int | None:
    """Present beats uncertain, which beats absent."""
    found = set(values)
    return next((value for value in (PRESENT, UNCERTAIN, ABSENT) if value in found), None)


@dataclass(frozen=True)
class _Cue:
    kind: str
    start: int
    end: int


class _Rule:
    def __init__(self, finding: Finding) -> None:
        self.phrases, self.unless, self.denied_by, self.hinted_by = (
            re.compile(pattern(phrases))
            for phrases in (finding.phrases, finding.unless, finding.denied_by, finding.hinted_by)
        )

    def apply(self, text: str, start: int, end: int, cues: Sequence[_Cue]) -> Iterator[int | None]:
        """Yield a label for each mention of the finding in the clause `text[start:end]`."""
        denials = list(self.denied_by.finditer(text, start, end))
        for denial in denials:
            if _status(text, denial, cues) != ABSENT:
                yield ABSENT
        for mention in self.phrases.finditer(text, start, end):
            others = [*denials, *self.unless.finditer(text, start, end)]
            left, right = mention.span()
            if not any(other.start() < right and left < other.end() for other in others):
                yield _status(text, mention, cues)
        for hint in self.hinted_by.finditer(text, start, end):
            if _status(text, hint, cues):
                yield UNCERTAIN


def _status(text: str, mention: re.Match, cues: Sequence[_Cue]) -> int | None:
    """Label a mention by the cues in its clause, or return None if a cue says to ignore it.

    A cue inside the mention counts as coming before it ("the heart is not enlarged"), unless it
    starts the mention and so is part of the phrase ("no acute"). A cue after the mention applies
    only if no comma lies between them.
    """
    before = {cue.kind for cue in cues if mention.start() != cue.start < mention.end()}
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
        self.vocabulary, cues = vocabulary, vocabulary.cues
        self.split = SentenceSplitter(cues).split
        findings = [*vocabulary.findings.values(), Finding(phrases=vocabulary.other_abnormalities)]
        self._rules = [_Rule(finding) for finding in findings]
        self._normal = vocabulary.names.index(vocabulary.normal) if vocabulary.normal else None
        abnormal = [at for at, finding in enumerate(findings) if finding.abnormal]
        self._abnormal = [at for at in abnormal if at != self._normal]
        self._cues = {kind: re.compile(pattern(getattr(cues, kind))) for kind in _CUE_KINDS}
        self._mentions = lru_cache(maxsize=2**16)(self._read)  # reports repeat their sentences

    def sentence(self, text: str) -> Labels:
        """Label one sentence.

        A sentence is labelled normal only if it says so or denies an abnormality, because most
        sentences say nothing either way.
        """
        values = self._mentions(text)
        denies = any(values[at] == ABSENT for at in self._abnormal)
        says_so = self._normal is not None and values[self._normal] in (PRESENT, UNCERTAIN)
        return self._with_normal(values, denies or says_so)

    def report(self, sentences: Sequence[str]) -> Labels:
        """Label a whole report, which is normal unless it has an abnormality or is empty."""
        rows = [self._mentions(sentence) for sentence in sentences]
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
        found = []
        for kind, regex in self._cues.items():
            found += [_Cue(kind, *match.span()) for match in regex.finditer(text)]
        start = reached = 0
        cues: list[_Cue] = []
        for cue in sorted(found, key=lambda hit: (hit.start, -hit.end)):
            if cue.end <= reached:  # this cue is inside a longer one, as "not" is in "not seen"
                continue
            reached = cue.end
            if cue.kind == "breaks":
                yield start, cue.start, cues
                start, cues = cue.end, []
            else:
                cues.append(cue)
        yield start, len(text), cues

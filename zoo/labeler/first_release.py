"""The labeler of release 0.1.0, for the runs and the models that it made.

A run resumes only on the labels that it began with, so these rules must never change.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zoo.core.files import PathLike
from zoo.labeler.rules import ABSENT, PRESENT, UNCERTAIN, Labeler, Labels, Rule, strongest
from zoo.labeler.sentences import SentenceSplitter
from zoo.labeler.vocabulary import PACKAGED, Vocabulary, pattern, read_vocabulary, spaced

_CUE_KINDS = (
    *("negates_next", "negates_last", "doubts_next", "doubts_last", "doubts_both"),
    *("ignores_next", "breaks"),
)


def first_release_vocabulary(path: PathLike | None = None) -> Vocabulary:
    return read_vocabulary(path, PACKAGED / "first-release")


def brought_up_to_date(stored: Vocabulary) -> Vocabulary:
    """A saved model's vocabulary, with today's phrases wherever it has the first release's.

    What its author wrote stays, and so do its prompts.
    """
    if stored.cues.joins:  # the first release had no such list
        return stored
    values, first = stored.model_dump(), first_release_vocabulary().model_dump()
    today = read_vocabulary().model_dump()
    sections = [(values["cues"], first["cues"], today["cues"])]
    if values["findings"].keys() >= first["findings"].keys():
        sections += [
            (values["findings"][name], finding, today["findings"][name])
            for name, finding in first["findings"].items()
        ]
        if values["other_abnormalities"] == first["other_abnormalities"]:
            values["other_abnormalities"] = today["other_abnormalities"]
    for own, old, new in sections:
        own |= {key: new[key] for key in own if own[key] == old[key]}
    return Vocabulary.model_validate(values)


class _Cue(NamedTuple):
    kind: str
    start: int
    end: int


class _WrappedLines(SentenceSplitter):
    def _plain(self, report: str) -> str:
        return report

    def _unwrapped(self, text: str) -> Iterator[str]:
        yield text


class FirstReleaseLabeler(Labeler):
    """Every cue acts on its whole clause, and no line break ends a sentence."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self.split = _WrappedLines(vocabulary).split
        self._cues = {
            kind: re.compile(pattern(getattr(vocabulary.cues, kind))) for kind in _CUE_KINDS
        }

    def _read(self, sentence: str) -> Labels:
        text = spaced(sentence)
        clauses = list(self._clauses(text))
        return tuple(
            strongest(value for clause in clauses for value in _apply(rule, text, *clause))
            for rule in self._rules
        )

    def _clauses(self, text: str) -> Iterator[tuple[int, int, list[_Cue]]]:
        found = []
        for kind, regex in self._cues.items():
            found += [_Cue(kind, *match.span()) for match in regex.finditer(text)]
        start = reached = 0
        cues: list[_Cue] = []
        for cue in sorted(found, key=lambda hit: (hit.start, -hit.end)):
            if cue.end <= reached:
                continue
            reached = cue.end
            if cue.kind == "breaks":
                yield start, cue.start, cues
                start, cues = cue.end, []
            else:
                cues.append(cue)
        yield start, len(text), cues


def _apply(
    rule: Rule, text: str, start: int, end: int, cues: Sequence[_Cue]
) -> Iterator[int | None]:
    denials = list(rule.denied_by.finditer(text, start, end))
    others = [*denials, *rule.unless.finditer(text, start, end)]
    for denial in denials:
        if _status(text, denial, cues) != ABSENT:
            yield ABSENT
    for mention in rule.phrases.finditer(text, start, end):
        left, right = mention.span()
        if not any(other.start() < right and left < other.end() for other in others):
            yield _status(text, mention, cues)
    for hint in rule.hinted_by.finditer(text, start, end):
        if _status(text, hint, cues):
            yield UNCERTAIN


def _status(text: str, mention: re.Match[str], cues: Sequence[_Cue]) -> int | None:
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

"""A specialty's findings: how reports word them, what tables call them, and their prompts."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from zoo.core.files import PathLike
from zoo.core.settings.recipes import read_yaml
from zoo.core.settings.schema import Schema
from zoo.core.tables.table import column_key

_PACKAGED = Path(__file__).with_name("vocabularies")
_GAP = r"(?:\S+ ){0,6}?"
WORDS_ONLY = r"(?:\w+ ){0,6}?"  # a gap with no punctuation in it


def spaced(text: str) -> str:
    """Reduce text to lower-case words and clause punctuation, each followed by one space."""
    return "".join(f"{word} " for word in re.findall(r"\w+|[,;:/?]", text.casefold()))


def pattern(phrases: Iterable[str], gap: str = _GAP) -> str:
    """A regular expression for any of the phrases in `spaced` text, longer ones first.

    In a phrase, `a|b` is either word, `*` is any ending, and `...` is up to six words.
    """

    def word(written: str) -> str:
        forms = [
            re.escape(spaced(form).strip()) + (r"\w*" if form.endswith("*") else "")
            for form in written.split("|")
        ]
        return gap if written == "..." else f"(?:{'|'.join(forms)}) "

    ordered = sorted((phrase.split() for phrase in phrases), key=len, reverse=True)
    return rf"(?<!\S)(?:{'|'.join(''.join(map(word, words)) for words in ordered) or '(?!)'})"


def _check_phrase(phrase: str) -> str:
    forms = [form for word in phrase.split() if word != "..." for form in word.split("|")]
    if not forms or not all(spaced(form) and "*" not in form[:-1] for form in forms):
        raise ValueError("Write words, with a|b for either, * at a word's end and ... for a gap")
    return phrase


Phrases = tuple[Annotated[str, AfterValidator(_check_phrase)], ...]


class Finding(Schema):
    phrases: Phrases = ()
    unless: Phrases = ()  # longer phrases that contain one of `phrases` but mean something else
    denied_by: Phrases = ()  # phrases that rule it out: "normal heart size" for cardiomegaly
    hinted_by: Phrases = ()  # phrases that make the finding uncertain, unless they are negated
    aliases: tuple[str, ...] = ()  # its names in other people's tables
    includes: tuple[str, ...] = ()  # narrower names, which count where a cell lists findings
    abnormal: bool = True  # false if a normal study may have it
    present: tuple[str, ...] = ()  # prompts for zero-shot classification
    absent: tuple[str, ...] = ()


class Cues(Schema):
    """The phrases by which a language denies or doubts a finding. english.yaml explains each."""

    negates_next: Phrases
    negates_last: Phrases
    doubts_next: Phrases
    doubts_last: Phrases
    doubts_both: Phrases
    ignores_next: Phrases
    breaks: Phrases  # start a new clause
    skipped_headings: Phrases  # head sections with no findings, such as the history
    kept_headings: Phrases
    abbreviations: tuple[str, ...]  # words whose full stop does not end a sentence
    resolves_next: Phrases
    resolves_last: Phrases
    removes_next: Phrases
    removes_last: Phrases
    keeps_next: Phrases
    neutral: Phrases
    asides: Phrases
    joins: Phrases
    persists: Phrases
    changes: Phrases
    details: Phrases
    verbs: Phrases
    unfinished: Phrases
    continuing: Phrases


class Vocabulary(Schema):
    format_version: int = Field(default=1, ge=1, le=1)
    findings: dict[str, Finding] = Field(min_length=1)
    normal: str | None = None  # the finding that means "none of the others"
    other_abnormalities: Phrases = ()  # these get no column, but they rule out `normal`
    cues: Cues

    @model_validator(mode="after")
    def _names_are_sound(self) -> Self:
        if self.normal is not None and self.normal not in self.findings:
            raise ValueError(f"'normal' names '{self.normal}', which is not among the findings")
        keys = [key for key, _ in self._column_keys()]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"'{twice[0]}' is the name or the alias of two findings")
        return self

    @cached_property
    def names(self) -> list[str]:
        return list(self.findings)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(self._column_keys())

    def _column_keys(self) -> Iterator[tuple[str, int]]:
        """Yield the key of every name and alias, with the position of its finding."""
        for at, (name, finding) in enumerate(self.findings.items()):
            yield from ((column_key(alias), at) for alias in (name, *finding.aliases))

    def find(self, name: str) -> int | None:
        """The position of a finding, by its name or an alias, whatever the case and spacing."""
        return self._positions.get(column_key(name))

    def has(self, name: str) -> bool:
        return self.find(name) is not None

    def covering(self, name: str) -> list[int]:
        """The positions of the findings that have this name or alias, or that include it."""
        key = column_key(name)
        return [
            at
            for at, finding in enumerate(self.findings.values())
            if at == self._positions.get(key) or key in map(column_key, finding.includes)
        ]


def read_vocabulary(path: PathLike | None = None) -> Vocabulary:
    """Read a vocabulary, by default the 14 CheXpert findings. Missing cues default to English."""
    file = Path(path or _PACKAGED / "chest.yaml")
    values = read_yaml(file)
    if isinstance(own := values.get("cues") or {}, dict):
        values["cues"] = read_yaml(_PACKAGED / "english.yaml") | own
    return Vocabulary.parse(values, file)

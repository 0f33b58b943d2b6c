"""A specialty's findings: how reports word them, what tables call them, and their prompts."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from zoo.core.files import PathLike
from zoo.core.recipes import read_yaml
from zoo.core.schema import Schema
from zoo.core.tables import column_key

_PACKAGED = Path(__file__).with_name("vocabularies")
_GAP = r"(?:\S+ ){0,6}?"


def spaced(text: str) -> str:
    """Lower-case words and the marks that part clauses, each followed by one space."""
    return "".join(f"{word} " for word in re.findall(r"\w+|[,;:/?]", text.casefold()))


def pattern(phrases: Iterable[str]) -> str:
    """A regular expression for any of the phrases in `spaced` text, longer ones first.

    In a phrase, `a|b` is either word, `*` is any ending, and `...` is up to six words.
    """

    def word(written: str) -> str:
        forms = [
            re.escape(spaced(form).strip()) + r"\w*" * form.endswith("*")
            for form in written.split("|")
        ]
        return _GAP if written == "..." else f"(?:{'|'.join(forms)}) "

    ordered = sorted((phrase.split() for phrase in phrases), key=len, reverse=True)
    return rf"(?<!\S)(?:{'|'.join(''.join(map(word, each)) for each in ordered) or '(?!)'})"


def _check_phrase(phrase: str) -> str:
    forms = [form for word in phrase.split() if word != "..." for form in word.split("|")]
    if not forms or not all(spaced(form) and "*" not in form[:-1] for form in forms):
        raise ValueError("Write words, with a|b for either, * at a word's end and ... for a gap")
    return phrase


Phrases = tuple[Annotated[str, AfterValidator(_check_phrase)], ...]


class Finding(Schema):
    phrases: Phrases = ()
    unless: Phrases = ()  # a longer phrase around one of those, which means something else
    denied_by: Phrases = ()  # as "normal heart size" denies cardiomegaly
    hinted_by: Phrases = ()  # makes it uncertain, unless the hint is itself negated
    aliases: tuple[str, ...] = ()  # its names in other people's tables
    abnormal: bool = True  # false if a normal study may have it
    present: tuple[str, ...] = ()  # prompts for zero-shot classification
    absent: tuple[str, ...] = ()


class Cues(Schema):
    """A language's ways to deny and to doubt. Each reaches to the edge of its clause."""

    negates_next: Phrases
    negates_last: Phrases
    doubts_next: Phrases
    doubts_last: Phrases
    doubts_both: Phrases
    ignores_next: Phrases
    breaks: Phrases  # start a new clause
    skipped_headings: Phrases  # of sections that ask or recall, and do not report
    kept_headings: Phrases
    abbreviations: tuple[str, ...]  # whose full stop ends no sentence


class Vocabulary(Schema):
    format_version: int = Field(default=1, ge=1, le=1)
    findings: dict[str, Finding] = Field(min_length=1)
    normal: str | None = None  # the finding that means "none of the others"
    other_abnormalities: Phrases = ()  # have no column, but rule out `normal`
    cues: Cues

    @model_validator(mode="after")
    def _names_are_sound(self) -> Self:
        if self.normal is not None and self.normal not in self.findings:
            raise ValueError(f"'normal' names '{self.normal}', which is not among the findings")
        keys = [
            column_key(x) for name, each in self.findings.items() for x in (name, *each.aliases)
        ]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"'{twice[0]}' is the name or the alias of two findings")
        return self

    @cached_property
    def names(self) -> list[str]:
        return list(self.findings)

    @cached_property
    def _positions(self) -> dict[str, int]:
        findings = enumerate(self.findings.items())
        return {column_key(x): at for at, (name, each) in findings for x in (name, *each.aliases)}

    def find(self, name: str) -> int | None:
        """The position of a finding, by its name or an alias, whatever the case and spacing."""
        return self._positions.get(column_key(name))


def read_vocabulary(path: PathLike | None = None) -> Vocabulary:
    """The 14 CheXpert findings by default. Each cue that a file leaves out is English's."""
    file = Path(path or _PACKAGED / "chest.yaml")
    values = read_yaml(file)
    if isinstance(own := values.get("cues") or {}, dict):
        values["cues"] = read_yaml(_PACKAGED / "english.yaml") | own
    return Vocabulary.parse(values, file)

"""Zero-shot classification: classes described in sentences."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import torch
from pydantic import BeforeValidator, Field, StringConstraints
from torch import Tensor
from torch.nn import functional as F

from zoo.contracts.objective import Objective
from zoo.core.errors import ZooError, suggest
from zoo.core.settings.recipes import read_yaml
from zoo.core.settings.schema import Schema, as_list
from zoo.core.tables.table import column_key
from zoo.labeler.vocabulary import Vocabulary

_Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Sentences = Annotated[tuple[_Sentence, ...], BeforeValidator(as_list), Field(min_length=1)]


class _Ensemble(Schema):
    present: _Sentences
    absent: _Sentences | None = None


@dataclass(frozen=True)
class Prompts:
    """The sentences that describe each class.

    If there are `absent` sentences, each finding is judged on its own, as present or absent. If
    there are none, the classes exclude each other.
    """

    present: dict[str, tuple[str, ...]]
    absent: dict[str, tuple[str, ...]]

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Read prompts from a YAML or JSON file, or from a mapping of the same form."""
        is_file = isinstance(given, str | os.PathLike)
        values, origin = (read_yaml(Path(given)), given) if is_file else (given, "The prompts")
        if not (isinstance(values, Mapping) and values):
            raise ZooError(f"{origin} must give a list of sentences for each class.")
        parsed = {}
        for name, entry in values.items():
            lists = entry if isinstance(entry, Mapping) else {"present": entry}
            parsed[str(name)] = _Ensemble.parse(lists, f"{origin}, for '{name}'")
        absent = {name: ensemble.absent for name, ensemble in parsed.items() if ensemble.absent}
        if len(absent) != len(parsed) and (absent or len(parsed) < 2):
            raise ZooError(
                f"{origin} must give either two or more classes, each with a list of sentences, or "
                "findings that each have a 'present' and an 'absent' list."
            )
        return cls({name: ensemble.present for name, ensemble in parsed.items()}, absent)

    @classmethod
    def built_in(cls, vocabulary: Vocabulary) -> Self:
        present, absent = {}, {}
        for name, finding in vocabulary.findings.items():
            if finding.present and finding.absent:
                present[name], absent[name] = finding.present, finding.absent
        return cls(present, absent)

    @property
    def names(self) -> list[str]:
        return list(self.present)

    @property
    def sentences(self) -> list[str]:
        return [text for group in (*self.present.values(), *self.absent.values()) for text in group]

    def only(self, names: Sequence[str], vocabulary: Vocabulary) -> "Prompts":
        """Keep the prompts of these classes, given by name or alias. With no names, keep all."""

        def own(name: str) -> str:
            if name in self.present:
                return name
            if spelled := [key for key in self.present if column_key(key) == column_key(name)]:
                return spelled[0]
            at = vocabulary.find(name)
            same = [key for key in self.present if at is not None and vocabulary.find(key) == at]
            if not same:
                raise ZooError(f"There are no prompts for '{name}'. {suggest(name, self.present)}")
            return same[0]

        kept = [own(name) for name in names] or self.names
        absent = {name: self.absent[name] for name in kept if self.absent}
        return Prompts({name: self.present[name] for name in kept}, absent)

    def written(self) -> dict[str, Any]:
        """Return the prompts in the form in which a file holds them."""
        if not self.absent:
            return {name: list(sentences) for name, sentences in self.present.items()}
        return {
            name: {"present": list(self.present[name]), "absent": list(self.absent[name])}
            for name in self.names
        }

    @torch.no_grad()
    def centres(self, embed: Callable[[list[str]], Tensor]) -> Tensor:
        """Return the mean embedding of each list of sentences, with the `absent` lists last."""
        groups = [*self.present.values(), *self.absent.values()]
        members = embed(self.sentences).split([len(group) for group in groups])
        return F.normalize(torch.stack([group.mean(dim=0) for group in members]), dim=1)

    @torch.no_grad()
    def logits(
        self, images: Tensor, embed: Callable[[list[str]], Tensor], objective: Objective
    ) -> tuple[Tensor, Tensor]:
        """Return each class's log-odds and the logits for picking one class, both (N, classes)."""
        return self.against(images, self.centres(embed), objective)

    def against(
        self, images: Tensor, centres: Tensor, objective: Objective
    ) -> tuple[Tensor, Tensor]:
        """`logits`, from `centres` that are already embedded. It keeps the gradients."""
        logits = objective.logits(images.to(centres), centres).cpu().double()
        present, absent = logits[:, : len(self.present)], logits[:, len(self.present) :]
        if self.absent:
            return present - absent, present
        others = present[:, None] + torch.zeros(2 * [len(centres)]).fill_diagonal_(-torch.inf)
        return present - others.logsumexp(dim=2), present

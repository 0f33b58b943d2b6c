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
from zoo.core.recipes import read_yaml
from zoo.core.schema import Schema, as_list
from zoo.labeler.vocabulary import Vocabulary

_Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Sentences = Annotated[tuple[_Sentence, ...], BeforeValidator(as_list), Field(min_length=1)]


class _Ensemble(Schema):
    present: _Sentences
    absent: _Sentences | None = None


@dataclass(frozen=True)
class Prompts:
    """With `absent`, each finding is asked on its own. Without, the classes exclude each other."""

    present: dict[str, tuple[str, ...]]
    absent: dict[str, tuple[str, ...]]

    @classmethod
    def parse(cls, given: Any) -> Self:
        """From a YAML or JSON file, or a mapping like its contents."""
        is_file = isinstance(given, str | os.PathLike)
        values, origin = (read_yaml(Path(given)), given) if is_file else (given, "The prompts")
        if not (isinstance(values, Mapping) and values):
            raise ZooError(f"{origin} must give a list of sentences for each class.")
        parsed = {
            str(name): _Ensemble.parse(
                each if isinstance(each, Mapping) else {"present": each}, f"{origin}, for '{name}'"
            )
            for name, each in values.items()
        }
        absent = {name: each.absent for name, each in parsed.items() if each.absent}
        if len(absent) != len(parsed) and (absent or len(parsed) < 2):
            raise ZooError(
                f"{origin} must give either two or more classes, each with a list of sentences, or "
                "findings that each have a 'present' and an 'absent' list."
            )
        return cls({name: each.present for name, each in parsed.items()}, absent)

    @classmethod
    def built_in(cls, vocabulary: Vocabulary) -> Self:
        described = {name: x for name, x in vocabulary.findings.items() if x.present and x.absent}
        return cls(
            *({n: getattr(x, key) for n, x in described.items()} for key in ("present", "absent"))
        )

    @property
    def names(self) -> list[str]:
        return list(self.present)

    @property
    def sentences(self) -> list[str]:
        return [x for each in (*self.present.values(), *self.absent.values()) for x in each]

    def only(self, names: Sequence[str], vocabulary: Vocabulary) -> "Prompts":
        """For these classes, by name or alias; with none named, for all."""

        def own(name: str) -> str:
            at = vocabulary.find(name)
            same = [
                x
                for x in self.present
                if x == name or (at is not None and vocabulary.find(x) == at)
            ]
            if not same:
                raise ZooError(f"There are no prompts for '{name}'. {suggest(name, self.present)}")
            return name if name in same else same[0]

        kept = [own(name) for name in names] or self.names
        absent = {name: self.absent[name] for name in kept if self.absent}
        return Prompts({name: self.present[name] for name in kept}, absent)

    def written(self) -> dict[str, Any]:
        """As a file of prompts has them."""
        if not self.absent:
            return {name: list(each) for name, each in self.present.items()}
        return {
            x: {"present": list(self.present[x]), "absent": list(self.absent[x])}
            for x in self.names
        }

    @torch.no_grad()
    def logits(
        self, images: Tensor, embed: Callable[[list[str]], Tensor], objective: Objective
    ) -> tuple[Tensor, Tensor]:
        """(N, classes) twice: log-odds of each class, and logits by which to choose among them."""
        groups = [*self.present.values(), *self.absent.values()]
        members = embed(self.sentences).split([len(each) for each in groups])
        centres = F.normalize(torch.stack([each.mean(dim=0) for each in members]), dim=1)
        logits = objective.logits(images.to(centres), centres).cpu().double()
        present, absent = logits[:, : len(self.present)], logits[:, len(self.present) :]
        if self.absent:
            return present - absent, present
        others = present[:, None] + torch.zeros(len(groups), len(groups)).fill_diagonal_(-torch.inf)
        return present - others.logsumexp(dim=2), present

"""How a classifier answers for the pictures in files, folders and zips, and embeds them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.inference.answerer import BatchAnswerer
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase
from zoo.runs.saliency import keep_saliency, saliency_files
from zoo.tiles.data.files import list_pictures
from zoo.tiles.model import TileModel


class _PictureCases(BatchAnswerer):
    """A case's `source` is its `TileFile`, whose path is its id."""

    batch_size = 64
    model: TileModel

    def __init__(self, model: TileModel) -> None:
        super().__init__(model)
        self.unit, self.members = model.config.unit, len(model.networks)

    def cases(self, inputs: Any) -> list[InputCase]:
        unit = self.model.config.unit
        files = (file for place in inputs for file in list_pictures(Path(place), unit).values())
        return [InputCase(str(file), [file.path], source=file) for file in dict.fromkeys(files)]

    def fingerprints(self, case: InputCase) -> list[str]:
        return [case.source.fingerprint()]

    def read(self, case: InputCase) -> np.ndarray:
        return self.model.square(case.source)

    def view(self, outcomes: Sequence[CaseOutcome], out: Path) -> dict[str, Any]:
        places = super().view([one for one in outcomes if not one.case.source.member], out)
        return places | {"positive": getattr(self.model.config.target, "positive", None)}


class TileAnswerer(_PictureCases):
    """Gives the target's answer. The options are those of `zoo.predict`."""

    def __init__(self, model: TileModel, *, saliency: bool = False) -> None:
        super().__init__(model)
        self._draws_saliency = saliency

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[np.ndarray], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        target = self.model.target_of(folds)
        return [
            CaseAnswer.from_estimate(
                target, estimate, unfamiliar=answer.unfamiliar, distance=answer.distance
            )
            for estimate, answer in self.model.answers(data, folds)
        ]

    def save(self, outcome: CaseOutcome, out: Path) -> Path | None:
        if not self._draws_saliency:
            return None
        found = self.model.saliency_of(outcome.case.source, outcome.members.folds)
        is_unfamiliar = bool(outcome.answer and outcome.answer.unfamiliar)
        return keep_saliency(found, out, outcome.case.id, is_unfamiliar)

    def saved_files(self, name: str, out: Path) -> Iterable[Path]:
        return saliency_files(out, name)

    def describe(self) -> str:
        return self.model.config.target.wording().answers


class TileEmbedder(_PictureCases):
    """Gives the encoder's features."""

    has_embeddings = True

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[np.ndarray], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        vectors = self.model.features(data, folds[0] if folds else 0)
        return [CaseAnswer(embedding=vector) for vector in vectors]

"""How a tile model answers for the tiles in files, folders and zips, and embeds them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.inference.answerer import BatchAnswerer
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase
from zoo.inference.colours import with_colours
from zoo.tiles.data.files import list_tiles
from zoo.tiles.model import TileModel


class TileAnswerer(BatchAnswerer):
    """A case's `source` is its `TileFile`, whose path is its id."""

    unit, batch_size = "tile", 64
    model: TileModel

    def cases(self, inputs: Any) -> list[InputCase]:
        files = (file for place in inputs for file in list_tiles(Path(place)).values())
        return [InputCase(str(file), [file.path], source=file) for file in dict.fromkeys(files)]

    def fingerprints(self, case: InputCase) -> list[str]:
        return [case.source.fingerprint()]

    def read(self, case: InputCase) -> np.ndarray:
        return case.source.read(self.model.config.tile_size)

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[np.ndarray], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        target = self.model.config.target
        return [
            CaseAnswer.from_estimate(
                target, estimate, unfamiliar=answer.unfamiliar, distance=answer.distance
            )
            for estimate, answer in self.model.answers(data)
        ]

    def view(self, outcomes: Sequence[CaseOutcome], out: Path) -> dict[str, Any]:
        places = super().view([one for one in outcomes if not one.case.source.member], out)
        return places | {"positive": getattr(self.model.config.target, "positive", None)}

    def describe(self) -> str:
        return self.model.config.target.wording().answers


class TileEmbedder(TileAnswerer):
    """Gives the encoder's features. The options are those of `zoo.embed`."""

    has_embeddings = True

    def __init__(
        self, model: TileModel, *, labels: Any = None, color_by: Sequence[str] | str = ()
    ) -> None:
        super().__init__(model)
        self._labels, self._color_by = labels, color_by

    def cases(self, inputs: Any) -> list[InputCase]:
        return with_colours(super().cases(inputs), self._labels, self._color_by)

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[np.ndarray], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        return [CaseAnswer(embedding=features) for features in self.model.features(data)]

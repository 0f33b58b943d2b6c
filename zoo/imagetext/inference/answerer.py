"""How an image-text model answers for files, and embeds them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from zoo.core.device import send
from zoo.core.errors import listing
from zoo.core.folders.output import paths_in
from zoo.core.settings.recipes import write_yaml
from zoo.images.finding import find_images
from zoo.imagetext.answering.calibration import Calibration
from zoo.imagetext.model import ImageTextModel
from zoo.inference.answerer import BatchAnswerer
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase
from zoo.runs.saliency import keep_saliency, saliency_files

_SCORES_SHOWN = 3
_SIMILARITY = "similarity"


class _ImageCases(BatchAnswerer):
    """An image's id is its path, as the user gave it."""

    has_embeddings = True
    model: ImageTextModel

    def __init__(self, model: ImageTextModel) -> None:
        super().__init__(model)
        self.space = model.space

    def cases(self, inputs: Any) -> list[InputCase]:
        return [InputCase(str(file), [file]) for file in find_images(inputs)]

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:
        self.batch_size = self.model.tower("image").batch_size

    def _features(self, cases: Sequence[InputCase]) -> Tensor:
        return self.model.tower("image").encode([case.files[0] for case in cases])


class ImageEmbedder(_ImageCases):
    """Gives vectors in the space that images share with text."""

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[None], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        vectors = self.model.project(self._features(cases)).numpy()
        return [CaseAnswer(embedding=vector) for vector in vectors]


class ImageAnswerer(_ImageCases):
    """Scores images against prompts. The options are those of `zoo.predict`."""

    def __init__(
        self,
        model: ImageTextModel,
        *,
        prompts: Any = None,
        findings: Sequence[str] | str = (),
        single_label: bool = False,
        search: str | None = None,
        saliency: bool = False,
    ) -> None:
        super().__init__(model)
        self._prompts = model.prompts(prompts, findings=findings, single_label=single_label)
        self._prompt_files, self._draws_saliency = list(paths_in(prompts)), saliency
        self._sentences = model.embed_texts(self._prompts.sentences).cpu()  # once for all batches
        self._query = None if search is None else model.encode_query(search)
        self.ranked_by = None if search is None else _SIMILARITY

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:
        super().begin(cases, out)
        if (file := out / "prompts.yaml").resolve() not in self._prompt_files:
            write_yaml(file, self._prompts.written())

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[None], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        features = self._features(cases)
        embedded = send(self._sentences, self.model.device)
        result = self.model.answer(features, self._prompts, lambda sentences: embedded)
        answers = []
        for at, vector in enumerate(self.model.project(features).numpy()):
            cells = result.cells(at)
            check = {name: cells.pop(name, None) for name in ("unfamiliar", "distance")}
            if self._query is not None:
                cells = {_SIMILARITY: float(vector @ self._query)} | cells
            chances = {name: cells.get(f"p_{name}") for name in result.classes}
            chances = {name: chance for name, chance in chances.items() if chance is not None}
            answers.append(
                CaseAnswer.from_cells(cells, embedding=vector, probabilities=chances, **check)
            )
        return answers

    def save(self, outcome: CaseOutcome, out: Path) -> Path | None:
        if not self._draws_saliency:
            return None
        found = self.model.saliency(outcome.case.files[0], self._prompts.written())
        is_unfamiliar = bool(outcome.answer and outcome.answer.unfamiliar)
        return keep_saliency(found, out, outcome.case.id, is_unfamiliar)

    def saved_files(self, name: str, out: Path) -> Iterable[Path]:
        return saliency_files(out, name)

    def shown(self, row: dict[str, Any], columns: Sequence[str]) -> dict[str, Any]:
        """Show only the highest scores, since a model may have dozens of findings."""
        cells = {name: row[name] for name in ("prediction", _SIMILARITY) if name in columns}
        names = [name for name in self._prompts.names if row.get(f"score_{name}") is not None]
        if self._calibration:
            names = [name for name in names if row.get(f"p_{name}") is not None]
            best = sorted(names, key=lambda name: row[f"threshold_{name}"] - row[f"p_{name}"])
            title = "Probabilities (thresholds)"
            texts = [f"{n} {row[f'p_{n}']:.3f} ({row[f'threshold_{n}']:.3f})" for n in best]
        else:
            best = sorted(names, key=lambda name: -row[f"score_{name}"])
            title, texts = "Highest scores", [f"{n} {row[f'score_{n}']:.2f}" for n in best]
        if row["status"] == "unfamiliar":  # a list of its top findings would read as an answer
            return cells | {title: "withheld"}
        found = sum(row.get(f"prediction_{name}") == 1 for name in names)
        return cells | {title: ", ".join(texts[: max(found, _SCORES_SHOWN)])}

    def describe(self) -> str:
        if self._calibration:
            rule = "A finding is predicted if its calibrated probability reaches its threshold."
            if rare := [name for name in self._prompts.names if name not in self._calibration.cuts]:
                rule += f" These are not calibrated, and have only a score: {listing(rare, 20)}."
            return rule
        sentence = "Scores rank images, and are not probabilities."
        if self.model.config.calibration:
            return f"{sentence} The model's calibration is not used, as it is for other prompts."
        return sentence

    @property
    def _calibration(self) -> Calibration | None:
        """The model's calibration, if it was fitted for these prompts."""
        calibration = self.model.config.calibration
        return calibration if calibration and calibration.holds_for(self._prompts) else None

"""How a segmenter answers for files: a mask, probabilities and an overlay for each."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from zoo.core.files import PathLike
from zoo.core.folders.fingerprints import file_fingerprint
from zoo.images.reading import read_image
from zoo.inference.answerer import Answerer
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase
from zoo.masks.reading.segmenter_folder import MASKS, PROBABILITIES
from zoo.segmentation.answering.cut import Cut
from zoo.segmentation.answering.judge import class_column
from zoo.segmentation.answering.saving import (
    check_folders,
    class_probabilities_of,
    overlay_of,
    save_pictures,
)
from zoo.segmentation.files import find_regions, name_images
from zoo.segmentation.model import SegmentationModel


class SegmentationAnswerer(Answerer):
    """A case's `source` is its field of view, if one was given, and its `result` a `Segmentation`.

    The option is that of `zoo.predict`.
    """

    model: SegmentationModel

    def __init__(self, model: SegmentationModel, *, region: PathLike | None = None) -> None:
        super().__init__(model)
        self._region, self.members = region, len(model.config.cuts)

    def cases(self, inputs: Any) -> list[InputCase]:
        images = name_images(inputs)
        regions = find_regions(images, self._region)
        return [InputCase(name, [file], source=regions[file]) for file, name in images.items()]

    def other_inputs(self, case: InputCase) -> list[str]:
        return [file_fingerprint(case.source)] if case.source else []

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:
        check_folders(out)

    def read(self, case: InputCase) -> Image.Image:
        return read_image(case.files[0])

    def answer(self, case: InputCase, data: Image.Image, folds: Sequence[int]) -> CaseAnswer:
        result = self.model.segment(data, case.source, folds, answer_unfamiliar=True)
        cut = Cut.middle([self.model.config.cuts[fold] for fold in folds])
        shares = {"foreground_share": result.share or 0.0}
        for name, mask in result.class_masks.items():
            shares[class_column("share", name)] = float(mask.sum() / result.field.sum())
        return CaseAnswer(
            decisions={column: round(share, 5) for column, share in shares.items()},
            scores={"threshold": cut.threshold},
            unfamiliar=result.unfamiliar,
            distance=result.distance,
            result=result,
        )

    def save(self, outcome: CaseOutcome, out: Path) -> Path:
        assert outcome.answer
        result, name = outcome.answer.result, outcome.case.id
        save_pictures(result.withheld() if outcome.status == "unfamiliar" else result, name, out)
        return overlay_of(name, out)

    def saved_files(self, name: str, out: Path) -> Iterable[Path]:
        maps = [out / folder / f"{name}.png" for folder in (MASKS, PROBABILITIES)]
        maps += [class_probabilities_of(name, one.name, out) for one in self.model.config.classes]
        return [*maps, overlay_of(name, out)]

    def view(self, outcomes: Sequence[CaseOutcome], out: Path) -> dict[str, Any]:
        return {
            "files": {one.case.id: one.path or one.case.files[0] for one in outcomes},
            "photographs": {one.case.id: one.case.files[0] for one in outcomes},
        }

    def describe(self) -> str:
        return (
            "An answer is a mask, probabilities and an overlay. Its share is of the field of view."
        )

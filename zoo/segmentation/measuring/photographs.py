"""Segmenting photographs through the one driver, and measuring those that can be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from zoo.inference.answering import answer_cases
from zoo.inference.answers_table import shared_cells
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.members import TrainingPatients
from zoo.inference.provenance import Provenance
from zoo.masks.measuring.cases import Measured, Measuring, Vessels
from zoo.segmentation.inference.answerer import SegmentationAnswerer
from zoo.segmentation.measuring.sharpness import LEAST_SHARPNESS, sharpness

_BLURRED = "Too blurred for its vessels to be measured"


def measure_photographs(
    answerer: SegmentationAnswerer,
    cases: Sequence[InputCase],
    provenance: Provenance,
    measuring: Measuring,
    *,
    answer_unfamiliar: bool,
) -> Iterator[tuple[str, Measured]]:
    """Yield the id of each of `cases` with its figures. One that fails stops no other.

    Args:
        answerer: That of the segmenter.
        cases: Those that it listed.
        provenance: What each row records of the model.
        measuring: Measures and draws a photograph's vessels.
        answer_unfamiliar: Measure unfamiliar and blurred photographs too.
    """
    training, kept = TrainingPatients.of(answerer.model), dict[str, Measured]()

    def keep(outcome: CaseOutcome) -> None:
        assert outcome.answer
        name, result = outcome.case.id, outcome.answer.result
        sharp = sharpness(result.image, answerer.model.config.image)
        is_blurred = sharp < LEAST_SHARPNESS
        if outcome.status == "unfamiliar":
            measured = Measured("unfamiliar")
        elif is_blurred and not answer_unfamiliar:
            measured = Measured("blurred", message=f"{_BLURRED}, and so withheld.")
        else:
            classes = {one: result.class_masks[one.name] for one in result.classes}
            measured = measuring(name, Vessels(result.mask, classes, result.field, result.image))
            if is_blurred:
                message = f"{_BLURRED}: do not trust the numbers. {measured.message}"
                measured = replace(measured, message=message)
        kept[name] = replace(measured, cells={"sharpness": round(sharp, 3)})

    for outcome in answer_cases(
        answerer,
        cases,
        lambda case, identity: training.choose(identity, None),
        keep,
        withhold=not answer_unfamiliar,
    ):
        measured = kept.pop(outcome.case.id, Measured(outcome.status))
        shared = shared_cells(outcome, provenance)
        cells = {name: cell for name, cell in shared.items() if name not in ("status", "message")}
        message = f"{outcome.message} {measured.message}".strip()
        yield outcome.case.id, replace(measured, message=message, cells={**measured.cells, **cells})

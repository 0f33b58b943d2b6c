"""How a slide model gives `zoo embed` one vector for each slide or patient."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.cohort.labels import match_cohort
from zoo.core.errors import ZooError
from zoo.core.progress import quietly
from zoo.core.settings.schema import comma_list
from zoo.inference.cases import CaseAnswer, InputCase
from zoo.inference.colours import USUAL_COLOURS
from zoo.mil.answering.inputs import Features, TiledSlide, encoded
from zoo.mil.inference.answerer import SlideAnswerer, bag_case
from zoo.mil.inference.file_bags import unlabelled_bags
from zoo.mil.model import SlideModel
from zoo.mil.network.pooling import BagKind, pool
from zoo.slides.sources import INPUT_SUFFIXES, Source, find_sources


class SlideEmbedder(SlideAnswerer):
    """A vector needs no covariates, and may be of a slide or a patient whatever the model's bag.

    The options are those of `zoo.embed`.
    """

    has_embeddings = True

    def __init__(
        self,
        model: SlideModel,
        *,
        labels: Any = None,
        color_by: Sequence[str] | str = (),
        slide_column: str | None = None,
        case_column: str | None = None,
        groups: Any = None,
        bag: BagKind | None = None,
        slide_mpp: float | None = None,
        assume_compatible: bool = False,
    ) -> None:
        super().__init__(
            model,
            labels=labels,
            slide_column=slide_column,
            case_column=case_column,
            groups=groups,
            slide_mpp=slide_mpp,
            assume_compatible=assume_compatible,
        )
        if bag not in (None, "slide", "patient"):
            raise ZooError(f"--bag is slide or patient, and not '{bag}'.")
        self._pool_by(bag or model.config.bag)
        self._color_by = tuple(comma_list(color_by))

    def cases(self, inputs: Any) -> list[InputCase]:
        sources, tables = find_sources(inputs, INPUT_SUFFIXES), self._tables
        if tables.labels:
            colours = self._color_by or self._usual_colours(sources)
            tables = tables.model_copy(update={"report_by": colours})
        return list(map(bag_case, unlabelled_bags(sources, tables, self._bag, ())))

    def _usual_colours(self, sources: Sequence[Source]) -> tuple[str, ...]:
        """The columns to colour by: the model's own, the label and the site, where present."""
        with quietly():
            matched = match_cohort(self._tables, sources, None)
        wanted = [*self.model.config.target.label_columns("label")[:3], *USUAL_COLOURS]
        return tuple(dict.fromkeys(filter(None, map(matched.find, wanted))))

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:
        """A vector has no pictures, and so nothing to get ready."""

    def answer(
        self, case: InputCase, data: Sequence[Features | TiledSlide], folds: Sequence[int]
    ) -> CaseAnswer:
        with encoded(data) as slides:
            pooled = pool([slide.bag for slide in slides], {})
        return CaseAnswer(embedding=self.model.member(*folds).embed(pooled))

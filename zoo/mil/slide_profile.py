"""What a model's training slides were like, and how other slides stand to them."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from zoo.core.settings.schema import Schema
from zoo.slides.records import FeatureRecord, SlideQuality

_MOST_UNUSABLE = 0.5
_LEAST_EXCESS = 0.25  # over the training slides' own share


class UsualRange(Schema):
    """The median of some slides, and the limits within which nine in ten of them lie."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        quantiles = np.quantile(list(values), [0.05, 0.5, 0.95])
        low, median, high = (float(f"{value:.3g}") for value in quantiles)
        return cls(low=low, median=median, high=high)


class SlideProfile(Schema):
    """The columns of quality.csv, over a cohort."""

    tissue_mm2: UsualRange
    blurred_share: UsualRange
    marked_share: UsualRange

    @classmethod
    def of(cls, slides: Sequence[SlideQuality]) -> Self:
        return cls(
            tissue_mm2=UsualRange.of(slide.tissue_mm2 for slide in slides),
            blurred_share=UsualRange.of(slide.blurred_share for slide in slides),
            marked_share=UsualRange.of(slide.marked_share for slide in slides),
        )

    def describe(self, training: "SlideProfile | None") -> str:
        """A sentence on this batch of slides, beside the `training` slides if those are known."""
        parts = []
        for name, words, form in (
            ("tissue_mm2", " mm² of tissue", ".3g"),
            ("blurred_share", " blurred", ".0%"),
            ("marked_share", " under ink", ".0%"),
        ):
            median = getattr(self, name).median
            parts.append(f"{median:{form}}{words}")
            if training:
                usual: UsualRange = getattr(training, name)
                # A share that differs by a few hundredths is within the error of its measure.
                slack = 0.05 if name.endswith("_share") else 0
                verdict = "like"
                if not usual.low - slack <= median <= usual.high + slack:
                    verdict = "more than" if median > usual.high else "less than"
                limits = f"{usual.low:{form}} to {usual.high:{form}}"
                parts[-1] += f" ({verdict} the training slides, with {limits})"
        return f"The median slide has {parts[0]}, {parts[1]} and {parts[2]}."


def training_profile(records: Iterable[FeatureRecord | None]) -> SlideProfile | None:
    """The profile of the feature files with these `records`, if any has its slide's quality."""
    measured = [record.quality for record in records if record and record.quality]
    return SlideProfile.of(measured) if measured else None


def is_unusable(quality: SlideQuality | None, training: SlideProfile | None) -> bool:
    """Whether most of a slide's tissue is blurred or under ink.

    A stain may look like ink, as a trichrome can. So a slide passes if the model's own `training`
    slides measured much the same.
    """
    if quality is None or quality.unusable_share <= _MOST_UNUSABLE:
        return False
    if training is None:
        return True
    excess = max(0, quality.blurred_share - training.blurred_share.median)
    excess += max(0, quality.marked_share - training.marked_share.median)
    return excess > _LEAST_EXCESS

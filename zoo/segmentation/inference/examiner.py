"""Traced photographs for `zoo evaluate`."""

from collections.abc import Mapping
from typing import Any

from zoo.masks.scoring.scorer import scorer_for
from zoo.segmentation.files import find_traced
from zoo.segmentation.inference.held_out import MaskExaminer
from zoo.segmentation.model import SegmentationModel
from zoo.segmentation.references import check_classes, for_model
from zoo.segmentation.settings import TracedSet


class SegmentationExaminer(MaskExaminer):
    """Finds the photographs and masks that the user's settings name."""

    def __init__(self, model: SegmentationModel, settings: Mapping[str, Any]) -> None:
        cohort = TracedSet.parse(dict(settings), "The images and masks")
        cohort = for_model(cohort, model.config.classes, model.config.ignored_classes)
        traced = find_traced(cohort, "guess")
        check_classes([one.mask for one in traced], cohort, needs_all=False)
        super().__init__(model, traced, cohort, scorer_for(cohort.scoring()))

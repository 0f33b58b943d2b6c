"""The family of segmenters, for 2-D images."""

from zoo.runs.family import Family
from zoo.segmentation.answering import evaluate, predict_files
from zoo.segmentation.experiment import SegmentationExperiment
from zoo.segmentation.model import SegmentationModel
from zoo.segmentation.recipe import SegmentationRecipe
from zoo.segmentation.rehearsal import rehearsal

FAMILY = Family(
    SegmentationRecipe,
    SegmentationExperiment,
    SegmentationModel,
    predict_files,
    evaluate,
    rehearsal=rehearsal,
)

"""The family of slide models: tiles are encoded, and an aggregator makes one answer of them."""

from operator import methodcaller

from zoo.contracts.layout import SlideClassifier
from zoo.mil.experiment import SlideExperiment
from zoo.mil.importing import import_model, slide_model
from zoo.mil.inference.answerer import SlideAnswerer
from zoo.mil.inference.embedder import SlideEmbedder
from zoo.mil.inference.examiner import SlideExaminer
from zoo.mil.inference.reporting import report
from zoo.mil.model import SlideModel
from zoo.mil.recipe import SlideRecipe
from zoo.mil.rehearsal import rehearsal
from zoo.mil.zero_shot import from_scorer
from zoo.runs.family import Family


class SlideFamily(Family):
    answerer = SlideAnswerer
    embedder = SlideEmbedder
    examiner = SlideExaminer
    import_checkpoint = staticmethod(import_model)
    converts = SlideClassifier
    from_layout = staticmethod(slide_model)
    extraction_settings = staticmethod(methodcaller("extraction_settings"))
    rehearsal = staticmethod(rehearsal)
    report = staticmethod(report)
    from_scorer = staticmethod(from_scorer)


FAMILY = SlideFamily(SlideRecipe, SlideExperiment, SlideModel)

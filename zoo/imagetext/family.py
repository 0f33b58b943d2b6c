"""The family of image-text models: images and sentences are embedded in one space."""

from zoo.imagetext.experiment import ImageTextExperiment
from zoo.imagetext.importing import import_medclip, is_medclip
from zoo.imagetext.inference.answerer import ImageAnswerer, ImageEmbedder
from zoo.imagetext.inference.calibrating import calibrate
from zoo.imagetext.inference.examiner import ImageExaminer
from zoo.imagetext.inference.search import search
from zoo.imagetext.inference.tile_scoring import tile_scorer
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.public_model import open_public
from zoo.imagetext.recipe import ImageTextRecipe, has_no_reports
from zoo.imagetext.rehearsal import rehearsal
from zoo.runs.family import Family


class ImageTextFamily(Family):
    answerer = ImageAnswerer
    embedder = ImageEmbedder
    examiner = ImageExaminer
    calibrate = staticmethod(calibrate)
    recognises = staticmethod(is_medclip)
    import_checkpoint = staticmethod(import_medclip)
    open_public = staticmethod(open_public)
    rehearsal = staticmethod(rehearsal)
    search = staticmethod(search)
    tile_scorer = staticmethod(tile_scorer)
    declines = staticmethod(has_no_reports)


FAMILY = ImageTextFamily(ImageTextRecipe, ImageTextExperiment, ImageTextModel)

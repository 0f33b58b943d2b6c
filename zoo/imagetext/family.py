"""The family of image-text models: images and sentences are embedded in one space."""

from zoo.imagetext.calibrating import calibrate
from zoo.imagetext.embedding import embed_images
from zoo.imagetext.evaluation import evaluate
from zoo.imagetext.experiment import ImageTextExperiment
from zoo.imagetext.importing import import_medclip, is_medclip
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.predict_files import predict_images
from zoo.imagetext.public_model import open_public
from zoo.imagetext.recipe import ImageTextRecipe
from zoo.imagetext.rehearsal import rehearsal
from zoo.imagetext.search import search
from zoo.imagetext.tile_scoring import tile_scorer
from zoo.runs.family import Family

FAMILY = Family(
    ImageTextRecipe,
    ImageTextExperiment,
    ImageTextModel,
    predict_images,
    evaluate,
    is_medclip,
    import_medclip,
    rehearsal,
    embed_images,
    search=search,
    calibrate=calibrate,
    open_public=open_public,
    tile_scorer=tile_scorer,
)

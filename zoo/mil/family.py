"""The family of slide models: tiles are encoded, and an aggregator makes one answer of them."""

from zoo.mil.embedding import embed_files
from zoo.mil.evaluation import evaluate
from zoo.mil.experiment import SlideExperiment
from zoo.mil.importing import import_model
from zoo.mil.model import SlideModel
from zoo.mil.predict_files import predict_files
from zoo.mil.recipe import SlideRecipe
from zoo.mil.rehearsal import rehearsal
from zoo.mil.reporting import report
from zoo.mil.zero_shot import from_scorer
from zoo.runs.family import Family

FAMILY = Family(
    SlideRecipe,
    SlideExperiment,
    SlideModel,
    predict_files,
    evaluate,
    import_checkpoint=import_model,
    rehearsal=rehearsal,
    embed=embed_files,
    report=report,
    from_scorer=from_scorer,
)

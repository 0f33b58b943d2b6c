"""The family of tile models, each of which can serve as a slide model's encoder."""

from zoo.runs.family import Family
from zoo.tiles.answering import evaluate, predict_files
from zoo.tiles.experiment import TileExperiment
from zoo.tiles.model import TileModel
from zoo.tiles.recipe import TileRecipe
from zoo.tiles.rehearsal import rehearsal

FAMILY = Family(TileRecipe, TileExperiment, TileModel, predict_files, evaluate, rehearsal=rehearsal)

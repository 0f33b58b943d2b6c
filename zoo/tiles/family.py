"""The family of tile models, each of which can serve as a slide model's encoder."""

from zoo.runs.family import Family
from zoo.tiles.inference.answerer import TileAnswerer, TileEmbedder
from zoo.tiles.inference.examiner import TileExaminer
from zoo.tiles.experiment import TileExperiment
from zoo.tiles.model import TileModel
from zoo.tiles.recipe import TileRecipe
from zoo.tiles.rehearsal import rehearsal


class TileFamily(Family):
    answerer = TileAnswerer
    embedder = TileEmbedder
    examiner = TileExaminer
    rehearsal = staticmethod(rehearsal)


FAMILY = TileFamily(TileRecipe, TileExperiment, TileModel)

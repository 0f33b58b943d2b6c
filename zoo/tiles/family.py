"""The family of classifiers of tiles and whole images. Each can also serve as an encoder."""

from zoo.contracts.layout import TileClassifier
from zoo.runs.family import Family
from zoo.tiles.experiment import TileExperiment
from zoo.tiles.imported.importing import tile_model
from zoo.tiles.imported.tuned import from_tuned
from zoo.tiles.inference.answerer import TileAnswerer, TileEmbedder
from zoo.tiles.inference.examiner import TileExaminer
from zoo.tiles.inference.tile_scoring import tile_scorer
from zoo.tiles.model import TileModel
from zoo.tiles.recipe import TileRecipe
from zoo.tiles.rehearsal import rehearsal


class TileFamily(Family):
    answerer = TileAnswerer
    embedder = TileEmbedder
    examiner = TileExaminer
    converts = TileClassifier
    from_layout = staticmethod(tile_model)
    from_tuned = staticmethod(from_tuned)
    rehearsal = staticmethod(rehearsal)
    tile_scorer = staticmethod(tile_scorer)
    takes_as_slides = staticmethod(TileModel.takes_as_slides)


FAMILY = TileFamily(TileRecipe, TileExperiment, TileModel)

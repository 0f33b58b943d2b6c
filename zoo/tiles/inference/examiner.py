"""Labelled tiles for `zoo evaluate`."""

from collections.abc import Mapping
from typing import Any

from zoo.core.errors import ZooError
from zoo.core.tables.table import TABLE_SUFFIXES
from zoo.inference.cases import InputCase
from zoo.inference.examiner import Examiner
from zoo.inference.trained_column import trained_column
from zoo.tiles.inference.answerer import TileAnswerer
from zoo.tiles.data.labels import read_tiles
from zoo.tiles.model import TileModel
from zoo.tiles.settings import TileSet


class TileExaminer(Examiner):
    """A case's id is the tile's name, as a run's splits.csv would give it."""

    def __init__(self, model: TileModel, settings: Mapping[str, Any]) -> None:
        cohort = TileSet.parse(dict(settings), "The tiles")
        if not cohort.tiles:
            raise ZooError("This model answers for single tiles. Give labelled ones with --tiles.")
        if "target" not in settings:
            listed = [place for place in cohort.tiles if place.suffix.lower() in TABLE_SUFFIXES]
            trained_on = trained_column(model, [*cohort.tables, *listed])
            cohort = cohort.model_copy(update={"target": trained_on})
        self.answerer = TileAnswerer(model)
        self.target = model.config.target.reading(settings.get("target"))
        tiles = read_tiles(cohort.tiles, cohort, self.target, "guess")
        cases = (
            InputCase(one.name, [one.file.path], one.patient, source=one.file) for one in tiles
        )
        truths = self.target.encode([tile.values for tile in tiles])
        self.truths = dict(zip(cases, truths, strict=True))

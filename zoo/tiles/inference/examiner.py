"""Labelled tiles or whole images for `zoo evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Any

from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.core.tables.table import TABLE_SUFFIXES
from zoo.inference.cases import InputCase
from zoo.inference.examiner import Examiner
from zoo.inference.trained_column import trained_column
from zoo.targets.multilabel import Multilabel
from zoo.tiles.data.labels import read_tiles
from zoo.tiles.data.whole_images import has_columns, label_columns_of, read_images
from zoo.tiles.inference.answerer import TileAnswerer
from zoo.tiles.model import TileModel
from zoo.tiles.settings import TileSet


class TileExaminer(Examiner):
    """A case's id is the picture's name, as a run's splits.csv would give it."""

    def __init__(self, model: TileModel, settings: Mapping[str, Any]) -> None:
        unit = model.config.unit
        cohort = TileSet.parse(dict(settings), f"The {unit}s")
        if bool(cohort.tiles) == bool(cohort.images):
            ways = {"tile": "--tiles, or slides with --slides", "image": "--images and --labels"}
            raise ZooError(f"This model classifies {unit}s. Give labelled ones with {ways[unit]}.")
        self._model, self.answerer = model, TileAnswerer(model)
        self.report_by, given = cohort.report_by, cohort.target if "target" in settings else None
        if not given:
            listed = [place for place in cohort.tiles if place.suffix.lower() in TABLE_SUFFIXES]
            trained_on = trained_column(model, [*cohort.tables, *listed])
            cohort = cohort.model_copy(update={"target": trained_on})
        target = model.config.target
        if cohort.images and isinstance(target, Multilabel) and given and "," not in given:
            given = given if len(target.columns) == 1 else None  # that column lists the findings
        self.target = target.reading(given, **cohort.outcome_columns())
        if cohort.tiles:
            tiles = read_tiles(cohort.tiles, cohort, self.target, "guess")
        else:
            is_found = has_columns(cohort, self.target.label_columns(cohort.target))
            if "target" not in settings and not (is_found or has_columns(cohort, [cohort.target])):
                cohort = cohort.model_copy(update={"target": label_columns_of(cohort)})
            tiles = read_images(cohort, self.target, "guess")[1]
        cases = (
            InputCase(one.name, [one.file.path], one.patient, cells=one.cells, source=one.file)
            for one in tiles
        )
        truths = self.target.encode([tile.values for tile in tiles])
        self.truths = dict(zip(cases, truths, strict=True))

    def target_of(self, folds: Sequence[int]) -> Target:
        return self._model.target_of(folds) if len(self._model.networks) > 1 else self.target

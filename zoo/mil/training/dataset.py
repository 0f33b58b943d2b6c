"""Labelled bags, as a part for a user's own PyTorch loop."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import Dataset

from zoo.cohort.labels import match_cohort, slide_labels
from zoo.cohort.settings import OutcomeColumns, SlideTables
from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike
from zoo.core.memory.node_cache import node_cache
from zoo.core.settings.schema import Names, as_list
from zoo.mil.model import SlideModel
from zoo.mil.training.survey import check_made_alike, survey_files
from zoo.registry.build import PluginChoice
from zoo.slides.features.bags import in_tiles
from zoo.slides.sources import FEATURE_SUFFIXES, find_sources
from zoo.targets.choice import chosen_target
from zoo.targets.settings import DEFAULT_KIND

Item = tuple[Tensor, Tensor | None, Tensor]


class _Settings(OutcomeColumns, SlideTables):
    target_kind: PluginChoice = PluginChoice(name=DEFAULT_KIND)
    positive: str | None = None
    order: Names = ()


class BagDataset(Dataset[Item]):
    """Feature files with their labels, matched and checked as `zoo train` does it.

    An item is `(features, coords, truth)`. The features are float32 (N, D). The coordinates are
    (N, 2) in tiles, as an aggregator takes them, or None if the file has none. The truth is what
    `target.criterion` takes, such as a class's index. The bags stay in memory if they fit, and a
    `DataLoader`'s workers share them.

    Args:
        features: A folder or table of feature files, in any format that zoo reads.
        labels: A table with `slide_id` and the target's column, or several to join.
        for_model: A slide model. The truths are then those of its target, and the features must
            have been made as its own were.
        assume_compatible: With `for_model`, accept files that do not record how they were made.
        settings: Any of `target`, `target_kind`, `positive`, `order`, `time`, `event`, `censored`,
            `where`, `groups`, `slide_column` and `case_column`, as in `zoo.train`.

    Attributes:
        slide_ids: Each item's slide.
        patients: Each item's patient. Split by these, so that none is on two sides.
        truths: Each item's truth, which is known without reading its bag.
        target: What is predicted, with its `num_outputs`, its `criterion` and any `classes`.
        in_dim: The number of features of a tile.
    """

    def __init__(
        self,
        features: PathLike,
        labels: PathLike | Sequence[PathLike],
        *,
        for_model: SlideModel | None = None,
        assume_compatible: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(kind := settings.get("target_kind"), str):
            settings["target_kind"] = {"name": kind}
        asked = _Settings.parse({"labels": labels, **settings}, "The dataset")
        if for_model:
            if own := sorted(settings.keys() & {"target_kind", "positive", "order"}):
                raise ZooError(f"for_model= gives the target. Leave out {listing(own)}.")
            column = asked.target if "target" in settings else None
            self.target = for_model.config.target.reading(column, **asked.outcome_columns())
        else:
            self.target = chosen_target(dict(asked))
        sources = find_sources(features, FEATURE_SUFFIXES)
        labelled = slide_labels(match_cohort(asked, sources, self.target))
        files = {source.path.absolute(): label for source, label in labelled.items()}
        if not (bags := survey_files(files, False, node_cache())):
            raise ZooError(f"No labelled file in {features} has any tiles.")
        check_made_alike(bags)
        if for_model:
            for_model.check_features(bags[0].read(), bags[0].path, assume_compatible)
        kept = [files[bag.path] for bag in bags]
        values = [label.values for label in kept]
        if not for_model:
            columns = listing(map(repr, self.target.label_columns(asked.target)))
            self.target = self.target.fit(values, f"{columns} in {listing(as_list(labels))}")
        self.truths, self.in_dim = self.target.encode(values), bags[0].dim
        self.slide_ids = [label.slide_id for label in kept]
        self.patients = [label.case_id for label in kept]
        self._files = bags

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Item:
        bag, coords = self._files[index].read(), None
        if bag.coords is not None:
            coords = torch.from_numpy(in_tiles(bag.coords, bag.tile_extent))
        return torch.from_numpy(bag.features), coords, torch.tensor(self.truths[index])

    @staticmethod
    def collate(items: Sequence[Item]) -> tuple[list[Tensor], list[Tensor | None], Tensor]:
        """A `DataLoader`'s `collate_fn`, for batches of `(features, coords, truths)`.

        Bags differ in length and an aggregator takes one at a time, so the features and the
        coordinates stay lists, with no padding. The truths are stacked.

        Args:
            items: The batch's items.
        """
        features, coords, truths = zip(*items, strict=True)
        return list(features), list(coords), torch.stack(truths)

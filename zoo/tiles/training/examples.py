"""From a recipe to its labelled pictures and their folds."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from zoo.cohort.splits.folds import draw_folds
from zoo.cohort.splits.leaks import checked_split
from zoo.cohort.splits.roles import SplitItem
from zoo.cohort.splits.rows import split_table
from zoo.cohort.splits.training_share import patients_in_share
from zoo.contracts.target import Target
from zoo.core.errors import listing
from zoo.core.progress import log, quietly
from zoo.core.results import Rows
from zoo.inference.members import Identity
from zoo.inference.overlap import seen_by_parent
from zoo.runs.folded_recipe import without_auto_folds
from zoo.runs.parent import in_parents_order
from zoo.tiles.data.labels import LabelledTile, read_tiles
from zoo.tiles.data.survey import are_stained, common_side, survey
from zoo.tiles.data.whole_images import read_images
from zoo.tiles.recipe import TileRecipe


@dataclass(frozen=True)
class Example:
    tile: LabelledTile
    truth: Any


class Examples:
    """A run's pictures, read, checked and split.

    Attributes:
        target: Fitted to their labels.
        all: Those that have a role in some fold.
        folds: Each one's roles, by the examples' names.
        leaked: The patients whom the user allowed on two sides.
        failed: The images that could not be read.
        side: That to which they are resized. None leaves it to the encoder.
        is_stained: Whether they look like H&E sections.
        fingerprint: A hash of the pixels, labels and roles.
    """

    def __init__(self, recipe: TileRecipe, is_search: bool) -> None:
        target, listed, origin = _read(recipe)
        target = target.fit([one.values for one in listed], origin)
        target = in_parents_order(target, recipe.start_from)
        seen = survey([one.file for one in listed], recipe.unit)
        tiles = [one for one in listed if one.file in seen]
        self.failed = [one.name for one in listed if one.file not in seen]
        self.side, self.is_stained = recipe.tiling.tile_size, are_stained(seen)
        if recipe.tiles and not self.side:
            self.side = common_side(seen)
        truths = target.encode([one.values for one in tiles])
        if recipe.class_weights:
            target.balance(truths)  # a target that cannot be balanced must say so now
        strata, cells = map(target.stratum, truths), _with_roles(tiles, recipe)
        items = [
            SplitItem(
                one.name,
                one.patient,
                stratum,
                own,
                target.needs_stratum(stratum),
                "" if seen[one.file].is_blank else seen[one.file].checksum,
            )
            for one, stratum, own in zip(tiles, strata, cells, strict=True)
        ]
        # A search on tiles is for one encoder, so it gets several folds only if they are asked for.
        request = without_auto_folds(recipe) if recipe.tiles else recipe
        files = {one.name: one.file for one in tiles}
        inherited = seen_by_parent(
            recipe.guarded_parent,
            items,
            lambda item: Identity([item.name], item.patient, [files[item.name].fingerprint()]),
        )
        draw = partial(draw_folds, recipe=request, is_search=is_search, seen=inherited)
        split = checked_split(items, draw, allow_leaks=recipe.allow_leaks)
        self.folds, self.leaked, self.target = split.folds, split.leaked, target
        self._share, self._share_seed = 1.0, 0
        placed = set[str]().union(*self.folds)
        self.all = [
            Example(*one) for one in zip(tiles, truths, strict=True) if one[0].name in placed
        ]
        if recipe.images:
            # What the target learns, such as a mean, must not come from the test images.
            learned = [one.tile.values for one in self.without_test().all]
            with quietly():
                self.target = in_parents_order(target.fit(learned, origin), recipe.start_from)
            truths = self.target.encode([one.tile.values for one in self.all])
            self.all = [Example(one.tile, new) for one, new in zip(self.all, truths, strict=True)]
        digest = hashlib.sha256()
        for one in self.all:
            name, checksum = one.tile.name, seen[one.tile.file].checksum
            roles = " ".join(fold.get(name, "none") for fold in self.folds)
            digest.update(f"{name} {one.truth} {roles} {checksum}\n".encode())
        self.fingerprint = digest.hexdigest()

    def with_role(self, fold: int, role: str) -> list[Example]:
        return [one for one in self.all if self.folds[fold].get(one.tile.name) == role]

    def learned_with(self, fold: int, role: str) -> list[Example]:
        """Those with this `role` that may be learned from, which is all unless a share was set."""
        examples = self.with_role(fold, role)
        if self._share == 1:
            return examples
        strata = ((one.tile.patient, self.target.stratum(one.truth)) for one in examples)
        kept = patients_in_share(strata, self._share, self._share_seed)
        return [one for one in examples if one.tile.patient in kept]

    def with_share(self, share: float, seed: int) -> Self:
        fewer = copy.copy(self)
        fewer._share, fewer._share_seed = share, seed
        return fewer

    def without_test(self) -> Self:
        blind = copy.copy(self)
        blind.folds = [
            {name: role for name, role in fold.items() if role != "test"} for fold in self.folds
        ]
        kept = set[str]().union(*blind.folds)
        blind.all = [one for one in self.all if one.tile.name in kept]
        return blind

    def splits(self) -> Rows:
        """The contents of splits.csv, which numbers the folds if there are several."""
        patients = {one.tile.name: one.tile.patient for one in self.all}
        return split_table("image", patients, self.folds, numbers_folds=len(self.folds) > 1)


def _read(recipe: TileRecipe) -> tuple[Target, list[LabelledTile], str]:
    """The target, the pictures, and what messages call the origin of their labels."""
    target = recipe.new_target()
    split_column, fold_by = recipe.split.column, recipe.fold_by
    if recipe.images:
        columns = listing(map(repr, target.label_columns(recipe.target)))
        log.info(
            "Learning %s, by %s. --target and --target-kind change that.", columns, target.kind
        )
        target, images = read_images(recipe, target, split_column=split_column, fold_by=fold_by)
        return target, images, f"{columns} in {listing(recipe.tables or [recipe.images])}"
    places = [*recipe.tiles, *recipe.validation_tiles, *recipe.test_tiles]
    tiles = read_tiles(places, recipe, target, split_column=split_column, fold_by=fold_by)
    return target, tiles, listing(recipe.tiles)


def _with_roles(tiles: Sequence[LabelledTile], recipe: TileRecipe) -> list[dict[str, str]]:
    """Each picture's cells. They have its role only if the user has set some pictures aside."""
    aside = dict.fromkeys(recipe.validation_tiles, "validation")
    aside |= dict.fromkeys(recipe.test_tiles, "test")
    roles = [aside.get(one.place) or one.role or "train" for one in tiles]
    column = recipe.split.column
    cells = [{key: one.cells[key] for key in one.cells if key != column} for one in tiles]
    if not column or set(roles) == {"train"}:
        return cells
    return [own | {column: role} for own, role in zip(cells, roles, strict=True)]

"""The keys of a recipe that can be cross-validated."""

from typing import TypeVar

from zoo.cohort.splits.folds import SplitSettings
from zoo.core.errors import ZooError
from zoo.core.settings.recipes import Values
from zoo.runs.recipe import Recipe
from zoo.runs.settings import FoldSettings

SomeRecipe = TypeVar("SomeRecipe", bound=Recipe)


class FoldedRecipe(Recipe, FoldSettings):
    split: SplitSettings = SplitSettings()

    @property
    def guarded_parent(self) -> str | None:
        """The model whose training patients must stay out of the test, if there is one."""
        return None if self.allow_leaks else self.start_from

    def check_freeze(self, freeze: bool) -> None:
        """For a family that has no pretrained part of its own to `freeze`."""
        if freeze and not self.start_from:
            raise ZooError("--freeze keeps the weights of the model that --start-from names.")

    def resolved_on(self, splits: str) -> Values:
        values: Values = self.resolved() | {"splits": splits, "folds": None, "fold_by": None}
        values["split"]["grow"] = False  # a case that the search left out stays out
        return values

    def check_batch(self, workers: int, *, is_one_model: bool = False) -> None:
        if is_one_model or not ((self.folds or 1) > 1 or self.fold_by or self.splits):
            remedy = "use fewer --workers, or train --folds, which run side by side"
            self.train.check_divides(workers, remedy)


def without_auto_folds(recipe: SomeRecipe) -> SomeRecipe:
    """The `recipe` with one fold, if it leaves their number to the size of the cohort."""
    if isinstance(recipe, FoldedRecipe) and not (recipe.folds or recipe.fold_by):
        return recipe.model_copy(update={"folds": 1})
    return recipe

"""What a family of models is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo.core.results import Evaluation, Matches, Predictions
from zoo.runs.embedded import Embedded
from zoo.runs.experiment import Experiment
from zoo.runs.recipe import Recipe
from zoo.runs.rehearsal import Rehearsal
from zoo.runs.results import Findings
from zoo.runs.tile_scorer import TileScorer
from zoo.store.model import Model


@dataclass(frozen=True)
class Family:
    """The recipe, experiment and model that go with one kind of data.

    Those three are enough to train, tune, save, load and publish. Each of the others enables one
    more command. A keyword that `predict` or `import_checkpoint` does not name is refused for it.

    Attributes:
        recipe: The keys of its recipes.
        experiment: Reads the data, gives the training loop its task, and tests the result.
        model: What `zoo.load` returns.
        predict: `predict(model, inputs, out, **options)`, for `zoo predict`.
        evaluate: `evaluate(model, draft, out, assume_compatible)`, for `zoo evaluate`. The draft's
            `values` are the user's settings.
        recognises: Whether a checkpoint's weights are this family's.
        import_checkpoint: `import_checkpoint(path, weights, license, **options)`, for `zoo import`.
        rehearsal: `rehearsal(folder)` writes made-up data there, for `zoo doctor --device`.
        embed: `embed(model, inputs, **options)`, for `zoo embed`.
        report: `report(folder, settings)`, for `zoo report`.
        search: `search(model, stored, out, **options)`, for `zoo search`.
        calibrate: `calibrate(model, draft)`, for `zoo calibrate`.
        open_public: `open_public(name, **options)` loads a transformers or open_clip checkpoint.
        tile_scorer: `tile_scorer(model, **options)`, so that prompts can answer for slides.
        from_scorer: `from_scorer(scorer, device, **options)` makes the model that does so.
    """

    recipe: type[Recipe]
    experiment: type[Experiment]
    model: type[Model]
    predict: Callable[..., Predictions] | None = None
    evaluate: Callable[..., Findings] | None = None
    recognises: Callable[[Mapping[str, Any]], bool] = lambda weights: False
    import_checkpoint: Callable[..., Model] | None = None
    rehearsal: Callable[[Path], Rehearsal] | None = None
    embed: Callable[..., Embedded] | None = None
    report: Callable[[Path, Mapping[str, Any]], Evaluation] | None = None
    search: Callable[..., Matches] | None = None
    calibrate: Callable[..., Model] | None = None
    open_public: Callable[..., Model] | None = None
    tile_scorer: Callable[..., TileScorer] | None = None
    from_scorer: Callable[..., Model] | None = None

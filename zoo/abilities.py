"""What only some families can do. Each ability is an attribute of a subclass of `Family`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

from zoo.contracts.layout import Classifier
from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.results import Evaluation, Matches
from zoo.inference.answerer import Answerer
from zoo.inference.examiner import Examiner
from zoo.runs.draft import Draft
from zoo.runs.rehearsal import Rehearsal
from zoo.runs.tile_scorer import TileScorer
from zoo.runs.tuned_classifier import TunedClassifier
from zoo.slides.records import Precision, Tiling
from zoo.store.card import Card
from zoo.store.model import Model
from zoo.store.outside.converting import Imported

Ability = TypeVar("Ability")


@runtime_checkable
class Answers(Protocol):
    """For `zoo predict`, and for `zoo embed` if the answers have embeddings."""

    answerer: type[Answerer]


@runtime_checkable
class Embeds(Protocol):
    """For `zoo embed`, if its options or its cases differ from those of `zoo predict`."""

    embedder: type[Answerer]


@runtime_checkable
class Evaluates(Protocol):
    """For `zoo evaluate`."""

    examiner: type[Examiner]


@runtime_checkable
class Calibrates(Protocol):
    def calibrate(self, model: Any, draft: Draft) -> Model:
        """Return a copy of `model` that is calibrated on the data of `draft`."""


@runtime_checkable
class ImportsCheckpoints(Protocol):
    def import_checkpoint(self, path: Path, weights: Mapping[str, Any], **options: Any) -> Model:
        """Make a model of an author's checkpoint. An option that it does not name is refused."""


@runtime_checkable
class RecognisesCheckpoints(Protocol):
    def recognises(self, weights: Mapping[str, Any]) -> bool:
        """Whether this family is to import them. The default family gets those that none claims."""


@runtime_checkable
class ConvertsLayouts(Protocol):
    converts: type[Classifier]  # the kind of finding of which it makes models

    def from_layout(self, imported: Imported) -> Model:
        """Make a model of what a layout has found in another library's checkpoint."""


@runtime_checkable
class Extracts(Protocol):
    def extraction_settings(self, model: Any) -> tuple[PluginRecord, Tiling, Precision]:
        """The encoder, tiling and precision of the `model`'s features, for `zoo extract --for`."""


@runtime_checkable
class OpensPublicModels(Protocol):
    def open_public(self, name: Any, **options: Any) -> Model:
        """Load a checkpoint that was published for transformers or open_clip."""


@runtime_checkable
class KeepsTunedTowers(Protocol):
    def from_tuned(self, tuned: TunedClassifier, card: Card) -> Model:
        """Make a classifier of what `zoo evaluate --fine-tune` has trained."""


@runtime_checkable
class Rehearses(Protocol):
    def rehearsal(self, folder: Path) -> Rehearsal:
        """Write made-up data into `folder`, for `zoo doctor --device`."""


@runtime_checkable
class RedrawsReports(Protocol):
    def report(self, folder: Path, settings: Mapping[str, Any]) -> Evaluation:
        """Draw the report in `folder` again with these `settings`, for `zoo report`."""


@runtime_checkable
class Searches(Protocol):
    def search(self, model: Any, stored: Any, out: Path | None, **options: Any) -> Matches:
        """Find the `stored` embeddings that are nearest to each query, for `zoo search`."""


@runtime_checkable
class ScoresTiles(Protocol):
    def tile_scorer(self, model: Any, **options: Any) -> TileScorer:
        """Score tiles, by prompts or as it has learned, so that those can answer for slides."""


@runtime_checkable
class RecognisesSlides(Protocol):
    def takes_as_slides(self, model: Any, inputs: Any) -> bool:
        """Whether `model` is to score the tiles of these `inputs`, though no option says so."""


@runtime_checkable
class DeclinesRecipes(Protocol):
    def declines(self, draft: Draft) -> bool:
        """Whether a recipe that has only this family's keys is meant for another that has them."""


@runtime_checkable
class PoolsTileScores(Protocol):
    def from_scorer(self, scorer: TileScorer, device: Any, **options: Any) -> Model:
        """Make the model that answers for slides by such a scorer."""


def able_to(family: object, ability: Callable[..., Ability], command: str) -> Ability:
    """Return `family`, or refuse it if it lacks the `ability` that `zoo <command>` needs."""
    assert isinstance(ability, type)
    if not isinstance(family, ability):
        raise ZooError(f"This kind of model does not support `zoo {command}`.")
    return family  # type: ignore[return-value]

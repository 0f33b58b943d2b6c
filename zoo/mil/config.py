"""`config.json` of a slide model."""

from typing import Literal

from pydantic import PositiveInt

from zoo.contracts.records import PluginRecord
from zoo.core.settings.schema import Schema
from zoo.mil.bundled_encoder import is_carried
from zoo.mil.network.allowance import Allowance
from zoo.mil.network.covariates import Covariate
from zoo.mil.network.pooling import BagKind
from zoo.mil.slide_profile import SlideProfile
from zoo.slides.features.named_encoders import NamedEncoder
from zoo.slides.records import Preprocessing
from zoo.store.model import ModelConfig
from zoo.targets.choice import StoredTarget


class Architecture(Schema):
    """What rebuilds the networks of one recipe."""

    aggregator: PluginRecord
    standardize: bool
    local_evidence: bool


class SlideConfig(ModelConfig):
    family: Literal["mil"] = "mil"
    in_dim: PositiveInt
    aggregator: PluginRecord
    members: PositiveInt = 1  # the models of a cross-validation, whose answers are averaged
    seeds: PositiveInt = 1  # how often each member was trained; the networks go seed by seed
    bag: BagKind = "slide"
    covariates: tuple[tuple[Covariate, ...], ...] = ()  # as each member learned them
    standardize: bool
    local_evidence: bool = False
    allowance: Allowance | None = None  # for the findings that a model of two classes cannot see
    # A search's next best trials. Each has `members` networks too, stored after the model's own.
    averaged_with: tuple[Architecture, ...] = ()
    preprocessing: Preprocessing | None  # None: the model takes features only
    target: StoredTarget
    member_targets: tuple[StoredTarget, ...] = ()  # as each member calibrated its own
    named_encoder: NamedEncoder | None = None  # in the other tool's files that it was trained on
    weights_dtype: Literal["float32", "float16"] = "float32"  # as stored; it runs in float32
    training_slides: SlideProfile | None = None  # None if their quality was not measured

    @property
    def covariate_names(self) -> list[str]:
        return [covariate.name for learned in self.covariates[:1] for covariate in learned]

    @property
    def scale_dims(self) -> tuple[int, ...] | None:
        return self.preprocessing.scale_dims if self.preprocessing else None

    def fetched(self) -> list[Schema]:
        is_fetched = self.preprocessing and not is_carried(self.preprocessing.plugin)
        return [self.preprocessing] if self.preprocessing and is_fetched else []

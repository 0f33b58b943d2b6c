"""The recipe of a slide model."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import model_validator

from zoo.contracts.target import Target
from zoo.core.errors import ZooError
from zoo.core.settings.recipes import Values
from zoo.core.tables.table import column_key
from zoo.engine.monitor import Monitor
from zoo.engine.search.space import Space
from zoo.engine.settings import TrainSettings
from zoo.mil.config import SlideConfig
from zoo.mil.declaring import advice_from_files
from zoo.mil.settings import SlideSettings
from zoo.registry.build import build
from zoo.registry.plugins import PluginEntry
from zoo.runs.folded_recipe import FoldedRecipe
from zoo.runs.parent import Inheritance, as_choice, load_parent, misfit
from zoo.slides.encoding.own_scale import SCALE_KEYS, own_scale
from zoo.slides.features.bags import holds_other_features
from zoo.slides.features.declared import check_declared_tiling
from zoo.targets.choice import check_batch_size, chosen_target

_MOST_FEATURE_SETS = 32
_HEAD_ALONE = {"lr": 2e-3}  # an aggregator's own rate would barely move one layer


class SlideRecipe(FoldedRecipe, SlideSettings):
    plugin_keys: ClassVar[Mapping[str, str | None]] = {
        "aggregator": "aggregator",
        "encoder": "encoder",
        "features_from": "encoder",
        "target_kind": None,  # its options may come from `positive` too, so `new_target` checks it
    }
    method_key = "aggregator"
    path_keys = ("features", "slides", "shown_slides", "labels", "splits")
    data_keys = ("features", "features_from", "encoder", "tiling")
    can_average = True
    searchable = (
        *data_keys,
        "aggregator",
        "train",
        "standardize",
        "class_weights",
        "max_tiles",
        "local_evidence",
    )

    family: str = "mil"

    @model_validator(mode="before")
    @classmethod
    def _keep_other_tools_features(cls, values: Any) -> Any:
        """Slides are not extracted into a folder that another tool has filled."""
        if _only_shows_slides(values):
            return values | {"slides": None, "shown_slides": values["slides"]}
        return values

    @classmethod
    def inheritance(cls, parent: str, written: Values) -> Inheritance:
        model = load_parent(parent)
        if not isinstance(config := model.config, SlideConfig):
            raise misfit(model, cls.trains)
        fixed = {"aggregator": as_choice(config.aggregator)}
        fixed |= config.model_dump(include={"standardize", "local_evidence"})
        if not written.get("slides") or _only_shows_slides(written):
            return Inheritance(fixed)
        encoder, tiling, precision = model.extraction_settings()  # type: ignore[attr-defined]
        if precision == "int8":
            raise ZooError("That model takes int8 features. Make them with `zoo extract --for`.")
        cut = {f"tiling.{key}": value for key, value in tiling.model_dump().items()}
        fixed |= {key: cut.pop(key) for key in ("tiling.mpp", "tiling.tile_size", "tiling.icc")}
        return Inheritance(fixed | {"encoder": as_choice(encoder)}, cut)

    def without_parent(self) -> Self:
        scratch = super().without_parent().model_copy(update={"freeze": False})
        if not self.freeze:
            return scratch
        rate = TrainSettings(**self.method_class().train_defaults).lr
        return scratch.model_copy(update={"train": self.train.model_copy(update={"lr": rate})})

    def new_target(self) -> Target:
        return chosen_target(dict(self))

    def make_monitor(self) -> Monitor:
        return Monitor.choose(self.monitor, self.new_target().monitored)

    def plugin_defaults(self) -> Values:
        """Slides are cut at the encoder's own scale."""
        defaults = super().plugin_defaults()
        if self.freeze:
            defaults["train"] = {**defaults["train"], **_HEAD_ALONE}
        if self.slides:
            defaults["tiling"] = own_scale(self.plugin("encoder"), self.tiling.model_fields_set)
        return defaults

    def check(self, written: Values) -> None:
        if self.features is None and self.slides is None:
            raise ZooError("Training needs --slides, or --features that were extracted from them.")
        self.check_freeze(self.freeze)
        target = self.new_target()
        check_batch_size(target, self.train.batch_size, "bag")
        predicted = set(map(column_key, target.label_columns(self.target)))
        if given_away := [name for name in self.covariates if column_key(name) in predicted]:
            raise ZooError(f"--covariates {given_away[0]}: that is what the model must predict.")
        if len(set(map(column_key, self.covariates))) < len(self.covariates):
            raise ZooError("--covariates names a column twice.")
        if self.features_from:
            if self.slides:
                raise ZooError("--features-from is for features. With --slides, use --encoder.")
            check_declared_tiling(
                written.get("tiling", {}),
                lambda: advice_from_files(self.features, self.plugin("features_from")),
            )

    @classmethod
    def check_search(cls, space: Space, origin: str) -> None:
        first, *others = (
            [varied for varied in dimensions if varied.section in cls.data_keys]
            for dimensions in space.values()
        )
        if any(other != first for other in others):
            raise ZooError(f"{origin} must search the same features for every aggregator.")
        for varied in first:
            varied.check_is_choice(origin)
        if prod(len(varied.values) for varied in first) > _MOST_FEATURE_SETS:
            raise ZooError(f"{origin} searches over {_MOST_FEATURE_SETS} sets of features.")

    def downloads(self) -> dict[str, Callable[[], object]]:
        key = "features_from" if self.features and not self.slides else "encoder"
        records = [self.plugin(key)] if getattr(self, key) else []
        return {repr(record): partial(build, "encoder", record) for record in records}

    def output_keys(self) -> tuple[str, ...]:
        return ("features",) if self.slides else ()

    def used_plugins(self) -> list[PluginEntry]:
        """Features that are already made owe nothing more to their encoder's code."""
        unused = (
            {"features_from": None} if self.slides else {"features_from": None, "encoder": None}
        )
        return FoldedRecipe.used_plugins(self.model_copy(update=unused))

    def resolved(self) -> Values:
        values = super().resolved()
        if self.slides is None:  # the features are already made
            del values["encoder"]
            if self.features_from is None:
                del values["tiling"]
        return values

    @classmethod
    def resolved_search(cls, methods: Sequence[tuple[Self, Values, Values]]) -> Values:
        """Each aggregator has its own `train` and `search`, as their defaults differ."""
        aggregators: list[Any] = []
        for recipe, _, search in methods:
            values = recipe.resolved()
            own = {"train": values.pop("train"), "search": search}
            aggregators.append(values["aggregator"] | own)
        _, written, search = methods[0]
        if "encoder" in values and any(key.partition(".")[0] == "encoder" for key in search):
            # Each searched encoder has its own scale, so the first one's is not stored for all.
            for key in set(SCALE_KEYS) - set(written.get("tiling", {})):
                del values["tiling"][key]
        return values | {"aggregator": aggregators}


def _only_shows_slides(values: Values) -> bool:
    """Whether the slides come with a folder of another tool's features."""
    if not (values.get("slides") and isinstance(features := values.get("features"), str | Path)):
        return False
    return holds_other_features(Path(features))

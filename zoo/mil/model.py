"""A slide model: everything between the raw file and the answer."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.mil.card import model_card
from zoo.mil.carrying import ENCODER, copy_of_encoder, is_carried
from zoo.mil.compatibility import check_origin, check_size
from zoo.mil.config import Architecture, SlideConfig
from zoo.mil.familiarity import FILE as FAMILIARITY, Familiarity
from zoo.mil.network import BagNetwork
from zoo.mil.prediction import Prediction, SlideView, top_tile_indices
from zoo.registry.build import build, is_zoo_folder
from zoo.slides.encoding import TileEncoder
from zoo.slides.features import Bag, make_bag, read_bag
from zoo.slides.records import Geometry, Precision, Preprocessing, Tiling, TissueRule
from zoo.slides.resolution import check_mpp
from zoo.slides.slide import Slide
from zoo.slides.sources import INPUT_SUFFIXES, Source, find_sources, names_several
from zoo.slides.tiling import TilePlan, no_tissue, open_tiled, write_preview
from zoo.store.card import ANY_NAME
from zoo.store.model import Model


class SlideModel(Model):
    """Answers for a slide or its features. Get one from `zoo.load` or `zoo.train`.

    Args:
        config: What the model is, and its card.
        networks: One network or, after cross-validation, one for each fold. A search may add
            those of its next best trials.
        device: Where it computes. By default CUDA, then MPS, then the CPU.
        encoder_weights: A folder with a copy of the encoder, for use offline.
        folder: Where it was loaded from, or trained into.
        precision: That of the encoder, as in `zoo.extract`.
        familiarity: The summary of its training slides. By default, that in `folder`.
    """

    config_class = SlideConfig
    config: SlideConfig

    def __init__(
        self,
        config: SlideConfig,
        networks: Iterable[BagNetwork],
        *,
        device: str | torch.device | None = None,
        encoder_weights: PathLike | None = None,
        folder: Path | None = None,
        precision: Precision = "auto",
        familiarity: Familiarity | None = None,
    ) -> None:
        self.networks = list(networks)
        super().__init__(config, nn.ModuleList(self.networks), device=device, folder=folder)
        self._encoder_weights, self._precision = encoder_weights, precision
        if familiarity is None and folder and config.unfamiliar_above is not None:
            familiarity = Familiarity.read(folder / FAMILIARITY)
        self.familiarity = familiarity
        self._earlier: Callable[[], Any] | None = None

    @classmethod
    def build(cls, config: SlideConfig) -> nn.Module:
        kinds: list[SlideConfig | Architecture] = [config, *config.averaged_with]
        sizes = {"in_dim": config.in_dim, "num_outputs": config.target.num_outputs}
        return nn.ModuleList(
            BagNetwork(
                build("aggregator", kind.aggregator, **sizes), kind.standardize, kind.local_evidence
            )
            for kind in kinds
            for _ in range(config.members)
        )

    def after(self, earlier: Callable[[], Model]) -> Model:
        """The earlier model answers for its own features, and for its own encoder's weights."""
        weights = self._encoder_weights
        if weights is not None and not is_zoo_folder(Path(weights)):
            return self._announce(earlier(), "The encoder's weights are")
        self._earlier, self._has_announced = cache(earlier), False
        return self

    def model_for(self, bag: Bag) -> "SlideModel":
        """This model or, for features as wide as its own, the one that this name meant before."""
        width = bag.features.shape[1]
        if width == self.config.in_dim or not self._earlier:
            return self
        if width != (earlier := self._earlier()).config.in_dim:
            return self
        if not self._has_announced:
            self._has_announced = True
            self._announce(earlier, "These features are")
        return earlier

    def _announce(self, earlier: Model, subject: str) -> Model:
        card, own = earlier.config.card, self.config.card.name
        log.warning("%s not for %s, so %s answers. %s", subject, own, card.name, card.caveat)
        return earlier

    def __repr__(self) -> str:
        return f"SlideModel({self.config.card.name!r}, {self.config.target!r})"

    @property
    def classes(self) -> tuple[str, ...]:
        """Those of the model's target, if it has any."""
        return getattr(self.config.target, "classes", ())

    @property
    def threshold(self) -> float | None:
        """That of the model's target, if it has one."""
        return getattr(self.config.target, "threshold", None)

    def member(self, fold: int) -> "SlideModel":
        """The model of one `fold` of a cross-validation, counted from 0."""
        folds = self.config.members
        if not 0 <= fold < folds:
            raise ZooError(f"There is no fold {fold}. This model's are 0 to {folds - 1}.")
        alone = copy.copy(self)
        alone.networks = self.networks[fold::folds]
        alone.module = nn.ModuleList(alone.networks)
        alone.config = self.config.model_copy(update={"members": 1})
        return alone

    def predict(
        self,
        slide: Any,
        *,
        coords: Any = None,
        slide_mpp: float | None = None,
        tissue: TissueRule | None = None,
        assume_compatible: bool = False,
        preview: PathLike | None = None,
    ) -> Prediction | list[Prediction]:
        """Answer for one slide, or give a list of answers for several.

        The first slide that fails raises a `ZooError`. `zoo.predict` carries on instead.

        Args:
            slide: One slide, feature file or (N, D) array. Or several: a list of files, a folder,
                or a table or DataFrame with a `path` column.
            coords: For an array, each tile's top-left corner in level-0 pixels, as (N, 2).
            slide_mpp: Microns per pixel, for a slide that does not state its resolution.
            tissue: A rule for finding tissue, in place of the model's.
            assume_compatible: Accept a feature file that does not record how it was made.
            preview: For one slide, a file in which to draw the tiles that were kept.
        """
        options = slide_mpp, tissue, assume_compatible
        if names_several(slide):
            if coords is not None or preview is not None:
                raise ZooError("coords= and preview= are for one slide, and there are several.")
            sources = find_sources(slide, INPUT_SUFFIXES)
            return [self.prepare(source, *options)() for source in sources]
        if isinstance(slide, str | os.PathLike):
            slide = Source.of(Path(slide))
        if not isinstance(slide, Source):
            bag = make_bag(slide, coords, "The array")
            model = self.model_for(bag)
            check_size(model.config, bag, "The array")
            return model._answer("features", bag, None)
        if coords is not None:
            raise ZooError("coords= goes with an array of features. A file has its own.")
        return self.prepare(slide, *options, preview)()

    def prepare(
        self,
        source: Source,
        slide_mpp: float | None = None,
        tissue: TissueRule | None = None,
        assume_compatible: bool = False,
        preview: PathLike | None = None,
    ) -> Callable[[], Prediction]:
        """The part of `predict` that a thread can do ahead. What is returned does the rest."""
        if not source.is_features:
            tiling = self.preprocessing.tiling
            tiling = Tiling.parse(dict(tiling) | {"tissue": tissue or tiling.tissue}, "predict")
            slide, plan = open_tiled(source, tiling, slide_mpp)
            return partial(self._predict_slide, source, slide, plan, preview)
        for given in (source.mpp, slide_mpp):
            check_mpp(given, f"The resolution given for {source.path}")
        bag = read_bag(source.path).in_pixels(source.mpp or slide_mpp)
        model = self.model_for(bag)
        check_origin(model.config, bag, source.path, assume_compatible)
        check_size(model.config, bag, source.path)
        geometry = bag.record.geometry if bag.record else None
        return partial(model._answer, source.slide_id, bag, geometry)

    def encode_tiles(self, tiles: Any) -> np.ndarray:
        """uint8 (N, H, W, 3), cut at the model's size and resolution -> (N, D) for `predict`."""
        tiling = self.preprocessing.tiling
        tiles = tiles.numpy(force=True) if isinstance(tiles, torch.Tensor) else np.asarray(tiles)
        size = tiling.tile_size
        if tiles.dtype != np.uint8 or tiles.shape[1:] != (size, size, 3):
            raise ZooError(
                f"This model takes uint8 tiles of shape (N, {size}, {size}, 3), cut at "
                f"{tiling.mpp:g} µm a pixel, not {tiles.dtype} of shape {tiles.shape}."
            )
        return self.encoder.encode_tiles(tiles)

    def readme(self, name: str = ANY_NAME) -> str:
        return model_card(self.config, name)

    def stored_weights(self) -> dict[str, torch.Tensor]:
        weights, dtype = self.module.state_dict(), getattr(torch, self.config.weights_dtype)
        return weights | {k: w.to(dtype) for k, w in weights.items() if w.dtype == torch.float32}

    def subfolders(self) -> Mapping[str, Callable[[Path], None]]:
        parts: dict[str, Callable[[Path], None] | None] = {}
        if self.familiarity:
            parts[FAMILIARITY] = self.familiarity.write
        if (wanted := self.config.preprocessing) and is_carried(wanted.plugin):
            parts[ENCODER] = copy_of_encoder(wanted, self._encoder_plugin())
        return {name: write for name, write in parts.items() if write}

    def describe(self) -> str:
        config = self.config
        takes = "slides" if config.preprocessing else "features only"
        about = f"a {config.aggregator.name} model for {config.in_dim} features. It takes {takes}."
        return f"{about} {config.target.wording().summary}".removesuffix(".")

    def pull(self) -> None:
        if self.config.preprocessing:
            _ = self.encoder

    @property
    def preprocessing(self) -> Preprocessing:
        if self.config.preprocessing is None:
            raise ZooError(
                f"{self.config.card.name} takes features only: those it was trained on did not "
                "record their encoder. Give it features that were made the same way."
            )
        return self.config.preprocessing

    @cached_property
    def encoder(self) -> TileEncoder:
        """Built on first use, since feature files need none."""
        wanted, plugin = self.preprocessing, self._encoder_plugin()
        if self._precision != "auto" and (self._precision == "int8") != wanted.int8:
            raise ZooError(
                f"This model was trained on features of {wanted.encoder_name}, and "
                f"{self._precision} would give it other features. Leave out the precision."
            )
        precision = "int8" if wanted.int8 else self._precision
        encoder = TileEncoder(plugin, wanted.tiling, self.device, precision)
        if changes := wanted.differences(encoder.preprocessing, ("in training", "here")):
            raise ZooError(
                f"The encoder is not the one that this model was trained with:\n{changes}\n"
                "Give a folder with the right weights by --encoder-weights."
            )
        return encoder

    def _encoder_plugin(self) -> PluginRecord:
        """The recorded encoder, with the user's copy of its weights or the model's own."""
        plugin, weights = self.preprocessing.plugin, self._encoder_weights
        if not weights and self.folder and (self.folder / ENCODER).is_dir() and is_carried(plugin):
            weights = self.folder / ENCODER
        moved = {} if weights is None else {"source": str(weights)}
        return plugin.model_copy(update={"options": plugin.options | moved})

    def _predict_slide(
        self, source: Source, slide: Slide, plan: TilePlan, preview: PathLike | None
    ) -> Prediction:
        extent, size = plan.geometry.tile_extent, self.preprocessing.tiling.tile_size
        with slide:
            if preview is not None:  # here, since Matplotlib must not draw in two threads at once
                write_preview(Path(preview), source.slide_id, plan)
            if not len(plan.coords):
                raise no_tissue(source.path)
            features = np.concatenate(list(self.encoder.encode_slide(slide, plan)))
            bag = make_bag(features, plan.coords, source.path, tile_extent=extent)
            answer = self._answer(source.slide_id, bag, plan.geometry)
            best = top_tile_indices(answer.scores)
            pixels = [slide.read(x, y, extent, size) for x, y in plan.coords[best].tolist()]
        top_tiles = dict(zip(best, pixels, strict=True))
        return replace(answer, _view=SlideView(plan.overview, top_tiles))

    @torch.inference_mode()
    def _answer(self, slide_id: str, bag: Bag, geometry: Geometry | None) -> Prediction:
        first, target = self.networks[0], self.config.target
        outputs = [replace(network(bag), extras={}) for network in self.networks]
        members = zip(self.networks, outputs, strict=True)
        estimate = np.mean(
            [network.estimate(output, target) for network, output in members], axis=0
        )
        if not np.isfinite(estimate).all():
            raise ZooError(f"The model's output for {slide_id} is not finite. Check its features.")
        # Other recipes' tile scores may mean something else, so only the first one's are shown.
        scores = [first.tile_scores(output, target) for output in outputs[: self.config.members]]
        answer = target.answer(estimate)
        distance, unfamiliar = None, None
        if self.familiarity and (limit := self.config.unfamiliar_above) is not None:
            mean = bag.features.mean(axis=0, dtype=np.float64)
            distance = float(self.familiarity.distance(mean, len(bag.features)))
            unfamiliar = distance > limit
        column = answer.shown_output if scores[0].shape[1] > 1 else 0
        return Prediction(
            slide_id=slide_id,
            label=answer.prediction,
            probabilities=dict(answer.probabilities),
            scores=np.mean([member[:, column].numpy() for member in scores], axis=0),
            coords=bag.coords,
            tile_extent=bag.tile_extent,
            in_microns=bag.in_microns,
            embedding=torch.cat([output.embedding for output in outputs]).cpu().numpy(),
            score_kind=first.score_kind,
            score_class=answer.shown_name,
            caveat=self.config.card.caveat,
            estimate=estimate,
            answer=answer,
            unfamiliar=unfamiliar,
            distance=distance,
            _geometry=geometry,
            _config=self.config,
        )

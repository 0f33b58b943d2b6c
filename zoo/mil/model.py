"""A slide model: everything between the raw file and the answer."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack, overload

import numpy as np
import torch
from torch import nn

from zoo.contracts.records import PluginRecord
from zoo.contracts.weights.local_weights import find_placeholder
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.core.sharing import Shared
from zoo.inference.members import FoldChoice, check_folds, choose_for_files, read_fold
from zoo.mil.answering.bag_answer import answer_bag
from zoo.mil.answering.compatibility import (
    check_declaration,
    check_encoder_weights,
    check_origin,
    check_size,
)
from zoo.mil.answering.inputs import Features, TiledSlide, encoded
from zoo.mil.answering.module import SlideModule
from zoo.mil.answering.options import PredictOptions
from zoo.mil.answering.prediction import Prediction
from zoo.mil.answering.shared_tiles import open_tiles
from zoo.mil.answering.stored_features import stored_features
from zoo.mil.bundled_encoder import ENCODER, copy_of_encoder, is_carried
from zoo.mil.card import model_card
from zoo.mil.config import Architecture, SlideConfig
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.network.covariates import as_cells, check_covariates, check_given
from zoo.mil.network.screen import TileScreen
from zoo.registry.build import build, encoder_code
from zoo.slides.annotations.marking import with_markings
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.features.bags import Bag, make_bag, read_bag
from zoo.slides.match_slides import with_slides
from zoo.slides.origins import slide_origins
from zoo.slides.reading.resolution import check_mpp
from zoo.slides.records import Precision, Preprocessing, Tiling, TissueRule
from zoo.slides.sources import INPUT_SUFFIXES, Source, find_sources, names_several
from zoo.store.familiarity import Familiarity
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
    """

    config_class = SlideConfig
    config: SlideConfig
    draws_each_class = False  # whether `zoo predict` writes a heatmap for every class

    def __init__(
        self,
        config: SlideConfig,
        networks: Iterable[BagNetwork],
        *,
        device: str | torch.device | None = None,
        encoder_weights: PathLike | None = None,
        folder: Path | None = None,
        precision: Precision = "auto",
    ) -> None:
        self.networks = list(networks)
        super().__init__(config, nn.ModuleList(self.networks), device=device, folder=folder)
        self._encoder_weights, self._precision = encoder_weights, precision
        for network in self.networks:
            network.allowance = config.allowance
        if self.familiarity:
            self.use_familiarity(self.familiarity)

    @classmethod
    def build(cls, config: SlideConfig) -> nn.Module:
        kinds: list[SlideConfig | Architecture] = [config, *config.averaged_with]
        sizes = {"in_dim": config.in_dim, "num_outputs": config.target.num_outputs}
        return nn.ModuleList(
            BagNetwork(
                build("aggregator", kind.aggregator, scale_dims=config.scale_dims, **sizes),
                kind.standardize,
                kind.local_evidence,
                config.covariates[fold] if config.covariates else (),
                config.target.has_classes,
            )
            for kind in kinds
            for _ in range(config.seeds)
            for fold in range(config.members)
        )

    def __repr__(self) -> str:
        return f"SlideModel({self.config.card.name!r}, {self.config.target!r})"

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of the model's target. It is empty if the target has none."""
        return getattr(self.config.target, "classes", ())

    @property
    def threshold(self) -> float | None:
        """The decision threshold of the model's target, if it has one."""
        return getattr(self.config.target, "threshold", None)

    def use_familiarity(self, familiarity: Familiarity | None) -> None:
        super().use_familiarity(familiarity)
        screen = None
        if familiarity and familiarity.record.screens_tiles:
            screen = TileScreen(familiarity).to(self.device)
        for network in self.networks:
            network.screen = screen

    def member(self, *folds: int) -> "SlideModel":
        """The model of one of a cross-validation's `folds`, counted from 0, or of several."""
        config = self.config
        check_folds(folds, config.members)
        if len(kept := sorted(set(folds))) == config.members:
            return self
        changes: dict[str, Any] = {"members": len(kept)}
        for name in ("covariates", "member_targets"):
            changes[name] = tuple(own for at, own in enumerate(getattr(config, name)) if at in kept)
        if len(changes["member_targets"]) == 1:
            [changes["target"]] = changes["member_targets"]
        networks = [net for at, net in enumerate(self.networks) if at % config.members in kept]
        part = copy.copy(self)
        part.config, part.networks = config.model_copy(update=changes), networks
        part.module = nn.ModuleList(networks)
        part.run_folds = tuple((self.run_folds or range(config.members))[at] for at in kept)
        return part

    @overload
    def predict(
        self,
        slide: PathLike | Source | np.ndarray | torch.Tensor,
        **options: Unpack[PredictOptions],
    ) -> Prediction: ...

    @overload
    def predict(
        self, slide: list[Any] | tuple[PathLike, ...], **options: Unpack[PredictOptions]
    ) -> list[Prediction]: ...

    @overload
    def predict(
        self, slide: object, **options: Unpack[PredictOptions]
    ) -> Prediction | list[Prediction]: ...

    def predict(
        self,
        slide: Any,
        *,
        coords: Any = None,
        slide_mpp: float | None = None,
        tissue: TissueRule | None = None,
        assume_compatible: bool = False,
        preview: PathLike | None = None,
        covariates: Mapping[str, Any] | None = None,
        fold: FoldChoice | None = None,
        pooled: bool = False,
        slides: Any = None,
        annotations: PathLike | None = None,
        annotation_classes: Sequence[str] | str | None = None,
        as_tissue: bool = False,
        answer_unfamiliar: bool = False,
    ) -> Prediction | list[Prediction]:
        """Answer for one slide, or give a list of answers for several.

        The first slide that fails raises a `ZooError`. `zoo.predict` carries on instead.

        Args:
            slide: One slide, feature file or (N, D) array. Or several: a list of files, a folder,
                or a table or DataFrame with a `path` column. A type checker takes a path for one
                slide, so in typed code put a folder or table in a list.
            coords: For an array, each tile's top-left corner in level-0 pixels, as (N, 2).
            slide_mpp: Microns per pixel, for a slide that does not state its resolution.
            tissue: A rule for finding tissue, in place of the model's.
            assume_compatible: Accept a feature file that does not record how it was made, or a
                slide that must be enlarged much.
            preview: For one slide, a file in which to draw the tiles that were kept.
            covariates: For a model that takes them, one patient's values, such as `{"age": 61}`.
                None stands for a value that is not known.
            fold: A member of a cross-validation, counted from 0, or "all" for their average. By
                default, a patient of the model's own run is answered by the members that held
                them out, and any other by all. "held-out" refuses a patient whom all have seen.
            pooled: Take several slides as one patient's bag. Each of their predictions then has
                the patient's answer, and the scores of its own tiles.
            slides: For feature files: their slides, as a file, folder or table, for the heatmaps.
            annotations: As in `zoo.extract`. It may also be one file.
            annotation_classes: As in `zoo.extract`.
            as_tissue: As in `zoo.extract`.
            answer_unfamiliar: Give the label of an unfamiliar slide too, which is otherwise None.
        """

        def located(found: Sequence[Source]) -> list[Source]:
            marked = with_markings(found, annotations, annotation_classes, as_tissue)
            return with_slides(marked, slides)

        check_given(covariates, takes_covariates=bool(self.config.covariates))
        fold = read_fold(fold)

        def answer(sources: Sequence[Source], array: Bag | None = None) -> list[Prediction]:
            files = {source.slide_id: source.path for source in sources}
            origins = slide_origins(files.values())
            members = choose_for_files(self, self.config.members, files, fold, origins)
            opened = [
                self.open(source, slide_mpp, tissue, assume_compatible, preview)
                for source in sources
            ]
            if array is not None:
                opened = [Features("features", array)]
            results = self.answer(opened, covariates, members.folds)
            for result in results:
                if result.quality_note:
                    log.warning("%s: %s", result.slide_id, result.quality_note)
            return [replace(result, seen_in_training=members.have_seen) for result in results]

        if is_several := names_several(slide):
            if coords is not None or preview is not None:
                raise ZooError("coords= and preview= are for one slide, and there are several.")
            sources = located(find_sources(slide, INPUT_SUFFIXES))
            if covariates is not None and len(sources) > 1 and not pooled:
                raise ZooError("covariates= are one patient's. For several, use `zoo.predict`.")
            bags = [sources] if pooled else [[source] for source in sources]
            results = [result for bag in bags for result in answer(bag)]
        elif isinstance(slide, str | os.PathLike | Source):
            if coords is not None:
                raise ZooError("coords= goes with an array of features. A file has its own.")
            results = answer(
                located([slide if isinstance(slide, Source) else Source.of(Path(slide))])
            )
        else:
            if slides is not None or annotations is not None:
                raise ZooError("slides= and annotations= go with files, and this is an array.")
            bag = make_bag(slide, coords, "The array")
            check_size(self.config, bag, "The array")
            results = answer([], bag)
        if not answer_unfamiliar:
            results = [result.withheld() for result in results]
        return results if is_several else results[0]

    def open(
        self,
        source: Source,
        slide_mpp: float | None = None,
        tissue: TissueRule | None = None,
        assume_compatible: bool = False,
        preview: PathLike | None = None,
        shared: Shared | None = None,
        encoding: "SlideModel | None" = None,
    ) -> Features | TiledSlide:
        """Read and check a feature file, or plan a slide's tiles.

        Args:
            source: The slide or its features.
            slide_mpp: As in `predict`.
            tissue: As in `predict`.
            assume_compatible: As in `predict`.
            preview: As in `predict`.
            shared: What other models have read of the same file. It then closes the slide.
            encoding: A model that `encodes_like` this one, and whose encoder is to serve both.
        """
        if not source.is_features:
            tiling = self.preprocessing.tiling
            asked = {
                "tissue": tissue or tiling.tissue,
                "enlarge": assume_compatible or tiling.enlarge,
            }
            tiling = Tiling.parse(dict(tiling) | asked, "predict")
            tiles = open_tiles(source, tiling, slide_mpp, shared)
            encoder = partial(getattr, encoding or self, "encoder")
            tiles.expect(encoder)
            drawn = None if preview is None else Path(preview)
            return TiledSlide(source, tiles, encoder, drawn, is_shared=shared is not None)
        for given in (source.mpp, slide_mpp):
            check_mpp(given, f"The resolution given for {source.path}")
        read = partial(read_bag, source.path)
        bag = read() if shared is None else shared.once(("features", source.path), read)
        self.check_features(bag, source.path, assume_compatible)
        return stored_features(source, bag, slide_mpp)

    def check_features(self, bag: Bag, path: Path, assume_compatible: bool) -> None:
        """Refuse the `bag` from the file at `path` unless it was made as the model's own were."""
        check_origin(self.config, bag, path, assume_compatible)
        check_size(self.config, bag, path)

    def answer(
        self,
        opened: Sequence[Features | TiledSlide],
        covariates: Mapping[str, Any] | None = None,
        folds: Sequence[int] = (),
    ) -> list[Prediction]:
        """One answer for slides that make one bag, as a prediction for each that has tissue.

        The label of an unfamiliar bag is given. `Prediction.withheld` takes it away.

        Args:
            opened: What `open` gave for each slide. They are closed afterwards.
            covariates: As in `predict`.
            folds: The members that answer, counted from 0. By default, all.
        """
        with encoded(opened) as slides:
            model = self.member(*folds) if folds else self
            cells = as_cells(model.config.covariate_names, covariates)
            check_covariates(self.config.covariates, cells)
            return answer_bag(model.config, model.networks, model.familiarity, slides, cells)

    @torch.inference_mode()
    def embed(self, bag: Bag) -> np.ndarray:
        """The `bag` as one vector, from the first network alone: each has a space of its own."""
        return self.networks[0](bag).embedding.float().numpy(force=True)

    def as_module(self) -> SlideModule:
        """The model's own answer as a torch module, as `Model.as_module` describes it.

        Call it as `module(features, coords=None, covariates=None)`, for one bag. The `features` are
        (N, D), and may need gradients. The `coords` are (N, 2), in level-0 pixels as for `predict`,
        or in tiles as a `BagDataset` gives them. The `covariates` are as for `predict`.

        It gives the probabilities in the order of the target's classes or labels, a regression's
        value, or a survival curve. All members answer: for one, use `member(fold).as_module()`.
        """
        return SlideModule(self.config, self.networks).eval()

    def encode_tiles(self, tiles: Any) -> np.ndarray:
        """Encode your own tiles into the (N, D) features that `predict` takes.

        Args:
            tiles: A uint8 array or tensor (N, H, W, 3), cut at the model's size and resolution. For
                a model of several resolutions it is (N, scales, H, W, 3), as `slide.tiles` gives.
        """
        tiling = self.preprocessing.tiling
        tiles = tiles.numpy(force=True) if isinstance(tiles, torch.Tensor) else np.asarray(tiles)
        side = tiling.tile_size
        shape = (1 + len(tiling.coarser), side, side, 3) if tiling.coarser else (side, side, 3)
        if tiles.dtype != np.uint8 or tiles.shape[1:] != shape:
            raise ZooError(
                f"This model takes uint8 tiles of shape (N, {', '.join(map(str, shape))}), cut at "
                f"{tiling.resolutions}, not {tiles.dtype} of shape {tiles.shape}."
            )
        features = self.encoder.encode_tiles(tiles.reshape(-1, side, side, 3))
        return features.reshape(len(tiles), self.preprocessing.dim)

    def write_settings(self, out: Path) -> None:
        """Write beside the results in `out` whatever they depend on that no model's folder has."""

    def readme(self, name: str | None = None) -> str:
        return model_card(self.config, name)

    def stored_weights(self) -> dict[str, torch.Tensor]:
        weights, dtype = self.module.state_dict(), getattr(torch, self.config.weights_dtype)
        return weights | {k: w.to(dtype) for k, w in weights.items() if w.dtype == torch.float32}

    def subfolders(self) -> Mapping[str, Callable[[Path], None]]:
        parts: dict[str, Callable[[Path], None] | None] = {}
        if (wanted := self.config.preprocessing) and is_carried(wanted.plugin):
            parts[ENCODER] = copy_of_encoder(wanted, self._encoder_plugin())
        return {name: write for name, write in parts.items() if write}

    def describe_answers(self) -> str:
        """Sentences on how to read its answers, for the summary of `zoo predict`."""
        return self.config.target.wording().answers

    def describe(self) -> str:
        config = self.config
        takes = "slides" if config.preprocessing else "features only"
        about = f"a {config.aggregator.name} model for {config.in_dim} features. It takes {takes}."
        return f"{about} {config.target.wording().summary}".removesuffix(".")

    def pull(self) -> None:
        if self.config.preprocessing:
            _ = self.encoder
            build("encoder", self._encoder_plugin())  # the cached graph would not serve a GPU

    def encodes_like(self, other: "SlideModel") -> bool:
        """Whether the `other` model's encoder gives any tile the features that this one's does."""
        mine, theirs = self.config.preprocessing, other.config.preprocessing
        if not (mine and theirs) or mine.declared or theirs.declared:
            return False
        is_hashed = bool(mine.encoder.weights_sha256 and theirs.encoder.weights_sha256)
        return (
            (is_hashed or mine.plugin == theirs.plugin)
            and (self.device, self._precision) == (other.device, other._precision)
            and not mine.differences(theirs, ("here", "there"))
        )

    @cached_property
    def encoding_circumstances(self) -> str:
        """What decides a slide's features, and is not in the model's `fingerprint`."""
        code = None
        with suppress(ZooError):  # feature files need no encoder, so it may not be installed
            code = encoder_code(self.preprocessing.plugin)
        return f"{self._precision} {code}"

    def extraction_settings(self) -> tuple[PluginRecord, Tiling, Precision]:
        """The encoder, tiling and precision that make this model's features."""
        made = self.encoder.preprocessing  # which checks that it is the encoder of the training
        return made.plugin, made.tiling, "int8" if made.int8 else self._precision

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
        """The tile encoder. It is built on first use, since feature files need none."""
        check_declaration(self.config)
        wanted, plugin = self.preprocessing, self._encoder_plugin()
        if self._precision != "auto" and (self._precision == "int8") != wanted.int8:
            raise ZooError(
                f"This model was trained on features of {wanted.encoder_name}, and "
                f"{self._precision} would give it other features. Leave out the precision."
            )
        precision = "int8" if wanted.int8 else self._precision
        if self._encoder_weights is not None:
            check_encoder_weights(self.config, Path(self._encoder_weights))
        encoder = TileEncoder(
            plugin, wanted.tiling, self.device, precision, recorded=wanted.encoder
        )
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
        unplaced = [name for name, value in plugin.options.items() if find_placeholder(value)]
        moved = {} if weights is None else dict.fromkeys(unplaced or ["source"], str(weights))
        return plugin.model_copy(update={"options": plugin.options | moved})

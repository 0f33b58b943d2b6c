"""A classifier of tiles or whole images, which can also serve slide models as their encoder."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, cast, overload

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from zoo.contracts.encoder import Encoder, weights_hash
from zoo.contracts.probe import check_probe
from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.contracts.target import Answer, Target
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.settings.schema import Schema
from zoo.inference.members import FoldChoice, choose_for_files, read_fold
from zoo.registry.build import build
from zoo.runs.saliency import Saliency, occlude
from zoo.slides.recognising import are_slides
from zoo.store.card import render_card
from zoo.store.familiarity import familiarity_facts
from zoo.store.folder import CONFIG, WEIGHTS, read_config, read_weights
from zoo.store.local_weights import restore_paths
from zoo.store.model import Model, ModelConfig
from zoo.targets.choice import StoredTarget
from zoo.tiles.card import network_name
from zoo.tiles.data.files import TileFile, Unit, as_picture, as_square, is_zip, list_pictures
from zoo.tiles.module import TileModule
from zoo.tiles.network import TileNetwork, estimates_of

BACKBONE = "backbone"  # the subfolder that holds the encoder, in its own library's format


class TileConfig(ModelConfig):
    family: Literal["tiles"] = "tiles"
    backbone: PluginRecord  # its `source` says where training started
    record: EncoderRecord  # of the trained encoder, or of the first member's
    tile_size: PositiveInt
    mpp: PositiveFloat | None  # None if the scale is not known
    target: StoredTarget
    unit: Unit = "tile"
    framed_by_encoder: bool = False  # whether an encoder that crops pictures in its own way does so
    carries_encoder: bool = True  # if not, the encoder is as `backbone` builds it
    # After a cross-validation: each member's encoder, and the target as each calibrated it.
    member_records: tuple[EncoderRecord, ...] = ()
    member_targets: tuple[StoredTarget, ...] = ()

    @property
    def encoder_records(self) -> tuple[EncoderRecord, ...]:
        """The record of each member's encoder."""
        return self.member_records or (self.record,)

    @property
    def backbone_folders(self) -> list[str]:
        """The subfolder of each member's encoder. Members with the same encoder share one."""
        firsts = map(self.member_records.index, self.member_records)
        return [f"{BACKBONE}-{first}" if first else BACKBONE for first in firsts] or [BACKBONE]

    def fetched(self) -> list[Schema]:
        return [] if self.carries_encoder else [self.backbone]


class Output(NamedTuple):
    """What some members make of one picture."""

    estimate: np.ndarray
    logits: Tensor
    features: np.ndarray  # the first member's, whichever answer


class TileModel(Model):
    """Classifies tiles or whole images. Give its name or folder wherever an encoder is asked for.

    Args:
        config: What the model is, and its card.
        module: Its network or, after cross-validation, a list with one for each fold.
        device: Where it computes. By default CUDA, then MPS, then the CPU.
        folder: Where it was loaded from, or trained into.
    """

    config_class = TileConfig
    config: TileConfig

    def __init__(
        self,
        config: TileConfig,
        module: TileNetwork | nn.ModuleList,
        *,
        device: str | torch.device | None = None,
        folder: Path | None = None,
    ) -> None:
        self.networks = _networks_in(module)
        super().__init__(config, module, device=device, folder=folder)

    @classmethod
    def build(
        cls, config: TileConfig, folder: Path | None = None, **options: str
    ) -> TileNetwork | nn.ModuleList:
        """The networks with untrained heads, and with the encoders in `folder` if it has them."""
        encoders: dict[str, Encoder] = {}
        for name in dict.fromkeys(config.backbone_folders):
            if folder and config.carries_encoder:
                if not (folder / name).is_dir():
                    raise ZooError(f"{folder / name} is missing. Copy the whole folder again.")
                options["source"] = str(folder / name)
            encoders[name] = build("encoder", config.backbone, **options)
        outputs = config.target.num_outputs
        networks = [TileNetwork(encoders[name], outputs) for name in config.backbone_folders]
        return nn.ModuleList(networks) if config.member_records else networks[0]

    @classmethod
    def from_folder(
        cls, folder: Path, *, local_weights: PathLike | None = None, **options: Any
    ) -> Self:
        values = read_config(folder)
        if not values.get("carries_encoder", True):
            given = Path(local_weights).absolute() if local_weights else None
            values = restore_paths(values, folder.resolve().parent, given)
        config = TileConfig.parse(values, folder / CONFIG)
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's generator
            module = cls.build(config, folder)
        networks = _networks_in(module)
        try:
            _heads(networks).load_state_dict(read_weights(folder))
        except RuntimeError as error:
            raise ZooError(f"{folder / WEIGHTS} does not fit its config. Copy it again.") from error
        for network, record, name in zip(
            networks, config.encoder_records, config.backbone_folders, strict=True
        ):
            if network.encoder.record.weights_sha256 == record.weights_sha256:
                continue
            if config.carries_encoder:
                raise ZooError(f"{folder / name} is not the one that was trained. Copy it again.")
            raise ZooError(
                f"The weights of {config.backbone.name} are not those that the head in {folder} "
                "was fitted to. Restore them, or train again."
            )
        model = cls(config, module, folder=folder, **options)
        check_probe(model.module, config.probe, folder, "train again")
        return model

    def __repr__(self) -> str:
        return f"TileModel({self.config.card.name!r}, {self.config.target!r})"

    def first_member(self) -> "TileModel":
        """The model of a cross-validation's first fold. Any other model is its own first member."""
        if not (targets := self.config.member_targets):
            return self
        alone = {"target": targets[0], "member_records": (), "member_targets": ()}
        config = self.config.model_copy(update=alone)
        model = TileModel(config, self.networks[0], device=self.device, folder=self.folder)
        model.run_folds = (0,)
        return model

    def target_of(self, folds: Sequence[int]) -> Target:
        """The target by which the members `folds` decide. One alone has its own calibration."""
        own = self.config.member_targets
        return own[folds[0]] if own and len(folds) == 1 else self.config.target

    def takes_as_slides(self, inputs: Any) -> bool:
        """Whether these files and folders are slides, whose tiles it is to classify."""
        return self.config.unit == "tile" and are_slides(inputs, needs_resolution=False)

    @overload
    def predict(self, tiles: PathLike, **options: Any) -> Answer: ...

    @overload
    def predict(self, tiles: list[Any] | tuple[Any, ...], **options: Any) -> list[Answer]: ...

    @overload  # An array's type does not say whether it is one tile or several.
    def predict(self, tiles: object, **options: Any) -> Any: ...

    def predict(
        self,
        tiles: Any,
        *,
        answer_unfamiliar: bool = False,
        fold: FoldChoice | None = None,
        **options: Any,
    ) -> Any:
        """Answer for one tile or image, or give a list of answers for several.

        A classifier of tiles also takes slides, and gives a `Prediction` for each.

        Args:
            tiles: A picture's file or a uint8 (H, W, 3) array. Or several: a list of those, an
                (N, H, W, 3) array, or a folder or zip, whose pictures are taken in order of name.
                Each is resized to the size that the model was trained on. A type checker takes a
                path for one picture.
            answer_unfamiliar: Give the prediction for an unfamiliar picture too, which is
                otherwise None.
            fold: The member of a cross-validation that answers, as in `zoo.predict`.
            options: For slides: `mpp`, `tile_size` and `top_k` as in `zoo.zero_shot_slides`, and
                those of a slide model's `predict`, such as `slide_mpp`.
        """
        is_path = isinstance(tiles, str | os.PathLike)
        is_list = isinstance(tiles, list | tuple)
        are_paths = is_path or (
            is_list and all(isinstance(one, str | os.PathLike) for one in tiles)
        )
        if options or (are_paths and self.takes_as_slides(tiles)):
            import zoo  # slides are another family's, and only the public functions join two

            scale = {
                key: options.pop(key) for key in options.keys() & {"mpp", "tile_size", "top_k"}
            }
            return zoo.zero_shot_slides(self, **scale).predict(
                tiles, answer_unfamiliar=answer_unfamiliar, fold=fold, **options
            )
        is_one = False
        if is_path and (Path(tiles).is_dir() or is_zip(Path(tiles))):
            tiles = list(list_pictures(Path(tiles), self.config.unit).values())
        elif not is_list and getattr(tiles, "ndim", 0) != 4:
            tiles, is_one = [tiles], True
        if len(self.networks) > 1 or fold is not None:
            pairs = [self.answers([one], self._members_for(one, fold))[0] for one in tiles]
        else:
            pairs = self.answers(tiles)
        answers = [answer if answer_unfamiliar else answer.withheld() for _, answer in pairs]
        return answers[0] if is_one else answers

    def _members_for(self, tile: Any, fold: FoldChoice | None) -> Sequence[int]:
        """By default, the members that held the picture out, if it is one of the run's files."""
        path = tile.path if isinstance(tile, TileFile) and not tile.member else tile
        files = {str(path): Path(path)} if isinstance(path, str | os.PathLike) else {}
        return choose_for_files(self, len(self.networks), files, read_fold(fold)).folds

    def answers(self, tiles: Any, folds: Sequence[int] = ()) -> list[tuple[np.ndarray, Answer]]:
        """The estimate and the answer for each of a sequence of `tiles`. It withholds nothing.

        `folds` are the members that answer, counted from 0. By default, all do.
        """
        answers, target = [], self.target_of(folds)
        for output in self._outputs(tiles, folds):
            unfamiliar, distance = self.judge_familiarity(output.features)
            answer = replace(
                target.answer(output.estimate), unfamiliar=unfamiliar, distance=distance
            )
            answers.append((output.estimate, answer))
        return answers

    def as_module(self) -> TileModule:
        """The model's own answer as a torch module, as `Model.as_module` describes it.

        It takes a list of pictures or a batch (B, H, W, 3) of pixels from 0 to 255, and resizes
        them as `predict` does. Gradients also reach a batch of floats of the model's own size. It
        gives a row for each picture: the probabilities in the order of the target's classes or
        labels, a regression's value, or a survival curve.
        """
        return TileModule(self.networks, self.config.target, self.square).eval()

    def estimates(self, tiles: Any) -> list[np.ndarray]:
        """The target's estimate, such as probabilities, for each of a sequence of `tiles`."""
        return [output.estimate for output in self._outputs(tiles, ())]

    def features(self, tiles: Any, fold: int = 0) -> list[np.ndarray]:
        """The vector that the encoder of the member `fold` gives each of a sequence of `tiles`."""
        return [
            row for batch in self._batches(tiles) for row in self.networks[fold].features(batch)
        ]

    def saliency(self, image: Any, *, fold: FoldChoice | None = None) -> Saliency:
        """Find which parts of a picture count for each output, by hiding each part in turn.

        Args:
            image: A picture's file or a uint8 (H, W, 3) array.
            fold: As in `predict`.
        """
        is_asked = len(self.networks) > 1 or fold is not None
        return self.saliency_of(image, self._members_for(image, fold) if is_asked else ())

    def saliency_of(self, image: Any, folds: Sequence[int]) -> Saliency:
        """The `saliency`, as the members `folds` give it."""
        target, picture = self.target_of(folds), as_picture(image)
        [whole] = self._outputs([picture], folds)
        answer = target.answer(whole.estimate)
        # Of two classes that exclude each other, one's map is only the other's negative.
        is_pair = target.has_classes and len(answer.probabilities) == 2
        names = (
            [answer.shown_name] if is_pair or not answer.probabilities else [*answer.probabilities]
        )

        def chances(output: Output) -> list[float]:
            if probabilities := target.answer(output.estimate).probabilities:
                return [probabilities[name] for name in names]
            evidence = target.evidence(output.logits[None], lambda values: values.softmax(-1))[0]
            return [float(evidence[min(answer.shown_output, len(evidence) - 1)])]

        def log_odds(pictures: list[np.ndarray]) -> np.ndarray:
            found = [chances(output) for output in self._outputs(pictures, folds)]
            return torch.tensor(found, dtype=torch.float64).logit(1e-15).numpy()

        return occlude(picture, log_odds, names, self.config.card.caveat)

    def square(self, picture: Any) -> np.ndarray:
        """A picture's file or array as the network takes it, in uint8 (side, side, 3)."""
        config = self.config
        if config.framed_by_encoder:
            picture = as_picture(picture)
            if (pixels := self.networks[0].encoder.fit_picture(picture)) is not None:
                return pixels
        return as_square(picture, config.tile_size, config.unit)

    def _batches(self, tiles: Any) -> Iterator[np.ndarray]:
        size = self.networks[0].batch_size(self.config.tile_size)
        for start in range(0, len(tiles), size):
            batch = tiles[start : start + size]
            yield np.stack([self.square(tile) for tile in batch])

    def _outputs(self, tiles: Any, folds: Sequence[int]) -> Iterator[Output]:
        first = self.networks[0]
        members = [self.networks[fold] for fold in folds] or self.networks
        for pixels in self._batches(tiles):
            by_encoder = {network.encoder: network for network in (first, *members)}
            features = {encoder: one.features(pixels) for encoder, one in by_encoder.items()}
            logits = [network.logits(features[network.encoder]) for network in members]
            estimates = np.mean([estimates_of(own, self.config.target) for own in logits], axis=0)
            mean = torch.stack(logits).mean(dim=0)
            yield from map(Output, estimates, mean, features[first.encoder])

    def encoder_origin(self) -> PluginRecord:
        """The plugin that builds the encoder as it was before this model's training."""
        stored = self.config.model_dump(mode="json")
        # Loading a carried encoder needs no local weights, so their path has not been looked up.
        values = restore_paths(stored, self.folder.parent, None) if self.folder else stored
        return PluginRecord.model_validate(values["backbone"])

    def copy_of_encoder(self) -> Encoder:
        """The first member's encoder. Training the copy leaves the model unchanged."""
        network = self.networks[0]
        encoder = copy.deepcopy(network.encoder)
        encoder.record = network.record()
        return encoder

    def save(self, folder: PathLike) -> None:
        if self.config.carries_encoder:  # the encoders may have been trained further
            records = tuple(network.record() for network in self.networks)
            members = records if self.config.member_records else ()
            changes = {"record": records[0], "member_records": members}
            self.config = self.config.model_copy(update=changes)
        super().save(folder)

    def _member_hashes(self) -> set[str]:
        """A carried encoder's hash is in the config, which loading checks and `save` renews."""
        if not self.config.carries_encoder:
            return super()._member_hashes()
        members = zip(self.config.encoder_records, self.networks, strict=True)
        return {f"{record.weights_sha256} {weights_hash(one.head)}" for record, one in members}

    def stored_weights(self) -> dict[str, Tensor]:
        return _heads(self.networks).state_dict()

    def subfolders(self) -> Mapping[str, Callable[[Path], None]]:
        if not self.config.carries_encoder:
            return {}
        folders = zip(self.config.backbone_folders, self.networks, strict=True)
        return {name: network.encoder.save for name, network in folders}

    def describe(self) -> str:
        config = self.config
        scale = f" at {config.mpp:g} µm a pixel" if config.mpp else ""
        about = f"a model for {config.unit}s of {config.tile_size} px{scale}"
        classes = config.target.wording().facts.get("Classes")
        return f"{about}, whose classes are, in order: {classes}" if classes else about

    def readme(self, name: str | None = None) -> str:
        config, record = self.config, self.config.record
        scale = f" at {config.mpp:g} µm a pixel" if config.mpp else ""
        resize = f"resized to {record.resize} px" if record.resize else "not resized"
        start = f"{network_name(config.backbone)}, whose licence is {record.license}"
        facts = {
            "Input": f"Tiles of {config.tile_size} px{scale}, {resize}",
            "Network": f"Fine-tuned from {start}",
            "Features": f"{record.dim}, pooling: {record.pooling}",
            "As an encoder": "Give this model's name or folder to --encoder",
            **familiarity_facts(config.familiarity),
            **config.target.wording().facts,
        }
        if config.unit == "image":
            facts["Input"] = f"An image of any shape, fitted into a square of {config.tile_size} px"
            facts["Network"] = f"Trained from {start}"
        if not config.carries_encoder:
            facts["Network"] = f"A linear head on {start}. That encoder is fetched, not stored"
            del facts["As an encoder"]
        usage = (
            f'answer = model.predict("{config.unit}.png")\nprint(answer.prediction, answer.details)'
        )
        return render_card(
            config.card, facts, name, usage, task="image-classification", parts=[config.backbone]
        )


def _networks_in(module: TileNetwork | nn.ModuleList) -> list[TileNetwork]:
    return cast(list[TileNetwork], list(module) if isinstance(module, nn.ModuleList) else [module])


def _heads(networks: Sequence[TileNetwork]) -> nn.Module:
    heads = [network.head for network in networks]
    return nn.ModuleList(heads) if len(heads) > 1 else heads[0]

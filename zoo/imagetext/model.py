"""An image-text model: images and sentences in one space."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from zoo.contracts.encoder import Encoder, weights_hash
from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.core.device import place, send
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.folders.claims import digest
from zoo.core.settings.schema import comma_list, differences
from zoo.images.finding import find_images
from zoo.images.reading import IMAGE_SUFFIXES, ImageLike, read_image
from zoo.imagetext.answering.prompts import Prompts
from zoo.imagetext.answering.zero_shot import ZeroShot
from zoo.imagetext.config import SIDES, ImageTextConfig, Side, model_card
from zoo.imagetext.module import PromptedModule
from zoo.imagetext.network.projections import Heads, Projection
from zoo.imagetext.network.towers import ImageTower, NetworkTower, build_tower
from zoo.imagetext.settings import TextChoice
from zoo.registry.build import build
from zoo.runs.saliency import Saliency, occlude
from zoo.store.model import Model

Images = ImageLike | Iterable[ImageLike]
EmbedTexts = Callable[[list[str]], Tensor]


class ImageTextModel(Model):
    """Embeds images and sentences in one space. Get one from `zoo.load` or `zoo.train`.

    Its methods take images as files, folders, Pillow images or (H, W[, 3]) arrays: one, or a list
    of them. Each tower is loaded when it is first needed.

    Args:
        config: What the model is, and its card.
        heads: The projections and the objective.
        towers: Those that are already in memory, by side.
        device: Where it computes. By default CUDA, then MPS, then the CPU.
        encoder_weights: A folder with copies of the frozen towers, for use offline.
        folder: Where it was loaded from, or trained into.
        precision: Only float32 is supported.
    """

    config_class = ImageTextConfig
    config: ImageTextConfig

    def __init__(
        self,
        config: ImageTextConfig,
        heads: Heads,
        *,
        towers: Mapping[Side, NetworkTower] | None = None,
        device: str | torch.device | None = None,
        encoder_weights: PathLike | None = None,
        folder: Path | None = None,
        precision: str = "auto",
    ) -> None:
        if precision not in ("auto", "float32"):
            raise ZooError("An image-text model predicts in float32. Leave out the precision.")
        super().__init__(config, heads, device=device, folder=folder)
        self.heads, self._encoder_weights = heads, encoder_weights
        self._towers = {
            side: place(net.eval(), self.device) for side, net in (towers or {}).items()
        }

    @classmethod
    def build(cls, config: ImageTextConfig) -> Heads:
        image, text = (Projection(config.towers[side].dim, config.embed_dim) for side in SIDES)
        return Heads(image, text, build("objective", config.objective))

    def __repr__(self) -> str:
        return f"ImageTextModel({self.config.card.name!r})"

    @property
    def space(self) -> str:
        """A fingerprint that two models share if they give every image the same embedding."""
        tower = self.config.towers["image"].model_dump_json(exclude={"choice", "license"})
        return digest(f"{tower} {weights_hash(self.heads.image)}")

    def encode_images(self, images: Images) -> np.ndarray:
        """Embed `images` as (N, embed_dim), each of unit length.

        A folder's images come in order of their paths.
        """
        return self.project(self.tower("image").encode(_listed(images), show=True)).numpy()

    @torch.no_grad()
    def project(self, features: Tensor) -> Tensor:
        """The embeddings, on the CPU, of the image tower's `features`."""
        return self.heads.image(features).cpu()

    @torch.no_grad()
    def encode_texts(self, texts: str | Iterable[str]) -> np.ndarray:
        """Embed `texts` as (N, embed_dim), each of unit length and unaffected by the others."""
        texts = [texts] if isinstance(texts, str) else list(texts)
        if wrong := [text for text in texts if not (isinstance(text, str) and text.strip())]:
            raise ZooError(f"A text must have words in it, and cannot be {wrong[0]!r}.")
        return self.heads.text(self.tower("text").encode(texts, show=True)).cpu().numpy()

    def embed_texts(self, texts: list[str]) -> Tensor:
        """`encode_texts`, as a tensor on the model's device."""
        return send(self.encode_texts(texts), self.device)

    def encode_query(self, query: str | ImageLike) -> np.ndarray:
        """Embed a sentence or one image. A string that ends as an image's name does is a file."""
        if isinstance(query, str) and not query.lower().endswith(IMAGE_SUFFIXES):
            with suppress(OSError, ValueError):  # most sentences cannot be a file's name
                if Path(query).is_file():  # a DICOM file may have no extension
                    return self.encode_query(Path(query))
            return self.encode_texts(query)[0]
        if len(images := _listed(query)) != 1:
            raise ZooError(f"A query is one image, and this holds {len(images)}.")
        return self.encode_images(images)[0]

    def zero_shot(
        self,
        images: Images,
        prompts: Mapping[str, Any] | PathLike | None = None,
        *,
        findings: Sequence[str] | str = (),
        single_label: bool = False,
        answer_unfamiliar: bool = False,
    ) -> ZeroShot:
        """Score images against classes that are described in words; by default, the model's own.

        Args:
            images: One image, a list of them or a folder.
            prompts: `{"effusion": [...], "normal": [...]}` chooses one class for each image, and
                `{"effusion": {"present": [...], "absent": [...]}}` scores each finding on its
                own. A YAML file may hold either.
            findings: Score only these.
            single_label: Make the findings exclude each other.
            answer_unfamiliar: Give the label and the findings of an unfamiliar image too.
        """
        chosen = self.prompts(prompts, findings=findings, single_label=single_label)
        given = _as_list(images)
        items, paths = _listed(given), [one for one in given if isinstance(one, str | os.PathLike)]
        result = self.answer(self.tower("image").encode(items, show=True), chosen)
        if not answer_unfamiliar:
            result = result.withheld()
        files = [item if isinstance(item, Path) else None for item in items]
        return replace(result, files=files, _names_rows=any(Path(one).is_dir() for one in paths))

    predict = zero_shot

    def as_module(
        self,
        prompts: Mapping[str, Any] | PathLike | None = None,
        *,
        findings: Sequence[str] | str = (),
        single_label: bool = False,
    ) -> PromptedModule:
        """The model's own answer as a torch module, as `Model.as_module` describes it.

        It takes a list of images or a batch (B, H, W, 3) of pixels from 0 to 255. Gradients also
        reach a batch of floats that has the image tower's own size. It gives (B, classes), in the
        order of its `classes`: the probability of each that is calibrated, and otherwise its score.
        The prompts are embedded once, so no gradient reaches the text tower.

        Args:
            prompts: As in `zero_shot`.
            findings: As in `zero_shot`.
            single_label: As in `zero_shot`.
        """
        chosen = self.prompts(prompts, findings=findings, single_label=single_label)
        tower, centres = self.tower("image"), chosen.centres(self.embed_texts)
        assert isinstance(tower, ImageTower)
        return PromptedModule(tower, self.heads, chosen, centres, self.config.calibration).eval()

    def search(self, text: Any, images: Images, *, top: int = 10) -> list[Any]:
        """The `images` that are most like a query, best first, each with its cosine.

        Args:
            text: A sentence or an example image. With a list of two or more, the result has a list
                of matches for each.
            images: Images, or a matrix of their embeddings. A match is then the number of a row.
            top: How many to return.
        """
        items: Sequence[Any]
        if _are_embeddings(images):
            embeddings, items = np.asarray(images), range(np.shape(images)[0])  # type: ignore[arg-type]
            if embeddings.shape[1] != self.config.embed_dim:
                raise ZooError(
                    f"Those embeddings are not {self.config.embed_dim} wide, as ours are."
                )
        else:
            embeddings = self.encode_images(items := _listed(images))
        found = []
        for query in _as_list(text):
            likeness = embeddings @ self.encode_query(query)
            order = np.argsort(-likeness, kind="stable")[:top].tolist()
            found.append(
                [(items[at], float(likeness[at])) for at in order if np.isfinite(likeness[at])]
            )
        return found[0] if len(found) == 1 else found

    def saliency(
        self,
        image: ImageLike,
        prompts: Mapping[str, Any] | PathLike | None = None,
        *,
        findings: Sequence[str] | str = (),
        single_label: bool = False,
    ) -> Saliency:
        """Which parts of one `image` count for each finding. The rest is as in `zero_shot`."""
        chosen = self.prompts(prompts, findings=findings, single_label=single_label)

        def log_odds(images: list[np.ndarray]) -> np.ndarray:
            embeddings = self.project(self.tower("image").encode(images))
            return chosen.logits(embeddings, self.embed_texts, self.heads.objective)[0].numpy()

        return occlude(read_image(image), log_odds, chosen.names, self.config.card.caveat)

    def prompts(
        self, given: Any = None, *, findings: Sequence[str] | str = (), single_label: bool = False
    ) -> Prompts:
        """What `zero_shot` would use."""
        vocabulary, calibration = self.config.vocabulary, self.config.calibration
        if given is None and calibration:
            # A finding that it was not calibrated for may still have built-in prompts.
            with suppress(ZooError):
                Prompts.parse(calibration.prompts).only(comma_list(findings), vocabulary)
                given = calibration.prompts
        prompts = Prompts.built_in(vocabulary) if given is None else Prompts.parse(given)
        prompts = prompts.only(comma_list(findings), vocabulary)
        return Prompts.parse(prompts.present if single_label else prompts.written())

    def classify(
        self, embeddings: np.ndarray, prompts: Prompts, embed_texts: EmbedTexts | None = None
    ) -> ZeroShot:
        """`zero_shot`, for images that are already encoded. It cannot tell unfamiliar ones.

        `embed_texts` takes the place of the model's own, so that a caller can keep its results.
        """
        embed_texts = embed_texts or self.embed_texts
        names, calibration = prompts.names, self.config.calibration
        logits = prompts.logits(torch.as_tensor(embeddings), embed_texts, self.heads.objective)
        odds, choices = (part.numpy() for part in logits)
        chances, found, thresholds = None, None, None
        if calibration and calibration.holds_for(prompts):
            chances, thresholds = calibration.apply(names, odds)
            choices, found = chances - thresholds, chances >= thresholds
        labels: list[str | None] | None = None
        if not prompts.absent:
            labels = [names[at] for at in choices.argmax(axis=1)]
        scores = logits[0].sigmoid().numpy()
        written = prompts.written()
        return ZeroShot(names, scores, labels, written, chances, found, thresholds=thresholds)

    def answer(
        self, features: Tensor, prompts: Prompts, embed_texts: EmbedTexts | None = None
    ) -> ZeroShot:
        """`zero_shot`, from the image tower's `features`. It withholds nothing."""
        result = self.classify(self.project(features).numpy(), prompts, embed_texts)
        unfamiliar, distances = self.unfamiliarity(features)
        return replace(result, unfamiliar=unfamiliar, distances=distances)

    def unfamiliarity(self, features: Tensor) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Whether the images with these `features` are unfamiliar, and their distances."""
        if not self.familiarity:
            return None, None
        checks = [self.familiarity.judge(one) for one in features.numpy()]
        unfamiliar = np.array([is_unfamiliar for is_unfamiliar, _ in checks], bool)
        return unfamiliar, np.array([distance for _, distance in checks])

    def tower(self, side: Side) -> NetworkTower:
        """The network of one `side`, "image" or "text", which is loaded on first use."""
        if side not in self._towers:
            self._towers[side] = place(self.load_tower(side), self.device)
        return self._towers[side]

    def load_tower(self, side: Side) -> NetworkTower:
        """A fresh copy, checked against the weights that the projections were trained on."""
        record, name = self.config.towers[side], f"{side}_tower"
        weights = self._weights_of(side)
        if weights and not weights.is_dir():
            raise ZooError(f"{weights} is missing. It must be a folder with the {side} tower.")
        tower = build_tower(record.choice, weights)
        kept = {"weights_sha256", "preprocessing"}
        expected, found = (one.model_dump(include=kept) for one in (record, tower.describe()))
        if changes := differences(expected, found, ("in the model", "now")):
            raise ZooError(
                f"The {side} tower {weights or record.source} is not the one that the model was "
                f"trained with:\n{changes}\nGive that one, as {name}/ in --encoder-weights."
            )
        return tower

    def image_encoder(self) -> tuple[PluginRecord, EncoderRecord]:
        """The plugin whose features `project` takes, and their record."""
        choice, weights = self.tower_choice("image"), self._weights_of("image")
        # A tower that was trained in this process still has the record of its first weights.
        tower = self.load_tower("image") if weights else self.tower("image")
        assert isinstance(choice, PluginRecord) and isinstance(tower, ImageTower)
        return choice, tower.encoder.record

    def tower_choice(self, side: Side) -> PluginRecord | TextChoice:
        """What builds the tower of one `side` with the weights that this model uses."""
        choice = self.config.towers[side].choice
        if not (weights := self._weights_of(side)):
            return choice
        if isinstance(choice, TextChoice):
            return choice.model_copy(update={"name": str(weights)})
        return choice.model_copy(update={"options": choice.options | {"source": str(weights)}})

    def encoder_origin(self) -> PluginRecord:
        """The plugin that builds the image tower as it was before this model's training."""
        choice = self.config.towers["image"].choice
        assert isinstance(choice, PluginRecord)
        return choice

    def copy_of_encoder(self) -> Encoder:
        """The image tower's encoder. Training the copy leaves the model unchanged."""
        tower = self.tower("image")
        assert isinstance(tower, ImageTower)
        return copy.deepcopy(tower.encoder)

    def _weights_of(self, side: Side) -> Path | None:
        holder = self.folder if side in self.config.stored else self._encoder_weights
        return Path(holder, f"{side}_tower") if holder else None

    def readme(self, name: str | None = None) -> str:
        return model_card(self.config, name)

    def save(self, folder: PathLike) -> None:
        for side, tower in self._towers.items():
            record = tower.describe()
            if record.weights_sha256 != self.config.towers[side].weights_sha256:
                # A tower that was trained further can no longer be fetched, so it is stored.
                stored = tuple(one for one in SIDES if one in (side, *self.config.stored))
                changes = {"towers": self.config.towers | {side: record}, "stored": stored}
                self.config = self.config.model_copy(update=changes)
                self._drop_results()
        super().save(folder)
        self.folder = self.folder or Path(folder).resolve()

    def subfolders(self) -> Mapping[str, Callable[[Path], None]]:
        return {f"{side}_tower": self.tower(side).save for side in self.config.stored}

    def pull(self) -> None:
        for side in SIDES:
            self.tower(side)


def _as_list(images: Images) -> list[ImageLike]:
    shape = getattr(images, "shape", None)
    is_one = shape is not None and (len(shape) == 2 or (len(shape) == 3 and shape[2] == 3))
    return [images] if is_one or isinstance(images, str | os.PathLike | Image.Image) else [*images]


def _listed(images: Images) -> list[ImageLike]:
    given = _as_list(images)
    found = (find_images([one]) if isinstance(one, str | os.PathLike) else [one] for one in given)
    return [image for group in found for image in group]


def _are_embeddings(given: Any) -> bool:
    """Whether it is a matrix with rows of unit length, which no picture is. NaN marks a failure."""
    if len(getattr(given, "shape", ())) != 2 or (matrix := np.asarray(given)).dtype.kind != "f":
        return False
    lengths = np.linalg.norm(matrix, axis=1)
    return bool(np.allclose(lengths[np.isfinite(lengths)], 1, atol=1e-2))

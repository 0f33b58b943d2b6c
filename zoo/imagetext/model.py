"""An image-text model: images and sentences in one space."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from zoo.core.device import place
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.schema import comma_list, differences
from zoo.images.finding import find_images
from zoo.images.reading import ImageLike
from zoo.imagetext.config import SIDES, ImageTextConfig, Side, model_card
from zoo.imagetext.network import Heads, Projection
from zoo.imagetext.prompts import Prompts
from zoo.imagetext.towers import NetworkTower, build_tower
from zoo.registry.build import build
from zoo.store.card import ANY_NAME
from zoo.store.model import Model

Images = ImageLike | Iterable[ImageLike]


@dataclass(frozen=True)
class ZeroShot:
    """Scores lie between 0 and 1 and rank images well, but are not calibrated probabilities."""

    classes: list[str]
    scores: np.ndarray  # (N, classes)
    labels: list[str] | None  # the best class of each image, if the classes exclude each other
    prompts: dict[str, Any] = field(repr=False)

    def rows(self) -> list[dict[str, float]]:
        return [dict(zip(self.classes, row, strict=True)) for row in self.scores.tolist()]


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

    @torch.no_grad()
    def encode_images(self, images: Images) -> np.ndarray:
        """Embed `images` as (N, embed_dim), each of unit length.

        A folder's images come in order of their paths.
        """
        features = self.tower("image").encode(_listed(images), show=True)
        return self.heads.image(features).cpu().numpy()

    @torch.no_grad()
    def encode_texts(self, texts: str | Iterable[str]) -> np.ndarray:
        """Embed `texts` as (N, embed_dim), each of unit length and unaffected by the others."""
        texts = [texts] if isinstance(texts, str) else list(texts)
        if wrong := [text for text in texts if not (isinstance(text, str) and text.strip())]:
            raise ZooError(f"A text must have words in it, and cannot be {wrong[0]!r}.")
        return self.heads.text(self.tower("text").encode(texts, show=True)).cpu().numpy()

    def zero_shot(
        self,
        images: Images,
        prompts: Mapping[str, Any] | PathLike | None = None,
        *,
        findings: Sequence[str] | str = (),
        single_label: bool = False,
    ) -> ZeroShot:
        """Score images against classes that are described in words; by default, the built-in ones.

        Args:
            images: One image, a list of them or a folder.
            prompts: `{"effusion": [...], "normal": [...]}` chooses one class for each image, and
                `{"effusion": {"present": [...], "absent": [...]}}` scores each finding on its
                own. A YAML file may hold either.
            findings: Score only these.
            single_label: Make the findings exclude each other.
        """
        chosen = self.prompts(prompts, findings=findings, single_label=single_label)
        return self.classify(self.encode_images(images), chosen)

    predict = zero_shot

    def search(self, text: str, images: Images, *, top: int = 10) -> list[tuple[Any, float]]:
        """The `top` of these `images` by likeness to `text`, best first, each with its cosine."""
        items = _listed(images)
        likeness = self.encode_images(items) @ self.encode_texts(text)[0]
        return [
            (items[at], float(likeness[at])) for at in np.argsort(-likeness, kind="stable")[:top]
        ]

    def prompts(
        self, given: Any = None, *, findings: Sequence[str] | str = (), single_label: bool = False
    ) -> Prompts:
        """What `zero_shot` would use."""
        vocabulary = self.config.vocabulary
        prompts = Prompts.built_in(vocabulary) if given is None else Prompts.parse(given)
        prompts = prompts.only(comma_list(findings), vocabulary)
        return Prompts.parse(prompts.present if single_label else prompts.written())

    def classify(self, embeddings: np.ndarray, prompts: Prompts) -> ZeroShot:
        """`zero_shot`, for images that are already encoded."""

        def embed(texts: list[str]) -> torch.Tensor:
            return torch.from_numpy(self.encode_texts(texts)).to(self.device)

        odds, choices = prompts.logits(torch.as_tensor(embeddings), embed, self.heads.objective)
        labels = None if prompts.absent else [prompts.names[at] for at in choices.argmax(dim=1)]
        return ZeroShot(prompts.names, odds.sigmoid().numpy(), labels, prompts.written())

    def tower(self, side: Side) -> NetworkTower:
        if side not in self._towers:
            self._towers[side] = place(self.load_tower(side), self.device)
        return self._towers[side]

    def load_tower(self, side: Side) -> NetworkTower:
        """A fresh copy, checked against the weights that the projections were trained on."""
        record, name = self.config.towers[side], f"{side}_tower"
        holder = self.folder if side in self.config.stored else self._encoder_weights
        weights = Path(holder, name) if holder else None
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

    def readme(self, name: str = ANY_NAME) -> str:
        return model_card(self.config, name)

    def save(self, folder: PathLike) -> None:
        super().save(folder)
        self.folder = self.folder or Path(folder).resolve()

    def subfolders(self) -> Mapping[str, Callable[[Path], None]]:
        return {f"{side}_tower": self.tower(side).save for side in self.config.stored}

    def pull(self) -> None:
        for side in SIDES:
            self.tower(side)


def _listed(images: Images) -> list[ImageLike]:
    shape = getattr(images, "shape", None)
    is_one = shape is not None and (len(shape) == 2 or (len(shape) == 3 and shape[2] == 3))
    if is_one or isinstance(images, str | os.PathLike | Image.Image):
        images = [images]
    found = (find_images([one]) if isinstance(one, str | os.PathLike) else [one] for one in images)
    return [image for group in found for image in group]

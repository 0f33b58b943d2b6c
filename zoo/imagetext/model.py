"""An image-text model: images and sentences in one space."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image

from zoo.core.device import pick_device
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.core.schema import comma_list, differences
from zoo.images.finding import find_images
from zoo.images.reading import ImageLike
from zoo.imagetext.config import ImageTextConfig, Side, model_card
from zoo.imagetext.network import Heads, Projection
from zoo.imagetext.prompts import Prompts
from zoo.imagetext.towers import NetworkTower, build_tower
from zoo.registry.build import build
from zoo.store.card import ANY_NAME
from zoo.store.folder import CONFIG, WEIGHTS, read_config, read_weights, write_model
from zoo.store.publishing import Publishable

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


class ImageTextModel(Publishable):
    """Get one from `zoo.load` or `zoo.train`. Each tower is loaded when it is first needed.

    Images are files, folders, Pillow images or (H, W[, 3]) arrays: one, or a list of them.
    """

    def __init__(
        self,
        config: ImageTextConfig,
        heads: Heads,
        *,
        towers: Mapping[Side, NetworkTower] | None = None,
        device: str | torch.device | None = None,
        encoder_weights: PathLike | None = None,
        folder: Path | None = None,
    ) -> None:
        self.config: ImageTextConfig = config
        self.folder = folder and folder.resolve()  # where it was loaded from, or trained into
        self.device = pick_device(device)
        self.heads = heads.eval().to(self.device)
        self._towers = {side: x.eval().to(self.device) for side, x in (towers or {}).items()}
        self._encoder_weights = encoder_weights

    @classmethod
    def from_folder(
        cls, folder: Path, *, device: str | None = None, encoder_weights: PathLike | None = None
    ) -> Self:
        config = ImageTextConfig.parse(read_config(folder), folder / CONFIG)
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's generator
            image, text = (
                Projection(config.towers[x].dim, config.embed_dim) for x in ("image", "text")
            )
            heads = Heads(image, text, build("objective", config.objective))
        try:
            heads.load_state_dict(read_weights(folder))
        except RuntimeError as error:
            raise ZooError(f"{folder / WEIGHTS} does not fit its config. Copy it again.") from error
        return cls(config, heads, device=device, encoder_weights=encoder_weights, folder=folder)

    def __repr__(self) -> str:
        return f"ImageTextModel({self.config.card.name!r})"

    @torch.no_grad()
    def encode_images(self, images: Images) -> np.ndarray:
        """(N, embed_dim), each of unit length. A folder's images come in order of their paths."""
        features = self.tower("image").encode(_listed(images), show=True)
        return self.heads.image(features).cpu().numpy()

    @torch.no_grad()
    def encode_texts(self, texts: str | Iterable[str]) -> np.ndarray:
        """(N, embed_dim), each of unit length, and the same in any company."""
        texts = [texts] if isinstance(texts, str) else list(texts)
        if wrong := [each for each in texts if not (isinstance(each, str) and each.strip())]:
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

        `{"effusion": [...], "normal": [...]}` chooses one class for each image.
        `{"effusion": {"present": [...], "absent": [...]}}` scores each finding on its own.
        `findings` keeps some of the classes, and `single_label` makes findings exclude each other.
        """
        chosen = self.prompts(prompts, findings=findings, single_label=single_label)
        return self.classify(self.encode_images(images), chosen)

    def search(self, text: str, images: Images, *, top: int = 10) -> list[tuple[Any, float]]:
        """The images most like a text, best first, each with its cosine."""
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
        labels = None if prompts.absent else [prompts.names[x] for x in choices.argmax(dim=1)]
        return ZeroShot(prompts.names, odds.sigmoid().numpy(), labels, prompts.written())

    def tower(self, side: Side) -> NetworkTower:
        if side not in self._towers:
            self._towers[side] = self.load_tower(side).to(self.device)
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
        expected, found = (x.model_dump(include=kept) for x in (record, tower.describe()))
        if changes := differences(expected, found, ("in the model", "now")):
            raise ZooError(
                f"The {side} tower {weights or record.source} is not the one that the model was "
                f"trained with:\n{changes}\nGive that one, as {name}/ in --encoder-weights."
            )
        return tower

    def readme(self, name: str = ANY_NAME) -> str:
        return model_card(self.config, name)

    def save(self, folder: PathLike) -> None:
        config = self.config
        folders = {f"{side}_tower": self.tower(side).save for side in config.stored}
        write_model(
            Path(folder),
            config.model_dump(mode="json"),
            self.heads.state_dict(),
            self.readme(),
            folders,
        )
        self.folder = self.folder or Path(folder).resolve()


def _listed(images: Images) -> list[ImageLike]:
    shape = getattr(images, "shape", None)
    is_one = shape is not None and (len(shape) == 2 or (len(shape) == 3 and shape[2] == 3))
    if is_one or isinstance(images, str | os.PathLike | Image.Image):
        images = [images]
    found = (find_images([x]) if isinstance(x, str | os.PathLike) else [x] for x in images)
    return [each for some in found for each in some]

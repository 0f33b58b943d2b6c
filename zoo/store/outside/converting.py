"""Another library's model as one of zoo's: finding it, writing its card, and keeping the result."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import torch
from filelock import FileLock

from zoo.contracts.layout import Checkpoint, Classifier
from zoo.contracts.weights.pretrained import read_license
from zoo.core.files import PathLike, atomic_write, make_folder
from zoo.registry.build import is_zoo_folder
from zoo.registry.layouts import layout_of, read_classifier
from zoo.registry.models import HUB, outside_entry
from zoo.registry.outside import library_of
from zoo.store.card import Card
from zoo.store.hub import assets_folder
from zoo.store.model import Model

_CAVEAT = "Its authors' weights, not validated here on your task. Research use only."


@dataclass(frozen=True)
class Imported:
    """All that a family needs to make a model of another library's checkpoint."""

    classifier: Classifier
    card: Card
    origin: object  # what an error calls the checkpoint
    positive: str | None = None

    @classmethod
    def read(
        cls,
        name: PathLike,
        checkpoint: Checkpoint,
        layout: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Self | None:
        """The model `name`, whose files are the `checkpoint`. None if it is in no layout."""
        path = checkpoint.path
        if not layout and (is_zoo_folder(path) or library_of(path)):
            return None
        entry = outside_entry(name)
        notes = entry.outside if entry else None
        if not (plugin := layout_of(checkpoint, layout or (notes.layout if notes else None))):
            return None
        options = {**(notes.options if notes else {}), **(options or {})}
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's generator
            classifier = read_classifier(plugin, checkpoint, options)
        if notes and notes.classes:
            classifier = replace(classifier, classes=notes.classes)
        card = _card(name, path, plugin.name, classifier)
        return cls(classifier, card, name, notes.positive if notes else None)

    def kept(self, make: Callable[[Self], Model]) -> Path:
        """The folder of the model that `make` gives, which is written once beside the Hub's cache.

        With a folder, it can do all that any model can, such as serve as an encoder.
        """
        make_folder(parent := assets_folder("models"))
        folder = parent / self._digest()
        if not folder.exists():
            with FileLock(folder.with_suffix(".lock")):  # workers may load it side by side
                if not folder.exists():
                    with atomic_write(folder) as temporary:
                        make(self).save(temporary)
        return folder

    def _digest(self) -> str:
        about = version("medzoo"), self.card.model_dump_json(), self.positive, self.classifier
        digest = hashlib.sha256(repr(about).encode())
        values = {one.name: getattr(self.classifier, one.name) for one in fields(self.classifier)}
        for name, value in {**values, **self.classifier.weights}.items():
            if isinstance(value, torch.Tensor):
                digest.update(f"{name} {value.shape}".encode())
                digest.update(value.detach().float().numpy().tobytes())
        return digest.hexdigest()[:32]


def _card(name: PathLike, path: Path, layout: str, classifier: Classifier) -> Card:
    limits = [
        *classifier.limits,
        "It has no check of its input, so it also answers for tissue unlike any that it has seen.",
    ]
    if (entry := outside_entry(name)) and entry.outside:
        return Card(
            name=entry.full_name,
            summary=entry.summary,
            caveat=_CAVEAT,
            license=entry.license,
            training=f"Its authors trained it on: {entry.trained_on}." if entry.trained_on else "",
            limits=[*limits, *entry.outside.cautions],
            citations=list(filter(None, [entry.outside.citation])),
            base_models=[entry.source] if entry.source.startswith(HUB) else [],
        )
    is_on_the_hub = str(name).startswith(HUB)
    return Card(
        # A local file's name may tell of a study, and a card may be published.
        name=Path(str(name).partition("@")[0]).name if is_on_the_hub else f"{layout}-imported",
        summary=f"Imported from a checkpoint in the layout {layout}.",
        caveat=_CAVEAT,
        license=read_license(str(path)) if path.is_dir() else "unknown",
        limits=[*limits, "The weights keep their authors' licence."],
        base_models=[str(name)] if is_on_the_hub else [],
    )

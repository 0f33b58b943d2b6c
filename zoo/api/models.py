"""Loading, fetching and publishing models."""

import os
from inspect import signature
from pathlib import Path
from typing import Any

from zoo.api.arguments import call_with_options, known_options
from zoo.api.importing import model_of
from zoo.contracts.layout import Checkpoint
from zoo.core.errors import ZooError, suggest
from zoo.core.files import PathLike
from zoo.core.progress import log
from zoo.core.settings.recipes import packaged_recipes
from zoo.families import family_of_public, find_family, read_draft
from zoo.registry.build import create
from zoo.registry.models import HUB, list_models
from zoo.registry.outside import library_of
from zoo.registry.plugins import list_plugins
from zoo.runs.tuning.search_plan import downloads
from zoo.slides.records import Precision, check_precision
from zoo.store.folder import read_config
from zoo.store.local_weights import lacks_weights
from zoo.store.locate import find_model, is_model
from zoo.store.model import Model
from zoo.store.outside.converting import Imported
from zoo.store.publication import Publication


def load(
    name: PathLike,
    *,
    device: str | None = None,
    encoder_weights: PathLike | None = None,
    precision: Precision = "auto",
) -> Model:
    """Load a model, of any family.

    Args:
        name: `NAME[.tag]` from `zoo.list_models`, a model's or a run's folder, or
            `hf://org/name[@revision]`. A folder or repository may also hold a CLIP or SigLIP model
            for transformers or open_clip, or a model in a layout such as WSInfer's. One that is a
            single file is named by its path, or as `hf://org/name/file[@revision]`.
        device: Where it computes. By default CUDA, then MPS, then the CPU.
        encoder_weights: A folder with a copy of the model's frozen encoder, for use offline. For a
            model with two towers, it holds them as `image_tower/` and `text_tower/`.
        precision: That of a tile encoder, as in `zoo.extract`.

    Examples:
        >>> zoo.load("transmil-camelyon16").predict("tumor_001.tif").label
    """
    check_precision(precision)
    options: dict[str, Any] = {"encoder_weights": encoder_weights}
    if precision != "auto":
        options["precision"] = precision
    folder = find_model(name)
    if imported := Imported.read(name, Checkpoint(folder)):
        folder = imported.kept(model_of)
    elif folder.is_file():
        raise ZooError(f"No layout knows {name}. Make a model of it with `zoo import`.")
    if library_of(folder):
        model = call_with_options(family_of_public().open_public, name, device=device, **options)
    else:
        config = read_config(folder)
        kind, placed = find_family(config.get("family")).model, dict[str, Any]()
        if encoder_weights and lacks_weights(config) and _is_built_from_weights(kind):
            placed["local_weights"] = options.pop("encoder_weights")
        model = kind.from_folder(folder, device=device, **placed, **known_options(kind, options))
    log.warning("%s: %s", model.config.card.name, model.config.card.caveat)
    return model


def _is_built_from_weights(kind: type[Model]) -> bool:
    """Whether such a model needs its local weights as it loads, and not later, as an encoder's."""
    if "encoder_weights" in signature(kind).parameters:
        return False
    return "local_weights" in signature(kind.from_folder).parameters


def as_model(model: PathLike | Model, **options: Any) -> Model:
    """`model` itself or, if it is a name, the model loaded with these `options`."""
    return load(model, **options) if isinstance(model, str | os.PathLike) else model


def pull(name: PathLike) -> None:
    """Fetch pretrained weights into the Hugging Face cache, to work offline.

    Args:
        name: A model, an encoder such as `timm:NAME`, or a recipe. All that it needs is fetched.
    """
    text, encoders = str(name), list_plugins("encoder")
    is_encoder = any(text.partition(":")[0] in (entry.name, entry.full_name) for entry in encoders)
    if is_encoder and not text.startswith(HUB):
        create(text, kind="encoder")
    elif is_model(text):
        load(name, device="cpu").pull()
    elif not (text in packaged_recipes() or Path(text).is_file()):
        known = [*(entry.name for entry in (*list_models(), *encoders)), *packaged_recipes()]  # type: ignore[attr-defined]
        raise ZooError(f"'{name}' is not a model, an encoder or a recipe. {suggest(text, known)}")
    elif needed := downloads(read_draft(name, {})[1]):
        for fetch in needed:
            fetch()
    else:
        log.info("The recipe %s needs no weights.", name)


def publish(
    model: PathLike | Model,
    repo: str,
    *,
    public: bool = False,
    license: str | None = None,
    dry_run: bool = False,
) -> Publication:
    """Upload a model to the Hugging Face Hub, in one commit.

    Args:
        model: A loaded model, or anything that `zoo.load` takes.
        repo: Where on the Hub, as `org/name`.
        public: Let anyone see it.
        license: The weights' terms, such as "cc-by-4.0". By default, the card's.
        dry_run: Send nothing, and need no login. The result shows what would be sent.
    """
    loaded = as_model(model, device="cpu")
    return loaded.push_to_hub(repo, public=public, license=license, dry_run=dry_run)

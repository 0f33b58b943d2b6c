"""Making a model of a checkpoint that was trained with other code."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.abilities import ImportsCheckpoints, able_to
from zoo.api.arguments import call_with_options, given_options, options_set, refuse_options
from zoo.contracts.layout import Checkpoint, SlideClassifier
from zoo.core.errors import ZooError, listing
from zoo.core.files import PathLike
from zoo.families import family_of_checkpoint, family_of_layout
from zoo.registry.plugins import list_plugins
from zoo.store.folder import refuse_model_folder
from zoo.store.locate import find_model, is_model
from zoo.store.model import Model
from zoo.store.outside.converting import Imported


def import_checkpoint(
    checkpoint: PathLike,
    *,
    out: PathLike | None = None,
    classes: Sequence[str] | str | None = None,
    positive: str | None = None,
    layout: str | None = None,
    aggregator: str | None = None,
    options: Mapping[str, Any] | None = None,
    features_from: str | None = None,
    encoder_options: Mapping[str, Any] | None = None,
    mpp: float | None = None,
    tile_size: int | None = None,
    license: str = "unknown",
) -> Model:
    """Turn an author's checkpoint into a model. No code in the file is run.

    Args:
        checkpoint: The file. A model in a layout, such as WSInfer's, may also be a folder, a name
            from `zoo.list_models`, or `hf://org/name[/file][@revision]`.
        out: A folder to save the model in.
        classes: The names of its outputs, in the order of its training labels.
        positive: Which of two `classes` is the positive one.
        layout: The plugin that reads it. By default, it is recognised.
        aggregator: The method of a bare slide model. By default, it is recognised from the keys.
        options: The options of the layout or, for a bare slide model, those of the method that its
            weights cannot tell. For MedCLIP, `image_tower` and `text_tower` say where the towers'
            configs and the tokenizer come from.
        features_from: The encoder of the features that it was trained on, so that it takes slides.
        encoder_options: The options of that encoder.
        mpp: The microns per pixel of its tiles.
        tile_size: Their side in pixels.
        license: The weights' terms, for the card.
    """
    if out is not None:
        refuse_model_folder(Path(out))
    if layout and aggregator:
        raise ZooError("--layout finds the aggregator itself. Leave out --aggregator.")
    path = find_model(checkpoint) if is_model(str(checkpoint)) else Path(checkpoint)
    if not path.exists():
        raise ZooError(f"{path} does not exist.")
    stated = given_options(classes=classes, mpp=mpp, tile_size=tile_size)
    encoder = options_set({"features_from": features_from, "encoder_options": encoder_options})
    files = Checkpoint(path)
    if not aggregator and (imported := Imported.read(checkpoint, files, layout, options)):
        model = model_of(_as_stated(imported, stated, encoder, positive, license))
    elif path.is_dir():
        layouts = listing(entry.name for entry in list_plugins("layout"))
        raise ZooError(
            f"{checkpoint} is in none of the layouts ({layouts}). Give its file of weights or, if "
            "it is a model that zoo loads as it is, use it without importing it."
        )
    else:
        weights = files.weights()
        family = able_to(family_of_checkpoint(weights), ImportsCheckpoints, "import")
        own = {"positive": positive, "aggregator": aggregator, "options": options}
        model = call_with_options(
            family.import_checkpoint, path, weights, license=license, **own, **stated, **encoder
        )
    if out is not None:
        model.save(out)
    return model


def model_of(imported: Imported) -> Model:
    """The model of what a layout has found."""
    return family_of_layout(imported.classifier).from_layout(imported)


def _as_stated(
    imported: Imported,
    stated: dict[str, Any],
    encoder: dict[str, Any],
    positive: str | None,
    license: str,
) -> Imported:
    """What the user states takes the place of what the layout found."""
    found, card = imported.classifier, imported.card
    if not isinstance(found, SlideClassifier):
        refuse_options(encoder)
    if "features_from" in encoder:
        stated = stated | {"encoder": encoder["features_from"], "encoder_options": {}}
    if "encoder_options" in encoder:
        stated = stated | {"encoder_options": encoder["encoder_options"]}
    if license != "unknown":
        card = card.model_copy(update={"license": license})
    positive = positive or (None if "classes" in stated else imported.positive)
    return replace(imported, classifier=replace(found, **stated), card=card, positive=positive)

"""Masks as a layer over the photograph: a segmenter's own, or one beside its reference."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from zoo.core.errors import ZooError
from zoo.core.files import read_json
from zoo.masks.reading.class_maps import class_labels, class_picture, stored_classes
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.segmenter_folder import CLASS_PROBABILITIES, MASKS, PROBABILITIES
from zoo.masks.scoring.scorer import Scorer, ScoreSettings
from zoo.viewer.answers import Answers
from zoo.viewer.pictures import WholePicture
from zoo.viewer.scene import Scene
from zoo.viewer.scenes import image_at, image_scene, noted

_GREEN = "#00e070"
_KEY = {"In both": "#ffffff", "Missed": "#3c78ff", "Extra": _GREEN}


def scored_mask_scene(answers: Answers, name: str, photograph: Path | None) -> Scene:
    """Make the scene of the scored case `name`. A volume is seen along its shortest axis."""
    scene = Scene(is_dark=True, key=_KEY)
    with noted(scene):
        said, real = _masks(answers, name)
        both, missed, extra = said & real, real & ~said, said & ~real
        none = np.zeros_like(real)
        views = {
            "Agreement": _painted(both, missed, extra),
            "Prediction": _painted(both, none, extra),
            "Reference": _painted(both, missed, none),
        }
        _lay_over(scene, views, photograph)
    return scene


def segmenter_scene(answers: Answers, name: str, photograph: Path | None) -> Scene:
    """Make the scene of a segmenter's answer for `name`. A withheld one has no mask."""
    mask, chances = (answers.folder / kind / f"{name}.png" for kind in (MASKS, PROBABILITIES))
    if not (photograph and photograph.exists()):
        scene = image_scene(answers, name, answers.record.files.get(name))
        if scene.picture:
            scene.messages.append(
                "The photograph is not at hand, so this is the saved overlay. Start `zoo view` "
                "with --images FOLDER to switch and fade the mask."
            )
        return scene
    scene, views = Scene(is_dark=True), {}
    scene.is_heat_withheld = not answers.rows[name].is_answered
    with noted(scene):
        if mask.is_file():
            views["Mask"], scene.key = _mask_view(mask)
        maps = {"Probability": (chances, _GREEN)}
        for folder in sorted((answers.folder / CLASS_PROBABILITIES).glob("[!.]*")):
            colour = scene.key.get(folder.name, _GREEN)
            maps[f"Probability of {folder.name}"] = folder / f"{name}.png", colour
        for title, (file, colour) in maps.items():
            if file.is_file():
                values = read_raster(file, "prediction").values
                views[title] = _tinted(values / np.iinfo(values.dtype).max, colour)
                scene.heat_names[title] = "Probability"
    with noted(scene):
        _lay_over(scene, views, photograph)
    return scene


def _lay_over(scene: Scene, views: Mapping[str, WholePicture], photograph: Path | None) -> None:
    """The ground is black if there is no `photograph`, or if it cannot be used."""
    if views:
        scene.set_picture(WholePicture(Image.new("RGB", next(iter(views.values())).image.size)))
        scene.classes, scene.heat_name = list(views), "Mask"
        scene.layers["heat"] = lambda x, y, extent, size, view: views[view].read(x, y, extent, size)
    if photograph:
        if (picture := image_at(photograph)).bounds != (scene.bounds or picture.bounds):
            raise ZooError(f"{photograph} is not of the size of its mask, so it is not shown.")
        scene.set_picture(picture)


def _mask_view(file: Path) -> tuple[WholePicture, dict[str, str]]:
    """A saved mask and, if it has several classes, the colour of each."""
    raster = read_raster(file, "prediction")
    if not (classes := stored_classes(file)):
        return _tinted(raster.values > 0, _GREEN), {}
    labels = class_labels(raster, classes)
    image = class_picture(labels, classes).convert("RGB")
    image.putalpha(Image.fromarray(labels > 0).convert("L"))
    return WholePicture(image), {one.name: one.colour for one in classes}


def _tinted(shares: np.ndarray, colour: str) -> WholePicture:
    image = Image.new("RGB", shares.shape[::-1], colour)
    image.putalpha(Image.fromarray((255 * shares).astype(np.uint8)))
    return WholePicture(image)


def _masks(answers: Answers, name: str) -> list[np.ndarray]:
    """The prediction and the reference, read as they were for their scores."""
    stored = read_json(answers.folder / "summary.json")["settings"]
    settings = {key: stored[key] for key in ScoreSettings.model_fields if key in stored}
    cells = answers.rows[name].cells
    scorer = Scorer(ScoreSettings.parse(settings | {"metrics": "pixel"}, answers.folder))
    pair, _ = scorer.read(cells["prediction"], cells["reference"])
    masks = [pair.prediction.pixels, pair.reference.pixels]
    flattened = (int(np.argmin(masks[0].shape)),) if pair.ndim > 2 else ()
    return [np.asarray(mask.any(axis=flattened)) for mask in masks]


def _painted(*parts: np.ndarray) -> WholePicture:
    pixels = np.zeros((*parts[0].shape, 4), np.uint8)
    for part, colour in zip(parts, _KEY.values(), strict=True):
        pixels[part] = ImageColor.getcolor(colour, "RGBA")
    return WholePicture(Image.fromarray(pixels))

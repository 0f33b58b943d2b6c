"""Putting together the scene of a slide or an image, from whatever of it is at hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.images.reading import read_image
from zoo.migrations.missing_records import tile_scores_in_geojson
from zoo.slides.annotations.folder import AnnotationFolder
from zoo.slides.annotations.reading import Drawing, read_annotations
from zoo.slides.reading.resolution import known_mpp
from zoo.slides.tile_scores import TileScores, image_id
from zoo.viewer.answers import Answers
from zoo.viewer.colours import ClassColours
from zoo.viewer.pictures import SlidePicture, WholePicture
from zoo.viewer.scene import Scene
from zoo.viewer.score_layers import ScoreLayers


@contextmanager
def noted(scene: Scene) -> Iterator[None]:
    """A fault in one part of a `scene` becomes a message in it, and the other parts still show."""
    try:
        yield
    except ZooError as error:
        scene.messages.append(str(error))


def slide_scene(
    answers: Answers,
    name: str,
    path: Path | None,
    annotations: AnnotationFolder | None,
    colours: ClassColours,
    slide_mpp: float | None,
) -> Scene:
    """Make the scene of the slide `name`, whose file is at `path`."""
    scene, slide = Scene(), None
    with noted(scene):
        scene.set_picture(picture := SlidePicture(_at_hand(path, "slide", "the tissue")))
        slide, scene.mpp = picture.slide, known_mpp(picture.slide, slide_mpp)
        scene.magnification = slide.magnification
    with noted(scene):
        tiles = TileScores.load(answers.folder, name) or _from_geojson(answers.folder, name, scene)
        if not tiles or tiles.coords is None:
            cause = "Its tiles have no coordinates" if tiles else "No tile scores are kept for it"
            raise ZooError(f"{cause}, so there is no heatmap.")
        tiles = tiles.placed_on(slide, slide_mpp) if slide else tiles
        scene.mpp = tiles.mpp or scene.mpp  # a table may have overridden the file's
        scene.set_scores(ScoreLayers(tiles), outlines=True)
        if not answers.rows[name].is_answered:  # regions are part of an answer
            scene.layers.pop("regions", None)
    with noted(scene):
        if annotations and (file := annotations.file_of(name, path)):
            drawing = Drawing()
            if slide:
                drawing = read_annotations(file, slide.bounds, slide.dimensions)
            elif scene.scores and not scene.scores.tiles.in_microns:
                drawing = read_annotations(file, scene.scores.tiles.bounds)
            scene.annotations = drawing.everything
            scene.colours = colours.of({one.name for one in scene.annotations}, drawing.colours)
    return scene


def image_scene(answers: Answers, name: str, path: Path | None) -> Scene:
    """Make the scene of the image `name`, whose file is at `path`."""
    scene = Scene(is_dark=True)
    with noted(scene):
        scene.set_picture(image_at(path))
        if tiles := TileScores.load(answers.folder, image_id(name)):
            scene.set_scores(ScoreLayers(tiles), outlines=False)
    return scene


def image_at(path: Path | None) -> WholePicture:
    return WholePicture(read_image(_at_hand(path, "image", "it")))


def _at_hand(path: Path | None, unit: str, shown: str) -> Path:
    """The `path` of a slide or image, or an error that says how to see what would be `shown`."""
    if not (path and path.exists()):
        cause = f"{path} does not exist" if path else f"The {unit} is not at hand"
        raise ZooError(f"{cause}. Start `zoo view` with --{unit}s FOLDER to see {shown}.")
    return path


def _from_geojson(folder: Path, name: str, scene: Scene) -> TileScores | None:
    if not (values := tile_scores_in_geojson(folder, name)):
        return None
    return TileScores(**values | {"coords": values["coords"] + (scene.bounds or (0, 0))[:2]})

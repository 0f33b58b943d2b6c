"""What one `zoo view` serves. A request names a case by its id, and never names a file."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo.core.folders.claims import digest
from zoo.core.folders.fingerprints import file_stamp
from zoo.core.folders.view_record import VIEW_RECORD
from zoo.masks.reading.segmenter_folder import is_segmenter_folder
from zoo.slides.reading.resolution import check_mpp
from zoo.viewer.answers import find_answers
from zoo.viewer.colours import ClassColours
from zoo.viewer.inputs import Inputs
from zoo.viewer.mask_scene import scored_mask_scene, segmenter_scene
from zoo.viewer.overwritten import is_overwritten
from zoo.viewer.review import Review
from zoo.viewer.scene import Scene
from zoo.viewer.scenes import image_scene, slide_scene

_OPEN_SCENES = 4  # each may hold an open slide, with its cache of decoded tiles
_FOLLOWED = ("predictions.csv", "scores.csv", VIEW_RECORD)


class Cohort:
    """The answers in some folders, with their slides or images and a review for each model.

    Args:
        folders: Results folders or runs.
        inputs: A folder or table of the slides or images, in place of those that are recorded.
        annotations: Likewise, a folder of annotations.
        slide_mpp: The resolution of slides that state none.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        inputs: Path | None = None,
        annotations: Path | None = None,
        slide_mpp: float | None = None,
    ) -> None:
        check_mpp(slide_mpp, "--slide-mpp")
        self._folders, self._given, self._slide_mpp = folders, (inputs, annotations), slide_mpp
        self._opening, self._colours = threading.Lock(), ClassColours()
        self._read()
        self.edition = self._edition_on_disk()

    def follow(self) -> None:
        """Read the answers again if a command has changed them."""
        if (edition := self._edition_on_disk()) != self.edition:
            with self._opening:
                self._read()
            self.edition = edition  # from before the reading, so that a change during it counts

    def describe(self) -> dict[str, Any]:
        return {
            "id": digest(str([folder.resolve() for folder in self._folders])),
            "edition": self.edition,
            "kind": self.kind,
            "models": [one.describe() for one in self.models],
        }

    def listing(self, model: int, finding: str = "") -> list[dict[str, Any]]:
        return [row.listed(finding) for row in self.models[model].rows.values()]

    def scene(self, model: int, name: str, *, retry: bool = False) -> Scene:
        """The scene of the case `name`, with the answers of the `model` at this position.

        With `retry`, a scene in which something was missing or damaged is made anew.
        """
        with self._opening:  # a page asks for many squares at once, and the slide opens once
            scene = self._scenes.pop((model, name), None)
            if scene is None or (retry and (scene.has_faults or self.overwritten(model, name))):
                scene = self._open(model, name)
                if message := self.overwritten(model, name):
                    scene.messages.insert(0, message)
                    scene.is_overwritten = True
            self._scenes[model, name] = scene
            if len(self._scenes) > _OPEN_SCENES:
                del self._scenes[next(iter(self._scenes))]
            return scene

    def overwritten(self, model: int, name: str) -> str:
        """A message if the file of the case `name` has changed since it was answered, or ""."""
        answers = self.models[model]
        if self.kind == "masks" or name not in answers.rows:
            return ""
        find = self._inputs.photograph if is_segmenter_folder(answers.folder) else self._inputs.file
        if not is_overwritten(answers, name, file := find(answers, name)):
            return ""
        return (
            f"{file} has changed since it was answered. The answer and any verdict are about the "
            "earlier file. Answer it again before you give a verdict."
        )

    def _read(self) -> None:
        models = find_answers(self._folders)
        self._inputs = Inputs(models, *self._given)
        self.models, self.kind = models, models[0].kind
        self.reviews = [Review(one, models) for one in models]
        self._scenes: dict[tuple[int, str], Scene] = {}  # the least recently used comes first

    def _edition_on_disk(self) -> str:
        stamps = [file_stamp(one.folder / name) for one in self.models for name in _FOLLOWED]
        return digest(str(stamps))

    def _open(self, model: int, name: str) -> Scene:
        answers = self.models[model]
        if name not in answers.rows:
            return Scene(messages=[f"{answers.name} has no answer for {name}."])
        if self.kind == "masks":
            return scored_mask_scene(answers, name, self._inputs.photograph(answers, name))
        if is_segmenter_folder(answers.folder):
            return segmenter_scene(answers, name, self._inputs.photograph(answers, name))
        path = self._inputs.file(answers, name)
        if self.kind == "images":
            return image_scene(answers, name, path)
        mpp = self._slide_mpp or answers.record.slide_mpp
        annotations = self._inputs.annotations(answers, name)
        return slide_scene(answers, name, path, annotations, self._colours, mpp)

"""The photographs on which the vessel model is tested, and a model's saved answers for them."""

import shutil
from pathlib import Path
from typing import NamedTuple

import zoo
from zoo.masks.reading.pairing import find_masks, pair_names


class Collection(NamedTuple):
    title: str
    photographs: list[Path]
    observers: list[Path]  # a folder of tracings for each, the reference first
    groups: str  # finds a photograph's patient

    def answers(self, model: zoo.Model, work: Path) -> Path:
        """The folder with the `model`'s masks. A second call finds them there."""
        out = work / "answers" / model.config.card.name / self.title
        zoo.predict(model, self.photographs, answer_unfamiliar=True, out=out)
        return out

    def tracings(self, observer: Path) -> dict[Path, Path]:
        """That `observer`'s tracing of each photograph."""
        everyone = {file: file.stem for file in self.photographs[0].parent.iterdir()}
        pairs = pair_names(find_masks(observer), everyone, (observer, self.title)).pairs
        return {file: pairs[file] for file in self.photographs}

    def copy_tracings(self, observer: Path, folder: Path) -> None:
        """Put that `observer`'s tracings of these photographs, and of no others, into `folder`."""
        folder.mkdir(parents=True, exist_ok=True)
        for file in self.tracings(observer).values():
            shutil.copyfile(file, folder / file.name)


def collections(retina: Path) -> list[Collection]:
    """CHASE_DB1's children 11 to 14, STARE and HRF."""
    chase, stare, hrf = (retina / name for name in ("chase", "stare", "hrf"))
    held_out = sorted(chase.glob("images/Image_1[1-4]*"))
    return [
        Collection("CHASE_DB1", held_out, [chase / "first", chase / "second"], r"\d+"),
        Collection("STARE", sorted(stare.glob("images/*")), [stare / "ah", stare / "vk"], "none"),
        Collection("HRF", sorted(hrf.glob("images/*")), [hrf / "vessels"], "none"),
    ]

"""A slide's tile scores with their places, and the file that keeps them. No torch."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import ConfigDict

from zoo.core.errors import ZooError, first_line, suggest
from zoo.core.files import atomic_write
from zoo.core.folders.claims import digest
from zoo.core.folders.view_record import TILE_SCORES
from zoo.core.settings.schema import Schema
from zoo.migrations.results import TILE_SCORES_FILE
from zoo.render.scales import TileHeat, attention_heat, evidence_heat, saliency_heat
from zoo.slides.reading.resolution import known_mpp
from zoo.slides.reading.slide import Slide
from zoo.slides.sources import bare_id


class TileScores(Schema):
    """Everything that a map of one slide needs, but for the slide's pixels.

    Attributes:
        scores: Each tile's score as (N,), for each class that has its own.
        shown: The class that a heatmap shows by default.
        kind: What the scores are.
        coords: Each tile's top-left corner in level-0 pixels, as (N, 2).
        extent: A tile's side in level-0 pixels.
        in_microns: Whether those two are in microns instead.
        mpp: The microns in one unit of `coords`.
        bounds: The x, y, width and height of the slide's scanned area.
        is_local: Whether evidence is lowered where a tile's neighbours disagree.
        is_probability: Whether evidence is the probability of a class.
        caveat: The warning of the model that gave them.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    scores: dict[str, np.ndarray]
    shown: str
    kind: Literal["attention", "evidence", "saliency"]
    coords: np.ndarray | None = None
    extent: float | None = None
    in_microns: bool = False
    mpp: float | None = None
    bounds: tuple[int, int, int, int] | None = None
    is_local: bool = False
    is_probability: bool = True
    caveat: str = ""

    def heat(self, name: str | None = None) -> TileHeat:
        """The scores of the class `name`, on the heatmap's scale."""
        if (name := name or self.shown) not in self.scores:
            raise ZooError(f"There are no tile scores for '{name}'. {suggest(name, self.scores)}")
        if self.kind == "attention":
            return attention_heat(self.scores[name])
        if self.kind == "saliency":
            return saliency_heat(self.scores[name], name)
        return evidence_heat(self.scores[name], name, self.is_local, self.is_probability)

    def squares(self) -> tuple[np.ndarray, float]:
        """The tiles' corners and their side."""
        if self.coords is None or self.extent is None:
            raise ZooError(
                "The tiles have no coordinates, so there is no map to make. Predict from the slide "
                "or an HDF5 file, or pass coords=."
            )
        return self.coords.astype(np.float64), self.extent

    def placed_on(self, slide: Slide, slide_mpp: float | None) -> Self:
        """Place the tiles in the pixels of `slide`, if they can be its tiles.

        `slide_mpp` is the resolution for a slide that states none.
        """
        (corners, extent), mpp = self.squares(), self.mpp
        if self.in_microns or not self.bounds:
            mpp = known_mpp(slide, slide_mpp) or (None if self.in_microns else mpp)
        if self.in_microns:
            if not mpp:
                raise ZooError(
                    f"{slide.path} states no resolution. Give it in a table of slides, under "
                    "`mpp`, or as in `zoo view --slide-mpp`."
                )
            corners, extent = corners / mpp, extent / mpp
        is_inside = corners.min() > -extent and (corners.max(axis=0) < slide.dimensions).all()
        if not is_inside or self.bounds not in (None, slide.bounds):
            width, height = slide.bounds[2:]
            raise ZooError(
                f"These tiles were not cut from {slide.path}, which is {width} x {height} pixels. "
                "Check that it is the same scan."
            )
        placed = {"coords": corners, "extent": extent, "in_microns": False}
        return self.model_copy(update=placed | {"mpp": mpp, "bounds": slide.bounds})

    def save(self, folder: Path, slide_id: str) -> None:
        """Write the file of `slide_id` in the results `folder`."""
        about = self.model_dump(mode="json", exclude={"scores", "coords"})
        about |= {"format_version": TILE_SCORES_FILE.version, "classes": list(self.scores)}
        arrays = {"scores": np.stack(list(self.scores.values()), axis=1).astype(np.float32)}
        if self.coords is not None:
            arrays["coords"] = self.coords
        with atomic_write(scores_file(folder, slide_id)) as path, path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, zoo=json.dumps(about), **arrays)

    @classmethod
    def load(cls, folder: Path, slide_id: str) -> Self | None:
        """Read the tile scores of `slide_id` in the results `folder`, if it has any."""
        if not (path := scores_file(folder, slide_id)).is_file():
            return None
        try:
            with np.load(path) as file:
                about = json.loads(file["zoo"].item())
                about = TILE_SCORES_FILE.upgrade(about, path)
                del about["format_version"]
                scores = dict(zip(about.pop("classes"), file["scores"].T, strict=True))
                return cls.parse(about | {"scores": scores, "coords": file.get("coords")}, path)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ZooError(
                f"{path} is damaged ({first_line(error)}). The command that made it writes it anew."
            ) from error


def scores_file(folder: Path, slide_id: str) -> Path:
    return folder / TILE_SCORES / f"{bare_id(slide_id)}.npz"


def image_id(path: str) -> str:
    """What names the files of results for an image. Its folder counts, as names often repeat."""
    return f"{Path(path).stem[:80]}-{digest(path)[:8]}"

"""A model's answer for one slide, and its pictures."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from shapely.affinity import translate

from zoo.contracts.target import Answer
from zoo.core.errors import ZooError
from zoo.core.files import PathLike
from zoo.mil.answering.regions import REGION_SCORE, Region, find_regions
from zoo.mil.config import SlideConfig
from zoo.mil.slide_profile import is_unusable
from zoo.render.drawing import DPI, save_and_clear
from zoo.render.geojson import save_tiles
from zoo.render.heatmap import draw_heatmap
from zoo.slides.reading.slide import Overview
from zoo.slides.records import Geometry, SlideQuality
from zoo.slides.tile_scores import TileScores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLANK_SIDE = 1200  # pixels of the backdrop that stands in for a slide
_NOTED_SHARE = 0.05  # of the tiles; an ordinary slide has a few that are unknown
_MEASURED = ("tiles", "area_mm2", "diameter_mm", "score")  # of a region, in GeoJSON


@dataclass(frozen=True)
class SlideView:
    """The pixels that a heatmap needs, kept so that the slide itself can be closed."""

    overview: Overview
    top_tiles: dict[str, dict[int, np.ndarray]]  # for each class, by their positions
    bounds: tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Prediction:
    """A slide model's answer for one slide.

    Attributes:
        slide_id: The file's name without its extension, or the id that a table gave it.
        label: The prediction. It is None for an unfamiliar slide, unless it was asked for,
            and for a slide that `is_only_mapped`.
        probabilities: Probabilities by name, if the model's target has any.
        scores: Each tile's attention, or its evidence for `score_class`, as (N,).
        coords: Each tile's top-left corner in level-0 pixels, as (N, 2).
        tile_extent: A tile's side in level-0 pixels.
        in_microns: Whether those two are in microns instead, as in STAMP's feature files when no
            `slide_mpp` is given.
        embedding: The slide as one vector.
        score_kind: Whether the `scores` are "attention" or "evidence".
        caveat: The model's one-line warning.
        estimate: The model's output, from which its target made the `answer`.
        unfamiliar: Whether the slide is unlike those that the model was trained on, so that the
            answer should not be trusted. None for a model that stores no check of its input.
            Slides that were pooled are all unfamiliar if one is.
        distance: How far it lies from them, where a typical one lies near 1.
        seen_in_training: Whether a member that answered was trained or validated on this slide's
            patient, as far as the model's run records it.
        class_scores: The same as `scores` for every class, if the model has a score for each.
        outlined: For a classifier of tiles, the classes whose regions are listed and exported.
        quality: The slide's `tissue_mm2`, `blurred_share` and `marked_share`. None for features
            whose file does not record them. A slide that is mostly unusable is `unfamiliar`.
        unknown_tiles: How many tiles were left out of the answer, as unlike any training tile.
        is_only_mapped: Whether it has scores and regions but no label, as from a classifier of
            tiles that looks for a finding, or that stores no check of its input.
    """

    slide_id: str
    label: Any
    probabilities: dict[str, float]
    scores: np.ndarray = field(repr=False)
    coords: np.ndarray | None = field(repr=False)
    tile_extent: float | None = field(repr=False)
    in_microns: bool = field(repr=False)
    embedding: np.ndarray = field(repr=False)
    score_kind: Literal["attention", "evidence"] = field(repr=False)
    score_class: str = field(repr=False)
    caveat: str = field(repr=False)
    estimate: np.ndarray = field(repr=False)
    answer: Answer = field(repr=False)
    _geometry: Geometry | None = field(repr=False)
    _view: SlideView | None = field(default=None, repr=False)
    unfamiliar: bool | None = None
    distance: float | None = field(default=None, repr=False)
    _config: SlideConfig | None = field(default=None, repr=False)
    seen_in_training: bool = field(default=False, repr=False)
    class_scores: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    outlined: Sequence[str] = field(default=(), repr=False)
    quality: SlideQuality | None = field(default=None, repr=False)
    unknown_tiles: int = field(default=0, repr=False)
    is_only_mapped: bool = field(default=False, repr=False)

    @property
    def is_unusable(self) -> bool:
        """Whether most of this slide's tissue is blurred or under ink."""
        return is_unusable(self.quality, self._config.training_slides if self._config else None)

    @property
    def quality_note(self) -> str:
        """Sentences on the tissue that is blurred, under ink or unknown. Empty if it is little."""
        unknown = ""
        if not self.unfamiliar and self.unknown_tiles >= _NOTED_SHARE * len(self.scores) > 0:
            unknown = (
                f"{self.unknown_tiles:,} of its {len(self.scores):,} tiles are unlike any training "
                "tile, and were left out of the answer."
            )
        return f"{self._faults_note} {unknown}".strip()

    @property
    def _faults_note(self) -> str:
        if not (self.quality and self.quality.faults):
            return ""
        if self.is_unusable:
            return f"Mostly unusable, as its tissue is {self.quality.faults}. Scan it again."
        return f"Its tissue is {self.quality.faults}, where a finding may be missed."

    def withheld(self) -> Self:
        """This prediction, without its label and regions if the slide is `unfamiliar`."""
        if not self.unfamiliar:
            return self
        return replace(self, label=None, answer=self.answer.withheld(), is_only_mapped=False)

    @property
    def _is_withheld(self) -> bool:
        return bool(self.unfamiliar) and self.label is None and not self.is_only_mapped

    @property
    def details(self) -> dict[str, Any]:
        """The columns that the model's target adds to predictions.csv."""
        return dict(self.answer.details)

    @property
    def risk(self) -> float | None:
        """For a survival model, a number from 0 to 1 that is higher for an earlier event."""
        return self.answer.risk

    @property
    def survival(self) -> dict[float, float]:
        """For a survival model, the chance of having had no event by each of its times."""
        return dict(self.answer.survival)

    @cached_property
    def regions(self) -> list[Region]:
        """The connected regions of evidence for `score_class`, the largest first.

        The list is empty without coordinates, and for attention, which need not mark disease.
        It is also empty if the label is withheld, since a region is a finding too.
        """
        return self._regions_in(self.scores)

    @cached_property
    def class_regions(self) -> dict[str, list[Region]]:
        """The `regions` of each class that is `outlined` or, if none is, of `score_class`."""
        return {
            name: self.regions
            if name == self.score_class
            else self._regions_in(self.class_scores[name])
            for name in self.outlined or [self.score_class]
        }

    @property
    def areas(self) -> dict[str, float]:
        """For a classifier of tiles, the area of each class in mm². It is empty without a scale.

        A tile counts for its likeliest class or, of findings that may go together, for each whose
        probability is at least 0.5.
        """
        if not (self.outlined and self._config and self._tile_mm2()):
            return {}
        scores = np.stack(list(self.class_scores.values()), axis=1)
        if self._config.target.has_classes:
            tiles = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1])
        else:
            tiles = (scores >= REGION_SCORE).sum(axis=0)
        return dict(zip(self.class_scores, (tiles * self._tile_mm2()).tolist(), strict=True))

    def _tile_mm2(self) -> float:
        """The area of one tile, or 0 if it is not known."""
        return ((self.tile_extent or 0) * (self._mpp() or 0) / 1000) ** 2

    def _regions_in(self, scores: np.ndarray) -> list[Region]:
        if self._is_withheld:
            return []
        if self.score_kind == "attention" or self.coords is None or self.tile_extent is None:
            return []
        return find_regions(scores, self.coords, self.tile_extent, self._mpp())

    @property
    def tile_scores(self) -> TileScores:
        """The scores of every class with their places, as a results folder keeps them."""
        frame = self._view or self._geometry
        return TileScores(
            scores={**self.class_scores, self.score_class: self.scores},
            shown=self.score_class,
            kind=self.score_kind,
            coords=self.coords,
            extent=self.tile_extent,
            in_microns=self.in_microns,
            mpp=self._mpp(),
            bounds=frame.bounds if frame else None,
            is_local=bool(self._config and self._config.local_evidence),
            is_probability=not self._config or self._config.target.has_classes,
            caveat=self.caveat,
        )

    def heatmap(self, of: str | None = None) -> "Figure":
        """The heatmap `of` one of the `class_scores` as a matplotlib figure, or of `scores`."""
        (corners, extent), heat = self._corners(), self.tile_scores.heat(of)
        if self._view:
            backdrop, downsample = self._view.overview.pixels, float(self._view.overview.downsample)
        else:
            corners = corners - corners.min(axis=0)
            size = corners.max(axis=0) + extent
            downsample = size.max() / _BLANK_SIDE
            backdrop = np.full((*np.ceil(size[::-1] / downsample).astype(int), 3), 255, np.uint8)
        mpp = self._mpp()
        return draw_heatmap(
            backdrop,
            corners / downsample,
            extent / downsample,
            heat,
            mpp=mpp * downsample if mpp else None,
            top_tiles=self._view.top_tiles.get(of or self.score_class, {}) if self._view else {},
            title=self._title(),
            caveat=" ".join([*self._findings(of), self.caveat]),
        )

    def save_heatmap(self, path: PathLike, of: str | None = None) -> None:
        """Save the `heatmap`.

        Args:
            path: A PNG, JPEG, PDF or SVG file.
            of: The class whose scores are drawn, as in `heatmap`.
        """
        save_and_clear(self.heatmap(of), Path(path))

    def _repr_png_(self) -> bytes | None:
        """The heatmap as a PNG, which is how a notebook shows a prediction."""
        if self.coords is None:
            return None
        self.heatmap().savefig(picture := io.BytesIO(), format="png", dpi=0.7 * DPI)
        return picture.getvalue()

    def save_geojson(self, path: PathLike) -> None:
        """Save the tiles, their scores and the regions to `path`, for QuPath."""
        if self.in_microns:
            raise ZooError(
                f"The coordinates of {self.slide_id} are in microns, and GeoJSON needs pixels. "
                "Give the slide's resolution with --slide-mpp (slide_mpp= in Python)."
            )
        heat, (corners, extent), regions = self.tile_scores.heat(), self._corners(), []
        for name, found in self.class_regions.items():
            for region in found:
                first, row = region.tiles[0], region.row()
                shift = corners[first] - np.asarray(self.coords)[first]
                measured = {key: row[key] for key in _MEASURED if row[key] is not None}
                regions.append((translate(region.outline, *shift), name, measured))
        scores = {"score": self.scores, heat.title: heat.values}
        if self.outlined:
            scores |= {f"p_{name}": own for name, own in self.class_scores.items()}
        save_tiles(Path(path), corners, extent, heat.levels, scores, regions)

    def _mpp(self) -> float | None:
        """The microns in one unit of `coords`. Failing a record, the model's tiles give it."""
        if self._geometry or self.in_microns:
            return self._geometry.mpp if self._geometry else 1.0
        if not (self._config and self._config.preprocessing and self.tile_extent):
            return None
        tiling = self._config.preprocessing.tiling
        return tiling.mpp * tiling.tile_size / self.tile_extent

    def _findings(self, of: str | None) -> list[str]:
        """The sentences that open a heatmap's caption."""
        sentences = []
        if (name := of or self.score_class) in self.areas and not self._is_withheld:
            area, total = self.areas[name], len(self.scores) * self._tile_mm2()
            sentences.append(f"Area of {name}: {area:.3g} of {total:.3g} mm².")
        has_regions = name == self.score_class
        if has_regions and self.regions and (diameter := self.regions[0].diameter_mm):
            count = len(self.regions)
            sentences.append(f"Regions: {count}, of which the largest is {diameter:.2f} mm across.")
        if self.quality_note:
            sentences.append(self.quality_note)
        if self.is_unusable:  # its distance would only distract
            return sentences
        if self._config and self._config.familiarity and self.distance is not None:
            distance, limit = self.distance, self._config.familiarity.limit
            verdict = "Unfamiliar, so do not trust the scores" if distance > limit else "Familiar"
            sentences.append(
                f"{verdict}: its distance from the training slides is {distance:.2f}, and the "
                f"limit is {limit:.2f}."
            )
            if self.unfamiliar and distance <= limit:
                sentences.append("Another slide of this patient is unfamiliar.")
        return sentences

    def _corners(self) -> tuple[np.ndarray, float]:
        """The tiles' corners and side, from the scanned area's corner, where QuPath starts."""
        corners, extent = (tiles := self.tile_scores).squares()
        return corners - (tiles.bounds or (0, 0))[:2], extent

    def _title(self) -> str:
        if self._is_withheld:
            return f"{self.slide_id}: UNFAMILIAR, so the answer is withheld"
        label = f"{self.label:.4g}" if isinstance(self.label, float) else self.label
        if self.is_only_mapped:
            label = "tile scores, and no label"
        title = f"{self.slide_id}: {label}"
        if self.answer.caption:
            title += f" ({self.answer.caption})"
        return f"{title}, but UNFAMILIAR" if self.unfamiliar else title

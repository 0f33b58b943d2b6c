"""How tiles are cut and encoded, as feature files and models record it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_serializer, field_validator, model_serializer, model_validator

from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.core.errors import ZooError, suggest
from zoo.core.numbers.units import Mpp, SlidePixels, TilePixels
from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Schema, as_list, comma_list, differences

# "auto" asks for the default rule. A tiling holds that rule's own name.
TissueRule = Literal["auto", "texture", "colour", "saturation", "all"]
Arithmetic = Literal["float32", "bfloat16", "float16", "int8"]  # of an encoder
Precision = Literal["auto", Arithmetic]  # as it is asked for
# These Tiling keys only choose which tiles are kept. Any other is taken to change their features.
_TISSUE_KEYS = {"tissue", "min_tissue", "skip_blurred"}
_NOTABLE_SHARE = 0.1  # of the tissue, blurred or under ink

_OWN_SCALE = "For slides, the encoder's own value replaces the default."
MPP_FLAG = Flag(f"Microns per pixel of the tiles: 0.5 is 20x. {_OWN_SCALE}")
_SCALES_FLAG = Flag(
    f"{MPP_FLAG.help} With 0.5,2 each tile's features are joined with those of the coarser tile "
    "around it.",
    metavar="MPP[,MPP]",
    takes=str,
)
_MOST_COARSER = (
    16  # times the finest resolution; a slide may have no level to read wider tiles from
)
TILE_SIZE_FLAG = Flag(f"A tile's side in pixels. {_OWN_SCALE}")
TISSUE_FLAG = Flag(
    "How tissue is found. `auto` is the default rule. `saturation` is TransMIL's rule, and `all` "
    "keeps every tile."
)


def check_precision(precision: str) -> None:
    """Raise unless `precision` is one of the values of `Precision`."""
    if precision not in (known := get_args(Precision)):
        raise ZooError(f"The precision cannot be {precision!r}. {suggest(str(precision), known)}")


class Tiling(Schema):
    """The resolution and size at which tiles are cut, and the rule for which are kept.

    Several resolutions are written as a list under `mpp`, in recipes and records alike. Once that
    is read, `mpp` is the finest, whose tiles make the bag, and `coarser` has the others.
    """

    mpp: Annotated[Mpp, Field(ge=0.05, le=50), _SCALES_FLAG] = 0.5
    coarser: Annotated[tuple[Mpp, ...], Field(exclude=True)] = ()
    tile_size: Annotated[TilePixels, Field(ge=16, le=4096), TILE_SIZE_FLAG] = 256
    tissue: Annotated[TissueRule, TISSUE_FLAG] = "texture"
    min_tissue: Annotated[
        float, Field(gt=0, le=1), Flag("The share of a tile that must be tissue.")
    ] = 0.25
    skip_blurred: Annotated[bool, Flag("Leave out the tiles that are out of focus.")] = False
    icc: Annotated[bool, Flag("Convert colours to sRGB by each slide's ICC profile.")] = False
    enlarge: Annotated[bool, Flag("Accept slides that are much coarser than --mpp.")] = False

    @field_validator("tissue")
    @classmethod
    def _name_the_rule(cls, rule: TissueRule) -> TissueRule:
        return "texture" if rule == "auto" else rule

    @model_validator(mode="before")
    @classmethod
    def _read_scales(cls, values: Any) -> Any:
        if not (isinstance(values, Mapping) and "mpp" in values):
            return values
        if len(scales := as_list(comma_list(values["mpp"]))) < 2:
            return {**values, "mpp": scales[0]} if scales else values
        with suppress(TypeError, ValueError):
            finest, *coarser = sorted(map(float, scales))
            if all(0 < mpp < math.inf for mpp in coarser):
                return {**values, "mpp": finest, "coarser": coarser}
        raise ValueError(f"'mpp' must be positive numbers, as in 0.5,2, not {values['mpp']!r}")

    @model_validator(mode="after")
    def _scales_nest(self) -> Self:
        for mpp, factor in zip(self.coarser, self.factors, strict=True):
            is_whole = math.isclose(mpp, factor * self.mpp, rel_tol=0.01)
            if not (is_whole and 2 <= factor <= _MOST_COARSER and self.factors.count(factor) == 1):
                raise ValueError(
                    f"'mpp' cannot be {self.typed_mpp}. Each tile must lie in one coarser tile, so "
                    f"give different whole multiples of the finest, from 2 to {_MOST_COARSER} "
                    f"times it, as in {self.mpp:g},{4 * self.mpp:g}"
                )
        return self

    @field_serializer("mpp")
    def _write_scales(self, mpp: float) -> float | list[float]:
        return [mpp, *self.coarser] if self.coarser else mpp

    @property
    def factors(self) -> tuple[int, ...]:
        """How many times as wide on the slide the tiles of each `coarser` resolution are."""
        return tuple(round(mpp / self.mpp) for mpp in self.coarser)

    @property
    def typed_mpp(self) -> str:
        """The resolutions as `--mpp` takes them."""
        return ",".join(f"{mpp:g}" for mpp in (self.mpp, *self.coarser))

    @property
    def resolutions(self) -> str:
        """The resolutions in words, such as "0.5 and 2 µm a pixel"."""
        return " and ".join(f"{mpp:g}" for mpp in (self.mpp, *self.coarser)) + " µm a pixel"


class Preprocessing(Schema):
    """Everything between a slide and its features."""

    tiling: Tiling
    plugin: PluginRecord
    encoder: EncoderRecord
    declared: bool = False  # true if another tool made the features and the user described how
    int8: bool = False  # which changes the features, so it counts as another encoder

    @property
    def scale_dims(self) -> tuple[int, ...]:
        """How many of a tile's features each resolution gives, from the finest."""
        return (self.encoder.dim,) * (1 + len(self.tiling.coarser))

    @property
    def dim(self) -> int:
        """The number of features of a tile."""
        return sum(self.scale_dims)

    @model_serializer(mode="wrap")
    def _write_scale_dims(self, write: Any) -> Any:
        """Another tool can then tell the scales' features apart."""
        values = write(self)
        return values | {"scale_dims": list(self.scale_dims)} if self.tiling.coarser else values

    @model_validator(mode="before")
    @classmethod
    def _drop_scale_dims(cls, values: Any) -> Any:
        """They follow from the rest."""
        if isinstance(values, Mapping):
            return {key: value for key, value in values.items() if key != "scale_dims"}
        return values

    def differences(self, other: "Preprocessing", names: tuple[str, str]) -> str:
        """List the settings in which `other` would give the same tile different features.

        Plugin names, versions and paths do not count. `names` label this side and the other.
        """
        mine, theirs = self._identity(), other._identity()
        if None in (self.encoder.weights_sha256, other.encoder.weights_sha256):
            # With no hash to compare, only the name tells two networks of one width apart.
            mine["weights_sha256"] = theirs["weights_sha256"] = None
            mine["plugin"], theirs["plugin"] = self.plugin.name, other.plugin.name
        lines = differences(mine, theirs, names)
        if lines and self.encoder_name != other.encoder_name:
            lines += f"\n  encoder: {self.encoder_name} {names[0]}, {other.encoder_name} {names[1]}"
        return lines

    def tissue_differences(self, other: "Preprocessing", names: tuple[str, str]) -> str:
        """List the settings in which `other` would keep other tiles. `names` label the sides."""
        mine, theirs = (side.tiling.model_dump(include=_TISSUE_KEYS) for side in (self, other))
        return differences(mine, theirs, names)

    @property
    def encoder_name(self) -> str:
        source = self.plugin.options.get("source")
        name = f"{self.plugin.name}:{source}" if source else self.plugin.name
        return f"{name} in int8" if self.int8 else name

    def _identity(self) -> dict[str, object]:
        tile = self.tiling.model_dump(exclude={*_TISSUE_KEYS, "enlarge"})
        return tile | self.encoder.model_dump(exclude={"license"}) | {"int8": self.int8}


class Geometry(Schema):
    """Where one slide's tiles lie, in pixels of its level 0."""

    mpp: Mpp
    bounds: tuple[int, int, SlidePixels, SlidePixels]  # x, y, width, height of the scanned area
    tile_extent: SlidePixels


class SlideQuality(Schema):
    """How much tissue a slide has, and how much of that a model cannot see as it is.

    Attributes:
        tissue_mm2: Its area.
        blurred_share: The share of it that is out of focus.
        marked_share: The share that lies under a marker's ink. No tissue counts in both shares.
    """

    tissue_mm2: float
    blurred_share: float
    marked_share: float

    @property
    def unusable_share(self) -> float:
        return self.blurred_share + self.marked_share

    @property
    def faults(self) -> str:
        """Such as "40% blurred". It is empty if the faults are as small as any slide's."""
        if self.unusable_share < _NOTABLE_SHARE:
            return ""
        shares = {"blurred": self.blurred_share, "under ink": self.marked_share}
        return " and ".join(
            f"{share:.0%} {fault}" for fault, share in shares.items() if share >= 0.01
        )


class FeatureRecord(Schema):
    format_version: int
    preprocessing: Preprocessing
    geometry: Geometry
    slide_fingerprint: str
    precision: Arithmetic | None = None  # None in a file from before it was recorded
    marking: str | None = None  # a hash of the annotations to which the tiles keep, if they do
    encoder_code: str | None = None  # a hash of it, if the encoder is another package's
    quality: SlideQuality | None = None  # None in a file from before it was measured

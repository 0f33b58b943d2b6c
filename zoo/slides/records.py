"""How tiles are cut and encoded, as feature files and models record it."""

from typing import Annotated, Literal, get_args

from pydantic import Field, field_validator

from zoo.contracts.records import EncoderRecord, PluginRecord
from zoo.core.errors import ZooError, suggest
from zoo.core.flags import Flag
from zoo.core.numbers.units import Mpp, SlidePixels, TilePixels
from zoo.core.schema import Schema, differences

# "auto" asks for the default rule. A tiling holds that rule's own name.
TissueRule = Literal["auto", "texture", "colour", "saturation", "all"]
Arithmetic = Literal["float32", "bfloat16", "float16", "int8"]  # of an encoder
Precision = Literal["auto", Arithmetic]  # as it is asked for
# These Tiling keys only choose which tiles are kept. Any other is taken to change their features.
_TISSUE_KEYS = {"tissue", "min_tissue", "skip_blurred"}
_NOTABLE_SHARE = 0.1  # of the tissue, blurred or under ink

_OWN_SCALE = "For slides, the encoder's own value replaces the default."
MPP_FLAG = Flag(f"Microns per pixel of the tiles: 0.5 is 20x. {_OWN_SCALE}")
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
    """The resolution and size at which tiles are cut, and the rule for which are kept."""

    mpp: Annotated[Mpp, Field(ge=0.05, le=50), MPP_FLAG] = 0.5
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


class Preprocessing(Schema):
    """Everything between a slide and its features."""

    tiling: Tiling
    plugin: PluginRecord
    encoder: EncoderRecord
    declared: bool = False  # true if another tool made the features and the user described how
    int8: bool = False  # which changes the features, so it counts as another encoder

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

"""The encoder that TRIDENT or STAMP names in a feature file, and comparing two such names.

A name says less than zoo's own record: it can show that features differ, but not that they agree.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Self

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.settings.schema import Schema
from zoo.slides.reading.resolution import MPP_AT_1X
from zoo.slides.records import Preprocessing, Tiling

# The spellings of each encoder in TRIDENT, STAMP and zoo, in lower case and without punctuation.
_SPELLINGS = (
    "uni univ1 mahmooduni",
    "uni2 univ2 uni2h",
    "conch conchv1 mahmoodconch",
    "conch15 conchv15",
    "resnet50 clamresnet50",
    "gigapath provgigapath",
    "midnight midnight12k",
    "ctranspath xiyuewangctranspath",
    "virchow virchowfull",
    "virchow2 virchow2cls",
    "hoptimus0",
    "hoptimus1",
    "phikon",
    "phikonv2",
    "musk",
    "hiboul",
    "plip",
    "dinobloom",
    "chiefctranspath",
    "digepath",
    "genbiopathfm",
    "gigapathflash",
    "gpfm",
    "h0mini",
    "kaikovitb8",
    "kaikovitb16",
    "kaikovitl14",
    "kaikovits8",
    "kaikovits16",
    "keep",
    "lunitvits8",
    "mascaret",
    "mstar",
    "openmidnight",
    "phaet",
)
_ENCODERS = {name: names.split()[0] for names in _SPELLINGS for name in names.split()}
_CODE_HASH = re.compile(r"-[0-9a-f]{8}$")  # some versions of STAMP add it to the name
_SCANNERS_DIFFER = 1.3  # a magnification gives the resolution only to within this factor


class NamedEncoder(Schema):
    """An encoder as a tool names it."""

    tool: str
    name: str  # blank where the file gives only its tiles, as older versions of TRIDENT do
    tiles: str | None = None  # their size in the tool's own terms, if the file gives it

    @classmethod
    def of(cls, preprocessing: Preprocessing) -> Self:
        """The name of the plugin in zoo's own record, `preprocessing`."""
        name = preprocessing.plugin.name
        return cls(tool="zoo", name=f"{name} in int8" if preprocessing.int8 else name)

    def __str__(self) -> str:
        return f"{self.tool}'s {self.name or 'unnamed encoder'}"

    @property
    def tile_microns(self) -> float | None:
        """Roughly how wide a tile is on the slide. 20x is taken for 0.5 µm a pixel."""
        if match := re.fullmatch(r"([\d.]+) px at ([\d.]*[1-9][\d.]*)x", self.tiles or ""):
            return float(match[1]) * MPP_AT_1X / float(match[2])
        match = re.fullmatch(r"([\d.]+) µm", self.tiles or "")
        return float(match[1]) if match else None

    def contradicts(self, tiling: Tiling) -> bool:
        """Whether its tiles are clearly of another size on the slide than those of `tiling`."""
        if not (side := self.tile_microns):
            return False
        sides = side, tiling.mpp * tiling.tile_size
        return max(sides) > _SCANNERS_DIFFER * min(sides)

    @property
    def key(self) -> str:
        """The encoder's name in a form that is equal for all its known spellings."""
        spelling = re.sub(r"[\W_]", "", _CODE_HASH.sub("", self.name.casefold()))
        return _ENCODERS.get(spelling, spelling)

    def rules_out(self, other: "NamedEncoder") -> bool:
        """Whether `other` is surely a different encoder, and not one more spelling of this one."""
        if not (self.name and other.name):
            return False
        are_known = self.key in _ENCODERS and other.key in _ENCODERS
        return self.key != other.key and (self.tool == other.tool or are_known)


def check_one_encoder(named: Mapping[Path, NamedEncoder | None], is_declared: bool) -> None:
    """Refuse a cohort whose files were not made alike, since a model could learn the difference.

    Args:
        named: What each file says of its encoder and tiles.
        is_declared: Whether the user has said, with `--features-from`, how all were made.
    """
    files = defaultdict(list)
    for path, encoder in named.items():
        files[encoder].append(path.name)
    groups = [
        f"{_with_tiles(one)} ({len(names)}): {listing(names, 3)}." for one, names in files.items()
    ]
    known = [encoder for encoder in files if encoder]
    remedy = "Train on features of one kind."
    if len({encoder.key for encoder in known if encoder.name}) > 1:
        heading = "The features come from different encoders:"
    elif any(_have_other_tiles(*pair) for pair in combinations(known, 2)):
        heading = "The features come from tiles of different sizes or magnifications:"
    elif len({(one.tool, one.key) if one else None for one in files}) > 1 and not is_declared:
        heading = "The features come from different tools, or only some name their encoder:"
        remedy += " If they are, declare it with --features-from, --mpp and --tile-size."
    else:
        return
    raise ZooError(f"{fault_list(heading, groups)}\n{remedy}")


def check_against_model(
    path: Path, found: NamedEncoder | None, wanted: NamedEncoder | None, assume_compatible: bool
) -> bool:
    """Refuse features that were made otherwise. Return whether they are from the model's own tool.

    Args:
        path: The feature file.
        found: The encoder that it names.
        wanted: The encoder of the features that the model was trained on.
        assume_compatible: Accept what may be the same, such as two spellings of one encoder.
    """
    if wanted is None:
        return False
    fault = (
        f"{path} has features from {_with_tiles(found)}, and this model takes those from "
        f"{_with_tiles(wanted)}."
    )
    remedy = "Extract them again as the model's were made."
    if found and found.rules_out(wanted):
        raise ZooError(f"{fault} {remedy}")
    if not assume_compatible:
        if found and _have_other_tiles(found, wanted):
            raise ZooError(f"{fault} {remedy} To answer all the same, pass --assume-compatible.")
        if _may_differ(found, wanted):
            raise ZooError(
                f"{fault} {remedy} If those are one encoder, used alike, pass --assume-compatible."
            )
    return found is not None and found.tool == wanted.tool


def _may_differ(found: NamedEncoder | None, wanted: NamedEncoder) -> bool:
    """Whether the names leave a doubt. Where one side is zoo's, its record is checked instead."""
    if found and found.name and wanted.name and found.key != wanted.key:
        return True
    if wanted.tool == "zoo" or (found and found.tool == "zoo"):
        return False
    if found and found.tool != wanted.tool:
        return True
    return bool(wanted.name) and not (found and found.name)


def _have_other_tiles(one: NamedEncoder, other: NamedEncoder) -> bool:
    return one.tool == other.tool and bool(one.tiles and other.tiles) and one.tiles != other.tiles


def _with_tiles(encoder: NamedEncoder | None) -> str:
    if encoder is None:
        return "an unnamed encoder"
    return f"{encoder} on tiles of {encoder.tiles}" if encoder.tiles else str(encoder)

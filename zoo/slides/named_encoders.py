"""The encoder that TRIDENT or STAMP names in a feature file, and comparing two such names.

A name says less than zoo's own record: it can show that features differ, but not that they agree.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from zoo.core.errors import ZooError, fault_list, listing
from zoo.core.progress import log
from zoo.core.schema import Schema
from zoo.slides.records import Preprocessing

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
    "virchow2",
    "hoptimus0",
    "hoptimus1",
    "phikon",
    "phikonv2",
    "musk",
    "hiboul",
    "plip",
    "dinobloom",
)
_ENCODERS = {name: names.split()[0] for names in _SPELLINGS for name in names.split()}
_CODE_HASH = re.compile(r"-[0-9a-f]{8}$")  # some versions of STAMP add it to the name


class NamedEncoder(Schema):
    """An encoder as a tool names it."""

    tool: str
    name: str
    tiles: str | None = None  # their size in the tool's own terms, if the file gives it

    @classmethod
    def of(cls, preprocessing: Preprocessing) -> Self:
        """The name of the plugin in zoo's own record, `preprocessing`."""
        return cls(tool="zoo", name=preprocessing.plugin.name + " in int8" * preprocessing.int8)

    def __str__(self) -> str:
        return f"{self.tool}'s {self.name}"

    @property
    def key(self) -> str:
        """Equal for the known spellings of one encoder."""
        spelling = re.sub(r"[\W_]", "", _CODE_HASH.sub("", self.name.casefold()))
        return _ENCODERS.get(spelling, spelling)

    def rules_out(self, other: "NamedEncoder") -> bool:
        """Whether `other` is surely a different encoder, and not one more spelling of this one."""
        are_known = self.key in _ENCODERS and other.key in _ENCODERS
        return self.key != other.key and (self.tool == other.tool or are_known)


def check_one_encoder(named: Mapping[Path, NamedEncoder | None]) -> None:
    """Refuse a cohort whose files have `named` two encoders, and warn of lesser differences."""
    files = defaultdict(list)
    for path, encoder in named.items():
        if encoder:
            files[encoder].append(path.name)
    groups = [
        f"{encoder}{f' on tiles of {encoder.tiles}' if encoder.tiles else ''} ({len(names)}): "
        f"{listing(names, 3)}."
        for encoder, names in files.items()
    ]
    if len({encoder.key for encoder in files}) > 1:
        fault = fault_list("The features come from different encoders:", groups)
        raise ZooError(f"{fault}\nTrain on features of one kind.")
    if len({(encoder.tool, encoder.tiles) for encoder in files}) > 1:
        heading = "The features name one encoder, but were made by different tools or tiles:"
        log.warning("%s", fault_list(heading, groups))
    if files and (silent := [path.name for path, encoder in named.items() if not encoder]):
        log.warning(
            "These files name no encoder, and are taken to be from %s like the rest (%d): %s.",
            *(next(iter(files)), len(silent), listing(silent)),
        )


def check_against_model(
    path: Path, found: NamedEncoder | None, wanted: NamedEncoder | None, assume_compatible: bool
) -> bool:
    """Refuse features of another encoder. Return whether they name the model's own, and its tool.

    Args:
        path: The feature file.
        found: The encoder that it names.
        wanted: The encoder of the features that the model was trained on.
        assume_compatible: Take two names that may be spellings of one encoder to be so.
    """
    if found is None or wanted is None:
        if wanted and wanted.tool != "zoo" and not assume_compatible:
            log.warning("%s names no encoder. This model takes features from %s.", path, wanted)
        return False
    is_certain = found.rules_out(wanted)
    if is_certain or (found.key != wanted.key and not assume_compatible):
        remedy = "" if is_certain else " If those are one encoder, pass --assume-compatible."
        raise ZooError(
            f"{path} has features from {found}, and this model takes those from {wanted}. "
            f"Extract them again with the model's encoder.{remedy}"
        )
    tools = {found.tool, wanted.tool}
    if len(tools) > 1 and "zoo" not in tools and not assume_compatible:
        log.warning("%s is from %s, which may differ from the model's %s.", path, found, wanted)
    if found.tool == wanted.tool and found.tiles and wanted.tiles and found.tiles != wanted.tiles:
        log.warning("%s has tiles of %s, and the model's were %s.", path, found.tiles, wanted.tiles)
    return found.tool == wanted.tool

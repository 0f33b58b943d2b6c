"""Recording how another tool made its features, as the user declares it."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from zoo.contracts.records import PluginRecord
from zoo.core.errors import ZooError
from zoo.registry.build import build, recorded_plugin
from zoo.slides.features.named_encoders import NamedEncoder
from zoo.slides.features.tool_encoders import advice_on_declaring, how_tool_differs
from zoo.slides.records import Preprocessing, Tiling

_TRIDENT_FOLDER = re.compile(r"[\d.]+x_\d+px_\d+px_overlap/features_(.+)")
_CLAM_FOLDERS = {"h5_files", "pt_files"}


def declare(plugin: PluginRecord, tiling: Tiling) -> Preprocessing:
    """The record of features that the user says were made by `plugin` with `tiling`."""
    encoder = recorded_plugin("encoder", plugin).load()
    record = encoder.describe(**plugin.options) or build("encoder", plugin).record
    return Preprocessing(tiling=tiling, plugin=plugin, encoder=record, declared=True)


def check_declared_tiling(
    given: Mapping[str, object], advise: Callable[[], list[str]] = list
) -> None:
    """Raise unless the `given` tiling settings include the resolution and the tile size.

    `advise` gives further sentences for the error.
    """
    if not {"mpp", "tile_size"} <= given.keys():
        fault = (
            "--features-from needs the tiling that made the features, which is never guessed: "
            "give --mpp and --tile-size, such as 0.5 and 256 for 256 px at 20x."
        )
        raise ZooError(" ".join([fault, *advise()]))


def named_by_folder(file: Path) -> NamedEncoder | None:
    """What the folder of a feature `file` shows of its making, if TRIDENT or CLAM laid it out."""
    folder = file.absolute().parent
    if match := _TRIDENT_FOLDER.fullmatch(f"{folder.parent.name}/{folder.name}"):
        return NamedEncoder(tool="TRIDENT", name=match[1])
    return NamedEncoder(tool="CLAM", name="") if folder.name in _CLAM_FOLDERS else None


def check_declared_name(declared: Preprocessing, named: NamedEncoder | None) -> None:
    """Raise if the encoder or the tiles that the files have `named` are not as `declared`."""
    if named and named.rules_out(NamedEncoder.of(declared)):
        raise ZooError(
            f"The files say that their features are from {named}, and --features-from says "
            f"{_as_typed(declared)}. {advice_on_declaring(named, declared)}"
        )
    if difference := how_tool_differs(named, declared):
        raise ZooError(
            f"The features are from {named}, which {difference}. With --features-from "
            f"{_as_typed(declared)}, slides would get other features than the model learned "
            f"from. {advice_on_declaring(named, declared)}"
        )
    if named and named.contradicts(tiling := declared.tiling):
        raise ZooError(
            f"The files say that their tiles are of {named.tiles}, and --tile-size and --mpp say "
            f"{tiling.tile_size} px at {tiling.mpp:g} µm a pixel. Correct those."
        )


def check_declared_width(
    declared: Preprocessing, dim: int, origin: object, named: NamedEncoder | None = None
) -> None:
    """Raise unless `declared` gives `dim` features, as those in `origin`, from `named`, have."""
    if dim != declared.dim:
        raise ZooError(
            f"{origin} has {dim} features a tile, and {_as_typed(declared)} gives "
            f"{declared.dim} with the pooling '{declared.encoder.pooling}'. "
            f"{advice_on_declaring(named, declared, dim)}"
        )


def _as_typed(declared: Preprocessing) -> str:
    """A preset's name, without the source of weights that the preset itself fills in."""
    needs_source = declared.plugin.name in ("timm", "hf", "trained", "image-tower")
    return declared.encoder_name if needs_source else declared.plugin.name

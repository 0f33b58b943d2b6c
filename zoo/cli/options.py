"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path, Option(help="The folder to write to.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Device = Annotated[str | None, Option(help="By default CUDA, then MPS, then the CPU.")]
SlideMpp = Annotated[
    float | None, Option(help="Microns per pixel of the slides that do not state theirs.")
]

ENCODER_HELP = "resnet50, timm:NAME, hf:NAME, or a folder."
MPP_HELP = "Microns per pixel of the tiles: 0.5 is 20x."
TILE_SIZE_HELP = "A tile's side in pixels."
TISSUE_HELP = "How tissue is found. `saturation` is TransMIL's rule; `all` keeps every tile."

"""The lengths that are easy to mix up."""

from typing import Annotated

from pydantic import Field

Mpp = Annotated[float, Field(gt=0)]
"""Microns per pixel: about 0.25 at 40x and 0.5 at 20x."""

SlidePixels = Annotated[int, Field(gt=0)]
"""A length in level 0 of a slide, so it depends on the scanner."""

TilePixels = Annotated[int, Field(gt=0)]
"""A length in a tile as the encoder is handed it, the same on any scanner."""

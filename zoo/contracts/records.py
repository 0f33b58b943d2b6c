"""What is stored about a plugin, so that it can be rebuilt and its output recognised."""

from typing import Any

from zoo.core.schema import Schema
from zoo.core.units import TilePixels


class PluginRecord(Schema):
    """Which plugin was used, from which package, with every option resolved."""

    name: str
    distribution: str
    version: str
    options: dict[str, Any]

    @property
    def summary(self) -> str:
        """As a model's card gives it."""
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        return f"{self.name} from {self.distribution} ({options})"


class EncoderRecord(Schema):
    """All that determines an encoder's features. A name alone does not."""

    weights_sha256: str | None  # None only from `Encoder.describe`
    dim: int
    pooling: str
    resize: TilePixels | None = None
    crop: TilePixels | None = None  # the centre that is kept after resizing
    interpolation: str | None = None
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    license: str = "unknown"

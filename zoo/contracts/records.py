"""What is stored about a plugin, so that it can be rebuilt and its output recognised."""

from typing import Any

from zoo.core.numbers.units import TilePixels
from zoo.core.settings.schema import Schema


class PluginRecord(Schema):
    """Which plugin was used, from which package, with every option resolved."""

    name: str
    distribution: str
    version: str
    options: dict[str, Any]

    @property
    def summary(self) -> str:
        """Describe the plugin as a model's card shows it."""
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        return f"{self.name} from {self.distribution} ({options})"


class EncoderRecord(Schema):
    """Everything that determines an encoder's features, which its name alone does not.

    Attributes:
        weights_sha256: The result of `zoo.weights_hash`. Only `Encoder.describe` leaves it None.
        dim: The number of features of a tile.
        pooling: How the network's output is reduced to one vector, such as "cls".
        resize: The side that tiles are resized to, or None to leave them as they are.
        crop: The side of the central square that is kept after resizing, or None to keep all.
        interpolation: The method of resizing, such as "bilinear" or "bicubic".
        mean: What is subtracted from each RGB channel, on a scale from 0 to 1.
        std: What each channel is then divided by.
        license: The licence of the weights.
    """

    weights_sha256: str | None
    dim: int
    pooling: str
    resize: TilePixels | None = None
    crop: TilePixels | None = None
    interpolation: str | None = None
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    license: str = "unknown"

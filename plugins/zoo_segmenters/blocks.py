"""The parts that the U-Nets share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_RARE = -2.0  # the first logits say that about a tenth of the pixels are foreground


def two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    """There is no normalisation, which would tie a pixel's answer to its batch or its window."""
    first, second = (nn.Conv2d(channels, outputs, 3, padding=1) for channels in (inputs, outputs))
    for convolution in (first, second):
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="leaky_relu", a=0.1)
        nn.init.zeros_(convolution.get_parameter("bias"))
    return nn.Sequential(first, nn.LeakyReLU(0.1, True), second, nn.LeakyReLU(0.1, True))


class Decoder(nn.Module):
    """Climbs from the coarsest feature map to the finest, joining each on the way.

    Args:
        channels: Those of the feature maps, from the finest to the coarsest.
        widths: The decoder's own channels at each level but the coarsest.
    """

    def __init__(self, channels: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        below = [*widths[1:], channels[-1]]
        self.narrow = nn.ModuleList(map(nn.Conv2d, below, widths, [1] * len(widths)))
        self.join = nn.ModuleList(
            two_convolutions(skip + width, width)
            for skip, width in zip(channels[:-1], widths, strict=True)
        )
        self.head = nn.Conv2d(widths[0], 1, 1)
        nn.init.constant_(self.head.get_parameter("bias"), _RARE)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        *skips, features = maps
        for level, skip in reversed(list(enumerate(skips))):
            enlarged = F.interpolate(self.narrow[level](features), skip.shape[2:])
            features = self.join[level](torch.cat([skip, enlarged], dim=1))
        return self.head(features)

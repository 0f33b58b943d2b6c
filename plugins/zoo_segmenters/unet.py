"""A small U-Net."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import Segmenter
from zoo_segmenters.blocks import Decoder, two_convolutions


class UNet(Segmenter):
    """A U-Net that is small enough to train on a CPU (Ronneberger et al. 2015).

    Each level halves the resolution and doubles the channels. Unlike the paper's, its convolutions
    are padded, so the output has the size of the input.

    Args:
        width: The channels at full resolution.
        levels: The number of resolutions. Each one more doubles how far the network sees.
    """

    citation = (
        "Ronneberger et al. U-Net: Convolutional Networks for Biomedical Image Segmentation. "
        "MICCAI 2015."
    )

    def __init__(
        self,
        in_channels: int,
        *,
        width: Annotated[int, Field(ge=1, le=128)] = 16,
        levels: Annotated[int, Field(ge=2, le=6)] = 4,
    ) -> None:
        super().__init__(in_channels)
        channels = [width * 2**level for level in range(levels)]
        self.stride = 2 ** (levels - 1)
        self.encoder = nn.ModuleList(map(two_convolutions, [in_channels, *channels], channels))
        self.decoder = Decoder(channels, channels[:-1])

    def last_layer(self) -> nn.Conv2d:
        return self.decoder.head

    def forward(self, images: Tensor) -> Tensor:
        maps: list[Tensor] = []
        for block in self.encoder:
            maps.append(block(F.max_pool2d(maps[-1], 2) if maps else images))
        return self.decoder(maps)

"""A U-Net over any encoder of timm."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import timm
from pydantic import Field
from torch import Tensor, nn

from zoo import Segmenter, explain_failure
from zoo_segmenters.blocks import Decoder, two_convolutions


class TimmUNet(Segmenter):
    """A U-Net whose encoder is a network of timm, such as a ResNet, a ConvNeXt or a Swin.

    A thin branch at full resolution keeps the fine vessels that the encoder's first stride loses.
    Batch norm keeps its pretrained statistics, so the number of workers does not change a run.

    Args:
        source: The encoder's name in timm. `--segmenter timm-unet:NAME` sets it too.
        pretrained: Start from the encoder's published weights, which are then downloaded.
        width: The decoder's channels at full resolution. They double at each level, up to 8 times.
    """

    train_defaults: ClassVar[Mapping[str, Any]] = {**Segmenter.train_defaults, "lr": 3e-4}
    search_space: ClassVar[Mapping[str, Any]] = {
        **Segmenter.search_space,
        "train.lr": {"log": (3e-5, 1e-3)},
    }

    def __init__(
        self,
        in_channels: int,
        *,
        source: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        width: Annotated[int, Field(ge=1, le=128)] = 16,
    ) -> None:
        super().__init__(in_channels)
        self.source, self.pretrained = source, pretrained
        self.encoder = self._create_encoder(pretrained=False)
        self.stride = max(self.encoder.feature_info.reduction())
        if (config := self.encoder.pretrained_cfg).get("fixed_input_size"):
            self.side = config["input_size"][-1]
        channels = [width, *self.encoder.feature_info.channels()]
        self.fine = two_convolutions(in_channels, width)
        widths = [width * min(2**level, 8) for level in range(len(channels) - 1)]
        self.decoder = Decoder(channels, widths)

    def load_pretrained(self) -> None:
        if self.pretrained:
            self.encoder.load_state_dict(self._create_encoder(pretrained=True).state_dict())

    def last_layer(self) -> nn.Conv2d:
        return self.decoder.head

    def forward(self, images: Tensor) -> Tensor:
        maps = self.encoder(images)
        if getattr(self.encoder, "output_fmt", "NCHW") == "NHWC":
            maps = [features.permute(0, 3, 1, 2) for features in maps]
        return self.decoder([self.fine(images), *maps])

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.encoder.modules():
            if isinstance(part, nn.BatchNorm2d):
                part.eval()
        return self

    def _create_encoder(self, pretrained: bool) -> Any:
        with explain_failure(self.source):
            return timm.create_model(
                self.source, pretrained=pretrained, features_only=True, in_chans=self.in_channels
            )

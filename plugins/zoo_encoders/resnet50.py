"""The truncated ResNet50 that most slide aggregators were published with."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo import Encoder, ZooError
from zoo_encoders.folding import optimize
from zoo_encoders.timm_model import load_timm, timm_record, timm_source


class ResNet50(Encoder):
    """An ImageNet ResNet50 cut after layer 3 and averaged: 1024 features, with no resizing.

    CLAM and TransMIL used the weights `resnet50.tv_in1k`, whose features differ from those of the
    default weights.

    Args:
        source: The weights of a ResNet50, as a timm name or a folder. `resnet50:SOURCE` sets it.
        resize: The side in pixels that tiles are resized to. None leaves them as they are.
    """

    citation = "He et al. Deep Residual Learning for Image Recognition. CVPR 2016."
    allows_bfloat16 = True
    suits_onnx = True

    def __init__(self, *, source: str = "resnet50.a1_in1k", resize: int | None = None) -> None:
        super().__init__()
        network = load_timm(source)
        if network.pretrained_cfg["architecture"] != "resnet50":
            raise ZooError(f"'{source}' is not a ResNet50. For another network use timm:{source}.")
        network.layer4 = nn.Identity()
        self.network = network.to(memory_format=torch.channels_last)
        self.record = timm_record(
            network, source, dim=1024, pooling="mean of layer 3", resize=resize
        )

    @classmethod
    def describe_source(cls, **options: Any) -> str | None:
        return timm_source(options["source"])

    def forward(self, tiles: Tensor) -> Tensor:
        return mean_of_layer_3(self.network, self.preprocess(tiles))

    def optimize_for_inference(self) -> None:
        optimize(self.network)


def mean_of_layer_3(network: Any, images: Tensor) -> Tensor:
    # The first layers run in float32, because they cause nearly all the error of bfloat16.
    with torch.autocast(images.device.type, enabled=False):
        maps = network.layer1(network.maxpool(network.act1(network.bn1(network.conv1(images)))))
    return network.layer3(network.layer2(maps)).float().mean(dim=(2, 3))

"""A segmenter with a logit for each class, and the probabilities that those logits stand for.

The background's logit is 0, and the probabilities are a softmax over it and the classes. With one
class that is the sigmoid of its logit, so a network of one class is the plainest case of several.
"""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn

from zoo.contracts.records import PluginRecord
from zoo.contracts.segmenter import Segmenter
from zoo.core.errors import ZooError
from zoo.registry.build import build


def build_network(record: PluginRecord, channels: int, classes: int) -> Segmenter:
    """The segmenter of `record`, for images of these `channels`, with this many logits a pixel."""
    network: Segmenter = build("segmenter", record, in_channels=channels)
    if classes == 1:
        return network
    if (layer := network.last_layer()) is None:
        others = (build_network(record, channels, 1) for _ in range(classes - 1))
        return _OneForEachClass([network, *others])
    repeat_logit(layer, classes)
    return network


def with_new_classes(trained: Segmenter, classes: int) -> Segmenter:
    """A copy that finds the same foreground, and has yet to learn these `classes` within it."""
    network = copy.deepcopy(_parts(trained)[0])
    if (layer := network.last_layer()) is None:
        copies = [copy.deepcopy(network) for _ in range(classes)]
        return _OneForEachClass(copies) if classes > 1 else network
    layer.weight = nn.Parameter(layer.weight.detach().mean(dim=0, keepdim=True))
    if layer.bias is not None:
        shared = layer.bias.detach().mean(dim=0, keepdim=True) + math.log(layer.out_channels)
        layer.bias = nn.Parameter(shared)
    repeat_logit(layer, classes)
    return network


def freeze_all_but_last_layer(network: Segmenter) -> None:
    network.requires_grad_(False)
    for part in _parts(network):
        if (layer := part.last_layer()) is None:
            raise ZooError("This segmenter does not name its last layer. Leave out --freeze.")
        layer.requires_grad_(True)


def _parts(network: Segmenter) -> list[Segmenter]:
    if isinstance(network, _OneForEachClass):
        return [part for part in network.networks if isinstance(part, Segmenter)]
    return [network]


def repeat_logit(layer: nn.Conv2d, classes: int) -> None:
    """Make a last `layer` share the foreground that it finds equally among several `classes`."""
    layer.out_channels = classes
    layer.weight = nn.Parameter(layer.weight.detach().repeat(classes, 1, 1, 1))
    if layer.bias is not None:
        layer.bias = nn.Parameter(layer.bias.detach().repeat(classes) - math.log(classes))


def foreground_logits(logits: np.ndarray) -> np.ndarray:
    """From (classes, H, W) `logits`, the (H, W) log odds of being in any class."""
    return logits[0] if len(logits) == 1 else special.logsumexp(logits, axis=0)


def class_probabilities(logits: np.ndarray) -> np.ndarray:
    """From (classes, H, W) `logits`, each class's probability. The rest is the background's."""
    return special.expit(foreground_logits(logits)) * special.softmax(logits, axis=0)


def binary_logits(logits: Tensor) -> Tensor:
    """From (B, classes, H, W) `logits`, the log odds of each class against all else.

    If there are several, those of the whole foreground follow as one more channel. A loss that was
    written for one class can so judge each channel on its own.
    """
    if logits.shape[1] == 1:
        return logits
    planes = [*logits.unbind(1), torch.zeros_like(logits[:, 0])]
    odds = [
        plane - torch.stack(planes[:at] + planes[at + 1 :]).logsumexp(0)
        for at, plane in enumerate(planes)
    ]
    return torch.stack([*odds[:-1], -odds[-1]], dim=1)


class _OneForEachClass(Segmenter):
    """Serves several classes with a segmenter that does not name its last layer."""

    def __init__(self, networks: Sequence[Segmenter]) -> None:
        super().__init__(networks[0].in_channels)
        self.stride, self.side = networks[0].stride, networks[0].side
        self.networks = nn.ModuleList(networks)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([network(images) for network in self.networks], dim=1)

    def load_pretrained(self) -> None:
        for network in self.networks:
            assert isinstance(network, Segmenter)
            network.load_pretrained()

    def fitting_side(self, wanted: int) -> int:
        first = self.networks[0]
        assert isinstance(first, Segmenter)
        return first.fitting_side(wanted)

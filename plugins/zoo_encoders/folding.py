"""Making a convolutional network quicker to run, with the same answer."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


def optimize(network: nn.Module) -> None:
    """Fold each batch norm into the convolution before it, and store kernels channels-last."""
    from timm.models.resnet import BasicBlock, Bottleneck, ResNet  # slow to import

    # Folding is safe in these modules: they call their layers in order, and use no output twice.
    in_order = (nn.Sequential, ResNet, BasicBlock, Bottleneck)
    for module in [part for part in network.modules() if type(part) in in_order]:
        for (name, layer), (norm_name, norm) in pairwise(list(module.named_children())):
            if type(layer) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(module, name, fuse_conv_bn_eval(layer, norm))
                setattr(module, norm_name, nn.Identity())
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)

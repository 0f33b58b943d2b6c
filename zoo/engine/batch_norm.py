"""Training a network without changing its batch norm's statistics."""

from torch import nn


def freeze_statistics(network: nn.Module) -> None:
    """Put each batch norm in `network` in eval mode. Call it after each `network.train()`."""
    for module in network.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            module.eval()


def freeze_untrained(network: nn.Module) -> None:
    """As `freeze_statistics`, for those alone whose weights are frozen."""
    for module in network.modules():
        is_norm = isinstance(module, nn.modules.batchnorm._BatchNorm)
        if is_norm and any(not weight.requires_grad for weight in module.parameters()):
            module.eval()

"""What several layouts have in common."""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import BaseModel, PositiveInt, model_validator
from torch import Tensor, nn


class NamedClasses(BaseModel):
    """The keys that WSInfer's and wsinfer-mil's configs share. Like them, it ignores others."""

    num_classes: PositiveInt
    class_names: list[str]

    @model_validator(mode="after")
    def _name_each_class_once(self) -> "NamedClasses":
        if not len(self.class_names) == len(set(self.class_names)) == self.num_classes:
            raise ValueError(f"class_names must name each of the {self.num_classes} classes once")
        return self


def under(prefix: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The `weights` without `prefix`. Those that lack it stay, and so are reported as strays."""
    return {key.removeprefix(prefix): tensor for key, tensor in weights.items()}


def example_resnet(prefix: str) -> dict[str, Any]:
    """The random weights of a ResNet18's layers in a `Sequential`, under `prefix`."""
    from torchvision.models import resnet18

    return nn.Sequential(*list(resnet18().children())[:-2]).state_dict(prefix=prefix)


def example_layer(name: str, *shape: int) -> dict[str, Tensor]:
    """The random weight of this `shape` for the layer `name`, and its bias."""
    weight = torch.randn(shape) / shape[1] ** 0.5
    return {f"{name}.weight": weight, f"{name}.bias": torch.randn(shape[0])}

"""A batch of pictures, as a model's `as_module` takes it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.core.errors import ZooError


def each_picture(pictures: Any) -> list[Any]:
    """The items of a list of pictures, or of a batch (B, H, W, 3), as `read_image` takes them."""
    is_list = isinstance(pictures, list | tuple)
    shape = tuple(getattr(pictures, "shape", ()))
    if not ((is_list or (len(shape) == 4 and shape[3] == 3)) and len(pictures)):
        given = f"shape {shape}" if shape else repr(pictures)
        raise ZooError(f"Give a list of pictures, or a batch of shape (B, H, W, 3), not {given}.")
    return [_as_bytes(one) if isinstance(one, Tensor) else one for one in pictures]


def pixel_batch(pictures: Any, fit: Callable[[Any], np.ndarray]) -> Tensor:
    """The `pictures` as (B, H, W, 3), each sized by `fit`. Floats that fit keep their gradients."""
    given = each_picture(pictures)
    fitted = np.stack([fit(one) for one in given])
    if not (isinstance(pictures, Tensor) and pictures.is_floating_point()):
        return torch.from_numpy(fitted)
    if np.array_equal(fitted, given):
        return pictures.float()
    if pictures.requires_grad:
        raise ZooError(
            f"Gradients reach only pictures of the model's own shape, {fitted.shape[1:]}, and "
            f"these have {tuple(pictures.shape[1:])}. Resize them first."
        )
    return torch.from_numpy(fitted)


def _as_bytes(picture: Tensor) -> np.ndarray:
    picture = picture.detach().cpu()
    if not picture.is_floating_point():
        return picture.numpy()
    # A step along a gradient may leave the range a little, but normalised pixels are all small.
    if picture.any() and picture.max() < 4:
        raise ZooError("Give pixels from 0 to 255. The model normalises them itself.")
    return picture.round().clamp(0, 255).byte().numpy()

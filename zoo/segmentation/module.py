"""A segmenter's whole answer, as one module that lets gradients through."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.contracts.segmenter import Segmenter
from zoo.core.errors import ZooError
from zoo.images.batches import each_picture
from zoo.images.reading import read_image
from zoo.segmentation.alignment import read_region
from zoo.segmentation.answering.windows import blended_logits
from zoo.segmentation.images.preparation import Preparation


class SegmentationModule(nn.Module):
    """Prepares an image by `preparation`, and averages the probabilities of the `networks`."""

    def __init__(self, preparation: Preparation, networks: nn.ModuleList) -> None:
        super().__init__()
        self.preparation, self.networks = preparation, networks

    def forward(self, images: Any, region: Any = None) -> Tensor:
        """The probabilities for a batch. `SegmentationModel.as_module` describes the arguments."""
        if isinstance(images, Tensor) and images.requires_grad:
            raise ZooError("A segmenter's gradients reach its weights, and not the image's pixels.")
        answers = [self._probabilities(image, region) for image in each_picture(images)]
        if len({answer.shape for answer in answers}) > 1:
            raise ZooError("These images differ in size. Give them one at a time.")
        return torch.stack(answers).to(next(self.parameters()).device)

    def _probabilities(self, image: Any, region: Any) -> Tensor:
        picture, members = read_image(image), []
        prepared = self.preparation(picture, read_region(region, picture))
        for network in self.networks:
            assert isinstance(network, Segmenter)
            logits = blended_logits(network, prepared.pixels)
            # The background's logit is 0.
            members.append(F.pad(logits, (0, 0, 0, 0, 1, 0)).softmax(dim=0)[1:])
        mean, field = torch.stack(members).mean(dim=0), torch.tensor(prepared.field)
        return F.interpolate(mean[None], field.shape, mode="bilinear", antialias=True)[0] * field

"""An image-text model's whole answer to some prompts, as one module that lets gradients through."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.core.device import send
from zoo.images.batches import pixel_batch
from zoo.imagetext.answering.calibration import Calibration
from zoo.imagetext.answering.prompts import Prompts
from zoo.imagetext.network.projections import Heads
from zoo.imagetext.network.towers import ImageTower


class PromptedModule(nn.Module):
    """Scores images against `prompts`, whose `centres` are already embedded and stay fixed.

    Attributes:
        classes: The name of each column of an answer.
    """

    centres: Tensor

    def __init__(
        self,
        tower: ImageTower,
        heads: Heads,
        prompts: Prompts,
        centres: Tensor,
        calibration: Calibration | None,
    ) -> None:
        super().__init__()
        self.tower, self.projection, self.objective = tower, heads.image, heads.objective
        self.prompts, self.classes = prompts, prompts.names
        self.register_buffer("centres", centres)
        cuts = calibration.cuts if calibration and calibration.holds_for(prompts) else {}
        lines = [(cuts[k].slope, cuts[k].offset) if k in cuts else (1, 0) for k in self.classes]
        self._slopes, self._offsets = torch.tensor(lines, dtype=torch.float64).T

    def forward(self, images: Any) -> Tensor:
        """The answers for a batch. `ImageTextModel.as_module` describes the argument."""
        device = self.centres.device
        pixels = send(pixel_batch(images, self.tower.read), device)
        odds, _ = self.prompts.against(
            self.projection(self.tower(pixels)), self.centres, self.objective
        )
        return (self._slopes * odds + self._offsets).sigmoid().float().to(device)

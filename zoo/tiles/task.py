"""Learning from labelled tiles, as the engine runs it."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.target import Target
from zoo.core.ahead import ahead
from zoo.core.device import send
from zoo.engine.workers import Workers
from zoo.targets.scoring import validation_figures
from zoo.tiles.labels import LabelledTile
from zoo.tiles.network import TileNetwork
from zoo.tiles.recipe import TileRecipe

_PASS_PIXELS = 2**22  # of one forward pass, which bounds the memory that a batch needs
_LARGEST_MINED_LOSS = 2.0  # a tile with a still larger loss is more likely mislabelled than hard


@dataclass(frozen=True)
class Example:
    tile: LabelledTile
    truth: Any


class _Draw(NamedTuple):
    index: int  # type: ignore[assignment]  # among the training tiles
    seed: int  # of its augmentation


class _Learner(nn.Module):
    """The network with each training tile's last loss, so that a resumed run mines the same."""

    last_losses: Tensor

    def __init__(self, network: TileNetwork, tiles: int) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("last_losses", torch.zeros(tiles))


class TileTask:
    def __init__(
        self,
        network: TileNetwork,
        target: Target,
        training: Sequence[Example],
        validation: Sequence[Example],
        recipe: TileRecipe,
        tile_size: int,
    ) -> None:
        self.module, self.target, self.recipe = _Learner(network, len(training)), target, recipe
        self.training, self.validation, self.tile_size = training, validation, tile_size
        truths = [example.truth for example in training]
        self.weight = target.balance(truths) if recipe.class_weights else lambda _: 1.0
        self._is_negative = np.array([target.is_negative(truth) for truth in truths])
        side = max(tile_size, network.encoder.record.resize or 0)
        self._pass_size = max(1, _PASS_PIXELS // side**2)
        self._seen: list[tuple[list[int], Tensor]] = []  # this worker's losses in this epoch

    def examples(self, rng: np.random.Generator) -> Sequence[_Draw]:
        """Every tile once, and negative tiles again in proportion to their last loss."""
        order = np.arange(len(self.training))
        losses = self.module.last_losses.cpu().double().numpy()
        hardness = losses.clip(0, _LARGEST_MINED_LOSS) * self._is_negative
        if hardness.any():
            count = round(self.recipe.hard_negatives * len(order))
            order = np.append(order, rng.choice(order, count, p=hardness / hardness.sum()))
        seeds = rng.integers(2**63, size=len(order)).tolist()
        return list(map(_Draw, rng.permutation(order).tolist(), seeds))

    def read_ahead(self, shares: Sequence[Sequence[_Draw]]) -> Generator[Any, None, None]:
        def read(share: Sequence[_Draw]) -> list[tuple[int, np.ndarray]]:
            augment = self.recipe.augment
            return [(at, augment(self._pixels(self.training[at]), seed)) for at, seed in share]

        return ahead(read, shares)

    def losses(self, examples: Sequence[tuple[int, np.ndarray]]) -> Iterator[dict[str, Tensor]]:
        for start in range(0, len(examples), self._pass_size):
            indices, pixels = zip(*examples[start : start + self._pass_size], strict=True)
            logits = self.module.network(np.stack(pixels))
            truths = [self.training[at].truth for at in indices]
            pairs = zip(logits, send(truths, logits.device), strict=True)
            losses = torch.stack([self.target.criterion(*pair) for pair in pairs])
            self._seen.append((list(indices), losses.detach().float()))
            weights = send([self.weight(truth) for truth in truths], logits.device)
            yield {"tile": (weights * losses).sum()}

    def validate(self, workers: Workers) -> dict[str, float]:
        self._remember_losses(workers)
        truths = [example.truth for example in self.validation]
        estimates = self.estimates(self.validation, workers)
        return validation_figures(self.target, truths, estimates, self.weight)

    def estimates(self, examples: Sequence[Example], workers: Workers) -> list[np.ndarray]:
        """Each example's estimate. The workers share the work, and all get every result."""
        share, size = workers.share(examples), min(self._pass_size, self.recipe.train.batch_size)
        batches = (share[start : start + size] for start in range(0, len(share), size))
        network, estimates = self.module.network, []
        with closing(
            ahead(lambda batch: np.stack(list(map(self._pixels, batch))), batches)
        ) as read:
            for pixels in read:
                estimates += network.estimates(pixels, self.target)
        return workers.join(estimates)

    def _pixels(self, example: Example) -> np.ndarray:
        return example.tile.file.read(self.tile_size)

    def _remember_losses(self, workers: Workers) -> None:
        """Average each tile's losses in this epoch, whichever workers saw it."""
        totals = np.zeros((2, len(self.training)))
        for indices, losses in self._seen:
            np.add.at(totals[0], indices, losses.cpu().numpy())
            np.add.at(totals[1], indices, 1)
        self._seen.clear()
        sums, counts = np.sum(workers.gather(totals), axis=0)
        self.module.last_losses.copy_(torch.from_numpy(sums / counts.clip(1)))

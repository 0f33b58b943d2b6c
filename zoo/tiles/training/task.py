"""Learning from labelled tiles or images, as the engine runs it."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zoo.contracts.target import Target
from zoo.core.ahead import ahead
from zoo.core.device import send
from zoo.engine.workers import Workers
from zoo.images.stain import TileAugmentation
from zoo.targets.scoring import loss_weight, validation_figures
from zoo.tiles.network import TileNetwork, estimates_of
from zoo.tiles.recipe import TileRecipe
from zoo.tiles.training.examples import Example
from zoo.tiles.training.reading import SquareReader

_PASS_PIXELS = 2**22  # of one forward pass, which bounds the memory that a batch needs
_LARGEST_MINED_LOSS = 2.0  # a tile with a still larger loss is more likely mislabelled than hard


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
        reader: SquareReader,
        augment: TileAugmentation,
        workers: Workers,
    ) -> None:
        self.module, self.target, self.recipe = _Learner(network, len(training)), target, recipe
        self.training, self.validation = training, validation
        self.reader, self.augment, self.workers = reader, augment, workers
        truths = [example.truth for example in training]
        self.weight = loss_weight(target, truths, recipe.class_weights)
        self._is_negative = np.array([target.is_negative(truth) for truth in truths])
        self._pass_size = network.batch_size(reader.side, _PASS_PIXELS)
        if target.min_batch > 1:  # such a loss compares the examples of a pass
            self._pass_size = recipe.train.batch_size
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
            pixels = self.reader.pixels
            return [(at, self.augment(pixels(self.training[at]), seed)) for at, seed in share]

        return ahead(read, shares)

    def losses(self, examples: Sequence[tuple[int, np.ndarray]]) -> Iterator[dict[str, Tensor]]:
        if self.target.min_batch > 1 and not examples:
            self.workers.join([])  # the others wait for this worker's share of the batch
        for start in range(0, len(examples), self._pass_size):
            indices, pixels = zip(*examples[start : start + self._pass_size], strict=True)
            logits = self.module.network(np.stack(pixels))
            truths = [self.training[at].truth for at in indices]
            losses = self._each_loss(logits, send(truths, logits.device))
            self._seen.append((list(indices), losses.detach().float()))
            weights = send([self.weight(truth) for truth in truths], logits.device)
            yield {"tile": (weights * losses).sum()}

    def _each_loss(self, logits: Tensor, truths: Tensor) -> Tensor:
        if self.target.min_batch > 1:
            return self._batch_loss(logits, truths).expand(len(logits))
        pairs = zip(logits, truths, strict=True)
        return torch.stack([self.target.criterion(*pair) for pair in pairs])

    def _batch_loss(self, logits: Tensor, truths: Tensor) -> Tensor:
        """The loss of all the workers' examples together, as a function of this one's `logits`."""
        pairs = self.workers.join([*zip(logits.detach().float().cpu(), truths.cpu(), strict=True)])
        whole = send(torch.stack([given for given, _ in pairs]), logits.device)
        whole[self.workers.rank :: self.workers.size] = logits.float()
        all_truths = send(torch.stack([truth for _, truth in pairs]), logits.device)
        loss = self.target.batch_loss(whole, all_truths)
        # It is counted once for each of this worker's examples, and divided by the batch's size.
        return loss.detach() + len(pairs) / len(logits) * (loss - loss.detach())

    def validate(self, workers: Workers) -> dict[str, float]:
        self._remember_losses(workers)
        truths = [example.truth for example in self.validation]
        estimates = estimates_of(self.logits(self.validation, workers), self.target)
        return validation_figures(self.target, truths, estimates, self.weight)

    def logits(self, examples: Sequence[Example], workers: Workers) -> Tensor:
        """Each example's logits. The workers share the work, and all get every result."""
        network = self.module.network
        return network.logits(self.reader.features(network, examples, workers))

    def _remember_losses(self, workers: Workers) -> None:
        """Average each tile's losses in this epoch, whichever workers saw it."""
        totals = np.zeros((2, len(self.training)))
        for indices, losses in self._seen:
            np.add.at(totals[0], indices, losses.cpu().numpy())
            np.add.at(totals[1], indices, 1)
        self._seen.clear()
        sums, counts = np.sum(workers.gather(totals), axis=0)
        self.module.last_losses.copy_(torch.from_numpy(sums / counts.clip(1)))

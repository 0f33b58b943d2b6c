"""Image-text training, as the engine runs it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.objective import ObjectiveOutput
from zoo.core.device import send
from zoo.engine.loop import seeded
from zoo.engine.task import SHOWN
from zoo.engine.workers import Workers
from zoo.imagetext.answering.prompts import Prompts
from zoo.imagetext.data.batches import Draw, draw_epoch
from zoo.imagetext.data.corpus import Part
from zoo.imagetext.data.truth import Truth
from zoo.imagetext.network.projections import Network
from zoo.imagetext.network.towers import Batch, Tower

_VALIDATION_DRAWS = 2000  # at least, so that which texts were drawn matters little


@dataclass
class ImageTextTask:
    module: Network
    training: Part
    validation: Part
    prompts: Prompts  # with `truth`, for the validation AUC
    truth: Truth
    workers: Workers
    batch_size: int
    micro_batch: int
    balance: bool

    def examples(self, rng: np.random.Generator) -> Sequence[Draw]:
        """Draw an epoch's examples.

        Only whole batches are drawn, since a small one is an easier task. The examples that are
        left over differ from epoch to epoch.
        """
        draws = self._draw(self.training, rng)
        return draws[: len(draws) // self.batch_size * self.batch_size] or draws

    def losses(self, examples: Sequence[Draw]) -> Iterator[dict[str, Tensor]]:
        """The gradient of one large batch, however it is divided (as in Gao et al. 2021).

        Every worker works out the whole batch's loss and its slope at each embedding, then carries
        its own embeddings' slopes back through the towers, a micro-batch at a time.
        """
        starts = range(0, len(examples), self.micro_batch)
        inputs = [self._inputs(examples[at : at + self.micro_batch]) for at in starts]
        key, in_one_pass = int(torch.randint(2**31, ())), len(inputs) == 1
        with torch.set_grad_enabled(in_one_pass):
            embedded = [self._embed(batch, key, at) for at, batch in enumerate(inputs)]
        torch.clear_autocast_cache()  # weights that were cast with no gradient would get none
        device = self.module.heads.image.mean.device
        meeting = "cpu" if self.workers.size > 1 else device
        shares = self.workers.gather((examples, [part.detach().to(meeting) for part in embedded]))
        draws = [draw for share, _ in shares for draw in share]
        whole = torch.cat([part for _, parts in shares for part in parts])
        whole = send(whole, device).requires_grad_()
        with torch.autocast(whole.device.type, enabled=False):
            output = self._objective(whole[:, 0], whole[:, 1], self.training, draws)
            [slopes] = torch.autograd.grad(output.loss * len(draws), whole, retain_graph=True)
        # Each worker's part, since the engine adds up their terms and the temperature's gradients.
        part = len(draws) / self.workers.size
        logs = output.logs | {"temperature": 1 / self.module.heads.objective.scale()}
        yield {"objective": output.loss * part} | {SHOWN + name: logs[name] * part for name in logs}

        first = sum(len(share) for share, _ in shares[: self.workers.rank])
        own = slopes[first : first + len(examples)].split(self.micro_batch)
        for at, batch in enumerate(inputs):
            pull = ((embedded[0] if in_one_pass else self._embed(batch, key, at)) * own[at]).sum()
            yield {"objective": pull - pull.detach()}  # adds a gradient, but nothing to the loss

    def validate(self, workers: Workers) -> dict[str, float]:
        part, network, heads = self.validation, self.module, self.module.heads
        images = heads.image(_features(network.image_tower, part.images.items, workers))
        texts = heads.text(_features(network.text_tower, part.texts.items, workers))
        totals: dict[str, float] = defaultdict(float)
        rng, count = np.random.default_rng(0), 0
        while count < _VALIDATION_DRAWS:
            epoch = self._draw(part, rng)
            for start in range(0, len(epoch), self.batch_size):
                draws = epoch[start : start + self.batch_size]
                left = images[[draw.image for draw in draws]]
                right = texts[[draw.text for draw in draws]]
                output = self._objective(left, right, part, draws)
                for name, value in ({"loss": output.loss} | output.logs).items():
                    totals[name] += float(value) * len(draws)
            count += len(epoch)
        figures = {name: total / count for name, total in totals.items()}
        if not np.isfinite(figures["loss"]):
            return figures
        if self.truth.names:
            scores = self.prompts.logits(images, network.embed_texts, heads.objective)[0]
            return figures | {"auc": self.truth.mean_auc(scores.numpy())}
        return figures | {"auc": _pair_auc(images, texts, part)}

    def _draw(self, part: Part, rng: np.random.Generator) -> list[Draw]:
        pairs = self.module.heads.objective.needs_pairs
        return draw_epoch(part, rng, pairs=pairs, balance=self.balance)

    def _inputs(self, draws: Sequence[Draw]) -> tuple[Batch, Batch]:
        images = [self.training.images.items[draw.image] for draw in draws]
        texts = [self.training.texts.items[draw.text] for draw in draws]
        seeds = [draw.seed for draw in draws]
        return self.module.image_tower.batch(images, seeds), self.module.text_tower.batch(texts)

    def _embed(self, inputs: tuple[Batch, Batch], *keys: int) -> Tensor:
        """(N, 2, D). The same keys give the same dropout."""
        network, heads = self.module, self.module.heads
        with seeded(*keys):
            images = heads.image(network.image_tower(**inputs[0]))
            return torch.stack([images, heads.text(network.text_tower(**inputs[1]))], dim=1)

    def _objective(
        self, images: Tensor, texts: Tensor, part: Part, draws: Sequence[Draw]
    ) -> ObjectiveOutput:
        image_labels = part.images.labels[[draw.image for draw in draws]]
        text_labels = part.texts.labels[[draw.text for draw in draws]]
        return self.module.heads.objective(
            images,
            texts,
            image_labels=send(image_labels, images.device, images.dtype),
            text_labels=send(text_labels, images.device, images.dtype),
        )


def _features(tower: Tower, items: Sequence[Any], workers: Workers) -> Tensor:
    size = math.ceil(len(items) / workers.size)
    shares = [items[start : start + size] for start in range(0, len(items), size)]
    return torch.cat(workers.map(tower.encode, shares))


def _pair_auc(images: Tensor, texts: Tensor, part: Part) -> float:
    """Where no finding can be scored: how often an image's own sentence beats any sentence."""
    wins = []
    for at in part.pairs:
        likeness = texts @ images[at]
        wins.append((likeness[part.own_texts[at], None] - likeness).sign().mean().item() / 2 + 0.5)
    return float(np.mean(wins))

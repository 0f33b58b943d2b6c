"""What CLAM's two forms share: the attention, the instance clustering loss and the checkpoints."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo import Aggregator, BagOutput
from zoo_mil.attention import AttentionScorer
from zoo_mil.checkpoints import rename
from zoo_mil.options import Dropout, Share, Size

# The attention is layer 3 or, in old checkpoints without dropout, 2. DataParallel adds `module`,
# and the ungated form has a layer of that name too.
_NET = r"attention_net\.(?:module\.)?"
_AUTHORS_KEYS = {
    _NET + r"0\.": "embed.",
    _NET + r"[23]\.(attention_a|module)\.0\.": "attention.content.",
    _NET + r"[23]\.attention_b\.0\.": "attention.gate.",
    _NET + r"[23]\.(attention_c|module\.[23])\.": "attention.score.",
    r"classifiers\.": "head.",
    r"instance_classifiers\.": "instance_heads.",
}


class CLAM(Aggregator):
    citation = (
        "Lu et al. Data-efficient and weakly supervised computational pathology on whole-slide "
        "images. Nature Biomedical Engineering 2021."
    )
    train_defaults: ClassVar[Mapping[str, Any]] = {
        "optimizer": "adam",
        "lr": 2e-4,
        "weight_decay": 1e-5,
        "epochs": 200,
        "patience": 20,
        "min_epochs": 50,
    }
    search_space: ClassVar[Mapping[str, Any]] = {
        **Aggregator.search_space,
        "aggregator.dropout": {"uniform": (0, 0.5)},
        "aggregator.bag_weight": {"uniform": (0.5, 1)},
        "aggregator.subtyping": (False, True),
    }
    target_on_cpu = True
    branch_for_each_class: ClassVar[bool]

    def __init__(
        self,
        in_dim: int,
        num_outputs: int,
        *,
        hidden_dim: Size = 512,
        attention_dim: Size = 256,
        gated: bool = True,
        dropout: Dropout = 0.25,
        cluster_tiles: Size = 8,
        subtyping: bool = False,
        instance_loss: Literal["cross-entropy", "svm"] = "cross-entropy",
        bag_weight: Share = 0.7,
    ) -> None:
        super().__init__(in_dim, num_outputs)
        self.cluster_tiles, self.subtyping, self.bag_weight = cluster_tiles, subtyping, bag_weight
        self.instance_loss = smooth_svm if instance_loss == "svm" else F.cross_entropy
        branches = num_outputs if self.branch_for_each_class else 1
        self.embed = nn.Linear(in_dim, hidden_dim)
        self.dropout = nn.Dropout(dropout)
        self.attention = AttentionScorer(
            hidden_dim, attention_dim, branches, gated=gated, dropout=dropout
        )
        self.head = nn.Linear(hidden_dim, num_outputs)
        self.instance_heads = nn.ModuleList(nn.Linear(hidden_dim, 2) for _ in range(num_outputs))

    def forward(self, features: Tensor, coords: Tensor | None = None) -> BagOutput:
        tiles = self.dropout(self.embed(features).relu_())  # (N, hidden_dim)
        ranking = self.attention(tiles)
        weights = ranking.softmax(dim=0)
        pooled = weights.T @ tiles  # (branches, hidden_dim)
        # Row c of the head reads branch c, or the only one.
        logits = (pooled * self.head.weight).sum(dim=1) + self.head.bias
        return BagOutput(logits, pooled.flatten(), weights, {"tiles": tiles, "ranking": ranking})

    def loss(
        self, output: BagOutput, target: Tensor, criterion: Callable[[Tensor, Tensor], Tensor]
    ) -> dict[str, Tensor]:
        """The bag's loss and the instance clustering.

        Clustering needs a class. For any other target, zoo trains on the bag's loss alone.
        """
        bag = criterion(output.logits, target.to(output.logits.device, non_blocking=True))
        true = int(target)
        classes = range(self.num_outputs) if self.subtyping else [true]
        losses = torch.stack([self._clustering(output, index, index == true) for index in classes])
        return {"bag": self.bag_weight * bag, "instance": (1 - self.bag_weight) * losses.mean()}

    def _clustering(self, output: BagOutput, index: int, is_true: bool) -> Tensor:
        """Label a class's most attended tiles 1 and its least attended 0, if it is the true class.

        For any other class, the most attended tiles are labelled 0.
        """
        ranking = output.extras["ranking"][:, index if self.branch_for_each_class else 0]
        # In a small bag, no tile may be among both the most and the least attended.
        count = min(self.cluster_tiles, max(1, len(ranking) // 2))
        chosen = ranking.topk(count).indices
        labels = torch.full_like(chosen, is_true)
        if is_true and len(ranking) > 1:
            chosen = torch.cat([chosen, ranking.topk(count, largest=False).indices])
            labels = F.pad(labels, (0, count))
        logits = self.instance_heads[index](output.extras["tiles"][chosen])
        return self.instance_loss(logits, labels)

    @classmethod
    def from_checkpoint(cls, state_dict: Mapping[str, Tensor]) -> Self | None:
        last = "classifiers.0.weight" if cls.branch_for_each_class else "classifiers.weight"
        if last not in state_dict or "instance_classifiers.0.weight" not in state_dict:
            return None
        weights = rename(state_dict, _AUTHORS_KEYS)
        weights.pop("instance_loss_fn.labels", None)
        if cls.branch_for_each_class:
            branches = range(len(weights["attention.score.weight"]))
            for part in ("weight", "bias"):
                rows = [weights.pop(f"head.{branch}.{part}") for branch in branches]
                weights[f"head.{part}"] = torch.cat(rows)
        hidden_dim, in_dim = weights["embed.weight"].shape
        model = cls(
            in_dim,
            len(weights["head.weight"]),
            hidden_dim=hidden_dim,
            attention_dim=len(weights["attention.content.weight"]),
            gated="attention.gate.weight" in weights,
        )
        model.load_state_dict(weights)
        return model


def smooth_svm(logits: Tensor, labels: Tensor) -> Tensor:
    """The smooth top-1 SVM loss for two classes, with margin and temperature 1."""
    right = logits.gather(1, labels[:, None])[:, 0]
    lead = logits.sum(dim=1) - 2 * right  # of the wrong class
    # Where one logit is far ahead, the authors' loss is the plain hinge.
    return torch.where(lead.abs() >= math.log(1000), (lead + 1).relu(), F.softplus(lead + 1)).mean()

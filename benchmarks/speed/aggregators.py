"""A bag of 8,800 tiles with 1024 features, beside torchmil's model of the same layer sizes.

Ours includes the tile scores, and torchmil's does not.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

import zoo
from benchmarks.speed.measuring import Figure, Setup

DIM = 1024


def built_in() -> list[str]:
    return [
        entry.name for entry in zoo.list_plugins("aggregator") if entry.distribution == "medzoo"
    ]


def torchmils(name: str) -> nn.Module | None:
    """Build torchmil's version of an aggregator at our sizes, as its defaults are smaller."""
    if not find_spec("torchmil"):
        return None
    from torchmil import models

    def embed(width: int, *more: nn.Module) -> nn.Module:
        return nn.Sequential(nn.Linear(DIM, width), nn.ReLU(), *more)

    match name:
        case "transmil":
            return models.TransMIL((DIM,), n_heads=8, dropout=0.1)
        case "abmil":
            return models.ABMIL((DIM,), feat_ext=embed(500))
        case "clam-sb":
            return models.CLAM_SB((DIM,), 256, gated=True, feat_ext=embed(512, nn.Dropout(0.25)))
        case "dsmil":
            return models.DSMIL((DIM,), nonlinear_q=True)
    return None


def one_pass(model: nn.Module, logits: Callable[[Any], Tensor], backward: bool) -> None:
    model.train(backward).zero_grad()
    with torch.inference_mode(not backward):
        found = logits(model)
    if backward:
        found.sum().backward()


def our_pass(name: str, features: Tensor, backward: bool) -> Callable[[], None]:
    model = zoo.create(f"medzoo/{name}", in_dim=DIM, num_outputs=2).to(features.device)
    return partial(one_pass, model, lambda net: net(features).logits, backward)


def measure(setup: Setup) -> Iterator[Figure]:
    features = torch.rand(setup.size(8_800, 20), DIM, device=setup.device)
    for backward in (False, True):
        for name in built_in():
            case = f"`{name}`, {'forward and backward' if backward else 'inference'}"
            forms = [our_pass(name, features, backward)]
            if model := torchmils(name):
                model.to(setup.device)
                forms.append(partial(one_pass, model, lambda net: net(features[None]), backward))
            ours, *theirs = (1e3 * seconds for seconds in setup.seconds(forms, 7))
            if theirs:
                yield Figure.gain(case, theirs[0], ours, "ms", least=1)
            else:
                yield Figure(case, None, ours, "ms")
    if not find_spec("torchmil"):
        print("\ntorchmil is not installed: `pip install -e '.[bench]'` adds the baselines.")

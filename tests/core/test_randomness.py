"""Seeding a block leaves the caller's generators as they were, on every GPU."""

from contextlib import contextmanager

import pytest
import torch

from zoo.core.randomness import torch_seed


@pytest.fixture
def states(monkeypatch):
    """The generators of three mock GPUs, of which the first is the current one."""
    states, current = ["a", "b", "c"], [0]

    @contextmanager
    def using(device):
        current.append(device.index)
        yield
        current.pop()

    mocks = {
        "is_initialized": lambda: True,
        "current_device": lambda: current[-1],
        "device": using,
        "get_rng_state": states.__getitem__,
        "set_rng_state": lambda state, index: states.__setitem__(index, state),
        "manual_seed": lambda seed: states.__setitem__(current[-1], seed),
        "manual_seed_all": lambda seed: states.__setitem__(slice(None), [seed] * 3),
    }
    for name, mock in mocks.items():
        monkeypatch.setattr(torch.cuda, name, mock)
    return states


def test_only_the_gpu_in_use_is_seeded_and_it_is_restored(states):
    before = torch.get_rng_state()
    with torch_seed(1, torch.device("cuda:1")):
        assert states == ["a", 1, "c"] and torch.initial_seed() == 1
        with torch_seed(2):
            assert states == ["a", 2, "c"]
        assert states == ["a", 1, "c"]
    assert states == ["a", "b", "c"] and torch.equal(torch.get_rng_state(), before)

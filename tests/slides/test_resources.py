"""Handles and memory must not pile up over many slides, nor memory explode on a large bag."""

import gc
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import zoo
from tests.support.bags import AGGREGATORS
from tests.support.tissue import marked_slide

pytestmark = pytest.mark.draws

HANDLES = Path("/proc/self/fd")


@pytest.mark.skipif(not HANDLES.exists(), reason="needs /proc")
@pytest.mark.slow
def test_slides_good_and_broken_leave_no_handle_or_pixels_behind(tmp_path):
    whole = marked_slide(tmp_path / "whole.tif", 1, (512, 512), None).read_bytes()

    def in_use_after(count):
        folder = tmp_path / str(count)
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.tif").write_bytes(whole[: len(whole) // (1 + number % 2)])
        outcomes = zoo.extract(folder, out=folder / "out", encoder="colour", mpp=1, tile_size=128)
        assert [outcome.status for outcome in outcomes].count("done") == count // 2
        handles = len(list(HANDLES.iterdir()))  # before the collector can close any
        gc.collect()
        return handles, tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = in_use_after(2), in_use_after(16)
    finally:
        tracemalloc.stop()
    assert after[0] <= before[0]
    assert after[1] - before[1] < 512 * 512 * 3  # one slide's pixels


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        sizes = [leaf.numel() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        self.elements = max([self.elements, *sizes])
        return result


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.slow
def test_50000_tiles_get_their_scores_with_no_tensor_beyond_linear_size(name):
    model = zoo.create(name, in_dim=16, num_outputs=2).eval()
    with torch.no_grad(), LargestTensor() as largest:
        scores = model(torch.rand(50_000, 16)).scores
    assert len(scores) == 50_000
    assert 50_000 * 16 <= largest.elements < 50_000 * 600


def test_a_pictures_pixels_are_freed_without_the_collector(cohort, marker_model, tmp_path):
    def draw():
        result = marker_model.predict(cohort / "slides" / "001.tif", preview=tmp_path / "a.png")
        result.save_heatmap(tmp_path / "b.png")

    draw()
    gc.disable()
    tracemalloc.start()
    try:
        draw()
        traces = tracemalloc.take_snapshot().traces
        arrays = [trace.size for trace in traces if trace.domain == np.lib.tracemalloc_domain]
        assert sum(arrays) < 1e6  # a third of the preview's pixels
    finally:
        tracemalloc.stop()
        gc.enable()

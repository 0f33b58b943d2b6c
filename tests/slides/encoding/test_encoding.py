"""Running an encoder: folded batch norms, batches that fit in memory, and looking ahead."""

import gc
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import timm
import torch
from torch.nn import functional as F

import zoo
from tests.support.labs.lab import ColourEncoder
from tests.support.tissue import marked_slide, texture
from zoo.demo.drawing import write_pyramid
from zoo.slides.encoding import tile_encoder as encoding
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.features.bags import read_bag
from zoo.slides.reading import slide
from zoo.slides.tiling import plan as tiling
from zoo_encoders.folding import optimize

SETTINGS = {"encoder": "colour", "mpp": 1, "tile_size": 32}


def features_in(file):
    with h5py.File(file) as stored:
        return torch.from_numpy(stored["features"][()])


def norms_of(network):
    return [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]


@pytest.fixture
def slides(tmp_path):
    for seed in range(3):
        marked_slide(tmp_path / "slides" / f"{seed}.tif", 1, (192, 192), (32, 64), seed=seed)
    return tmp_path / "slides"


@pytest.mark.parametrize(
    ("name", "share_left"),
    [("resnet18", 0), ("resnet26d", 0.04), ("test_efficientnet", 1), ("resnetv2_18", 1)],
)
@torch.no_grad()
def test_folding_keeps_a_networks_answer(name, share_left):
    torch.manual_seed(0)
    network, images = timm.create_model(name, num_classes=0), torch.randn(2, 3, 64, 64)
    for norm in (before := norms_of(network)):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values.uniform_(0.5, 1)
    expected = network.eval()(images)
    optimize(network)
    torch.testing.assert_close(network(images), expected, atol=1e-4, rtol=1e-4)
    assert len(norms_of(network)) <= share_left * len(before)


@torch.no_grad()
def test_a_model_encodes_folded_what_the_plain_encoder_gives(another_machine):
    another_machine()  # whose cache has no graph of this encoder
    tiles, model = texture((96, 96))[None], zoo.load("transmil-camelyon16.pcam", device="cpu")
    expected = zoo.create("resnet50")(torch.from_numpy(tiles))
    np.testing.assert_allclose(model.encode_tiles(tiles), expected, atol=1e-4)
    assert not norms_of(model.encoder._encoder)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.slow
def test_bfloat16_gives_nearly_the_features_of_float32(slides, tmp_path, cli, device):
    found = []
    for flags in (["--device=cpu"], [f"--device={device}", "--precision=bfloat16"]):
        flags += ["--mpp=1", "--tile-size=96", "--overwrite", "--out", tmp_path]
        assert cli("extract", slides / "0.tif", *flags).status == 0
        found.append(features_in(tmp_path / "0.h5"))
    assert found[1].dtype == torch.float32 and not torch.equal(*found)
    assert F.cosine_similarity(*found).min() > 0.999


def test_an_unknown_precision_is_refused(slides, tmp_path):
    with pytest.raises(zoo.ZooError, match="Did you mean 'bfloat16'"):
        zoo.extract(slides, out=tmp_path, precision="bfloat", **SETTINGS)
    with pytest.raises(zoo.ZooError, match="predicts in float32"):
        zoo.load("medclip-chestxray14", precision="bfloat16")


@pytest.mark.parametrize(
    ("allows", "device", "precision", "expected"),
    [
        (["bfloat16"], "cuda:1", "auto", "bfloat16"),
        (["bfloat16"], "cuda:0", "auto", "float32"),
        (["bfloat16", "float16"], "cuda:0", "auto", "float16"),
        (["float16"], "cuda:1", "auto", "float16"),
        (["bfloat16", "float16"], "cpu", "auto", "float32"),
        ([], "cuda:1", "auto", "float32"),
        (["bfloat16"], "cuda:1", "float32", "float32"),
        ([], "cpu", "bfloat16", "bfloat16"),
    ],
)
def test_half_precision_is_the_default_only_if_the_encoder_and_the_chosen_gpu_allow_it(
    allows, device, precision, expected, monkeypatch
):
    """The mock machine has two GPUs. The first can only emulate bfloat16."""
    current = [0]

    @contextmanager
    def select(gpu):
        current.append(gpu.index)
        yield
        current.pop()

    def is_supported(including_emulation=True):
        return including_emulation or current[-1] == 1

    monkeypatch.setattr(torch.cuda, "device", select)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", is_supported)
    encoder = SimpleNamespace(
        allows_bfloat16="bfloat16" in allows, allows_float16="float16" in allows
    )
    assert encoding._arithmetic(encoder, torch.device(device), precision) == expected


def test_float16_is_used_and_recorded_and_an_overflow_is_refused(slides, tmp_path, monkeypatch):
    def brightness(encoder, tiles):
        return tiles.float().mean(dim=(1, 2)) @ torch.full((3, encoder.record.dim), weight)

    monkeypatch.setattr(ColourEncoder, "forward", brightness)
    weight, settings = 0.1, SETTINGS | {"precision": "float16", "device": "cpu"}
    [outcome] = zoo.extract(slides / "0.tif", out=tmp_path / "fine", **settings)
    features = features_in(outcome.path)
    assert features.dtype == torch.float32 and torch.equal(features, features.half().float())
    assert read_bag(outcome.path).record.precision == "float16"
    weight = 1000.0
    with pytest.raises(zoo.ZooError, match="overflows in float16"):
        zoo.extract(slides / "0.tif", out=tmp_path / "too-large", **settings)


def test_a_slide_is_opened_once(slides, tmp_path, monkeypatch, marker_model):
    opened, open_backend = [], slide.open_backend
    monkeypatch.setattr(
        slide, "open_backend", lambda path: opened.append(path) or open_backend(path)
    )
    zoo.extract(slides / "0.tif", out=tmp_path, **SETTINGS)
    marker_model.predict(slides / "1.tif")
    assert opened == [slides / "0.tif", slides / "1.tif"]


def limit_memory(monkeypatch, tiles_that_fit, error=torch.OutOfMemoryError):
    forward, sizes = ColourEncoder.forward, []

    def limited(self, tiles):
        sizes.append(len(tiles))
        if len(tiles) > tiles_that_fit:
            raise error
        return forward(self, tiles)

    monkeypatch.setattr(ColourEncoder, "forward", limited)
    return sizes


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError, RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")]
)
@pytest.mark.slow
def test_out_of_memory_halves_the_batch_for_good_and_loses_no_tile(
    slides, tmp_path, monkeypatch, error
):
    zoo.extract(slides, out=tmp_path / "roomy", **SETTINGS)
    sizes = limit_memory(monkeypatch, 5, error)
    zoo.extract(slides, out=tmp_path / "tight", **SETTINGS)
    assert [size for size in sizes if size > 5] == [36, 18, 9]
    for name in ("0.h5", "2.h5"):
        torch.testing.assert_close(
            *(features_in(tmp_path / run / name) for run in ("roomy", "tight"))
        )


def test_no_memory_for_one_tile_is_explained(slides, tmp_path, monkeypatch):
    limit_memory(monkeypatch, 0)
    with pytest.raises(zoo.ZooError, match="too little free memory"):
        zoo.extract(slides, out=tmp_path, **SETTINGS)


@pytest.mark.gpu
def test_a_gpu_that_really_runs_out_goes_on():
    model, tiles = (
        zoo.load("transmil-camelyon16.pcam", device="cuda"),
        np.zeros((2000, 96, 96, 3), "u1"),
    )
    expected = model.encode_tiles(tiles[:1])
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2**27
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        found = model.encode_tiles(tiles)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert model.encoder._batch_size < encoding._batch_pixels(model.device) // 96**2
    assert F.cosine_similarity(torch.tensor(found), torch.tensor(expected)).min() > 0.999


@pytest.mark.parametrize("command", ["extract", "predict"])
@pytest.mark.slow
def test_the_next_slide_is_prepared_while_this_one_encodes(
    slides, tmp_path, monkeypatch, cli, marker_model, command
):
    planned, second_planned, seen = [], threading.Event(), []
    tissue_mask, encode_slide = tiling.tissue_mask, TileEncoder.encode_slide

    def noting(*arguments):
        planned.append(1)
        if len(planned) == 2:
            second_planned.set()
        return tissue_mask(*arguments)

    def waiting(*arguments):
        seen.append(second_planned.wait(20) and len(planned))
        return encode_slide(*arguments)

    monkeypatch.setattr(tiling, "tissue_mask", noting)
    monkeypatch.setattr(TileEncoder, "encode_slide", waiting)
    cutting = ["--encoder=colour", "--mpp=1", "--tile-size=32"]
    how = [marker_model.folder] if command == "predict" else cutting
    assert cli(command, *how, slides, "--out", tmp_path / "out").status == 0
    assert len(seen) == 3 and seen[0] == 2  # only one slide is prepared ahead


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="counts open files as Linux does")
@pytest.mark.slow
@pytest.mark.draws
def test_slides_leave_no_file_open_and_no_thread(tmp_path):
    def in_use():
        return len(list(Path("/proc/self/fd").iterdir())), threading.active_count()

    for number in range(4):
        write_pyramid(tmp_path / "slides" / f"{number}.tif", texture((512, 512)), 1)
    cut = tmp_path / "slides" / "1.tif"
    cut.write_bytes(cut.read_bytes()[:-2000])
    zoo.extract(tmp_path / "slides" / "0.tif", out=tmp_path / "warm", **SETTINGS)
    gc.collect()
    gc.disable()  # a slide that only the garbage collector would close counts as a leak
    try:
        before = in_use()
        outcomes = zoo.extract(tmp_path / "slides", out=tmp_path / "out", **SETTINGS)
        assert in_use() <= before and outcomes[-1].status == "done"
    finally:
        gc.enable()

"""ResNets on a CPU run in ONNX Runtime: the same features in float32, and others in int8."""

import copy
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from torch.nn import functional as F

import zoo
from tests.support.tissue import marked_slide
from zoo.registry.build import choose
from zoo.slides.encoding.int8 import drawn_tiles
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.features.bags import read_bag
from zoo.slides.records import Tiling
from zoo_encoders.timm_model import TimmEncoder

TILES = drawn_tiles(48)[:, ::-1]


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("resnet")
    timm.models.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return folder


def encoder_of(source, precision="auto", **options):
    plugin = choose("encoder", str(source), {"resize": None} | options)
    return TileEncoder(plugin, Tiling(tile_size=48), torch.device("cpu"), precision)


@torch.no_grad()
def in_torch(source, resize=None):
    return TimmEncoder(source=str(source), resize=resize)(torch.from_numpy(TILES.copy()))


@pytest.mark.parametrize("resize", [None, 32, 64])
def test_float32_gives_torchs_features(resnet, resize):
    encoder = encoder_of(resnet, resize=resize)
    assert encoder._onnx and encoder.precision == "float32"
    for one in (encoder, copy.deepcopy(encoder)):
        np.testing.assert_allclose(one.encode_tiles(TILES), in_torch(resnet, resize), atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        lambda features: features + torch.onnx.is_in_onnx_export(),
        lambda features: features.logcumsumexp(1).lgamma(),
    ],
    ids=["other features", "unknown operator"],
)
def test_what_onnx_runs_wrongly_or_not_at_all_stays_in_torch(resnet, monkeypatch, caplog, change):
    encode = TimmEncoder._encode
    monkeypatch.setattr(TimmEncoder, "_encode", lambda *given: change(encode(*given)))
    found = encoder_of(resnet).encode_tiles(TILES)
    np.testing.assert_allclose(found, in_torch(resnet), atol=1e-4)
    assert "runs in torch" in caplog.text


def test_int8_is_close_repeatable_and_the_same_in_any_batch(resnet):
    found = encoder_of(resnet, "int8").encode_tiles(TILES)
    assert not np.allclose(found, in_torch(resnet), atol=1e-5)
    assert F.cosine_similarity(torch.from_numpy(found), in_torch(resnet)).min() > 0.99
    alone = encoder_of(resnet, "int8").encode_tiles(TILES[3:4])
    np.testing.assert_allclose(alone, found[3:4], atol=1e-6)


def test_int8_is_refused_for_an_encoder_that_stays_in_torch():
    with pytest.raises(zoo.ZooError, match="no colour in int8"):
        TileEncoder(choose("encoder", "colour", {}), Tiling(), torch.device("cpu"), "int8")


@pytest.mark.slow
def test_int8_counts_as_another_encoder(resnet, tmp_path):
    slides = tmp_path / "slides"
    for seed in range(12):
        marked_slide(slides / f"s{seed}.tif", 1, (192, 192), (32, 64), seed=seed)
    settings = {"encoder": resnet, "encoder_options": {"resize": None}, "mpp": 1, "tile_size": 32}
    zoo.extract(slides, out=tmp_path / "int8", precision="int8", **settings)
    zoo.extract(slides / "s0.tif", out=tmp_path / "float32", device="cpu", **settings)
    for precision in ("int8", "float32"):
        assert read_bag(tmp_path / precision / "s0.h5").record.precision == precision
    with pytest.raises(zoo.ZooError, match="int8"):
        zoo.extract(slides, out=tmp_path / "int8", **settings)

    labels = pd.DataFrame({"slide_id": [f"s{n}" for n in range(12)], "label": list("ab") * 6})
    run = zoo.train(
        features=tmp_path / "int8",
        labels=labels,
        aggregator="mean",
        train={"epochs": 1},
        out=tmp_path / "run",
    )
    model = zoo.load(run.path / "model", device="cpu")
    from_slide, from_file = model.predict([slides / "s0.tif"]) + model.predict(
        [tmp_path / "int8" / "s0.h5"]
    )
    np.testing.assert_allclose(from_slide.scores, from_file.scores, atol=1e-6)
    assert "in int8" in model.readme()
    with pytest.raises(zoo.ZooError, match="int8"):
        model.predict(tmp_path / "float32" / "s0.h5")
    with pytest.raises(zoo.ZooError, match="Leave out the precision"):
        zoo.load("transmil-camelyon16", precision="int8").predict(slides / "s0.tif")


@pytest.mark.slow
def test_usage_reports_are_off_before_onnx_runtime_starts(tmp_path):
    """A stand-in for the library notes what the real one would find when it is imported."""
    stand_in = "import os\nprint(os.environ['ORT_DISABLE_TELEMETRY'])\n"
    (tmp_path / "onnxruntime.py").write_text(stand_in + "def disable_telemetry_events(): ...\n")
    program = (
        "from zoo.slides.encoding import tile_encoder, onnx_encoder as it; it.import_runtime()"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    call = [sys.executable, "-c", program]
    printed = subprocess.check_output(call, cwd=tmp_path, env=environment, text=True)
    assert printed.split() == ["1"]

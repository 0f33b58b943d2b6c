"""The encoder that runs an ONNX file."""

import copy

import onnx
import pytest
import torch

import zoo
from benchmarks.public.stand_ins import small_encoder, write_onnx

TILES = torch.randint(256, (5, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A network, and its file, which fixes the batch at two tiles of 32 px."""
    network, file = small_encoder(dim=6), tmp_path_factory.mktemp("onnx") / "ours.onnx"
    write_onnx(network, file, side=32, batch_size=2)
    return network, file


def test_any_number_of_tiles_gets_the_networks_features(exported):
    network, file = exported
    encoder = zoo.create(str(file), kind="encoder", normalize="half")
    expected = network(TILES.permute(0, 3, 1, 2) / 127.5 - 1)
    for one in (encoder, copy.deepcopy(encoder)):
        assert torch.allclose(one(TILES), expected, atol=1e-5)
    assert (encoder.record.dim, encoder.record.resize) == (6, 32)


def test_it_keeps_the_contract_with_weights_in_a_second_file(exported, tmp_path):
    apart = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 256}
    onnx.save(onnx.load(exported[1]), tmp_path / "model.onnx", **apart)
    options = {"normalize": [[0.1, 0.2, 0.3], [1, 1, 1]]}
    zoo.testing.check_plugin(f"onnx:{tmp_path}", options=options)
    before = zoo.create(f"onnx:{tmp_path}", **options).record.weights_sha256
    (data := tmp_path / "weights.data").write_bytes(bytes(data.stat().st_size))
    assert zoo.create(f"onnx:{tmp_path}", **options).record.weights_sha256 != before


def test_it_extracts_slides(exported, cohort, tmp_path, cli):
    flags = "--encoder", exported[1], "--mpp", "1", "--tile-size", "64", "--out", tmp_path
    slide = cohort / "slides" / "000.tif"
    assert "normalize=imagenet" in cli("extract", slide, *flags).err
    assert cli("extract", slide, *flags, "--encoder-option", "normalize=imagenet").status == 0
    assert (tmp_path / "000.h5").is_file()


def test_what_is_no_encoder_is_explained(exported, tmp_path):
    write_onnx(small_encoder()[:1], maps := tmp_path / "maps.onnx", side=32)
    (damaged := tmp_path / "damaged.onnx").write_bytes(b"not a graph")
    faults = {maps: "with its pooling", damaged: "cannot be loaded", tmp_path: "does not exist"}
    for source, message in faults.items():
        with pytest.raises(zoo.ZooError, match=message):
            zoo.create(f"onnx:{source}", normalize="none")
    write_onnx(small_encoder(dim=6), tmp_path / "model.onnx")
    with pytest.raises(zoo.ZooError, match="is not CTransPath: it gives 6 features"):
        zoo.create(f"ctranspath:{tmp_path}")

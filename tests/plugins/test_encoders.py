"""These download ResNet50 and DINOv2-small once, into the Hub's cache."""

import shutil
from pathlib import Path

import pytest
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

import zoo
from tests.support.tissue import texture

TILES = torch.stack([torch.from_numpy(texture((64, 64), seed=seed)) for seed in range(2)])
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
NORMALISED = ((TILES / 255 - MEAN) / STD).permute(0, 3, 1, 2)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def resnet_copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    for name in ("config.json", "model.safetensors"):
        shutil.copy(hf_hub_download("timm/resnet50.a1_in1k", name), folder)
    return folder


def test_resnet50_is_timms_cut_after_layer_3():
    encoder = zoo.create("resnet50")
    reference = timm.create_model("resnet50.a1_in1k", pretrained=True, features_only=True).eval()
    expected = reference(NORMALISED)[3].mean(dim=(2, 3))
    torch.testing.assert_close(encoder(TILES), expected, atol=1e-4, rtol=1e-4)
    assert (encoder.record.dim, encoder.record.resize) == (1024, None)


@pytest.mark.slow
def test_a_local_copy_has_the_hubs_record(resnet_copy):
    copy, hub = (dict(zoo.create(name).record) for name in (f"resnet50:{resnet_copy}", "resnet50"))
    assert copy | {"license": "apache-2.0"} == hub  # the folder does not state a licence
    whole = zoo.create(str(resnet_copy), kind="encoder")
    hub = dict(zoo.create("timm:timm/resnet50.a1_in1k").record)
    assert dict(whole.record) | {"license": "apache-2.0"} == hub
    assert (whole(TILES).shape, whole.record.resize) == ((2, 2048), 224)


def test_a_model_takes_a_local_copy_of_its_encoder_and_no_other(resnet_copy, tmp_path):
    tiles = texture((96, 96))[None]
    expected = zoo.load("transmil-camelyon16.pcam").encode_tiles(tiles)
    offline = zoo.load("transmil-camelyon16.pcam", encoder_weights=resnet_copy)
    assert (offline.encode_tiles(tiles) == expected).all()

    weights = load_file(resnet_copy / "model.safetensors")
    weights["conv1.weight"][0, 0, 0, 0] += 0.01
    save_file(weights, tmp_path / "model.safetensors")
    shutil.copy(resnet_copy / "config.json", tmp_path)
    with pytest.raises(zoo.ZooError, match="weights_sha256"):
        zoo.load("transmil-camelyon16.pcam", encoder_weights=tmp_path).encode_tiles(tiles)


@pytest.mark.slow
def test_a_transformers_model_gives_its_class_token_or_its_mean():
    name = "facebook/dinov2-small"
    tokens = transformers.AutoModel.from_pretrained(name)(NORMALISED).last_hidden_state
    encoder = zoo.create(f"hf:{name}", pooling="cls+mean", resize=None)
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)
    torch.testing.assert_close(encoder(TILES), expected, atol=1e-4, rtol=1e-4)
    record = zoo.create(f"hf:{name}").record
    assert (record.pooling, record.dim, record.resize) == ("cls", 384, 224)


def test_a_pooler_that_the_checkpoint_lacks_does_not_change_the_hash(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.ViTConfig(num_hidden_layers=1, image_size=32, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    first, second = zoo.create(f"hf:{tmp_path}"), zoo.create(str(tmp_path), kind="encoder")
    assert first.record == second.record
    assert (first(TILES).shape, first.record.mean) == ((2, 16), (0.5, 0.5, 0.5))


@pytest.mark.slow
def test_a_timm_transformer_pools_without_its_registers_and_needs_its_size(tmp_path, cohort):
    network = timm.create_model("vit_wee_patch16_reg1_gap_256").eval()
    timm.models.save_for_hf(network, tmp_path, safe_serialization=True)
    encoder = zoo.create(f"timm:{tmp_path}", pooling="mean")
    expected = network.forward_features(encoder.preprocess(TILES))[:, 1:].mean(dim=1)
    torch.testing.assert_close(encoder(TILES), expected)
    with pytest.raises(zoo.ZooError, match="no class token"):
        zoo.create(f"timm:{tmp_path}", pooling="cls")
    settings = {"encoder": tmp_path, "encoder_options": {"resize": None}, "tile_size": 64}
    with pytest.raises(zoo.ZooError, match="cannot encode a tile of 64"):
        zoo.extract(cohort / "slides", out=tmp_path / "out", **settings)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("timm:no_such_network", "cannot be loaded"),
        ("timm", "'source' is missing"),
        ("owkin/phikon", "write timm:owkin/phikon or hf:owkin/phikon"),
        (str(Path(__file__).parent), "cannot be loaded"),
    ],
)
def test_an_encoder_that_cannot_be_had_is_explained(name, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.create(name, kind="encoder")


def tiny_checkpoint(folder, architecture, extra=None, **settings):
    """A transformers model with random weights, and one `extra` weight that its class lacks."""
    network = getattr(transformers, architecture)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    network(network.config_class(patch_size=16, **sizes, **settings)).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    if extra:
        file = folder / "model.safetensors"
        save_file(load_file(file) | {extra: torch.ones(1, 4, 8)}, file, {"format": "pt"})
    return f"hf:{folder}"


@pytest.mark.parametrize(
    ("architecture", "extra"),
    [
        ("Dinov2Model", "embeddings.register_tokens"),
        ("Dinov2Model", "register_tokens"),
        ("Dinov2Model", "encoder.layer.0.attention.head_gate.weight"),
        ("Dinov2Model", "adapter.weight"),
        ("Dinov2ForImageClassification", "dinov2.embeddings.register_tokens"),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"auto_map": {"AutoModel": "theirs.WithRegisters"}}])
def test_weights_with_no_place_are_refused(tmp_path, architecture, extra, settings):
    with pytest.raises(zoo.ZooError, match=rf"has no place, such as \S*{extra.split('.')[-1]}"):
        zoo.create(tiny_checkpoint(tmp_path, architecture, extra, **settings))


@pytest.mark.parametrize(
    ("architecture", "extra"),
    [
        ("Dinov2ForImageClassification", None),
        ("ViTForMaskedImageModeling", None),
        ("BeitForMaskedImageModeling", None),
        ("DeiTForImageClassificationWithTeacher", None),
        ("Dinov2Model", "dino_head.mlp.weight"),
    ],
)
def test_a_head_is_dropped(tmp_path, architecture, extra):
    assert zoo.create(tiny_checkpoint(tmp_path, architecture, extra))(TILES).shape == (2, 8)

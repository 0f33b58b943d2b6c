"""The expected answers come from torchvision, timm and the checkpoints' own keys."""

import json
import shutil

import numpy as np
import pytest
import timm
import torch
import torchvision
from huggingface_hub import ModelCard, constants
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn import functional as F
from torchvision import transforms

import zoo
from benchmarks.public.stand_ins import small_encoder, write_onnx
from tests.support.hub import Repo
from zoo.store.folder import files_in

IMAGENET = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def tiles(side, count=2):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), dtype=np.uint8)


def prepared(pixels, *steps):
    return torch.stack([transforms.Compose(steps)(Image.fromarray(tile)) for tile in pixels])


def probabilities(model, pixels):
    return np.array([list(answer.probabilities.values()) for answer in model.predict(pixels)])


def layer(weights, name, inputs):
    return F.linear(inputs, weights[f"{name}.weight"].flatten(1), weights[f"{name}.bias"])


@torch.no_grad()
def resnet_features(weights, prefix, images):
    layers = torch.nn.Sequential(*list(torchvision.models.resnet18().children())[:-1]).eval()
    layers.load_state_dict({k.removeprefix(prefix): w for k, w in weights.items() if prefix in k})
    return layers(images).flatten(1)


def changed(example, tmp_path, **settings):
    folder = shutil.copytree(example, tmp_path / "changed")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | settings))
    return folder


def serve(hub, name, folder, commit=None, **others):
    files = {name: file.read_bytes() for name, file in files_in(folder).items()} | others
    hub.repos[name] = repo = Repo(private=False)
    repo.commits[commit or "1" * 40] = files


def test_wsinfers_transforms_are_followed_to_the_grey_level(examples):
    model, pixels = zoo.load(examples["wsinfer"], device="cpu"), tiles(100)
    network = timm.create_model("test_resnet", num_classes=2).eval()
    network.load_state_dict(load_file(examples["wsinfer"] / "model.safetensors"))
    normalize = transforms.Normalize([0.7, 0.6, 0.7], [0.1, 0.15, 0.1])
    images = prepared(pixels, transforms.Resize(64), transforms.ToTensor(), normalize)
    assert torch.allclose(
        model.networks[0].encoder.preprocess(torch.tensor(pixels)), images, atol=1e-5
    )
    expected = network(images).softmax(1).detach()
    np.testing.assert_allclose(probabilities(model, pixels), expected, atol=1e-5)
    config = model.config
    assert (config.tile_size, config.mpp, config.target.positive) == (100, 0.5, "Tumor")
    assert zoo.load(examples["wsinfer"] / "model.safetensors").folder == model.folder


@pytest.mark.slow
def test_monais_sigmoid_by_name_and_by_address(examples, hub):
    serve(hub, "MONAI/pathology_tumor_detection", examples["monai"], **{"scripts/run.py": b"1/0"})
    model, pixels = zoo.load("monai-metastasis", device="cpu"), tiles(224, count=1)
    weights = torch.load(examples["monai"] / "models" / "model.pt")
    images = torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    expected = layer(weights, "fc", resnet_features(weights, "features.", images)).sigmoid()
    np.testing.assert_allclose(probabilities(model, pixels)[:, 1:], expected, atol=1e-5)
    assert (model.config.mpp, model.config.card.license) == (0.243, "apache-2.0")
    assert ModelCard(model.readme()).data.base_model == ["MONAI/pathology_tumor_detection"]
    unnamed = zoo.import_checkpoint("hf://MONAI/pathology_tumor_detection")
    assert unnamed.config.record.weights_sha256 == model.config.record.weights_sha256
    assert not [request for request in hub.requests if "scripts" in request]


@pytest.mark.slow
def test_tiatoolboxs_one_file_is_fetched_and_loads_offline(examples, hub, monkeypatch):
    file = examples["tiatoolbox"]
    serve(hub, "TIACentre/TIAToolbox_pretrained_weights", file.parent, **{"other.pth": b""})
    zoo.pull("tiatoolbox-lymphnode")
    assert not [request for request in hub.requests if "other" in request]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    model, pixels, weights = zoo.load("tiatoolbox-lymphnode"), tiles(96), torch.load(file)
    features = resnet_features(weights, "feat_extract.", prepared(pixels, transforms.ToTensor()))
    expected = layer(weights, "classifier", features).softmax(1)
    np.testing.assert_allclose(probabilities(model, pixels), expected, atol=1e-5)
    assert (model.config.tile_size, model.config.mpp) == (96, 1)


def test_wsinfer_mil_runs_from_its_pinned_files_and_no_torchscript(examples, hub, cohort, tmp_path):
    [entry] = [one for one in zoo.list_models() if one.name == "wsinfer-mil-metastasis"]
    name, commit = entry.source.removeprefix("hf://").split("@")
    serve(hub, name, examples["wsinfer-mil"], commit, **{"torchscript_model.pt": b"a program"})
    write_onnx(encoder := small_encoder(), tmp_path / "encoder" / "model.onnx")
    pinned = "d426c122c59cf1db044745ceebdf775064020a89"
    serve(hub, "kaczmarj/CTransPath", tmp_path / "encoder", pinned)
    hub.repos["kaczmarj/CTransPath"].commit({"model.onnx": b"a later file"})
    model, pixels = zoo.load(entry.name, device="cpu"), tiles(256, count=3)
    result = model.predict(model.encode_tiles(pixels))

    weights = load_file(examples["wsinfer-mil"] / "model.safetensors")
    features = encoder(prepared(pixels, transforms.Resize(224), transforms.ToTensor(), IMAGENET))
    embedded = layer(weights, "encoder.0", features.detach()).relu()
    content = layer(weights, "attention_weights.attention_V.0", embedded).tanh()
    gate = layer(weights, "attention_weights.attention_U.0", embedded).sigmoid()
    attention = layer(weights, "attention_weights.attention_weights", content * gate).softmax(0)
    expected = layer(weights, "head", attention[:, 0] @ embedded).softmax(0)
    assert result.probabilities["metastasis"] == pytest.approx(expected[1].item(), abs=1e-5)
    tiling = model.preprocessing.tiling
    assert tiling.tile_size * tiling.mpp == 128 and "gpl-3.0" in model.readme()
    assert not [request for request in hub.requests if "torchscript" in request]


def test_an_import_takes_what_the_user_states_and_serves_as_an_encoder(examples, tmp_path, cli):
    flags = "--classes", "tumor,normal", "--mpp", "2", "--license", "mit", "--out", tmp_path / "own"
    said = cli("import", examples["wsinfer"], *flags).out
    assert "100 px at 2 µm a pixel, whose classes are, in order: tumor, normal" in said
    config = zoo.load(tmp_path / "own").config
    assert (config.target.classes, config.target.positive) == (("tumor", "normal"), "tumor")
    assert (config.mpp, config.card.license) == (2, "mit")
    assert zoo.create(str(tmp_path / "own"), kind="encoder").record == config.record
    assert zoo.create(f"trained:{examples['wsinfer']}").record.resize == 64
    assert str(examples["wsinfer"]) not in zoo.publish(tmp_path / "own", "a/b", dry_run=True).card


def test_a_changed_checkpoint_is_read_again(examples, tmp_path):
    folder = changed(examples["wsinfer"], tmp_path)
    before = probabilities(zoo.load(folder), tiles(100))
    weights = {key: own.clone() for key, own in load_file(folder / "model.safetensors").items()}
    weights["fc.bias"][1] += 1
    save_file(weights, folder / "model.safetensors")
    assert (probabilities(zoo.load(folder), tiles(100))[:, 1] > before[:, 1]).all()


@pytest.mark.parametrize(
    ("layout", "settings", "message"),
    [
        ("wsinfer", {"architecture": "preactresnet34"}, "not one of timm's networks"),
        ("wsinfer", {"architecture": "hf-hub:org/name"}, "not one of timm's networks"),
        ("wsinfer", {"transform": [{"name": "ToTensor"}, {"name": "Resize"}]}, "ToTensor, Resize"),
        ("wsinfer", {"transform": [{"name": "Scale"}, {"name": "ToTensor"}]}, "are Scale"),
        ("wsinfer", {"class_names": ["a"]}, "each of the 2 classes"),
        ("wsinfer", {"class_names": ["a"], "num_classes": 1}, "its head has 2 outputs"),
        ("wsinfer-mil", {"type": "porpoise"}, "porpoise"),
        ("wsinfer-mil", {"type": "clam"}, "should hold CLAM's.*attention_weights"),
        ("wsinfer-mil", {"feature_extractor": "uni"}, "feature_extractor.*uni"),
    ],
)
def test_a_config_that_is_not_expected_is_named(examples, tmp_path, layout, settings, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(changed(examples[layout], tmp_path, **settings))


def test_weights_that_are_not_expected_are_named(examples, tmp_path):
    folder = changed(examples["wsinfer-mil"], tmp_path)
    weights = load_file(examples["wsinfer-mil"] / "model.safetensors")
    weights |= {"encoder.3.weight": torch.zeros(1), "head.bias": torch.zeros(5)}
    del weights["encoder.0.bias"]
    save_file(weights, folder / "model.safetensors")
    faults = r"lacks embed.bias.*no place for encoder.3.weight.*head.bias \(\(5,\), not \(2,\)\)"
    with pytest.raises(zoo.ZooError, match=faults):
        zoo.load(folder)


def test_weights_that_are_not_finite_are_refused(examples, tmp_path):
    folder = changed(examples["wsinfer"], tmp_path)
    weights = load_file(examples["wsinfer"] / "model.safetensors")
    save_file(weights | {"fc.bias": torch.tensor([torch.nan, 0])}, folder / "model.safetensors")
    with pytest.raises(zoo.ZooError, match="not finite in bias"):
        zoo.load(folder)


def test_torchscript_is_refused(examples, tmp_path):
    folder = changed(examples["wsinfer"], tmp_path)
    (folder / "model.safetensors").unlink()
    torch.jit.trace(torch.nn.ReLU(), torch.zeros(1)).save(folder / "torchscript_model.pt")
    for path in (folder, folder / "torchscript_model.pt"):
        with pytest.raises(zoo.ZooError, match=r"TorchScript.*a program"):
            zoo.load(path)


def test_a_bundle_with_other_pixels_is_refused(examples, tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "models").symlink_to(examples["monai"] / "models")
    step = {"_target_": "ScaleIntensityRanged", "a_min": 0, "a_max": 255, "b_min": 0, "b_max": 1}
    settings = {"preprocessing": {"transforms": [step]}}
    (tmp_path / "configs" / "inference.json").write_text(json.dumps(settings))
    with pytest.raises(zoo.ZooError, match="not from -1 to 1"):
        zoo.load(tmp_path)


def test_a_renamed_file_of_tiatoolbox_must_say_what_it_is(examples, tmp_path):
    (file := tmp_path / "resnet18-idars-tumour.pth").symlink_to(examples["tiatoolbox"])
    with pytest.raises(zoo.ZooError, match="--option dataset=pcam"):
        zoo.load(file)
    assert zoo.import_checkpoint(file, options={"dataset": "pcam"}).config.tile_size == 96


def test_the_list_is_narrowed_by_input_and_says_what_has_run(cli):
    models = {one["name"]: one for one in cli("list", "--input", "tile", "--json").json["models"]}
    assert "transmil-camelyon16" not in models and "unet-chasedb1" not in models
    assert models["resnet18-lymphnode"]["has_run"] and not models["monai-metastasis"]["has_run"]
    assert all(entry.inputs and entry.trained_on for entry in zoo.list_models())
    assert "PatchCamelyon" in cli("list", "--input", "tile").out
    assert "Did you mean 'slide'?" in cli("list", "--input", "slides").err

"""CLIP and SigLIP checkpoints for transformers and open_clip, as models and as encoders."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

import zoo
from tests.support.chest import PROMPTS
from tests.support.hub import Repo
from tests.support.public_models import KINDS, library_answers, write_checkpoint
from tests.support.tissue import marked_slide
from zoo.slides.features.bags import read_bag

TEXTS = ["There is edema.", "Clear", "there is no severe pneumothorax . " * 9, "Ödem, 2 cm!"]


@pytest.fixture(scope="module", params=KINDS)
def checkpoint(request, tmp_path_factory):
    return request.param, write_checkpoint(request.param, tmp_path_factory.mktemp("a") / "tiny")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_checkpoint("clip", tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    shapes = {"wide.png": (40, 71, 3), "tall.jpg": (90, 33, 3), "grey.png": (20, 20)}
    for name, shape in shapes.items():
        Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save(folder / name)
    return [folder / name for name in shapes]


def answers(model, files):
    images, texts = map(torch.tensor, (model.encode_images(files), model.encode_texts(TEXTS)))
    return images, texts, model.heads.objective.logits(images, texts).detach()


def assert_same(first, second):
    torch.testing.assert_close(first, second, atol=1e-5, rtol=0)


def put_on(hub, folder, repo):
    hub.repos[repo] = Repo(private=False)
    hub.repos[repo].commit({file.name: file.read_bytes() for file in folder.iterdir()})


def test_embeddings_and_logits_are_the_librarys_also_once_saved(checkpoint, files, tmp_path):
    expected, model = (
        library_answers(*checkpoint, files, TEXTS),
        zoo.load(checkpoint[1], device="cpu"),
    )
    assert isinstance(model, zoo.ImageTextModel)
    assert_same(answers(model, files), expected)
    model.save(tmp_path / "copy")
    assert_same(answers(zoo.load(tmp_path / "copy", device="cpu"), files), expected)


def test_one_on_the_hub_loads_with_none_of_its_code(checkpoint, files, hub, tmp_path):
    folder = shutil.copytree(checkpoint[1], tmp_path / "repo")
    (folder / "own.py").write_text("raise SystemExit('This code was run.')")
    if (file := folder / "config.json").exists():
        own = {"auto_map": {"AutoModel": "own.Model", "AutoConfig": "own.Config"}}
        file.write_text(json.dumps(json.loads(file.read_text()) | own))
    put_on(hub, folder, "theirs/tiny")
    model = zoo.load("hf://theirs/tiny", device="cpu")
    assert_same(answers(model, files), library_answers(*checkpoint, files, TEXTS))
    assert not list((tmp_path / "hf-home").rglob("*.py"))
    assert zoo.create("hf://theirs/tiny", kind="encoder").record == model.image_encoder()[1]
    published = zoo.publish(model, "ours/again", license="mit")
    assert_same(answers(zoo.load(published.address, device="cpu"), files), answers(model, files))


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["medclip", "clip", "siglip"])
def test_one_is_fine_tuned_from_its_own_answers_and_published(
    checkpoint, objective, chest, files, hub, tmp_path
):
    kind, folder = checkpoint
    given = {"images": chest / "images", "reports": chest / "pairs.csv", "prompts": PROMPTS}
    given |= {"start_from": folder, "objective": objective, "probe": False, "device": "cpu"}
    run = zoo.train(out=tmp_path / "run", train={"epochs": 1, "batch_size": 16}, **given)
    before, after = library_answers(kind, folder, files, TEXTS), answers(run.model, files)
    for start, trained in zip(before[:2], after[:2], strict=True):
        assert 1e-5 < (start - trained).abs().max() < 0.05
    if objective == kind:
        assert run.model.heads.objective.log_scale.item() == pytest.approx(2.2, abs=0.01)
    assert zoo.train(run.path / "recipe.yaml", out=run.path, device="cpu").metrics == run.metrics
    address = zoo.publish(run.path, "ours/tuned", license="mit").address
    assert_same(answers(zoo.load(address, device="cpu"), files), after)


def test_one_is_evaluated_and_probed(clip, chest, tmp_path):
    given = {"images": chest / "images", "labels": chest / "labels.csv", "prompts": PROMPTS}
    test = zoo.evaluate(clip, out=tmp_path, probe=True, **given).metrics["test"]
    assert test["probe"]["mean_auc"]["value"] > 0.9 and "mean_auc" in test["zero_shot"]


def test_other_towers_cannot_be_given_beside_a_checkpoint(clip, unpaired, tmp_path):
    with pytest.raises(zoo.ZooError, match="brings its own towers"):
        zoo.train(out=tmp_path, start_from=clip, **unpaired)


def test_as_an_encoder_it_keeps_its_projection_and_hf_keeps_its_meaning(clip, tmp_path):
    slide, tiling = marked_slide(tmp_path / "a.tif", 1, (32, 32), None), {"mpp": 1, "tile_size": 32}
    made = {
        name: read_bag(
            zoo.extract(slide, encoder=f"{name}:{clip}", out=tmp_path / name, **tiling)[0].path
        )
        for name in ("clip-image", "hf")
    }
    assert made["hf"].record.preprocessing.encoder.pooling == "cls"
    assert (made["hf"].features.shape, made["clip-image"].features.shape) == ((1, 16), (1, 12))
    processor = transformers.AutoImageProcessor.from_pretrained(clip)
    pixels = processor(Image.open(slide), do_resize=False, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(clip).get_image_features(**pixels)
    assert_same(torch.tensor(made["clip-image"].features), expected.pooler_output.detach())


@pytest.mark.parametrize("damage", ["weights", "tokenizer"])
def test_an_incomplete_checkpoint_is_refused(clip, tmp_path, damage):
    folder = shutil.copytree(clip, tmp_path / "copy")
    if damage == "weights":
        weights = load_file(clip / "model.safetensors")
        del weights["visual_projection.weight"]
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
    for file in folder.glob("tokenizer*") if damage == "tokenizer" else ():
        file.unlink()
    with pytest.raises(zoo.ZooError, match=f"has no {damage}"):
        zoo.load(folder)


def test_without_open_clip_the_extra_is_named(tmp_path, monkeypatch):
    folder = write_checkpoint("open-clip", tmp_path / "tiny")
    monkeypatch.setattr("zoo.imagetext.public.checkpoint.find_spec", lambda name: None)
    with pytest.raises(zoo.ZooError, match="open-clip"):
        zoo.load(folder)


def test_named_ones_state_their_terms_without_a_download(cli, hub):
    named = {entry.name: entry for entry in zoo.list_models() if entry.outside}
    assert {"plip", "quiltnet", "biomedclip", "siglip-base"} <= named.keys()
    for name, entry in named.items():
        told = cli("info", name).out
        assert entry.outside.citation in told and entry.license in told
        assert ("Not run" in told) == (name != "siglip-base")
    assert "gated" in cli("info", "medsiglip").out

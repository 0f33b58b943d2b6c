"""Every family on a pretend GPU. A function marked `@on_gpu` runs in the process that has it."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import wraps
from unittest import mock

import h5py
import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch.nn import functional as F

import zoo
from tests.support.bags import AGGREGATORS, SMALL_TRANSMIL
from tests.support.chest import PROMPTS, chest_data, save_towers
from tests.support.packages import BUILT_IN
from tests.support.results import without_drawing
from tests.support.tissue import EOSIN, MARKER, marked_slide, texture
from zoo.contracts.neighbours import convolve_tiles
from zoo.doctor.device_checks import device_probes
from zoo.engine import loop
from zoo.mil.training import gpu_bags
from zoo.testing import aggregator, objective, pretend_gpu_process, target
from zoo.testing.running import find_faults
from zoo.testing.subject import Subject

pytestmark = pytest.mark.slow

MIXED = "Expected all tensors to be on the same device"
BODIES, PROCESSES = {}, []


@pytest.fixture(scope="module", autouse=True)
def process():
    """One process serves every test, since starting it takes longer than most of them."""
    with pretend_gpu_process() as started:
        PROCESSES.append(started)
        yield
        PROCESSES.clear()


def on_gpu(test):
    BODIES[test.__name__] = test

    @wraps(test)
    def submit(**fixtures):
        PROCESSES[0].submit(run_body, test.__name__, fixtures).result()

    return submit


def run_body(name, fixtures):
    try:
        with mock.patch.dict(os.environ, HF_HUB_OFFLINE="1"):
            BODIES[name](**fixtures)
    except pytest.fail.Exception as failure:  # it cannot be pickled
        raise AssertionError(str(failure)) from None


class Killed(Exception):
    pass


@contextmanager
def checkpoints(kill=False):
    """Yield a list of the device on which each epoch ended. With `kill`, stop after the first."""
    devices, save = [], loop.save_checkpoint

    def watch(path, history, parts):
        save(path, history, parts)
        devices.append(next(parts["module"].parameters()).device.type)
        if kill:
            raise Killed

    with mock.patch.object(loop, "save_checkpoint", watch):
        yield devices


def train_and_resume(out, settings, first="cuda", second="cuda"):
    """Train one epoch and then another. Return the model, loaded on the GPU and on the CPU."""
    settings = settings | {"train": {"epochs": 2} | settings.get("train", {})}
    with checkpoints(kill=True) as before, pytest.raises(Killed):
        zoo.train(out=out, **settings | {"device": first})
    # Drawing the report's plots would take most of the time, and uses no device.
    with checkpoints() as after, without_drawing():
        zoo.train(out=out, **settings | {"device": second})
    assert before + after == [first] + [second] * (1 + settings.get("fine_tune", False))
    model = zoo.load(out)
    assert model.device == torch.device("cuda:0")
    return model, zoo.load(out, device="cpu")


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@pytest.fixture(scope="module")
def mil(cohort, tmp_path_factory):
    labels = tmp_path_factory.mktemp("labels") / "labels.csv"
    labels.write_text("\n".join((cohort / "labels.csv").read_text().splitlines()[:9]))
    return {"features": cohort / "features", "labels": labels, "standardize": True}


@pytest.fixture(scope="module")
def imagetext(tmp_path_factory):
    folder = chest_data(tmp_path_factory.mktemp("pairs"), patients=20)
    data = {"images": folder / "images", "reports": folder / "pairs.csv", "prompts": PROMPTS}
    return save_towers(folder, dropout=0.1) | data | {"embed_dim": 8, "train": {"batch_size": 16}}


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    for label, colour in {"normal": EOSIN, "tumor": MARKER}.items():
        (folder / "tiles" / label).mkdir(parents=True)
        for number in range(8):
            tile = Image.fromarray(texture((32, 32), colour, seed=number))
            tile.save(folder / "tiles" / label / f"{number}.png")
    network = timm.create_model("test_resnet", num_classes=0)
    timm.models.save_for_hf(network, folder / "start", safe_serialization=True)
    encoder = {"name": f"timm:{folder / 'start'}", "stage": 2, "resize": 48}
    return {"tiles": folder / "tiles", "encoder": encoder, "train": {"batch_size": 4}}


@on_gpu
def test_bags_stay_on_the_gpu_where_they_fit_and_give_the_same_model(mil, tmp_path):
    settings = mil | {"aggregator": "mean", "max_tiles": 5, "train": {"epochs": 3}}
    weights, copies = [], []
    for free in (100, 49):  # gigabytes, of 100
        with (
            mock.patch.object(torch.cuda, "mem_get_info", return_value=(free * 1e9, 100e9)),
            mock.patch.object(gpu_bags, "send", wraps=gpu_bags.send) as send,
            without_drawing(),
        ):
            run = zoo.train(out=tmp_path / str(free), device="cuda", **settings)
        weights.append({k: w.cpu() for k, w in run.model.module.state_dict().items()})
        copies.append(send.call_count)
    assert copies == [8, 0] and not gpu_bags._on_gpus
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@on_gpu
def test_it_refuses_what_cuda_refuses():
    there, here = torch.ones(3, device="cuda"), torch.ones(3)
    for mistake in (
        lambda: there + here,
        lambda: torch.stack([there[0], here[0]]),
        lambda: F.cross_entropy(there, torch.tensor(0)),
        lambda: there.index_select(0, torch.tensor([0])),
        lambda: here[torch.tensor([0], device="cuda")],
        lambda: torch.zeros(()).add_(there[0]),
        lambda: torch.nn.Linear(3, 1)(there),
    ):
        for mode in (torch.enable_grad, torch.inference_mode):
            with mode(), pytest.raises(RuntimeError, match="device"):
                mistake()
    for conversion in (there.numpy, lambda: np.asarray(there)):
        with pytest.raises(TypeError, match="cuda:0"):
            conversion()
    with pytest.raises(zoo.ZooError, match="invalid device ordinal"):
        zoo.load("resnet18-lymphnode", device="cuda:1")


@on_gpu
def test_it_allows_what_cuda_allows():
    there = torch.arange(3.0, device="cuda")
    assert (there * torch.tensor(2.0))[torch.tensor([2, 1])].tolist() == [4, 2]
    assert torch.zeros(3).copy_(there).numpy().tolist() == [0, 1, 2]
    assert there.clone().unsqueeze_(0).shape == (1, 3)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(torch.ones(1).cuda).result().is_cuda
    with torch.autocast("cuda", torch.bfloat16):
        product = there[None] @ there[:, None]
        assert (product.dtype, product.softmax(0).dtype) == (torch.bfloat16, torch.float32)


@on_gpu
def test_its_gradients_are_those_of_torchs_engine(tmp_path):
    def gradients(device):
        torch.manual_seed(0)
        layer, kernel = torch.nn.Linear(4, 4).to(device), torch.randn(4, 3, 3).to(device)
        values = layer(torch.randn(9, 4).to(device))
        left, right = convolve_tiles(values.relu(), None, kernel.requires_grad_()).chunk(2, dim=1)
        (left * right * values[:, :1]).sum().backward()
        return [weight.grad.cpu() for weight in (layer.weight, layer.bias, kernel)]

    found = gradients("cuda")
    engine = torch.autograd.graph._engine_run_backward
    with mock.patch.object(torch.autograd, "_engine_run_backward", engine):
        torch.testing.assert_close(found, gradients("cpu"))


SLIDE_MODELS = {name: {"aggregator": name} for name in AGGREGATORS} | {
    "transmil": {"aggregator": SMALL_TRANSMIL},
    "neighbours": {
        "aggregator": SMALL_TRANSMIL | {"position_encoding": "neighbours"},
        "local_evidence": True,
        "max_tiles": 12,
    },
    "clam-options": {
        "aggregator": {"name": "clam-mb", "subtyping": True, "instance_loss": "svm"},
        "local_evidence": True,
        "class_weights": True,
        "train": {"precision": "float16", "clip_norm": 1, "batch_size": 2},
    },
}


@pytest.mark.parametrize("changes", SLIDE_MODELS.values(), ids=SLIDE_MODELS)
@on_gpu
def test_a_slide_model_trains_resumes_and_predicts(changes, mil, cohort, tmp_path):
    models = train_and_resume(tmp_path, mil | changes)
    for source in (cohort / "slides" / "001.tif", np.eye(6)):
        found, expected = (model.predict(source) for model in models)
        for part in ("estimate", "scores", "embedding"):
            assert_close(getattr(found, part), getattr(expected, part))


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu")], ids="-".join)
@on_gpu
def test_a_run_resumes_on_another_device(devices, mil, tmp_path):
    changes = {"aggregator": "mean", "train": {"lookahead": True}}
    found, expected = train_and_resume(tmp_path, mil | changes, *devices)
    assert_close(found.predict(np.eye(6)).estimate, expected.predict(np.eye(6)).estimate)


@pytest.mark.parametrize(
    "changes",
    [
        {"objective": "medclip", "micro_batch": 8, "fine_tune": True, "fine_tuning": {"epochs": 1}},
        {"objective": "clip", "freeze": True},
    ],
    ids=["trained-towers", "frozen-towers"],
)
@on_gpu
def test_an_image_text_model_trains_resumes_and_predicts(changes, imagetext, tmp_path):
    with mock.patch("zoo.imagetext.training.task._VALIDATION_DRAWS", 16):
        found, expected = train_and_resume(tmp_path, imagetext | changes)
    images = sorted(imagetext["images"].iterdir())[:3]
    for options in ({}, {"single_label": True}):
        scores = (model.zero_shot(images, PROMPTS, **options).scores for model in (found, expected))
        assert_close(*scores)


@on_gpu
def test_a_tile_model_trains_resumes_predicts_and_encodes(tiles, cohort, tmp_path):
    changes = {"hard_negatives": 0.5, "learn_norm": True, "class_weights": True}
    models = train_and_resume(tmp_path / "run", tiles | changes)
    assert_close(*(model.estimates([texture((32, 32))]) for model in models))
    encoder = {"encoder": tmp_path / "run", "encoder_options": {"flips": True}}
    assert_same_features(cohort / "slides" / "001.tif", tmp_path, encoder)


@on_gpu
def test_a_trained_encoder_is_saved_from_the_gpu(tmp_path):
    """It is saved from there when it was the start of a tile model, or an image tower."""
    encoder = zoo.create("resnet18-lymphnode", kind="encoder").cuda()
    encoder.save(tmp_path / "saved")
    assert zoo.create(str(tmp_path / "saved"), kind="encoder").record == encoder.record


def assert_same_features(slide, folder, encoder):
    features = []
    for device in ("cuda", "cpu"):
        tiling = {"mpp": 1, "tile_size": 32}
        [outcome] = zoo.extract(slide, out=folder / device, device=device, **tiling, **encoder)
        with h5py.File(outcome.path) as file:
            features.append(file["features"][:])
    found, expected = features
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)  # in bfloat16


@pytest.mark.parametrize("library", ["resnet50", "timm", "hf"])
@on_gpu
def test_a_slide_that_needs_resizing_is_extracted(library, tiles, imagetext, tmp_path):
    names = {"timm": tiles["encoder"]["name"], "hf": imagetext["image_tower"]}
    if library == "resnet50":
        network = timm.create_model("resnet50", num_classes=0)
        timm.models.save_for_hf(network, tmp_path / "weights", safe_serialization=True)
        names[library] = f"resnet50:{tmp_path / 'weights'}"
    slide = marked_slide(tmp_path / "slide.tif", 0.7, (70, 70), (0, 0))
    assert_same_features(slide, tmp_path, {"encoder": names[library]})


@pytest.mark.parametrize(
    ("family", "module"),
    [
        ("mil", "mil.training.task"),
        ("imagetext", "imagetext.network.towers"),
        ("tiles", "tiles.training.task"),
    ],
)
@on_gpu
def test_a_tensor_that_is_left_on_the_cpu_stops_training(
    family, module, mil, imagetext, tiles, tmp_path
):
    def leave(values, device, dtype=None):
        return torch.as_tensor(values, dtype=dtype)

    settings = {"mil": mil | {"aggregator": "mean"}, "imagetext": imagetext, "tiles": tiles}[family]
    brief = {"train.epochs": 1, "train.precision": "float32"}
    with mock.patch(f"zoo.{module}.send", leave), pytest.raises(RuntimeError, match=MIXED):
        zoo.train(out=tmp_path, device="cuda", overrides=brief, **settings)


@on_gpu
def test_the_built_in_methods_pass_the_gpu_checks():
    kinds = {"aggregator": aggregator, "objective": objective, "target": target}
    for entry in (entry for entry in BUILT_IN if entry.kind in kinds):
        subject = Subject(entry, entry.resolve_options({}))
        faults = find_faults(subject, kinds[entry.kind].GPU_CHECKS)
        assert faults and not any(faults.values()), (entry.name, faults)


class ForTheCpu(zoo.Aggregator):
    def __init__(self, in_dim, num_outputs):
        super().__init__(in_dim, num_outputs)
        self.head = torch.nn.Linear(in_dim, num_outputs)

    def forward(self, features, coords=None):
        scores = self.head(features) * torch.ones(len(features), 1)
        return zoo.BagOutput(scores.mean(dim=0), features.mean(dim=0), scores)


def test_plugin_check_finds_a_device_fault_only_when_asked(install, cli):
    install("careless", f"[zoo.aggregators]\nfor-the-cpu = {__name__}:ForTheCpu\n")
    assert cli("plugin", "check", "for-the-cpu").status == 0
    result = cli("plugin", "check", "for-the-cpu", "--pretend-gpu", "--json")
    failed = {check: fault for check, fault in result.json.items() if fault}
    assert result.status == 1 and set(failed) == {"gpu answers", "gpu training"}
    assert all("at test_pretend_gpu.py:" in fault and MIXED in fault for fault in failed.values())


@on_gpu
def test_the_doctor_passes_every_family():
    with (
        mock.patch("zoo.doctor.device_checks._SLIDE_SIDE", 192),
        mock.patch("zoo.mil.rehearsal._SIDE", 8),
        mock.patch("zoo.imagetext.rehearsal._SIDE", 32),
        mock.patch("zoo.imagetext.rehearsal._PAIRS", 48),
        mock.patch("zoo.imagetext.training.task._VALIDATION_DRAWS", 16),
        mock.patch("zoo.tiles.rehearsal._SIDE", 32),
        without_drawing(),
    ):
        found = {part: probe() for part, probe in device_probes("cuda").items()}
    assert "cuda:0, Pretend GPU" in found.pop("Checked on")
    families = ("mil", "imagetext", "tiles", "segmentation")
    assert set(found) == {"a whole slide", *(f"family {name}" for name in families)}
    assert all("/s, peak" in about and "from the CPU" in about for about in found.values())

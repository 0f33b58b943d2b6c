"""A device that cannot be used, that is full, or that gives wrong answers."""

from itertools import count

import numpy as np
import pytest
import torch

import zoo
from tests.support.bags import needle_cohort
from zoo.core.device import pick_device
from zoo.doctor import device_checks
from zoo.families import find_family
from zoo.imagetext.network.towers import TextTower
from zoo.imagetext.settings import TextChoice

FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_a_card_with_no_kernels_is_named(monkeypatch):
    """Allocating works on such a card, and the first kernel fails."""
    error = RuntimeError("CUDA error: no kernel image is available for execution on the device")
    monkeypatch.setattr(torch.Tensor, "sum", raising(error))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "GTX 1080")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80"])
    with pytest.raises(zoo.ZooError, match=r"no kernels for the GTX 1080.*sm_61.*sm_75, sm_80"):
        pick_device("cpu")


def test_a_card_that_is_full_is_not_called_broken(monkeypatch):
    monkeypatch.setattr(torch, "ones", raising(FULL))
    with pytest.raises(zoo.ZooError, match=r"no free memory\. Stop other programs"):
        pick_device("cuda")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("torch.nn.Module.to", "The model needs more memory"),
        ("torch.Tensor.backward", "Training needs more memory.*--max-tiles"),
        ("zoo.engine.loop.restore_checkpoint", "Resuming needs more memory"),
    ],
)
def test_training_that_fills_the_gpu_gets_a_remedy(step, message, monkeypatch, tmp_path):
    monkeypatch.setattr(step, raising(FULL))
    with pytest.raises(zoo.ZooError, match=f"{message}.*GPU's memory.*--device cpu"):
        zoo.train(out=tmp_path / "run", aggregator="mean", **needle_cohort(tmp_path, patients=8))


def test_predicting_tiles_that_fill_the_gpu_gets_a_remedy(monkeypatch):
    model = zoo.load("resnet18-lymphnode", device="cpu")
    monkeypatch.setattr(model.module.encoder, "forward", raising(FULL))
    with pytest.raises(zoo.ZooError, match=r"A batch of 2 pictures.*GPU's memory"):
        model.predict(np.zeros((2, 96, 96, 3), np.uint8))


def test_encoding_texts_that_fill_the_gpu_gets_a_remedy(unpaired, monkeypatch):
    tower = TextTower(TextChoice(name=unpaired["text_tower"]))
    monkeypatch.setattr(tower, "forward", raising(FULL))
    with pytest.raises(zoo.ZooError, match=r"Encoding 32 inputs.*GPU's memory"):
        tower.encode(["There is edema."])


def test_transformers_fetches_no_kernels(unpaired):
    assert not zoo.load_transformers(unpaired["text_tower"], "text_model").use_kernels


@pytest.fixture
def doctor(hub, cli, monkeypatch):
    """Run `zoo doctor --device cpu` on one family, which has the given rehearsal."""

    def run(rehearsal):
        abilities = {"rehearsal": staticmethod(rehearsal)} if rehearsal else {}
        slides = find_family("mil")
        kind = type("Rehearsed", (zoo.Family,), abilities)
        family = kind(slides.recipe, slides.experiment, slides.model)
        monkeypatch.setattr(device_checks, "family_names", lambda: ["mil"])
        monkeypatch.setattr(device_checks, "find_family", lambda name: family)
        monkeypatch.setattr(device_checks, "_SLIDE_SIDE", 192)
        result = cli("doctor", "--device", "cpu", "--json")
        *_, slide, finding = result.json
        assert "tiles/s" in slide["about"] and finding["part"] == "family mil"
        return result.status, finding

    return run


def needles(answers, lr=0.01):
    def rehearsal(folder):
        data = needle_cohort(folder, patients=8)
        del data["device"]
        settings = data | {"aggregator": "mean", "train": {"lr": lr}}
        return zoo.Rehearsal("needles", "bags", settings, answers)

    return rehearsal


@pytest.mark.slow
def test_the_doctor_finds_answers_that_differ(doctor):
    calls = count(1)
    status, finding = doctor(needles(lambda model: np.full((2, 3), next(calls))))
    assert status == 1 and "differ from the CPU's by 33.3%" in finding["error"]


@pytest.mark.slow
def test_the_doctor_finds_a_model_that_does_not_learn(doctor):
    status, finding = doctor(needles(lambda model: np.ones((2, 3)), lr=1e-9))
    assert status == 1 and "does not learn" in finding["error"]


@pytest.mark.slow
def test_a_family_with_no_rehearsal_is_no_fault(doctor):
    status, finding = doctor(None)
    assert status == 0 and "not checked" in finding["about"]


def test_the_doctor_refuses_a_device_that_is_not_there(hub, cli):
    result = cli("doctor", "--device", "cuda:99")
    assert result.status == 2 and "'cuda:99' cannot be used" in result.err

"""`as_module` gives each model's own answer, and lets gradients through."""

from pathlib import Path

import numpy as np
import pytest
import torch

import zoo
from tests.support.tissue import texture
from zoo.demo.fundus import draw_fundus
from zoo.targets.classification.target import Classification
from zoo.targets.multilabel import Multilabel
from zoo.targets.regression import Regression
from zoo.targets.survival.target import Survival

SHIPPED = [entry.full_name for entry in zoo.list_models() if Path(entry.source).is_dir()]
CURVE = {"times": (1, 2, 3), "average": (0.9, 0.6, 0.4)}


def slide_answers(model):
    scaler, rng = model.networks[0].standardizer, np.random.default_rng(0)
    features = torch.tensor(rng.normal(size=(36, model.config.in_dim)), dtype=torch.float32)
    if scaler:
        features = 0.3 * features * scaler.std + scaler.mean
    coords = np.argwhere(np.ones((6, 6))) * 256
    wanted = model.predict(features, coords=coords).probabilities
    return model.as_module()(features.requires_grad_(), coords), [*wanted.values()], features


def tile_answers(model):
    side = model.config.tile_size
    tiles = np.stack([texture((side, side), seed=seed) for seed in (0, 1)])
    wanted = [[*answer.probabilities.values()] for answer in model.predict(tiles)]
    pixels = torch.tensor(tiles, dtype=torch.float32, requires_grad=True)
    return model.as_module()(pixels), wanted, pixels


def vessel_answers(model):
    photograph, _ = draw_fundus(np.random.default_rng(0), size=96)
    model.config = model.config.model_copy(  # a smaller working size only saves time
        update={"image": model.config.image.model_copy(update={"width": 128})}
    )
    result = model.predict(photograph)
    wanted = [*result.class_probabilities.values()] or [result.probabilities]
    return model.as_module()([photograph]), [wanted], None


def radiograph_answers(model):
    result = model.zero_shot(picture := texture((80, 64)))
    known = result.scores if result.probabilities is None else result.probabilities
    module = model.as_module()
    assert module.classes == result.classes
    return module([picture]), np.where(np.isnan(known), result.scores, known), None


ANSWERS = {
    "mil": slide_answers,
    "tiles": tile_answers,
    "segmentation": vessel_answers,
    "imagetext": radiograph_answers,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_model_gives_its_own_answer(name):
    model = zoo.load(name, device="cpu")
    found, wanted, given = ANSWERS[model.config.family](model)
    rounding = 0.51 / 255 if model.config.family == "segmentation" else 1e-5
    np.testing.assert_allclose(found.detach(), wanted, atol=rounding)
    found.flatten()[found.numel() // 2 :].clamp(min=1e-30).log().sum().backward()
    gradients = [weight.grad for weight in model.module.parameters() if weight.grad is not None]
    assert any(one.any() for one in gradients) and all(one.isfinite().all() for one in gradients)
    assert given is None or given.grad.any()


@pytest.mark.parametrize(
    "target",
    [
        Classification(classes=("a", "b", "c"), scaling=(0.3, 0, 0.5, -1)),
        Multilabel.untrained("abc").model_copy(update={"scalings": ((2, 0, 1), (), (0.1, 0, -1))}),
        Regression(centre=3, spread=2),
        Regression(centre=3, spread=2, log=True),
        Survival(**CURVE, trust=0.4),
        Survival(**CURVE, loss="cox", baseline=(1, 0.7, 0.2), trust=0.8),
    ],
    ids=lambda target: target.kind,
)
def test_a_target_adjusts_a_tensor_as_it_does_an_array(target):
    estimates = np.random.default_rng(0).dirichlet(np.ones(target.num_outputs + 1), 4)[:, 1:]
    tensor = torch.tensor(estimates, requires_grad=True)
    np.testing.assert_allclose(target.adjust_tensor(tensor).detach(), target.adjust(estimates))
    assert torch.autograd.gradcheck(target.adjust_tensor, tensor)


def test_pictures_are_fitted_as_predict_fits_them():
    model = zoo.load("resnet18-lymphnode", device="cpu")
    module, picture = model.as_module(), texture((50, 70))
    wanted = [*model.predict(picture).probabilities.values()]
    for given in ([picture], torch.tensor(picture)[None], torch.tensor(picture)[None].float()):
        assert module(given)[0].tolist() == pytest.approx(wanted, abs=1e-5)
    for wrong, message in [
        (torch.rand(1, 96, 96, 3), "from 0 to 255"),
        (torch.zeros(1, 3, 96, 96), r"shape \(B, H, W, 3\)"),
        (torch.tensor(picture)[None].float().requires_grad_(), "Resize them first"),
    ]:
        with pytest.raises(zoo.ZooError, match=message):
            module(wrong)

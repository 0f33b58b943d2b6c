import math
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import zoo
from tests.support.cluster.searches import resolve_recipes
from zoo.cluster.compute import Compute
from zoo.engine.workers import Workers
from zoo.imagetext.experiment import ImageTextExperiment


def unit(count, seed):
    generator = torch.Generator().manual_seed(seed)
    return F.normalize(torch.randn(count, 5, generator=generator, dtype=torch.float64), dim=1)


def softmax(values):
    return [math.exp(value) / sum(map(math.exp, values)) for value in values]


def cross_entropy(logits, targets):
    """Compute the mean cross-entropy over rows in plain Python."""
    rows = zip(logits, targets, strict=True)
    terms = [
        target * math.log(chance)
        for row, wanted in rows
        for chance, target in zip(softmax(row), wanted, strict=True)
    ]
    return -sum(terms) / len(logits)


def transposed(rows):
    return list(zip(*rows, strict=True))


def test_clip_is_symmetric_infonce():
    images, texts = unit(4, 0), unit(4, 1)
    logits, own = (images @ texts.T / 0.07).tolist(), torch.eye(4).tolist()
    expected = (cross_entropy(logits, own) + cross_entropy(transposed(logits), own)) / 2
    assert zoo.create("clip")(images, texts).loss.item() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "likeness"),
    [
        ({}, [[0.5**0.5, 1, 0.5], [0, 0, 0.5**0.5]]),
        ({"similarity": "dot"}, [[1, 2, 1], [0, 0, 1]]),
        ({"uncertain": "absent"}, [[0.5**0.5, 1, 0], [0, 0, 1]]),
        ({"uncertain": "half", "similarity": "dot"}, [[1, 2, 0.5], [0, 0, 1]]),
        ({"similarity": "dot", "target_temperature": 0.5}, [[2, 4, 2], [0, 0, 2]]),
    ],
)
def test_medclip_on_a_worked_example_with_two_images_and_three_texts(options, likeness):
    images, texts = unit(2, 0), unit(3, 1)
    labels = {
        "image_labels": torch.tensor([[1, 1, 0], [0, 0, 1]]),
        "text_labels": torch.tensor([[1, 0, 0], [1, 1, 0], [0, -1, 1]]),
    }
    logits = (images @ texts.T / 0.07).tolist()
    directions = [(logits, likeness), (transposed(logits), transposed(likeness))]
    loss = sum(cross_entropy(scores, list(map(softmax, alike))) for scores, alike in directions) / 2
    entropy = sum(cross_entropy(alike, list(map(softmax, alike))) for _, alike in directions) / 2

    output = zoo.create("medclip", **options)(images, texts, **labels)
    assert output.loss.item() == pytest.approx(loss, rel=1e-6)
    assert output.logs["excess"].item() == pytest.approx(loss - entropy, rel=1e-6)


def test_medclip_tends_to_clip_as_its_targets_sharpen():
    images, texts, labels = unit(6, 0), unit(6, 1), torch.eye(6)
    clip = zoo.create("clip")(images, texts).loss
    losses = [
        zoo.create("medclip", target_temperature=temperature)(
            images, texts, image_labels=labels, text_labels=labels
        ).loss
        for temperature in (1, 0.3, 0.1, 0.01)
    ]
    gaps = [abs(loss - clip).item() for loss in losses]
    assert gaps == sorted(gaps, reverse=True) and gaps[0] > 0.1 and gaps[-1] < 1e-9


@pytest.mark.parametrize("blank", [0, math.nan])
def test_rows_with_no_finding_give_finite_gradients(blank):
    images, labels = unit(3, 0).requires_grad_(), torch.tensor([[1.0, 0], [blank] * 2, [blank] * 2])
    output = zoo.create("medclip")(images, unit(3, 1), image_labels=labels, text_labels=labels)
    output.loss.backward()
    assert images.grad.isfinite().all() and output.logs["excess"] > 0


def test_the_temperature_is_clamped_and_can_come_back():
    clip = zoo.create("clip")
    clip.log_scale.data.fill_(9)
    clip(unit(4, 0), unit(4, 1)).loss.backward()
    assert clip.scale().item() == pytest.approx(100) and clip.log_scale.grad > 0


def test_what_an_objective_cannot_take_is_refused():
    with pytest.raises(zoo.ZooError, match="needs pairs"):
        zoo.create("clip")(unit(2, 0), unit(3, 0))
    with pytest.raises(zoo.ZooError, match="needs image_labels"):
        zoo.create("medclip")(unit(2, 0), unit(3, 0))
    with pytest.raises(zoo.ZooError, match="temperature cannot be 0"):
        zoo.create("clip", temperature=0)


def test_siglip_judges_each_combination_alone():
    images, texts = unit(4, 0), unit(4, 1)
    chances = [[1 / (1 + math.exp(10 - 10 * float(a @ b))) for b in texts] for a in images]
    terms = [
        math.log(chance if row == column else 1 - chance)
        for row, line in enumerate(chances)
        for column, chance in enumerate(line)
    ]
    assert zoo.create("siglip")(images, texts).loss.item() == pytest.approx(-sum(terms) / 4)
    with pytest.raises(zoo.ZooError, match="needs pairs"):
        zoo.create("siglip")(images, texts[:3])


@dataclass(frozen=True)
class TakingTurns(Workers):
    """Workers that run one after another. A second turn sees what all gave in the first."""

    given: dict = field(default_factory=dict)

    def gather(self, value):
        self.given[self.rank] = value
        return [self.given.get(rank, value) for rank in range(self.size)]


def test_siglip_has_the_same_gradient_on_one_worker_and_on_two(unpaired, chest, tmp_path):
    given = unpaired | {"labels": None, "reports": chest / "pairs.csv", "objective": "siglip"}
    given = {key: value for key, value in given.items() if value and key != "device"}
    [recipe] = resolve_recipes(None, given | {"micro_batch": 4}).values()
    experiment = ImageTextExperiment([recipe], tmp_path, Compute(tmp_path), is_search=False)
    task = experiment.task(recipe, 0, Workers())
    batch = task.examples(np.random.default_rng(0))[:12]

    def gradients(*team):
        task.module.zero_grad()
        for task.workers in team:
            for terms in task.losses(task.workers.share(batch)):
                terms["objective"].backward()
        return {name: weight.grad.clone() for name, weight in task.module.named_parameters()}

    alone, shared = gradients(Workers()), {}
    pair = [TakingTurns(rank, 2, shared) for rank in range(2)]
    gradients(*pair)
    torch.testing.assert_close(gradients(*pair), alone, atol=1e-3, rtol=1e-3)
    assert alone["heads.objective.bias"].abs() > 1


def test_a_loaded_temperature_is_kept_beyond_the_limits():
    clip = zoo.create("clip")
    clip.load_state_dict({"log_scale": torch.tensor(math.log(117))})
    assert clip.scale().item() == pytest.approx(117)
    clip.log_scale.data.fill_(9)
    assert clip.scale().item() == pytest.approx(117)

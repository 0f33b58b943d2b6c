import math

import pytest
import torch
from torch.nn import functional as F

import zoo
from tests.support.bags import AGGREGATORS, SMALL_TRANSMIL, needle_cohort
from zoo_mil.clam import smooth_svm

VARIANTS = [
    *((name, {}) for name in AGGREGATORS),
    ("abmil", {"gated": True}),
    ("clam-sb", {"gated": False, "subtyping": True}),
    ("clam-mb", {"instance_loss": "svm", "subtyping": True}),
    ("dsmil", {"first_is_negative": True, "average_streams": True}),
    ("dsmil", {"nonlinear_query": False, "project_values": True}),
]
TARGET = torch.tensor(1)


def make(name, classes=3, **options):
    torch.manual_seed(0)
    return zoo.create(name, in_dim=12, num_outputs=classes, **options).eval()


def bag(tiles=30):
    return torch.randn(tiles, 12, generator=torch.Generator().manual_seed(tiles))


def attention(scorer, tiles):
    inner = torch.tanh(scorer.content(tiles))
    return scorer.score(inner * scorer.gate(tiles).sigmoid() if scorer.gate else inner).softmax(0)


@pytest.mark.parametrize(("name", "options"), VARIANTS)
@pytest.mark.parametrize(("tiles", "classes"), [(1, 2), (1, 3), (5, 2), (40, 3)])
def test_any_bag_gives_probabilities_scores_and_gradients(name, options, tiles, classes):
    model, features = make(name, classes, **options).train(), bag(tiles)
    output = model(features)
    assert torch.equal(features, bag(tiles))
    assert output.logits.shape == (classes,) and output.embedding.ndim == 1
    assert output.scores.shape in {(tiles, 1), (tiles, classes)}
    assert model.probabilities(output.logits).sum().item() == pytest.approx(1)
    sum(model.loss(output, TARGET, F.cross_entropy).values()).backward()
    gradients = torch.cat(
        [param.grad.flatten() for param in model.parameters() if param.grad is not None]
    )
    assert gradients.isfinite().all() and gradients.any()


@pytest.mark.parametrize(("name", "options"), VARIANTS[1:])
def test_scores_follow_their_tiles_and_the_answer_ignores_the_order(name, options):
    model, order = make(name, **options), torch.randperm(30)
    first, shuffled = model(bag()), model(bag()[order])
    torch.testing.assert_close(shuffled.logits, first.logits)
    torch.testing.assert_close(shuffled.scores, first.scores[order])


@pytest.mark.parametrize("name", AGGREGATORS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.slow
def test_each_learns_three_classes_and_reloads(name, device, tmp_path):
    cohort = needle_cohort(tmp_path, patients=60, classes="abc") | {"device": device}
    train = {"epochs": 6, "min_epochs": 0, "optimizer": "adam", "lr": 0.01, "batch_size": 4}
    aggregator = SMALL_TRANSMIL if name == "transmil" else name
    run = zoo.train(out=tmp_path / "run", aggregator=aggregator, train=train, **cohort)
    assert run.metrics["test"]["slide"]["auc"]["value"] > 0.9
    file = tmp_path / "bags" / "s01.0.npy"
    again = zoo.load(run.path, device=device).predict(file)
    assert again.probabilities == run.model.predict(file).probabilities


@pytest.mark.parametrize("name", AGGREGATORS)
def test_each_trains_in_half_precision(name):
    model = make(name).train()
    with torch.autocast("cpu", torch.bfloat16):
        terms = model.loss(model(bag()), TARGET, F.cross_entropy)
    sum(terms.values()).backward()
    assert all(term.isfinite() for term in terms.values())


@pytest.mark.parametrize("gated", [False, True])
def test_abmil_is_a_weighted_mean(gated):
    model = make("abmil", gated=gated)
    tiles = model.embed(bag()).relu()
    pooled = (attention(model.attention, tiles) * tiles).sum(dim=0)
    torch.testing.assert_close(model(bag()).logits, model.head(pooled))


def test_the_baselines_pool_the_tiles_logits():
    for name, pool in (("mean", torch.mean), ("max", torch.amax)):
        output = make(name)(bag())
        torch.testing.assert_close(output.logits, pool(output.scores, dim=0))


def test_pt_mta_adds_its_heads_to_the_tiles_before_pooling():
    model, features = make("pt-mta"), bag()
    blocks = zip(model.heads, model.join.weight.chunk(3, dim=1), strict=True)
    tiles = features + sum(attention(head, features) * features @ block.T for head, block in blocks)
    pooled = (attention(model.attention, tiles.relu()) * tiles.relu()).sum(dim=0)
    torch.testing.assert_close(model(features).logits, model.head(pooled))


def test_mil_rnn_reads_the_top_ten_in_order_and_trains_its_stages_apart():
    model = make("mil-rnn")
    output, rnn, state = model(bag()), model.recurrence, torch.zeros(128)
    for index in output.scores.amax(dim=1).argsort(descending=True)[:10]:
        entering = F.linear(model.embed(bag()[index]).relu(), rnn.weight_ih_l0, rnn.bias_ih_l0)
        state = (entering + F.linear(state, rnn.weight_hh_l0, rnn.bias_hh_l0)).relu()
    torch.testing.assert_close(output.logits, model.head(state))
    model.loss(output, TARGET, F.cross_entropy)["bag"].backward()
    assert model.embed.weight.grad is None and rnn.weight_ih_l0.grad.any()


@pytest.mark.parametrize(("negative", "present"), [(False, [0.0, 1, 0]), (True, [1.0, 0])])
def test_dsmil_gives_each_stream_half_of_the_loss(negative, present):
    model = make("dsmil", first_is_negative=negative)
    output = model(bag())
    streams = {"bag": output.logits[int(negative) :], "top_tile": model.tile_head(bag()).amax(0)}
    wanted = torch.tensor(present)
    expected = {
        stream: F.binary_cross_entropy(logits.sigmoid(), wanted) / 2
        for stream, logits in streams.items()
    }
    torch.testing.assert_close(model.loss(output, TARGET, F.cross_entropy), expected)


@pytest.mark.parametrize("name", ["clam-sb", "clam-mb"])
@pytest.mark.parametrize("subtyping", [False, True])
@pytest.mark.parametrize(("tiles", "count"), [(30, 8), (5, 2)])
def test_clam_clusters_the_most_and_least_attended(name, subtyping, tiles, count):
    model, features = make(name, subtyping=subtyping), bag(tiles)
    output, embedded = model(features), model.embed(features).relu()

    def loss(index, picks, labels):
        order = output.scores[:, index if name == "clam-mb" else 0].argsort(descending=True)
        logits = model.instance_heads[index](embedded[order[picks]])
        return F.cross_entropy(logits, torch.tensor(labels))

    expected = loss(1, [*range(count), *range(-count, 0)], [1] * count + [0] * count)
    if subtyping:
        rejections = sum(loss(other, [*range(count)], [0] * count) for other in (0, 2))
        expected = (expected + rejections) / 3
    terms = model.loss(output, TARGET, F.cross_entropy)
    torch.testing.assert_close(terms["instance"], 0.3 * expected)
    torch.testing.assert_close(terms["bag"], 0.7 * F.cross_entropy(output.logits, TARGET))


@pytest.mark.parametrize(
    ("logits", "expected"),
    [([0.0, 0.0], math.log(1 + math.e)), ([0.0, 1.0], math.log(2)), ([0.0, 7], 0), ([7.0, 0], 8)],
)
def test_the_smooth_svm_is_a_hinge_far_from_the_margin(logits, expected):
    assert smooth_svm(torch.tensor([logits]), TARGET[None]).item() == pytest.approx(expected)


def test_pt_mta_is_its_joined_form_also_on_a_bag_that_is_scored_in_parts():
    def score(scorer, tiles):
        return scorer.score(scorer.content(tiles).tanh()).softmax(dim=0)

    torch.manual_seed(0)
    model = zoo.create("pt-mta", in_dim=8, num_outputs=2, attention_dim=4).double().eval()
    features = torch.randn(9000, 8, dtype=torch.float64)
    joined = torch.cat([features * score(head, features) for head in model.heads], dim=1)
    tiles = (features + model.join(joined)).relu()
    expected, found = (
        model.head(score(model.attention, tiles)[:, 0] @ tiles),
        model(features).logits,
    )
    torch.testing.assert_close(found, expected, rtol=1e-10, atol=0)
    slopes = (torch.autograd.grad(logits[0], model.join.weight) for logits in (found, expected))
    torch.testing.assert_close(*slopes, rtol=1e-8, atol=0)

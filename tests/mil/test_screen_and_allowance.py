"""Unknown tiles are kept out of an answer, and a probability allows for unseen findings."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import zoo
from zoo.core.randomness import torch_seed
from zoo.mil.config import SlideConfig
from zoo.mil.network.allowance import Allowance
from zoo.mil.network.bag_network import PlacedBag
from zoo.mil.network.screen import TileScreen
from zoo.registry.build import choose
from zoo.store.card import Card
from zoo.store.familiarity import roots
from zoo.store.familiarity_fitting import fit_familiarity
from zoo.targets.classification.target import Classification

WIDTH = 8
COORDS = np.argwhere(np.ones((10, 10)))[:, ::-1]
IS_FOREIGN = (COORDS < 4).all(axis=1)


def ordinary(count, seed=0):
    return np.random.default_rng(seed).uniform(1, 2, (count, WIDTH)).astype(np.float32)


def with_foreign_tiles():
    return ordinary(100, seed=1) + np.float32(30) * IS_FOREIGN[:, None]


def check(**changes):
    cases = roots(ordinary(600)).reshape(30, -1, WIDTH)
    fitted = fit_familiarity(cases, list(map(str, range(30))), np.asarray, False)
    changes = {"measure": "roots", "tile_limit": 3.0, "screens_tiles": True} | changes
    return replace(fitted, record=fitted.record.model_copy(update=changes))


def make_model(aggregator="abmil", options=None, allowance=None):
    """A model for which a tile is evidence if its first feature is over 5."""
    config = SlideConfig(
        in_dim=WIDTH,
        aggregator=choose("aggregator", aggregator, options or {}),
        standardize=True,
        local_evidence=True,
        allowance=allowance,
        preprocessing=None,
        target=Classification(classes=("normal", "tumor"), positive="tumor"),
        card=Card(name="made-up", summary="Made up.", caveat="Made up.", license="mit"),
    )
    with torch_seed(0):
        [network] = zoo.SlideModel.build(config)
    network.evidence.start_from(4 * torch.eye(WIDTH)[0], -20)
    return zoo.SlideModel(config, [network], device="cpu")


@pytest.mark.parametrize("measure", ["tiles", "roots"])
def test_the_screen_and_the_check_agree_on_each_tile(measure):
    tiles = np.random.default_rng(2).normal(1.5, 1, (500, WIDTH)).astype(np.float32)
    distances = check(measure=measure).tile_distances(tiles)
    limit = float(np.median(distances))
    known = TileScreen(check(measure=measure, tile_limit=limit))(torch.from_numpy(tiles))
    np.testing.assert_array_equal(known, distances <= limit)


@pytest.mark.parametrize("coords", [COORDS, None])
def test_the_answer_is_that_of_the_known_tiles_alone(coords, tmp_path):
    model, features = make_model(), with_foreign_tiles()
    assert model.predict(features, coords=coords).scores[IS_FOREIGN].min() > 0.9
    alone = model.predict(features[~IS_FOREIGN], coords=COORDS[~IS_FOREIGN])
    model.use_familiarity(check())
    model.save(tmp_path)
    for own in (model, zoo.load(tmp_path, device="cpu")):
        result = own.predict(features, coords=coords)
        assert result.probabilities == pytest.approx(alone.probabilities)
        np.testing.assert_allclose(result.scores[~IS_FOREIGN], alone.scores)
        assert not result.scores[IS_FOREIGN].any() and result.unfamiliar is False
        assert result.quality_note.startswith("16 of its 100 tiles are unlike any training tile")
    assert (alone.unknown_tiles, alone.quality_note) == (0, "")


def test_a_check_that_a_run_learns_screens_nothing():
    model = make_model()
    model.use_familiarity(check())
    model.learn_familiarity(ordinary(600).reshape(30, -1, WIDTH), list(map(str, range(30))))
    assert model.predict(with_foreign_tiles(), coords=COORDS).scores[IS_FOREIGN].min() > 0.9


def test_a_slide_without_a_known_tile_is_withheld_and_has_no_evidence():
    model = make_model()
    model.use_familiarity(check())
    first, second = (model.predict(ordinary(100) + far, coords=COORDS) for far in (30, 90))
    assert first.unfamiliar and first.label is None and not first.scores.any()
    assert first.probabilities == second.probabilities


def test_gradients_reach_the_known_tiles_alone():
    model, features = make_model(), torch.tensor(with_foreign_tiles(), requires_grad=True)
    model.use_familiarity(check())
    model.networks[0](PlacedBag(features, COORDS, 1)).logits[1].backward()
    np.testing.assert_array_equal(features.grad.any(dim=1), ~IS_FOREIGN)


@pytest.mark.parametrize(
    ("aggregator", "options"), [("abmil", {}), ("dsmil", {"first_is_negative": True})]
)
@pytest.mark.parametrize(("usual_tiles", "times_as_large"), [(1000, 1), (25, 4)])
def test_the_odds_of_unseen_findings_are_added(aggregator, options, usual_tiles, times_as_large):
    def odds(allowance):
        model = make_model(aggregator, options, allowance)
        model.networks[0].evidence.pool.weight.data.zero_()  # which leaves opposite logits
        normal, tumor = model.predict(ordinary(100), coords=COORDS).probabilities.values()
        return tumor / normal

    allowed = odds(Allowance(least_probability=0.2, usual_tiles=usual_tiles))
    assert allowed == pytest.approx(0.25 + odds(None) / times_as_large, rel=1e-4)

"""Each family's check of its input, and what it withholds."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from torch import nn

import zoo
from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.demo.fundus import draw_fundus
from zoo.store.familiarity import FILE

WIDTH = 24
SPREADS = np.geomspace(3, 0.3, WIDTH)


class PlainModel(zoo.Model):
    """An outside family's model, which has only what every model inherits."""

    @classmethod
    def build(cls, config):
        return nn.Linear(1, 1)

    def predict(self, inputs):
        unfamiliar, distance = self.judge_familiarity(inputs)
        return zoo.Answer("yes", unfamiliar=unfamiliar, distance=distance).withheld()


def knowing(cases, patients=None, **options):
    config = zoo.ModelConfig(card=zoo.Card(name="plain", summary=""))
    model = PlainModel(config, PlainModel.build(config), device="cpu")
    model.learn_familiarity(cases, patients or list(map(str, range(len(cases)))), **options)
    return model


def bags(rng, count, tiles=40, difference=0.5):
    """Each bag is shifted as a whole by `difference`, as a patient or a stain would shift it."""
    shifts = rng.normal(0, difference, (count, 1, WIDTH))
    return (rng.normal(size=(count, tiles, WIDTH)) + shifts) * SPREADS


def withheld_share(model, cases):
    return np.mean([model.predict(case).prediction is None for case in cases])


@pytest.mark.parametrize("tiles", [1, 40])
def test_about_one_new_patient_in_fifty_is_withheld(tiles):
    rng = np.random.default_rng(0)
    # Patients differ more than tiles do, as on real slides. One limit alone would be noisy.
    models = [knowing(bags(rng, 400, tiles, difference=3)) for _ in range(6)]
    shares = [withheld_share(model, bags(rng, 600, tiles, difference=3)) for model in models]
    assert 0.01 < np.mean(shares) < 0.03
    assert withheld_share(models[0], bags(rng, 100, tiles) + 6 * SPREADS) > 0.95


@pytest.mark.parametrize("patients", [3, 6, 12, 30])
def test_a_small_cohort_withholds_no_more_than_a_large_one(patients):
    rng = np.random.default_rng(0)
    models, new = [knowing(bags(rng, patients)) for _ in range(20)], bags(rng, 40)
    assert np.mean([withheld_share(model, new) for model in models]) < 0.04
    assert np.mean([withheld_share(model, new[:3] + 8 * SPREADS) for model in models]) > 0.9


def test_many_alike_cases_do_not_pass_for_many_patients():
    rng = np.random.default_rng(0)
    patients = [str(number // 30) for number in range(5 * 30)]
    cohorts = (bags(rng, 5, 30, difference=1).reshape(-1, WIDTH) for _ in range(20))
    models, new = [knowing(cases, patients) for cases in cohorts], bags(rng, 100, 1, difference=1)
    assert np.mean([withheld_share(model, new) for model in models]) < 0.04


def test_pooled_slides_are_withheld_for_one_patient_in_fifty():
    rng = np.random.default_rng(0)
    patients = [str(number // 5) for number in range(1000)]
    model = knowing(bags(rng, 1000, 8), patients, pooled=True)
    new = bags(rng, 2500, 8).reshape(500, 5, 8, WIDTH)
    assert np.mean([withheld_share(model, slides) > 0 for slides in new]) < 0.05


@pytest.mark.parametrize("difference", [0, 0.5])
def test_a_slide_bears_unknown_tiles_until_they_are_most_of_it(difference):
    rng = np.random.default_rng(0)
    model = knowing(bags(rng, 100, 60, difference))
    [bag], fat = bags(rng, 1, 60, 0), np.full((240, WIDTH), 20.0)
    alone, half, most = (model.predict(np.vstack([bag, fat[:count]])) for count in (0, 60, 240))
    assert (alone.unfamiliar, half.unfamiliar, most.unfamiliar) == (False, False, True)
    assert half.distance == pytest.approx(alone.distance)


def test_alike_slides_bear_half_of_tiles_that_are_too_near_to_be_set_aside():
    rng = np.random.default_rng(0)
    model, new = knowing(bags(rng, 100, 60, 0)), bags(rng, 100, 60, 0)
    fat = np.tile(1.2 * SPREADS, (60, 1))
    assert model.familiarity.spread.distances(fat[0]) < model.config.familiarity.tile_limit
    assert model.predict(fat).unfamiliar
    assert withheld_share(model, [np.vstack([bag, fat]) for bag in new]) < 0.15


def test_rare_patterns_and_weak_answers_hide_no_foreign_picture():
    """A rectified encoder's features are mostly near 0, and a foreign picture stirs them weakly."""
    rng = np.random.default_rng(0)
    own, foreign = rng.normal(-0.7, 1.5, (2, 256))

    def encoded(kind, count, strength=1.0):
        return strength * (kind + rng.normal(size=(count, 256))).clip(0) ** 2

    model = knowing(encoded(own, 25))
    assert withheld_share(model, encoded(own, 200)) < 0.05
    assert withheld_share(model, encoded(foreign, 50, strength=0.05)) == 1
    assert np.isfinite(model.predict(np.zeros(256)).distance)


def test_learning_needs_no_more_memory_for_a_larger_cohort():
    def peak(count):
        def read(number):
            return np.random.default_rng(number).normal(size=(4, 16))

        patients = list(map(str, range(count)))
        tracemalloc.start()
        knowing(range(count), patients, read=read)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    knowing(bags(np.random.default_rng(0), 9))  # imports must not count
    assert peak(20_000) < 1.3 * peak(1000)


def test_the_stored_summary_is_too_small_to_hold_a_patient(tmp_path):
    cases = np.random.default_rng(0).normal(size=(40, 200))
    knowing(cases).save(tmp_path)
    stored = load_file(tmp_path / FILE)
    assert stored["directions"].shape == (6, 200)
    basis = np.vstack([stored["centre"], stored["directions"] * stored["scale"]])
    _, missed, _, _ = np.linalg.lstsq(basis.T, cases.T)
    assert (missed / (cases**2).sum(axis=1)).min() > 0.4
    assert knowing(cases, ["a", "b"] * 20).familiarity.spread.directions.size == 0


def test_an_outside_model_keeps_its_check_and_states_it(tmp_path):
    cases = bags(np.random.default_rng(0), 20)
    (model := knowing(cases)).save(tmp_path)
    loaded = PlainModel.from_folder(tmp_path)
    assert loaded.predict(cases[0]) == model.predict(cases[0])
    assert loaded.predict(cases[0] + 50).prediction is None
    assert "withheld above a distance" in (tmp_path / "README.md").read_text(encoding="utf-8")
    (tmp_path / FILE).write_bytes(b"cut short")
    with pytest.raises(zoo.ZooError, match="missing or damaged"):
        PlainModel.from_folder(tmp_path)


def test_cases_that_cannot_be_summarised():
    assert knowing([np.ones(3)]).predict(np.zeros(3)) == zoo.Answer("yes")
    assert knowing(np.ones((9, 3))).predict(np.ones(3)).unfamiliar is False
    with pytest.raises(zoo.ZooError, match="3 cases and 2 patients"):
        knowing(np.eye(3), ["a", "b"])
    with pytest.raises(zoo.ZooError, match="finite numbers"):
        knowing(np.full((3, 3), np.nan))
    with pytest.raises(zoo.ZooError, match=r"shape \(3,\)"):
        knowing(np.eye(3)).predict(np.ones(4))


def test_a_withheld_answer_keeps_its_probabilities_and_no_decision():
    details = {"p_a": 0.9, "prediction_a": 1, "threshold_a": 0.5}
    answer = zoo.Answer({"a": 1}, details, "a is found", probabilities={"a": 0.9}, unfamiliar=False)
    assert answer.withheld() == answer
    withheld = replace(answer, unfamiliar=True).withheld()
    assert (withheld.prediction, withheld.caption, withheld.probabilities) == (None, "", {"a": 0.9})
    assert withheld.details == details | {"prediction_a": None}


def test_a_released_model_keeps_its_check_of_the_mean(tmp_path):
    model = zoo.load("abmil-camelyon16.simulated", device="cpu")
    stored = json.loads((model.folder / "config.json").read_bytes())
    assert model.config.familiarity.limit == stored["unfamiliar_above"]
    model.save(tmp_path)
    features = np.ones((9, model.config.in_dim), np.float32)
    for own in (model, zoo.load(tmp_path, device="cpu")):
        assert own.config.familiarity.measure == "mean"
        assert own.predict(features).distance == pytest.approx(
            8.746748066533494
        )  # as release 0.1 gave


def test_an_unfamiliar_image_has_scores_and_no_findings():
    model = zoo.load("medclip-chestxray14", device="cpu")
    picture = draw_fundus(np.random.default_rng(0))[0]
    withheld, given = (model.predict(picture, answer_unfamiliar=flag) for flag in (False, True))
    assert withheld.unfamiliar.all() and given.unfamiliar.all()
    assert set(withheld.found.tolist()[0]) == {None} and None not in given.found.tolist()[0]
    np.testing.assert_array_equal(withheld.probabilities, given.probabilities)
    assert withheld.cells(0)["prediction"] is None and given.cells(0)["prediction"]
    classes = {"clear": ["The lungs are clear."], "fluid": ["There is an effusion."]}
    assert model.predict(picture, classes).labels == [None]


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("segmenter")
    settings = QUICK_CROPS | {"image": {"find_field": True}}
    zoo.train(out=folder / "run", **traced_photographs(folder, children=8), **settings)
    return zoo.load(folder / "run", device="cpu")


def test_a_trained_segmenter_withholds_the_mask_of_another_kind_of_picture(segmenter, tmp_path):
    rng = np.random.default_rng(1)
    retinas = segmenter.predict([draw_fundus(rng, size=96)[0] for _ in range(8)])
    assert all(one.unfamiliar is False and one.mask is not None for one in retinas)
    noise = rng.integers(256, size=(96, 96, 3), dtype=np.uint8)
    withheld, given = (segmenter.predict(noise, answer_unfamiliar=flag) for flag in (False, True))
    assert withheld.unfamiliar and given.unfamiliar and given.mask.shape == (96, 96)
    assert withheld.mask is None and withheld.share is None and "withheld" in repr(withheld)
    np.testing.assert_array_equal(withheld.probabilities, given.probabilities)
    with pytest.raises(zoo.ZooError, match="answer_unfamiliar=True"):
        withheld.save_mask(tmp_path / "mask.png")
    withheld.save_overlay(tmp_path / "overlay.png")
    overlay = np.asarray(Image.open(tmp_path / "overlay.png"))
    assert (overlay[20:] == noise[20:]).all() and (overlay[0] == (139, 0, 0)).all()


def test_a_trained_segmenter_tells_a_grey_picture_from_another_camera(segmenter):
    retina = np.asarray(draw_fundus(np.random.default_rng(2), size=96)[0])
    bluer = (retina * [1, 1, 1.6]).clip(0, 255).astype(np.uint8)
    assert not any(one.unfamiliar for one in segmenter.predict([bluer, retina[12:-12]]))
    assert segmenter.predict(retina[..., [1, 1, 1]]).unfamiliar

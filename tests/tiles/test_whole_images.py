"""A classifier of whole images, from a folder and a table."""

import shutil
from unittest.mock import patch

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

import zoo
from tests.support.chest import write_csv
from tests.support.radiographs import write_dicom
from tests.support.results import read_csv, without_drawing
from tests.support.tissue import EOSIN, texture
from zoo.engine.loop import Trainer
from zoo.engine.workers import Workers
from zoo.families import read_draft
from zoo.images.stain import TileAugmentation, looks_stained
from zoo.runs.tuning.search_plan import plan_search
from zoo.tiles.data.files import as_square
from zoo.tiles.data.whole_images import read_images
from zoo.tiles.experiment import TileExperiment
from zoo.tiles.training.examples import Examples
from zoo.tiles.training.head import Loss, fit_head
from zoo.tiles.training.head_first import HeadFirstTask
from zoo.viewer.answers import find_answers

COUNT = 48
HEADER = ["Image Index", "Finding Labels", "Patient ID", "side", "age", "days", "died", "site"]


def picture(number):
    """Odd ones have a red corner, every third a blue one, and later ones are greener."""
    height, width = 24 + 8 * (number % 5), 40
    pixels = texture((height, width), (90, 40 + 2 * number, 90), contrast=3, seed=number)
    pixels[: height // 2, :20, 0] += 150 * (number % 2)
    pixels[height // 2 :, 20:, 2] += 150 * (number % 3 == 0)
    return pixels


def row(number):
    found = [name for name, has in (("Red", number % 2), ("Blue", number % 3 == 0)) if has]
    others = ["red" if number % 2 else "plain", 20 + number, 500 - 10 * number, int(number % 5 > 0)]
    site = "ABC"[number // 16]
    return [f"x{number:02d}", "|".join(found) or "No Finding", f"p{number // 2}", *others, site]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """An untidy cohort: the table has no usual heading, a row with no file, and a blank label."""
    folder = tmp_path_factory.mktemp("whole")
    (images := folder / "images" / "batch 1").mkdir(parents=True)
    for number in range(COUNT + 1):
        Image.fromarray(picture(number)).save(images / f"x{number:02d}.png")
    blank = [f"x{COUNT}", "", "p99", "NA", "", "", "", "A"]
    rows = [HEADER, *map(row, range(COUNT)), blank, ["gone", *row(1)[1:]]]
    return {"images": folder / "images", "labels": write_csv(folder / "t.csv", rows, delimiter=";")}


@pytest.fixture(scope="module")
def quick(plain):
    """That encoder cannot be saved, so only a head is fitted."""
    return plain | {"encoder": "colour", "tiling": {"tile_size": 32}, "device": "cpu"}


@pytest.fixture(scope="module")
def tunable(plain, tmp_path_factory):
    torch.manual_seed(0)
    network, start = timm.create_model("test_resnet", num_classes=0), tmp_path_factory.mktemp("net")
    timm.models.save_for_hf(network, start, safe_serialization=True)
    encoder = {"name": f"timm:{start}", "stage": 1, "resize": 32}
    return plain | {"encoder": encoder, "target": "side", "train": {"epochs": 2}, "device": "cpu"}


@pytest.fixture(scope="module")
def listed(quick, tmp_path_factory):
    with without_drawing():
        return zoo.train(out=tmp_path_factory.mktemp("listed"), **quick)


def recipe_of(**given):
    return read_draft(None, given)[1].recipe()


def test_an_untidy_table_needs_no_flag_and_is_split_by_patient(listed):
    assert listed.model.config.target.columns == ("Blue", "Red")
    assert listed.metrics["test"]["image"]["auc"]["value"] == 1
    splits = read_csv(listed.path / "splits.csv")
    assert len(splits) == COUNT
    assert len({(one["case_id"], one["role"]) for one in splits}) == COUNT // 2
    [answers] = find_answers([listed.path])
    assert answers.kind == "images" and answers.rows.keys() == answers.record.files.keys()


def test_a_saved_model_gives_its_runs_answers(listed, plain, tmp_path):
    model, tested = zoo.load(listed.path), read_csv(listed.path / "predictions.csv")
    assert not (listed.path / "model" / "backbone").exists()
    assert "adam" not in model.config.card.training and "linear head" in model.config.card.training
    answers = model.predict([plain["images"] / one["image_id"] for one in tested])
    expected = [float(one["p_Red"]) for one in tested]
    assert [answer.probabilities["Red"] for answer in answers] == pytest.approx(expected, abs=1e-4)
    assert model.predict(np.full((60, 70, 3), 255, np.uint8)).prediction is None
    scored = zoo.evaluate(model, out=tmp_path, report_by="site", **plain)
    assert scored.metrics["test"]["images"] == len(tested) and scored.metrics["test"]["by"]
    with pytest.raises(zoo.ZooError, match="only added a head to the encoder colour"):
        zoo.create(str(listed.path), kind="encoder")


def test_saliency_lies_on_the_finding(listed, plain, tmp_path):
    pixels = picture(22)  # a square with neither finding
    pixels[5:15, 5:15, 0], pixels[25:35, 25:35, 2] = 240, 240
    for name, own in listed.model.saliency(pixels).maps.items():
        cells = np.unravel_index(own.argmax(), own.shape)
        assert set(cells) <= {"Red": {1, 2}, "Blue": {5, 6}}[name]
    ground = listed.model.saliency(pixels).figure().axes[0].images[0].get_array()
    assert (ground == ground[..., :1]).all()  # grey
    zoo.predict(listed.model, plain["images"] / "batch 1" / "x27.png", out=tmp_path, saliency=True)
    assert len([*tmp_path.glob("saliency/*.png"), *tmp_path.glob("tile_scores/*.npz")]) == 2


@pytest.mark.parametrize(
    ("given", "figure"),
    [
        ({"target": "age"}, "spearman"),
        ({"time": "days", "event": "died"}, "c_index"),
        (
            {"time": "days", "event": "died", "target_kind": {"name": "survival", "loss": "cox"}},
            "c_index",
        ),
    ],
)
@pytest.mark.slow
def test_numbers_and_times_are_learned(quick, tmp_path, given, figure):
    run = zoo.train(out=tmp_path, **quick | given)
    assert run.metrics["test"]["image"][figure]["value"] > 0.8
    assert np.isfinite(*run.model.saliency(picture(3)).maps.values()).all()


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        (["id_code", "diagnosis"], ["a", "b"], ("diagnosis", "classification")),
        (["scan", "benign_or_not"], ["a", "b"], ("benign_or_not", "classification")),
        (["scan", "edema", "mass"], ["0", "1"], ("edema,mass", "multilabel")),
        (["scan", "findings"], ["Mass", "Mass; Edema"], ("findings", "multilabel")),
        (["scan", "dx", "grade"], ["a", "b"], "'dx', 'grade' could hold the labels"),
        (["scan", "sex", "kind"], ["a", "b"], "Name it with --target. There are: 'sex', 'kind'"),
    ],
)
def test_the_labels_are_found_or_asked_for(plain, tmp_path, header, cells, expected):
    rows = [[f"x{at:02d}", *[cells[at % 2]] * (len(header) - 1)] for at in range(COUNT)]
    given = plain | {"labels": write_csv(tmp_path / "t.csv", [header, *rows])}
    if isinstance(expected, str):
        with pytest.raises(zoo.ZooError, match=expected):
            recipe_of(**given)
    else:
        recipe = recipe_of(**given)
        assert (recipe.family, recipe.target, recipe.target_kind.name) == ("tiles", *expected)


def test_a_listed_finding_is_one_however_it_is_typed(plain, tmp_path):
    cells = ["\u00d6dem", "O\u0308dem | mass", " \u00f6dem;Mass", "Mass", "none"]
    rows = [["image", "label"], *([f"x{at:02d}", cell] for at, cell in enumerate(cells))]
    recipe = recipe_of(**plain | {"labels": write_csv(tmp_path / "t.csv", rows), "groups": "none"})
    target, images = read_images(recipe, recipe.new_target())
    assert target.columns == ("mass", "\u00d6dem")
    assert ["".join(image.values) for image in images] == ["01", "11", "11", "10", "00"]


def test_a_table_with_reports_still_trains_an_image_text_model(plain, tmp_path):
    rows = [["image", "label", "report"], ["x00", "edema", "There is mild edema."]]
    given = plain | {"labels": write_csv(tmp_path / "t.csv", rows)}
    assert read_draft(None, given)[1].values["family"] == "imagetext"
    assert read_draft(None, given | {"target": "label"})[1].values["family"] == "tiles"


def test_dicom_files_name_their_patients_and_a_broken_one_is_left_out(tmp_path):
    for number in range(24):
        pixels = np.random.default_rng(number).integers(4000, size=(20, 30))
        write_dicom(tmp_path / f"scan{number}.dcm", pixels, PatientID=f"mrn{number // 2}")
    (tmp_path / "scan24.dcm").write_text("no")
    rows = [["file", "label"], *([f"scan{at}", "ab"[at // 2 % 2]] for at in range(25))]
    recipe = recipe_of(images=tmp_path, labels=write_csv(tmp_path / "t.csv", rows))
    examples = Examples(recipe, is_search=False)
    assert examples.failed == ["scan24.dcm"]
    assert len({(one["case_id"], one["role"]) for one in examples.splits().rows}) == 12
    suited = recipe.augment.suited(examples.is_stained)
    assert suited == TileAugmentation(stain=0, flip=False, jitter=True, blur=0, jpeg=0)
    assert "augment.stain" not in recipe.method_class().search_space


def test_only_a_stained_section_is_restained_and_flipped():
    fundus, grey = texture((32, 32), (180, 90, 40)), texture((32, 32), (120, 120, 120))
    assert [looks_stained(one) for one in (texture((32, 32), EOSIN), fundus, grey)] == [1, 0, 0]
    auto = TileAugmentation(stain="auto", flip="auto", jitter="auto", blur=0, jpeg=0)
    assert auto.suited(True) == TileAugmentation(blur=0, jpeg=0)
    grey[:, :16] = 250
    for changed in (auto.suited(False)(grey, seed) for seed in range(8)):
        assert np.ptp(changed, axis=2).max() == 0 and changed[16, 8, 0] > changed[16, 24, 0]


def test_an_image_keeps_its_shape():
    square = as_square(np.full((10, 40, 3), 255, np.uint8), 16, "image")
    assert square.any(axis=(1, 2)).sum() == 4 and square[8].all()


def test_subfolders_serve_as_labels(labelled_tiles):
    examples = Examples(recipe_of(images=labelled_tiles["tiles"], groups="none"), is_search=False)
    assert examples.target.classes == ("normal", "tumor") and len(examples.all) == 24


@pytest.fixture
def task(quick, tmp_path):
    recipe = recipe_of(**{key: quick[key] for key in quick if key != "device"}, target="side")
    return TileExperiment([recipe], tmp_path, None, False).task(recipe, 0, Workers())


@pytest.mark.parametrize("count", [9, 2])  # of two images, the third worker has none
def test_cox_has_the_same_gradient_on_one_worker_and_on_three(quick, tmp_path, count):
    given = {"time": "days", "event": "died", "target_kind": {"name": "survival", "loss": "cox"}}
    recipe = recipe_of(**{key: quick[key] for key in quick if key != "device"}, **given)
    task = TileExperiment([recipe], tmp_path, None, False).task(recipe, 0, Workers())
    batch = [(at, task.reader.pixels(task.training[at])) for at in range(count)]
    head, team = task.module.network.head, [Workers(rank, 3) for rank in range(3)]

    def learn(workers):
        head.zero_grad()
        total = 0
        for task.workers in workers:
            total += sum(terms["tile"] for terms in task.losses(task.workers.share(batch)))
        total.backward()
        return total, head.weight.grad.clone()

    alone = learn([Workers()])
    logits = task.module.network(np.stack([pixels for _, pixels in batch])).detach()
    pairs = [*zip(logits, torch.tensor([one.truth for one in task.training]), strict=False)]
    shares = [workers.share(pairs) for workers in team]
    with patch.object(Workers, "gather", return_value=shares) as gather:
        torch.testing.assert_close(learn(team), alone, atol=1e-4, rtol=1e-4)
    assert gather.call_count == 3 and alone[1].any()
    torch.testing.assert_close([call.args[0] for call in gather.call_args_list], shares)


def test_the_head_is_scikit_learns_logistic_regression(task):
    features = np.random.default_rng(0).normal(size=(len(task.training), 5)).astype(np.float32)
    head = fit_head(3 * features + 1, Loss.of(task.training, task.target, task.weight), 0.1)
    scaled = (features - features.mean(axis=0)) / features.std(axis=0)
    # Two outputs share the penalty that one has there.
    regression = LogisticRegression(C=2 / (0.1 * len(features)), tol=1e-8)
    expected = regression.fit(scaled, [one.truth for one in task.training]).predict_proba(scaled)
    assert head(torch.from_numpy(3 * features + 1)).softmax(1) == pytest.approx(expected, abs=2e-3)


def test_fine_tuning_must_win_clearly(task):
    right = torch.eye(2)[[one.truth for one in task.validation]]
    assert task.clearly_beats_head(right)
    lucky = -0.05 * right  # its mean loss is the lower, but only through one image
    lucky[0] = 20 * right[0]
    assert not task.clearly_beats_head(lucky)


@pytest.mark.slow
def test_folds_keep_their_own_encoders_and_answer_for_those_they_held_out(
    tunable, tmp_path, monkeypatch
):
    verdicts = iter([False, True, False])
    monkeypatch.setattr(HeadFirstTask, "clearly_beats_head", lambda task, logits: next(verdicts))
    monkeypatch.setattr("zoo.engine.monitor.Monitor.prefers", lambda *figures: True)
    run = zoo.train(out=tmp_path / "run", folds=3, **tunable)
    assert [fold["fine_tuned"] for fold in run.metrics["folds"]] == [False, True, False]
    assert sorted(path.name for path in run.path.glob("model/back*")) == ["backbone", "backbone-1"]
    tested = {
        one["image_id"]: float(one["p_red"]) for one in read_csv(run.path / "predictions.csv")
    }
    zoo.predict(run.path, tunable["images"], out=tmp_path / "answers")
    given = read_csv(tmp_path / "answers" / "predictions.csv")[:COUNT]
    expected = [tested[name] for name in sorted(tested)]
    assert [float(one["p_red"]) for one in given] == pytest.approx(expected, abs=1e-4)
    assert zoo.create(str(run.path), kind="encoder").record == run.model.config.record


@pytest.mark.slow
def test_a_run_that_is_killed_after_the_head_ends_the_same(tunable, tmp_path, monkeypatch):
    whole, epoch = zoo.train(out=tmp_path / "whole", **tunable), Trainer._epoch

    def killed(trainer, number):
        if number == 2:
            raise KeyboardInterrupt
        return epoch(trainer, number)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_epoch", killed)
        zoo.train(out=tmp_path / "killed", **tunable)
    copy = shutil.copy(tmp_path / "killed" / "recipe.yaml", tmp_path)
    resumed = zoo.train(copy, out=tmp_path / "killed", device="cpu")
    assert resumed.metrics["history"] == whole.metrics["history"]
    assert resumed.model.fingerprint() == whole.model.fingerprint()


@pytest.mark.slow
def test_a_search_on_few_images_shares_one_test_among_three_folds(quick, tmp_path):
    given = {key: quick[key] for key in quick if key != "device"} | {"target": "side"}
    plan = plan_search(read_draft(None, given)[1], {})
    [recipe, *_], cpu = plan.prepared(), torch.device("cpu")
    experiment = TileExperiment(plan.prepared(), tmp_path, None, True)
    tested = {one.tile.name for one in experiment.examples.with_role(0, "test")}
    assert tested.isdisjoint(one.tile.name for one in experiment.without_test().examples.all)
    folds = [experiment.train_fold(recipe, fold, tmp_path, cpu, Workers()) for fold in range(3)]
    model, findings = experiment.finish(recipe, folds, tmp_path, "cpu")
    rows = findings.rows.rows
    assert sorted(row["image_id"] for row in rows) == sorted(tested)
    answers = model.predict([quick["images"] / row["image_id"] for row in rows])
    expected = [row["p_red"] for row in rows]
    assert [answer.probabilities["red"] for answer in answers] == pytest.approx(expected, abs=1e-4)

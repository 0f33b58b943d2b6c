"""Training an image-text model, and using it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
import yaml
from PIL import Image
from sklearn.metrics import roc_auc_score

import zoo
from tests.support.chest import FINDINGS, PROMPTS, all_weights, draw, save_towers, write_csv
from tests.support.results import read_csv
from zoo.core.settings.recipes import write_yaml
from zoo.engine.loop import Trainer
from zoo.families import read_draft
from zoo.imagetext.assessment.retrieval import by_finding
from zoo.imagetext.data.truth import Truth
from zoo.imagetext.network.towers import ImageTower, build_tower
from zoo.imagetext.settings import TextChoice
from zoo.imagetext.training.task import ImageTextTask

SGD = {"optimizer": "sgd", "lr": 0.05, "batch_size": 12, "epochs": 1, "clip_norm": None}
QUICK = {"probe": False, "split": {"test": 0}, "train": SGD}


@pytest.fixture
def paired(unpaired, chest):
    return unpaired | {"labels": None, "reports": chest / "pairs.csv", "objective": "clip"}


def test_unpaired_images_and_reports_give_a_model_that_classifies(chest_run, tmp_path):
    test = chest_run.metrics["test"]
    assert test["zero_shot"]["mean_auc"]["value"] > 0.9 and test["probe"]["mean_auc"]["value"] > 0.9
    assert test["retrieval"]["image_to_text"]["1"]["value"] > 0.8
    model = zoo.load(chest_run.path)
    files = [draw(tmp_path / f"{at}.png", name, 999) for at, name in enumerate(FINDINGS)]
    classes = {name: prompts["present"] for name, prompts in PROMPTS.items()}
    result = model.zero_shot(files, classes)
    assert result.labels == list(FINDINGS)
    np.testing.assert_allclose(result.scores.sum(axis=1), 1)
    assert model.search("There is edema.", tmp_path, top=1)[0][0] == files[1]
    assert model.zero_shot(files[0]).scores.shape == (1, 14)


def test_the_figures_are_those_of_the_saved_model_on_patients_it_never_saw(chest_run, chest):
    rows, splits = (read_csv(chest_run.path / file) for file in ("predictions.csv", "splits.csv"))
    assert not {row["case_id"] for row in rows} & {
        row["case_id"] for row in splits if row["role"] != "test"
    }
    files = [chest / "images" / row["image"] for row in rows]
    scores = zoo.load(chest_run.path).zero_shot(files, chest_run.path / "prompts.yaml").scores
    for at, name in enumerate(FINDINGS):
        np.testing.assert_allclose(
            scores[:, at], [float(row[f"zero_shot_{name}"]) for row in rows], atol=1e-4
        )
        expected = roc_auc_score([int(row[f"label_{name}"]) for row in rows], scores[:, at])
        assert chest_run.metrics["test"]["zero_shot"]["auc"][name]["value"] == pytest.approx(
            expected
        )
    assert {file.stem for file in (chest_run.path / "figures").iterdir()} == {
        "roc",
        "tsne",
        "learning",
        *(f"examples-{number}" for number in (1, 2, 3)),
    }
    first = chest_run.metrics["history"][0]
    assert first["train/loss"] == pytest.approx(first["train/objective"])
    assert 0 < first["train/excess"] < first["train/loss"]


@pytest.mark.parametrize("objective", ["clip", "medclip"])
@pytest.mark.slow
def test_micro_batches_match_one_large_batch(paired, tmp_path, objective):
    settings = paired | QUICK | {"objective": objective}
    runs = [
        zoo.train(out=tmp_path / str(size), micro_batch=size, **settings) for size in (12, 6, 5)
    ]
    for run in runs[1:]:
        torch.testing.assert_close(
            all_weights(run.model), all_weights(runs[0].model), atol=1e-4, rtol=0
        )
    assert abs(runs[0].model.heads.objective.scale().item() - 1 / 0.07) > 0.1


@pytest.mark.parametrize("micro_batch", [12, 5])
@pytest.mark.slow
def test_the_gradient_is_that_of_plain_backpropagation_even_with_dropout(
    paired, tmp_path, monkeypatch, micro_batch
):
    steps, real_step, real_embed = [], Trainer._step, ImageTextTask._embed

    def step(trainer, *batch):
        task, calls = trainer.task, {}
        with monkeypatch.context() as patch:
            patch.setattr(trainer, "_update", lambda: steps.append(gradients(task)))
            patch.setattr(
                task, "_embed", lambda *args: real_embed(task, *calls.setdefault(args[1:], args))
            )
            real_step(trainer, *batch)
        whole = torch.cat([real_embed(task, *args) for args in calls.values()])
        task.module.heads.objective(whole[:, 0], whole[:, 1]).loss.backward()
        torch.testing.assert_close(steps[-1], gradients(task), atol=1e-4, rtol=1e-3)
        task.module.zero_grad()

    def gradients(task):
        return {name: param.grad.clone() for name, param in task.module.named_parameters()}

    monkeypatch.setattr(Trainer, "_step", step)
    settings = paired | QUICK | save_towers(tmp_path, dropout=0.3)
    zoo.train(out=tmp_path / "run", micro_batch=micro_batch, dropout=0.2, **settings)
    assert steps and all(slopes["heads.objective.log_scale"] != 0 for slopes in steps)


def test_batch_norm_does_not_depend_on_the_micro_batch(paired, tmp_path):
    network = timm.create_model(
        "test_resnet", num_classes=0, pretrained_cfg_overlay={"input_size": (3, 32, 32)}
    )
    timm.models.save_for_hf(network, tmp_path / "resnet", safe_serialization=True)
    settings = (
        paired | QUICK | {"image_tower": f"timm:{tmp_path / 'resnet'}", "freeze": {"text": True}}
    )
    settings["train"] = SGD | {"lr": 1e-4}
    first, second = (
        zoo.train(out=tmp_path / str(size), micro_batch=size, **settings) for size in (12, 6)
    )
    reloaded = zoo.load(second.path)
    torch.testing.assert_close(all_weights(first.model), all_weights(reloaded), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_trained_towers_travel_with_the_model(unpaired, tmp_path, chest):
    towers = save_towers(tmp_path / "towers")
    before = build_tower(TextChoice(name=towers["text_tower"])).state_dict()
    run = zoo.train(out=tmp_path / "run", freeze={"text": 0.5}, **unpaired | QUICK | towers)
    shutil.rmtree(tmp_path / "towers")
    for _ in range(2):  # the second save overwrites the first
        zoo.load(run.path).save(tmp_path / "copy")
    model, image = zoo.load(tmp_path / "copy"), chest / "images" / "000.png"
    np.testing.assert_allclose(
        model.encode_images(image), run.model.encode_images(image), atol=1e-6
    )
    after = model.tower("text").state_dict()
    moved = [not torch.equal(before[name], after[name]) for name in before]
    assert not any(moved[:5]) and all(moved[-4:])


def test_frozen_towers_encode_each_image_once(unpaired, tmp_path, monkeypatch):
    seen, prepare = [], ImageTower.prepare
    monkeypatch.setattr(
        ImageTower, "prepare", lambda me, files, *rest: seen.extend(files) or prepare(me, files)
    )
    settings = unpaired | {
        "freeze": True,
        "cache": tmp_path / "cache",
        "train": SGD | {"epochs": 2},
    }
    runs = [zoo.train(out=tmp_path / str(seed), seed=seed, **settings) for seed in (0, 1)]
    assert len(seen) == len(set(seen)) == 96
    assert not (runs[0].path / "model" / "image_tower").exists()


@pytest.mark.slow
def test_a_frozen_tower_that_has_changed_is_refused(unpaired, tmp_path):
    towers = save_towers(tmp_path / "towers")
    run = zoo.train(out=tmp_path / "run", freeze=True, **unpaired | QUICK | towers)
    shutil.copytree(towers["text_tower"], tmp_path / "kept" / "text_tower")
    config = transformers.AutoConfig.from_pretrained(towers["text_tower"])
    transformers.BertModel(config).save_pretrained(towers["text_tower"])
    with pytest.raises(zoo.ZooError, match="not the one that the model was trained with"):
        zoo.load(run.path).encode_texts("edema")
    assert zoo.load(run.path, encoder_weights=tmp_path / "kept").encode_texts("edema").shape == (
        1,
        8,
    )


@pytest.mark.slow
def test_an_interrupted_run_ends_as_an_unbroken_one(unpaired, tmp_path, monkeypatch):
    settings = unpaired | QUICK | {"train": SGD | {"epochs": 2}, "dropout": 0.2}
    whole, epoch = zoo.train(out=tmp_path / "whole", **settings), Trainer._epoch
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Trainer, "_epoch", lambda me, number: epoch(me, number) if number == 1 else 1 / 0
        )
        zoo.train(out=tmp_path / "broken", **settings)
    resumed = zoo.train(tmp_path / "broken" / "recipe.yaml", out=tmp_path / "broken", device="cpu")
    assert resumed.metrics["history"] == whole.metrics["history"]


def test_clip_uses_the_pairs_alone_and_says_so(
    paired, unpaired, chest, tmp_path, caplog, monkeypatch
):
    extra = write_csv(
        tmp_path / "more.csv", [["report"], *([f"Edema of {n} mm."] for n in range(9))]
    )
    trained_on, real_inputs = set(), ImageTextTask._inputs

    def inputs(task, draws):
        images, texts = task.training.images.names, task.training.texts.items
        trained_on.update((images[pick.image], texts[pick.text]) for pick in draws)
        return real_inputs(task, draws)

    monkeypatch.setattr(ImageTextTask, "_inputs", inputs)
    train, sources = {"epochs": 15, "lr": 0.02, "batch_size": 16}, [{"table": extra}]
    run = zoo.train(out=tmp_path / "a", sources=sources, freeze=True, train=train, **paired)
    splits = read_csv(run.path / "splits.csv")
    roles = {row["image"]: row["role"] for row in splits}
    pairs = {"train": set(), "validation": set(), "test": set()}
    for row in read_csv(chest / "pairs.csv"):
        for sentence in row["report"].replace(". ", ".|").split("|"):
            pairs[roles[row["filename"]]].add((row["filename"], sentence))

    training_images = {image for image, _ in pairs["train"]}
    assert trained_on <= pairs["train"] and {image for image, _ in trained_on} == training_images
    unused = sum(row["role"] == "train" and not row["image"] for row in splits)
    assert unused > 0
    assert (
        f"clip uses only pairs: {len(training_images)}. "
        f"Unpaired, so unused: 0 images, {unused} sentences."
    ) in caplog.messages

    files, sentences = (sorted(set(side)) for side in zip(*pairs["test"], strict=True))
    retrieval = run.metrics["test"]["pair_retrieval"]
    assert (retrieval["images"], retrieval["texts"]) == (len(files), len(sentences))
    assert retrieval["chance"] == pytest.approx(len(pairs["test"]) / len(files) / len(sentences))
    images = run.model.encode_images([chest / "images" / file for file in files])
    nearest = (images @ run.model.encode_texts(sentences).T).argmax(axis=1)
    hits = [(file, sentences[at]) in pairs["test"] for file, at in zip(files, nearest, strict=True)]
    assert retrieval["image_to_text"]["1"]["value"] == pytest.approx(np.mean(hits))
    assert np.mean(hits) > retrieval["chance"]
    with pytest.raises(zoo.ZooError, match=r"clip needs images with a report.*use medclip"):
        zoo.train(out=tmp_path / "b", **unpaired | {"objective": "clip"})
    assert not (tmp_path / "b" / "recipe.yaml").exists()


@pytest.mark.slow
def test_pairs_with_no_finding_are_judged_by_retrieval(paired, chest, tmp_path):
    rows = [
        [row["filename"], row["patient"], f"The {'mild ' * (n % 4)}one."]
        for n, row in enumerate(read_csv(chest / "pairs.csv"))
    ]
    table = write_csv(tmp_path / "a.csv", [["filename", "patient", "text"], *rows])
    train = {"epochs": 15, "lr": 0.02, "batch_size": 16}
    run = zoo.train(out=tmp_path / "run", freeze=True, train=train, **paired | {"reports": table})
    assert run.metrics["validation_auc"] > 0.7 and "zero_shot" not in run.metrics["test"]


def test_the_packaged_recipe_from_the_command_line(cli, unpaired, tmp_path):
    flags = [
        word for key in ("images", "labels", "reports") for word in (f"--{key}", unpaired[key])
    ]
    towers = ["--image-tower", unpaired["image_tower"], "--text-tower", unpaired["text_tower"]]
    done = cli("train", "medclip", *flags, *towers, "--set", "train.epochs=1", "--out", tmp_path)
    assert done.status == 0 and "Zero-shot" in done.out
    recipe = yaml.safe_load((tmp_path / "recipe.yaml").read_text())
    assert recipe["flip"] and recipe["train"]["batch_size"] == 100


def test_a_recipes_paths_start_at_its_folder(unpaired, chest, tmp_path):
    folder = shutil.copytree(chest, tmp_path / "data")
    (folder / "gone.txt").write_text("p0")
    (folder / "images" / "005.png").write_text("damaged")
    (folder / "recipe.yaml").write_text(
        "freeze: true\nsources:\n- {table: pairs.csv, images: images, exclude: gone.txt}\n"
    )
    towers = {key: unpaired[key] for key in ("image_tower", "text_tower")}
    run = zoo.train(folder / "recipe.yaml", out=tmp_path / "run", **towers | QUICK)
    assert run.failed == [str(folder / "images" / "005.png")]
    assert len(read_csv(run.path / "splits.csv")) == 94


@pytest.mark.parametrize("kind", ["bert", "gpt2", "t5", "clip"])
@pytest.mark.parametrize("pooling", ["mean", "cls", "medclip"])
def test_a_sentence_does_not_depend_on_its_batch(unpaired, tmp_path, kind, pooling):
    sizes = {"vocab_size": 32, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    two_towers = {"text_config": sizes, "vision_config": sizes | {"image_size": 32}}
    config = transformers.AutoConfig.for_model(kind, **(two_towers if kind == "clip" else sizes))
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(unpaired["text_tower"]).save_pretrained(tmp_path)
    tower = build_tower(TextChoice(name=str(tmp_path), pooling=pooling))
    together = tower.encode(["there is no mild edema " * 50, "edema", "no edema"])
    torch.testing.assert_close(together[1:2], tower.encode(["edema"]), atol=1e-5, rtol=0)
    tower.save(tmp_path / "saved")
    assert build_tower(tower.choice, tmp_path / "saved").describe() == tower.describe()


def test_images_may_be_files_pictures_or_arrays(chest_run, chest):
    file = chest / "images" / "000.png"
    with Image.open(file) as picture:
        forms = [
            file,
            str(file),
            picture.copy(),
            np.array(picture),
            np.array(picture.convert("RGB")),
        ]
    embeddings = np.concatenate([chest_run.model.encode_images(form) for form in [*forms, forms]])
    np.testing.assert_allclose(embeddings, embeddings[[0] * 10], atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    "prompts",
    [
        {"covid": ["a"]},
        {"a": ["a"], "b": {"present": "b", "absent": "c"}},
        {"a": [], "b": ["b"]},
        ["a", "b"],
    ],
)
def test_each_class_needs_prompts(chest_run, chest, prompts):
    with pytest.raises(zoo.ZooError, match="The prompts"):
        chest_run.model.zero_shot(chest / "images" / "000.png", prompts)


def test_predict_ranks_by_text_and_outlives_a_broken_file(cli, chest_run, tmp_path):
    for at, name in enumerate(FINDINGS):
        draw(tmp_path / "in" / f"{at}.png", name)
    (tmp_path / "in" / "0-broken.png").write_text("no")
    (tmp_path / "p.json").write_text(json.dumps(PROMPTS))
    flags = ["--prompts", tmp_path / "p.json", "--single-label", "--search", "There is edema."]
    flags.append("--answer-unfamiliar")  # about one ordinary image in fifty is withheld
    assert cli("predict", chest_run.path, tmp_path / "in", "--out", tmp_path, *flags).status == 1
    first, *_, last = read_csv(tmp_path / "predictions.csv")
    assert first["image"].endswith("1.png") and first["prediction"] == "Edema"
    assert last["status"] == "failed" and not last["score_Edema"]
    assert np.isnan(np.load(tmp_path / "embeddings.npy")).any(axis=1).tolist() == [0, 0, 0, 1]
    assert yaml.safe_load((tmp_path / "prompts.yaml").read_text())["Edema"] == ["There is Edema."]


def test_evaluate_ties_the_users_classes_to_the_labels_by_name(cli, chest_run, chest, tmp_path):
    rows = [
        [f"{n:03d}.png", f"p{n // 2}", ["<b>big</b>", "WET"][n % 4]] for n in range(96) if n % 4 < 2
    ]
    table = write_csv(tmp_path / "a.csv", [["file", "patient", "label"], *rows])
    (tmp_path / "p.yaml").write_text("wet: There is edema.\n<b>big</b>: There is cardiomegaly.")
    flags = ["--images", chest / "images", "--labels", table, "--prompts", tmp_path / "p.yaml"]
    alone = shutil.copytree(chest_run.path / "model", tmp_path / "alone")
    done = cli("evaluate", alone, *flags, "--out", tmp_path / "out", "--json")
    test = done.json["metrics"]["test"]
    assert test["images"] == 48 and test["zero_shot"]["accuracy"]["value"] > 0.9
    assert "unchecked" in done.err
    assert "<b>big" not in (tmp_path / "out" / "report.html").read_text()


def test_fine_tuning_trains_a_copy(chest_run, unpaired, tmp_path):
    model = zoo.load(chest_run.path)
    before = {name: tensor.clone() for name, tensor in all_weights(model).items()}
    data = {key: unpaired[key] for key in ("images", "labels", "prompts")}
    fine_tuning = {"epochs": 2, "lr": 1e-3}
    result = zoo.evaluate(model, out=tmp_path, fine_tune=True, fine_tuning=fine_tuning, **data)
    assert result.metrics["patients_seen_in_training"] == []
    assert result.metrics["test"]["fine_tuned"]["mean_auc"]["value"] > 0.85
    assert any(
        row["probe_Edema"] != row["fine_tuned_Edema"]
        for row in read_csv(tmp_path / "predictions.csv")
    )
    torch.testing.assert_close(all_weights(model), before, atol=0, rtol=0)
    # The model that was measured is kept.
    kept, row = zoo.load(tmp_path / "fine-tuned"), read_csv(tmp_path / "predictions.csv")[0]
    [file] = unpaired["images"].glob(f"{Path(row['image']).stem}.*")
    found = kept.predict(file).probabilities["Edema"]
    assert found == pytest.approx(float(row["fine_tuned_Edema"]), abs=1e-4)


def test_precision_at_k_on_a_worked_example():
    def side(angles, classes):
        points = torch.tensor([[np.cos(angle), np.sin(angle)] for angle in angles])
        return points, Truth(["a", "b"], np.eye(2, dtype=int)[classes], list(map(str, angles)))

    images, image_truth = side([0.0, 0.1, 1.4, 1.5], [0, 0, 0, 1])
    texts, text_truth = side([0.0, 0.5, 1.5], [0, 1, 1])
    found = by_finding(images, texts, image_truth, text_truth)
    values = {k: figure["value"] for k, figure in found["image_to_text"].items()}
    assert values == pytest.approx({"1": (2 / 3 + 1) / 2, "2": (1 / 3 + 1) / 2})
    assert found["text_to_image"]["1"]["value"] == pytest.approx((1 + 1 / 2) / 2)


def test_uncertain_labels_are_left_out_of_the_auc():
    truth = Truth(["a"], np.array([[1], [0], [-1], [-1]]), list("wxyz"))
    assert truth.mean_auc(np.array([[2.0], [1.0], [3.0], [0.0]])) == 1


@pytest.mark.gpu
def test_micro_batches_learn_in_mixed_precision(unpaired, tmp_path):
    train = {"epochs": 15, "lr": 2e-3, "batch_size": 16}
    run = zoo.train(out=tmp_path, micro_batch=8, train=train, **unpaired | {"device": "cuda"})
    assert run.metrics["test"]["zero_shot"]["mean_auc"]["value"] > 0.8


def test_frozen_towers_have_their_own_defaults_and_an_earlier_run_keeps_its_own(unpaired, tmp_path):
    def schedule(**given):
        keys = {key: unpaired[key] for key in unpaired if key != "device"} | given
        train = read_draft(None, keys)[1].resuming(tmp_path).recipe().train
        return train.lr, train.epochs

    assert schedule(freeze=True) == (1e-3, 20)
    assert schedule() == schedule(freeze={"text": True}) == (2e-5, 10)
    earlier = {"family": "imagetext", "freeze": {"image": 1.0, "text": 1.0}}
    write_yaml(tmp_path / "recipe.yaml", earlier | {"train": {"lr": 2e-5, "epochs": 10}})
    (tmp_path / "checkpoints").mkdir()
    assert schedule(freeze=True) == (2e-5, 10)

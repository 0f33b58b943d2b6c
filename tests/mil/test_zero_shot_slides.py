"""Prompts as the question, for slides and their features; and searching what is stored."""

import shutil
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

import zoo
from benchmarks.datasets.pcam import PATCH_MPP, read_patches
from tests.support.chest import write_csv
from tests.support.public_models import write_checkpoint
from tests.support.results import read_csv
from tests.support.tissue import MARKER, texture
from zoo.core.settings.recipes import read_yaml, write_yaml
from zoo.demo.drawing import write_pyramid
from zoo.slides.recognising import are_slides
from zoo.viewer.cohort import Cohort

CLASSES = {"tumor": ["There is edema.", "Severe edema."], "normal": ["The lungs are clear."]}
FINDINGS = {"label": {"present": CLASSES["tumor"], "absent": CLASSES["normal"]}}


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A tiny public CLIP, fine-tuned until it calls the marker edema and the tissue clear."""
    folder, rows = tmp_path_factory.mktemp("taught"), [["filename", "patient", "report"]]
    (folder / "images").mkdir()
    for number in range(64):
        tile = texture((32, 32), contrast=5, seed=number)
        if number % 2:  # one pixel stays, since identical images would count as one patient's
            tile = np.where(np.arange(32 * 32).reshape(32, 32, 1) == number, tile, MARKER)
            tile = tile.astype(np.uint8)
        Image.fromarray(tile).save(folder / "images" / f"{number}.png")
        rows.append([f"{number}.png", number, CLASSES["tumor" if number % 2 else "normal"][0]])
    return zoo.train(
        start_from=write_checkpoint("clip", folder / "clip"),
        images=folder / "images",
        reports=write_csv(folder / "pairs.csv", rows),
        objective="clip",
        train={"epochs": 8, "batch_size": 16, "lr": 3e-3},
        augment=False,
        probe=False,
        device="cpu",
        out=folder / "run",
    )


@pytest.fixture(scope="module")
def features(taught, cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("features")
    zoo.extract(cohort / "slides", encoder=taught.path, mpp=1, out=out, tile_size=32)
    return out


def marker_corner(marker_model, slide):
    result = marker_model.predict(slide)
    return result.coords[result.scores.argmax()].tolist()


@pytest.mark.parametrize("top_k", [1, 3, 100])
def test_each_class_averages_its_own_best_tiles(taught, cohort, top_k):
    model, slide = taught.model, cohort / "slides" / "001.tif"
    result = zoo.zero_shot_slides(model, CLASSES, top_k=top_k, mpp=1).predict(slide)
    pixels = np.asarray(Image.open(slide))
    tiles = [pixels[y : y + 32, x : x + 32] for x, y in result.coords]
    centres = np.stack([model.encode_texts(group).mean(axis=0) for group in CLASSES.values()])
    with torch.no_grad():  # a tile is taken whole, where this model would crop a photograph
        embedded = model.project(model.tower("image")(torch.tensor(np.stack(tiles)))).numpy()
    cosines = embedded @ (centres / np.linalg.norm(centres, axis=1)[:, None]).T
    pooled = np.sort(cosines, axis=0)[-top_k:].mean(axis=0) * model.heads.objective.scale().item()
    expected = torch.tensor(pooled).softmax(dim=0).tolist()
    assert list(result.probabilities.values()) == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(
        result.scores, model.classify(embedded, model.prompts(CLASSES)).scores[:, 0], atol=1e-5
    )
    assert result.score_class == "tumor" and "Zero-shot" in result.caveat


def test_the_command_draws_each_class_from_slides_and_from_features(
    cli, taught, features, cohort, marker_model, tmp_path
):
    write_yaml(prompts := tmp_path / "prompts.yaml", CLASSES)
    slide, answers = cohort / "slides" / "001.tif", []
    for given, flags in ((slide, ["--mpp", 1]), (features / "001.h5", [])):
        out = tmp_path / given.suffix[1:]
        assert (
            cli("predict", taught.path, given, "--prompts", prompts, *flags, "--out", out).status
            == 0
        )
        names = {file.name for file in out.glob("*.heatmap.png")}
        assert names == {f"001{part}.heatmap.png" for part in ("", ".tumor", ".normal")}
        assert read_yaml(out / "prompts.yaml") == CLASSES
        answers.append(float(read_csv(out / "predictions.csv")[0]["p_tumor"]))
        [top, *_] = Cohort([out]).scene(0, "001").describe("tumor")["top"]
        assert [top["x"], top["y"]] == marker_corner(marker_model, slide)
    assert answers[0] == pytest.approx(answers[1], abs=1e-6)


@pytest.mark.parametrize("prompts", [CLASSES, FINDINGS])
def test_a_cohort_is_scored_by_prompts(taught, features, cohort, tmp_path, prompts):
    given = {"labels": cohort / "labels.csv", "prompts": prompts, "top_k": 1, "out": tmp_path}
    result = zoo.evaluate(taught.path, features=features, **given)
    assert result.metrics["test"]["slide"]["auc"]["value"] == 1 and len(result.predictions) == 16


def test_mistakes_are_named(cli, taught, cohort, marker_model, tmp_path):
    write_yaml(prompts := tmp_path / "prompts.yaml", CLASSES)
    out, slides = ("--out", tmp_path / "out"), cohort / "slides"
    other = cli("predict", taught.path, cohort / "features" / "001.h5", "--prompts", prompts, *out)
    assert other.status == 2 and "was not made as this model's features were" in other.err
    assert "with --prompts" in cli("predict", taught.path, slides, "--mpp", 1, *out).err
    assert (
        "does not take --top-k"
        in cli("predict", marker_model.folder, slides, "--top-k", 3, *out).err
    )
    with pytest.raises(zoo.ZooError, match="top_k"):
        zoo.zero_shot_slides(taught.model, CLASSES, top_k=-1)
    with pytest.raises(zoo.ZooError, match="is not saved"):
        zoo.zero_shot_slides(taught.model, CLASSES).save(tmp_path / "model")


def test_slides_are_told_from_radiographs(cohort, chest, tmp_path):
    table = write_csv(tmp_path / "slides.csv", [["path"], [cohort / "slides" / "001.tif"]])
    assert all(map(are_slides, [cohort / "slides", [cohort / "features"], table]))
    folder = shutil.copytree(chest / "images", tmp_path / "images")
    shutil.copy(cohort / "features" / "001.h5", folder)
    write_pyramid(tmp_path / "tiled.tif", texture((300, 300)), 140)
    assert not any(map(are_slides, [folder, [folder / "000.png"], tmp_path / "tiled.tif"]))


@pytest.mark.draws
def test_tiles_are_found_by_a_sentence_and_by_an_example(
    cli, taught, features, cohort, marker_model, tmp_path
):
    Image.new("RGB", (32, 32), MARKER).save(example := tmp_path / "example.png")
    folder = shutil.copytree(features, tmp_path / "features")
    shutil.copy(cohort / "features" / "000.h5", folder / "other.h5")
    queries = "--text", "There is edema.", "--image", example, "--top", 8
    pictures = "--slides", cohort / "slides", "--out", tmp_path / "out"
    result = cli("search", taught.path, folder, *queries, *pictures, "--json")
    assert result.status == 1 and "other.h5 was made by another encoder" in result.err
    marked = {file.stem: file for file in sorted((cohort / "slides").iterdir())[1::2]}
    expected = {name: marker_corner(marker_model, file) for name, file in marked.items()}
    for matches in (result.json[:8], result.json[8:]):
        assert {row["slide_id"]: [row["x"], row["y"]] for row in matches} == expected
    assert result.json[8]["similarity"] == pytest.approx(1, abs=1e-5)
    assert len(read_csv(tmp_path / "out" / "matches.csv")) == 16
    assert (tmp_path / "out" / "figures" / "matches-2.svg").read_text().count("<image") == 8


@pytest.mark.parametrize("command", [zoo.predict, zoo.embed])
def test_radiographs_are_found_from_stored_embeddings(chest_run, taught, chest, tmp_path, command):
    model, images = chest_run.model, shutil.copytree(chest / "images", tmp_path / "images")
    (images / "torn.png").write_bytes(b"")
    stored = command(model, images, out=tmp_path / "stored").path
    expected = [
        str(images / file.name) for file, _ in model.search("There is edema.", chest / "images")
    ]
    shutil.rmtree(images)  # nothing is encoded again
    found = zoo.search(model, stored, text="There is edema.", out=tmp_path / "found")
    assert found.predictions["image"].tolist() == expected
    assert len(zoo.search(model, stored, text="Edema", top=1000).predictions) == 96
    with pytest.raises(zoo.ZooError, match="made by another model"):
        zoo.search(taught.model, stored, text="Edema")
    with pytest.raises(zoo.ZooError, match="holds other results"):
        zoo.search(model, stored, text="Edema", out=stored)


def test_search_takes_embeddings_several_queries_and_an_image(chest_run, chest):
    model, files = chest_run.model, sorted((chest / "images").iterdir())[:12]
    queries, embeddings = ["There is edema.", "There is pneumothorax."], model.encode_images(files)
    alone = [model.search(query, files, top=3) for query in queries]
    assert model.search(queries, files, top=3) == alone and alone[0] != alone[1]
    assert [
        (files[at], value) for at, value in model.search(queries[0], embeddings, top=3)
    ] == alone[0]
    for example in (files[5], str(files[5]), np.asarray(Image.open(files[5]))):
        assert model.search(example, embeddings, top=1) == [(5, pytest.approx(1, abs=1e-5))]
    with pytest.raises(zoo.ZooError, match="does not exist"):
        model.search("mistyped.png", files)
    rows = model.zero_shot(chest / "images").rows()
    assert [row["image"] for row in rows[:12]] == list(map(str, files))


@pytest.mark.realdata
def test_a_tiny_clip_finds_a_planted_tumour_by_prompt_alone(data, tmp_path):
    """It learns from 1,500 training patches, and the slide is laid out from test ones."""
    frames = ("This is {}.", "An image of {}.", "The section shows {}.", "There is {} here.", "{}")
    terms = {
        "tumor": ("metastatic carcinoma", "tumor tissue", "a metastasis"),
        "normal": ("a normal lymph node", "healthy tissue", "benign tissue"),
    }
    with zipfile.ZipFile(data / "pcam" / "train.zip") as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = np.random.default_rng(0).permutation(sorted(names))[:1500].tolist()
        archive.extractall(tmp_path / "patches", names)
    rows = [
        [name, at, frames[at % 5].format(terms[name.split("/")[-2]][at % 3])]
        for at, name in enumerate(names)
    ]
    run = zoo.train(
        images=tmp_path / "patches",
        reports=write_csv(tmp_path / "pairs.csv", [["path", "patient", "report"], *rows]),
        objective="clip",
        image_tower={"name": "timm:resnet18.a1_in1k", "stage": 3, "resize": 96},
        text_tower="sentence-transformers/all-MiniLM-L6-v2",
        freeze=True,
        embed_dim=32,
        train={"epochs": 10, "lr": 3e-3},
        split={"test": 0},
        out=tmp_path / "run",
    )
    patches, is_tumor = read_patches(data / "pcam" / "test.zip")
    planted, rng = np.zeros((14, 14), bool), np.random.default_rng(0)
    planted[3:7, 8:12] = True
    clear = rng.permutation(patches[~is_tumor])[: planted.size].reshape(14, 14, 96, 96, 3)
    diseased = clear.copy()
    diseased[planted] = rng.permutation(patches[is_tumor])[: planted.sum()]
    present, absent = ([f"A tile with {term}." for term in group] for group in terms.values())
    prompts = {"tumor": {"present": present, "absent": absent}}
    model, results = zoo.zero_shot_slides(run.model, prompts, mpp=PATCH_MPP), []
    for grid in (clear, diseased):
        write_pyramid(tmp_path / "a.tif", np.hstack(np.hstack(grid)), PATCH_MPP, compression="zlib")
        results.append(model.predict(tmp_path / "a.tif", tissue="all"))
    auc, largest = roc_auc_score(planted.ravel(), results[1].scores), results[1].regions[0].tiles
    print(f"Tile AUC {auc:.3f}", [result.probabilities for result in results], len(largest))
    assert auc > 0.8 and planted.ravel()[largest].sum() > planted.sum() / 2
    assert results[1].probabilities["tumor"] > results[0].probabilities["tumor"]

"""The guides' examples, run as written on small stand-ins for the files that they name.

Training is cut to one epoch and two folds, a search to two trials, and the towers are tiny ones.
Figures are built and not drawn: the tutorials draw theirs.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import typer.main
from PIL import Image
from pydicom.examples import get_path

import zoo
from benchmarks.datasets.vessels import vessel_tree
from tests.support.bags import drawn
from tests.support.chest import FINDINGS, chest_data, draw, write_csv
from tests.support.cluster.searches import search_plan
from tests.support.public_models import write_checkpoint
from tests.support.slide_files import box, write_geojson
from tests.support.tissue import EOSIN, MARKER, marked_slide, texture
from zoo.cli import app
from zoo.demo.fundus import draw_fundus
from zoo.families import read_draft
from zoo.runs.benchmark.planning import plan_tasks
from zoo.runs.benchmark.suite import Suite

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# A command with one of these has its flags checked, and is not run.
NEEDS = {
    "zoo view": "someone to stop it",
    "zoo benchmark": "its tasks' data",
    "--address": "a cluster",
    "--out runs/nodes": "lymph nodes",
    "--start-from unet-chasedb1": "minutes at that model's size",
    "--workers 8": "the cores",
    "--workers 16": "the cores",
    "/shared/": "that folder",
    "CAMELYON16/": "the slides, and the paper's encoder",
    "pull transmil-camelyon16 uni": "a gated encoder",
    "wsinfer-mil-metastasis lymph": "the public model",
    "hf://kaczmarj/": "the public model",
    "hf://TIACentre/": "the public model",
    "camelyon16-features": "the public data set",
    "YOUR_NAME/transmil-camelyon16": "the public data set",
    "HRF/images": "the public data set",
    "medclip-vit/": "the official checkpoint",
}
NOT_ZOO = {"make", "hf", "ray", "export", "ssh", "python", "python3", ".", "pip", "uv"}


def blocks_of(page):
    """The language and text of each example. A `text` block is output, and is not one."""
    blocks = re.findall(r"(?s)```(\w*)\n(.*?)```", page.read_text(encoding="utf-8"))
    return [(language, text) for language, text in blocks if language != "text"]


def marks_of(page):
    return [pytest.mark.ray] if page.stem in ("segmentation", "tuning") else []


def write_photographs(folder):
    """A photograph for the mask `references/01.png`, and both eyes of eight patients."""
    for name in ("photographs", "fundus", "tracings"):
        (folder / name).mkdir()
    pixels = np.where(vessel_tree()[..., None], (130, 40, 25), (196, 88, 44)).astype(np.uint8)
    Image.fromarray(pixels).save(folder / "photographs" / "01.png")
    for number in range(16):
        name = f"Image_{number // 2 + 1:02d}{'LR'[number % 2]}.png"
        pixels, vessels = draw_fundus(np.random.default_rng(number), size=128)
        Image.fromarray(pixels).save(folder / "fundus" / name)
        Image.fromarray(vessels).save(folder / "tracings" / name)


def write_validation_radiographs(folder):
    """Enough of each finding to calibrate on, from patients that no run has trained on."""
    rows = [["Image Index", "Finding Labels", "Patient ID"]]
    for number, finding in enumerate([*FINDINGS, "No Finding"] * 10, start=100):
        file = draw(folder / "validation" / f"{number}.png", finding, seed=number)
        rows.append([file.name, finding, f"p{number}"])
    write_csv(folder / "validation.csv", rows)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """One folder for the pages about slides, and one for those about images and text."""
    folder, rows = tmp_path_factory.mktemp("manual"), [["slide_id", "case_id", "label"]]
    for number in range(16):
        name, marker = f"slide_{number:03d}", (32, 32) if number % 2 else None
        marked_slide(folder / "slides" / f"{name}.tif", 0.5, (128, 128), marker, seed=number)
        rows.append([name, f"patient{number}", "tumor" if marker else "normal"])
        if marker:
            write_geojson(folder / "annotations" / f"{name}.geojson", {"Tumor": [box(0, 0, 128)]})
    for name in ("labels.csv", "external.csv"):
        write_csv(folder / name, rows)
    patients = [["case_id", "age", "sex", "months", "status", "grade", "TP53", "KRAS"]]
    for at in range(16):
        genes = [("mutated", "wild type")[at // step % 2] for step in (1, 2)]
        outcome = [5 + 3 * at, ("Dead", "Alive")[at % 2], ("low", "high")[at % 2]]
        patients.append([f"patient{at}", 40 + at, "FM"[at // 8], *outcome, *genes])
    write_csv(folder / "patients.csv", patients)
    zoo.extract(folder / "slides", out=folder / "features", encoder="colour")
    shutil.copytree(folder / "features", folder / "external")
    for name in ("slide.svs", "lymph_node.svs", "new_slides/new.tif"):
        marked_slide(folder / name, 0.5, (256, 128), None)
    for name in ("predictions", "references", "unet", "driu", "fov"):
        (folder / name).mkdir()
        mask = np.roll(vessel_tree(), len(name), axis=1) | (name == "fov")
        Image.fromarray(mask).save(folder / name / "01.png")
    write_photographs(folder)
    for label, colour in {"normal": EOSIN, "tumor": MARKER}.items():
        (folder / "tiles" / label).mkdir(parents=True)
        for number in range(6):
            tile = Image.fromarray(texture((32, 32), colour, seed=number))
            tile.save(folder / "tiles" / label / f"{number}.png")
    shutil.make_archive(folder / "more_tiles", "zip", folder / "tiles")
    clam = {"attention_net.0": (16, 12), "attention_net.2.module.0": (4, 16)}
    clam |= {"attention_net.2.module.2": (1, 4), "classifiers": (2, 16)}
    clam |= {f"instance_classifiers.{number}": (2, 16) for number in (0, 1)}
    torch.save(drawn(clam), folder / "s_0_checkpoint.pt")

    chest = chest_data(folder / "chest", patients=24)
    shutil.copy(get_path("ct"), chest / "chest.dcm")
    shutil.copy(chest / "labels.csv", chest / "other.csv")
    shutil.copytree(chest / "images", chest / "other")
    write_validation_radiographs(chest)
    for place in (chest / "new_images", folder / "radiographs"):
        place.mkdir()
        shutil.copy(chest / "images" / "000.png", place)
    for number in range(6):
        draw(chest / "few_images" / f"{number}.png", seed=number)
    return folder


@pytest.fixture
def brief(monkeypatch, unpaired):
    def shorten(function, **limits):
        def shortened(recipe=None, overrides=None, **given):
            overrides = {**(overrides or {}), "train.epochs": 1}
            if (overrides | given).get("reports") and not given.get("start_from"):
                overrides |= {key: unpaired[key] for key in ("image_tower", "text_tower")}
            if given.get("folds") == 4:
                given["folds"] = 2
            if (overrides | given).get("masks"):
                overrides |= {"crops_per_epoch": 8, "crop": 64}
            return function(recipe, overrides=overrides, **given | limits)

        return shortened

    monkeypatch.setattr(zoo, "train", shorten(zoo.train))
    monkeypatch.setattr(zoo, "tune", shorten(zoo.tune, trials=2))


def prepare_public_page(stand_ins):
    """A tiny checkpoint stands in for the named ones."""
    write_checkpoint("siglip", Path("tiny"))
    shutil.copytree(stand_ins / "chest" / "images", "images")
    shutil.copy(stand_ins / "chest" / "pairs.csv", "pairs.csv")
    rows = [[f"slide_{number:03d}", ("no", "yes")[number % 2]] for number in range(16)]
    write_csv(Path("labels.csv"), [["slide_id", "tumor"], *rows])


def prepare_classes_page():
    """Vessels are arteries on the left and veins on the right. Two photographs are of others."""
    for name in ("fundus", "tracings"):
        shutil.rmtree(name)
    for name in ("fundus", "tracings", "other", "numbered", "chase", "first"):
        Path(name).mkdir()
    colours = np.uint8([(0, 0, 0), (255, 0, 0), (0, 0, 255)])
    for number in range(1, 9):
        pixels, vessels = draw_fundus(np.random.default_rng(number), size=96)
        classes = np.uint8((vessels > 0) * np.repeat([1, 2], 48))
        pictures = {"fundus": pixels, "tracings": colours[classes]}
        if number > 6:
            pictures = {"other": pixels, "numbered": classes, "chase": pixels, "first": vessels}
        for name, picture in pictures.items():
            suffix = "jpg" if picture is pixels else "png"
            Image.fromarray(picture).save(f"{name}/{number:02d}.{suffix}")
    shutil.copytree("fundus", "new")


def run_shell(text, cli):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line.replace("$SLURM_ARRAY_TASK_ID", "1"), comments=True)
        words = words[words.index("--") + 1 :] if words[:2] == ["ray", "job"] else words
        if not words or words[0] in NOT_ZOO:
            continue
        assert words[0] == "zoo"
        if any(need in line for need in NEEDS):
            typer.main.get_command(app).commands[words[1]].make_context(words[1], words[2:])
        else:
            result = cli(*words[1:])
            assert result.status == 0, (line, result.err)


def use_yaml(page, cli):
    """Pass a page's YAML example to the command or function that the page describes."""
    file = "example.yaml"
    if page == "tuning":
        assert set(search_plan(file, {"labels": "labels.csv"}).space) == {"abmil", "clam-sb"}
    elif page == "benchmarks":
        assert len(plan_tasks(Suite.read(file, {}, None), read_draft)) == 2
    elif page == "sources":
        assert len(read_draft(file, {})[1].recipe().sources) == 4
    else:
        command = {
            "training": f"train {file} --out runs/recipe",
            "image-text": f"predict runs/chest new_images --prompts {file} --out prompted",
            "public-clip": f"predict tiny slides/slide_001.tif --prompts {file} --out prompted",
            "labeler": f"label reports.csv --vocabulary {file} --out knees.csv",
        }
        run_shell(f"zoo {command[page]}", cli)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=marks_of(page))
        for page in PAGES
        if blocks_of(page) and page.stem != "plugins"  # test_plugin_kit runs that page
    ],
)
@pytest.mark.slow
def test_a_pages_examples_run(page, stand_ins, tmp_path, monkeypatch, cli, brief, request):
    is_chest = page.stem in ("image-text", "labeler")
    shutil.copytree(stand_ins / "chest" if is_chest else stand_ins, tmp_path / "here")
    monkeypatch.chdir(tmp_path / "here")
    if re.search(r"zoo extract .*--out features", page.read_text(encoding="utf-8")):
        shutil.rmtree("features")
    if page.stem == "hub":
        request.getfixturevalue("hub")
    if page.stem in ("hub", "annotations"):
        zoo.train(features="features", labels="labels.csv", aggregator="mean", out="runs/first")
    if page.stem == "classes":
        prepare_classes_page()
    stands_in = page.stem == "public-clip"
    if stands_in:
        prepare_public_page(stand_ins)
    names = {"prediction": vessel_tree(), "reference": vessel_tree()}
    for language, text in blocks_of(page):
        text = text.replace("org/name", "ours/name")
        if stands_in:
            text = text.replace("prompts.yaml", "example.yaml").replace("siglip-base", "plip")
            text = text.replace("--encoder plip", "--encoder clip-image:tiny")
            text = re.sub(r"plip(?= )", "tiny", text)
        if language == "python" and page.stem == "image-text":  # these use the full-size model
            text = text.replace('"images/"', '"few_images/"')
        if language == "python":
            exec(text, names)
        elif language == "yaml":
            Path("example.yaml").write_text(text, encoding="utf-8")
            use_yaml(page.stem, cli)
        else:
            assert language == "sh"
            run_shell(text, cli)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            slugs = [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    pages = [*PAGES[1:], *(ROOT / "docs" / "tutorials").glob("*.md")]
    paths = [page.relative_to(ROOT).as_posix() for page in pages]
    assert [path for path in paths if f"({path})" not in readme] == []


def missing_sources(page):
    """The files, folders and modules of the repository that `page` names, and that do not exist."""
    text = page.read_text(encoding="utf-8")
    top = "zoo|plugins|tests|benchmarks|scripts|docs|examples"
    places = [ROOT]
    paths = re.findall(rf"`((?:{top})/[\w./-]*)", text)
    if page.name == "architecture.md":  # its paths are inside the package
        places.append(ROOT / "zoo")
        paths += re.findall(r"`([\w/]+(?:/|\.py))`", text)
    missing = [path for path in paths if not any((place / path).exists() for place in places)]
    for module in re.findall(r"(?:`|-m )((?:benchmarks|scripts)(?:\.\w+)+)", text):
        path = ROOT.joinpath(*module.split("."))
        if not (path.is_dir() or path.with_suffix(".py").exists()):
            missing.append(module)
    return missing


def test_the_source_files_that_pages_name_exist():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
    assert [(page.name, path) for page in pages for path in missing_sources(page)] == []

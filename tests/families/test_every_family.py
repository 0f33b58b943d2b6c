"""What every family promises by default, whether it is built in or from another package."""

import json
import shutil
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from ray import cloudpickle

import zoo
from tests.support import every_family
from tests.support.labs.toy_lab import ENTRY_POINTS
from tests.support.packages import write_package
from tests.support.results import read_csv
from zoo.cluster.compute import Compute
from zoo.families import find_family

IDS = [f"s{number:02}" for number in range(48)]
PATIENTS = [f"patient{number // 2}" for number in range(48)]
BUILDERS = {
    "slides": {"folds": 3, "train": {"epochs": 1}},
    "tiles": {"train": {"epochs": 1}},
    "whole_images": {"folds": 3},
    "photographs": {"folds": 3},
    "radiographs": {"train": {"epochs": 1}},
    "spectra": {},
}
DATA_KEYS = ("features", "labels", "tiles", "images", "masks", "reports", "spectra", "prompts")


@dataclass
class Trained:
    run: zoo.Run
    files: list[Path]
    settings: dict

    def predict(self, files, out, **options):
        result = zoo.predict(self.run.path, files, out=out, device="cpu", **options)
        return {Path(row["file"]).stem: row for row in result.outcomes}

    def learners(self):
        """For each id, the folds that trained or validated on it."""
        folds = defaultdict(set)
        for row in read_csv(self.run.path / "splits.csv"):
            if row["role"] != "test":
                folds[Path(row.get("slide_id") or row["image"]).stem].add(int(row.get("fold", 0)))
        return folds


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    write_package(site := tmp_path_factory.mktemp("site"), "toys", ENTRY_POINTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield every_family.save_parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in BUILDERS],
)
def trained(request, parts, tmp_path_factory):
    build = getattr(every_family, request.param)
    files, settings = build(tmp_path_factory.mktemp("data"), IDS, {"case_id": PATIENTS}, parts)
    settings |= BUILDERS[request.param]
    run = zoo.train(out=tmp_path_factory.mktemp("run"), device="cpu", **settings)
    return Trained(run, files, settings)


def stranger(like, folder):
    """A readable file with the name, type and size of `like`, and nothing of its content."""
    folder.mkdir(exist_ok=True)
    if like.suffix == ".npy":
        np.save(folder / like.name, 40 + 40 * np.load(like))
    else:
        width, height = Image.open(like).size
        squares = (np.indices((height, width)) // 4).sum(axis=0) % 2
        colours = np.array([[0, 255, 0], [255, 255, 255]], np.uint8)
        Image.fromarray(colours[squares]).save(folder / like.name)
    return folder / like.name


def decisions(row):
    return [row[name] for name in row if name.startswith(("prediction", "foreground_share"))]


def test_no_patient_is_on_two_sides(trained):
    roles = defaultdict(set)
    for row in read_csv(trained.run.path / "splits.csv"):
        name = Path(row.get("slide_id") or row["image"]).stem
        roles[PATIENTS[IDS.index(name)], row.get("fold")].add(row["role"])
    assert {len(own) for own in roles.values()} == {1}
    assert set().union(*roles.values()) == {"train", "validation", "test"}


def test_a_split_with_a_patient_on_two_sides_never_trains(trained, tmp_path, monkeypatch):
    experiment = find_family(trained.run.model.config.family).experiment
    read = experiment.__init__

    def leak(self, *arguments):
        read(self, *arguments)
        tested = next(row for row in self.splits.rows if row["role"] == "test")
        self.splits = zoo.Rows(self.splits.columns, [*self.splits.rows, tested | {"role": "train"}])

    monkeypatch.setattr(experiment, "__init__", leak)
    with pytest.raises(zoo.ZooError, match=r"(?s)two sides.*in train and test \(1\)"):
        zoo.train(out=tmp_path, device="cpu", **trained.settings)
    assert not list(tmp_path.rglob("*.pt"))


def test_own_cases_are_answered_by_the_members_that_held_them_out(trained, tmp_path):
    learners = trained.learners()
    members = set().union(*learners.values())
    for name, row in trained.predict(trained.files, tmp_path, answer_unfamiliar=True).items():
        held_out = members - learners[name]
        assert row["seen_in_training"] == (not held_out)
        if len(members) > 1:
            assert set(map(int, row["answered_by_folds"].split())) == held_out


def test_evaluation_scores_only_cases_that_a_member_held_out(trained, tmp_path, pretend_workers):
    data = {key: trained.settings[key] for key in DATA_KEYS if key in trained.settings}
    evaluate = partial(zoo.evaluate, trained.run.path, out=tmp_path, device="cpu", **data)
    assert evaluate(shard="1/2").awaited and not (tmp_path / "report.html").exists()
    pretend_workers()
    scored = evaluate(shard="2/2").predictions
    learners = trained.learners()
    members = set().union(*learners.values())
    assert sorted(Path(file).stem for file in scored["file"]) == [
        name for name in IDS if members - learners[name]
    ]
    assert scored["model_fingerprint"].nunique() == 1 and scored["input_fingerprint"].is_unique


@pytest.fixture
def pretend_workers(monkeypatch):
    """Work is done by a pickled copy and backwards, as a Ray worker might do it."""

    def on_a_copy(compute, work, items, **needs):
        copy = cloudpickle.loads(cloudpickle.dumps(work))
        work.check(copy.start("cpu", None))
        for number in reversed(range(len(items))):
            yield number, cloudpickle.loads(cloudpickle.dumps(copy.run(items[number])))

    return lambda: monkeypatch.setattr(Compute, "map", on_a_copy)


def test_workers_and_a_second_call_give_the_rows_of_one_process(trained, tmp_path, pretend_workers):
    files, here, far = trained.files[:3], tmp_path / "here", tmp_path / "far"
    trained.predict(files, here)
    pretend_workers()
    for skipped in (0, 3):
        result = zoo.predict(trained.run.path, files, out=far, device="cpu")
        assert len(result.skipped) == skipped
        assert read_csv(far / "predictions.csv") == read_csv(here / "predictions.csv")


def test_an_unfamiliar_case_is_withheld_until_it_is_asked_for(trained, tmp_path):
    odd = stranger(trained.files[0], tmp_path / "elsewhere")
    [row] = trained.predict(odd, tmp_path / "withheld").values()
    assert row["status"] == "unfamiliar" and row["unfamiliar"] and row["distance"] > 0
    assert set(decisions(row)) == {None} and not list(tmp_path.glob("withheld/masks/*.png"))
    [asked] = trained.predict(odd, tmp_path / "asked", answer_unfamiliar=True).values()
    assert asked["status"] == "done" and asked["unfamiliar"]
    assert asked["distance"] == row["distance"]


def test_ordinary_cases_are_answered(trained, tmp_path):
    statuses = [row["status"] for row in trained.predict(trained.files, tmp_path).values()]
    assert statuses.count("done") >= 0.9 * len(IDS)


def test_a_second_call_loses_nothing(trained, tmp_path):
    out, (first, second) = tmp_path / "out", trained.files[:2]
    trained.predict(first, out, answer_unfamiliar=True)
    [earlier] = read_csv(out / "predictions.csv")
    pictures = {file: file.read_bytes() for file in out.rglob("*.png")}
    trained.predict(second, out, answer_unfamiliar=True)
    (tmp_path / "elsewhere").mkdir()
    namesake = shutil.copy(trained.files[2], tmp_path / "elsewhere" / first.name)
    try:
        trained.predict(namesake, out, answer_unfamiliar=True)
        kept = [first, second, namesake]
    except zoo.ZooError as refusal:  # where ids are names, the two cannot share a folder
        assert first.stem in str(refusal)
        kept = [first, second]
    rows = read_csv(out / "predictions.csv")
    assert [row["file"] for row in rows] == list(map(str, kept))
    assert rows[0].items() >= earlier.items()
    assert all(file.read_bytes() == content for file, content in pictures.items())


def test_each_row_says_which_model_answered_for_which_content(trained, tmp_path):
    trained.predict(trained.files[:3], tmp_path)
    record = json.loads((tmp_path / "provenance.json").read_text())
    assert record["version"] == zoo.__version__ and record["model_fingerprint"]
    rows = read_csv(tmp_path / "predictions.csv")
    for row, file in zip(rows, trained.files[:3], strict=True):
        assert row["model"] == trained.run.model.config.card.name
        assert row["model_fingerprint"] == record["model_fingerprint"]
        assert row["input_fingerprint"] == zoo.file_fingerprint(file)


def test_a_runs_own_rows_have_the_provenance_that_predict_gives(trained, tmp_path):
    own = read_csv(trained.run.path / "predictions.csv")[0]
    name = Path(next(iter(own.values()))).stem
    row = trained.predict([file for file in trained.files if file.stem == name], tmp_path)[name]
    for column in ("model", "model_fingerprint", "input_fingerprint"):
        assert own[column] == row[column]

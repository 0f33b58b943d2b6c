"""No family puts a patient, or copies of a file, on two sides of a split."""

import shutil
from collections import defaultdict
from pathlib import Path

import pytest

import zoo
from tests.support.every_family import (
    photographs,
    radiographs,
    save_parts,
    slides,
    tiles,
    whole_images,
)
from zoo.runs.experiment import Experiment


class Planned(Exception):
    """Carries a run's split out of `zoo.train`, before anything is trained."""


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return save_parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture(params=[slides, tiles, whole_images, photographs, radiographs])
def write(request, tmp_path, parts):
    """Writes a family's files under some ids. Returns them, and the keywords of `zoo.train`."""
    (tmp_path / "data").mkdir()
    return lambda ids, **columns: request.param(tmp_path / "data", ids, columns, parts)


@pytest.fixture
def split_of(tmp_path, monkeypatch):
    """Gives each id's patient and role in the run that some keywords would train."""

    def stop(experiment, *arguments):
        raise Planned(experiment.splits.rows)

    def split_of(**settings):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        with pytest.raises(Planned) as planned:
            zoo.train(out=tmp_path / "run", device="cpu", **settings)
        rows = planned.value.args[0]
        return {Path(row.get("slide_id") or row["image"]).stem: row for row in rows}

    monkeypatch.setattr(Experiment, "trainer", stop)
    return split_of


def assert_pairs_are_patients(split, ids):
    roles = defaultdict(set)
    for number, name in enumerate(ids):
        roles[number // 2].add((split[name]["case_id"], split[name]["role"]))
    assert {len(own) for own in roles.values()} == {1}
    assert len({row["case_id"] for row in split.values()}) == len(ids) // 2


def test_tcgas_ids_need_no_patient_column(write, split_of):
    ids = [f"TCGA-05-{4200 + n // 2}-01Z-00-DX{n % 2 + 1}" for n in range(48)]
    assert_pairs_are_patients(split_of(**write(ids)[1]), ids)


def test_ids_that_share_patients_are_refused_until_named(write, split_of):
    ids = [f"P{n // 2:02}_{'ab'[n % 2]}" for n in range(48)]
    _, settings = write(ids)
    with pytest.raises(zoo.ZooError, match=r"P00_a, P00_b have P00.*--groups"):
        split_of(**settings)
    assert_pairs_are_patients(split_of(**settings, groups=r"P\d+"), ids)
    assert len({row["case_id"] for row in split_of(**settings, groups="none").values()}) == 48


@pytest.mark.parametrize("column", ["subject_id", "mrn"])
def test_a_column_gives_the_patient_or_is_asked_for(write, split_of, column):
    ids = [f"s{n}" for n in range(48)]
    _, settings = write(ids, **{column: [n // 2 for n in range(48)]})
    if column == "mrn":
        with pytest.raises(zoo.ZooError, match="--case-column mrn"):
            split_of(**settings)
        settings["case_column"] = column
    assert_pairs_are_patients(split_of(**settings), ids)


def test_copies_stay_on_one_side_of_a_drawn_split(write, split_of):
    ids = [f"s{n}" for n in range(48)]
    files, settings = write(ids)
    for original, copy in zip(files[::2], files[1::2], strict=True):
        shutil.copy(original, copy)
    split = split_of(**settings)
    roles = [split[name]["role"] for name in ids]
    assert roles[::2] == roles[1::2] and len(set(roles)) == 3


def test_a_supplied_split_that_parts_copies_is_a_leak(write, split_of):
    roles = ["train"] * 8 + ["validation"] * 8 + ["test"] * 4
    files, settings = write([f"s{n}" for n in range(20)], split=roles)
    shutil.copy(files[0], files[16])
    with pytest.raises(zoo.ZooError, match=r"(?s)identical files.*s0.* = .*s16.*--allow-leaks"):
        split_of(**settings)
    assert split_of(**settings, allow_leaks=True)["s16"]["role"] == "test"

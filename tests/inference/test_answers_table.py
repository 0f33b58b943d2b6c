"""What `zoo predict` and `zoo embed` do for any family, shown on one from another package."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest

import zoo
from tests.support.labs.toy_lab import ENTRY_POINTS, SpectraAnswerer, spectra_cohort
from tests.support.packages import write_package
from tests.support.results import read_csv
from zoo.core.tables.table import write_table
from zoo.viewer.cohort import Cohort
from zoo.viewer.review import Change

ORDINARY, OTHER, ODD = [0.1, 0.2, 0, 0], [-0.5, 0, 0.1, 0], [40, -40, 40, 40]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    write_package(site := tmp_path_factory.mktemp("site"), "toys", ENTRY_POINTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield spectra_cohort(tmp_path_factory.mktemp("spectra"))


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    return zoo.train(out=tmp_path_factory.mktemp("run"), device="cpu", **data)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def spectrum(file, numbers):
    file.parent.mkdir(exist_ok=True)
    np.save(file, numbers)
    return file


def rows_in(folder):
    return {row["image"]: row for row in read_csv(folder / "predictions.csv")}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_runs_own_cases_are_answered_by_the_member_that_held_them_out(trained, data, out):
    found = zoo.predict(trained.path, data["spectra"], out=out, answer_unfamiliar=True).predictions
    own = trained.predictions.set_index("image").loc[found["image"]]
    assert list(found["prediction"]) == pytest.approx(list(own["prediction"]))
    assert list(found["answered_by_folds"]) == list(own["fold"].astype(str))
    assert not found["seen_in_training"].any()


def test_a_case_that_the_answering_members_saw_is_marked(trained, data, out):
    result = zoo.predict(trained.path, data["spectra"] / "p00a.npy", out=out, fold="all")
    [row] = rows_in(out).values()
    assert row["seen_in_training"] == "True" and "flatters" in row["message"]
    assert (
        "seen in training: 1" in result.table.method and "seen_in_training" in result.table.columns
    )


def test_a_renamed_copy_and_a_new_file_of_a_training_patient_are_held_out(
    trained, data, out, tmp_path
):
    copy = shutil.copy(data["spectra"] / "p01a.npy", tmp_path / "renamed.npy")
    zoo.predict(trained.path, [copy, spectrum(tmp_path / "new.npy", ORDINARY)], out=out)
    assert [row["answered_by_folds"] for row in rows_in(out).values()] == ["1", ""]
    third = spectrum(tmp_path / "p02c.npy", ORDINARY)
    found = zoo.predict(trained.path, third, groups=r"p\d+", out=tmp_path / "named").predictions
    assert list(found["answered_by_folds"]) == ["2"]


def test_each_row_and_the_folder_record_where_the_answer_came_from(trained, out, tmp_path):
    files = [spectrum(tmp_path / f"{name}.npy", ORDINARY) for name in "ab"]
    began = datetime.now(UTC).replace(microsecond=0)
    zoo.predict(trained.path, files, out=out)
    zoo.predict(trained.model, spectrum(tmp_path / "c.npy", OTHER), out=out, answer_unfamiliar=True)
    a, b, c = rows_in(out).values()
    assert a["input_fingerprint"] == b["input_fingerprint"] != c["input_fingerprint"]
    assert a["input_fingerprint"] == zoo.file_fingerprint(files[0])
    record = json.loads((out / "provenance.json").read_text())
    for row in (a, b, c):
        assert (row["model"], row["model_fingerprint"]) == ("spectra", record["model_fingerprint"])
    assert record["version"] == zoo.__version__ and datetime.fromisoformat(record["time"]) >= began
    assert record["options"] == {"answer_unfamiliar": True}
    assert [call["options"] for call in record["earlier_calls"]] == [{}]


def test_an_unfamiliar_case_is_withheld_counted_and_shown_as_such(trained, out, tmp_path, cli):
    files = [spectrum(tmp_path / "odd.npy", ODD), spectrum(tmp_path / "usual.npy", ORDINARY)]
    done = cli("predict", trained.path, *files, "--out", out)
    assert done.status == 0 and "Withheld as unfamiliar: 1." in done.err
    assert "--answer-unfamiliar" in done.err
    odd, usual = rows_in(out).values()
    assert (odd["status"], odd["prediction"], usual["status"]) == ("unfamiliar", "", "done")
    assert float(odd["distance"]) > float(usual["distance"])
    listed = Cohort([out]).listing(0)
    assert [(row["answer"] == "withheld", "unfamiliar" in row) for row in listed] == [
        (True, True),
        (False, False),
    ]

    assert cli("predict", trained.path, files[0], "--answer-unfamiliar", "--out", out).status == 0
    odd, kept = rows_in(out).values()
    expected = trained.model.predict(files[0], answer_unfamiliar=True).prediction
    assert (odd["status"], odd["unfamiliar"], kept) == ("done", "True", usual)
    assert float(odd["prediction"]) == pytest.approx(expected)


def test_another_file_of_the_same_name_is_refused_and_a_moved_one_is_not(trained, out, tmp_path):
    zoo.predict(trained.model, first := spectrum(tmp_path / "a" / "01.npy", ORDINARY), out=out)
    before = contents(out)
    others = [spectrum(tmp_path / "b" / f"{name}.npy", OTHER) for name in ("00", "01")]
    with pytest.raises(zoo.ZooError, match=r"(?s)for other files.*a.01\.npy there.*b.01\.npy now"):
        zoo.predict(trained.model, others, out=out)
    assert contents(out) == before
    with pytest.raises(zoo.ZooError, match="Several inputs have each of these ids"):
        zoo.predict(trained.model, [first, others[1]], out=out)
    zoo.predict(trained.model, moved := first.replace(tmp_path / "01.npy"), out=out)
    assert rows_in(out)["01"]["file"] == str(moved.resolve()) and not list(out.glob("earlier-*"))


@pytest.mark.parametrize(("change", "status"), [("edit", "done"), ("damage", "failed")])
def test_a_changed_files_answer_and_review_move_aside(trained, out, tmp_path, change, status):
    files = [spectrum(tmp_path / f"{name}.npy", ORDINARY) for name in "ab"]
    zoo.predict(trained.model, files, out=out)
    before, viewed = rows_in(out), Cohort([out])
    for name in "ab":
        viewed.reviews[0].save(name, Change(verdict="agree"))
    spectrum(files[0], OTHER) if change == "edit" else files[0].write_text("broken")
    zoo.predict(trained.model, files, out=out)
    after = rows_in(out)
    assert after["a"]["status"] == status and after["a"]["prediction"] != before["a"]["prediction"]
    assert after["b"] == before["b"] and rows_in(out / "earlier-1") == {"a": before["a"]}
    assert list(Cohort([out]).reviews[0].opinions()) == ["b"]
    assert list(Cohort([out / "earlier-1"]).reviews[0].opinions()) == ["a"]


def test_a_failure_that_the_file_did_not_cause_costs_no_answer(trained, out, tmp_path, monkeypatch):
    zoo.predict(trained.model, file := spectrum(tmp_path / "a.npy", ORDINARY), out=out)
    before = rows_in(out)
    monkeypatch.setattr(SpectraAnswerer, "answer", lambda *arguments: 1 / 0)
    result = zoo.predict(trained.model, file, out=out, answer_unfamiliar=True)  # so it is asked
    assert result.failed == ["a"] and "ZeroDivisionError" in result.outcomes[0]["message"]
    assert rows_in(out) == before


def test_an_interrupted_call_keeps_its_answers_and_a_users_column_stays(
    trained, out, tmp_path, monkeypatch
):
    files = [spectrum(tmp_path / f"{name}.npy", ORDINARY) for name in "ab"]
    answer = SpectraAnswerer.answer

    def interrupted(self, case, *rest):
        if case.id == "b":
            raise KeyboardInterrupt
        return answer(self, case, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SpectraAnswerer, "answer", interrupted)
        zoo.predict(trained.model, files, out=out)
    [row] = rows_in(out).values()
    write_table(out / "predictions.csv", [*row, "ward"], [row | {"ward": "east"}])
    zoo.predict(trained.model, files, out=out)
    assert [row["ward"] for row in rows_in(out).values()] == ["east", ""]


def test_one_bad_case_in_a_batch_fails_alone(trained, out, tmp_path, monkeypatch):
    answer, sizes = SpectraAnswerer.answer, []

    def choosy(self, case, *rest):
        if case.id == "b":
            raise zoo.ZooError("Not this one.")
        return answer(self, case, *rest)

    def together(self, cases, data, folds):
        sizes.append(len(cases))
        return zoo.Answerer.answer_batch(self, cases, data, folds)

    monkeypatch.setattr(SpectraAnswerer, "batch_size", 3)
    monkeypatch.setattr(SpectraAnswerer, "answer", choosy)
    monkeypatch.setattr(SpectraAnswerer, "answer_batch", together)
    files = [spectrum(tmp_path / f"{name}.npy", ORDINARY) for name in "abcde"]
    assert zoo.predict(trained.model, files, out=out).failed == ["b"]
    assert sizes == [3, 2] and list(rows_in(out)) == list("abcde")


def test_embeddings_are_stored_with_their_ids_and_provenance(trained, data, out):
    files = sorted(data["spectra"].iterdir())[:3]
    result = zoo.embed(trained.path, files, out=out)
    np.testing.assert_allclose(result.vectors, [np.load(file) for file in files], atol=1e-6)
    assert json.loads((out / "embeddings.json").read_text())["ids"] == ["p00a", "p00b", "p01a"]
    rows = result.predictions
    assert list(rows["seen_in_training"]) == [False, False, True]
    assert list(rows["input_fingerprint"]) == list(map(zoo.file_fingerprint, files))
    with pytest.raises(zoo.ZooError, match="one member's number"):
        zoo.embed(trained.path, files, out=out, fold="all")

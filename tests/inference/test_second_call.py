"""Predicting into a folder that has answers, with the families that save pictures and vectors."""

import csv
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import zoo
from benchmarks.datasets.vessels import vessel_tree
from tests.support.results import read_csv
from tests.support.tissue import glass
from zoo.core.tables.table import write_table
from zoo.demo.drawing import write_pyramid
from zoo.mil.model import SlideModel
from zoo.viewer.cohort import Cohort


def rewrite(table, rows):
    write_table(table, list(rows[0]), rows)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def best_match(model, folder, image):
    return zoo.search(model, folder, image=image, top=1).predictions["image"][0]


@pytest.fixture
def images(chest):
    return sorted((chest / "images").iterdir())[:5]


def test_a_table_that_a_spreadsheet_saved_gets_one_format_again(chest_run, images, tmp_path):
    table, options = tmp_path / "predictions.csv", {"out": tmp_path, "search": "Edema"}
    zoo.predict(chest_run.model, images[0], **options)
    [before] = read_csv(table)
    saved = {
        name: cell.upper() if cell in ("True", "False") else re.sub(r"^(-?\d+)\.", r"\1,", cell)
        for name, cell in before.items()
    } | {"mine": "1,5"}
    with table.open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([saved, saved.values()])
    zoo.predict(chest_run.model, images[1], **options)
    assert "," in saved["similarity"] and before | {"mine": "1,5"} in read_csv(table)


def test_a_withheld_radiograph_is_printed_with_no_findings(
    chest_run, images, tmp_path, monkeypatch
):
    check = type(chest_run.model.familiarity)
    monkeypatch.setattr(check, "judge", lambda self, features: (True, 9.0))
    table = zoo.predict(chest_run.model, images[0], out=tmp_path).table
    assert table.rows[0][-2:] == ["withheld", "do not trust its scores"]


def test_sorting_or_deleting_rows_loses_and_confuses_no_embedding(chest_run, images, tmp_path):
    model, table = chest_run.model, tmp_path / "predictions.csv"
    zoo.predict(model, images[:3], out=tmp_path)
    rewrite(table, read_csv(table)[:0:-1])
    assert [best_match(model, tmp_path, file) for file in images[:3]] == list(map(str, images[:3]))
    zoo.predict(model, images[3:], out=tmp_path)
    assert [row["image"] for row in read_csv(table)] == [str(images[at]) for at in (2, 1, 3, 4)]
    ids = json.loads((tmp_path / "embeddings.json").read_text())["ids"]
    assert sorted(ids) == list(map(str, images))
    np.testing.assert_allclose(
        np.load(tmp_path / "embeddings.npy"), model.encode_images(ids), atol=1e-4
    )


@pytest.mark.parametrize("search", [None, "An effusion."])
def test_a_sorted_table_of_the_last_release_is_searched_rightly(
    chest_run, images, tmp_path, search
):
    zoo.predict(model := chest_run.model, images, out=tmp_path, search=search)
    (tmp_path / "embeddings.json").write_text(json.dumps({"space": model.space}))
    rewrite(tmp_path / "predictions.csv", read_csv(tmp_path / "predictions.csv")[::-1])
    assert [best_match(model, tmp_path, file) for file in images] == list(map(str, images))


def test_an_image_that_became_unreadable_is_no_longer_found(chest_run, images, tmp_path):
    files, out = [shutil.copy(file, tmp_path) for file in images[:2]], tmp_path / "out"
    zoo.predict(chest_run.model, files, out=out)
    (tmp_path / images[0].name).write_text("broken")
    assert zoo.predict(chest_run.model, files[0], out=out).failed == [files[0]]
    assert best_match(chest_run.model, out, images[0]) == files[1]
    assert best_match(chest_run.model, out / "earlier-1", images[0]) == files[0]


def test_prompts_are_embedded_once_for_all_batches(chest_run, chest, tmp_path, monkeypatch):
    model, calls = chest_run.model, []
    encode = model.encode_texts
    monkeypatch.setattr(model, "encode_texts", lambda texts: calls.append(1) or encode(texts))
    assert len(zoo.predict(model, chest / "images", out=tmp_path).outcomes) > 64
    assert len(calls) == 1


@pytest.fixture(scope="module")
def segmenter():
    return zoo.load("unet-chasedb1", device="cpu")


def photograph(file, turns):
    file.parent.mkdir(exist_ok=True)
    dark_vessels = np.where(np.rot90(vessel_tree(), turns), np.uint8(90), np.uint8(160))
    Image.fromarray(dark_vessels).convert("RGB").save(file)
    return file


def test_a_mask_is_never_replaced_by_another_photographs(segmenter, tmp_path):
    first, second = (photograph(tmp_path / site / "01.png", at) for at, site in enumerate("AB"))
    out, forced = tmp_path / "out", {"answer_unfamiliar": True}
    row = zoo.predict(segmenter, first.parent, out=out, **forced).predictions.iloc[0]
    assert row["threshold"] == segmenter.config.cuts[0].threshold
    before = contents(out)
    with pytest.raises(zoo.ZooError, match="for other files"):
        zoo.predict(segmenter, second.parent, out=out, **forced)
    assert contents(out) == before

    shutil.copy(second, first)
    zoo.predict(segmenter, first.parent, out=out, **forced)
    assert (out / "earlier-1/masks/01.png").read_bytes() == before[out / "masks/01.png"]
    assert (out / "masks/01.png").read_bytes() != before[out / "masks/01.png"]
    shown = Cohort([out / "earlier-1"]).models[0].record.files["01"]
    assert shown.read_bytes() == before[out / "overlays/01.jpg"]


@pytest.fixture
def pooling(run):
    config = run.model.config.model_copy(update={"bag": "patient"})
    return SlideModel(config, run.model.networks, device="cpu")


def test_one_slide_does_not_replace_its_patients_pooled_answer(pooling, cohort, tmp_path):
    files = [
        shutil.copy(cohort / "features" / f"00{at}.h5", tmp_path / f"TCGA-AA-0001-01Z-00-DX{at}.h5")
        for at in range(3)
    ]
    out = tmp_path / "out"
    zoo.predict(pooling, files[:2], out=out)
    before = contents(out)
    with pytest.raises(zoo.ZooError, match="Give all of each patient's slides"):
        zoo.predict(pooling, files[0], out=out)
    assert contents(out) == before

    zoo.predict(pooling, files, out=out)
    for folder, slides in ((out, 3), (out / "earlier-1", 2)):
        [row] = read_csv(folder / "predictions.csv")
        assert (row["case_id"], int(row["tiles"])) == ("TCGA-AA-0001", 16 * slides)
        assert len(list(folder.glob("*.heatmap.png"))) == slides


def test_a_withheld_slide_keeps_its_probabilities_and_threshold(run, cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(type(run.model.familiarity), "judge", lambda self, features: (True, 9.0))
    result = zoo.predict(run.model, cohort / "features" / "001.h5", out=tmp_path)
    [row] = read_csv(tmp_path / "predictions.csv")
    assert (row["status"], row["prediction"], result.withheld) == ("unfamiliar", "", ["001"])
    assert float(row["p_tumor"]) > float(row["threshold"]) and "threshold" in result.table.columns
    assert result.table.rows[0][-1] == "do not trust its scores"
    assert result.failed == [] and "heat" in Cohort([tmp_path]).scene(0, "001").layers


def test_a_slide_that_now_has_no_tissue_keeps_no_answer_and_loses_none(run, tmp_path):
    write_pyramid(slide := tmp_path / "blank.tif", glass((64, 64)), 1)
    zoo.predict(run.model, slide, out=(out := tmp_path / "out"), tissue="all")
    [before] = read_csv(out / "predictions.csv")
    zoo.predict(run.model, slide, out=out)
    [row] = read_csv(out / "predictions.csv")
    assert row["status"] == "no tissue" and not row.get("p_tumor")
    assert read_csv(out / "earlier-1" / "predictions.csv") == [before]
    assert [file.parent.name for file in out.rglob("*.heatmap.png")] == ["earlier-1"]


def test_a_changed_field_of_view_is_a_changed_input(segmenter, tmp_path):
    file, out = photograph(tmp_path / "in" / "01.png", 0), tmp_path / "out"
    region = np.ones(vessel_tree().shape, bool)
    for columns in (0, 20):
        region[:, :columns] = False
        Image.fromarray(region).save(tmp_path / "region.png")
        zoo.predict(segmenter, file, region=tmp_path / "region.png", out=out)
    [now], [earlier] = (read_csv(one / "predictions.csv") for one in (out, out / "earlier-1"))
    assert now["input_fingerprint"] != earlier["input_fingerprint"]


def test_an_unfamiliar_photograph_has_no_mask(segmenter, tmp_path, monkeypatch):
    file, out = photograph(tmp_path / "in" / "01.png", 0), tmp_path / "out"
    segment = segmenter.segment
    monkeypatch.setattr(
        segmenter, "segment", lambda *given, **how: replace(segment(*given, **how), unfamiliar=True)
    )
    zoo.predict(segmenter, file, out=out, answer_unfamiliar=True)
    assert (out / "masks" / "01.png").exists()
    zoo.predict(segmenter, file, out=out)
    [row] = read_csv(out / "predictions.csv")
    assert (row["status"], row["foreground_share"]) == ("unfamiliar", "")
    assert not (out / "masks" / "01.png").exists() and (out / "probabilities" / "01.png").exists()
    assert Cohort([out]).scene(0, "01").messages == []

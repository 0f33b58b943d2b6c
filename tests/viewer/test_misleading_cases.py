"""Cases in which a reader could be misled: by a changed file, a stale review or a threshold."""

import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.results import read_csv
from tests.support.viewer.viewer_folders import radiograph_results, slide_results, write_results
from tests.support.viewer.viewer_pages import button, drawn, wait_for_case, wait_until_saved
from zoo.core.files import write_json
from zoo.core.folders.fingerprints import file_fingerprint
from zoo.viewer.cohort import Cohort

pytestmark = pytest.mark.draws

TWO_CLASSES = [
    {"slide_id": name, "prediction": answer, "p_a": chance, "p_b": 1 - chance, "threshold": 0.75}
    for name, answer, chance in [("far", "b", 0.5), ("near", "a", 0.8)]
]


def answered_image(folder, **options):
    Image.new("L", (64, 64), 10).save(file := folder / "a.png")
    row = {"image": "a", "prediction": "x", "file": file}
    write_results(folder, [row | {"input_fingerprint": file_fingerprint(file)}], files={"a": file})
    write_json(folder / "provenance.json", {"options": options})
    return file


@pytest.mark.parametrize(("options", "is_noticed"), [({}, True), ({"region": "masks"}, False)])
def test_an_overwritten_file_is_noticed_if_it_alone_was_hashed(tmp_path, options, is_noticed):
    file, viewed = answered_image(tmp_path, **options), Cohort([tmp_path])
    assert not viewed.scene(0, "a").messages
    Image.new("L", (32, 32), 200).save(file)
    assert viewed.scene(0, "a", retry=True).is_overwritten == is_noticed


def test_a_threshold_has_the_recorded_class_or_the_only_one_that_fits(tmp_path):
    def thresholds(rows, **record):
        row = Cohort([write_results(tmp_path, rows, **record)]).models[0].rows["far"]
        return [one.threshold for one in row.classes]

    assert thresholds(TWO_CLASSES) == [0.75, None]
    unclear = [TWO_CLASSES[0] | {"p_a": 0.1, "p_b": 0.9}]
    assert thresholds(unclear) == [None, None]
    assert thresholds(unclear, positive="b") == [None, 0.75]


def test_a_typed_label_is_one_of_the_classes_or_unknown(out):
    rows = "001,Tumor,tumor,,\n002,tumour,normal,,\n"
    (out / "review.csv").write_text(f"slide_id,label,answer,verdict,note\n{rows}")
    assert Cohort([out]).reviews[0].opinions() == {
        "001": {"verdict": "", "note": "", "label": "tumor"},
        "002": {"verdict": "", "note": "", "unknown_label": "tumour"},
    }


@pytest.mark.browser
def test_an_overwritten_file_takes_no_verdict(view, tmp_path):
    file = answered_image(tmp_path)
    page = view(tmp_path)
    Image.new("L", (32, 32), 200).save(file)
    page.keyboard.press("a")
    expect(page.get_by_role("alert")).to_contain_text("Not recorded")
    page.reload()
    expect(page.locator(".messages")).to_contain_text("has changed since it was answered")
    wait_for_case(page, "a")
    expect(button(page, "Agree")).to_be_disabled()
    assert not (tmp_path / "review.csv").exists()


@pytest.mark.browser
def test_what_a_stale_copy_erased_is_named_and_restored(view, out):
    page = view(out)
    page.get_by_label("Note").fill("Folded.")
    button(page, "Disagree").click()
    wait_until_saved(page)
    (out / "review.csv").write_text("slide_id,label,answer,verdict,note\n002,tumour,normal,,Its.\n")
    expect(page.locator("#lost")).to_contain_text("note of 001 (Folded.), the verdict of 001")
    expect(page.locator(".saved")).to_have_text("Not saved")
    button(page, "Restore").click()
    wait_until_saved(page)
    expect(page.locator("#lost")).to_be_hidden()
    rows = {row["slide_id"]: (row["verdict"], row["note"]) for row in read_csv(out / "review.csv")}
    assert (rows["001"], rows["002"]) == (("disagree", "Folded."), ("", "Its."))
    page.keyboard.press("j")
    expect(page.locator(".messages")).to_contain_text("unknown label 'tumour'")
    expect(page.locator("summary")).to_contain_text("Label: normal. Right.")
    expect(page.get_by_label("Right label")).not_to_contain_text("tumour")


@pytest.mark.browser
def test_a_verdict_names_its_scope_and_needs_a_listed_case(view, tmp_path):
    page = view(radiograph_results(tmp_path / "out"), at="finding=Edema")
    expect(page.locator(".scope")).to_contain_text("not for Edema alone")
    page.keyboard.type("/nothing\na")
    expect(page.get_by_role("alert")).to_contain_text("not recorded, because the search")
    expect(page.locator(".pane")).to_be_hidden()
    page.get_by_label("Search").fill("")
    expect(button(page, "Agree")).to_be_enabled()
    assert not (tmp_path / "out" / "review.csv").exists()


@pytest.mark.browser
def test_the_least_certain_is_the_nearest_to_its_threshold(view, tmp_path):
    page = view(write_results(tmp_path, TWO_CLASSES))
    page.keyboard.type("sj")
    wait_for_case(page, "near")
    expect(page.locator(".outputs li")).to_have_text(["a 0.800 (threshold 0.750)", "b 0.200"])


@pytest.mark.browser
def test_two_panes_of_one_name_say_that_their_labels_conflict(view, tmp_path):
    first = slide_results(tmp_path / "one" / "out")
    page = view(first, shutil.copytree(first, tmp_path / "two" / "out"), at="beside=1")
    expect(page.locator("#model option")).to_contain_text(["one", "two"])
    page.get_by_label("Right label").first.select_option("tumor")
    expect(page.locator(".messages")).to_contain_text(["conflict: tumor (corrected) in one"] * 2)
    page.get_by_label("Right label").last.select_option("tumor")
    expect(page.locator(".messages")).to_have_text(["", ""])


@pytest.mark.browser
def test_a_withheld_photograph_opens_bare(view, tmp_path):
    for folder in ("masks", "probabilities"):
        (tmp_path / folder).mkdir()
    Image.new("L", (64, 64), 255).save(tmp_path / "probabilities" / "01.png")
    Image.new("RGB", (64, 64), (150, 60, 20)).save(photograph := tmp_path / "01.png")
    rows = [{"image": "01", "foreground_share": "", "status": "unfamiliar"}]
    page = view(write_results(tmp_path, rows, photographs={"01": photograph}))
    assert drawn(page)[..., 1].max() < 80
    page.get_by_label("Probability", exact=True).check()
    assert drawn(page)[..., 1].max() > 150

"""Reviewing in a real Chromium: two tabs, a spreadsheet, and a slow or failing server."""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.results import read_csv
from tests.support.viewer.viewer_folders import CHANCES, SPOT, slide_results, write_results
from tests.support.viewer.viewer_pages import (
    button,
    camera_of,
    drawn,
    is_hot,
    is_marker,
    is_near,
    wait_for_case,
    wait_until_saved,
)
from zoo.core.tables.table import write_table

pytestmark = [pytest.mark.browser, pytest.mark.draws]
ODD_ID = "<img src=x onerror=alert(1)> & 'ü' #1+%20"
NOTE = '=1+1, "größer"\n<script>x</script>'


def stored(folder):
    return {row["slide_id"]: row for row in read_csv(folder / "review.csv")}


def edit_file(folder, name, **cells):
    rows = stored(folder)
    rows[name] |= cells
    write_table(folder / "review.csv", list(rows[name]), rows.values())


def hold(page, pattern):
    """Keep the requests that match from the server, until the returned function is called."""
    held = []

    def keep(route):
        held.append(route)

    def release():
        for route in held:
            route.continue_()
        page.unroute(pattern)

    page.route(pattern, keep)
    return release


def test_a_save_changes_only_its_field_and_the_page_follows_the_file(view, out):
    first = view(out)
    second = view(of=first)
    # The second tab does not hear of the note before it saves.
    second.route("**/api/review?model=0", lambda route: route.abort())
    first.get_by_label("Note").fill("Folded. ")
    wait_until_saved(first)
    expect(first.get_by_label("Note")).to_have_value("Folded. ")
    button(second, "Disagree").click()
    wait_until_saved(second)
    assert (stored(out)["001"]["note"], stored(out)["001"]["verdict"]) == ("Folded.", "disagree")
    expect(second.get_by_label("Note")).to_have_value("Folded.")
    expect(button(first, "Disagree")).to_have_attribute("aria-pressed", "true")
    edit_file(out, "001", note="From the file.")
    expect(first.get_by_label("Note")).to_have_value("From the file.")


def test_a_corrected_label_stays(view, out):
    page = view(out)
    page.get_by_label("Right label").select_option("tumor")
    wait_until_saved(page)
    expect(page.locator("summary")).to_contain_text("Label: tumor, corrected from normal. Right.")
    edit_file(out, "002", label="tumor")
    page.get_by_role("option", name="002").click()
    button(page, "Disagree").click()
    wait_until_saved(page)
    assert [row["label"] for row in stored(out).values()] == ["tumor", "tumor", "normal"]
    expect(page.get_by_label("Right label")).to_have_value("tumor")


def test_a_number_is_corrected_as_it_is_typed(view, tmp_path):
    rows = [{"slide_id": name, "label": 1, "prediction": 2.5} for name in "ab"]
    page = view(write_results(tmp_path, rows))
    page.keyboard.type("l1.75")
    page.get_by_role("option").last.click()
    wait_for_case(page, "b ·")
    expect(page.get_by_label("Right value")).to_have_value("")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    wait_until_saved(page)
    assert [row["label"] for row in stored(tmp_path).values()] == ["1.75", "1"]


def test_a_file_that_is_not_understood_is_named_and_the_edit_waits(view, out):
    page = view(out)
    button(page, "Agree").click()
    wait_until_saved(page)
    edit_file(out, "002", verdict="unsure")
    content = (out / "review.csv").read_bytes()
    page.get_by_label("Note").fill("Meanwhile.")
    expect(page.locator(".saved")).to_have_text("Not saved")
    expect(page.get_by_role("alert")).to_contain_text("row 3: the verdict 'unsure'")
    assert (out / "review.csv").read_bytes() == content
    expect(button(view(of=page), "Agree")).to_be_disabled()
    edit_file(out, "002", verdict="exclude")
    wait_until_saved(page)
    expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()
    assert stored(out)["001"]["note"] == "Meanwhile."


@pytest.mark.skipif(not shutil.which("soffice"), reason="no LibreOffice on the path")
@pytest.mark.parametrize(
    ("id_format", "encoding", "fault"),
    [(2, 76, None), (1, 76, "row 2: there is no case '1'"), (2, 1, "row 2: this is not UTF-8")],
    ids=["as text", "as numbers", "in Windows-1252"],
)
def test_a_round_trip_through_libreoffice(view, out, tmp_path_factory, id_format, encoding, fault):
    page, file = view(out), out / "review.csv"
    page.get_by_label("Note").fill(NOTE)
    wait_until_saved(page)
    profile = tmp_path_factory.getbasetemp() / "libreoffice"
    command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless"]
    command += [f"--infilter=CSV:44,34,76,1,1/{id_format}", "--convert-to"]
    command += [f"csv:Text - txt - csv (StarCalc):59,34,{encoding}", "--outdir", out / "saved"]
    subprocess.run([*command, file], check=True, capture_output=True, timeout=180)
    (out / "saved" / "review.csv").replace(file)
    content = file.read_bytes()
    assert b";" in content
    button(page, "Agree").click()
    if fault:
        expect(page.locator(".saved")).to_have_text("Not saved")
        expect(page.get_by_role("alert")).to_contain_text(fault)
        assert file.read_bytes() == content
    else:
        wait_until_saved(page)
        assert [row["note"] for row in stored(out).values()] == [f"'{NOTE}", "", ""]
    expect(page.get_by_label("Note")).to_have_value(NOTE)


def test_a_verdict_belongs_to_one_models_answer(view, out, tmp_path):
    other = slide_results(tmp_path / "other", CHANCES | {"001": 0.1}, slides=out / "slides")
    page = view(out, other, at="beside=1")
    button(page, "Disagree").first.click()
    wait_until_saved(page)
    expect(button(page, "Disagree").last).to_have_attribute("aria-pressed", "false")
    page.keyboard.type("oa")
    wait_until_saved(page, 1)
    judged = [(row["answer"], row["verdict"]) for row in (stored(out)["001"], stored(other)["001"])]
    assert judged == [("tumor", "disagree"), ("normal", "agree")]


@pytest.mark.parametrize("slow", ["**/api/case?*", "**/api/square?*layer=heat*"])
def test_a_case_that_is_loading_takes_no_verdict(view, out, slow):
    page = view(out)
    release = hold(page, slow)
    with page.expect_request(slow):
        page.keyboard.press("j")
    expect(page.get_by_text("Loading…")).to_be_visible()
    expect(button(page, "Exclude")).to_be_disabled()
    page.keyboard.press("x")
    expect(page.get_by_role("alert")).to_contain_text("002 was not recorded")
    release()
    wait_for_case(page, "002")
    assert not (out / "review.csv").exists()
    button(page, "Agree").dblclick()
    wait_until_saved(page)
    assert [row["verdict"] for row in stored(out).values()] == ["", "agree", ""]
    button(page, "Clear").click()
    wait_until_saved(page)
    assert stored(out)["002"]["verdict"] == ""


def test_the_page_follows_new_answers(view, out):
    page = view(out)
    slide_results(out, CHANCES | {"001": 0.125})
    expect(page.locator("summary")).to_contain_text("Answer: normal")
    button(page, "Agree").click()
    wait_until_saved(page)
    assert stored(out)["001"]["answer"] == "normal"


def test_it_recovers_from_a_cut_connection(view, out):
    page = view(out, at="opacity=1")
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_label("Note").fill("Offline.")
    page.get_by_role("option", name="002").click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet: 001")
    page.unroute("**/api/**")
    expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()
    assert is_hot(drawn(page)).any() and stored(out)["001"]["note"] == "Offline."
    expect(page.locator(".messages")).to_be_empty()


def test_a_layer_that_failed_says_so_and_comes_back(view, out):
    page, heat = view(out, at="opacity=1&off=regions,tissue"), re.compile("layer=heat")
    page.route(heat, lambda route: route.fulfill(status=500, body="Out of memory."))
    page.keyboard.press("j")
    expect(page.locator(".messages")).to_have_text(re.compile("heatmap did not load.*of memory"))
    assert is_marker(pixels := drawn(page)).any() and not is_hot(pixels).any()
    page.unroute(heat)
    expect(page.locator(".messages")).to_be_empty()
    assert is_hot(drawn(page)).any()


def test_a_restart_loses_no_note_and_a_bookmark_leads_back(view, tmp_path):
    out = slide_results(tmp_path / "out", {ODD_ID: 0.1, "plain": 0.9})
    page = view(out)
    button(page, "Exclude").click()
    page.get_by_label("Note").fill(NOTE)
    page.get_by_role("option", name="plain").click()  # before the pause in typing has passed
    wait_for_case(page, "plain")
    page.keyboard.type("a+")
    wait_until_saved(page)
    expect(page).to_have_url(re.compile("view="))
    bookmark, place = page.url, camera_of(page)
    page.viewer.stop()
    page.get_by_label("Note").fill("While it was away.")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")

    again = view(out, port=page.viewer.port)
    expect(again.locator("h1")).to_contain_text(ODD_ID)
    expect(again.get_by_label("Note")).to_have_value(NOTE)
    expect(button(again, "Exclude")).to_have_attribute("aria-pressed", "true")
    wait_until_saved(page)
    assert [row["note"] for row in stored(out).values()] == [f"'{NOTE}", "While it was away."]
    again.goto(bookmark, wait_until="commit")
    wait_for_case(again, "plain")
    assert camera_of(again) == pytest.approx(place, rel=1e-3)


def test_a_whole_review_by_keyboard(view, out):
    page = view(out)
    page.keyboard.type("sj")
    wait_for_case(page, "003")  # the least certain
    page.keyboard.type("th")
    pixels = drawn(page)
    assert camera_of(page)[:2] == pytest.approx((SPOT[0] + 16, SPOT[1] + 16))
    assert is_marker(pixels).mean() > 0.03 and is_near(pixels, (255, 255, 0)).sum() > 500
    page.keyboard.type("al")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Escape")
    page.keyboard.type("nA small focus, and a fold.")
    page.keyboard.press("Escape")
    page.keyboard.type("/001\n")
    wait_for_case(page, "001")
    page.keyboard.press("d")
    wait_until_saved(page)
    assert [(row["label"], row["verdict"], row["note"]) for row in stored(out).values()] == [
        ("normal", "disagree", ""),
        ("normal", "", ""),
        ("tumor", "agree", "A small focus, and a fold."),
    ]

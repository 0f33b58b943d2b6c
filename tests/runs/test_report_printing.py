"""A report, printed by a real Chromium."""

import re

import pytest
from matplotlib.figure import Figure

from benchmarks.speed.browser import chromium
from zoo.core.results import Plot
from zoo.core.tables.table import ResultTable
from zoo.render.page import write_page

pytestmark = [pytest.mark.browser, pytest.mark.draws]
PRINTED_WIDTHS = {"A4": 688, "Letter": 710}  # in CSS pixels, between the margins
RIGHT_EDGE = "cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"


def test_no_column_is_cut_off_and_plots_share_pages(tmp_path):
    methods = [f"a_method_with_a_long_name_{number}" for number in range(14)]
    row = ["TCGA_" * 16, *["-0.123 [-0.456, +0.789], 3 of 4 folds"] * len(methods)]
    table = ResultTable.of("Results", "", ["Slide", *methods], [row])
    plots = [Plot(f"plot-{number}", Figure((5.4, 4.2)), "A plot.") for number in range(6)]
    write_page(tmp_path, "A run", [], [table, plots])
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "report.html").as_uri())
        page.emulate_media(media="print")
        assert set(page.locator("th").all_inner_texts()) == set(table.columns)
        for paper, width in PRINTED_WIDTHS.items():
            page.set_viewport_size({"width": width, "height": 1000})
            assert page.locator("th, td, img").evaluate_all(RIGHT_EDGE) <= width + 0.5
            assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) <= 2

import numpy as np
import pytest
from PIL import Image

from tests.helpers import read_csv
from zoo.demo import walkthrough
from zoo.demo.drawing import draw_slide


def test_a_lesion_is_darker_than_the_tissue_around_it():
    pixels, lesion = draw_slide(np.random.default_rng(0), lesion=True)
    plain, nothing = draw_slide(np.random.default_rng(0), lesion=False)
    assert not nothing.any() and 0.02 < lesion.mean() < 0.1
    assert pixels[lesion].mean() < plain[lesion].mean() - 20


@pytest.mark.slow
def test_the_demo_leaves_the_heatmap_of_a_held_out_slide(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(walkthrough, "_SLIDES", 8)
    result = cli("demo", "--out", tmp_path)
    assert result.status == 0 and "drawn, not real" in result.out
    held_out = {
        row["slide_id"]
        for row in read_csv(tmp_path / "run" / "splits.csv")
        if row["role"] == "test"
    }
    assert any(f"held-out slide {name} " in result.out for name in held_out)
    assert Image.open(tmp_path / "heatmap.png").width > 1000
    assert result.out.splitlines()[-1] == f"zoo view {tmp_path / 'run'}"

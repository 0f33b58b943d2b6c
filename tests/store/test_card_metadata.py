"""The header of a card, as the Hub's own client parses it."""

import pytest
from huggingface_hub import ModelCard

import zoo
from zoo.registry.build import choose
from zoo.store.card import render_card
from zoo.store.card_metadata import HUB_LICENSES, base_models


def header(**fields):
    card = zoo.Card(name="ours", summary="", **fields)
    return ModelCard(render_card(card, {}, None, task="image-classification")).data


@pytest.mark.parametrize(
    ("name", "task", "base", "figure"),
    [
        ("resnet18-lymphnode.v1", "image-classification", ["timm/resnet18.a1_in1k"], 0.930),
        ("transmil-camelyon16.simulated", "image-classification", None, 0.940),
        ("unet-chasedb1.v2", "image-segmentation", None, 0.802),
        (
            "medclip-chestxray14.calibrated",
            "zero-shot-image-classification",
            ["microsoft/swin-tiny-patch4-window7-224", "sentence-transformers/all-MiniLM-L6-v2"],
            0.672,
        ),
    ],
)
def test_every_family_has_a_task_its_base_and_its_figures(name, task, base, figure):
    text = zoo.load(name).readme()
    data = ModelCard(text).data
    assert (data.pipeline_tag, data.base_model, data.model_name) == (task, base, name)
    assert (data.eval_results[0].task_type, data.eval_results[0].metric_value) == (task, figure)
    assert f'zoo.load("{name}")' in text


def test_the_index_has_the_models_own_figures_and_no_count_or_ideal():
    rows = [["dice", 1, "0.803 (0.794 to 0.809)", "0.700"], ["found", 9, "8 of 9 (89%)", "1 of 9"]]
    table = zoo.ResultTable.of("Test images", "", ["Metric", "Ideal", "Mean", "Baseline"], rows)
    data = header(results=[table], datasets=["lab/eyes"], base_models=["hf://lab/parent@abc"])
    [result] = data.eval_results
    assert (result.metric_type, result.metric_value) == ("dice", 0.803)
    assert result.dataset_type == "lab/eyes" and data.datasets == ["lab/eyes"]
    assert data.base_model == ["lab/parent"] and header().eval_results is None


def test_only_what_is_on_the_hub_is_a_base_model(tmp_path):
    encoders = [choose("encoder", name, {}) for name in ("uni", "resnet50", f"timm:{tmp_path}")]
    parents = ["plip", "unet-chasedb1", str(tmp_path), "plip.v1"]
    expected = ["MahmoodLab/UNI", "timm/resnet50.a1_in1k", "vinid/plip"]
    assert base_models([*encoders, *parents]) == expected


def test_each_licence_of_the_hub_is_kept():
    assert len(HUB_LICENSES) == 83 and "openrail++" in HUB_LICENSES
    for license in HUB_LICENSES:
        data = header(license=license.upper())
        assert (data.license, data.license_name) == (license, None)


def test_a_licence_that_the_hub_does_not_list_is_read_by_its_name(tmp_path):
    (tmp_path / "README.md").write_text("---\nlicense: other\nlicense_name: lab-terms\n---\n")
    assert zoo.read_license(str(tmp_path)) == "lab-terms"


def test_info_shows_the_name_that_was_asked_for(cli):
    shown = cli("info", "unet-chasedb1.v1").out
    assert 'zoo.load("unet-chasedb1.v1")' in shown and "NAME_OR_FOLDER" not in shown

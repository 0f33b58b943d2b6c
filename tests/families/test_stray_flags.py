"""A flag of another family is named as such, and not taken for a misspelt key."""

import pytest

import zoo
from zoo.families import read_draft


@pytest.mark.parametrize(
    ("flags", "chosen", "owner"),
    [
        (
            "--images a --masks b --aggregator abmil",
            "--images, --masks chose the family 'segmentation' (segmenters)",
            "--aggregator is for the family 'mil' (slide models).",
        ),
        (
            "--tiles a --bag patient",
            "--tiles chose the family 'tiles'",
            "--bag is for the family 'mil' (slide models)",
        ),
        ("--images a --masks b --mpp 1", "chose the family 'segmentation'", "--mpp is for"),
        ("--family imagetext --folds 4", "--family chose", "(slide models) or the family 'tiles'"),
        ("--family mil --loss dice", "--family chose the family 'mil'", "--loss is for"),
        ("--features a --set crop=64", "--features chose", "'crop' is for the family 'segm"),
    ],
)
def test_training_says_which_family_was_chosen_and_whose_the_flag_is(
    cli, tmp_path, flags, chosen, owner
):
    result = cli("train", *flags.split(), "--out", tmp_path / "run")
    assert result.status == 2 and chosen in result.err and owner in result.err
    assert "Did you mean" not in result.err


def test_a_key_in_a_file_is_not_called_a_flag(tmp_path):
    (recipe := tmp_path / "recipe.yaml").write_text("features: bags\nsegmenter: unet")
    with pytest.raises(zoo.ZooError, match=r"'features' chose .* 'segmenter' is for"):
        read_draft(recipe, {})


def test_a_key_that_no_family_has_is_misspelt():
    with pytest.raises(zoo.ZooError, match="Did you mean 'segmenter'"):
        read_draft(None, {"masks": "a", "segmentor": "unet"})[1].recipe()


@pytest.mark.parametrize(
    ("command", "flags", "owner"),
    [
        ("predict", "a.png --tissue all", "--tissue is for the family 'mil'"),
        ("predict", "a.png --findings edema", "--findings is for the family 'imagetext'"),
        ("evaluate", "--features a", "--features is for the family 'mil'"),
        ("evaluate", "--annotations a", "--annotations is for the family 'mil'"),
        ("evaluate", "--tiles a", "--tiles is for the family 'tiles'"),
    ],
)
def test_a_model_says_whose_the_flag_is(cli, tmp_path, command, flags, owner):
    result = cli(command, "unet-chasedb1", *flags.split(), "--out", tmp_path / "out")
    assert result.status == 2 and owner in result.err
    assert "This model is of the family 'segmentation'" in result.err

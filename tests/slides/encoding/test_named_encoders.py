"""TRIDENT's and STAMP's output: the encoders that their files name, and their folders."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

import zoo
from tests.support.results import read_csv
from zoo.registry.build import choose
from zoo.slides.features.bags import read_bag
from zoo.slides.features.declared import (
    check_declared_name,
    check_declared_width,
    declare,
    named_by_folder,
)
from zoo.slides.features.named_encoders import NamedEncoder
from zoo.slides.records import Tiling

COORDS = np.array([[0, 0], [256, 0], [256, 256]])
TILING = {"mpp": 0.5, "tile_size": 256}


def write(path, encoder, power=20, width=1024):
    """`encoder` is `trident:NAME` or `stamp:NAME`."""
    tool, _, name = encoder.partition(":")
    path.parent.mkdir(parents=True, exist_ok=True)
    features = np.random.default_rng(list(path.name.encode())).normal(size=(3, width))
    with h5py.File(path, "w") as file:
        file["coords"], file["feats" if tool == "stamp" else "features"] = COORDS, features
        if tool == "stamp":
            file.attrs.update(extractor=np.bytes_(name), unit="um", tile_size_um=256.0)
        else:
            if name:
                file["features"].attrs["encoder"] = name
            file["coords"].attrs.update(patch_size=256, target_magnification=power)
    return path


def train(folder, *encoders, power=20, **settings):
    rows = ["slide_id,case_id,label"]
    for number in range(12):
        write(folder / "bags" / f"s{number}.h5", encoders[number % len(encoders)], power)
        rows.append(f"s{number},p{number},{'ab'[number // 6]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    data = {"features": folder / "bags", "labels": folder / "labels.csv", "out": folder / "run"}
    return zoo.train(aggregator="mean", train={"epochs": 1}, device="cpu", **data, **settings)


@pytest.fixture(scope="module")
def uni_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("uni"), "trident:uni_v1")


@pytest.mark.parametrize(
    "encoders",
    [
        ("trident:uni_v1", "trident:resnet50"),
        ("stamp:uni", "stamp:uni2"),
        ("trident:resnet50", "stamp:uni"),
        ("trident:ours_a", "trident:ours_b"),
    ],
)
def test_a_cohort_of_two_encoders_is_refused(tmp_path, encoders):
    with pytest.raises(zoo.ZooError, match="different encoders") as refusal:
        train(tmp_path, *encoders)
    assert all(f"'s {name.partition(':')[2]} " in str(refusal.value) for name in encoders)
    assert str(refusal.value).count("(6)") == 2


@pytest.mark.parametrize("other", ["stamp:mahmood-uni-02627079", "trident:"])
@pytest.mark.slow
def test_a_cohort_that_may_have_one_encoder_trains_once_that_is_declared(tmp_path, other):
    with pytest.raises(zoo.ZooError, match="declare it with --features-from"):
        train(tmp_path, other, "trident:uni_v1")
    tiling = {"mpp": 0.5, "tile_size": 256} if other == "trident:" else {"mpp": 1, "tile_size": 256}
    run = train(
        tmp_path,
        other,
        "trident:uni_v1",
        features_from="uni",
        tiling=tiling,
        power=10 / tiling["mpp"],
    )
    assert run.model.config.named_encoder.key == "uni"


@pytest.mark.parametrize("encoder", ["trident:uni_v1", "trident:"])
def test_features_at_another_magnification_are_refused(tmp_path, encoder):
    model = train(tmp_path, encoder).model
    coarser = write(tmp_path / "bags" / "s0.h5", encoder, power=10)
    with pytest.raises(zoo.ZooError, match=r"256 px at 10x.*256 px at 20x.*--assume-compatible"):
        model.predict(coarser)
    assert model.predict(coarser, assume_compatible=True).probabilities
    data = {"features": tmp_path / "bags", "labels": tmp_path / "labels.csv"}
    with pytest.raises(zoo.ZooError, match="different sizes or magnifications"):
        zoo.train(**data, aggregator="mean", out=tmp_path / "mixed")
    with pytest.raises(zoo.ZooError, match="tiles are of 256 px at 10x"):
        train(tmp_path / "declared", encoder, power=10, features_from="uni", tiling=TILING)


def test_a_saved_model_checks_the_name(uni_run, tmp_path, caplog):
    model, file = zoo.load(uni_run.path), tmp_path / "a.h5"
    assert "from TRIDENT's uni_v1" in model.readme()
    caplog.clear()
    assert model.predict(write(file, "trident:uni_v1")).label and not caplog.text
    for other in ("trident:resnet50", "trident:ours", "stamp:musk"):
        with pytest.raises(zoo.ZooError, match="takes those from TRIDENT's uni_v1"):
            model.predict(write(file, other), assume_compatible=True, slide_mpp=0.5)
    with pytest.raises(zoo.ZooError, match="If those are one encoder"):
        model.predict(write(file, "stamp:ours"))
    assert model.predict(file, assume_compatible=True).label
    for doubtful in ("stamp:uni", "trident:"):
        with pytest.raises(zoo.ZooError, match="If those are one encoder"):
            model.predict(write(file, doubtful))
        assert model.predict(file, assume_compatible=True).probabilities


def test_a_declared_encoder_is_checked_against_the_names(tmp_path):
    with pytest.raises(zoo.ZooError, match="TRIDENT's resnet50, and --features-from says uni"):
        train(tmp_path, "trident:resnet50", features_from="uni", tiling=TILING)
    model = train(tmp_path, "trident:", features_from="uni", tiling=TILING).model
    file = tmp_path / "a.h5"
    assert model.predict(write(file, "trident:uni_v1"), assume_compatible=True).label
    with pytest.raises(zoo.ZooError, match="from TRIDENT's phikon_v2"):
        model.predict(write(file, "trident:phikon_v2"), assume_compatible=True)


def test_one_refusal_gives_the_files_tiles_and_their_encoder(tmp_path):
    advice = r"`--mpp 1 --tile-size 256`.* With --features-from resnet50, .*from clam-resnet50`"
    with pytest.raises(zoo.ZooError, match=advice):
        train(tmp_path, "trident:resnet50", power=10, features_from="resnet50")


def declared(name, **options):
    return declare(choose("encoder", name, options), Tiling())


@pytest.mark.parametrize("encoder", ["trident:resnet50", "trident:"])
def test_tridents_resnet50_is_not_ours(tmp_path, encoder):
    with pytest.raises(zoo.ZooError, match=r"tv_in1k, not resnet50.a1_in1k.*from clam-resnet50`"):
        train(tmp_path, encoder, features_from="resnet50", tiling=TILING)
    with pytest.raises(zoo.ZooError, match=r"has the weights resnet50\.tv_in1k"):
        zoo.load("abmil-camelyon16.pcam").predict(
            write(tmp_path / "a.h5", encoder, power=10.3 * 256 / 96), assume_compatible=True
        )


@pytest.mark.parametrize(
    ("tool", "name", "preset", "options", "fault"),
    [
        ("TRIDENT", "resnet50", "clam-resnet50", {"resize": None}, "to 224 px, not 256"),
        ("TRIDENT", "resnet50", "clam-resnet50:resnet50.a1_in1k", {}, "not resnet50.a1_in1k"),
        ("TRIDENT", "uni_v1", "uni", {"pooling": "mean"}, "pooling 'cls', not 'mean'"),
        ("TRIDENT", "uni_v1", "uni:other/weights", {}, "not other/weights"),
        ("TRIDENT", "gigapath", "prov-gigapath", {"resize": 224}, "to 256 px, not 224"),
        ("TRIDENT", "openmidnight", "midnight", {"pooling": "cls"}, "Check --features-from"),
        ("TRIDENT", "virchow2-cls", "virchow2", {}, "--set features_from.pooling=cls`"),
        ("STAMP", "virchow2", "virchow2", {}, "--set features_from.pooling=cls`"),
    ],
)
def test_a_declaration_that_is_not_the_tools_is_refused(tool, name, preset, options, fault):
    with pytest.raises(zoo.ZooError, match=fault):
        check_declared_name(declared(preset, **options), NamedEncoder(tool=tool, name=name))


def test_tridents_midnight_is_the_class_token_alone():
    named = NamedEncoder(tool="TRIDENT", name="midnight12k")
    with pytest.raises(zoo.ZooError, match=r"from midnight --set features_from.pooling=cls`"):
        check_declared_width(declared("midnight"), 1536, "a.h5", named)
    check_declared_name(right := declared("midnight", pooling="cls"), named)
    assert right.encoder.dim == 1536


@pytest.mark.parametrize("folder", ["20x_256px_0px_overlap/features_resnet50", "out/pt_files"])
def test_a_tools_folder_names_the_encoder_of_bare_tensors(folder):
    named = named_by_folder(Path(folder, "a.pt"))
    check_declared_name(declared("clam-resnet50"), named)
    with pytest.raises(zoo.ZooError, match="from clam-resnet50`"):
        check_declared_name(declared("clam-resnet50:resnet50.a1_in1k"), named)


def test_a_model_that_was_declared_wrongly_takes_only_the_tools_features(tmp_path):
    run = train(tmp_path, "trident:resnet50", features_from="clam-resnet50", tiling=TILING)
    model, wrong = run.model, declared("clam-resnet50:resnet50.a1_in1k")
    model.config = model.config.model_copy(update={"preprocessing": wrong})
    assert model.predict(tmp_path / "bags" / "s0.h5").probabilities
    with pytest.raises(zoo.ZooError, match="would mean nothing"):
        model.encode_tiles(np.zeros((1, 256, 256, 3), np.uint8))


@pytest.mark.parametrize(
    ("features", "pictures"),
    [
        (
            "20x/features_uni_v1/a.h5",
            "thumbnails/a.jpg thumbnails/b.jpg contours/a.jpg 10x/visualization/a.jpg",
        ),
        ("uni-02627079/site/a.h5", "uni-02627079/site/a.jpg"),
    ],
)
def test_predict_takes_a_tools_whole_folder(uni_run, tmp_path, features, pictures):
    write(tmp_path / "job" / features, "trident:uni_v1")
    if features.startswith("20x"):
        write(tmp_path / "job" / "10x" / "patches" / "a_patches.h5", "trident:")
    for name in pictures.split():
        (tmp_path / "job" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / "job" / name)
    zoo.predict(uni_run.model, tmp_path / "job", out=tmp_path / "out")
    rows = read_csv(tmp_path / "out" / "predictions.csv")
    assert [(row["slide_id"], row["status"]) for row in rows] == [("a", "done")]


@pytest.mark.parametrize("shape", [(0,), (0, 1024)])
def test_tridents_empty_pt_is_a_slide_with_no_tissue(uni_run, tmp_path, shape):
    torch.save(np.empty(shape, np.float32), tmp_path / "a.pt")
    with pytest.raises(zoo.NoTissueError):
        uni_run.model.predict(tmp_path / "a.pt")


def test_a_batch_of_one_slide_is_that_slide(uni_run, tmp_path):
    bag = read_bag(write(tmp_path / "a.h5", "trident:uni_v1"))
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["features"], file["coords"] = bag.features[None], COORDS[None]
    batched = read_bag(tmp_path / "b.h5")
    assert np.array_equal(batched.features, bag.features) and np.array_equal(batched.coords, COORDS)
    predict = uni_run.model.predict
    assert predict(bag.features[None]).probabilities == predict(bag.features).probabilities
    with pytest.raises(zoo.ZooError, match=r"not \(tiles, features\)"):
        predict(np.stack([bag.features] * 2))

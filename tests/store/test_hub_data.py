"""Data sets on the stand-in Hub, and torchmil's layout."""

import io
import tarfile

import numpy as np
import pytest
from huggingface_hub import ModelCard, constants
from sklearn.metrics import roc_auc_score

import zoo
from tests.support.bags import SMALL_TRANSMIL
from tests.support.hub import Repo
from tests.support.results import read_csv
from zoo.core.settings.recipes import read_yaml
from zoo.slides.features.bags import read_bag
from zoo.slides.tile_scores import TileScores
from zoo.store.outside.datasets import fetch_data

REPO = "torchmil/Camelyon16_MIL"
DATA = f"hf://datasets/{REPO}"
# CAMELYON16's 399 slides. The challenge withdrew two numbers.
NAMES = [
    f"{group}_{number:03}"
    for group, count in (("normal", 160), ("tumor", 111), ("test", 130))
    for number in range(1, count + 1)
    if (group, number) not in (("normal", 86), ("test", 49))
]


def archive(members):
    """A tar.gz of arrays by name. A text in place of an array makes a link to it."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as file:
        for name, value in members.items():
            member, content = tarfile.TarInfo(name), io.BytesIO()
            if isinstance(value, str):
                member.type, member.linkname = tarfile.SYMTYPE, value
            else:
                np.save(content, value)
                member.size = content.tell()
            file.addfile(member, io.BytesIO(content.getvalue()))
    return packed.getvalue()


def serve(hub, files):
    hub.repos[f"datasets/{REPO}"] = repo = Repo(private=False)
    return repo.commit(files | {".gitattributes": b""})


def torchmil_files(is_tumor):
    """Bags of 12 tiles. Three of a tumour's stand out, but those of test_002 are not labelled."""
    rng, parts = np.random.default_rng(0), {}
    for name, label in is_tumor.items():
        marked = rng.permutation(12) < 3 * label
        arrays = {
            "features/features_resnet50_bt": rng.normal(size=(12, 8)) + 4 * marked[:, None],
            "coords": 512 * np.argwhere(np.ones((3, 4))) + 1000,
            "labels": np.array([int(label)]),
            "patch_labels": (marked & (name != "test_002")).astype(int)[:, None],
        }
        for part, array in arrays.items():
            parts.setdefault(part, {})[f"{part.rpartition('/')[2]}/{name}.npy"] = array
    files = {f"dataset/patches_512/{part}.tar.gz": archive(own) for part, own in parts.items()}
    rows = "".join(f"{name},{'test' if 'test' in name else 'train'}\n" for name in is_tumor)
    files["dataset/patches_512/features/features_UNI.tar.gz"] = b"never wanted"
    return files | {"dataset/splits.csv": f"bag_name,split\n{rows}".encode()}


def drawn_labels(names):
    return {name: "tumor" in name or ("test" in name and name[-1] in "1258") for name in names}


@pytest.mark.slow
def test_the_recipe_runs_from_the_hub_to_a_published_model(hub, cli, tmp_path):
    is_tumor, out = drawn_labels(NAMES), tmp_path / "run"
    commit = serve(hub, torchmil_files(is_tumor))
    small = [f"--set=aggregator.{key}={SMALL_TRANSMIL[key]}" for key in ("hidden_dim", "heads")]
    command = "train", "camelyon16-features", "--out", out, *small, "--set=train.epochs=1"
    assert (trained := cli(*command)).status == 0, trained.err
    assert "Tile AUC" in trained.out and not [one for one in hub.requests if "UNI" in one]

    roles = {row["slide_id"]: row["role"] for row in read_csv(out / "splits.csv")}
    assert [name for name in roles if roles[name] == "test"] == [n for n in NAMES if "test" in n]
    assert (len(roles), list(roles.values()).count("validation")) == (399, 27)
    tested = {row["slide_id"]: row["label"] == "tumor" for row in read_csv(out / "predictions.csv")}
    assert tested.items() <= is_tumor.items()
    assert read_yaml(out / "recipe.yaml")["labels"] == f"{DATA}@{commit}/dataset/splits.csv"

    assert cli("publish", out, "ours/transmil-camelyon16", "--license", "mit").status == 0
    card = ModelCard(hub.repos["ours/transmil-camelyon16"].files["README.md"].decode())
    assert card.data.datasets == [REPO] and card.data.eval_results[0].dataset_type == REPO
    assert "tiles of 128 slides" in card.text
    assert zoo.load("hf://ours/transmil-camelyon16").classes == ("normal", "tumor")


@pytest.mark.realdata
def test_these_are_camelyon16s_own_ids(data):
    rows = read_csv(data / "camelyon16" / "reference.csv")
    assert sorted(row["image"] for row in rows) == sorted(f"{name}.tif" for name in NAMES)


def test_tile_labels_are_scored_and_a_run_resumes_offline(hub, tmp_path, monkeypatch):
    names = [name for name in NAMES if name[-3:] <= "006"]
    serve(hub, torchmil_files(drawn_labels(names)))
    data = {"features": f"{DATA}/features_resnet50_bt.tar.gz", "labels": f"{DATA}/splits.csv"}
    with pytest.raises(zoo.ZooError, match="agregator"):
        zoo.train(out=tmp_path / "run", **data, agregator="max")
    assert not hub.requests
    settings = data | {"aggregator": "max", "train": {"epochs": 1}}
    run = zoo.train(out=tmp_path / "run", **settings)
    figures = run.metrics["localisation"]
    assert list(figures["left_out"]) == ["test_002"]
    scored_names = [name for name in names if "test" in name and name != "test_002"]
    folder = fetch_data(f"{DATA}/patch_labels")
    marks = np.concatenate([np.load(folder / f"{name}.npy") for name in scored_names])
    scores = [TileScores.load(run.path, name).heat().values for name in scored_names]
    expected = roc_auc_score(marks, np.concatenate(scores))
    assert figures["tile_auc"]["value"] == pytest.approx(expected, abs=1e-3)

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert zoo.train(run.path / "recipe.yaml", out=run.path).metrics["localisation"] == figures
    scored = zoo.evaluate(run.model, out=tmp_path / "scored", where=["split=test"], **data)
    assert scored.metrics["localisation"] == figures
    bag = read_bag(fetch_data(data["features"]) / "test_001.npy")
    assert bag.coords.min() == 1000 and bag.tile_extent == 512


def test_a_folder_a_revision_and_any_depth_of_archive(hub):
    deep = archive({"./home/them/bags/a.npy": np.ones(2), "./home/._bags": np.zeros(1)})
    first = serve(hub, {"bags.tgz": deep, "a [1]/b.csv": b"old", "x/y/c": b"", "z/y/c": b""})
    hub.repos[f"datasets/{REPO}"].commit({"a [1]/b.csv": b"new"})
    assert [file.name for file in fetch_data(f"{DATA}@{first}/bags").iterdir()] == ["a.npy"]
    assert (fetch_data(f"{DATA}@{first}/a [1]/") / "b.csv").read_text() == "old"
    assert fetch_data(f"{DATA}/a [1]/b.csv").read_text() == "new"
    for address, message in {
        f"{DATA}@{first}/y": "several 'y': x/y, z/y",
        f"{DATA}/nothing": "no file, folder or archive 'nothing'",
        f"{DATA}/../other": "Write hf://datasets/ORG/REPO/PATH",
        "hf://torchmil/Camelyon16_MIL/bags": "Write hf://datasets/ORG/REPO/PATH",
        "hf://datasets/torchmil/other/bags": "not on the Hub",
    }.items():
        with pytest.raises(zoo.ZooError, match=message):
            fetch_data(address)


@pytest.mark.parametrize("kind", ["parent", "absolute", "link", "cut short"])
def test_a_bad_archive_leaves_nothing(hub, tmp_path, kind):
    sound = {"a.npy": np.random.default_rng(0).random(10_000)}
    content = {
        "parent": archive(sound | {"../escaped.npy": np.ones(1)}),
        "absolute": archive(sound | {str(tmp_path / "escaped.npy"): np.ones(1)}),
        "link": archive(sound | {"b.npy": str(tmp_path / "escaped.npy")}),
        "cut short": archive(sound)[:30_000],
    }[kind]
    serve(hub, {"bags.tar.gz": content})
    with pytest.raises(zoo.ZooError, match="damaged" if kind == "cut short" else "not unpacked"):
        fetch_data(f"{DATA}/bags")
    assert not list(tmp_path.rglob("*.npy"))

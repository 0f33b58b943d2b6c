"""Publishing and loading back, with the real client against `tests/support/hub.py`."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest

import zoo
from tests.support.hub import READER, STRANGER, WRITER, Repo, metadata
from zoo.core.files import sha256
from zoo.core.settings.recipes import write_yaml

REPO, ADDRESS = "ours/marker", "hf://ours/marker"
FILES = {"README.md", "SHA256SUMS", "config.json", "familiarity.safetensors", "model.safetensors"}


@pytest.fixture
def published(hub, run):
    zoo.publish(run.path, REPO, public=True)
    return hub.repos[REPO]


def go_offline(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    hub.requests.clear()


def with_config(run, folder, change):
    config = shutil.copytree(run.path, folder) / "model" / "config.json"
    values = json.loads(config.read_text(encoding="utf-8"))
    change(values)
    config.write_text(json.dumps(values))
    return folder


def assert_holds_none(repo, secrets):
    for name, content in repo.files.items():
        assert not [secret for secret in secrets if str(secret).encode() in content], name


def test_a_run_goes_up_in_one_private_commit_and_predicts_the_same(hub, run, cohort, cli):
    result = cli("publish", run.path, REPO, "--license", "CC BY 4.0", "--json").json
    repo = hub.repos[REPO]
    assert (
        repo.private and set(repo.files) == FILES and list(repo.commits)[1:] == [result["commit"]]
    )
    assert set(hub.large_files) == set(map(sha256, run.path.glob("model/*.safetensors")))
    assert_holds_none(repo, ["patient1", "015.tif", cohort, run.path, WRITER])
    card = repo.files["README.md"].decode()
    assert metadata(card)["license"] == "cc-by-4.0"
    for part in (f'zoo.load("{ADDRESS}")', "32 px at 1 µm", "95%", "## Limits", "Shao", "lab-only"):
        assert part in card
    slide = cohort / "slides" / "001.tif"
    for name in (ADDRESS, f"{ADDRESS}@main", result["address"]):
        assert zoo.load(name).predict(slide).probabilities == run.model.predict(slide).probabilities


def test_a_dry_run_shows_the_card_and_contacts_nothing(hub, run, cli, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    result = cli("publish", run.path, REPO, "--dry-run")
    assert result.status == 0 and not hub.requests
    assert all(
        text in result.out for text in ("## Results", "model.safetensors", "nothing was sent")
    )


def test_free_text_as_a_licence_is_valid_metadata(hub, run):
    card = run.model.push_to_hub(REPO, license="Our terms: no resale").card
    assert (
        metadata(card).items()
        >= {"license": "other", "license_name": "our-terms-no-resale"}.items()
    )
    assert "Our terms: no resale" in card and run.model.config.card.license == "unknown"


def test_the_printed_entry_names_that_commit(hub, run, marker_model, cli, tmp_path, monkeypatch):
    printed = cli("publish", run.path, REPO).out
    (file := tmp_path / "registry.yaml").write_text(printed[printed.index("format_version") :])
    monkeypatch.setenv("ZOO_REGISTRY", str(file))
    marker_model.push_to_hub(REPO)
    assert "marker" in cli("list").out
    assert zoo.load("marker").config.aggregator.name == "transmil"
    assert zoo.load(ADDRESS).config.aggregator.name == "greenest"
    file.write_text(file.read_text().replace(f"@{list(hub.repos[REPO].commits)[1]}", ""))
    with pytest.raises(zoo.ZooError, match="changed since it was published"):
        zoo.load("marker")


def test_an_interrupted_upload_loses_nothing_and_can_be_repeated(hub, run, cli, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # the client's waits between tries
    hub.drops_uploads = True
    failed = cli("publish", run.path, REPO, "--public")
    assert failed.status == 2 and "run the same command again" in failed.err
    assert hub.repos[REPO].private and not hub.repos[REPO].files
    hub.drops_uploads = False
    commits = {cli("publish", run.path, REPO, "--public", "--json").json["commit"] for _ in "12"}
    assert len(commits) == 1 and not hub.repos[REPO].private
    assert zoo.load(ADDRESS).threshold == run.model.threshold


@pytest.mark.parametrize("command", [zoo.train, zoo.tune])
@pytest.mark.parametrize(
    ("token", "repo", "message"),
    [
        ("", REPO, "not logged in"),
        ("hf_expired", REPO, "does not accept your token"),
        (READER, REPO, "can only read"),
        (STRANGER, REPO, "only under: user, theirs"),
        (WRITER, "marker", "Write org/name"),
        (WRITER, "ours/open", "exists and is public"),
        (WRITER, "ours/bert", "not zoo's"),
    ],
)
def test_the_destination_is_checked_before_training(
    hub, recipe, tmp_path, monkeypatch, command, token, repo, message
):
    hub.repos |= {"ours/open": Repo(private=False), "ours/bert": Repo()}
    hub.repos["ours/bert"].commit({"config.json": b"{}"})
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(zoo.ZooError, match=message):
        command(out=tmp_path / "run", publish=repo, **recipe)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_training_publishes_and_keeps_the_run_if_that_fails(hub, recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    hub.drops_uploads = True
    with pytest.raises(zoo.ZooError, match=f"zoo publish .*run {REPO}"):
        zoo.train(out=tmp_path / "run", publish=REPO, **recipe)
    threshold, hub.drops_uploads = zoo.load(tmp_path / "run").threshold, False
    again = zoo.train(out=tmp_path / "run", publish=REPO, **recipe)
    assert zoo.load(again.published.address).threshold == threshold


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Fails on patient12.", "the id patient12"),
        ("Trained on /mnt/ward/slides", "the path /mnt/ward/slides"),
        ("See (~/notes.txt)", "the path ~/notes.txt"),
        (r"From D:\ward", "the path D:"),
        (f"Use {WRITER}", "a token"),
    ],
)
def test_private_text_stops_the_upload(hub, run, tmp_path, text, found):
    folder = with_config(run, tmp_path / "run", lambda config: config["card"].update(caveat=text))
    with pytest.raises(zoo.ZooError, match=f"card.caveat holds {found}"):
        zoo.publish(folder, REPO)
    assert not hub.requests


def test_links_go_up_and_stray_files_do_not(hub, run, tmp_path, caplog):
    text = "H&E and/or IHC, 1 / 2, as in https://example.org/a/b and doi:10.1000/1."
    folder = with_config(run, tmp_path / "run", lambda config: config["card"].update(caveat=text))
    shutil.copy(folder / "splits.csv", folder / "model")
    assert zoo.load(zoo.publish(folder, REPO).address).config.card.caveat == text
    assert set(hub.repos[REPO].files) == FILES and "are not published" in caplog.text


@pytest.mark.parametrize(
    "name", [entry.full_name for entry in zoo.list_models() if not entry.outside]
)
def test_the_shipped_cards_are_the_generated_ones(name, caplog):
    assert "## Limits" in zoo.publish(name, REPO, dry_run=True).card
    assert "not published" not in caplog.text


@pytest.mark.slow
def test_a_local_encoder_is_withheld_and_asked_for(
    hub, cohort, unpaired, tmp_path, another_machine
):
    encoder = unpaired["image_tower"]
    data = {"slides": cohort / "slides", "labels": cohort / "labels.csv", "aggregator": "mean"}
    settings = {"tiling": {"mpp": 1, "tile_size": 64}, "train": {"epochs": 1}, "device": "cpu"}
    run = zoo.train(out=tmp_path / "run", encoder=encoder, **data, **settings)
    assert "--encoder-weights" in zoo.publish(run.path, REPO).card
    assert_holds_none(hub.repos[REPO], [tmp_path.parent])
    slide = cohort / "slides" / "001.tif"
    another_machine()
    with pytest.raises(zoo.ZooError, match=r"Give a copy, .* --encoder-weights"):
        zoo.load(ADDRESS).predict(slide)
    again = zoo.load(ADDRESS, encoder_weights=str(encoder).removeprefix("hf:"))
    assert again.predict(slide).probabilities == run.model.predict(slide).probabilities


def test_trained_towers_travel_and_run_no_code(hub, unpaired, chest, chest_run, tmp_path):
    model = zoo.train(out=tmp_path / "run", train={"epochs": 1}, probe=False, **unpaired).model
    assert "--encoder-weights" not in model.push_to_hub(REPO).card
    repo = hub.repos[REPO]
    assert_holds_none(repo, [tmp_path.parent])
    config = json.loads(repo.files["text_tower/config.json"])
    config["auto_map"] = {"AutoModel": "custom.Model", "AutoConfig": "custom.Config"}
    code = {"text_tower/config.json": json.dumps(config).encode()}
    code["text_tower/custom.py"] = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    repo.commit(
        {path: content for path, content in repo.files.items() if path != "SHA256SUMS"} | code
    )
    for name in (f"{ADDRESS}@{list(repo.commits)[1]}", ADDRESS):
        scores = zoo.load(name).zero_shot(chest / "images").scores
        np.testing.assert_allclose(scores, model.zero_shot(chest / "images").scores, atol=1e-6)
    assert not (tmp_path / "ran").exists()
    assert "--encoder-weights" in chest_run.model.push_to_hub(REPO).card
    assert set(repo.files) == FILES
    assert_holds_none(repo, [tmp_path.parent])


@pytest.mark.parametrize("token", ["", STRANGER])
@pytest.mark.parametrize(
    ("change", "name", "message"),
    [
        ({}, "hf://ours/other", "not on the Hub, or is private"),
        ({"private": True}, ADDRESS, "is private. Check the name, or log in"),
        ({"gated": True}, ADDRESS, "is gated. Accept its terms"),
        ({}, f"{ADDRESS}@v2", "no such revision"),
        ({}, "hf://marker", "Write hf://org/name"),
        ({}, REPO, "write hf://org/name"),
    ],
)
def test_a_repository_out_of_reach(published, monkeypatch, token, change, name, message):
    monkeypatch.setenv("HF_TOKEN", token)
    vars(published).update(change)
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(name)


@pytest.mark.parametrize("name", sorted(FILES - {"README.md"}))
def test_a_truncated_file(published, name):
    published.commit(published.files | {name: published.files[name][:40]})
    with pytest.raises(zoo.ZooError, match=f"{name}.*hf cache rm model/{REPO}"):
        zoo.load(ADDRESS)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (b'{"format_version": 99}', "Upgrade medzoo"),
        (b"{}", "not written by zoo"),
        (None, "no config"),
    ],
)
def test_what_cannot_be_read_costs_no_large_download(hub, published, config, message):
    published.commit({"model.safetensors": b"large"} | ({"config.json": config} if config else {}))
    hub.requests.clear()
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(ADDRESS)
    assert not any("safetensors" in request for request in hub.requests)


def test_a_missing_plugin_names_its_package(hub, run, install, monkeypatch, tmp_path):
    site = install("visitor", "[zoo.aggregators]\nguest = zoo_mil.transmil:TransMIL\n")
    guest = {"name": "guest", "distribution": "visitor"}
    zoo.publish(
        with_config(run, tmp_path / "run", lambda config: config["aggregator"].update(guest)), REPO
    )
    shutil.rmtree(site)
    with pytest.raises(zoo.ZooError, match="Install the package visitor"):
        zoo.load(ADDRESS)


def test_an_edited_card_still_loads_and_info_fetches_no_weights(hub, published, cli):
    published.commit(published.files | {"README.md": b"Edited on the Hub"})
    hub.requests.clear()
    assert "Edited on the Hub" in cli("info", ADDRESS).out
    assert not any("safetensors" in request for request in hub.requests)
    assert zoo.load(ADDRESS).classes == ("normal", "tumor")


def test_a_pulled_model_works_offline(hub, published, cli, monkeypatch):
    assert cli("pull", ADDRESS).status == 0
    go_offline(hub, monkeypatch)
    for name in (ADDRESS, f"{ADDRESS}@{published.resolve('main')}"):
        assert zoo.load(name).classes == ("normal", "tumor")
    with pytest.raises(zoo.ZooError, match="run `zoo pull`"):
        zoo.load("hf://ours/other")
    assert not hub.requests


@pytest.mark.slow
def test_a_pulled_recipe_works_offline(hub, unpaired, cli, tmp_path, monkeypatch):
    for name, side in {"eye": "image", "other": "image", "slides": "image", "ear": "text"}.items():
        folder = tmp_path.joinpath(str(unpaired[f"{side}_tower"]).removeprefix("hf:"))
        hub.repos[f"ours/{name}"] = repo = Repo()
        repo.commit({file.name: file.read_bytes() for file in folder.iterdir()})
    search = {"image_tower": ["hf:ours/eye", "hf:ours/other"], "train.lr": [0.1, 0.2]}
    write_yaml(tmp_path / "a.yaml", {"text_tower": "ours/ear", "search": search})
    write_yaml(tmp_path / "b.yaml", {"encoder": "hf:ours/slides", "aggregator": ["mean", "max"]})
    write_yaml(tmp_path / "c.yaml", {"features": "features"})
    assert cli("pull", *sorted(tmp_path.glob("*.yaml"))).status == 0
    go_offline(hub, monkeypatch)
    towers = {"image_tower": "hf:ours/other", "text_tower": "ours/ear", "freeze": True}
    assert zoo.train(out=tmp_path / "run", train={"epochs": 1}, **unpaired | towers).metrics["test"]
    assert all(zoo.create(f"hf:ours/{name}").record.dim for name in ("eye", "slides"))
    assert not hub.requests

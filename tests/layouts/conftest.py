import huggingface_hub
import pytest

import zoo


@pytest.fixture(autouse=True)
def own_assets(tmp_path, monkeypatch):
    """Keep the models that are made of checkpoints out of the user's cache."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """Each built-in layout's example, by the layout's name. A test that changes one copies it."""
    return {
        entry.name: entry.create({}).write_example(tmp_path_factory.mktemp(entry.name))
        for entry in zoo.list_plugins("layout")
        if entry.distribution == "medzoo"
    }

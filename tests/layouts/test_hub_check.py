"""The command that checks the public entries, against the stand-in Hub."""

import io

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from benchmarks.public.hub import choose_patches, main
from tests.support.hub import Repo
from zoo.store.folder import files_in


def as_png(grey):
    Image.fromarray(np.full((96, 96, 3), grey, np.uint8)).save(file := io.BytesIO(), "PNG")
    return {"bytes": file.getvalue()}


@pytest.mark.slow
def test_it_tells_the_order_of_the_classes_and_what_was_not_run(
    examples, hub, tmp_path, monkeypatch, capsys
):
    files = {name: file.read_bytes() for name, file in files_in(examples["wsinfer"]).items()}
    patches = pd.DataFrame({"image": [as_png(40), as_png(220)] * 128, "label": [True, False] * 128})
    for name, content in {
        "lab/nodes": files | {"README.md": b"---\nlicense: mit\n---\n"},
        "datasets/1aurent/PatchCamelyon": {"data/test-00000-of-2.parquet": patches.to_parquet()},
    }.items():
        hub.repos[name] = Repo(private=False)
        hub.repos[name].commit(content)

    def tag(source="hf://lab/nodes", license="mit", classes=("normal", "tumor")):
        outside = {"layout": "wsinfer", "classes": list(classes)}
        return {
            "source": source,
            "license": license,
            "summary": "",
            "sha256": {},
            "outside": outside,
        }

    tags = {
        "one": tag(),
        "other": tag(classes=("tumor", "normal"), license="apache-2.0"),
        "absent": tag("hf://lab/absent"),
        "moved": tag("hf://lab/nodes@gone"),
    }
    models = {"ours": {"default": "one", "trained_on": "PatchCamelyon", "tags": tags}}
    (file := tmp_path / "registry.yaml").write_text(
        yaml.dump({"format_version": 2, "models": models})
    )
    monkeypatch.setenv("ZOO_REGISTRY", str(file))
    choose_patches.cache_clear()

    assert main(["ours.absent"]) == 0 and "| not run: lab/absent" in capsys.readouterr().out
    assert main(["ours.one", "ours.other", "ours.moved"]) == 1
    moved, one, other = capsys.readouterr().out.splitlines()[2:]
    assert "FAILED" in moved and "| ran | agrees |" in one and "DIFFERS: the card says mit" in other
    verdicts = {row.split(" | ")[-1].partition(" for")[0] for row in (one, other)}
    assert verdicts == {"confirmed: AUC 1.000", "REVERSED: AUC 0.000"}

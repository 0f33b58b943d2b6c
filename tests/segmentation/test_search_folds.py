"""The folds on which a search for a segmenter judges its trials."""

import pandas as pd

from tests.support.traced import QUICK_CROPS, traced_photographs
from zoo.cluster.compute import Compute
from zoo.families import read_draft


def test_a_search_can_hold_out_whole_sites(tmp_path):
    traced = traced_photographs(tmp_path, children=6, size=48)
    sites = {file.stem: f"site{int(file.stem[-2]) // 2}" for file in traced["images"].iterdir()}
    pd.DataFrame(sites.items(), columns=["image", "site"]).to_csv(tmp_path / "a.csv", index=False)
    keys = traced | QUICK_CROPS | {"labels": tmp_path / "a.csv", "fold_by": "site"}
    family, draft = read_draft(None, keys)
    experiment = family.experiment([draft.recipe()], tmp_path / "out", Compute(tmp_path), True)
    rows = pd.DataFrame(experiment.splits.rows)
    rows["site"] = rows["image"].map(sites)
    assert experiment.folds == 2
    assert (rows.groupby(["fold", "site"])["role"].nunique() == 1).all()
    assert rows[rows["role"] == "test"]["site"].nunique() == 1

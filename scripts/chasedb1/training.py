"""Continuing the first tag's training on the same children, with rims drawn across its crops."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

import zoo
from benchmarks.datasets.retina import chase
from zoo.cluster.compute import Compute
from zoo.contracts.segmenter import Segmenter
from zoo.families import read_draft
from zoo.runs.training.life_cycle import train_recipe
from zoo.segmentation.experiment import SegmentationExperiment
from zoo.segmentation.recipe import SegmentationRecipe

FIRST_TAG = "unet-chasedb1.v1"
# The rest is the first tag's recipe, so the same children train, validate and test.
_CHANGES = {
    "augment": {"rims": 0.4},
    "crops_per_epoch": 3200,
    "train": {"epochs": 2, "batch_size": 8, "lr": 4e-4, "precision": "bfloat16"},
}


class _Continued(SegmentationExperiment):
    def network(self, recipe: SegmentationRecipe, fold: int = 0) -> Segmenter:
        network = super().network(recipe, fold)
        network.load_state_dict(zoo.load(FIRST_TAG).module.get_submodule("0").state_dict())
        return network


def continue_training(retina: Path, out: Path) -> zoo.Run:
    family, draft = read_draft("chasedb1", chase(retina) | _CHANGES)
    [recipe] = draft.recipes().values()
    with Compute(out, device="cpu") as compute:
        return train_recipe(replace(family, experiment=_Continued), recipe, out, compute)


def validation_photographs(retina: Path, run: Path) -> list[Path]:
    splits = pd.read_csv(run / "splits.csv")
    names = set(splits["image"][splits["role"] == "validation"])
    return [file for file in sorted(chase(retina)["images"].iterdir()) if file.stem in names]

"""A family and a target as an outside author would write them, with public names alone."""

import copy
import hashlib
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

import zoo

ENTRY_POINTS = """
[zoo.families]
line = tests.toy_lab:LINE
[zoo.targets]
amount = tests.toy_lab:Amount
"""


class Amount(zoo.Target):
    """A number, learned in units of its spread."""

    monitored: ClassVar = {"error": ("error", "min")}
    fitted = ("spread",)

    unit: str = "mm"
    spread: float = 1.0

    def fit(self, labels, origin):
        return self.model_copy(update={"spread": float(np.std(np.array(labels, float)))})

    def encode(self, labels):
        return [float(cell) / self.spread for (cell,) in labels]

    def decode(self, truth):
        return truth * self.spread

    @property
    def num_outputs(self):
        return 1

    @property
    def criterion(self):
        return lambda logits, truth: F.mse_loss(logits[0], truth)

    def answer(self, estimate):
        return zoo.Answer(self.decode(float(estimate[0])), caption=self.unit)

    def figures(self, truths, estimates, decisions, draws):
        errors = np.abs(estimates[:, 0] - truths) * self.spread
        return {"error": draws @ errors / draws.sum(axis=1)}

    def wording(self, folds=1):
        return zoo.Wording(f"Measures an amount in {self.unit}.", {"error": "Mean error"})


class LineRecipe(zoo.Recipe):
    path_keys = ("points",)
    train_defaults: ClassVar = {"optimizer": "adam", "lr": 0.1, "epochs": 8}

    points: Path  # a .npy file of (x, y) rows


class LineModel(zoo.Model):
    @classmethod
    def build(cls, config):
        return nn.Linear(1, 1)

    @torch.no_grad()
    def predict(self, inputs):
        return self.module(torch.tensor(inputs, dtype=torch.float32)[:, None])[:, 0].tolist()


class LineTask:
    def __init__(self, points):
        self.points, self.module = points, nn.Linear(1, 1)
        for parameter in self.module.parameters():
            nn.init.zeros_(parameter)

    def examples(self, rng):
        return list(self.points["train"])

    def losses(self, examples):
        yield {"line": squared_errors(self.module, torch.stack(examples)).sum()}

    def validate(self, workers):
        return {"loss": squared_errors(self.module, self.points["validation"]).mean()}


def squared_errors(module, points):
    return (module(points[:, :1]) - points[:, 1:]).square()


class LineExperiment(zoo.Experiment):
    def __init__(self, recipes, out, compute, is_search):
        points = torch.from_numpy(np.load(recipes[0].points)).float()
        self.points = {"train": points[0::3], "validation": points[1::3], "test": points[2::3]}
        self.fingerprint = hashlib.sha256(points.numpy().tobytes()).hexdigest()
        roles = list(self.points)
        rows = [{"case_id": row, "role": roles[row % 3]} for row in range(len(points))]
        self.splits = zoo.Rows(["case_id", "role"], rows)

    def without_test(self):
        blind = copy.copy(self)
        blind.points = {role: self.points[role] for role in ("train", "validation")}
        return blind

    def task(self, recipe, fold, workers):
        return LineTask(self.points)

    def finish(self, recipe, folds, out, device):
        config = zoo.ModelConfig(card=zoo.Card(name="line", summary="Fits a line."))
        model = LineModel(config, LineModel.build(config), device="cpu")
        model.module.load_state_dict(folds[0].best_weights)
        error = squared_errors(model.module, self.points["test"]).mean().item()
        return model, zoo.Findings({"test": {"squared_error": error}})


LINE = zoo.Family(LineRecipe, LineExperiment, LineModel)

"""Two families and a target as an outside author would write them, with public names alone."""

import copy
import csv
import hashlib
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

import zoo

ENTRY_POINTS = """
[zoo.families]
line = tests.support.labs.toy_lab:LINE
spectra = tests.support.labs.toy_lab:SPECTRA
[zoo.targets]
amount = tests.support.labs.toy_lab:Amount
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


# The second family answers for files. Each holds a spectrum: four numbers, in a .npy file.

BANDS, FOLDS = 4, 3


def read_spectrum(file):
    try:
        return np.load(file).reshape(BANDS).astype(np.float32)
    except (OSError, ValueError, EOFError) as error:
        raise zoo.ZooError(f"{file} is not a spectrum of {BANDS} numbers.") from error


def read_samples(spectra, labels):
    """Each row of the table, which has `image`, `case_id` and `label`, with its file."""
    with Path(labels).open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [row | {"file": Path(spectra, f"{row['image']}.npy")} for row in rows]


class SpectraRecipe(zoo.Recipe):
    path_keys = ("spectra", "labels")
    train_defaults: ClassVar = {"optimizer": "adam", "lr": 0.05, "epochs": 4}

    spectra: Path  # a folder of .npy files
    labels: Path


class SpectraModel(zoo.Model):
    """One linear network for each fold."""

    target = Amount()

    @classmethod
    def build(cls, config):
        return nn.ModuleList(nn.Linear(BANDS, 1) for _ in range(FOLDS))

    @torch.no_grad()
    def estimate(self, spectrum, folds=range(FOLDS)):
        outputs = [self.module[fold](torch.from_numpy(spectrum)).numpy() for fold in folds]
        return np.mean(outputs, axis=0)

    def predict(self, file, *, answer_unfamiliar=False):
        spectrum = read_spectrum(file)
        unfamiliar, distance = self.judge_familiarity(spectrum)
        answer = self.target.answer(self.estimate(spectrum))
        answer = replace(answer, unfamiliar=unfamiliar, distance=distance)
        return answer if answer_unfamiliar else answer.withheld()


class SpectraTask:
    def __init__(self, train, validation):
        self.train, self.validation, self.module = train, validation, nn.Linear(BANDS, 1)
        for parameter in self.module.parameters():
            nn.init.zeros_(parameter)

    def examples(self, rng):
        return self.train

    def errors(self, examples):
        rows = torch.stack(examples)
        return (self.module(rows[:, :BANDS]) - rows[:, BANDS:]).square()

    def losses(self, examples):
        yield {"amount": self.errors(examples).sum()}

    def validate(self, workers):
        return {"loss": self.errors(self.validation).mean()}


class SpectraExperiment(zoo.Experiment):
    """Each fold tests a third of the patients, and validates on another third."""

    folds = FOLDS

    def __init__(self, recipes, out, compute, is_search):
        self.samples = read_samples(recipes[0].spectra, recipes[0].labels)
        patients = sorted({sample["case_id"] for sample in self.samples})
        roles, rows = ("test", "validation", "train"), []
        for sample in self.samples:
            place = patients.index(sample["case_id"])
            sample["spectrum"] = read_spectrum(sample["file"])
            sample["roles"] = [roles[(place - fold) % FOLDS] for fold in range(FOLDS)]
            rows += [sample | {"fold": at, "role": role} for at, role in enumerate(sample["roles"])]
        self.splits = zoo.Rows(["image", "case_id", "fold", "role"], rows)
        known = [(one["case_id"], one["label"], one["spectrum"].tolist()) for one in self.samples]
        self.fingerprint = hashlib.sha256(repr(known).encode()).hexdigest()

    def input_fingerprints(self):
        return {sample["image"]: [zoo.file_fingerprint(sample["file"])] for sample in self.samples}

    def without_test(self):
        raise zoo.ZooError("Spectra are cross-validated, and so cannot be tuned.")

    def task(self, recipe, fold, workers):
        def examples(role):
            chosen = (sample for sample in self.samples if sample["roles"][fold] == role)
            return [
                torch.tensor([*one["spectrum"].tolist(), float(one["label"])]) for one in chosen
            ]

        return SpectraTask(examples("train"), examples("validation"))

    def finish(self, recipe, folds, out, device):
        config = zoo.ModelConfig(card=zoo.Card(name="spectra", summary="Measures an amount."))
        model = SpectraModel(config, SpectraModel.build(config), device="cpu")
        for network, fold in zip(model.module, folds, strict=True):
            network.load_state_dict(fold.best_weights)
        spectra, patients = ([one[key] for one in self.samples] for key in ("spectrum", "case_id"))
        model.learn_familiarity(spectra, patients)
        rows = []
        for sample in self.samples:
            fold = sample["roles"].index("test")
            answer = model.target.answer(model.estimate(sample["spectrum"], [fold]))
            rows.append(sample | {"fold": fold, "prediction": answer.prediction})
        error = float(np.mean([abs(row["prediction"] - float(row["label"])) for row in rows]))
        table = zoo.Rows(["image", "case_id", "fold", "label", "prediction"], rows)
        return model, zoo.Findings({"test": {"error": error}}, table)


class SpectraAnswerer(zoo.Answerer):
    """All that `zoo predict` and `zoo embed` need."""

    unit, members, has_embeddings = "sample", FOLDS, True

    def cases(self, inputs):
        places = (Path(place) for place in inputs)
        found = (sorted(place.glob("*.npy")) if place.is_dir() else [place] for place in places)
        return [zoo.InputCase(file.stem, [file]) for files in found for file in files]

    def read(self, case):
        return read_spectrum(case.files[0])

    def answer(self, case, data, folds):
        unfamiliar, distance = self.model.judge_familiarity(data)
        return zoo.CaseAnswer.from_estimate(
            self.model.target,
            self.model.estimate(data, folds),
            unfamiliar=unfamiliar,
            distance=distance,
            embedding=data,
        )


class SpectraExaminer(zoo.Examiner):
    """All that `zoo evaluate` needs besides."""

    def __init__(self, model, settings):
        samples = read_samples(**settings)
        cases = [zoo.InputCase(one["image"], [one["file"]], one["case_id"]) for one in samples]
        truths = model.target.encode([(one["label"],) for one in samples])
        self.answerer, self.target = SpectraAnswerer(model), model.target
        self.truths = dict(zip(cases, truths, strict=True))


class SpectraFamily(zoo.Family):
    answerer, examiner = SpectraAnswerer, SpectraExaminer


SPECTRA = SpectraFamily(SpectraRecipe, SpectraExperiment, SpectraModel)


def spectra_cohort(folder, patients=24):
    """Write two spectra for each patient, whose label is their first band. Return the recipe."""
    rng, rows = np.random.default_rng(0), ["image,case_id,label"]
    (folder / "spectra").mkdir(parents=True)
    for number in range(2 * patients):
        name, spectrum = f"p{number // 2:02}{'ab'[number % 2]}", rng.normal(size=BANDS)
        np.save(folder / "spectra" / f"{name}.npy", spectrum)
        rows.append(f"{name},{name[:-1]},{spectrum[0]:.4f}")
    (folder / "labels.csv").write_text("\n".join(rows), encoding="utf-8")
    return {"spectra": folder / "spectra", "labels": folder / "labels.csv"}

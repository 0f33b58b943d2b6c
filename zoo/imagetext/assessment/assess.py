"""Judging a model on the test part: zero-shot, probe, fine-tuning and retrieval."""

import copy
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.core.errors import ZooError
from zoo.core.progress import log
from zoo.core.results import Rows
from zoo.engine.loop import Trainer
from zoo.images.augment import Augmentation
from zoo.imagetext.answering.prompts import Prompts
from zoo.imagetext.assessment.decisions import judge_decisions
from zoo.imagetext.assessment.fine_tune import FineTuning
from zoo.imagetext.assessment.probe import fit_probe
from zoo.imagetext.assessment.retrieval import by_finding, by_pair, resampled_precisions
from zoo.imagetext.data.dataset import ImageTextData
from zoo.imagetext.data.settings import DataSettings
from zoo.imagetext.data.truth import Truth
from zoo.imagetext.model import ImageTextModel
from zoo.imagetext.network.projections import Network
from zoo.imagetext.network.towers import ImageTower
from zoo.runs.tuned_classifier import TunedClassifier


@dataclass
class Assessment:
    prompts: Prompts
    truth: Truth  # of the images
    names: list[str]  # of the images
    files: list[Path]
    embeddings: np.ndarray
    odds: dict[str, np.ndarray] = field(default_factory=dict)  # each method's log-odds
    choices: dict[str, np.ndarray] = field(default_factory=dict)  # the highest is its one finding
    precisions: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)  # of retrieval
    # For each finding that is calibrated, its zero-shot probabilities and its threshold.
    calibrated: dict[str, tuple[np.ndarray, float]] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unfamiliar: list[str] | None = None
    tuned: TunedClassifier | None = None

    def add(self, method: str, odds: Tensor, choices: Tensor) -> None:
        self.odds[method], self.choices[method] = odds.double().numpy(), choices.numpy()
        self.figures[method] = self.truth.classification(self.odds[method], choices.numpy())

    def rows(self) -> Rows:
        """The contents of predictions.csv."""
        columns: dict[str, list] = {"image": self.names, "case_id": self.truth.patients}
        for at, finding in enumerate(self.truth.names):
            columns[f"label_{finding}"] = self.truth.labels[:, at].tolist()
            for method, odds in self.odds.items():
                columns[f"{method}_{finding}"] = torch.tensor(odds[:, at]).sigmoid().tolist()
            if finding in self.calibrated:
                chances, threshold = self.calibrated[finding]
                columns[f"p_{finding}"] = chances.tolist()
                columns[f"prediction_{finding}"] = (chances >= threshold).astype(int).tolist()
                columns[f"threshold_{finding}"] = [threshold] * len(chances)
        cells = zip(*columns.values(), strict=True)
        return Rows(list(columns), [dict(zip(columns, row, strict=True)) for row in cells])


def assess(
    model: ImageTextModel,
    network: Network,
    data: ImageTextData,
    settings: DataSettings,
    out: Path,
    features: Tensor | None = None,
) -> Assessment:
    """Judge `model` on the test part of `data`.

    `network` is the model's own, or has cached features in place of its frozen towers.

    `features` are those of the test images, if they have been encoded already.
    """
    test, prompts = data.parts["test"], data.scorable("test")
    truth, text_truth = (data.truth(pool, prompts) for pool in (test.images, test.texts))
    if features is None:
        features = network.image_tower.encode(test.images.items, show=True)
    with torch.no_grad():
        images = network.heads.image(features).cpu()
    texts = network.embed_texts(test.texts.items).cpu()
    result = Assessment(prompts, truth, test.images.names, test.images.items, images.numpy())
    result.figures = {
        "images": len(images),
        "patients": len(set(truth.patients)),
        "with_finding": dict(zip(truth.names, truth.counts.tolist(), strict=True)),
        "with_one_finding": int((truth.sole >= 0).sum()),
        "retrieval": by_finding(images, texts, truth, text_truth),
        "pair_retrieval": by_pair(images, texts, test, truth, text_truth),
    }
    result.precisions = resampled_precisions(images, texts, truth, text_truth)
    if (is_odd := model.unfamiliarity(features)[0]) is not None:
        result.unfamiliar = [
            name for name, is_so in zip(result.names, is_odd, strict=True) if is_so
        ]
    if not prompts.names:
        result.notes.append("No finding with prompts is both present and absent among the images.")
        return result
    odds, choices = prompts.logits(images, network.embed_texts, network.heads.objective)
    if (calibration := model.config.calibration) and calibration.holds_for(prompts):
        chances, thresholds = calibration.apply(prompts.names, odds.numpy())
        result.figures["calibrated"] = judge_decisions(truth, chances, chances >= thresholds)
        result.calibrated = {
            name: (chances[:, at], float(thresholds[at]))
            for at, name in enumerate(prompts.names)
            if name in calibration.cuts
        }
        if not prompts.absent:  # the class is then chosen as the model itself chooses it
            choices = torch.from_numpy(chances - thresholds)
    result.add("zero_shot", odds, choices)
    if (settings.probe or settings.fine_tune) and (head := _probe(network, data, result)):
        with torch.no_grad():
            result.add("probe", head(features), head(features))
        if settings.fine_tune:
            result.tuned, logits = _fine_tune(model, head, data, prompts, settings, out)
            result.add("fine_tuned", logits, logits)
    return result


def _probe(network: Network, data: ImageTextData, result: Assessment) -> nn.Linear | None:
    sides = [data.parts[role].images for role in ("train", "validation")]
    training, validation = (data.truth(images, result.prompts) for images in sides)
    if lacking := [name for name in training.names if name not in training.scorable]:
        result.notes.append(
            f"There is no probe or fine-tuning: the training images all have or all lack "
            f"'{lacking[0]}'. Name the others under 'findings'."
        )
        return None
    log.info("Fitting a linear probe on %d images.", len(sides[0]))
    features = [network.image_tower.encode(images.items, show=True) for images in sides]
    return fit_probe(features[0], training, features[1], validation)


def _fine_tune(
    model: ImageTextModel,
    probe: nn.Linear,
    data: ImageTextData,
    prompts: Prompts,
    settings: DataSettings,
    out: Path,
) -> tuple[TunedClassifier, Tensor]:
    """The trained classifier, and its logits for the test images."""
    sides = [data.parts[role].images for role in ("train", "validation")]
    training, validation = ((images.items, data.truth(images, prompts)) for images in sides)
    if not validation[0]:
        raise ZooError("Fine-tuning needs validation images. Raise split.validation.")
    tower = copy.deepcopy(model.tower("image")).freeze(0)
    tower.augmentation = Augmentation(flip=False)
    task = FineTuning(tower, copy.deepcopy(probe), training, validation, settings.micro_batch)
    # So that a checkpoint is resumed only by the very same fine-tuning.
    labels = [
        (files, truth.names, truth.labels.tolist()) for files, truth in (training, validation)
    ]
    identity = repr([model.config.towers["image"], settings.fine_tuning, settings.seed, labels])
    part = f"fine-tune-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    log.info("Fine-tuning the image tower.")
    where: dict[str, Any] = {"folder": out, "device": model.device, "part": part}
    Trainer(task, settings.fine_tuning, seed=settings.seed, **where).fit()
    assert isinstance(tower, ImageTower)
    learned = {
        file: patient
        for images in sides
        for file, patient in zip(images.items, images.patients, strict=True)
    }
    side = len(tower.read(training[0][0]))
    tuned = TunedClassifier(tower.choice, tower.encoder, task.head, prompts.names, side, learned)
    return tuned, task.logits(data.parts["test"].images.items)

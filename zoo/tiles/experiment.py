"""Training a classifier's folds, and making one model of them."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from zoo.cluster.compute import Compute
from zoo.cohort.splits.roles import ROLES, Role
from zoo.contracts.encoder import USUAL_SIDE
from zoo.contracts.target import Case
from zoo.core.device import place
from zoo.core.errors import ZooError, first_line
from zoo.core.progress import log
from zoo.core.results import Plot
from zoo.engine.loop import Trainer, seeded
from zoo.engine.workers import Workers
from zoo.registry.build import build
from zoo.render.plots import learning_plot
from zoo.runs.experiment import Experiment
from zoo.runs.parent import LendsEncoder, load_parent
from zoo.runs.report.held_out import (
    OtherTargetError,
    answered_by_parent,
    describe_test,
    foreseen_titles,
)
from zoo.runs.results import Findings
from zoo.store.familiarity_fitting import sample_cases
from zoo.targets.choice import can_keep_head
from zoo.targets.scoring import calibrated, held_out_of
from zoo.tiles.card import tile_card
from zoo.tiles.model import TileConfig, TileModel
from zoo.tiles.network import TileNetwork, estimates_of
from zoo.tiles.recipe import TileRecipe
from zoo.tiles.training.examples import Example, Examples
from zoo.tiles.training.head_first import HeadFirstTask
from zoo.tiles.training.reading import SquareReader
from zoo.tiles.training.task import TileTask

_LEARNED_FROM = ("train", "validation")

_FORESEEN = 1000  # examples, which are enough to learn the names of the figures


@dataclass(frozen=True)
class TrainedNetwork:
    """One fold's result. If the encoder stayed frozen, the `weights` are only the head's."""

    weights: dict[str, Tensor]
    is_tuned: bool
    validation: list[Case]
    test: list[Case]
    best_epoch: int
    epochs: list[dict[str, float]]

    @property
    def best(self) -> dict[str, float]:
        """The figures of the epoch that was kept."""
        return self.epochs[self.best_epoch - 1]


class TileExperiment(Experiment):
    def __init__(
        self, recipes: Sequence[TileRecipe], out: Path, compute: Compute, is_search: bool
    ) -> None:
        self.examples = examples = Examples(recipes[0], is_search)
        self.target, self.unit, self.is_search = examples.target, recipes[0].unit, is_search
        self.folds, self.failed = len(examples.folds), examples.failed
        self.fingerprint, self.splits = examples.fingerprint, examples.splits()
        self._readers: dict[int, SquareReader] = {}
        for recipe in {(repr(one.encoder), one.freeze): one for one in recipes}.values():
            self._check_network(recipe)

    def without_test(self) -> Self:
        blind = copy.copy(self)
        blind.examples, blind._readers = self.examples.without_test(), {}
        return blind

    def with_share(self, share: float, seed: int) -> Self:
        fewer = copy.copy(self)
        fewer.examples = self.examples.with_share(share, seed)
        return fewer

    def files(self) -> Iterable[Path]:
        return {one.tile.file.path: None for one in self.examples.all}

    def input_fingerprints(self) -> dict[str, list[str]]:
        return {one.tile.name: [one.tile.file.fingerprint()] for one in self.examples.all}

    def network(self, recipe: TileRecipe) -> TileNetwork:
        parent = load_parent(recipe.start_from) if recipe.start_from else None
        with seeded(recipe.seed):
            if isinstance(parent, LendsEncoder):
                encoder = parent.copy_of_encoder()
            else:
                encoder = build("encoder", recipe.plugin("encoder"))
            network = TileNetwork(encoder, self.target.num_outputs, recipe.learn_norm)
        if isinstance(parent, TileModel) and can_keep_head(self.target, parent.config.target):
            network.head.load_state_dict(parent.networks[0].head.state_dict())
        return network

    def reader(self, network: TileNetwork) -> SquareReader:
        """Whole images are resized once, to the size that the `network` takes."""
        side = self.examples.side or network.encoder.record.resize or USUAL_SIDE
        return self._readers.setdefault(side, SquareReader(side, self.unit))

    def task(self, recipe: TileRecipe, fold: int, workers: Workers) -> TileTask:
        examples, network = self.examples, self.network(recipe)
        training, added = (examples.learned_with(fold, role) for role in _LEARNED_FROM)
        validation, reader = examples.with_role(fold, "validation"), self.reader(network)
        augment = recipe.augment.suited(examples.is_stained)
        if recipe.fits_head_first:
            return HeadFirstTask(
                network, self.target, training, validation, recipe, reader, augment, workers, added
            )
        return TileTask(
            network, self.target, training, validation, recipe, reader, augment, workers
        )

    def trainer(
        self,
        recipe: TileRecipe,
        fold: int,
        folder: Path,
        device: torch.device,
        workers: Workers,
        variant: str = "",
    ) -> Trainer:
        """With a frozen encoder, it stops after the epoch that fits the head."""
        trainer = super().trainer(recipe, fold, folder, device, workers, variant)
        if recipe.freeze or not trainer.task.module.network.can_save_encoder:
            trainer.settings = trainer.settings.model_copy(update={"epochs": 1})
        return trainer

    def train_fold(
        self, recipe: TileRecipe, fold: int, folder: Path, device: torch.device, workers: Workers
    ) -> TrainedNetwork:
        """Train and score a fold's network. It is chosen before a test picture is read."""
        examples = {role: self.examples.with_role(fold, role) for role in ROLES}
        trainer = self.trainer(recipe, fold, folder, device, workers)
        log.info(
            "%s%d %ss for training, %d for validation, %d for the test.",
            f"Fold {fold}: " if self.folds > 1 else "",
            len(trainer.task.training),
            self.unit,
            len(examples["validation"]),
            len(examples["test"]),
        )
        history, task = trainer.fit(), trainer.task

        def cases(role: Role, logits: Tensor) -> list[Case]:
            estimated = zip(examples[role], estimates_of(logits, self.target), strict=True)
            return [
                Case(one.tile.name, one.tile.patient, fold, one.truth, estimate, one.tile.cells)
                for one, estimate in estimated
            ]

        is_head_first = isinstance(task, HeadFirstTask)
        if not is_head_first or history.best_epoch > 1:
            logits = task.logits(examples["validation"], workers)
            is_asked_for = not is_head_first or recipe.make_monitor().chooses_epoch
            if is_asked_for or task.clearly_beats_head(logits):
                tested = cases("test", task.logits(examples["test"], workers))
                weights = task.module.network.cpu().state_dict()
                return TrainedNetwork(
                    weights,
                    True,
                    cases("validation", logits),
                    tested,
                    history.best_epoch,
                    history.epochs,
                )
        if len(history.epochs) > 1:
            log.info("No fine-tuning did clearly better than the head alone, so none is kept.")
        head = {"weight": task.alone.weight.cpu(), "bias": task.alone.bias.cpu()}
        network = place(self.network(recipe).eval(), device)
        network.head.load_state_dict(head)
        features = self.reader(network).frozen_features(network, examples["test"], workers)
        validated, tested = (
            cases("validation", task.alone.logits),
            cases("test", network.logits(features)),
        )
        return TrainedNetwork(head, False, validated, tested, 1, history.epochs)

    def finish(
        self, recipe: TileRecipe, folds: Sequence[TrainedNetwork], out: Path, device: str | None
    ) -> tuple[TileModel, Findings]:
        targets = [calibrated(self.target, fold.validation) for fold in folds]
        # Validation is pooled for the saved model alone: one fold's is another fold's test.
        target = calibrated(self.target, [case for fold in folds for case in fold.validation])
        held_out = held_out_of(self.target, folds, self.unit, self.is_search)
        findings = describe_test(target, held_out, recipe.report_by, self._curves(recipe, folds))
        records = [self._record(number, fold) for number, fold in enumerate(folds)]
        findings.metrics |= records[0] if len(folds) == 1 else {"folds": records}
        findings.note_leaks(self.examples.leaked)
        files = {one.tile.name: one.tile.file for one in self.examples.all}
        shown = (case.name for case in held_out.cases if not files[case.name].member)
        findings.view["files"] = {name: files[name].path for name in shown}

        networks, augment = self._networks(recipe, folds), recipe.augment
        first, is_several = networks[0], len(folds) > 1
        config = TileConfig(
            backbone=recipe.plugin("encoder"),
            record=first.record(),
            tile_size=self.reader(first).side,
            mpp=recipe.tiling.mpp,
            target=target,
            unit=self.unit,
            carries_encoder=first.can_save_encoder,
            member_records=tuple(one.record() for one in networks) if is_several else (),
            member_targets=tuple(targets) if is_several else (),
            card=tile_card(
                recipe, target, findings, augment.suited(self.examples.is_stained), records
            ),
        )
        model = TileModel(config, nn.ModuleList(networks) if is_several else first, device=device)
        known, reader = sample_cases(self._learned_from()), self.reader(first)
        encode = reader.features if folds[0].is_tuned else reader.frozen_features
        features = encode(first, known, Workers())
        model.learn_familiarity(features, [one.tile.patient for one in known])
        return model, findings

    def figure_titles(self, recipe: TileRecipe) -> dict[str, str]:
        return foreseen_titles(self.target, [one.truth for one in self.examples.all[:_FORESEEN]])

    def score_parent(
        self, recipe: TileRecipe, findings: Findings, out: Path, device: str | None
    ) -> Findings:
        assert findings.held_out
        if not isinstance(parent := load_parent(str(recipe.start_from)), TileModel):
            raise OtherTargetError("It is no classifier, and only lends its encoder")
        networks = copy.deepcopy(nn.ModuleList(parent.networks))
        model = TileModel(parent.config, networks, device=device)
        tiles = {one.tile.name: one.tile for one in self.examples.all}
        return answered_by_parent(
            findings.held_out,
            model.config.target,
            {name: tile.values for name, tile in tiles.items()},
            lambda names: model.estimates([tiles[name].file for name in names]),
        )

    def _learned_from(self) -> list[Example]:
        """The first member's examples, by whose features unfamiliar input is judged."""
        return [one for role in _LEARNED_FROM for one in self.examples.with_role(0, role)]

    def _networks(self, recipe: TileRecipe, folds: Sequence[TrainedNetwork]) -> list[TileNetwork]:
        """Each fold's network. Those whose encoder stayed frozen share it."""
        frozen, networks = self.network(recipe), []
        for fold in folds:
            if fold.is_tuned:
                networks.append(copy.deepcopy(frozen))
                networks[-1].load_state_dict(fold.weights)
            else:
                with seeded(recipe.seed):
                    networks.append(TileNetwork(frozen.encoder, self.target.num_outputs))
                networks[-1].head.load_state_dict(fold.weights)
        return networks

    def _record(self, number: int, fold: TrainedNetwork) -> dict[str, Any]:
        """What metrics.json says of one fold's training."""
        counts = {role: len(self.examples.with_role(number, role)) for role in ROLES}
        return {
            f"{self.unit}s": counts | {"train": len(self.examples.learned_with(number, "train"))},
            "fine_tuned": fold.is_tuned,
            "best_epoch": fold.best_epoch,
            "history": fold.epochs,
        }

    def _curves(self, recipe: TileRecipe, folds: Sequence[TrainedNetwork]) -> Plot:
        caption = "Training tiles are augmented and may be mined, so their loss can be the higher."
        if recipe.fits_head_first:
            caption = "Epoch 1 fits the head alone. Later ones fine-tune, on augmented pictures."
        kept = [fold.best_epoch for fold in folds]
        return Plot("learning", learning_plot([fold.epochs for fold in folds], kept), caption)

    def _check_network(self, recipe: TileRecipe) -> None:
        """A bad choice must show now, and not claim the run's folder."""
        network, name = self.network(recipe).eval(), recipe.encoder.name
        if not (network.can_save_encoder or recipe.freeze):
            if not recipe.images:
                raise ZooError(
                    f"The encoder {name} cannot be saved, so it cannot be trained. Use timm:NAME, "
                    "or fit only a head with --freeze."
                )
            log.info("The encoder %s cannot be saved, so only a head is fitted.", name)
        side, resize = self.reader(network).side, network.encoder.record.resize
        if recipe.images and resize and side > resize:
            raise ZooError(
                f"The encoder {name} would shrink images of {side} pixels to {resize}. In place "
                f"of --tile-size, give --set encoder.resize={side}."
            )
        try:
            network.features(np.zeros((1, side, side, 3), np.uint8))
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ZooError(
                f"The encoder {name} cannot take {self.unit}s of {side} pixels: "
                f"{first_line(error)}. Change its resize option."
            ) from error

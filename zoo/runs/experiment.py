"""The part of a run that a family writes: its data, its task and its measurements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import torch

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError
from zoo.core.folders.fingerprints import case_fingerprint
from zoo.core.results import Rows
from zoo.engine.loop import Trainer
from zoo.engine.task import Task
from zoo.engine.workers import Workers
from zoo.runs.results import Findings
from zoo.store.model import Model

Seeds = Sequence[Sequence[Any]]  # for each seed, what `train_fold` returned for each fold


class Experiment(ABC):
    """A run's data, read, checked and split. It is sent to workers, so it must be picklable.

    Attributes:
        fingerprint: A hash of the data and their split. A run resumes only on the same one.
        splits: The contents of splits.csv. The columns `case_id` and `role`, and `slide_id` or
            `image`, let zoo leave training patients out of evaluations, and keep ids off the Hub.
        failed: The inputs that could not be read, and were left out.
        empty: Those that were read, and left out since they hold nothing, such as no tissue.
        folds: How many models a recipe trains.
        digests: For each part of the data, such as "label", a short hash of it for each example.
            A refusal to resume then names the examples that changed.
        averages_seeds: Whether the model can average the networks of several seeds, by
            `finish_average`. Otherwise the seed that is best on validation is saved.
    """

    fingerprint: str
    splits: Rows
    failed: Sequence[str] = ()
    empty: Sequence[str] = ()
    folds: int = 1
    digests: Mapping[str, Mapping[str, str]] = {}
    averages_seeds: ClassVar[bool] = False

    @abstractmethod
    def __init__(self, recipes: Sequence[Any], out: Path, compute: Compute, is_search: bool):
        """Read and check the data, so that every mistake shows before training starts.

        Args:
            recipes: All that may be trained. They agree on the examples and their split.
            out: The run's folder, in which prepared data may be kept.
            compute: Where to do heavy preparation.
            is_search: Whether the recipes are a search's, whose folds must share one test set.
        """

    @abstractmethod
    def without_test(self) -> Self:
        """A copy that holds no test example, for the trials of a search."""

    @abstractmethod
    def task(self, recipe: Any, fold: int, workers: Workers) -> Task:
        """A new network for `recipe`, with the examples of `fold`, for one of these `workers`.

        Seed its first weights from `recipe.seed`, which differs for each of a run's seeds. The
        split must not follow it: draw that in `__init__`.
        """

    @abstractmethod
    def finish(
        self, recipe: Any, folds: Sequence[Any], out: Path, device: str | None
    ) -> tuple[Model, Findings]:
        """Make the model from what `train_fold` returned for each fold, and test it."""

    def finish_average(
        self, recipe: Any, seeds: Seeds, out: Path, device: str | None
    ) -> tuple[Model, Findings]:
        """As `finish`, for the model that averages several `seeds`, if it `averages_seeds`."""
        raise NotImplementedError

    def average(self, trials: Sequence[tuple[Any, Sequence[Any]]]) -> Sequence[Any]:
        """The folds of a model that averages several `trials`, if the recipe `can_average`.

        Args:
            trials: Each one's recipe and what `train_fold` returned for its folds, the best first.
                They agree on the recipe's `data_keys`.

        Returns:
            Folds for `finish` to take with the first recipe. The `best` of each holds the
            validation figures of the average.
        """
        raise NotImplementedError

    def score(self, recipe: Any, folds: Sequence[Any], out: Path, device: str | None) -> Findings:
        """Test one seed's `folds`, for a benchmark, which needs no model and no report.

        Only `rows`, `cautions`, and `held_out` or `resample`, are read. By default they are those
        of `finish`.
        """
        return self.finish(recipe, folds, out, device)[1]

    def figure_titles(self, recipe: Any) -> Mapping[str, str] | None:
        """By name, the title of each figure that `score` may give. None if only a test can tell.

        A benchmark then refuses any other name before it trains.
        """
        return None

    def prepare(self, recipe: Any, compute: Compute) -> None:  # noqa: B027 (most need nothing)
        """Prepare the data for a `recipe.without_parent()`, which `__init__` was not given."""

    def score_parent(
        self, recipe: Any, findings: Findings, out: Path, device: str | None
    ) -> Findings:
        """Test the model that `recipe` starts from, on the cases of the run's own `findings`.

        Only `rows` and `resample` are read. A `ZooError` says why that model cannot answer.
        """
        raise ZooError("This family does not test the model that it starts from.")

    def with_share(self, share: float, seed: int) -> Self:
        """A copy that trains on `patients_in_share`, and has the same validation and test."""
        raise ZooError("This family cannot train on a share of its patients. Leave out fractions.")

    def files(self) -> Iterable[Path]:
        """The files that every node of a cluster must be able to read."""
        return ()

    def input_fingerprints(self) -> Mapping[str, Sequence[str]]:
        """The fingerprints of each example's files, by its name in splits.csv.

        With them, a renamed copy of a training file is known, and so is a cohort whose ids merely
        coincide with the run's. Without them, ids alone decide.
        """
        return {}

    @cached_property
    def input_record(self) -> Mapping[str, Sequence[str]]:
        """The `input_fingerprints`, read only once for all the folders of a comparison."""
        return self.input_fingerprints()

    def row_fingerprints(self, recipe: Any) -> Mapping[str, str]:
        """The `input_fingerprint` of each row of predictions.csv, by its id, for this `recipe`.

        It should be what `zoo predict` gives that case. By default it covers the example's files.
        """
        return {name: case_fingerprint(own) for name, own in self.input_record.items() if own}

    def checkpoint_name(self, fold: int) -> str:
        """The subfolder for this fold's checkpoints and logs."""
        return f"fold-{fold}"

    def checkpoint_part(self, recipe: Any, fold: int, variant: str = "") -> str:
        """The `checkpoint_name`, with the `variant` of `trainer` and the recipe's seed."""
        part = self.checkpoint_name(fold) + variant
        if recipe.repeat:
            return f"{part}-seed-{recipe.repeat}" if part else f"seed-{recipe.repeat}"
        return part

    def repeatable(self, recipe: Any) -> dict[str, Any]:
        """The values of best.yaml, with which `zoo train` repeats the winning `recipe`."""
        return recipe.resolved_on("splits.csv")

    def trainer(
        self,
        recipe: Any,
        fold: int,
        folder: Path,
        device: torch.device,
        workers: Workers,
        variant: str = "",
    ) -> Trainer:
        """The trainer of one fold, which keeps its checkpoints in `folder`.

        `variant` is added to their name, for a fold that trains more than one network.
        """
        return Trainer(
            self.task(recipe, fold, workers),
            recipe.train,
            folder=folder,
            part=self.checkpoint_part(recipe, fold, variant),
            device=device,
            seed=recipe.seed + fold,
            workers=workers,
            monitor=recipe.make_monitor(),
        )

    def train_fold(
        self, recipe: Any, fold: int, folder: Path, device: torch.device, workers: Workers
    ) -> Any:
        """Train on a worker. The result's `best` holds the kept epoch's validation figures.

        The default returns the trainer's history, which also has `best_weights`, `best_epoch` and
        the figures of all `epochs`.
        """
        return self.trainer(recipe, fold, folder, device, workers).fit()

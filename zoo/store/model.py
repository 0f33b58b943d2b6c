"""What the models of every family have in common."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic_core import to_json
from torch import nn

from zoo.contracts.encoder import weights_hash
from zoo.contracts.probe import check_probe, take_probe
from zoo.contracts.weights.local_weights import require_place
from zoo.core.device import pick_device, place
from zoo.core.errors import ZooError
from zoo.core.files import PathLike, read_json
from zoo.core.folders.places import remember
from zoo.core.progress import log
from zoo.core.settings.schema import Schema
from zoo.core.tables.table import ResultTable
from zoo.migrations.models import MODEL
from zoo.store.card import Card, render_card
from zoo.store.familiarity import (
    FILE as FAMILIARITY,
    Familiarity,
    FamiliarityRecord,
    familiarity_facts,
)
from zoo.store.familiarity_fitting import fit_familiarity
from zoo.store.folder import CONFIG, DATA_NOTE, WEIGHTS, read_config, read_weights, write_model
from zoo.store.local_weights import restore_paths, withhold_paths
from zoo.store.publication import Publication
from zoo.store.publishing import publish

_CHANGED = (
    "Its weights were changed after it was measured, so its results were removed. Its training, "
    "calibration and check of the input are those of the earlier weights."
)


class ModelConfig(Schema):
    """A model's `config.json`. A family subclasses it, and adds what rebuilds its network."""

    format_version: int = MODEL.version
    family: str = ""
    card: Card
    probe: list[float] | None = None  # the answer to a made-up input, written when it is saved
    familiarity: FamiliarityRecord | None = None  # the check of its input, if it has one

    def fetched(self) -> list[Schema]:
        """The records of the pretrained parts that are fetched, and not stored with the model."""
        return []


class Model(ABC):
    """Everything between a raw input and the answer. Get one from `zoo.load` or `zoo.train`.

    A family's subclass sets `config_class`, and writes `build` and `predict`.

    `zoo.load` cannot know the family before it runs. To have a type checker know a family's own
    methods and answers, narrow the type with `isinstance`.

    Args:
        config: What the model is, and its card.
        module: The trained weights that the model's folder stores.
        device: Where it computes. By default CUDA, then MPS, then the CPU.
        folder: Where it was loaded from, or trained into.
    """

    config_class: ClassVar[type[ModelConfig]] = ModelConfig
    run_folds: tuple[int, ...] = ()  # for a part of a model: which of its run's folds it holds
    is_part = False  # whether it is a copy that serves within another model, as its encoder

    def __init__(
        self,
        config: Any,
        module: nn.Module,
        *,
        device: str | torch.device | None = None,
        folder: Path | None = None,
    ) -> None:
        self.config = config
        self.folder = folder.resolve() if folder else None
        self.device = pick_device(device)
        self.module = place(module.eval(), self.device)
        self.familiarity: Familiarity | None = None
        if folder and config.familiarity:
            self.familiarity = Familiarity.read(config.familiarity, folder / FAMILIARITY)
        # The card's results, and the hashes of the weights that they were measured with.
        self._measured_results: list[ResultTable] = []
        self._measured_hashes: set[str] = set()
        if folder:
            self._note_weights()

    @classmethod
    @abstractmethod
    def build(cls, config: Any) -> nn.Module:
        """The untrained module that `config` describes."""

    @abstractmethod
    def predict(self, inputs: Any, /, *arguments: Any, **options: Any) -> Any:
        """The answer for `inputs`: one file, a list of them or a folder."""

    @classmethod
    def from_folder(
        cls, folder: Path, *, local_weights: PathLike | None = None, **options: Any
    ) -> Self:
        """Load the model in `folder`.

        Args:
            folder: The model's folder.
            local_weights: Where the local weights are, of which its config has only the hash. By
                default, where they were when the model was saved on this machine or in its run.
            options: For the constructor, such as `device`.
        """
        given = Path(local_weights).absolute() if local_weights else None
        values = restore_paths(read_config(folder), folder.resolve().parent, given)
        config = cls.config_class.parse(values, folder / CONFIG)
        try:
            with torch.random.fork_rng(devices=[]):  # loading must not move the caller's generator
                module = cls.build(config)
        except (OSError, ValueError, RuntimeError):
            require_place(json.dumps(values))  # missing weights are the likely cause
            raise
        try:
            module.load_state_dict(read_weights(folder))
        except RuntimeError as error:
            raise ZooError(
                f"{folder / WEIGHTS} does not fit its config. Install the versions of the plugins "
                f"that {CONFIG} names, or copy the folder again."
            ) from error
        check_probe(module, config.probe, folder, "train again")
        return cls(config, module, folder=folder, **options)

    def as_module(self) -> nn.Module:
        """The model's own answer as a torch module, which lets gradients through.

        It includes the members' average and the calibration, and withholds no unfamiliar case. It
        shares the model's weights and their mode, so after training it call its `eval()`. Each
        family's method says what the module takes and gives.
        """
        raise ZooError(f"Models of the family '{self.config.family}' have no `as_module`.")

    def learn_familiarity(
        self,
        cases: Any,
        patients: Sequence[str],
        *,
        read: Callable[[Any], Any] = np.asarray,
        pooled: bool = False,
    ) -> None:
        """Give the model a check of its input, which is saved with it. A run calls this once.

        The check withholds about 2% of new patients' cases. With one case, none can be learned.

        Args:
            cases: A sequence with the features of each training or validation case: a vector
                (D,), or one for each of its tiles, (N, D). At most 1,000 cases are used.
            patients: Each case's patient.
            read: Gives the features of one of `cases`, if those are files. It is called twice
                for each, so that they need not all be in memory.
            pooled: Whether a patient's cases share one answer, which any of them can withhold.
        """
        self.use_familiarity(fit_familiarity(cases, patients, read, pooled))

    def use_familiarity(self, familiarity: Familiarity | None) -> None:
        """Make `familiarity` the model's check of its input, such as another model's check."""
        self.familiarity, record = familiarity, familiarity.record if familiarity else None
        self.config = self.config.model_copy(update={"familiarity": record})

    def judge_familiarity(self, features: Any) -> tuple[bool | None, float | None]:
        """Whether a case is unfamiliar, and its distance. Both are None if there is no check.

        Args:
            features: Those of one case, made as for `learn_familiarity`.
        """
        return self.familiarity.judge(np.asarray(features)) if self.familiarity else (None, None)

    def save(self, folder: PathLike) -> None:
        """Write the model into `folder`, from which `zoo.load` reads it.

        If its weights have changed since it was loaded or trained, its card loses its results.
        """
        if self._measured_hashes and not self._member_hashes() <= self._measured_hashes:
            self._drop_results()
        self._note_weights()
        self.config = self.config.model_copy(update={"probe": take_probe(self.module)})
        config, places = withhold_paths(self.config.model_dump(mode="json"))
        parts = dict(self.subfolders())
        if self.familiarity:
            parts[FAMILIARITY] = self.familiarity.write
        write_model(Path(folder), config, self.stored_weights(), self.as_stored().readme(), parts)
        run = Path(folder).resolve().parent
        remember(places, run if (run / DATA_NOTE).exists() else None)

    def _member_hashes(self) -> set[str]:
        """One for each member, so that a model with only some of them counts as unchanged."""
        members = self.module if isinstance(self.module, nn.ModuleList) else [self.module]
        return set(map(weights_hash, members))

    def _note_weights(self) -> None:
        """Take the card's results to be those of the weights as they now are."""
        self._measured_results = list(self.config.card.results)
        self._measured_hashes = self._member_hashes()

    def _drop_results(self) -> None:
        card = self.config.card
        kept = [table for table in card.results if table not in self._measured_results]
        if kept and kept == card.results:  # the new weights have been given results of their own
            return
        if not self.is_part:  # to train a part further leaves the model of that name as it was
            log.warning("%s: %s", card.name, _CHANGED)
        limits = list(dict.fromkeys([_CHANGED, *card.limits]))
        card = card.model_copy(update={"results": kept, "limits": limits})
        self.config = self.config.model_copy(update={"card": card})

    def as_stored(self) -> Self:
        """The model as its folder describes it, with hashes in place of local weights' paths."""
        values = self.config.model_dump(mode="json")
        if (withheld := withhold_paths(values)[0]) == values:
            return self
        stored = copy.copy(self)
        stored.config = self.config.parse(withheld, "The model")
        return stored

    def fingerprint(self) -> str:
        """Text that is equal for two copies of a model, wherever they lie.

        It changes with whatever bears on the answers. Runs and results store its digest, so an
        unchanged model's is made from its file, which a later release's migrations leave as it is.
        """
        settings = _bearing_on_answers(self.as_stored().config.model_dump(mode="json"))
        if self.folder:
            with suppress(ZooError):  # the folder may have gone since the model was loaded
                in_folder = self.config.parse(read_config(self.folder), self.folder / CONFIG)
                if _bearing_on_answers(in_folder.model_dump(mode="json")) == settings:
                    settings = _bearing_on_answers(read_json(self.folder / CONFIG))
        return f"{to_json(settings).decode()} {weights_hash(self.module)}"

    def stored_weights(self) -> dict[str, torch.Tensor]:
        """The contents of `model.safetensors`."""
        return self.module.state_dict()

    def subfolders(self) -> Mapping[str, Callable[[Path], None]]:
        """Further files and folders of the model by name, each with the function that writes it."""
        return {}

    def readme(self, name: str | None = None) -> str:
        """The model's card in Markdown, whose example loads `name`, or else its own name."""
        return render_card(self.config.card, familiarity_facts(self.config.familiarity), name)

    def describe(self) -> str:
        """A phrase that says what the model is, to follow "The folder holds"."""
        return f"the model {self.config.card.name}"

    def pull(self) -> None:  # noqa: B027 (a model may have nothing to fetch)
        """Fetch the pretrained parts now, which would otherwise be fetched on first use."""

    def push_to_hub(
        self, repo: str, *, public: bool = False, license: str | None = None, dry_run: bool = False
    ) -> Publication:
        """Upload the model to the Hugging Face Hub, in one commit.

        Args:
            repo: Where on the Hub, as `org/name`.
            public: Let anyone see it.
            license: The weights' terms, such as "cc-by-4.0". By default, the card's.
            dry_run: Send nothing, and need no login. The result shows what would be sent.
        """
        return publish(self, repo, public, license, dry_run)


def _bearing_on_answers(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in ("card", "probe")}

"""Answering batches of questions, as the work of a `Compute`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from zoo.cluster.work import Work
from zoo.core.ahead import ahead
from zoo.core.device import claim_device
from zoo.core.errors import ZooError
from zoo.core.folders.claims import digest
from zoo.core.progress import quietly
from zoo.inference.cases import CaseOutcome
from zoo.inference.driving.batches import Question, ReadBatch
from zoo.store.model import Model

Batch = Sequence[int]  # the numbers of its questions
Report = list[tuple[str, str]]  # each model's fingerprint, and its device


class Answering(Work[Batch, list[CaseOutcome]]):
    """A worker gets the questions without their models, and loads those on its own device."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._questions = questions
        self._inquiries = list(dict.fromkeys(inquiry for inquiry, _ in questions))
        self._packed: tuple[Path, list[Any], bytes] | None = None

    def __getstate__(self) -> dict[str, Any]:
        from zoo.cluster.pickling import pickle_without  # which imports Ray

        models = [inquiry.answerer.model for inquiry in self._inquiries]
        sources = [inquiry.reload or inquiry.answerer.model for inquiry in self._inquiries]
        rest = pickle_without((self._questions, self._inquiries), models)
        return {"_packed": (Path.cwd(), sources, rest)}

    def start(self, device: str | None, threads: int | None) -> Report | None:
        report = None
        if self._packed:
            claim_device(device, threads)
            report = self._unpack(*self._packed, device)
        for inquiry in self._inquiries:
            inquiry.answerer.load([case for asked, case in self._questions if asked is inquiry])
        return report

    def _unpack(self, folder: Path, sources: list[Any], rest: bytes, device: str | None) -> Report:
        from zoo.cluster.pickling import unpickle_with

        # Ids and messages have the paths as the user gave them. If those are all absolute, the
        # node need not have the folder.
        with suppress(OSError):
            os.chdir(folder)
        with quietly():  # the driver has given each model's caveat
            models = [one if isinstance(one, Model) else one(device) for one in sources]
        self._questions, self._inquiries = unpickle_with(rest, models)
        return [(digest(model.fingerprint()), str(model.device)) for model in models]

    def check(self, report: Report | None) -> None:
        if report is None:
            return
        for inquiry, (fingerprint, device) in zip(self._inquiries, report, strict=True):
            model, inquiry.device = inquiry.answerer.model, device
            # A model that was made from prompts differs in its last digits from device to device.
            if model.folder and fingerprint != digest(model.fingerprint()):
                raise ZooError(
                    f"A worker has another {model.config.card.name} than this machine. Run "
                    "`zoo pull` on each node, and do not change the model during the call."
                )

    def run(self, item: Batch) -> list[CaseOutcome]:
        return self._read(item).outcomes()

    def run_in_order(self, items: Sequence[Batch]) -> Iterator[list[CaseOutcome]]:
        """A thread reads the next batch while this one is answered."""
        with closing(ahead(self._read, items)) as batches:
            for batch in batches:
                yield batch.outcomes()

    def lost(self, item: Batch, error: ZooError) -> list[CaseOutcome]:
        return [CaseOutcome(self._questions[at][1], "failed", message=str(error)) for at in item]

    def _read(self, item: Batch) -> ReadBatch:
        return ReadBatch([self._questions[at] for at in item])

"""What a family writes so that its models answer for files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo.core.folders.fingerprints import file_fingerprint
from zoo.core.sharing import Shared
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase


class Answerer(ABC):
    """Lists a family's cases, and answers for each. zoo does the rest of `predict` and `embed`.

    zoo chooses the members, withholds unfamiliar cases, carries on after a failure, and keeps the
    table. A subclass writes `cases` and `answer`. The keywords of its constructor are the options
    that `zoo.predict` takes for it, and any other is refused.

    A Ray worker gets a pickled copy after `begin`, with the model loaded again on its own device.
    So reach every network through `model`, and keep no other tensor on a device.

    Args:
        model: The loaded model.

    Attributes:
        key: The table's column of ids: "image", "slide_id" or "case_id".
        unit: What messages call a case.
        members: How many members the model has. After a cross-validation, one for each fold.
        batch_size: How many cases `answer_batch` gets at once.
        is_slow: Whether a case takes so long that each gets a line in the log.
        names_patients: Whether it takes `groups` and `case_column` itself, as it must if it pools
            a patient's files. Otherwise zoo gives a patient to each case that has none.
        has_embeddings: Whether each answer has an `embedding`, which `zoo embed` needs.
        space: Equal for two models whose embeddings are. If it is set, `zoo predict` keeps them.
        ranked_by: A column by which the table is sorted, the highest first.
        detail_tables: The columns of each further table by its file's name, such as regions.csv.
            The first column holds the id of a case, or of one of a patient's slides.
        input_tables: Those of the `detail_tables` that describe the input, and state no finding.
            An unfamiliar case keeps its rows of them.
        per_case_options: The options whose effect on a case its `circumstances` give. A change in
            any other has every case answered again.
    """

    key: str = "image"
    unit: str = "image"
    members: int = 1
    batch_size: int = 1
    is_slow: bool = False
    names_patients: bool = False
    has_embeddings: bool = False
    space: str = ""
    ranked_by: str | None = None
    detail_tables: Mapping[str, Sequence[str]] = {}
    input_tables: Sequence[str] = ()
    per_case_options: Sequence[str] = ()

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def cases(self, inputs: Any) -> list[InputCase]:
        """List the cases, each with an id of its own. Nothing may be written yet.

        Args:
            inputs: A list of the user's files and folders, or their DataFrame.
        """

    def read(self, case: InputCase) -> Any:
        """Do the work that needs no network. A thread does it while an earlier case is answered.

        Args:
            case: One of `cases`.

        Returns:
            The `data` that `answer` gets. By default, None.
        """
        return None

    def read_shared(self, case: InputCase, shared: Shared) -> Any:
        """As `read`, for a family whose models can share a reading of one input.

        Args:
            case: One of `cases`.
            shared: `shared.once(key, make)` calls `make` for the first model alone. What is given
                to `shared.enter_context` is closed when all have answered.
        """
        return self.read(case)

    def share_with(self, earlier: Sequence["Answerer"]) -> None:  # noqa: B027 (it is optional)
        """Arrange to use parts of the `earlier` models of one call, such as an equal encoder."""

    @abstractmethod
    def answer(self, case: InputCase, data: Any, folds: Sequence[int]) -> CaseAnswer:
        """Give the whole answer, even if the case is unfamiliar. A `ZooError` fails this case only.

        Args:
            case: One of `cases`.
            data: What `read` returned for it.
            folds: The members that are to answer, counted from 0.
        """

    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[Any], folds: Sequence[int]
    ) -> list[CaseAnswer]:
        """Answer for several cases at once. If this fails, each is given to `answer`.

        Args:
            cases: At most `batch_size` of them.
            data: What `read` returned for each.
            folds: As in `answer`.
        """
        return [self.answer(case, own, folds) for case, own in zip(cases, data, strict=True)]

    def fingerprints(self, case: InputCase) -> list[str]:
        """A short hash of the content of each of the files of `case`."""
        return [file_fingerprint(file) for file in case.files]

    def origins(self, case: InputCase) -> list[str]:
        """Hashes of what the files of `case` were made from, if a run records those too."""
        return []

    def other_inputs(self, case: InputCase) -> list[str]:
        """What else of `case` decides its answer, such as its covariates. By default, nothing.

        It goes into the row's `input_fingerprint`, so that a change in it is noticed.
        """
        return []

    def circumstances(self, case: InputCase) -> list[str]:
        """What decides the answer or pictures of `case`, and is neither an input nor an option.

        A second call answers the case again if this has changed. By default, there is nothing.
        """
        return []

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:  # noqa: B027 (it is optional)
        """Get ready to answer for `cases` and to `save` into `out`, or refuse the whole call."""

    def load(self, cases: Sequence[InputCase]) -> None:  # noqa: B027 (it is optional)
        """Load what `cases` will need, in each process that answers. An error ends the call."""

    def save(self, outcome: CaseOutcome, out: Path) -> Path | None:
        """Write a case's pictures, and return the main one. By default there are none.

        Args:
            outcome: The case and its answer. If its status is "unfamiliar", write nothing that
                states a finding, such as a mask.
            out: The results folder.
        """
        return None

    def saved_files(self, name: str, out: Path) -> Iterable[Path]:
        """Every file that `save` may write for one id. zoo takes them away with their answer.

        Args:
            name: The id of a case, or of one of a patient's slides.
            out: The results folder.
        """
        return ()

    def view(self, outcomes: Sequence[CaseOutcome], out: Path) -> dict[str, Any]:
        """Fields of view.json, by which `zoo view` finds the inputs of these `outcomes`."""
        return {"files": {outcome.case.id: outcome.case.files[0] for outcome in outcomes}}

    def shown(self, row: dict[str, Any], columns: Sequence[str]) -> dict[str, Any]:
        """The cells of the printed table for a `row`, whose answer is under these `columns`."""
        return {name: row.get(name) for name in columns}

    def compare(self, outcomes: Sequence[CaseOutcome]) -> list[str]:
        """Sentences on how the inputs of these `outcomes` differ from the training data."""
        return []

    def describe(self) -> str:
        """What a reader must know of the printed table."""
        return ""


class BatchAnswerer(Answerer):
    """An answerer whose network takes many cases at once. A subclass writes `answer_batch`."""

    @abstractmethod
    def answer_batch(
        self, cases: Sequence[InputCase], data: Sequence[Any], folds: Sequence[int]
    ) -> list[CaseAnswer]: ...

    def answer(self, case: InputCase, data: Any, folds: Sequence[int]) -> CaseAnswer:
        return self.answer_batch([case], [data], folds)[0]

"""`zoo embed`, for a model of any family."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.cluster.compute import Compute
from zoo.core.errors import ZooError, listing
from zoo.core.folders.output import merging
from zoo.core.folders.view_record import PROVENANCE, ViewRecord
from zoo.core.results import Embeddings, Rows, columns_of
from zoo.core.tables.table import write_table
from zoo.inference.answerer import Answerer
from zoo.inference.answers_table import shared_cells
from zoo.inference.cases import CaseOutcome, InputCase
from zoo.inference.driving.call import Call, gather_outcomes
from zoo.inference.driving.inquiry import Inquiry
from zoo.inference.members import FoldChoice, TrainingPatients
from zoo.inference.provenance import Provenance
from zoo.inference.stored_vectors import VECTOR_IDS, VECTORS, StoredVectors
from zoo.render.page import write_page
from zoo.runs.report.embedding_map import embedding_maps

EMBEDDING_FILES = ("embeddings.csv", VECTORS, VECTOR_IDS, "report.html", PROVENANCE)
_ABOUT_AN_ANSWER = ("status", "message", "answered_by_folds")  # shared columns that a vector lacks


def embed_cases(
    embedder: Answerer,
    cases: Sequence[InputCase],
    call: Call,
    fold: FoldChoice | None,
    compute: Compute,
    shard: str | None = None,
) -> Embeddings:
    """Write a vector for each case that can be read, with a table and a map of them.

    Args:
        embedder: That of the model's family. The `cells` of its cases colour the map.
        cases: Those that it listed.
        call: Where the results go.
        fold: The member that embeds, by default the first.
        compute: Where the work runs.
        shard: As in `zoo.embed`.
    """
    if isinstance(member := fold or 0, str):
        raise ZooError("Each member has a space of its own, so give --fold one member's number.")
    training = TrainingPatients.of(embedder.model)
    training.check_fold(member, embedder.members)
    embedder.begin(cases, call.out)
    inquiry = Inquiry(
        embedder, lambda case, identity: training.choose(identity, member), reload=call.reload
    )
    outcomes, awaited = gather_outcomes(inquiry, cases, call, compute, shard)
    by_id = {
        outcome.case.id: outcome.answer.embedding
        for outcome in outcomes
        if outcome.answer and outcome.answer.embedding is not None
    }
    done = [outcome for outcome in outcomes if outcome.case.id in by_id]
    failed = [outcome for outcome in outcomes if outcome.case.id not in by_id]
    if not (done or awaited):
        raise ZooError(f"Nothing could be embedded. {listing((one.message for one in failed), 1)}")
    vectors = np.array(list(by_id.values()) or np.zeros((0, 0)), np.float32)
    out, provenance, card = call.out, call.provenance_of(inquiry), embedder.model.config.card
    table, title = _table(embedder.key, done, vectors, provenance), f"Embeddings by {card.name}"
    result = Embeddings(out, vectors, [one.case.id for one in failed], rows=table, awaited=awaited)
    if awaited:
        return result
    about = f"{len(done):,} {embedder.unit}s"
    if embedder.members > 1:
        about += f", by the model of fold {member}"
    notes = [card.caveat, f"Each vector has {vectors.shape[1]:,} numbers.", *_notes(done, failed)]
    cells = [outcome.case.cells for outcome in done]
    colours = {name: [own.get(name, "") for own in cells] for name in columns_of(cells)}
    with merging(out):  # two shards may end at the same moment
        write_table(out / "embeddings.csv", *table)
        StoredVectors(by_id, embedder.space).write(out)
        ViewRecord(title=title, caveat=card.caveat, **embedder.view(done, out)).write(out)
        provenance.write(out)
        write_page(out, title, notes, [embedding_maps(vectors, colours, about)])
    return result


def _table(
    key: str, outcomes: Sequence[CaseOutcome], vectors: np.ndarray, provenance: Provenance
) -> Rows:
    described = []
    for outcome in outcomes:
        row: dict[str, Any] = {key: outcome.case.id}
        if outcome.case.patient:
            row["case_id"] = outcome.case.patient
        shared = shared_cells(outcome, provenance)
        kept = [
            name for name in shared if shared[name] is not None and name not in _ABOUT_AN_ANSWER
        ]
        described.append({**row, **outcome.case.cells, **{name: shared[name] for name in kept}})
    names = [f"embedding_{number}" for number in range(vectors.shape[1])]
    rows = [
        row | dict(zip(names, vector, strict=True))
        for row, vector in zip(described, vectors, strict=True)
    ]
    return Rows([*columns_of(described), *names], rows)


def _notes(done: Sequence[CaseOutcome], failed: Sequence[CaseOutcome]) -> list[str]:
    notes = []
    if seen := sum(outcome.members.have_seen for outcome in done):
        notes.append(
            f"The model trained or validated on {seen:,} of these, so their labels lie further "
            "apart than new ones would. The column seen_in_training says which."
        )
    if failed:
        ids = listing(outcome.case.id for outcome in failed)
        notes.append(f"Left out, with no vector ({len(failed)}): {ids}.")
    return notes

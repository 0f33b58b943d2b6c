"""`embeddings.json`, which says whose vectors are in the `embeddings.npy` beside it."""

from pathlib import Path

from zoo.core.folders.output import stored_rows
from zoo.core.folders.view_record import ViewRecord
from zoo.core.settings.recipes import Values
from zoo.migrations.stored_format import StoredFormat


def versioned(stored: Values) -> Values:
    """Version 1 did not state its number, and its earliest folders have no such file at all."""
    return {"format_version": 1} | stored


def _name_the_vectors(record: Values, path: Path) -> None:
    """Version 1 had a vector for each row of the table as it was written, which may be edited.

    The order of `view.json` is that of the inputs, and a ranked table's is in its `similarity`.
    """
    folder = path.parent
    embedded, predicted = (stored_rows(folder / f"{n}.csv") for n in ("embeddings", "predictions"))
    rows, inputs = embedded or predicted, list(ViewRecord.read(folder).files)
    if rows and "similarity" in rows[0]:
        rows, inputs = sorted(rows, key=lambda row: -float(row["similarity"] or "-inf")), []
    listed = [row["image"] if "image" in row else next(iter(row.values())) for row in rows]
    if embedded:  # an image that failed has neither a row nor a vector
        has_vector = set(listed)
        inputs = [name for name in inputs if name in has_vector]
    record["ids"] = inputs if set(listed) <= set(inputs) else listed
    record.setdefault("space", "")


EMBEDDINGS = StoredFormat({1: [_name_the_vectors]})

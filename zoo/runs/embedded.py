"""What a family gives `zoo embed`, and the files that are made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.core.files import atomic_write, write_json
from zoo.core.results import Rows
from zoo.core.tables import write_table
from zoo.core.view_record import ViewRecord
from zoo.render.page import write_page
from zoo.runs.embedding_map import embedding_maps

EMBEDDING_FILES = ("embeddings.csv", "embeddings.npy", "report.html")
SPACE = "embeddings.json"  # says which model made the embeddings beside it
USUAL_COLOURS = ("label", "site")


@dataclass(frozen=True)
class Embedded:
    """One vector for each input that could be read.

    Attributes:
        rows: What names and describes each vector, with its id first.
        vectors: In the same order.
        faults: The message of each input that has no vector, by its id.
        about: What the vectors are of, such as "120 slides".
        colours: The keys of `rows` by which to colour the map.
        space: What identifies the model's embeddings, if they can be searched.
        files: The file of each id, for a search's pictures.
    """

    rows: Sequence[Mapping[str, Any]]
    vectors: Sequence[np.ndarray]
    faults: Mapping[str, str]
    about: str
    colours: Sequence[str] = ()
    space: str = ""
    files: Mapping[str, Path] = field(default_factory=dict)

    def write(self, out: Path, title: str, caveat: str) -> Rows:
        """Write the table, the array and the report into `out`, and return the table."""
        if not self.rows:
            raise ZooError(f"Nothing could be embedded. {listing(self.faults.values(), 1)}")
        vectors = np.stack(self.vectors).astype(np.float32)
        names = [f"embedding_{number}" for number in range(vectors.shape[1])]
        table = Rows(
            [*dict.fromkeys(key for row in self.rows for key in row), *names],
            [
                {**row, **dict(zip(names, vector, strict=True))}
                for row, vector in zip(self.rows, vectors, strict=True)
            ],
        )
        write_table(out / "embeddings.csv", *table)
        with atomic_write(out / "embeddings.npy") as path, path.open("wb") as handle:
            np.save(handle, vectors)
        if self.space:
            write_json(out / SPACE, {"space": self.space})
            ViewRecord(title=title, caveat=caveat, files=self.files).write(out)
        notes = [caveat, f"Each vector has {len(names):,} numbers."]
        if seen := sum(bool(row.get("seen_in_training")) for row in self.rows):
            notes.append(
                f"The model trained or validated on {seen:,} of these, so their labels lie further "
                "apart than new ones would. The column seen_in_training says which."
            )
        if self.faults:
            notes.append(f"Left out, with no vector ({len(self.faults)}): {listing(self.faults)}.")
        colours = {name: [row.get(name, "") for row in self.rows] for name in self.colours}
        write_page(out, title, notes, [embedding_maps(vectors, colours, self.about)])
        return table

"""How far the vessel model's errors move each measure, beside the second observer's."""

from pathlib import Path

import zoo
from scripts.chasedb1.photographs import Collection
from zoo.core.tables.table import ResultTable
from zoo.masks.measuring.agreement import METHOD, agreement_table


def measures_table(model: zoo.Model, collection: Collection, work: Path) -> ResultTable:
    """The agreement with the first observer on a `collection` that was traced twice."""
    folder = work / "agreement" / collection.title
    for name, observer in zip(("references", "second observer"), collection.observers, strict=True):
        collection.copy_tracings(observer, folder / name)
    answers = collection.answers(model, work)
    scored = zoo.score_files(
        [answers, folder / "second observer"],
        folder / "references",
        metrics="agreement",
        groups=collection.groups,
        out=folder / "scores",
    )
    found = scored.metrics["agreement"]
    methods = {"model": found[answers.name], "second observer": found["second observer"]}
    method = (
        "The measures of `zoo measure`, in pixels and over the whole frame, against those of the "
        f"first observer's tracings. {METHOD} The 95% intervals are from resampling patients."
    )
    title = f"Agreement in the measures, on {collection.title}"
    return agreement_table(methods, "patients").model_copy(
        update={"title": title, "method": method}
    )

"""`zoo label`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import zoo
from zoo.cli.options import AsJson
from zoo.cli.output import print_json, print_table


def label(
    reports: Annotated[Path, Argument(help="A table, or a folder of .txt or OpenI .xml files.")],
    out: Annotated[Path, Option(help="The file to write: .csv, .tsv or .xlsx.")],
    text: Annotated[
        str, Option(metavar="COLUMN,...", help="Default: findings and impression, or report.")
    ] = "",
    by: Annotated[Literal["report", "sentence"], Option(help="What gets a row.")] = "report",
    vocabulary: Annotated[
        Path | None, Option(help="A YAML file of findings. Default: CheXpert's 14.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find findings in reports: 1 present, 0 denied, -1 uncertain, blank if unmentioned."""
    from zoo.labeler.vocabulary import read_vocabulary

    rows = zoo.label(reports, out=out, text=text, by=by, vocabulary=vocabulary)
    values = {"present": 1, "uncertain": -1, "absent": 0, "unmentioned": None}
    table = {}
    for name in read_vocabulary(vocabulary).names:
        counts = Counter(row[name] for row in rows)
        table[name] = {word: counts[value] for word, value in values.items()}
    if as_json:
        print_json({"path": out, "rows": len(rows), "findings": table})
        return
    columns = ["Finding", *map(str.capitalize, values)]
    print_table(columns, ([name, *counted.values()] for name, counted in table.items()))
    print(f"\n{out} has the {len(rows):,} rows.")

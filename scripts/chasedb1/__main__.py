"""Rebuild `unet-chasedb1`: `python -m scripts.chasedb1 RETINA --work FOLDER`.

RETINA holds chase/ with images/, first/ and second/, stare/ with images/, ah/ and vk/, and hrf/
with images/. Only CHASE is trained and chosen on. STARE and HRF are read for the card alone. The
same command resumes. The shipped v2 was made with --keep-network.
"""

import argparse
from pathlib import Path
from typing import Any

import zoo
from benchmarks.datasets.retina import chase, stare
from scripts import shipping
from zoo.cli.output import messages_on_stderr, print_table
from zoo.core.numbers.intervals import format_estimate
from zoo.core.tables.table import ResultTable
from zoo.segmentation.model import SegmentationModel
from zoo.segmentation.training.input_check import learn_input_check

NAME, FIRST_TAG = "unet-chasedb1.v2", "unet-chasedb1.v1"
SUMMARY = "Vessels in photographs of the retina. Trained on CHASE_DB1 alone."
COLUMNS = ("dice", "cldice", "sensitivity", "precision", "roc_auc", "betti0_error", "hd95")
METHOD = (
    "Means over images against the first observer, over the whole frame, with 95% intervals from "
    "resampling patients. The CHASE_DB1 images are the eight of children 11 to 14. STARE's 20 are "
    "from another camera, and half show disease. No choice for this model was made on either."
)
LIMITS = [
    "It expects a colour photograph of the whole retina, with an angle of view of about 30 to 45 "
    "degrees. It withholds the mask of other pictures, but its check is coarse: a poor "
    "photograph of a retina is usually answered.",
    "It learnt from children's eyes. Haemorrhages can pass for vessels, and the finest vessels are "
    "often missed.",
    "It can mark the rim of the field of view, most often beside a camera's orientation notch. "
    "Giving the field of view with --region keeps the mask inside it.",
    "It removes small loose pieces, so a low betti0_error does not mean that no vessel is broken. "
    "It does not tell arteries from veins.",
    "Its check can pass a picture of thin dark lines, such as handwriting, for a retina.",
    "The six networks of the segmentation benchmark were scored on the same test images.",
]
CREDITS = [
    "Fraz et al. An Ensemble Classification-Based Approach Applied to Retinal Blood Vessel "
    "Segmentation. IEEE TBME 2012. CHASE_DB1 is licensed CC BY 4.0.",
    "Hoover et al. Locating Blood Vessels in Retinal Images by Piecewise Threshold Probing of a "
    "Matched Filter Response. IEEE TMI 2000. STARE was used for testing only.",
]
HRF_CREDIT = "Budai et al. 2013. HRF was used for testing the check only."


def results_table(run: zoo.Run, retina: Path, work: Path) -> ResultTable:
    """The model's figures on both collections, beside their second observers'."""
    metrics = [name for name in COLUMNS if name != "roc_auc"]

    def observer(masks: Path, references: Path, pattern: str, groups: str | None) -> Any:
        chosen = work / f"observer-{masks.name}"
        chosen.mkdir(exist_ok=True)
        for file in masks.glob(pattern):
            (chosen / file.name).write_bytes(file.read_bytes())
        out = chosen.with_name(f"{chosen.name}-scores")
        scored = zoo.score_files(chosen, references, metrics=metrics, groups=groups, out=out)
        return scored.metrics["methods"][chosen.name]["means"]

    on_stare = zoo.evaluate(run.model, out=work / "stare", **stare(retina))
    columns = {
        "CHASE_DB1": run.metrics["test"],
        "Its second observer": observer(
            retina / "chase" / "second", chase(retina)["masks"], "Image_1[1-4]*", r"\d+"
        ),
        "STARE": on_stare.metrics["test"],
        "STARE's second observer": observer(
            retina / "stare" / "vk", stare(retina)["masks"], "*", None
        ),
    }
    rows = (
        [name, *(format_estimate(own[name]) if name in own else "" for own in columns.values())]
        for name in COLUMNS
    )
    return ResultTable.of("Results", METHOD, ["Metric", *columns], rows)


def withheld_table(model: SegmentationModel, retina: Path) -> ResultTable:
    """How many photographs that the check did not learn from have their mask withheld."""
    collections = {
        "CHASE_DB1, children 11 to 14": (retina / "chase" / "images").glob("Image_1[1-4]*"),
        "STARE": (retina / "stare" / "images").iterdir(),
        "HRF": (retina / "hrf" / "images").iterdir(),
    }
    rows = []
    for name, files in collections.items():
        verdicts = [bool(model.segment(file).unfamiliar) for file in sorted(files)]
        rows.append([name, len(verdicts), sum(verdicts)])
    method = "The check learnt from changed copies of the photographs of children 1 to 10 alone."
    return ResultTable.of("Retinas withheld", method, ["Collection", "Images", "Withheld"], rows)


def trained(retina: Path, work: Path) -> tuple[SegmentationModel, ResultTable, list[str]]:
    """A newly trained model, with its results and its citations."""
    run = zoo.train("chasedb1", out=work / "run", **chase(retina))
    assert isinstance(run.model, SegmentationModel)
    citations = [*run.model.config.card.citations, *CREDITS]
    return run.model, results_table(run, retina, work), citations


def with_first_network(retina: Path) -> tuple[SegmentationModel, ResultTable, list[str]]:
    """As `trained`, for the first tag's network with the check that its run would now give it."""
    model = zoo.load(FIRST_TAG)
    assert isinstance(model, SegmentationModel)
    children = {file: file.stem[6:8] for file in chase(retina)["images"].glob("Image_*")}
    learn_input_check(model, {file: child for file, child in children.items() if int(child) <= 10})
    return model, model.config.card.results[0], list(model.config.card.citations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("retina", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument(
        "--keep-network", action="store_true", help=f"Learn only the check, for {FIRST_TAG}."
    )
    parser.add_argument("--ship", action="store_true", help="Put the model into the package.")
    options = parser.parse_args()
    with messages_on_stderr():
        if options.keep_network:
            model, results, citations = with_first_network(options.retina)
        else:
            model, results, citations = trained(options.retina, options.work)
        tables = [results, withheld_table(model, options.retina)]
    changes = {"name": NAME, "summary": SUMMARY, "license": "cc-by-4.0", "results": tables}
    changes |= {"limits": LIMITS, "citations": [*citations, HRF_CREDIT]}
    card = model.config.card.model_copy(update=changes)
    model.config = model.config.model_copy(update={"card": card})
    for table in tables:
        print_table(table.columns, table.rows)
    if options.ship:
        shipping.ship(model, SUMMARY)


if __name__ == "__main__":
    main()

"""Rebuild `medclip-chestxray14`: `python -m scripts.chestxray14 DATA --work FOLDER`.

DATA holds nih_images.zip and nih_labels.csv. The settings are in `benchmarks.datasets.chest`.
The model goes to FOLDER/starter. The tag is released, so the package's copy stays as it is.
"""

import argparse
from pathlib import Path

import zoo
from benchmarks.datasets.chest import SETTINGS
from scripts.chestxray14.data import UNSEEN, training_data
from zoo.cli.output import messages_on_stderr

NAME = "medclip-chestxray14.starter"
CARD = {
    "name": NAME,
    "summary": "Classifies and searches frontal chest radiographs by text. It is two projections "
    "over frozen towers that have never been trained on medical data.",
    "caveat": "A starter model that saw very little data. Not the paper's model. Frontal chest "
    "radiographs only. Research use only.",
    "license": "apache-2.0",
}
LIMITS = [
    "It saw a small sample of ChestX-ray14. Expect it to be far weaker than the paper's model.",
    "Its sentences came from templates, and its built-in prompts resemble them. That flatters the "
    "figures, retrieval most of all, and real reports' wording may fare worse.",
    "The labels were mined from reports, and are noisy. Most normal images come from one range of "
    "patient ids, so the model may have learned the source and not the disease.",
    f"It saw no image labelled {', '.join(UNSEEN)}, and has no built-in prompts for those.",
    "It has not been measured at any other hospital, nor on DICOM files. Its images were 256 px.",
]
CREDIT = (
    "Images: Wang et al. ChestX-ray8: Hospital-scale Chest X-ray Database and Benchmarks. CVPR "
    "2017. Provided by the NIH Clinical Center."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    work = options.work
    own = training_data(options.data, work)
    with messages_on_stderr():
        model = zoo.train(out=work / NAME, cache=work / "cache", **SETTINGS | own).model
    card = model.config.card
    changes = {"limits": LIMITS + card.limits[:1], "citations": [*card.citations, CREDIT]}
    model.config = model.config.model_copy(update={"card": card.model_copy(update=CARD | changes)})
    model.save(folder := work / "starter")
    print(f"The model is in {folder}")


if __name__ == "__main__":
    main()

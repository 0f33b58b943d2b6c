"""Saying plainly what the figures do and do not show."""

from collections.abc import Mapping

from scripts.camelyon16.scoring import Answers, Trial, side_by_side
from scripts.camelyon16.slide_files import SIDE
from scripts.camelyon16.slides import LEAST_SCORED_AREA
from zoo.core.tables.table import ResultTable
from zoo.store.card import Card

OWN, BASELINE, EARLIER = "This model", "Local evidence alone", ".simulated"
SUMMARY = "Lymph node metastasis. Measured on small real lesions; not validated on whole slides."
CAVEAT = (
    "It misses many small real lesions, and is not validated on whole slides. Not the paper's "
    "model. Lymph node only. Research use only."
)
TRAINING = (
    "PatchCamelyon's tumour patches overlap, and were joined into continuous pieces of real "
    "metastases. Each slide is made of normal patches, on or off the tile grid. A tumour slide "
    "also has one piece, laid at any pixel, or a tumour outline from CAMELYON16 that is filled "
    "from one piece, so errors cluster. Half of all slides have stray tumour patches as decoys. "
    "Unlike the paper's model, this one pools local evidence: each tile's probability of tumour "
    "times that of its neighbours. That probability is linear in the features, and was fitted on "
    "the encoder's training patches and on drawn fat. The pooling and the aggregator, which learns "
    "a correction to it, were fitted on 56 pieces that the encoder was not fitted to. Another 56 "
    "chose the epoch, the calibration and the weight of that correction, which may be 0. Both "
    "sets, and their normal patches, set the threshold and the limits of the check."
)
_NO_SLIDE_IDS = (
    "The patches carry no slide ids. They appear to follow PatchCamelyon's slide-disjoint splits, "
    "which is unconfirmed."
)
LIMITS = [
    "No whole slide was used in training or measured. wsinfer-mil-metastasis and monai-metastasis "
    "are public models that were trained on CAMELYON16's whole slides, and zoo loads both by name. "
    "`zoo train camelyon16-features` trains the paper's model on those slides' features.",
    "The lesions are real, but the normal tissue is a mosaic of a few hundred patches. A real "
    "slide's false tiles lie together, in a germinal centre, a sinus or a fold, where they look "
    "like a small tumour. Expect more false alarms than the tables show.",
    "A lone tile cannot make a slide positive, so 'normal' does not rule out isolated tumour "
    "cells. The larger a slide, the more evidence a lesion needs.",
    "The probabilities are calibrated on slides of which half hold tumour, most of it small.",
    "A tile unlike any training tile is no evidence, so a tumour of an unusual kind can be missed.",
    "It needs the tiles' coordinates. Without them it takes the tiles to lie in rows, in order.",
    "It knows H&E lymph node sections alone. Its check was set on patches, and its method was "
    "chosen with the only two slides of other tissue that were tried. A real lymph node may be "
    "withheld, and other tissue may pass. Only drawn fat has been tried beside a node.",
    _NO_SLIDE_IDS,
]
CITATIONS = [
    "Veeling et al. Rotation Equivariant CNNs for Digital Pathology. MICCAI 2018. "
    "(PatchCamelyon, CC0)",
    "Ehteshami Bejnordi et al. Diagnostic Assessment of Deep Learning Algorithms for Detection of "
    "Lymph Node Metastases in Women With Breast Cancer. JAMA 2017. (CAMELYON16, CC0)",
]


def trial_tables(role: str, trial: Trial, models: Mapping[str, Answers]) -> list[ResultTable]:
    method = (
        f"{trial.lesions} pieces of real metastases, each with the area of at least "
        f"{LEAST_SCORED_AREA} tiles, laid in ten ways among normal patches, in slides of 400 to "
        "8,000 tiles. Each model has its own threshold. Brackets are 95% intervals from resampling "
        "the pieces. Filled outlines are real tumour outlines, each filled from one piece, in "
        f"slides of 2,000 tiles. {EARLIER} is that tag of transmil-camelyon16."
    )
    figures = {name: trial.figures(answers) for name, answers in models.items()}
    sizes = {name: trial.by_size(answers) for name, answers in models.items()}
    return [
        ResultTable.of(f"Results on real {role} lesions", method, *side_by_side(figures)),
        ResultTable.of(
            "By the size of the slide",
            "The same slides, and larger normal ones. They reuse the same patches, so they rest on "
            "fewer cases than their number suggests.",
            *side_by_side(sizes),
        ),
    ]


def files_table(columns: Mapping[str, Mapping[str, str]]) -> ResultTable:
    method = (
        f"Predictions for JPEG slide files of about {SIDE} by {SIDE} test patches, with one test "
        "piece or none, alone or beside as much fat. The fat is drawn in a way that no fit has "
        "seen. A withheld crop is not called tumour. These are abmil-camelyon16's answers: the "
        "four models have the same check and the same evidence for each tile."
    )
    return ResultTable.of("From slide files", method, *side_by_side(columns))


def slide_card(
    name: str, citation: str, trial: Trial, models: Mapping[str, Answers], files: ResultTable
) -> Card:
    own = trial.figures(models[OWN])
    found, alarms = (float(own[key].split()[0]) for key in ("Real lesions found", "False alarms"))
    gain = f"{trial.gain(models[OWN], models[BASELINE])} to the share that local evidence finds"
    if (models[OWN].called == models[BASELINE].called).all():
        gain = "nothing: the local evidence alone gives every test slide the same label"
    summary = (
        f"Finds {found:.0%} of small real lesions, with {alarms:.1%} false alarms on mosaics of "
        "normal patches. It looks for breast cancer metastasis in an H&E lymph node section. Its "
        f"aggregator adds {gain}."
    )
    return Card(
        name=name,
        summary=summary,
        caveat=CAVEAT,
        license="apache-2.0",
        training=TRAINING,
        results=[*trial_tables("test", trial, models), files],
        limits=LIMITS,
        citations=[citation, *CITATIONS],
    )


def encoder_card(name: str, trained: Card, flips: ResultTable) -> Card:
    """The card that `zoo train` wrote, with what only this script knows."""
    return Card(
        name=name,
        summary="Encodes tiles of H&E lymph node, and says whether the middle of one holds tumour.",
        caveat="Trained on lymph node patches, and on no whole slide. Research use only.",
        license="apache-2.0",
        training=f"{trained.training} The tiles are PatchCamelyon's, cut from CAMELYON16 slides.",
        results=[*trained.results, flips],
        limits=[_NO_SLIDE_IDS],
        citations=CITATIONS,
    )

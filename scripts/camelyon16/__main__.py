"""Rebuild the default slide weights: `python -m scripts.camelyon16 DATA --work FOLDER`.

DATA holds pcam/ (train, train_more, valid, valid_more and test, as zips with normal/ and tumor/)
and camelyon16/lesions.zip (ASAP XML). The same command resumes. Every choice is made on validation
pieces, and the test pieces are read only with --ship.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

import torch

import zoo
from benchmarks.datasets.pcam import PATCH_MPP, PATCH_SIZE
from scripts.camelyon16 import card
from scripts.camelyon16.aggregators import AGGREGATORS, TARGET
from scripts.camelyon16.check import hidden_by_a_runs_check
from scripts.camelyon16.encoder import train_encoder, try_flips
from scripts.camelyon16.fitting import Fitted, Fitter
from scripts.camelyon16.outlines import read_outlines
from scripts.camelyon16.pools import Tissue, cached, make_pool, read_tissue
from scripts.camelyon16.scoring import Answers, Trial, chances
from scripts.camelyon16.slide_files import answer_crops, write_crops
from scripts.camelyon16.slides import mixed_slides
from scripts.shipping import ship
from zoo.cli.output import messages_on_stderr, print_table
from zoo.core.tables.table import ResultTable
from zoo.mil.config import SlideConfig
from zoo.mil.model import SlideModel
from zoo.registry.build import choose
from zoo.slides.encoding.tile_encoder import TileEncoder
from zoo.slides.records import Preprocessing, Tiling
from zoo.store.card import Card
from zoo.store.familiarity import Familiarity

ENCODER, TAG = "resnet18-lymphnode.v1", "lesions"
EARLIER = "transmil-camelyon16.simulated"
ON_FILES = "abmil-camelyon16"  # the quickest of the four, which share all that a file could upset
TILING, CPU = Tiling(mpp=PATCH_MPP, tile_size=PATCH_SIZE), torch.device("cpu")


def rebuild_encoder(patches: Path, work: Path, is_shipped: bool) -> str:
    """Train the encoder, and return its name or its folder."""
    model = train_encoder(patches, work / "encoder")
    if not is_shipped:
        return str(work / "encoder")
    about = card.encoder_card(ENCODER, model.config.card, try_flips(model, patches))
    model.config = model.config.model_copy(update={"card": about})
    ship(model, "The encoder of the CAMELYON16 models. Also classifies single tiles.")
    return ENCODER


def rebuild(data: Path, source: str, work: Path, is_shipped: bool) -> None:
    """Fit the four models over the encoder `source`, and score them."""
    patches, outlines = data / "pcam", read_outlines(data / "camelyon16" / "lesions.zip")
    encoder = TileEncoder(choose("encoder", source, {}), TILING, CPU)
    scored = "test" if is_shipped else "valid"
    tissues = {role: read_tissue(patches, role) for role in {"train", "valid", scored}}
    pools = {
        role: make_pool(tissue, role, encoder.encode_tiles, work / "features")
        for role, tissue in tissues.items()
    }
    as_a_cohort = mixed_slides(pools["train"], outlines["train"], (2000, 8000), 120, seed=4)
    hidden = hidden_by_a_runs_check(as_a_cohort, pools["valid"])
    print(f"The check that a run learns would screen out {hidden:.1%} of the tumour tiles.")

    fitter = Fitter(patches, pools, outlines, encoder.encode_tiles, work)
    fitted = {name: fitter.model(name) for name in AGGREGATORS}
    trial = Trial(pools[scored], outlines[scored])

    def answers(name: str, own: Fitted) -> Answers:
        file = work / f"{name}-{scored}.npy"
        return Answers(cached(file, chances, own.network, trial.slides), own.threshold)

    others = {card.BASELINE: answers("baseline", fitter.baseline())}
    if source == ENCODER:  # the earlier tag takes no other encoder's features
        others[card.EARLIER] = answers(EARLIER, _earlier_model())
    compared = {name: {card.OWN: answers(name, own)} | others for name, own in fitted.items()}
    for name, columns in compared.items():
        for table in card.trial_tables(scored, trial, columns):
            _show(name, table)
    if is_shipped:
        models = {
            name: _as_model(name, own, fitter.check, encoder.preprocessing)
            for name, own in fitted.items()
        }
        _ship(models, trial, compared, _from_files(models[ON_FILES], tissues["test"], work))


def _earlier_model() -> Fitted:
    model = zoo.load(EARLIER, device="cpu")
    assert isinstance(model, SlideModel) and model.threshold is not None
    return Fitted(model.config.aggregator, model.networks[0], model.threshold)


def _as_model(
    name: str, fitted: Fitted, check: Familiarity, preprocessing: Preprocessing
) -> SlideModel:
    # The network is calibrated already. A scaling that changes nothing records that it is.
    calibrated = {"threshold": fitted.threshold, "scaling": (1.0, 0.0, 0.0)}
    config = SlideConfig(
        in_dim=fitted.network.aggregator.in_dim,
        aggregator=fitted.plugin,
        standardize=True,
        local_evidence=True,
        allowance=fitted.network.allowance,
        preprocessing=preprocessing,
        target=TARGET.model_copy(update=calibrated),
        card=Card(name=f"{name}.{TAG}", summary="", caveat=card.CAVEAT, license="apache-2.0"),
    )
    model = SlideModel(config, [fitted.network], device=CPU)
    model.use_familiarity(check)
    return model


def _from_files(model: SlideModel, tissue: Tissue, work: Path) -> ResultTable:
    model.save(folder := work / model.config.card.name)
    write_crops(tissue, crops := work / "crops")
    compared = {f".{TAG}": str(folder), card.EARLIER: EARLIER}
    columns = {heading: answer_crops(own, crops, work) for heading, own in compared.items()}
    table = card.files_table(columns)
    _show(ON_FILES, table)
    return table


def _ship(
    models: Mapping[str, SlideModel],
    trial: Trial,
    compared: Mapping[str, Mapping[str, Answers]],
    files: ResultTable,
) -> None:
    for name, model in models.items():
        citation = model.networks[0].aggregator.citation or ""
        about = card.slide_card(model.config.card.name, citation, trial, compared[name], files)
        model.config = model.config.model_copy(update={"card": about})
        ship(model, card.SUMMARY)


def _show(name: str, table: ResultTable) -> None:
    print(f"\n{name}: {table.title}")
    print_table(table.columns, table.rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="for features and checkpoints")
    parser.add_argument(
        "--ship", action="store_true", help="also score the test, and write models and registry"
    )
    parser.add_argument(
        "--train-encoder", action="store_true", help="first train the encoder again"
    )
    options = parser.parse_args()
    with messages_on_stderr():
        source = ENCODER
        if options.train_encoder:
            source = rebuild_encoder(options.data / "pcam", options.work, options.ship)
        rebuild(options.data, source, options.work, options.ship)


if __name__ == "__main__":
    main()

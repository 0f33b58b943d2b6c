"""What a start from another model gained: that model, and training from scratch, on one test."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, first_line
from zoo.core.files import make_folder
from zoo.core.numbers.intervals import estimate, format_estimate
from zoo.core.progress import log
from zoo.core.tables.table import ResultTable
from zoo.registry.models import HUB
from zoo.runs.experiment import Experiment, Seeds
from zoo.runs.parent import listed_for, load_parent
from zoo.runs.recipe import Recipe
from zoo.runs.report.gaps import gap_in_words, paired_gap
from zoo.runs.report.held_out import OtherTargetError
from zoo.runs.results import Findings, Resampled
from zoo.runs.seeds.figures import mean_resampled
from zoo.runs.training.lineage import run_around
from zoo.store.card import Card
from zoo.store.model import Model

Figures = Mapping[str, Resampled]
Train = Callable[[Recipe, Path], Seeds]  # trains a recipe, with its checkpoints in that folder

_RIVALS = {"starting_model": "Starting model", "from_scratch": "From scratch"}
_MOST_FIGURES = 4  # a segmenter has dozens, and the table then shows the one that chose it


def describe_start(
    experiment: Experiment,
    recipe: Recipe,
    model: Model,
    findings: Findings,
    out: Path,
    device: str | None,
    train: Train | None,
) -> None:
    """Name the parent on the `model`'s card, and set its rivals beside the `findings`.

    Args:
        experiment: The run's data.
        recipe: The one that trained the model. If it has no parent, nothing is changed.
        model: The trained model.
        findings: Its figures on the test.
        out: The run's folder.
        device: Where the rivals are tested.
        train: None where no training from scratch is wanted, as among methods that are compared.
    """
    if not recipe.start_from:
        return
    parent = load_parent(recipe.start_from)
    card = _with_parent(model.config.card, parent, recipe)
    findings.metrics["start"] = {"model": parent.config.card.name}
    if ours := findings.resample():
        tests = {"starting_model": lambda: _test_parent(experiment, recipe, findings, out, device)}
        if train and recipe.from_scratch:
            tests["from_scratch"] = lambda: _test_scratch(experiment, recipe, out, device, train)
        rivals, notes = _attempt(tests)
        findings.metrics["start"] |= {key: _summary(ours, rivals[key]) for key in rivals}
        table = _table(ours, rivals, recipe, notes)
        findings.tables = [*findings.tables, table]
        findings.blocks.insert(1, table)
        card = card.model_copy(update={"results": [*card.results, table]})
    model.config = model.config.model_copy(update={"card": card})


def _attempt(tests: Mapping[str, Callable[[], Figures]]) -> tuple[dict[str, Figures], list[str]]:
    """Each rival's figures, and why any has none. A rival that fails must not cost the run."""
    rivals, notes = {}, []
    for key, test in tests.items():
        cause = "has no answer for these cases"
        try:
            rivals[key] = test()
        except ZooError as error:
            # The cause may name a patient or a path, so it stays off the card.
            log.warning("%s is not measured: %s.", _RIVALS[key], first_line(error).rstrip("."))
            rivals[key] = {}
            if isinstance(error, OtherTargetError):
                cause = "predicts another target"
        if not rivals[key]:
            notes.append(f"{_RIVALS[key]}: not measured, as it {cause}.")
    return {key: figures for key, figures in rivals.items() if figures}, notes


def _test_parent(
    experiment: Experiment, recipe: Recipe, findings: Findings, out: Path, device: str | None
) -> Figures:
    make_folder(folder := out / "starting-model")
    return _kept(experiment.score_parent(recipe, findings, folder, device), folder)


def _test_scratch(
    experiment: Experiment, recipe: Recipe, out: Path, device: str | None, train: Train
) -> Figures:
    scratch, seeds = recipe.without_parent(), []
    log.info("Training from scratch too, to compare. --set from_scratch=false leaves that out.")
    for one, folds in zip(scratch.by_seed(), train(scratch, out / "from-scratch"), strict=True):
        make_folder(folder := out / "from-scratch" / (f"seed-{one.seed}" if one.repeat else ""))
        seeds.append(_kept(experiment.score(one, folds, folder, device), folder))
    return mean_resampled(seeds) if len(seeds) > 1 else seeds[0]


def _kept(findings: Findings, folder: Path) -> Figures:
    """The figures of `findings`, whose answers are written into `folder`."""
    findings.write_predictions(folder)
    return findings.resample()


def _summary(ours: Figures, theirs: Figures) -> dict[str, Any]:
    return {
        "test": {name: estimate(figure.values) for name, figure in theirs.items()},
        "differences": {
            name: paired_gap(ours[name], theirs[name]) for name in ours if name in theirs
        },
    }


def _table(
    ours: Figures, rivals: Mapping[str, Figures], recipe: Recipe, notes: list[str]
) -> ResultTable:
    names, chooser = list(ours), recipe.make_monitor().figure
    if len(names) > _MOST_FIGURES:
        names = [chooser if chooser in ours else names[0]]
    rows = []
    for name in names:
        own = ours[name]
        rows.append([own.title, "This run", format_estimate(estimate(own.values)), "", ""])
        for key, figures in rivals.items():
            if theirs := figures.get(name):
                gap, shown = paired_gap(own, theirs), format_estimate(estimate(theirs.values))
                rows.append(["", _RIVALS[key], shown, format_estimate(gap, "+"), gap_in_words(gap)])
    method = ["All are scored on the same test cases, and on the same resamples of them."]
    if "from_scratch" in rivals:
        method.append("From scratch is the same training, without what the starting model learned.")
    columns = ["Figure", "Model", "Test", "This run minus it", "This run is"]
    return ResultTable.of("Against its start", " ".join([*method, *notes]), columns, rows)


def _with_parent(card: Card, parent: Model, recipe: Recipe) -> Card:
    """The `card` with its parent's name, licence and citations. A local path is never named."""
    theirs, address = parent.config.card, str(recipe.start_from)
    is_local = not address.startswith(HUB) and Path(address).exists()
    name = theirs.name if is_local else address
    if not (run_around(parent) or listed_for(parent, address)):
        overlap = (
            f"Nothing here lists the patients that {name} learned from. If any are in the test, "
            "the figures flatter."
        )
    elif getattr(recipe, "allow_leaks", False):
        overlap = f"Patients that {name} learned from were allowed in the test."
    else:
        overlap = f"Patients that {name} is known to have learned from were kept out of the test."
    terms = f"The licence of {name}, {theirs.license}, extends to this model."
    if theirs.license == "unknown":
        terms = f"The starting model, {name}, states no licence. Any terms of its own apply here."
    changes = {
        "training": f"Started from {name}. {card.training}",
        "license": theirs.license,
        "base_models": theirs.base_models if is_local else [address],
        "limits": [*card.limits, overlap, terms],
        "citations": list(dict.fromkeys([*card.citations, *theirs.citations])),
    }
    return card.model_copy(update=changes)

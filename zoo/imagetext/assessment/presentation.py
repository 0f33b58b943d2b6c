"""An assessment as a person reads it: tables and plots."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from zoo.core.errors import counted
from zoo.core.numbers.intervals import format_estimate
from zoo.core.numbers.meanings import explain
from zoo.core.progress import log
from zoo.core.results import Plot
from zoo.core.settings.recipes import write_yaml
from zoo.core.tables.table import ResultTable
from zoo.imagetext.assessment.assess import Assessment
from zoo.imagetext.assessment.decisions import DECISION_TITLES, decisions_table
from zoo.imagetext.assessment.examples import example_sheets
from zoo.imagetext.assessment.retrieval import DEPTHS
from zoo.imagetext.data.truth import independent_unit
from zoo.render import plots
from zoo.runs.report.embedding_map import embedding_maps
from zoo.runs.results import Findings, Resampled
from zoo.store.card import Card

_METHODS = {"zero_shot": "Zero-shot", "probe": "Linear probe", "fine_tuned": "Fine-tuned"}
_SINGLE_LABEL = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
# Every figure that `compared_figures` may give.
COMPARED_TITLES = {
    **{method: f"{title} AUC" for method, title in _METHODS.items()},
    "balanced_accuracy": _SINGLE_LABEL["balanced_accuracy"],
    **{
        f"{direction}_{k}": f"{query} query, precision at {k}"
        for direction, query in (("image_to_text", "Image"), ("text_to_image", "Text"))
        for k in DEPTHS
    },
}


def describe_test(result: Assessment, out: Path, *more_plots: Plot) -> Findings:
    """The findings of `result`. Its prompts are also written into `out`, for use elsewhere."""
    for note in result.notes:
        log.warning("%s", note)
    if result.prompts.names:
        write_yaml(out / "prompts.yaml", result.prompts.written())
    metrics: dict[str, Any] = {"prompts": result.prompts.written(), "test": result.figures}
    unit = independent_unit(result.names, result.truth.patients)
    tabulate = partial(result_tables, unit=unit)
    tables, pictures = tabulate(result.figures), [*_roc(result), *_map(result), *more_plots]
    found = Findings(metrics, result.rows(), tables, [*tables, pictures], [*_prompts_table(result)])
    found.independent_unit = unit
    found.meanings = _meanings(result.figures)
    found.resample, found.tabulate = partial(_mean_aucs, result), tabulate
    found.view["files"] = dict(zip(result.names, result.files, strict=True))
    found.details[:0] = example_sheets(result)
    if (odd := result.unfamiliar) is not None:
        found.view["unfamiliar"] = metrics["unfamiliar"] = odd
        found.notes.append(f"Unfamiliar, but scored: {len(odd):,} of {len(result.names):,} images.")
    return found


def tuned_card(result: Assessment, parent: Card) -> Card:
    """The card of the classifier that was fine-tuned from the model with the card `parent`."""
    assert result.tuned
    unit = independent_unit(result.names, result.truth.patients)
    return Card(
        name=f"{parent.name}-fine-tuned",
        summary=f"Scores an image for each of: {', '.join(result.tuned.findings)}.",
        caveat="Trained and measured on one cohort. Research use only.",
        license=parent.license,
        training=f"Started from the image tower of {parent.name} and a linear probe, and trained "
        f"and validated on {counted(len(result.tuned.learned_from), 'image')}.",
        results=[_auc_table(result.figures, ["fine_tuned"], unit)],
        limits=[
            "It learned with balanced classes, so its scores are not calibrated probabilities."
        ],
        citations=parent.citations,
        base_models=parent.base_models,
    )


def _meanings(figures: Mapping[str, Any]) -> dict[str, str]:
    titles = {"auc": "AUC"} if "zero_shot" in figures else {}
    if "accuracy" in figures.get("zero_shot", ()):
        titles |= _SINGLE_LABEL
    if "calibrated" in figures:
        titles |= DECISION_TITLES
    if figures["retrieval"] or figures["pair_retrieval"]:
        titles["precision_at_k"] = "Precision at k"
    return explain(titles)


def _mean_aucs(result: Assessment) -> dict[str, Resampled]:
    return {
        method: Resampled(
            COMPARED_TITLES[method], result.truth.resampled_mean_auc(odds), (method, "mean_auc")
        )
        for method, odds in result.odds.items()
    }


def compared_figures(result: Assessment) -> dict[str, Resampled]:
    """The figures by which a benchmark sets methods side by side, the main one first."""
    figures, truth = _mean_aucs(result), result.truth
    if "balanced_accuracy" in result.figures.get("zero_shot", ()):
        is_right = result.choices["zero_shot"].argmax(axis=1) == truth.sole
        values = truth.mean_over_classes(is_right, truth.sole)
        figures["balanced_accuracy"] = Resampled(COMPARED_TITLES["balanced_accuracy"], values)
    for direction, by_depth in result.precisions.items():
        for k, values in by_depth.items():
            name = f"{direction}_{k}"
            figures[name] = Resampled(COMPARED_TITLES[name], values)
    return figures


def result_tables(figures: Mapping[str, Any], unit: str = "patient") -> list[ResultTable]:
    """The tables of the `figures`, whose intervals resample each `unit`: a patient or an image."""
    tables = []
    if methods := [method for method in _METHODS if method in figures]:
        tables.append(_auc_table(figures, methods, unit))
        if "accuracy" in figures["zero_shot"]:
            tables.append(_single_label_table(figures, methods))
    if "calibrated" in figures:
        tables.append(decisions_table(figures["calibrated"], unit))
    if found := figures["retrieval"]:
        rule = (
            f"Only those with one of {len(found['findings'])} findings take part, a hit has the "
            "query's finding, and each finding's queries weigh the same."
        )
        tables.append(_retrieval_table("Retrieval by finding", rule, found))
    if found := figures["pair_retrieval"]:
        rule = "A hit is an image and a sentence of its own report."
        tables.append(_retrieval_table("Retrieval of pairs", rule, found))
    return tables


def _prompts_table(result: Assessment) -> list[ResultTable]:
    prompts = result.prompts
    sides = {"Present": prompts.present} | ({"Absent": prompts.absent} if prompts.absent else {})
    table = ResultTable(
        title="Prompts",
        method="The embeddings of each list are averaged. They are in prompts.yaml too.",
        columns=["Finding", *sides],
        rows=[
            [name, *(" | ".join(side[name]) for side in sides.values())] for name in prompts.names
        ],
    )
    return [table] if prompts.names else []


def learning(history: Sequence[Mapping[str, float]], kept: int) -> Plot:
    figure = "excess" if "train/excess" in history[0] else "loss"
    caption = "The loss minus the targets' entropy." if figure == "excess" else "The loss."
    return Plot("learning", plots.learning_plot([history], [kept], figure), caption)


def _auc_table(figures: Mapping[str, Any], methods: Sequence[str], unit: str) -> ResultTable:
    whose = f" of {counted(figures['patients'], 'patient')}" if unit == "patient" else ""
    rows = [
        [name, f"{count:,}", *(format_estimate(figures[method]["auc"][name]) for method in methods)]
        for name, count in figures["with_finding"].items()
    ]
    return ResultTable(
        title="AUC by finding",
        method=f"On {counted(figures['images'], 'image')}{whose}, each finding "
        "against all images without it. Uncertain labels are left out. The 95% intervals are from "
        f"resampling {unit}s.",
        columns=["Finding", "Images", *(_METHODS[method] for method in methods)],
        rows=[
            *rows,
            ["Mean", "", *(format_estimate(figures[method]["mean_auc"]) for method in methods)],
        ],
    )


def _single_label_table(figures: Mapping[str, Any], methods: Sequence[str]) -> ResultTable:
    count = len(figures["with_finding"])
    return ResultTable(
        title="Choosing one finding",
        method=f"On the {figures['with_one_finding']:,} images that have exactly one of those "
        f"{count}. Chance is {1 / count:.3f}.",
        columns=["Figure", *(_METHODS[method] for method in methods)],
        rows=[
            [title, *(format_estimate(figures[method][key]) for method in methods)]
            for key, title in _SINGLE_LABEL.items()
        ],
    )


def _retrieval_table(title: str, rule: str, found: Mapping[str, Any]) -> ResultTable:
    def cells(figures: Mapping[str, Any]) -> list[str]:
        return [
            format_estimate(figures[str(k)]) if str(k) in figures else "too few" for k in DEPTHS
        ]

    return ResultTable(
        title=title,
        method=f"Among {found['images']:,} images and {found['texts']:,} sentences. {rule} "
        f"Chance is {found['chance']:.3f}.",
        columns=["Query", *(f"Precision at {k}" for k in DEPTHS)],
        rows=[["Image", *cells(found["image_to_text"])], ["Text", *cells(found["text_to_image"])]],
    )


def _roc(result: Assessment) -> list[Plot]:
    if "zero_shot" not in result.odds:
        return []
    columns = zip(
        result.truth.names, result.truth.labels.T, result.odds["zero_shot"].T, strict=True
    )
    curves = {
        name: [plots.roc_curve(labels[labels >= 0], odds[labels >= 0])]
        for name, labels, odds in columns
        if name in result.truth.scorable
    }
    return [Plot("roc", plots.roc_plot(curves, show_folds=False), "Zero-shot ROC of each finding.")]


def _map(result: Assessment) -> list[Plot]:
    findings = [result.truth.names[at] if at >= 0 else "" for at in result.truth.sole]
    colours = {"finding, where an image has just one": findings}
    maps = embedding_maps(result.embeddings, colours, "the images")
    return [plot._replace(name="tsne") for plot in maps]

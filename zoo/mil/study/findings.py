"""What a run reports of its trained folds: the test, the reviewers' checks and the methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from zoo.contracts.target import Target
from zoo.core.errors import listing
from zoo.core.progress import log
from zoo.core.results import Plot
from zoo.core.tables.table import ResultTable
from zoo.mil.inference.reporting import cohort_record
from zoo.mil.network.aggregator_loss import instead, suits
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.recipe import SlideRecipe
from zoo.mil.study.added_value import compare_inputs
from zoo.mil.study.methods import flow_rows, flow_table, methods_paragraph
from zoo.mil.study.sites import check_site
from zoo.mil.training.cohort import Cohort
from zoo.mil.training.fold_answers import Answers, gather
from zoo.render.plots import learning_plot
from zoo.runs.report.held_out import cautions_of, describe_test, figures_alone
from zoo.runs.results import Findings


@dataclass(frozen=True)
class TrainedFold:
    networks: list[BagNetwork]  # one for each seed
    answers: list[Answers]  # likewise
    best: dict[str, float]  # the figures of the first seed's epoch that was kept
    record: dict[str, Any]  # its entry in metrics.json
    # With covariates: the answers of the covariates alone and of the slides alone, for each seed.
    alone: Mapping[str, list[Answers]]
    others: Sequence[tuple[SlideRecipe, list[BagNetwork]]] = ()  # further trials that it averages

    @property
    def epochs(self) -> list[dict[str, float]]:
        return self.record["history"]

    @classmethod
    def of_seeds(cls, seeds: Sequence[Self]) -> Self:
        """One fold that holds the networks and answers of all its `seeds`."""
        first = seeds[0]
        others = [
            (recipe, [network for seed in seeds for network in seed.others[at][1]])
            for at, (recipe, _) in enumerate(first.others)
        ]
        return replace(
            first,
            networks=[network for seed in seeds for network in seed.networks],
            answers=[answers for seed in seeds for answers in seed.answers],
            alone={key: [one for seed in seeds for one in seed.alone[key]] for key in first.alone},
            others=others,
        )


def describe_study(
    recipes: Sequence[SlideRecipe],
    cohort: Cohort,
    folds: Sequence[TrainedFold],
    target: Target,
    is_search: bool,
) -> Findings:
    """The findings of a model that averages `recipes`. `target` is that of the saved model."""
    recipe, records = recipes[0], [fold.record for fold in folds]
    held_out = gather(cohort, [fold.answers for fold in folds], is_search)
    loss, kept = target.wording().loss, [record["best_epoch"] for record in records]
    caption = f"The training loss is the method's own. The validation loss is {loss}."
    if recipe.seeds > 1:
        caption += " These are the first seed's."
    curves = Plot("learning", learning_plot([one["history"] for one in records], kept), caption)
    findings = describe_test(target, held_out, recipe.report_by, curves)
    findings.note_leaks(cohort.leaked)
    findings.metrics["folds"] = records
    findings.subject = f" on {target.subject(recipe.target)}"
    findings.cohort = cohort_record(recipe, [bag.label for bag in cohort.bags])
    if recipe.covariates and held_out.cases:
        alone = {
            name: gather(cohort, [fold.alone[name] for fold in folds], is_search)
            for name in folds[0].alone
        }
        compare_inputs(findings, recipe.covariates, **alone, both=held_out)
        findings.cautions += _unmet_covariates(cohort, folds)
    if caution := check_site(findings, cohort, recipe.fold_by, is_search):
        log.warning("%s", caution)
    methods = methods_paragraph(recipes, cohort, target, is_search)
    if not suits(folds[0].networks[0].aggregator, target):
        findings.cautions.append(note := instead(recipe.method_name, target))
        methods += f" {note}"
    findings.metrics |= {"flow": flow_rows(cohort), "methods": methods}
    findings.details += [flow_table(cohort), ResultTable.of("Methods", methods, [], [])]
    return findings


def score_study(
    recipe: SlideRecipe, cohort: Cohort, folds: Sequence[TrainedFold], is_search: bool
) -> Findings:
    """The figures and the cautions alone, which are all that a benchmark's table shows."""
    held_out = gather(cohort, [fold.answers for fold in folds], is_search)
    findings = figures_alone(held_out)
    if held_out.cases:
        findings.cautions = cautions_of(held_out.target, held_out)
    findings.cautions += _unmet_covariates(cohort, folds)
    check_site(findings, cohort, recipe.fold_by, is_search)
    return findings


def _unmet_covariates(cohort: Cohort, folds: Sequence[TrainedFold]) -> list[str]:
    """A test case with a rare value stays in the figures, which would flatter without it."""
    unmet = {
        f"{covariate.name} '{subject.label.cells[covariate.name]}'"
        for number, fold in enumerate(folds)
        if (head := fold.networks[0].clinical)
        for covariate in head.covariates
        for subject in cohort.with_role(number, "test")
        if not covariate.knows(subject.label.cells[covariate.name])
    }
    note = (
        "These values were tested in a fold that had not trained on them, and counted there as "
        f"the average: {listing(sorted(unmet))}."
    )
    return [note] if unmet else []

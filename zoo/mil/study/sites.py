"""How well the site alone predicts the label, since a model can learn a hospital's stain."""

from collections import Counter
from dataclasses import replace

from zoo.core.numbers.intervals import estimate, format_estimate
from zoo.core.tables.table import ResultTable, column_key
from zoo.engine.monitor import Monitor
from zoo.mil.network.covariates import Covariate
from zoo.mil.study.added_value import linear_answers
from zoo.mil.training.cohort import Cohort
from zoo.mil.training.fold_answers import Answers, gather
from zoo.runs.report.held_out import compared_titles
from zoo.runs.results import Findings
from zoo.targets.class_names import class_key
from zoo.targets.scoring import overall

_RIVAL = 2 / 3  # of the model's gain over knowing nothing


def check_site(findings: Findings, cohort: Cohort, fold_by: str | None, is_search: bool) -> str:
    """Add to the `findings` of a model how a linear model of the site does on its test cases.

    Returns:
        The caution that was added if the site rivals the model, and otherwise "".
    """
    held_out = findings.held_out
    holds_sites_out = column_key(fold_by or "") == column_key(cohort.site_column or "")
    if not (held_out and held_out.cases and cohort.site_column) or holds_sites_out:
        return ""
    if len(set(cohort.sites.values())) < 2:
        return ""

    def answers(fold: int, knows_site: bool) -> Answers:
        cells = (subject.label.cells["site"] for subject in sited.with_role(fold, "train"))
        sites = Counter(map(class_key, filter(None, cells)))
        levels = {site: count / sites.total() for site, count in sorted(sites.items())}
        covariate = Covariate(name="site", levels=levels)
        return linear_answers([covariate] if knows_site and levels else [], sited, fold)

    bags = [
        replace(bag, label=replace(bag.label, cells={"site": cohort.sites[bag.label.slide_id]}))
        for bag in cohort.bags
    ]
    sited, folds = replace(cohort, bags=bags), range(len(cohort.folds))
    site, nothing = (
        overall(gather(sited, [[answers(fold, knows)] for fold in folds], is_search))
        for knows in (True, False)
    )
    model, target = overall(held_out), held_out.target
    titles = compared_titles(target, model)
    draws = {"model": model, "site": site, "gain": {k: model[k] - site[k] for k in titles}}
    figures = {name: {k: estimate(values[k]) for k in titles} for name, values in draws.items()}
    names = {"model": "The model", "site": "The site alone", "gain": "The model minus the site"}
    rows = []
    for name, title in names.items():
        sign = "+" if name == "gain" else ""
        rows.append([title, *(format_estimate(one, sign) for one in figures[name].values())])
    method = (
        f"A linear model that knows only which of {len(set(cohort.sites.values()) - {''})} sites a "
        f"{cohort.unit} is from, on the same folds and resamples."
    )
    findings.blocks.append(ResultTable.of("The site alone", method, ["", *titles.values()], rows))
    findings.metrics["site"] = {"column": cohort.site_column, **figures, "rivals": False}
    main = next(iter(titles))
    # A figure that cannot be monitored is a score, so higher is better.
    monitor = Monitor(main, *target.monitored.get(main, (main, "max")))
    gain, models_gain = (monitor.sign * (own[main] - nothing[main]) for own in (site, model))
    if (estimate(gain)["low"] or 0) > 0 and gain[0] >= _RIVAL * models_gain[0]:
        note = (
            f"The site alone rivals the model: {titles[main]} {site[main][0]:.3f} against "
            f"{model[main][0]:.3f}. The model may be recognising sites. Test on sites that it has "
            f"not seen, with --fold-by {cohort.site_column}."
        )
        findings.cautions.append(note)
        findings.metrics["site"]["rivals"] = True
        return note
    return ""

"""What the first screen says under its answers: where the results are, and what to do next."""

from pathlib import PurePosixPath
from typing import Any

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.output.report import panel_sizes
from hail_strat.output.report.blocks import Link, Step
from hail_strat.output.report.style import counted, shortened
from hail_strat.output.verdict import State, verdict

#: A longer command would push the figures off the first screen.
MAX_COMMAND = 340


def prefix_of(summary: dict[str, Any]) -> str:
    """Without its folder, since the files lie beside the page."""
    return PurePosixPath((summary["settings"]["out"] or "P").partition("?")[0]).name


def steps_after_test(
    analysis: Analysis, tested: TestedPhenotype, number: int, file: str, commands: list[str]
) -> list[Step]:
    """``number`` is the phenotype's place in the menu, and ``file`` holds its results."""
    leads, judged, mixed = tested.leads, verdict(tested, analysis), tested.mixed_model
    text = (
        f"{file} has the {tested.test} test of {shortened(tested.name)}; its column P is the corrected one. "
        f"{counted(len(leads), 'lead variant') if len(leads) else 'No variant'} at P ≤ {leads.max_p:.2g}."
    )
    if mixed is not None and not mixed.has_chosen_families:
        scale = ", on the observed scale" if tested.n_cases is not None else ""
        text += f" Heritability {mixed.heritability:.2f} (SE {mixed.heritability_error:.2f}){scale}."
    results = Step("Results", text, [Link(f"leads-{number}", "Leads and their loci")])
    if judged.state is State.CONFOUNDED:
        return [results, Step("Next", f"Do not rely on these P-values yet. {judged.advice}")]
    advice = (
        "Look at the locus of each lead, then replicate it in another cohort."
        if len(leads)
        else "Nothing is significant. Keep the whole file for a meta-analysis, or add samples."
    )
    links = [Link("commands", "Commands for other tools")] if commands else []
    return [results, Step("Next", " ".join(filter(None, [judged.advice, advice])), links)]


def steps_without_test(analysis: Analysis, prefix: str, commands: list[str]) -> list[Step]:
    fit, links = analysis.fit, []
    if (panel := analysis.panel) is not None:
        results = f"{prefix}.aims ranks the markers, and {prefix}.snplist lists them for an assay."
        if panel.accuracy is not None:
            results += " " + panel_sizes.size_for(panel, panel_sizes.USUAL_TARGET).finding
            links = [Link("size", "Sizes and their commands")]
        advice = "Type new samples at these markers, and place them:"
    elif fit.placement is not None and fit.groups is not None:
        results = (
            f"{prefix}.groups has each sample's group, {prefix}.ancestry its proportions, and "
            f"{prefix}.eigenvec its scores."
        )
        advice = f"To analyse one group, give --labels {prefix}.groups --keep-label GROUP."
        return [
            Step("Results", results),
            Step("Next", advice, [Link("commands", "Commands for other tools")]),
        ]
    else:
        results = f"{prefix}.eigenvec has the scores, and {prefix}.covar has them as covariates."
        advice = "Test a phenotype with hail-strat eigenstrat --pheno, or with another tool:"
    if len(commands) == 1 and len(commands[0]) <= MAX_COMMAND:
        return [Step("Results", results, links), Step("Next", advice, command=commands[0])]
    return [Step("Results", results, links), Step("Next", f"{advice[:-1]}.", [Link("commands", "Commands")])]

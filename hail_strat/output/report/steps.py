"""What the first screen says under its answers: where the results are, and what to do next."""

from pathlib import PurePosixPath
from typing import Any

from hail_strat.data.analysis import Analysis
from hail_strat.output import association_files
from hail_strat.output.report import panel_sizes
from hail_strat.output.report.blocks import Link, Step
from hail_strat.output.report.style import counted
from hail_strat.output.text import heritability_of
from hail_strat.output.verdict import State, verdict


def prefix_of(summary: dict[str, Any]) -> str:
    """Without its folder, since the files lie beside the page."""
    return PurePosixPath((summary["settings"]["out"] or "P").partition("?")[0]).name


def steps_after_test(analysis: Analysis, prefix: str, phenotype: int, number: int) -> list[Step]:
    """``number`` is the phenotype's place in the page's menu."""
    assert analysis.associations is not None
    tested = analysis.associations.phenotypes[phenotype]
    leads, judged, mixed = tested.leads, verdict(tested, analysis), tested.mixed_model
    tests_file, leads_file = (prefix + suffix for suffix in association_files.suffixes(analysis, phenotype))
    text = f"{tests_file} has the {tested.test} test; its column P is the corrected one."
    if mixed is not None and not mixed.has_chosen_families:
        scale = ", on the observed scale" if tested.n_cases is not None else ""
        text += f" Heritability {heritability_of(mixed)}{scale}."
    if len(leads):
        text += f" {leads_file} has {counted(len(leads), 'lead variant')} at P ≤ {leads.max_p:.2g}."
        advice = (
            "Look at the locus of each lead, then replicate it in another cohort. A lone hit may be a "
            "genotyping error, which lambda does not show."
        )
    else:
        text += f" No variant reaches P = {leads.max_p:.2g}."
        advice = "For more power, add samples, or join a meta-analysis: --ssf writes the file for one."
    if judged.state is State.CONFOUNDED:
        advice = f"Do not rely on these P-values yet. {judged.advice}"
    elif judged.advice:
        advice = f"{judged.advice} {advice}"
    return [Step("Results", text, [Link(f"leads-{number}", "Leads and their loci")]), Step("Next", advice)]


def steps_without_test(analysis: Analysis, prefix: str, commands: list[str]) -> list[Step]:
    fit, links = analysis.fit, []
    if (panel := analysis.panel) is not None:
        results = f"{prefix}.aims ranks the markers, and {prefix}.snplist lists them for an assay."
        if panel.accuracy is not None:
            results += " " + panel_sizes.size_for(panel, panel_sizes.USUAL_TARGET).finding
            links = [Link("size", "Sizes and their commands")]
        advice = f"Type new samples at these markers, and project them on {prefix}.model."
    elif fit.placement is not None and fit.groups is not None:
        results = (
            f"{prefix}.groups has each sample's group, {prefix}.ancestry its proportions, and "
            f"{prefix}.eigenvec its scores."
        )
        advice = f"To analyse one group, give --labels {prefix}.groups --keep-label GROUP."
        if commands:
            advice += " To test them all on these axes:"
    else:
        results = f"{prefix}.eigenvec has the scores, and {prefix}.covar has them as covariates."
        advice = f"Test a phenotype on these axes with eigenstrat, or give {prefix}.covar to another tool."
    return [Step("Results", results, links), Step("Next", advice, commands=commands)]

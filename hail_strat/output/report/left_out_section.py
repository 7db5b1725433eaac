"""The samples and variants that were not used: the answer at the head of the page, and their section."""

from collections.abc import Iterator

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Roles
from hail_strat.output.report import tables
from hail_strat.output.report.blocks import Answer, Block
from hail_strat.output.report.style import counted
from hail_strat.output.summary import has_assumed_human
from plink_adapter.phenotypes import Phenotype


def left_out_answer(analysis: Analysis, phenotype: int | None) -> Answer:
    """A sample counts under its first reason, in the order of the summary."""
    question, cohort, roles, notes = "Who was left out?", analysis.cohort, analysis.fit.roles, []
    counts = {f"{count:,} for {reason}": count for reason, count in cohort.sample_filters.removed.items()}
    is_mixed, n_read = False, cohort.sample_filters.n_given
    if phenotype is not None:
        assert analysis.associations is not None
        is_mixed = analysis.associations.phenotypes[phenotype].mixed_model is not None
        has_phenotype = ~np.isnan(cohort.phenotypes[phenotype].values)
        is_complete = has_phenotype & cohort.has_covariates
        for noun, flags in (("the phenotype", ~has_phenotype), ("a covariate", has_phenotype & ~is_complete)):
            counts[f"{flags.sum():,} without {noun}"] = int(flags.sum())
        roles = Roles(roles.status[is_complete], roles.reasons[is_complete])
    statuses, n_duplicates = roles.counts(), roles.n_duplicates
    counts[counted(statuses["outlier"], "outlier")] = statuses["outlier"]
    counts[f"{statuses['low_call_rate']:,} for a low call rate"] = statuses["low_call_rate"]
    n_relatives = 0 if is_mixed else statuses["related"] - n_duplicates
    related = {
        counted(n_relatives, "relative"): n_relatives,
        counted(n_duplicates, "duplicate"): n_duplicates,
    }
    if not analysis.settings.association.keep_related:
        counts |= related
    elif any(related.values()):
        notes.append(f"Kept by --keep-related: {_nonzero(related)}.")
    if is_mixed:
        notes.append("The mixed model tests relatives.")
    if phenotype is None and statuses["fitted"] and (statuses["related"] or statuses["outlier"]):
        notes.append("Relatives and outliers are left out of the fit, and then projected.")
    if statuses["projected"] and statuses["fitted"]:
        notes.append(f"Projected by --fit-samples or --fit-label: {statuses['projected']:,}.")
    if not (n_left_out := sum(counts.values())):
        return Answer(
            question,
            "Nobody",
            " ".join([f"No filter took any of {counted(n_read, 'sample')}.", *notes]),
            "good",
        )
    tone = "warning" if 10 * n_left_out > n_read else "plain"
    detail = " ".join([f"{_nonzero(counts)}.", *notes])
    return Answer(question, f"{n_left_out:,} of {n_read:,} samples", detail, tone)


def left_out_blocks(analysis: Analysis, tested: list[Phenotype]) -> Iterator[Block]:
    cohort, fit = analysis.cohort, analysis.fit
    if fit.left_out(keep_related=False).any():
        note = "They had no part in the axes. The .samples file has every sample's status."
        yield Block("Samples set aside", note, table=tables.set_aside(analysis), anchor="set-aside")
    for number, phenotype in enumerate(tested):
        if (np.isnan(phenotype.values) | ~cohort.has_covariates).any():
            yield Block(
                f"Samples without {phenotype.name}"
                + ("" if cohort.has_covariates.all() else " or a covariate"),
                "They were not tested. A sample that a table has no row for counts as missing.",
                table=tables.incomplete(analysis, phenotype),
                when={"phenotype": number},
                anchor=f"incomplete-{number}",
            )
    skipped = {} if fit.screening is None else fit.screening.skipped
    notes = [f"Skipped {step.replace('_', ' ')}: {why}." for step, why in skipped.items()]
    if has_assumed_human(analysis):
        notes.append(cohort.genome.reading)
    yield Block("Variants", " ".join(notes), table=tables.variant_counts(analysis), anchor="variants")
    if fit.regions:
        note = "Dropped from the fit alone; the test uses them."
        yield Block("Regions of long-range LD", note, table=tables.regions(analysis))


def _nonzero(counts: dict[str, int]) -> str:
    return ", ".join(text for text, count in counts.items() if count)

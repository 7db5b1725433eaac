"""The page's section on the samples and variants that were not used."""

from collections.abc import Iterator

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.output.report import tables
from hail_strat.output.report.blocks import Block
from hail_strat.output.summary import has_assumed_human
from plink_adapter.phenotypes import Phenotype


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

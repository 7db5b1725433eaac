"""The page's sections on the axes together, and on each."""

from collections.abc import Iterator

import numpy as np

from hail_strat.output.report import axis_figures, tables
from hail_strat.output.report.blocks import Block, Menu, Section
from hail_strat.output.report.figures import Figures
from hail_strat.output.report.style import counted
from plink_adapter.phenotypes import Phenotype

#: This keeps the page to about 10 MB; ``result.plot`` draws any other axis.
MAX_DETAILED_AXES = 10
_TRACY_WIDOM_ALONE = (
    "P is Tracy-Widom's alone, which LD makes too small. An axis counts as significant only if the "
    "chromosomes also agree on it."
)


def axes_blocks(figures: Figures, phenotypes: list[Phenotype]) -> Iterator[Block]:
    analysis, fit = figures.analysis, figures.analysis.fit
    if np.isfinite(fit.eigenvalues).any():
        note = "" if fit.graph is None else "Of the graph's Laplacian: the smaller, the clearer the split."
        title = "Eigenvalues" if fit.placement is None else "Eigenvalues of the model"
        yield Block(title, note, axis_figures.scree(analysis), anchor="eigenvalues")
        note = "" if np.isnan(fit.tracy_widom).all() else _TRACY_WIDOM_ALONE
        yield Block("", note, table=tables.axes(analysis), saved_as="Axes")
    note = (
        "r² of each axis. One that follows the phenotype confounds the test. One that follows the "
        "call rate, or labels that are batches, shows the assay and not ancestry."
    )
    for number, phenotype in enumerate(phenotypes or [None]):
        if (figure := figures.shared_variance(phenotype)) is not None:
            yield Block(
                "What the axes go with",
                note,
                figure,
                is_wide=True,
                when={"phenotype": number},
                anchor=f"shared-{number}",
                saved_as="" if phenotype is None else f"{phenotype.name}: what the axes go with",
            )


def each_axis(figures: Figures, phenotypes: list[Phenotype]) -> Section:
    names = figures.analysis.fit.axis_names[:MAX_DETAILED_AXES]
    blocks = [
        block._replace(when={"axis": axis} | (block.when or {}), saved_as=f"{name}: {block.title}")
        for axis, name in enumerate(names)
        for block in _one_axis(figures, phenotypes, axis)
    ]
    return Section("Each axis", blocks, [Menu("axis", "Axis", names)])


def _one_axis(figures: Figures, phenotypes: list[Phenotype], axis: int) -> Iterator[Block]:
    fit, has_call_rate = figures.analysis.fit, figures.call_rate is not None
    tenths = "Mean and 95% interval in each tenth of the samples."
    if fit.loadings is not None:
        note = (
            "Ancestry draws on the whole genome; a single peak is LD or an inversion. Thinned where "
            "points would hide each other."
        )
        if fit.regions:
            note += " Orange: regions dropped from the fit."
        yield Block("Loadings", note, figures.loadings(axis), is_wide=True)
    for number, phenotype in enumerate(phenotypes):
        known = phenotype.values[~np.isnan(phenotype.values)]
        if (known == known[:1]).all():
            continue
        figure = figures.against_phenotype(axis, phenotype)
        yield Block(f"Against {phenotype.name}", tenths, figure, when={"phenotype": number})
    if has_call_rate:
        yield Block("Against the call rate", tenths, figures.against_call_rate(axis))
    if labels := figures.groupings.get("labels"):
        note = "Quartiles, with whiskers at 2.5% and 97.5%."
        if labels.n_hidden:
            note += f" {counted(labels.n_hidden, 'smaller group')} not shown."
        is_wide = bool(phenotypes) == has_call_rate
        yield Block("Against the labels", note, figures.against_labels(axis), is_wide=is_wide)

"""The page's section on a marker panel."""

from collections.abc import Iterator

from hail_strat.data.panel import MarkerPanel
from hail_strat.output.report import panel_figures, tables
from hail_strat.output.report.blocks import Block
from hail_strat.output.report.figures import Figures
from hail_strat.output.report.style import Figure


def panel_blocks(figures: Figures, panel: MarkerPanel, colouring: Figure) -> Iterator[Block]:
    size = len(panel.variants)
    note = (
        f"Mantel r = {panel.mantel_r:.3f} (P = {panel.mantel_p:.2g}). The panel was chosen on these samples, "
        "which flatters it."
    )
    figure = panel_figures.embeddings(panel, figures.cloud, colouring)
    yield Block("All variants against the panel", note, figure, is_wide=True, anchor="fidelity")
    if panel.errors is not None:
        note = (
            "Held-out samples, at the full size. Bars are this panel's method; the worst groups come first."
        )
        yield Block("Error by group", note, panel_figures.errors(panel.errors), anchor="errors")
    note = "Variants that are correlated repeat each other."
    yield Block("Redundancy", note, panel_figures.redundancy(panel), is_wide=panel.errors is None)

    note = f"The first {panel_figures.MAX_SCORES:,} variants. " if size > panel_figures.MAX_SCORES else ""
    if panel.n_included:
        note += "Orange: variants of --include, which have no score."
    yield Block("Scores along the genome", note, panel_figures.scores(panel, figures.line), is_wide=True)
    note = (
        f"The first {len(panel.calls)} variants, ordered by the axis that each "
        f"follows, in up to {panel_figures.HEAT_MAP_SAMPLES:,} evenly spaced samples."
    )
    heat_map = panel_figures.genotypes(figures.analysis, panel, figures.groupings.get("labels"))
    yield Block("Genotypes", note, heat_map, is_wide=True)
    yield Block(
        "The variants", "The .aims file has all.", table=tables.panel_variants(panel.table), is_wide=True
    )

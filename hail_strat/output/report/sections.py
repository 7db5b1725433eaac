"""What the page shows, and in which order."""

from collections.abc import Iterator

from hail_strat.data.analysis import Analysis
from hail_strat.output.report import ancestry_section, association_figures, axis_section, panel_figures
from hail_strat.output.report.association_section import (
    MAX_PHENOTYPES,
    association_blocks,
    leads_section,
    phenotypes_to_draw,
)
from hail_strat.output.report.blocks import Block, Menu, Section
from hail_strat.output.report.figures import Figures
from hail_strat.output.report.left_out_section import left_out_blocks
from hail_strat.output.report.methods_text import methods
from hail_strat.output.report.panel_section import panel_blocks
from hail_strat.output.report.panel_sizes import size_section
from hail_strat.output.report.reference import RADIUS
from hail_strat.output.report.scans import Scan
from hail_strat.output.report.style import counted

#: This keeps the page to about 10 MB; ``result.plot`` draws any other axis.
MAX_AXES = 20


class Contents:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.figures = analysis, Figures(analysis, MAX_AXES)
        tests = [] if analysis.associations is None else analysis.associations.phenotypes
        n_shown = min(MAX_PHENOTYPES, len(analysis.cohort.phenotypes))
        chosen = phenotypes_to_draw(analysis, tests) if tests else range(n_shown)
        self.phenotypes = [analysis.cohort.phenotypes[index] for index in chosen]
        self.scans = [Scan(analysis, index) for index in chosen] if tests else []

    def phenotype_menu(self) -> Menu:
        return Menu("phenotype", "Phenotype", [phenotype.name for phenotype in self.phenotypes])

    def sections(self) -> list[Section]:
        analysis, figures, (text, references) = self.analysis, self.figures, methods(self.analysis)
        tested = self.phenotypes if self.scans else []
        sections = [
            self._overview() if analysis.fit.k else Section("Overview", list(self._overview_partners())),
            *self._results(),
            Section("Axes", list(axis_section.axes_blocks(figures, self.phenotypes))),
            axis_section.each_axis(figures, self.phenotypes),
            Section("Left out", list(left_out_blocks(analysis, tested))),
            Section("Methods", [Block("", references, text=text, is_wide=True)]),
        ]
        return [section for section in sections if section.blocks]

    def _results(self) -> Iterator[Section]:
        analysis, figures = self.analysis, self.figures
        if self.scans:
            yield Section("Association", list(association_blocks(analysis, self.scans, figures.line)))
            yield leads_section(self.scans, figures.line)
        if analysis.panel is not None:
            yield size_section(analysis, analysis.panel)
            colouring = figures.colourings([])[0].make()
            yield Section("Panel", list(panel_blocks(figures, analysis.panel, colouring)))
        if grouping := figures.groupings.get("group"):
            yield Section("Ancestry", list(ancestry_section.ancestry_blocks(analysis, grouping)))

    def _overview(self) -> Section:
        """One entry of the colour menu stands for the phenotype that the page's own menu chooses."""
        cloud, partners, note = self.figures.cloud, list(self._overview_partners()), self._cloud_note()
        colours: list[str] = []
        blocks = []
        for name, make, phenotype in self.figures.colourings(self.phenotypes):
            if not phenotype:
                colours.append("phenotype" if phenotype == 0 and len(self.phenotypes) > 1 else name)
            when = {"colour": len(colours) - 1} | ({} if phenotype is None else {"phenotype": phenotype})
            blocks.append(
                Block("", note, make(), is_wide=not partners, when=when, saved_as=f"Samples by {name}")
            )
        menus = [
            Menu("x", "Across", cloud.names),
            Menu("y", "Up", cloud.names, 1),
            Menu("colour", "Colour", colours),
        ]
        return Section("Overview", [*blocks, *partners], menus, has_search=True)

    def _cloud_note(self) -> str:
        cloud, notes = self.figures.cloud, ["Hover for a name; drag to zoom, and double-click to go back."]
        if cloud.reference is not None:
            whose = "each reference group's mean" if cloud.reference.has_groups else "the reference's mean"
            notes.insert(0, f"Points are the new samples. Outlines lie {RADIUS:.1f} SD from {whose}.")
            if cloud.reference.has_groups:
                notes.insert(1, "A sample within one can still be far from that group on another axis.")
        if len(cloud.shown) < len(cloud.placed):
            notes.append(
                f"Thinned to {len(cloud.shown):,} of {len(cloud.placed):,} samples, keeping outliers, "
                "extremes and small groups first. The legend counts all."
            )
        if n_unplaced := self.analysis.cohort.n_samples - len(cloud.placed):
            notes.append(f"{counted(n_unplaced, 'sample')} could not be placed.")
        return " ".join(notes)

    def _overview_partners(self) -> Iterator[Block]:
        analysis = self.analysis
        for number, scan in enumerate(self.scans):
            yield Block(
                "",
                "QQ plot of the autosomes, thinned below the top. Grey: 95% of independent null tests.",
                association_figures.qq(scan),
                when={"phenotype": number},
                anchor=f"qq-{number}",
                saved_as=f"{scan.tested.name}: QQ plot",
            )
        if analysis.panel is not None and analysis.panel.accuracy is not None:
            note = (
                "Panels chosen on half of the samples and scored on the others; mean and SD over the splits."
            )
            yield Block(
                "", note, panel_figures.accuracy(analysis.panel.accuracy), saved_as="Accuracy by size"
            )
        elif not self.scans and (reference := self.figures.reference_groups) is not None:
            yield ancestry_section.groups_block(analysis.fit, reference)

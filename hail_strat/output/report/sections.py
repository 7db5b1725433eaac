"""What the page shows, in which order, and what it says about each part."""

from collections.abc import Iterator

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.filter_counts import listed
from hail_strat.data.fit import Status
from hail_strat.output.report import association_figures, axis_figures, panel_figures, tables
from hail_strat.output.report.blocks import Block, Menu, Section
from hail_strat.output.report.figures import Figures
from hail_strat.output.report.methods_text import methods
from hail_strat.output.report.panel_section import panel_blocks
from hail_strat.output.report.scans import Scan
from hail_strat.output.report.style import counted
from hail_strat.output.text import describe_mixed_model

#: These keep the page under 10 MB; ``result.plot`` draws any other axis or phenotype.
MAX_AXES, MAX_DETAILED_AXES, MAX_PHENOTYPES = 20, 10, 8


class Contents:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.figures = analysis, Figures(analysis, MAX_AXES)
        self.tests = [] if analysis.associations is None else analysis.associations.phenotypes
        n_shown = min(MAX_PHENOTYPES, len(analysis.cohort.phenotypes))
        self.chosen = telling_phenotypes(self.tests) if self.tests else list(range(n_shown))
        self.phenotypes = [analysis.cohort.phenotypes[index] for index in self.chosen]
        self.scans = [Scan(analysis, index) for index in self.chosen] if self.tests else []
        makers = self.figures.colourings(self.phenotypes) if analysis.fit.k else []
        self.colourings = [(name, make()) for name, make in makers]

    def phenotype_menu(self) -> Menu:
        return Menu("phenotype", "Phenotype", [phenotype.name for phenotype in self.phenotypes])

    def sections(self) -> list[Section]:
        axis_names, (text, references) = (
            self.analysis.fit.axis_names[:MAX_DETAILED_AXES],
            methods(self.analysis),
        )
        sections = [
            self._overview_section() if axis_names else Section("Overview", list(self._overview_partners())),
            Section("Association", list(self._association())),
            Section("Panel", list(self._panel())),
            Section("Axes", list(self._axes())),
            Section("Each axis", list(self._each_axis(len(axis_names))), [Menu("axis", "Axis", axis_names)]),
            Section("Left out", list(self._left_out())),
            Section("Methods", [Block("", references, text=text, is_wide=True)]),
        ]
        return [section for section in sections if section.blocks]

    def _overview_section(self) -> Section:
        names, colours = self.figures.cloud.names, [name for name, _ in self.colourings]
        menus = [Menu("x", "Across", names), Menu("y", "Up", names, 1), Menu("colour", "Colour", colours)]
        return Section("Overview", list(self._overview()), menus)

    def _overview(self) -> Iterator[Block]:
        cloud, analysis, notes = self.figures.cloud, self.analysis, ["Hover for a name; drag to zoom."]
        if len(cloud.shown) < len(cloud.placed):
            notes.append(
                f"Thinned to {len(cloud.shown):,} of {len(cloud.placed):,} samples, keeping outliers, "
                "extremes and small groups first. The legend counts all."
            )
        if n_unplaced := analysis.cohort.n_samples - len(cloud.placed):
            notes.append(f"{counted(n_unplaced, 'sample')} could not be placed.")
        partners = list(self._overview_partners())
        for number, (_, colouring) in enumerate(self.colourings):
            yield Block("", " ".join(notes), colouring, is_wide=not partners, when={"colour": number})
        yield from partners

    def _overview_partners(self) -> Iterator[Block]:
        analysis = self.analysis
        for number, scan in enumerate(self.scans):
            note = "QQ plot of the autosomes, thinned below the top. Grey: 95% of independent null tests."
            figure = association_figures.qq(scan)
            yield Block("", note, figure, when={"phenotype": number})
        if analysis.panel is not None and analysis.panel.accuracy is not None:
            note = (
                "Panels chosen on half of the samples and scored on the others; mean and SD over the splits."
            )
            yield Block("", note, panel_figures.accuracy(analysis.panel.accuracy))
        elif (
            not self.scans
            and analysis.fit.groups is not None
            and analysis.fit.roles.having(Status.PROJECTED).any()
        ):
            note = (
                "The likeliest group of the model; none for a sample far from all. Distance is Mahalanobis's."
            )
            yield Block("Assigned groups", note, table=tables.groups(analysis.fit.groups))

    def _association(self) -> Iterator[Block]:
        if len(self.tests) > 1:
            yield self._phenotype_table()
        for number, scan in enumerate(self.scans):
            yield from self._scan_blocks(scan, {"phenotype": number})

    def _scan_blocks(self, scan: Scan, when: dict[str, int]) -> Iterator[Block]:
        tested, counts, line = scan.tested, scan.tested.scan, self.figures.line
        note = (
            f"{counted(counts.n_tested, 'variant')}, {tested.test} test. The line is the Bonferroni "
            f"threshold, P = {counts.bonferroni_p:.2g}. Thinned where points would hide each other, but not "
            f"among the top {association_figures.MAX_HITS:,} hits."
        )
        if counts.not_tested:
            note += f" Not tested: {listed(counts.not_tested).replace('_', ' ')}."
        if tested.mixed_model is not None:
            note += f" The test is {'; '.join(describe_mixed_model(tested.mixed_model))}."
        figure = association_figures.manhattan(scan, line)
        yield Block(f"{tested.name} along the genome", note, figure, is_wide=True, when=when)
        locus = f" The best within {tables.LOCUS_BP // 1000} kb is listed." if line.has_map else ""
        note = f"After the correction, {counted(counts.adjusted.n_hits, 'variant')} passed the line.{locus}"
        yield Block(
            "Top variants", note, table=tables.hits(line.genome, scan.top(tables.N_CANDIDATES)), when=when
        )
        removed = scan.removed(tables.N_CANDIDATES)
        note = (
            f"{counted(removed.n_eligible, 'variant')} passed the line before the correction, and not after."
        )
        if removed.n_eligible:
            note += locus
        yield Block(
            "Hits that the correction removed", note, table=tables.hits(line.genome, removed), when=when
        )

    def _phenotype_table(self) -> Block:
        tests, notes = self.tests, []
        if len(tests) > len(self.chosen):
            notes.append(
                f"Figures are drawn for {len(self.chosen)} of {len(tests):,}: the first, the most inflated, "
                "and those with most hits. result.plot draws any in Python."
            )
        if len(tests) > tables.MAX_ROWS:
            notes.append(f"These are the {tables.MAX_ROWS} most inflated; the .summary.json file has all.")
            tests = [tests[index] for index in _most_inflated(tests)[: tables.MAX_ROWS]]
        return Block("Phenotypes", " ".join(notes), table=tables.phenotypes(tests), is_wide=True)

    def _panel(self) -> Iterator[Block]:
        if (panel := self.analysis.panel) is not None:
            yield from panel_blocks(self.figures, panel, self.colourings[0][1])

    def _axes(self) -> Iterator[Block]:
        fit = self.analysis.fit
        if np.isfinite(fit.eigenvalues).any():
            note = (
                "" if fit.graph is None else "Of the graph's Laplacian: the smaller, the clearer the split."
            )
            title = "Eigenvalues" if fit.placement is None else "Eigenvalues of the model"
            yield Block(title, note, axis_figures.scree(self.analysis))
            yield Block("", table=tables.axes(self.analysis))
        if self.figures.axis_r2:
            note = (
                "r² of each axis. One that follows the phenotype confounds the test. One that follows the "
                "call rate, or labels that are batches, shows the assay and not ancestry."
            )
            figure = self.figures.shared_variance()
            yield Block("What the axes go with", note, figure, is_wide=True)

    def _each_axis(self, n_axes: int) -> Iterator[Block]:
        figures, fit, has_call_rate = self.figures, self.analysis.fit, self.figures.call_rate is not None
        tenths = "Mean and 95% interval in each tenth of the samples."
        for axis in range(n_axes):
            when = {"axis": axis}
            if fit.loadings is not None:
                note = (
                    "Ancestry draws on the whole genome; a single peak is LD or an inversion. Thinned where "
                    "points would hide each other."
                )
                if fit.regions:
                    note += " Orange: regions dropped from the fit."
                yield Block("Loadings", note, figures.loadings(axis), is_wide=True, when=when)
            for number, phenotype in enumerate(self.phenotypes):
                figure = figures.against_phenotype(axis, phenotype)
                yield Block(f"Against {phenotype.name}", tenths, figure, when=when | {"phenotype": number})
            if has_call_rate:
                yield Block("Against the call rate", tenths, figures.against_call_rate(axis), when=when)
            if labels := figures.groupings.get("labels"):
                note = "Quartiles, with whiskers at 2.5% and 97.5%."
                if labels.n_hidden:
                    note += f" {counted(labels.n_hidden, 'smaller group')} not shown."
                is_wide = bool(self.phenotypes) == has_call_rate
                yield Block(
                    "Against the labels", note, figures.against_labels(axis), is_wide=is_wide, when=when
                )

    def _left_out(self) -> Iterator[Block]:
        fit = self.analysis.fit
        if count := int(fit.left_out(keep_related=False).sum()):
            note = (
                f"The first {tables.MAX_ROWS} of {count:,}; the .samples file has all."
                if count > tables.MAX_ROWS
                else ""
            )
            yield Block("Samples set aside", note, table=tables.set_aside(self.analysis))
        skipped = {} if fit.screening is None else fit.screening.skipped
        notes = [f"Skipped {step.replace('_', ' ')}: {why}." for step, why in skipped.items()]
        note = " ".join([*notes, self.analysis.cohort.genome.reading])
        yield Block("Variants", note, table=tables.variant_counts(self.analysis))
        if fit.regions:
            note = "Dropped from the fit alone; the test uses them."
            yield Block("Regions of long-range LD", note, table=tables.regions(self.analysis))


def telling_phenotypes(tests: list[TestedPhenotype]) -> list[int]:
    """The first, then in turn the most inflated after the correction and those with most hits."""
    associated = np.argsort([-test.scan.adjusted.n_hits for test in tests], kind="stable").tolist()
    in_turn = [0, *(index for pair in zip(_most_inflated(tests), associated, strict=True) for index in pair)]
    return sorted(list(dict.fromkeys(in_turn))[:MAX_PHENOTYPES])


def _most_inflated(tests: list[TestedPhenotype]) -> list[int]:
    """NaN comes last."""
    order: list[int] = np.argsort([-test.scan.adjusted.factor for test in tests], kind="stable").tolist()
    return order

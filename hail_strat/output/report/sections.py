"""What the page shows, in which order, and what it says about each part."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hail_strat.output.report import association_figures, axis_figures, panel_figures, tables
from hail_strat.output.report.blocks import Block, Menu, Section
from hail_strat.output.report.figures import Figures
from hail_strat.output.report.methods_text import methods
from hail_strat.output.report.panel_section import panel_blocks
from hail_strat.output.report.style import counted
from hail_strat.result import Result

#: These keep the page under 10 MB; ``result.plot`` draws any other axis or phenotype.
MAX_AXES, MAX_DETAILED_AXES, MAX_PHENOTYPES = 20, 10, 8


class Contents:
    def __init__(self, result: Result, summary: dict[str, Any]) -> None:
        self.result, self.summary, self.figures = result, summary, Figures(result, MAX_AXES)
        self.tests = summary.get("phenotypes", {})
        self.chosen = telling_phenotypes(list(self.tests.values())) or list(
            range(min(MAX_PHENOTYPES, len(result.cohort.phenotypes)))
        )
        self.phenotypes = [result.cohort.phenotypes[index] for index in self.chosen]
        self.scans = [self.figures.scan(index) for index in self.chosen] if self.tests else []
        self.colourings = [(name, make()) for name, make in self.figures.colourings(self.phenotypes)]

    def phenotype_menu(self) -> Menu:
        return Menu("phenotype", "Phenotype", [phenotype.name for phenotype in self.phenotypes])

    def sections(self) -> list[Section]:
        names, axis_names = self.figures.cloud.names, self.result.fit.axis_names[:MAX_DETAILED_AXES]
        colours = Menu("colour", "Colour", [name for name, _ in self.colourings])
        text, references = methods(self.summary, len(self.result.cohort.covariates.names))
        sections = [
            Section(
                "Overview",
                list(self._overview()),
                [Menu("x", "Across", names), Menu("y", "Up", names, 1), colours],
            ),
            Section("Association", list(self._association())),
            Section("Panel", list(self._panel())),
            Section("Axes", list(self._axes())),
            Section("Each axis", list(self._each_axis(len(axis_names))), [Menu("axis", "Axis", axis_names)]),
            Section("Left out", list(self._left_out())),
            Section("Methods", [Block("", references, text=text, is_wide=True)]),
        ]
        return [section for section in sections if section.blocks]

    def _overview(self) -> Iterator[Block]:
        cloud, result, notes = self.figures.cloud, self.result, ["Hover for a name; drag to zoom."]
        if len(cloud.shown) < len(cloud.placed):
            notes.append(
                f"Thinned to {len(cloud.shown):,} of {len(cloud.placed):,} samples, keeping outliers, "
                "extremes and small groups first. The legend counts all."
            )
        if n_unplaced := result.cohort.n_samples - len(cloud.placed):
            notes.append(f"{counted(n_unplaced, 'sample')} could not be placed.")
        partners = list(self._overview_partners())
        for number, (_, colouring) in enumerate(self.colourings):
            yield Block("", " ".join(notes), colouring, is_wide=not partners, when={"colour": number})
        yield from partners

    def _overview_partners(self) -> Iterator[Block]:
        result = self.result
        for number, scan in enumerate(self.scans):
            note = "QQ plot of the autosomes, thinned below the top. Grey: 95% of independent null tests."
            figure = association_figures.qq(scan, result.cohort.autosomal)
            yield Block("", note, figure, when={"phenotype": number})
        if result.panel is not None and result.panel.accuracy is not None:
            note = (
                "Panels chosen on half of the samples and scored on the others; mean and SD over the splits."
            )
            yield Block("", note, panel_figures.accuracy(result.panel.accuracy))
        elif not self.scans and result.fit.groups is not None and self.summary["samples"]["projected"]:
            note = (
                "The likeliest group of the model; none for a sample far from all. Distance is Mahalanobis's."
            )
            yield Block("Assigned groups", note, table=tables.groups(result.fit.groups))

    def _association(self) -> Iterator[Block]:
        if len(self.tests) > 1:
            yield self._phenotype_table()
        for number, scan in enumerate(self.scans):
            when, test, removed = {"phenotype": number}, scan.summary, tables.removed_variants(scan)
            untested = ", ".join(
                f"{n:,} for {r.replace('_', ' ')}" for r, n in test["variants_not_tested"].items()
            )
            note = (
                f"{counted(test['variants_tested'], 'variant')}, {test['test']} test. The line is the "
                f"Bonferroni threshold, P = {test['bonferroni_p']:.2g}. Thinned where points would hide each "
                f"other, but not among the top {association_figures.MAX_HITS:,} hits."
                + f" Not tested: {untested}."
                * bool(untested)
            )
            figure = association_figures.manhattan(scan, self.figures.line)
            yield Block(f"{scan.name} along the genome", note, figure, is_wide=True, when=when)
            locus = f" The best within {tables.LOCUS_BP // 1000} kb is listed." * self.figures.line.has_map
            note = (
                f"After the correction, {counted(test['hits_adjusted'], 'variant')} passed the line.{locus}"
            )
            yield Block("Top variants", note, table=tables.top_hits(self.result, scan), when=when)
            note = f"{counted(len(removed), 'variant')} passed the line before the correction, and not after."
            table = tables.removed_hits(self.result, scan, removed)
            yield Block(
                "Hits that the correction removed", note + locus * bool(len(removed)), table=table, when=when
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
            tests = dict(
                sorted(tests.items(), key=lambda t: -(t[1]["lambda_adjusted"] or 0))[: tables.MAX_ROWS]
            )
        return Block("Phenotypes", " ".join(notes), table=tables.phenotypes(tests), is_wide=True)

    def _panel(self) -> Iterator[Block]:
        if (panel := self.result.panel) is not None:
            yield from panel_blocks(self.figures, panel, self.colourings[0][1])

    def _axes(self) -> Iterator[Block]:
        fit = self.result.fit
        if np.isfinite(fit.eigenvalues).all():
            note = "Of the graph's Laplacian: the smaller, the clearer the split." * (
                fit.axis_prefix == "LAP"
            )
            title = "Eigenvalues of the model" if "matching" in fit.details else "Eigenvalues"
            yield Block(title, note, axis_figures.scree(self.result))
            yield Block("", table=tables.axes(self.result))
        if self.summary["axis_r2"]:
            note = (
                "r² of each axis. One that follows the phenotype confounds the test. One that follows the "
                "call rate, or labels that are batches, shows the assay and not ancestry."
            )
            figure = axis_figures.shared_variance(self.result, self.figures.n_axes)
            yield Block("What the axes go with", note, figure, is_wide=True)

    def _each_axis(self, n_axes: int) -> Iterator[Block]:
        figures, fit, has_call_rate = self.figures, self.result.fit, self.figures.call_rate is not None
        tenths = "Mean and 95% interval in each tenth of the samples."
        for axis in range(n_axes):
            when = {"axis": axis}
            if fit.loadings is not None:
                note = (
                    "Ancestry draws on the whole genome; a single peak is LD or an inversion. Thinned where "
                )
                note += "points would hide each other." + " Orange: regions dropped from the fit." * bool(
                    fit.regions
                )
                yield Block("Loadings", note, figures.loadings(axis), is_wide=True, when=when)
            for number, phenotype in enumerate(self.phenotypes):
                figure = figures.against_phenotype(axis, phenotype)
                yield Block(f"Against {phenotype.name}", tenths, figure, when=when | {"phenotype": number})
            if has_call_rate:
                yield Block("Against the call rate", tenths, figures.against_call_rate(axis), when=when)
            if labels := figures.groupings.get("labels"):
                note = "Quartiles, with whiskers at 2.5% and 97.5%."
                note += f" {counted(labels.n_hidden, 'smaller group')} not shown." * bool(labels.n_hidden)
                is_wide = bool(self.phenotypes) == has_call_rate
                yield Block(
                    "Against the labels", note, figures.against_labels(axis), is_wide=is_wide, when=when
                )

    def _left_out(self) -> Iterator[Block]:
        fit, samples = self.result.fit, self.summary["samples"]
        if count := samples["outlier"] + samples["low_call_rate"] + samples["related"]:
            note = f"The first {tables.MAX_ROWS} of {count:,}; the .samples file has all." * (
                count > tables.MAX_ROWS
            )
            yield Block("Samples set aside", note, table=tables.set_aside(self.result))
        skipped = [
            f"Skipped {s.replace('_', ' ')}: {why}." for s, why in fit.details.get("skipped", {}).items()
        ]
        yield Block(
            "Variants",
            " ".join([*skipped, self.summary["chromosomes"]]),
            table=tables.variant_counts(self.summary),
        )
        if fit.regions:
            note = "Dropped from the fit alone; the test uses them."
            yield Block("Regions of long-range LD", note, table=tables.regions(self.result))


def telling_phenotypes(tests: list[dict[str, Any]]) -> list[int]:
    """The first, then in turn the most inflated after the correction and those with most hits."""
    inflated, associated = (
        np.argsort([-(test[key] or 0) for test in tests], kind="stable").tolist()
        for key in ("lambda_adjusted", "hits_adjusted")
    )
    in_turn = [0] * bool(tests) + [index for pair in zip(inflated, associated, strict=True) for index in pair]
    return sorted(list(dict.fromkeys(in_turn))[:MAX_PHENOTYPES])

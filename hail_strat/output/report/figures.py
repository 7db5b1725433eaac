"""Every figure that an analysis has, for the page and the notebook alike."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Status
from hail_strat.output.report import axis_figures
from hail_strat.output.report.genome_line import GenomeLine, Places
from hail_strat.output.report.sample_figures import Grouping, SampleCloud
from hail_strat.output.report.style import Figure, literal
from hail_strat.output.summary import axis_r2
from plink_adapter.phenotypes import Phenotype


class Figures:
    """Holds what several figures share. Axes and phenotypes count from 0; ``n_axes`` can be shown."""

    def __init__(self, analysis: Analysis, n_axes: int) -> None:
        self.analysis, self.n_axes = analysis, min(n_axes, analysis.fit.k)
        self._sorted: dict[int, axis_figures.SortedAxis] = {}

    @cached_property
    def line(self) -> GenomeLine:
        return GenomeLine(self.analysis.cohort.genome)

    @cached_property
    def groupings(self) -> dict[str, Grouping]:
        fit = self.analysis.fit
        sources = {"labels": self.analysis.cohort.labels}
        # The relatives and outliers of a fit are assigned too, but are too few for a colouring.
        if fit.groups is not None and fit.roles.having(Status.PROJECTED).any():
            sources["group"] = fit.groups["GROUP"].replace("none", None)
        return {
            name: Grouping(labels, fit.scores, "no label" if name == "labels" else "not assigned")
            for name, labels in sources.items()
            if labels is not None and labels.null_count() < len(labels)
        }

    @cached_property
    def cloud(self) -> SampleCloud:
        return SampleCloud(self.analysis, self.n_axes, list(self.groupings.values()))

    @cached_property
    def call_rate(self) -> np.ndarray | None:
        """None unless the samples differ in it."""
        rates = self.analysis.fit.call_rate
        return rates if rates is not None and np.ptp(rates) > 0 else None

    def colourings(self, phenotypes: list[Phenotype]) -> list[tuple[str, Callable[[], Figure]]]:
        """The name and maker of each, the most telling first."""
        cloud = self.cloud
        makers = [(name, partial(cloud.by_group, grouping)) for name, grouping in self.groupings.items()]
        makers += [(phenotype.name, partial(cloud.by_phenotype, phenotype)) for phenotype in phenotypes]
        makers.append(("status", partial(cloud.by_status)))
        if self.call_rate is not None:
            makers.append(("call rate", partial(cloud.by_number, self.call_rate, "Call rate")))
        return list(makers)

    @cached_property
    def axis_r2(self) -> dict[str, list[float]]:
        return axis_r2(self.analysis)

    def shared_variance(self) -> Figure:
        return axis_figures.shared_variance(self.analysis, self.axis_r2, self.n_axes)

    def loadings(self, axis: int) -> Figure:
        return axis_figures.loadings(self.analysis, self.line, self._fitted_places, axis, self._region_bars)

    def against_labels(self, axis: int) -> Figure:
        return self._sorted_axis(axis).boxes(self.groupings["labels"])

    def against_call_rate(self, axis: int) -> Figure:
        assert self.call_rate is not None
        return self._sorted_axis(axis).trend(self.call_rate, "Mean call rate", ".2%")

    def against_phenotype(self, axis: int, phenotype: Phenotype) -> Figure:
        if phenotype.is_binary:
            return self._sorted_axis(axis).trend(phenotype.values, "Share of cases", ".1%")
        return self._sorted_axis(axis).trend(phenotype.values, f"Mean {literal(phenotype.name)}", ".4g")

    @cached_property
    def _fitted_places(self) -> Places:
        assert self.analysis.fit.variants is not None
        return self.line.places(self.analysis.fit.variants)

    @cached_property
    def _region_bars(self) -> list[dict[str, Any]]:
        return axis_figures.region_bars(self.analysis, self.line)

    def _sorted_axis(self, axis: int) -> axis_figures.SortedAxis:
        if axis not in self._sorted:
            self._sorted[axis] = axis_figures.SortedAxis(self.analysis, axis)
        return self._sorted[axis]

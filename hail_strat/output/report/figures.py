"""Every figure that an analysis has, for the page and the notebook alike."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Status
from hail_strat.methods.groups import Groups
from hail_strat.output.report import axis_figures
from hail_strat.output.report.genome_line import GenomeLine, Places
from hail_strat.output.report.grouping import Grouping, has_assignment
from hail_strat.output.report.sample_figures import SampleCloud
from hail_strat.output.report.style import Figure, literal
from hail_strat.output.summary import axis_r2
from plink_adapter.phenotypes import Phenotype


class Colouring(NamedTuple):
    """``phenotype`` is its place among those that were offered, if it is one."""

    name: str
    make: Callable[[], Figure]
    phenotype: int | None = None


class Figures:
    """Holds what several figures share. Axes and phenotypes count from 0; ``n_axes`` can be shown."""

    def __init__(self, analysis: Analysis, n_axes: int) -> None:
        self.analysis, self.n_axes = analysis, min(n_axes, analysis.fit.k)
        self._sorted: dict[int, axis_figures.SortedAxis] = {}

    @cached_property
    def line(self) -> GenomeLine:
        return GenomeLine(self.analysis.cohort.genome)

    @cached_property
    def reference_groups(self) -> Groups | None:
        """The relatives and outliers of a fit are assigned too, but are too few for figures of their own."""
        fit = self.analysis.fit
        source = fit.placement or fit.model
        is_new = has_assignment(fit) & fit.roles.having(Status.FITTED, Status.PROJECTED)
        return source.groups if source is not None and is_new.any() else None

    @cached_property
    def groupings(self) -> dict[str, Grouping]:
        """The most informative first."""
        fit, labels, groupings = self.analysis.fit, self.analysis.cohort.labels, {}
        if fit.k and labels is not None and labels.null_count() < len(labels):
            groupings["labels"] = Grouping(labels, fit.scores)
        if self.reference_groups is not None:
            groupings["group"] = Grouping.assigned(fit, self.reference_groups)
        return groupings if fit.placement is None else dict(reversed(groupings.items()))

    @cached_property
    def cloud(self) -> SampleCloud:
        return SampleCloud(self.analysis, self.n_axes, list(self.groupings.values()))

    @cached_property
    def call_rate(self) -> np.ndarray | None:
        """None unless the samples differ in it."""
        rates = self.analysis.fit.call_rate
        return rates if rates is not None and np.ptp(rates) > 0 else None

    def colourings(self, phenotypes: list[Phenotype]) -> list[Colouring]:
        """The most informative first."""
        cloud = self.cloud
        colourings = [
            *(
                Colouring(name, partial(cloud.by_group, grouping))
                for name, grouping in self.groupings.items()
            ),
            *(
                Colouring(each.name, partial(cloud.by_phenotype, each), n)
                for n, each in enumerate(phenotypes)
            ),
            Colouring("status", cloud.by_status),
        ]
        if self.call_rate is not None:
            colourings.append(Colouring("call rate", partial(cloud.by_number, self.call_rate, "Call rate")))
        return colourings

    def shared_variance(self, phenotype: Phenotype | None) -> Figure | None:
        """None where there is nothing to compare the axes with."""
        analysis, name = self.analysis, "" if phenotype is None else phenotype.name
        shares = axis_r2(analysis, phenotype)
        titles = {"phenotype": name, "labels": "Labels", "call_rate": "Call rate"}
        rows = [(title, shares[key]) for key, title in titles.items() if key in shares]
        return axis_figures.shared_variance(rows, analysis.fit.axis_names[: self.n_axes]) if rows else None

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

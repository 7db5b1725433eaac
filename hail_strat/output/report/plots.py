"""``result.plot``: the report's figures as Plotly objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from hail_strat.data.analysis import Analysis
from hail_strat.data.panel import MarkerPanel
from hail_strat.output.report import (
    ancestry_section,
    association_figures,
    axis_figures,
    locus_figures,
    panel_figures,
)
from hail_strat.output.report.figures import Figures
from hail_strat.output.report.scans import Scan
from hail_strat.output.report.style import TEMPLATE, Figure, counted, literal
from hail_strat.output.summary import MIN_R2_SAMPLES
from plink_adapter.errors import InputError


class Plots:
    """Each method returns a `plotly.graph_objects.Figure`, thinned as on the page.

    An axis is a number from 1 or a name such as ``"PC3"``. A phenotype is a name; by default, the first.
    A figure that the result has no data for raises `InputError`.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._figures = analysis, Figures(analysis, analysis.fit.k)

    def axes(self, x: int | str = 1, y: int | str | None = None, *, color: str | None = None) -> go.Figure:
        """The samples on two axes; by default the first two.

        ``color`` is ``"labels"``, ``"group"``, ``"status"``, ``"call rate"`` or a phenotype's name.
        """
        across, cloud = self._axis(x), self._figures.cloud
        # After the only axis comes the order in the file.
        up = (0 if across else 1) if y is None else self._axis(y)
        return _shown(cloud.at(self._colouring(color), across, up))

    def scree(self) -> go.Figure:
        """The eigenvalues, marked where significant by Tracy-Widom, allowing for LD."""
        _require(
            np.isfinite(self._analysis.fit.eigenvalues).any(), "--eigenvec and --k 0 give no eigenvalues"
        )
        return _shown(axis_figures.scree(self._analysis))

    def loadings(self, axis: int | str = 1) -> go.Figure:
        """An axis's absolute loadings along the genome, with the regions that were dropped."""
        _require(self._analysis.fit.loadings is not None, "only pca, eigenstrat and project give loadings")
        return _shown(self._figures.loadings(self._axis(axis)))

    def shared_variance(self, phenotype: str | None = None) -> go.Figure:
        """The r2 of each axis with a phenotype, the labels and the call rate."""
        given = self._analysis.cohort.phenotypes
        figure = self._figures.shared_variance(
            given[self._phenotype(phenotype)] if given or phenotype else None
        )
        _require(figure, f"it needs labels, or {MIN_R2_SAMPLES} samples with a phenotype")
        assert figure is not None
        return _shown(figure)

    def ancestry(self) -> go.Figure:
        """A stacked bar of each projected sample's proportions."""
        _require(
            "group" in self._figures.groupings, "project samples on a model that was fitted with labels="
        )
        return _shown(ancestry_section.proportions(self._analysis, self._figures.groupings["group"]))

    def against_phenotype(self, axis: int | str = 1, phenotype: str | None = None) -> go.Figure:
        """The phenotype's mean in each tenth of an axis."""
        chosen = self._analysis.cohort.phenotypes
        index = self._phenotype(phenotype)
        return _shown(self._figures.against_phenotype(self._axis(axis), chosen[index]))

    def against_labels(self, axis: int | str = 1) -> go.Figure:
        """A box of an axis's scores for each label."""
        _require("labels" in self._figures.groupings, "give labels=")
        return _shown(self._figures.against_labels(self._axis(axis)))

    def against_call_rate(self, axis: int | str = 1) -> go.Figure:
        """The mean call rate in each tenth of an axis."""
        _require(self._figures.call_rate is not None, "the samples are not known to differ in call rate")
        return _shown(self._figures.against_call_rate(self._axis(axis)))

    def qq(self, phenotype: str | None = None) -> go.Figure:
        """Observed against expected P, before and after the correction."""
        scan = self._scan(phenotype)
        return _shown_for(scan, association_figures.qq(scan))

    def manhattan(self, phenotype: str | None = None) -> go.Figure:
        """P along the genome, before and after the correction."""
        scan = self._scan(phenotype)
        return _shown_for(scan, association_figures.manhattan(scan, self._figures.line))

    def locus(self, lead: int = 1, phenotype: str | None = None) -> go.Figure:
        """P around a lead variant, coloured by r2 with it. Leads count from 1, the best first."""
        scan, line = self._scan(phenotype), self._figures.line
        n_loci = len(scan.tested.leads.loci) if line.has_map else 0
        _require(1 <= lead <= n_loci, f"it holds {counted(n_loci, 'locus', 'loci')} for {scan.tested.name}")
        return _shown_for(scan, locus_figures.locus(scan, lead - 1, line))

    def panel_axes(self, *, color: str | None = None) -> go.Figure:
        """The first two axes from all variants, beside those from the panel alone."""
        return _shown(panel_figures.embeddings(self._panel, self._figures.cloud, self._colouring(color)))

    def panel_accuracy(self) -> go.Figure:
        """Held-out accuracy by panel size, for the method and its baselines."""
        return _shown(panel_figures.accuracy(_evaluated(self._panel.accuracy)))

    def panel_errors(self) -> go.Figure:
        """Held-out error by group."""
        return _shown(panel_figures.errors(_evaluated(self._panel.errors)))

    def panel_redundancy(self) -> go.Figure:
        """The histogram of r2 between the panel's variants."""
        return _shown(panel_figures.redundancy(self._panel))

    def panel_scores(self) -> go.Figure:
        """The panel's variants along the genome, by score."""
        return _shown(panel_figures.scores(self._panel, self._figures.line))

    def panel_genotypes(self) -> go.Figure:
        """A heat map of the leading variants' genotypes."""
        labels = self._figures.groupings.get("labels")
        return _shown(panel_figures.genotypes(self._analysis, self._panel, labels))

    def __repr__(self) -> str:
        return "Figures: " + ", ".join(f"{name}()" for name in vars(Plots) if not name.startswith("_"))

    @property
    def _panel(self) -> MarkerPanel:
        _require(self._analysis.panel is not None, "only aims gives a panel")
        assert self._analysis.panel is not None
        return self._analysis.panel

    def _axis(self, axis: int | str) -> int:
        fit = self._analysis.fit
        _require(fit.k, "there are no axes with k=0")
        return _index("axis", axis if isinstance(axis, str) else f"{fit.axis_prefix}{axis}", fit.axis_names)

    def _phenotype(self, name: str | None) -> int:
        names = [phenotype.name for phenotype in self._analysis.cohort.phenotypes]
        _require(names, "give a phenotype")
        return _index("phenotype", name, names)

    def _scan(self, phenotype: str | None) -> Scan:
        _require(self._analysis.associations is not None, "run eigenstrat with a phenotype")
        return Scan(self._analysis, self._phenotype(phenotype))

    def _colouring(self, name: str | None) -> Figure:
        colourings = self._figures.colourings(self._analysis.cohort.phenotypes)
        return colourings[_index("color", name, [colouring.name for colouring in colourings])].make()


def _index(noun: str, name: str | None, names: Sequence[str]) -> int:
    if name is not None and name not in names:
        listed = ", ".join(names if len(names) <= 12 else [*names[:9], "...", *names[-2:]])
        raise InputError(f"There is no {noun} {name!r}. Choose one of: {listed}.")
    return 0 if name is None else names.index(name)


def _require(condition: Any, remedy: str) -> None:
    if not condition:
        raise InputError(f"This result has no data for that figure: {remedy}.")


def _evaluated(table: Any) -> Any:
    _require(table is not None, "a panel is evaluated only with labels=")
    return table


def _shown(figure: Figure) -> go.Figure:
    return go.Figure(figure["data"], figure["layout"] | {"template": TEMPLATE})


def _shown_for(scan: Scan, figure: Figure) -> go.Figure:
    return _shown(figure).update_layout(title={"text": literal(scan.tested.name)}, margin={"t": 60})

"""All that one run found."""

from dataclasses import dataclass

import polars as pl

from hail_strat.data.associations import Associations
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.panel import MarkerPanel
from hail_strat.data.settings import Settings
from hail_strat.support.progress import Journal


@dataclass(frozen=True, repr=False)
class Analysis:
    """Plain data: it holds no genotype, thread or session.

    Attributes
    ----------
    fit : Fit
        Scores, eigenvalues, loadings and each sample's status, as arrays in input order.
    associations : Associations or None
        The tests, where there was a phenotype.
    panel : MarkerPanel or None
        What `aims` chose, and its evaluation.
    group_distances : DataFrame or None
        The columns of P.fst, where there are two or more labels.
    engine : str
        ``"threads"`` or ``"spark"``.
    """

    settings: Settings
    cohort: Cohort
    fit: Fit
    associations: Associations | None
    panel: MarkerPanel | None
    group_distances: pl.DataFrame | None
    engine: str
    journal: Journal

    @property
    def command(self) -> str:
        return self.settings.command

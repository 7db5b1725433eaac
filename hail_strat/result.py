"""The one result that every analysis returns."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.associations import Associations
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.options import Options
from hail_strat.data.panel import MarkerPanel
from hail_strat.methods.tracy_widom import log_tail
from hail_strat.support.progress import Journal
from plink_adapter import storage
from plink_adapter.errors import InputError


@dataclass(frozen=True, repr=False)
class Result:
    """Axes, and what was done with them. It prints as a summary.

    Attributes
    ----------
    fit : Fit
        Scores, eigenvalues, loadings and each sample's status, as arrays in input order.
    associations : Associations or None
        The tests, where there was a phenotype.
    panel : MarkerPanel or None
        What `aims` chose, and its evaluation.
    """

    command: str
    options: Options
    cohort: Cohort
    fit: Fit
    associations: Associations | None = None
    panel: MarkerPanel | None = None
    journal: Journal = field(default_factory=Journal)

    @property
    def eigenvalues(self) -> np.ndarray:
        return self.fit.eigenvalues

    @cached_property
    def samples(self) -> Any:
        """Each sample's status and scores: a Hail Table for a MatrixTable, else a pandas DataFrame."""
        if self.cohort.input.hail_keys is not None:
            from hail_strat.output.hail.tables import sample_table

            return sample_table(self)
        groups = [] if self.fit.groups is None else self.fit.groups.get_columns()
        return _to_pandas(self.status_frame().hstack([*self.score_columns(), *groups]))

    @cached_property
    def assoc(self) -> Any:
        """The tests: a Hail Table for a MatrixTable, else a pandas DataFrame; None without a phenotype.

        A DataFrame has the columns of P.assoc, after PHENOTYPE when there are several.
        """
        if self.associations is None:
            return None
        if self.cohort.input.hail_keys is not None:
            from hail_strat.output.hail.tables import association_table

            return association_table(self)
        names = [tested.name for tested in self.associations.phenotypes]
        tables = [self.associations.table(index) for index in range(len(names))]
        if len(names) > 1:
            tables = [
                t.select(pl.lit(name).alias("PHENOTYPE"), pl.all())
                for name, t in zip(names, tables, strict=True)
            ]
        return _to_pandas(pl.concat(tables).cast({pl.Float32: pl.Float64}))

    @cached_property
    def aims(self) -> Any:
        """The columns of P.aims, as a pandas DataFrame; None without a panel."""
        return None if self.panel is None else _to_pandas(self.panel.table)

    @cached_property
    def axes(self) -> Any:
        """The columns of P.axes, as a pandas DataFrame."""
        return _to_pandas(self.axis_frame().with_columns(P=np.exp(self.tracy_widom_log_p)))

    @cached_property
    def tracy_widom_log_p(self) -> np.ndarray:
        return np.array([log_tail(statistic) for statistic in self.fit.tracy_widom])

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What P.summary.json holds: settings, versions, counts by reason, and lambda."""
        from hail_strat.output.summary import summarize

        return summarize(self)

    @property
    def plot(self) -> Any:
        """The report's figures, for a notebook."""
        from hail_strat.output.report.plots import Plots

        return Plots(self)

    def write(self, prefix: storage.Location, *, report: bool | None = None) -> list[str]:
        """Write every file at ``prefix``, a path or URL, or none of them; return their names."""
        from hail_strat.output.files import open_outputs, write_result
        from hail_strat.pipeline.opening import reopened

        with open_outputs(prefix, self.command, self.options) as outputs, contextlib.ExitStack() as stack:
            result = self
            if self.options.grm:
                result = replace(self, cohort=stack.enter_context(reopened(self.cohort, self.options)))
            write_result(
                result, outputs, prefix, report=not self.options.no_report if report is None else report
            )
            return outputs.written

    def annotate(self, mt: Any) -> Any:
        """Add the column field ``ancestry`` and the row fields ``eigenstrat`` and ``aim``, joined by key."""
        from hail_strat.output.hail.annotations import annotate

        return annotate(self, mt)

    def residualize(self, data: Any = None, *, phenotype: str | None = None) -> Any:
        """Genotypes and phenotype with the axes and covariates regressed out, over the tested samples.

        A MatrixTable gets them as an entry field and a column field. Without one, the result's own
        fileset is read again, and this yields `hail_strat.pipeline.residuals.ResidualBlock`.
        ``phenotype`` names one of several.
        """
        from hail_strat.pipeline.opening import is_hail_object

        if is_hail_object(data):
            from hail_strat.output.hail.annotations import residualize

            return residualize(self, data, phenotype)
        if self.cohort.input.hail_keys is not None:
            raise InputError("This result is of a MatrixTable: call result.residualize(mt).")
        from hail_strat.pipeline.residuals import residual_blocks

        blocks: Iterator[Any] = residual_blocks(self.cohort, self.fit, self.options, phenotype)
        return blocks

    def status_frame(self) -> pl.DataFrame:
        return self.cohort.samples.select("FID", "IID", *self.fit.roles.columns())

    def score_columns(self, scale: Any = 1.0) -> list[pl.Series]:
        scores = self.fit.scores * scale
        return [pl.Series(name, scores[:, axis]) for axis, name in enumerate(self.fit.axis_names)]

    def axis_frame(self) -> pl.DataFrame:
        fit = self.fit
        columns = {
            "EIGENVALUE": fit.eigenvalues,
            "VARIANCE_SHARE": fit.variance_shares,
            "TW": fit.tracy_widom,
        }
        return pl.DataFrame({"AXIS": fit.axis_names, **columns})

    def __repr__(self) -> str:
        from hail_strat.output.text import describe

        return describe(self.summary)


def _to_pandas(frame: pl.DataFrame) -> Any:
    """Column by column, since Polars' own conversion needs PyArrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})

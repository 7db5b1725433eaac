"""The one result that every analysis returns."""

from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.output import files, tables
from hail_strat.output.summary import summarize
from hail_strat.output.text import describe
from hail_strat.output.views import view_of
from hail_strat.output.views.pandas_tables import by_phenotype, to_pandas
from hail_strat.pipeline.opening import reopened
from hail_strat.support.forking import check_not_forked
from plink_adapter import storage


class Result(Analysis):
    """Axes, and what was done with them. It prints as a summary, and pickles.

    Attributes
    ----------
    fit : Fit
        Scores, eigenvalues, loadings and each sample's status, as arrays in input order. ``fit.variants``
        are the rows of the variants that were fitted on.
    panel : MarkerPanel or None
        What `aims` chose, and its evaluation.
    """

    @property
    def eigenvalues(self) -> np.ndarray:
        """Those of the axes, as in P.eigenval."""
        return self.fit.eigenvalues

    @cached_property
    def samples(self) -> Any:
        """Each sample's status and scores: a Hail Table for a MatrixTable, else a pandas DataFrame."""
        return view_of(self.cohort.source).samples(self)

    @cached_property
    def ancestry(self) -> Any:
        """Each sample's proportion from each labelled group, keyed as `samples`; None without groups."""
        return None if self.fit.ancestry is None else view_of(self.cohort.source).ancestry(self)

    @cached_property
    def assoc(self) -> Any:
        """The tests: a Hail Table for a MatrixTable, else a pandas DataFrame; None without a phenotype.

        A DataFrame has the columns of P.assoc, after PHENOTYPE when there are several. A P under 1e-308 is 0
        here, and CHISQ keeps it.
        """
        return None if self.associations is None else view_of(self.cohort.source).assoc(self)

    @cached_property
    def loadings(self) -> Any:
        """The loadings of axes that this run fitted, or of its panel; else None.

        For a MatrixTable, a Table with ``loadings`` and ``pca_af`` for ``hl.experimental.pc_project``; else a
        pandas DataFrame with the columns of P.loadings.
        """
        return None if self.fit.model is None else view_of(self.cohort.source).loadings(self)

    @cached_property
    def leads(self) -> Any:
        """The columns of P.leads, as a pandas DataFrame, after PHENOTYPE when there are several."""
        if self.associations is None:
            return None
        return by_phenotype(self, lambda number: [tables.leads(self, number)])

    @cached_property
    def aims(self) -> Any:
        """The columns of P.aims, as a pandas DataFrame; None without a panel."""
        return None if self.panel is None else to_pandas(self.panel.table)

    @cached_property
    def fst(self) -> Any:
        """The columns of P.fst, as a pandas DataFrame; None without two labels."""
        return None if self.group_distances is None else to_pandas(self.group_distances)

    @cached_property
    def axes(self) -> Any:
        """The columns of P.axes, as a pandas DataFrame."""
        return to_pandas(tables.axes(self.fit))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What P.summary.json holds: settings, versions, counts by reason, and lambda."""
        return summarize(self)

    @property
    def plot(self) -> Any:
        """The report's figures, for a notebook."""
        from hail_strat.output.report.plots import Plots

        return Plots(self)

    def write(
        self, prefix: storage.Location, *, report: bool | None = None, overwrite: bool = False
    ) -> list[str]:
        """Write every file at ``prefix``, a path or URL, or none of them; return their names."""
        from hail_strat.output import association_files, gram_files

        check_not_forked()
        no_report = self.settings.output.no_report if report is None else not report
        output = replace(self.settings.output, out=prefix, no_report=no_report, overwrite=overwrite)
        analysis = replace(self, settings=replace(self.settings, output=output))
        with files.open_outputs(analysis.settings) as outputs:
            if self.associations is not None:
                association_files.expect(self.cohort, analysis.settings, outputs)
            if output.grm:
                with reopened(self.cohort, self.settings.resources) as genotypes:
                    gram_files.write_fitted_gram(analysis, genotypes, outputs)
            files.write_files(analysis, analysis.summary, outputs)
            return outputs.written

    def annotate(self, mt: Any) -> Any:
        """Add the column field ``ancestry`` and the row fields ``eigenstrat`` and ``aim``, joined by key."""
        return view_of(self.cohort.source).annotate(self, mt)

    def residualize(self, data: Any = None, *, phenotype: str | None = None) -> Any:
        """Genotypes and phenotype with the axes and covariates regressed out, over the unrelated samples.

        A MatrixTable gets them as an entry field and a column field. Without one, the result's own
        genotypes are read again, and this yields blocks with ``variants`` (rows of `assoc`), ``genotypes``
        and ``phenotype``. The keyword ``phenotype`` names one of several.
        """
        return view_of(self.cohort.source).residualize(self, data, phenotype)

    def __getstate__(self) -> dict[str, Any]:
        """Without the tables that were asked for, which can be made again."""
        kept = {"summary", *(field.name for field in fields(self))}
        return {name: value for name, value in vars(self).items() if name in kept}

    def __repr__(self) -> str:
        return describe(self, self.summary)

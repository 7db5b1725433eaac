"""Refuses what cannot be tested, before any pass."""

from dataclasses import replace

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.limits import MAX_SPREAD
from hail_strat.data.settings import AssociationSettings
from hail_strat.methods.association.basis import COLLINEAR, orthonormal_basis, residual_of
from hail_strat.methods.association.logistic import separating_predictor
from hail_strat.methods.correlations import squared_correlations
from hail_strat.pipeline.columns import usable_phenotypes
from hail_strat.support import progress
from plink_adapter.covariates import Covariates
from plink_adapter.errors import InputError
from plink_adapter.phenotypes import Phenotype


def is_logistic(phenotype: Phenotype, settings: AssociationSettings) -> bool:
    return phenotype.is_binary and settings.test != "linear"


_LEAVE_OUT = "Leave its column out with --covar-name, or its variant out of --condition."


def check_design(cohort: Cohort, settings: AssociationSettings, fixed_k: int | None) -> tuple[Cohort, int]:
    """The cohort with the phenotypes that can be tested, and the most axes that their samples allow."""
    if not cohort.phenotypes:
        return cohort, cohort.n_samples
    for phenotype in cohort.phenotypes:
        if settings.test == "logistic" and not phenotype.is_binary:
            raise InputError(
                f"--test logistic needs case/control, but {phenotype.name} is quantitative. Leave --test out."
            )
    checker = _DesignChecker(cohort, settings, 1 if fixed_k is None else fixed_k)
    usable, skipped = usable_phenotypes(cohort.phenotypes, checker.checked)
    cohort = replace(cohort, phenotypes=usable, skipped_phenotypes=cohort.skipped_phenotypes | skipped)
    return cohort, checker.most_axes


class _DesignChecker:
    """Checks each phenotype against the covariates and ``k`` axes."""

    def __init__(self, cohort: Cohort, settings: AssociationSettings, k: int) -> None:
        self._covariates, self._has_covariates = cohort.covariates, cohort.has_covariates
        self._settings, self._k, self.most_axes = settings, k, cohort.n_samples
        # Phenotypes that follow each other often have the same samples.
        self._last_included, self._last_basis = np.empty(0, bool), np.empty((0, 0))
        _check_covariates(Covariates(cohort.covariates.names, cohort.covariates.values[self._has_covariates]))

    def checked(self, phenotype: Phenotype) -> Phenotype:
        included = self._has_covariates & ~np.isnan(phenotype.values)
        values, k, n_covariates = phenotype.values[included], self._k, len(self._covariates.names)
        if (most_axes := len(values) - n_covariates - 3) < k:
            raise InputError(
                f"{len(values):,} samples have {phenotype.name} and all covariates, and a test with k={k} "
                f"and {n_covariates} covariates needs {k + n_covariates + 3}. Add samples, or use fewer axes "
                "(--k) or covariates."
            )
        if np.ptp(values) == 0:
            what = (
                ("all controls", "all cases")[int(values[0])] if phenotype.is_binary else f"all {values[0]:g}"
            )
            raise InputError(
                f"The phenotype {phenotype.name} is constant: its {len(values):,} samples are {what}. "
                "Give another with --pheno, or run pca for the axes alone."
            )
        _check_scale(f"The phenotype {phenotype.name}", values)
        if n_covariates:
            self._check_not_determined(phenotype, included)
        if is_logistic(phenotype, self._settings):
            self._check_not_separated(phenotype)
            # With more, the axes alone would often tell every case from every control.
            n_rarer = int(min(values.sum(), len(values) - values.sum()))
            most_axes = min(most_axes, max(k, min(len(values) // 4, 2 * n_rarer) - n_covariates))
        self.most_axes = min(self.most_axes, most_axes)
        return phenotype

    def _check_not_determined(self, phenotype: Phenotype, included: np.ndarray) -> None:
        covariates, names = self._covariates.values[included], self._covariates.names
        if not np.array_equal(included, self._last_included):
            self._last_included, (self._last_basis, redundant) = included, orthonormal_basis(covariates)
            if redundant:
                progress.warn(
                    f"Among the samples with {phenotype.name}, these covariates add nothing and are not "
                    f"used: {', '.join(names[index] for index in redundant)}."
                )
        centred = phenotype.values[included] - phenotype.values[included].mean()
        if np.linalg.norm(residual_of(centred, self._last_basis)) <= 10 * COLLINEAR * np.linalg.norm(centred):
            closest = np.argmax(squared_correlations(centred, covariates))
            raise InputError(
                f"The covariates determine the phenotype {phenotype.name}: is {names[closest]} a copy of it? "
                f"{_LEAVE_OUT}"
            )

    def _check_not_separated(self, phenotype: Phenotype) -> None:
        if not self._covariates.names:
            return
        values = np.where(self._has_covariates, phenotype.values, np.nan)
        if (index := separating_predictor(values, self._covariates.values)) is not None:
            raise InputError(
                f"The covariate {self._covariates.names[index]} tells the cases of {phenotype.name} from its "
                f"controls, which leaves nothing for a variant to explain. {_LEAVE_OUT}"
            )


def _check_covariates(complete: Covariates) -> None:
    # With fewer samples than covariates, the count is the cause to name.
    if len(complete.values) < len(complete.names) + 3:
        return
    for name, values in zip(complete.names, complete.values.T, strict=True):
        _check_scale(f"The covariate {name}", values)
    if redundant := orthonormal_basis(complete.values)[1]:
        is_constant = np.ptp(complete.values[:, redundant[0]]) == 0
        cause = "constant" if is_constant else "collinear with the covariates before it"
        raise InputError(f"The covariate {complete.names[redundant[0]]} is {cause}. {_LEAVE_OUT}")


def _check_scale(title: str, values: np.ndarray) -> None:
    spread = float(values.max()) - float(values.min())
    if spread and not 1 / MAX_SPREAD <= spread <= MAX_SPREAD:
        raise InputError(
            f"{title} has values that span {spread:.3g}, outside the limits of {1 / MAX_SPREAD:g} to "
            f"{MAX_SPREAD:g}. Change its unit, or write NA for a code that means missing."
        )

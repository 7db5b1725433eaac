"""Runs the mixed model on a ``families.Cohort``, and holds its dense float64 twin."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cohorts import ENGINE, as_genotypes
from hail_strat.methods.association import mixed
from hail_strat.methods.association.null_fit import fit_null_model
from scans import scan


def null_models(phenotypes, predictors, *, is_logistic=False, calibrate=False):
    return [fit_null_model(y, predictors, is_logistic=is_logistic, calibrate=calibrate) for y in phenotypes]


def kinship_of(cohort, relatives=None, samples=None):
    samples = np.ones(len(cohort.family), bool) if samples is None else samples
    return mixed.Kinship.of(as_genotypes(cohort.dosages), cohort.chromosome - 1, samples, relatives, ENGINE)


def chromosome_groups(kinship, chromosomes):
    genotypes = kinship.matrix.genotypes
    return [
        mixed.VariantGroup(genotypes.select(variants=kinship.segment == number - 1), number - 1)
        for number in chromosomes
    ]


def statistics_of(kinship, groups, models, variances):
    """(the groups' variants, phenotypes, fields)."""
    parts = [{} for _ in groups]
    for number, own in mixed.with_random_effects(kinship, groups, models, variances, seed=0):
        statistics = np.concatenate(scan(groups[number].genotypes, list(own.values())))
        parts[number] |= zip(own, statistics.swapaxes(0, 1), strict=True)
    return np.concatenate([np.stack([part[key] for key in sorted(part)], axis=1) for part in parts])


def naive_kinship(dosages):
    frequency = (1 + np.nansum(dosages, axis=1)) / (2 + 2 * np.sum(~np.isnan(dosages), axis=1))
    centred = np.nan_to_num(dosages - np.nanmean(dosages, axis=1, keepdims=True))
    x = (centred / np.sqrt(frequency * (1 - frequency))[:, None])[centred.any(axis=1)]
    return x.T @ x / (2 * len(x))


@dataclass
class NaiveModel:
    """A null model's residuals, with a variance that is a weighted sum of ``matrices`` and I."""

    model: object
    matrices: list

    def __post_init__(self):
        at = self.model.included
        self.z, self.root = self.model.residuals[at], self.model.root_weights[at]
        self.design = np.column_stack([np.ones(at.sum()), self.model.predictors[at]]) * self.root[:, None]
        self.matrices = [matrix[np.ix_(at, at)] for matrix in self.matrices] + [np.eye(at.sum())]
        # Error contrasts: an orthonormal basis of what the predictors leave.
        self.contrasts = np.linalg.svd(self.design)[0][:, np.linalg.matrix_rank(self.design) :]
        self.projected = np.array([self.contrasts.T @ matrix @ self.contrasts for matrix in self.matrices])

    def precision(self, components):
        return self.contrasts @ np.linalg.inv(np.tensordot(components, self.projected, 1)) @ self.contrasts.T

    def reml(self):
        """The components, summing to 1, by a search of the likelihood that uses no derivative."""
        z = self.contrasts.T @ self.z

        def deviance(log_ratios):
            variance = np.tensordot(np.exp([*log_ratios, 0]), self.projected, 1)
            return np.linalg.slogdet(variance)[1] + len(z) * np.log(z @ np.linalg.solve(variance, z))

        start = np.full(len(self.matrices) - 1, -0.5)
        best = minimize(deviance, start, method="Nelder-Mead", options={"xatol": 3e-3, "fatol": 1e-3}).x
        return np.exp([*best, 0]) / np.exp([*best, 0]).sum()

    def variance_ratio(self, components, dosages):
        x = dosages[:, self.model.included] * self.root
        return np.vdot(x @ self.precision(components), x) / np.sum((x @ self.contrasts) ** 2)

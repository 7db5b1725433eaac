"""The association test of a cohort: its checks, and the rules of each kind of chromosome."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hail_strat.data.associations import Associations, TestedPhenotype
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.limits import MAX_SPREAD, PHENOTYPES_PER_PASS
from hail_strat.data.options import Options
from hail_strat.methods.association.basis import COLLINEAR, orthonormal_basis
from hail_strat.methods.association.null_model import fit_null_model
from hail_strat.methods.association.scan import inflation, scan
from hail_strat.methods.association.statistics import Field, Note, untested
from hail_strat.support import progress
from plink_adapter.chromosomes import Chromosome
from plink_adapter.errors import InputError
from plink_adapter.phenotypes import Phenotype

MALE, UNKNOWN_SEX = 1, 0


@dataclass(frozen=True)
class Stratum:
    """Variants (indices) that are tested alike: on the flagged ``samples``, adjusted for ``predictors``."""

    variants: np.ndarray
    samples: np.ndarray
    predictors: np.ndarray
    #: The reason to give when it has no sample.
    why_empty: Note = Note.TOO_FEW_SAMPLES


def _test_of(phenotype: Phenotype, options: Options) -> str:
    default = "linear" if options.preset == "paper" else "logistic"
    return (options.test or default) if phenotype.is_binary else "linear"


def check_design(cohort: Cohort, options: Options) -> int:
    """Refuse what cannot be tested, before any pass. Returns the most axes that the samples allow."""
    covariates, most_axes = cohort.covariates, cohort.n_samples
    checked: dict[bytes, np.ndarray] = {}
    has_covariates = ~np.isnan(covariates.values).any(axis=1)
    for name, values in zip(covariates.names, covariates.values.T, strict=True):
        _check_scale(f"The covariate {name}", values[has_covariates])
    for phenotype in cohort.phenotypes:
        if options.test == "logistic" and not phenotype.is_binary:
            raise InputError(
                f"--test logistic needs case/control, but {phenotype.name} is quantitative. Leave --test out."
            )
        included = has_covariates & ~np.isnan(phenotype.values)
        values, k = phenotype.values[included], options.k if isinstance(options.k, int) else 1
        most_axes = min(most_axes, len(values) - len(covariates.names) - 3)
        if most_axes < k:
            raise InputError(
                f"{len(values):,} samples have {phenotype.name} and all covariates, and a test with k={k} "
                f"and {len(covariates.names)} covariates needs {k + len(covariates.names) + 3}. "
                "Add samples, or use fewer axes (--k) or covariates."
            )
        if np.ptp(values) == 0:
            what = (
                ("all controls", "all cases")[int(values[0])] if phenotype.is_binary else f"all {values[0]:g}"
            )
            raise InputError(
                f"The phenotype {phenotype.name} is constant: its {len(values):,} samples are {what}. "
                "Give another with --pheno, or run pca for the axes alone."
            )
        if _test_of(phenotype, options) == "logistic":
            # With more, the axes alone would often tell every case from every control.
            n_rarer = int(min(values.sum(), len(values) - values.sum()))
            most_axes = min(most_axes, max(k, min(len(values) // 4, 2 * n_rarer) - len(covariates.names)))
        _check_scale(f"The phenotype {phenotype.name}", values)
        if (pattern := included.tobytes()) not in checked:
            checked = {pattern: _covariate_basis(cohort, included, phenotype)}
        centred = values - values.mean()
        if np.linalg.norm(
            centred - checked[pattern] @ (checked[pattern].T @ centred)
        ) <= 10 * COLLINEAR * np.linalg.norm(centred):
            closest = np.abs(centred @ _unit_columns(covariates.values[included])).argmax()
            raise InputError(
                f"The covariates determine the phenotype {phenotype.name}: is {covariates.names[closest]} a "
                "copy of it? Leave that out with --covar-name."
            )
    return most_axes


def _check_scale(title: str, values: np.ndarray) -> None:
    spread = float(values.max()) - float(values.min()) if len(values) else 0
    if spread and not 1 / MAX_SPREAD <= spread <= MAX_SPREAD:
        raise InputError(
            f"{title} has values that span {spread:.3g}, outside the limits of {1 / MAX_SPREAD:g} to "
            f"{MAX_SPREAD:g}. Change its unit, or write NA for a code that means missing."
        )


def _unit_columns(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    scaled: np.ndarray = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return scaled


def _covariate_basis(cohort: Cohort, included: np.ndarray, phenotype: Phenotype) -> np.ndarray:
    """A covariate may lose its variation among one phenotype's samples, and is then just not used for it."""
    covariates = cohort.covariates
    basis, redundant = orthonormal_basis(covariates.values[included])
    if redundant:
        complete = covariates.values[~np.isnan(covariates.values).any(axis=1)]
        for index in orthonormal_basis(complete)[1][:1]:
            cause = (
                "constant" if np.ptp(complete[:, index]) == 0 else "collinear with the covariates before it"
            )
            raise InputError(
                f"The covariate {covariates.names[index]} is {cause}. Leave it out with --covar-name."
            )
        names = ", ".join(covariates.names[index] for index in redundant)
        progress.warn(
            f"Among the samples with {phenotype.name}, these covariates add nothing and are not used: "
            f"{names}."
        )
    return basis


def strata(cohort: Cohort, fit: Fit, options: Options) -> Iterator[Stratum]:
    """On X, sex is a covariate where known; on Y only males count. Calls count as stored, as in PLINK 2."""
    predictors = np.hstack([fit.scores, cohort.covariates.values])
    tested = ~fit.left_out(options.keep_related) & ~np.isnan(predictors).any(axis=1)
    sex, biallelic = cohort.samples["SEX"].to_numpy(), cohort.variants["BIALLELIC"].to_numpy()
    is_x, is_y, is_male = cohort.kinds == Chromosome.X, cohort.kinds == Chromosome.Y, sex == MALE
    for stratum in (
        Stratum(np.flatnonzero(biallelic & ~is_x & ~is_y), tested, predictors),
        Stratum(
            np.flatnonzero(biallelic & is_x),
            tested,
            np.column_stack([predictors, is_male, sex == UNKNOWN_SEX]),
        ),
        Stratum(np.flatnonzero(biallelic & is_y), tested & is_male, predictors, Note.NO_MALES),
    ):
        if len(stratum.variants):
            yield stratum


def associate(cohort: Cohort, fit: Fit, options: Options) -> Associations:
    tests = [_test_of(phenotype, options) for phenotype in cohort.phenotypes]
    progress.say(f"Testing {cohort.n_variants:,} variants.")
    statistics = untested(cohort.n_variants, len(tests), Note.MULTIALLELIC)
    for stratum in strata(cohort, fit, options):
        models = {}
        for index, (phenotype, name) in enumerate(zip(cohort.phenotypes, tests, strict=True)):
            values = np.where(stratum.samples, phenotype.values, np.nan)
            if np.isnan(values).all():
                note = Note.TOO_FEW_SAMPLES if stratum.samples.any() else stratum.why_empty
                statistics[stratum.variants, index] = untested(1, 1, note)[0]
            elif np.nanmin(values) == np.nanmax(values):
                statistics[stratum.variants, index] = untested(1, 1, Note.CONSTANT_PHENOTYPE)[0]
            else:
                models[index] = fit_null_model(
                    values,
                    stratum.predictors,
                    is_logistic=name == "logistic",
                    calibrate=options.preset != "paper",
                )
        genotypes = cohort.tested_genotypes.select(variants=stratum.variants)
        for start in range(0, len(models), PHENOTYPES_PER_PASS):
            columns = list(models)[start : start + PHENOTYPES_PER_PASS]
            for span, part in scan(genotypes, [models[index] for index in columns]):
                statistics[np.ix_(stratum.variants[span], np.array(columns))] = part

    tested = ~fit.left_out(options.keep_related) & ~np.isnan(cohort.covariates.values).any(axis=1)
    phenotypes = []
    for index, phenotype in enumerate(cohort.phenotypes):
        values = phenotype.values[tested & ~np.isnan(phenotype.values)]
        raw, adjusted = (
            inflation(statistics[cohort.autosomal, index, f])
            for f in (Field.RAW_CHI_SQUARE, Field.CHI_SQUARE)
        )
        n_cases = int(values.sum()) if phenotype.is_binary else None
        phenotypes.append(TestedPhenotype(phenotype.name, tests[index], len(values), n_cases, raw, adjusted))
        if np.isnan(statistics[:, index, Field.CHI_SQUARE]).all():
            counts = np.bincount(statistics[:, index, Field.NOTE].astype(int))
            commonest = Note(int(counts.argmax())).name.lower()
            progress.warn(
                f"No variant could be tested for {phenotype.name}; the commonest reason is {commonest}."
                + " With few cases or samples, lower --k." * ("explained" in commonest or "few" in commonest)
            )
    return Associations(cohort.variants, statistics, phenotypes)

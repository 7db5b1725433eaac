"""Laplacian eigenfunctions of a cohort: screen as for principal axes, but remove no outlier."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from hail_strat.data import limits
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit, Region, Status
from hail_strat.data.options import Options
from hail_strat.methods.axes import AFFORDABLE_GRAM_SAMPLES, Axes
from hail_strat.methods.laplacian import Eigenfunctions, eigenfunctions
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.opening import thread_count
from hail_strat.pipeline.rounds import Rounds
from hail_strat.pipeline.screening import Screening, screen
from hail_strat.support import progress
from plink_adapter.covariates import Covariates
from plink_adapter.errors import InputError

#: Up to this many samples the graph is whole. Beyond, the work is in proportion to samples x landmarks.
MAX_EXACT_SAMPLES, DEFAULT_LANDMARKS = 5000, 2000
#: However little memory is spare, a graph of this many fits in what every run is allowed.
MIN_LANDMARKS = 1000
#: One block of the solver holds these, and a few more that are less accurate.
FIRST_AXES = 10
#: The largest components are a covariate each; the others share one.
MAX_COMPONENT_COLUMNS = 20


@dataclass(frozen=True)
class Screened:
    """``matrix`` has a row for each of the cohort's ``variants``; ``axes`` are its principal ones."""

    screening: Screening
    variants: np.ndarray
    matrix: Standardized
    axes: Axes
    regions: list[Region]

    @property
    def relative_call_rates(self) -> np.ndarray:
        rates = self.screening.call_rate
        assert rates is not None
        return rates / rates[self.matrix.samples].mean()

    def fit(self, scores: np.ndarray, variances: np.ndarray) -> Fit:
        """The result for axes with these scores of every sample, and these genotype variances."""
        roles, k = self.screening.roles, len(variances)
        roles.assign(np.isnan(scores[:, 0]), Status.LOW_CALL_RATE, "too_few_calls_to_place")
        regions = [asdict(region) for region in self.regions]
        return Fit(
            roles=roles,
            scores=scores,
            n_fitted=self.matrix.n_samples,
            eigenvalues=variances,
            variance_shares=variances / self.matrix.gram_trace,
            tracy_widom=np.full(k, np.nan),
            call_rate=self.screening.call_rate,
            regions=self.regions,
            relatives=self.screening.relatives,
            details=self.screening.details()
            | {"variants_fitted": self.matrix.n_used, "k": k, "long_range_ld_regions": regions},
        )


@contextlib.contextmanager
def screened(cohort: Cohort, options: Options, n_axes: int) -> Iterator[Screened]:
    """Small populations are what eigenfunctions and panels are for, so outliers stay."""
    screening = screen(cohort, options)
    variants = np.flatnonzero(screening.variants.kept)
    with cohort.genotypes.select(variants=variants).cached() as genotypes:
        rounds = Rounds(cohort, replace(options, outlier_rounds=0, k=None), screening, genotypes, variants)
        # Converging on axes of noise takes the most passes, so a large cohort first shows if it needs many.
        is_tentative = cohort.n_samples > AFFORDABLE_GRAM_SAMPLES and not isinstance(options.k, int)
        matrix, axes, _ = rounds.settle(min(n_axes, FIRST_AXES) if is_tentative else n_axes)
        if (
            is_tentative
            and n_axes > FIRST_AXES
            and axes.spectrum.n_significant() >= axes.vectors.shape[1] - 2
        ):
            matrix, axes, _ = rounds.settle(n_axes)
        yield Screened(screening, variants, matrix, axes, rounds.regions)


def fit_laplacian(cohort: Cohort, options: Options, least_k: int = 1) -> Fit:
    """``least_k`` bounds a K that is chosen from the data."""
    n_landmarks = count_landmarks(cohort, options)
    # The principal axes serve only to find long-range LD, which needs no Gram matrix.
    with screened(cohort, replace(options, solver="iterative"), 1) as data:
        progress.say("Building the graph of samples.")
        result = eigenfunctions(
            data.matrix,
            k=options.k if isinstance(options.k, int) else None,
            least_k=least_k,
            epsilon=options.epsilon,
            t=options.t,
            n_landmarks=n_landmarks,
            call_rates=data.relative_call_rates,
            seed=options.seed,
        )
    return laplacian_fit(data, result, options)


def count_landmarks(cohort: Cohort, options: Options) -> int:
    """All samples while their graph is cheap and fits in memory."""
    # The Gram matrix as the workers sum it; the graphs that follow take less.
    bytes_per_pair = 16 + 8 * thread_count(options)
    affordable = max(MIN_LANDMARKS, math.isqrt(cohort.spare_bytes // bytes_per_pair))
    if options.landmarks is None:
        is_whole = cohort.n_samples <= min(affordable, MAX_EXACT_SAMPLES)
        return cohort.n_samples if is_whole else min(affordable, DEFAULT_LANDMARKS)
    if (wanted := min(options.landmarks, cohort.n_samples)) > affordable:
        raise InputError(
            f"A graph of {wanted:,} landmarks needs {wanted**2 * bytes_per_pair // limits.MB:,} MB, and "
            f"there is room for {affordable:,} of them. Lower --landmarks, or allow more with --memory."
        )
    return wanted


def laplacian_fit(data: Screened, result: Eigenfunctions, options: Options) -> Fit:
    k, sizes = len(result.eigenvalues), np.bincount(result.components)
    if isinstance(options.k, int) and options.k > k:
        raise InputError(
            f"k={options.k}, but the graph of {result.n_landmarks:,} samples has only {k} axes, since each "
            "of its components takes one. Lower --k, or raise --epsilon."
        )
    if not result.converged:
        progress.warn("The eigenfunctions had not converged. Lower --k, or raise --epsilon.")
    if len(sizes) > 1:
        progress.warn(
            f"At epsilon {result.epsilon:g} the graph has {len(sizes):,} components; the largest holds "
            f"{sizes[0]:,} of {sizes.sum():,} samples. The axes show structure within components, not "
            "between them, so the components are covariates too."
        )
    scores = np.where(data.relative_call_rates[:, None] > 0, result.vectors, np.nan)
    fit = data.fit(scores, result.variances)
    graph = {
        "epsilon": result.epsilon,
        "t": options.t,
        "edge_share": result.edge_share,
        "landmarks": result.n_landmarks,
        "components": len(sizes),
        "component_sizes": sizes[:MAX_COMPONENT_COLUMNS].tolist(),
    }
    return replace(
        fit,
        eigenvalues=result.eigenvalues,
        axis_prefix="LAP",
        components=result.components,
        details=fit.details | {"converged": result.converged, "graph": graph},
    )


def with_components(cohort: Cohort, fit: Fit) -> Cohort:
    """Add 0/1 covariates for the components after the largest: no axis holds the differences between them."""
    if fit.components is None or not fit.components.any():
        return cohort
    n_own = min(int((np.bincount(fit.components)[1:] > 1).cumprod().sum()), MAX_COMPONENT_COLUMNS)
    columns = {f"COMPONENT{number + 1}": fit.components == number for number in range(1, n_own + 1)}
    if (others := fit.components > n_own).any():
        columns["COMPONENT_OTHER"] = others
    old = cohort.covariates
    names = [f"{name}_covar" if name in columns else name for name in old.names]
    covariates = Covariates([*names, *columns], np.column_stack([old.values, *columns.values()]))
    # Any copy in memory goes along, instead of being made again.
    return replace(cohort, covariates=covariates, stored=cohort.tested_genotypes, is_copied=False)

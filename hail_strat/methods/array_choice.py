"""Chooses the arrays whose samples are worth the variants that fitting them costs.

The power to see structure goes as samples times variants (Patterson, Price and Reich 2006).
"""

import numpy as np

from hail_strat.kernels.calls import Calls, Counts, SampleMask
from hail_strat.methods.arrays import Array

#: More variants than this add nothing to the axes.
AMPLE_VARIANTS = 50_000
#: The share of the best power that must remain to fit more samples, or an ancestry that the fit lacks.
MIN_POWER, MIN_POWER_FOR_ANCESTRY = 0.75, 0.1
#: On fewer variants, a sample's scores are noise.
MIN_VARIANTS_TO_PLACE = 100
#: An array has an ancestry of its own if tests of its samples against the rest are inflated by this much,
#: and by this many standard errors.
MAX_INFLATION, MIN_ERRORS = 1.5, 5.0
#: The rough axes that those tests are corrected for, and the most samples that they are taken from.
N_AXES, MAX_SAMPLES = 10, 500


def choose_arrays(sketch: Calls, arrays: list[Array], n_variants: int) -> tuple[list[Array], list[Array]]:
    """The arrays to fit, and those to project. Any other cannot be compared with the fitted ones.

    ``sketch`` is a random choice of ``n_variants``.
    """
    sizes = np.array([array.samples.sum() for array in arrays])
    typed, scale = np.array([array.variants for array in arrays]), n_variants / len(sketch)

    def powers_with_each(chosen: list[int]) -> np.ndarray:
        n_shared = scale * (typed & typed[chosen].all(axis=0)).sum(axis=1)
        return np.asarray((sizes[chosen].sum() + sizes) * np.minimum(n_shared, AMPLE_VARIANTS))

    order, powers = list[int](), list[float]()
    for _ in arrays:
        with_each = powers_with_each(order)
        with_each[order] = -1
        order.append(int(with_each.argmax()))
        powers.append(with_each.max())
    n_fitted = 1 + np.flatnonzero(np.array(powers) >= MIN_POWER * max(powers))[-1]
    fitted, projected = order[:n_fitted], []
    for number in order[n_fitted:]:
        if not _has_own_ancestry(sketch, arrays[number], [arrays[other] for other in fitted]):
            projected.append(number)
        elif powers_with_each(fitted)[number] >= MIN_POWER_FOR_ANCESTRY * max(powers):
            fitted.append(number)
    n_shared = scale * (typed & typed[fitted].all(axis=0)).sum(axis=1)
    return [arrays[n] for n in fitted], [arrays[n] for n in projected if n_shared[n] >= MIN_VARIANTS_TO_PLACE]


def _has_own_ancestry(sketch: Calls, array: Array, fitted: list[Array]) -> bool:
    """Whether the array's allele frequencies differ from the ``fitted`` in a way that their axes miss."""
    rows = np.flatnonzero(np.any([other.samples for other in fitted], axis=0))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MAX_SAMPLES])
    ours, theirs = (
        Counts(sketch.count(SampleMask.of(flags)), int(flags.sum()))
        for flags in (array.samples, np.isin(np.arange(sketch.n_samples), rows))
    )
    pooled = Counts(ours.table + theirs.table, ours.n_samples + theirs.n_samples)
    usable = (
        np.all([other.variants for other in fitted], axis=0) & (theirs.n_called > 0) & (pooled.maf > 0.05)
    )
    compared = usable & array.variants & (ours.n_called > 0)
    if (n_free := compared.sum() - N_AXES) <= 0:
        return False
    spread = np.sqrt(pooled.sum_of_squares / np.maximum(pooled.n_called, 1) + 1e-12)
    standard = np.nan_to_num((sketch.transposed()[rows].dosages() - theirs.mean) / spread)
    vectors = np.linalg.eigh(standard[:, usable] @ standard[:, usable].T)[1][:, -N_AXES:]
    error = np.sqrt(1 / ours.n_called[compared] + 1 / theirs.n_called[compared])
    loadings = standard[:, compared].T @ vectors / error[:, None]
    z = ((ours.mean - theirs.mean) / spread)[compared] / error
    residuals = z - loadings @ np.linalg.lstsq(loadings, z, rcond=None)[0]
    return bool(residuals @ residuals / n_free > max(MAX_INFLATION, 1 + MIN_ERRORS * np.sqrt(2 / n_free)))

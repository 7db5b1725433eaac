"""A linear mixed model's variance for variants that only some samples have, as when arrays are merged.

One array may hold the families, or have a mean of its own, so its samples are no random draw. Given the
residuals r = P z, a score's variance is in proportion to r'Ar over the called samples, where A holds the
correlations of their genotypes. That holds whatever the phenotype's model is.
"""

import numpy as np

from hail_strat.methods.association.design import Design
from hail_strat.methods.association.random_effect import RandomEffect, Relatives
from hail_strat.methods.association.variants import DECODED_ENTRIES, CenteredVariants, called_samples

#: With a smaller share of its calls missing, it matters little whose they are.
MATERIAL_MISSING_SHARE = 0.05
#: Added to the diagonal of an orthonormal basis's Gram matrix, which missing calls can make singular.
RIDGE = 1e-5
#: Estimated kinships need not make a covariance matrix, so a variance keeps at least this share.
MIN_SHARE = 0.05
#: What a heritability near 1 gives. Any more of x'Px's shortfall is not from these pairs.
MAX_STRENGTH = 2.0
TINY = 1e-30


def missing_call_factors(variants: CenteredVariants, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """What multiplies the typical x'Px / x'x, and what a variant's own. Each is (n_variants, n_models)."""
    of_typical, of_own = np.ones((2, len(variants.n_called), len(design.models)))
    first, share = design.models[0], variants.n_called / design.mask.n_included
    chosen = np.flatnonzero((share > 0) & (share < 1 - MATERIAL_MISSING_SHARE))
    effects = {
        index: effect
        for index, model in enumerate(design.models)
        if (effect := model.random_effect) and effect.residuals.any()
    }
    relatives = next((effect.relatives for effect in effects.values()), None)
    if first.is_logistic or relatives is None or not len(chosen):
        return of_typical, of_own
    basis = design.table.table[:, : design.table.n_basis].T.astype(np.float32, order="C")
    step = max(8, DECODED_ENTRIES // len(design.included))
    for batch in np.split(chosen, range(step, len(chosen), step)):
        flags = np.vstack([design.included, called_samples(variants, design, batch)])
        samples = _CalledSamples(flags, basis, relatives, first.root_weights)
        for index, effect in effects.items():
            of_typical[batch, index] = factors = samples.variance_factors(effect)
            if effect.precision is not None:
                of_own[batch, index] = factors / samples.foreseen_factors(effect)
    return of_typical, of_own


class _CalledSamples:
    """Rows of flags: first all the design's samples, then those that each variant has."""

    def __init__(
        self, flags: np.ndarray, basis: np.ndarray, relatives: Relatives, root_weights: np.ndarray
    ) -> None:
        self._relatives, self._basis, self._root = relatives, basis, root_weights.astype(np.float32)
        self._called, self._count = flags.astype(np.float32), flags.sum(axis=1)
        self._share = self._count[1:] / self._count[0]
        own_basis = self._called[:, None] * basis
        inverses = np.linalg.inv(own_basis @ basis.T + RIDGE * np.eye(len(basis)))
        #: Times a vector, its coefficients over the called samples.
        self._fitters = inverses.astype(np.float32) @ own_basis
        first, second = relatives.pairs.T
        #: The hat matrix at each pair, counted both ways.
        self._leverages = 2 * np.einsum("vkp,kp->vp", self._fitters.take(first, 2), basis[:, second])
        self._leverages *= self._called[:, second]
        # Relatives have like axes, so adjustment takes more of a dosage than one degree of freedom each.
        self._absorbed = len(basis) + self._leverages @ relatives.correlation
        self._left = np.maximum(1 - self._absorbed / self._count, MIN_SHARE)

    def variance_factors(self, effect: RandomEffect) -> np.ndarray:
        """The score's variance over what it would be if as many calls were missing at random."""
        whole = (effect.residuals / np.abs(effect.residuals).max()).astype(np.float32)
        rows = self._called * (whole - self._fitters @ whole @ self._basis) * self._root
        excess = self._relatives.pair_sums(rows, self._relatives.correlation)
        excess /= np.maximum(np.einsum("...j,...j->...", rows, rows), TINY)
        seen, if_random = np.maximum([1 + excess[1:], 1 + self._share * excess[0]], MIN_SHARE)
        shrinkage = self._left / np.maximum(1 - len(self._basis) / self._count, MIN_SHARE)
        factors: np.ndarray = seen / if_random * shrinkage[0] / shrinkage[1:]
        return factors

    def foreseen_factors(self, effect: RandomEffect) -> np.ndarray:
        """How far own x'Px / x'x already differ from the typical one here, so as not to count that twice.

        Their mean is that of P's diagonal, less a part for each pair of relatives who are both called.
        """
        assert effect.diagonal is not None
        pairs, correlation = self._relatives.pairs, self._relatives.correlation
        diagonal = self._called @ effect.diagonal / self._count
        # In a family, -P_ij is about P_ii A_ij over the row sum of A, times a strength that the whole sets.
        row_sums = 1 + np.bincount(pairs.ravel(), correlation.repeat(2), len(effect.diagonal))
        entries = correlation * (effect.diagonal / row_sums)[pairs].mean(axis=1)
        of_pairs = self._relatives.pair_sums(self._called, entries * correlation) / self._count
        strength = np.clip((diagonal[0] - effect.variance_ratio) / max(of_pairs[0], TINY), 0, MAX_STRENGTH)
        typical = effect.typical_ratio(self._count)
        ratios = diagonal - strength * of_pairs
        # The rest comes from distant pairs, which thin out as they do when calls are missing at random.
        ratios += (effect.variance_ratio - ratios[0]) * self._count / self._count[0]
        ratios = np.maximum(ratios, MIN_SHARE * typical)
        along_basis = diagonal - strength * (self._leverages @ entries) / len(self._basis)
        kept = np.maximum(1 - along_basis * self._absorbed / (ratios * self._count), MIN_SHARE) / self._left
        factors: np.ndarray = (ratios / typical * kept / kept[0])[1:]
        return factors

"""How the variance of a score differs from what it would be for a variant that relatives do not share.

The factor is x'Px / x'x for the tested variants x, over the same for independent noise. It is 1 among
unrelated samples, and less in families. A sum of a chromosome's variants with random signs has the mean of
their quadratic forms, so that a few such probes do the work of many single variants.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from hail_strat.methods.association.mixed.conjugate_gradients import (
    System,
    row_products,
    rows_per_pass,
    solve,
)
from hail_strat.methods.association.mixed.design import MixedDesign, random_signs
from hail_strat.methods.association.mixed.groups import VariantGroup
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import Fitted, Variances
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.standardized import Standardized
from hail_strat.support.batches import batches

#: Each round solves this many sums of variants, and as many rows of noise.
PROBES_PER_ROUND, MAX_ROUNDS = 8, 8
VARIANTS_PER_PROBE = 512
#: Rounds go on until the factor's relative standard error is under this.
PRECISION = 0.0075
#: The solver's relative residual. The error of a quadratic form is about its square.
RESIDUAL = 2e-2


def calibrate(
    kinship: Kinship, groups: Sequence[VariantGroup], fitted: Fitted, seed: int
) -> dict[tuple[int, int], float]:
    """The factor for each group and phenotype.

    The autosomes are inherited alike, so groups that leave a segment out share one. It comes from the
    kinship's own variants, and so is the same whichever of them are tested.
    """
    autosomes = VariantProbes(kinship, _segments(kinship), seed)
    probes = [
        VariantProbes(kinship, [group], seed) if group.left_out is None else autosomes for group in groups
    ]
    wanted = list(itertools.product(dict.fromkeys(probes), fitted))
    factors: dict[tuple[VariantProbes, int], float] = {}
    for batch in batches(wanted, rows_per_pass(kinship) // (2 * PROBES_PER_ROUND)):
        estimates = [FactorEstimate(own, *fitted[phenotype]) for own, phenotype in batch]
        while unfinished := [estimate for estimate in estimates if not estimate.is_done]:
            rounds = [estimate.next_round() for estimate in unfinished]
            solve(kinship, list(itertools.chain(*rounds)))
            for estimate, systems in zip(unfinished, rounds, strict=True):
                estimate.add(systems)
        factors |= {key: estimate.factor for key, estimate in zip(batch, estimates, strict=True)}
    return {(number, p): factors[own, p] for number, own in enumerate(probes) for p in fitted}


def _segments(kinship: Kinship) -> list[VariantGroup]:
    return [
        VariantGroup(kinship.matrix.genotypes.select(variants=kinship.segment == segment), segment)
        for segment in np.unique(kinship.segment).tolist()
    ]


class VariantProbes:
    """Sums of dosages with random signs, kept for all the phenotypes."""

    def __init__(self, kinship: Kinship, groups: Sequence[VariantGroup], seed: int) -> None:
        self.groups, self.samples, self.seed = groups, kinship.matrix.samples, seed
        self._sums: dict[tuple[int, int], np.ndarray] = {}

    def get(self, group: int, index: int) -> np.ndarray:
        """Over all the cohort's samples. Dosages are not standardized, so rare variants count for little."""
        if (group, index) not in self._sums:
            genotypes, seed = self.groups[group].genotypes, (self.seed, index)
            count = min(VARIANTS_PER_PROBE, genotypes.n_variants)
            chosen = np.sort(np.random.default_rng(seed).choice(genotypes.n_variants, count, replace=False))
            matrix = Standardized.of(genotypes.select(variants=chosen))
            weights = random_signs((count,), seed) / np.where(matrix.used, matrix.scaling.scale, np.inf)
            self._sums[group, index] = matrix.transposed_times(weights[:, None])[:, 0].astype(np.float32)
        return self._sums[group, index]


class FactorEstimate:
    """The factor of one phenotype in some groups, from as many rounds of probes as it needs."""

    def __init__(self, probes: VariantProbes, model: NullModel, variances: Variances) -> None:
        self.factor, self.is_done = 1.0, False
        self._probes, self._model, self._components = probes, model, variances.components
        self._design = MixedDesign.of(self._model, probes.samples)
        #: For each probe: x'Px and x'x, each for the variants and for the noise.
        self._forms: list[list[np.ndarray]] = []

    def next_round(self) -> list[System]:
        included, systems = self._model.included, []
        sizes = np.cumsum([group.genotypes.n_variants for group in self._probes.groups])
        for index in range(len(self._forms), len(self._forms) + PROBES_PER_ROUND):
            # Steps of the golden ratio spread any number of probes evenly over the genome.
            number = int(np.searchsorted(sizes, (index + 1) * 0.618034 % 1 * sizes[-1]))
            variants = (self._probes.get(number, index) * self._model.root_weights)[included]
            noise = self._design.probes(1, (self._probes.seed, index, 1))
            rows = np.vstack([self._design.adjusted(variants.astype(np.float32)), noise])
            # Again, since rounding may be all that is left of variants that the predictors explain.
            rows = self._design.adjusted(rows)
            left_out = self._probes.groups[number].left_out
            systems.append(System(self._design, self._components, left_out, rows, RESIDUAL))
        return systems

    def add(self, solved: Sequence[System]) -> None:
        self._forms += [[row_products(s.rows, s.solved), row_products(s.rows, s.rows)] for s in solved]
        forms = np.array(self._forms)
        means = forms.mean(axis=0)
        if not means.all():
            # No variant varies, so none will be tested.
            self.is_done = True
            return
        powers = np.array([[1, -1], [-1, 1]])
        self.factor = float(np.prod(means**powers))
        error = np.sum(forms / means * powers, axis=(1, 2)).std(ddof=1) / np.sqrt(len(forms))
        self.is_done = error < PRECISION or len(forms) == MAX_ROUNDS * PROBES_PER_ROUND

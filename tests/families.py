"""Cohorts of relatives and their phenotypes, for the tests of the mixed model. Dosages are int8."""

import itertools
from dataclasses import dataclass

import numpy as np
from bed_reader import open_bed

from hail_strat.methods.kinship import RelatedPairs


@dataclass(frozen=True)
class Cohort:
    """``dosages`` (n_variants, n_samples), each variant's ``chromosome`` from 1, each sample's ``family``."""

    dosages: np.ndarray
    chromosome: np.ndarray
    family: np.ndarray

    @property
    def is_null(self):
        """Flags the variants of the even chromosomes, on which no phenotype depends."""
        return self.chromosome % 2 == 0

    def of_samples(self, samples):
        """With the variants that are common among them."""
        dosages = self.dosages[:, samples]
        is_common = np.abs(dosages.mean(axis=1) - 1) < 0.98
        return Cohort(dosages[is_common], self.chromosome[is_common], self.family[samples])

    def without(self, variants):
        return Cohort(self.dosages[~variants], self.chromosome[~variants], self.family)

    def sib_pairs(self):
        members = (np.flatnonzero(self.family == f) for f in np.flatnonzero(np.bincount(self.family) > 1))
        pairs = np.array([pair for sibs in members for pair in itertools.combinations(sibs, 2)]).reshape(
            -1, 2
        )
        ones = np.ones(len(pairs))
        return RelatedPairs(pairs, ones * len(self.dosages), ones * 0.02, ones * 0.25, ones * 0.01)


def read_cohort(prefix):
    """The autosomes of a real set, with 0 for a missing call and each sample as its own family."""
    with open(f"{prefix}.fam") as fam, open(f"{prefix}.bim") as bim:
        n_samples, names = len(fam.readlines()), [line.split()[0] for line in bim]
    chromosome = np.array([int(name) if name.isdigit() else 0 for name in names])
    is_autosomal = (chromosome > 0) & (chromosome <= 22)
    with open_bed(f"{prefix}.bed", iid_count=n_samples, sid_count=len(names)) as bed:
        dosages = np.maximum(bed.read(dtype="int8").T[is_autosomal], 0)
    return Cohort(dosages, chromosome[is_autosomal], np.arange(n_samples)).of_samples(slice(None))


def sibships(random, n_variants, n_families, size, n_unrelated=0, frequency=(0.05, 0.5), n_chromosomes=22):
    """Families of ``size`` full sibs, then unrelated samples. Variants are inherited independently."""
    p = random.uniform(*frequency, n_variants)
    parents = [_founders(random, p, n_families) for _ in range(2)]
    sibs = [_gamete(random, parents[0]) + _gamete(random, parents[1]) for _ in range(size)]
    family = np.concatenate([np.tile(np.arange(n_families), size), n_families + np.arange(n_unrelated)])
    dosages = np.hstack([*sibs, _founders(random, p, n_unrelated)])
    return Cohort(dosages, _chromosomes(n_variants, n_chromosomes), family)


def inbred_crosses(random, n_variants, n_crosses, n_lines, n_chromosomes=22):
    """``n_lines`` doubled haploids from each of ``n_crosses`` hybrids."""
    hybrids = _founders(random, random.uniform(0.1, 0.5, n_variants), n_crosses)
    dosages = np.hstack([2 * _gamete(random, hybrids) for _ in range(n_lines)])
    return Cohort(dosages, _chromosomes(n_variants, n_chromosomes), np.tile(np.arange(n_crosses), n_lines))


def quantitative(random, cohort, heritability, shared=0.0, n_causal=500):
    """Variance 1: effects on the odd chromosomes, an environment ``shared`` by each family, and noise."""
    candidates = np.flatnonzero(~cohort.is_null)
    causal = random.choice(candidates, min(n_causal, len(candidates)), replace=False)
    genetic = random.normal(size=len(causal)) @ cohort.dosages[causal]
    genetic = (genetic - genetic.mean()) / genetic.std()
    household = random.normal(size=cohort.family.max() + 1)[cohort.family]
    parts = np.array([genetic, household, random.normal(size=len(genetic))])
    return np.sqrt([heritability, shared, 1 - heritability - shared]) @ parts


def cases(liability, prevalence):
    """1 for the samples with the highest liability, else 0."""
    return (liability > np.quantile(liability, 1 - prevalence)).astype(float)


def _founders(random, frequency, n_samples):
    shape, threshold = (len(frequency), n_samples), frequency[:, None].astype(np.float32)
    return sum((random.random(shape, np.float32) < threshold).astype(np.int8) for _ in range(2))


def _gamete(random, dosages):
    return (dosages + random.integers(0, 2, dosages.shape, np.int8)) >> 1


def _chromosomes(n_variants, n_chromosomes):
    return 1 + np.arange(n_variants) * n_chromosomes // n_variants

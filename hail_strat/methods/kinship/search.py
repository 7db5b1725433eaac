"""From candidates to relatives."""

import math
from dataclasses import dataclass

import numpy as np

from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import SampleMask
from hail_strat.methods.kinship.ancestry import MIN_REFERENCE, Ancestry
from hail_strat.methods.kinship.chance import Chance, Extent, normal_limit, probe_pairs
from hail_strat.methods.kinship.copies import with_copies
from hail_strat.methods.kinship.groups import kinship_beyond_groups
from hail_strat.methods.kinship.king import NOISE, RelatedPairs, count_sharing, measure_kinship
from hail_strat.methods.kinship.screen import Candidates, screen_pairs
from hail_strat.methods.kinship.unrelated import choose_relatives_to_drop

#: A sample with more than this share of its pairs explained by ancestry may join the axes' reference.
CLEARED_SHARE = 0.75


@dataclass
class RelativeSearch:
    """The relatives among ``samples`` (sorted indices). Chance and ancestry are measured when first needed.

    Attributes
    ----------
    genotypes
        All the variants, which cover this ``extent``. Short of the whole, they are in genome order.
    sketch
        The `sketch_variants`, in this machine's memory.
    imputed
        Some of those where they are stored, if that is with dosages.
    """

    genotypes: Genotypes
    extent: Extent
    sketch: Genotypes
    samples: np.ndarray
    min_kinship: float
    imputed: Genotypes | None = None

    def __post_init__(self) -> None:
        self._ancestry: Ancestry | None = None
        self._unrelated: np.ndarray | None = None
        self._needs_probes = self.extent is not Extent.WHOLE
        # Until it is measured, chance is the least that it can be.
        z = normal_limit(len(self.samples))
        self.chance = Chance(z, z, NOISE / math.sqrt(self._most_heterozygous_calls()))

    def among(self, samples: np.ndarray) -> tuple[RelatedPairs, np.ndarray]:
        """The related pairs, and the members of any family that has too many to list them all.

        The first call is for all the samples.
        """
        n_variants, engine = self.genotypes.n_variants, self.genotypes.engine
        candidates = screen_pairs(self.sketch, samples, n_variants, self.threshold, engine)
        measured = self._measure(candidates.pairs)
        if self.imputed is not None:
            measured = with_copies(measured, self.imputed)
        limit = np.maximum(self.min_kinship, self.chance.limit(measured.standard_error))
        is_related = measured.kinship > limit
        # One genome typed twice needs no allowance for ancestry.
        doubted = np.flatnonzero(is_related & (measured.kinship <= self.chance.duplicate_kinship))
        if len(doubted):
            if self._unrelated is None:
                self._unrelated = self._surely_unrelated(candidates)
            is_related[doubted] = ~self._are_ancestry(measured[doubted], limit[doubted], self._unrelated)
            if is_related[doubted].any():
                # The pairs under the limit help to show a group.
                beyond = kinship_beyond_groups(self.sketch, measured, self._unrelated)
                is_related[doubted] &= beyond[doubted] > limit[doubted]
        found = measured[is_related]
        n_relatives = np.bincount(found.pairs.ravel(), minlength=self.sketch.n_samples)
        return found, candidates.crowded[n_relatives[candidates.crowded] > 1]

    @property
    def threshold(self) -> float:
        """The kinship above which a typical pair is found."""
        return max(self.min_kinship, self.chance.typical_limit)

    def _most_heterozygous_calls(self) -> float:
        """At most: the variants outside the sketch count in full."""
        mask = SampleMask.everyone(self.sketch.n_samples)
        counts = self.sketch.sum(lambda block: block.calls.count_by_sample(mask, heterozygous=True))
        return max(float(counts.max()), 1) + self.genotypes.n_variants - self.sketch.n_variants

    def _measure(self, pairs: np.ndarray) -> RelatedPairs:
        """The first pass that has candidates to measure also measures chance."""
        if not (self._needs_probes and len(pairs)):
            return measure_kinship(self.genotypes, pairs)
        probes, middle = probe_pairs(self.samples), -(-self.genotypes.n_variants // 2)
        halves = [
            count_sharing(self.genotypes.select(variants=half), np.concatenate([pairs, probes]))
            for half in (slice(middle), slice(middle, None))
        ]
        counts, z = [half[len(pairs) :] for half in halves], normal_limit(len(self.samples))
        self.chance, self._needs_probes = Chance.of(probes, counts, z, self.min_kinship, self.extent), False
        return RelatedPairs.of(pairs, (halves[0] + halves[1])[: len(pairs)])

    def _are_ancestry(self, measured: RelatedPairs, limit: np.ndarray, unrelated: np.ndarray) -> np.ndarray:
        """Flags the pairs that are over the ``limit`` only for their ancestry."""
        if self._ancestry is not None:
            return self._ancestry.explains(measured, limit)
        if len(unrelated) < MIN_REFERENCE:
            return np.zeros(len(limit), bool)
        self._ancestry = Ancestry.of(self.sketch, unrelated)
        explained = self._ancestry.explains(measured, limit)
        # The admixed were candidates, so the axes lack an ancestry that only they have. The cleared add it.
        cleared = self._cleared(measured.pairs, explained)
        if len(cleared) >= MIN_REFERENCE and not explained.all():
            self._ancestry = Ancestry.of(self.sketch, np.union1d(unrelated, cleared))
            explained = self._ancestry.explains(measured, limit)
        return explained

    def _cleared(self, pairs: np.ndarray, explained: np.ndarray) -> np.ndarray:
        """Samples nearly all of whose pairs are ``explained``, and no two of which are related otherwise."""
        n_samples = self.sketch.n_samples
        n_pairs, n_explained = (
            np.bincount(own.ravel(), minlength=n_samples) for own in (pairs, pairs[explained])
        )
        is_cleared = n_explained > CLEARED_SHARE * n_pairs
        left = pairs[~explained & is_cleared[pairs].all(axis=1)]
        return np.setdiff1d(
            np.flatnonzero(is_cleared), list(choose_relatives_to_drop(left, np.zeros(n_samples)))
        )

    def _surely_unrelated(self, candidates: Candidates) -> np.ndarray:
        """No two are even candidates: an axis that followed a family would explain its kinship away."""
        dropped = choose_relatives_to_drop(candidates.pairs, np.zeros(self.sketch.n_samples))
        return self.samples[~np.isin(self.samples, [*dropped, *candidates.crowded])]

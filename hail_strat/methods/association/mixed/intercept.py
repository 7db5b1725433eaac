"""How much ancestry and relatedness add to the chi-square of a variant with no effect nearby.

Let S be the part of the kinship between samples that all chromosomes share, and r the tested residuals, of
length 1. Confounding adds r'Sr. One product with the kinship cannot give that, since it holds the true
effects too. Products that alternate between the halves of the genome lose those, and give r'S²r, r'S³r and
r'S⁴r. Then r'Sr = r'S²r r'S³r / r'S⁴r, exactly for one axis or for pairs of relatives, and roughly otherwise.
A strong axis would rule those moments and hide the others. So it is taken out, and counts for the excess of
chi-square that leaves with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hail_strat.methods.association.mixed.halves import Halves, effects_on, genome_halves, predictions_of
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.support.batches import batches
from plink_adapter.frozen import frozen

#: The halves of the genome must agree by this many errors for a second pass to measure how.
AGREEMENT_SCORE = 3.0
#: They have found a strong axis if they then correlate by more than this.
STRONG_CORRELATION = 0.3
MAX_STRONG_AXES = 3
#: Four columns each, which fill the kernels' 16.
PHENOTYPES_PER_PASS = 4


class Estimate(NamedTuple):
    value: float
    error: float


@frozen
class Residuals:
    """The `standard_scores` with which each segment was tested; of the plain test, one under None."""

    halves: Halves
    scores: Mapping[int | None, np.ndarray]


@frozen
class _Measures:
    """r'r; the excess of the mean chi-square; r'Sr; and whether there is any sign of an S."""

    length: float
    excess: float
    confounding: Estimate
    has_structure: bool = False


def confounding(kinship: Kinship, phenotypes: Sequence[Residuals]) -> list[Estimate]:
    """Takes a pass for four phenotypes, and up to seven more if any shows structure.

    All must have scores for the same segments, and so for at least two of the kinship's.
    """
    segments = list(phenotypes[0].scores)
    column = np.full(kinship.segment.max() + 1, 0 if segments == [None] else -1)
    for place, segment in enumerate(segments):
        if segment is not None:
            column[segment] = place
    column = column[kinship.segment]
    parts = genome_halves(kinship.segment, kinship.matrix.used & (column >= 0))
    products = _Products(kinship, segments, column, parts)
    return [
        measures.confounding
        for batch in batches(phenotypes, PHENOTYPES_PER_PASS // len(segments))
        for measures in products.measure(batch, MAX_STRONG_AXES)
    ]


@frozen
class _Products:
    kinship: Kinship
    segments: list[int | None]
    #: Each variant's place among ``segments``, and flags of its half of the genome.
    column: np.ndarray
    parts: np.ndarray

    def measure(self, phenotypes: Sequence[Residuals], n_strong_axes: int) -> list[_Measures]:
        halves = [each.halves for each in phenotypes]
        measures, once, weights = self._first_pass(phenotypes)
        if not (found := [index for index, each in enumerate(measures) if each.has_structure]):
            return measures
        own, rests = [halves[index] for index in found], {}
        swapped = effects_on(self.kinship, own, [once[index][:, ::-1] for index in found])
        products = predictions_of(self.kinship, own, swapped * weights[:, found])
        for index, twice in zip(found, products, strict=True):
            estimate = _of_structure(once[index], twice, measures[index].excess)
            measures[index] = replace(measures[index], confounding=estimate)
            if n_strong_axes and np.corrcoef(twice.T)[0, 1] > STRONG_CORRELATION:
                rests[index] = replace(phenotypes[index], halves=halves[index].without(twice.mean(axis=1)))
        if rests:
            for index, rest in zip(rests, self.measure(list(rests.values()), n_strong_axes - 1), strict=True):
                measures[index] = _with_strong_axis(measures[index], rest)
        return measures

    def _first_pass(
        self, phenotypes: Sequence[Residuals]
    ) -> tuple[list[_Measures], list[np.ndarray], np.ndarray]:
        """Also each half of the genome's kinship times r, and the variants' weights in such a product."""
        halves, parts = [each.halves for each in phenotypes], self.parts
        values = [
            np.column_stack([each.halves.adjusted(each.scores[segment]) for segment in self.segments])
            for each in phenotypes
        ]
        lengths = np.array([np.sum(own**2) / len(self.segments) for own in values])
        effects = effects_on(self.kinship, halves, values)[np.arange(len(parts)), :, self.column]
        effects /= np.sqrt(lengths)[:, None]
        counted = effects[parts.any(axis=1)]
        # The halves of the samples differ by noise alone, which gives the kinship its scale.
        noise = np.mean(np.diff(counted)[..., 0] ** 2, axis=0)
        excess = 4 * counted.prod(axis=-1).mean(axis=0) / noise
        # A sample meets only half of the others, so each counts twice.
        weights = (parts / parts.sum(axis=0))[:, None, :, None] * (2 / noise)[:, None, None]
        once = predictions_of(self.kinship, halves, effects[:, :, None] * weights)
        measures = [
            _Measures(length, own, weak, weak.value > AGREEMENT_SCORE * weak.error)
            for length, own, weak in zip(lengths, excess, map(_as_if_weak, once), strict=True)
        ]
        return measures, once, weights


def _with_strong_axis(whole: _Measures, rest: _Measures) -> _Measures:
    share, (value, error) = rest.length / whole.length, rest.confounding if rest.has_structure else (0, 0)
    total = whole.excess - share * (rest.excess - value)
    return replace(whole, confounding=Estimate(total, max(whole.confounding.error, share * error)))


def _moment(first: np.ndarray, second: np.ndarray) -> Estimate:
    """A sum is scaled by its own terms, which allows for unequal variances."""
    terms = first * second
    return Estimate(float(terms.sum()), float(np.sqrt(len(terms)) * terms.std()))


def _weakest_axis(once: np.ndarray) -> float:
    """The eigenvalue under which an axis of S is lost in the noise of the kinship."""
    return float(np.linalg.norm(np.diff(once))) / 2


def _as_if_weak(once: np.ndarray) -> Estimate:
    """r'Sr is r'S²r over an eigenvalue of S. A stronger axis would give less."""
    second, eigenvalue = _moment(*once.T), _weakest_axis(once)
    return Estimate(second.value / eigenvalue, second.error / eigenvalue)


def _of_structure(once: np.ndarray, twice: np.ndarray, excess: float) -> Estimate:
    """``twice`` has each half of the genome applied to the other's column of ``once``."""
    second, fourth = _moment(*once.T), _moment(*twice.T)
    third = _moment(np.ones(len(once)), np.mean(once[:, ::-1] * twice, axis=1))
    # Where the higher moments are mostly noise, this tends to `_as_if_weak`.
    denominator = max(fourth.value, 0) + fourth.error
    slope = (third.value + fourth.error / _weakest_axis(once)) / denominator
    value = second.value * slope
    errors = [
        second.error * slope,
        second.value * third.error / denominator,
        value * fourth.error / denominator,
        # True effects follow the structure by chance, the more so the fewer the independent variants.
        max(excess - value, 0) * _as_if_weak(once).error,
        # The halves of the samples differ along the axis by chance.
        np.sqrt(2 * denominator / second.value) / np.count_nonzero(once[:, 0]),
    ]
    return Estimate(value, float(np.linalg.norm(errors)))

"""How much ancestry and relatedness add to the chi-square of a variant with no effect nearby.

Let S be the part of the kinship between samples that all chromosomes share, and r the tested residuals, of
length 1. Confounding adds r'Sr. One product with the kinship cannot give that, since it holds the true
effects too. Products that alternate between the halves of the genome lose those, and give r'S²r, r'S³r and
r'S⁴r. Then r'Sr = r'S²r r'S³r / r'S⁴r, exactly for one axis or for pairs of relatives, and roughly otherwise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hail_strat.methods.association.mixed.halves import Halves, effects_on, genome_halves, predictions_of
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.support.batches import batches

#: The halves of the genome must agree by this many errors for a second pass to measure how.
AGREEMENT_SCORE = 3.0
#: Four columns each, which fill the kernels' 16.
PHENOTYPES_PER_PASS = 4


class Estimate(NamedTuple):
    value: float
    error: float


@dataclass(frozen=True)
class Residuals:
    """The `standard_scores` with which each segment was tested; of the plain test, one under None."""

    halves: Halves
    scores: Mapping[int | None, np.ndarray]


def confounding(kinship: Kinship, phenotypes: Sequence[Residuals]) -> list[Estimate]:
    """Takes a pass for four phenotypes, and another if any shows structure.

    All must have scores for the same segments, and so for at least two of the kinship's.
    """
    segments = list(phenotypes[0].scores)
    column = np.full(kinship.segment.max() + 1, 0 if segments == [None] else -1)
    for place, segment in enumerate(segments):
        if segment is not None:
            column[segment] = place
    column = column[kinship.segment]
    parts = genome_halves(kinship.segment, kinship.matrix.used & (column >= 0))
    size = max(1, PHENOTYPES_PER_PASS // len(segments))
    return [each for batch in batches(phenotypes, size) for each in _estimates(kinship, batch, column, parts)]


def _estimates(
    kinship: Kinship, phenotypes: Sequence[Residuals], column: np.ndarray, parts: np.ndarray
) -> list[Estimate]:
    """``column`` is each variant's place among the scores, and ``parts`` its half of the genome."""
    halves, segments = [each.halves for each in phenotypes], list(phenotypes[0].scores)
    values = [
        np.column_stack([each.halves.adjusted(each.scores[s]) for s in segments]) for each in phenotypes
    ]
    effects = effects_on(kinship, halves, values)[np.arange(len(column)), :, column]
    lengths, counted = (
        np.array([np.sum(own**2) / len(segments) for own in values]),
        effects[parts.any(axis=1)],
    )
    # The difference between the halves of the samples is noise alone, and so gives the kinship its scale.
    noise = np.mean(np.diff(counted)[..., 0] ** 2, axis=0)
    excess = 4 * counted.prod(axis=-1).mean(axis=0) / noise
    # A sample meets only half of the others, so each counts twice.
    weights = (parts / parts.sum(axis=0))[:, None, :, None] * (2 * lengths / noise)[:, None, None]

    once = predictions_of(kinship, halves, (effects / np.sqrt(lengths)[:, None])[:, :, None] * weights)
    estimates = [_as_if_weak(each) for each in once]
    if found := [index for index, each in enumerate(estimates) if each.value > AGREEMENT_SCORE * each.error]:
        own = [halves[index] for index in found]
        swapped = effects_on(kinship, own, [once[index][:, ::-1] for index in found])
        for index, twice in zip(
            found, predictions_of(kinship, own, swapped * weights[:, found]), strict=True
        ):
            estimates[index] = _of_structure(once[index], twice, excess[index] if segments == [None] else 0)
    return estimates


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
        # The halves of the samples differ along the axis by chance.
        np.sqrt(2 * denominator / second.value) / np.count_nonzero(once[:, 0]),
    ]
    # The strongest axis rules the higher moments and may hide weaker ones, which still share in the excess.
    shared = excess * second.value / np.sum(once.mean(axis=1) ** 2)
    return Estimate(max(value, shared), float(np.linalg.norm(errors)))

"""Effects that are estimated in one half of the samples and tried in the other, so that none predicts itself.

Each half of the genome makes its own prediction. True effects leave the two independent, and shared ancestry
or relatedness makes them agree (Yengo et al. 2018).
"""

from collections.abc import Sequence

import numpy as np

from hail_strat.methods.association.basis import orthonormal_basis, residual_of
from hail_strat.methods.association.mixed.design import random_signs
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.null_model import NullModel
from plink_adapter.frozen import frozen

#: Residuals are clipped at this many standard deviations, so that one wild value does not hide the rest.
CLIP = 4.0


@frozen
class Halves:
    """A phenotype's samples in two halves, ``at`` these places among the kinship's ``samples``."""

    samples: np.ndarray
    at: list[np.ndarray]
    #: Of the predictors. Each half is adjusted by itself.
    bases: list[np.ndarray]

    @classmethod
    def of(cls, kinship: Kinship, model: NullModel, seed: int) -> "Halves | None":
        """None if a half has too few samples to adjust, or nothing is left to predict."""
        samples, is_first = kinship.matrix.samples, random_signs((kinship.n_samples,), seed) > 0
        at = [np.flatnonzero(model.included[samples] & side) for side in (is_first, ~is_first)]
        if not model.residuals.any() or min(map(len, at)) <= model.predictors.shape[1] + 1:
            return None
        return cls(samples, at, [orthonormal_basis(model.predictors[samples[half]])[0] for half in at])

    def without(self, axis: np.ndarray) -> "Halves":
        """With one more predictor, which is already adjusted for the others."""
        own = [axis[half] / np.linalg.norm(axis[half]) for half in self.at]
        return Halves(
            self.samples, self.at, [np.column_stack(both) for both in zip(self.bases, own, strict=True)]
        )

    def adjusted(self, scores: np.ndarray) -> np.ndarray:
        """What `standard_scores` gives, over the kinship's samples and less each half's predictors."""
        values = scores[self.samples].astype(float)
        return self._joined(values, values)

    def apart(self, values: np.ndarray) -> np.ndarray:
        """A last axis of two is added, with 0 outside of each half."""
        columns = np.zeros((*values.shape, 2), np.float32)
        for side, half in enumerate(self.at):
            columns[half, ..., side] = values[half]
        return columns

    def held_out(self, predictions: np.ndarray) -> np.ndarray:
        """The last axis is the half that a prediction came from. Each sample gets the other half's."""
        return self._joined(predictions[..., 1], predictions[..., 0])

    def _joined(self, *by_side: np.ndarray) -> np.ndarray:
        joined = np.zeros(by_side[0].shape)
        for values, half, basis in zip(by_side, self.at, self.bases, strict=True):
            joined[half] = residual_of(values[half], basis)
        return joined


def standard_scores(model: NullModel) -> np.ndarray:
    """What the dosages themselves multiply in the test, in standard deviations."""
    scores = model.tested_residuals * model.root_weights
    spread = np.sqrt(np.mean(scores[model.included] ** 2)) or 1.0
    return np.asarray(np.clip(scores / spread, -CLIP, CLIP))


def effects_on(kinship: Kinship, phenotypes: Sequence[Halves], values: Sequence[np.ndarray]) -> np.ndarray:
    """(n_variants, n_phenotypes, ..., half of the samples), for ``values`` (n_samples, ...) of each."""
    columns = np.stack([halves.apart(own) for halves, own in zip(phenotypes, values, strict=True)], axis=1)
    return kinship.matrix.times(columns.reshape(len(columns), -1)).reshape(-1, *columns.shape[1:])


def predictions_of(kinship: Kinship, phenotypes: Sequence[Halves], weights: np.ndarray) -> list[np.ndarray]:
    """Held-out (n_samples, ...) for each phenotype, from ``weights`` in the shape of `effects_on`."""
    sums = kinship.matrix.transposed_times(weights.reshape(len(weights), -1)).reshape(-1, *weights.shape[1:])
    return [halves.held_out(sums[:, index]) for index, halves in enumerate(phenotypes)]


def genome_halves(segment: np.ndarray, used: np.ndarray) -> np.ndarray:
    """(n_variants, 2) flags of the ``used`` ones. They part between segments, where there are several."""
    sizes = np.bincount(segment, used)
    if np.count_nonzero(sizes) > 1:
        is_early = (np.cumsum(sizes) - sizes / 2 <= sizes.sum() / 2)[segment]
    else:
        is_early = np.cumsum(used) <= sizes.sum() / 2
    return np.column_stack([is_early & used, ~is_early & used])

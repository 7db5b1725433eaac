"""Null models in the form that the kernels read."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from hail_strat.kernels.calls import SampleMask, aligned, padded
from hail_strat.kernels.products import Columns
from hail_strat.kernels.regression import RegressionTable
from hail_strat.kernels.tails import Outcomes
from hail_strat.methods.association.case_outcomes import case_outcomes
from hail_strat.methods.association.logistic import probabilities
from hail_strat.methods.association.null_model import NullModel
from plink_adapter.frozen import frozen

#: Where variances differ, so do shapes: samples of like weight then have a distribution of their own.
MAX_STRATA, SAMPLES_PER_STRATUM = 5, 200


@frozen
class Design:
    """One weighted basis, for ``models`` that have the same samples, predictors and weights."""

    models: Sequence[NullModel]
    mask: SampleMask
    #: Its plain columns are the centred phenotypes, for the unadjusted test, and then any weights.
    table: RegressionTable
    #: What centred dosages multiply: the basis, the residuals and the plain columns. Rounded for hard calls.
    columns: Columns | np.ndarray
    #: None if all are 1.
    weights: Columns | np.ndarray | None
    #: The basis without its weights, as float32 (rank, padded samples), if any test decodes dosages.
    predictors: np.ndarray | None
    outcomes: list["ModelOutcomes"]
    #: For each model, the weighted sum of squares of the phenotype.
    total_squares: np.ndarray
    #: What each phenotype's plain column was centred on.
    phenotype_means: np.ndarray

    @classmethod
    def of(cls, models: Sequence[NullModel], *, for_dosages: bool) -> "Design":
        first = models[0]
        included, root, rank = first.included, first.root_weights, first.basis.rank
        rows, weights = first.basis_rows().T, root**2
        n_adjusted = rank + len(models)
        columns = np.empty((n_adjusted + len(models) + first.is_weighted, len(included)))
        np.multiply(rows, root, out=columns[:rank])
        total_squares = np.empty(len(models))
        means = np.array([model.phenotype[included].mean() for model in models])
        for index, model in enumerate(models):
            columns[rank + index] = model.tested_residuals
            columns[n_adjusted + index] = (model.phenotype - means[index]) * included
            total_squares[index] = (
                weights @ (model.phenotype - weights @ model.phenotype / weights.sum()) ** 2
            )
        if first.is_weighted:
            columns[-1] = weights
        table = RegressionTable.of(columns.T, rank, len(models))
        columns[:n_adjusted] *= root

        def operand(matrix: np.ndarray) -> Columns | np.ndarray:
            return matrix if for_dosages else Columns.of(matrix, precise=True)

        predictors = None
        if any(map(_decodes_dosages, models)):
            predictors = aligned((rank, padded(len(included), 16)), np.float32, zeroed=True)
            predictors[:, : len(included)] = rows
        return cls(
            models,
            SampleMask.of(included),
            table,
            operand(columns.T),
            operand(weights[:, None]) if first.is_weighted else None,
            predictors,
            [ModelOutcomes.of(model) for model in models],
            total_squares,
            means,
        )

    @property
    def included(self) -> np.ndarray:
        return self.models[0].included


@frozen
class ModelOutcomes:
    """The outcomes behind a model's saddlepoint, in the order to try; none for the normal tail."""

    model: NullModel
    first: Outcomes | None

    @classmethod
    def of(cls, model: NullModel) -> "ModelOutcomes":
        if model.log_odds is not None:
            return cls(model, case_outcomes(model, probabilities(model.log_odds) * model.included))
        return cls(model, _empirical_outcomes(model) if _has_empirical_outcomes(model) else None)

    def __iter__(self) -> Iterator[Outcomes]:
        if self.first is not None:
            yield self.first
        if self.model.log_odds is not None and _has_empirical_outcomes(self.model):
            yield self._second

    @cached_property
    def _second(self) -> Outcomes:
        """Made on demand, since the first accounts for the scores of nearly all variants."""
        return _empirical_outcomes(self.model)


def design_bytes(n_samples: int, rank: int, n_models: int, *, is_weighted: bool, n_tails: int) -> int:
    """The most that a design holds, with ``n_tails`` sets of outcomes for the saddlepoint."""
    n_columns = rank + 2 * n_models + is_weighted
    # A rounded entry is an integer of four bytes and two limbs of one.
    rounded = 6 * (padded(2 * n_columns, 16) + 16 * is_weighted)
    per_sample = 8 * padded(n_columns, 8) + rounded + 4 * rank + Outcomes.BYTES_PER_SAMPLE * n_tails + 1
    return per_sample * padded(n_samples, 256)


def design_bytes_of(models: Sequence[NullModel]) -> int:
    first, n_tails = models[0], sum(model.is_logistic + _has_empirical_outcomes(model) for model in models)
    return design_bytes(
        len(first.included), first.basis.rank, len(models), is_weighted=first.is_weighted, n_tails=n_tails
    )


def share_a_design(first: NullModel, second: NullModel) -> bool:
    return (
        not (first.is_weighted or second.is_weighted)
        and np.array_equal(first.included, second.included)
        and (
            first.predictors is second.predictors
            or np.array_equal(first.predictors, second.predictors, equal_nan=True)
        )
    )


def _decodes_dosages(model: NullModel) -> bool:
    return model.is_logistic or model.has_empirical_tail or model.has_precision


def _has_empirical_outcomes(model: NullModel) -> bool:
    # Under a random effect, a control's residual is far from 0 if its relatives are cases. Its own status
    # cannot account for that.
    return model.has_empirical_tail or (model.is_logistic and model.random_effect is not None)


def _empirical_outcomes(model: NullModel) -> Outcomes:
    strata = np.where(model.included, 0, -1)
    if model.is_logistic or model.has_unequal_variances:
        strata[model.included] = _strata(model.root_weights[model.included])
    return Outcomes.empirical(model.tested_residuals, strata)


def _strata(root_weights: np.ndarray) -> np.ndarray:
    """Numbers groups of like size and weight. Equal weights stay together."""
    n_strata = min(len(root_weights) // SAMPLES_PER_STRATUM, MAX_STRATA)
    rounded = root_weights.astype(np.float32)
    return np.searchsorted(np.quantile(rounded, np.arange(1, n_strata) / n_strata), rounded)

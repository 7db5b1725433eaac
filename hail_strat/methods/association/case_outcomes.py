"""Each sample's case status given all the others', for the saddlepoint of a mixed model.

Sibs share rare alleles, and two of them are cases much more often than two strangers. Taken as independent,
they would give such an allele far too small a P.
"""

from dataclasses import replace

import numpy as np

from hail_strat.kernels.tails import Outcomes
from hail_strat.methods.association.null_model import NullModel

#: A linear prediction can pass 0 or 1, so the chance of either outcome keeps at least this share.
MIN_SHARE = 0.25


def case_outcomes(model: NullModel, mu: np.ndarray) -> Outcomes:
    """Case status with the probability ``mu``, moved by what any relatives predict."""
    effect = model.random_effect
    if effect is None or effect.diagonal is None:
        return Outcomes.bernoulli(mu, (model.phenotype - mu) / model.spread)
    # The best linear prediction of z_i from the others is z_i - (Pz)_i / P_ii.
    own = np.divide(effect.residuals, effect.diagonal, out=model.residuals.copy(), where=effect.diagonal > 0)
    shift = (model.residuals - own) * model.root_weights * model.spread
    given = np.clip(mu + shift, MIN_SHARE * mu, 1 - MIN_SHARE * (1 - mu))
    outcomes = Outcomes.bernoulli(given, (model.phenotype - given) / model.spread)
    return replace(outcomes, scale=float(np.sqrt(mu @ (1 - mu) / (given @ (1 - given)))))

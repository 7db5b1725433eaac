"""The whole test of a tile of variants under one design."""

import numpy as np

from hail_strat.kernels.calls import Tile
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.large_effects import fit_large_effects
from hail_strat.methods.association.refits import arrays_of, needs_refit, refitted
from hail_strat.methods.association.saddlepoint import use_saddlepoint
from hail_strat.methods.association.scores import Scores
from hail_strat.methods.association.variants import centered

#: Refitted designs that a block keeps for its next tiles: one for each array of a typical merge.
MAX_KEPT_REFITS = 3


def variant_statistics(tile: Tile, design: Design, refits: dict[bytes, Design]) -> np.ndarray:
    """float32 (n_variants, n_models, fields), each over exactly the samples with a call.

    ``refits`` keeps this design's latest refits, by their samples, from one tile to the next.
    """
    scores, first = Scores.of(centered(tile, design), design), design.models[0]
    if not (first.is_logistic and first.calibrate):
        for index in range(len(design.models)):
            use_saddlepoint(scores, index, np.ones(len(tile), bool))
        return scores.statistics(tile)

    is_misfitted = needs_refit(scores)
    score_beta, score_error = scores.beta[:, 0].copy(), scores.standard_error[:, 0].copy()
    use_saddlepoint(scores, 0, ~is_misfitted)
    fit_large_effects(scores, ~is_misfitted, score_beta, score_error)
    statistics = scores.statistics(tile)
    for group, samples in arrays_of(scores, np.flatnonzero(is_misfitted)):
        key = np.packbits(samples).tobytes()
        refit = refits.pop(key, None)
        if refit is None:
            refit = Design.of([refitted(first, samples)], for_dosages=isinstance(tile, np.ndarray))
        refits[key] = refit
        if len(refits) > MAX_KEPT_REFITS:
            del refits[next(iter(refits))]
        statistics[group] = variant_statistics(tile[group], refit, {})
    return statistics

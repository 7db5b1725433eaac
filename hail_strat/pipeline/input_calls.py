"""Whether an input that lists a saved fit's variants also has the calls that the kinship needs."""

import numpy as np

from hail_strat.data.saved_fit import SavedFit
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.call_rates import sample_call_rates
from hail_strat.pipeline.kinship_variants import CHECKED_VARIANTS, checksum_of
from hail_strat.support import progress

#: Of the calls that the fit had. Stricter filters leave more; a chromosome among blank ones leaves fewer.
MIN_SHARE_OF_CALLS = 0.8


def can_give_kinship(
    genotypes: Genotypes, saved: SavedFit, sample_rows: np.ndarray, is_swapped: np.ndarray | None
) -> bool:
    """``genotypes`` are at the kinship's variants, and ``sample_rows`` are their samples' in the fit, or -1.

    ``is_swapped`` flags the variants whose A1 is the fit's A2.
    Other calls than the fit's give a valid kinship too, but may mean that the IDs name other people.
    """
    fit, known = saved.fit, np.flatnonzero(sample_rows >= 0)
    assert fit.kinship_variants is not None
    assert fit.call_rate is not None
    present, places = np.unique(sample_rows[known], return_index=True)
    has_everyone = len(present) == saved.samples.height
    as_fitted = genotypes.select(samples=known[places])
    if has_everyone and checksum_of(as_fitted, is_swapped) == fit.kinship_variants.checksum:
        return True
    spread = np.arange(0, genotypes.n_variants, max(1, genotypes.n_variants // CHECKED_VARIANTS))
    call_rates = sample_call_rates(genotypes.select(variants=spread))[known]
    if call_rates.sum() < MIN_SHARE_OF_CALLS * fit.call_rate[sample_rows[known]].sum():
        return False
    # Dosages round to other calls.
    if has_everyone and not genotypes.has_dosages:
        progress.warn(
            "This input has the fit's samples and variants, but other calls. The kinship is of these calls, "
            "while the axes and relatives are the fit's. If samples have been relabelled since, fit again.",
            lead=True,
        )
    return True

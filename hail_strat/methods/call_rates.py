"""Who, and what, has too few calls, judged against the cohort itself."""

import numpy as np

from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Calls, SampleMask

#: Three standard deviations, in median absolute deviations.
USUAL_SPREAD = 3 * 1.4826
SKETCH_VARIANTS = 2048


def sample_call_rates(genotypes: Genotypes) -> np.ndarray:
    mask = SampleMask.everyone(genotypes.n_samples)
    return 1 - genotypes.sum(lambda block: block.calls.count_by_sample(mask)) / genotypes.n_variants


def lowest_usual_rate(rates: np.ndarray, share: float) -> float:
    """``share`` of the median rate; lower where rates vary so widely that many would fall under that."""
    typical = float(np.median(rates))
    return min(share * typical, typical - USUAL_SPREAD * float(np.median(np.abs(rates - typical))))


def sketch_calls(genotypes: Genotypes) -> Calls:
    """The calls at a fixed random choice of the variants: enough to show patterns of missing calls."""
    size = min(SKETCH_VARIANTS, genotypes.n_variants)
    chosen = np.random.default_rng(0).choice(genotypes.n_variants, size, replace=False)
    return genotypes.select(variants=np.sort(chosen)).collect()

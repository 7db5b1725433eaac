"""Gives a call to each imputed genotype that was too uncertain for one.

The call is one of the two whole numbers beside the dosage, drawn so that its mean is the dosage. The nearer
one would always err the same way at a variant, which makes poorly imputed strangers look related.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from plink_adapter.packing import STEP_BITS, STEPS

#: The code of a missing call; the others count alleles.
MISSING = 3
#: The places in the table of `draws` at which a variant may start.
N_STARTS = 1 << 20


def fill_missing(counts: NDArray[np.uint8], dosages: NDArray[np.float32]) -> None:
    """Replace each ``MISSING`` in ``counts`` (n_variants, n_samples) whose dosage is from 0 to 2.

    A variant's draws depend on that variant alone, so they are the same in every block, file and run.
    """
    n_variants, n_samples = dosages.shape
    # No dosage is NaN, or pgenlib's -9.
    places = np.flatnonzero((counts == MISSING) & (dosages > -1))
    steps = np.rint(dosages.ravel()[places].clip(0, 2) * STEPS).astype(np.int32)
    edges = np.searchsorted(places, n_samples * np.arange(n_variants + 1))
    # Each variant reads one table of draws from its own start, which a checksum of its dosages chooses.
    checksums = np.diff(np.concatenate([[0], np.cumsum(steps, dtype=np.int64)])[edges])
    starts = checksums % N_STARTS - n_samples * np.arange(n_variants)
    drawn = draws(n_samples)[places + np.repeat(starts, np.diff(edges))]
    counts.put(places, ((steps + drawn) >> STEP_BITS).astype(np.uint8))


@cache
def draws(n_samples: int) -> NDArray[np.uint16]:
    """Uniform fractions of an allele. A bit generator's raw stream is the same in every NumPy."""
    raw = np.random.PCG64(0).random_raw((N_STARTS + n_samples) // 4 + 1)
    return raw.view("<u2") >> np.uint16(16 - STEP_BITS)

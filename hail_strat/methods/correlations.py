"""How much of one column's variance another explains."""

import numpy as np


def squared_correlations(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of ``values``, which must vary, with each column; 0 for one that does not."""
    values, columns = (values - values.mean()) / np.ptp(values), columns - columns.mean(axis=0)
    shares: np.ndarray = (values @ columns) ** 2 / (
        values @ values * np.maximum((columns**2).sum(axis=0), 1e-300)
    )
    return shares

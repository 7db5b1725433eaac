"""What other steps need of a Laplacian graph, without its solver: its size, and its components."""

from dataclasses import replace

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.settings import GraphSettings
from plink_adapter.covariates import Covariates

#: Up to this many samples the graph is whole. Beyond, the work is in proportion to samples x landmarks.
MAX_WHOLE_GRAPH, DEFAULT_LANDMARKS = 5000, 2000
#: The largest components are a covariate each; the others share one.
MAX_COMPONENT_COLUMNS = 20


def count_landmarks(n_samples: int, settings: GraphSettings) -> int:
    by_default = n_samples if n_samples <= MAX_WHOLE_GRAPH else DEFAULT_LANDMARKS
    return min(settings.landmarks or by_default, n_samples)


def with_components(cohort: Cohort, fit: Fit) -> Cohort:
    """Add 0/1 covariates for the components after the largest: no axis holds the differences between them."""
    if fit.graph is None or fit.graph.n_components == 1:
        return cohort
    components = fit.graph.components
    n_own = min(int((np.bincount(components)[1:] > 1).cumprod().sum()), MAX_COMPONENT_COLUMNS)
    columns = {f"COMPONENT{number + 1}": components == number for number in range(1, n_own + 1)}
    if (others := components > n_own).any():
        columns["COMPONENT_OTHER"] = others
    old = cohort.covariates
    names = [f"{name}_covar" if name in columns else name for name in old.names]
    return replace(
        cohort, covariates=Covariates([*names, *columns], np.column_stack([old.values, *columns.values()]))
    )

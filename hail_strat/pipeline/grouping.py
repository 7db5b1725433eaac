"""Groups from labels, and what they say of each sample: its likeliest group and its ancestry proportions."""

from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.fit import NO_GROUP, NOT_IN_FIT_LABEL, Fit
from hail_strat.data.model import Model
from hail_strat.genotypes.engine import Engine
from hail_strat.methods.bands import map_bands
from hail_strat.methods.groups import Groups
from hail_strat.methods.membership import Membership
from hail_strat.methods.projection import shrinkage_corrections
from hail_strat.support import progress


def group_tables(
    threads: Engine,
    model: Model,
    scores: np.ndarray,
    n_called: np.ndarray,
    unseen_share: np.ndarray,
    *,
    all_labelled_alike: bool = False,
) -> tuple[pl.DataFrame, pl.DataFrame] | tuple[None, None]:
    """``Fit.groups`` and ``Fit.ancestry`` of samples at these scores on the model, if it has groups."""
    if model.groups is None:
        return None, None
    names, k = model.groups.names, model.groups.k
    membership = Membership.of(model.groups, model.noise_covariance()[:k, :k])
    # As after --keep-label: nobody's ancestry is in question.
    if len(names) == 1 and not all_labelled_alike:
        progress.warn(
            f"{names[0]} is the only group, so the axes do not show how others differ from it: samples of "
            "any ancestry may be given it. To assign ancestry, fit on a reference with several groups."
        )
    elif len(names) > k + 1:
        progress.warn(
            f"With k = {k}, not all mixtures of {len(names)} groups can be told apart, so only sums of "
            "ancestry proportions over similar groups are reliable. For proportions, use broader labels or "
            "more axes."
        )
    is_placed, scores = ~np.isnan(scores[:, 0]), np.nan_to_num(scores[:, :k])
    corrections = shrinkage_corrections(model.shrinkage[:k], unseen_share)
    sparsity = model.variants.height / np.maximum(n_called, 1)

    def task(rows: slice) -> tuple[np.ndarray, ...]:
        assigned = membership.assign(scores[rows], corrections[rows], sparsity[rows])
        return *assigned, membership.proportions(scores[rows], assigned.group)

    # A few arrays of groups x axes are held for each sample.
    best, probability, distance, proportions = map_bands(threads, task, len(scores), 4 * len(names) * k)
    groups = pl.DataFrame(
        {
            "GROUP": pl.Series([*names, NO_GROUP]).gather(best),
            "PROBABILITY": probability,
            "DISTANCE": distance,
        }
    )
    ancestry = pl.DataFrame(dict(zip(names, proportions.T, strict=True)))
    return _null_unless(is_placed, groups), _null_unless(is_placed, ancestry)


def with_groups(
    threads: Engine,
    fit: Fit,
    labels: pl.Series,
    scores: np.ndarray,
    n_called: np.ndarray,
    unseen_share: np.ndarray,
) -> Fit:
    """Give the fit's model the groups of its labelled samples, and describe every sample by them.

    ``scores`` are least-squares ones, on the model's leading axes. A sample that helped to define a group
    is not assigned one.
    """
    assert fit.model is not None
    # The labels may be an earlier P.groups.
    labels = labels.replace(NO_GROUP, None)
    # Such a sample has another label than those of the fit, and must not be given one of them.
    may_define = fit.roles.fitted | (fit.roles.reasons == NOT_IN_FIT_LABEL)
    is_reference = may_define & labels.is_not_null().to_numpy() & ~np.isnan(scores[:, 0])
    model = replace(fit.model, groups=Groups.of(scores[is_reference], labels.filter(is_reference).to_numpy()))
    groups, ancestry = group_tables(
        threads, model, scores, n_called, unseen_share, all_labelled_alike=labels.n_unique() == 1
    )
    groups = None if groups is None or is_reference.all() else _null_unless(~is_reference, groups)
    return replace(fit, model=model, groups=groups, ancestry=ancestry)


def _null_unless(is_kept: np.ndarray, table: pl.DataFrame) -> pl.DataFrame:
    """By position, since Polars would read some names of groups as patterns."""
    rows = pl.Series(np.arange(table.height)).set(pl.Series(~is_kept), None)
    return pl.DataFrame({column.name: column.gather(rows) for column in table})

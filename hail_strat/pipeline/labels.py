"""The groups that a cohort's labels make, and the samples that they choose."""

import numpy as np
import polars as pl

from hail_strat.support.option_rules import Names, did_you_mean, words
from plink_adapter.errors import InputError


def number_groups(labels: pl.Series) -> np.ndarray:
    """From 0 in the order of their names; -1 for a sample without a label."""
    return (labels.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()


def having_labels(labels: pl.Series | None, wanted: Names, flag: str) -> np.ndarray:
    """Flags the samples with one of the ``wanted`` labels, in any letter case."""
    if labels is None:
        raise InputError(f"{flag} chooses by --labels, which is not given. Add --labels FILE.")
    known = {name.casefold(): name for name in labels.drop_nulls().unique().sort()}
    given = [wanted] if isinstance(wanted, str | int) else list(wanted)
    # A label may itself hold a comma.
    names = [
        name
        for item in given
        for name in ([str(item)] if str(item).casefold() in known else words(item) or ())
    ]
    if absent := [name for name in names if name.casefold() not in known]:
        raise InputError(
            f"{flag} names {absent[0]!r}, which no sample has.{did_you_mean(absent[0], known.values())} The "
            f"labels are: {', '.join(list(known.values())[:30])}."
        )
    return labels.is_in([known[name.casefold()] for name in names]).fill_null(False).to_numpy()

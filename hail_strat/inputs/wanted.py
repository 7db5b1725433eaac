"""Which variants a run may use, for a format that must choose them while it is read.

This is a forecast from ``--chr`` and ``--extract``, and no filter: a variant that it misses is read later.
"""

import contextlib
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.settings import Settings
from hail_strat.support.option_rules import words
from plink_adapter import chromosomes, storage
from plink_adapter.errors import InputError
from plink_adapter.text import read_chunks
from plink_adapter.variant_lists import with_ids

#: Flags the variants of a frame.
Wanted = Callable[[pl.DataFrame], np.ndarray]


def wanted_by(settings: Settings) -> Wanted | None:
    """None where the run may use any variant."""
    filters = settings.filters
    tests = [] if filters.chr is None else [_on_chromosomes(words(filters.chr) or [], filters.chr_set)]
    if (ids := _words_of(filters.extract)) is not None:
        tests.append(with_ids(ids))
    if not tests:
        return None
    is_condition = with_ids(pl.Series(words(settings.columns.condition) or [], dtype=pl.String))
    return lambda frame: np.logical_and.reduce([test(frame) for test in tests]) | is_condition(frame)


def _on_chromosomes(named: list[str], chr_set: int | None) -> Wanted:
    @cache
    def is_named(chromosome: str) -> bool:
        for word in named:
            # It refuses a word that does not take this chromosome.
            with contextlib.suppress(InputError):
                return bool(chromosomes.select(pl.Series([chromosome]), word, chr_set)[0])
        return False

    return lambda frame: frame["CHR"].is_in([*filter(is_named, frame["CHR"].unique())]).to_numpy()


def _words_of(listed: Any) -> pl.Series | None:
    """All that may be an ID in a list, unless reading it here would use it up, as with a pipe."""
    if isinstance(listed, list | tuple | set):
        return pl.Series([*map(str, listed)], dtype=pl.String)
    if not isinstance(listed, str | os.PathLike) or not storage.size(storage.normalize(listed)):
        return None
    return pl.concat(
        pl.Series([chunk]).str.extract_all(pattern)[0].unique()
        for chunk in read_chunks(listed)
        for pattern in (r'[^\s"]+', r"""[^\s,;|"']+""")
    )

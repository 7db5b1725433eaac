"""The one place that asks what kind of data a user gave."""

from contextlib import AbstractContextManager
from typing import Any

from hail_strat.data.settings import Settings
from hail_strat.inputs.hail import is_hail_object
from hail_strat.inputs.interface import Input
from hail_strat.inputs.plink import Prefixes, open_plink


def open_input(data: Any, settings: Settings) -> AbstractContextManager[Input]:
    """``data`` is a MatrixTable, or one or several PLINK prefixes. Temporary data goes on leaving."""
    if is_hail_object(data):
        from hail_strat.inputs.hail.matrix_table import open_matrix_table

        return open_matrix_table(data, settings)
    return open_plink(data if isinstance(data, Prefixes) else Prefixes.of(data), settings)


def count_samples(data: Any) -> int | None:
    """Those of a MatrixTable, which tells them without the export that opening it takes."""
    return int(data.count_cols()) if is_hail_object(data) else None

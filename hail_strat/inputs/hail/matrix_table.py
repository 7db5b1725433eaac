"""A MatrixTable as the input of a run."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import hail as hl

from hail_strat.data.settings import Settings
from hail_strat.inputs.hail import keys
from hail_strat.inputs.hail.entries import chosen_entries
from hail_strat.inputs.hail.source import exported
from hail_strat.inputs.interface import Input
from plink_adapter.errors import InputError

#: The attribute of a filtered MatrixTable that holds the counts, by reason, of its lost columns and rows.
REMOVED = "_hail_strat_removed"


@contextlib.contextmanager
def open_matrix_table(mt: Any, settings: Settings) -> Iterator[Input]:
    """``mt`` and ``settings`` are as `plain.plain_input` leaves them."""
    check_matrix_table(mt)
    entries = chosen_entries(mt, settings.entries)
    lists = settings.filters.chr, settings.filters.extract, settings.filters.exclude
    needs_some = settings.command == "project" or any(each is not None for each in lists)
    with exported(mt, entries, settings.columns, settings.resources, keys_alone=needs_some) as opened:
        samples, variants = vars(mt).get(REMOVED, ({}, {}))
        yield replace(opened, removed_samples=samples, removed_variants=variants)


def check_matrix_table(mt: Any) -> None:
    if not isinstance(mt, hl.MatrixTable):
        raise InputError(
            f"Expected a MatrixTable, not a {type(mt).__name__}. Give mt itself; call_field= chooses its "
            "calls."
        )
    keys.check_keys(mt)

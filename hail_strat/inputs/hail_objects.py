"""The ways into Hail's modules, which are imported only once the data or an option needs them."""

import os
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from hail_strat.data.fit import Origin
from hail_strat.data.keywords import replaced, values_of
from hail_strat.data.settings import ResourceSettings, Settings
from hail_strat.data.source import Source
from hail_strat.inputs.hail import is_hail_object
from hail_strat.inputs.interface import Input
from hail_strat.support.option_rules import flag_of


def without_hail_objects(data: Any, settings: Settings) -> tuple[Any, Settings]:
    """A plain MatrixTable or the data as it is, and options that are files, lists and column expressions."""
    for option, value in values_of(settings):
        if option.metadata["kind"] == "file" and _is_table_path(value):
            from hail_strat.inputs.hail.session import stored_table

            table = stored_table(value, flag_of(option.name), settings.resources.spark)
            settings = replaced(settings, {option.name: table})
    if not is_hail_object(data) and not any(is_hail_object(value) for _, value in values_of(settings)):
        return data, settings
    from hail_strat.inputs.hail.plain import plain_input

    return plain_input(data, settings)


def _is_table_path(value: Any) -> bool:
    """A stored Table is a folder, so a file of this name is left to be read as one."""
    is_path = isinstance(value, str | os.PathLike)
    return is_path and os.fspath(value).rstrip("/").endswith(".ht") and not os.path.isfile(value)


def origin_of(source: Source) -> Origin | None:
    """For a MatrixTable, which has no files of its own."""
    if source.view != "hail":
        return None
    from hail_strat.inputs.hail.origin import stored_origin

    return stored_origin(source)


def open_origin(
    origin: Origin, positions: pl.Series, resources: ResourceSettings
) -> AbstractContextManager[Input]:
    from hail_strat.inputs.hail.session import start_session

    start_session(f"Reading {origin.name}", resources.spark)
    from hail_strat.inputs.hail.origin import exported_origin

    return exported_origin(origin, positions, resources)

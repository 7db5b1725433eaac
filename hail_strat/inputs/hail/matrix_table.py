"""A MatrixTable as the input of a run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import hail as hl

from hail_strat.data.keywords import values_of
from hail_strat.data.settings import EntrySettings, Settings
from hail_strat.inputs.hail import keys
from hail_strat.inputs.hail.source import exported
from hail_strat.inputs.interface import Input
from hail_strat.support.option_rules import did_you_mean
from plink_adapter.errors import InputError

_TAKE_EXPRESSIONS = ("pheno", "covar", "labels", "call_field", "dosage_field")


@contextlib.contextmanager
def open_matrix_table(mt: Any, settings: Settings) -> Iterator[Input]:
    check_matrix_table(mt)
    for option, value in values_of(settings):
        is_hail_object = isinstance(value, hl.expr.Expression | hl.Table | hl.MatrixTable)
        if is_hail_object and option.name not in _TAKE_EXPRESSIONS:
            raise InputError(
                f"{option.name}= takes a file, a DataFrame or a list of IDs, not a Hail object. Collect the "
                "IDs, as in ht.s.collect()."
            )
    call_field, dosage_field = settings.entries.call_field, settings.entries.dosage_field
    entries = EntrySettings(
        entry_field(mt, "GT" if call_field is None else call_field, "call_field"),
        None if dosage_field is None else entry_field(mt, dosage_field, "dosage_field"),
    )
    lists = settings.filters.chr, settings.filters.extract, settings.filters.exclude
    needs_some = settings.command == "project" or any(each is not None for each in lists)
    with exported(mt, entries, settings.columns, settings.resources, keys_alone=needs_some) as (_, opened):
        yield opened


def check_matrix_table(mt: Any) -> None:
    if not isinstance(mt, hl.MatrixTable):
        raise InputError(
            f"Expected a MatrixTable, not a {type(mt).__name__}. Give mt itself; call_field= chooses its "
            "calls."
        )
    keys.check_keys(mt)


def entry_field(mt: Any, given: Any, option: str) -> str:
    """The name of the field of calls or dosages, which may be given as the field itself."""
    types = (hl.tcall,) if option == "call_field" else (hl.tfloat64, hl.tfloat32, hl.tint32, hl.tint64)
    suitable = [name for name, dtype in mt.entry.dtype.items() if dtype in types]
    for name in suitable:
        if given is mt[name] or (isinstance(given, str) and given == name):
            return str(name)
    shown, hint = (repr(given), did_you_mean(given, suitable)) if isinstance(given, str) else ("that", "")
    raise InputError(
        f"The MatrixTable has no entry field {shown} of {option.partition('_')[0]}s.{hint} Give {option}= "
        + (f"one of {', '.join(suitable)}, or " if suitable else "")
        + "the name of one that you add with annotate_entries."
    )

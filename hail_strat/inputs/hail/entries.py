"""The entry fields that hold a MatrixTable's calls and dosages."""

from typing import Any

import hail as hl

from hail_strat.data.settings import EntrySettings
from hail_strat.support import progress
from hail_strat.support.option_rules import did_you_mean
from plink_adapter.errors import InputError
from plink_adapter.packing import CALL_DISTANCE

#: The field of the calls that are made from dosages, where there are no others.
ROUNDED_CALLS = "_rounded_call"
#: What ``hl.import_bgen`` and imputation servers call them.
_USUAL_DOSAGES = ("dosage", "DS", "GP")
_FLOATS = (hl.tfloat64, hl.tfloat32)
_DOSAGE_TYPES = (*_FLOATS, hl.tint32, hl.tint64, *map(hl.tarray, _FLOATS))


def chosen_entries(mt: Any, given: EntrySettings) -> EntrySettings:
    """The names of the fields to read. Without any field of calls, the dosages serve for both."""
    types, dosage_field = mt.entry.dtype, given.dosage_field
    is_uncalled = given.call_field is None and hl.tcall not in types.values()
    if is_uncalled and dosage_field is None:
        dosage_field = next((name for name in _USUAL_DOSAGES if types.get(name) in _DOSAGE_TYPES), None)
        if dosage_field is None:
            raise InputError(
                f"The MatrixTable has no entry field of calls, and none named {', '.join(_USUAL_DOSAGES)}. "
                f"Name its dosages with dosage_field=. The entry fields are: {', '.join(types)[:200]}."
            )
        progress.say(f"There are no calls, so the dosages of {dosage_field} are used.")
    call_field = "GT" if given.call_field is None else given.call_field
    return EntrySettings(
        ROUNDED_CALLS if is_uncalled else entry_field(mt, call_field, "call_field"),
        None if dosage_field is None else entry_field(mt, dosage_field, "dosage_field"),
    )


def entry_field(mt: Any, given: Any, option: str) -> str:
    """The name of the field of calls or dosages, which may be given as the field itself."""
    types = (hl.tcall,) if option == "call_field" else _DOSAGE_TYPES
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


def with_plain_entries(mt: Any, entries: EntrySettings) -> Any:
    """``mt`` with a call and any dosage, as a number, under the names that `chosen_entries` gave."""
    if (name := entries.dosage_field) is None:
        return mt
    if isinstance(mt[name].dtype, hl.tarray):
        mt = mt.annotate_entries(**{name: dosage_in(mt, name)})
    if entries.call_field == ROUNDED_CALLS:
        mt = mt.annotate_entries(**{ROUNDED_CALLS: hl.rbind(hl.float64(mt[name]), _rounded)})
    return mt


def dosage_in(mt: Any, name: str) -> Any:
    """The ALT dosage in a field of numbers, of VCF's DS for each ALT allele, or of genotype probabilities."""
    values = mt[name]
    if not isinstance(values.dtype, hl.tarray):
        return values
    n_values = hl.len(values)
    if name == "DS":
        # Splitting a row leaves this field whole.
        allele = hl.if_else(n_values > 1, mt.a_index - 1, 0) if "a_index" in mt.row else 0
        return hl.or_missing((hl.len(mt.alleles) == 2) & (allele < n_values), values[allele])
    # Oxford's formats write a missing genotype as zeros. Two probabilities are a haploid sample's.
    return (
        hl.case()
        .when(hl.sum(values) == 0, hl.missing(values.dtype.element_type))
        .when(n_values == 3, values[1] + 2 * values[2])
        .when((n_values == 2) & (hl.len(mt.alleles) == 2), 2 * values[1])
        .or_missing()
    )


def _rounded(dosage: Any) -> Any:
    """Missing for an uncertain dosage, whose call is drawn after the export."""
    call = hl.case()
    for count in range(3):
        call = call.when(hl.abs(dosage - count) < CALL_DISTANCE, hl.call(int(count > 1), int(count > 0)))
    return call.or_missing()

"""Each sample's sex, from whichever column field or expression holds it."""

from typing import Any

import hail as hl

from hail_strat.inputs.hail.columns import field_name
from plink_adapter.errors import InputError
from plink_adapter.text import simplified

#: The column field that holds what ``sex=`` gave, in PLINK's codes.
GIVEN_SEX = "_sex"
_MALE, _FEMALE, _UNKNOWN = 1, 2, 0
_CODES = {
    **dict.fromkeys(("1", "m", "male", "xy"), _MALE),
    **dict.fromkeys(("2", "f", "female", "xx"), _FEMALE),
}
_TRUE_IN_FEMALES, _TRUE_IN_MALES = ("isfemale", "female"), ("ismale", "male")


def sex_codes(expression: Any, name: str | None = None) -> Any:
    """1 male, 2 female, 0 unknown. As in Hail, true is female, unless the field's name says otherwise."""
    dtype, name = expression.dtype, name or field_name(expression) or ""
    if dtype == hl.tbool:
        is_female = ~expression if simplified(name) in _TRUE_IN_MALES else expression
        code = hl.if_else(is_female, _FEMALE, _MALE)
    elif dtype == hl.tstr:
        code = hl.literal(_CODES).get(expression.strip().lower())
    elif hl.expr.types.is_numeric(dtype):
        code = hl.case().when(expression == 1, _MALE).when(expression == 2, _FEMALE).or_missing()
    else:
        raise InputError(
            f"sex= has the type {dtype}. Give a boolean that is true for females, 1 and 2, or M and F."
        )
    return hl.or_else(code, _UNKNOWN)


def sex_of(mt: Any) -> Any:
    """`sex_codes` of the field that ``sex=`` gave, else of the least nested one whose name says sex."""
    if GIVEN_SEX in mt.col:
        return mt[GIVEN_SEX]
    fields = mt.col.flatten()
    ranked = [
        (rank, path.count("."), path)
        for path, field in fields.items()
        if (rank := _rank(path.rpartition(".")[2], field.dtype)) is not None
    ]
    if not ranked:
        return hl.int32(_UNKNOWN)
    path = min(ranked)[2]
    return sex_codes(fields[path], path.rpartition(".")[2])


def _rank(name: str, dtype: Any) -> int | None:
    """Booleans are surest, except under a name that does not say who is true."""
    if dtype == hl.tbool:
        return 0 if simplified(name) in (*_TRUE_IN_FEMALES, *_TRUE_IN_MALES) else None
    is_coded = dtype == hl.tstr or hl.expr.types.is_numeric(dtype)
    return 1 if is_coded and simplified(name) in ("sex", "sexkaryotype") else None

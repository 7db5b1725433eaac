"""Each sample's sex, from whichever column field or expression holds it."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import hail as hl

from hail_strat.inputs.hail.columns import field_name
from hail_strat.support import progress
from plink_adapter.errors import InputError
from plink_adapter.sex import FEMALE, MALE, SEX_CODES, UNKNOWN_SEX
from plink_adapter.text import simplified

#: The column field that holds what ``sex=`` gave, in PLINK's codes.
GIVEN_SEX = "_sex"
_TRUE_IN_FEMALES, _TRUE_IN_MALES = ("isfemale", "female"), ("ismale", "male")


def sex_codes(expression: Any, name: str | None = None) -> Any:
    """1 male, 2 female, 0 unknown. As in Hail, true is female, unless the field's name says otherwise."""
    dtype, name = expression.dtype, name or field_name(expression) or ""
    if dtype == hl.tbool:
        is_female = ~expression if simplified(name) in _TRUE_IN_MALES else expression
        code = hl.if_else(is_female, FEMALE, MALE)
    elif dtype == hl.tstr:
        code = hl.literal(SEX_CODES).get(expression.strip().lower())
    elif hl.expr.types.is_numeric(dtype):
        code = hl.case().when(expression == 1, MALE).when(expression == 2, FEMALE).or_missing()
    else:
        raise InputError(
            f"sex= has the type {dtype}. Give a boolean that is true for females, 1 and 2, or M and F."
        )
    return hl.or_else(code, UNKNOWN_SEX)


def sex_of(mt: Any) -> Any:
    """`sex_codes` of the field that ``sex=`` gave, else of the least nested one whose name says sex."""
    if GIVEN_SEX in mt.col:
        return mt[GIVEN_SEX]
    if (found := min(_candidates(mt.col.dtype, ()), default=None)) is None:
        return hl.int32(UNKNOWN_SEX)
    path = found[-1]
    progress.say(f"Sex is taken from the column field {'.'.join(path)}.")
    return sex_codes(functools.reduce(operator.getitem, path, mt.col), path[-1])


def _candidates(struct: Any, parents: tuple[str, ...]) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """The rank, depth and path of each. Fields that start with an underscore are not the user's."""
    for name, dtype in struct.items():
        if isinstance(dtype, hl.tstruct) and not name.startswith("_"):
            yield from _candidates(dtype, (*parents, name))
        elif (rank := _rank(name, dtype)) is not None:
            yield rank, len(parents), (*parents, name)


def _rank(name: str, dtype: Any) -> int | None:
    """Booleans are surest, except under a name that does not say who is true."""
    if dtype == hl.tbool:
        return 0 if simplified(name) in (*_TRUE_IN_FEMALES, *_TRUE_IN_MALES) else None
    is_coded = dtype == hl.tstr or hl.expr.types.is_numeric(dtype)
    return 1 if is_coded and simplified(name) in ("sex", "sexkaryotype") else None

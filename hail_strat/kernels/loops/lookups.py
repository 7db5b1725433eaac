"""The dense products by table look-up, a square of 256 variants and 256 samples at a time.

Each vector of a square belongs to one row of the integers, and its fields to rows of the result. That is
how calls are stored for ``transposed_times``; ``times`` transposes each square first.
"""

from hail_strat.kernels.loops import codes
from hail_strat.kernels.loops.codes import FIRST_OF_BYTE, LOW_BITS, Array, load_codes
from hail_strat.kernels.loops.lookup_microkernel import (
    N_COLUMNS,
    N_VECTORS,
    TRIPLES_PER_STEP,
    add_lookups,
    table,
)
from hail_strat.kernels.loops.simd import (
    add_as_doubles,
    floats,
    ints,
    load_floats,
    load_ints,
    load_words,
    loop,
    prefetch,
    store,
    words,
)
from hail_strat.kernels.loops.squares import SIDE, transpose_calls, transpose_ints

#: The last step reaches two vectors past the square. They hold dosages of 1, which add nothing.
N_STEPS = -(-SIDE // (3 * TRIPLES_PER_STEP))
N_TRIPLES = N_STEPS * TRIPLES_PER_STEP
#: Rows of the result that share their tables, and whose sums stay in the L2 cache with those.
ROWS_PER_SWEEP = 8 * SIDE
#: Sums over this many rows of the integers fit 32 bits.
MAX_TERMS = 1 << 16
#: Where these start in ``scratch``, after the square.
_INDICES = 3 * N_TRIPLES
_TABLES = _INDICES + N_VECTORS * N_TRIPLES
_SUMS = _TABLES + 16 * N_TRIPLES


@loop
def times(
    packed: Array,
    rows: Array,
    blank: Array,
    heterozygous_only: int,
    integers: Array,
    limbs: Array,
    n_columns: int,
    scratch: Array,
    out: Array,
) -> None:
    calls = packed, rows, blank, heterozygous_only
    for group in range(len(integers)):
        for sweep in range(0, len(rows), ROWS_PER_SWEEP):
            variants = range(sweep, min(sweep + ROWS_PER_SWEEP, len(rows)))
            for first in range(0, integers.shape[1], MAX_TERMS):
                left_out = _sweep(
                    calls, True, variants, integers[group], first, n_columns - 16 * group, scratch
                )
                for variant in variants:
                    add_as_doubles(_sums_of(variant - sweep, scratch) + left_out, out, variant, 16 * group)


@loop
def transposed_times(
    packed: Array,
    rows: Array,
    blank: Array,
    integers: Array,
    limbs: Array,
    n_columns: int,
    unit: Array,
    shift: Array,
    scratch: Array,
    out: Array,
) -> None:
    calls = packed, rows, blank, 0  # Of the type that `times` gives, so that `_sweep` is compiled once.
    for group in range(len(integers)):
        scale = load_floats(unit, (group, 0))
        for sweep in range(0, out.shape[1], ROWS_PER_SWEEP):
            samples = range(sweep, min(sweep + ROWS_PER_SWEEP, out.shape[1]))
            for first in range(0, integers.shape[1], MAX_TERMS):
                left_out = _sweep(
                    calls, False, samples, integers[group], first, n_columns - 16 * group, scratch
                )
                less = load_floats(shift, (group, 0)) if first == 0 else floats(0)
                for sample in samples:
                    product = floats(_sums_of(sample - sweep, scratch) + left_out) * scale - less
                    store(out, (group, sample, 0), load_floats(out, (group, sample, 0)) + product)


@loop
def _sweep(
    calls: Array,
    are_variants: bool,
    results: range,
    integers: Array,
    first_term: int,
    n_columns: int,
    scratch: Array,
) -> Array:
    """Sum these rows of the result over up to ``MAX_TERMS`` rows of ``integers``, for `_sums_of`.

    Returns the sum of those rows, which look-ups of dosages less 1 leave out.
    """
    n_rows, n_columns, left_out = -(-len(results) // SIDE) * SIDE, min(n_columns, 16), ints(0)
    for row in range(n_rows):
        store(scratch, (_SUMS + row, 0), ints(0))
    for padding in range(SIDE, _INDICES):
        store(scratch, (padding, 0), words(LOW_BITS))
    for term in range(first_term, min(first_term + MAX_TERMS, len(integers)), SIDE):
        _make_tables(integers[term:], n_columns, scratch)
        for row in range(term, term + SIDE):
            left_out += load_ints(integers, (row, 0))
        for first in range(0, n_rows, SIDE):
            if are_variants:
                _load_square(calls, results.start + first, term, scratch)
                transpose_calls(scratch, (0, 0))
            else:
                _load_square(calls, term, results.start + first, scratch)
            _add_square(first, n_columns, scratch)
    for first in range(0, n_rows, 16):
        transpose_ints(scratch, (_SUMS + first, 0))
    return left_out


@loop
def _make_tables(integers: Array, n_columns: int, scratch: Array) -> None:
    for column in range(0, n_columns, N_COLUMNS):
        for triple in range(N_TRIPLES):
            a, b, c = 3 * triple, min(3 * triple + 1, SIDE - 1), min(3 * triple + 2, SIDE - 1)
            for member in range(N_COLUMNS):
                at = column + member
                entries = table(integers[a, at], integers[b, at], integers[c, at])
                store(scratch, (_TABLES + column * N_TRIPLES + N_COLUMNS * triple + member, 0), entries)


@loop
def _load_square(calls: Array, variant: int, sample: int, scratch: Array) -> None:
    """The last variant stands in for later ones, whose integers are 0 and whose results are not read."""
    packed, rows, blank, heterozygous_only = calls
    for member in range(SIDE):
        row = rows[min(variant + member, len(rows) - 1)]
        stored = load_codes(packed, row, sample >> 2, blank)
        prefetch(packed, (row, (sample >> 2) + 128))
        store(
            scratch, (member, 0), codes.heterozygous(stored) if heterozygous_only else codes.dosages(stored)
        )


@loop
def _add_square(first_row: int, n_columns: int, scratch: Array) -> None:
    for half in range(2):  # Of each byte's four fields. The indices of one half stay in the L1 cache.
        for triple in range(N_TRIPLES):
            a = load_words(scratch, (3 * triple, 0)) >> 4 * half
            b = load_words(scratch, (3 * triple + 1, 0)) >> 4 * half
            c = load_words(scratch, (3 * triple + 2, 0)) >> 4 * half
            for plane in range(2):
                numbers = _base_three(a >> 2 * plane, b >> 2 * plane, c >> 2 * plane)
                store(scratch, (_INDICES + N_VECTORS * triple + 2 * plane, 0), numbers)
                store(scratch, (_INDICES + N_VECTORS * triple + 2 * plane + 1, 0), numbers >> 8)
        for column in range(0, n_columns, N_COLUMNS):
            tables, sums = _TABLES + column * N_TRIPLES, _SUMS + first_row + 128 * half + column
            add_lookups(scratch, (_INDICES, 0), scratch, (tables, 0), scratch, (sums, 0), N_STEPS)


@loop
def _base_three(a: Array, b: Array, c: Array) -> Array:
    """For the first field of each byte."""
    a, b, c = a & FIRST_OF_BYTE, b & FIRST_OF_BYTE, c & FIRST_OF_BYTE
    return a + b + (b << 1) + c + (c << 3)


@loop
def _sums_of(row: int, scratch: Array) -> Array:
    """Sixteen consecutive rows share a lane. Their field in a byte, byte and 16 bits choose the vector."""
    part = (row & 3) << 2 | (row >> 2 & 1) << 1 | row >> 3 & 1
    return load_ints(scratch, (_SUMS + (row >> 8 << 8) + 16 * part + (row >> 4 & 15), 0))

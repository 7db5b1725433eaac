"""Walks the variants of a BGEN file, and decodes the layouts that imputed cohorts have."""

from typing import Any

import numpy as np

from hail_strat.kernels.loops.bytes import unsigned
from hail_strat.kernels.loops.simd import loop
from plink_adapter.packing import NO_DOSAGE, STEPS

Array = Any

TAB, NEWLINE, RETURN, SPACE, COMMA = b"\t\n\r ,"
#: Before the ploidies: the samples, the alleles, and the least and greatest ploidy.
_HEAD_BYTES = 8
_IS_MISSING = 0x80


def variants(content: Array, ref_first: int, table: Array, text: Array, ends: Array) -> None:
    """Describe the variants whose names and alleles are whole in ``content``.

    A row of ``table`` has the start and the end of the genotypes, the position and the number of alleles.
    A line of ``text`` has the ID, the rsID, the chromosome, and two columns of alleles, of which one is REF.
    ``ends`` gets the number of variants, and the length of their text.
    """
    # `unsigned` may read two bytes more than it uses. Genotypes follow the last number that is needed.
    at, n, length = 0, 0, len(content) - 2
    for number in range(len(table)):
        for _ in range(3):
            at, n = _copy_text(content, at, 2, length, text, n, TAB)
        if at + 6 > length:
            return
        position, n_alleles, at = unsigned(content, at, 4), unsigned(content, at + 4, 2), at + 6
        last = max(n_alleles, 2) - 1
        for allele in range(last + 1):
            mark = NEWLINE if allele == last else TAB if allele == (0 if ref_first else last - 1) else COMMA
            at, n = _copy_text(content, at, 4 if allele < n_alleles else 0, length, text, n, mark)
        if at + 4 > length:
            return
        row = table[number]
        row[0], row[1], row[2], row[3] = at, at + 4 + unsigned(content, at, 4), position, n_alleles
        at, ends[0], ends[1] = row[1], number + 1, n


@loop
def _copy_text(
    content: Array, at: int, width: int, length: int, text: Array, n: int, mark: int
) -> tuple[int, int]:
    """Copy what follows its length of ``width`` bytes, then a ``mark``. Gives the next place in each."""
    if at + width > length:
        return length + 1, n
    end = at + width + unsigned(content, at, width)
    if end > length:
        return length + 1, n
    for byte in content[at + width : end]:
        text[n], n = SPACE if TAB <= byte <= RETURN else byte, n + 1
    text[n] = mark
    return end, n + 1


def dosages(blocks: Array, ref_first: int, steps: Array, n_decoded: Array) -> None:
    """Stops at a block that is not of two alleles, diploid and sound, with 8 or 16 bits."""
    n_samples = steps.shape[1]
    flags_at = _HEAD_BYTES + n_samples
    for variant in range(len(blocks)):
        block = blocks[variant]
        if len(block) < flags_at + 2 or unsigned(block, 0, 4) != n_samples or block[flags_at] > 1:
            return
        bits, ploidies, values = block[flags_at + 1], block[_HEAD_BYTES:flags_at], block[flags_at + 2 :]
        if unsigned(block, 4, 4) != 0x02020002 or 4 * len(values) != bits * n_samples:
            return
        is_sound, is_phased = False, block[flags_at] == 1
        if bits == 8:
            is_sound = _decode(values.view(np.uint16), 8, is_phased, ploidies, ref_first, steps[variant])
        elif bits == 16:
            is_sound = _decode(values.view(np.uint32), 16, is_phased, ploidies, ref_first, steps[variant])
        if not is_sound:
            return
        n_decoded[0] += 1


@loop
def _decode(words: Array, bits: int, is_phased: bool, ploidies: Array, ref_first: int, steps: Array) -> bool:
    """A word's halves are the probabilities of two copies of the first allele, and of one.

    Phased, they are its probabilities on the two haplotypes.
    """
    certain, highest = np.uint32((1 << bits) - 1), np.uint32(0)
    for sample in range(len(steps)):
        lower = np.uint32(words[sample] & certain)
        both = np.uint32(lower + np.uint32(words[sample] >> bits))
        highest = max(highest, both)
        # Rounded as by plink2.
        scaled = np.uint32(np.uint32(both if is_phased else both + lower) * STEPS + (1 << bits - 1))
        first = np.uint16(scaled // certain)
        dosage = np.uint16(2 * STEPS - first) if ref_first else first
        steps[sample] = NO_DOSAGE if ploidies[sample] >= _IS_MISSING else dosage
    return bool(is_phased or highest <= certain)

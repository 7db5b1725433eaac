"""The Hail expressions that turn a row's entries into one vector of floats.

Hail has no binary export by partition, and writes integers at varying lengths. So dosages leave it as
float32, and calls in float64 words of 2**52 plus 48 bits, which are the six low bytes of such a number.
`partitions` describes those bits.
"""

from typing import Any

import hail as hl

from hail_strat.inputs.hail.partitions import CALLS_PER_WORD, LISTED_BITS
from plink_adapter.packing import MISSING


def dosage_of(call: Any) -> Any:
    """The count of ALT alleles, in which a haploid call is homozygous, as in PLINK."""
    return hl.rbind(
        call.ploidy, lambda ploidy: hl.or_missing(ploidy > 0, call.n_alt_alleles() * (3 - ploidy))
    )


def dosages(entries: Any, field: str) -> Any:
    return entries.map(lambda entry: hl.or_else(hl.float32(entry[field]), hl.float32("nan")))


def calls(entries: Any, field: str) -> Any:
    """All of a row's calls; or, where that is under half as long, a list of those that are not 0/0."""
    n_samples = hl.len(entries)

    def word(first: Any) -> Any:
        downwards = hl.range(hl.min(first + CALLS_PER_WORD, n_samples) - 1, first - 1, -1)
        return downwards.fold(
            lambda bits, sample: bits * 4 + hl.rbind(entries[sample][field], _code),
            hl.int64(0),
        )

    def shorter(words: Any) -> Any:
        n_listed = words.fold(
            lambda count, bits: (
                count + hl.bit_count(hl.bit_and(hl.bit_or(bits, bits // 2), 0x5555_5555_5555))
            ),
            0,
        )
        is_rare = (n_listed < hl.len(words)) & (n_samples <= 1 << LISTED_BITS - 2)
        return hl.if_else(is_rare, _listed(words), words).map(lambda bits: hl.float64(bits + 2**52))

    return hl.rbind(hl.range(0, n_samples, CALLS_PER_WORD).map(word), shorter)


def _code(call: Any) -> Any:
    """`dosage_of`, or MISSING. For the usual calls that is the genotype's index, which Hail finds sooner."""
    index = hl.if_else(call.ploidy == 2, call.unphased_diploid_gt_index(), MISSING)
    return hl.or_else(hl.rbind(index, lambda index: hl.if_else(index <= 2, index, dosage_of(call))), MISSING)


def _listed(words: Any) -> Any:
    def of_word(place: Any) -> Any:
        entries = hl.range(hl.if_else(words[place] == 0, 0, CALLS_PER_WORD)).map(
            lambda within: (
                (place * CALLS_PER_WORD + within) * 4 + hl.bit_and(hl.bit_rshift(words[place], 2 * within), 3)
            )
        )
        return entries.filter(lambda entry: hl.bit_and(entry, 3) != 0)

    # The last word may be filled up with a 0, which lists nothing.
    return hl.rbind(
        hl.range(hl.len(words)).flatmap(of_word).append(hl.int64(0)),
        lambda entries: hl.range(1, hl.len(entries), 2).map(
            lambda second: entries[second - 1] + entries[second] * 2**LISTED_BITS
        ),
    )

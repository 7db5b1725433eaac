"""Finds the lines of a VCF, and their sites. The text ends with a line end, which stops every scan."""

from typing import Any

from hail_strat.kernels.loops import vcf_codes as codes
from hail_strat.kernels.loops.bytes import SEARCHED_BYTES, byte_at, equal_bytes
from hail_strat.kernels.loops.simd import loop, lowest_bit
from hail_strat.kernels.loops.vcf_cells import (
    COLON,
    COMMA,
    DOT,
    NEWLINE,
    RETURN,
    TAB,
    ends_field,
)
from hail_strat.kernels.loops.vcf_codes import GT, N_ALT, N_FIELDS, SITE_END, START, STOP

Array = Any

_ALT_COLUMN, _INFO_COLUMN = 4, 7
_SEMICOLON, _EQUALS = b";="
_KEY_LETTERS = 7


def line_ends(content: Array, ends: Array, n_found: Array) -> None:
    at, n_lines, length = 0, 0, len(content) - codes.PADDING
    while at < length and n_lines < len(ends):
        newlines = equal_bytes(content, at, NEWLINE)
        if newlines:
            at += lowest_bit(newlines) + 1
            ends[n_lines], n_lines = at, n_lines + (at <= length)
        else:
            at += SEARCHED_BYTES
    n_found[0] = n_lines


def sites(content: Array, ends: Array, keys: Array, records: Array, text: Array, fault: Array) -> None:
    """Fill in ``records``, and copy the first eight columns to ``text``.

    ``keys`` name GT, DS, GP and HDS, and then the only fields of INFO that are copied.
    """
    at, n_written = 0, 0
    for number in range(len(ends)):
        record, column, n_alt = records[number], 0, 1
        while column < _INFO_COLUMN and byte_at(content, at) != NEWLINE:
            byte = byte_at(content, at)
            n_alt += column == _ALT_COLUMN and byte == COMMA
            column += byte == TAB
            text[n_written] = byte
            at, n_written = at + 1, n_written + 1
            if column == _ALT_COLUMN and byte == TAB and content[at] == DOT and content[at + 1] == TAB:
                n_alt = 0
        at, n_written = _copy_info(content, at, keys[N_FIELDS:], text, n_written)
        if content[at - 1] == NEWLINE:
            fault[0], fault[1] = codes.BAD_RECORD, number
            return
        record[GT : GT + N_FIELDS], field = -1, 0
        while True:
            key = 0
            while not ends_field(content[at]):
                key, at = _with_letter(key, content[at]), at + 1
            for which in range(N_FIELDS):
                if key == keys[which]:
                    record[GT + which] = field
            at, field = at + 1, field + 1
            if content[at - 1] != COLON:
                break
        stop = ends[number] - 1
        while content[stop - 1] == RETURN or content[stop - 1] == TAB:
            stop -= 1
        record[START], record[STOP], record[N_ALT], record[SITE_END] = at, stop, n_alt, n_written
        at = ends[number]


@loop
def _with_letter(key: int, letter: int) -> int:
    return (key << 8 | letter) & (1 << 8 * _KEY_LETTERS) - 1


@loop
def _copy_info(content: Array, at: int, keys: Array, text: Array, n_written: int) -> tuple[int, int]:
    """Copy the fields that have these ``keys``, and a line end. Annotations can be most of a file."""
    while True:
        end, key = _end_of_info_field(content, at), 0
        n_letters = lowest_bit(equal_bytes(content, at, _EQUALS))
        if n_letters <= min(_KEY_LETTERS, end - at):
            for letter in content[at : at + n_letters]:
                key = _with_letter(key, letter)
        for sought in keys:
            if key == sought:
                for byte in content[at : end + 1]:
                    text[n_written], n_written = byte, n_written + 1
                text[n_written - 1] = _SEMICOLON
        at = end + 1
        if byte_at(content, end) != _SEMICOLON:
            text[n_written] = NEWLINE
            return at, n_written + 1


@loop
def _end_of_info_field(content: Array, at: int) -> int:
    while True:
        marks = equal_bytes(content, at, _SEMICOLON) | equal_bytes(content, at, TAB)
        marks |= equal_bytes(content, at, NEWLINE)
        if marks:
            return int(at + lowest_bit(marks))
        at += SEARCHED_BYTES

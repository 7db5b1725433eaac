"""The tests of some variants as an Avro file, which Hail imports. Runs on workers, with NumPy alone.

Hail imports no Avro array, and cannot compile a field for each of thousands of phenotypes. So each statistic
is one string, of a number for each phenotype.
"""

import functools
import json
from itertools import chain

import numpy as np

from hail_strat.data.pieces import Piece, assembled
from hail_strat.methods.association.statistics import Field
from hail_strat.output.haploid import reported_count, reported_r2
from plink_adapter.frozen import frozen
from plink_adapter.spool import Extent, created

#: Nine digits give a float32 back exactly.
_NUMBER = np.dtype([("sign", "S1"), ("digits", "S3", 3), ("exponent", "S4"), ("comma", "S1")])
_DIGITS = np.array([b"%03d" % number for number in range(1000)])
_MAX_EXPONENT = 60
_EXPONENTS = np.array([b"e%+03d" % power for power in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)])
_SCALES = 10.0 ** np.arange(_MAX_EXPONENT, -_MAX_EXPONENT - 1, -1)
#: The first character of a missing number.
MISSING = "?"
#: Hail reads only columns that may be null. This byte says of a value that it is not.
_PRESENT = b"\x02"
_NUMBERS_PER_BLOCK = 1 << 16
#: Any 16 bytes may end the header and each block.
_SYNC = b"hail-strat tests"


@frozen
class TestFile:
    """The cohort's variants in ``span``, which are the flagged lines of ``keys``."""

    __test__ = False  # Not a test class, whatever pytest makes of the name.

    location: str
    span: slice
    keys: Extent
    packed_lines: np.ndarray
    packed_haploid: np.ndarray
    pieces: list[Piece]
    n_phenotypes: int
    fields: list[Field]

    @property
    def n_bytes(self) -> int:
        return (self.span.stop - self.span.start) * self.n_phenotypes * len(self.fields) * _NUMBER.itemsize

    def write(self) -> None:
        """Its columns are ``line`` and the name of each of the ``fields``."""
        every_line = self.keys.read().split(b"\n")
        lines = [every_line[row] for row in np.flatnonzero(np.unpackbits(self.packed_lines)).tolist()]
        is_haploid = np.unpackbits(self.packed_haploid, count=len(lines)).view(bool)
        values = assembled(self.pieces, range(self.n_phenotypes), self.span)
        for field, reported in ((Field.MINOR_ALLELE_COUNT, reported_count), (Field.DOSAGE_R2, reported_r2)):
            values[..., field] = reported(values[..., field], is_haploid)
        step = max(1, _NUMBERS_PER_BLOCK // (self.n_phenotypes * len(self.fields)))
        with created(self.location) as file:
            file.write(self._header())
            for rows in (slice(start, start + step) for start in range(0, len(lines), step)):
                rest = _strings(values[:, rows, self.fields].transpose(1, 2, 0))
                prefixes, ends = (
                    map(_prefix, map(len, lines[rows])),
                    rest.view(f"V{rest.shape[1]}")[:, 0].tolist(),
                )
                block = b"".join(chain.from_iterable(zip(prefixes, lines[rows], ends, strict=True)))
                file.write(_long(len(rest)) + _long(len(block)) + block + _SYNC)

    def _header(self) -> bytes:
        names = ["line", *(field.name for field in self.fields)]
        fields = [{"name": name, "type": ["null", "string"]} for name in names]
        entry = b"avro.schema", json.dumps({"type": "record", "name": "tests", "fields": fields}).encode()
        return b"Obj\x01" + _long(1) + b"".join(_long(len(text)) + text for text in entry) + _long(0) + _SYNC


def _strings(values: np.ndarray) -> np.ndarray:
    """For each row of (rows, fields, phenotypes), the bytes of an Avro string for each field."""
    text = decimals(values).view(np.uint8)[..., :-1]
    length = np.frombuffer(_prefix(text.shape[2]), np.uint8)
    lengths = np.broadcast_to(length, (*text.shape[:2], len(length)))
    return np.concatenate([lengths, text], axis=2).reshape(len(values), -1)


def decimals(values: np.ndarray) -> np.ndarray:
    """Each float32 in the form ``+123456789e-08,``, many times faster than ``%e`` is."""
    # Beyond float32, which a reader takes for infinity.
    size = np.nan_to_num(np.abs(values).astype(np.float64, order="C"), posinf=1e39)
    power = np.floor(np.log10(size + (size == 0))).astype(np.intp) - 8 + _MAX_EXPONENT
    digits = np.rint(size * _SCALES[power]).clip(max=10**9 - 1).astype(np.int32)
    text = np.empty(values.shape, _NUMBER)
    text["sign"] = np.where(np.isnan(values), MISSING.encode(), np.where(values < 0, b"-", b"+"))
    for place, group in enumerate((digits // 10**6, digits // 1000 % 1000, digits % 1000)):
        text["digits"][..., place] = _DIGITS[group]
    text["exponent"], text["comma"] = _EXPONENTS[power], b","
    return text


@functools.lru_cache(1024)
def _prefix(n_bytes: int) -> bytes:
    """What comes before a string."""
    return _PRESENT + _long(n_bytes)


def _long(number: int) -> bytes:
    """Avro's form of a number that is not negative: twice it, seven bits a byte, the lowest first."""
    groups = [2 * number >> shift & 0x7F for shift in range(0, number.bit_length() + 1, 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])

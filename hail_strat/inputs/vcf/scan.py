"""One pass through VCF or BCF files. Threads inflate them, and parse and pack the batches of records."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hail_strat.inputs.vcf.batches import Batch, Cutter
from hail_strat.inputs.vcf.header import BARE_RETURNS, Header, read_header
from hail_strat.inputs.vcf.sites import Sites, info_keys, read_names, read_sites
from hail_strat.inputs.vcf.store import Packed, Store, packed_counts, packed_dosages
from hail_strat.inputs.wanted import Wanted
from hail_strat.kernels.loops import vcf_codes as codes
from hail_strat.kernels.vcf import Fault, Malformed, Records, text_key
from plink_adapter import storage
from plink_adapter.builds import Build
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.inflating import Piece, read_pieces
from plink_adapter.pools import in_order
from plink_adapter.text import shown

_FAULTS = {
    codes.TOO_FEW: "the line ends before sample {sample}, of {n_samples:,}. Correct or remove it.",
    codes.TOO_MANY: "the line has more than the header's {n_samples:,} samples. Correct or remove it.",
    codes.BAD_CALL: "the GT of sample {sample} is not a call such as 0/1, 1|1, 1 or ./. Correct it.",
    codes.BAD_ALLELE: "the GT of sample {sample} names an allele that ALT does not list. Correct it.",
    codes.POLYPLOID: "the GT of sample {sample} has more than two alleles. Only haploid and diploid calls "
    "can be used: set the others to missing.",
    codes.BAD_DOSAGE: "sample {sample} has no valid dosage. DS needs a number for each ALT, from 0 to 2 (to "
    "1 beside a haploid GT); GP a probability for each genotype, not a Phred score; and HDS one ALT's dosage "
    "on each haplotype. Correct it, or read only the calls with --call-field GT.",
}


class Fields(NamedTuple):
    """The FORMAT fields to read, or None. Of those that a sample has, a dosage comes first, the call last."""

    call: str | None = "GT"
    dosage: str | None = "DS"
    probabilities: str | None = "GP"
    haplotypes: str | None = "HDS"


class Parsed(NamedTuple):
    """A batch of records: their ``sites``, and the genotypes of the variants that were wanted."""

    sites: Sites
    is_wanted: np.ndarray
    packed: Packed


@frozen
class Scan:
    """``wanted`` flags, in a frame of variants, those whose genotypes are to be packed. None is all.

    ``build`` is that of a file whose header shows none.
    """

    fields: Fields
    n_threads: int
    wanted: Wanted | None = None
    build: Build | None = None

    @contextlib.contextmanager
    def open(self, location: str, store: Store) -> Iterator[tuple[Header, Iterator[Sites]]]:
        """The genotypes go to ``store`` as the sites are taken."""

        def stored(batch: Parsed) -> Sites:
            store.append(batch.is_wanted, batch.packed)
            return batch.sites

        # One thread keeps the order, and writes while the calling one reads.
        with contextlib.closing(read_pieces(location)) as pieces, ThreadPoolExecutor(1) as writer:
            header, rest = read_header(map(Piece.read, pieces), storage.redact(location))
            header = replace(header, build=header.build or self.build)
            after_header = itertools.chain([Piece.of(rest)], pieces)
            with contextlib.closing(self._parsed(after_header, header)) as parsed:
                yield header, in_order(stored, parsed, writer, n_ahead=4)

    def _parsed(self, pieces: Iterator[Piece], header: Header) -> Generator[Parsed, None, None]:
        cutter, keys = Cutter(header), self._keys(header)

        def parse(numbered: tuple[int, Piece]) -> Parsed | None:
            batch = cutter.batch(*numbered)
            return self._parse(header, keys, batch) if len(batch.ends) else None

        pool = ThreadPoolExecutor(self.n_threads, thread_name_prefix="hail-strat")
        try:
            yield from filter(None, in_order(parse, enumerate(pieces), pool, 2 * self.n_threads))
        finally:
            cutter.close()
            pool.shutdown(cancel_futures=True)
        if (last := cutter.last_batch()) is not None:
            yield self._parse(header, keys, last)

    def _keys(self, header: Header) -> np.ndarray:
        fields = self.fields._replace(probabilities=None) if header.has_phred_gp else self.fields
        if header.is_bcf:
            keys = [header.fields.get(name or "", -2) for name in fields]
        else:
            keys = [-1 if name is None else text_key(name) for name in fields]
        return np.array([*keys, *info_keys(header)], np.int64)

    def _parse(self, header: Header, keys: np.ndarray, batch: Batch) -> Parsed:
        try:
            records = Records.of(batch.content, batch.ends, keys, header.is_bcf)
        except Malformed as error:
            fault = "is damaged" if header.is_bcf else "lacks some of the columns, which tabs must separate"
            raise InputError(
                f"{header.place(batch.first + error.args[0].record)}: the record {fault}. Copy or export the "
                "file again."
            ) from None
        variants, n_samples = records.variants(), len(header.sample_ids)
        sites = Sites(batch.first, records.sites, records.has_calls, records.has_dosages)
        is_wanted = np.ones(len(variants), bool)
        if self.wanted is not None:
            is_wanted = self.wanted(read_names(sites, header))
        try:
            if sites.has_dosages.any():
                packed = packed_dosages(records.dosages(variants[is_wanted], n_samples))
            else:
                packed = packed_counts(records.counts(variants[is_wanted], n_samples))
        except Malformed as error:
            if not header.is_bcf and b"\r" in batch.record(number := error.args[0].record).rstrip():
                raise InputError(f"{header.place(batch.first + number)}: {BARE_RETURNS}") from None
            raise _explained(error.args[0], sites, header) from None
        return Parsed(sites, is_wanted, packed)


def _explained(fault: Fault, sites: Sites, header: Header) -> InputError:
    variants = read_sites(sites, header)
    variant = variants.filter(variants["RECORD"] == fault.record).row(0, named=True)
    name, locus, ids = shown(variant["SNP"]), shown(f"{variant['CHR']}:{variant['BP']}"), header.sample_ids
    cause = _FAULTS[fault.code].format(sample=shown(ids[fault.sample]), n_samples=len(ids))
    return InputError(f"{header.place(sites.first + fault.record)}, variant {name} at {locus}: {cause}")

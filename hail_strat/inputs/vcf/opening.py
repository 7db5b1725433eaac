"""One cohort from one or more VCF or BCF files, which are read once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hail_strat.inputs.vcf.header import Header
from hail_strat.inputs.vcf.reader import VcfReader
from hail_strat.inputs.vcf.scan import Fields, Scan
from hail_strat.inputs.vcf.sites import FAILED_FILTER, REASONS, UNKNOWN_PLOIDY, Sites, read_sites
from hail_strat.inputs.vcf.store import Store
from hail_strat.support import progress
from plink_adapter import chromosomes, storage
from plink_adapter.builds import BUILDS, build_named, is_on_x_within
from plink_adapter.errors import InputError
from plink_adapter.fileset import Fileset, Request, check_distinct, check_same_samples
from plink_adapter.variant_table import VariantTable
from plink_adapter.versions import FileVersion

#: Sites are gathered up to this much text, since Polars takes milliseconds for however few.
_SITE_BYTES = 2 << 20
#: More threads would only wait for each other, and each holds a batch.
_MAX_THREADS = 16


def open_vcf(locations: Sequence[str], request: Request) -> Fileset:
    check_distinct(locations)
    versions = [_version(location) for location in locations]
    build = build_named(request.genome_build or "")
    scan = Scan(_fields(request), min(request.n_threads, _MAX_THREADS), request.wanted, build)
    reading = _Reading(scan, request)
    variants = VariantTable(frame for location in locations for frame in reading.variants(location))
    if not len(variants):
        raise InputError(f"{storage.redact(locations[0])} lists no variant. Check how it was made.")
    if not reading.has_dosages and (request.dosage_field or not reading.has_calls):
        sought = request.dosage_field or " or ".join(filter(None, scan.fields))
        raise InputError(
            f"No record of {storage.redact(locations[0])} has {sought} in its FORMAT. Give a file with "
            "genotypes, or name their field with --call-field or --dosage-field."
        )
    pseudoautosomal = next(filter(None, (header.pseudoautosomal for header in reading.headers)), ())
    if request.is_tested and not pseudoautosomal:
        _warn_of_pseudoautosomal(variants)
    samples = reading.headers[0].samples
    reader = VcfReader(versions, scan, samples.height, len(variants), reading.has_dosages, reading.store)
    reader.check_unchanged()
    files = [
        {"bcf" if header.is_bcf else "vcf": location}
        for header, location in zip(reading.headers, locations, strict=True)
    ]
    left_out = _left_out(np.concatenate(reading.reasons), request.keep_filtered)
    return Fileset(samples, variants, (reader,), files, left_out=left_out, pseudoautosomal=pseudoautosomal)


@dataclass
class _Reading:
    """What the files hold beside their variants, gathered as those pass."""

    scan: Scan
    request: Request
    store: Store = field(default_factory=Store)
    headers: list[Header] = field(default_factory=list)
    reasons: list[np.ndarray] = field(default_factory=list)
    has_calls: bool = False
    has_dosages: bool = False

    def variants(self, location: str) -> Iterator[pl.DataFrame]:
        with self.scan.open(location, self.store) as (header, batches):
            progress.say(f"Reading {header.name}.")
            self.headers.append(header)
            check_same_samples(self.headers[0].samples, self.headers[0].name, header.samples, header.name)
            gathered: list[Sites] = []
            for sites in batches:
                gathered.append(sites)
                if len(gathered) * len(sites.text) >= _SITE_BYTES:
                    yield self._frame(gathered, header)
                    gathered = []
            if gathered:
                yield self._frame(gathered, header)

    def _frame(self, gathered: list[Sites], header: Header) -> pl.DataFrame:
        self.request.check_count(self.store.n_variants)
        sites = Sites.joined(gathered)
        self.has_calls |= bool(sites.has_calls.any())
        self.has_dosages |= bool(sites.has_dosages.any())
        frame = read_sites(sites, header)
        self.reasons.append(frame["LEFT_OUT"].to_numpy())
        return frame


def _version(location: str) -> FileVersion:
    """Of a stored file, which can be read again."""
    if storage.size(location) == 0:
        raise InputError(f"{storage.redact(location)} is empty, or is a pipe. Give a stored VCF or BCF file.")
    return FileVersion.of(location)


def _fields(request: Request) -> Fields:
    """By default whichever a record has; else those that are named."""
    call, dosage = request.call_field, request.dosage_field
    if call is None and dosage is None:
        return Fields()
    # A field of any other name is read as DS is.
    kind = dosage if dosage in Fields()[1:] else "DS"
    return Fields(call or "GT", *(dosage if name == kind else None for name in Fields()[1:]))


def _warn_of_pseudoautosomal(variants: VariantTable) -> None:
    """Where the build is not known, and the file does not set those regions apart either."""
    names = variants.chromosome_names
    kinds = chromosomes.kinds_of(chromosomes.recode(names, None))
    if chromosomes.Chromosome.PAR in kinds or not any(map(chromosomes.is_x, names)):
        return
    is_in_doubt = is_on_x_within(names, (region for build in BUILDS for region in build.pseudoautosomal))
    if count := sum(chunk.select(is_in_doubt.sum()).item() for _, chunk in variants.chunks(["CHR", "BP"])):
        progress.warn(
            f"{count:,} variants on X may be pseudoautosomal, but the header does not show the genome build, "
            "so males count as haploid there. For a human or mouse, give --genome-build, such as GRCh38."
        )


def _left_out(reasons: np.ndarray, keep_filtered: bool) -> dict[str, np.ndarray]:
    flags = {reason: reasons == number for number, reason in enumerate(REASONS, 1)}
    if keep_filtered:
        del flags[FAILED_FILTER]
    elif count := np.count_nonzero(flags[FAILED_FILTER]):
        progress.warn(f"{count:,} variants have {FAILED_FILTER} and are left out. --keep-filtered uses them.")
    if count := np.count_nonzero(flags[UNKNOWN_PLOIDY]):
        progress.warn(
            f"{count:,} variants have {UNKNOWN_PLOIDY} and are left out, since only GT says whether a "
            "dosage runs to 1 or to 2. To use them, export GT too."
        )
    return {reason: each for reason, each in flags.items() if each.any()}

"""One cohort from one or more BGEN files, of version 1.2 or 1.3."""

from collections.abc import Iterator, Sequence

import polars as pl

from hail_strat.inputs.bgen.index import Header, VariantWalk, read_header
from hail_strat.inputs.bgen.reader import BgenReader
from plink_adapter import storage
from plink_adapter.errors import InputError, TransientError
from plink_adapter.fileset import Fileset, Request, check_distinct, check_same_samples
from plink_adapter.oxford_samples import check_order, read_oxford_samples, samples_of_ids
from plink_adapter.sample_files import samples_named
from plink_adapter.variant_table import VariantTable
from plink_adapter.versions import FileVersion


def open_bgen(locations: Sequence[str], request: Request) -> Fileset:
    """A1 is the first allele of each variant, or with ``request.ref_first`` the second."""
    check_distinct(locations)
    versions = [FileVersion.of(location) for location in locations]
    headers = [read_header(location) for location in locations]
    request.check_count(sum(header.n_variants for header in headers))
    sample_files = _sample_files(locations, request.sample_file)
    samples = _cohort(locations, headers, sample_files)

    walks = [VariantWalk(*pair, request.ref_first) for pair in zip(versions, headers, strict=True)]
    variants = VariantTable(frame for walk in walks for frame in walk.frames())
    parts = tuple(
        BgenReader(
            version, header.n_samples, header.n_variants, header.compression, walk.places, request.ref_first
        ).with_hard_calls_copied(request.n_threads)
        for version, header, walk in zip(versions, headers, walks, strict=True)
    )
    for version in versions:
        version.check()
    files = [
        {"bgen": location} if sample_file is None else {"bgen": location, "sample": sample_file}
        for location, sample_file in zip(locations, sample_files, strict=True)
    ]
    return Fileset(samples, variants, parts, files)


def _sample_files(locations: Sequence[str], given: str | None) -> list[str | None]:
    """For each BGEN file: the one given, else the one beside it, else the one beside another."""

    def beside(location: str) -> str | None:
        path, query = storage.split_query(location)
        sample_file = path.removesuffix(".bgen") + ".sample" + query
        try:
            return sample_file if storage.exists(sample_file) else None
        except TransientError:
            raise
        except InputError:
            # A link that is signed for one file refuses to say whether others exist.
            return None

    found = [beside(location) if given is None else storage.normalize(given) for location in locations]
    return [each or next(filter(None, found), None) for each in found]


def _cohort(locations: Sequence[str], headers: list[Header], sample_files: list[str | None]) -> pl.DataFrame:
    """The samples, which must be the same in all the files."""
    (first, first_file), *others = _named_samples(locations, headers, sample_files)
    for other in others:
        check_same_samples(first, first_file, *other)
    # One .sample file that renames the samples says nothing of their order in each file.
    own = [
        (samples_named(header.ids), location)
        for location, header in zip(locations, headers, strict=True)
        if header.ids is not None
    ]
    for other in own[1:]:
        check_same_samples(*own[0], *other)
    return first


def _named_samples(
    locations: Sequence[str], headers: list[Header], sample_files: list[str | None]
) -> Iterator[tuple[pl.DataFrame, str]]:
    """Each BGEN file's samples, with the file that names them."""
    tables = {each: read_oxford_samples(each) for each in dict.fromkeys(sample_files) if each is not None}
    for location, header, sample_file in zip(locations, headers, sample_files, strict=True):
        name = storage.redact(location)
        if sample_file is None:
            if header.ids is None:
                raise InputError(f"{name} holds no sample IDs. Name its .sample file with --sample.")
            yield samples_of_ids(header.ids, name), location
            continue
        samples = tables[sample_file]
        if samples.height != header.n_samples:
            raise InputError(
                f"{name} holds {header.n_samples:,} samples, but {storage.redact(sample_file)} lists "
                f"{samples.height:,}. Give the .sample file that was written with it, with --sample."
            )
        if header.ids is not None:
            check_order(samples, sample_file, header.ids, name)
        yield samples, sample_file

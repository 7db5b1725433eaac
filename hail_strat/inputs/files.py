"""Genotype files of any format as the input of a run."""

import contextlib
import copy
import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from typing import Any

from hail_strat.data import limits
from hail_strat.data.settings import ResourceSettings, Settings
from hail_strat.data.source import Readers
from hail_strat.inputs.formats import FORMATS, GenotypeFiles
from hail_strat.inputs.interface import Input, OwnColumns
from hail_strat.inputs.wanted import Wanted, wanted_by
from hail_strat.kernels.dosages import fill_missing
from plink_adapter import storage
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.fileset import Fileset, Request
from plink_adapter.frozen import frozen
from plink_adapter.pgen import PgenReader


@frozen
class FileSource:
    names: list[str]
    files: list[dict[str, str]] = field(repr=False)
    parts: tuple[CallReader, ...]
    reading: dict[str, Any] = field(default_factory=dict, repr=False)
    view = "frames"

    def reopen(self, resources: ResourceSettings) -> contextlib.AbstractContextManager[Readers]:
        return _readers(_with_drawn_calls(map(copy.copy, self.parts)), resources)


def open_fileset(
    files: GenotypeFiles, n_threads: int, wanted: Wanted | None = None, **of_run: Any
) -> Fileset:
    """``of_run`` are further fields of the `Request`."""
    request = Request(
        check_count=limits.check_stored_variants,
        sample_file=files.sample,
        n_threads=n_threads,
        ref_first=files.ref_first,
        call_field=files.call_field,
        dosage_field=files.dosage_field,
        keep_filtered=files.keep_filtered,
        wanted=wanted,
        **of_run,
    )
    opener = pkgutil.resolve_name(FORMATS[files.format].opener)
    fileset: Fileset = opener([*map(storage.normalize, files.locations)], request)
    return replace(fileset, parts=_with_drawn_calls(fileset.parts))


def _with_drawn_calls(parts: Iterable[CallReader]) -> tuple[CallReader, ...]:
    """A .pgen may have dosages without calls. The adapter's reader lacks the kernel that draws them."""
    return tuple(part.filled_by(fill_missing) if isinstance(part, PgenReader) else part for part in parts)


@contextlib.contextmanager
def open_files(files: GenotypeFiles, settings: Settings) -> Iterator[Input]:
    files, resources = replace(files, **vars(settings.entries)), settings.resources
    is_sequential = FORMATS[files.format].is_sequential
    if is_sequential and resources.asks_for_spark:
        raise InputError(
            "A VCF or BCF is read in order, on one machine, so Spark's workers cannot share it. Leave out "
            "--spark and --engine, or convert it with plink2 --make-pgen or hl.import_vcf."
        )
    fileset = open_fileset(
        files,
        resources.n_threads,
        wanted_by(settings) if is_sequential else None,
        genome_build=settings.output.genome_build,
        is_tested=settings.command == "eigenstrat",
    )
    # The source outlives the run, which the temporary files must not. A copy of a reader has none.
    parts = tuple(map(copy.copy, fileset.parts)) if is_sequential else fileset.parts
    source = FileSource([*map(storage.redact, files.locations)], fileset.files, parts, files.reading)
    labels = fileset.labels if settings.columns.labels is None else None
    columns = OwnColumns(labels=None if labels is None else [labels])
    with _readers(fileset.parts, resources) as readers:
        yield Input(
            source,
            fileset.samples,
            fileset.variants,
            readers,
            columns,
            pseudoautosomal=fileset.pseudoautosomal,
            left_out=fileset.left_out,
        )


@contextlib.contextmanager
def _readers(parts: tuple[CallReader, ...], resources: ResourceSettings) -> Iterator[Readers]:
    if not resources.asks_for_spark:
        yield Readers(parts, None)
        return
    from hail_strat.genotypes.spark import spark_engine

    with spark_engine(resources.spark) as cluster:
        yield Readers(parts, cluster)

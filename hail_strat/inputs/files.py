"""Genotype files of any format as the input of a run."""

import contextlib
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, field

from hail_strat.data import limits
from hail_strat.data.settings import EntrySettings, ResourceSettings, Settings
from hail_strat.data.source import Readers
from hail_strat.inputs.formats import FORMATS, GenotypeFiles
from hail_strat.inputs.interface import Input, OwnColumns
from plink_adapter import storage
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.fileset import Fileset, Request


@dataclass(frozen=True)
class FileSource:
    names: list[str]
    files: list[dict[str, str]] = field(repr=False)
    parts: tuple[CallReader, ...]
    view = "frames"

    @contextlib.contextmanager
    def reopen(self, resources: ResourceSettings) -> Iterator[Readers]:
        if not resources.asks_for_spark:
            yield Readers(self.parts, None)
            return
        from hail_strat.genotypes.spark import spark_engine

        with spark_engine(resources.spark) as cluster:
            yield Readers(self.parts, cluster)


def open_fileset(files: GenotypeFiles, request: Request) -> Fileset:
    opener = pkgutil.resolve_name(FORMATS[files.format].opener)
    fileset: Fileset = opener([*map(storage.normalize, files.locations)], request)
    return fileset


@contextlib.contextmanager
def open_files(files: GenotypeFiles, settings: Settings) -> Iterator[Input]:
    if settings.entries != EntrySettings():
        raise InputError(
            "--call-field and --dosage-field name entry fields of a MatrixTable. Leave them out for a "
            "fileset."
        )
    request = Request(
        limits.check_stored_variants, files.sample, settings.resources.n_threads, files.ref_first
    )
    fileset = open_fileset(files, request)
    source = FileSource([*map(storage.redact, files.locations)], fileset.files, fileset.parts)
    labels = fileset.labels if settings.columns.labels is None else None
    columns = OwnColumns(labels=None if labels is None else [labels])
    with source.reopen(settings.resources) as readers:
        yield Input(source, fileset.samples, fileset.variants, readers, columns)

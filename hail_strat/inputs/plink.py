"""PLINK filesets as the input of a run."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from hail_strat.data import limits
from hail_strat.data.settings import EntrySettings, ResourceSettings, Settings
from hail_strat.data.source import Readers
from hail_strat.inputs.interface import Input
from plink_adapter import storage
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.fileset import Kind, open_filesets


@dataclass(frozen=True)
class Prefixes:
    """Filesets of one cohort. Without a ``kind``, whichever files exist decide it."""

    locations: list[storage.Location]
    kind: Kind | None = None

    @classmethod
    def of(cls, data: Any) -> "Prefixes":
        locations = list(data) if isinstance(data, list | tuple) else [data]
        if not all(isinstance(location, str | os.PathLike) for location in locations):
            raise InputError(
                f"The data is a {type(data).__name__}. Give a MatrixTable, a PLINK prefix or a list of "
                "prefixes."
            )
        return cls(locations)


@dataclass(frozen=True)
class PlinkSource:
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


@contextlib.contextmanager
def open_plink(prefixes: Prefixes, settings: Settings) -> Iterator[Input]:
    if settings.entries != EntrySettings():
        raise InputError(
            "--call-field and --dosage-field name entry fields of a MatrixTable. Leave them out for a "
            "fileset."
        )
    fileset = open_filesets(prefixes.locations, prefixes.kind, limits.check_stored_variants)
    source = PlinkSource([*map(storage.redact, prefixes.locations)], fileset.files, fileset.parts)
    with source.reopen(settings.resources) as readers:
        yield Input(source, fileset.samples, fileset.variants, readers)

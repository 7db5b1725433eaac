"""The stored data that a MatrixTable was made from, in which a later session can find a fit's genotypes."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import hail as hl
import polars as pl
from py4j.protocol import Py4JError

from hail_strat.data.fit import Origin
from hail_strat.data.settings import ColumnSettings, EntrySettings, ResourceSettings
from hail_strat.inputs.hail.entries import entry_field, with_plain_entries
from hail_strat.inputs.hail.matrix_table import check_matrix_table
from hail_strat.inputs.hail.source import exported
from hail_strat.inputs.interface import Input
from plink_adapter import storage
from plink_adapter.errors import InputError


def stored_origin(source: Any) -> Origin | None:
    """None unless all its rows were read by ``hl.read_matrix_table`` or ``hl.import_plink``."""
    reads = [_arguments(reader) for reader in _readers(source.matrix_table._mir)]
    if not reads or None in reads:
        return None
    distinct = {str(read): read for read in reads if read is not None}
    return Origin(list(distinct.values()), source.entries.call_field, source.entries.dosage_field)


def _readers(node: Any) -> Iterator[Any]:
    """Tables that were joined to it are not followed: they give no genotypes."""
    if isinstance(node, hl.ir.MatrixRead):
        yield node.reader
    for child in node.children:
        if isinstance(child, hl.ir.MatrixIR):
            yield from _readers(child)


def _arguments(reader: Any) -> dict[str, Any] | None:
    if isinstance(reader, hl.ir.MatrixNativeReader):
        return {"path": _lasting(reader.path)}
    if isinstance(reader, hl.ir.MatrixPLINKReader):
        files = {name: _lasting(getattr(reader, name)) for name in ("bed", "bim", "fam")}
        options = (
            "missing",
            "delimiter",
            "quant_pheno",
            "a2_reference",
            "contig_recoding",
            "skip_invalid_loci",
        )
        genome = reader.reference_genome and reader.reference_genome.name
        return files | {name: getattr(reader, name) for name in options} | {"reference_genome": genome}
    return None


def _lasting(path: str) -> str:
    """A bare path that is not on this machine is on the cluster's filesystem."""
    return os.path.abspath(path) if os.path.exists(path) else storage.redact(path)


@contextlib.contextmanager
def exported_origin(origin: Origin, positions: pl.Series, resources: ResourceSettings) -> Iterator[Input]:
    """Its rows at these ``positions``, as they are stored: the user's own steps are not known."""
    entries = EntrySettings(origin.call_field, origin.dosage_field)
    try:
        parts = [
            hl.read_matrix_table(read["path"]) if "path" in read else hl.import_plink(**read)
            for read in origin.reads
        ]
        mt = functools.reduce(hl.MatrixTable.union_rows, parts)
        check_matrix_table(mt)
        mt = with_plain_entries(mt, entries)
        entry_field(mt, entries.call_field, "call_field")
    except (hl.utils.FatalError, Py4JError, LookupError, ValueError) as error:
        raise InputError(f"{origin.name} is gone, or lacks the fields that were used.") from error
    mt = mt.filter_rows(hl.literal(set(positions)).contains(mt.locus.position))
    with exported(mt, entries, ColumnSettings(), resources) as opened:
        yield opened

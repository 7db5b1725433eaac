"""Evaluates a MatrixTable, once, into packed files in Hail's temporary directory."""

import gzip
import json
from dataclasses import dataclass
from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.genotypes.engine import Engine
from hail_strat.inputs.hail.partitions import CALLS_PER_WORD, Part
from hail_strat.inputs.hail.session import for_hail
from plink_adapter import storage
from plink_adapter.bed import row_bytes
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.whole_dosages import MISSING

#: A part is a mapped file, and a process may have only so many open.
MAX_PARTS = 256
MIN_PART_BYTES = 48 << 20
_UNCOMPRESSED = json.dumps(
    {"name": "BlockingBufferSpec", "blockSize": 65536, "child": {"name": "StreamBlockBufferSpec2"}}
)


@dataclass(frozen=True)
class Export:
    """The Tables that Hail has written under ``folder``: ``variant``, ``calls`` and any ``dosages``."""

    folder: str
    has_dosages: bool

    @classmethod
    def of(
        cls, mt: Any, folder: str, columns: dict[str, Any], call_field: str, dosage_field: str | None
    ) -> "Export":
        """``columns`` are column expressions of ``mt``, to be evaluated along with the genotypes."""
        # First, since the user's expressions belong to this MatrixTable and to none made from it.
        mt = mt.annotate_cols(_given=hl.struct(**columns))
        # Hail reads only the entry fields that are used; selecting them would cost a copy.
        table = mt.localize_entries("_genotypes", "_samples")
        table = table.select_globals(
            **{name: table._samples.map(lambda sample, name=name: sample._given[name]) for name in columns}
        )
        variant = hl.struct(
            contig=table.locus.contig,
            position=table.locus.position,
            alleles=hl.delimit(table.alleles, ","),
            rsid=table.rsid if has_rsid(mt) else hl.missing(hl.tstr),
        )
        fields = {"variant": variant, "calls": _packed(table._genotypes, call_field)}
        if dosage_field is not None:
            dosages = table._genotypes.map(
                lambda entry: hl.or_else(hl.float32(entry[dosage_field]), hl.float32("nan"))
            )
            fields["dosages"] = _vector(dosages)
        # Keys would be written beside the vectors. Dropping them directly lets Hail skip a pending sort.
        table = table.select(**fields)._map_partitions(lambda rows: rows).key_by()
        table.write_many(for_hail(folder), list(fields), _codec_spec=_UNCOMPRESSED)
        return cls(folder, dosage_field is not None)

    def columns(self) -> dict[str, list[Any]]:
        return dict(hl.eval(self._variant_table().index_globals()))

    def variants(self) -> pl.DataFrame:
        """The contig, position, alleles (joined by commas) and rsid of each row."""
        table, location = self._variant_table(), f"{self.folder}/variants.tsv"
        table.select(**table.variant).export(for_hail(location), header=False)
        fields = {"contig": pl.String, "position": pl.Int64, "alleles": pl.String, "rsid": pl.String}
        text = storage.read_bytes(location)
        n_rows = sum(self._partitions("variant")[1])
        if (text.count(b"\n"), text.count(b"\t")) != (n_rows, (len(fields) - 1) * n_rows):
            raise InputError("An rsid or allele of the MatrixTable holds a tab or a line break. Remove it.")
        return pl.read_csv(
            text,
            has_header=False,
            separator="\t",
            quote_char=None,
            schema=pl.Schema(fields),
            null_values="NA",
            raise_if_empty=False,
        )

    def readers(self, n_samples: int, engine: Engine) -> tuple[CallReader, ...]:
        """Have ``engine`` convert the partitions, side by side. Hail's own copy of them is then removed."""
        call_files, counts = self._partitions("calls")
        dosage_files = self._partitions("dosages")[0] if self.has_dosages else []
        length = max(MIN_PART_BYTES / row_bytes(n_samples), sum(counts) / MAX_PARTS)
        starts = (np.cumsum(counts) - counts) // length
        edges = [0, *np.flatnonzero(np.diff(starts)) + 1, len(counts)]
        parts = [
            Part(
                f"{self.folder}/{span.start}",
                call_files[span],
                dosage_files[span],
                n_samples,
                sum(counts[span]),
            )
            for span in map(slice, edges, edges[1:])
        ]
        readers = tuple(engine.scatter([part for part in parts if part.n_variants]).map(Part.convert))
        for name in ("calls", "dosages")[: 1 + self.has_dosages]:
            with storage.explained("remove", self.folder):
                storage.remove_folder(self._path(name))
        return readers

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def _variant_table(self) -> Any:
        return hl.read_table(for_hail(self._path("variant")), _load_refs=False)

    def _partitions(self, name: str) -> tuple[list[str], list[int]]:
        """The file and the number of rows of each partition."""
        table, rows = (
            json.loads(gzip.decompress(storage.read_bytes(f"{self._path(name)}/{metadata}.json.gz")))
            for metadata in ("metadata", "rows/metadata")
        )
        files = [f"{self._path(name)}/rows/parts/{file}" for file in rows["_partFiles"]]
        return files, table["components"]["partition_counts"]["counts"]


def has_rsid(mt: Any) -> bool:
    return bool(mt.row.dtype.get("rsid") == hl.tstr)


def dosage_of(call: Any) -> Any:
    """The count of ALT alleles, in which a haploid call is homozygous, as in PLINK."""
    return hl.rbind(
        call.ploidy, lambda ploidy: hl.or_missing(ploidy > 0, call.n_alt_alleles() * (3 - ploidy))
    )


def _packed(entries: Any, field: str) -> Any:
    """A row's calls in the form that `partitions` describes."""
    n_samples = hl.len(entries)

    def word(first: Any) -> Any:
        downwards = hl.range(hl.min(first + CALLS_PER_WORD, n_samples) - 1, first - 1, -1)
        bits = downwards.fold(
            lambda bits, sample: bits * 4 + hl.or_else(dosage_of(entries[sample][field]), MISSING),
            hl.int64(0),
        )
        return hl.float64(bits + 2**52)

    return _vector(hl.range(0, n_samples, CALLS_PER_WORD).map(word))


def _vector(values: Any) -> Any:
    """Hail writes no flags for missing values where it can tell that there are none."""
    return hl.nd.array(hl.or_else(values, hl.empty_array(values.dtype.element_type)))

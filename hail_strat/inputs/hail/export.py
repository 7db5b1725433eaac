"""Evaluates a MatrixTable, once, into packed files in Hail's temporary directory."""

import functools
import gzip
import json
from typing import Any

import hail as hl
import numpy as np

from hail_strat.data.settings import EntrySettings
from hail_strat.genotypes.engine import Engine
from hail_strat.inputs.hail import vectors
from hail_strat.inputs.hail.exported_rows import ExportedRows
from hail_strat.inputs.hail.folders import for_hail
from hail_strat.inputs.hail.keys import row_fields
from hail_strat.inputs.hail.layouts import BinaryLayout, Layout, TextLayout
from hail_strat.inputs.hail.packing import Places, packed
from hail_strat.inputs.hail.partitions import Part
from plink_adapter import storage
from plink_adapter.bed import row_bytes
from plink_adapter.frozen import frozen
from plink_adapter.variant_table import MAX_CHUNK_VARIANTS

MIN_PART_BYTES = 48 << 20
#: A row counts as this much at least, since each read of a part goes through the lengths of all its lists.
MIN_ROW_BYTES = 512
#: A process may have only so many files open. More parts than this are opened for each read.
MAX_MAPPED_PARTS = 256


@frozen
class Export:
    """The Tables that Hail has written under ``folder``: ``variant``, and these ``vectors``."""

    folder: str
    layout: Layout
    #: Of ``calls`` and ``dosages``.
    vectors: list[str]
    #: Of the column expressions, in the globals, each of which has an array for each sample.
    places: Places

    @classmethod
    def of(
        cls, mt: Any, folder: str, columns: dict[str, Any], entries: EntrySettings, layout: Layout
    ) -> "Export":
        """``columns`` are column expressions of ``mt``, to be evaluated along with the genotypes."""
        # First, since the user's expressions belong to this MatrixTable and to none made from it.
        given, places = packed(columns)
        mt = mt.annotate_cols(_given=given)
        # Hail reads only the entry fields that are used; selecting them would cost a copy.
        table = mt.localize_entries("_genotypes", "_samples")
        # An array for each field, since Python takes long over a struct for each sample.
        table = table.select_globals(**{name: table._samples._given[name] for name in given})
        if entries == EntrySettings():
            # Hail would still decode every entry of the localized Table.
            table = mt.rows().select_globals(**table.index_globals())
        variant = hl.struct(**row_fields(table))
        fields = {}
        if entries.call_field is not None:
            fields["calls"] = vectors.calls(table._genotypes, entries.call_field)
        if entries.dosage_field is not None:
            fields["dosages"] = vectors.dosages(table._genotypes, entries.dosage_field)
        if isinstance(layout, BinaryLayout):
            _write_binary(table, variant, fields, folder, layout)
        else:
            _write_text(table, variant, fields, folder)
        return cls(folder, layout, list(fields), places)

    def columns(self) -> dict[str, list[Any]]:
        arrays = dict(hl.eval(self._variant_table.index_globals()))
        return {name: [each[index] for each in arrays[array]] for name, (array, index) in self.places.items()}

    @property
    def n_rows(self) -> int:
        return sum(self._counts)

    def write_keys(self, folder: str) -> list[str]:
        """The files to which Hail's tasks write each row's contig, position, joined alleles and rsid."""
        table = self._variant_table.key_by()
        table = table.select(**table.variant)
        if (n_files := self.n_rows // MAX_CHUNK_VARIANTS + 1) < len(self._counts):
            table = table.naive_coalesce(n_files)
        table.export(for_hail(folder), header=False, parallel="separate_header")
        return _shards(folder)

    def readers(self, n_samples: int, engine: Engine) -> tuple[ExportedRows, ...]:
        """Have ``engine`` convert the partitions, side by side. Hail's own copy of them is then removed."""
        files = {name: self._files(name) for name in self.vectors}
        sizes = np.array(self._counts) * (4 * n_samples if "dosages" in files else row_bytes(n_samples))
        weights = np.maximum(sizes, MIN_ROW_BYTES * np.array(self._counts))
        edges = [
            0,
            *np.flatnonzero(np.diff((np.cumsum(weights) - weights) // MIN_PART_BYTES)) + 1,
            len(sizes),
        ]
        parts = [
            Part(
                f"{self.folder}/{span.start}",
                self.layout,
                files["calls"][span],
                files.get("dosages", [])[span],
                n_samples,
                int(sizes[span].sum()),
                may_map=len(edges) <= MAX_MAPPED_PARTS,
            )
            for span in map(slice, edges, edges[1:])
        ]
        readers = engine.scatter(parts).map(Part.convert)
        for name in self.vectors:
            with storage.explained("remove", self.folder):
                storage.remove_folder(f"{self.folder}/{name}")
        return tuple(reader for reader in readers if reader.n_variants)

    @functools.cached_property
    def _variant_table(self) -> Any:
        location = for_hail(f"{self.folder}/variant")
        if isinstance(self.layout, BinaryLayout):
            return hl.read_table(location, _load_refs=False)
        return hl.read_table(location)

    @functools.cached_property
    def _counts(self) -> list[int]:
        """The rows of each partition. The public API tells only their sum, which is then shared out."""
        if isinstance(self.layout, BinaryLayout):
            return list(self._metadata("variant")["components"]["partition_counts"]["counts"])
        n_partitions = (
            len(self._files(self.vectors[0])) if self.vectors else self._variant_table.n_partitions()
        )
        return list(
            np.diff(np.linspace(0, self._variant_table.count(), n_partitions + 1).astype(int)).tolist()
        )

    def _files(self, name: str) -> list[str]:
        if isinstance(self.layout, TextLayout):
            return _shards(f"{self.folder}/{name}/text")
        return [
            f"{self.folder}/{name}/rows/parts/{file}" for file in self._metadata(f"{name}/rows")["_partFiles"]
        ]

    def _metadata(self, name: str) -> Any:
        return json.loads(gzip.decompress(storage.read_bytes(f"{self.folder}/{name}/metadata.json.gz")))


def _write_binary(
    table: Any, variant: Any, fields: dict[str, Any], folder: str, layout: BinaryLayout
) -> None:
    # Hail writes no flags for missing values where it can tell that there are none.
    arrays = {
        name: hl.nd.array(hl.or_else(values, hl.empty_array(values.dtype.element_type)))
        for name, values in fields.items()
    }
    # Keys would be written beside the vectors. Dropping them directly lets Hail skip a pending sort.
    table = table.select(variant=variant, **arrays)._map_partitions(lambda rows: rows).key_by()
    spec = {"name": "BlockingBufferSpec", "blockSize": 65536, "child": {"name": layout.block_spec}}
    table.write_many(for_hail(folder), ["variant", *fields], _codec_spec=json.dumps(spec))


def _write_text(table: Any, variant: Any, fields: dict[str, Any], folder: str) -> None:
    table.select(variant=variant, **fields).write_many(for_hail(folder), ["variant", *fields])
    for name in fields:
        written = hl.read_table(for_hail(f"{folder}/{name}")).key_by()
        text = written.select(text=hl.json(written[name]))
        text.export(for_hail(f"{folder}/{name}/text"), header=False, parallel="separate_header")


def _shards(folder: str) -> list[str]:
    """The files of a parallel export, in order."""
    return [
        f"{folder}/{name}" for name in storage.read_bytes(f"{folder}/shard-manifest.txt").decode().split()
    ]

"""Finds out how the running Hail writes its partitions, by having it write some that we know."""

import contextlib
import functools

import hail as hl
import numpy as np

from hail_strat.data.settings import EntrySettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.hail.export import Export
from hail_strat.inputs.hail.folders import temporary_folder
from hail_strat.inputs.hail.layouts import BINARY_LAYOUTS, Layout, TextLayout
from hail_strat.support import progress

#: A row's dosages then span two of Hail's blocks.
_N_SAMPLES = 17_001
#: Each row's step between samples with an ALT allele: a common variant, a rare one, and a lone carrier.
_STEPS = (2, 101, _N_SAMPLES)


@functools.cache
def layout_of_hail() -> Layout:
    """The first binary layout that gives back what was put in; else text."""
    for layout in BINARY_LAYOUTS:
        # A private call that has changed may fail in any way, in Python or in Java.
        with temporary_folder() as folder, contextlib.suppress(Exception):
            if _is_read_back(layout, folder):
                return layout
    progress.say(f"The binary layout of Hail {hl.version()} is new to us, so rows leave it as text: slower.")
    return TextLayout()


def _is_read_back(layout: Layout, folder: str) -> bool:
    mt = hl.utils.range_matrix_table(len(_STEPS), _N_SAMPLES, n_partitions=1)
    is_carrier = mt.col_idx % hl.literal(list(_STEPS))[mt.row_idx] == 0
    mt = mt.annotate_entries(GT=hl.call(0, hl.int32(is_carrier)), DS=0.25 + is_carrier)
    mt = mt.annotate_rows(locus=hl.struct(contig="1", position=mt.row_idx), alleles=["A", "C"])
    export = Export.of(mt, folder, {"last": mt.col_idx == _N_SAMPLES - 1}, EntrySettings("GT", "DS"), layout)
    expected = np.arange(_N_SAMPLES) % np.array(_STEPS)[:, None] == 0
    with ThreadEngine(1) as threads:
        genotypes = Genotypes.of(export.readers(_N_SAMPLES, threads), threads)
        calls, dosages = genotypes.collect().dosages(), genotypes.map_dosages(lambda block: block.dosages)
    has_globals = export.columns()["last"][-2:] == [False, True]
    return has_globals and np.array_equal(calls, expected) and np.array_equal(dosages, expected + 0.25)

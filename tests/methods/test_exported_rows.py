"""What an export leaves beside the calls and keys spares reading them. Hail is not needed for that."""

from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

from hail_strat.genotypes.blocks import ArrayReader
from hail_strat.genotypes.counts import CallCounts
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.hail.exported_rows import ExportedRows, spread
from hail_strat.kernels.calls import Calls, SampleMask
from hail_strat.methods.screening_counts import ScreeningCounts
from plink_adapter.bed import pack
from plink_adapter.variant_table import VariantTable
from sequence_data import count_reads

N_SAMPLES = 37


def exported(dosages, location):
    packed = pack(dosages)
    calls = Calls(packed, np.arange(len(packed)), N_SAMPLES)
    counts = CallCounts.of([calls], SampleMask.everyone(N_SAMPLES), N_SAMPLES)
    return ExportedRows.of(ArrayReader(packed, N_SAMPLES), counts, str(location))


@pytest.mark.parametrize("share", [1, 0.9, 0.1])
@pytest.mark.parametrize("n_fitted", [N_SAMPLES, 20])
def test_stored_counts_are_those_of_the_calls(tmp_path, monkeypatch, share, n_fitted):
    rng = np.random.default_rng(0)
    dosages, is_exported = rng.integers(-1, 3, (900, N_SAMPLES), np.int8), rng.random(900) < 0.7
    pieces = np.split(dosages[is_exported], [200, 201, 450])
    parts = spread([exported(piece, tmp_path / str(n)) for n, piece in enumerate(pieces)], is_exported)
    chosen, reads = is_exported & (rng.random(900) < share), count_reads(monkeypatch, ArrayReader)
    with ThreadEngine(2) as threads:
        genotypes = Genotypes.of(parts, threads).select(variants=chosen)
        counted = ScreeningCounts.of(genotypes, np.arange(N_SAMPLES) < n_fitted, 0)
    np.testing.assert_allclose(counted.call_rate, (dosages[chosen] >= 0).mean(axis=0))
    expected = [(dosages[chosen, :n_fitted] == value).sum(axis=1) for value in (-1, 1, 2)]
    np.testing.assert_array_equal(counted.counts.table.T, expected)
    n_chosen, n_others = chosen.sum(), (is_exported & ~chosen).sum()
    assert reads.sum() <= (min(n_chosen, n_others) if n_fitted == N_SAMPLES else n_chosen)


def test_positions_alone_do_not_read_the_keys_again():
    keys = pl.DataFrame({"CHR": "1", "SNP": "v", "BP": [5, 7, 9], "A1": "A", "A2": "C", "BIALLELIC": True})
    read = Mock(return_value=keys)
    table = VariantTable([read, read])
    assert table.take(np.array([5, 1]), ["BP"])["BP"].to_list() == [9, 7]
    assert read.call_count == 2
    assert table.take(np.array([4]), ["SNP", "BP"]).rows() == [("v", 7)]

"""A table of variants answers as a plain DataFrame does, whether it is held or spooled."""

import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

from plink_adapter import variant_table
from plink_adapter.errors import InputError
from plink_adapter.spool import Spool
from plink_adapter.variant_lists import named_by
from plink_adapter.variant_table import COLUMNS, VariantTable
from variant_tables import frame_of

N, CHUNK = 700, 37
RANDOM = np.random.default_rng(0)
PLAIN = pl.DataFrame(
    {
        # More names than a byte can number, some of which come back.
        "CHR": [f"scaffold{number // 2 % 300}" for number in range(N)],
        "SNP": [f"a_variant_with_a_long_name_{number}" for number in RANDOM.integers(0, 500, N)],
        "BP": RANDOM.integers(-1, 2**40, N),
        "A1": RANDOM.choice(["A", "C,T", "ACGT" * 9], N),
        "A2": RANDOM.choice(["G", "é"], N),
    }
).with_columns(BIALLELIC=pl.col("A1") != "C,T")


@pytest.fixture(params=[N, 100, 0], ids=["held", "spooled once it is long", "spooled"])
def table(request, monkeypatch):
    monkeypatch.setattr(variant_table, "MAX_HELD_VARIANTS", request.param)
    monkeypatch.setattr(variant_table, "MAX_CHUNK_VARIANTS", CHUNK)
    table = VariantTable([PLAIN[:1], PLAIN[:0], PLAIN[1:300], PLAIN[300:]])
    assert (table.held_bytes > 0) == (request.param == N)
    return table


def assert_stands_for(table, frame):
    assert len(table) == frame.height
    assert_frame_equal(frame_of(table), frame)
    assert table.chromosome_names.to_list() == frame["CHR"].unique(maintain_order=True).to_list()
    assert table.chromosome_names.gather(table.chromosome_index).to_list() == frame["CHR"].to_list()


def test_the_whole_table_and_its_pickle(table):
    assert_stands_for(table, PLAIN)
    assert_stands_for(pickle.loads(pickle.dumps(table)), PLAIN)


def test_chunks_are_short_and_cover_the_table(table):
    covered = []
    for span, chunk in table.chunks(["BP", "SNP"]):
        assert 0 < chunk.height <= CHUNK
        assert_frame_equal(chunk, PLAIN[span].select("BP", "SNP"))
        covered += range(span.start, span.stop)
    assert covered == list(range(N))


@pytest.mark.parametrize(
    "rows",
    [np.arange(0), np.array([N - 1]), np.arange(N), np.arange(N)[::-3], RANDOM.integers(0, N, 2 * N)],
    ids=["none", "the last", "all", "backwards", "with repeats"],
)
@pytest.mark.parametrize("columns", [COLUMNS, ["BP"], ["A2", "CHR"]], ids=" ".join)
def test_take(table, rows, columns):
    assert_frame_equal(table.take(rows, columns), PLAIN[rows].select(columns))


def test_flags(table):
    assert_array_equal(table.flags(lambda chunk: chunk["BP"] % 3 == 0, ["BP"]), PLAIN["BP"] % 3 == 0)


@pytest.mark.parametrize("share", [0.02, 0.5, 1])
def test_filter(table, share):
    flags = np.random.default_rng(1).random(N) < share
    assert_stands_for(table.filter(flags), PLAIN.filter(flags))


@pytest.mark.parametrize("n_present", [0, 1, 200])
@pytest.mark.parametrize("n_absent", [0, 50])
def test_named_by(table, n_present, n_absent):
    ids = [*PLAIN["SNP"][:n_present], *(f"rs{number}" for number in range(n_absent))]
    assert named_by(pl.Series(ids, dtype=pl.String), table).tolist() == [name in ids for name in PLAIN["SNP"]]


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_spool_takes_writes_in_any_order_from_any_thread(in_memory):
    spool, numbers = Spool(in_memory=in_memory), np.random.default_rng(0).permutation(200).tolist()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: spool.write(10 * number, bytes([number]) * 7), numbers))
    expected = b"".join(bytes([number]) * 7 + bytes(3) for number in range(200))
    for each in (spool, pickle.loads(pickle.dumps(spool))):
        assert each.size == 1997
        assert (each.read(0, 2000), each.read(15, 9), each.read(5000, 2)) == (
            expected,
            expected[15:24],
            bytes(2),
        )


def test_a_spool_has_no_name_and_says_where_it_cannot_be_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    spool = Spool(in_memory=False, content=b"kept")
    assert spool.read(0, 4) == b"kept" and not list(tmp_path.iterdir())
    tmp_path.rmdir()
    with pytest.raises(InputError, match="TMPDIR"):
        Spool(in_memory=False)


def test_imputation_quality_is_kept_where_a_part_states_it(table):
    assert not table.has_info
    mixed = VariantTable([PLAIN[:2], PLAIN[2:4].with_columns(INFO=pl.Series([0.25, None]))])
    assert mixed.has_info
    assert mixed.filter(np.arange(4) > 0).frame(["INFO"])["INFO"].to_list() == [None, 0.25, None]

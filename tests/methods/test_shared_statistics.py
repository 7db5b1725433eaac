"""What a cluster's tasks leave in a shared folder is what one machine spools. No Spark or Hail is started."""

import io
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from hail_strat.data import shared_statistics
from hail_strat.data.shared_statistics import SharedStatistics
from hail_strat.data.statistics import Statistics
from hail_strat.genotypes import source, spark
from hail_strat.genotypes.blocks import ArrayReader
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.methods.association.statistics import Field, Note, untested
from hail_strat.output import avro
from plink_adapter.bed import BedReader
from plink_adapter.spool import Spool

N_VARIANTS = 1000


@pytest.fixture
def filled(tmp_path, monkeypatch):
    """Both kinds, after passes over interleaved rows and phenotypes; and the array that they should hold."""
    monkeypatch.setattr(source, "MIN_RUNS", 3)
    monkeypatch.setattr(shared_statistics, "CHUNK_VARIANTS", 256)
    rng = np.random.default_rng(0)
    expected = rng.normal(size=(3, N_VARIANTS, len(Field))).astype(np.float32)
    stratum = np.where(np.arange(N_VARIANTS) < 300, 0, rng.integers(3, size=N_VARIANTS))
    expected[:, stratum == 2] = untested(1, 1, Note.MULTIALLELIC)
    with ThreadEngine(2) as threads:
        threads.shared_folder = str(tmp_path)
        both = Statistics(3, N_VARIANTS), SharedStatistics(3, N_VARIANTS, threads)
        everything = Genotypes.of([ArrayReader(np.zeros((N_VARIANTS, 1), np.uint8), 4)], threads)
        for statistics in both:
            statistics.write(range(3), np.flatnonzero(stratum == 2), untested(1, 1, Note.MULTIALLELIC))
            for phenotypes, number in (([2, 0], 0), ([1], 0), ([0, 1, 2], 1)):
                rows = np.flatnonzero(stratum == number)
                genotypes, values = everything.select(variants=rows), expected[phenotypes].swapaxes(0, 1)
                statistics.write_blocks(
                    phenotypes,
                    rows,
                    genotypes,
                    lambda recipe, v=values: v[recipe.rows],
                    genotypes.spans_of(37),
                )
    return *both, expected


def test_shared_statistics_read_back_and_outlive_their_folder_in_a_pickle(filled, tmp_path):
    _, shared, expected = filled
    for span in (slice(0, N_VARIANTS), slice(299, 302), slice(511, 777), slice(999, 1000)):
        assert_array_equal([shared.read(phenotype, span) for phenotype in range(3)], expected[:, span])
    pickled, files = pickle.dumps(shared), list(tmp_path.iterdir())
    assert sum(file.stat().st_size for file in files) == np.isfinite(
        expected[..., Field.BETA]
    ).sum() * 4 * len(Field)
    for file in files:
        file.unlink()
    assert_array_equal(pickle.loads(pickled).read(1, slice(0, N_VARIANTS)), expected[1])


def test_a_task_writes_avro_that_polars_reads(filled, tmp_path, monkeypatch):
    monkeypatch.setattr(avro, "_NUMBERS_PER_BLOCK", 500)
    *both, expected = filled
    lines, is_line = [f"{'é' * row}\t{row}" for row in range(400)], np.arange(400) % 2 == 1
    keys, span = Spool(in_memory=True).append("\n".join([*lines, ""]).encode()), slice(250, 450)
    flags, fields = (
        (np.packbits(is_line), np.packbits(np.arange(200) > 150)),
        [Field.BETA, Field.NOTE, Field.MINOR_ALLELE_COUNT],
    )
    expected = expected.copy()
    expected[:, 401:450, Field.MINOR_ALLELE_COUNT] /= 2
    for statistics in both:
        avro.TestFile(str(tmp_path / "avro"), span, keys, *flags, statistics.pieces(span), 3, fields).write()
        table = pl.read_avro(io.BytesIO((tmp_path / "avro").read_bytes()))
        assert table["line"].to_list() == lines[1::2]
        for field in fields:
            numbers = table[field.name].str.split(",").cast(pl.Array(pl.Float32, 3), strict=False)
            assert_array_equal(numbers.to_numpy().T, expected[:, span, field])


def test_every_float32_comes_back_from_its_decimals():
    edges = np.float32(10) ** np.arange(-45, 39, dtype=np.float32)
    any_bits = np.random.default_rng(0).integers(1 << 32, size=50_000, dtype=np.uint32).view(np.float32)
    values = np.concatenate([any_bits, edges, np.nextafter(edges, 0), [0, np.inf, -np.inf]], dtype=np.float32)
    values[np.isnan(values)] = np.nan
    texts = avro.decimals(values).tobytes().decode().split(",")[:-1]
    assert_array_equal(pl.Series(texts).cast(pl.Float32, strict=False).to_numpy(), values)


def test_tasks_follow_the_bytes_and_carry_only_their_own_parts():
    parts = [BedReader(f"part{number}.bed", 500_000, 1024) for number in range(2000)]
    genotypes = Genotypes.of(parts, ThreadEngine(1))
    recipes = genotypes._recipes(genotypes.spans)
    assert [(recipe.parts, recipe.rows[0]) for recipe in recipes[2:4]] == [
        ((parts[1],), 0),
        ((parts[1],), 512),
    ]
    assert len(spark.split_in_halves(recipes, n_cores=2)) == 2048

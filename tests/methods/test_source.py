"""The block source, and the normalised matrix on top of it."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import naive
from cohorts import ENGINE, as_calls, as_genotypes, random_dosages
from hail_strat.genotypes.blocks import ArrayReader
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Calls
from hail_strat.methods import missing_lists
from hail_strat.methods.standardized import Standardized


def test_selections_compose_across_stored_parts():
    random = np.random.default_rng(1)
    dosages = random_dosages(random, 1500, 70)
    whole = Genotypes.of(
        [ArrayReader(as_calls(part).packed, 70) for part in np.split(dosages, [10, 900])], ENGINE
    )
    variants, samples, again = (
        random.permutation(1500)[:1200],
        random.permutation(70)[:50],
        random.random(50) < 0.6,
    )
    chosen = whole.select(variants=variants, samples=samples).select(samples=again)
    expected = dosages[variants][:, samples[again]]
    assert_array_equal(chosen.collect().dosages(), expected)
    assert_array_equal(chosen.in_memory().collect().dosages(), expected)
    assert_array_equal(chosen.map_dosages(lambda block: block.dosages), expected)


def test_standardized_matrix_matches_its_twin():
    random = np.random.default_rng(2)
    dosages, fitted = random_dosages(random, 3000, 301), random.random(301) < 0.9
    dosages[:3] = [[0], [2], [np.nan]]
    matrix, x = Standardized.of(as_genotypes(dosages), fitted), naive.standardize(dosages[:, fitted])
    gram, thin, tall = (
        x.T @ x / (2 * len(x)),
        random.normal(size=(fitted.sum(), 5)),
        random.normal(size=(3000, 5)),
    )
    assert matrix.n_used == len(x)
    assert_allclose(matrix.gram_trace, np.trace(gram))
    assert_allclose(matrix.gram(), gram, atol=1e-6)
    assert_allclose(matrix.gram(np.arange(7), np.arange(100, 130)), gram[:7, 100:130], atol=1e-6)
    assert_allclose(matrix.gram_times(thin), gram @ thin, atol=5e-4)
    assert_allclose(matrix.times(thin, precise=True)[matrix.used], x @ thin, atol=1e-6)
    assert_allclose(matrix.transposed_times(tall), x.T @ tall[matrix.used], atol=0.1)
    assert_allclose(matrix.dense(np.flatnonzero(matrix.used)), x, atol=1e-5)


@pytest.mark.parametrize(("room", "n_found_again"), [(1 << 20, 0), (200_000, 1), (0, 2)])
def test_lists_of_missing_calls_are_kept_as_far_as_there_is_room(monkeypatch, room, n_found_again):
    monkeypatch.setattr(missing_lists, "MAX_KEPT_BYTES", room)
    random = np.random.default_rng(3)
    dosages, stays = random_dosages(random, 2048, 300, 0.1, (0.3, 0.7)), random.random(300) < 0.8
    everyone = Standardized.of(as_genotypes(dosages))
    everyone.gram_times(random.normal(size=(300, 3)))
    x, thin = naive.standardize(dosages[:, stays]), random.normal(size=(stays.sum(), 3))
    with mock.patch.object(Calls, "find_missing", autospec=True, side_effect=Calls.find_missing) as find:
        product = everyone.of_fewer(stays).gram_times(thin)
    assert find.call_count == n_found_again
    assert_allclose(product, x.T @ x @ thin / (2 * len(x)), atol=5e-4)


@pytest.mark.parametrize(
    ("n_samples", "n_variants", "n_blocks"),
    [(9, 0, 0), (9, 256, 1), (9, 257, 2), (2504, 23_770, 8), (50_000, 50_000, 28), (2_000_000, 700, 3)],
)
def test_blocks_cover_the_variants_evenly(n_samples, n_variants, n_blocks):
    spans = Genotypes.of([mock.Mock(n_samples=n_samples, n_variants=n_variants)], ENGINE).spans
    assert len(spans) == n_blocks
    assert [row for span in spans for row in range(span.start, span.stop)] == list(range(n_variants))
    lengths = [span.stop - span.start for span in spans]
    assert max(lengths, default=0) - min(lengths[:-1], default=256) <= 256


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_split_filesets_and_any_thread_count_give_the_same_files(tmp_path, preset):
    study = hail_strat.simulate(
        "populations", out=tmp_path / "d", samples=450, variants=5000, ld_block=5, missing_rate=0.01
    )
    bed, bim = (
        np.fromfile(f"{study.prefix}.bed", np.uint8),
        (tmp_path / "d.bim").read_text().splitlines(keepends=True),
    )
    for name, rows in (("a", slice(0, 1234)), ("b", slice(1234, None))):
        np.concatenate([bed[:3], bed[3:].reshape(5000, -1)[rows].ravel()]).tofile(tmp_path / f"{name}.bed")
        (tmp_path / f"{name}.bim").write_text("".join(bim[rows]))
        (tmp_path / f"{name}.fam").write_bytes((tmp_path / "d.fam").read_bytes())
    hail_strat.eigenstrat(study, preset=preset, threads=1, out=tmp_path / "one", no_report=True)
    hail_strat.eigenstrat(
        [tmp_path / "a", tmp_path / "b"], preset=preset, threads=3, out=tmp_path / "two", no_report=True
    )
    for suffix in ("eigenvec", "assoc", "samples"):
        assert (tmp_path / f"one.{suffix}").read_bytes() == (tmp_path / f"two.{suffix}").read_bytes()

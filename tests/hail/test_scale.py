"""Only what a run needs leaves Hail, and its results come back as a Table of any width."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hail_strat
from hail_sessions import (
    assert_assoc_is_that_of_the_files,
    assert_same_result,
    imported,
    statistics_of,
    temporary_files,
)
from hail_strat import InputError
from hail_strat.genotypes.source import Genotypes
from hail_strat.inputs.hail import export, layout_check, source
from hail_strat.inputs.hail.layouts import BinaryLayout, TextLayout
from hail_strat.inputs.hail.readers import ListReader
from hail_strat.methods import call_rates
from sequence_data import IS_RARE, N_AUTOSOMAL, count_reads, sequenced_fileset

PAPER = {"preset": "paper", "outlier_rounds": 0, "k": 2}


@pytest.fixture
def exports(monkeypatch):
    """The rows and the bytes of each export of genotypes."""
    found, readers = [], export.Export.readers

    def recorded(self, *arguments):
        files = Path(self.folder).glob("calls/rows/parts/part-*")
        found.append((self.n_rows, sum(file.stat().st_size for file in files)))
        return readers(self, *arguments)

    layout_check.layout_of_hail()
    monkeypatch.setattr(export.Export, "readers", recorded)
    return found


@pytest.fixture(scope="module")
def sequenced(hl, tmp_path_factory):
    prefix = sequenced_fileset(tmp_path_factory.mktemp("rare"))
    return prefix, imported(hl, prefix, n_partitions=3).checkpoint(f"{prefix}.mt")


@pytest.mark.parametrize("is_text", [False, True], ids=["binary", "public API"])
def test_rare_variants_leave_as_lists_and_give_the_results_of_the_fileset(
    sequenced, exports, monkeypatch, is_text
):
    prefix, mt = sequenced
    monkeypatch.setattr(export, "MIN_PART_BYTES", 1)
    if is_text:
        monkeypatch.setattr(source, "layout_of_hail", TextLayout)
    result, expected = (hail_strat.eigenstrat(data, k=2) for data in (mt, prefix))
    assert_same_result(result, expected)
    assert result.fit.roles.counts()["low_call_rate"] == 3
    np.testing.assert_array_equal(result.fit.call_rate, expected.fit.call_rate)
    assert result.summary["variants"] == expected.summary["variants"]
    if not is_text:
        assert exports[0][1] < 0.4 * Path(f"{prefix}.bed").stat().st_size
        assert_assoc_is_that_of_the_files(result)


@pytest.mark.parametrize(("function", "n_reads"), [("pca", 0), ("eigenstrat", 1)])
def test_only_the_test_reads_the_rare_variants_of_an_export(sequenced, monkeypatch, function, n_reads):
    layout_check.layout_of_hail()
    # As on a cluster, or where they do not fit in memory.
    monkeypatch.setattr(Genotypes, "in_memory", lambda genotypes, threads=None: genotypes)
    monkeypatch.setattr(call_rates, "SKETCH_VARIANTS", n_sketched := 256)
    reads = count_reads(monkeypatch, ListReader)
    result = getattr(hail_strat, function)(sequenced[1], k=2)
    assert result.fit.roles.counts()["low_call_rate"] == 3
    assert len(result.fit.relatives.pairs) == 1
    of_rare = reads[:N_AUTOSOMAL][IS_RARE[:N_AUTOSOMAL]]
    assert of_rare.min() == n_reads
    assert of_rare.sum() <= n_reads * len(of_rare) + n_sketched


def test_a_hail_with_other_private_calls_or_layouts_is_read_as_text(hl, mt, monkeypatch):
    known = layout_check.layout_of_hail()
    assert isinstance(known, BinaryLayout)
    misread = BinaryLayout(known.block_spec, lambda file: known.read_length(file) // 2)
    monkeypatch.setattr(
        layout_check, "BINARY_LAYOUTS", [BinaryLayout("NoSuchSpec", known.read_length), misread]
    )
    monkeypatch.setattr(source, "layout_of_hail", layout_check.layout_of_hail.__wrapped__)
    mt = mt.head(300).annotate_entries(DS=hl.or_missing(hl.rand_bool(0.99), hl.rand_unif(0, 2)))
    result = hail_strat.eigenstrat(mt, "pheno.height", dosage_field="DS", **PAPER)
    assert any("as text" in line for line in result.journal.lines)
    monkeypatch.undo()
    assert_same_result(result, hail_strat.eigenstrat(mt, "pheno.height", dosage_field="DS", **PAPER), atol=0)


@pytest.mark.parametrize(
    ("options", "n_rows"),
    [
        ({"chr": "2", "condition": ["v10"]}, 701),
        ({"extract": [f"v{row}" for row in range(0, 1500, 5)], "exclude": ["v20"]}, 299),
    ],
)
def test_filters_export_only_the_rows_that_they_keep(sequenced, exports, options, n_rows):
    prefix, mt = sequenced
    result, expected = (hail_strat.eigenstrat(data, **options, **PAPER) for data in (mt, prefix))
    assert [count for count, _ in exports] == [n_rows]
    assert_same_result(result, expected)
    assert result.summary["variants"] == expected.summary["variants"]
    assert_assoc_is_that_of_the_files(result)


def test_a_pipeline_with_random_rows_and_calls_is_the_same_for_one_chromosome(hl, sequenced):
    mt = sequenced[1].sample_rows(0.5).filter_entries(hl.rand_bool(0.99))
    whole, part = (
        hail_strat.eigenstrat(mt, chr=wanted, k=0, mixed=False, preset="paper") for wanted in (None, "2")
    )
    on_second = whole.cohort.variants.frame()["CHR"].to_numpy() == "2"
    np.testing.assert_array_equal(statistics_of(part)[..., 0], statistics_of(whole)[:, on_second, 0])


def test_project_exports_the_model_from_rows_in_any_order(hl, sequenced, exports):
    prefix, mt = sequenced
    fit = hail_strat.pca(prefix, k=2)
    result = hail_strat.project(mt.key_rows_by("rsid"), fit.fit.model)
    assert [count for count, _ in exports] == [len(fit.fit.variants)]
    expected = hail_strat.project(prefix, fit.fit.model)
    np.testing.assert_allclose(result.fit.scores, expected.fit.scores, atol=1e-6)
    assert result.summary["variants"]["read"] == 1500


def test_one_chromosome_on_an_earlier_fit_exports_it_and_the_kinship_once(hl, sequenced, exports):
    prefix, mt = sequenced
    fit = hail_strat.pca(prefix, k=2)
    result, expected = (
        hail_strat.eigenstrat(data, eigenvec=fit, chr="X", mixed=True) for data in (mt, prefix)
    )
    n_for_kinship = len(fit.fit.kinship_variants.rows)
    assert [count for count, _ in exports] == [40, n_for_kinship]
    assert_same_result(result, expected)
    # The next chromosome has the kinship already; another MatrixTable with the same keys has not.
    result, expected = (
        hail_strat.eigenstrat(data, eigenvec=fit, chr="2", mixed=True) for data in (mt, prefix)
    )
    assert_same_result(result, expected)
    before = temporary_files(hl)
    hail_strat.eigenstrat(mt.filter_entries(mt.s != "s7"), eigenvec=fit, chr="X", mixed=True)
    assert [count for count, _ in exports[2:]] == [700, 40, n_for_kinship]
    assert len(before - temporary_files(hl)) == len(temporary_files(hl) - before) == 1


def test_the_kinship_is_kept_where_the_run_makes_its_own_matrix_table(sequenced, exports):
    prefix, mt = sequenced
    fit = hail_strat.pca(prefix, k=2)
    for wanted in ("X", "2"):
        hail_strat.eigenstrat(mt, eigenvec=fit, chr=wanted, sex=mt.is_female, mixed=True)
    assert [count for count, _ in exports] == [40, len(fit.fit.kinship_variants.rows), 700]


def test_a_kinship_is_never_that_of_overwritten_calls(hl, sequenced, tmp_path):
    stored, path = sequenced[1], str(tmp_path / "cohort.mt")
    second = stored.filter_rows(stored.locus.contig == "2")
    mt = stored.checkpoint(path)
    first_fit = hail_strat.pca(mt, k=2)

    def on(fit, data=second, **options):
        return hail_strat.eigenstrat(data, eigenvec=fit, mixed=True, **options)

    # Each sample gets another's calls, so the same variants are common.
    table = stored.localize_entries("genotypes", "samples")
    table = table.annotate(genotypes=hl.reversed(table.genotypes))
    table._unlocalize_entries("genotypes", "samples", ["s"]).write(path, overwrite=True)
    with pytest.raises(InputError, match="not those that were fitted"):
        on(first_fit)
    on(hail_strat.pca(mt, k=2), mt, chr="2")

    stored.write(path, overwrite=True)
    expected = on(first_fit, mt, chr="2")
    assert_same_result(on(first_fit, stored, chr="2"), expected)
    shutil.rmtree(path)
    with pytest.raises(InputError, match="is gone"):
        on(first_fit)


def test_thousands_of_phenotypes_can_be_written_from_a_pickle(hl, mt, tmp_path):
    values = np.random.default_rng(1).normal(size=(203, 1300))
    values[:, 1] = values[:, 1] > 0
    traits = pd.DataFrame(values).add_prefix("y").assign(IID=[f"sample{row + 1}" for row in range(203)])
    result = pickle.loads(pickle.dumps(hail_strat.eigenstrat(mt.head(20), traits, **PAPER)))
    result.assoc.write(str(tmp_path / "assoc.ht"))
    assert_assoc_is_that_of_the_files(result, hl.read_table(str(tmp_path / "assoc.ht")), [0, 1, 1299])

"""Only what a run needs leaves Hail, and its results come back as a Table of any width."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hail_strat
from hail_sessions import assert_assoc_is_that_of_the_files, assert_same_result, imported, statistics_of
from hail_strat.inputs.hail import export, layout_check, source
from hail_strat.inputs.hail.layouts import BinaryLayout, TextLayout
from plink_adapter.bed import MAGIC, pack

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
    """Nine in ten variants are rare, and three samples miss many calls at those alone."""
    rng, prefix, n, m = np.random.default_rng(0), tmp_path_factory.mktemp("rare") / "rare", 1201, 1500
    frequency = np.where(
        np.arange(m) % 10, rng.choice([0, 0.001, 0.004, 0.999], m, p=[0.1, 0.5, 0.38, 0.02]), 0.3
    )
    dosages = rng.binomial(2, frequency[:, None], (m, n)).astype(np.int8)
    dosages[rng.random((m, n)) < 0.003] = -1
    dosages[(frequency < 0.01) & (rng.random(m) < 0.5), -3:] = -1
    Path(f"{prefix}.bed").write_bytes(MAGIC + pack(dosages).tobytes())
    contigs = ["1"] * 700 + ["2"] * 700 + ["X"] * 40 + ["Y"] * 30 + ["MT"] * 30
    places = [row + 1 if contig == "MT" else 3_000_000 + 7001 * row for row, contig in enumerate(contigs)]
    Path(f"{prefix}.bim").write_text(
        "".join(f"{contigs[row]} v{row} 0 {places[row]} A C\n" for row in range(m))
    )
    Path(f"{prefix}.fam").write_text(
        "".join(f"0 s{row} 0 0 {1 + row % 2} {rng.integers(1, 3)}\n" for row in range(n))
    )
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


def test_one_chromosome_on_an_earlier_fit_exports_it_and_the_kinship(sequenced, exports):
    prefix, mt = sequenced
    fit = hail_strat.pca(prefix, k=2)
    result, expected = (
        hail_strat.eigenstrat(data, eigenvec=fit, chr="X", mixed=True) for data in (mt, prefix)
    )
    assert [count for count, _ in exports] == [40, len(fit.fit.kinship_variants.rows)]
    assert_same_result(result, expected)


def test_thousands_of_phenotypes_can_be_written_from_a_pickle(hl, mt, tmp_path):
    values = np.random.default_rng(1).normal(size=(203, 1300))
    values[:, 1] = values[:, 1] > 0
    traits = pd.DataFrame(values).add_prefix("y").assign(IID=[f"sample{row + 1}" for row in range(203)])
    result = pickle.loads(pickle.dumps(hail_strat.eigenstrat(mt.head(20), traits, **PAPER)))
    result.assoc.write(str(tmp_path / "assoc.ht"))
    assert_assoc_is_that_of_the_files(result, hl.read_table(str(tmp_path / "assoc.ht")), [0, 1, 1299])

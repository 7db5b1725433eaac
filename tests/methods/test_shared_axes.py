"""The count of significant axes, with LD and without."""

import numpy as np
import pytest

import hail_strat
from cohorts import as_genotypes, write_fileset
from hail_strat.methods.axes import principal_axes
from hail_strat.methods.genome import GenomeMap
from hail_strat.methods.shared_axes import count_significant
from hail_strat.methods.standardized import Standardized
from verify_verdicts import draw_cohort


def counts(dosages, chromosome, solver="exact"):
    """By Tracy-Widom alone, and allowing for LD."""
    matrix = Standardized.of(as_genotypes(dosages.astype(float)))
    axes = principal_axes(matrix, 10, solver=solver)
    genome = GenomeMap(chromosome, 1 + np.arange(len(dosages)))
    shared = count_significant(matrix, axes, matrix.times(axes.vectors[:, :10]), genome)
    return min(10, axes.spectrum.n_significant()), shared


@pytest.mark.parametrize("solver", ["exact", "iterative"])
@pytest.mark.parametrize(
    ("fst", "block", "n_real"), [([0], 30, 0), ([0.02] * 4, 30, 3), ([0.006] * 4, 12, 3)]
)
def test_ld_makes_no_axis_significant(fst, block, n_real, solver):
    cohort = draw_cohort(np.random.default_rng(5), 400, 3000, fst, block)
    alone, shared = counts(cohort.dosages, cohort.chromosome, solver)
    assert alone >= n_real + 3
    assert shared == n_real


@pytest.mark.parametrize("contig", [1, -1])
def test_one_chromosome_or_none_is_cut_into_stretches(contig):
    cohort = draw_cohort(np.random.default_rng(6), 400, 3000, [0.02] * 4, 30)
    assert counts(cohort.dosages, np.full(3000, contig)) == (10, 3)


def test_axes_that_barely_pass_without_ld_are_kept():
    random = np.random.default_rng(7)
    cohorts = [draw_cohort(random, 400, 3000, [0.0023] * 4) for _ in range(8)]
    alone, shared = np.sum([counts(each.dosages, each.chromosome) for each in cohorts], axis=0)
    assert 8 <= alone < 24
    assert shared >= 0.85 * alone


def test_an_inversion_is_no_structure_but_hides_none():
    random = np.random.default_rng(8)
    for fst, expected in (([0], (1, 0)), ([0.01] * 2, (2, 2))):
        cohort = draw_cohort(random, 400, 3000, fst)
        cohort.dosages[:100] = cohort.dosages[0]
        assert counts(cohort.dosages, cohort.chromosome) == expected


def test_k_auto_follows_the_count_and_the_columns_stay(tmp_path):
    cohort = draw_cohort(np.random.default_rng(9), 400, 3000, [0.02] * 4, 30)
    prefix = write_fileset(tmp_path / "ld", cohort.dosages, chromosome=cohort.chromosome.astype(str))
    assert hail_strat.pca(prefix, k="auto").summary["fit"]["k"] == 3
    paper = hail_strat.pca(prefix, preset="paper")
    assert paper.summary["fit"]["significant_axes"] == 3
    assert (paper.axes["P"] < 0.05).all()


def test_a_panel_spends_no_markers_on_axes_of_ld(tmp_path):
    cohort = draw_cohort(np.random.default_rng(9), 400, 3000, [0.02] * 4, 30)
    prefix = write_fileset(tmp_path / "ld", cohort.dosages, chromosome=cohort.chromosome.astype(str))
    chosen, of_three = (hail_strat.aims(prefix, size=20, method="pca", k=k).panel for k in (None, 3))
    assert list(chosen.variants) == list(of_three.variants)

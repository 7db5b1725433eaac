"""The simulator against theory, read back through bed-reader."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate

import peers
from hail_strat.simulation import SimulationOptions, simulate
from hail_strat.simulation.genome import CHROMOSOME_MB, draw_genome
from plink_adapter.errors import InputError


class Study:
    def __init__(self, simulation):
        self.files = simulation
        with open_bed(simulation.prefix + ".bed", num_threads=1) as bed:
            self.dosages = bed.read(dtype="float64").T
            self.is_case = bed.pheno == "2"
            self.chromosome, self.position = bed.chromosome, bed.bp_position
        self.truth = pd.read_csv(simulation.truth, sep="\t")
        self.pheno = pd.read_csv(simulation.pheno, sep="\t")
        self.kind = pd.read_csv(simulation.variants, sep="\t").KIND.to_numpy()

    def frequency(self, samples, kind="random"):
        return self.dosages[self.kind == kind][:, np.asarray(samples)].mean(axis=1) / 2


@pytest.fixture
def study(tmp_path):
    return lambda design, **options: Study(simulate(design, out=tmp_path / "sim", **options))


def gram(dosages):
    dosages = dosages[np.ptp(dosages, axis=1) > 0]
    p = (1 + dosages.sum(axis=1, keepdims=True)) / (2 + 2 * dosages.shape[1])
    x = (dosages - dosages.mean(axis=1, keepdims=True)) / np.sqrt(p * (1 - p))
    return x.T @ x / (2 * len(x))


def top_axes(matrix, k):
    return np.linalg.eigh(matrix)[1][:, : -k - 1 : -1]


def explained(axes, target):
    """R^2 of the target on the axes."""
    target = target - target.mean()
    residual = np.linalg.lstsq(np.c_[np.ones(len(axes)), axes], target)[1][0]
    return 1 - residual / (target @ target)


def hudson_fst(p1, p2, n1, n2):
    within = p1 * (1 - p1) / (2 * n1 - 1) + p2 * (1 - p2) / (2 * n2 - 1)
    return ((p1 - p2) ** 2 - within).sum() / (p1 * (1 - p2) + p2 * (1 - p1)).sum()


@pytest.mark.parametrize(("design", "cases", "controls"), [("moderate", 300, 200), ("extreme", 250, 0)])
def test_mismatch_and_frequencies_are_the_papers(study, design, cases, controls):
    sim = study(design, variants=3000, differentiated=200)
    first = (sim.truth.POPULATION == "pop1").to_numpy()
    assert (sim.is_case.sum(), first[sim.is_case].sum(), first[~sim.is_case].sum()) == (500, cases, controls)
    assert_array_equal(sim.pheno.DISEASE == 2, sim.is_case)
    assert_array_equal(sim.truth.ANCESTRY, first)
    fst = hudson_fst(sim.frequency(first), sim.frequency(~first), first.sum(), (~first).sum())
    assert fst == pytest.approx(0.01, rel=0.1)
    assert sim.frequency(first, "differentiated").mean() == pytest.approx(0.8, abs=0.005)
    assert sim.frequency(~first, "differentiated").mean() == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("design", ["moderate", "admixed", "populations"])
def test_causal_genotypes_are_in_the_papers_proportions(study, design):
    sim = study(design, variants=0, causal=1000, min_maf=0.5, fst=1e-6, relative_risk=2)
    for samples, expected in ((sim.is_case, [1, 4, 4]), (~sim.is_case, [1, 2, 1])):
        counts = np.bincount(sim.dosages[:, samples].astype(int).ravel())
        assert_allclose(counts / counts.sum(), np.divide(expected, sum(expected)), atol=0.003)


def test_a_causal_variants_neighbours_carry_its_signal_and_no_more(study):
    sim = study("moderate", samples=4000, variants=1960, causal=43, ld_block=8, fst=1e-6, relative_risk=2)
    x, y = sim.dosages - sim.dosages.mean(axis=1, keepdims=True), sim.is_case - 0.5
    blocks, marginal, conditional = np.arange(len(x)) // 8, [], []
    for causal in np.flatnonzero(sim.kind == "causal"):
        if (sim.kind[blocks == blocks[causal]] == "causal").sum() == 1:
            neighbours = x[(blocks == blocks[causal]) & (sim.kind != "causal")]
            rest = neighbours - np.outer(neighbours @ x[causal], x[causal]) / (x[causal] @ x[causal])
            for found, rows in ((marginal, neighbours), (conditional, rest)):
                found.extend(rows @ y / np.linalg.norm(rows, axis=1) / y.std())
    assert np.mean(marginal) > 6
    assert abs(np.mean(conditional)) < 0.3 and np.std(conditional) < 1.2


@pytest.mark.parametrize("r", [2, 3])
def test_admixed_ancestry_follows_the_papers_risk(study, r):
    sim = study("admixed", samples=20_000, variants=0, differentiated=100, risk_ratio=r)
    ancestry = sim.truth.ANCESTRY.to_numpy()
    in_cases = integrate.quad(lambda a: a * np.log(r) * r**a / (r - 1), 0, 1)[0]
    assert sim.is_case.sum() == 10_000
    assert ancestry[sim.is_case].mean() == pytest.approx(in_cases, abs=0.01)
    assert ancestry[~sim.is_case].mean() == pytest.approx(1 - in_cases, abs=0.01)
    assert_allclose(np.polyfit(ancestry, sim.dosages.mean(axis=0) / 2, 1), [0.6, 0.2], atol=0.005)


def test_populations_differ_in_genotype_and_in_phenotype(study):
    sim = study("populations", samples=2000, variants=2000, populations=5, fst=0.05)
    assert sim.truth.POPULATION.value_counts().tolist() == [400] * 5
    first, last = sim.truth.POPULATION == "pop1", sim.truth.POPULATION == "pop5"
    assert hudson_fst(sim.frequency(first), sim.frequency(last), 400, 400) == pytest.approx(0.05, rel=0.1)
    assert_allclose([sim.is_case[first].mean(), sim.is_case[last].mean()], [0.3, 0.7], atol=0.08)
    assert_allclose([sim.pheno.HEIGHT[first].mean(), sim.pheno.HEIGHT[last].mean()], [165, 175], atol=1.2)


@pytest.mark.parametrize("rate", [0, 0.005, 0.5, 0.995])
def test_missing_rate(study, rate):
    missing = np.isnan(study("moderate", samples=501, variants=1000, missing_rate=rate).dosages)
    assert abs(missing.mean() - rate) <= 4 * np.sqrt(rate * (1 - rate) / missing.size)


def test_ld_is_within_blocks_and_chromosomes_only(study):
    sim = study("populations", populations=1, variants=1005, ld_block=10)
    r2 = np.corrcoef(sim.dosages) ** 2
    block = np.arange(1005) // 10
    together = block[:, None] == block
    # The mean of (f1 f2)^2, for fidelities uniform on [0.6, 1].
    assert r2[together & ~np.eye(1005, dtype=bool)].mean() == pytest.approx(0.427, abs=0.03)
    assert r2[~together].max() < 0.04
    assert (sim.chromosome[:, None] == sim.chromosome)[together].all()


def test_the_inversion_takes_an_axis_and_is_inherited_whole(study):
    sim = study("populations", samples=400, variants=4000, populations=1, inversion=300, families=3)
    inside = np.flatnonzero(sim.kind == "inversion")
    assert_array_equal(np.diff(inside), np.ones(299))
    assert set(sim.chromosome[inside]) == {"2"}
    copies = sim.truth.INVERSION.to_numpy()
    assert explained(top_axes(gram(sim.dosages), 1), copies) > 0.95
    children = (sim.truth.ROLE == "child").to_numpy()
    assert np.corrcoef(sim.dosages[inside].mean(axis=0)[children], copies[children])[0, 1] > 0.95


def test_plink2_finds_the_families_and_no_other_relatives(study, tmp_path):
    sim = study(
        "populations", samples=120, variants=8000, families=3, family_size=6, ld_block=2, inversion=50
    )
    arguments = ["--make-king-table", "--king-table-filter", 0.0884, "--out", tmp_path / "king"]
    peers.run("plink2", "--bfile", sim.files.prefix, "--threads", 1, *arguments)
    pairs = pd.read_csv(tmp_path / "king.kin0", sep="\t")
    truth = sim.truth.set_index("IID")
    one, other = truth.loc[pairs.IID1], truth.loc[pairs.IID2]
    # Every pair in a family but its two parents.
    assert len(pairs) == 3 * (15 - 1)
    assert_array_equal(one.FAMILY, other.FAMILY)
    assert_allclose(pairs.KINSHIP, 0.25, atol=0.04)
    assert_array_equal(pairs.IBS0 == 0, one.ROLE.to_numpy() != other.ROLE.to_numpy())


def outlier_rounds(dosages):
    """The samples that each round of the paper's rule removes."""
    kept, removed = np.arange(dosages.shape[1]), []
    for _ in range(5):
        axes = top_axes(gram(dosages[:, kept]), 10)
        flagged = (np.abs(axes / axes.std(axis=0)) > 6).any(axis=1)
        removed.append(kept[flagged])
        kept = kept[~flagged]
    return removed


def test_lone_outliers_go_in_one_round(study):
    sim = study("populations", samples=300, variants=5000, outliers=3)
    assert_array_equal(outlier_rounds(sim.dosages)[0], np.flatnonzero(sim.truth.ROLE == "outlier"))


@pytest.mark.parametrize("populations", [3, 12])
def test_graded_outliers_force_five_rounds(study, populations):
    sim = study(
        "populations", samples=600, variants=6000, populations=populations, outliers=45, graded_outliers=True
    )
    rounds = outlier_rounds(sim.dosages)
    assert all(len(removed) for removed in rounds)
    assert set(sim.truth.ROLE[np.concatenate(rounds)]) == {"outlier"}


@pytest.mark.parametrize(("calls", "opposite"), [("inbred", False), ("pseudo-haploid", True)])
def test_calls_without_heterozygotes(study, calls, opposite):
    sim = study("populations", samples=50, variants=2000, calls=calls, families=1, family_size=3)
    assert set(np.unique(sim.dosages)) == {0, 2}
    assert sim.dosages.mean() == pytest.approx(1, abs=0.04)
    father, mother = sim.dosages[:, sim.truth.ROLE == "parent"].T
    child = sim.dosages[:, sim.truth.ROLE == "child"][:, 0]
    # Only a call that hides an allele can make a child differ from both parents.
    assert ((child != father) & (child != mother)).any() == opposite


def test_the_ring_hides_from_the_first_two_axes_but_not_from_the_laplacian(study):
    sim = study("ring", samples=1020, variants=5000)
    on_ring = sim.truth.ANCESTRY.notna().to_numpy()
    angle = 2 * np.pi * sim.truth.ANCESTRY[on_ring].to_numpy()
    assert sim.truth.POPULATION.value_counts().tolist() == [10] * 102

    similarity = gram(sim.dosages)
    axes = top_axes(similarity, 4)
    for deme in ("isolated1", "isolated2"):
        assert explained(axes[:, :2], sim.truth.POPULATION.eq(deme).to_numpy(float)) > 0.99

    frequency = sim.dosages.mean(axis=1) / 2
    distance = np.clip(1 - gram(sim.dosages[np.abs(frequency - 0.5) < 0.49]), 0, None)
    weights = np.where(distance < 0.9, np.exp(-(distance**2)), 0)
    np.fill_diagonal(weights, 0)
    root_degree = np.sqrt(weights.sum(axis=1))
    values, vectors = np.linalg.eigh(np.eye(1020) - weights / np.outer(root_degree, root_degree))
    laplacian = vectors[:, values > 1e-9][:, :2]
    for wave in (np.cos(angle), np.sin(angle)):
        assert explained(axes[on_ring, 2:], wave) > 0.95
        assert explained(laplacian[on_ring], wave) > 0.95


def test_the_seed_decides_every_byte(tmp_path):
    def contents(name, seed):
        simulate(
            "populations", out=tmp_path / name / "sim", samples=41, variants=200, missing_rate=0.1, seed=seed
        )
        return {path.suffixes[0]: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first, again, other = contents("a", 1), contents("b", 1), contents("c", 2)
    assert first == again
    assert all(first[suffix] != other[suffix] for suffix in (".bed", ".bim", ".fam", ".pheno", ".truth"))


def test_the_record_serves_as_a_prefix(tmp_path):
    simulation = simulate(out=tmp_path / "sim", samples=4, variants=1)
    assert Path(os.fspath(simulation) + ".bed").stat().st_size == 4


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 50_000), st.integers(0, 50), st.integers(1, 500), st.integers(1, 10**8))
def test_positions_rise_and_stay_on_their_chromosomes(variants, causal, ld_block, spacing):
    options = SimulationOptions(variants=variants, causal=causal, ld_block=ld_block, spacing=spacing)
    table = draw_genome(options, np.random.default_rng(0)).table
    chromosome, position = table["CHR"].cast(int).to_numpy(), table["BP"].to_numpy()
    assert (len(table), (table["KIND"] == "causal").sum()) == (variants + causal, causal)
    assert (np.diff(chromosome * 10**9 + position) > 0).all()
    assert ((position >= 1) & (position <= CHROMOSOME_MB[chromosome - 1] * 10**6)).all()
    assert (table["A1"] != table["A2"]).all()


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ("mild", {}, "--design is 'mild'.*moderate, extreme"),
        ("moderate", {"sample": 30}, "Did you mean samples"),
        ("moderate", {"samples": 3}, "--samples is 3"),
        ("moderate", {"samples": 10.5}, "whole number"),
        ("moderate", {"fst": float("nan")}, "--fst is nan"),
        ("moderate", {"variants": 0}, "add up to 0"),
        ("moderate", {"families": 2}, "choose the design populations"),
        ("admixed", {"risk_ratio": 6}, "--risk-ratio is 6"),
        ("ring", {"samples": 50}, "need 102"),
        ("populations", {"samples": 50, "families": 6}, "need 60"),
        ("populations", {"variants": 1000, "inversion": 500}, "chromosome 2 has room for"),
        ("populations", {"graded_outliers": True}, "--outliers is 0"),
        ("populations", {"samples": 60, "outliers": 45, "graded_outliers": True}, "private variants"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(tmp_path, design, options, message):
    with pytest.raises(InputError, match=message):
        simulate(design, out=tmp_path / "sim", **options)
    assert not list(tmp_path.iterdir())

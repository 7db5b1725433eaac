"""P.leads, against plain clumping in float64 and against PLINK's --clump."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import peers
from cohorts import as_genotypes, random_dosages, read_table, write_fileset
from hail_strat.genotypes import source
from hail_strat.kernels.calls import SampleMask
from hail_strat.methods.clumping import Clumping


def naive_leads(dosages, coordinate, min_r2, window_bp):
    r2, lead_of = pd.DataFrame(dosages.T).corr().to_numpy() ** 2, np.full(len(dosages), -1)
    for hit in range(len(dosages)):
        if lead_of[hit] < 0:
            lead_of[
                (lead_of < 0) & (r2[hit] >= min_r2) & (abs(coordinate - coordinate[hit]) <= window_bp)
            ] = hit
            lead_of[hit] = hit
    return lead_of


@pytest.mark.parametrize("seed", range(3))
def test_clumps_do_not_depend_on_how_many_hits_are_held(seed, monkeypatch):
    monkeypatch.setattr(source, "VARIANTS_PER_BLOCK", 64)
    random = np.random.default_rng(seed)
    founders = random_dosages(random, 60, 201, frequency=(0.1, 0.9))[block := random.integers(0, 60, 900)]
    dosages = np.where(random.random(founders.shape) < 0.7, founders, random_dosages(random, 900, 201))
    coordinate, samples = 1000 * block + random.integers(0, 4000, 900), random.random(201) < 0.9
    found = Clumping(SampleMask.of(samples), 0.2, 2500).leads_of(as_genotypes(dosages), coordinate)
    assert_array_equal(found, naive_leads(dosages[:, samples], coordinate, 0.2, 2500))
    assert 100 < len(set(found)) < 800


@pytest.fixture(scope="module")
def dense(public):
    """Real LD, and a trait with six loci."""
    prefix, random = public("kg_eur_bolt"), np.random.default_rng(1)
    with open_bed(f"{prefix}.bed") as bed:
        dosages = bed.read()
    causal = random.choice(np.flatnonzero(abs(np.nanmean(dosages, axis=0) - 1) < 0.5), 6)
    return prefix, dosages, np.nan_to_num(dosages[:, causal], nan=1).sum(axis=1) + random.normal(size=379)


def test_leads_are_plinks(dense, tmp_path):
    prefix, _, y = dense
    options = {"clump_p1": 1e-3, "clump_r2": 0.2, "clump_kb": 500}
    ours = hail_strat.eigenstrat(prefix, y, out=tmp_path / "ours", no_report=True, **options).leads
    flags = "--clump-p1", 1e-3, "--clump-p2", 1e-3, "--clump-r2", 0.2, "--clump-kb", 500, "--out", "theirs"
    peers.run("plink1.9", "--bfile", prefix, "--clump", "ours.assoc", "--memory", 2000, *flags, cwd=tmp_path)
    theirs = read_table(tmp_path / "theirs.clumped")
    # PLINK's r2 is of haplotypes, so a pair near the limit may fall on its other side.
    assert len(set(ours["SNP"]) ^ set(theirs["SNP"])) <= 0.06 * len(theirs)
    assert len(theirs) > 30
    assert ours["SNP"][:6].tolist() == theirs["SNP"][:6].tolist()
    assert ours["N_HITS"].sum() == (1 + theirs["SP2"].str.count(r"\(1\)")).sum()


def test_each_lead_has_its_row_its_range_and_its_locus(dense):
    prefix, dosages, y = dense
    result = hail_strat.eigenstrat(prefix, y, outlier_rounds=0)
    leads, assoc, found = result.leads, result.assoc, result.associations.phenotypes[0].leads
    pd.testing.assert_frame_equal(leads[assoc.columns], assoc.iloc[found.rows].reset_index(drop=True))
    assert 4 <= len(leads) <= 6
    assert leads["P"].is_monotonic_increasing
    hits = assoc[assoc["P"] <= 0.05 / assoc["P"].count()]
    for lead, row, locus in zip(leads.itertuples(), found.rows, found.loci, strict=True):
        own = hits[(hits["CHR"] == lead.CHR) & (abs(hits["BP"] - lead.BP) <= 10**6)]["BP"]
        assert (own.min(), own.max(), len(own)) == (lead.LOCUS_START, lead.LOCUS_END, lead.N_HITS)
        r = pd.DataFrame(dosages[:, locus.rows]).corrwith(pd.Series(dosages[:, row]))
        assert len(locus.rows) > 10
        assert_allclose(locus.r2, r**2, atol=1e-5)


def test_without_a_map_ld_alone_decides_and_a_null_phenotype_has_no_leads(tmp_path):
    random = np.random.default_rng(0)
    dosages = random_dosages(random, 500, 300, missing=0, frequency=(0.3, 0.7))
    dosages[400] = dosages[7]
    prefix = write_fileset(tmp_path / "g", dosages, chromosome=["0"] * 500, bp_position=[0] * 500)
    y = {"null": random.normal(size=300), "y": 2 * dosages[7] + dosages[9] + random.normal(size=300)}
    leads = hail_strat.eigenstrat(prefix, y, k=0).leads
    assert leads[["PHENOTYPE", "SNP", "N_HITS"]].values.tolist() == [["y", "v7", 2], ["y", "v9", 1]]

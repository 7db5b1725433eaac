"""P.fst against plink2, smartpca and a plain twin."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hail_strat
import peers
from cohorts import populations, read_table, sample_table, write_fileset
from hail_strat.pipeline import fst as fst_step


@pytest.fixture(scope="module")
def ours(public, data_dir, tmp_path_factory):
    out, table = tmp_path_factory.mktemp("fst") / "ours", data_dir / "kg1092_overlap" / "labels.tsv"
    hail_strat.pca(public("kg1092_overlap"), labels=table, preset="paper", outlier_rounds=0, k=1, out=out)
    return read_table(f"{out}.fst").set_index(["GROUP1", "GROUP2"]), read_table(table)


def test_fst_and_its_error_are_plink2s(ours, public, tmp_path):
    table, groups = ours
    groups.to_csv(tmp_path / "groups", sep="\t", index=False)
    flags = "--pheno groups --fst population method=hudson blocksize=70"
    peers.run("plink2", "--bfile", public("kg1092_overlap"), *flags.split(), cwd=tmp_path)
    theirs = read_table(tmp_path / "plink2.fst.summary").set_index(["#POP1", "POP2"]).loc[table.index]
    assert len(table) == 91
    assert_allclose(table["FST"], theirs["HUDSON_FST"], rtol=1e-4, atol=1e-7)
    assert np.median(table["SE"].to_numpy() / theirs["SE"].to_numpy()) == pytest.approx(1, abs=0.1)


def test_fst_and_its_error_are_smartpcas(ours, public, tmp_path):
    (table, groups), prefix = ours, public("kg1092_overlap")
    groups.assign(P=0, M=0, S=1)[["FID", "IID", "P", "M", "S", "population"]].to_csv(
        tmp_path / "d.pedind", sep=" ", header=False, index=False
    )
    (tmp_path / "par").write_text(
        f"genotypename: {prefix}.bed\nsnpname: {prefix}.bim\nindivname: d.pedind\nfstonly: YES\n"
        "fsthiprecision: YES\nfamilynames: NO\nfstdetailsname: /dev/null\nphylipoutname: phylip\n"
    )
    output = peers.run("smartpca", "-p", "par", cwd=tmp_path)
    fst, error = (
        np.array([row.split()[1:] for row in block.strip().splitlines()], float) / 1e6
        for block in re.findall(r"\* ?1000000:\n.*\n((?:\s*\w+(?: +-?\d+)+ *\n)+)", output)[:2]
    )
    order = {name: place for place, name in enumerate(pd.unique(groups["population"]))}
    pairs = tuple(zip(*((order[first], order[second]) for first, second in table.index), strict=True))
    assert_allclose(table["FST"], fst[pairs], atol=2e-6)
    assert np.median(table["SE"] / error[pairs]) == pytest.approx(1, abs=0.1)


def test_missing_calls_and_unequal_blocks_match_a_plain_twin(tmp_path, monkeypatch):
    monkeypatch.setattr(fst_step, "MIN_BLOCKS", 2)
    random = np.random.default_rng(0)
    dosages, group = populations(random, 600, [30, 20, 2], 0.05)
    dosages[random.random(dosages.shape) < 0.3] = np.nan
    block = random.choice(5, 600, p=[0.4, 0.3, 0.1, 0.1, 0.1])
    prefix = write_fileset(
        tmp_path / "d", dosages, chromosome=(block + 1).astype(str), bp_position=np.arange(600) * 9 + 1
    )
    names = sample_table(prefix, group=[f"g{number}" for number in group])
    found = hail_strat.pca(prefix, labels=names, preset="paper", outlier_rounds=0).fst.iloc[-1]

    n1, n2 = (2 * np.isfinite(dosages[:, group == number]).sum(axis=1) for number in (1, 2))
    both = (n1 > 0) & (n2 > 0)
    n1, n2, block = n1[both], n2[both], block[both]
    p1, p2 = (np.nanmean(dosages[both][:, group == number], axis=1, dtype=float) / 2 for number in (1, 2))
    top, bottom = (
        (p1 - p2) ** 2 - p1 * (1 - p1) / (n1 - 1) - p2 * (1 - p2) / (n2 - 1),
        p1 * (1 - p2) + p2 * (1 - p1),
    )
    whole, h = top.sum() / bottom.sum(), len(block) / np.bincount(block)
    without = np.array([top[block != b].sum() / bottom[block != b].sum() for b in range(5)])
    centre = 5 * whole - ((1 - 1 / h) * without).sum()
    error = np.sqrt(np.mean((h * whole - (h - 1) * without - centre) ** 2 / (h - 1)))
    assert found.tolist() == ["g1", "g2", 20, 2, pytest.approx(whole), pytest.approx(error)]

"""Input past a limit is refused at once, and ``--memory`` is obeyed."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose

import hail_strat
from end_to_end.studies import draw, heights, naive_linear, needed_mb, write_columns, write_fileset
from hail_strat.data import limits


def write_blank(prefix, n_samples, n_variants):
    """A fileset whose .bed is a hole in the file system."""
    samples, variants = (pl.int_range(count, eager=True) for count in (n_samples, n_variants))
    fam = pl.select(FID=0, IID=samples, PAT=0, MAT=0, SEX=0, PHENOTYPE=samples)
    bim = pl.select(CHR=1, SNP=variants, CM=0, BP=variants + 1, A1=pl.lit("A"), A2=pl.lit("G"))
    for table, suffix in ((fam, "fam"), (bim, "bim")):
        table.write_csv(f"{prefix}.{suffix}", separator="\t", include_header=False)
    with open(f"{prefix}.bed", "wb") as file:
        file.write(b"\x6c\x1b\x01")
        file.truncate(3 + n_variants * -(-n_samples // 4))


def test_too_many_samples(refused):
    write_blank("data", limits.MAX_SAMPLES + 1, 1)
    assert "2,000,001 samples, and the limit is 2,000,000" in refused("pca --bfile data --out out")


def test_too_many_variants_are_refused_unread():
    n_variants = limits.MAX_VARIANTS + 1
    write_blank("data", 400, 1)
    os.truncate("data.bed", 3 + 100 * n_variants)
    os.truncate("data.bim", 30 * n_variants)
    with pytest.raises(hail_strat.InputError, match="the limit is 200,000,000"):
        hail_strat.pca("data")


def test_too_many_samples_for_the_exact_solver(refused):
    write_blank("data", limits.MAX_EXACT_SAMPLES + 1, 10)
    assert "Use --solver iterative" in refused("pca --bfile data --solver exact --out out")


@pytest.mark.parametrize(
    ("flag", "limit"), [("pheno", limits.MAX_PHENOTYPES), ("covar", limits.MAX_COVARIATES)]
)
def test_too_many_columns(refused, flag, limit):
    write_fileset("data", draw(8, 10))
    write_columns("table", **{f"c{number}": heights(8) for number in range(limit + 1)})
    message = refused(f"eigenstrat --bfile data --{flag} table --out out")
    assert f"the limit is {limit:,}. Choose fewer with --{flag}-name" in message


def test_more_phenotypes_than_one_pass_takes():
    dosages, values = (
        draw(60, 30),
        np.random.default_rng(0).normal(size=(60, limits.PHENOTYPES_PER_PASS + 12)),
    )
    values[3, ::50] = np.nan
    write_fileset("data", dosages)
    result = hail_strat.eigenstrat("data", values, k=2, calibrate=False)
    expected = [naive_linear(dosages, column, result.fit.scores)["BETA"] for column in values.T]
    assert_allclose(result.assoc["BETA"], np.concatenate(expected), atol=1e-5)


def test_threads_give_way_to_memory_unless_they_are_named(refused, run, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    write_fileset("data", draw(1000, 2000, missing=0.1))
    needed = needed_mb(refused("pca --bfile data --out out --memory 1"))
    assert needed < 300
    assert needed_mb(refused(f"pca --bfile data --out out --memory {needed} --threads 64")) > needed
    assert needed_mb(refused(f"pca --bfile data --out out --memory {needed - 1}")) == needed
    run(f"pca --bfile data --out out --memory {needed} --no-report")
    assert "of 64 cores" in Path("out.log").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of shared pages")
@pytest.mark.parametrize(
    ("study", "flags"),
    [
        ({"samples": 100, "variants": 300_000, "spacing": 1_000_000}, ""),
        ({"samples": 20_000, "variants": 1_200, "missing_rate": 0.6}, "--k 1 --outlier-rounds 0"),
    ],
    ids=["wide", "tall and sparse"],
)
def test_the_memory_that_is_asked_for_is_enough(refused, run, study, flags):
    # Compiling is no part of a run's memory.
    write_fileset("small", draw(500, 2500, missing=0.01), phenotype=1 + np.arange(500) % 3 // 2)
    run("eigenstrat --bfile small --out small --no-report")
    hail_strat.simulate(out="data", fst=0.1, **study)
    line = f"eigenstrat --bfile data --out out --threads 2 {flags} --memory"
    needed, peak = needed_mb(refused(f"{line} 1")), 0
    with psutil.Popen(
        [sys.executable, "-m", "hail_strat", *line.split(), str(needed)], stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, (memory.rss - memory.shared) / limits.MB)
            time.sleep(0.005)
    assert process.returncode == 0
    assert needed / 3 < peak < needed

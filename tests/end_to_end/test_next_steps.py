"""A run prints only a command that is still needed, and that command runs."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hail_strat
from end_to_end.studies import draw, heights, read, sample_ids, summary, write_columns, write_fileset
from hail_strat import cli

N = 200


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder):
    dosages, age = draw(N, 400, missing=0.01), 50 + np.arange(N) * 7 % 11
    write_fileset("data", dosages, phenotype=1)
    write_fileset("part one", dosages[:200])
    write_fileset("part two", dosages[200:], chromosomes="24", first_variant=200)
    write_columns("it's height", HEIGHT=heights(N), SAME=np.full(N, 3.5))
    write_columns("covariates", AGE=age, AGE2=age**2, SITE=np.arange(N) % 3)
    Path("some").write_text("\n".join(sample_ids(150)))


def run_line(line):
    assert cli.main(shlex.split(line.removeprefix("hail-strat"))) == 0


@pytest.mark.parametrize(
    "flags",
    [
        "--bfile data --covar covariates --cat-covar SITE --quantile-normalize --keep some --maf 0.2",
        "--bfile 'part one' 'part two' --chr-set 24 --chr 1,24 --preset paper",
    ],
)
def test_the_test_after_pca_is_that_of_one_step(flags):
    flags += """ --pheno "it's height" --pheno-name HEIGHT --k 2 --no-report"""
    run_line(f"pca {flags} --out 'my axes'")
    (command,) = summary("my axes")["next"]
    run_line(command)
    run_line(f"eigenstrat {flags} --out out")
    columns = ["NMISS", "BETA", "CHISQ"]
    assert_allclose(read("my axes.gwas.assoc")[columns], read("out.assoc")[columns], rtol=1e-3, atol=1e-5)
    assert summary()["next"] == summary("my axes.gwas")["next"] == []


@pytest.mark.parametrize(
    "command", ["pca --bfile data", "laplacian --bfile data", "eigenstrat --bfile 'part one'"]
)
def test_a_phenotype_that_is_lacking_or_constant_is_left_to_fill_in(command):
    run_line(f"{command} --k 2 --out out --no-report")
    write_columns("PHENOTYPES", HEIGHT=heights(N))
    (printed,) = summary()["next"]
    assert "--pheno PHENOTYPES" in printed
    run_line(printed)
    assert read("out.gwas.assoc")["P"].notna().all()


def test_placed_samples_get_a_test_only_with_a_phenotype_that_varies():
    run_line("pca --bfile data --k 2 --out reference --no-report")
    placing = "project --bfile data --model reference.model --out out --no-report"
    for flags in ("", """--pheno "it's height" --pheno-name SAME"""):
        run_line(f"{placing} {flags}")
        assert summary()["next"] == []
    run_line(f"""{placing} --pheno "it's height" """)
    run_line(*summary()["next"])
    assert read("out.gwas.HEIGHT.assoc")["P"].notna().all()


@pytest.mark.parametrize("options", [{"keep": sample_ids(50)}, {"covar": np.arange(N) % 7}])
def test_no_command_names_what_was_in_memory(options):
    hail_strat.pca("data", k=2, out="out", no_report=True, **options)
    assert summary()["next"] == []

"""Runs the code of each page in order: a guide in an empty folder, others beside the files that they name."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hail_strat
import naive
import peers
from cohorts import read_table, write_table
from snippets import PAGES, ROOT, blocks

# .ci/run itself installs and tests; tests/hail runs the blocks that need Hail; the benchmarks have their
# own test; and the pages say which tools were not run.
ELSEWHERE = re.compile(
    r"pip install|\bmt\b|-m benchmarks|spark-submit|regenie|munge_sumstats|gwas-ssf|fitNULLGLMM|gcta64"
)
OTHER_PAGES = [page for page in PAGES if not page.name.startswith("guide-")]


def runnable(page):
    return [(language, code) for language, code in blocks(page) if not ELSEWHERE.search(code)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    study = hail_strat.simulate("populations", out=folder / "cohort", samples=600, variants=1000, fst=0.05)
    for extension in ("bed", "bim", "fam"):
        shutil.copy(folder / f"cohort.{extension}", folder / f"new.{extension}")
    truth = read_table(study.truth)
    # BOLT-LMM refuses a phenotype that is not heritable.
    effects, noise = np.split(np.random.default_rng(0).normal(size=1600), [1000])
    height = effects @ naive.read_dosages(study) + 20 * noise
    write_table(folder / "pheno.tsv", read_table(study.pheno).assign(HEIGHT=height))
    write_table(folder / "labels.tsv", truth[["FID", "IID", "POPULATION"]])
    write_table(folder / "covar.tsv", truth[["FID", "IID"]].assign(AGE=np.arange(600) % 50 + 20))
    hail_strat.eigenstrat(study, out=folder / "other", no_report=True)
    return folder


def run(page, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in runnable(page):
        for peer in re.findall(r"^(plink2|plink1\.9|bolt|tabix) ", code, re.MULTILINE):
            peers.require(peer)
        command = ["bash", "-euc", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, code + done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", [page for page in OTHER_PAGES if runnable(page)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, files, tmp_path):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    run(page, tmp_path)


def test_the_guide_to_leads_finds_the_causal_variants(tmp_path):
    run(ROOT / "docs" / "guide-gwas.md", tmp_path)
    causal = read_table(tmp_path / "sim.variants.tsv").query("KIND == 'causal'")["SNP"]
    assert sorted(read_table(tmp_path / "study.leads")["SNP"]) == sorted(causal)
    assert read_table(tmp_path / "conditional.leads").empty
    assert len(read_table(tmp_path / "study.ssf.tsv.gz")) == 15_003


def test_the_guide_to_ancestry_finds_each_samples_population(tmp_path):
    run(ROOT / "docs" / "guide-ancestry.md", tmp_path)
    placed = read_table(tmp_path / "placed.groups").merge(read_table(tmp_path / "sim.truth.tsv"))
    assert len(placed) == 302
    assert placed["GROUP"].tolist() == placed["POPULATION"].mask(placed["ROLE"] == "outlier", "none").tolist()

"""Runs the code of each page in order, in a folder that holds the files that the pages name."""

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
from snippets import PAGES, blocks

# .ci/run itself installs and tests; tests/hail runs the blocks that need Hail; the benchmarks have their
# own test; and the pages say which tools were not run.
ELSEWHERE = re.compile(
    r"pip install|\bmt\b|-m benchmarks|spark-submit|regenie|munge_sumstats|gwas-ssf|fitNULLGLMM|gcta64"
)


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


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, files, tmp_path):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in runnable(page):
        for peer in re.findall(r"^(plink2|plink1\.9|bolt|tabix) ", code, re.MULTILINE):
            peers.require(peer)
        command = ["bash", "-euc", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, code + done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

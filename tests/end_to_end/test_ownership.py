"""No command costs a user a file, or gives a result from a file that changed under it."""

import json
import shutil
from pathlib import Path

import pytest

import hail_strat
from end_to_end.studies import diseases, draw, heights, write_columns, write_fileset
from plink_adapter.bed import BedReader
from plink_adapter.errors import InputError

N = 60
PCA, EIGENSTRAT = (f"{command} --bfile s --out s --no-report" for command in ("pca", "eigenstrat"))
SIMULATE = "simulate --samples 60 --variants 400 --out"


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder):
    write_fileset("s", draw(N, 400), phenotype=diseases(N) + 1)
    write_columns("traits", A=heights(N), B=heights(N, 5))


def test_simulate_does_not_replace_real_genotypes(run, refused):
    assert "s.bed, s.bim, s.fam" in refused(f"{SIMULATE} s")
    real = Path("s.bed").read_bytes()
    run(f"{SIMULATE} s --overwrite")
    assert Path("s.bed").read_bytes() != real


def test_a_simulation_and_its_analysis_share_a_prefix(run):
    for seed in (1, 2):
        run(f"{SIMULATE} t --seed {seed}")
        run("pca --bfile t --out t --no-report")
    assert json.loads(Path("t.simulation.json").read_text())["settings"]["seed"] == 2


def test_the_demo_can_be_run_again(run):
    for _ in range(2):
        run("demo --out demo --no-report --threads 1")


def test_the_users_own_files_are_named_and_kept(run, refused):
    for suffix in ("covar", "remove", "samples", "eigenvec", "log"):
        Path(f"s.{suffix}").write_text("mine")
    message = refused(PCA)
    assert "s.covar, s.eigenvec, s.remove, s.samples. " in message and "--overwrite" in message
    run(f"{PCA} --overwrite")
    run(PCA)


@pytest.mark.parametrize(
    "line",
    [
        "pca --grm",
        "eigenstrat --pheno traits --no-report",
        "eigenstrat --pheno traits --ssf --gzip --no-report",
        "eigenstrat --axes laplacian --no-report",
        "project --model reference.model --no-report",
        "aims --size 10 --no-report",
    ],
)
def test_every_file_of_a_command_is_foreseen(run, refused, line):
    run("pca --bfile s --out reference --no-report")
    run(line := f"{line} --bfile s --out out")
    for path in set(Path().glob("out.*")) - {Path("out.log")}:
        original = path.read_bytes()
        path.write_text("mine")
        assert path.name in refused(line)
        path.write_bytes(original)


def test_what_plink_wrote_since_outlives_a_rerun(run, refused):
    run(PCA)
    Path("s.kin0").write_text("plink2's")
    assert "s.kin0" in refused(PCA)
    run(f"{PCA} --no-kinship")
    assert Path("s.kin0").read_text() == "plink2's"


def test_tests_outlive_a_pca(run, refused):
    run(PCA)
    run(f"{EIGENSTRAT} --pheno traits")
    assert "s.A.assoc, s.A.leads, s.B.assoc" in refused(PCA)
    run(EIGENSTRAT)
    assert [path.name for path in Path().glob("*.assoc")] == ["s.assoc"]


def test_a_phenotypes_file_is_checked_before_the_work(run, refused):
    run("eigenstrat --bfile s --out s.B --no-report")
    assert "s.B.assoc" in refused(f"{EIGENSTRAT} --pheno traits")


def test_a_reference_outlives_a_projection_and_its_model_even_overwrite(run, refused):
    run(PCA)
    model, line = Path("s.model").read_bytes(), "project --bfile s --model s.model --out s --no-report"
    assert "results of pca" in refused(line)
    run(f"{line} --overwrite")
    run(line)
    assert Path("s.model").read_bytes() == model


def test_axes_that_are_an_input_outlive_overwrite(run, refused):
    run(PCA)
    assert "s.eigenvec is an input" in refused(f"{EIGENSTRAT} --eigenvec s.eigenvec --overwrite")


def test_copied_results_are_still_ours(run):
    line = "eigenstrat --bfile s --grm --out {}/out"
    run(line.format("first"))
    shutil.copytree("first", "second", copy_function=shutil.copyfile)
    run(line.format("second"))


def test_gram_has_a_record_of_its_own(run):
    for _ in range(2):
        hail_strat.gram("s", out="s")
        run(PCA)
    Path("s.grm.id").write_text("GCTA's")
    with pytest.raises(InputError, match=r"replace s\.grm\.id"):
        hail_strat.gram("s", out="s")
    hail_strat.gram("s", out="s", overwrite=True)


def test_a_run_with_a_grm_replaces_that_of_gram_but_not_the_reverse(run):
    hail_strat.gram("s", out="s")
    run(f"{PCA} --grm")
    assert not Path("s.grm.json").exists()
    with pytest.raises(InputError, match=r"s\.grm\.bin.* among the results of pca"):
        hail_strat.gram("s", out="s")
    hail_strat.gram("s", out="s", overwrite=True)
    assert Path("s.eigenvec").exists()


@pytest.mark.parametrize("is_last", [False, True], ids=["at the first block", "at the last"])
def test_genotypes_that_change_during_a_run_give_no_result(monkeypatch, is_last):
    reads, read, fatal = [], BedReader.read, None

    def counted(reader, rows):
        block = read(reader, rows)
        reads.append(rows)
        if len(reads) == fatal:
            with open("s.bed", "r+b") as file:
                file.seek(3)
                file.write(b"\xff" * 15)
        return block

    monkeypatch.setattr(BedReader, "read", counted)
    hail_strat.eigenstrat("s", threads=1)
    fatal = len(reads) + (len(reads) if is_last else 1)
    with pytest.raises(InputError, match=r"s\.bed has changed"):
        hail_strat.eigenstrat("s", threads=1, out="results/out", no_report=True)
    assert not list(Path("results").iterdir())

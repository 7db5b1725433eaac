"""Bad input gets one message that names the cause, before any pass, and leaves the folder as it was."""

from pathlib import Path

import numpy as np
import pytest

from end_to_end.studies import diseases, draw, heights, sample_ids, write_columns, write_fileset
from hail_strat import cli
from hail_strat.cli.parser import COMMANDS

N = 60


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder):
    dosages, age = draw(N, 100), np.arange(N) % 17
    write_fileset("data", dosages, phenotype=diseases(N) + 1)
    write_fileset("cases", dosages, phenotype=2)
    write_fileset("twice", dosages, ids=[*sample_ids(N - 1), "s3"])
    write_fileset("three", dosages[:, :3], phenotype=[1.5, 2.5, 4])
    write_fileset("monomorphic", 0 * dosages)
    write_fileset("uncalled", np.nan * dosages)
    write_columns("strangers", [f"x{n}" for n in range(N)], HEIGHT=heights(N))
    columns = {"HEIGHT": heights(N), "INCHES": heights(N) / 2.54, "AGE": age, "BORN": 2020 - age}
    columns |= {"FLAT": 0 * age + 5, "ILL": diseases(N), "HUGE": age * 1e200, "TINY": age * 1e-200}
    write_columns("table", **columns)
    Path("everyone").write_text("\n".join(sample_ids(N)))
    Path("genome").write_text("1 1 999999999\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--bfile twice", "'s3"),
        ("--bfile absent", "Cannot find absent.bed"),
        ("--bfile cases", "its 60 samples are all cases"),
        (
            "--bfile three",
            "3 samples have PHENO1 and all covariates, and a test with k=1 and 0 covariates needs 4",
        ),
        ("--pheno strangers", "strangers shares no sample ID"),
        ("--pheno table --pheno-name FLAT", "FLAT is constant"),
        ("--pheno table --pheno-name HEIGTH", "Did you mean 'HEIGHT'?"),
        ("--pheno table --pheno-name HEIGHT --test logistic", "HEIGHT is quantitative"),
        ("--pheno table --pheno-name HEIGHT --covar table --covar-name AGE HEIGHT", "is HEIGHT a copy"),
        ("--pheno table --pheno-name HEIGHT --covar table --covar-name AGE INCHES", "is INCHES a copy"),
        ("--covar table --covar-name AGE ILL", "is ILL a copy"),
        ("--covar table --covar-name AGE BORN", "BORN is collinear"),
        ("--covar table --covar-name FLAT", "FLAT is constant"),
        ("--covar table --covar-name HUGE", "HUGE has values that span 1.6e+201"),
        ("--pheno table --pheno-name TINY", "TINY has values that span 1.6e-199"),
        ("--k 58", "needs 61"),
        ("--k 101", "from 0 to 100"),
        ("--k 1.5", "--k: '1.5' is not a whole number or auto"),
        ("--memory 8G", "not a whole number of MB"),
        ("--remove everyone", "All 60 were removed: 60 for --remove"),
        ("--chr 5", "leaves no variant. The data has 1"),
        ("--fit-exclude-regions genome", "100 for --fit-exclude-regions"),
        ("--fit-samples strangers", "strangers shares no sample ID"),
        ("--related-pairs absent", "Cannot read absent"),
        ("--model table", "table is not a readable model"),
        ("--eigenvec table --grm", "--grm has no effect with --eigenvec"),
        ("--outlier-round 2", "Did you mean --outlier-rounds?"),
        ("--covariate table", "Did you mean --covar?"),
        ("--pca 5", "Did you mean --k?"),
        ("-k 3", "Did you mean --k?"),
        ("--preset papers", "Did you mean paper?"),
        ("--size 3", "It is for aims."),
        ("--allow-extra-chr", "never needed"),
        ("--k 2 --k 3", "--k is given twice"),
    ],
)
def test_the_message_names_the_cause(refused, line, cause):
    data = "" if "--bfile" in line else "--bfile data"
    assert cause in refused(f"eigenstrat {data} {line} --out out")


@pytest.mark.parametrize(
    ("suffix", "kept", "cause"),
    [("bed", slice(-1), "truncated"), ("bim", slice(-1), "99 variants"), ("fam", slice(-4), "56 samples")],
)
def test_files_of_a_fileset_that_disagree(refused, suffix, kept, cause):
    path = Path(f"data.{suffix}")
    content = path.read_bytes()
    path.write_bytes(content[kept] if suffix == "bed" else b"".join(content.splitlines(True)[kept]))
    assert cause in refused("pca --bfile data --out out")


@pytest.mark.parametrize(
    ("line", "cause"),
    [("monomorphic", "100 for being monomorphic"), ("uncalled", "too few calls")],
)
def test_genotypes_that_leave_nothing_to_fit(refused, preset, line, cause):
    assert cause in refused(f"pca --bfile {line} --preset {preset} --out out", late=True)


def test_more_axes_than_samples(refused):
    assert "span at most 59 axes" in refused("pca --bfile data --k 60 --out out")


def test_a_missing_or_misspelt_command(refused):
    assert "Start with a command: demo, pca" in refused("")
    assert "Start with a command: demo, pca" in refused("--bfile data --out out")
    assert "Did you mean eigenstrat?" in refused("eigenstart --bfile data --out out")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_in_each_help_is_a_valid_command(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    example = capsys.readouterr().out.split("example: hail-strat ")[1].splitlines()[0]
    name, given = cli.parser.parse(example.split())
    assert (name, "out" in given) == (command, True)

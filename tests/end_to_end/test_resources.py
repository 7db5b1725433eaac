"""Threads and memory never change an answer, at the sizes where a method has a choice to make."""

from pathlib import Path

import pytest

import hail_strat
from end_to_end.studies import needed_mb, read


@pytest.mark.parametrize(
    ("line", "study", "suffixes"),
    [
        ("laplacian", {"samples": 2500, "variants": 2000}, ["eigenvec", "eigenval"]),
        ("pca", {"samples": 1500, "variants": 5000, "missing_rate": 0.01}, ["eigenvec", "eigenval"]),
        (
            "eigenstrat --keep third --k 3",
            {"samples": 6000, "variants": 8000, "ld_block": 8, "missing_rate": 0.01},
            ["eigenvec", "assoc"],
        ),
    ],
    ids=["laplacian", "pca", "eigenstrat"],
)
def test_resources_change_no_byte(run, refused, line, study, suffixes):
    truth = read(hail_strat.simulate("populations", out="data", fst=0.03, **study).truth)
    truth[["FID", "IID"]][::3].to_csv("third", sep="\t", index=False)
    line = f"{line} --bfile data --no-report --out out"
    least = needed_mb(refused(f"{line} --memory 1"))
    results = []
    for resources in ("--threads 2", "--threads 1", f"--memory {least}"):
        run(f"{line} {resources}")
        results.append([Path(f"out.{suffix}").read_bytes() for suffix in suffixes])
    assert [each == results[0] for each in results[1:]] == [True, True]

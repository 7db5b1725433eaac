"""A long cohort goes through temporary files, a chunk at a time. No file may show that."""

from pathlib import Path

import numpy as np
import pytest

from end_to_end.studies import contents, diseases, draw, heights, read, write_columns, write_fileset
from hail_strat.data import statistics
from hail_strat.pipeline import matching, planning
from plink_adapter import variant_table

N, N_VARIANTS = 150, 900
TEST = "eigenstrat --pheno traits --extract some --k 3"


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder, run):
    dosages, is_male = draw(N, N_VARIANTS, missing=0.02), np.arange(N) % 3 == 0
    chromosomes = np.resize(np.repeat(["1", "X", "2", "1", "Y", "3"], [40, 7, 45, 1, 5, 30]), N_VARIANTS)
    haploid = np.ix_(np.isin(chromosomes, ["X", "Y"]), is_male)
    dosages[haploid] = 2 * (dosages[haploid] > 1)
    write_fileset("data", dosages, chromosomes=chromosomes, sex=2 - is_male)
    height = heights(N) + 6 * np.nan_to_num(dosages[700])
    write_columns("traits", HEIGHT=np.where(np.arange(N) % 11, height, np.nan), ILL=diseases(N))
    write_columns("labels", GROUP=np.array(["east", "west"])[np.arange(N) % 2])
    # Whole chunks go, and parts of others.
    Path("some").write_text("".join(f"v{n}\n" for n in range(N_VARIANTS) if n % 9 and not 200 < n < 330))
    Path("regions").write_text("2 2000000 4000000\n")
    run("pca --bfile data --labels labels --k 3 --chr 1,3 --out reference --no-report")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"{TEST} --no-mixed --fit-exclude-regions regions --condition v500", "out.ILL.assoc"),
        (f"{TEST} --mixed", "out.ILL.assoc"),
        ("project --model reference.model --extract some", "out.groups"),
        ("aims --size 15 --labels labels --splits 1 --candidates some", "out.aims"),
    ],
    ids=["plain", "mixed", "project", "aims"],
)
def test_tiny_chunks_give_the_same_files(run, monkeypatch, line, expected):
    run(line := f"{line} --bfile data --out out")
    whole = contents(Path().glob("out.*"))
    assert {expected, "out.html"} <= whole.keys()
    if expected.endswith(".assoc"):
        assert set(read(expected).dropna()["CHR"]) == {"1", "2", "3", "X", "Y"}

    for module in (variant_table, matching, planning):
        monkeypatch.setattr(module, "MAX_HELD_VARIANTS", 100)
    monkeypatch.setattr(variant_table, "MAX_CHUNK_VARIANTS", 53)
    monkeypatch.setattr(statistics, "MAX_HELD_BYTES", 0)
    monkeypatch.setattr(statistics, "CHUNK_VARIANTS", 31)
    run(line)
    chunked = contents(Path().glob("out.*"))
    assert chunked.keys() == whole.keys()
    assert [name for name in whole if chunked[name] != whole[name]] == []

"""--pfilter, --gzip, P.leads and --ssf, with the real programs that read them."""

import gzip
import hashlib
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import peers
from end_to_end.studies import diseases, draw, heights, read, summary, write_columns, write_fileset
from plink_adapter import sorting, variant_table

N, PER_CHROMOSOME, CAUSAL = 2500, 20, 50
NAMES = [*sorted(f"chr{number}" for number in range(1, 23)), "X", "Y", "XY", "MT", "0", "GL000192.1"]
TEST = "eigenstrat --bfile data --pheno traits --k 1 --no-mixed --no-kinship --no-report --out out"
HEIGHT = f"{TEST} --pheno-name HEIGHT"
#: Rows that the standard cannot hold, and one that is not tested.
ODD_ALLELES, UNPLACED, CONSTANT = {5: ("0", "G"), 6: ("I", "D"), 7: ("<DEL>", "A")}, 8, 9
LOCUSZOOM = """
import json
from zorp.sniffers import guess_gwas_generic
rows = guess_gwas_generic("out.ssf.tsv.gz", parser_options={"ref_col": 4, "alt_col": 3, "allele_freq_col": 7})
print(json.dumps([row.to_dict() for row in rows]))
"""


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder, monkeypatch):
    monkeypatch.setattr(variant_table, "MAX_CHUNK_VARIANTS", 200)
    monkeypatch.setattr(sorting, "ROWS_PER_BUCKET", 128)
    names, sex = np.repeat(NAMES, PER_CHROMOSOME), 1 + np.arange(N) // 2 % 2
    dosages = draw(N, len(names), missing=0.01)
    for haploid in (np.ix_(np.isin(names, ["X", "Y"]), sex == 1), names == "MT"):
        dosages[haploid] = 2 * (dosages[haploid] > 1)
    dosages[CONSTANT], dosages[CAUSAL] = 0, np.nan_to_num(dosages[CAUSAL])
    dosages[CAUSAL + 1] = np.where(np.arange(N) % 10, dosages[CAUSAL], 0)
    write_fileset("data", dosages, chromosomes=names, sex=sex)
    bim = pd.read_csv("data.bim", sep="\t", header=None)
    bim[1] = [f"rs{row}" if row % 10 != 3 else f"1:{row}:A:G" for row in bim.index]
    # The pseudoautosomal variants fall among those of X.
    bim[3] = 1 + 50_000 * (bim.index % PER_CHROMOSOME) + (names == "XY")
    for row, alleles in (ODD_ALLELES | {10: ("ATTG", "A"), 11: ("a", "g")}).items():
        bim.loc[row, [4, 5]] = alleles
    bim.loc[UNPLACED, 3] = 0
    bim.to_csv("data.bim", sep="\t", header=False, index=False)
    write_columns("traits", HEIGHT=heights(N) + 60 * dosages[CAUSAL], **{'ill:"é"': diseases(N)})


def lines(path):
    return (gzip.open if path.endswith(".gz") else open)(path, "rt").read().splitlines()


def test_pfilter_keeps_the_rows_up_to_its_p(run):
    run(HEIGHT)
    header, *rows = lines("out.assoc")
    p = {row: Decimal(row.split("\t")[11]) for row in rows if row.split("\t")[11] != "NA"}
    ranked, leads = sorted(p.values()), lines("out.leads")
    assert 0 < ranked[0] < Decimal("1e-400")
    for limit in (Decimal("1e-320"), ranked[20], ranked[21], 1):
        run(f"{HEIGHT} --pfilter {limit}")
        assert lines("out.assoc") == [header, *(row for row in p if p[row] <= limit)]
        assert lines("out.leads") == leads


def test_a_filter_that_nothing_passes_leaves_the_header(run, refused):
    run(f"{TEST} --pfilter 1e-30 --gzip --ssf")
    assert [line[:8] for line in lines("out.ill__é_.assoc.gz")] == ["CHR\tSNP\t"]
    assert len(lines("out.ill__é_.leads")) == 1 and len(lines("out.ill__é_.ssf.tsv.gz")) > 500
    assert "--pfilter" in refused(f"{TEST} --pfilter 1e-400")


def test_gzip_replaces_the_plain_file_and_is_read_by_plink_and_tabix(run):
    bim = pd.read_csv("data.bim", sep="\t", header=None)
    bim.assign(**{"position": 1 + bim.index})[[0, 1, 2, "position", 4, 5]].to_csv(
        "data.bim", sep="\t", header=False, index=False
    )
    run(HEIGHT)
    plain = lines("out.assoc")
    run(f"{HEIGHT} --gzip")
    assert lines("out.assoc.gz") == plain and not Path("out.assoc").exists()
    peers.run("tabix", *["-S", "1", "-s", "1", "-b", "3", "-e", "3", "out.assoc.gz"])
    assert peers.run("tabix", "out.assoc.gz", "MT").splitlines() == [row for row in plain if row[:2] == "MT"]
    peers.run("plink2", "--adjust-file", "out.assoc.gz", "test=ADD", "--allow-extra-chr")
    assert read("plink2.adjusted")["ID"][0] == f"rs{CAUSAL}"
    peers.run("plink1.9", *["--meta-analysis", "out.assoc.gz", "out.assoc.gz", "+", "qt", "no-map"])
    assert len(read("plink.meta")) > 500
    run(HEIGHT)
    assert lines("out.assoc") == plain and not Path("out.assoc.gz").exists()


def test_counts_of_hard_calls_are_whole_numbers(run):
    run(HEIGHT)
    header, *rows = (line.split("\t") for line in lines("out.assoc"))
    assert all(row[header.index("MAC")].isdigit() for row in rows)


def test_the_leads_are_rows_of_the_tests():
    result = hail_strat.eigenstrat("data", "traits", k=1, mixed=False, kinship=False, clump_p1=1e-8)
    result.write("out", report=False)
    (header, lead), tests = lines("out.HEIGHT.leads"), lines("out.HEIGHT.assoc")
    assert header == f"{tests[0]}\tLOCUS_START\tLOCUS_END\tN_HITS"
    assert lead == f"{tests[1 + CAUSAL]}\t500001\t550001\t2"


@pytest.mark.parametrize(("name", "stem"), [("HEIGHT", "out.HEIGHT"), ('ill:"é"', "out.ill__é_")])
def test_ssf_is_valid_and_holds_the_tests(run, name, stem):
    printed, path = run(f"{TEST} --ssf --genome-build GRCh38"), f"{stem}.ssf.tsv.gz"
    assert (
        "40 for a chromosome other" in printed
        and "1 for having no" in printed
        and "3 for an allele" in printed
    )
    assert "Data table is valid" in peers.run("gwas-ssf", "validate", "--min-rows", 500, path)
    ssf, tests = (read(each, converters={"P": str, "p_value": str}) for each in (path, f"{stem}.assoc"))
    tests = tests.drop([*ODD_ALLELES, UNPLACED, CONSTANT]).query("CHR not in ['0', 'GL000192.1']")
    numbers = tests["CHR"].str.removeprefix("chr").replace({"X": "23", "XY": "23", "Y": "24", "MT": "25"})
    tests = tests.assign(CHR=numbers.astype(int), A1=tests["A1"].str.upper(), A2=tests["A2"].str.upper())
    tests = tests.sort_values(["CHR", "BP"])
    columns = ["CHR", "BP", "A1", "A2", "BETA", "SE", "A1_FREQ"]
    assert ssf.iloc[:, :7].to_numpy().tolist() == tests[columns].to_numpy().tolist()
    assert list(map(Decimal, ssf["p_value"])) == list(map(Decimal, tests["P"]))
    assert_array_equal(ssf["n"], tests["NMISS"])
    assert_array_equal(ssf["rsid"].fillna(""), tests["SNP"].where(tests["SNP"].str.startswith("rs"), ""))
    assert_allclose(ssf["z_score"] * abs(ssf["z_score"]), tests["CHISQ"] * np.sign(tests["BETA"]), rtol=1e-5)

    metadata = yaml.safe_load(Path(f"{path}-meta.yaml").read_text())
    assert (metadata["data_file_name"], metadata["trait_description"]) == (path, [name])
    assert metadata["data_file_md5sum"] == hashlib.md5(Path(path).read_bytes()).hexdigest()
    assert metadata["samples"][0].get("case_count") == summary()["phenotypes"][name].get("n_cases")
    assert "GRCh38" in peers.run("gwas-ssf", "read", path, "-m", "genome_assembly")


def test_locuszoom_parses_ssf(run):
    assert "genome build is not known" in run(f"{HEIGHT} --ssf")
    theirs = pd.DataFrame(
        json.loads(peers.run(Path(peers.require("gwas-ssf")).with_name("python"), "-c", LOCUSZOOM))
    )
    ours = read("out.ssf.tsv.gz", converters={"p_value": Decimal})
    assert_allclose(theirs["neg_log_pvalue"], [-float(p.log10()) for p in ours["p_value"]], atol=1e-9)
    assert_array_equal(theirs[["pos", "alt", "ref"]], ours.iloc[:, 1:4])
    assert_allclose(theirs[["beta", "stderr_beta", "alt_allele_freq"]], ours.iloc[:, 4:7])


def test_ssf_is_refused_before_the_work_if_it_would_be_empty(refused):
    assert "--ssf can hold none" in refused(f"{HEIGHT} --ssf --chr 0")
    assert "without --ssf" in refused(f"{HEIGHT} --genome-build GRCh37")

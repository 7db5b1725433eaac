"""A run on VCF or BCF files gives the result of the same data in PLINK's files."""

import json
import os
import pickle
import uuid
from pathlib import Path

import fsspec
import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import hail_strat
import peers
from hail_strat import InputError, cli
from vcf_files import converted, random_records, write

QUICK = {"k": 2, "no_report": True}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The same calls as a fileset, a VCF, and a BCF a chromosome; and imputed data as a .pgen and a VCF."""
    folder = tmp_path_factory.mktemp("vcf")
    hail_strat.simulate("populations", out=folder / "s", samples=150, variants=1100, missing_rate=0.01)
    for line in (
        "--bfile s --export vcf bgz id-paste=iid --out s",
        "--vcf s.vcf.gz --make-bed --out bed",
        "--bfile s --chr 1-3 --export bcf id-paste=iid --out first",
        "--bfile s --chr 4-22 --export bcf id-paste=iid --out rest",
        "--dummy 150 900 0.02 acgt dosage-freq=0.4 --seed 1 --export vcf vcf-dosage=DS-force --out d",
        "--vcf d.vcf dosage=DS --make-pgen --out pgen",
    ):
        peers.run("plink2", *line.split(), cwd=folder)
    return folder


@pytest.fixture
def trait(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return np.random.default_rng(0).normal(size=150)


def test_flags_paths_keywords_and_urls_give_the_result_of_a_bed(trait, tmp_path):
    expected = hail_strat.eigenstrat(bfile="bed", phenotype=trait, **QUICK)
    url = f"memory://{uuid.uuid4().hex}/s.vcf.gz"
    with fsspec.open(url, "wb") as file:
        file.write(Path("s.vcf.gz").read_bytes())
    for given in (
        {"data": "s.vcf.gz"},
        {"vcf": url},
        {"data": ["first.bcf", Path("rest.bcf")], "threads": 1},
    ):
        assert hail_strat.eigenstrat(**given, phenotype=trait, **QUICK).assoc.equals(expected.assoc)
    for name, data in (("a", "--bfile bed"), ("b", "--vcf first.bcf --vcf rest.bcf")):
        assert cli.main(f"pca {data} --k 2 --no-report --out {tmp_path / name}".split()) == 0
    assert (tmp_path / "a.eigenvec").read_text() == (tmp_path / "b.eigenvec").read_text()


def test_a_fit_is_reused_under_joined_ids(trait, tmp_path):
    peers.run("plink2", "--vcf", "s.vcf.gz", "--const-fid", "F", "--make-bed", "--out", tmp_path / "f")
    peers.run("plink2", "--bfile", "f", "--export", "vcf", "--out", "f", cwd=tmp_path)
    ids = [line.split()[:2] for line in (tmp_path / "f.fam").read_text().splitlines()]
    (tmp_path / "y").write_text("".join(f"{f} {i} {y}\n" for (f, i), y in zip(ids, trait, strict=True)))
    hail_strat.pca(tmp_path / "f", out=tmp_path / "a", outlier_sd=2, **QUICK)
    ours, theirs = (
        hail_strat.eigenstrat(tmp_path / data, tmp_path / "y", eigenvec=tmp_path / "a.eigenvec")
        for data in ("f.vcf", "f")
    )
    assert ours.assoc.equals(theirs.assoc) and ours.assoc["NMISS"].max() < len(ids)


def test_dosages_give_the_result_of_a_pgen(trait):
    ours, theirs = (hail_strat.eigenstrat(data, trait, **QUICK) for data in ("d.vcf", "pgen"))
    assert ours.assoc.equals(theirs.assoc)


@pytest.mark.parametrize("filters", [{"chr": "2-9,chr12"}, {"extract": "ids.txt", "chr": "1-20"}])
def test_filters_need_one_reading(trait, filters, caplog):
    ids = [line.split()[1] for line in Path("bed.bim").read_text().splitlines()]
    Path("ids.txt").write_text("SNP,P\n" + "".join(f"{each},0.5\n" for each in ids[::2]))
    with caplog.at_level("INFO", "hail_strat"):
        ours, theirs = (
            hail_strat.eigenstrat(data, trait, condition=ids[-1], **filters, **QUICK)
            for data in ("s.vcf.gz", "bed")
        )
    assert ours.assoc.equals(theirs.assoc)
    assert "Reading s.vcf.gz" in caplog.text and "genotypes again" not in caplog.text


def test_a_result_holds_no_temporary_file_and_reads_the_vcf_again(trait, tmp_path):
    (path := tmp_path / "s.vcf.gz").write_bytes(Path("s.vcf.gz").read_bytes())
    expected = next(hail_strat.pca("bed", **QUICK).residualize())
    process = psutil.Process()
    n_open = process.num_fds()
    result = hail_strat.pca(path, **QUICK)
    assert process.num_fds() <= n_open
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert_array_equal(next(each.residualize()).genotypes, expected.genotypes)
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match="has changed"):
        next(result.residualize())


@pytest.mark.parametrize("tested", [{"vcf": "first.bcf"}, {"vcf": "s.vcf.gz", "chr": "1-3"}])
def test_a_fit_is_reused_for_some_chromosomes(trait, tmp_path, tested):
    results = []
    for name, fitted, data in (("a", "bed", {"bfile": "bed", "chr": "1-3"}), ("b", "s.vcf.gz", tested)):
        hail_strat.pca(fitted, out=tmp_path / name, **QUICK)
        eigenvec = tmp_path / f"{name}.eigenvec"
        results.append(hail_strat.eigenstrat(**data, phenotype=trait, eigenvec=eigenvec, mixed=True))
    assert results[0].assoc.equals(results[1].assoc)


def test_a_fit_remembers_the_field_that_it_read(trait, tmp_path):
    lines = Path("d.vcf").read_text().splitlines(keepends=True)
    (whole := tmp_path / "whole.txt").write_text(
        "".join([*lines[:-300], *("2" + x[1:] for x in lines[-300:])])
    )
    (tmp_path / "part.vcf").write_text("".join(lines[:-300]))
    hail_strat.pca(vcf=whole, call_field="GT", max_missing=1, min_call_rate=0, out=tmp_path / "a", **QUICK)
    result = hail_strat.eigenstrat(tmp_path / "part.vcf", trait, eigenvec=tmp_path / "a.eigenvec", mixed=True)
    assert result.assoc["P"].notna().sum() > 500


def test_failed_filters_are_counted_or_kept(tmp_path):
    records = [*random_records(1, 200, 40, ["GT"])]
    records[:30] = [record.replace("PASS", "q10") for record in records[:30]]
    path = converted(write(tmp_path / "a.vcf", records), "b")
    for flag, n_tested in (("", 170), ("--keep-filtered", 200)):
        (tmp_path / "y").write_text("IID y\n" + "".join(f"s{i} {i % 7}\n" for i in range(40)))
        line = f"eigenstrat --vcf {path} {flag} --pheno {tmp_path}/y --k 1 --no-report --out {tmp_path}/o"
        assert cli.main(line.split()) == 0
        assert len((tmp_path / "o.assoc").read_text().splitlines()) == 1 + n_tested
        summary = json.dumps(json.loads((tmp_path / "o.summary.json").read_text()))
        assert ('"a FILTER other than PASS": 30' in summary) == (not flag)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "No genotypes were given"),
        ({"data": "bed", "vcf": "s.vcf.gz"}, "data and vcf both name genotypes"),
        ({"vcf": "s.vcf.gz", "sample": "x.sample"}, "--sample names the samples of a BGEN"),
        ({"data": "bed", "keep_filtered": True}, "FILTER column of a VCF"),
        ({"data": "bed", "dosage_field": "DS"}, "FORMAT field of a VCF"),
        ({"vcf": "s.vcf.gz", "spark": "local[1]"}, "Spark's workers cannot share it"),
    ],
)
def test_options_that_do_not_fit_the_data(trait, given, message):
    with pytest.raises(InputError, match=message):
        hail_strat.pca(**given)


def test_a_plink_prefix_may_end_like_a_vcf(tmp_path):
    hail_strat.simulate("populations", out=tmp_path / "x.vcf", samples=30, variants=200)
    assert len(hail_strat.pca(tmp_path / "x.vcf", **QUICK).samples) == 30

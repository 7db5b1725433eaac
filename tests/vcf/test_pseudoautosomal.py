"""Males are diploid in the pseudoautosomal regions, which a VCF lists under X."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hail_strat
import peers
from hail_strat.data.genome import Genome
from plink_adapter.chromosomes import Chromosome
from vcf_files import converted, read, write

N_SAMPLES = 120
#: The last place of each build's first region and the first of its second, and their neighbours outside.
EDGES = [2_394_410, 2_699_520, 2_781_479], [153_925_835, 154_931_044, 155_701_383]
POSITIONS = sorted([*EDGES[0], *(edge + 1 for edge in EDGES[0]), *EDGES[1], *(edge - 1 for edge in EDGES[1])])


def with_length(path, length):
    path.write_text(path.read_text().replace("<ID=X>", f"<ID=X,assembly=any,length={length}>"))
    return path


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """Males differ in the phenotype, so that it matters whether sex is a covariate."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    places = [*(("1", 1 + 90_000 * n) for n in range(300)), *(("X", place) for place in POSITIONS[:-2])]
    calls = rng.choice(["0/0", "0/1", "1/1"], (len(places), N_SAMPLES), p=[0.49, 0.42, 0.09])
    records = [
        f"{c} {p} v{c}_{p} A C . . . GT {' '.join(row)}" for (c, p), row in zip(places, calls, strict=True)
    ]
    write(Path("a.vcf"), records)
    rows = (f"s{i}\t{1 + i % 2}\t{i % 2 + rng.normal():.3f}\n" for i in range(N_SAMPLES))
    Path("a.psam").write_text("#IID\tSEX\ty\n" + "".join(rows))
    options = {"pheno": "a.psam", "pheno_name": "y", "sex": "a.psam", "k": 1, "no_report": True}
    return lambda data, **more: hail_strat.eigenstrat(data, **options, **more).assoc


def test_the_result_is_that_of_plink2s_split(cohort, caplog):
    peers.run(
        "plink2", "--vcf", "a.vcf", "--psam", "a.psam", "--split-par", "b37", "--make-pgen", "--out", "s"
    )
    expected = cohort("s").replace({"CHR": {"PAR1": "XY", "PAR2": "XY"}})
    is_inside = expected["CHR"] == "XY"
    assert is_inside.sum() == 4
    expected = expected.replace({"CHR": {"XY": "X"}})

    assert cohort("a.vcf", genome_build="grch37.p13").equals(expected)
    assert "pseudoautosomal" not in caplog.text
    unsplit = cohort("a.vcf")
    assert "7 variants on X may be pseudoautosomal" in caplog.text
    assert ((unsplit["P"] != expected["P"]) == is_inside).all()

    caplog.clear()
    path = with_length(Path("a.vcf"), 155_270_560)
    for data in (path, converted(path, "b")):
        assert cohort(data).equals(expected)
    with caplog.at_level("INFO", "hail_strat"):
        assert cohort(path, chr="1,X").equals(expected)
    assert "pseudoautosomal" not in caplog.text and "genotypes again" not in caplog.text


def test_the_regions_keep_their_place_on_x(cohort):
    path = with_length(Path("a.vcf"), 155_270_560)
    cohort(path, out="near", clump_p1=1, clump_r2=0, clump_kb=0.01)
    leads = pl.read_csv("near.leads", separator="\t", infer_schema=False).filter(CHR="X")
    assert ("2699520", "2699521") in leads.select("LOCUS_START", "LOCUS_END").rows()


@pytest.mark.parametrize(("length", "build"), [(154_259_566, 0), (155_270_560, 1), (156_040_895, 2)])
def test_the_length_of_x_tells_the_build(tmp_path, length, build):
    positions = [place for place in POSITIONS if place < length - 20_000]
    records = [f"{name} {place} . A C . . . DS 0.5" for name in ("1", "X") for place in positions]
    fileset = read(with_length(write(tmp_path / "a.vcf", records), length))
    is_haploid = [False] * len(positions) + [EDGES[0][build] < place < EDGES[1][build] for place in positions]
    genome = Genome(fileset.variants, 22, "", True, fileset.pseudoautosomal)
    assert genome.variants.chromosome_names.to_list() == ["1", "X"]
    assert genome.on(Chromosome.X).tolist() == is_haploid
    assert genome.on(Chromosome.AUTOSOME, Chromosome.PAR).tolist() == [not each for each in is_haploid]
    # A dosage runs to 2 there, whatever the sample's sex.
    (is_left_out,) = fileset.left_out.values()
    assert is_left_out.tolist() == is_haploid

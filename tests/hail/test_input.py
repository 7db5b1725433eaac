"""A MatrixTable gives what the same data gives as a fileset."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyspark
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import hail_strat
from cluster_parts import HOST, free_port
from hail_sessions import assert_same_result, collected, temporary_files
from hail_strat import InputError, cli
from hail_strat.data.keywords import settings_of
from hail_strat.inputs.hail import export
from hail_strat.pipeline.opening import open_study
from plink_adapter.chromosomes import Chromosome
from variant_tables import frame_of

PAPER = {"preset": "paper", "outlier_rounds": 0, "k": 3}
TEXT_FILES = ("eigenvec", "eigenval", "covar", "samples", "remove", "assoc", "kin0")


def read_cohort(data, **options):
    with open_study(data, settings_of("eigenstrat", options)) as (study, _):
        return study.cohort, study.genotypes.collect().dosages()


def assert_same_files(prefix, expected):
    for suffix in TEXT_FILES:
        assert Path(f"{prefix}.{suffix}").read_text() == Path(f"{expected}.{suffix}").read_text(), suffix


@pytest.fixture(scope="module")
def from_fileset(study):
    hail_strat.eigenstrat(study.prefix, out=f"{study.prefix}.out", no_report=True)
    return f"{study.prefix}.out"


def test_one_call_writes_the_files_of_the_fileset(hl, mt, from_fileset, tmp_path, monkeypatch):
    # Every partition becomes a part, and some are empty.
    monkeypatch.setattr(export, "MIN_PART_BYTES", 1)
    before, conf = temporary_files(hl), hl.spark_context().getConf().getAll()
    result = hail_strat.eigenstrat(mt.union_rows(mt.filter_rows(mt.locus.position < 0)))
    assert temporary_files(hl) == before
    assert hl.spark_context().getConf().getAll() == conf
    result.write(tmp_path / "out")
    assert result.fit.roles.counts()["related"] > 0
    assert_same_files(tmp_path / "out", from_fileset)


def dummy_service_account():
    """The one kind of Google credentials that older Hails read."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    names = dict.fromkeys(["client_id", "client_email", "private_key_id", "project_id"], "dummy")
    token_uri = f"http://{HOST}:{free_port()}"
    return {"type": "service_account", "private_key": key.decode(), "token_uri": token_uri, **names}


def test_command_line_in_a_session_of_its_own_on_the_local_backend(
    mt, study, from_fileset, tmp_path, tmp_path_factory
):
    command = [sys.executable, "-m", "hail_strat", "eigenstrat", "--mt", f"{study.prefix}.mt", "--out", "out"]
    # This backend does not start without Google credentials, though it uses none for local files.
    dummy = tmp_path_factory.mktemp("google") / "dummy.json"
    dummy.write_text(json.dumps(dummy_service_account()))
    environment = os.environ | {
        "HAIL_QUERY_BACKEND": "local",
        "HAIL_CLOUD": "gcp",
        "GOOGLE_APPLICATION_CREDENTIALS": str(dummy),
        "GOOGLE_CLOUD_PROJECT": "dummy",
        "NO_GCE_CHECK": "true",
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
    }
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert_same_files(tmp_path / "out", from_fileset)
    assert all(path.name.startswith("out.") for path in tmp_path.iterdir())


def test_command_line_names_a_path_that_is_no_matrix_table(hl, tmp_path, capsys):
    assert cli.main(["pca", "--mt", str(tmp_path / "absent.mt"), "--out", str(tmp_path / "out")]) == 2
    assert re.fullmatch(r"hail-strat: error: Hail cannot read \S+absent.mt: .*\n", capsys.readouterr().err)


def test_pipeline_is_evaluated_once(hl, mt):
    first_row = mt.rsid == "snp1"
    mt = mt.filter_rows(hl.if_else(first_row, hl._console_log("row evaluated", True), True))
    first_column = mt.s == "sample1"
    mt = mt.annotate_cols(
        y=hl.if_else(first_column, hl._console_log("column evaluated", 0.5), mt.pheno.height)
    )
    result = hail_strat.eigenstrat(mt, mt.y, **PAPER)
    assert (result.assoc.count(), result.samples.count()) == (6000, 203)
    log = (Path(hl.tmp_dir()).parent / "hail.log").read_text()
    assert [len(re.findall(rf"INFO.*: {axis} evaluated$", log, re.M)) for axis in ("row", "column")] == [1, 1]


def test_expressions_names_and_frames_are_the_same_columns(hl, mt, study):
    columns = collected(mt.cols().flatten()).rename(columns=lambda name: name.removeprefix("pheno."))
    frame = columns.rename(columns={"s": "IID"})
    expected, _ = read_cohort(
        study.prefix, pheno=frame[["IID", "height"]], covar=frame[["IID", "age", "batch"]]
    )
    for options in (
        {"pheno": mt.pheno.height, "covar": [1.0, mt.pheno.age, "batch"], "labels": mt.batch},
        {"pheno_name": "pheno.height", "covar": frame[["IID", "age", "batch"]], "label_name": "batch"},
    ):
        cohort, _ = read_cohort(mt, **options)
        (phenotype,) = cohort.phenotypes
        assert (phenotype.name, cohort.covariates.names) == ("height", ["age", "batch_b", "batch_c"])
        np.testing.assert_allclose(phenotype.values, expected.phenotypes[0].values)
        np.testing.assert_array_equal(cohort.covariates.values, expected.covariates.values)
        assert cohort.labels.to_list() == frame.set_index("IID").batch[cohort.samples["IID"]].tolist()


@pytest.mark.parametrize("name", ["GRCh37", "GRCh38", "GRCm38"])
def test_a_vcf_has_the_pseudoautosomal_regions_of_its_matrix_table(hl, tmp_path, name):
    genome = hl.get_reference(name)
    (x,) = genome.x_contigs
    edges = [end.position for par in genome.par if par.start.contig == x for end in (par.start, par.end)]
    positions = sorted(edge - step for edge in edges for step in (0, 1))
    mt = hl.utils.range_matrix_table(len(positions), 4, n_partitions=1)
    mt = mt.key_rows_by(locus=hl.locus(x, hl.literal(positions)[mt.row_idx], genome), alleles=["A", "C"])
    mt = mt.key_cols_by(s=hl.str(mt.col_idx)).annotate_entries(GT=hl.call(0, 1))
    hl.export_vcf(mt, path := str(tmp_path / "x.vcf"))
    for data, inside in ((path, x), (mt, "XY")):
        genome = read_cohort(data, chr="X")[0].genome
        assert genome.variants.frame()["CHR"].to_list() == [x, inside, inside, x] * (len(edges) // 2)
        assert genome.on(Chromosome.PAR).tolist() == [False, True, True, False] * (len(edges) // 2)


def test_awkward_matrix_table(hl, caplog):
    """Its own genome, a compound key, unsorted rows, and calls of every kind under another name."""
    lengths = dict.fromkeys(["1", "25", "sex"], 100)
    genome = hl.ReferenceGenome("fish", list(lengths), lengths, x_contigs="sex", par=[("sex", 1, 10)])
    calls = ["0/0", "0/1", "1/1", "1|0", "0", "1", None, "1/1", "-", "0/2", "2|1"]
    places = [("sex", 50), ("sex", 5), ("25", 1), ("1", 2), ("1", 1)]
    mt = hl.utils.range_matrix_table(len(places), len(calls), n_partitions=2)
    mt = mt.annotate_entries(LGT=hl.parse_call(hl.literal(calls)[(mt.col_idx + mt.row_idx) % len(calls)]))
    mt = mt.filter_entries((mt.col_idx + mt.row_idx) % len(calls) != 7)
    place = hl.literal(places)[mt.row_idx]
    alleles = hl.literal([["A", "C"], ["A", "C"], ["AT", "A"], ["A", "C", "G"], ["A"]])[mt.row_idx]
    mt = mt.key_rows_by(locus=hl.locus(place[0], place[1], genome), alleles=alleles)
    mt = mt.key_cols_by(site=hl.if_else(mt.col_idx < 4, "north sea", "baltic"), number=mt.col_idx % 7)
    phenotypes = {"coded": hl.if_else(mt.col_idx == 0, -9, mt.col_idx + 150), "signed": 2 * mt.col_idx - 9}

    cohort, dosages = read_cohort(mt, call_field=mt.LGT, pheno=phenotypes)
    row = np.array([0, 1, 2, 1, 0, 2, np.nan, np.nan, np.nan, 1, 2])
    np.testing.assert_array_equal(dosages, [np.roll(row, -index) for index in (4, 3, 2, 1, 0)])
    assert frame_of(cohort.variants).select("CHR", "SNP", "A1", "A2", "BIALLELIC").rows() == [
        ("1", "1:1:A", ".", "A", True),
        ("1", "1:2:A:C,G", "C,G", "A", False),
        ("25", "25:1:AT:A", "A", "AT", True),
        ("XY", "sex:5:A:C", "C", "A", True),
        ("X", "sex:50:A:C", "C", "A", True),
    ]
    assert cohort.genome.autosomal().tolist() == [True, False, True, False, False]
    assert cohort.samples["IID"].to_list()[3:6] == ["north sea:3", "baltic:4", "baltic:5"]
    np.testing.assert_allclose([phenotype.values[0] for phenotype in cohort.phenotypes], [np.nan, -9])
    assert "hl.split_multi_hts" in caplog.text


def test_dosages_are_tested_and_adjusted(hl, mt):
    mt = mt.head(300)
    mt = mt.annotate_entries(DS=hl.or_else(mt.GT.n_alt_alleles(), 1) * 0.8 + hl.rand_unif(0, 0.4))
    result = hail_strat.eigenstrat(mt, "pheno.height", dosage_field="DS", **PAPER)
    mt = result.residualize(result.annotate(mt))
    theirs = hl.linear_regression_rows(
        mt.pheno.height,
        mt.DS,
        [1.0, *(mt.ancestry.scores[axis] for axis in range(3))],
        pass_through=["eigenstrat"],
    )
    mt = mt.annotate_rows(
        slope=hl.agg.sum(mt.adjusted_dosage * mt.adjusted_phenotype) / hl.agg.sum(mt.adjusted_dosage**2)
    )
    theirs = collected(theirs)
    np.testing.assert_allclose([ours.beta for ours in theirs.eigenstrat], theirs.beta, atol=1e-5)
    np.testing.assert_allclose(mt.slope.collect(), theirs.beta, atol=1e-5)


def test_spark_engine_in_a_local_session(hl, mt, study, tmp_path):
    context = hl.spark_context()
    python = context.pythonExec
    result = hail_strat.pca(mt, engine="spark", solver="exact", grm=True, **PAPER)
    assert result.engine == "spark"
    assert context.pythonExec == python
    expected = hail_strat.pca(study.prefix, solver="exact", grm=True, out=tmp_path / "fileset", **PAPER)
    assert_same_result(result, expected)

    # The GRM is computed as it is written, when the run's own genotypes are gone.
    result.write(tmp_path / "later", report=False)
    grms = [np.fromfile(tmp_path / f"{name}.grm.bin", np.float32) for name in ("later", "fileset")]
    np.testing.assert_allclose(*grms, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda hl, mt: (mt.GT, {}), "Expected a MatrixTable, not a CallExpression"),
        (lambda hl, mt: (mt.key_rows_by().drop("locus"), {}), "needs the row fields locus and alleles"),
        (lambda hl, mt: (mt.key_cols_by(), {}), "no column key"),
        (lambda hl, mt: (mt.rename({"GT": "LGT"}), {}), "no entry field 'GT' of calls.*one of LGT"),
        (lambda hl, mt: (mt, {"phenotype": "pheno.hieght"}), "Did you mean pheno.height"),
        (lambda hl, mt: (mt.head(9), {"phenotype": mt.pheno.age}), "age is an expression of another"),
        (lambda hl, mt: (mt, {"phenotype": mt.cm_position}), "differs from row to row"),
        (lambda hl, mt: (mt, {"covariates": hl.set([mt.pheno.age])}), "has the type set<int32>"),
        (lambda hl, mt: (mt, {"phenotype": np.zeros(203)}), "has no sample IDs"),
        (lambda hl, mt: (mt, {"spark": "yarn"}), "already runs Spark on local"),
        (lambda hl, mt: (mt.key_cols_by("batch"), {}), "Several columns .* have the key"),
        (lambda hl, mt: (mt.filter_cols(False), {}), "has 0 columns"),
        (lambda hl, mt: (mt.annotate_entries(DP=30), {"dosage_field": "DP"}), "dosage field holds 30"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(hl, mt, call, message):
    data, options = call(hl, mt)
    before = temporary_files(hl)
    with pytest.raises(InputError, match=message):
        hail_strat.eigenstrat(data, **options)
    assert temporary_files(hl) == before


def test_without_a_phenotype_there_are_axes_and_advice(mt):
    result = hail_strat.eigenstrat(mt.select_cols(), **PAPER)
    assert result.assoc is None
    assert isinstance(result.axes, pd.DataFrame)
    assert any("phenotype=mt." in warning for warning in result.journal.warnings)

"""Filesets that public reports say broke another tool. Each must give the right answer, report included."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import naive
from end_to_end.studies import (
    assert_axes_are_right,
    assert_tests_are_right,
    diseases,
    draw,
    fitted_variants,
    heights,
    read,
    scores,
    statuses,
    summary,
    write_columns,
    write_fileset,
)


@pytest.fixture
def study(run, preset):
    """Test height on these genotypes, check the axes, and return the heights."""

    def analysed(dosages, flags="", **fileset):
        height = heights(dosages.shape[1])
        write_fileset("data", dosages, **fileset)
        write_columns("height.tsv", fileset.get("ids"), HEIGHT=height)
        run(f"eigenstrat --bfile data --pheno height.tsv --out out --preset {preset} {flags}")
        assert Path("out.html").stat().st_size
        assert_axes_are_right(dosages)
        return height

    return analysed


@pytest.mark.parametrize(
    "names",
    [["LT635612.1", "Chr1", "Sca100"], [str(number) for number in range(1, 35)], ["0"]],
    ids=["contigs", "1-34", "chromosome 0"],
)
def test_any_chromosome_that_is_not_a_sex_chromosome_is_fitted_and_diploid(study, names):
    dosages, chromosomes = draw(101, 204), np.repeat(names, 204 // len(names))
    height = study(dosages, chromosomes=chromosomes, sex=1)
    assert set(chromosomes[fitted_variants()]) == set(names)
    assert_array_equal(read("out.assoc")["CHR"], chromosomes)
    assert_tests_are_right(dosages, height)


def test_x_alone_is_fitted_with_a_warning_and_tested_with_sex(study):
    dosages, is_male = draw(120, 200), np.arange(120) % 3 == 0
    dosages[:, is_male] = 2 * (dosages[:, is_male] > 1)
    height = study(dosages, chromosomes="X", sex=2 - is_male)
    assert any("no autosomal variant" in warning for warning in summary()["warnings"])
    assert_tests_are_right(dosages, height, [is_male])
    assert summary()["lambda_adjusted"] == pytest.approx(read("out.assoc")["CHISQ"].median() / 0.4549, 1e-3)


def test_sex_chromosomes_stay_out_of_the_fit_and_y_is_tested_in_males(study):
    dosages, is_male = draw(120, 240), np.arange(120) % 3 == 0
    dosages[220:] = 2 * (dosages[220:] > 1)
    height = study(dosages, chromosomes=np.repeat(["22", "26", "24"], [200, 20, 20]), sex=2 - is_male)
    assert fitted_variants().max() < 200
    assert_tests_are_right(dosages, height, rows=slice(220))
    assert_tests_are_right(dosages, np.where(is_male, height, np.nan), rows=slice(220, None))


def test_ids_come_back_exactly_as_read(study):
    ids = ["007", "7", "NA", "1e5", 'a"b', "</script><b>", "Zoë", *(f"{n:x>200}" for n in range(53))]
    dosages = draw(60, 150)
    height = study(dosages, ids=ids)
    assert_tests_are_right(dosages, height)
    for suffix in ("eigenvec", "covar", "samples", "covar.merged"):
        lines = Path(f"out.{suffix}").read_text().splitlines()[1:]
        assert [line.split("\t")[:2] for line in lines] == [[name, name] for name in ids]


def test_population_names_in_the_fam_column_matter_only_as_a_phenotype(study, run, refused):
    dosages = draw(60, 150)
    assert_tests_are_right(dosages, study(dosages, phenotype=["Yoruba", "-9", "French"] * 20))
    run("pca --bfile data --out axes --no-report")
    assert_axes_are_right(dosages, "axes")
    assert "population names" in refused("eigenstrat --bfile data --out again")


def test_nearly_all_calls_missing_can_be_fitted_on_request(study):
    dosages = draw(1000, 1500, missing=0.995)
    height = study(dosages, "--k 2 --min-call-rate 0")
    assert (statuses() == "fitted").sum() > 700
    assert_tests_are_right(dosages, height, rtol=0.02)


def test_a_sample_with_no_call_is_left_out(study):
    dosages = draw(80, 200)
    dosages[:, 5] = np.nan
    assert_tests_are_right(dosages, study(dosages))
    assert_array_equal(np.flatnonzero(statuses() != "fitted"), [5])
    assert np.isnan(scores()[5]).all()
    assert read("out.covar").iloc[5, 2:].isna().all()
    assert list(read("out.remove")["IID"]) == ["s5"]


def test_two_samples_that_share_no_variant_land_with_their_populations(study):
    dosages = draw(80, 3000)
    dosages[:1500, 0] = dosages[1500:, 1] = np.nan
    assert_tests_are_right(dosages, study(dosages), rows=slice(1400, 1600))
    assert_array_equal(np.sign(scores()[:2, 0]), np.sign(scores()[2:4, 0]))
    assert "related" not in statuses()


def test_fifteen_samples_with_most_variants_monomorphic(study):
    dosages = draw(15, 300)
    dosages[:105], dosages[105:210] = 0, 2
    assert_tests_are_right(dosages, study(dosages))
    assert (statuses() == "fitted").all()
    assert fitted_variants().min() >= 210
    assert set(read("out.assoc")["NOTE"][:210]) == {"constant_genotype"}


def test_four_samples_get_as_many_axes_as_they_allow(study, run, preset):
    dosages = draw(4, 200)
    assert_tests_are_right(dosages, study(dosages))
    assert scores().shape == (4, 1)
    run(f"pca --bfile data --out axes --preset {preset}")
    assert scores("axes").shape == (4, 3)
    assert_axes_are_right(dosages, "axes")


@pytest.mark.parametrize(
    "shape", [(2, 50), (3, 50), (50, 1), (50, 3), (450, 1), (450, 12), (3100, 2)], ids=str
)
@pytest.mark.parametrize("k", ["", "--k auto"])
def test_the_smallest_shapes(run, preset, shape, k):
    dosages = draw(*shape)
    write_fileset("data", dosages)
    run(f"pca --bfile data --out out --preset {preset} {k}" + " --no-report" * bool(k))
    assert_axes_are_right(dosages)


def test_a_variant_that_is_all_heterozygous_has_no_test_and_no_weight(study):
    dosages = draw(80, 200)
    dosages[7] = 1
    assert_tests_are_right(dosages, study(dosages))
    assert read("out.assoc").loc[7, ["A1_FREQ", "NOTE"]].tolist() == [0.5, "constant_genotype"]


def test_a_variant_that_is_constant_among_the_fitted_samples_is_still_tested(study):
    dosages = draw(80, 200)
    dosages[7, :60], dosages[8, :60] = 0, 1
    Path("reference").write_text("".join(f"s{n} s{n}\n" for n in range(60)))
    assert_tests_are_right(dosages, study(dosages, "--fit-samples reference"))
    assert 7 not in fitted_variants()
    assert read("out.assoc")["CHISQ"][7:9].notna().all()
    assert_array_equal(np.sign(scores()[60:, 0]), np.sign(scores()[:20, 0]))


def test_a_cohort_of_two_clones_has_one_axis(study):
    dosages = draw(2, 300)[:, np.arange(60) % 2]
    study(dosages)
    assert scores().shape == (60, 1)
    assert set(read("out.assoc")["NOTE"]) == {"constant_genotype", "genotype_explained_by_covariates"}


def test_case_control_survives_the_same_variants(run):
    dosages, disease = draw(200, 300), diseases(200)
    dosages[0], dosages[1], dosages[2], dosages[:, 0] = 1, 0, np.nan, np.nan
    write_fileset("data", dosages, phenotype=disease + 1)
    run("eigenstrat --bfile data --out out --k 2")
    ours, design = read("out.assoc"), (disease[1:], scores()[1:])
    expected = [naive.score_test(g, *design, naive.null_probabilities(*design))[1] for g in dosages[3:, 1:]]
    assert list(ours["NOTE"][:4]) == ["constant_genotype", "constant_genotype", "no_calls", "."]
    assert_allclose(ours["P"][3:], expected, rtol=2e-3)


def test_filesets_split_by_chromosome_give_the_files_of_the_whole(study, run, preset):
    dosages = draw(70, 300, missing=0.02)
    study(dosages, chromosomes=np.repeat(["1", "2"], 150))
    write_fileset("one", dosages[:150])
    write_fileset("two", dosages[150:], chromosomes="2", first_variant=150)
    run(f"eigenstrat --bfile one two --pheno height.tsv --out split --preset {preset} --no-report")
    for suffix in ("assoc", "eigenvec"):
        assert Path(f"split.{suffix}").read_text() == Path(f"out.{suffix}").read_text()

"""Each number and claim of the methods paragraph, against the files of the same run."""

import html
import re
from pathlib import Path

import numpy as np
import pytest

import families
import vcf_files
from cohorts import write_fileset
from end_to_end.studies import read, statuses, summary, write_columns
from verify_verdicts import along, draw_cohort


@pytest.fixture(scope="module")
def study():
    """Three populations, with a duplicate, a parent and child, an outlier and a sample with few calls."""
    random = np.random.default_rng(4)
    cohort = draw_cohort(random, 300, 3300, [0.05] * 3)
    height = along(cohort, 0, 1, 2) + 2 * families.quantitative(random, cohort, 0)
    dosages = cohort.dosages.astype(float)
    dosages[:, 3] = dosages[:, 0]
    dosages[:, 9] = random.binomial(1, dosages[:, 6] / 2) + random.binomial(1, dosages[:, 12] / 2)
    dosages[:, 12], dosages[:, 1] = (
        random.permuted(dosages[:, 15::3], axis=1)[:, 0],
        random.binomial(2, 0.5, 3300),
    )
    dosages[::2, 2], dosages[-3:] = np.nan, 0
    return dosages, cohort.chromosome.astype(str), height


@pytest.fixture
def paragraph(run, study):
    dosages, chromosome, height = study
    write_fileset("in", dosages, chromosome=chromosome)
    some = np.where(np.arange(300) < 230, height, np.nan)
    write_columns("in.pheno", height=some, sick=(height > 0.5).astype(int))

    def of(flags, command="eigenstrat --pheno in.pheno"):
        run(f"{command} --bfile in {flags} --out out")
        return html.unescape(re.search(r"We analysed [^<]*", Path("out.html").read_text())[0])

    return of


def test_the_numbers_are_those_of_the_files(paragraph):
    text, status, facts = paragraph(""), statuses(), summary()
    assert (
        f"from {sum(status == 'fitted')} samples and {facts['fit']['variants_fitted']:,} polymorphic" in text
    )
    assert f"found {len(read('out.kin0'))} related pairs" in text
    assert "fitted without 1 relative and 1 duplicate." in text
    assert sum(status == "related") == 2
    assert f"left out {sum(status == 'outlier')} outlier" in text
    assert f"projected {sum(status != 'fitted')} other samples" in text
    assert "The test left out the relatives" in text
    assert "the first 2 axes were significant, of the 10 computed" in text
    for name, tested in facts["phenotypes"].items():
        rows = read(f"out.{name}.assoc")
        sizes = f"For {name} we tested {rows['P'].notna().sum():,} variants on {rows['NMISS'].max()} samples"
        after = rows["CHISQ"].median() / 0.4549
        lambdas = rf"was ([\d.]+) before adjustment and ([\d.]+) \(SE {tested['lambda_standard_error']:.3f}\)"
        stated = re.search(rf"{sizes}.*?{lambdas} after: ([^.]*)", text)
        assert float(stated[1]) == pytest.approx(tested["lambda_raw"], abs=1e-3)
        assert float(stated[2]) == pytest.approx(after, abs=0.01)
        assert stated[3] == "there was no clear inflation"
    reasons = read("out.samples")["REASON"][status == "outlier"]
    assert reasons.str.fullmatch(r"round=1,axis=\d+,sd=-?[\d.]+,axis_of=earlier_round").all()


@pytest.mark.parametrize(
    ("flags", "said", "unsaid"),
    [
        ("--k 2", "all 2 computed axes were significant; later", "first 2"),
        ("--k auto", "the first 2 axes were significant, which set their number", "computed axes"),
        (
            "--keep-related",
            "included the relatives, and made no allowance.*Duplicates were tested",
            "test left",
        ),
        (
            "--mixed",
            "linear mixed model with the kinship of.*included the relatives.*heritability",
            "test left",
        ),
        ("--k 0 --no-mixed", "no axes or covariates.*intercept of.*confounding remained", "fitted|projected"),
        ("--condition v5 v900", "dosage of v5 and v900, so the test was conditional", "On X|hard calls"),
        ("--axes laplacian --k 2", "2 Laplacian eigenfunctions.*adjusting for 2 axes", "Tracy|principal"),
        (
            "--preset paper --quantile-normalize",
            "normal scores.*height and sick by the linear",
            "relat|pruned",
        ),
    ],
)
def test_each_mode_is_described(paragraph, flags, said, unsaid):
    text = paragraph(flags)
    assert re.search(said, text), text
    assert not re.search(unsaid, text)


@pytest.mark.parametrize("given", ["--model fit.model", "--eigenvec fit.eigenvec"])
def test_given_axes_are_not_said_to_be_computed(run, paragraph, given):
    run("pca --bfile in --k 3 --out fit")
    text = paragraph(given)
    assert re.search("took the scores on 3 axes.*adjusting for 3 axes", text)
    assert not re.search("computed|Tracy", text)


def test_quality_filters_are_given_with_their_limits(paragraph):
    text, facts = paragraph("--mind 0.2 --maf 0.15 --chr 1-20", "pca"), summary()
    removed = facts["variants"]["removed"]
    assert (
        "300 samples and 3,300 variants with" in text
        and f"We removed 1 sample with a missing rate over 0.2, {removed['--chr']} variants on other "
        f"chromosomes, {removed['--maf']} variants with a minor allele frequency under 0.15, which left "
        f"{len(statuses())} samples and {facts['variants']['used']:,} variants."
        in text
    )


def test_a_projection_tells_of_its_groups_and_of_the_samples_that_the_fit_had(run, paragraph):
    write_columns("in.labels", label=[f"pop{n % 3}" for n in range(300)])
    run("pca --bfile in --labels in.labels --k 3 --out fit")
    Path("few").write_text("s20 s20\ns21 s21\n")
    text = paragraph("--model fit.model --keep few", "project")
    assert "2 samples of the model's own fit kept the saved scores. Each sample was given" in text
    assert "saved scores" not in paragraph("--model fit.model --keep few --shrinkage", "project")


def test_a_panel_gives_its_accuracy(paragraph):
    write_columns("in.labels", label=[f"pop{n % 3}" for n in range(300)])
    text = paragraph("--labels in.labels --size 10 --splits 1", "aims")
    (accuracy,) = read("out.accuracy").query("METHOD == 'auto' and SIZE == 10")["ACCURACY"]
    assert f"it gave {accuracy:.1%} of the other half" in text


def test_dosages_and_x_are_told_of(run):
    calls = np.random.default_rng(1).binomial(2, 0.4, (60, 40))
    entries = np.array(["0/0:0.05", "0/1:1", "1/1:1.95"])[calls]
    records = [
        f"{'X' if j > 50 else 1} {(j + 4) * 10**6} v{j} A G . . . GT:DS {' '.join(row)}"
        for j, row in enumerate(entries)
    ]
    vcf_files.write(Path("in.vcf"), records)
    Path("in.pheno").write_text("IID y\n" + "".join(f"s{i} {i % 7}\n" for i in range(40)))
    Path("in.sex").write_text("IID SEX\n" + "".join(f"s{i} {1 + i % 2}\n" for i in range(40)))
    for flags, said in (("", "X was tested as an autosome"), ("--sex in.sex", "sex was a covariate")):
        run(f"eigenstrat --vcf in.vcf --pheno in.pheno --k 2 {flags} --out out")
        assert re.search(f"The test used dosages[^<]*{said}", Path("out.html").read_text())


def test_many_phenotypes_are_given_as_ranges(paragraph, study):
    write_columns(
        "in.pheno", **{f"y{n}": np.where(np.arange(300) < 250 + n, study[2], np.nan) for n in range(6)}
    )
    text, sizes = paragraph(""), [tested["n_samples"] for tested in summary()["phenotypes"].values()]
    assert f"on {min(sizes)} to {max(sizes)} samples" in text
    assert "for 6 phenotypes there was no clear inflation" in text

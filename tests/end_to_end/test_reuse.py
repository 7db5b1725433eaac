"""A fit that is saved and used again gives what one run gives, and knows its own samples."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
from end_to_end.studies import draw, read, sample_ids, scores, statuses, summary, write_columns, write_fileset
from hail_strat.methods.association.mixed import kinship

N_SAMPLES, N_VARIANTS, N_CHROMOSOMES = 260, 6000, 12
CHROMOSOMES = np.arange(N_VARIANTS) * N_CHROMOSOMES // N_VARIANTS + 1
OUTLIERS, SPARSE, DUPLICATE = [257, 258, 259], 256, 255
STATISTICS = ["NMISS", "BETA", "SE", "P"]
FIT = "pca --bfile all --no-report --out p"
TEST = "eigenstrat --no-report"


def make_cohort(n_children, seed=0):
    """Sample 200 + i is a child of sample i. The phenotype is in the .fam of ``all``."""
    random = np.random.default_rng(seed)
    dosages = draw(N_SAMPLES, N_VARIANTS, seed=seed, fst=0.02)
    frequency = dosages.mean(axis=1, keepdims=True) / 2
    for parent in range(n_children):
        dosages[:, 200 + parent] = random.binomial(1, np.c_[dosages[:, parent] / 2, frequency]).sum(axis=1)
    dosages[:, DUPLICATE] = dosages[:, 100]
    distant = random.beta(frequency, 1 - frequency)
    dosages[:, OUTLIERS] = random.binomial(2, distant, (N_VARIANTS, len(OUTLIERS)))
    phenotype = random.normal(size=N_SAMPLES)
    if n_children > 1:
        genetic = random.normal(size=N_VARIANTS) @ (dosages - 2 * frequency)
        phenotype += 2 * genetic / genetic.std()
    dosages[random.random(N_VARIANTS) < 0.4, SPARSE] = np.nan
    write_fileset("all", dosages, chromosomes=CHROMOSOMES, phenotype=phenotype.round(3))
    return dosages, phenotype.round(3)


def write_chromosome(number, dosages, phenotype, **options):
    rows = np.flatnonzero(number == CHROMOSOMES)
    write_fileset(
        f"chr{number}",
        dosages[rows],
        chromosomes=number,
        phenotype=phenotype,
        first_variant=rows[0],
        **options,
    )


def assert_same_tests(prefix, rtol=0.0):
    ours = read(f"{prefix}.assoc").set_index("SNP")[STATISTICS]
    expected = read("one.assoc").set_index("SNP").loc[ours.index, STATISTICS]
    assert ours["P"].notna().mean() > 0.9
    assert_allclose(ours, expected, rtol=rtol, atol=rtol)
    assert summary(prefix)["test"] == summary("one")["test"]


@pytest.fixture(params=["plain", "exact", "iterative"])
def cohort(request, run, monkeypatch):
    """With the one-step run as ``one``, and the fit as ``p``."""
    if request.param == "iterative":
        monkeypatch.setattr(kinship, "MAX_EXACT_SAMPLES", 10)
    made = make_cohort(1 if request.param == "plain" else 40)
    run(f"{TEST} --bfile all --out one")
    run(FIT)
    (tested,) = summary("one")["phenotypes"].values()
    mixed = tested["mixed_model"]
    assert request.param == ("plain" if mixed is None else "exact" if mixed["is_exact"] else "iterative")
    assert list(statuses("one")[[SPARSE, *OUTLIERS]]) == ["low_call_rate", *["outlier"] * 3]
    return made


@pytest.fixture
def families(run):
    made = make_cohort(40)
    run(f"{TEST} --bfile all --out one")
    run(FIT)
    return made


def test_two_steps_equal_one(cohort, run):
    for given in ("--eigenvec p.eigenvec", "--model p.model"):
        assert "Recognised 260 samples" in run(f"{TEST} --bfile all {given} --out two")
        assert "Counting calls" not in Path("two.log").read_text()
        for suffix in ("samples", "eigenvec", "kin0", "assoc"):
            assert Path(f"two.{suffix}").read_bytes() == Path(f"one.{suffix}").read_bytes()


def test_a_fit_that_does_not_say_how_its_files_were_read_still_finds_them(families, run):
    """As fits were stored when all genotypes were PLINK's."""
    members = dict(np.load("p.fit"))
    header = json.loads(members["header"].tobytes())
    del header["reading"], header["origin"]
    with open("p.fit", "wb") as file:
        np.savez(file, **members | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    write_chromosome(5, *families)
    run(f"{TEST} --bfile chr5 --eigenvec p.eigenvec --out five")
    assert_same_tests("five", rtol=1e-3)


def test_a_result_serves_as_its_files_do(cohort):
    fit, expected = hail_strat.pca("all"), read("one.assoc")[STATISTICS]
    for given in ({"eigenvec": fit}, {"model": fit}, {"eigenvec": fit.samples}):
        result = hail_strat.eigenstrat("all", **given)
        assert_array_equal(result.samples["STATUS"], statuses("one"))
        assert_allclose(result.fit.scores, fit.fit.scores, atol=1e-6)
        assert_allclose(result.assoc[STATISTICS], expected, rtol=1e-4, atol=1e-6)


def test_one_chromosome_at_a_time(cohort, run):
    for number in range(1, N_CHROMOSOMES + 1):
        write_chromosome(number, *cohort)
    parts = [f"chr{number}" for number in range(1, N_CHROMOSOMES + 1)]
    fit = hail_strat.pca(parts, out="parts", no_report=True)
    for given in (
        "all --chr 5 --eigenvec p.eigenvec",
        "chr5 --eigenvec parts.eigenvec",
        "chr5 --model parts.model",
    ):
        run(f"{TEST} --bfile {given} --out five")
        assert_same_tests("five", rtol=1e-3)
    hail_strat.eigenstrat("chr5", model=fit, out="five", no_report=True)
    assert_same_tests("five", rtol=1e-3)


@pytest.mark.parametrize("given", ["--eigenvec p.eigenvec", "--model p.model"])
def test_other_variants_of_other_samples_in_another_order(families, run, given):
    dosages, phenotype = families
    present = np.random.default_rng(1).permutation(np.delete(np.arange(N_SAMPLES), [150, 151]))
    ids = [f"s{number}" for number in present]
    write_columns("y.txt", ids, y=phenotype[present])
    run(f"{TEST} --bfile all --pheno y.txt --out one")
    with_stranger = np.c_[dosages[:, present], draw(1, N_VARIANTS)]
    write_chromosome(5, with_stranger, np.append(phenotype[present], 0.5), ids=[*ids, "new"])
    run(f"{TEST} --bfile chr5 {given} --out five")
    assert_same_tests("five", rtol=2e-3)
    assert read("five.samples")["REASON"].iloc[-1] == "not_in_the_fit"


def test_the_genotypes_of_the_fit_may_move_but_not_change(families, run, refused):
    dosages, phenotype = families
    write_chromosome(5, *families)
    Path("moved").mkdir()
    for path in [*Path().glob("all.*"), *Path().glob("p.*")]:
        shutil.move(path, "moved")
    line = f"{TEST} --bfile chr5 --eigenvec moved/p.eigenvec --out five"
    run(line)
    assert_same_tests("five", rtol=1e-4)

    write_fileset("moved/all", dosages[:, ::-1], chromosomes=CHROMOSOMES)
    message = refused(line)
    assert "The mixed model is needed" in message
    assert "have changed since the fit" in message
    run(f"{line} --no-mixed")

    # An input that holds the variants at other rows needs no other.
    extra = np.r_[dosages[:1], dosages]
    write_fileset("wide", extra, chromosomes=np.r_[2, CHROMOSOMES], phenotype=phenotype, first_variant=-1)
    Path("wide.bim").write_text(Path("wide.bim").read_text().replace("-49999", "7"))
    run(f"{TEST} --bfile wide --chr 5 --eigenvec moved/p.eigenvec --out five")
    assert_same_tests("five", rtol=1e-4)


@pytest.mark.parametrize("n_present", [N_SAMPLES, N_SAMPLES - 1])
def test_variants_without_calls_do_not_give_the_kinship(families, run, refused, n_present):
    dosages, phenotype = families
    blank = np.where(CHROMOSOMES[:, None] == 5, dosages, np.nan)[:, :n_present]
    write_fileset("blank", blank, chromosomes=CHROMOSOMES, phenotype=phenotype[:n_present])
    line = f"{TEST} --bfile blank --chr 5 --eigenvec p.eigenvec --out five"
    run(line)
    assert_same_tests("five", rtol=1e-3)
    result = hail_strat.eigenstrat("blank", chr="5", eigenvec=hail_strat.pca("all"))
    assert_allclose(result.assoc["P"], read("five.assoc")["P"], rtol=1e-4)
    Path("all.bed").unlink()
    assert "lacks some, or their calls" in refused(line)


def test_other_calls_under_the_same_ids_are_pointed_out(families, run):
    dosages, phenotype = families
    line, backwards = f"{TEST} --bfile other --eigenvec p.eigenvec --out two", dosages[:, ::-1]
    ids = [f"s{number}" for number in range(N_SAMPLES)]
    write_fileset("other", backwards, chromosomes=CHROMOSOMES, phenotype=phenotype[::-1], ids=ids[::-1])
    assert "other calls" not in run(line)
    write_fileset("other", backwards, chromosomes=CHROMOSOMES, phenotype=phenotype)
    assert "other calls" in run(line)


def test_exchanged_alleles_are_not_other_calls(families, run):
    dosages, phenotype = families
    is_swapped = np.arange(N_VARIANTS) % 3 == 0
    swapped = np.where(is_swapped[:, None], 2 - dosages, dosages)
    write_fileset("other", swapped, chromosomes=CHROMOSOMES, phenotype=phenotype)
    lines = zip(Path("other.bim").read_text().splitlines(True), is_swapped, strict=True)
    Path("other.bim").write_text(
        "".join(line.replace("A\tG", "G\tA") if flag else line for line, flag in lines)
    )
    Path("all.bed").unlink()
    assert "other calls" not in run(f"{TEST} --bfile other --eigenvec p.eigenvec --out two")
    assert_allclose(read("two.assoc")["P"], read("one.assoc")["P"], rtol=1e-3)


def test_edited_scores_are_read_though_the_summary_lists_their_file(families, run):
    text = Path("p.eigenvec").read_text()
    header, first, second, rest = text.split("\n", 3)
    (*ids, own), (*other_ids, other) = first.split("\t", 2), second.split("\t", 2)
    rows = [header, "\t".join([*ids, other]), "\t".join([*other_ids, own]), rest]
    Path("p.eigenvec").write_text("\n".join(rows))
    assert "these were edited" in run(f"{TEST} --bfile all --no-mixed --eigenvec p.eigenvec --out two")


def test_laplacian_axes_and_their_components(run):
    dosages = draw(80, 3000, fst=0.3)
    write_fileset("all", dosages, chromosomes=CHROMOSOMES[::2], phenotype=np.arange(80) % 7 + 0.5)
    run(f"{TEST} --bfile all --axes laplacian --k 3 --epsilon 1 --out one")
    run("laplacian --bfile all --k 3 --epsilon 1 --no-report --out p")
    run("eigenstrat --bfile all --eigenvec p.eigenvec --out two")
    assert summary("two")["covariates"] == ["COMPONENT2"]
    assert_same_tests("two")


def test_relatives_are_chosen_again_for_the_phenotype(run):
    _, phenotype = make_cohort(1)
    run(FIT)
    aside, kept = (0, 200) if statuses("p")[0] == "related" else (200, 0)
    phenotype[kept] = np.nan
    write_columns("y.txt", y=phenotype)
    run(f"{TEST} --bfile all --pheno y.txt --out one")
    run(f"{TEST} --bfile all --pheno y.txt --eigenvec p.eigenvec --out two")
    assert list(statuses("two")[[aside, kept]]) == ["projected", "related"]
    assert Path("two.remove").read_text() == Path("one.remove").read_text()


def test_a_duplicate_is_tested_where_its_other_copy_is_absent(families, run):
    aside, kept = (100, DUPLICATE) if statuses("p")[100] == "related" else (DUPLICATE, 100)
    Path("gone.txt").write_text(f"s{kept} s{kept}\n")
    run(f"{TEST} --bfile all --remove gone.txt --eigenvec p.eigenvec --out two")
    assert read("two.samples").set_index("IID").loc[f"s{aside}", "STATUS"] == "projected"
    assert_array_equal(read("two.assoc")["NMISS"], read("one.assoc")["NMISS"])


def test_screening_flags_are_honoured(families, run):
    line = f"{TEST} --bfile all --model p.model --out two"
    run(f"{line} --king-cutoff 0.0884")
    assert summary("two")["fit"]["reuse"]["keeps_screening"]
    assert "another --kinship" in run(f"{line} --no-kinship")
    assert "related" not in statuses("two")
    assert (statuses("two")[OUTLIERS] == "outlier").all()


def test_a_fit_is_used_only_with_its_own_axes(families, run):
    run("pca --bfile all --outlier-rounds 0 --no-report --out q")
    Path("p.fit").write_bytes(Path("q.fit").read_bytes())
    for given in ("--eigenvec p.eigenvec", "--model p.model"):
        assert "its outliers" in run(f"{TEST} --bfile all --no-mixed {given} --out two")
        assert "reuse" not in summary("two")["fit"]
    Path("p.fit").write_bytes(Path("q.fit").read_bytes()[:-100])
    with pytest.raises(hail_strat.InputError, match=r"p\.fit is damaged"):
        hail_strat.eigenstrat("all", eigenvec="p.eigenvec")
    Path("p.fit").unlink()
    run(f"{TEST} --bfile all --eigenvec p.eigenvec --out two")
    assert_same_tests("two", rtol=1e-3)
    assert b"s259" not in Path("p.model").read_bytes()


@pytest.mark.parametrize("every", [1, 2])
def test_fitted_samples_are_recognised_among_new_ones(run, every):
    dosages = draw(500, N_VARIANTS, fst=0.004, missing=0.01)
    write_fileset("all", dosages[:, :200], chromosomes=CHROMOSOMES)
    run(FIT)
    # Sixty come again, twenty more under new IDs, and twenty strangers have the IDs of fitted samples.
    ids = [*sample_ids(60), *(f"n{i}" for i in range(300)), *sample_ids(120)[100:]]
    again = np.c_[dosages[:, :80], dosages[:, 200:]]
    again[np.arange(N_VARIANTS) % every > 0] = np.nan
    write_fileset("new", again, chromosomes=CHROMOSOMES, ids=ids)
    run("project --bfile new --model p.model --no-report --out known")
    Path("p.fit").unlink()
    run("project --bfile new --model p.model --shrinkage --no-report --out shared")

    is_known = read("known.samples")["REASON"].to_numpy() == "recognised_from_the_fit"
    assert is_known[:60].all()
    assert is_known[60:80].all() or every > 1
    assert not is_known[80:].any()
    assert summary("known")["fit"]["reuse"]["n_under_new_id"] == is_known[60:].sum()
    assert_array_equal(scores("known")[is_known], scores("p")[np.flatnonzero(is_known)])
    assert_array_equal(scores("known")[~is_known], scores("shared")[~is_known])


def test_two_axes_recognise_renamed_samples_that_lack_calls():
    dosages = draw(400, N_VARIANTS, missing=0.02)
    write_fileset("all", dosages[:, :200], chromosomes=CHROMOSOMES)
    write_fileset("new", dosages, chromosomes=CHROMOSOMES, ids=[f"n{i}" for i in range(400)])
    placed = hail_strat.project("new", hail_strat.pca("all", k=2))
    assert_array_equal(placed.samples["REASON"] == "recognised_from_the_fit", np.arange(400) < 200)


def test_strangers_with_the_same_ids_get_no_saved_scores(run, refused):
    dosages = draw(400, N_VARIANTS, fst=0.02)
    write_fileset("all", dosages[:, :200], chromosomes=CHROMOSOMES)
    run(FIT)
    write_chromosome(5, dosages[:, 200:], np.arange(200) + 0.5)
    assert "can be used" in refused(f"{TEST} --bfile chr5 --model p.model --out five")


def test_new_samples_are_screened_and_old_outliers_stay_out(families, run):
    dosages, phenotype = families
    more = np.c_[dosages, draw(1, N_VARIANTS, fst=0.02), dosages[:, 120]]
    write_fileset("more", more, chromosomes=CHROMOSOMES, phenotype=np.r_[phenotype, 0.1, 0.2])
    run(f"{TEST} --bfile more --model p.model --out two")
    assert list(statuses("two")[-5:]) == [*["outlier"] * 3, "projected", "related"]
    assert_array_equal(scores("two")[:N_SAMPLES], scores("p"))

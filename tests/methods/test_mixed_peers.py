"""The exact mixed model against GEMMA, and the iterative one against BOLT-LMM."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f

import families
import peers
from cohorts import read_table, sample_table, write_fileset, write_table
from hail_strat.methods.association import mixed
from hail_strat.methods.association.statistics import Field
from mixed_models import chromosome_groups, kinship_of, naive_kinship, null_models, statistics_of


def gemma(folder, dosages, gram, y, predictors):
    """Its table of Wald and score tests, and the heritability with its standard error."""
    write_fileset(folder / "g", dosages, chromosome=["1"] * len(dosages))
    np.savetxt(folder / "k.txt", gram, "%.6f")
    np.savetxt(folder / "c.txt", np.column_stack([np.ones(len(y)), predictors]))
    (folder / "y.txt").write_text("".join("NA\n" if np.isnan(value) else f"{value}\n" for value in y))
    command = "-bfile g -k k.txt -c c.txt -p y.txt -lmm 4 -maf 0 -o out"
    peers.run("gemma", *command.split(), cwd=folder)
    log = (folder / "output" / "out.log.txt").read_text()
    heritability = [
        float(value) for value in re.findall(r"pve\)? (?:estimate )?in the null model = (\S+)", log)
    ]
    return read_table(folder / "output" / "out.assoc.txt"), *heritability


@pytest.fixture(params=["sibships", "mice"])
def study(request):
    random = np.random.default_rng(1)
    if request.param == "sibships":
        cohort = families.sibships(random, 4400, 120, 4, 120)
        return cohort, families.quantitative(random, cohort, 0.5)
    prefix = request.getfixturevalue("public")("mouse_hs1940")
    cohort, y = families.read_cohort(prefix), read_table(Path(prefix).with_name("pheno.tsv")).CD8.to_numpy()
    chosen = np.flatnonzero(~np.isnan(y))[:800]
    return cohort.of_samples(chosen), y[chosen]


@pytest.mark.parametrize("left_out", [None, 17])
def test_exact_agrees_with_gemma(study, left_out, tmp_path):
    (cohort, y), random = study, np.random.default_rng(2)
    y, predictors = np.where(random.random(len(y)) < 0.05, np.nan, y), random.normal(size=(len(y), 2))
    tested, gram = cohort.chromosome == 17, naive_kinship(cohort.dosages[cohort.chromosome != left_out])
    theirs, heritability, error = gemma(tmp_path, cohort.dosages[tested], gram, y, predictors)

    kinship, models = kinship_of(cohort), null_models([y], predictors)
    fits = mixed.fit_variances(kinship, models, seed=0)
    group = mixed.VariantGroup(kinship.matrix.genotypes.select(variants=tested), left_out and 16)
    ours = statistics_of(kinship, [group], models, fits)[theirs.rs.str[1:].astype(int), 0]
    if left_out is None:
        assert fits[0].heritability == pytest.approx(heritability, abs=0.002)
        assert fits[0].standard_error == pytest.approx(error, rel=0.15)
    # GEMMA's Wald test fits the variances again for each variant; its score test does not.
    assert np.quantile(np.abs(ours[:, Field.BETA] - theirs.beta) / theirs.se, 0.9) < 0.06
    assert_allclose(ours[:, Field.STANDARD_ERROR], theirs.se, rtol=0.04)
    # It reads that statistic against an F distribution, and counts n samples where we count n - 3.
    n = models[0].included.sum()
    score = f.isf(theirs.p_score.clip(1e-12), 1, n - 3) * (n - 3) / n
    assert_allclose(ours[:, Field.CHI_SQUARE].clip(max=score.max()) ** 0.5, score**0.5, rtol=0.015, atol=0.04)


def test_iterative_agrees_with_bolt_lmm(tmp_path, monkeypatch):
    monkeypatch.setattr(mixed.kinship, "MAX_EXACT_SAMPLES", 0)
    random = np.random.default_rng(3)
    cohort = families.sibships(random, 4000, 200, 4, 800, n_chromosomes=8)
    y, predictors = families.quantitative(random, cohort, 0.5, n_causal=40), random.normal(size=(1600, 1))
    prefix = write_fileset(
        tmp_path / "g", cohort.dosages, chromosome=cohort.chromosome, bp_position=1 + np.arange(4000) * 10_000
    )
    write_table(tmp_path / "y.tsv", sample_table(prefix, y=y, c=predictors[:, 0]))
    command = "--bfile=g --phenoFile=y.tsv --phenoCol=y --covarFile=y.tsv --qCovarCol=c --lmmInfOnly"
    peers.run("bolt", *command.split(), "--verboseStats", "--statsFile=out", cwd=tmp_path)
    theirs = read_table(tmp_path / "out").CHISQ_BOLT_LMM_INF.to_numpy()

    kinship, models = kinship_of(cohort, cohort.sib_pairs()), null_models([y], predictors)
    fits = mixed.fit_variances(kinship, models, seed=0)
    ours = statistics_of(kinship, chromosome_groups(kinship, range(1, 9)), models, fits)[
        :, 0, Field.CHI_SQUARE
    ]
    is_hit = ours + theirs > 20
    assert np.corrcoef(ours, theirs)[0, 1] > 0.998
    assert is_hit.sum() > 10 and ours[is_hit].mean() > 0.98 * theirs[is_hit].mean()
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.03)

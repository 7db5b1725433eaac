"""The part of the methods paragraph on the association test."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import Associations, TestedPhenotype
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Status
from hail_strat.output.report.style import counted
from hail_strat.output.text import heritability_of
from hail_strat.output.verdict import State, verdict, with_error
from hail_strat.support.option_rules import words
from plink_adapter.chromosomes import Chromosome
from plink_adapter.sex import MALE, UNKNOWN_SEX

#: More phenotypes are given as ranges, and more covariates as a count.
MAX_NAMED = 4

_CONCLUSIONS = {
    State.CONFOUNDED: "confounding remained",
    State.UNKNOWN: "it could not be told whether confounding remained",
    State.POLYGENIC: "the inflation was consistent with polygenicity rather than confounding",
    State.CLEAN: "there was no clear inflation",
}


def describe_tests(analysis: Analysis, associations: Associations) -> Iterator[str]:
    tests = associations.phenotypes
    if analysis.settings.columns.quantile_normalize:
        yield "Quantitative phenotypes were replaced by the normal scores of their ranks."
    for description, names in _by_test(tests).items():
        subject = _joined(names) if len(names) <= MAX_NAMED else counted(len(names), "phenotype")
        yield f"We tested each variant against {subject} by {description}{_adjustment(analysis)}."
    if associations.has_dosages:
        yield "The test used dosages where there were any, and the steps before it hard calls."
    if ids := list(dict.fromkeys(words(analysis.settings.columns.condition) or ())):
        variants = _joined(ids) if len(ids) <= MAX_NAMED else counted(len(ids), "variant")
        yield f"The covariates held the dosage of {variants}, so the test was conditional."
    yield from _sex_chromosomes(analysis.cohort)
    if n_aside := int(analysis.fit.left_out(keep_related=True).sum()):
        yield f"We did not test {counted(n_aside, 'sample')} with outlying or no scores, or a low call rate."
    yield from _relatives(analysis, tests)
    if any(tested.scan.has_lambdas for tested in tests):
        yield (
            "The inflation factor λ (Devlin and Roeder 1999) is given for the unadjusted trend test and for "
            "the adjusted one, whose P-values were not divided by it."
        )
    if any(tested.intercept is not None for tested in tests):
        yield (
            "Where λ was raised, we estimated the part due to ancestry and relatedness, an intercept, from "
            "the agreement between predictions by two halves of the genome (after Yengo et al. 2018)."
        )
    if len(tests) <= MAX_NAMED:
        for tested in tests:
            yield from _results(tested, analysis)
    else:
        yield from _ranges(tests, analysis)


def _by_test(tests: list[TestedPhenotype]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for tested in tests:
        names.setdefault(_described(tested), []).append(tested.name)
    return names


def _described(tested: TestedPhenotype) -> str:
    if (mixed := tested.mixed_model) is not None:
        text = f"a {tested.test} model with the kinship of {counted(mixed.n_variants, 'variant')}"
        if mixed.leaves_out:
            text += ", leaving one chromosome out (Loh et al. 2015)"
        else:
            text += ", the whole kinship serving for every variant"
        if mixed.has_chosen_families:
            text = "a score test whose variance allows for relatives (Bourgain et al. 2003)"
    elif tested.is_logistic:
        text = "a logistic score test"
    else:
        text = "the linear test on residuals of EIGENSTRAT (Price et al. 2006)"
    if tested.has_weights:
        text += ", weighted for unequal variances"
    if tested.is_logistic:
        text += ", with a saddlepoint tail (Dey et al. 2017)"
    elif tested.has_heavy_tails:
        text += ", with a saddlepoint tail from the residuals' own distribution (Bi et al. 2020)"
    return text


def _adjustment(analysis: Analysis) -> str:
    k, names = analysis.fit.k, analysis.cohort.covariates.names
    predictors = [counted(k, "axis", "axes")] if k else []
    if names:
        listed = f" ({', '.join(names)})" if len(names) <= MAX_NAMED else ""
        predictors.append(counted(len(names), "covariate") + listed)
    if not predictors:
        return ", with no axes or covariates"
    return f", adjusting for {' and '.join(predictors)}{'' if k else ' but no axes'}"


def _sex_chromosomes(cohort: Cohort) -> Iterator[str]:
    kinds, sex = cohort.genome.contig_kinds, cohort.samples["SEX"]
    if cohort.genome.on(Chromosome.PAR).any():
        yield "The pseudoautosomal regions were tested as autosomes."
    if cohort.genome.on(Chromosome.X).any():
        yield (
            "On X, males counted 0 or 2 alleles, and sex was a covariate."
            if (sex != UNKNOWN_SEX).any()
            else "No sex was known, so X was tested as an autosome."
        )
    if Chromosome.Y in kinds and (sex == MALE).any():
        yield "On Y, only males were tested."


def _relatives(analysis: Analysis, tests: list[TestedPhenotype]) -> Iterator[str]:
    fit, n_mixed = analysis.fit, sum(tested.mixed_model is not None for tested in tests)
    n_duplicates = fit.roles.n_duplicates
    has_relatives = fit.is_family_cohort or fit.roles.having(Status.RELATED).sum() > n_duplicates
    keeps_all = analysis.settings.association.keep_related
    if has_relatives and n_mixed:
        yield "The mixed model included the relatives."
    if has_relatives and n_mixed < len(tests):
        subject = "The other tests" if n_mixed else "The test"
        if keeps_all or fit.is_family_cohort:
            yield f"{subject} included the relatives, and made no allowance for them."
        else:
            yield f"{subject} left out the relatives that had been set aside."
    if n_duplicates:
        yield "Duplicates were tested too." if keeps_all else "Of duplicates only one was tested."


def _results(tested: TestedPhenotype, analysis: Analysis) -> Iterator[str]:
    scan, mixed = tested.scan, tested.mixed_model
    sizes = f"{counted(scan.n_tested, 'variant')} on {counted(tested.n_samples, 'sample')}"
    if tested.n_cases is not None:
        sizes += (
            f" ({counted(tested.n_cases, 'case')}, {counted(tested.n_samples - tested.n_cases, 'control')})"
        )
    if mixed is not None and math.isfinite(mixed.heritability_error):
        scale = "" if tested.n_cases is None else " on the observed scale"
        sizes += f"; the heritability{scale} was {heritability_of(mixed)}"
    yield f"For {tested.name} we tested {sizes}."
    if not scan.has_lambdas:
        return
    text = "Its autosomal λ"
    if scan.min_allele_count:
        text += f", of variants with at least {scan.min_allele_count:,} minor alleles,"
    after = with_error(scan.adjusted.factor, scan.adjusted.error)
    text += f" was {scan.raw.factor:.3f} before adjustment and {after} after"
    if (intercept := tested.intercept) is not None:
        text += f", with an intercept of {with_error(intercept.value, intercept.error)}"
    yield f"{text}: {_CONCLUSIONS[verdict(tested, analysis).state]}."


def _ranges(tests: list[TestedPhenotype], analysis: Analysis) -> Iterator[str]:
    yield (
        f"For each phenotype we tested {_range((tested.scan.n_tested for tested in tests), ',')} variants on "
        f"{_range((tested.n_samples for tested in tests), ',')} samples."
    )
    if scans := [tested.scan for tested in tests if tested.scan.has_lambdas]:
        states = Counter(verdict(tested, analysis).state for tested in tests)
        conclusions = [f"for {counted(states[s], 'phenotype')} {_CONCLUSIONS[s]}" for s in State if states[s]]
        yield (
            f"Their λ was {_range((scan.raw.factor for scan in scans), '.3f')} before adjustment and "
            f"{_range((scan.adjusted.factor for scan in scans), '.3f')} after: {'; '.join(conclusions)}."
        )


def _range(values: Iterable[float], form: str) -> str:
    ordered = sorted(values)
    low, high = format(ordered[0], form), format(ordered[-1], form)
    return low if low == high else f"{low} to {high}"


def _joined(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"

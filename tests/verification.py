"""Draws QQ plots of the default test under the designs that could break it.

    python tests/verification.py OUT.png

Effects lie on the odd chromosomes alone, so the even ones must be null. It fails if a design misses its
limits. tests/methods/test_calibration.py runs a small form of it.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import families
import hail_strat
from cohorts import write_fileset

TAIL = 1e-4
DESIGNS = {}


@dataclass
class Trial:
    """Genotypes, with -1 for a missing call; a phenotype a column; and the variants to judge, if not all."""

    cohort: families.Cohort
    phenotypes: list
    judged: np.ndarray | bool = True
    sex: np.ndarray | None = None


@dataclass(frozen=True)
class Scale:
    """The public data, the number of phenotypes a cohort, and a factor on simulated variants."""

    data: Path
    n_phenotypes: int
    size: float

    def real(self, name):
        return families.read_cohort(self.data / name / name)

    def repeated(self, draw):
        return [draw() for _ in range(self.n_phenotypes)]

    def sibships(self, random, n_samples, **options):
        """Half of the samples are in sibships of four."""
        return families.sibships(
            random, int(20_000 * self.size), n_samples // 8, 4, n_samples // 2, **options
        )


def design(function):
    DESIGNS[function.__name__] = function
    return function


@design
def sibships(random, scale, n_samples=1600, shared=0.0):
    cohort = scale.sibships(random, n_samples)
    return Trial(
        cohort, scale.repeated(lambda: families.quantitative(random, cohort, 0.5 - shared / 2, shared))
    )


@design
def shared_environment(random, scale):
    return sibships(random, scale, 6000, shared=0.3)


@design
def missing_phenotypes(random, scale):
    trial = sibships(random, scale, 6000)
    return Trial(trial.cohort, [np.where(random.random(len(y)) < 0.3, np.nan, y) for y in trial.phenotypes])


@design
def one_percent_cases(random, scale):
    trial = sibships(random, scale, 8000)
    return Trial(trial.cohort, [families.cases(y, 0.01) for y in trial.phenotypes])


@design
def rare_alleles_in_sibships(random, scale):
    cohort = scale.sibships(random, 8000)
    rare = families.sibships(random, len(cohort.dosages), 1000, 4, 4000, frequency=(0.001, 0.005))
    is_rare = np.arange(len(cohort.dosages)) % 2 == 1
    cohort.dosages[is_rare] = rare.dosages[is_rare]
    return Trial(
        cohort,
        scale.repeated(lambda: families.cases(families.quantitative(random, cohort, 0.5), 0.01)),
        is_rare,
    )


@design
def mice(random, scale):
    cohort = scale.real("mouse_hs1940")
    cohort = cohort.of_samples(slice(int(1940 * min(1, 2 * scale.size))))
    return Trial(cohort, scale.repeated(lambda: families.quantitative(random, cohort, 0.5)))


@design
def mice_case_control(random, scale):
    trial = mice(random, scale)
    return Trial(trial.cohort, [families.cases(y, 0.1) for y in trial.phenotypes])


@design
def inbred_lines(random, scale):
    cohort = families.inbred_crosses(random, int(20_000 * scale.size), 50, 20)
    return Trial(cohort, scale.repeated(lambda: families.quantitative(random, cohort, 0.6)))


@design
def two_arrays(random, scale):
    cohort = scale.real("kg2504")
    order = random.permutation(cohort.dosages.shape[1])
    is_on_one = np.arange(len(cohort.dosages)) % 5 == 0
    # Cases are drawn from the tenth of the samples that has every variant.
    cohort.dosages[np.ix_(is_on_one, order[350:])] = -1
    cases = scale.repeated(
        lambda: np.isin(np.arange(len(order)), random.choice(order[:350], 100, replace=False))
    )
    return Trial(cohort, cases, is_on_one)


@design
def log_normal(random, scale):
    cohort = scale.real("kg2504")
    return Trial(cohort, scale.repeated(lambda: random.lognormal(size=len(cohort.family))))


@design
def one_wild_value(random, scale):
    cohort = scale.real("kg2504")
    units = np.r_[10, np.ones(len(cohort.family) - 1)]
    return Trial(
        cohort, scale.repeated(lambda: random.normal(170, 8, len(units)) * random.permutation(units))
    )


@design
def unequal_variances(random, scale):
    region = pd.read_csv(scale.data / "kg2504" / "labels.tsv", sep="\t")["region"]
    spread = np.where(region == "AFR", 3.0, 1.0)
    return Trial(scale.real("kg2504"), scale.repeated(lambda: spread * random.normal(size=len(spread))))


@design
def x_with_unequal_sexes(random, scale):
    cohort, sex = scale.sibships(random, 1600), random.integers(1, 3, 1600)
    on_x = cohort.chromosome == 22
    cohort.chromosome[on_x] = 23
    males = np.ix_(on_x, sex == 1)
    cohort.dosages[males] = 2 * (cohort.dosages[males] > random.integers(0, 2, cohort.dosages[males].shape))
    phenotypes = scale.repeated(
        lambda: np.where(sex == 1, 3, 1) * families.quantitative(random, cohort.without(on_x), 0.4)
    )
    return Trial(cohort, phenotypes, on_x, sex)


@design
def log_normal_sibships(random, scale):
    trial = sibships(random, scale)
    return Trial(trial.cohort, [np.exp(y) for y in trial.phenotypes])


def null_statistics(name, seed, scale, folder):
    """CHISQ and P of the null variants, from the default run on one cohort of a design."""
    trial = DESIGNS[name](np.random.default_rng([seed, *name.encode()]), scale)
    cohort, (n_variants, n_samples) = trial.cohort, trial.cohort.dosages.shape
    prefix = write_fileset(
        Path(folder, name),
        np.where(cohort.dosages < 0, np.int8(-127), cohort.dosages),
        chromosome=cohort.chromosome.astype(str),
        bp_position=1 + np.arange(n_variants) * 20_000,
        sex=np.zeros(n_samples, int) if trial.sex is None else trial.sex,
    )
    tests = hail_strat.eigenstrat(prefix, np.column_stack(trial.phenotypes).astype(float)).assoc
    is_null = (cohort.is_null | (cohort.chromosome == 23)) & trial.judged
    return tests.loc[np.tile(is_null, len(trial.phenotypes)), ["CHISQ", "P"]].dropna()


def mean_limits(name):
    """Most rare alleles have no case among their carriers, so an exact test cannot reach a mean of 1."""
    return 0.7 if name.startswith("rare_alleles") else 0.95, 1.05


def draw(axes, name, tests):
    p = np.sort(tests["P"])
    ranks = np.unique(np.geomspace(1, len(p), 400).astype(int))
    expected = -np.log10((ranks - 0.5) / len(p))
    axes.plot(expected, expected, color="grey", linewidth=1)
    axes.plot(expected, -np.log10(p[ranks - 1]), ".", markersize=3)
    axes.set_title(name.replace("_", " "), fontsize=10)


def main():
    import matplotlib.pyplot as plt

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    for name, default in (("cohorts", 2), ("phenotypes", 8), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given, missed = parser.parse_args(), []
    figure, grid = plt.subplots(
        -(-len(given.designs) // 5), 5, figsize=(13, 8), layout="constrained", squeeze=False
    )
    print("| Design | Tests | Mean CHISQ | Rate at 1e-4, over nominal | At 5e-8 |\n|---|---|---|---|---|")
    for axes, name in zip(grid.flat, given.designs, strict=False):
        with tempfile.TemporaryDirectory() as folder:
            scale, seeds = (
                Scale(given.data, given.phenotypes, 1),
                range(given.seed, given.seed + given.cohorts),
            )
            tests = pd.concat([null_statistics(name, seed, scale, folder) for seed in seeds])
        mean, rate, n_hits = (
            tests["CHISQ"].mean(),
            (tests["P"] < TAIL).mean() / TAIL,
            (tests["P"] < 5e-8).sum(),
        )
        print(f"| {name} | {len(tests):,} | {mean:.3f} | {rate:.2f} | {n_hits} |", flush=True)
        draw(axes, name, tests)
        low, high = mean_limits(name)
        if not low <= mean <= high or rate >= 2:
            missed.append(name)
    for axes in grid.flat[len(given.designs) :]:
        axes.remove()
    figure.supxlabel("Expected -log10 P")
    figure.supylabel("Observed -log10 P")
    figure.savefig(given.figure, dpi=80)
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()

"""Counts the verdicts on polygenic phenotypes, and on confounding that was left in.

    python tests/verify_verdicts.py [--designs NAME...] [--size 1] [--seed 0]

Effects lie on the odd chromosomes alone, so the lambda of the even ones is what the intercept should be.
Half of the phenotypes are case/control. tests/end_to_end/test_verdict.py runs a small form of it.
"""

import argparse
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import families
import hail_strat
from cohorts import write_fileset

DESIGNS = {}
STATES = ["confounded", "unknown", "polygenic", "clean"]


@dataclass
class Trial:
    """``environment`` has variance 1, and ``confounded`` of the phenotype's variance comes from it."""

    cohort: families.Cohort
    options: dict = field(default_factory=dict)
    environment: np.ndarray | float = 0.0
    confounded: float = 0.0
    heritability: float = 0.5
    shared: float = 0.0

    def phenotype(self, random):
        own = families.quantitative(random, self.cohort, self.heritability, self.shared, n_causal=10**6)
        return np.sqrt(1 - self.confounded) * own + np.sqrt(self.confounded) * self.environment


def draw_cohort(random, n_samples, n_variants, fst=(0.0,), block=1):
    """A population for each ``fst``, which is its ``family``. LD is in blocks of 1 to ``block`` variants."""
    population, dosages = np.arange(n_samples) % len(fst), np.empty((n_variants, n_samples), np.int8)
    chromosome, anchor, left = 1 + np.arange(n_variants) * 22 // n_variants, None, 0
    for row in range(n_variants):
        numbers = random.random((2, n_samples), np.float32)
        if left and chromosome[row] == chromosome[row - 1]:
            numbers, left = (
                np.where(random.random(numbers.shape, np.float32) < 0.75, anchor, numbers),
                left - 1,
            )
        else:
            anchor, left = numbers, random.integers(block)
        p = random.uniform(0.1, 0.9)
        frequency = p + np.sqrt(np.multiply(fst, p * (1 - p))) * random.normal(size=len(fst))
        dosages[row] = (numbers < frequency.astype(np.float32)[population]).sum(axis=0, dtype=np.int8)
    return families.Cohort(dosages, chromosome, population)


def design(function):
    DESIGNS[function.__name__] = function
    return function


def along(cohort, *means):
    values = np.asarray(means, float)[cohort.family]
    return (values - values.mean()) / values.std()


@design
def polygenic(random, n, m):
    return Trial(draw_cohort(random, n, m))


@design
def polygenic_with_ld(random, n, m):
    return Trial(draw_cohort(random, n, m, block=12))


@design
def polygenic_and_corrected(random, n, m):
    cohort = draw_cohort(random, n, m, [0.01] * 4, block=6)
    return Trial(cohort, {}, along(cohort, 0, 1, 2, 3), 0.1)


@design
def polygenic_in_sibships(random, n, m):
    return Trial(families.sibships(random, m, n // 8, 4, n // 2), shared=0.2)


@design
def polygenic_beside_an_unadjusted_axis(random, n, m):
    cohort = draw_cohort(random, n, m, [10 / n] * 2)
    return Trial(cohort, {"k": 0, "mixed": False})


@design
def small_and_null(random, n, m):
    return Trial(draw_cohort(random, n // 10, m // 4, block=30), heritability=0)


@design
def no_axes(random, n, m):
    cohort = draw_cohort(random, n, m, [0.003] * 2, block=6)
    return Trial(cohort, {"k": 0, "mixed": False}, along(cohort, 0, 1), 80 / n, heritability=0)


@design
def no_axes_and_polygenic(random, n, m):
    trial = no_axes(random, n, m)
    trial.heritability = 0.5
    return trial


@design
def too_few_axes(random, n, m):
    """The phenotype follows the weakest axis, and a stronger one is left in as well."""
    cohort = draw_cohort(random, n, m, [0.05, 0.015, 0.002, 0.002])
    return Trial(cohort, {"k": 1, "mixed": False}, along(cohort, 0, 0, 1, -1), 300 / n, heritability=0.3)


@design
def an_axis_within_the_noise(random, n, m):
    cohort = draw_cohort(random, n, m, [0.8 / np.sqrt(n * m)] * 2)
    return Trial(cohort, {"k": 0, "mixed": False}, along(cohort, 0, 1), 0.5, heritability=0)


@design
def sibships_without_the_mixed_model(random, n, m):
    cohort = families.sibships(random, m, n // 8, 4, n // 2)
    return Trial(cohort, {"mixed": False, "keep_related": True}, shared=0.2)


@design
def sib_pairs_under_the_paper_preset(random, n, m):
    return Trial(
        families.sibships(random, m, n // 4, 2, n // 2), {"preset": "paper"}, heritability=0, shared=0.7
    )


@design
def mixed_model_without_axes(random, n, m):
    cohort = draw_cohort(random, n, m, [4 / n] * 2)
    return Trial(cohort, {"k": 0, "mixed": True}, along(cohort, 0, 1), 0.5, heritability=0)


def verdicts(name, seed, n_samples, n_variants, n_phenotypes, folder):
    """A row of P.summary.json for each phenotype, with its ``state`` and the even chromosomes' ``truth``."""
    random = np.random.default_rng([seed, *name.encode()])
    trial = DESIGNS[name](random, n_samples, n_variants)
    cohort, values = trial.cohort, [trial.phenotype(random) for _ in range(n_phenotypes)]
    values[1::2] = [families.cases(liability, 0.3) for liability in values[1::2]]
    prefix = write_fileset(
        Path(folder, name),
        cohort.dosages,
        chromosome=cohort.chromosome.astype(str),
        bp_position=1 + np.arange(len(cohort.dosages)) * 20_000,
    )
    result = hail_strat.eigenstrat(prefix, np.column_stack(values), **trial.options)
    rows = pd.DataFrame(result.summary["phenotypes"].values()).astype({"intercept": float})
    statistics = result.assoc["CHISQ"].to_numpy().reshape(n_phenotypes, -1)
    truth = np.nanmean(statistics[:, cohort.is_null], axis=1)
    return rows.assign(state=[each["state"] for each in rows["verdict"]], truth=truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    for name, default in (("samples", 4000), ("variants", 12_000), ("phenotypes", 20), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    print(f"| Design | Lambda | Even chromosomes | Intercept (SE) | {' | '.join(STATES)} |\n{'|---' * 8}|")
    for name in given.designs:
        with tempfile.TemporaryDirectory() as folder:
            rows = verdicts(name, given.seed, given.samples, given.variants, given.phenotypes, folder)
        mean = (
            rows[["lambda_adjusted", "truth", "intercept", "intercept_standard_error"]].astype(float).mean()
        )
        counts = " | ".join(str((rows["state"] == state).sum()) for state in STATES)
        figures = "{:.2f} | {:.2f} | {:.2f} ({:.2f})".format(*mean).replace("nan (nan)", "not needed")
        print(f"| {name.replace('_', ' ')} | {figures} | {counts} |", flush=True)


if __name__ == "__main__":
    main()

"""The intercept of each phenotype whose lambda is raised, or why there can be none."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from hail_strat.data.associations import Intercept, TestedPhenotype
from hail_strat.methods.association.mixed import Kinship
from hail_strat.methods.association.mixed.halves import Halves, standard_scores
from hail_strat.methods.association.mixed.intercept import PHENOTYPES_PER_PASS, Residuals, confounding
from hail_strat.methods.association.null_model import NullModel
from hail_strat.support import progress
from hail_strat.support.batches import batches

#: Fewer samples or variants in either half leave the error itself uncertain.
MIN_SAMPLES, MIN_VARIANTS = 20, 200
#: Lambda is looked into from this many errors, though it is called raised only from three.
SUSPECT_ERRORS = 2

NO_KINSHIP = "the run has no genome-wide variants to compare chromosomes by"
ONE_CHROMOSOME = "that takes several chromosomes, and the variants are mostly on one or have no map"
TOO_SMALL = "there are too few samples or variants to compare chromosomes by"


@dataclass
class ScannedScores:
    """What is kept of the models with which one phenotype's autosomes were scanned."""

    model: NullModel
    by_segment: dict[int | None, np.ndarray] = field(default_factory=dict)
    #: What the test itself divided the statistics by, in families that were chosen for the phenotype.
    widening: float = 1.0

    def add(self, segment: int | None, model: NullModel) -> "ScannedScores":
        self.by_segment[segment] = standard_scores(model).astype(np.float16)
        if model.random_effect is not None:
            self.widening = model.random_effect.widening
        return self


def with_raised_lambda(tests: dict[int, TestedPhenotype], among: Iterable[int]) -> dict[int, TestedPhenotype]:
    return {n: tests[n] for n in among if tests[n].scan.adjusted.exceeds_one(SUSPECT_ERRORS)}


def with_intercepts(
    kinship: Kinship, tests: dict[int, TestedPhenotype], scores: dict[int, ScannedScores], seed: int
) -> dict[int, TestedPhenotype]:
    """``tests`` were all scanned in the same segments, and ``scores`` has them under the same numbers."""
    progress.say("Telling confounding from true effects.")
    segments = list(scores[next(iter(tests))].by_segment)
    used = kinship.matrix.used & (None in segments or np.isin(kinship.segment, np.array(segments)))
    if len(np.unique(kinship.segment[used])) < 2:
        return without_intercepts(tests, ONE_CHROMOSOME)
    done = without_intercepts(tests, TOO_SMALL)
    if used.sum() - np.bincount(kinship.segment[used]).max() < MIN_VARIANTS:
        return done
    for batch in batches(list(tests), PHENOTYPES_PER_PASS):
        residuals = {
            number: Residuals(halves, scores[number].by_segment)
            for number in batch
            if (halves := Halves.of(kinship, scores[number].model, seed))
            and min(map(len, halves.at)) >= MIN_SAMPLES
        }
        estimates = confounding(kinship, list(residuals.values())) if residuals else []
        for number, (excess, error) in zip(residuals, estimates, strict=True):
            tested, widening = tests[number], scores[number].widening
            value = float(np.clip((1 + excess) / widening, 1, tested.scan.adjusted.factor))
            done[number] = replace(tested, intercept=Intercept(value, error / widening))
    return done


def without_intercepts(tests: dict[int, TestedPhenotype], reason: str) -> dict[int, TestedPhenotype]:
    return {number: replace(tested, why_no_intercept=reason) for number, tested in tests.items()}

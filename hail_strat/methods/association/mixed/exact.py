"""The mixed model of a small cohort, with K as a matrix: GEMMA's model (Zhou and Stephens 2012)."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from hail_strat.kernels.calls import Calls, Counts, SampleMask
from hail_strat.methods.association.mixed.design import MixedDesign
from hail_strat.methods.association.mixed.exact_solver import (
    ExactSolver,
    Solution,
    inverse_key,
    inverted_samples,
)
from hail_strat.methods.association.mixed.groups import GroupModels, VariantGroup
from hail_strat.methods.association.mixed.inversion import subtract_outer_product
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import Fitted, RemlSearch, Variances
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.standardized import DECODED_ENTRIES
from hail_strat.support.batches import batches
from plink_adapter.frozen import frozen

#: For the fit, and for its check on each chromosome. They estimate only what the exact traces leave.
N_PROBES, N_PROBES_TO_CHECK = 63, 7
#: In standard errors: when the fit has converged, and when a left-out chromosome calls for a new one.
TOLERANCE, MATERIAL_STEP = 0.02, 0.5
#: The variants of a chromosome that tell its typical x'Px / x'x.
N_TYPICAL_VARIANTS = 48
PHENOTYPES_PER_FIT = 32
#: What a task holds beside its inverse. With the tasks that run at a time, this bounds memory.
TASK_BYTES = 32 << 20
#: The calls of this many tasks are read together: one for each human chromosome.
TASKS_PER_BATCH = 24


def fit_variances(kinship: Kinship, models: Sequence[NullModel], seed: int) -> list[Variances]:
    gram, families, mean_diagonal = kinship.gram, kinship.families, kinship.mean_diagonal

    def task(designs: list[MixedDesign]) -> list[Variances]:
        solver = ExactSolver(gram, families, gram[:0], N_PROBES, seed)
        fits = [(RemlSearch(TOLERANCE), design) for design in designs]
        for fit in fits:
            solver.first_step(*fit)
        while unfinished := [fit for fit in fits if not fit[0].is_done]:
            for search, design in sorted(unfinished, key=lambda fit: inverse_key(fit[0].grid_point, fit[1])):
                point = search.grid_point
                while not search.is_done and np.array_equal(search.grid_point, point):
                    solver.step(search, design)
        return [search.result(mean_diagonal, is_exact=True) for search, _ in fits]

    samples = kinship.matrix.samples
    items = [
        [MixedDesign.of(model, samples) for model in batch] for batch in batches(models, PHENOTYPES_PER_FIT)
    ]
    return [fit for fits in kinship.matrix.genotypes.engine.scatter(items).map(task) for fit in fits]


@frozen
class LeftOutVariants:
    """The variants that one group takes out of K, in a form that can be sent to a worker."""

    calls: Calls
    mean: np.ndarray
    scale: np.ndarray
    n_in_kinship: int

    @classmethod
    def of(cls, kinship: Kinship, segment: int | None) -> "LeftOutVariants | None":
        matrix, flags = kinship.matrix, kinship.variants_left_out(segment)
        if not flags.any():
            return None
        calls = matrix.genotypes.select(samples=matrix.samples, variants=flags).collect()
        return cls(calls, matrix.scaling.mean[flags], matrix.scaling.scale[flags], matrix.n_used)

    def removed_from(self, gram: np.ndarray) -> np.ndarray:
        """The kinship of the other variants, in the lower triangle."""
        n_others, everyone = self.n_in_kinship - len(self.calls), SampleMask.everyone(len(gram))
        rest, scale = gram * np.float32(self.n_in_kinship / n_others), self.scale / np.sqrt(2 * n_others)
        step = DECODED_ENTRIES // len(gram)
        for part in (slice(start, start + step) for start in range(0, len(self.calls), step)):
            subtract_outer_product(rest, self.calls[part].decode(everyone, self.mean[part], scale[part]).T)
        return rest


def _typical_variants(kinship: Kinship, group: VariantGroup, left_out: LeftOutVariants | None) -> Calls:
    """A few, evenly spread. An autosome's are the kinship's, whichever are tested."""
    count = len(left_out.calls) if left_out else group.genotypes.n_variants
    chosen = np.unique(np.linspace(0, count - 1, N_TYPICAL_VARIANTS).astype(np.int64))
    if left_out:
        return left_out.calls[chosen]
    return group.genotypes.select(samples=kinship.matrix.samples, variants=chosen).collect()


def _centered(calls: Calls) -> np.ndarray:
    everyone = SampleMask.everyone(calls.n_samples)
    return calls.decode(everyone, Counts(calls.count(everyone), calls.n_samples).mean, np.ones(len(calls)))


def with_random_effects(
    kinship: Kinship, groups: Sequence[VariantGroup], fitted: Fitted, seed: int
) -> Iterator[GroupModels]:
    variances = {phenotype: own for phenotype, (_, own) in fitted.items()}
    gram, families, samples = kinship.gram, kinship.families, kinship.matrix.samples

    def task(item: tuple[LeftOutVariants | None, Calls, dict[int, MixedDesign]]) -> dict[int, Solution]:
        left_out, typical, designs = item
        rest, tolerance = (left_out.removed_from(gram), MATERIAL_STEP) if left_out else (gram, np.inf)
        solver, solutions = ExactSolver(rest, families, _centered(typical), N_PROBES_TO_CHECK, seed), {}
        for phenotype, design in designs.items():
            search = RemlSearch(tolerance, variances[phenotype])
            while not search.is_done:
                solutions[phenotype] = solver.step(search, design)
        return solutions

    designs = {phenotype: MixedDesign.of(model, samples) for phenotype, (model, _) in fitted.items()}
    jobs = itertools.product(_sharing_an_inverse(designs, variances), range(len(groups)))
    for batch in batches(list(jobs), TASKS_PER_BATCH):
        left_out = {n: LeftOutVariants.of(kinship, groups[n].left_out) for n in {n for _, n in batch}}
        items = [(left_out[n], _typical_variants(kinship, groups[n], left_out[n]), own) for own, n in batch]
        results = kinship.matrix.genotypes.engine.stream(task, items, TASK_BYTES + gram.nbytes)
        for (_, number), solutions in zip(batch, results, strict=True):
            models = {p: designs[p].with_random_effect(fitted[p][0], *own) for p, own in solutions.items()}
            yield GroupModels(number, models)


def _sharing_an_inverse(
    designs: dict[int, MixedDesign], variances: dict[int, Variances]
) -> Iterator[dict[int, MixedDesign]]:
    by_inverse = defaultdict(list)
    for phenotype, design in designs.items():
        by_inverse[inverse_key(variances[phenotype].grid_point, design)].append((phenotype, design))
    for members in by_inverse.values():
        largest = max(
            d.basis.nbytes + 4 * len(d.at) * (len(inverted_samples(d)) - len(d.at)) for _, d in members
        )
        yield from map(dict, batches(members, TASK_BYTES // largest))

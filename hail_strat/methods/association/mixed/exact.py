"""The mixed model of a small cohort, with K as a matrix: GEMMA's model (Zhou and Stephens 2012)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hail_strat.kernels.calls import Calls, Counts, SampleMask
from hail_strat.methods.association.mixed.design import Design, Piece, VariantGroup
from hail_strat.methods.association.mixed.exact_solver import (
    ExactSolver,
    Solution,
    inverse_key,
    inverted_samples,
)
from hail_strat.methods.association.mixed.inversion import subtract_outer_product
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import Search, Variances
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.standardized import DECODED_ENTRIES
from hail_strat.support.batches import batches

#: For the fit, and for its check on each chromosome. They estimate only what the exact traces leave.
N_PROBES, N_PROBES_TO_CHECK = 63, 7
#: In standard errors: when the fit has converged, and when a left-out chromosome calls for a new one.
TOLERANCE, MATERIAL_STEP = 0.02, 0.5
#: The variants of a chromosome that tell its typical x'Px / x'x.
N_TYPICAL_VARIANTS = 48
PHENOTYPES_PER_FIT = 32
#: What a piece holds beside its inverse. With the tasks that run at a time, this bounds memory.
PIECE_BYTES, TASKS_AT_A_TIME = 32 << 20, 8


def fit_variances(kinship: Kinship, models: Sequence[NullModel], seed: int) -> list[Variances]:
    gram, families, mean_diagonal = kinship.gram, kinship.families, kinship.mean_diagonal

    def task(designs: list[Design]) -> list[Variances]:
        solver = ExactSolver(gram, families, gram[:0], N_PROBES, seed)
        fits = [(Search(TOLERANCE), design) for design in designs]
        for fit in fits:
            solver.first_step(*fit)
        while unfinished := [fit for fit in fits if not fit[0].is_done]:
            for search, design in sorted(unfinished, key=lambda fit: inverse_key(fit[0].grid_point, fit[1])):
                point = search.grid_point
                while not search.is_done and np.array_equal(search.grid_point, point):
                    solver.step(search, design)
        return [search.result(mean_diagonal, is_exact=True) for search, _ in fits]

    samples = kinship.matrix.samples
    items = [[Design.of(model, samples) for model in batch] for batch in batches(models, PHENOTYPES_PER_FIT)]
    return [fit for fits in kinship.matrix.genotypes.engine.scatter(items).map(task) for fit in fits]


@dataclass(frozen=True)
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


def _typical_variants(kinship: Kinship, group: VariantGroup) -> np.ndarray:
    """A few centred dosages, evenly spread. An autosome's are the kinship's, whichever are tested."""
    flags = kinship.variants_left_out(group.left_out)
    genotypes = kinship.matrix.genotypes.select(variants=flags) if flags.any() else group.genotypes
    chosen = np.unique(np.linspace(0, genotypes.n_variants - 1, N_TYPICAL_VARIANTS).astype(np.int64))
    calls = genotypes.select(samples=kinship.matrix.samples, variants=chosen).collect()
    everyone = SampleMask.everyone(calls.n_samples)
    return calls.decode(everyone, Counts(calls.count(everyone), calls.n_samples).mean, np.ones(len(calls)))


def with_random_effects(
    kinship: Kinship, groups: Sequence[VariantGroup], variances: Sequence[Variances], seed: int
) -> Iterator[Piece]:
    gram, families, samples = kinship.gram, kinship.families, kinship.matrix.samples

    def task(item: tuple[LeftOutVariants | None, np.ndarray, dict[int, Design]]) -> dict[int, Solution]:
        left_out, typical, designs = item
        rest, tolerance = (left_out.removed_from(gram), MATERIAL_STEP) if left_out else (gram, np.inf)
        solver, solutions = ExactSolver(rest, families, typical, N_PROBES_TO_CHECK, seed), {}
        for phenotype, design in designs.items():
            search = Search(tolerance, variances[phenotype])
            while not search.is_done:
                solutions[phenotype] = solver.step(search, design)
        return solutions

    designs: dict[int, Design] = {}
    pieces = []
    for number, group in enumerate(groups):
        changed = {p: model for p, model in group.tested.items() if variances[p].changes(model)}
        if plain := [phenotype for phenotype in group.tested if phenotype not in changed]:
            yield Piece(number, plain, [group.tested[phenotype] for phenotype in plain])
        designs |= {id(m): Design.of(m, samples) for m in changed.values() if id(m) not in designs}
        own = {phenotype: designs[id(model)] for phenotype, model in changed.items()}
        pieces += [(number, piece) for piece in _sharing_an_inverse(own, variances)]
    for batch in batches(pieces, TASKS_AT_A_TIME):
        items = [
            (LeftOutVariants.of(kinship, groups[n].left_out), _typical_variants(kinship, groups[n]), piece)
            for n, piece in batch
        ]
        results = kinship.matrix.genotypes.engine.stream(task, items, PIECE_BYTES + gram.nbytes)
        for (number, piece), solutions in zip(batch, results, strict=True):
            tested = groups[number].tested
            models = [piece[p].with_random_effect(tested[p], *solution) for p, solution in solutions.items()]
            yield Piece(number, list(solutions), models)


def _sharing_an_inverse(
    designs: dict[int, Design], variances: Sequence[Variances]
) -> Iterator[dict[int, Design]]:
    by_inverse = defaultdict(list)
    for phenotype, design in designs.items():
        by_inverse[inverse_key(variances[phenotype].grid_point, design)].append((phenotype, design))
    for members in by_inverse.values():
        largest = max(
            d.basis.nbytes + 4 * len(d.at) * (len(inverted_samples(d)) - len(d.at)) for _, d in members
        )
        yield from map(dict, batches(members, PIECE_BYTES // largest))

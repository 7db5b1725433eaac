"""The mixed model of a large cohort, with no N x N matrix: BOLT-LMM's infinitesimal model (Loh 2015)."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from hail_strat.methods.association.mixed.calibration import calibrate
from hail_strat.methods.association.mixed.conjugate_gradients import System, rows_per_pass, solve
from hail_strat.methods.association.mixed.design import Design, Piece, VariantGroup
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import Moments, Search, Variances
from hail_strat.methods.association.null_model import NullModel
from hail_strat.support.batches import batches

#: With z they fill the kernels' 16 columns. They add a fifteenth to the variance of the estimates.
N_PROBES = 15
#: In standard errors. The last step is taken too, and leaves an error several times smaller.
TOLERANCE = 0.7
#: Beyond this many samples the variances are known better than the test needs, so the tolerance widens.
AMPLE_SAMPLES = 5000
#: Relative residuals. The error of a quadratic form, which is all that REML needs, is about the square.
REML_RESIDUAL, SCORE_RESIDUAL = 1e-2, 1e-3


def fit_variances(kinship: Kinship, models: Sequence[NullModel], seed: int) -> list[Variances]:
    searches: list[Search] = []
    for batch in batches(models, rows_per_pass(kinship) // (1 + N_PROBES)):
        searches += _maximize(kinship, [Design.of(model, kinship.matrix.samples) for model in batch], seed)
    return [search.result(kinship.mean_diagonal, is_exact=False) for search in searches]


def _maximize(kinship: Kinship, designs: Sequence[Design], seed: int) -> list[Search]:
    searches = [Search(TOLERANCE * max(1, len(design.at) / AMPLE_SAMPLES) ** 0.5) for design in designs]
    rows = [np.vstack([design.residuals, design.probes(N_PROBES, seed)]) for design in designs]
    while unfinished := [index for index, search in enumerate(searches) if not search.is_done]:
        systems = [
            System(designs[i], searches[i].components, None, rows[i], REML_RESIDUAL) for i in unfinished
        ]
        solve(kinship, systems)
        for index, system in zip(unfinished, systems, strict=True):
            solution = system.rows, system.solved, system.kinship_times_solved
            searches[index].advance(Moments.of(system.design, kinship.families, *solution))
    return searches


def with_random_effects(
    kinship: Kinship, groups: Sequence[VariantGroup], variances: Sequence[Variances], seed: int
) -> Iterator[Piece]:
    calibration = calibrate(kinship, groups, variances, seed)
    tests = [(number, *test) for number, group in enumerate(groups) for test in group.tested.items()]
    for batch in batches(tests, rows_per_pass(kinship)):
        designs: dict[int, Design] = {}
        systems = {}
        for number, phenotype, model in batch:
            if variances[phenotype].changes(model):
                if id(model) not in designs:
                    designs[id(model)] = Design.of(model, kinship.matrix.samples)
                design, components = designs[id(model)], variances[phenotype].components
                systems[number, phenotype] = System(
                    design, components, groups[number].left_out, design.residuals[None], SCORE_RESIDUAL
                )
        solve(kinship, list(systems.values()))
        for number, of_group in itertools.groupby(batch, lambda test: test[0]):
            piece = Piece(number, [], [])
            for _, phenotype, model in of_group:
                if system := systems.get((number, phenotype)):
                    model = _with_solution(kinship, model, system, calibration[number, phenotype])
                piece.phenotypes.append(phenotype)
                piece.models.append(model)
            yield piece


def _with_solution(kinship: Kinship, model: NullModel, system: System, calibration: float) -> NullModel:
    """Gives a score the variance ``calibration`` x'x |Pz|^2 / (n - rank).

    Among unrelated samples that holds whatever V is, so a chromosome that carries more than its share of the
    heritability needs no variance components of its own.
    """
    solution = system.solved[0].astype(np.float64)
    mean_diagonal = float(solution @ solution / (solution @ system.rows[0]))
    # P's diagonal is larger with more close relatives, between whom K is about half of H.
    genetic, family, residual = system.components
    is_present = model.included[kinship.matrix.samples]
    diagonal = kinship.families.inverse_diagonal(genetic / 2 + family, genetic / 2 + residual, is_present)
    diagonal *= mean_diagonal / diagonal.mean()
    return system.design.with_random_effect(model, solution, calibration * mean_diagonal, diagonal)

"""The mixed model of a large cohort, with no N x N matrix: BOLT-LMM's infinitesimal model (Loh 2015)."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from hail_strat.methods.association.mixed.calibration import calibrate
from hail_strat.methods.association.mixed.conjugate_gradients import (
    System,
    advance_all,
    next_products,
    rows_per_pass,
    solve,
)
from hail_strat.methods.association.mixed.design import MixedDesign
from hail_strat.methods.association.mixed.groups import GroupModels, VariantGroup
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import Fitted, Moments, RemlSearch, Variances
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
    searches: list[RemlSearch] = []
    for batch in batches(models, rows_per_pass(kinship) // (1 + N_PROBES)):
        searches += _maximize(
            kinship, [MixedDesign.of(model, kinship.matrix.samples) for model in batch], seed
        )
    return [search.result(kinship.mean_diagonal, is_exact=False) for search in searches]


def _maximize(kinship: Kinship, designs: Sequence[MixedDesign], seed: int) -> list[RemlSearch]:
    searches = [RemlSearch(TOLERANCE * max(1, len(design.at) / AMPLE_SAMPLES) ** 0.5) for design in designs]
    rows = [np.vstack([design.residuals, design.probes(N_PROBES, seed)]) for design in designs]
    # Whatever the components, the solver starts with K times the rows.
    first_products: dict[int, np.ndarray] = {}
    while unfinished := [index for index, search in enumerate(searches) if not search.is_done]:
        systems = [
            System(designs[i], searches[i].components, None, rows[i], REML_RESIDUAL) for i in unfinished
        ]
        first_products = first_products or dict(enumerate(next_products(kinship, systems)))
        advance_all(kinship, systems, [first_products[index] for index in unfinished])
        solve(kinship, systems)
        for index, system in zip(unfinished, systems, strict=True):
            solution = system.rows, system.solved, system.kinship_times_solved
            searches[index].advance(Moments.of(system.design, kinship.families, *solution))
    return searches


def with_random_effects(
    kinship: Kinship, groups: Sequence[VariantGroup], fitted: Fitted, seed: int
) -> Iterator[GroupModels]:
    calibration = calibrate(kinship, groups, fitted, seed)
    for batch in batches(list(itertools.product(range(len(groups)), fitted)), rows_per_pass(kinship)):
        phenotypes = {phenotype for _, phenotype in batch}
        designs = {p: MixedDesign.of(fitted[p][0], kinship.matrix.samples) for p in phenotypes}
        diagonals = {p: _relative_diagonal(kinship, *fitted[p]) for p in phenotypes}
        systems = {}
        for n, p in batch:
            components, rows = fitted[p][1].components, designs[p].residuals[None]
            systems[n, p] = System(designs[p], components, groups[n].left_out, rows, SCORE_RESIDUAL)
        solve(kinship, list(systems.values()))
        for number, tests in itertools.groupby(batch, lambda test: test[0]):
            models = {
                p: _with_solution(fitted[p][0], systems[n, p], calibration[n, p], diagonals[p])
                for n, p in tests
            }
            yield GroupModels(number, models)


def _relative_diagonal(kinship: Kinship, model: NullModel, variances: Variances) -> np.ndarray:
    """P's diagonal over its mean. It is larger with more close relatives, between whom K is about H / 2."""
    genetic, family, residual = variances.components
    is_present = model.included[kinship.matrix.samples]
    diagonal = kinship.families.inverse_diagonal(genetic / 2 + family, genetic / 2 + residual, is_present)
    return np.asarray(diagonal / diagonal.mean())


def _with_solution(model: NullModel, system: System, calibration: float, diagonal: np.ndarray) -> NullModel:
    """Gives a score the variance ``calibration`` x'x |Pz|^2 / (n - rank).

    Among unrelated samples that holds whatever V is, so a chromosome that carries more than its share of the
    heritability needs no variance components of its own.
    """
    solution = system.solved[0].astype(np.float64)
    mean_diagonal = float(solution @ solution / (solution @ system.rows[0]))
    return system.design.with_random_effect(
        model, solution, calibration * mean_diagonal, diagonal * mean_diagonal
    )

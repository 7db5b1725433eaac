"""The mixed model of a small cohort, with P as a matrix: GEMMA's model (Zhou and Stephens 2012)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hail_strat.kernels.calls import Calls, SampleMask
from hail_strat.methods.association.mixed.design import Design, Piece, VariantGroup, batches
from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import FAMILY, GENETIC, RESIDUAL, Moments, Search, Variances
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.standardized import DECODED_ENTRIES

#: They estimate only the information, which sets the steps and the standard error, not the maximum.
N_PROBES = 63
#: In standard errors: when the fit has converged, and when a left-out chromosome calls for a new one.
TOLERANCE, MATERIAL_STEP = 0.02, 0.5
#: The matrices P of one piece. With the tasks that run at a time, this bounds memory on any machine.
PIECE_BYTES, TASKS_AT_A_TIME = 32 << 20, 8


def fit_variances(kinship: Kinship, models: Sequence[NullModel], seed: int) -> list[Variances]:
    gram, families, mean_diagonal = kinship.gram, kinship.families, kinship.mean_diagonal

    def task(design: Design) -> Variances:
        search = Search(TOLERANCE)
        _maximize(search, gram, families, design, seed)
        return search.result(mean_diagonal, is_exact=True)

    fits: list[Variances] = []
    for batch in batches(models, TASKS_AT_A_TIME):
        designs = [Design.of(model, kinship.matrix.samples) for model in batch]
        fits += kinship.matrix.genotypes.engine.scatter(designs).map(task)
    return fits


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
        rest, everyone = gram * np.float32(2 * self.n_in_kinship), SampleMask.everyone(len(gram))
        step = DECODED_ENTRIES // len(gram)
        for part in (slice(start, start + step) for start in range(0, len(self.calls), step)):
            x = self.calls[part].decode(everyone, self.mean[part], self.scale[part])
            rest -= x.T @ x
        rest /= 2 * (self.n_in_kinship - len(self.calls))
        return rest


def with_random_effects(
    kinship: Kinship, groups: Sequence[VariantGroup], variances: Sequence[Variances], seed: int
) -> Iterator[Piece]:
    gram, families, samples = kinship.gram, kinship.families, kinship.matrix.samples

    def task(item: tuple[LeftOutVariants | None, dict[int, Design], bool]) -> dict[int, np.ndarray]:
        left_out, designs, may_refit = item
        rest = left_out.removed_from(gram) if left_out and designs else gram
        tolerance = MATERIAL_STEP if may_refit else np.inf
        return {
            phenotype: _maximize(Search(tolerance, variances[phenotype]), rest, families, design, seed)
            for phenotype, design in designs.items()
        }

    pieces = [
        (number, list(phenotypes))
        for number, group in enumerate(groups)
        for phenotypes in batches(list(group.tested), PIECE_BYTES // gram.nbytes)
    ]
    for batch in batches(pieces, TASKS_AT_A_TIME):
        items = []
        for number, phenotypes in batch:
            left_out, models = LeftOutVariants.of(kinship, groups[number].left_out), groups[number].tested
            designs = {
                p: Design.of(models[p], samples) for p in phenotypes if variances[p].changes(models[p])
            }
            items.append((left_out, designs, left_out is not None))
        results = kinship.matrix.genotypes.engine.stream(task, items, max(PIECE_BYTES, gram.nbytes))
        for (number, phenotypes), (_, designs, _), precisions in zip(batch, items, results, strict=True):
            models = groups[number].tested
            for phenotype, precision in precisions.items():
                models[phenotype] = _with_precision(models[phenotype], designs[phenotype], precision)
            yield Piece(number, phenotypes, [models[phenotype] for phenotype in phenotypes])


def _with_precision(model: NullModel, design: Design, precision: np.ndarray) -> NullModel:
    solution = design.adjusted(precision @ design.residuals)
    # The variance of a score is exact. The ratio is its average for a variant that relatives do not share.
    ratio = float(np.trace(precision, dtype=np.float64)) / design.degrees_of_freedom
    return design.with_random_effect(model, solution, ratio, precision.diagonal(), precision)


def _maximize(search: Search, gram: np.ndarray, families: Families, design: Design, seed: int) -> np.ndarray:
    """Take ``search`` to its end, and return P from before its last, immaterial step."""
    family = families.dense(len(gram))
    if len(design.at) < len(gram):
        gram, family = (matrix.take(design.at, 0).take(design.at, 1) for matrix in (gram, family))
    rows = np.vstack([design.residuals, design.probes(N_PROBES, seed)])
    while True:
        precision = _precision(search.components, gram, family, design)
        traces = [np.vecdot(precision, gram), np.vecdot(precision, family), precision.diagonal()]
        solved = rows @ precision
        search.advance(
            Moments.of(
                design, families, rows, solved, solved @ gram, np.array(traces, np.float64).sum(axis=1)
            )
        )
        if search.is_done:
            return precision


def _precision(components: np.ndarray, gram: np.ndarray, family: np.ndarray, design: Design) -> np.ndarray:
    weights = components.astype(np.float32)
    factor = weights[GENETIC] * gram
    if weights[FAMILY]:
        factor += weights[FAMILY] * family
    factor[np.diag_indices_from(factor)] += weights[RESIDUAL]
    invert_cholesky_factor(factor)
    whitened = np.linalg.qr(factor @ design.basis.T)[0]
    factor -= whitened @ (whitened.T @ factor)
    return factor.T @ factor


def invert_cholesky_factor(matrix: np.ndarray) -> None:
    """Overwrite a positive definite ``matrix`` = L L' with the inverse of L.

    By halves, so that matrix products do the work. That is as quick as SciPy's LAPACK wrappers, which hold
    the GIL and so would keep the chromosomes from running side by side.
    """
    if len(matrix) <= 64:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    half = len(matrix) // 2
    first, second = matrix[:half, :half], matrix[half:, half:]
    invert_cholesky_factor(first)
    below = matrix[half:, :half] @ first.T
    second -= below @ below.T
    invert_cholesky_factor(second)
    matrix[half:, :half] = -(second @ (below @ first))
    matrix[:half, half:] = 0

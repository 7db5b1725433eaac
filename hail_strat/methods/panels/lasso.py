"""The elastic net of SLAP, solved exactly over all variants with only its active ones decoded.

For each axis e, minimise |e - G b|^2 + lambda1 |b|_1 + lambda2 |b|^2, with G = X / sqrt(2). One streamed
pass checks the optimality condition of every variant, for several axes at once. The variants that violate it
most join the active set, and Newton's method solves that small problem exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from hail_strat.methods.standardized import Standardized

#: The optimality conditions hold to this share of lambda1.
TOLERANCE = 1e-4
#: Each stage of the path lowers the penalty by this factor. Only the last stage is solved closely.
PATH_STEP, PATH_TOLERANCE = 0.5, 0.2
MIN_CANDIDATES = 128
#: These fill the kernels' 16 columns in a precise pass; more would only hold more gradients at a time.
AXES_PER_PASS = 8
MAX_PASSES, MAX_STEPS = 200, 500
#: Damps Newton's step beyond the rounding of float32: copies of one variant make the system singular.
DAMPING = 2e-6


@dataclass
class SparseFit:
    """One axis: the ``variants`` with a ``coefficient`` other than 0, at the lambda1 ``penalty``."""

    target: np.ndarray
    residual: np.ndarray
    penalty: float
    variants: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    coefficients: np.ndarray = field(default_factory=lambda: np.empty(0))
    #: G'G of ``variants``.
    gram: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    converged: bool = False


def elastic_net(
    x: Standardized,
    targets: np.ndarray,
    lambda1: float,
    lambda2: float,
    *,
    enough: int | None = None,
    given: np.ndarray | None = None,
) -> list[SparseFit]:
    """Follow each column of ``targets`` down the penalty path to ``lambda1``, or to ``enough`` variants.

    ``given`` holds orthonormal columns that are in every regression, with no penalty.
    """
    basis = np.empty((x.n_samples, 0), np.float32) if given is None else given

    def read_rows(variants: np.ndarray) -> np.ndarray:
        rows = x.dense(variants)
        rows *= 0.5**0.5
        return rows - rows @ basis @ basis.T if basis.size else rows

    targets = targets - basis @ (basis.T @ targets)
    fits = [SparseFit(target, target, np.inf) for target in np.ascontiguousarray(targets.T)]
    for _ in range(MAX_PASSES * -(-len(fits) // AXES_PER_PASS)):
        unsolved = [fit for fit in fits if not fit.converged][:AXES_PER_PASS]
        if not unsolved:
            break
        gradients = x.times(np.column_stack([fit.residual for fit in unsolved]), precise=True)
        for fit, gradient in zip(unsolved, gradients.T, strict=True):
            _advance(read_rows, fit, gradient * 2**0.5, lambda1, lambda2, enough or x.n_used + 1)
    return fits


def _advance(
    read_rows: Callable[[np.ndarray], np.ndarray],
    fit: SparseFit,
    gradient: np.ndarray,
    lambda1: float,
    lambda2: float,
    enough: int,
) -> None:
    """``gradient`` is 2 G'r: at the optimum, +-penalty on the active variants and smaller elsewhere."""
    error = gradient[fit.variants] - 2 * lambda2 * fit.coefficients - fit.penalty * np.sign(fit.coefficients)
    strength = np.abs(gradient)
    strength[fit.variants] = 0
    if np.isinf(fit.penalty):
        fit.penalty = max(lambda1, strength.max())
    violation = max(strength.max() / fit.penalty - 1, np.abs(error).max(initial=0) / fit.penalty)
    is_last = fit.penalty == lambda1 or len(fit.variants) >= enough
    if is_last and violation <= TOLERANCE:
        fit.converged, fit.gram = True, fit.gram[:0, :0].copy()
        return
    if not is_last and violation <= PATH_TOLERANCE:
        fit.penalty = max(lambda1, PATH_STEP * fit.penalty)
    # Variants just short of the bound come too: they are the likeliest to cross it next.
    near = np.flatnonzero(strength > 0.9 * fit.penalty)
    near = near[np.argsort(-strength[near], kind="stable")[: max(MIN_CANDIDATES, len(fit.variants))]]
    working = np.concatenate([fit.variants, near])
    closeness = TOLERANCE if is_last or fit.penalty == lambda1 else PATH_TOLERANCE
    _solve(fit, working, read_rows(working), lambda2, closeness / 2)


def _solve(fit: SparseFit, working: np.ndarray, rows: np.ndarray, lambda2: float, tolerance: float) -> None:
    """Update ``fit`` to the optimum over the ``working`` variants, which start with its active ones."""
    bound, n_samples = fit.penalty / 2, rows.shape[1]
    b = np.zeros(len(working))
    active = np.arange(len(fit.variants))
    b[active], gram, residual = fit.coefficients, fit.gram, fit.residual
    batch = len(working)
    for _ in range(MAX_STEPS):
        gradient = rows @ residual.astype(np.float32) - lambda2 * b
        excess = np.where(b == 0, np.abs(gradient) - bound, 0)
        error = np.abs(gradient - bound * np.sign(b))[active].max(initial=0)
        if max(excess.max(), error) <= tolerance * bound:
            break
        # No more variants enter than the samples can tell apart.
        room = max(1, min(batch, (n_samples - len(active)) // 2))
        entering = np.argsort(-excess, kind="stable")[: min(room, (excess > tolerance * bound).sum())]
        if batch == 1 and error > tolerance * bound:
            entering = entering[:0]
        active = np.concatenate([active, entering])
        gram = _extended(gram, (rows[entering] @ rows.T)[:, active])
        signs = np.sign(np.where(b != 0, b, gradient))[active]
        step, is_full = _step(gram, b[active], signs, gradient[active] - bound * signs, lambda2)
        batch = min(2 * batch, len(working)) if is_full else max(1, len(entering) // 4)
        change = np.zeros(len(b), np.float32)
        change[active] = step
        b[active] += step
        residual = residual - change @ rows
        kept = np.flatnonzero(b[active])
        active, gram = active[kept], gram.take(kept, 0).take(kept, 1)
    fit.variants, fit.coefficients, fit.gram = working[active], b[active], gram
    # The residual is computed afresh, so that rounding errors do not build up.
    fit.residual = fit.target - b.astype(np.float32) @ rows


def _extended(gram: np.ndarray, new_rows: np.ndarray) -> np.ndarray:
    return np.block([[gram, new_rows[:, : len(gram)].T], [new_rows]])


def _step(
    gram: np.ndarray, b: np.ndarray, signs: np.ndarray, slope: np.ndarray, lambda2: float
) -> tuple[np.ndarray, bool]:
    """A step that lowers the objective and changes no sign, and whether it is the full one.

    The full step sets to 0 every coefficient that Newton's would carry across 0, and solves for the others.
    If that does not lower the objective, the step stops at the first crossing (Lawson-Hanson).
    """
    system = gram.copy()
    system[np.diag_indices(len(b))] += lambda2 + DAMPING * gram.trace()
    # The transpose is in LAPACK's order, and symmetric, so nothing is copied.
    factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)[0]
    full = _pinned_step(factor, b, signs, slope, np.ones(len(b), bool))
    if 2 * slope @ full > full @ (gram @ full.astype(np.float32) + lambda2 * full):
        return full, True
    step = _pinned_step(factor, b, signs, slope, b == 0)
    crossing = np.flatnonzero(signs * (b + step) < 0)
    if crossing.size:
        reach = -b[crossing] / step[crossing]
        step *= reach.min()
        first = crossing[reach <= reach.min() * (1 + 1e-6)]
        step[first] = -b[first]
    return step, False


def _pinned_step(
    factor: np.ndarray, b: np.ndarray, signs: np.ndarray, slope: np.ndarray, pinnable: np.ndarray
) -> np.ndarray:
    """Newton's step, with each ``pinnable`` coefficient that would change sign pinned at 0.

    Pins are Lagrange constraints, so that the Cholesky ``factor`` serves for every set of them.
    """

    def divide(vectors: np.ndarray, transposed: bool = False) -> np.ndarray:
        single = vectors.astype(np.float32, copy=False)
        return solve_triangular(factor, single, trans=int(transposed), lower=True, check_finite=False)

    free = cho_solve((factor, True), slope.astype(np.float32), check_finite=False).astype(np.float64)
    step, pinned, pins = free, np.empty(0, int), np.empty((len(b), 0))
    while (crossing := np.flatnonzero(pinnable & (signs * (b + step) < 0))).size:
        units = np.zeros((len(b), len(crossing)), np.float32, order="F")
        units[crossing, np.arange(len(crossing))] = 1
        pinned, pins = np.concatenate([pinned, crossing]), np.hstack([pins, divide(units)])
        multipliers = np.linalg.solve(pins.T @ pins, (b + free)[pinned])
        step = free - divide(pins @ multipliers, transposed=True)
        step[pinned] = -b[pinned]
    return step

"""SLAP's elastic net against scikit-learn's, at an equal objective.

    python -m benchmarks.slap --bfile DATA/kg2504/kg2504

Both solve the paper's problem for the same six eigenfunctions. Ours starts from packed genotypes;
scikit-learn is handed the dense matrix in the order it likes, and its making is not timed. Its tolerance is
tightened until its objective is within ``--gap`` of ours, and only that last run counts. Unset
OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first.
"""

import argparse
import time
import warnings

import numpy as np
from sklearn.linear_model import ElasticNet

from hail_strat.data.keywords import settings_of
from hail_strat.methods.laplacian import eigenfunctions
from hail_strat.methods.panels.lasso import elastic_net
from hail_strat.pipeline.gram import screened_matrix
from hail_strat.pipeline.opening import open_study
from hail_strat.pipeline.screening import screen

LAMBDA1, LAMBDA2 = 1.0, 1e-6


def assess(g: np.ndarray, axes: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """In float64: the summed objective, and the worst breach of optimality as a share of lambda1."""
    residuals = axes - g @ b
    gradient = (2 * g.T @ residuals - 2 * LAMBDA2 * b) / LAMBDA1
    breach = np.where(b == 0, np.abs(gradient) - 1, np.abs(gradient - np.sign(b))).max()
    return float((residuals**2).sum() + LAMBDA1 * np.abs(b).sum() + LAMBDA2 * (b**2).sum()), float(breach)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--bfile", required=True)
    parser.add_argument("--k", type=int, default=6)
    parser.add_argument("--gap", type=float, default=1e-5, help="relative difference that counts as equal")
    parser.add_argument("--dtype", choices=("float64", "float32"), default="float64", help="scikit-learn's")
    arguments = parser.parse_args()

    settings = settings_of("laplacian", {"preset": "paper"})
    with open_study(arguments.bfile, settings) as (study, _):
        x = screened_matrix(study, screen(study, settings.screening))
        axes = eigenfunctions(x, study.threads, k=arguments.k, epsilon=1.1).vectors[x.samples]
        times = []
        for _ in range(3):
            start = time.perf_counter()
            fits = elastic_net(x, axes, LAMBDA1, LAMBDA2)
            times.append(time.perf_counter() - start)
        g = x.dense(np.arange(x.genotypes.n_variants)).astype(np.float64).T / 2**0.5
    b = np.zeros((g.shape[1], arguments.k))
    for column, fit in zip(b.T, fits, strict=True):
        column[fit.variants] = fit.coefficients
    ours, (best, breach) = float(np.median(times)), assess(g, axes, b)
    print(f"{g.shape[0]:,} samples x {g.shape[1]:,} variants, K = {arguments.k}\n")
    print("| solver | seconds | objective | worst breach of optimality | times ours |\n|---|---|---|---|---|")
    print(f"| hail-strat | {ours:.2f} | {best:.8f} | {breach:.1e} | 1 |", flush=True)

    theirs, strength = np.asfortranarray(g, arguments.dtype), LAMBDA1 / 2 + LAMBDA2
    warnings.filterwarnings("ignore", "Objective did not converge")
    for tolerance in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6):
        peer = ElasticNet(
            strength / len(g),
            l1_ratio=LAMBDA1 / 2 / strength,
            fit_intercept=False,
            copy_X=False,
            tol=tolerance,
            max_iter=100_000,
        )
        start = time.perf_counter()
        peer.fit(theirs, axes.astype(theirs.dtype))
        seconds = time.perf_counter() - start
        objective, breach = assess(g, axes, peer.coef_.reshape(arguments.k, -1).T.astype(np.float64))
        cells = f"{seconds:.2f} | {objective:.8f} | {breach:.1e} | {seconds / ours:.1f}"
        print(f"| ElasticNet, tol {tolerance:g} | {cells} |", flush=True)
        if objective <= best * (1 + arguments.gap):
            break


if __name__ == "__main__":
    main()

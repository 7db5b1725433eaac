"""How far a run's files are from the exact float64 answer. Shares no code with the product."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
from bed_reader import open_bed

from benchmarks.inputs import Fileset

GENOTYPES_PER_BLOCK = 2**23
# Samples squared times variants. Above it the residuals alone are reported.
MAX_EXACT_WORK = 3e12
VARIANTS_CHECKED = 200


def _table(out: Path, suffix: str) -> pd.DataFrame:
    return pd.read_csv(f"{out}{suffix}", sep="\t", dtype={"CHR": str})


def _standardized(fileset: Fileset, fitted: np.ndarray) -> Iterator[np.ndarray]:
    """(n_fitted, n_variants) blocks of the polymorphic variants, scaled as in Price et al. (2006)."""
    step = max(GENOTYPES_PER_BLOCK // fitted.size, 1)
    with open_bed(fileset.path(".bed")) as bed:
        autosomal = np.flatnonzero(np.isin(bed.chromosome, np.arange(23).astype(str)))
        for start in range(0, autosomal.size, step):
            calls = bed.read((fitted, autosomal[start : start + step]), dtype="int8").T
            called = calls >= 0
            calls *= called
            n_called, total = called.sum(axis=1, keepdims=True), calls.sum(axis=1, keepdims=True)
            p = (1 + total) / (2 + 2 * n_called)
            block = calls - total / np.maximum(n_called, 1)
            block *= called
            block /= np.sqrt(p * (1 - p))
            yield block[((total > 0) & (total < 2 * n_called))[:, 0]].T


def exact_eigenvalues(fileset: Fileset, fitted: np.ndarray, k: int) -> np.ndarray | None:
    """The top eigenvalues of the dense Gram matrix, kept beside the input; None where too costly."""
    if fitted.size**2 * fileset.shape[1] > MAX_EXACT_WORK:
        return None

    def make(path: Path) -> None:
        gram, n_variants = np.zeros((fitted.size, fitted.size), order="F"), 0
        for block in _standardized(fileset, fitted):
            gram = scipy.linalg.blas.dsyrk(1.0, block, beta=1.0, c=gram, overwrite_c=True)
            n_variants += block.shape[1]
        top = scipy.linalg.eigvalsh(gram, lower=False, subset_by_index=(fitted.size - k, fitted.size - 1))
        np.savetxt(path, top[::-1] / (2 * n_variants))

    digest = hashlib.sha256(fitted.tobytes()).hexdigest()[:8]
    return np.loadtxt(fileset.derived(f".eigenvalues-{k}-{digest}", make))


def axis_errors(fileset: Fileset, out: Path) -> dict[str, float]:
    """For a fit on every autosomal variant: the worst |Gv - lambda v| / lambda, and eigenvalue error."""
    fitted = np.flatnonzero(_table(out, ".samples").STATUS == "fitted")
    axes = _table(out, ".eigenvec").to_numpy()[fitted, 2:].astype(float)
    eigenvalues = np.loadtxt(f"{out}.eigenval")

    def make(path: Path) -> None:
        product, n_variants = np.zeros_like(axes), 0
        for block in _standardized(fileset, fitted):
            product += block @ (block.T @ axes)
            n_variants += block.shape[1]
        np.savetxt(path, np.linalg.norm(product / (2 * n_variants) / eigenvalues - axes, axis=0))

    # Several cells find the very same axes, and the check costs a float64 pass.
    digest = hashlib.sha256(axes.tobytes() + eigenvalues.tobytes()).hexdigest()[:16]
    errors = {"residual": np.loadtxt(fileset.derived(f".residuals-{digest}", make)).max()}
    exact = exact_eigenvalues(fileset, fitted, eigenvalues.size)
    if exact is not None:
        errors["eigenvalue"] = np.abs(eigenvalues / exact - 1).max()
    return errors


def beta_errors(fileset: Fileset, out: Path, n_phenotypes: int) -> dict[str, float]:
    """The worst error of BETA, in standard errors, against one regression a variant on the run's axes.

    A mixed model's BETA is not that regression's: ``benchmarks.mixed_model`` checks its test instead.
    """
    if json.loads(Path(f"{out}.summary.json").read_text()).get("test") == "linear mixed":
        return {}
    phenotype = pd.read_csv(fileset.phenotypes(n_phenotypes), sep="\t").Y1.to_numpy()
    assoc = _table(out, ".assoc" if n_phenotypes == 1 else ".Y1.assoc")
    covariates = _table(out, ".covar").to_numpy()[:, 2:].astype(float)
    tested = _table(out, ".samples").STATUS.isin(["fitted", "projected"]).to_numpy()
    rows = np.flatnonzero(assoc.BETA.notna() & assoc.CHR.isin(np.arange(23).astype(str)))
    rows = rows[:: max(rows.size // VARIANTS_CHECKED, 1)]
    errors = []
    with open_bed(fileset.path(".bed")) as bed:
        for row in rows:
            dosage = bed.read(np.s_[:, row], dtype="float64")[:, 0]
            used = tested & ~np.isnan(dosage)
            design = np.column_stack([dosage, np.ones(dosage.size), covariates])[used]
            beta = np.linalg.solve(design.T @ design, design.T @ phenotype[used])[0]
            errors.append(abs(assoc.BETA[row] - beta) / assoc.SE[row])
    return {"beta/SE": max(errors)}

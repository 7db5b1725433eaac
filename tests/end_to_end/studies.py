"""Small studies written without the product, and plain float64 twins of what it should make of them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal


def draw(n_samples, n_variants, *, seed=0, missing=0.0, fst=0.1):
    """A1 counts (n_variants, n_samples) with NaN for no call; samples alternate between two populations."""
    random = np.random.default_rng(seed)
    ancestral, spread = random.uniform(0.2, 0.8, (n_variants, 1)), (1 - fst) / fst
    frequencies = random.beta(ancestral * spread, (1 - ancestral) * spread, (n_variants, 2))
    dosages = random.binomial(2, frequencies[:, np.arange(n_samples) % 2]).astype(float)
    dosages[random.random(dosages.shape) < missing] = np.nan
    return dosages


def heights(n_samples, seed=1):
    return np.round(
        170 + 4 * (np.arange(n_samples) % 2) + 5 * np.random.default_rng(seed).normal(size=n_samples), 3
    )


def diseases(n_samples, seed=2):
    risk = 0.3 + 0.3 * (np.arange(n_samples) % 2)
    return (np.random.default_rng(seed).random(n_samples) < risk).astype(int)


def sample_ids(n_samples):
    return [f"s{number}" for number in range(n_samples)]


def write_fileset(prefix, dosages, *, chromosomes="1", ids=None, sex=0, phenotype=-9, first_variant=0):
    n_variants, n_samples = dosages.shape
    codes = np.zeros((n_variants, -(-n_samples // 4) * 4), np.uint8)
    codes[:, :n_samples] = np.select([dosages == 2, dosages == 1, dosages == 0], [0, 2, 3], 1)
    packed = (codes.reshape(n_variants, -1, 4) << np.uint8([0, 2, 4, 6])).sum(axis=2, dtype=np.uint8)
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    numbers, ids = first_variant + np.arange(n_variants), ids or sample_ids(n_samples)
    variants = {"CHR": chromosomes, "SNP": [f"v{n}" for n in numbers], "CM": 0, "BP": 1 + 50_000 * numbers}
    pd.DataFrame(variants | {"A1": "A", "A2": "G"}).to_csv(
        f"{prefix}.bim", sep="\t", header=False, index=False
    )
    samples = {"FID": ids, "IID": ids, "PAT": 0, "MAT": 0, "SEX": sex, "PHENOTYPE": phenotype}
    pd.DataFrame(samples).to_csv(f"{prefix}.fam", sep=" ", header=False, index=False)


def write_columns(path, ids=None, **columns):
    ids = ids or sample_ids(len(next(iter(columns.values()))))
    pd.DataFrame({"FID": ids, "IID": ids, **columns}).to_csv(path, sep="\t", index=False, na_rep="NA")


def read(path, **options):
    text = dict.fromkeys(["FID", "#FID", "IID", "CHR", "SNP"], str)
    return pd.read_csv(path, sep=r"\s+", dtype=text, keep_default_na=False, na_values=["NA"], **options)


def summary(prefix="out"):
    return json.loads(Path(f"{prefix}.summary.json").read_text())


def contents(paths):
    """By name. A summary loses what holds the time at which a large file was written."""

    def content(path):
        if not path.name.endswith(".summary.json"):
            return path.read_bytes()
        return re.sub(r'"(stamp|crc32)": .*', "", path.read_text())

    return {path.name: content(path) for path in map(Path, paths)}


def needed_mb(message):
    return int(re.search(r"needs about ([\d,]+) MB", message)[1].replace(",", ""))


def scores(prefix="out"):
    return read(f"{prefix}.eigenvec").iloc[:, 2:].to_numpy()


def statuses(prefix="out"):
    return read(f"{prefix}.samples")["STATUS"].to_numpy()


def fitted_variants(prefix="out"):
    with np.load(f"{prefix}.model") as model:
        return np.array([int(name[1:]) for name in model["SNP"].tobytes().decode().split("\n")])


def naive_axes(dosages):
    """Eigenvalues and eigenvectors, largest first, by Price et al. (2006)."""
    n_called, total = (~np.isnan(dosages)).sum(axis=1)[:, None], np.nansum(dosages, axis=1)[:, None]
    varies = ((total > 0) & (total < 2 * n_called))[:, 0]
    dosages, n_called, total = dosages[varies], n_called[varies], total[varies]
    frequency = (1 + total) / (2 + 2 * n_called)
    x = np.nan_to_num(dosages - total / n_called) / np.sqrt(frequency * (1 - frequency))
    _, singular_values, vectors = np.linalg.svd(x, full_matrices=False)
    return singular_values**2 / (2 * len(x)), vectors.T


def naive_linear(dosages, phenotype, predictors):
    """NMISS, BETA, SE and CHISQ of one least-squares fit a variant; NaN where there is nothing to fit."""
    rows = np.full((len(dosages), 4), np.nan)
    for row, genotype in zip(rows, dosages, strict=True):
        present = ~np.isnan(genotype + phenotype + predictors.sum(axis=1))
        row[0] = n = present.sum()
        design, both = np.c_[np.ones(n), predictors[present]], np.c_[genotype, phenotype][present]
        if n < design.shape[1] + 2:
            continue
        coefficients, _, rank, _ = np.linalg.lstsq(design, both)
        g, y = (both - design @ coefficients).T
        if g @ g > 1e-9 and y @ y > 1e-9:
            beta = g @ y / (g @ g)
            variance = np.sum((y - beta * g) ** 2) / (n - rank - 1) / (g @ g)
            row[1:] = beta, np.sqrt(variance), (n - rank) * beta * (g @ y) / (y @ y)
    return pd.DataFrame(rows, columns=["NMISS", "BETA", "SE", "CHISQ"])


def assert_axes_are_right(dosages, prefix="out"):
    """For the samples and variants that the run says it fitted; by residuals, since axes may tie."""
    fitted = statuses(prefix) == "fitted"
    values, vectors = naive_axes(dosages[fitted_variants(prefix)][:, fitted])
    ours, our_values = scores(prefix)[fitted], np.loadtxt(f"{prefix}.eigenval", ndmin=1)
    assert_allclose(our_values, values[: len(our_values)], rtol=1e-4)
    assert_allclose(ours.T @ ours, np.eye(len(our_values)), atol=1e-4)
    assert_allclose((vectors * values) @ (vectors.T @ ours) / our_values, ours, atol=1e-3)


def assert_tests_are_right(dosages, phenotype, covariates=(), *, prefix="out", rows=slice(None), rtol=1e-3):
    is_tested = np.isin(statuses(prefix), ["fitted", "projected"])
    predictors = np.column_stack([scores(prefix), *covariates])
    expected = naive_linear(dosages[rows], np.where(is_tested, phenotype, np.nan), predictors)
    ours = read(f"{prefix}.assoc").iloc[rows]
    assert expected["CHISQ"].notna().any()
    assert_allclose(ours[expected.columns], expected, rtol=rtol, atol=1e-4)
    assert_array_equal(ours["NOTE"] == ".", expected["CHISQ"].notna())

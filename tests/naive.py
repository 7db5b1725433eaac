"""Plain float64 twins of the fast code. They share nothing with it.

Dosages are (n_variants, n_samples), with NaN for a missing call.
"""

import numpy as np
from bed_reader import open_bed
from scipy import optimize, special, stats


def read_dosages(prefix):
    """Through bed-reader, the oracle for our packed reader."""
    prefix = getattr(prefix, "prefix", prefix)
    with open(f"{prefix}.fam") as fam, open(f"{prefix}.bim") as bim:
        shape = {"iid_count": len(fam.readlines()), "sid_count": len(bim.readlines())}
    return open_bed(f"{prefix}.bed", **shape).read(dtype="float64").T


def standardize(dosages):
    """Price's X, without the monomorphic variants."""
    n, total = (~np.isnan(dosages)).sum(axis=1), np.nansum(dosages, axis=1)
    keep = (total > 0) & (total < 2 * n)
    p = (1 + total[keep]) / (2 + 2 * n[keep])
    centred = np.nan_to_num(dosages[keep] - (total[keep] / n[keep])[:, None])
    return centred / np.sqrt(p * (1 - p))[:, None]


def gram(dosages):
    x = standardize(dosages)
    return x.T @ x / (2 * len(x))


def relationships(dosages):
    """The GRM, and each pair's number of variants."""
    frequency, called = np.nanmean(dosages, axis=1, keepdims=True) / 2, 1.0 * ~np.isnan(dosages)
    x = np.nan_to_num(dosages - 2 * frequency) / np.sqrt(2 * frequency * (1 - frequency))
    return x.T @ x / (called.T @ called), called.T @ called


def eigenpairs(dosages):
    values, vectors = np.linalg.eigh(gram(dosages))
    return values[::-1], vectors[:, ::-1]


def _residual(values, design):
    return values - design @ np.linalg.lstsq(design, values, rcond=None)[0]


def linear_test(dosage, phenotype, predictors):
    """n, beta, its standard error, the adjusted and the Armitage chi-square of one variant."""
    rows = ~np.isnan(dosage + phenotype + predictors.sum(axis=1))
    n, design = rows.sum(), np.column_stack([np.ones(rows.sum()), predictors[rows]])
    g, y, rank = (
        _residual(dosage[rows], design),
        _residual(phenotype[rows], design),
        np.linalg.matrix_rank(design),
    )
    beta = g @ y / (g @ g)
    error = np.sqrt(((y - beta * g) ** 2).sum() / (n - rank - 1) / (g @ g))
    raw = n * np.corrcoef(dosage[rows], phenotype[rows])[0, 1] ** 2
    return n, beta, error, (n - rank) * np.corrcoef(g, y)[0, 1] ** 2, raw


def null_probabilities(phenotype, predictors):
    design = np.column_stack([np.ones(len(phenotype)), predictors])
    beta = np.zeros(design.shape[1])
    for _ in range(30):
        mu = special.expit(design @ beta)
        beta += np.linalg.solve(design.T * (mu * (1 - mu)) @ design, design.T @ (phenotype - mu))
    return special.expit(design @ beta)


def score_spread(phenotype, predictors, mu):
    """The root of the squared residuals over their expectation; at least 1."""
    weights = mu * (1 - mu)
    design = np.column_stack([np.ones(len(mu)), predictors]) * np.sqrt(weights)[:, None]
    leverage = (design * np.linalg.pinv(design).T).sum(axis=1)
    return np.sqrt(max(((phenotype - mu) ** 2).sum() / (weights * (1 - leverage)).sum(), 1))


def score_test(dosage, phenotype, predictors, mu):
    """The log odds ratio and P of one variant, with the saddlepoint tail where |z| > 2."""
    spread = score_spread(phenotype, predictors, mu)
    rows = ~np.isnan(dosage)
    design, mu = np.column_stack([np.ones(rows.sum()), predictors[rows]]), mu[rows]
    root = np.sqrt(mu * (1 - mu))
    g = _residual(dosage[rows] * root, design * root[:, None]) / root
    score, variance = g @ (phenotype[rows] - mu) / spread, ((g * root) ** 2).sum()
    if score**2 <= 4 * variance:
        return spread * score / variance, stats.chi2.sf(score**2 / variance, 1)

    def tail(target):
        def slope(t):
            return g @ (special.expit(special.logit(mu) + t * g) - mu) - target

        if slope(-1e4) * slope(1e4) > 0:
            return np.nan, 0.0
        t = optimize.brentq(slope, -1e4, 1e4)
        tilted = special.expit(special.logit(mu) + t * g)
        cgf = (np.logaddexp(np.log1p(-mu), np.log(mu) + t * g) - t * g * mu).sum()
        w, v = np.sqrt(2 * (t * target - cgf)), abs(t) * np.sqrt(g**2 @ (tilted * (1 - tilted)))
        return t, stats.norm.sf(w + np.log(v / w) / w)

    (beta, own), (_, other) = tail(score), tail(-score)
    return spread * beta, own + other


def logistic_fit(dosage, phenotype, predictors, *, firth=False, tilt=0.0):
    """The log odds ratio and its standard error, by a general minimiser."""
    rows = ~np.isnan(dosage)
    design, y = np.column_stack([np.ones(rows.sum()), predictors[rows], dosage[rows]]), phenotype[rows]

    def information(beta):
        return design.T * (special.expit(design @ beta) * special.expit(-design @ beta)) @ design

    def loss(beta):
        penalty = np.linalg.slogdet(information(beta))[1] / 2 if firth else 0
        return np.logaddexp(0, (1 - 2 * y) * (design @ beta)).sum() - penalty - tilt * beta[-1]

    beta = optimize.minimize(loss, np.zeros(design.shape[1]), jac="3-point").x
    return beta[-1], np.sqrt(np.linalg.inv(information(beta))[-1, -1])


def empirical_p(dosage, phenotype, predictors):
    """The saddlepoint P of the linear score, if each residual is drawn from all of them."""
    design = np.column_stack([np.ones(len(dosage)), predictors])
    g, residuals = _residual(dosage, design), _residual(phenotype, design)
    score = g @ residuals * np.sqrt(1 - design.shape[1] / len(g))

    def tail(target):
        def moment(t, order):
            return special.softmax(t * np.outer(g, residuals), axis=1) @ residuals**order

        t = optimize.brentq(lambda t: g @ moment(t, 1) - target, -1e3, 1e3, xtol=1e-8)
        cgf = (special.logsumexp(t * np.outer(g, residuals), axis=1) - np.log(len(g))).sum()
        w, v = np.sqrt(2 * (t * target - cgf)), abs(t) * np.sqrt(g**2 @ (moment(t, 2) - moment(t, 1) ** 2))
        return stats.norm.sf(w + np.log(v / w) / w)

    return tail(score) + tail(-score)


def generalized_test(dosage, phenotype, predictors, covariance):
    """Beta, its standard error and the score chi-square, by least squares on whitened rows."""
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    design = whiten @ np.column_stack([np.ones(len(dosage)), predictors])
    g, y = _residual(whiten @ dosage, design), _residual(whiten @ phenotype, design)
    beta, degrees = g @ y / (g @ g), len(g) - design.shape[1]
    error = np.sqrt(((y - beta * g) ** 2).sum() / (degrees - 1) / (g @ g))
    return beta, error, degrees * (g @ y) ** 2 / (g @ g) / (y @ y)


def r_squared(first, second):
    rows = ~np.isnan(first + second)
    if rows.sum() < 2 or np.ptp(first[rows]) == 0 or np.ptp(second[rows]) == 0:
        return 0.0
    return np.corrcoef(first[rows], second[rows])[0, 1] ** 2


def kinship(first, second):
    """KING-robust, between families."""
    rows = ~np.isnan(first + second)
    fewer = min((first[rows] == 1).sum(), (second[rows] == 1).sum())
    return 0.5 - ((first[rows] - second[rows]) ** 2).sum() / (4 * fewer) if fewer else np.nan


def least_squares_scores(dosages, mean, scale, loadings):
    x = (dosages - mean[:, None]) * scale[:, None]
    return np.array([np.linalg.lstsq(loadings[~np.isnan(c)], c[~np.isnan(c)], rcond=None)[0] for c in x.T])

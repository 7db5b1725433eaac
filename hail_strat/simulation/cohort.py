"""Who the samples are: ancestry, families, outliers and phenotypes."""

from dataclasses import field

import numpy as np
import polars as pl

from hail_strat.simulation.options import ISOLATED_DEMES, RING_DEMES, SimulationOptions
from plink_adapter.frozen import frozen

# Share of the cases, and of the controls, that come from population 1 (Price et al. 2006).
MISMATCH = {"moderate": (0.6, 0.4), "extreme": (0.5, 0.0)}
INVERSION_FREQUENCY = 0.3


@frozen
class SimulatedSamples:
    """The samples, as the genotypes need to know them.

    Attributes
    ----------
    truth : DataFrame
        POPULATION, ANCESTRY and whatever else is true of each sample.
    is_case : (n_samples,) bool array
    source : (n_samples,) int array or None
        The column of population frequencies that a sample draws from; None when all are admixed.
    families : (n_families, family_size) int array
        Sample indices: father, mother, children.
    outliers : (n_outliers,) int array
    inverted : (2, n_samples) bool array or None
        Whether each haplotype carries the inversion.
    inversion_from_second : (2, n_families, n_children) bool array or None
        Whether a child has the inversion's region from each parent's second haplotype.
    """

    truth: pl.DataFrame
    is_case: np.ndarray
    source: np.ndarray | None
    height: np.ndarray | None = None
    families: np.ndarray = field(default_factory=lambda: np.empty((0, 3), int))
    outliers: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    inverted: np.ndarray | None = None
    inversion_from_second: np.ndarray | None = None


def draw_cohort(options: SimulationOptions, rng: np.random.Generator) -> SimulatedSamples:
    """Draw the samples of ``options.design``."""
    design = {"admixed": _admixed, "populations": _populations, "ring": _ring}.get(
        options.design, _mismatched
    )
    return design(options, rng)


def inherit(haplotypes: np.ndarray, families: np.ndarray, from_second: np.ndarray) -> None:
    """Overwrite the children in ``haplotypes`` (2, ..., n_samples) with one haplotype from each parent."""
    for parent in range(2):
        first, second = haplotypes[..., families[:, parent, None]]
        haplotypes[parent][..., families[:, 2:]] = np.where(from_second[parent], second, first)


def _names(stem: str, numbers: np.ndarray) -> pl.Series:
    return stem + pl.Series(numbers + 1).cast(pl.String)


def _mismatched(options: SimulationOptions, rng: np.random.Generator) -> SimulatedSamples:
    n_cases = options.samples // 2
    order = rng.permutation(options.samples)
    is_case = order < n_cases
    of_cases, of_controls = MISMATCH[options.design]
    in_first = np.where(
        is_case,
        order < round(of_cases * n_cases),
        order - n_cases < round(of_controls * (options.samples - n_cases)),
    )
    source = np.where(in_first, 0, 1)
    truth = pl.DataFrame({"POPULATION": _names("pop", source), "ANCESTRY": in_first.astype(float)})
    return SimulatedSamples(truth, is_case, source)


def _admixed(options: SimulationOptions, rng: np.random.Generator) -> SimulatedSamples:
    """Cases and controls in equal numbers, from a population whose ancestry is uniform on [0, 1]."""
    is_case = rng.permutation(options.samples) < options.samples // 2
    grid = np.linspace(0, 1, 4097)
    # This scaling to a mean of 0.5 is the paper's 0.5 log(r) r^a / (r - 1), and is defined at r = 1.
    odds = options.risk_ratio**grid
    risk = 0.5 * odds / np.mean((odds[1:] + odds[:-1]) / 2)
    ancestry = rng.random(options.samples)
    for members, density in ((is_case, risk), (~is_case, 1 - risk)):
        cumulative = np.cumsum(np.r_[0, density[1:] + density[:-1]])
        ancestry[members] = np.interp(ancestry[members], cumulative / cumulative[-1], grid)
    population = _names("pop", np.where(ancestry > 0.5, 0, 1))
    return SimulatedSamples(pl.DataFrame({"POPULATION": population, "ANCESTRY": ancestry}), is_case, None)


def _confounded_phenotypes(gradient: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Disease (30% to 70%) and height (165 to 175 cm, SD 7) along a gradient from 0 to 1."""
    return rng.random(gradient.size) < 0.3 + 0.4 * gradient, rng.normal(165 + 10 * gradient, 7)


def _populations(options: SimulationOptions, rng: np.random.Generator) -> SimulatedSamples:
    n_samples, n_populations = options.samples, options.populations
    order = rng.permutation(n_samples)
    outliers, others = order[: options.outliers], order[options.outliers :]
    families = others[: options.families * options.family_size].reshape(-1, options.family_size)
    source = np.empty(n_samples, int)
    source[others] = np.arange(others.size)[::-1] % n_populations
    source[families] = np.arange(options.families)[:, None] % n_populations
    source[outliers] = n_populations + np.arange(options.outliers)

    gradient = source / max(n_populations - 1, 1)
    gradient[outliers] = 0.5
    role, family = np.full(n_samples, "unrelated"), np.full(n_samples, np.nan)
    role[outliers], role[families[:, :2]], role[families[:, 2:]] = "outlier", "parent", "child"
    family[families] = np.arange(options.families)[:, None]
    truth = pl.DataFrame(
        {
            "POPULATION": _names("pop", source).scatter(outliers, "outlier"),
            "ANCESTRY": gradient,
            "ROLE": role,
            "FAMILY": "family" + (pl.Series(family, nan_to_null=True).cast(pl.Int64) + 1).cast(pl.String),
        }
    )
    is_case, height = _confounded_phenotypes(gradient, rng)
    inverted = from_second = None
    if options.inversion:
        inverted = rng.random((2, n_samples)) < INVERSION_FREQUENCY
        from_second = rng.random((2, *families[:, 2:].shape)) < 0.5
        inherit(inverted, families, from_second)
        copies = 2 * inverted[0] if options.calls == "inbred" else inverted.sum(axis=0)
        truth = truth.with_columns(INVERSION=copies)
    return SimulatedSamples(truth, is_case, source, height, families, outliers, inverted, from_second)


def _ring(options: SimulationOptions, rng: np.random.Generator) -> SimulatedSamples:
    """ANCESTRY is the place on the ring, from 0 to 1, and missing in the isolated demes."""
    source = np.arange(options.samples) * (RING_DEMES + ISOLATED_DEMES) // options.samples
    on_ring = source < RING_DEMES
    place = np.where(on_ring, source / RING_DEMES, np.nan)
    population = _names("deme", source).zip_with(pl.Series(on_ring), _names("isolated", source - RING_DEMES))
    truth = pl.DataFrame({"POPULATION": population, "ANCESTRY": pl.Series(place, nan_to_null=True)})
    is_case, height = _confounded_phenotypes(np.nan_to_num(np.sin(np.pi * place) ** 2, nan=0.5), rng)
    return SimulatedSamples(truth, is_case, source, height)

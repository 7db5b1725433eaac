"""What P.summary.json holds."""

import math
import platform
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.fit import Fit
from hail_strat.data.keywords import described
from hail_strat.methods.correlations import squared_correlations
from hail_strat.output.verdict import verdict
from hail_strat.support.version import __version__
from plink_adapter.chromosomes import Chromosome
from plink_adapter.phenotypes import Phenotype

#: An axis that shares this much variance with the call rate is an artefact of the assay.
ARTEFACT_R2 = 0.5
#: With fewer samples, chance alone gives an axis a sizeable r2.
MIN_R2_SAMPLES = 30
MAX_LISTED_COMPONENTS = 20


def summarize(analysis: Analysis) -> dict[str, Any]:
    cohort, fit = analysis.cohort, analysis.fit
    shares = axis_r2(analysis, cohort.phenotypes[0] if cohort.phenotypes else None)
    summary: dict[str, Any] = {
        "command": analysis.command,
        "versions": {
            "hail_strat": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "polars": pl.__version__,
        },
        "input": cohort.source.names,
        "engine": analysis.engine,
        "settings": described(analysis.settings),
        "warnings": list(analysis.journal.warnings),
        "samples": {
            "read": cohort.sample_filters.n_given,
            "removed": cohort.sample_filters.removed,
            "used": cohort.n_samples,
            **fit.roles.counts(),
        },
        "n_duplicates": fit.roles.n_duplicates,
        "variants": {
            "read": cohort.variant_filters.n_given,
            "removed": cohort.variant_filters.removed,
            "used": cohort.n_variants,
        },
        "chromosomes": cohort.genome.reading,
        "chromosome_numbers_read_as_human": has_assumed_human(analysis),
        "covariates": cohort.covariates.names,
        "fit": _fit(fit),
        "axis_r2": shares,
    }
    for axis, r2 in zip(fit.axis_names, shares.get("call_rate", ()), strict=False):
        if r2 > ARTEFACT_R2:
            summary["warnings"].append(
                f"{axis} follows the call rate (r2 = {r2:.2f}): it may show the assay, not ancestry."
            )
    if analysis.panel is not None:
        summary["panel"] = analysis.panel.summary()
    if fit.groups is not None:
        summary["groups"] = fit.group_sizes()
    if analysis.associations is not None:
        tests = {tested.name: _test(tested, analysis) for tested in analysis.associations.phenotypes}
        for key in ("test", "lambda_raw", "lambda_adjusted", "heritability"):
            by_name = {name: test[key] for name, test in tests.items()}
            summary[key] = by_name if cohort.has_several_phenotypes else by_name.popitem()[1]
        summary |= {"phenotypes": tests, "phenotypes_skipped": cohort.skipped_phenotypes}
    return dict(_plain(summary))


def has_assumed_human(analysis: Analysis) -> bool:
    """Whether a chromosome that is only a number was taken for X, Y, XY or MT without ``--chr-set``."""
    genome = analysis.cohort.genome
    names = genome.variants.chromosome_names.filter(genome.contig_kinds != Chromosome.AUTOSOME)
    return genome.is_assumed_human and names.str.contains(r"2[3-6]").any()


def axis_r2(analysis: Analysis, phenotype: Phenotype | None) -> dict[str, list[float]]:
    """The share of each axis that the call rate, the labels or the phenotype explain."""
    cohort, fit = analysis.cohort, analysis.fit
    if not fit.k:
        return {}
    usable, shares = ~fit.left_out(keep_related=True), {}
    numbers = {"call_rate": fit.call_rate, "phenotype": None if phenotype is None else phenotype.values}
    for name, values in numbers.items():
        if values is None:
            continue
        rows = usable & ~np.isnan(values)
        if rows.sum() >= MIN_R2_SAMPLES and np.ptp(values[rows]) > 0:
            shares[name] = squared_correlations(values[rows], fit.scores[rows])
    if cohort.labels is not None and (rows := usable & cohort.labels.is_not_null().to_numpy()).sum() > 1:
        codes = cohort.labels.filter(rows).rank("dense").to_numpy() - 1
        scores, sizes = fit.scores[rows], np.bincount(codes)
        scores -= scores.mean(axis=0)
        between = [np.sum(np.bincount(codes, column) ** 2 / sizes) for column in scores.T]
        shares["labels"] = between / np.maximum((scores**2).sum(axis=0), 1e-300)
    return {name: np.round(values, 4).tolist() for name, values in shares.items()}


def _fit(fit: Fit) -> dict[str, Any]:
    facts: dict[str, Any] = {"k": fit.k, "axes": fit.axis_names, "eigenvalues": fit.eigenvalues.tolist()}
    if (screening := fit.screening) is not None:
        facts |= {
            "skipped": screening.skipped,
            "related_pairs": None if screening.relatives is None else len(screening.relatives.pairs),
            "family_cohort": screening.is_family_cohort,
        }
    if (variants := fit.fitted_variants) is not None:
        facts |= {
            "variants_fitted": variants.count,
            "variants_not_fitted": variants.removed,
            "long_range_ld_regions": [asdict(region) for region in variants.regions],
        }
    if (pca := fit.pca) is not None and fit.model is not None:
        facts |= {
            "significant_axes": pca.n_significant,
            "k_capped": pca.is_k_capped,
            "solver": pca.solver,
            "converged": pca.converged,
            "passes": pca.n_passes,
            "tracy_widom_standard_errors": pca.tracy_widom_errors,
            "outlier_rounds": pca.n_outlier_rounds,
            "kept_as_small_populations": pca.n_in_small_populations,
            "shrinkage": fit.model.shrinkage.tolist(),
        }
    if (graph := fit.graph) is not None:
        facts["converged"] = graph.converged
        facts["graph"] = {
            "epsilon": graph.epsilon,
            "t": graph.t,
            "edge_share": graph.edge_share,
            "landmarks": graph.n_landmarks,
            "components": graph.n_components,
            "component_sizes": np.bincount(graph.components)[:MAX_LISTED_COMPONENTS].tolist(),
        }
    if (placement := fit.placement) is not None:
        facts |= {
            "matching": placement.counts,
            "corrected_for_shrinkage": placement.is_corrected_for_shrinkage,
        }
    if fit.reuse is not None:
        facts["reuse"] = asdict(fit.reuse)
    return facts


def _test(tested: TestedPhenotype, analysis: Analysis) -> dict[str, Any]:
    scan, mixed, found = tested.scan, tested.mixed_model, verdict(tested, analysis)
    return {
        "test": tested.test,
        "n_samples": tested.n_samples,
        "n_cases": tested.n_cases,
        "samples_not_tested": tested.samples_not_tested,
        "variants_tested": scan.n_tested,
        "variants_not_tested": scan.not_tested,
        "lambda_raw": scan.raw.factor,
        "lambda_adjusted": scan.adjusted.factor,
        "lambda_standard_error": scan.adjusted.error,
        "intercept": None if tested.intercept is None else tested.intercept.value,
        "intercept_standard_error": None if tested.intercept is None else tested.intercept.error,
        "verdict": asdict(found) | {"state": found.state.value},
        "lambda_variants": scan.adjusted.n_variants,
        "lambda_min_allele_count": scan.min_allele_count,
        "bonferroni_p": scan.bonferroni_p,
        "hits_raw": scan.raw.n_hits,
        "hits_adjusted": scan.adjusted.n_hits,
        "unequal_variances": tested.has_weights,
        "heavy_tails": tested.has_heavy_tails,
        "heritability": None if mixed is None else mixed.heritability,
        "mixed_model": None if mixed is None else asdict(mixed),
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN and knows no NumPy scalar."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value

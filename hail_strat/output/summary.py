"""What P.summary.json holds."""

import math
import platform
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hail_strat.pipeline.tally import Tally
from hail_strat.support.version import __version__
from plink_adapter.chromosomes import Chromosome

if TYPE_CHECKING:
    from hail_strat.result import Result

#: An axis that shares this much variance with the call rate is an artefact of the assay.
ARTEFACT_R2 = 0.5


def summarize(result: "Result") -> dict[str, Any]:
    cohort, fit = result.cohort, result.fit
    stored = cohort.input.fileset
    summary: dict[str, Any] = {
        "command": result.command,
        "versions": {
            "hail_strat": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "polars": pl.__version__,
        },
        "input": cohort.input.names,
        "engine": cohort.stored.engine.name,
        "settings": result.options.described(result.command),
        "warnings": list(result.journal.warnings),
        "samples": {
            "read": stored.samples.height,
            "removed": cohort.removed_samples,
            "used": cohort.n_samples,
            **fit.roles.counts(),
        },
        "variants": {
            "read": stored.variants.height,
            "removed": cohort.removed_variants,
            "used": cohort.n_variants,
        },
        "chromosomes": cohort.chromosome_reading,
        "chromosome_numbers_read_as_human": _has_assumed_human(result),
        "covariates": cohort.covariates.names,
        "fit": fit.details | {"axes": fit.axis_names, "eigenvalues": fit.eigenvalues.tolist()},
        "axis_r2": _axis_r2(result),
    }
    if result.panel is not None:
        summary["panel"] = result.panel.summary()
    if fit.groups is not None:
        summary["groups"] = dict(fit.groups["GROUP"].drop_nulls().value_counts().sort("GROUP").iter_rows())
    for axis, r2 in zip(fit.axis_names, summary["axis_r2"].get("call_rate", ()), strict=False):
        if r2 > ARTEFACT_R2:
            summary["warnings"].append(
                f"{axis} follows the call rate (r2 = {r2:.2f}): it may show the assay, not ancestry."
            )
    if result.associations is not None:
        tests = {
            p.name: result.associations.summary(index) | {"samples_not_tested": _not_tested(result, index)}
            for index, p in enumerate(result.associations.phenotypes)
        }
        for key in ("test", "lambda_raw", "lambda_adjusted"):
            by_name = {name: test[key] for name, test in tests.items()}
            summary[key] = by_name if len(tests) > 1 else by_name.popitem()[1]
        summary["phenotypes"] = tests
    return dict(_plain(summary))


def _has_assumed_human(result: "Result") -> bool:
    """Whether a chromosome that is only a number was taken for X, Y, XY or MT without ``--chr-set``."""
    cohort = result.cohort
    names = cohort.variants["CHR"].filter(cohort.kinds != Chromosome.AUTOSOME).unique()
    is_assumed = result.options.chr_set is None and cohort.input.n_autosomes is None
    return is_assumed and names.str.contains(r"2[3-6]").any()


def _not_tested(result: "Result", phenotype: int) -> dict[str, int]:
    cohort, tally = result.cohort, Tally(np.ones(result.cohort.n_samples, bool))
    tally.keep(~np.isnan(cohort.phenotypes[phenotype].values), "no_phenotype")
    tally.keep(np.isnan(cohort.covariates.values).sum(axis=1) == 0, "a_missing_covariate")
    tally.keep(~result.fit.left_out(result.options.keep_related), "being_set_aside_by_the_fit")
    return tally.removed


def _axis_r2(result: "Result") -> dict[str, list[float]]:
    """The share of each axis that the call rate, the labels or the first phenotype explain."""
    cohort, fit = result.cohort, result.fit
    usable = ~fit.left_out(keep_related=True)
    shares = {}
    numbers = {
        "call_rate": fit.call_rate,
        "phenotype": cohort.phenotypes[0].values if cohort.phenotypes else None,
    }
    for name, values in numbers.items():
        if (
            values is not None
            and (rows := usable & ~np.isnan(values)).sum() >= 30
            and np.ptp(values[rows]) > 0
        ):
            centred, scores = (
                (values[rows] - values[rows].mean()) / np.ptp(values[rows]),
                fit.scores[rows] - fit.scores[rows].mean(axis=0),
            )
            shares[name] = (centred @ scores) ** 2 / (
                centred @ centred * np.maximum((scores**2).sum(axis=0), 1e-300)
            )
    if cohort.labels is not None and (rows := usable & cohort.labels.is_not_null().to_numpy()).sum() > 1:
        codes = cohort.labels.filter(rows).rank("dense").to_numpy() - 1
        scores = fit.scores[rows] - fit.scores[rows].mean(axis=0)
        between = [np.sum(np.bincount(codes, column) ** 2 / np.bincount(codes)) for column in scores.T]
        shares["labels"] = between / np.maximum((scores**2).sum(axis=0), 1e-300)
    return {name: np.round(values, 4).tolist() for name, values in shares.items()}


def _plain(value: Any) -> Any:
    """JSON has no NaN and knows no NumPy scalar."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""A methods paragraph for a paper. It names only the steps that ran."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from hail_strat.output.report.style import counted

Summary = dict[str, Any]

REFERENCES = {
    "Devlin and Roeder 1999": "Biometrics 55:997",
    "Dey et al. 2017": "Am J Hum Genet 101:37",
    "Lee et al. 2010": "Ann Stat 38:3605",
    "Manichaikul et al. 2010": "Bioinformatics 26:2867",
    "Paschou et al. 2007": "PLoS Genet 3(9)",
    "Patterson et al. 2006": "PLoS Genet 2:e190",
    "Price et al. 2006": "Nat Genet 38:904",
    "Privé et al. 2020": "Bioinformatics 36:4449",
    "Rosenberg et al. 2003": "Am J Hum Genet 73:1402",
    "Zhang 2010": "PLoS ONE 5:e13734",
}
_SHRINKAGE = ", with a correction for shrinkage (Lee et al. 2010)"
_PANEL_METHODS = {
    "auto": "to reproduce the leading axes, without labels",
    "slap": "by sparse Laplacian eigenfunctions (Zhang 2010)",
    "lap": "by their weights in the Laplacian eigenfunctions (Zhang 2010)",
    "pca": "by their loadings on the principal components (Paschou et al. 2007)",
    "random": "at random",
    "in": "by informativeness for assignment (Rosenberg et al. 2003)",
    "delta": "by their differences in frequency between the groups",
    "fst": "by FST between the groups",
}


def methods(summary: Summary, n_covariates: int) -> tuple[str, str]:
    """The paragraph, and the works that it cites."""
    fit, version = summary["fit"], summary["versions"]["hail_strat"]
    opening = (
        f"We analysed {counted(summary['samples']['used'], 'sample')} and "
        f"{counted(summary['variants']['used'], 'variant')} with hail-strat {version}."
    )
    steps = [_samples(summary), _fitted(summary) if "variants_fitted" in fit else _reused(fit)]
    text = " ".join(chain([opening], *steps, _tests(summary, n_covariates), _panel(summary)))
    return text, " ".join(f"{name}, {place}." for name, place in REFERENCES.items() if name in text)


def _samples(summary: Summary) -> Iterator[str]:
    samples, settings, fit = summary["samples"], summary["settings"], summary["fit"]
    if samples["low_call_rate"]:
        yield f"We set aside {counted(samples['low_call_rate'], 'sample')} for a low call rate."
    if fit.get("family_cohort"):
        yield "Most samples had close relatives; all were kept, and relatedness was not modelled."
    elif settings.get("related_pairs") is not None:
        yield f"From a list of related pairs we set aside {counted(samples['related'], 'relative')}."
    elif fit.get("related_pairs") is not None:
        found = (
            f"we set aside {counted(samples['related'], 'relative')}"
            if samples["related"]
            else "we found no relatives"
        )
        cutoff = settings["king_cutoff"]
        yield f"At a KING-robust kinship above {cutoff:g} (Manichaikul et al. 2010), {found}."


def _fitted(summary: Summary) -> Iterator[str]:
    samples, settings, fit = summary["samples"], summary["settings"], summary["fit"]
    skipped, k, filters = fit["skipped"], len(fit["axes"]), []
    if settings["min_maf"]:
        filters.append(f"a minor allele frequency of at least {settings['min_maf']:g}")
    if settings["max_missing"] < 1 and "max_missing" not in skipped:
        filters.append(f"at most {100 * settings['max_missing']:g}% of calls missing")
    variants = (
        counted(fit["variants_fitted"], "polymorphic variant")
        + " with " * bool(filters)
        + " and ".join(filters)
    )
    if settings["prune"] and "prune" not in skipped:
        variants += f", pruned to r² ≤ {settings['prune_r2']:g} within {settings['prune_kb']:g} kb"
    axes = f"{counted(k, 'principal component')} (Price et al. 2006)"
    if graph := fit.get("graph"):
        shape = f"epsilon {graph['epsilon']:g}, t {graph['t']:g}"
        axes = f"{counted(k, 'Laplacian eigenfunction')} (Zhang 2010; {shape})"
    yield f"We computed {axes} from {counted(samples['fitted'], 'sample')} and {variants}."
    if regions := fit["long_range_ld_regions"]:
        yield f"The fit left out {counted(len(regions), 'region')} of long-range LD (Privé et al. 2020)."
    if samples["outlier"]:
        yield (
            f"We removed {counted(samples['outlier'], 'outlier')} beyond {settings['outlier_sd']:g} standard "
            f"deviations on a leading axis, in {counted(fit['outlier_rounds'], 'round')}."
        )
    if "significant_axes" in fit:
        axes = counted(fit["significant_axes"], "axis", "axes")
        yield f"The Tracy-Widom test (Patterson et al. 2006) found {axes} significant at P < 0.05."
    if samples["fitted"] < samples["used"]:
        is_corrected = "shrinkage" in fit and settings["shrinkage"] is not False
        is_corrected &= (
            settings["preset"] != "paper" or bool(settings.get("shrinkage")) or not samples["outlier"]
        )
        yield f"The other samples were projected{_SHRINKAGE * is_corrected}."


def _reused(fit: Summary) -> Iterator[str]:
    axes = counted(len(fit["axes"]), "axis", "axes")
    if "matching" not in fit:
        yield f"We took the scores on {axes} from an earlier analysis."
        return
    counts = fit["matching"]
    yield (
        f"We projected the samples on {axes} of a saved model by least squares, using {counts['used']:,} "
        f"of its {counts['in_model']:,} variants{_SHRINKAGE * fit['corrected_for_shrinkage']}."
    )


def _tests(summary: Summary, n_covariates: int) -> Iterator[str]:
    if "phenotypes" not in summary:
        return
    tests = list(summary["phenotypes"].values())
    kinds = {
        "linear": "the linear test on residuals of EIGENSTRAT (Price et al. 2006)",
        "logistic": "a logistic score test with a saddlepoint tail (Dey et al. 2017)",
    }
    adjusted = "the axes" + f" and {counted(n_covariates, 'further covariate')}" * bool(n_covariates)
    for kind, description in kinds.items():
        if count := sum(test["test"] == kind for test in tests):
            subject = "the phenotype" if len(tests) == 1 else counted(count, "phenotype")
            yield f"We tested each variant against {subject} by {description}, adjusting for {adjusted}."
    if len(tests) == 1 and None not in (tests[0]["lambda_raw"], tests[0]["lambda_adjusted"]):
        yield (
            f"On {counted(tests[0]['n_samples'], 'sample')}, the inflation factor λ (Devlin and Roeder 1999) "
            f"was {tests[0]['lambda_raw']:.3f} before adjustment and {tests[0]['lambda_adjusted']:.3f} after."
        )
    else:
        yield "We measured inflation by λ (Devlin and Roeder 1999)."


def _panel(summary: Summary) -> Iterator[str]:
    if panel := summary.get("panel"):
        size = counted(panel["size"], "variant")
        yield f"Of {panel['candidates']:,} candidates we chose {size} {_PANEL_METHODS[panel['method']]}."
        if panel["accuracy"]:
            yield (
                f"In {counted(summary['settings']['splits'], 'random split')} we chose a panel and trained "
                "a support vector machine on half of each group, and measured its accuracy on the other half."
            )

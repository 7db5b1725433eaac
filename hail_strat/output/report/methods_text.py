"""A methods paragraph for a paper. It names only the steps that ran."""

from collections import Counter
from collections.abc import Iterator

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.fit import AxesFrom, Fit, FittedVariants
from hail_strat.data.panel import MarkerPanel
from hail_strat.data.settings import ScreeningSettings, Settings
from hail_strat.output.report.style import counted
from hail_strat.support.version import __version__

REFERENCES = {
    "Devlin and Roeder 1999": "Biometrics 55:997",
    "Bourgain et al. 2003": "Am J Hum Genet 73:612",
    "Conomos et al. 2016": "Am J Hum Genet 98:127",
    "Dey et al. 2017": "Am J Hum Genet 101:37",
    "Lee et al. 2010": "Ann Stat 38:3605",
    "Loh et al. 2015": "Nat Genet 47:284",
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


def methods(analysis: Analysis) -> tuple[str, str]:
    """The paragraph, and the works that it cites."""
    cohort, fit, settings = analysis.cohort, analysis.fit, analysis.settings
    sentences = [
        f"We analysed {counted(cohort.n_samples, 'sample')} and {counted(cohort.n_variants, 'variant')} with "
        f"hail-strat {__version__}.",
        *_samples(fit, settings.screening),
        *(_reused(fit) if fit.fitted_variants is None else _fitted(fit, fit.fitted_variants, settings)),
    ]
    if analysis.associations is not None:
        sentences += _tests(analysis.associations.phenotypes, fit.k, len(cohort.covariates.names))
    if analysis.panel is not None:
        sentences += _panel(analysis.panel, settings.panel.splits)
    text = " ".join(sentences)
    return text, " ".join(f"{name}, {place}." for name, place in REFERENCES.items() if name in text)


def _samples(fit: Fit, settings: ScreeningSettings) -> Iterator[str]:
    counts = fit.roles.counts()
    if fit.reuse is not None and fit.reuse.keeps_screening:
        yield "Outliers, relatives and samples with a low call rate were those that an earlier fit found."
        return
    relatives = f"we set aside {counted(counts['related'], 'relative')} from the fit"
    if counts["low_call_rate"]:
        yield f"We set aside {counted(counts['low_call_rate'], 'sample')} for a low call rate."
    if fit.is_family_cohort:
        yield "Most samples had close relatives, and all but duplicates were kept."
    elif settings.related_pairs is not None:
        yield f"From a list of related pairs {relatives}."
    elif fit.relatives is not None:
        found = relatives if counts["related"] else "we found no relatives"
        yield (
            f"At a KING-robust kinship above {settings.king_cutoff:g} (Manichaikul et al. 2010), confirmed "
            f"with allowance for ancestry (Conomos et al. 2016), {found}."
        )


def _fitted(fit: Fit, variants: FittedVariants, settings: Settings) -> Iterator[str]:
    counts, axes = fit.roles.counts(), f"{counted(fit.k, 'principal component')} (Price et al. 2006)"
    if (graph := fit.graph) is not None:
        axes = (
            f"{counted(fit.k, 'Laplacian eigenfunction')} (Zhang 2010; epsilon {graph.epsilon:g}, t "
            f"{graph.t:g})"
        )
    filters = _variant_filters({} if fit.screening is None else fit.screening.skipped, settings.screening)
    yield (
        f"We computed {axes} from {counted(counts['fitted'], 'sample')} and "
        f"{counted(variants.count, 'polymorphic variant')}{filters}."
    )
    if variants.regions:
        yield (
            f"The fit left out {counted(len(variants.regions), 'region')} of long-range LD (Privé et al. "
            "2020)."
        )
    if (pca := fit.pca) is not None:
        if counts["outlier"]:
            yield (
                f"We removed {counted(counts['outlier'], 'outlier')} beyond {settings.axes.outlier_sd:g} "
                f"standard deviations on a leading axis, in {counted(pca.n_outlier_rounds, 'round')}."
            )
        significant = counted(pca.n_significant, "axis", "axes")
        yield f"The Tracy-Widom test (Patterson et al. 2006) found {significant} significant at P < 0.05."
    if not fit.roles.fitted.all():
        is_corrected = pca is not None and pca.is_corrected_for_shrinkage
        yield f"The other samples were projected{_SHRINKAGE if is_corrected else ''}."


def _variant_filters(skipped: dict[str, str], settings: ScreeningSettings) -> str:
    filters = []
    if settings.min_maf:
        filters.append(f"a minor allele frequency of at least {settings.min_maf:g}")
    if settings.max_missing < 1 and "max_missing" not in skipped:
        filters.append(f"at most {100 * settings.max_missing:g}% of calls missing")
    text = f" with {' and '.join(filters)}" if filters else ""
    if settings.prune and "prune" not in skipped:
        text += f", pruned to r² ≤ {settings.prune_r2:g} within {settings.prune_kb:g} kb"
    return text


def _reused(fit: Fit) -> Iterator[str]:
    axes = counted(fit.k, "axis", "axes")
    if fit.axes_from == AxesFrom.EIGENVEC:
        yield f"We took the scores on {axes} from an earlier analysis."
    if fit.axes_from == AxesFrom.MODEL and fit.placement is None:
        yield f"We took the scores on {axes} of a saved model from its own fit."
    if (placement := fit.placement) is not None:
        shrinkage = _SHRINKAGE if placement.is_corrected_for_shrinkage else ""
        yield (
            f"We projected the samples on {axes} of a saved model by least squares, using "
            f"{placement.counts['used']:,} of its {placement.counts['in_model']:,} variants{shrinkage}."
        )


def _tests(tests: list[TestedPhenotype], k: int, n_covariates: int) -> Iterator[str]:
    predictors = ["the axes"] if k else []
    if n_covariates:
        predictors.append(counted(n_covariates, "further covariate" if k else "covariate"))
    adjusted = f", adjusting for {' and '.join(predictors)}" if predictors else ""
    for description, count in Counter(map(_described, tests)).items():
        subject = "the phenotype" if len(tests) == 1 else counted(count, "phenotype")
        yield f"We tested each variant against {subject} by {description}{adjusted}."
    if len(tests) > 1 or not (scan := tests[0].scan).has_lambdas:
        yield "We measured inflation by λ (Devlin and Roeder 1999)."
        return
    if (mixed := tests[0].mixed_model) is not None and not mixed.has_chosen_families:
        yield f"The heritability was {mixed.heritability:.2f} (SE {mixed.heritability_error:.2f})."
    common = (
        f" of variants with at least {scan.min_allele_count:,} minor alleles" if scan.min_allele_count else ""
    )
    yield (
        f"On {counted(tests[0].n_samples, 'sample')}, the inflation factor λ (Devlin and Roeder "
        f"1999){common} was {scan.raw.factor:.3f} before adjustment and {scan.adjusted.factor:.3f} after."
    )


def _described(tested: TestedPhenotype) -> str:
    if (mixed := tested.mixed_model) is not None:
        kinship = (
            "leaving one chromosome out (Loh et al. 2015)" if mixed.leaves_out else "with the whole kinship"
        )
        text = f"a {tested.test} model that includes relatives, {kinship}"
        if mixed.has_chosen_families:
            text = "a score test whose variance allows for relatives (Bourgain et al. 2003)"
    elif tested.is_logistic:
        text = "a logistic score test"
    else:
        text = "the linear test on residuals of EIGENSTRAT (Price et al. 2006)"
    if tested.has_weights:
        text += ", weighted for unequal variances"
    if tested.is_logistic or tested.has_heavy_tails:
        text += " with a saddlepoint tail (Dey et al. 2017)"
    return text


def _panel(panel: MarkerPanel, n_splits: int) -> Iterator[str]:
    size = counted(len(panel.variants), "variant")
    yield f"Of {panel.n_candidates:,} candidates we chose {size} {_PANEL_METHODS[panel.method]}."
    if panel.accuracy is not None:
        yield (
            f"In {counted(n_splits, 'random split')} we chose a panel and trained a support vector machine "
            "on half of each group, and measured its accuracy on the other half."
        )

"""A methods paragraph for a paper. It names only the steps that ran."""

from collections.abc import Iterator

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import AxesFrom, Fit, FittedVariants, PcaRecord
from hail_strat.data.panel import MarkerPanel
from hail_strat.data.settings import QualitySettings, ScreeningSettings, Settings
from hail_strat.output.report.methods_tests import describe_tests
from hail_strat.output.report.style import counted
from hail_strat.support.version import __version__

REFERENCES = {
    "Devlin and Roeder 1999": "Biometrics 55:997",
    "Bi et al. 2020": "Am J Hum Genet 107:222",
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
    "Yengo et al. 2018": "Nat Hum Behav 2:948",
    "Zhang 2010": "PLoS ONE 5:e13734",
}
_SHRINKAGE = ", with a correction for shrinkage (Lee et al. 2010)"
#: By the reason under which they are counted. The fields are those of `QualitySettings`.
_FILTERS = {
    "--keep": "not on a list to keep",
    "--remove": "on a list to remove",
    "--keep-label": "of other groups",
    "--keep-males": "not recorded as male",
    "--keep-females": "not recorded as female",
    "--chr": "on other chromosomes",
    "--extract": "not on a list to keep",
    "--exclude": "on a list to remove",
    "--min-info": "with an imputation r² under {min_info:g}",
    "--mind": "with a missing rate over {mind:g}",
    "--geno": "with a missing rate over {geno:g}",
    "--hwe": "with P < {hwe:g} in the exact test of Hardy-Weinberg",
    "--maf": "with a minor allele frequency under {maf:g}",
    "--mac": "with a minor allele count under {mac:g}",
}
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
        *_cohort(cohort, settings.quality),
        *_samples(fit, settings.screening),
        *(_reused(fit) if fit.fitted_variants is None else _fitted(fit, fit.fitted_variants, settings)),
    ]
    if analysis.associations is not None:
        sentences += describe_tests(analysis, analysis.associations.phenotypes)
    if analysis.panel is not None:
        sentences += _panel(analysis.panel, settings.panel.splits)
    text = " ".join(sentences)
    return text, " ".join(f"{name}, {place}." for name, place in REFERENCES.items() if name in text)


def _cohort(cohort: Cohort, limits: QualitySettings) -> Iterator[str]:
    read = f"{counted(cohort.stored_samples.height, 'sample')} and {counted(len(cohort.stored_variants), 'variant')}"
    yield f"We analysed {read} with hail-strat {__version__}."
    removals = [
        f"{counted(count, noun)} {_FILTERS.get(reason, 'for ' + reason).format_map(vars(limits))}"
        for noun, filters in (("sample", cohort.sample_filters), ("variant", cohort.variant_filters))
        for reason, count in filters.removed.items()
    ]
    if removals:
        left = f"{counted(cohort.n_samples, 'sample')} and {counted(cohort.n_variants, 'variant')}"
        yield f"We removed {', '.join(removals)}, which left {left}."


def _samples(fit: Fit, settings: ScreeningSettings) -> Iterator[str]:
    counts = fit.roles.counts()
    if fit.reuse is not None and fit.reuse.keeps_screening:
        yield "Outliers, relatives and samples with a low call rate were those that an earlier fit found."
        return
    if counts["low_call_rate"]:
        yield f"We set aside {counted(counts['low_call_rate'], 'sample')} for a low call rate."
    if fit.screening is None or fit.relatives is None:
        return
    skipped, n_pairs = fit.screening.skipped, len(fit.relatives.pairs)
    pairs = counted(n_pairs, "related pair") if n_pairs else "no related pair"
    if settings.related_pairs is not None:
        yield f"We took {pairs} from a list."
    else:
        cutoff = "what chance gives" if "distant_relatives" in skipped else f"{settings.king_cutoff:g}"
        yield (
            f"At a KING-robust kinship above {cutoff} (Manichaikul et al. 2010), confirmed with allowance for "
            f"ancestry (Conomos et al. 2016), we found {'at least ' if 'all_related_pairs' in skipped else ''}"
            f"{pairs}."
        )
    if fit.is_family_cohort:
        yield "Most samples had close relatives, so relatives were not set aside."
    aside = {"relative": counts["related"] - fit.roles.n_duplicates, "duplicate": fit.roles.n_duplicates}
    if named := " and ".join(counted(count, noun) for noun, count in aside.items() if count):
        yield (
            f"Setting aside {named} would leave an unrelated set."
            if fit.fitted_variants is None
            else f"The axes were fitted without {named}."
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
    if settings.screening.fit_variants is not None:
        yield "These variants came from a given list."
    if n_inside := variants.removed.get("--fit-exclude-regions"):
        yield f"The fit left out {counted(n_inside, 'variant')} in given regions."
    if variants.regions:
        yield (
            f"The fit left out {counted(len(variants.regions), 'region')} of long-range LD (Privé et al. "
            "2020)."
        )
    if (pca := fit.pca) is not None:
        if counts["outlier"]:
            yield (
                f"The fit left out {counted(counts['outlier'], 'outlier')} beyond {settings.axes.outlier_sd:g} "
                f"standard deviations on a leading axis, found in {counted(pca.n_outlier_rounds, 'round')} "
                "with a new fit after each."
            )
        if pca.n_in_small_populations:
            yield f"We kept {counted(pca.n_in_small_populations, 'outlying sample')} as members of small populations."
        yield _significance(fit, pca, is_chosen=settings.axes.k == "auto")
    if n_projected := np.count_nonzero(~fit.roles.fitted & ~np.isnan(fit.scores[:, 0])):
        is_corrected = pca is not None and pca.is_corrected_for_shrinkage
        yield f"We projected {counted(n_projected, 'other sample')} on the axes{_SHRINKAGE if is_corrected else ''}."


def _significance(fit: Fit, pca: PcaRecord, *, is_chosen: bool) -> str:
    """Only the axes that were computed were tested, and one more where the test chose their number."""
    if np.isnan(fit.tracy_widom[0]):
        return "There were too few samples or variants to test the axes' significance."
    test = (
        "By the Tracy-Widom test at P < 0.05 (Patterson et al. 2006), with a check across the genome for LD,"
    )
    if pca.is_k_capped:
        return f"{test} more axes were significant than the {fit.k} that we kept."
    if not pca.n_significant:
        return f"{test} no axis was significant."
    leading = "the first axis was" if pca.n_significant == 1 else f"the first {pca.n_significant} axes were"
    if is_chosen:
        return f"{test} {leading} significant, which set their number."
    if pca.n_significant < fit.k:
        return f"{test} {leading} significant, of the {fit.k} computed."
    computed = "the one computed axis was" if fit.k == 1 else f"all {fit.k} computed axes were"
    return f"{test} {computed} significant; later ones were not counted."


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


def _panel(panel: MarkerPanel, n_splits: int) -> Iterator[str]:
    size = counted(len(panel.variants), "variant")
    yield f"Of {panel.n_candidates:,} candidates we chose {size} {_PANEL_METHODS[panel.method]}."
    if panel.accuracy is not None:
        yield (
            f"In {counted(n_splits, 'random split')} we chose a panel and trained a support vector machine "
            "on half of each group, and measured its accuracy on the other half."
        )

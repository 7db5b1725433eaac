"""A methods paragraph for a paper. It names only the steps that ran."""

from collections.abc import Iterator

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.panel import MarkerPanel
from hail_strat.data.settings import QualitySettings, ScreeningSettings
from hail_strat.output.report.methods_association import describe_tests
from hail_strat.output.report.methods_axes import describe_axes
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
_GROUPS = (
    "Each sample was given the likeliest of the reference's groups, taken as multivariate t distributions of "
    "the scores with equal priors, or none if it lay far from them all. Its ancestry proportions were the "
    "mixture of the groups' means that fitted its scores best."
)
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
        *describe_axes(fit, settings),
    ]
    if fit.placement is not None and fit.groups is not None:
        sentences.append(_GROUPS)
    if analysis.associations is not None:
        sentences += describe_tests(analysis, analysis.associations)
    if analysis.panel is not None:
        sentences += _panel(analysis.panel, settings.panel.splits)
    text = " ".join(sentences)
    return text, " ".join(f"{name}, {place}." for name, place in REFERENCES.items() if name in text)


def _cohort(cohort: Cohort, limits: QualitySettings) -> Iterator[str]:
    read = _sizes(cohort.sample_filters.n_given, cohort.variant_filters.n_given)
    yield f"We analysed {read} with hail-strat {__version__}."
    removals = [
        f"{counted(count, noun)} {_FILTERS.get(reason, 'for ' + reason).format_map(vars(limits))}"
        for noun, filters in (("sample", cohort.sample_filters), ("variant", cohort.variant_filters))
        for reason, count in filters.removed.items()
    ]
    if removals:
        yield f"We removed {', '.join(removals)}, which left {_sizes(cohort.n_samples, cohort.n_variants)}."


def _sizes(n_samples: int, n_variants: int) -> str:
    return f"{counted(n_samples, 'sample')} and {counted(n_variants, 'variant')}"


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
        at_least = "at least " if "all_related_pairs" in skipped else ""
        yield (
            f"At a KING-robust kinship above {cutoff} (Manichaikul et al. 2010), confirmed with allowance "
            f"for ancestry (Conomos et al. 2016), we found {at_least}{pairs}."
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


def _panel(panel: MarkerPanel, n_splits: int) -> Iterator[str]:
    size = counted(len(panel.variants), "variant")
    yield f"Of {panel.n_candidates:,} candidates we chose {size} {_PANEL_METHODS[panel.method]}."
    if panel.accuracy is not None:
        yield (
            f"In {counted(n_splits, 'random split')} we chose a panel and trained a support vector machine "
            f"on half of each group; it gave {panel.accuracy_by_method()[panel.method]:.1%} of the other "
            "half their own label."
        )

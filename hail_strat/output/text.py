"""The short summary that ends a run, and that a result prints as."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import MixedModel, TestedPhenotype
from hail_strat.data.filter_counts import listed
from hail_strat.data.fit import NOT_IN_THE_FIT, Fit
from hail_strat.data.panel import MarkerPanel
from hail_strat.methods.reference_calls import NO_REFERENCE_CALLS
from hail_strat.output.summary import has_assumed_human
from hail_strat.output.verdict import Verdict, verdict

MAX_LISTED = 10
_BASELINES = {"pca": "by PCA loadings", "random": "at random", "in": "by informativeness for the labels"}
#: A title, which is empty where the last one goes on, and a text.
Lines = Iterator[tuple[str, str]]


def describe(analysis: Analysis, summary: dict[str, Any]) -> str:
    """``summary`` gives the warnings, and after writing the files and the commands to run next."""
    warnings = [f"Warning: {warning}" for warning in summary["warnings"]]
    lines = (
        *_input_lines(analysis),
        *_fit_lines(analysis.fit, is_chosen=analysis.settings.axes.k == "auto"),
        *_result_lines(analysis),
        *_file_lines(summary),
    )
    return "\n".join([*warnings, *(f"{title:<11}{text}" for title, text in lines)])


def describe_mixed_model(model: MixedModel) -> list[str]:
    """Why, with which heritability, and how."""
    if model.has_chosen_families:
        return [
            f"mixed, since {model.reason}",
            "relatives are as alike or unlike as if chosen for this phenotype, so there is no heritability, "
            "and only the score's variance allows for them",
        ]
    heritability = f"heritability {heritability_of(model)}"
    if model.family_share:
        heritability += f", shared family environment {model.family_share:.2f}"
    kinship = f"{'exact, with' if model.is_exact else 'with'} the kinship of {model.n_variants:,} variants"
    if model.leaves_out:
        kinship += ", leaving each chromosome out of its own test"
    else:
        kinship += "; with one chromosome none can be left out, which makes the test conservative"
    return [f"mixed, since {model.reason}", heritability, kinship]


def heritability_of(model: MixedModel) -> str:
    return f"{model.heritability:.2f} (SE {model.heritability_error:.2f})"


def describe_baselines(accuracy: dict[str, float]) -> str:
    return ", ".join(f"{share:.1%} if chosen {_BASELINES[method]}" for method, share in accuracy.items())


def _input_lines(analysis: Analysis) -> Lines:
    cohort = analysis.cohort
    yield "Read", f"{cohort.sample_filters.n_given:,} samples, {cohort.variant_filters.n_given:,} variants"
    if has_assumed_human(analysis):
        yield "", f"{cohort.genome.reading} For another species, give --chr-set."
    for noun, filters in (("samples", cohort.sample_filters), ("variants", cohort.variant_filters)):
        if filters.removed:
            yield "Removed", f"{noun}: {listed(filters.removed)}"


def _fit_lines(fit: Fit, *, is_chosen: bool) -> Lines:
    counts = fit.roles.counts()
    if n_duplicates := fit.roles.n_duplicates:
        counts["related"] -= n_duplicates
        counts["duplicate" if n_duplicates == 1 else "duplicates"] = n_duplicates
    # These have no status of their own.
    for status, reason in (("outlier", NOT_IN_THE_FIT), ("low_call_rate", NO_REFERENCE_CALLS)):
        counts[reason] = int(np.count_nonzero(fit.roles.reasons == reason))
        counts[status] -= counts[reason]
    if not fit.k:
        counts = {"kept": counts.pop("projected"), **counts}
    yield "Samples", _counted(counts)
    if (variants := fit.fitted_variants) is not None:
        left_out = f"; left out: {listed(variants.removed)}" if variants.removed else ""
        yield "Fitted on", f"{variants.count:,} variants{left_out}"
    if fit.placement is not None:
        yield "Matched", _counted(fit.placement.counts)
    if (reuse := fit.reuse) is not None and reuse.n_recognised:
        renamed = f", {reuse.n_under_new_id:,} under a new ID" if reuse.n_under_new_id else ""
        screening = "; its screening is kept" if reuse.keeps_screening else ""
        yield "Recognised", f"{reuse.n_recognised:,} samples of the fit{renamed}{screening}"
    for region in fit.regions[:MAX_LISTED]:
        yield "Region", f"{region.chromosome}:{region.start}-{region.end} left out as long-range LD"
    if fit.screening is not None:
        for step, reason in fit.screening.skipped.items():
            yield "Skipped", f"{step.replace('_', ' ')}: {reason}"
    significant = (
        "" if fit.pca is None else f", {fit.pca.n_significant} significant by Tracy-Widom, allowing for LD"
    )
    if fit.pca is not None and fit.pca.n_significant == fit.k and not is_chosen:
        significant += "; later ones may be too"
    yield "Axes", f"{fit.k}{significant}"
    if (graph := fit.graph) is not None:
        joined = f"joins {graph.edge_share:.0%} of the pairs of {graph.n_landmarks:,} samples"
        yield "Graph", f"epsilon {graph.epsilon:g} {joined}; components: {graph.n_components:,}"


def _result_lines(analysis: Analysis) -> Lines:
    if analysis.panel is not None:
        yield from _panel_lines(analysis.panel)
    if groups := analysis.fit.group_sizes():
        whose = "" if analysis.fit.placement else "of the samples not fitted with a label: "
        yield "Groups", whose + ", ".join(f"{count:,} {name}" for name, count in groups.items())
    if covariates := analysis.cohort.covariates.names:
        yield "Covariates", ", ".join(_shortened(covariates))
    tests = [] if analysis.associations is None else analysis.associations.phenotypes
    for tested in tests[:MAX_LISTED]:
        yield from _test_lines(tested)
        yield from _verdict_lines(verdict(tested, analysis))
    if len(tests) > MAX_LISTED:
        yield "", f"and {len(tests) - MAX_LISTED:,} more phenotypes"


def _panel_lines(panel: MarkerPanel) -> Lines:
    yield "Panel", f"{len(panel.variants):,} of {panel.n_candidates:,} candidates, by {panel.method}"
    correlations = ", ".join(f"{r:.2f}" for r in panel.correlations[:MAX_LISTED])
    yield "", f"r with the full axes {correlations}; Mantel r {panel.mantel_r:.2f}"
    if shares := panel.accuracy_by_method():
        own = shares.pop(panel.method)
        yield "Held out", f"{own:.1%} right; other panels of this size get {describe_baselines(shares)}"


def _test_lines(tested: TestedPhenotype) -> Lines:
    scan, cases = tested.scan, "" if tested.n_cases is None else f" ({tested.n_cases:,} cases)"
    sizes = f"{scan.n_tested:,} variants on {tested.n_samples:,} samples{cases}"
    yield "Tested", f"{tested.name}: {tested.test} test of {sizes}"
    if tested.mixed_model is not None:
        yield from (("", text) for text in describe_mixed_model(tested.mixed_model))
    if tested.has_weights:
        yield "", "weighted, since the variance follows the axes or covariates"
    if tested.has_heavy_tails:
        yield "", "P from the residuals' own distribution, which is skewed or heavy-tailed"
    for noun, counts in (("samples", tested.samples_not_tested), ("variants", scan.not_tested)):
        if counts:
            yield "", f"{noun} left out: {listed(counts).replace('_', ' ')}"
    before, after = (
        "NA" if math.isnan(each.factor) else f"{each.factor:.3f}" for each in (scan.raw, scan.adjusted)
    )
    hits = f"Bonferroni hits {scan.raw.n_hits:,} before, {scan.adjusted.n_hits:,} after"
    yield "", f"lambda {before} before, {after} after; {hits}"


def _verdict_lines(found: Verdict) -> Lines:
    yield "Verdict", f"Is confounding gone? {found.headline}."
    yield from (("", text) for text in (found.evidence, found.advice) if text)


def _file_lines(summary: dict[str, Any]) -> Lines:
    if files := summary.get("files"):
        prefix = files[-1].removesuffix(".summary.json")
        yield "Wrote", prefix + " ".join(_shortened([file.removeprefix(prefix) for file in files]))
    yield from (("Next", command) for command in summary.get("next", []))


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count)


def _shortened(items: list[str]) -> list[str]:
    return items if len(items) <= 2 * MAX_LISTED else [*items[:MAX_LISTED], "...", *items[-MAX_LISTED:]]

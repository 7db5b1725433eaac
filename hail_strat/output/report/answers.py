"""The three answers at the head of the page."""

import math
from collections.abc import Iterable

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.fit import Fit, Status
from hail_strat.data.panel import MarkerPanel
from hail_strat.output.report.blocks import Answer
from hail_strat.output.report.style import counted

Tests = list[TestedPhenotype]

#: Lambda counts as 1 within this, or within three standard errors where that is more.
TOLERANCE = 0.05
#: The standard error of lambda over M independent null tests is this over the root of M.
LAMBDA_SPREAD = 2.33
#: With fewer tests the tolerance passes 0.3, so that a lambda within it says little.
MIN_TESTS = 500


def answers(analysis: Analysis) -> list[Answer]:
    fit = analysis.fit
    if analysis.associations is not None:
        tests = analysis.associations.phenotypes
        leading = [stratification(tests, fit), correction(tests, fit)]
    elif analysis.panel is not None:
        leading = [_panel_fidelity(analysis.panel), _panel_accuracy(analysis.panel)]
    elif fit.placement is not None:
        leading = [_placement(fit), _matching(fit.placement.counts)]
    else:
        detail = "No association test was run. The .covar file holds the axes as covariates for one."
        leading = [_structure(fit), Answer("Is it corrected for?", "Not yet", detail)]
    return [*leading, _left_out(analysis)]


def stratification(tests: Tests, fit: Fit) -> Answer:
    question, measured = "Was there stratification?", _measured(tests)
    if not measured:
        return Answer(question, "Cannot tell", "No autosomal variant could be tested.", "warning")
    detail = (
        f"{_lambdas(test.scan.raw.factor for test in measured)} before the correction. {_significance(fit)}"
    )
    inflated = _inflated_before(measured)
    if lowered := [t for t in inflated if t.scan.raw.factor - t.scan.adjusted.factor > _tolerance(t) / 2]:
        return Answer(question, "Yes" + _among(lowered, tests), detail, "warning")
    if inflated:
        return Answer(question, "Inflation, but not along these axes", detail, "warning")
    if _too_few(measured):
        return Answer(question, "Too few variants to tell", detail)
    return Answer(question, "None that inflates λ", detail, "good")


def correction(tests: Tests, fit: Fit) -> Answer:
    question, measured = "Is it gone?", _measured(tests)
    if not measured:
        return Answer(question, "Cannot tell", "There is no λ to compare.", "warning")
    before, after = sum(t.scan.raw.n_hits for t in tests), sum(t.scan.adjusted.n_hits for t in tests)
    lambdas = _lambdas(test.scan.adjusted.factor for test in measured)
    detail = f"{lambdas} after. Bonferroni hits: {before:,} before, {after:,} after."
    if fit.is_family_cohort and any(test.mixed_model is None for test in measured):
        return Answer(question, "No: relatedness remains", f"{detail} Use the mixed model.", "warning")
    if inflated := [test for test in measured if test.scan.adjusted.factor > 1 + _tolerance(test)]:
        if all(test.mixed_model is not None for test in inflated):
            advice = (
                "The mixed model allows for relatives and structure, so many true effects are the likely "
                "cause."
            )
            return Answer(
                question, "Corrected, with λ above 1" + _among(inflated, tests), f"{detail} {advice}"
            )
        advice = "Try more axes or --mixed; many true effects also raise λ."
        return Answer(
            question, "Inflation remains" + _among(inflated, tests), f"{detail} {advice}", "warning"
        )
    if _too_few(measured):
        return Answer(question, "Too few variants to tell", detail)
    if any(test.scan.adjusted.factor < 1 - 2 * _tolerance(test) for test in measured):
        detail += " Under 1, λ points to rare variants or few samples."
    return Answer(question, "Yes" if _inflated_before(measured) else "No inflation", detail, "good")


def _tolerance(test: TestedPhenotype) -> float:
    return max(TOLERANCE, 3 * LAMBDA_SPREAD / math.sqrt(test.scan.adjusted.n_variants))


def _measured(tests: Tests) -> Tests:
    return [test for test in tests if test.scan.has_lambdas]


def _inflated_before(tests: Tests) -> Tests:
    return [test for test in tests if test.scan.raw.factor > 1 + _tolerance(test)]


def _lambdas(factors: Iterable[float]) -> str:
    ordered = sorted(factors)
    low, high = f"{ordered[0]:.2f}", f"{ordered[-1]:.2f}"
    return f"λ = {low}" if low == high else f"λ from {low} to {high}"


def _among(some: Tests, tests: Tests) -> str:
    return "" if len(tests) == 1 else f", in {len(some):,} of {len(tests):,} phenotypes"


def _too_few(tests: Tests) -> bool:
    return all(test.scan.adjusted.n_variants < MIN_TESTS for test in tests)


def _significance(fit: Fit) -> str:
    if fit.pca is None:
        return ""
    return f"Significant by Tracy-Widom: {fit.pca.n_significant} of {counted(fit.k, 'axis', 'axes')}."


def _structure(fit: Fit) -> Answer:
    question = "Is there population structure?"
    if (graph := fit.graph) is not None:
        detail = (
            f"Epsilon {graph.epsilon:g} joins {graph.edge_share:.0%} of the pairs of samples, "
            f"in {counted(graph.n_components, 'component')}."
        )
        return Answer("What does the graph show?", counted(fit.k, "axis", "axes"), detail)
    if fit.pca is None:
        return Answer(question, "Not tested", "No axes were fitted.")
    return Answer(question, "Yes" if fit.pca.n_significant else "None was found", _significance(fit))


def _placement(fit: Fit) -> Answer:
    question, n_placed = "Where do the samples fall?", int(fit.roles.having(Status.PROJECTED).sum())
    if not (groups := fit.group_sizes()):
        return Answer(
            question, f"{n_placed:,} placed", "The model has no groups: fit it with --labels for those."
        )
    n_far = groups.pop("none", 0)
    largest = [f"{count:,} {name}" for name, count in sorted(groups.items(), key=lambda item: -item[1])]
    detail = "; ".join(filter(None, [_first(largest, 3), f"{n_far:,} far from every group" if n_far else ""]))
    verdict = f"In {counted(len(groups), 'group')}" if groups else "In no group"
    return Answer(question, verdict, detail, "warning" if 10 * n_far > n_placed else "plain")


def _first(items: list[str], count: int) -> str:
    return ", ".join(items if len(items) <= count else [*items[:count], "…"])


def _matching(counts: dict[str, int]) -> Answer:
    share = counts["used"] / counts["in_model"]
    detail = (
        f"{counts['used']:,} of the model's {counts['in_model']:,}; {counts['swapped_alleles']:,} had "
        f"swapped alleles and {counts['strand_flips']:,} the other strand."
    )
    verdict = f"{math.floor(100 * share)}% were found"
    return Answer("Did the variants match?", verdict, detail, "good" if share >= 0.5 else "warning")


def _panel_fidelity(panel: MarkerPanel) -> Answer:
    mantel, *by_axis = ("NA" if math.isnan(r) else f"{r:.2f}" for r in (panel.mantel_r, *panel.correlations))
    detail = (
        f"Distances between samples, from {len(panel.variants):,} of {panel.n_candidates:,} variants. "
        f"By axis, r = {_first(by_axis, 4)}"
    )
    return Answer("Does the panel keep the structure?", f"Mantel r = {mantel}", detail)


def _panel_accuracy(panel: MarkerPanel) -> Answer:
    question = "Does it tell the groups apart?"
    if not (shares := panel.accuracy_by_method()):
        return Answer(question, "Not measured", "That needs --labels, with two groups of four or more.")
    own, others = (
        shares.pop(panel.method),
        ", ".join(f"{share:.1%} by {method}" for method, share in shares.items()),
    )
    return Answer(question, f"{own:.1%} right", f"On held-out samples. Other panels: {others}.")


def _left_out(analysis: Analysis) -> Answer:
    question, cohort, statuses = "Who was left out?", analysis.cohort, analysis.fit.roles.counts()
    counts = {
        **{f"{count:,} for {reason}": count for reason, count in cohort.sample_filters.removed.items()},
        counted(statuses["outlier"], "outlier"): statuses["outlier"],
        f"{statuses['low_call_rate']:,} for a low call rate": statuses["low_call_rate"],
    }
    tests = [] if analysis.associations is None else analysis.associations.phenotypes
    fullest, notes = max(tests, key=lambda test: test.n_samples, default=None), []
    if fullest is not None and fullest.mixed_model is not None:
        n_duplicates = fullest.samples_not_tested.get("being_a_duplicate", 0)
        counts[counted(n_duplicates, "duplicate")] = n_duplicates
        notes.append("The mixed model tests relatives.")
    elif not analysis.settings.association.keep_related:
        n_duplicates = analysis.fit.roles.n_duplicates
        for noun, count in (("relative", statuses["related"] - n_duplicates), ("duplicate", n_duplicates)):
            counts[counted(count, noun)] = count
    elif statuses["related"]:
        notes.append(f"Projected but kept: {counted(statuses['related'], 'relative')}.")
    if statuses["projected"] and statuses["fitted"]:
        notes.append(f"Projected by --fit-samples or --fit-label: {statuses['projected']:,}.")
    n_read = cohort.stored_samples.height
    if fullest is not None:
        n_lacking = n_read - sum(counts.values()) - fullest.n_samples
        counts[f"{n_lacking:,} for a missing phenotype or covariate"] = n_lacking
        if n_more := fullest.n_samples - min(test.n_samples for test in tests):
            notes.append(f"Some phenotypes lack up to {n_more:,} more.")
    if not (n_left_out := sum(counts.values())):
        return Answer(
            question,
            "Nobody",
            " ".join([f"No filter took any of {counted(n_read, 'sample')}.", *notes]),
            "good",
        )
    reasons = ", ".join(text for text, count in counts.items() if count)
    tone = "warning" if 10 * n_left_out > n_read else "plain"
    return Answer(question, f"{n_left_out:,} of {n_read:,} samples", " ".join([f"{reasons}.", *notes]), tone)

"""The three answers at the head of the page, from the summary alone."""

import math
from typing import Any

from hail_strat.output.report.blocks import Answer
from hail_strat.output.report.style import counted

Summary = dict[str, Any]

#: Lambda counts as 1 within this, or within three standard errors where that is more.
TOLERANCE = 0.05
#: The standard error of lambda over M independent null tests is this over the root of M.
LAMBDA_SPREAD = 2.33
#: With fewer tests the tolerance passes 0.3, so that a lambda within it says little.
MIN_TESTS = 500


def answers(summary: Summary) -> list[Answer]:
    if "phenotypes" in summary:
        leading = [_stratification(summary), _correction(summary)]
    elif "panel" in summary:
        leading = [_panel_fidelity(summary["panel"]), _panel_accuracy(summary["panel"])]
    elif "matching" in summary["fit"]:
        leading = [_placement(summary), _matching(summary["fit"]["matching"])]
    else:
        leading = [_structure(summary), _untested(summary)]
    return [*leading, _left_out(summary)]


def _tolerance(test: Summary) -> float:
    return max(TOLERANCE, 3 * LAMBDA_SPREAD / math.sqrt(test["variants_tested"]))


def _measured(summary: Summary) -> list[Summary]:
    return [t for t in summary["phenotypes"].values() if None not in (t["lambda_raw"], t["lambda_adjusted"])]


def _inflated(tests: list[Summary], key: str) -> list[Summary]:
    return [test for test in tests if test[key] > 1 + _tolerance(test)]


def _lambdas(tests: list[Summary], key: str) -> str:
    low, high = (f"{pick(test[key] for test in tests):.2f}" for pick in (min, max))
    return f"λ = {low}" if low == high else f"λ from {low} to {high}"


def _among(some: list[Summary], summary: Summary) -> str:
    n = len(summary["phenotypes"])
    return "" if n == 1 else f", in {len(some):,} of {n:,} phenotypes"


def _too_few(tests: list[Summary]) -> bool:
    return all(test["variants_tested"] < MIN_TESTS for test in tests)


def _stratification(summary: Summary) -> Answer:
    question, tests = "Was there stratification?", _measured(summary)
    if not tests:
        return Answer(question, "Cannot tell", "No autosomal variant could be tested.", "warning")
    detail = f"{_lambdas(tests, 'lambda_raw')} before the correction. {_significance(summary['fit'])}"
    inflated = _inflated(tests, "lambda_raw")
    if lowered := [t for t in inflated if t["lambda_raw"] - t["lambda_adjusted"] > _tolerance(t) / 2]:
        return Answer(question, "Yes" + _among(lowered, summary), detail, "warning")
    if inflated:
        return Answer(question, "Inflation, but not along these axes", detail, "warning")
    if _too_few(tests):
        return Answer(question, "Too few variants to tell", detail)
    return Answer(question, "None that inflates λ", detail, "good")


def _correction(summary: Summary) -> Answer:
    question, tests = "Is it gone?", _measured(summary)
    if not tests:
        return Answer(question, "Cannot tell", "There is no λ to compare.", "warning")
    before, after = (
        sum(t[key] for t in summary["phenotypes"].values()) for key in ("hits_raw", "hits_adjusted")
    )
    detail = (
        f"{_lambdas(tests, 'lambda_adjusted')} after. Bonferroni hits: {before:,} before, {after:,} after."
    )
    if summary["fit"].get("family_cohort"):
        return Answer(question, "No: relatedness remains", f"{detail} Use a mixed model.", "warning")
    if inflated := _inflated(tests, "lambda_adjusted"):
        advice = "Try more axes or a mixed model; many true effects also raise λ."
        return Answer(
            question, "Inflation remains" + _among(inflated, summary), f"{detail} {advice}", "warning"
        )
    if _too_few(tests):
        return Answer(question, "Too few variants to tell", detail)
    if any(test["lambda_adjusted"] < 1 - 2 * _tolerance(test) for test in tests):
        detail += " Under 1, λ points to rare variants or few samples."
    return Answer(question, "Yes" if _inflated(tests, "lambda_raw") else "No inflation", detail, "good")


def _significance(fit: Summary) -> str:
    if "significant_axes" not in fit:
        return ""
    axes = counted(len(fit["axes"]), "axis", "axes")
    return f"Significant by Tracy-Widom: {fit['significant_axes']} of {axes}."


def _structure(summary: Summary) -> Answer:
    question, fit = "Is there population structure?", summary["fit"]
    if graph := fit.get("graph"):
        detail = (
            f"Epsilon {graph['epsilon']:g} joins {graph['edge_share']:.0%} of the pairs of samples, "
            f"in {counted(graph['components'], 'component')}."
        )
        return Answer("What does the graph show?", counted(len(fit["axes"]), "axis", "axes"), detail)
    if "significant_axes" not in fit:
        return Answer(question, "Not tested", "The scores came from --eigenvec.")
    return Answer(question, "Yes" if fit["significant_axes"] else "None was found", _significance(fit))


def _untested(summary: Summary) -> Answer:
    detail = "No association test was run. The .covar file holds the axes as covariates for one."
    return Answer("Is it corrected for?", "Not yet", detail)


def _placement(summary: Summary) -> Answer:
    question, n_placed = "Where do the samples fall?", summary["samples"]["projected"]
    groups = dict(summary.get("groups", {}))
    if not groups:
        return Answer(
            question, f"{n_placed:,} placed", "The model has no groups: fit it with --labels for those."
        )
    n_far, largest = groups.pop("none", 0), sorted(groups.items(), key=lambda item: -item[1])[:3]
    detail = ", ".join(f"{count:,} {name}" for name, count in largest) + ", …" * (len(groups) > 3)
    detail = "; ".join(filter(None, [detail, f"{n_far:,} far from every group" if n_far else ""]))
    verdict = f"In {counted(len(groups), 'group')}" if groups else "In no group"
    return Answer(question, verdict, detail, "warning" if 10 * n_far > n_placed else "plain")


def _matching(counts: dict[str, int]) -> Answer:
    share = counts["used"] / counts["in_model"]
    detail = (
        f"{counts['used']:,} of the model's {counts['in_model']:,}; {counts['swapped_alleles']:,} had "
        f"swapped alleles and {counts['strand_flips']:,} the other strand."
    )
    verdict = f"{math.floor(100 * share)}% were found"
    return Answer("Did the variants match?", verdict, detail, "good" if share >= 0.5 else "warning")


def _panel_fidelity(panel: Summary) -> Answer:
    r = [
        "NA" if value is None else f"{value:.2f}"
        for value in (panel["mantel_r"], *panel["axis_correlations"])
    ]
    detail = (
        f"Distances between samples, from {panel['size']:,} of {panel['candidates']:,} variants. "
        f"By axis, r = {', '.join(r[1:5])}{', …' * (len(r) > 5)}"
    )
    return Answer("Does the panel keep the structure?", f"Mantel r = {r[0]}", detail)


def _panel_accuracy(panel: Summary) -> Answer:
    question = "Does it tell the groups apart?"
    rows = [row for row in panel["accuracy"] or () if row["size"] == panel["size"]]
    if not rows:
        return Answer(question, "Not measured", "That needs --labels, with two groups of four or more.")
    others = ", ".join(f"{row['accuracy']:.1%} by {row['method']}" for row in rows[1:])
    return Answer(
        question, f"{rows[0]['accuracy']:.1%} right", f"On held-out samples. Other panels: {others}."
    )


def _left_out(summary: Summary) -> Answer:
    question, samples = "Who was left out?", summary["samples"]
    counts = {
        **{f"{count:,} for {reason}": count for reason, count in samples["removed"].items()},
        counted(samples["outlier"], "outlier"): samples["outlier"],
        f"{samples['low_call_rate']:,} for a low call rate": samples["low_call_rate"],
    }
    relatives, notes = counted(samples["related"], "relative"), []
    if not summary["settings"].get("keep_related"):
        counts[relatives] = samples["related"]
    elif samples["related"]:
        notes.append(f"Projected but kept: {relatives}.")
    if samples["projected"] and samples["fitted"]:
        notes.append(f"Projected by --fit-samples: {samples['projected']:,}.")
    sizes = [test["n_samples"] for test in summary.get("phenotypes", {}).values()]
    if sizes and (n_lacking := samples["read"] - sum(counts.values()) - max(sizes)):
        counts[f"{n_lacking:,} for a missing phenotype or covariate"] = n_lacking
    if len(set(sizes)) > 1:
        notes.append(f"Some phenotypes lack up to {max(sizes) - min(sizes):,} more.")
    if not (n_left_out := sum(counts.values())):
        kept = f"No filter took any of {counted(samples['read'], 'sample')}."
        return Answer(question, "Nobody", " ".join([kept, *notes]), "good")
    reasons = ", ".join(text for text, count in counts.items() if count)
    tone = "warning" if 10 * n_left_out > samples["read"] else "plain"
    verdict = f"{n_left_out:,} of {samples['read']:,} samples"
    return Answer(question, verdict, " ".join([f"{reasons}.", *notes]), tone)

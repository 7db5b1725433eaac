"""The short summary that ends a run, and that a result prints as."""

from collections.abc import Iterator
from typing import Any

from hail_strat.pipeline.tally import listed

MAX_LISTED = 10
MAX_COMMANDS = 2


def describe(summary: dict[str, Any]) -> str:
    warnings = [f"Warning: {warning}" for warning in summary["warnings"]]
    return "\n".join([*warnings, *(f"{title:<11}{text}" for title, text in _lines(summary))])


def _panel_lines(panel: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Panel", f"{panel['size']:,} of {panel['candidates']:,} candidates, by {panel['method']}"
    correlations = ", ".join(f"{r:.2f}" for r in panel["axis_correlations"][:MAX_LISTED])
    yield "", f"r with the full axes {correlations}; Mantel r {panel['mantel_r']:.2f}"
    if rows := [row for row in panel["accuracy"] or () if row["size"] == panel["size"]]:
        yield "Held out", "right: " + ", ".join(f"{row['accuracy']:.1%} by {row['method']}" for row in rows)


def _test_lines(name: str, test: dict[str, Any]) -> Iterator[tuple[str, str]]:
    cases = "" if test["n_cases"] is None else f" ({test['n_cases']:,} cases)"
    sizes = f"{test['variants_tested']:,} variants on {test['n_samples']:,} samples{cases}"
    yield "Tested", f"{name}: {test['test']} test of {sizes}"
    for noun in ("samples", "variants"):
        if counts := test[f"{noun}_not_tested"]:
            yield "", f"{noun} left out: {listed(counts).replace('_', ' ')}"
    before, after = ("NA" if test[k] is None else f"{test[k]:.3f}" for k in ("lambda_raw", "lambda_adjusted"))
    hits = f"Bonferroni hits {test['hits_raw']:,} before, {test['hits_adjusted']:,} after"
    yield "", f"lambda {before} before, {after} after; {hits}"


def _shortened(items: list[str]) -> list[str]:
    return items if len(items) <= 2 * MAX_LISTED else [*items[:MAX_LISTED], "...", *items[-MAX_LISTED:]]


def _lines(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    samples, variants, fit = summary["samples"], summary["variants"], summary["fit"]
    yield "Read", f"{samples['read']:,} samples, {variants['read']:,} variants"
    if summary["chromosome_numbers_read_as_human"]:
        yield "", f"{summary['chromosomes']} For another species, give --chr-set."
    for noun, counts in (("samples", samples), ("variants", variants)):
        if counts["removed"]:
            yield "Removed", f"{noun}: {listed(counts['removed'])}"
    statuses = ("fitted", "projected", "related", "outlier", "low_call_rate")
    yield (
        "Samples",
        ", ".join(
            f"{samples[status]:,} {status.replace('_', ' ')}" for status in statuses if samples[status]
        ),
    )
    if "variants_fitted" in fit:
        left_out = f"; left out: {listed(fit['variants_not_fitted'])}" if fit["variants_not_fitted"] else ""
        yield "Fitted on", f"{fit['variants_fitted']:,} variants{left_out}"
    if matching := fit.get("matching"):
        yield (
            "Matched",
            ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in matching.items() if count),
        )
    for region in fit.get("long_range_ld_regions", [])[:MAX_LISTED]:
        yield "Region", f"{region['chromosome']}:{region['start']}-{region['end']} left out as long-range LD"
    for step, reason in fit.get("skipped", {}).items():
        yield "Skipped", f"{step.replace('_', ' ')}: {reason}"
    significant = (
        f", {fit['significant_axes']} significant by Tracy-Widom" if "significant_axes" in fit else ""
    )
    yield "Axes", f"{len(fit['axes'])}{significant}"
    if graph := fit.get("graph"):
        joined = f"joins {graph['edge_share']:.0%} of the pairs of {graph['landmarks']:,} samples"
        yield "Graph", f"epsilon {graph['epsilon']:g} {joined}; components: {graph['components']:,}"
    if panel := summary.get("panel"):
        yield from _panel_lines(panel)
    if groups := summary.get("groups"):
        yield "Groups", ", ".join(f"{count:,} {name}" for name, count in groups.items())
    if covariates := summary["covariates"]:
        yield "Covariates", ", ".join(_shortened(covariates))
    tests = list(summary.get("phenotypes", {}).items())
    for name, test in tests[:MAX_LISTED]:
        yield from _test_lines(name, test)
    if len(tests) > MAX_LISTED:
        yield "", f"and {len(tests) - MAX_LISTED:,} more phenotypes"
    if files := summary.get("files"):
        prefix = files[-1].removesuffix(".summary.json")
        yield "Wrote", prefix + " ".join(_shortened([file.removeprefix(prefix) for file in files]))
    commands = summary.get("next", [])
    yield from (("Next", command) for command in commands[:MAX_COMMANDS])
    if len(commands) > MAX_COMMANDS:
        yield "", f"and {len(commands) - MAX_COMMANDS:,} more, one a fileset: see the .summary.json"

"""The three answers at the head of the page."""

import math

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TOLERANCE, TestedPhenotype
from hail_strat.data.fit import NO_GROUP, Fit, Status
from hail_strat.data.panel import MarkerPanel
from hail_strat.output.report.blocks import Answer, Link
from hail_strat.output.report.left_out_section import left_out_answer
from hail_strat.output.report.style import counted, shortened
from hail_strat.output.text import describe_baselines
from hail_strat.output.verdict import MIN_TESTS, State, verdict

_TONES = {State.CONFOUNDED: "warning", State.UNKNOWN: "plain", State.POLYGENIC: "good", State.CLEAN: "good"}


def answers(analysis: Analysis) -> list[Answer]:
    """Of a run that tested nothing."""
    fit = analysis.fit
    if analysis.panel is not None:
        leading = [_panel_fidelity(analysis.panel), _panel_accuracy(analysis.panel)]
    elif fit.placement is not None:
        leading = [_placement(fit), _matching(fit.placement.counts)]
    else:
        structure = _structure(fit)._replace(evidence=[Link("eigenvalues", "Eigenvalues")])
        evidence = [Link("shared-0", "What the axes go with")]
        leading = [
            structure,
            Answer("Is it corrected for?", "Not yet", "No association test was run.", evidence=evidence),
        ]
    return [*leading, left_out_answer(analysis, None)._replace(evidence=[Link("left-out", "Lists")])]


def answers_of_test(analysis: Analysis, phenotype: int, number: int) -> list[Answer]:
    """``number`` is the phenotype's place in the page's menu."""
    assert analysis.associations is not None
    tested = analysis.associations.phenotypes[phenotype]
    evidence = (
        [Link(f"shared-{number}", "Axes and phenotype"), Link(f"removed-{number}", "Hits removed")],
        [
            Link(f"qq-{number}", "QQ plot"),
            Link(f"manhattan-{number}", "Manhattan plot"),
            Link("phenotypes", "All phenotypes"),
        ],
        [Link("left-out", "Lists")],
    )
    given = (
        _stratification(tested, analysis),
        _correction(tested, analysis),
        left_out_answer(analysis, phenotype),
    )
    return [answer._replace(evidence=links) for answer, links in zip(given, evidence, strict=True)]


def _stratification(tested: TestedPhenotype, analysis: Analysis) -> Answer:
    question, before, after = "Was there stratification?", tested.scan.raw, tested.scan.adjusted
    if not tested.scan.has_lambdas:
        return Answer(question, "Cannot tell", "No autosomal variant could be tested.", "warning")
    fit, state = analysis.fit, verdict(tested, analysis).state
    detail = (
        f"Before the correction, lambda was {before.factor:.3f}, with "
        f"{counted(before.n_hits, 'Bonferroni hit')}. {_significance(fit)}"
    ).rstrip()
    is_lowered = before.factor - after.factor > max(TOLERANCE, 3 * after.error) / 2
    if state is State.CONFOUNDED or (before.exceeds_one() and is_lowered):
        return Answer(question, "Yes", detail, "warning")
    if before.exceeds_one() and fit.k:
        return Answer(question, "None along these axes", f"{detail} The correction hardly changes lambda.")
    if before.exceeds_one():
        headline = "Cannot tell" if state is State.UNKNOWN else "None was found"
        return Answer(question, headline, f"{detail} No axes were fitted.")
    if after.n_variants < MIN_TESTS:
        return Answer(question, "Too few variants to tell", detail)
    return Answer(question, "None that inflates lambda", detail, "good")


def _correction(tested: TestedPhenotype, analysis: Analysis) -> Answer:
    assert analysis.associations is not None
    judged, others = (
        verdict(tested, analysis),
        [t for t in analysis.associations.phenotypes if t is not tested],
    )
    detail = f"{judged.evidence} Bonferroni hits: {tested.scan.adjusted.n_hits:,}."
    # The menu must not hide that another phenotype failed.
    if n_confounded := sum(verdict(other, analysis).state is State.CONFOUNDED for other in others):
        detail += f" Confounding remains in {counted(n_confounded, 'other phenotype')}."
    return Answer("Is it gone?", judged.headline, detail, _TONES[judged.state])


def _significance(fit: Fit) -> str:
    if fit.pca is None:
        return ""
    computed = counted(fit.k, "axis", "axes")
    return f"Significant by Tracy-Widom, allowing for LD: {fit.pca.n_significant} of {computed}."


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
        detail = "The model has no groups: fit it with --labels for those."
        return Answer(question, f"{n_placed:,} placed", detail, evidence=[Link("overview", "Plot")])
    n_far = groups.pop(NO_GROUP, 0)
    by_size = sorted(groups.items(), key=lambda item: -item[1])
    largest = _first([f"{count:,} {shortened(name)}" for name, count in by_size], 5)
    detail = "; ".join(filter(None, [largest, f"{n_far:,} far from every group" if n_far else ""])) + "."
    headline = f"In {counted(len(groups), 'group')}" if groups else "In no group"
    if len(groups) == 1 and not n_far:
        headline = f"With {shortened(by_size[0][0])}"
    evidence = [
        Link("groups", "Groups"),
        Link("proportions", "Proportions"),
        Link("unassigned", "The unassigned"),
    ]
    return Answer(question, headline, detail, "warning" if 10 * n_far > n_placed else "plain", evidence)


def _first(items: list[str], count: int) -> str:
    return ", ".join(items if len(items) <= count else [*items[:count], f"and {len(items) - count} more"])


def _matching(counts: dict[str, int]) -> Answer:
    share = counts["used"] / counts["in_model"]
    detail = (
        f"{counts['used']:,} of the model's {counts['in_model']:,}; {counts['swapped_alleles']:,} had "
        f"swapped alleles and {counts['strand_flips']:,} the other strand."
    )
    headline, tone = f"{math.floor(100 * share)}% were found", "good" if share >= 0.5 else "warning"
    return Answer("Did the variants match?", headline, detail, tone, [Link("variants", "Counts")])


def _panel_fidelity(panel: MarkerPanel) -> Answer:
    mantel, *by_axis = ("NA" if math.isnan(r) else f"{r:.2f}" for r in (panel.mantel_r, *panel.correlations))
    detail = (
        f"Distances between samples, from {len(panel.variants):,} of {panel.n_candidates:,} variants. "
        f"By axis, r = {_first(by_axis, 4)}."
    )
    return Answer(
        "Does the panel keep the structure?",
        f"Mantel r = {mantel}",
        detail,
        evidence=[Link("fidelity", "Side by side")],
    )


def _panel_accuracy(panel: MarkerPanel) -> Answer:
    question = "Does it tell the groups apart?"
    if not (shares := panel.accuracy_by_method()):
        return Answer(question, "Not measured", "That needs --labels, with two groups of four or more.")
    own = shares.pop(panel.method)
    evidence = [Link("accuracy", "By size"), Link("errors", "By group")]
    return Answer(
        question,
        f"{own:.1%} right",
        f"On held-out samples. Other panels of this size get {describe_baselines(shares)}.",
        evidence=evidence,
    )

"""The page's sections on the tests and on their lead variants."""

from collections.abc import Iterator

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.filter_counts import listed
from hail_strat.output.report import association_figures, locus_figures, tables
from hail_strat.output.report.blocks import Block, Menu, Section
from hail_strat.output.report.genome_line import GenomeLine
from hail_strat.output.report.scans import Scan
from hail_strat.output.report.style import counted
from hail_strat.output.text import describe_mixed_model
from hail_strat.output.verdict import State, verdict

#: These keep the page to about 10 MB; ``result.plot`` draws any other phenotype.
MAX_PHENOTYPES, MAX_LOCI_IN_ALL = 8, 30


def association_blocks(analysis: Analysis, scans: list[Scan], line: GenomeLine) -> Iterator[Block]:
    assert analysis.associations is not None
    if len(tests := analysis.associations.phenotypes) > 1:
        note = "The worst come first."
        if len(tests) > len(scans):
            note += (
                f" Figures are drawn for {len(scans)} of {len(tests):,}: the first, the worst, and those "
                "with most hits. result.plot draws any in Python."
            )
        table = tables.phenotypes([tests[index] for index in worst_first(analysis, tests)], analysis)
        yield Block("All phenotypes", note, table=table, is_wide=True, anchor="phenotypes")
    for number, scan in enumerate(scans):
        for block in _scan_blocks(scan, number, line):
            yield block._replace(when={"phenotype": number})


def _scan_blocks(scan: Scan, number: int, line: GenomeLine) -> Iterator[Block]:
    tested, counts = scan.tested, scan.tested.scan
    note = (
        f"{counted(counts.n_tested, 'variant')}, {tested.test} test. The line is the Bonferroni "
        f"threshold, P = {counts.bonferroni_p:.2g}. Thinned where points would hide each other, but not "
        f"among the top {association_figures.MAX_HITS:,} hits."
    )
    if counts.not_tested:
        note += f" Not tested: {listed(counts.not_tested).replace('_', ' ')}."
    if tested.mixed_model is not None:
        note += f" The test is {'; '.join(describe_mixed_model(tested.mixed_model))}."
    figure, title = association_figures.manhattan(scan, line), f"{tested.name} along the genome"
    yield Block(title, note, figure, is_wide=True, anchor=f"manhattan-{number}")
    locus = f" The best within {tables.LOCUS_BP // 1000} kb is listed." if line.has_map else ""
    note = f"After the correction, {counted(counts.adjusted.n_hits, 'variant')} passed the line.{locus}"
    # Otherwise the table of leads has them.
    if len(tested.leads) < tables.N_HITS:
        table = tables.hits(line.genome, scan.top(tables.N_CANDIDATES))
        yield Block("Top variants", note, table=table, saved_as=f"{tested.name}: top variants")
    removed = scan.removed(tables.N_CANDIDATES)
    note = f"{counted(removed.n_eligible, 'variant')} passed the line before the correction, and not after."
    yield Block(
        "Hits that the correction removed",
        note + (locus if removed.n_eligible else ""),
        table=tables.hits(line.genome, removed),
        anchor=f"removed-{number}",
        saved_as=f"{tested.name}: hits removed",
    )


def leads_section(scans: list[Scan], line: GenomeLine) -> Section:
    """It has no blocks unless some phenotype has a lead."""
    blocks, menus, n_with_leads = [], [], sum(bool(len(scan.tested.leads)) for scan in scans)
    for number, scan in enumerate(scans if n_with_leads else []):
        name, leads, when = scan.tested.name, scan.tested.leads, {"phenotype": number}
        if not len(leads):
            blocks.append(Block("", text=f"No variant reaches P = {leads.max_p:.2g} for {name}.", when=when))
            continue
        table, title = tables.leads(scan), f"{counted(len(leads), 'lead')} for {name}"
        shown = table.rows[: min(len(leads.loci), MAX_LOCI_IN_ALL // n_with_leads) if line.has_map else 0]
        note, anchor = _leads_note(scan.tested, len(shown)), f"leads-{number}"
        blocks.append(
            Block(title, note, table=table, when=when, anchor=anchor, saved_as=f"{name}: lead variants")
        )
        choices = [f"{rank}. {variant}" for rank, (variant, *_) in enumerate(shown, 1)]
        menus.append(Menu(f"locus-{number}", "Locus", choices, when=when))
        blocks += [
            Block(
                f"{name} around {variant} ({position})",
                "After the correction. Colours give r² with the lead in these samples.",
                locus_figures.locus(scan, locus, line),
                when=when | {f"locus-{number}": locus},
            )
            for locus, (variant, position, *_) in enumerate(shown)
        ]
    return Section("Leads", blocks, menus)


def _leads_note(tested: TestedPhenotype, n_views: int) -> str:
    scale = ", on the scale of log odds" if tested.is_logistic else ""
    note = (
        f"A lead is the best of the hits (P ≤ {tested.leads.max_p:.2g}) that are near it and in LD with it. "
        f"It marks a locus, and need not be the causal variant. Beta is for each copy of A1{scale}."
    )
    return (
        f"{note} The menu has the loci of the first {n_views}." if 0 < n_views < len(tested.leads) else note
    )


def phenotypes_to_draw(analysis: Analysis, tests: list[TestedPhenotype]) -> list[int]:
    """The first, then in turn the worst after the correction and those with most hits."""
    associated = np.argsort([-test.scan.adjusted.n_hits for test in tests], kind="stable").tolist()
    in_turn = [
        0,
        *(index for pair in zip(worst_first(analysis, tests), associated, strict=True) for index in pair),
    ]
    return sorted(list(dict.fromkeys(in_turn))[:MAX_PHENOTYPES])


def worst_first(analysis: Analysis, tests: list[TestedPhenotype]) -> list[int]:
    """By their verdicts, then from the most inflated."""
    states = [list(State).index(verdict(test, analysis).state) for test in tests]
    order: list[int] = np.lexsort(([-test.scan.adjusted.factor for test in tests], states)).tolist()
    return order

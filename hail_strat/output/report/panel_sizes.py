"""How many markers a panel needs, and the command that makes a panel of that size."""

from typing import NamedTuple

import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.keywords import OPTIONS
from hail_strat.data.panel import MarkerPanel
from hail_strat.output.next_steps import panel_command
from hail_strat.output.report import tables
from hail_strat.output.report.blocks import Block, Menu, Section, Table
from hail_strat.output.report.panel_figures import BASELINE_NAMES
from hail_strat.output.report.style import counted

TARGETS, USUAL_TARGET = (0.8, 0.9, 0.95, 0.98, 0.99), 0.95


def size_section(analysis: Analysis, panel: MarkerPanel) -> Section:
    if panel.accuracy is None:
        return Section("Size", [])
    by_size = panel.accuracy.pivot("METHOD", index="SIZE", values="ACCURACY")
    spreads = panel.accuracy.filter(METHOD=panel.method)["SD"]
    rows = [
        [f"{size:,}", f"{own:.1%}", tables.number(spread, ".1%"), *(f"{share:.1%}" for share in others)]
        for (size, own, *others), spread in zip(by_size.rows(), spreads, strict=True)
    ]
    header = ("Markers", "This panel", "SD", *(BASELINE_NAMES[method] for method in by_size.columns[2:]))
    note = (
        "The share of held-out samples that the first markers of a panel give the right label; mean and SD "
        "over the splits. The other columns are panels chosen by PCA loadings, at random, or by Rosenberg's "
        "informativeness for assignment, which needs the labels."
    )
    blocks = [Block("Accuracy by size", note, table=Table(header, rows, 0), anchor="accuracy")]
    for number, target in enumerate(TARGETS):
        finding, advice, size = size_for(panel, target)
        commands = [] if size is None else [panel_command(analysis, size)]
        title, text = f"To get {target:.0%} right", f"{finding} {advice}"
        blocks.append(Block(title, text=text, commands=commands, when={"target": number}))
    choices = [f"{target:.0%} right" for target in TARGETS]
    return Section("Size", blocks, [Menu("target", "Target", choices, TARGETS.index(USUAL_TARGET))])


class SizeAdvice(NamedTuple):
    """``size`` is the one to ask for next, if there is another."""

    finding: str
    advice: str
    size: int | None = None


def size_for(panel: MarkerPanel, target: float) -> SizeAdvice:
    assert panel.accuracy is not None
    own, whole = panel.accuracy.filter(METHOD=panel.method), len(panel.variants)
    # A size counts only if no larger one falls short, since one may pass by chance.
    passes = pl.col("ACCURACY").round(3).cum_min(reverse=True) >= target
    if (reached := own.filter(passes)).is_empty():
        larger = min(2 * whole, panel.n_candidates, OPTIONS["size"].metadata["range"][1])
        finding = (
            f"{target:.0%} is not reached: the whole panel of {whole:,} gets {own['ACCURACY'][-1]:.1%} right."
        )
        if larger <= whole:
            return SizeAdvice(finding, "Broader labels would be easier to tell apart.")
        advice = f"If the curve has levelled off, use broader labels. If it still rises, try {larger:,}:"
        return SizeAdvice(finding, advice, larger)
    size, share = reached.select("SIZE", "ACCURACY").row(0)
    finding = f"{target:.0%} is reached with {counted(size, 'marker')} ({share:.1%})"
    if len(short := own.filter(~passes)):
        finding += f", and not with {short['SIZE'][-1]:,} ({short['ACCURACY'][-1]:.1%})"
    if size == whole:
        return SizeAdvice(f"{finding}.", "That is this panel.")
    return SizeAdvice(f"{finding}.", "For a panel and a model of that size:", size)

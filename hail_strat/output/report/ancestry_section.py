"""The groups and the ancestry proportions that a reference gives to new samples."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import NO_GROUP, Fit
from hail_strat.methods.groups import Groups
from hail_strat.methods.membership import ERROR_RATE
from hail_strat.output.report import style, tables, thinning
from hail_strat.output.report.blocks import Block, Table
from hail_strat.output.report.downloads import MAX_SAVED
from hail_strat.output.report.grouping import Grouping, has_assignment
from hail_strat.output.report.style import COLOURS, Figure, literals, titled

#: About two pixels each. Up to ``MAX_NAMED`` bars have their sample's ID below them.
MAX_BARS, MAX_NAMED = 500, 30
MIN_DRAWN_SHARE = 0.005
PROBABILITY_CAUTION = (
    "A probability only compares the reference's groups with each other. It is not the chance that the "
    "sample comes from the group, nor a share of its ancestry: a sample from a population that the "
    "reference lacks can get 1.00 for a neighbour."
)


def groups_block(fit: Fit, reference: Groups) -> Block:
    assert fit.groups is not None
    known = pl.DataFrame({"GROUP": reference.names, "SIZE": reference.sizes})
    found = (
        fit.groups.drop_nulls("GROUP").group_by("GROUP").agg(pl.len(), pl.median("PROBABILITY", "DISTANCE"))
    )
    rows = [
        [
            name,
            f"{count:,}",
            tables.number(size, ",.0f"),
            tables.number(p, ".2f"),
            tables.number(distance, ".1f"),
        ]
        for name, count, p, distance, size in found.join(known, "GROUP", how="left")
        .sort(["len", "GROUP"], descending=[True, False])
        .rows()
    ]
    table = Table(("Group", "Assigned", "In reference", "Probability", "Distance"), rows)
    note = "Probability and Mahalanobis distance are medians. A sample far from every group gets none."
    return Block("Assigned groups", note, table=table, text=PROBABILITY_CAUTION, anchor="groups")


def ancestry_blocks(analysis: Analysis, grouping: Grouping) -> Iterator[Block]:
    fit, samples = analysis.fit, np.flatnonzero(has_assignment(analysis.fit))
    assert fit.groups is not None
    note = (
        "The mixture of the reference's groups that lies nearest to each sample. It sums to 1 even for a "
        "sample that is unlike them all, so it does not name an origin."
    )
    if len(samples) > MAX_BARS:
        note += f" {MAX_BARS} evenly spaced samples of {len(samples):,} are drawn."
    yield Block(
        "Ancestry proportions", note, proportions(analysis, grouping), is_wide=True, anchor="proportions"
    )
    assigned = fit.groups[samples]
    is_far = (assigned["GROUP"] == NO_GROUP).to_numpy()
    if is_far.any():
        note = (
            f"Each lies farther from its likeliest group than {1 - ERROR_RATE:.1%} of that group's members "
            "would. It may be admixed, or of an ancestry that the reference lacks. The farthest come first."
        )
        far = samples[is_far][np.argsort(-assigned["DISTANCE"].to_numpy()[is_far], kind="stable")]
        table = _assignments(analysis, far, ["Nearest mixture"], ["Distance"])
        yield Block("Unassigned samples", note, table=table, anchor="unassigned")
    if not is_far.all():
        note = "The least probable come first. The .groups and .ancestry files have every sample."
        near = samples[~is_far][np.argsort(assigned["PROBABILITY"].to_numpy()[~is_far], kind="stable")]
        table = _assignments(analysis, near, ["Group", "Nearest mixture"], ["Probability", "Distance"])
        yield Block("Assigned samples", note, table=table)


def _assignments(analysis: Analysis, samples: np.ndarray, words: list[str], numbers: list[str]) -> Table:
    fit, listed = analysis.fit, samples[:MAX_SAVED]
    assert fit.groups is not None and fit.ancestry is not None
    ids = tables.identities(analysis, listed)
    groups, probabilities, distances = fit.groups[listed]
    columns = ids.to_dict(as_series=False) | {
        "Group": groups.to_list(),
        "Nearest mixture": _mixtures(fit.ancestry[listed]),
        "Probability": [f"{probability:.3f}" for probability in probabilities.to_list()],
        "Distance": [f"{distance:.1f}" for distance in distances.to_list()],
    }
    header = [*ids.columns, *words, *numbers]
    rows = list(zip(*(columns[name] for name in header), strict=True))
    return Table(header, rows, len(header) - len(numbers), len(samples))


def _mixtures(ancestry: pl.DataFrame) -> list[str]:
    """Each sample's three largest shares, of those from 5%."""
    shares = ancestry.to_numpy()
    groups = np.argsort(-shares)[:, :3]
    largest, names = np.take_along_axis(shares, groups, axis=1).astype(float), pl.Series(ancestry.columns)
    parts = [
        pl.when(pl.Series(share >= 0.05)).then(
            pl.format(
                "{}% {}", pl.Series(np.rint(100 * share)).cast(pl.Int64, strict=False), names.gather(group)
            )
        )
        for share, group in zip(largest.T, groups.T, strict=True)
    ]
    return pl.select(pl.concat_str(parts, separator=", ", ignore_nulls=True)).to_series().to_list()


def proportions(analysis: Analysis, grouping: Grouping) -> Figure:
    """A stacked bar for each sample: by group, and within it from the least mixed."""
    fit, samples = analysis.fit, np.flatnonzero(has_assignment(analysis.fit))
    assert fit.ancestry is not None
    shares = np.column_stack([fit.ancestry.get_column(name).gather(samples) for name in grouping.labels])
    places = grouping.places[grouping.codes[samples]]
    order = np.lexsort((-shares.max(axis=1), shares.argmax(axis=1), places))
    order = thinning.evenly_spaced(order, MAX_BARS)
    samples, shares = samples[order], shares[order]
    ids, traces = np.array(literals(analysis.cohort.samples["IID"].gather(samples)), object), []
    for code in np.argsort(grouping.places[:-1]):
        if len(bars := np.flatnonzero(shares[:, code] >= MIN_DRAWN_SHARE)):
            shade = _shade(grouping.markers[code]["color"], grouping.places[code] // len(COLOURS))
            traces.append(
                {"type": "bar", "x": bars, "y": shares[bars, code], "name": grouping.names[code]}
                | {"marker": {"color": shade, "line": {"width": 0}}, "hovertext": ids[bars]}
                | {"hovertemplate": f"%{{hovertext}}<br>%{{y:.0%}} {grouping.names[code]}<extra></extra>"}
            )
    along: dict[str, Any] = style.named_ticks(ids.tolist())
    lines: list[dict[str, Any]] = []
    if len(samples) > MAX_NAMED:
        along, lines = grouping.along_axis(samples, "white")
        along |= titled("Samples, by assigned group")
    # A few samples should not fill the width of the page.
    spare = max(0, 8 - len(samples)) / 2
    return style.with_legend(
        traces,
        300,
        barmode="stack",
        bargap=0.15 if len(samples) <= MAX_NAMED else 0,
        xaxis=along | {"range": [-0.5 - spare, len(samples) - 0.5 + spare]},
        yaxis=titled("Proportion", tickformat=".0%", range=[0, 1]),
        shapes=lines,
    )


def _shade(colour: str, step: int) -> str:
    """A bar has no shape, so a colour that comes again is by turns lighter and darker."""
    towards, weight = 255 * (step % 2), (0, 0.55, 0.4, 0.8, 0.65, 0.3, 0.2, 0.68)[step]
    return "#" + bytes(round(value + weight * (towards - value)) for value in bytes.fromhex(colour[1:])).hex()

"""The variants around a lead, by P and by their LD with it."""

import math

import numpy as np

from hail_strat.methods.association.statistics import Field
from hail_strat.output.report import style, thinning
from hail_strat.output.report.association_figures import MINUS_LOG_P, minus_log10_p
from hail_strat.output.report.genome_line import GenomeLine
from hail_strat.output.report.scans import Scan
from hail_strat.output.report.style import Figure, figure, literal, points, titled

#: The best variants of a locus show their name.
N_NAMED = 40
#: LocusZoom's bands of r2, each with its colour.
_BANDS = (
    ("r² under 0.2", style.GREY),
    ("0.2 to 0.4", style.SKY),
    ("0.4 to 0.6", style.GREEN),
    ("0.6 to 0.8", style.ORANGE),
    ("over 0.8", style.VERMILION),
)


def locus(scan: Scan, number: int, line: GenomeLine) -> Figure:
    """``number`` counts the leads from 0."""
    leads, genome = scan.tested.leads, line.genome
    around, lead = leads.loci[number], leads.rows[number : number + 1]
    x, r2 = genome.map_of(around.rows).position / 1e6, np.nan_to_num(around.r2)
    y = minus_log10_p(scan.statistics.take(scan.phenotype, around.rows)[:, Field.CHI_SQUARE])
    is_lead, bands = around.rows == lead, np.minimum(r2 * len(_BANDS), len(_BANDS) - 1).astype(int)
    named, text = (
        np.union1d(thinning.largest(y, N_NAMED), np.flatnonzero(is_lead)),
        np.full(len(y), "", object),
    )
    text[named] = [f"{name}<br>" for name in line.names(around.rows[named])]
    name, chromosome = map(literal, genome.variants.take(lead, ["SNP", "CHR"]).row(0))
    layers = [
        (title, ~is_lead & (bands == band), {"color": colour, "size": 7})
        for band, (title, colour) in enumerate(_BANDS)
    ]
    layers.append((name, is_lead, {"color": style.INK, "size": 11, "symbol": "diamond"}))
    hover = f"%{{text}}{MINUS_LOG_P} = %{{y:.1f}}, r² = %{{customdata:.2f}}<extra></extra>"
    traces = [
        points(
            x[rows], y[rows], marker, name=title, text=text[rows], customdata=r2[rows], hovertemplate=hover
        )
        for title, rows, marker in layers
        if rows.any()
    ]
    threshold, centre = -math.log10(leads.max_p), float(x[is_lead][0])
    reach = 1.04 * (float(np.abs(x - centre).max()) or 0.5)
    return figure(
        traces,
        320,
        showlegend=True,
        xaxis=titled(f"Chromosome {chromosome} (Mb)", range=[centre - reach, centre + reach]),
        yaxis=titled(MINUS_LOG_P, range=[0, 1.08 * max(threshold, float(y.max()))]),
        shapes=[style.dashed_line(threshold)],
    )

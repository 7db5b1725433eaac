"""The page's tables. Each is bounded; the files hold the rest."""

import math
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.fit import DUPLICATE_OF, RELATED_TO, Status
from hail_strat.data.genome import Genome
from hail_strat.kernels.tails import log_p_of
from hail_strat.methods.association.statistics import Field
from hail_strat.output.report.blocks import Table
from hail_strat.output.report.scans import Strongest
from hail_strat.output.report.style import p_text, shortened

MAX_ROWS, N_HITS = 200, 10
#: Of variants this close together, a table of hits lists the best.
LOCUS_BP = 500_000
#: Loci are sought among this many of the best variants.
N_CANDIDATES = 20_000


def _number(value: float | None, spec: str) -> str:
    return "NA" if value is None or math.isnan(value) else format(value, spec)


def _short(frame: pl.DataFrame) -> list[list[Any]]:
    return [[shortened(cell) if isinstance(cell, str) else cell for cell in row] for row in frame.rows()]


def hits(genome: Genome, strongest: Strongest) -> Table:
    """The best variant of each of the leading loci."""
    leads: list[int] = []
    variants, places = strongest.variants, genome.map_of(strongest.variants)
    is_mapped = places.is_placed & (genome.why_no_map is None)
    coordinate, is_open = places.coordinate, np.ones(len(variants), bool)
    while len(leads) < N_HITS and is_open.any():
        leads.append(lead := int(is_open.argmax()))
        is_open[lead] = False
        is_open &= ~(is_mapped & is_mapped[lead] & (np.abs(coordinate - coordinate[lead]) <= LOCUS_BP))
    variants, statistics = variants[leads], strongest.statistics[leads]
    numbers = zip(
        statistics[:, [Field.A1_FREQUENCY, Field.BETA, Field.STANDARD_ERROR]].tolist(),
        log_p_of(statistics[:, Field.RAW_CHI_SQUARE]),
        log_p_of(statistics[:, Field.CHI_SQUARE]),
        strict=True,
    )
    rows = [
        [
            name,
            f"{chromosome}:{bp}",
            a1,
            *(_number(value, "#.3g") for value in effect),
            p_text(raw),
            p_text(adjusted),
        ]
        for (name, chromosome, bp, a1), (effect, raw, adjusted) in zip(
            _short(genome.variants.take(variants, ["SNP", "CHR", "BP", "A1"])), numbers, strict=True
        )
    ]
    return Table(("Variant", "Position", "A1", "Freq.", "Beta", "SE", "P before", "P after"), rows, 3)


def phenotypes(tests: list[TestedPhenotype]) -> Table:
    rows = [
        [
            *(shortened(test.name), test.test, f"{test.n_samples:,}"),
            "" if test.n_cases is None else f"{test.n_cases:,}",
            *(_number(each.factor, ".3f") for each in (test.scan.raw, test.scan.adjusted)),
            *(f"{each.n_hits:,}" for each in (test.scan.raw, test.scan.adjusted)),
        ]
        for test in tests
    ]
    header = ("Phenotype", "Test", "Samples", "Cases", "λ before", "λ after", "Hits before", "Hits after")
    return Table(header, rows, 2)


def axes(analysis: Analysis) -> Table:
    fit = analysis.fit
    rows = [
        [name, f"{value:#.4g}", _number(share, ".2%"), _number(statistic, ",.1f"), p_text(log_p)]
        for (name, value, share, statistic), log_p in zip(
            zip(fit.axis_names, fit.eigenvalues, fit.variance_shares, fit.tracy_widom, strict=True),
            fit.tracy_widom_log_p,
            strict=True,
        )
    ]
    n_columns = 3 if np.isnan(fit.tracy_widom).all() else 5
    header = ("Axis", "Eigenvalue", "Variance", "Tracy-Widom", "P")
    return Table(header[:n_columns], [row[:n_columns] for row in rows])


def set_aside(analysis: Analysis) -> Table:
    """Outliers first, then samples with few calls, then relatives."""
    roles, cohort = analysis.fit.roles, analysis.cohort
    statuses = (Status.OUTLIER, Status.LOW_CALL_RATE, Status.RELATED)
    samples = np.concatenate([np.flatnonzero(roles.status == status) for status in statuses])[:MAX_ROWS]
    frame = cohort.samples.select("FID", "IID")[samples]
    if cohort.labels is not None:
        frame = frame.with_columns(Label=cohort.labels.gather(samples).fill_null(""))
    rows = [
        [
            *ids,
            Status(status).name.lower().replace("_", " "),
            _reason(reason),
        ]
        for ids, status, reason in zip(
            _short(frame), roles.status[samples], roles.reasons[samples], strict=True
        )
    ]
    return Table((*frame.columns, "Status", "Reason"), rows, frame.width + 2)


def _reason(code: str) -> str:
    """What P.samples writes without spaces, in words. A relative's ID stays as it is."""
    if code.startswith((RELATED_TO, DUPLICATE_OF)):
        relation, _, other = code.partition("=")
        return f"{relation.replace('_', ' ')} {shortened(other)}"
    return code.replace("_", " ").replace("=", " ").replace(",", ", ")


def variant_counts(analysis: Analysis) -> Table:
    cohort, fit = analysis.cohort, analysis.fit
    rows = [("Read", len(cohort.stored_variants))]
    rows += [(f"Removed for {reason}", count) for reason, count in cohort.variant_filters.removed.items()]
    if fit.fitted_variants is not None:
        rows += [(f"Not fitted for {reason}", count) for reason, count in fit.fitted_variants.removed.items()]
        rows.append(("Fitted on", fit.fitted_variants.count))
    if fit.placement is not None:
        rows += [(f"Matching: {name.replace('_', ' ')}", n) for name, n in fit.placement.counts.items() if n]
    return Table(("Step", "Variants"), [[step, f"{count:,}"] for step, count in rows])


def regions(analysis: Analysis) -> Table:
    rows = [
        [
            f"{shortened(r.chromosome)}:{r.start}-{r.end}",
            f"{r.n_variants:,}",
            f"{r.share:.0%} of axis {r.axis}",
        ]
        for r in analysis.fit.regions[:MAX_ROWS]
    ]
    return Table(("Region", "Variants", "Carried"), rows)


def groups(assigned: pl.DataFrame) -> Table:
    sizes = assigned.drop_nulls("GROUP").group_by("GROUP").agg(pl.len(), pl.median("PROBABILITY", "DISTANCE"))
    rows = [
        [name, f"{count:,}", _number(probability, ".2f"), _number(distance, ".1f")]
        for name, count, probability, distance in _short(
            sizes.sort(["len", "GROUP"], descending=[True, False]).head(MAX_ROWS)
        )
    ]
    return Table(("Group", "Samples", "Median probability", "Median distance"), rows)


def panel_variants(table: pl.DataFrame) -> Table:
    table = table.drop("SUBSTITUTE", "SUBSTITUTE_R2", strict=False)
    rows = [
        [str(rank), name, f"{chromosome}:{bp}", f"{a1}/{a2}", *(_number(value, "#.3g") for value in values)]
        for rank, chromosome, name, bp, a1, a2, *values in _short(table.head(MAX_ROWS))
    ]
    return Table(("Rank", "Variant", "Position", "A1/A2", *table.columns[6:]), rows, 4)

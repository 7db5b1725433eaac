"""The page's tables. Each is bounded; the files hold the rest."""

import math

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.fit import DUPLICATE_OF, RELATED_TO, Status
from hail_strat.data.genome import Genome
from hail_strat.kernels.tails import log_p_of
from hail_strat.methods.association.statistics import Field
from hail_strat.output.report.blocks import Table
from hail_strat.output.report.downloads import MAX_SAVED
from hail_strat.output.report.sample_text import status_name
from hail_strat.output.report.scans import Scan, Strongest
from hail_strat.output.report.style import p_text
from hail_strat.output.tables import sample_ids
from hail_strat.output.verdict import verdict
from plink_adapter.phenotypes import Phenotype

N_HITS = 10
#: Of variants this close together, a table of hits lists the best.
LOCUS_BP = 500_000
#: Loci are sought among this many of the best variants.
N_CANDIDATES = 20_000
_PANEL_COLUMNS = {"SCORE": "Score", "IN": "Informativeness", "DELTA": "Frequency difference"}


def number(value: float | None, spec: str) -> str:
    return "NA" if value is None or math.isnan(value) else format(value, spec)


def hits(genome: Genome, strongest: Strongest) -> Table:
    """The best variant of each of the leading loci."""
    best: list[int] = []
    variants, places = strongest.variants, genome.map_of(strongest.variants)
    is_mapped = places.is_placed & (genome.why_no_map is None)
    coordinate, is_open = places.coordinate, np.ones(len(variants), bool)
    while len(best) < N_HITS and is_open.any():
        best.append(lead := int(is_open.argmax()))
        is_open[lead] = False
        is_open &= ~(is_mapped & is_mapped[lead] & (np.abs(coordinate - coordinate[lead]) <= LOCUS_BP))
    return _variants(genome, variants[best], strongest.statistics[best])


def leads(scan: Scan) -> Table:
    found = scan.tested.leads
    variants = found.rows[:MAX_SAVED]
    table = _variants(scan.cohort.genome, variants, scan.statistics.take(scan.phenotype, variants))
    rows = [[*row, f"{n_hits:,}"] for row, n_hits in zip(table.rows, found.n_hits, strict=False)]
    return Table((*table.header, "Hits"), rows, table.n_text, len(found))


def _variants(genome: Genome, variants: np.ndarray, statistics: np.ndarray) -> Table:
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
            *(number(value, "#.3g") for value in effect),
            p_text(raw),
            p_text(adjusted),
        ]
        for (name, chromosome, bp, a1), (effect, raw, adjusted) in zip(
            genome.variants.take(variants, ["SNP", "CHR", "BP", "A1"]).rows(), numbers, strict=True
        )
    ]
    return Table(("Variant", "Position", "A1", "Freq.", "Beta", "SE", "P before", "P after"), rows, 3)


def phenotypes(tests: list[TestedPhenotype], analysis: Analysis) -> Table:
    """A column that is empty for all is left out."""
    models = [test.mixed_model for test in tests]
    columns = {
        "Phenotype": [test.name for test in tests],
        "Is it gone?": [verdict(test, analysis).headline for test in tests],
        "Test": [test.test for test in tests],
        "Samples": [f"{test.n_samples:,}" for test in tests],
        "Cases": ["" if test.n_cases is None else f"{test.n_cases:,}" for test in tests],
        "λ before": [number(test.scan.raw.factor, ".3f") for test in tests],
        "λ after": [number(test.scan.adjusted.factor, ".3f") for test in tests],
        "Hits before": [f"{test.scan.raw.n_hits:,}" for test in tests],
        "Hits after": [f"{test.scan.adjusted.n_hits:,}" for test in tests],
        "Leads": [f"{len(test.leads):,}" for test in tests],
        "Heritability": ["" if model is None else number(model.heritability, ".2f") for model in models],
        "Its SE": ["" if model is None else number(model.heritability_error, ".2f") for model in models],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    return Table(list(columns), list(zip(*columns.values(), strict=True)), 3)


def axes(analysis: Analysis) -> Table:
    fit = analysis.fit
    rows = [
        [name, f"{value:#.4g}", number(share, ".2%"), number(statistic, ",.1f"), p_text(log_p)]
        for (name, value, share, statistic), log_p in zip(
            zip(fit.axis_names, fit.eigenvalues, fit.variance_shares, fit.tracy_widom, strict=True),
            fit.tracy_widom_log_p,
            strict=True,
        )
    ]
    n_columns = 3 if np.isnan(fit.tracy_widom).all() else 5
    header = ("Axis", "Eigenvalue", "Variance", "Tracy-Widom", "P")
    return Table(header[:n_columns], [row[:n_columns] for row in rows])


def identities(analysis: Analysis, samples: np.ndarray) -> pl.DataFrame:
    """FID, IID and any label."""
    labels = analysis.cohort.labels
    ids = sample_ids(analysis)[samples]
    return ids if labels is None else ids.with_columns(Label=labels.gather(samples).fill_null(""))


def set_aside(analysis: Analysis) -> Table:
    """Outliers first, then samples with few calls, then relatives."""
    roles, statuses = analysis.fit.roles, (Status.OUTLIER, Status.LOW_CALL_RATE, Status.RELATED)
    samples = np.concatenate([np.flatnonzero(roles.status == status) for status in statuses])
    listed = samples[:MAX_SAVED]
    ids = identities(analysis, listed)
    names = np.array([status_name(status) for status in Status], object)[roles.status[listed]]
    columns = *ids.to_dict(as_series=False).values(), names, map(_reason, roles.reasons[listed])
    rows = list(zip(*columns, strict=True))
    return Table((*ids.columns, "Status", "Reason"), rows, ids.width + 2, len(samples))


def incomplete(analysis: Analysis, phenotype: Phenotype) -> Table:
    """The samples that lack the phenotype or a covariate, with the first thing that each lacks."""
    covariates, lacks_phenotype = analysis.cohort.covariates, np.isnan(phenotype.values)
    samples = np.flatnonzero(lacks_phenotype | ~analysis.cohort.has_covariates)
    listed, names = samples[:MAX_SAVED], [phenotype.name, *covariates.names]
    lacking = np.column_stack([lacks_phenotype[listed], np.isnan(covariates.values[listed])]).argmax(axis=1)
    ids = identities(analysis, listed)
    rows = [[*who, names[index]] for who, index in zip(ids.rows(), lacking, strict=True)]
    return Table((*ids.columns, "Lacks"), rows, ids.width + 1, len(samples))


def _reason(code: str) -> str:
    """What P.samples writes without spaces, in words. A relative's ID stays as it is."""
    if code.startswith((RELATED_TO, DUPLICATE_OF)):
        relation, _, other = code.partition("=")
        return f"{relation.replace('_', ' ')} {other}"
    return code.replace("_", " ").replace("=", " ").replace(",", ", ")


def variant_counts(analysis: Analysis) -> Table:
    cohort, fit = analysis.cohort, analysis.fit
    rows = [("Read", cohort.variant_filters.n_given)]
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
            f"{r.chromosome}:{r.start}-{r.end}",
            f"{r.n_variants:,}",
            f"{r.share:.0%} of axis {r.axis}",
        ]
        for r in analysis.fit.regions
    ]
    return Table(("Region", "Variants", "Carried"), rows)


def panel_variants(table: pl.DataFrame) -> Table:
    table = table.drop("SUBSTITUTE", "SUBSTITUTE_R2", strict=False)
    rows = [
        [str(rank), name, f"{chromosome}:{bp}", f"{a1}/{a2}", *(number(value, "#.3g") for value in values)]
        for rank, chromosome, name, bp, a1, a2, *values in table.head(MAX_SAVED).rows()
    ]
    return Table(
        (
            "Rank",
            "Variant",
            "Position",
            "A1/A2",
            *(_PANEL_COLUMNS.get(name, name) for name in table.columns[6:]),
        ),
        rows,
        4,
        table.height,
    )

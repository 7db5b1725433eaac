"""From the statistics of each phenotype to its independent hits."""

from dataclasses import replace

import numpy as np

from hail_strat.data.associations import Associations, TestedPhenotype
from hail_strat.data.fit import Fit
from hail_strat.data.genome import Genome
from hail_strat.data.leads import Leads, Locus
from hail_strat.data.settings import ClumpSettings
from hail_strat.data.statistics import Statistics
from hail_strat.kernels.calls import SampleMask
from hail_strat.kernels.tails import chi_square_of
from hail_strat.methods.association.statistics import Field
from hail_strat.methods.clumping import Clumping, is_near
from hail_strat.pipeline.study import Study

GENOME_WIDE_P = 5e-8
#: A view of a locus shows this many of the best variants within this distance, for so many leads.
LOCUS_VARIANTS, LOCUS_BP, N_LOCI = 500, 500_000, 10


def with_leads(study: Study, fit: Fit, associations: Associations, settings: ClumpSettings) -> Associations:
    usable = ~fit.left_out(keep_related=True) & study.cohort.has_covariates

    def completed(number: int, tested: TestedPhenotype) -> TestedPhenotype:
        mask = SampleMask.of(usable & ~np.isnan(study.cohort.phenotypes[number].values))
        clumping = Clumping(mask, settings.clump_r2, round(1000 * settings.clump_kb))
        max_p = settings.clump_p1 or max(tested.scan.bonferroni_p, GENOME_WIDE_P)
        return replace(tested, leads=_leads(study, associations.statistics, number, max_p, clumping))

    return replace(associations, phenotypes=[completed(*each) for each in enumerate(associations.phenotypes)])


def _leads(study: Study, statistics: Statistics, number: int, max_p: float, clumping: Clumping) -> Leads:
    hits = _hits(statistics, number, max_p)
    if not len(hits):
        return Leads(max_p)
    places = study.cohort.genome.map_of(hits)
    # Without a place, LD alone decides.
    coordinate = np.where(places.is_placed, places.coordinate, -(1 << 62))
    lead_of = clumping.leads_of(study.genotypes.select(variants=hits), coordinate)
    leads, n_hits = np.unique(lead_of, return_counts=True)
    by_lead, firsts = places.position[np.argsort(lead_of)], np.cumsum(n_hits) - n_hits
    starts, ends = np.minimum.reduceat(by_lead, firsts), np.maximum.reduceat(by_lead, firsts)
    shown = leads[:N_LOCI]
    loci = _loci(study, statistics, number, hits[shown], coordinate[shown], clumping)
    return Leads(max_p, hits[leads], starts, ends, n_hits, loci)


def _hits(statistics: Statistics, number: int, max_p: float) -> np.ndarray:
    """Best first, and in input order where they tie."""
    critical, rows, values = chi_square_of(max_p), [], []
    for span, chunk in statistics.chunks(number):
        found = np.flatnonzero(chunk[:, Field.CHI_SQUARE] >= critical)
        rows.append(span.start + found)
        values.append(chunk[found, Field.CHI_SQUARE])
    return np.asarray(np.concatenate(rows)[np.argsort(-np.concatenate(values), kind="stable")])


def _loci(
    study: Study,
    statistics: Statistics,
    number: int,
    leads: np.ndarray,
    centres: np.ndarray,
    clumping: Clumping,
) -> list[Locus]:
    rows, coordinate = _neighbours(study.cohort.genome, centres)
    chi_square = statistics.take(number, rows)[:, Field.CHI_SQUARE]
    order = np.argsort(-chi_square, kind="stable")[: np.count_nonzero(~np.isnan(chi_square))]
    rows, coordinate = rows[order], coordinate[order]
    members = [
        np.union1d(rows[np.abs(coordinate - centre) <= LOCUS_BP][:LOCUS_VARIANTS], [lead])
        for lead, centre in zip(leads, centres, strict=True)
    ]
    sizes = [len(each) for each in members]
    r2 = clumping.r2_with(
        study.genotypes.select(variants=leads),
        study.genotypes.select(variants=np.concatenate(members)),
        np.arange(len(leads)).repeat(sizes),
    )
    return list(map(Locus, members, np.split(r2.astype(np.float32), np.cumsum(sizes)[:-1])))


def _neighbours(genome: Genome, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and coordinates of the variants around any of the ``centres``."""
    rows, coordinates = [], []
    for span, places in genome.maps():
        coordinate = places.coordinate
        found = np.flatnonzero(is_near(coordinate, centres, LOCUS_BP) & places.is_placed)
        rows.append(span.start + found)
        coordinates.append(coordinate[found])
    return np.concatenate(rows), np.concatenate(coordinates)

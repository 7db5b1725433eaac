"""LD clumping, as PLINK's ``--clump``: the best hit takes those near it and correlated with it, and so on."""

from functools import partial

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels import pairs
from hail_strat.kernels.calls import SampleMask
from plink_adapter.frozen import frozen

NO_LEAD = -1


@frozen
class Clumping:
    """r2 is of the dosages, over the samples in ``mask`` that are called at both variants."""

    mask: SampleMask
    min_r2: float
    window_bp: int

    def leads_of(self, hits: Genotypes, coordinate: np.ndarray) -> np.ndarray:
        """For each of the ``hits``, which come best first, the number of its lead.

        One block of hits is held at a time. It settles its own leads, which then claim among the worse hits.
        """
        lead_of = np.full(hits.n_variants, NO_LEAD)
        while len(free := np.flatnonzero(lead_of == NO_LEAD)):
            best, others = np.split(free, [hits.spans[0].stop])
            planes = pairs.bit_planes(hits.select(variants=best).collect(), self.mask)
            among_best = self._settle(planes, coordinate[best])
            lead_of[best], is_lead = best[among_best], among_best == np.arange(len(best))
            leads = best[is_lead]
            if len(others := others[is_near(coordinate[others], coordinate[leads], self.window_bp)]):
                task = partial(self._claims, planes[is_lead], coordinate[leads], coordinate[others])
                claims = hits.select(variants=others).map(task)
                lead_of[others] = np.where(claims == NO_LEAD, NO_LEAD, leads[claims])
        return lead_of

    def r2_with(self, leads: Genotypes, variants: Genotypes, lead_of: np.ndarray) -> np.ndarray:
        """The r2 of each of the ``variants`` with the one of a few ``leads`` that ``lead_of`` names."""
        lead_planes, mask = pairs.bit_planes(leads.collect(), self.mask), self.mask

        def task(block: Block) -> np.ndarray:
            planes, rows = pairs.bit_planes(block.calls, mask), np.arange(len(block.calls))
            return pairs.r_squared(lead_planes, lead_of[block.variants], planes, rows)

        return variants.map(task)

    def _settle(self, planes: np.ndarray, coordinate: np.ndarray) -> np.ndarray:
        lead_of = np.full(len(planes), NO_LEAD)
        for hit in range(len(planes)):
            if lead_of[hit] == NO_LEAD:
                lead_of[hit] = hit
                self._claim(planes, hit, coordinate[hit], planes, coordinate, lead_of)
        return lead_of

    def _claims(
        self, lead_planes: np.ndarray, centres: np.ndarray, coordinate: np.ndarray, block: Block
    ) -> np.ndarray:
        planes, coordinate = pairs.bit_planes(block.calls, self.mask), coordinate[block.variants]
        lead_of = np.full(len(planes), NO_LEAD)
        for lead in np.flatnonzero(is_near(centres, coordinate, self.window_bp)).tolist():
            self._claim(lead_planes, lead, centres[lead], planes, coordinate, lead_of)
        return lead_of

    def _claim(
        self,
        lead_planes: np.ndarray,
        lead: int,
        centre: int,
        planes: np.ndarray,
        coordinate: np.ndarray,
        lead_of: np.ndarray,
    ) -> None:
        """Write ``lead`` into ``lead_of`` for each hit that is still free, near it and correlated with it."""
        near = np.flatnonzero((lead_of == NO_LEAD) & (np.abs(coordinate - centre) <= self.window_bp))
        r2 = pairs.r_squared(lead_planes, np.full(len(near), lead), planes, near)
        lead_of[near[r2 >= self.min_r2]] = lead


def is_near(coordinate: np.ndarray, centres: np.ndarray, window_bp: int) -> np.ndarray:
    """Flags the places within ``window_bp`` of any of the ``centres``."""
    centres = np.sort(centres)
    first, last = coordinate - window_bp, coordinate + window_bp
    return np.asarray(np.searchsorted(centres, first) < np.searchsorted(centres, last, "right"))

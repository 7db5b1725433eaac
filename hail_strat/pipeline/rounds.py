"""Fits the axes again and again, until no region of long-range LD and no outlier is left to remove."""

from dataclasses import dataclass, field

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Region, Status
from hail_strat.data.options import Options
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods import long_range_ld, outliers
from hail_strat.methods.axes import Axes, Solver, cheapest_solver, is_gram_worthwhile, principal_axes
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.screening import Screening
from hail_strat.support import progress
from plink_adapter.errors import InputError


@dataclass
class Rounds:
    """The state of the fit. ``genotypes`` holds the cohort's ``variants``; ``screening`` is updated."""

    cohort: Cohort
    options: Options
    screening: Screening
    genotypes: Genotypes
    variants: np.ndarray
    regions: list[Region] = field(default_factory=list)
    n_region_rounds: int = 0
    n_outlier_rounds: int = 0
    n_passes: int = 0
    #: Flagged in the last round, but kept as members of a small population.
    n_spared: int = 0

    def settle(self, k: int) -> tuple[Standardized, Axes, np.ndarray]:
        """The final matrix, its ``k`` or more axes, and X times those: the loadings, not normalised."""
        options, roles = self.options, self.screening.roles
        n_axes = max(k, outliers.N_AXES if options.outlier_rounds or options.long_range_ld else 1)
        matrix, start, is_final = self._standardize(), None, False
        while True:
            solver = self._solver(matrix, is_final)
            progress.say(
                f"Fitting axes on {matrix.n_samples:,} samples and {matrix.n_used:,} variants ({solver})."
            )
            n_wanted = min(n_axes, matrix.n_samples - 1)
            axes = principal_axes(
                matrix,
                n_wanted,
                solver=solver,
                seed=options.seed,
                start=start,
                must_count=options.k == "auto",
            )
            self.n_passes += axes.n_passes
            vectors, start, loadings = axes.vectors[:, : min(n_wanted, axes.n_spanned)], axes.vectors, None
            if self._watches_regions():
                loadings = matrix.times(vectors)
                if self._drop_regions(
                    matrix, loadings[:, : min(outliers.N_AXES, axes.spectrum.n_significant())]
                ):
                    matrix, is_final = matrix.without(~self.screening.variants.kept[self.variants]), False
                    continue
            if self._drop_outliers(matrix, vectors):
                start = start[roles.fitted[matrix.samples]]
                matrix, is_final = self._standardize(), False
            elif self._finishes_exactly(matrix, axes, k):
                is_final = True
            else:
                return matrix, axes, matrix.times(vectors) if loadings is None else loadings

    def _standardize(self) -> Standardized:
        matrix = Standardized.of(self.genotypes, self.screening.roles.fitted)
        matrix = matrix.without(~self.screening.variants.kept[self.variants])
        if matrix.n_used == 0 or matrix.gram_trace == 0:
            raise InputError(
                f"No variant varies among the {matrix.n_samples:,} samples that are left to fit on once "
                "outliers and relatives are set aside. Try --outlier-rounds 0 or --no-kinship."
            )
        return matrix

    def _solver(self, matrix: Standardized, is_final: bool) -> Solver:
        if self.options.solver == "auto":
            return "exact" if is_final else cheapest_solver(matrix)
        return "exact" if self.options.solver == "exact" else "iterative"

    def _finishes_exactly(self, matrix: Standardized, axes: Axes, k: int) -> bool:
        """Rounds take the cheaper solver; the last fit is redone exactly where that costs little."""
        is_free_to = self.options.solver == "auto" and self.cohort.gram_bytes <= self.cohort.spare_bytes
        return is_free_to and axes.solver != "exact" and is_gram_worthwhile(matrix, axes.spectrum, k)

    def _watches_regions(self) -> bool:
        skipped = self.screening.skipped
        if self.options.long_range_ld and (reason := self.cohort.genome.why_unusable()):
            skipped["long_range_ld"] = reason
        has_rounds_left = self.n_region_rounds < long_range_ld.MAX_ROUNDS
        return bool(self.options.long_range_ld) and has_rounds_left and "long_range_ld" not in skipped

    def _drop_regions(self, matrix: Standardized, loadings: np.ndarray) -> bool:
        genome, tally = self.cohort.genome[self.variants], self.screening.variants
        order = genome.in_order(matrix.used)
        if not len(order):
            return False
        coordinate, passes = genome.coordinate[order], np.ones(self.cohort.n_variants, bool)
        room = long_range_ld.MAX_DROPPED_SHARE * len(self.variants) - sum(r.n_variants for r in self.regions)
        for pileup in long_range_ld.find_pileups(loadings[order], genome.contig[order]):
            reach = (
                coordinate[pileup.first] - long_range_ld.MARGIN_BP,
                coordinate[pileup.last] + long_range_ld.MARGIN_BP,
            )
            inside = self.variants[order[slice(*np.searchsorted(coordinate, reach))]]
            inside = inside[passes[inside]]
            if len(inside) > room:
                self.screening.skipped["long_range_ld"] = (
                    "it stopped early: regions would take over a fifth of the variants"
                )
            elif len(inside):
                name, positions = (
                    self.cohort.variants["CHR"][int(inside[0])],
                    self.cohort.genome.position[inside],
                )
                region = Region(
                    name, int(positions[0]), int(positions[-1]), len(inside), pileup.axis, pileup.share
                )
                progress.say(f"Dropping long-range LD at {name}:{region.start}-{region.end}.")
                self.regions.append(region)
                passes[inside], room = False, room - len(inside)
        tally.keep(passes, "long-range LD")
        self.n_region_rounds += not passes.all()
        return not passes.all()

    def _drop_outliers(self, matrix: Standardized, vectors: np.ndarray) -> bool:
        if self.n_outlier_rounds >= self.options.outlier_rounds:
            return False
        scores = outliers.standard_scores(vectors)
        flagged = np.flatnonzero((np.abs(scores) > self.options.outlier_sd).any(axis=1))
        if self.options.small_populations:
            stays = outliers.in_population(scores, flagged)
            if stays.any():
                stays[stays] = outliers.is_heterozygous_enough(matrix, flagged[stays])
            flagged, self.n_spared = flagged[~stays], int(stays.sum())
        if not len(flagged):
            return False
        if matrix.n_samples - len(flagged) < 2:
            raise InputError(
                f"--outlier-sd {self.options.outlier_sd:g} makes outliers of all the samples. Raise it."
            )
        self.n_outlier_rounds += 1
        progress.say(f"Outlier round {self.n_outlier_rounds} removes {len(flagged):,}.")
        worst = np.abs(scores[flagged]).argmax(axis=1)
        reasons = [
            f"round={self.n_outlier_rounds},axis={axis + 1},sd={scores[sample, axis]:.1f}"
            for sample, axis in zip(flagged, worst, strict=True)
        ]
        self.screening.roles.assign(matrix.samples[flagged], Status.OUTLIER, reasons)
        return True

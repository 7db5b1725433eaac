"""Fits the axes again and again, until no region of long-range LD and no outlier is left to remove."""

import numpy as np

from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.fit import FittedVariants, Region, Status
from hail_strat.data.settings import AxisSettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods import long_range_ld, outliers
from hail_strat.methods.axes import Axes, Solver, cheapest_solver, principal_axes
from hail_strat.methods.gram_norm import count_probes_to_settle, is_gram_worthwhile
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.errors import InputError

#: In an outlier's reason. The axes are refitted without it, so the final axis of that number is another.
EARLIER_AXIS = "axis_of=earlier_round"


class AxisFitter:
    """``genotypes`` holds the variants of ``screening``, whose roles and skipped steps are updated."""

    def __init__(
        self, study: Study, settings: AxisSettings, screening: Screening, genotypes: Genotypes
    ) -> None:
        self._study, self._settings, self._screening, self._genotypes = study, settings, screening, genotypes
        self._filters = FilterCounts.of(len(screening.variants), screening.removed)
        self._regions: list[Region] = []
        self._n_region_rounds = self.n_outlier_rounds = self.n_passes = 0
        #: Flagged in the last round, but kept as members of a small population.
        self.n_in_small_populations = 0

    def fit_until_no_outliers(self, k: int) -> tuple[Standardized, Axes, np.ndarray]:
        """The final matrix, its ``k`` or more axes, and X times those: the loadings, not normalised."""
        settings, roles = self._settings, self._screening.roles
        n_axes = max(k, outliers.N_AXES if settings.outlier_rounds or settings.long_range_ld else 1)
        matrix, start, is_final = self._of_kept(Standardized.of(self._genotypes, roles.fitted)), None, False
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
                seed=self._study.seed,
                start=start,
                must_count=settings.k == "auto",
                threads=self._study.threads,
            )
            vectors, start, loadings = axes.vectors[:, : min(n_wanted, axes.n_spanned)], axes.sketch, None
            self.n_passes += axes.n_passes
            if self._watches_regions():
                axes, loadings = self._with_norm(matrix, axes), matrix.times(vectors, dtype=np.float32)
                if self._drop_regions(
                    matrix, loadings[:, : min(outliers.N_AXES, axes.spectrum.n_significant())]
                ):
                    matrix, is_final = matrix.without(~self._filters.kept), False
                    continue
            if self._drop_outliers(matrix, vectors):
                start = start.compress(roles.fitted[matrix.samples], axis=1)
                matrix, is_final = self._of_kept(matrix.of_fewer(roles.fitted)), False
                continue
            axes, may_redo = self._with_norm(matrix, axes), settings.solver == "auto" and solver != "exact"
            while may_redo and (n_probes := count_probes_to_settle(matrix, axes.spectrum, k)):
                axes = self._with_norm(matrix, axes, n_probes)
            if not (may_redo and is_gram_worthwhile(matrix, axes.spectrum, k)):
                return matrix, axes, matrix.times(vectors, dtype=np.float32) if loadings is None else loadings
            # Rounds take the cheaper solver; the last fit is redone exactly where that costs little.
            is_final = True

    def _with_norm(self, matrix: Standardized, axes: Axes, n_probes: int | None = None) -> Axes:
        completed = axes.with_norm(matrix, self._study.seed, n_probes)
        self.n_passes += completed.n_passes - axes.n_passes
        return completed

    def fitted_variants(self, matrix: Standardized) -> FittedVariants:
        """Of the final matrix."""
        self._filters.keep(matrix.used, "being monomorphic")
        return FittedVariants(matrix.n_used, self._filters.removed, self._regions)

    def _of_kept(self, matrix: Standardized) -> Standardized:
        matrix = matrix.without(~self._filters.kept)
        if matrix.n_used == 0 or matrix.gram_trace == 0:
            raise InputError(
                f"No variant varies among the {matrix.n_samples:,} samples that are left to fit on once "
                "outliers and relatives are set aside. Try --outlier-rounds 0 or --no-kinship."
            )
        return matrix

    def _solver(self, matrix: Standardized, is_final: bool) -> Solver:
        if self._settings.solver == "auto":
            return "exact" if is_final else cheapest_solver(matrix)
        return "exact" if self._settings.solver == "exact" else "iterative"

    def _watches_regions(self) -> bool:
        if not self._settings.long_range_ld:
            return False
        skipped = self._screening.record.skipped
        if reason := self._study.cohort.genome.why_no_map:
            skipped["long_range_ld"] = reason
        return self._n_region_rounds < long_range_ld.MAX_ROUNDS and "long_range_ld" not in skipped

    def _drop_regions(self, matrix: Standardized, loadings: np.ndarray) -> bool:
        cohort, variants = self._study.cohort, self._screening.variants
        genome = cohort.genome.map_of(variants)
        if not len(order := genome.in_order(matrix.used)):
            return False
        coordinate, passes = genome.coordinate[order], np.ones(len(variants), bool)
        room = long_range_ld.MAX_DROPPED_SHARE * len(variants) - sum(r.n_variants for r in self._regions)
        for pileup in long_range_ld.find_pileups(loadings[order], genome.contig[order]):
            reach = (
                coordinate[pileup.first] - long_range_ld.MARGIN_BP,
                coordinate[pileup.last] + long_range_ld.MARGIN_BP,
            )
            inside = order[slice(*np.searchsorted(coordinate, reach))]
            inside = inside[passes[inside]]
            if len(inside) > room:
                self._screening.record.skipped["long_range_ld"] = (
                    "it stopped early: regions would take over a fifth of the variants"
                )
            elif len(inside):
                (name, start), (_, end) = cohort.variants.take(
                    variants[inside[[0, -1]]], ["CHR", "BP"]
                ).rows()
                progress.say(f"Dropping long-range LD at {name}:{start}-{end}.")
                self._regions.append(Region(name, start, end, len(inside), pileup.axis, pileup.share))
                passes[inside], room = False, room - len(inside)
        self._filters.keep(passes, "long-range LD")
        self._n_region_rounds += not passes.all()
        return not passes.all()

    def _drop_outliers(self, matrix: Standardized, vectors: np.ndarray) -> bool:
        if self.n_outlier_rounds >= self._settings.outlier_rounds:
            return False
        scores = outliers.standard_scores(vectors)
        flagged = np.flatnonzero((np.abs(scores) > self._settings.outlier_sd).any(axis=1))
        if self._settings.small_populations:
            stays = outliers.in_population(scores, flagged)
            stays[~stays] = outliers.usual_in_population(scores, flagged[~stays], self._settings.outlier_sd)
            if stays.any():
                stays[stays] = outliers.is_heterozygous_enough(matrix, flagged[stays])
            flagged, self.n_in_small_populations = flagged[~stays], int(stays.sum())
        if not len(flagged):
            return False
        if matrix.n_samples - len(flagged) < 2:
            raise InputError(
                f"--outlier-sd {self._settings.outlier_sd:g} makes outliers of all the samples. Raise it."
            )
        self.n_outlier_rounds += 1
        progress.say(f"Outlier round {self.n_outlier_rounds} removes {len(flagged):,}.")
        worst = np.abs(scores[flagged]).argmax(axis=1)
        reasons = [
            f"round={self.n_outlier_rounds},axis={axis + 1},sd={scores[sample, axis]:.1f},{EARLIER_AXIS}"
            for sample, axis in zip(flagged, worst, strict=True)
        ]
        self._screening.roles.assign(matrix.samples[flagged], Status.OUTLIER, reasons)
        return True

"""The variants of a cohort that a panel may, and must, hold."""

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.filter_counts import FilterCounts, listed
from hail_strat.data.settings import AxisSettings, GraphSettings, PanelSettings, ScreeningSettings
from hail_strat.data.variant_keys import VariantKeys, named_variants
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.panels.pool import Pool
from hail_strat.methods.panels.selection import PanelSelector, SelectorSettings
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.axes_with_outliers import AxesWithOutliers
from hail_strat.pipeline.graph import count_landmarks
from hail_strat.pipeline.screening import autosomal_variants, keep_well_called
from hail_strat.pipeline.study import Study
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.variant_lists import named_by, read_variant_ids

#: A variant as P.snplist names it; ``plink2 --set-missing-var-ids @:#`` gives the same.
NAME = pl.when(pl.col("SNP") == ".").then(pl.format("{}:{}", "CHR", "BP")).otherwise("SNP").alias("SNP")


@frozen
class Candidates:
    """The cohort's ``variants`` that make the pool, the places in it of those ``included``, and the rest."""

    variants: np.ndarray
    included: np.ndarray
    removed: dict[str, int]

    @classmethod
    def of(cls, cohort: Cohort, settings: PanelSettings, size: int) -> "Candidates":
        """All that can be decided, and checked, before a pass."""
        filters = autosomal_variants(cohort)
        if settings.candidates is not None:
            filters.keep(named_variants(settings.candidates, cohort.variants), "--candidates")
        if settings.avoid_ambiguous:
            filters.keep(~cohort.variants.flags(_is_ambiguous, ["A1", "A2"]), "being A/T or C/G")
        # A list of IDs could not pick one of these out.
        stored = cohort.stored_variants.frame(["CHR", "SNP", "BP"])
        is_unique = stored.select(NAME.is_unique())["SNP"].to_numpy()[cohort.variant_filters.kept]
        if (is_unique & filters.kept).sum() >= size:
            filters.keep(is_unique, "sharing an ID")
        is_included = _included(cohort, settings, size)
        variants = np.flatnonzero(filters.kept | is_included)
        require_enough(size, len(variants), filters.removed)
        return cls(variants, np.flatnonzero(is_included[variants]), filters.removed)

    def pool(
        self, genotypes: Genotypes, settings: ScreeningSettings, fitted: np.ndarray
    ) -> tuple[Pool, dict[str, int]]:
        """Filter by the ``fitted`` samples' calls. Also counts all that was left out, by reason."""
        x = Standardized.of(genotypes.select(variants=self.variants), fitted)
        filters = FilterCounts.of(len(self.variants), self.removed)
        filters.kept[self.included] = False
        filters.keep(x.counts.sum_of_squares > 0, "being monomorphic")
        filters.keep(x.counts.maf >= settings.min_maf, f"MAF under {settings.min_maf:g}")
        keep_well_called(filters, x.counts, settings.max_missing)
        return Pool(x, filters.kept, self.included), filters.removed


@frozen
class PanelRecipe:
    """The settings of the steps that lead to a panel, which its evaluation repeats on half of the samples."""

    screening: ScreeningSettings
    axes: AxisSettings
    graph: GraphSettings
    panel: PanelSettings

    @property
    def size(self) -> int:
        assert self.panel.size is not None
        return self.panel.size

    def selector(
        self, study: Study, principal: AxesWithOutliers, pool: Pool, groups: np.ndarray | None
    ) -> PanelSelector:
        settings = SelectorSettings(
            k=self.axes.fixed_k,
            epsilon=self.graph.epsilon,
            t=self.graph.t,
            n_landmarks=count_landmarks(study.cohort.n_samples, self.graph),
            call_rates=principal.relative_call_rates,
            lambda1=self.panel.lambda1,
            lambda2=self.panel.lambda2,
            weigh_by_variance=self.panel.weights == "variance",
            group_size=self.panel.group_size,
            seed=study.seed,
        )
        genome = study.cohort.genome.map_of(principal.screening.variants)
        return PanelSelector(principal.matrix, principal.axes, genome, pool, groups, settings, study.threads)


def _is_ambiguous(variants: pl.DataFrame) -> pl.Series:
    return (variants["A1"] + "/" + variants["A2"]).str.to_uppercase().is_in(["A/T", "T/A", "C/G", "G/C"])


def _included(cohort: Cohort, settings: PanelSettings, size: int) -> np.ndarray:
    if settings.include is None:
        return np.zeros(cohort.n_variants, bool)
    if isinstance(settings.include, VariantKeys):
        wanted, is_named = settings.include.keys["SNP"], settings.include.among(cohort.variants)
    else:
        wanted = read_variant_ids(settings.include, cohort.variants, "--include").unique(maintain_order=True)
        is_named = named_by(wanted.filter(wanted != "."), cohort.variants)
    is_included: np.ndarray = is_named & cohort.variants.is_biallelic
    usable = cohort.variants.take(np.flatnonzero(is_included), ["SNP"])["SNP"]
    if len(absent := wanted.filter(~wanted.is_in(usable.implode()))) or not len(wanted):
        problem = (
            f"{len(absent):,} IDs that are no biallelic variant of this run, such as {absent[0]!r}"
            if len(absent)
            else "no ID"
        )
        raise InputError(
            f"--include has {problem}. Correct the list, or relax --chr, --extract and --exclude."
        )
    if is_included.sum() > size:
        raise InputError(
            f"--include names {is_included.sum():,} variants, but --size is {size:,}. Raise --size."
        )
    return is_included


def require_enough(size: int, available: int, removed: dict[str, int]) -> None:
    if size > available:
        left_out = f" Left out: {listed(removed)}." if removed else ""
        raise InputError(
            f"--size is {size:,}, but {available:,} variants can be chosen.{left_out} Lower --size."
        )

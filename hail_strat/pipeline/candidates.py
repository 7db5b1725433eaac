"""The variants of a cohort that a panel may, and must, hold."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.options import Options
from hail_strat.methods.panels.pool import Pool
from hail_strat.methods.panels.selection import PanelSelector, SelectorSettings
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.laplacian import Screened, count_landmarks
from hail_strat.pipeline.screening import keep_common_and_called
from hail_strat.pipeline.tally import Tally, listed
from plink_adapter import lists
from plink_adapter.errors import InputError

#: A variant as P.snplist names it; ``plink2 --set-missing-var-ids @:#`` gives the same.
NAME = pl.when(pl.col("SNP") == ".").then(pl.format("{}:{}", "CHR", "BP")).otherwise("SNP").alias("SNP")


@dataclass(frozen=True)
class Candidates:
    """The cohort's ``variants`` that make the pool, the places in it of those ``included``, and the rest."""

    variants: np.ndarray
    included: np.ndarray
    removed: dict[str, int]

    @classmethod
    def of(cls, cohort: Cohort, options: Options, size: int) -> "Candidates":
        """All that can be decided, and checked, before a pass."""
        tally = Tally(np.ones(cohort.n_variants, bool))
        tally.keep(cohort.variants["BIALLELIC"].to_numpy(), "several ALT alleles")
        tally.keep(cohort.autosomal, "not being autosomal")
        if options.candidates is not None:
            tally.keep(lists.read_variant_list(options.candidates, cohort.variants), "--candidates")
        # A list of IDs could not pick one of these out.
        stored = cohort.input.fileset.variants
        is_unique = stored.select(NAME.is_unique())["SNP"].to_numpy()[cohort.stored_variants]
        if (is_unique & tally.kept).sum() >= size:
            tally.keep(is_unique, "sharing an ID")
        is_included = _included(cohort, options, size)
        variants = np.flatnonzero(tally.kept | is_included)
        require_enough(size, len(variants), tally.removed)
        return cls(variants, np.flatnonzero(is_included[variants]), tally.removed)

    def pool(self, cohort: Cohort, options: Options, fitted: np.ndarray) -> tuple[Pool, dict[str, int]]:
        """Filter by the ``fitted`` samples' calls. Also counts all that was left out, by reason."""
        x = Standardized.of(cohort.genotypes.select(variants=self.variants), fitted)
        tally = Tally(np.ones(len(self.variants), bool), dict(self.removed))
        tally.kept[self.included] = False
        tally.keep(x.counts.sum_of_squares > 0, "being monomorphic")
        keep_common_and_called(tally, x.counts, options)
        return Pool(x, tally.kept, self.included), tally.removed


def chooser_for(
    cohort: Cohort, options: Options, data: Screened, pool: Pool, groups: np.ndarray | None
) -> PanelSelector:
    settings = SelectorSettings(
        k=options.k if isinstance(options.k, int) else None,
        epsilon=options.epsilon,
        t=options.t,
        n_landmarks=count_landmarks(cohort, options),
        call_rates=data.relative_call_rates,
        lambda1=options.lambda1,
        lambda2=options.lambda2,
        weigh_by_variance=options.weights == "variance",
        group_size=options.group_size,
        seed=options.seed,
    )
    return PanelSelector(data.matrix, data.axes, pool, groups, settings)


def _included(cohort: Cohort, options: Options, size: int) -> np.ndarray:
    if options.include is None:
        return np.zeros(cohort.n_variants, bool)
    known, biallelic = cohort.variants["SNP"], cohort.variants["BIALLELIC"]
    wanted = pl.concat([known.clear(), *lists.variant_ids(options.include, known, "--include")])
    wanted = wanted.filter(wanted != "").unique(maintain_order=True)
    usable = known.filter(biallelic & (known != "."))
    if len(absent := wanted.filter(~wanted.is_in(usable.implode()))) or not len(wanted):
        problem = (
            f"{len(absent):,} IDs that are no biallelic variant of this run, such as {absent[0]!r}"
            if len(absent)
            else "no ID"
        )
        raise InputError(
            f"--include has {problem}. Correct the list, or relax --chr, --extract and --exclude."
        )
    is_included = known.is_in(wanted.implode()) & biallelic
    if is_included.sum() > size:
        raise InputError(
            f"--include names {is_included.sum():,} variants, but --size is {size:,}. Raise --size."
        )
    return is_included.to_numpy()


def require_enough(size: int, available: int, removed: dict[str, int]) -> None:
    if size > available:
        left_out = f" Left out: {listed(removed)}." if removed else ""
        raise InputError(
            f"--size is {size:,}, but {available:,} variants can be chosen.{left_out} Lower --size."
        )

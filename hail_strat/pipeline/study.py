"""A cohort with its genotypes, while a run lasts."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from plink_adapter.frozen import frozen

#: A solver may need only five passes, which repay fetching no more calls than this from a cluster.
MAX_DRIVER_FIT_BYTES = 32 << 20


@frozen
class Study:
    cohort: Cohort
    #: The cohort's genotypes where they are stored.
    stored: Genotypes
    #: This machine's threads, also where a cluster reads the genotypes.
    threads: ThreadEngine
    seed: int
    #: Whether the passes read a copy in memory.
    is_copied: bool = False

    @cached_property
    def genotypes(self) -> Genotypes:
        """The hard calls. Any copy is made on first use, so that every check of the input comes before."""
        return self.stored.in_memory() if self.is_copied else self.stored

    @property
    def tested_genotypes(self) -> Genotypes:
        return self.stored if self.stored.has_dosages else self.genotypes

    @property
    def before_variant_filters(self) -> Genotypes:
        """The cohort's samples, at all the variants that are stored."""
        if self.cohort.variant_filters.kept.all():
            return self.genotypes
        return replace(Genotypes.of(self.stored.parts, self.stored.engine), samples=self.stored.samples)

    def here(self, genotypes: Genotypes) -> Genotypes:
        """A copy of a few variants on this machine, whichever the engine."""
        return genotypes.in_memory(self.threads)

    def here_if_small(self, genotypes: Genotypes, max_bytes: int) -> Genotypes:
        """For many passes, each of which this machine makes sooner than a cluster starts a job."""
        is_small = genotypes.engine is not self.threads and genotypes.n_bytes <= max_bytes
        return self.here(genotypes) if is_small else genotypes

    def to_fit(self, variants: np.ndarray) -> AbstractContextManager[Genotypes]:
        """These variants, read once for the solver's passes."""
        return self.here_if_small(self.genotypes.select(variants=variants), MAX_DRIVER_FIT_BYTES).cached()

    def with_cohort(self, cohort: Cohort) -> "Study":
        """The same samples and variants, with other covariates. Any copy in memory is kept."""
        changed = replace(self, cohort=cohort)
        vars(changed)["genotypes"] = self.genotypes
        return changed

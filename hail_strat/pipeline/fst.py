"""How far apart the labelled groups of a cohort are."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from hail_strat.data.fit import Fit
from hail_strat.data.genome import Genome
from hail_strat.methods.fst import hudson_fst
from hail_strat.pipeline.labels import number_groups
from hail_strat.pipeline.study import Study
from hail_strat.support import progress

#: More labels than this are families or plates, and their pairs would fill the memory.
MAX_FST_GROUPS = 200
#: LD seldom reaches this far. smartpca's blocks are 5 cM.
BLOCK_BP = 5_000_000
#: A map with fewer blocks than the first is cut into equal ones; more than the second are joined.
MIN_BLOCKS, MAX_BLOCKS = 20, 200


def fst_table(study: Study, fit: Fit) -> pl.DataFrame | None:
    """The columns of P.fst: over all autosomal variants, and the samples that were not set aside."""
    if study.cohort.labels is None:
        return None
    labels = study.cohort.labels.set(pl.Series(fit.left_out(keep_related=False)), None)
    names, groups = labels.drop_nulls().unique().sort(), number_groups(labels)
    if len(names) > MAX_FST_GROUPS:
        progress.warn(f"There are {len(names):,} labels, and FST is computed for at most {MAX_FST_GROUPS}.")
    if not 2 <= len(names) <= MAX_FST_GROUPS:
        return None
    autosomal = study.cohort.genome.autosomal()
    blocks = _jackknife_blocks(study.cohort.genome, autosomal)
    fst, error = hudson_fst(study.genotypes.select(variants=autosomal), groups, blocks)
    (first, second), sizes = np.triu_indices(len(names), 1), np.bincount(groups[groups >= 0])
    pairs = {
        "GROUP1": names.gather(first),
        "GROUP2": names.gather(second),
        "N1": sizes[first],
        "N2": sizes[second],
    }
    return pl.DataFrame(pairs | {"FST": fst[first, second], "SE": error[first, second]})


def _jackknife_blocks(genome: Genome, flags: np.ndarray) -> np.ndarray:
    """For the flagged variants. Without a map, blocks follow the order of the file."""

    def stretches() -> Iterator[np.ndarray]:
        return (where[flags[span]].coordinate // BLOCK_BP for span, where in genome.maps())

    used = np.unique(np.concatenate([np.unique(chunk) for chunk in stretches()]))
    if genome.why_no_map is None and len(used) >= MIN_BLOCKS:
        block_of = (np.arange(len(used)) * min(len(used), MAX_BLOCKS) // len(used)).astype(np.uint8)
        return np.concatenate([block_of[np.searchsorted(used, chunk)] for chunk in stretches()])
    count = np.count_nonzero(flags)
    n_blocks = int(np.clip(count // 100, MIN_BLOCKS, MAX_BLOCKS))
    return np.arange(n_blocks, dtype=np.uint8).repeat(np.diff(np.arange(n_blocks + 1) * count // n_blocks))

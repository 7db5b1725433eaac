"""What a cohort's labels choose, and how far apart their groups are."""

import numpy as np
import polars as pl

from hail_strat.data.fit import Fit
from hail_strat.data.genome import Genome
from hail_strat.methods.fst import hudson_fst
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from hail_strat.support.option_rules import Names, did_you_mean, words
from plink_adapter.errors import InputError

#: More labels than this are families or plates, and their pairs would fill the memory.
MAX_FST_GROUPS = 200
#: LD seldom reaches this far. smartpca's blocks are 5 cM.
BLOCK_BP = 5_000_000
#: A map with fewer blocks than the first is cut into equal ones; more than the second are joined.
MIN_BLOCKS, MAX_BLOCKS = 20, 200


def number_groups(labels: pl.Series) -> np.ndarray:
    """From 0 in the order of their names; -1 for a sample without a label."""
    return (labels.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()


def having_labels(labels: pl.Series | None, wanted: Names, flag: str) -> np.ndarray:
    """Flags the samples with one of the ``wanted`` labels, in any letter case."""
    if labels is None:
        raise InputError(f"{flag} chooses by --labels, which is not given. Add --labels FILE.")
    known = {name.casefold(): name for name in labels.drop_nulls().unique().sort()}
    given = [wanted] if isinstance(wanted, str | int) else list(wanted)
    # A label may itself hold a comma.
    names = [
        name
        for item in given
        for name in ([str(item)] if str(item).casefold() in known else words(item) or ())
    ]
    if absent := [name for name in names if name.casefold() not in known]:
        raise InputError(
            f"{flag} names {absent[0]!r}, which no sample has.{did_you_mean(absent[0], known.values())} The "
            f"labels are: {', '.join(list(known.values())[:30])}."
        )
    return labels.is_in([known[name.casefold()] for name in names]).fill_null(False).to_numpy()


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
    stretches = np.unique(
        np.concatenate(
            [np.unique(where[flags[span]].coordinate // BLOCK_BP) for span, where in genome.maps()]
        )
    )
    if genome.why_no_map is None and len(stretches) >= MIN_BLOCKS:
        block_of = (np.arange(len(stretches)) * min(len(stretches), MAX_BLOCKS) // len(stretches)).astype(
            np.uint8
        )
        return np.concatenate(
            [
                block_of[np.searchsorted(stretches, where[flags[span]].coordinate // BLOCK_BP)]
                for span, where in genome.maps()
            ]
        )
    count = np.count_nonzero(flags)
    n_blocks = int(np.clip(count // 100, MIN_BLOCKS, MAX_BLOCKS))
    return np.arange(n_blocks, dtype=np.uint8).repeat(np.diff(np.arange(n_blocks + 1) * count // n_blocks))

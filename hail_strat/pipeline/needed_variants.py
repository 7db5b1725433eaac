"""Which variants a run will read, for a source that exports only those."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.genome import Genome
from hail_strat.data.model import Model
from hail_strat.data.settings import QualitySettings, Settings
from hail_strat.data.source import narrowed
from hail_strat.genotypes.rows import FlaggedRows
from hail_strat.inputs.interface import Input
from hail_strat.pipeline.matching import match_to_genome
from hail_strat.pipeline.planning import sampled_variants
from hail_strat.support.option_rules import words
from plink_adapter.variant_lists import named_by


@contextlib.contextmanager
def with_genotypes(
    opened: Input, genome: Genome, kept: np.ndarray, model: Model | None, settings: Settings
) -> Iterator[Input]:
    """An input that has given only its keys so far, with readers of what the run needs of the ``kept``."""
    if opened.readers.parts:
        yield opened
        return
    needed = kept.copy()
    # Quality control counts every variant that it removes.
    if settings.command == "project" and model is not None and settings.quality == QualitySettings():
        rows, needed[:] = FlaggedRows.of(kept), False
        own = replace(genome, variants=genome.variants.filter(kept))
        matches = match_to_genome(model.variants, own, by_locus=model.is_published)
        needed[rows[matches.in_cohort]] = needed[rows[sampled_variants(settings, len(rows))]] = True
    needed |= named_by(pl.Series(words(settings.columns.condition) or [], dtype=pl.String), opened.variants)
    # Where nothing matches, the run goes on to say why.
    needed[kept.argmax()] |= not needed.any()
    with narrowed(opened.source, needed).reopen(settings.resources) as readers:
        yield replace(opened, readers=readers)

"""Finds listed variants, such as a model's, among a cohort's, however many it has."""

from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.genome import Genome, number_contigs
from hail_strat.methods.alleles import Matches, match_variants
from hail_strat.methods.genome import GenomeMap, is_dummy_map
from plink_adapter.variant_lists import named_by
from plink_adapter.variant_table import MAX_HELD_VARIANTS


def match_to_genome(ours: pl.DataFrame, genome: Genome, *, by_locus: bool = False) -> Matches:
    """With ``by_locus``, as in Hail, even positions that only number the variants identify them."""
    variants = genome.variants
    if len(variants) > MAX_HELD_VARIANTS:
        # Only those that could match are brought into memory.
        is_near = variants.flags(lambda chunk: chunk["BP"].is_in(ours["BP"].implode()), ["BP"])
        rows = np.flatnonzero(is_near | named_by(ours["SNP"].filter(ours["SNP"] != "."), variants))
    else:
        rows = np.arange(len(variants))
    a1 = pl.when(pl.Series(variants.is_biallelic[rows])).then("A1").otherwise(pl.lit("several")).alias("A1")
    our_map = GenomeMap(number_contigs(ours["CHR"]), ours["BP"].to_numpy())
    has_dummy_map = genome.has_dummy_map or is_dummy_map(our_map.count_gaps())
    matches = match_variants(
        ours, genome.comparable(rows).with_columns(a1), trust_positions=by_locus or not has_dummy_map
    )
    return replace(matches, in_cohort=rows[matches.in_cohort])

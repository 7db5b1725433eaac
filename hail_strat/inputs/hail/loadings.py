"""A Table of loadings in gnomAD's layout, as a model to project on."""

from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.data.limits import MAX_K
from hail_strat.data.model import Model
from hail_strat.inputs.hail import keys
from hail_strat.inputs.hail.collected import variant_list
from hail_strat.support.option_rules import did_you_mean
from plink_adapter import chromosomes
from plink_adapter.errors import InputError

#: gnomAD's name for the ALT frequency, and that in Hail's example of ``pc_project``.
_FREQUENCY_FIELDS = ("pca_af", "af")


def model_of(table: Any) -> Model:
    """The model on which a sample with every call gets the scores of ``hl.experimental.pc_project``.

    Those are L'z / sqrt(M), for the standardised dosages z and the M rows of the Table. Least squares on
    sqrt(M) L (L'L)^-1 gives just that, and unlike that sum does not shrink when variants are absent.
    """
    frequency = _frequency_field(table)
    n_rows, lengths = table.aggregate((hl.agg.count(), hl.agg.collect_as_set(hl.len(table.loadings))))
    if len(lengths := set(lengths) - {None}) != 1 or not 1 <= (k := lengths.pop()) <= MAX_K:
        raise InputError(f"Each row of model= needs as many loadings as the others, from 1 to {MAX_K}.")
    table = table.filter((table[frequency] > 0) & (table[frequency] < 1) & (hl.len(table.alleles) == 2))
    axes = {f"PC{axis + 1}": hl.float64(table.loadings[axis]) for axis in range(k)}
    rows = variant_list(table, frequency=hl.float64(table[frequency]), **axes)
    rows = rows.filter(pl.all_horizontal(pl.col(*axes).is_finite()))
    loadings, alt_frequency = rows.select(*axes).to_numpy(), rows["frequency"].to_numpy()
    overlaps = loadings.T @ loadings
    if np.linalg.matrix_rank(overlaps) < k:
        raise InputError(
            f"model= has {rows.height:,} variants with loadings and a frequency between 0 and 1, and they do "
            f"not span its {k} axes. Check the Table."
        )
    contigs = chromosomes.recode(rows["CHR"], keys.count_autosomes(table.locus.dtype))
    unknown = np.full(k, np.nan)
    return Model(
        variants=rows.select(contigs.alias("CHR"), "SNP", "BP", "A1", "A2"),
        mean=2 * alt_frequency,
        scale=1 / np.sqrt(2 * alt_frequency * (1 - alt_frequency)),
        loadings=(np.sqrt(n_rows) * loadings @ np.linalg.inv(overlaps)).astype(np.float32, order="C"),
        eigenvalues=unknown,
        variance_shares=unknown,
        shrinkage=np.ones(k),
        noise=np.zeros(k),
        n_fitted=1,
        is_published=True,
    )


def _frequency_field(table: Any) -> str:
    advice = "Give a Table with locus, alleles, loadings and pca_af, as result.loadings and gnomAD's are."
    if not isinstance(table, hl.Table):
        raise InputError(f"model= is a {type(table).__name__}. {advice}")
    types, numbers = table.row.dtype, (hl.tfloat64, hl.tfloat32)
    if not keys.has_variants(types):
        raise InputError(f"The Table of model= has no locus and alleles. {advice}")
    if types.get("loadings") not in map(hl.tarray, numbers):
        raise InputError(f"The Table of model= has no loadings.{did_you_mean('loadings', types)} {advice}")
    for name in _FREQUENCY_FIELDS:
        if types.get(name) in numbers:
            return name
    raise InputError(
        "The Table of model= has no pca_af: the ALT frequency among the samples of its PCA. Add it, as "
        "hl.agg.mean(mt.GT.n_alt_alleles()) / 2 of those samples."
    )

"""Variants that are named by place and alleles, since IDs may repeat or be absent."""

from typing import Any

import numpy as np
import polars as pl

from plink_adapter.frozen import frozen
from plink_adapter.variant_lists import read_variant_list
from plink_adapter.variant_table import VariantTable

_KEY = ["CHR", "BP", "A1", "A2"]


@frozen
class VariantKeys:
    """``keys`` has CHR, SNP, BP, A1 and A2, spelt as in the input."""

    keys: pl.DataFrame

    def among(self, variants: VariantTable) -> np.ndarray:
        """Flags the ``variants`` that are named."""

        def is_named(chunk: pl.DataFrame) -> np.ndarray:
            rows = chunk.with_columns(pl.col("CHR").cast(pl.String)).with_row_index("row")
            flags = np.zeros(chunk.height, bool)
            flags[rows.join(self.keys, on=_KEY, how="semi")["row"].to_numpy()] = True
            return flags

        return variants.flags(is_named, _KEY)


def named_variants(given: Any, variants: VariantTable) -> np.ndarray:
    """Flags the ``variants`` that `VariantKeys`, a file or a list of IDs names."""
    return given.among(variants) if isinstance(given, VariantKeys) else read_variant_list(given, variants)

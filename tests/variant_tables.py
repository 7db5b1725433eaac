"""Between a `VariantTable` and the plain DataFrame that it stands for."""

import polars as pl

from plink_adapter.variant_files import read_variants
from plink_adapter.variant_table import VariantTable

FILLERS = {"CHR": "1", "SNP": ".", "BP": 1, "A1": "A", "A2": "G", "BIALLELIC": True}


def table_of(frame):
    """The columns that ``frame`` lacks are filled in."""
    absent = {name: pl.lit(value) for name, value in FILLERS.items() if name not in frame}
    return VariantTable([frame.with_columns(**absent).cast({"BP": pl.Int64})])


def frame_of(table):
    return table.frame().with_columns(BIALLELIC=table.is_biallelic)


def read_frame(path):
    """Of a .bim or .pvar file."""
    return pl.concat(read_variants(path))

"""The Gram matrix as a BlockMatrix."""

from typing import Any

import hail as hl
import numpy as np
import polars as pl
from hail.linalg import BlockMatrix

from hail_strat.inputs.hail.folders import for_hail, lasting_folder, temporary_folder
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.gram import lower_bands
from plink_adapter import storage

ENTRIES_PER_FILE = 4 << 20


def gram_bytes(n_samples: int) -> int:
    return 0


def gram(matrix: Standardized) -> Any:
    """X'X / 2M, by way of text: Hail's binary import would take the whole matrix through the driver."""
    n, stored = matrix.n_samples, for_hail(f"{lasting_folder()}/lower.bm")
    step = max(1, ENTRIES_PER_FILE // n)
    with temporary_folder() as folder:
        locations = []
        for first, band in lower_bands(matrix):
            for start in range(0, len(band), step):
                locations.append(f"{folder}/{first + start:09}.tsv")
                with storage.explained("write", folder):
                    storage.write_bytes(
                        locations[-1], _lower_rows(band[start : start + step], first + start, n)
                    )
        mt = hl.import_matrix_table([*map(for_hail, locations)], entry_type=hl.tfloat64, no_header=True)
        BlockMatrix.write_from_entry_expr(mt.x, stored)
    lower = BlockMatrix.read(stored)
    return lower + lower.T


def _lower_rows(rows: np.ndarray, first: int, n_columns: int) -> bytes:
    """Lines of the lower triangle, with half the diagonal."""
    lower = np.zeros((len(rows), n_columns), np.float32)
    lower[:, : rows.shape[1]] = np.tril(rows, first)
    lower[np.arange(len(rows)), first + np.arange(len(rows))] /= 2
    lines = pl.Series(lower.ravel()).cast(pl.String).reshape(lower.shape).arr.join("\t")
    return ("\n".join(lines) + "\n").encode()

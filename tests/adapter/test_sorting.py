import numpy as np
import polars as pl
import pytest

from plink_adapter import sorting

KEYS = np.random.default_rng(0).integers(0, 3000, 10_000)


@pytest.mark.parametrize(
    "keys", [KEYS, np.sort(KEYS), np.sort(KEYS)[::-1]], ids=["shuffled", "sorted", "reversed"]
)
def test_rows_come_in_order_and_few_at_a_time(monkeypatch, keys):
    monkeypatch.setattr(sorting, "ROWS_PER_BUCKET", 512)
    table = pl.DataFrame({"key": keys, "name": [f"the name of row {row}" for row in range(len(keys))]})
    bounds = sorting.bucket_bounds(chunk["key"].to_numpy() for chunk in table.iter_slices(700))
    chunks = list(sorting.sorted_chunks(table.iter_slices(700), "key", bounds))
    assert pl.concat(chunks).equals(table[np.argsort(keys, kind="stable")])
    assert max(map(len, chunks)) < 2 * 512

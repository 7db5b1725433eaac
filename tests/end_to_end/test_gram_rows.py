"""The Gram matrix carries no IDs, so its rows must be the input's."""

import numpy as np
from numpy.testing import assert_allclose

import hail_strat
from cohorts import write_fileset


def test_a_sample_without_calls_keeps_its_row(tmp_path, caplog):
    dosages = np.random.default_rng(0).binomial(2, 0.3, (300, 12)).astype(np.float32)
    others = np.arange(12) != 4
    expected = np.zeros((12, 12))
    expected[np.ix_(others, others)] = hail_strat.gram(write_fileset(tmp_path / "called", dosages[:, others]))
    dosages[:, 4] = np.nan
    prefix = write_fileset(tmp_path / "all", dosages)
    assert_allclose(hail_strat.gram(prefix), expected, atol=1e-6)
    assert "out of the matrix" not in caplog.text

    assert hail_strat.gram(prefix, min_call_rate=0.9).shape == (11, 11)
    assert "leave 1 samples out of the matrix" in caplog.text

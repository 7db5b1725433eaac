"""The small form of tests/verification.py."""

import pytest
from scipy import stats

import verification

#: Three standard errors of the mean of three phenotypes, where LD or a few large values tie tests together.
SHARED_NOISE = {"mice": 0.15, "mice_case_control": 0.15, "log_normal": 0.08}


@pytest.mark.parametrize("name", verification.DESIGNS)
def test_null_variants_are_calibrated(name, data_dir, tmp_path):
    tests = verification.null_statistics(name, 1, verification.Scale(data_dir, 3, 0.25), tmp_path)
    low, high = verification.mean_limits(name)
    noise = SHARED_NOISE.get(name, 3 * (2 / len(tests)) ** 0.5)
    assert low - noise < tests["CHISQ"].mean() < high + noise
    assert (tests["P"] < 1e-3).sum() <= stats.poisson.isf(1e-3, 1.5e-3 * len(tests))
    assert tests["P"].min() > 1e-7

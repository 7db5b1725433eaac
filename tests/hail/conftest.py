import contextlib
import functools
import tempfile
from pathlib import Path

import pytest

import hail_sessions
import hail_strat

_OPEN = contextlib.ExitStack()


@functools.cache
def _session(folder):
    return _OPEN.enter_context(hail_sessions.session(Path(tempfile.mkdtemp(dir=folder))))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """Stopping Hail takes ten seconds, so its session lasts for as long as this folder's tests follow."""
    if nextitem is None or nextitem.path.parent != Path(__file__).parent:
        _session.cache_clear()
        _OPEN.close()


@pytest.fixture(scope="module")
def hl(tmp_path_factory):
    hl = _session(tmp_path_factory.getbasetemp())
    hl.reset_global_randomness()
    return hl


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Missing calls, relatives, LD, and a number of samples that fills neither a byte nor a word."""
    out = tmp_path_factory.mktemp("study") / "study"
    options = {"design": "populations", "populations": 4, "fst": 0.05, "missing_rate": 0.01, "families": 3}
    return hail_strat.simulate(out=out, samples=203, variants=6000, ld_block=4, **options)


@pytest.fixture(scope="module")
def mt(hl, study):
    mt = hail_sessions.imported(hl, study.prefix, n_partitions=3)
    mt = mt.annotate_cols(
        pheno=hl.struct(height=hl.rand_norm(), age=hl.rand_int32(20, 80)),
        batch=hl.array(["a", "b", "c"])[hl.rand_int32(3)],
    )
    return mt.checkpoint(f"{study.prefix}.mt")

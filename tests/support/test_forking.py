"""A pool of forked workers either works or is refused with the remedy."""

import os
import subprocess
import sys
import time

import polars as pl
import pytest

from hail_strat.support import forking

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")

POOL = """
import multiprocessing

def work(prefix):
    import hail_strat
    return hail_strat.pca(hail_strat.simulate(out=prefix, samples=20, variants=50), k=1).eigenvalues

def axes(_):
    import hail_strat
    return hail_strat.pca("parent", k=1).eigenvalues

def simulation(prefix):
    import hail_strat
    return hail_strat.simulate(out=prefix, samples=20, variants=50).prefix

if __name__ == "__main__":
    {before}
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        {after}
        for prefix in "ab":
            try:
                pool.apply_async({task}, [prefix]).get(60)
                print("done")
            except ValueError as error:
                print(type(error).__name__, error)
"""
USE_POLARS = "import polars; polars.Series([2, 1]).sort()"


def outcomes(folder, before, method="fork", after="pass", task="work"):
    (folder / "script.py").write_text(POOL.format(before=before, method=method, after=after, task=task))
    return subprocess.check_output([sys.executable, "script.py"], cwd=folder, text=True).splitlines()


@pytest.mark.parametrize(
    ("before", "task"),
    [
        ("work('parent')", "axes"),
        ("work('parent')", "simulation"),
        (USE_POLARS, "work"),
        ("import os; os.environ['POLARS_MAX_THREADS'] = '1'; work('parent')", "axes"),
        ("from hail_strat.support import forking; forking.THREAD_LIST /= 'absent'; work('parent')", "work"),
    ],
    ids=[
        "pca after our own call",
        "simulate after our own call",
        "Polars before we are imported",
        "one Polars thread",
        "no list of threads",
    ],
)
def test_a_fork_after_polars_is_refused_with_the_remedy(tmp_path, before, task):
    first, second = outcomes(tmp_path, before, task=task)
    assert first == second
    assert first.startswith("InputError") and '"spawn"' in first and '"forkserver"' in first


@pytest.mark.parametrize(
    ("before", "method", "after"),
    [
        ("pass", "fork", "pass"),
        ("import hail_strat.support.forking; hail_strat.pca", "fork", "work('parent')"),
        ("work('parent')", "spawn", "pass"),
        ("work('parent')", "forkserver", "pass"),
    ],
)
def test_other_pools_work(tmp_path, before, method, after):
    assert outcomes(tmp_path, before, method, after) == ["done", "done"]


def test_busy_threads_are_not_taken_for_a_fork(monkeypatch):
    pl.Series([2, 1]).sort()
    monkeypatch.setattr(pl.DataFrame, "select", lambda *_: time.sleep(0.5))
    monkeypatch.setattr(forking, "ANSWER_SECONDS", 0.1)
    forking._polars_hangs.cache_clear()
    forking.check_not_forked()

"""The engine's threads, and the limit on BLAS's own."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hail_strat.genotypes.spark_tasks import tree_sum
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.support import blas, progress

#: In a new process, because this one has loaded SciPy's BLAS already.
PRELUDE = """
from concurrent.futures import ThreadPoolExecutor
import numpy
from threadpoolctl import threadpool_info
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.support import blas

def limits(_=None):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

if limits() != {2}:
    raise SystemExit(5)
"""
OVERLAPPING = """
first, second = ThreadEngine(1), ThreadEngine(1)
with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
    one.submit(first.__enter__).result()
    other.submit(second.__enter__).result()
    one.submit(first.__exit__, None, None, None).result()
    assert list(second.stream(limits, [0])) == [{1}]
    other.submit(second.__exit__, None, None, None).result()
    assert limits() == {2}
"""
LOADED_BEFORE_A_PASS = """
with ThreadEngine(2) as engine:
    import scipy.linalg
    assert list(engine.stream(limits, [0, 1])) == [{1}, {1}]
assert limits() == {2}
"""
LOADED_IN_A_TASK = """
def task(_):
    import scipy.linalg
    blas.limit_loaded()
    return limits()

with ThreadEngine(2) as engine:
    assert list(engine.stream(task, [0])) == [{1}]
blas.limit_loaded()
assert limits() == {2}
"""


@pytest.mark.parametrize(
    "code", [OVERLAPPING, LOADED_BEFORE_A_PASS, LOADED_IN_A_TASK], ids=["overlapping", "late", "in a task"]
)
def test_blas_has_one_thread_during_runs_and_its_own_number_after(code):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode == 5:
        pytest.skip("needs OpenBLAS and two cores")
    assert done.returncode == 0, done.stderr


class LimitPerThread(threading.local):
    """A library like MKL."""

    num_threads = 4

    def set_num_threads(self, n_threads):
        self.num_threads = n_threads


def test_a_limit_per_thread_reaches_the_workers_and_ends_with_each_run(monkeypatch):
    library = LimitPerThread()
    monkeypatch.setattr(blas, "_find_libraries", lambda _: [library])

    def run():
        with ThreadEngine(2) as engine:
            during = [library.num_threads, *engine.stream(lambda _: library.num_threads, range(3))]
        return during, library.num_threads

    with ThreadEngine(1), ThreadPoolExecutor(1) as other:
        assert other.submit(run).result() == ([1, 1, 1, 1], 4)
        assert library.num_threads == 1
    assert library.num_threads == 4


def test_the_threads_end_with_the_run_even_after_an_error():
    with pytest.raises(ZeroDivisionError), ThreadEngine(2) as engine:
        workers = set(engine.stream(lambda _: threading.current_thread(), range(20)))
        list(engine.stream(lambda number: 1 / number, range(20)))
    assert workers and not any(worker.is_alive() for worker in workers)


def test_ctrl_c_does_not_wait_for_a_task():
    started, released, ended = (threading.Event() for _ in range(3))

    def task(item):
        if item == 0:
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        released.wait(30)
        ended.set()

    with pytest.raises(KeyboardInterrupt), ThreadEngine(2) as engine:
        list(engine.stream(task, range(2)))
    assert not ended.is_set()
    released.set()


@pytest.mark.parametrize("n_threads", [1, 64])
def test_a_map_raises_its_first_error_and_closes_a_bar_that_counted_ended_tasks(n_threads, monkeypatch):
    ended, seen = [], []
    monkeypatch.setattr(progress, "show_bars", True)
    monkeypatch.setattr("tqdm.tqdm.update", lambda _: seen.append(len(ended)))
    monkeypatch.setattr("tqdm.tqdm.close", lambda _: seen.append("closed"))
    monkeypatch.setattr("tqdm.tqdm.__del__", lambda _: None)

    def task(item):
        time.sleep(0.02 * (item == 7))
        ended.append(item)
        if item in (7, 8):
            raise ValueError(item)

    with pytest.raises(ValueError, match="7"), ThreadEngine(n_threads) as engine:
        engine.map(task, range(40))
    assert seen.pop() == "closed"
    assert len(seen) == len(ended)
    assert all(n_ended > number for number, n_ended in enumerate(seen))


@pytest.mark.parametrize("count", [1, 2, 3, 37])
def test_a_sum_is_sparks_to_the_last_digit_in_whatever_order_the_tasks_end(count):
    random = np.random.default_rng(count)
    values, delays = random.standard_cauchy((count, 500)).astype(np.float32), random.random(count) / 200

    def task(item):
        time.sleep(delays[item])
        return values[item].copy(), item

    with ThreadEngine(5) as engine:
        total, listed = engine.scatter(range(count)).sum_and_list(task)
    assert listed == list(range(count))
    np.testing.assert_array_equal(total, tree_sum(((row, []) for row in values), count)[0])
    assert (abs(total - values.sum(axis=0, dtype=float)) <= 1e-6 * abs(values).sum(axis=0)).all()

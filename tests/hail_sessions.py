"""Hail sessions for the tests of tests/hail and tests/cluster, and what they compare."""

import contextlib
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import peers

#: Nothing here runs long enough to repay Java's second compiler.
SHORT_LIVED = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
SPARK_CONF = {
    "spark.ui.enabled": "false",
    "spark.driver.extraJavaOptions": SHORT_LIVED,
    "spark.executor.extraJavaOptions": SHORT_LIVED,
}


@contextlib.contextmanager
def session(folder, master="local[2]", **spark_conf):
    """A process has one session at a time, so each module starts and stops its own, in one JVM."""
    if shutil.which("java") is None:
        peers.unavailable("Java is not installed")
    import hail as hl

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Hail was built and tested with Java")
        hl.init(
            master=master,
            tmp_dir=str(folder / "tmp"),
            log=str(folder / "hail.log"),
            quiet=True,
            global_seed=0,
            spark_conf=SPARK_CONF | spark_conf,
        )
    try:
        yield hl
    finally:
        hl.stop()


def imported(hl, prefix, **options):
    return hl.import_plink(f"{prefix}.bed", f"{prefix}.bim", f"{prefix}.fam", **options)


def temporary_files(hl):
    return set(Path(hl.tmp_dir()).glob("hail-strat-*"))


def collected(table):
    """Quicker than Table.to_pandas."""
    return pd.DataFrame([dict(row) for row in table.collect()])


def statistics_of(result):
    """(n_phenotypes, n_variants, fields)."""
    tests, everything = result.associations, slice(0, result.cohort.n_variants)
    return np.array([tests.statistics.read(number, everything) for number in range(len(tests.phenotypes))])


def assert_same_result(ours, theirs, *, atol=1e-5):
    """Two results, from different inputs or engines, agree to rounding."""
    np.testing.assert_array_equal(ours.fit.roles.reasons, theirs.fit.roles.reasons)
    np.testing.assert_array_equal(ours.fit.variants, theirs.fit.variants)
    np.testing.assert_allclose(ours.eigenvalues, theirs.eigenvalues, rtol=1e-5)
    np.testing.assert_allclose(ours.fit.scores, theirs.fit.scores, atol=atol)
    if theirs.associations is not None:
        assert ours.summary["test"] == theirs.summary["test"]
        np.testing.assert_allclose(statistics_of(ours), statistics_of(theirs), rtol=1e-3, atol=100 * atol)
    if theirs.panel is not None:
        np.testing.assert_array_equal(ours.panel.variants, theirs.panel.variants)

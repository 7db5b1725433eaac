"""Hail sessions for the tests of tests/hail and tests/cluster, and what they compare."""

import contextlib
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import peers
from hail_strat.output.tables import association_chunks

#: Nothing here runs long enough to repay Java's second compiler.
SHORT_LIVED = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
SPARK_CONF = {
    "spark.ui.enabled": "false",
    "spark.driver.extraJavaOptions": SHORT_LIVED,
    "spark.executor.extraJavaOptions": SHORT_LIVED,
}
#: The column of P.assoc for each field of result.assoc that has another name.
COLUMNS = {
    "n": "NMISS",
    "alt_frequency": "A1_FREQ",
    "standard_error": "SE",
    "chi_sq_stat": "CHISQ",
    "chi_sq_stat_raw": "CHISQ_RAW",
    **{f"p_value{suffix}": f"P{suffix.upper()}" for suffix in ("", "_gc", "_raw", "_raw_gc")},
}


def start(folder, master="local[2]", tmp_dir=None, **spark_conf):
    if shutil.which("java") is None:
        peers.unavailable("Java is not installed")
    import hail as hl

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Hail was built and tested with Java")
        hl.init(
            master=master,
            tmp_dir=tmp_dir or str(folder / "tmp"),
            log=str(folder / "hail.log"),
            quiet=True,
            global_seed=0,
            spark_conf=SPARK_CONF | spark_conf,
        )
    return hl


@contextlib.contextmanager
def session(folder, master="local[2]", **spark_conf):
    """A process has one session at a time, so a folder of tests must stop its own."""
    hl = start(folder, master, **spark_conf)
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


def assert_assoc_is_that_of_the_files(result, table=None, phenotypes=(0,)):
    """Each field of the Table against its column of P.assoc."""
    rows = collected(result.assoc if table is None else table).set_index("rsid")
    assert len(rows) == result.cohort.n_variants
    for number in phenotypes:
        expected = pl.concat(association_chunks(result, number))
        own = rows.loc[expected["SNP"].to_list()]
        assert [locus.position for locus in own.locus] == expected["BP"].to_list()
        assert own.alleles.map(list).tolist() == [list(pair) for pair in expected.select("A2", "A1").rows()]
        own = own.drop(columns=["locus", "alleles"])
        if result.cohort.has_several_phenotypes:
            own = own.apply(lambda column, number=number: [values[number] for values in column])
        assert own.pop("note").fillna(".").tolist() == expected["NOTE"].to_list()
        columns = {COLUMNS.get(field, field.upper()): own[field].astype(float) for field in own}
        assert set(expected.columns[6:]) - set(columns) == {"NOTE"}
        for name, values in columns.items():
            wanted = expected[name].cast(pl.Float64).to_numpy() if name in expected else np.nan
            np.testing.assert_allclose(values, wanted, rtol=1e-6 if name.startswith("P") else 0, err_msg=name)

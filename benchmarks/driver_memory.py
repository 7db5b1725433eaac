"""The driver's peak memory on a standalone cluster, for a MatrixTable and for ten times its variants.

    PYTHONPATH=tests python -m benchmarks.driver_memory FOLDER

As in sequencing, the added variants are rare. Each size has a driver of its own, which runs the default
`eigenstrat` and writes ``result.assoc``.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

import hail_sessions
import hail_strat
from cluster_parts import HOST, Cluster

FACTORS = (1, 10)
N_COMMON = 10_000
ROWS_PER_PARTITION = 100_000
MB = 1 << 20
SPARK_CONF = {"spark.cores.max": "2", "spark.executor.cores": "1", "spark.driver.memory": "1g"}


def cohort(hl: Any, n_samples: int, n_variants: int) -> Any:
    """Two populations, which differ at ``N_COMMON`` evenly spread variants. The others are singletons."""
    mt = hl.utils.range_matrix_table(n_variants, n_samples, -(-n_variants // ROWS_PER_PARTITION))
    per_contig = -(-n_variants // 20)
    position = 1 + mt.row_idx % per_contig * (50_000_000 // per_contig)
    is_common = mt.row_idx % (n_variants // N_COMMON) == 0
    mt = mt.annotate_rows(
        locus=hl.locus(hl.str(1 + mt.row_idx // per_contig), position),
        alleles=["A", "C"],
        rsid="rs" + hl.str(mt.row_idx),
        frequency=hl.or_missing(is_common, hl.range(2).map(lambda _: hl.rand_unif(0.2, 0.4))),
    )
    frequency = mt.frequency[mt.col_idx % 2]
    common = hl.call(*(hl.int32(hl.rand_bool(frequency)) for _ in range(2)))
    singleton = hl.call(0, hl.int32(mt.col_idx == mt.row_idx % n_samples))
    mt = mt.annotate_entries(GT=hl.if_else(hl.is_defined(mt.frequency), common, singleton))
    return mt.annotate_cols(y=hl.rand_norm()).key_rows_by("locus", "alleles")


def drive(folder: Path, master: str, n_samples: int, n_variants: int) -> dict[str, float]:
    with hail_sessions.session(folder, master, **SPARK_CONF) as hl:
        mt = cohort(hl, n_samples, n_variants).checkpoint(str(folder / "cohort.mt"))
        start = time.perf_counter()
        result = hail_strat.eigenstrat(mt, phenotype=mt.y, k=2)
        assert result.assoc.checkpoint(str(folder / "assoc.ht")).count() == n_variants
        seconds, java = time.perf_counter() - start, hl.spark_context()._jvm.java.lang
        java.System.gc()
        heap = java.management.ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed()
        (jvm,) = (child for child in psutil.Process().children(recursive=True) if child.name() == "java")
        status = dict(line.split(":", 1) for line in Path(f"/proc/{jvm.pid}/status").read_text().splitlines())
        return {
            "variants": n_variants,
            "Python's peak, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
            "JVM's peak, MB": int(status["VmHWM"].split()[0]) // 1024,
            "JVM's live heap, MB": heap // MB,
            "seconds": round(seconds),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="for temporary files")
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--variants", type=int, default=400_000, help="of the smaller MatrixTable")
    parser.add_argument("--master", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.master:
        print(json.dumps(drive(given.folder, given.master, given.samples, given.variants)))
        return
    os.environ.update(SPARK_LOCAL_IP=HOST, PYSPARK_PYTHON=sys.executable)
    with (
        tempfile.TemporaryDirectory(dir=given.folder.resolve()) as scratch,
        Cluster(Path(scratch)) as cluster,
    ):
        cluster.wait_for_workers()
        for factor in FACTORS:
            sizes = f"--samples={given.samples}", f"--variants={factor * given.variants}"
            driver = "-m", __spec__.name, tempfile.mkdtemp(dir=scratch), f"--master={cluster.master}"
            subprocess.run([sys.executable, *driver, *sizes], check=True)


if __name__ == "__main__":
    main()

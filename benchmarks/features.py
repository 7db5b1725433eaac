"""Times each feature through each interface, and measures the share of its work that runs on one thread.

    python -m benchmarks.features --samples 8000 --variants 44000

The command is a whole process. Python, Hail and Spark are timed in one warm session, and write the same
files. Hail reads a stored MatrixTable, and Spark the .bed. The last column is the calling thread's share of
the Python call's CPU time: the part that more cores do not shorten.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import hail as hl
import numpy as np
import pandas as pd

import hail_strat
from benchmarks.timing import time_process
from hail_strat.support.option_rules import flag_of

INTERFACES = "command", "python", "hail", "spark"


def make_cohort(prefix: str, n_samples: int, n_variants: int) -> None:
    """Four populations with LD and families; ``prefix.y``, ``prefix.labels``, and the fit ``prefix.axes``."""
    shape = {"samples": n_samples, "variants": n_variants, "families": n_samples // 24, "family_size": 6}
    hail_strat.simulate("populations", out=prefix, populations=4, ld_block=10, missing_rate=0.005, **shape)
    truth, random = pd.read_csv(f"{prefix}.truth.tsv", sep="\t"), np.random.default_rng(1)
    ids = truth[["FID", "IID"]]
    y = ids.assign(Y=random.normal(size=n_samples), ILL=random.integers(1, 3, n_samples))
    y.to_csv(f"{prefix}.y", sep="\t", index=False)
    ids.assign(GROUP=truth["POPULATION"]).to_csv(f"{prefix}.labels", sep="\t", index=False)
    hail_strat.pca(prefix, labels=f"{prefix}.labels", out=f"{prefix}.axes")


def features(prefix: str) -> dict[str, tuple[str, dict[str, Any]]]:
    test = {"pheno": f"{prefix}.y", "pheno_name": "Y"}
    return {
        "mixed model": ("eigenstrat", test),
        "case/control": ("eigenstrat", test | {"pheno_name": "ILL"}),
        "filters and SSF": ("eigenstrat", test | {"maf": 0.05, "geno": 0.02, "hwe": 1e-6, "ssf": True}),
        "one chromosome, saved fit": (
            "eigenstrat",
            test | {"eigenvec": f"{prefix}.axes.eigenvec", "chr": "1"},
        ),
        "groups and FST": ("pca", {"labels": f"{prefix}.labels"}),
        "project": ("project", {"model": f"{prefix}.axes.model"}),
    }


def as_command(prefix: str, command: str, options: dict[str, Any]) -> float:
    words = [sys.executable, "-m", "hail_strat", command, "--bfile", prefix]
    for name, value in options.items():
        words += [flag_of(name)] if value is True else [flag_of(name), value]
    return time_process(command, words, log=Path(f"{prefix}.out"), timeout=3600, env={}).seconds


def in_session(data: Any, command: str, options: dict[str, Any]) -> tuple[float, float]:
    """The seconds, and this thread's share of the CPU time."""
    clocks = time.perf_counter, time.thread_time, time.process_time
    before = [clock() for clock in clocks]
    getattr(hail_strat, command)(data, **options)
    seconds, own, whole = (clock() - start for clock, start in zip(clocks, before, strict=True))
    return seconds, own / whole


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
    for name, default in (("samples", 8000), ("variants", 44_000), ("threads", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "bench-data"))
    given = parser.parse_args()
    prefix = str(given.data / f"features-{given.samples}-{given.variants}")
    if not Path(f"{prefix}.axes.fit").exists():
        make_cohort(prefix, given.samples, given.variants)
    sources: dict[str, Any] = {"python": prefix, "spark": prefix}
    if {"hail", "spark"} & set(given.interfaces):
        hl.init(master=f"local[{given.threads}]", log=f"{prefix}.hail.log", quiet=True)
        imported = hl.import_plink(*(f"{prefix}.{suffix}" for suffix in ("bed", "bim", "fam")))
        sources["hail"] = imported.checkpoint(f"{prefix}.mt", _read_if_exists=True)

    def measure(interface: str, command: str, options: dict[str, Any]) -> tuple[float, float]:
        options = options | {"threads": given.threads, "out": f"{prefix}.run", "overwrite": True}
        if interface == "command":
            return as_command(prefix, command, options), np.nan
        engine = {"engine": "spark"} if interface == "spark" else {}
        return in_session(sources[interface], command, options | engine)

    jobs = features(prefix)
    for interface in given.interfaces:
        measure(interface, *jobs["filters and SSF"])
    print(f"| | {' | '.join(given.interfaces)} | On one thread |\n|{'---|' * (len(given.interfaces) + 2)}")
    for name, job in jobs.items():
        found = {interface: measure(interface, *job) for interface in given.interfaces}
        share = f"{found['python'][1]:.0%}" if "python" in found else ""
        print(
            f"| {name} | {' | '.join(f'{seconds:.1f}' for seconds, _ in found.values())} | {share} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

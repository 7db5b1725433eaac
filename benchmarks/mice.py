"""Times the default job on the heterogeneous stock mice (CD8) beside GEMMA's kinship and Wald test.

    python -m benchmarks.mice

GEMMA fits no axes, and leaves no chromosome out of its kinship.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.inputs import PUBLIC_FOLDER
from benchmarks.timing import Timing, in_sequence, time_process

GENOME_WIDE_P = 5e-8


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.mice", description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    threads, mice = parser.parse_args().threads, PUBLIC_FOLDER / "mouse_hs1940" / "mouse_hs1940"
    with tempfile.TemporaryDirectory() as folder:

        def best(name: str, *command: object) -> Timing:
            env, log = {"OPENBLAS_NUM_THREADS": str(threads)}, Path(folder, "log")
            runs = [time_process(name, command, log=log, timeout=600, env=env) for _ in range(2)]
            return min(runs, key=lambda run: run.seconds)

        # Both take the .fam's first phenotype.
        job = "eigenstrat", "--bfile", mice, "--threads", threads, "--out", f"{folder}/ours"
        ours = best("hail-strat", sys.executable, "-m", "hail_strat", *job)
        gemma = "gemma", "-bfile", mice, "-outdir", folder, "-o", "gemma"
        theirs = in_sequence(
            best("GEMMA's kinship", *gemma, "-gk"),
            best("its test", *gemma, "-k", f"{folder}/gemma.cXX.txt", "-lmm", 1),
        )
        print("| | Seconds | Times ours | Tested | At 5e-8 |\n|---|---|---|---|---|")
        for timing, file, name in ((ours, "ours.assoc", "P"), (theirs, "gemma.assoc.txt", "p_wald")):
            p = pd.read_csv(Path(folder, file), sep="\t")[name]
            figures = f"{timing.seconds / ours.seconds:.1f} | {p.count()} | {(p < GENOME_WIDE_P).sum()}"
            print(f"| {timing.name} | {timing.seconds:.2f} | {figures} |")


if __name__ == "__main__":
    main()

"""Times the default job on a cohort with relatives beside BOLT-LMM, and compares their tests.

    python -m benchmarks.mixed_model --samples 10000 --variants 50000

Half of the samples are in nuclear families. Heritability is 0.5, from variants on the odd chromosomes.
Our time is the whole job with its report; BOLT-LMM gets our axes for free.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

import hail_strat
from benchmarks.timing import time_process

N_CAUSAL, HERITABILITY, FAMILY_SIZE = 500, 0.5, 6
#: Chi-square at P = 5e-8.
SIGNIFICANT = 29.72


def make_cohort(prefix: Path, n_samples: int, n_variants: int, ld_block: int) -> pd.DataFrame:
    """Writes the fileset and ``prefix.y``, and returns each variant's chromosome and whether it is causal."""
    hail_strat.simulate(
        "populations",
        out=prefix,
        samples=n_samples,
        variants=n_variants,
        families=n_samples // (2 * FAMILY_SIZE),
        family_size=FAMILY_SIZE,
        ld_block=ld_block,
        missing_rate=0.005,
    )
    random, bed = np.random.default_rng(1), open_bed(f"{prefix}.bed")
    variants = pd.DataFrame({"CHR": bed.chromosome.astype(int)}, index=bed.sid)
    causal = np.sort(random.choice(np.flatnonzero(variants["CHR"] % 2), N_CAUSAL, replace=False))
    dosages = bed.read(np.s_[:, causal])
    genetic = np.nan_to_num(dosages - np.nanmean(dosages, axis=0)) @ random.normal(size=N_CAUSAL)
    y = HERITABILITY**0.5 * genetic / genetic.std() + (1 - HERITABILITY) ** 0.5 * random.normal(
        size=n_samples
    )
    pd.DataFrame({"FID": bed.fid, "IID": bed.iid, "y": y}).to_csv(f"{prefix}.y", sep="\t", index=False)
    return variants.assign(is_causal=np.isin(np.arange(n_variants), causal))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.mixed_model", description=__doc__)
    for name, default in (("samples", 10_000), ("variants", 50_000), ("ld-block", 1), ("threads", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "bench-data"))
    given = parser.parse_args()
    prefix = given.data / f"families-{given.samples}-{given.variants}-{given.ld_block}"
    variants = make_cohort(prefix, given.samples, given.variants, given.ld_block)

    commands = {
        "hail-strat": [
            *(sys.executable, "-m", "hail_strat", "eigenstrat", "--bfile", prefix, "--pheno", f"{prefix}.y"),
            *("--threads", given.threads, "--out", f"{prefix}.ours"),
        ],
        "BOLT-LMM": [
            *("bolt", f"--bfile={prefix}", f"--phenoFile={prefix}.y", "--phenoCol=y", "--lmmInfOnly"),
            *(f"--covarFile={prefix}.ours.covar", "--qCovarCol=PC{1:10}", f"--numThreads={given.threads}"),
            *("--verboseStats", f"--statsFile={prefix}.bolt"),
        ],
    }
    timings = [
        time_process(name, command, log=Path(f"{prefix}.{name}.txt"), timeout=7200, env={})
        for name, command in commands.items()
    ]
    tests = [
        pd.read_csv(f"{prefix}.{suffix}", sep="\t", index_col="SNP")[column].reindex(variants.index)
        for suffix, column in (("ours.assoc", "CHISQ"), ("bolt", "CHISQ_BOLT_LMM_INF"))
    ]
    print("| | Seconds | MB | Mean CHISQ, even chromosomes | Mean CHISQ, causal | Causal at 5e-8 |")
    print("|---|---|---|---|---|---|")
    for timing, chi_square in zip(timings, tests, strict=True):
        null, causal = chi_square[variants["CHR"] % 2 == 0], chi_square[variants["is_causal"]]
        figures = f"{null.mean():.3f} | {causal.mean():.2f} | {(causal > SIGNIFICANT).sum()}"
        print(f"| {timing.name} | {timing.seconds:.1f} | {timing.peak_mb:.0f} | {figures} |")
    print(
        f"\n{timings[1].seconds / timings[0].seconds:.1f} times; r = {tests[0].corr(tests[1]):.4f} in CHISQ"
    )


if __name__ == "__main__":
    main()

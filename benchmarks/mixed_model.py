"""Times the default job beside the mixed models of BOLT-LMM and LDAK-KVIK, and compares their tests.

    python -m benchmarks.mixed_model --samples 10000 --variants 50000 [--unrelated] [--case-control]

Unless --unrelated, half of the samples are in nuclear families. Heritability is 0.5, from variants on the odd
chromosomes; with --case-control, the highest 30% are cases. Our time is the whole job with its report. The
peers (bolt and ldak, from PATH) are given our axes, and are charged the time that the faster of plink2 and
PCAone takes to find some.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed

import hail_strat
from benchmarks.bench import Bench
from benchmarks.inputs import Fileset, K
from benchmarks.rivals import fastest_pca
from benchmarks.timing import Timing, in_sequence, time_process

N_CAUSAL, HERITABILITY, FAMILY_SIZE, PREVALENCE = 500, 0.5, 6, 0.3
#: Chi-square at P = 5e-8.
SIGNIFICANT = 29.72
TIMEOUT = 7200


def make_cohort(prefix: Path, given: argparse.Namespace) -> pd.DataFrame:
    """Writes the fileset and ``prefix.y``, and returns each variant's chromosome and whether it is causal."""
    hail_strat.simulate(
        "populations",
        out=prefix,
        samples=given.samples,
        variants=given.variants,
        families=0 if given.unrelated else given.samples // (2 * FAMILY_SIZE),
        family_size=FAMILY_SIZE,
        ld_block=given.ld_block,
        missing_rate=0.005,
    )
    random, bed = np.random.default_rng(1), open_bed(f"{prefix}.bed")
    variants = pd.DataFrame({"CHR": bed.chromosome.astype(int)}, index=bed.sid)
    causal = np.sort(random.choice(np.flatnonzero(variants["CHR"] % 2), N_CAUSAL, replace=False))
    dosages = bed.read(np.s_[:, causal])
    genetic = np.nan_to_num(dosages - np.nanmean(dosages, axis=0)) @ random.normal(size=N_CAUSAL)
    noise = random.normal(size=given.samples)
    y = HERITABILITY**0.5 * genetic / genetic.std() + (1 - HERITABILITY) ** 0.5 * noise
    if given.case_control:
        y = 1 + (y > np.quantile(y, 1 - PREVALENCE))
    pd.DataFrame({"FID": bed.fid, "IID": bed.iid, "y": y}).to_csv(f"{prefix}.y", sep="\t", index=False)
    return variants.assign(is_causal=np.isin(np.arange(given.variants), causal))


def timed(prefix: Path, name: str, *command: object) -> Timing:
    return time_process(name, command, log=Path(f"{prefix}.{name}.txt"), timeout=TIMEOUT, env={})


def column(path: str, ids: str, name: str) -> pd.Series:
    return pd.read_csv(path, sep=r"\s+", index_col=ids)[name]


def ours(prefix: Path, given: argparse.Namespace) -> tuple[Timing, pd.Series]:
    job = sys.executable, "-m", "hail_strat", "eigenstrat", "--bfile", prefix, "--pheno", f"{prefix}.y"
    # Twice, since the first run may compile kernels.
    runs = [
        timed(prefix, "hail-strat", *job, "--threads", given.threads, "--out", f"{prefix}.ours")
        for _ in range(2)
    ]
    return runs[1], column(f"{prefix}.ours.assoc", "SNP", "CHISQ")


def bolt(prefix: Path, given: argparse.Namespace) -> tuple[Timing, pd.Series]:
    command = [
        *("bolt", f"--bfile={prefix}", f"--phenoFile={prefix}.y", "--phenoCol=y", "--lmmInfOnly"),
        *(f"--covarFile={prefix}.ours.covar", f"--qCovarCol=PC{{1:{K}}}", f"--numThreads={given.threads}"),
        *("--verboseStats", f"--statsFile={prefix}.bolt"),
    ]
    return timed(prefix, "BOLT-LMM", *command), column(f"{prefix}.bolt", "SNP", "CHISQ_BOLT_LMM_INF")


def ldak(prefix: Path, given: argparse.Namespace) -> tuple[Timing, pd.Series]:
    out = f"{prefix}.kvik"
    flags = "--bfile", prefix, "--pheno", f"{prefix}.y", "--covar", f"{prefix}.ours.covar"
    flags += "--max-threads", given.threads
    binary = ["--binary", "YES"] if given.case_control else []
    timing = in_sequence(
        timed(prefix, "LDAK-KVIK", "ldak", "--kvik-step1", out, *flags, *binary),
        timed(prefix, "its test", "ldak", "--kvik-step2", out, *flags),
    )
    return timing, column(f"{out}.step2.assoc", "Predictor", "Wald_Stat") ** 2


PEERS = {"bolt": bolt, "ldak": ldak}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.mixed_model", description=__doc__)
    for name, default in (("samples", 10_000), ("variants", 50_000), ("ld-block", 1), ("threads", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("unrelated", "case-control"):
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "bench-data"))
    given = parser.parse_args()
    prefix = given.data / f"mixed-{given.samples}-{given.variants}"
    variants = make_cohort(prefix, given)

    own_timing, own_tests = ours(prefix, given)
    settings = {"timeout": TIMEOUT, "scale": 1, "without": (), "prepare_only": False, "reuse_peers": False}
    axes = fastest_pca(Bench(given.data, given.data / "results", given.threads, **settings), Fileset(prefix))
    print(f"{axes.name} takes {axes.seconds:.1f} s, which the peers' seconds include.\n")
    print(
        "| | Seconds | Times ours | MB | r with our CHISQ | Mean CHISQ, null | Mean, causal | Causal at 5e-8 "
        "|"
    )
    print("|---|---|---|---|---|---|---|---|")

    def report(timing: Timing, chi_square: pd.Series) -> None:
        chi_square = chi_square.reindex(variants.index)
        null, causal = chi_square[variants["CHR"] % 2 == 0], chi_square[variants["is_causal"]]
        print(
            f"| {timing.name} | {timing.seconds:.1f} | {timing.seconds / own_timing.seconds:.1f} | "
            f"{timing.peak_mb:.0f} | {chi_square.corr(own_tests):.4f} | {null.mean():.3f} | "
            f"{causal.mean():.2f} | {(causal > SIGNIFICANT).sum()} |",
            flush=True,
        )

    report(own_timing, own_tests)
    for name in given.peers:
        timing, tests = PEERS[name](prefix, given)
        report(in_sequence(axes, timing), tests)


if __name__ == "__main__":
    main()

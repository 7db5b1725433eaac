"""Measures ancestry proportions on mosaics of held-out genomes, beside fastmixture's supervised mode.

    python -m benchmarks.ancestry ../shared/data/kg2504/kg2504

Half of the samples of four regions are the reference. Each haplotype of a mosaic is a chain of segments from
the other half, and the truth is the share of its alleles from each region. Times are of whole processes.
fastmixture is run if it is on PATH.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import open_bed, to_bed

from benchmarks.timing import Timing, time_process

REGIONS = ("AFR", "EAS", "EUR", "SAS")
#: Of about 30 Mb each, as some three generations of mixing leave.
N_SEGMENTS = 100


def mosaics(
    random: np.random.Generator, donors: list[np.ndarray], n_mosaics: int
) -> tuple[np.ndarray, np.ndarray]:
    """Dosages (n_mosaics, variants) and their true proportions, from each region's (samples, variants)."""
    n_variants = donors[0].shape[1]
    dosages, truth = np.zeros((n_mosaics, n_variants), np.int8), np.zeros((n_mosaics, len(donors)))
    for mosaic, shares in enumerate(random.dirichlet(np.ones(len(donors)), n_mosaics)):
        for _ in range(2):
            ends = np.sort(random.integers(0, n_variants, N_SEGMENTS - 1))
            regions = random.choice(len(donors), N_SEGMENTS, p=shares)
            for start, end, region in zip([0, *ends], [*ends, n_variants], regions, strict=True):
                donor = donors[region][random.integers(len(donors[region])), start:end]
                # The genomes are not phased, so a heterozygote gives either allele.
                dosages[mosaic, start:end] += random.random(end - start) < donor / 2
                truth[mosaic, region] += (end - start) / (2 * n_variants)
    return dosages, truth


def make_inputs(source: Path, folder: Path, n_mosaics: int, seed: int) -> np.ndarray:
    """Writes the filesets reference, mosaics and both, and their labels. Returns the true proportions."""
    random, bed = np.random.default_rng(seed), open_bed(f"{source}.bed")
    labels = pd.read_csv(source.with_name("labels.tsv"), sep="\t", index_col="IID")
    regions, dosages = labels["region"][bed.iid].to_numpy(), bed.read(dtype="int8")
    is_reference = np.isin(regions, REGIONS) & (random.random(len(regions)) < 0.5)
    mixed, truth = mosaics(random, [dosages[(regions == r) & ~is_reference] for r in REGIONS], n_mosaics)

    known, n_known = regions[is_reference], is_reference.sum()
    both, names = np.vstack([dosages[is_reference], mixed]), [f"s{i}" for i in range(n_known + n_mosaics)]
    # fastmixture refuses a variant that does not vary.
    varies = both.min(axis=0) < both.max(axis=0)
    columns = ("chromosome", "sid", "bp_position", "allele_1", "allele_2")
    variants = {name: bed.properties[name][varies] for name in columns}
    for name, rows in (("reference", np.s_[:n_known]), ("mosaics", np.s_[n_known:]), ("both", np.s_[:])):
        ids = {"fid": names[rows], "iid": names[rows]}
        to_bed(folder / f"{name}.bed", np.ascontiguousarray(both[rows, varies]), properties=variants | ids)
    table = pd.DataFrame({"FID": names[:n_known], "IID": names[:n_known], "region": known})
    table.to_csv(folder / "labels.tsv", sep="\t", index=False)
    # fastmixture numbers the groups from 1, and takes 0 for a sample of unknown ancestry.
    np.savetxt(folder / "numbers.txt", [REGIONS.index(r) + 1 for r in known] + [0] * n_mosaics, "%d")
    return truth


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ancestry", description=__doc__)
    parser.add_argument("bfile", type=Path, help="the prefix of kg2504, with its labels.tsv beside it")
    for name, default in (("mosaics", 500), ("threads", 2), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "bench-data"))
    given = parser.parse_args()
    folder = given.data / f"mosaics-{given.mosaics}-{given.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    truth = make_inputs(given.bfile, folder, given.mosaics, given.seed)

    def run(name: str, fileset: str, *command: object) -> Timing:
        flags = "--bfile", folder / fileset, "--threads", given.threads, "--out", folder / name
        return time_process(name, [*command, *flags], log=folder / f"{name}.txt", timeout=7200, env={})

    def ours(name: str) -> np.ndarray:
        return pd.read_csv(folder / f"{name}.ancestry", sep="\t")[list(REGIONS)].to_numpy()

    def show(name: str, seconds: float, proportions: np.ndarray) -> None:
        error = np.sqrt(np.mean((proportions[-len(truth) :] - truth) ** 2))
        print(f"| {name} | {seconds:.2f} | {error:.4f} |", flush=True)

    program = sys.executable, "-m", "hail_strat"
    pca = *program, "pca", "--labels", folder / "labels.tsv", "--no-report"
    project = *program, "project", "--model", folder / "fit.model", "--no-report"
    # The first run on a machine compiles the kernels.
    run("together", "both", *pca)
    print("| | Seconds | RMSE |\n|---|---|---|")
    fitted, placed = run("fit", "reference", *pca), run("placed", "mosaics", *project)
    show("hail-strat pca, then project", fitted.seconds + placed.seconds, ours("placed"))
    show("hail-strat project alone", placed.seconds, ours("placed"))
    show("hail-strat pca on both", run("together", "both", *pca).seconds, ours("together"))
    if shutil.which("fastmixture") is None:
        print("\nfastmixture is not on PATH.")
        return
    supervised = "--K", len(REGIONS), "--supervised", folder / "numbers.txt", "--seed", 1, "--no-freqs"
    theirs = run("theirs", "both", "fastmixture", *supervised)
    show("fastmixture --supervised", theirs.seconds, np.loadtxt(folder / f"theirs.K{len(REGIONS)}.s1.Q"))


if __name__ == "__main__":
    main()

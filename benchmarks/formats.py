"""Times the default job straight from VCF, BCF and BGEN, beside plink2 --make-pgen and the job on its .pgen.

    python -m benchmarks.formats --samples 3000 --variants 60000

In the imputed files a third of the genotypes are uncertain. Each time is the best of --repeats.
"""

import argparse
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pgenlib
from bed_reader import open_bed

import hail_strat
from benchmarks.timing import Timing, time_process

UNCERTAIN_SHARE, VARIANTS_AT_ONCE = 1 / 3, 1000


class Format(NamedTuple):
    """plink2 makes it by ``export``, and reads it by ``flag`` and ``modifier``."""

    is_imputed: bool
    export: str
    extension: str
    flag: str
    modifier: str = ""


FORMATS = {
    "vcf": Format(False, "vcf bgz id-paste=iid", ".vcf.gz", "--vcf"),
    "vcf-ds": Format(True, "vcf bgz vcf-dosage=DS-force id-paste=iid", ".vcf.gz", "--vcf", "dosage=DS"),
    "bcf": Format(False, "bcf id-paste=iid", ".bcf", "--bcf"),
    "bgen": Format(False, "bgen-1.3 bits=8 id-paste=iid", ".bgen", "--bgen", "ref-last"),
    "bgen-ds": Format(True, "bgen-1.3 bits=8 id-paste=iid", ".bgen", "--bgen", "ref-last"),
    "bgen-zlib-ds": Format(True, "bgen-1.2 bits=8 id-paste=iid", ".bgen", "--bgen", "ref-last"),
}


def make_cohort(prefix: Path, n_samples: int, n_variants: int) -> None:
    """Writes a fileset of calls, ``prefix.y``, and ``prefix.pgen`` with dosages about those calls."""
    hail_strat.simulate("populations", out=prefix, samples=n_samples, variants=n_variants, missing_rate=0.005)
    random, bed = np.random.default_rng(1), open_bed(f"{prefix}.bed")
    rows = (f"{iid}\t{random.normal():.4f}\n" for iid in bed.iid)
    Path(f"{prefix}.y").write_text("IID\ty\n" + "".join(rows))
    with pgenlib.PgenWriter(
        f"{prefix}.pgen".encode(), n_samples, n_variants, False, dosage_present=True
    ) as out:
        for start in range(0, n_variants, VARIANTS_AT_ONCE):
            calls = np.nan_to_num(bed.read(np.s_[:, start : start + VARIANTS_AT_ONCE]).T)
            noise = random.laplace(0, 0.15, calls.shape) * (random.random(calls.shape) < UNCERTAIN_SHARE)
            out.append_dosages_batch(np.ascontiguousarray((calls + noise).clip(0, 2)))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.formats", description=__doc__)
    for name, default in (("samples", 3000), ("variants", 60_000), ("threads", 2), ("repeats", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "bench-data"))
    given = parser.parse_args()
    prefix = given.data / f"formats-{given.samples}-{given.variants}"
    if not Path(f"{prefix}.pgen").exists():
        make_cohort(prefix, given.samples, given.variants)

    def best(repeats: int, *command: object) -> Timing:
        words = [*command, "--threads", given.threads]
        once = partial(time_process, str(command[0]), words, log=Path(f"{prefix}.out"), timeout=3600, env={})
        return min((once() for _ in range(repeats)), key=lambda timing: timing.seconds)

    plink2 = shutil.which("plink2") or sys.exit("plink2 is not installed.")
    job = [
        sys.executable,
        "-m",
        "hail_strat",
        "eigenstrat",
        "--pheno",
        f"{prefix}.y",
        "--out",
        f"{prefix}.run",
    ]
    print(
        "| Format | Direct, s | Peak MB | plink2, s | From its .pgen, s | Ratio |\n|---|---|---|---|---|---|"
    )
    for name in given.formats:
        format = FORMATS[name]
        path = Path(f"{prefix}-{name}{format.extension}")
        if not path.exists():
            source = ["--bpfile" if format.is_imputed else "--bfile", prefix]
            best(1, plink2, *source, "--export", *format.export.split(), "--out", f"{prefix}-{name}")
        # One more, since the first run of a format compiles its kernels.
        direct = best(given.repeats + 1, *job, format.flag.replace("bcf", "vcf"), path)
        reading = [format.flag, path, *format.modifier.split()]
        conversion = best(given.repeats, plink2, *reading, "--make-pgen", "--out", f"{prefix}.copy")
        after = best(given.repeats, *job, "--pfile", f"{prefix}.copy")
        ratio = (conversion.seconds + after.seconds) / direct.seconds
        print(
            f"| {name} | {direct.seconds:.2f} | {direct.peak_mb:.0f} | {conversion.seconds:.2f} | "
            f"{after.seconds:.2f} | {ratio:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

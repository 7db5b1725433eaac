"""The benchmark's inputs, made once and kept in a folder."""

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hail_strat.simulation import simulate

K = 10


def _cohort(samples: int, variants: int, **changes: Any) -> dict[str, Any]:
    """Unless changed: 12 populations, so that all ten axes are real, and 0.5% missing calls."""
    return {"samples": samples, "variants": variants, "populations": 12, "missing_rate": 0.005, **changes}


def _realistic(samples: int, variants: int) -> dict[str, Any]:
    """Three real axes, LD, and a quarter of the samples in families of six."""
    return _cohort(samples, variants, populations=4, ld_block=10, families=samples // 24, family_size=6)


SIMULATED = {
    "realistic": _realistic(8_000, 44_000),
    "large-realistic": _realistic(50_000, 50_000),
    "array": _cohort(430, 350_000, populations=3, ld_block=10, missing_rate=0.035),
    "tiny": _cohort(100, 2_000, populations=3),
    "small": _cohort(1_000, 100_000),
    "medium": _cohort(5_000, 100_000),
    "large": _cohort(50_000, 50_000),
    "tall": _cohort(200_000, 20_000),
    "wide": _cohort(2_000, 2_000_000),
    "hgdp-size": _cohort(940, 650_000, populations=7, fst=0.1),
    "hail-large": _cohort(20_000, 100_000),
    "large-tenth": _cohort(5_000, 50_000),
    "wide-tenth": _cohort(2_000, 200_000),
    "small-complete": _cohort(1_000, 100_000, missing_rate=0.0),
    "medium-complete": _cohort(5_000, 100_000, missing_rate=0.0),
    "large-complete": _cohort(50_000, 50_000, missing_rate=0.0),
    "small-2axes": _cohort(1_000, 100_000, populations=3),
    "medium-2axes": _cohort(5_000, 100_000, populations=3),
    "large-2axes": _cohort(50_000, 50_000, populations=3),
    "medium-20axes": _cohort(5_000, 100_000, populations=21),
    "medium-missing": _cohort(5_000, 100_000, missing_rate=0.1),
    "medium-outliers": _cohort(5_000, 100_000, outliers=45, graded_outliers=True),
    "medium-ld": _cohort(5_000, 100_000, ld_block=10),
    "large-ld": _cohort(50_000, 50_000, ld_block=10),
}
PUBLIC = {"real": "kg2504", "real-ld": "kg_eur_bolt"}
PUBLIC_FOLDER = Path(os.environ.get("HAIL_STRAT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Unavailable(Exception):
    """A cell needs data or a program that this machine lacks."""


@dataclass(frozen=True)
class Fileset:
    """A PLINK fileset, with the side files that the cells need, each made on first use."""

    prefix: Path

    def path(self, suffix: str) -> Path:
        return self.prefix.with_name(self.prefix.name + suffix)

    @cached_property
    def samples(self) -> pl.DataFrame:
        rows = [line.split()[:2] for line in self.path(".fam").read_text().splitlines()]
        return pl.DataFrame(rows, schema=["FID", "IID"], orient="row")

    @cached_property
    def variants(self) -> pl.DataFrame:
        table = pl.read_csv(self.path(".bim"), separator="\t", has_header=False, infer_schema=False)
        return table.select(ID=pl.nth(1), A1=pl.nth(4))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.samples), len(self.variants)

    def derived(self, suffix: str, make: Callable[[Path], object]) -> Path:
        """The file or folder with this suffix. If it is not there yet, ``make`` writes it."""
        path = self.path(suffix)
        done = self.path(suffix + ".done")
        if not done.exists():
            make(path)
            done.touch()
        return path

    def _random_columns(self, suffix: str, keys: pl.DataFrame, stem: str, n_columns: int) -> Path:
        def make(path: Path) -> None:
            values = np.random.default_rng(list(suffix.encode())).normal(size=(len(keys), n_columns))
            columns = pl.DataFrame(values, schema=[f"{stem}{i + 1}" for i in range(n_columns)], orient="row")
            keys.hstack(columns).write_csv(path, separator="\t", float_precision=5)

        return self.derived(suffix, make)

    def phenotypes(self, n_phenotypes: int) -> Path:
        """Quantitative phenotypes."""
        return self._random_columns(f".phenotypes{n_phenotypes}", self.samples, "Y", n_phenotypes)

    def covariates(self) -> Path:
        """Stand-ins for a peer's own axes: the time of its test does not depend on their values."""
        return self._random_columns(".covariates", self.samples, "PC", K)

    def weights(self) -> Path:
        """Stand-ins for a peer's own loadings."""
        return self._random_columns(".weights", self.variants, "PC", K)

    def warm(self) -> None:
        """Bring the genotypes into the page cache."""
        with self.path(".bed").open("rb", buffering=0) as file:
            while file.read(2**24):
                pass


def load(name: str, folder: Path, scale: float) -> Fileset:
    """The input of this name, with ``scale`` times its samples and variants if it is simulated."""
    if name in PUBLIC:
        fileset = Fileset(folder / name / name)
        fileset.prefix.parent.mkdir(parents=True, exist_ok=True)
        source = PUBLIC_FOLDER / PUBLIC[name] / PUBLIC[name]
        if not source.parent.is_dir():
            raise Unavailable(f"no {source.parent}; set HAIL_STRAT_TEST_DATA")
        for suffix in (".bed", ".bim", ".fam"):
            fileset.derived(suffix, lambda path: shutil.copyfile(f"{source}{path.suffix}", path))
        return fileset

    options = dict(SIMULATED[name])
    options["samples"] = max(round(options["samples"] * scale), 100)
    if "families" in options:
        options["families"] = round(options["families"] * scale)
    options["variants"] = max(round(options["variants"] * scale), 2_000)
    # The folder is named after the options, so that changing them cannot reuse old files.
    digest = hashlib.sha256(repr(sorted(options.items())).encode()).hexdigest()[:8]
    fileset = Fileset(folder / f"{name}.{digest}" / name)
    fileset.prefix.parent.mkdir(parents=True, exist_ok=True)
    fileset.derived(".bed", lambda _: simulate("populations", out=fileset.prefix, **options))
    return fileset

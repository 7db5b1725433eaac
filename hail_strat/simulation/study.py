"""Writes a simulated study: a PLINK fileset and its truth."""

from __future__ import annotations

import os
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import polars as pl

from hail_strat.simulation.cohort import SimulatedSamples, draw_cohort
from hail_strat.simulation.dosages import draw_dosages
from hail_strat.simulation.genome import draw_genome
from hail_strat.simulation.options import SimulationOptions
from hail_strat.support.forking import check_not_forked
from hail_strat.support.option_rules import check_names
from hail_strat.support.signatures import with_keywords
from plink_adapter import bed, writers
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.outputs import Outputs

SUFFIXES = (".bed", ".bim", ".fam", ".pheno", ".truth.tsv", ".variants.tsv")
RECORD = ".simulation.json"


@frozen
class Simulation:
    """The files of a simulated study. It can be passed wherever a PLINK prefix is.

    Attributes
    ----------
    prefix : str
        Of the ``.bed``, ``.bim`` and ``.fam``. The ``.fam`` holds the case/control phenotype.
    pheno : str
        FID, IID, DISEASE (1 control, 2 case) and, for ``populations`` and ``ring``, HEIGHT.
    truth : str
        FID, IID, POPULATION and ANCESTRY. ANCESTRY runs from 0 to 1: the share from population 1 in the
        paper's designs, the gradient that the phenotypes follow in ``populations``, the place on the
        ``ring``. ``populations`` adds ROLE (unrelated, parent, child, outlier), FAMILY and, with an
        inversion, INVERSION (copies).
    variants : str
        SNP and KIND: random, differentiated, causal, inversion or private.
    options : SimulationOptions
        Those that it was simulated with, and the defaults of the others.
    """

    prefix: str
    pheno: str
    truth: str
    variants: str
    options: SimulationOptions

    def __fspath__(self) -> str:
        return self.prefix


@with_keywords(fields(SimulationOptions))
def simulate(
    design: str = "moderate", *, out: str | os.PathLike[str], overwrite: bool = False, **options: Any
) -> Simulation:
    """Simulate a study, and write it as a PLINK fileset with its truth.

    Genotypes are streamed, so memory does not grow with samples x variants. Only the causal candidates
    affect a phenotype: any association outside their LD blocks is confounding.

    Parameters
    ----------
    design : {"moderate", "extreme", "admixed", "populations", "ring"}
    out : str or path
        Prefix of the files. ``out.simulation.json`` records the options.
    overwrite : bool
        Replace files of these names that are not an earlier simulation's, or have changed since.

    Returns
    -------
    Simulation
        The paths written.

    Examples
    --------
    >>> study = hail_strat.simulate("admixed", out="admixed", samples=200, variants=2000)
    """
    check_not_forked()
    check_names(options, [declared.name for declared in fields(SimulationOptions)], "simulate")
    settings = SimulationOptions(design=design, **options)
    if overwrite not in (True, False):
        raise InputError(f"--overwrite is {overwrite!r}. Give True or False.")
    prefix = os.fspath(out)
    with Outputs(prefix, command="simulate", writes=SUFFIXES, overwrite=overwrite, record=RECORD) as outputs:
        _write_study(outputs, settings)
        # Through NumPy, since an option may be one of its scalars, which JSON does not know.
        outputs.finish(
            {"settings": {name: np.array(value).item() for name, value in asdict(settings).items()}}
        )
    return Simulation(prefix, prefix + ".pheno", prefix + ".truth.tsv", prefix + ".variants.tsv", settings)


def _write_study(outputs: Outputs, settings: SimulationOptions) -> None:
    # A stream each, so that asking for more variants leaves the samples as they were.
    sample_rng, variant_rng, genotype_rng = np.random.Generator(np.random.SFC64(settings.seed)).spawn(3)
    cohort = draw_cohort(settings, sample_rng)
    genome = draw_genome(settings, variant_rng)
    blocks = map(bed.pack, draw_dosages(settings, cohort, genome, genotype_rng))

    ids = _sample_ids(cohort)
    status = pl.Series(cohort.is_case + 1)
    phenotypes = ids.with_columns(DISEASE=status)
    if cohort.height is not None:
        phenotypes = phenotypes.with_columns(HEIGHT=cohort.height.round(2))
    sex = sample_rng.integers(1, 3, settings.samples)
    sex[cohort.families[:, :2]] = 1, 2
    samples = ids.with_columns(SEX=sex, PHENOTYPE=status.cast(pl.String))

    tables = {
        ".pheno": phenotypes,
        ".truth.tsv": ids.hstack(cohort.truth),
        ".variants.tsv": genome.table.select("SNP", "KIND"),
    }
    writers.write_fileset(outputs, samples, genome.table.drop("KIND"), blocks)
    for suffix, table in tables.items():
        with outputs.open(suffix) as file:
            writers.write_table(file, table)


def _sample_ids(cohort: SimulatedSamples) -> pl.DataFrame:
    names = "sample" + pl.int_range(1, cohort.is_case.size + 1, eager=True).cast(pl.String)
    return pl.DataFrame({"FID": names, "IID": names})

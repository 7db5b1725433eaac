"""GWAS-SSF, the GWAS Catalog's format of summary statistics: a table, and its metadata in YAML."""

import datetime
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.filter_counts import FilterCounts, listed
from hail_strat.data.genome import Genome
from hail_strat.data.settings import Settings
from hail_strat.output import tables
from hail_strat.output.views import view_of
from hail_strat.support import progress
from hail_strat.support.version import __version__
from plink_adapter.errors import InputError
from plink_adapter.sorting import bucket_bounds, sorted_chunks
from plink_adapter.writers import p_value_column

TABLE = ".ssf.tsv.gz"
METADATA = f"{TABLE}-meta.yaml"

# The pseudoautosomal regions have X's coordinates.
_CHROMOSOMES = {str(number): number for number in range(1, 23)} | {"X": 23, "XY": 23, "Y": 24, "MT": 25}
_BASES = "^[ACGTacgt]+$"
_NOT_REPORTED = "NR"
_POSITION_BITS = 56


def check(cohort: Cohort, settings: Settings) -> None:
    """Before the work: refuse variants of which the format can hold none, and say what it will lack."""
    filters = _describable(cohort.genome)
    if not filters.kept.any():
        raise InputError(
            f"--ssf can hold none of these variants: it leaves out {listed(filters.removed)}. Give them "
            "human chromosomes, positions and bases, or leave --ssf out."
        )
    if filters.removed:
        progress.warn(f"GWAS-SSF cannot hold every variant. Its file leaves out {listed(filters.removed)}.")
    if _genome_build(cohort, settings) == _NOT_REPORTED:
        progress.warn(
            "The genome build is not known, and the GWAS Catalog needs it in the metadata of GWAS-SSF. Give "
            "--genome-build, such as GRCh38."
        )


def table_chunks(analysis: Analysis, phenotype: int) -> Iterator[pl.DataFrame]:
    """The tested variants by chromosome and position. The first chunk is empty, and gives the header."""
    genome = analysis.cohort.genome
    numbers, is_describable = _chromosome_numbers(genome), _describable(genome).kept
    columns = _columns(analysis.cohort.phenotypes[phenotype].is_binary, analysis.cohort.is_imputed)

    def keys(span: slice, chunk: pl.DataFrame) -> np.ndarray:
        return numbers[genome.variants.chromosome_index[span]] << _POSITION_BITS | chunk["BP"].to_numpy()

    def unsorted() -> Iterator[pl.DataFrame]:
        span = slice(0, 0)
        for chunk in tables.association_chunks(analysis, phenotype, p_value_column):
            span = slice(span.stop, span.stop + chunk.height)
            chunk = chunk.with_columns(
                CHR=numbers[genome.variants.chromosome_index[span]], KEY=keys(span, chunk)
            )
            is_tested = pl.col("BETA", "SE", "CHISQ").is_finite()
            yield (
                chunk.filter(is_describable[span])
                .filter(pl.all_horizontal(is_tested))
                .select("KEY", **columns)
            )

    yield pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
    bounds = bucket_bounds(keys(span, chunk) for span, chunk in genome.variants.chunks(["BP"]))
    yield from (chunk.drop("KEY") for chunk in sorted_chunks(unsorted(), "KEY", bounds))


def metadata(analysis: Analysis, phenotype: int, file_name: str, md5: str) -> str:
    """Those fields that a run can know."""
    assert analysis.associations is not None
    cohort, tested = analysis.cohort, analysis.associations.phenotypes[phenotype]
    samples: dict[str, Any] = {
        "sample_size": tested.n_samples,
        "case_control_study": tested.n_cases is not None,
    }
    if tested.n_cases is not None:
        samples |= {"case_count": tested.n_cases, "control_count": tested.n_samples - tested.n_cases}
    fields = {
        "trait_description": [tested.name],
        "genome_assembly": _genome_build(cohort, analysis.settings),
        "coordinate_system": "1-based",
        "samples": [samples],
        "data_file_name": file_name,
        "file_type": "GWAS-SSF v1.0",
        "data_file_md5sum": md5,
        "analysis_software": f"hail-strat {__version__}",
        "adjusted_covariates": [*analysis.fit.axis_names, *cohort.covariates.names],
        "author_notes": f"A {tested.test} test.",
        "is_harmonised": False,
        "is_sorted": True,
    }
    # A JSON value is YAML too, and quotes any name.
    lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items()]
    return "\n".join([f"date_metadata_last_modified: {datetime.date.today()}", *lines, ""])


def _columns(is_binary: bool, is_imputed: bool) -> dict[str, pl.Expr]:
    """From those of P.assoc. The standard fixes the order of the first eight."""
    effect, other = (pl.col(name).str.to_uppercase() for name in ("A1", "A2"))
    columns = {
        "chromosome": pl.col("CHR"),
        "base_pair_location": pl.col("BP"),
        "effect_allele": effect,
        "other_allele": other,
        "beta": pl.col("BETA"),
        "standard_error": pl.col("SE"),
        "effect_allele_frequency": pl.col("A1_FREQ"),
        "p_value": pl.col("P"),
        "variant_id": pl.concat_str("CHR", "BP", other, effect, separator="_"),
        "rsid": pl.col("SNP").str.extract(r"\b(rs[0-9]+)\b"),
        "n": pl.col("NMISS"),
        # LDSC refuses a signed column whose median is 0.1 from 0, as beta's may be in large units.
        "z_score": pl.col("CHISQ").sqrt() * pl.col("BETA").sign(),
        "input_id": pl.col("SNP"),
    }
    if is_binary:
        columns |= {"n_cases": pl.col("N_CASES"), "n_controls": pl.col("N_CONTROLS")}
    if is_imputed:
        # An estimate from the dosages may pass 1, which the standard does not allow.
        columns["info"] = pl.col("INFO").clip(0, 1)
    return columns


def _chromosome_numbers(genome: Genome) -> np.ndarray:
    """For each chromosome name, the standard's number; 0 where it has none."""
    return np.array([_CHROMOSOMES.get(name, 0) for name in genome.contig_names], np.int64)


def _describable(genome: Genome) -> FilterCounts:
    variants, filters = genome.variants, FilterCounts.of(len(genome.variants))
    has_bases = pl.col("A1").str.contains(_BASES) & pl.col("A2").str.contains(_BASES)
    filters.keep(
        (_chromosome_numbers(genome) > 0)[variants.chromosome_index],
        "a chromosome other than 1-22, X, Y and MT",
    )
    filters.keep(variants.flags(lambda chunk: chunk["BP"] > 0, ["BP"]), "having no position")
    filters.keep(
        variants.flags(lambda chunk: chunk.select(has_bases).to_series(), ["A1", "A2"]),
        "an allele that is not written in A, C, G and T",
    )
    return filters


def _genome_build(cohort: Cohort, settings: Settings) -> str:
    return settings.output.genome_build or view_of(cohort.source).genome_build(cohort.source) or _NOT_REPORTED

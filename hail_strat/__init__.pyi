# Made by tools/write_stub.py from the declared options. Do not edit.
import os
from typing import Any, Literal

from hail_strat.result import Result as Result
from hail_strat.simulation import Simulation
from hail_strat.support.option_rules import File, Names
from hail_strat.support.version import __version__ as __version__
from plink_adapter.errors import InputError as InputError

def aims(
    data: Any,
    size: int | None = None,
    *,
    preset: Literal["default", "paper"] | None = None,
    seed: int = 0,
    keep: File | None = None,
    remove: File | None = None,
    keep_label: Names | None = None,
    extract: File | None = None,
    exclude: File | None = None,
    chr: Names | None = None,
    chr_set: int | None = None,
    call_field: str | None = None,
    pheno: File | None = None,
    pheno_name: Names | None = None,
    zero_one: bool = False,
    quantile_normalize: bool = False,
    covar: File | None = None,
    covar_name: Names | None = None,
    cat_covar: Names | None = None,
    labels: File | None = None,
    label_name: str | None = None,
    keep_related: bool = False,
    k: int | Literal["auto"] | None = None,
    solver: Literal["auto", "exact", "iterative"] = "auto",
    long_range_ld: bool | None = None,
    epsilon: float | None = None,
    t: float = 1.0,
    landmarks: int | None = None,
    fit_samples: File | None = None,
    fit_label: Names | None = None,
    fit_variants: File | None = None,
    fit_exclude_regions: File | None = None,
    min_call_rate: float | None = None,
    min_maf: float | None = None,
    max_missing: float | None = None,
    prune: bool | None = None,
    prune_r2: float | None = None,
    prune_kb: float | None = None,
    kinship: bool | None = None,
    king_cutoff: float | None = None,
    related_pairs: File | None = None,
    method: Literal["auto", "slap", "lap", "pca", "random", "in", "delta", "fst"] = "auto",
    candidates: File | None = None,
    include: File | None = None,
    avoid_ambiguous: bool = False,
    substitutes: bool = False,
    lambda1: float = 1.0,
    lambda2: float = 1e-06,
    weights: Literal["uniform", "variance"] = "uniform",
    group_size: int | None = None,
    splits: int = 10,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    no_report: bool = False,
    loadings: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    spark: str | None = None,
    engine: Literal["auto", "threads", "spark"] = "auto",
) -> Result:
    """A panel of ancestry-informative markers, chosen without labels.

    Examples
    --------
    >>> markers = hail_strat.aims("cohort", size=20).aims["SNP"]
    """

def demo(
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    threads: int | None = None,
    no_report: bool = False,
    overwrite: bool = False,
) -> Result:
    """Simulate the moderate design of Price et al. (2006) at ``out.data``, and correct it at ``out``.

    Examples
    --------
    >>> result = hail_strat.demo("demo")
    """

def eigenstrat(
    data: Any,
    phenotype: File | None = None,
    covariates: File | None = None,
    *,
    preset: Literal["default", "paper"] | None = None,
    seed: int = 0,
    keep: File | None = None,
    remove: File | None = None,
    keep_label: Names | None = None,
    extract: File | None = None,
    exclude: File | None = None,
    chr: Names | None = None,
    chr_set: int | None = None,
    call_field: str | None = None,
    dosage_field: str | None = None,
    pheno: File | None = None,
    pheno_name: Names | None = None,
    zero_one: bool = False,
    quantile_normalize: bool = False,
    covar: File | None = None,
    covar_name: Names | None = None,
    cat_covar: Names | None = None,
    condition: Names | None = None,
    labels: File | None = None,
    label_name: str | None = None,
    test: Literal["linear", "logistic"] | None = None,
    mixed: bool | None = None,
    calibrate: bool | None = None,
    keep_related: bool = False,
    k: int | Literal["auto"] | None = None,
    axes: Literal["pca", "laplacian"] = "pca",
    solver: Literal["auto", "exact", "iterative"] = "auto",
    long_range_ld: bool | None = None,
    outlier_rounds: int = 5,
    outlier_sd: float = 6.0,
    small_populations: bool | None = None,
    model: File | None = None,
    eigenvec: File | None = None,
    min_overlap: float = 0.1,
    shrinkage: bool | None = None,
    epsilon: float | None = None,
    t: float = 1.0,
    landmarks: int | None = None,
    fit_samples: File | None = None,
    fit_label: Names | None = None,
    fit_variants: File | None = None,
    fit_exclude_regions: File | None = None,
    min_call_rate: float | None = None,
    min_maf: float | None = None,
    max_missing: float | None = None,
    prune: bool | None = None,
    prune_r2: float | None = None,
    prune_kb: float | None = None,
    kinship: bool | None = None,
    king_cutoff: float | None = None,
    related_pairs: File | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    no_report: bool = False,
    loadings: bool = False,
    grm: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    spark: str | None = None,
    engine: Literal["auto", "threads", "spark"] = "auto",
) -> Result:
    """`pca`, then a test of every variant with the axes regressed out (Price et al. 2006).

    Examples
    --------
    >>> result = hail_strat.eigenstrat("cohort", "pheno.tsv", "covar.tsv", pheno_name="HEIGHT", k=4)
    >>> best = result.assoc.nsmallest(5, "P")
    """

def gram(
    data: Any,
    *,
    preset: Literal["default", "paper"] | None = None,
    seed: int = 0,
    keep: File | None = None,
    remove: File | None = None,
    extract: File | None = None,
    exclude: File | None = None,
    chr: Names | None = None,
    chr_set: int | None = None,
    call_field: str | None = None,
    fit_samples: File | None = None,
    fit_variants: File | None = None,
    fit_exclude_regions: File | None = None,
    min_call_rate: float | None = None,
    min_maf: float | None = None,
    max_missing: float | None = None,
    prune: bool | None = None,
    prune_r2: float | None = None,
    prune_kb: float | None = None,
    kinship: bool | None = None,
    king_cutoff: float | None = None,
    related_pairs: File | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    spark: str | None = None,
    engine: Literal["auto", "threads", "spark"] = "auto",
) -> Any:
    """The normalised Gram matrix X'X / 2M, in input order: a BlockMatrix for a MatrixTable, else an array.

    Examples
    --------
    >>> matrix = hail_strat.gram("cohort", min_maf=0.05)
    """

def laplacian(
    data: Any,
    *,
    preset: Literal["default", "paper"] | None = None,
    seed: int = 0,
    keep: File | None = None,
    remove: File | None = None,
    keep_label: Names | None = None,
    extract: File | None = None,
    exclude: File | None = None,
    chr: Names | None = None,
    chr_set: int | None = None,
    call_field: str | None = None,
    pheno: File | None = None,
    pheno_name: Names | None = None,
    zero_one: bool = False,
    quantile_normalize: bool = False,
    covar: File | None = None,
    covar_name: Names | None = None,
    cat_covar: Names | None = None,
    labels: File | None = None,
    label_name: str | None = None,
    keep_related: bool = False,
    k: int | Literal["auto"] | None = None,
    solver: Literal["auto", "exact", "iterative"] = "auto",
    long_range_ld: bool | None = None,
    epsilon: float | None = None,
    t: float = 1.0,
    landmarks: int | None = None,
    fit_samples: File | None = None,
    fit_label: Names | None = None,
    fit_variants: File | None = None,
    fit_exclude_regions: File | None = None,
    min_call_rate: float | None = None,
    min_maf: float | None = None,
    max_missing: float | None = None,
    prune: bool | None = None,
    prune_r2: float | None = None,
    prune_kb: float | None = None,
    kinship: bool | None = None,
    king_cutoff: float | None = None,
    related_pairs: File | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    no_report: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    spark: str | None = None,
    engine: Literal["auto", "threads", "spark"] = "auto",
) -> Result:
    """Laplacian eigenfunctions of the graph of similar samples (Zhang 2010).

    Examples
    --------
    >>> scores = hail_strat.laplacian("cohort", k=2).samples[["IID", "LAP1", "LAP2"]]
    """

def pca(
    data: Any,
    *,
    preset: Literal["default", "paper"] | None = None,
    seed: int = 0,
    keep: File | None = None,
    remove: File | None = None,
    keep_label: Names | None = None,
    extract: File | None = None,
    exclude: File | None = None,
    chr: Names | None = None,
    chr_set: int | None = None,
    call_field: str | None = None,
    pheno: File | None = None,
    pheno_name: Names | None = None,
    zero_one: bool = False,
    quantile_normalize: bool = False,
    covar: File | None = None,
    covar_name: Names | None = None,
    cat_covar: Names | None = None,
    labels: File | None = None,
    label_name: str | None = None,
    keep_related: bool = False,
    k: int | Literal["auto"] | None = None,
    solver: Literal["auto", "exact", "iterative"] = "auto",
    long_range_ld: bool | None = None,
    outlier_rounds: int = 5,
    outlier_sd: float = 6.0,
    small_populations: bool | None = None,
    shrinkage: bool | None = None,
    fit_samples: File | None = None,
    fit_label: Names | None = None,
    fit_variants: File | None = None,
    fit_exclude_regions: File | None = None,
    min_call_rate: float | None = None,
    min_maf: float | None = None,
    max_missing: float | None = None,
    prune: bool | None = None,
    prune_r2: float | None = None,
    prune_kb: float | None = None,
    kinship: bool | None = None,
    king_cutoff: float | None = None,
    related_pairs: File | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    no_report: bool = False,
    loadings: bool = False,
    grm: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    spark: str | None = None,
    engine: Literal["auto", "threads", "spark"] = "auto",
) -> Result:
    """Principal axes of ancestry, with outliers, Tracy-Widom statistics and a model for `project`.

    Examples
    --------
    >>> result = hail_strat.pca("cohort", k=4, labels="labels.tsv")
    >>> scores = result.samples[["IID", "PC1", "PC2"]]
    """

def project(
    data: Any,
    model: File | None = None,
    *,
    seed: int = 0,
    keep: File | None = None,
    remove: File | None = None,
    keep_label: Names | None = None,
    extract: File | None = None,
    exclude: File | None = None,
    chr: Names | None = None,
    chr_set: int | None = None,
    call_field: str | None = None,
    pheno: File | None = None,
    pheno_name: Names | None = None,
    zero_one: bool = False,
    quantile_normalize: bool = False,
    covar: File | None = None,
    covar_name: Names | None = None,
    cat_covar: Names | None = None,
    labels: File | None = None,
    label_name: str | None = None,
    k: int | Literal["auto"] | None = None,
    min_overlap: float = 0.1,
    shrinkage: bool | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    no_report: bool = False,
    threads: int | None = None,
    memory: int | None = None,
    spark: str | None = None,
    engine: Literal["auto", "threads", "spark"] = "auto",
) -> Result:
    """Place samples on saved axes or a saved panel, by least squares corrected for shrinkage.

    Examples
    --------
    >>> reference = hail_strat.pca("cohort", labels="labels.tsv")
    >>> groups = hail_strat.project("new", model=reference).samples[["IID", "GROUP"]]
    """

def simulate(
    design: str = "moderate",
    *,
    out: str | os.PathLike[str],
    overwrite: bool = False,
    samples: int = 1000,
    variants: int = 100000,
    differentiated: int = 0,
    causal: int = 0,
    relative_risk: float = 1.5,
    risk_ratio: float = 2.0,
    fst: float = 0.01,
    min_maf: float = 0.1,
    populations: int = 3,
    missing_rate: float = 0.0,
    ld_block: int = 1,
    inversion: int = 0,
    families: int = 0,
    family_size: int = 10,
    outliers: int = 0,
    graded_outliers: bool = False,
    calls: Literal["diploid", "inbred", "pseudo-haploid"] = "diploid",
    spacing: int = 10000,
    seed: int = 0,
) -> Simulation:
    """Simulate a study, and write it as a PLINK fileset with its truth.

    Examples
    --------
    >>> study = hail_strat.simulate("admixed", out="admixed", samples=200, variants=2000)
    """

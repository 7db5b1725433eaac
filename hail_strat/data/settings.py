"""Every option of the analysis commands, by the step that takes it. Each is both a flag and a keyword."""

import os
from functools import partial
from typing import Literal

from hail_strat.data.limits import MAX_EXACT_SAMPLES, MAX_K
from hail_strat.support import machine
from hail_strat.support.option_rules import File, Names, option
from plink_adapter.frozen import frozen

FITTING = ("pca", "eigenstrat", "laplacian", "aims")
SCREENING = (*FITTING, "gram")
COMMANDS = (*SCREENING, "project")
_WITH_PCA = ("pca", "eigenstrat")
_WITH_GRAPH = ("eigenstrat", "laplacian", "aims")
_TESTING = ("eigenstrat",)

_input = partial(option, None, group="input", kind="file", commands=COMMANDS)
_quality = partial(option, group="quality control", commands=COMMANDS)
_limit = partial(_quality, None, kind=float, range=(0, 1))
_columns = partial(option, group="phenotypes, covariates and labels", commands=(*FITTING, "project"))
_test = partial(option, group="the test", commands=_TESTING)
_axes = partial(option, group="axes", commands=FITTING)
_graph = partial(option, group="axes", commands=_WITH_GRAPH)
_fit = partial(option, group="what the axes are fitted on", commands=SCREENING)
_step = partial(_fit, True, negatable=True, paper=False)
_panel = partial(option, group="panel", commands=("aims",))
_run = partial(option, group="the run", commands=COMMANDS)


@frozen
class FilterSettings:
    keep: File | None = _input("use only these samples")
    remove: File | None = _input("leave these samples out")
    keep_label: Names | None = _input(
        "use only the samples with these labels",
        kind="words",
        commands=(*FITTING, "project"),
        metavar="LABEL",
    )
    keep_males: bool = _quality(False, "use only the males")
    keep_females: bool = _quality(False, "use only the females")
    extract: File | None = _input("use only these variants")
    exclude: File | None = _input("leave these variants out")
    chr: Names | None = _input("use only these chromosomes, such as 1-22,X", kind="words")
    chr_set: int | None = _input("the species' number of autosomes", kind=int, range=(-10_000, 10_000))


@frozen
class QualitySettings:
    """PLINK 2's filters, which restrict the whole run. They apply in this order."""

    min_info: float | None = _limit("leave out variants with a lower imputation r2")
    mind: float | None = _limit("leave out samples that miss more than this share of their calls")
    geno: float | None = _limit("leave out variants that miss more than this share of their calls")
    hwe: float | None = _limit("leave out variants with a lower P in the exact test of Hardy-Weinberg")
    maf: float | None = _limit("leave out variants with a lower minor allele frequency", range=(0, 0.5))
    mac: float | None = _limit("leave out variants with fewer minor alleles", range=(0, 10**9))
    nonfounders: bool = _quality(
        False, "count samples with named parents too, in --hwe, --maf, --mac and --grm"
    )


@frozen
class EntrySettings:
    call_field: str | None = _input(
        "a MatrixTable's or VCF's field of calls (default: GT); given alone, no dosages are read", kind=str
    )
    dosage_field: str | None = _input(
        "a MatrixTable's or VCF's field of dosages (default for a VCF: DS, GP or HDS)", kind=str
    )


@frozen
class ColumnSettings:
    pheno: File | None = _columns(None, "phenotype table (default: the .fam or .psam column)", kind="file")
    pheno_name: Names | None = _columns(
        None, "the phenotype columns to use (default: all); with --mt, column fields", kind="words"
    )
    zero_one: bool = _columns(False, "read a phenotype with more than 0/1 or 1/2 as a quantity", flag="--1")
    quantile_normalize: bool = _columns(
        False, "replace quantitative phenotypes by normal scores of their ranks"
    )
    covar: File | None = _columns(None, "covariate table; a column of words is categorical", kind="file")
    covar_name: Names | None = _columns(
        None, "the covariate columns to use (default: all); with --mt, column fields", kind="words"
    )
    cat_covar: Names | None = _columns(None, "covariate columns whose numbers are categories", kind="words")
    condition: Names | None = _columns(
        None, "variants whose dosages are covariates, by ID", kind="words", commands=_TESTING, metavar="ID"
    )
    labels: File | None = _columns(None, "table of groups: populations or batches", kind="file")
    sex: File | None = _columns(
        None,
        "table of sexes, for X and Y (default: the genotypes' own); with --mt, a column field",
        kind="file",
        commands=COMMANDS,
    )
    label_name: str | None = _columns(None, "the column of labels to use (default: the first)", kind=str)


@frozen
class AssociationSettings:
    test: str | None = _test(
        None,
        "linear is the paper's least squares, for any phenotype (default: logistic for case/control)",
        choices=("linear", "logistic"),
        paper="linear",
    )
    mixed: bool | None = _test(
        None,
        "use the mixed model (default: where relatives or structure call for it; off with --preset paper)",
        kind=bool,
        negatable=True,
        paper=False,
    )
    calibrate: bool = _test(
        True,
        "allow for heavy tails, unequal variances, merged arrays, large effects and rare variants",
        negatable=True,
        paper=False,
    )
    keep_related: bool = _test(
        False, "test all relatives and duplicates, whichever the test", commands=FITTING
    )


@frozen
class ClumpSettings:
    clump_p1: float | None = _test(
        None,
        "the P that makes a hit for P.leads (default: Bonferroni's, or 5e-8 if that is larger)",
        kind=float,
        range=(1e-300, 1),
    )
    clump_r2: float = _test(0.1, "a hit with this r2 with a better one is not a lead", range=(0, 1))
    clump_kb: float = _test(1000.0, "how far a lead reaches, in kb", range=(0.001, 1e6))


@frozen
class AxisSettings:
    k: int | Literal["auto"] | None = _axes(
        None,
        "number of axes (default: 10, or auto for laplacian and aims); auto keeps the significant ones, and "
        "0 tests without any",
        kind=int,
        range=(0, MAX_K),
        choices=("auto",),
        commands=(*FITTING, "project"),
    )
    axes: str = _axes("pca", "the kind of axes", choices=("pca", "laplacian"), commands=_TESTING)
    solver: str = _axes("auto", "exact forms the Gram matrix", choices=("auto", "exact", "iterative"))
    long_range_ld: bool = _step("drop regions where loadings pile up", commands=FITTING)
    outlier_rounds: int = _axes(5, "most rounds of outlier removal", range=(0, 100), commands=_WITH_PCA)
    outlier_sd: float = _axes(
        6.0, "standard deviations that make an outlier", range=(1, 1e6), commands=_WITH_PCA
    )
    small_populations: bool = _step("keep five or more outliers that cluster together", commands=_WITH_PCA)

    @property
    def fixed_k(self) -> int | None:
        """None where the number of axes is left to us."""
        return None if self.k is None or self.k == "auto" else self.k


@frozen
class ProjectionSettings:
    model: File | None = _axes(
        None, "saved axes or panel to place the samples on", kind="file", commands=("eigenstrat", "project")
    )
    eigenvec: File | None = _axes(
        None,
        "existing scores to adjust for, from PLINK, GCTA, smartpca or pca",
        kind="file",
        commands=_TESTING,
    )
    min_overlap: float = _axes(
        0.1,
        "share of the model's variants that must be found",
        range=(0, 1),
        commands=("eigenstrat", "project"),
    )
    shrinkage: bool | None = _axes(
        None,
        "correct projected scores for shrinkage (default: where the fit has not seen the sample)",
        kind=bool,
        commands=(*_WITH_PCA, "project"),
        negatable=True,
    )


@frozen
class GraphSettings:
    epsilon: float | None = _graph(
        None, "the graph's neighbourhood (default: from the data)", kind=float, range=(1e-6, 100)
    )
    t: float = _graph(1.0, "the width of the graph's heat kernel", range=(0.05, 1e6))
    landmarks: int | None = _graph(
        None,
        "samples in the graph, which is extended to the others (default: all, or 2,000 of over 5,000)",
        kind=int,
        range=(10, MAX_EXACT_SAMPLES),
    )


@frozen
class ScreeningSettings:
    fit_samples: File | None = _fit(None, "fit on these samples, and project the others", kind="file")
    fit_label: Names | None = _fit(
        None,
        "fit on the samples with these labels, and project the others",
        kind="words",
        commands=FITTING,
        metavar="LABEL",
    )
    fit_variants: File | None = _fit(None, "fit on these variants", kind="file")
    fit_exclude_regions: File | None = _fit(None, "keep these regions out of the fit", kind="file")
    min_call_rate: float = _fit(
        0.9, "project samples under this share of the typical call rate", range=(0, 1), paper=0.0
    )
    min_maf: float = _fit(0.01, "least minor allele frequency", range=(0, 0.5), paper=0.0)
    max_missing: float = _fit(0.1, "largest share of calls that a variant may miss", range=(0, 1), paper=1.0)
    prune: bool = _step("prune for LD")
    prune_r2: float = _fit(0.2, "most r2 between variants that stay", range=(0, 1), turns_on="prune")
    prune_kb: float = _fit(500.0, "the window of pruning, in kb", range=(0.001, 1e6), turns_on="prune")
    kinship: bool = _step("search for relatives, and project them")
    king_cutoff: float = _fit(0.0884, "kinship that makes relatives", range=(0.02, 0.5), turns_on="kinship")
    related_pairs: File | None = _fit(None, "your own pairs of relatives, instead of the search", kind="file")


@frozen
class PanelSettings:
    size: int | None = _panel(None, "number of variants in the panel", kind=int, range=(1, 10_000))
    method: str = _panel(
        "auto",
        "how to choose them; in, delta and fst need --labels",
        choices=("auto", "slap", "lap", "pca", "random", "in", "delta", "fst"),
    )
    candidates: File | None = _panel(None, "variants that can be assayed", kind="file")
    include: File | None = _panel(None, "variants that must be in the panel", kind="file")
    avoid_ambiguous: bool = _panel(False, "choose no A/T or C/G variant, whose strand cannot be told")
    substitutes: bool = _panel(
        False, "list for each marker another that could replace it, should its assay fail"
    )
    lambda1: float = _panel(1.0, "SLAP's penalty on the sum of the coefficients' sizes", range=(0.01, 1e6))
    lambda2: float = _panel(1e-6, "SLAP's penalty on the sum of their squares", range=(0, 1e3))
    weights: str = _panel("uniform", "of the axes, for slap and lap", choices=("uniform", "variance"))
    group_size: int | None = _panel(
        None,
        "scan groups of this many variants, as the paper does with 10,000 (default: solve all at once)",
        kind=int,
        range=(100, 10**9),
    )
    splits: int = _panel(10, "with --labels, half splits to measure accuracy on", range=(0, 100))


@frozen
class OutputSettings:
    out: str | os.PathLike[str] | None = _run(None, "prefix of the files to write: a path or URL", kind=str)
    overwrite: bool = _run(False, "replace files that are not this command's own earlier output")
    no_report: bool = _run(False, "write no P.html", commands=(*FITTING, "project"))
    loadings: bool = _run(
        False, "also write the model's variants and loadings as text", commands=(*_WITH_PCA, "aims")
    )
    ssf: bool = _test(False, "also write P.ssf.tsv.gz, for the GWAS Catalog, LDSC and LocusZoom")
    genome_build: str | None = _test(
        None,
        "such as GRCh38: for --ssf, and the pseudoautosomal regions of a VCF without contig lengths",
        kind=str,
        metavar="NAME",
    )
    pfilter: float | None = _test(
        None, "write only the rows of P.assoc with a P of at most this", kind=float, range=(1e-320, 1)
    )
    gzip: bool = _test(False, "compress P.assoc, as P.assoc.gz")
    grm: bool = _run(False, "also write the Gram matrix as GCTA's binary GRM", commands=_WITH_PCA)

    @property
    def prefix(self) -> str:
        assert self.out is not None
        return os.fspath(self.out)


@frozen
class ResourceSettings:
    """None of these changes a result."""

    threads: int | None = _run(None, "cores to use (default: all)", kind=int, range=(1, 1024))
    memory: int | None = _run(
        None,
        "most memory to use, in MB, beside the mapped .bed (default: the machine's)",
        kind=int,
        range=(1, 10**9),
        metavar="MB",
    )
    spark: str | None = _run(None, "run on this Spark master, such as yarn or spark://HOST:7077", kind=str)
    engine: str = _run(
        "auto", "auto takes Spark when Hail is on a cluster", choices=("auto", "threads", "spark")
    )

    @property
    def n_threads(self) -> int:
        return self.threads or machine.n_cores()

    @property
    def asks_for_spark(self) -> bool:
        return self.spark is not None or self.engine == "spark"


@frozen
class GeneralSettings:
    preset: str = _fit(
        "default", "paper turns off our filters, and so gives smartpca's result", choices=("default", "paper")
    )
    seed: int = _run(0, "for the solver's start and every random choice", range=(0, 2**63 - 1))


@frozen
class Settings:
    """All the settings of one run. `keywords.settings_of` makes them from flags or keywords."""

    command: str
    general: GeneralSettings
    filters: FilterSettings
    quality: QualitySettings
    entries: EntrySettings
    columns: ColumnSettings
    association: AssociationSettings
    clumping: ClumpSettings
    axes: AxisSettings
    projection: ProjectionSettings
    graph: GraphSettings
    screening: ScreeningSettings
    panel: PanelSettings
    output: OutputSettings
    resources: ResourceSettings

    @property
    def builds_graph(self) -> bool:
        return (
            self.command == "laplacian"
            or self.axes.axes == "laplacian"
            or self.panel.method in ("slap", "lap")
        )

    @property
    def fits_some_samples(self) -> bool:
        return self.screening.fit_samples is not None or self.screening.fit_label is not None

    @property
    def fits_axes(self) -> bool:
        return self.projection.model is None and self.projection.eigenvec is None and self.axes.k != 0

    @property
    def screens(self) -> bool:
        """Whether samples and variants are screened: for a fit, or for a test on axes that exist."""
        screening = self.screening
        asks = screening.kinship or screening.min_call_rate > 0 or screening.related_pairs is not None
        is_for_test = self.command == "eigenstrat" and (asks or self.association.mixed is not False)
        return self.fits_axes or is_for_test

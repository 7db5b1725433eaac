"""The largest jobs that we take."""

from plink_adapter.errors import InputError

MAX_SAMPLES = 2_000_000
MAX_VARIANTS = 200_000_000
MAX_K = 100
MAX_PHENOTYPES = 5_000
MAX_COVARIATES = 1_000
#: ``--solver exact`` and ``gram`` in memory hold N x N.
MAX_EXACT_SAMPLES = 30_000
#: Of a phenotype or covariate, and its inverse: BETA and the kernels' operands are float32.
MAX_SPREAD = 1e20

#: These keep memory from growing with phenotypes x variants x threads.
PHENOTYPES_PER_PASS, FILES_AT_ONCE = 128, 4

MB = 1 << 20


def check_stored_variants(count: int) -> None:
    if count > MAX_VARIANTS:
        raise InputError(
            f"There are {count:,} variants, and the limit is {MAX_VARIANTS:,}. Run on fewer filesets at a "
            "time, or cut the fileset down with plink2."
        )


def check_sizes(n_samples: int, n_phenotypes: int, n_covariates: int) -> None:
    for count, limit, noun, remedy in (
        (n_samples, MAX_SAMPLES, "samples", "--keep"),
        (n_phenotypes, MAX_PHENOTYPES, "phenotypes", "--pheno-name"),
        (n_covariates, MAX_COVARIATES, "covariate columns", "--covar-name"),
    ):
        if count > limit:
            raise InputError(
                f"There are {count:,} {noun}, and the limit is {limit:,}. Choose fewer with {remedy}."
            )

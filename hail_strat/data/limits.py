"""The largest jobs that we take, and the memory that a job needs."""

from dataclasses import dataclass

from hail_strat.support import machine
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
BYTES_PER_STORED_VARIANT = 200


@dataclass(frozen=True)
class Job:
    """The sizes that memory depends on.

    The factors below are measured peaks of anonymous resident memory, rounded up.
    """

    n_samples: int
    n_variants: int
    k: int
    n_phenotypes: int
    #: The phenotypes, or 0 for a command that tests none.
    n_tested: int
    n_covariates: int
    n_threads: int
    #: Before the filters.
    n_stored_samples: int
    n_stored_variants: int
    #: Of the IDs and alleles.
    text_bytes: int
    #: The largest share of calls that a variant misses.
    missing_rate: float
    #: Whether blocks are decoded or fetched, and not mapped.
    is_streamed: bool
    has_dosages: bool
    finds_relatives: bool
    #: Columns that the solver multiplies at once; 0 where the axes exist already.
    solver_width: int
    forms_gram: bool
    writes_gram: bool
    builds_graph: bool
    panel_size: int

    def check_limits(self) -> None:
        for count, limit, noun, remedy in (
            (self.n_samples, MAX_SAMPLES, "samples", "--keep"),
            (self.n_variants, MAX_VARIANTS, "variants", "a filter"),
            (self.n_phenotypes, MAX_PHENOTYPES, "phenotypes", "--pheno-name"),
            (self.n_covariates, MAX_COVARIATES, "covariate columns", "--covar-name"),
        ):
            if count > limit:
                raise InputError(
                    f"There are {count:,} {noun}, and the limit is {limit:,}. Choose fewer with {remedy}."
                )

    def needed_bytes(self) -> int:
        """An upper estimate of the peak, without what the run takes only if there is room."""
        n, m = self.n_samples, self.n_variants
        held = (
            80 * MB
            + 3 * self.text_bytes
            + BYTES_PER_STORED_VARIANT * self.n_stored_variants
            + m * (150 + 6 * self.k)
            + 450 * self.n_stored_samples
            + n * 8 * (2 * self.k + 3 * self.n_covariates + 3 * self.n_phenotypes)
        )
        # The parser's cells are freed, but the allocator may keep some of their memory for a while.
        cells = self.n_stored_samples * (self.n_phenotypes + self.n_covariates)
        passes = max(self._relatives(), self._solving(), self._projecting(), self._testing(), self._panel())
        return held + 15 * cells + max(55 * cells, passes + self._blocks(), self._writing())

    def gram_bytes(self) -> int:
        """The float64 matrix, and the tiles of it that are being summed."""
        return 8 * self.n_samples**2 + self._gram_tile(3000)

    def _gram_tile(self, side: int) -> int:
        return min(self.n_samples, side) ** 2 * 8 * (self.n_threads + 3) + self.n_threads * 24 * MB

    @property
    def _tile_variants(self) -> int:
        return min(self.n_variants, 8192, max(256, 12 * MB // self.n_samples))

    def _blocks(self) -> int:
        """Each worker's copies of packed calls, and its lists of the missing ones."""
        n, stored = self.n_samples, self.n_stored_samples
        # Blocks are sized by the stored samples, or by the kept ones once those are copied.
        read, copied = (
            min(self.n_variants, 8192, max(256, min(max(2048 * width, 8 * MB), 128 * MB) // width))
            for width in (stored, n)
        )
        packed = (copied * n + read * stored * self.is_streamed) // 2
        packed += self._tile_variants * self.n_stored_samples // 2
        return self.n_threads * (6 * MB + packed + int(10 * self._tile_variants * n * self.missing_rate))

    def _relatives(self) -> int:
        sketch = min(max(self.n_variants, 2048), 8192)
        # Candidate pairs are few unless the cohort is one family, where the search gives up at a million.
        pairs = 500 * min(self.n_samples**2 // 20, 200_000)
        return (self.n_samples * sketch * 2 // 3 + pairs) * self.finds_relatives

    def _solving(self) -> int:
        block = 4 * self.n_samples * self.solver_width
        basis = max(min(24 * block, 320 * MB), 6 * block)
        loadings = self.n_variants * (60 + 10 * max(self.k, 10)) * bool(block)
        return basis + block * (14 + 2 * self.n_threads) + loadings + self.gram_bytes() * self.forms_gram

    def _projecting(self) -> int:
        entries = min(self.n_samples * self.k**2, 16 * MB)
        workers = self.n_threads * 16 * min(self._tile_variants, MB // self.k**2 * 2 + 256) * self.k**2
        return entries * (18 + 2 * self.n_threads) + workers + 10 * self.n_variants * self.k

    def _testing(self) -> int:
        n, n_tested = self.n_samples, self.n_tested
        at_once, n_basis = min(n_tested, PHENOTYPES_PER_PASS), self.k + self.n_covariates + 4
        models = 96 * n * (n_basis + 2 * at_once) + 56 * min(n * n_basis * (at_once - 1), 4 * MB)
        worker = self._tile_variants * (200 * at_once + 80 * n_basis)
        worker += 24 * min(n * self.n_variants, max(4 * MB, self.n_stored_samples)) * self.has_dosages
        statistics = self.n_variants * (28 * n_tested + 64 * at_once)
        return (models + self.n_threads * worker + statistics) * bool(n_tested)

    def _panel(self) -> int:
        """The graph on the fewest landmarks, shortlists of candidates, and the libraries that evaluate."""
        if not self.builds_graph:
            return 0
        return 200 * MB + self._solving() + 40 * min(self.n_samples, 3000) * self.panel_size

    def _writing(self) -> int:
        n, n_tested = self.n_samples, self.n_tested
        by_variant = 60 + 6 * self.k + 28 * n_tested + 130 * min(n_tested, self.n_threads, FILES_AT_ONCE)
        gram = (36 * min(n, 2048) * n + self._gram_tile(2048)) * self.writes_gram
        return 40 * MB + self.n_variants * by_variant + 60 * n * (self.k + self.n_covariates) + gram


def check_stored_variants(count: int, memory_mb: int | None) -> None:
    """Refuse, before reading them, variants whose table alone is too large."""
    remedy = "Run on fewer filesets at a time, or cut the fileset down with plink2."
    if count > MAX_VARIANTS:
        raise InputError(f"There are {count:,} variants, and the limit is {MAX_VARIANTS:,}. {remedy}")
    # A smaller table is read first, so that the refusal can give the amount that the whole run needs.
    if (needed := count * BYTES_PER_STORED_VARIANT) > max(allowed := allowed_bytes(memory_mb), 1024 * MB):
        raise InputError(
            f"The table of {count:,} variants needs {needed // MB:,} MB of memory, and a run on all of them "
            f"about {5 * needed // MB:,} MB; there are {allowed // MB:,} MB. {remedy}"
        )


def allowed_bytes(memory_mb: int | None) -> int:
    return machine.memory_bytes() if memory_mb is None else memory_mb * MB


def spare_bytes(needed: int, memory_mb: int | None) -> int:
    """What the job leaves of ``--memory``, or of half the machine. Refuses a job that cannot fit."""
    allowed = allowed_bytes(memory_mb)
    if needed > allowed:
        source = "this machine has" if memory_mb is None else "--memory allows"
        raise InputError(
            f"This run needs about {-(-needed // MB):,} MB of memory, and {source} {allowed // MB:,} MB. "
            "Allow more, or use fewer --threads, phenotypes or variants at a time."
        )
    return max(0, (allowed // 2 if memory_mb is None else allowed) - needed)

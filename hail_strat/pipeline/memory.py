"""The memory that a job needs."""

from hail_strat.data.limits import FILES_AT_ONCE, MB, PHENOTYPES_PER_PASS
from hail_strat.data.pieces import ROW_BYTES
from hail_strat.data.statistics import MAX_HELD_BYTES
from hail_strat.methods.missing_lists import MAX_KEPT_BYTES
from hail_strat.support import machine
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.variant_table import MAX_CHUNK_VARIANTS, MAX_HELD_VARIANTS


@frozen
class Job:
    """The sizes that memory depends on.

    The factors below are measured peaks of anonymous resident memory, rounded up.
    """

    n_samples: int
    n_variants: int
    #: The variants that pass the filter on MAF, and those of a saved model.
    n_common: int
    n_modelled: int
    k: int
    n_phenotypes: int
    #: The phenotypes, or 0 for a command that tests none.
    n_tested: int
    n_binary: int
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
    may_be_mixed: bool
    #: Columns that the solver multiplies at once; 0 where the axes exist already.
    solver_width: int
    #: The samples of a Gram matrix that the fit may form.
    gram_side: int
    writes_gram: bool
    n_landmarks: int
    panel_size: int

    def needed_bytes(self) -> int:
        """An upper estimate of the peak, without what the run takes only if there is room."""
        n = self.n_samples
        held = (
            80 * MB
            + 3 * self.text_bytes
            + 200 * min(self.n_stored_variants, MAX_HELD_VARIANTS)
            + 22 * self.n_stored_variants
            + self.n_common * (150 + 6 * self.k)
            + self.n_modelled * (400 + 20 * self.k)
            + 450 * self.n_stored_samples
            + n * 8 * (2 * self.k + 3 * self.n_covariates + 3 * self.n_phenotypes)
        )
        # The parser's cells are freed, but the allocator may keep some of their memory for a while.
        cells = self.n_stored_samples * (self.n_phenotypes + self.n_covariates)
        passes = max(self._relatives(), self._solving(), self._projecting(), self._testing(), self._panel())
        return held + 15 * cells + max(55 * cells, passes + self._blocks(), self._writing())

    def _gram(self, side: int) -> int:
        """The float64 matrix, and the tiles of it that are being summed."""
        return 8 * side**2 + self._gram_tile(min(side, 3000)) if side else 0

    def _gram_tile(self, side: int) -> int:
        return min(self.n_samples, side) ** 2 * 8 * (self.n_threads + 3) + self.n_threads * 24 * MB

    @property
    def _tile_variants(self) -> int:
        return min(self.n_variants, 8192, max(256, 12 * MB // self.n_samples))

    def _blocks(self) -> int:
        """Each worker's copies of packed calls, and its lists of the missing ones; and the lists kept."""
        n, stored = self.n_samples, self.n_stored_samples
        length = min(self.n_variants, 8192, max(256, min(max(2048 * n, 8 * MB), 128 * MB) // n))
        packed = (length * n + min(length, max(256, 128 * MB // stored)) * stored * self.is_streamed) // 2
        packed += self._tile_variants * self.n_stored_samples // 2
        kept = min(int(self.n_common * (8 + 4 * n * self.missing_rate)), MAX_KEPT_BYTES)
        return kept + self.n_threads * (
            6 * MB + packed + int(max(10 * self._tile_variants, 4 * length) * n * self.missing_rate)
        )

    def _relatives(self) -> int:
        sketch = min(max(self.n_variants, 2048), 8192)
        # Candidate pairs are few unless the cohort is one family, where their list is thinned.
        pairs = 500 * min(self.n_samples**2 // 20, 200_000)
        return (self.n_samples * sketch * 2 // 3 + pairs) * self.finds_relatives

    def _solving(self) -> int:
        block = 4 * self.n_samples * self.solver_width
        basis = max(min(24 * block, 320 * MB), 6 * block)
        loadings = self.n_common * (60 + 10 * max(self.k, 10)) * bool(block)
        return basis + block * (20 + 2 * self.n_threads) + loadings + self._gram(self.gram_side)

    def _projecting(self) -> int:
        entries = min(self.n_samples * self.k**2, 16 * MB)
        workers = (
            self.n_threads * 16 * min(self._tile_variants, MB // max(self.k, 1) ** 2 * 2 + 256) * self.k**2
        )
        return entries * (18 + 2 * self.n_threads) + workers + 10 * (self.n_common + self.n_modelled) * self.k

    def _testing(self) -> int:
        if not self.n_tested:
            return 0
        # The other commands start sooner without the test's modules.
        from hail_strat.methods.association.mixed.kinship import MAX_EXACT_SAMPLES
        from hail_strat.methods.association.scan import scan_bytes

        n = self.n_samples
        at_once, n_basis = min(self.n_tested, PHENOTYPES_PER_PASS), self.k + self.n_covariates + 4
        n_logistic = min(self.n_binary, at_once)
        models = scan_bytes(
            n,
            n_basis,
            n_linear=at_once - n_logistic,
            n_logistic=n_logistic,
            n_threads=self.n_threads,
            max_joined=self.n_threads if self.may_be_mixed else 1,
        )
        if self.may_be_mixed:
            models += self._exact_mixed_model() if n <= MAX_EXACT_SAMPLES else self._mixed_model(at_once)
        worker = self._tile_variants * (200 * at_once + 80 * n_basis)
        worker += 24 * min(n * self.n_variants, max(4 * MB, self.n_stored_samples)) * self.has_dosages
        return models + self.n_threads * worker + self._statistics()

    def _exact_mixed_model(self) -> int:
        """The chromosomes' calls, and a few float32 N x N matrices a thread."""
        return 40 * MB + max(self._gram(self.n_samples), 4 * self.n_samples**2 * (4 + 4 * self.n_threads))

    def _mixed_model(self, n_phenotypes: int) -> int:
        """The solver's vectors, for each chromosome."""
        return self.n_samples * (3000 + 400 * self.n_threads + 100 * n_phenotypes)

    def _statistics(self) -> int:
        return min(ROW_BYTES * self.n_tested * self.n_variants, MAX_HELD_BYTES)

    def _panel(self) -> int:
        """The graph, shortlists of candidates, and the libraries that evaluate."""
        if not (self.n_landmarks or self.panel_size):
            return 0
        graph = max(self._gram(self.n_landmarks), 32 * self.n_landmarks**2)
        decoded = 40 * min(self.n_samples, 3000) * self.panel_size
        # Each thread may hold the kernel of an SVM on half of the samples.
        kernels = self.n_threads * 10 * min(self.n_samples // 2, 2000) ** 2 if self.panel_size else 0
        return 200 * MB + self._solving() + graph + decoded + kernels

    def _writing(self) -> int:
        n, n_tested = self.n_samples, self.n_tested
        chunks = min(self.n_variants, MAX_CHUNK_VARIANTS) * 400 * min(n_tested, self.n_threads, FILES_AT_ONCE)
        by_variant = self.n_common * (60 + 6 * self.k) + chunks + self._statistics()
        gram = (36 * min(n, 2048) * n + self._gram_tile(2048)) * self.writes_gram
        return 40 * MB + by_variant + 60 * n * (self.k + self.n_covariates) + gram


def allowed_bytes(memory_mb: int | None) -> int:
    return machine.memory_bytes() if memory_mb is None else memory_mb * MB


def spare_bytes(needed: int, memory_mb: int | None) -> int:
    """What the job leaves of ``--memory``, or of half the machine. Refuses a job that cannot fit."""
    allowed = allowed_bytes(memory_mb)
    if needed > allowed:
        source = "this machine has" if memory_mb is None else "--memory allows"
        raise InputError(
            f"This run needs about {-(-needed // MB):,} MB of memory, and {source} {allowed // MB:,} MB. "
            "Allow more, or use fewer --threads, --landmarks, phenotypes or variants at a time."
        )
    return max(0, (allowed // 2 if memory_mb is None else allowed) - needed)

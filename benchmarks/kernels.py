"""Each hot kernel's rate on one core, as a share of the limit that it is bound by.

    python -m benchmarks.kernels

The limits are measured too: the same instructions in a loop that never leaves the L1 cache, BLAS on
square matrices, and a plain read of an array that no cache holds.
"""

import time
from collections.abc import Callable, Iterator

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from hail_strat.genotypes.blocks import ArrayReader
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.kernels import pairs
from hail_strat.kernels.calls import Calls, SampleMask, aligned
from hail_strat.kernels.loops.dot_microkernel import ROWS, STEPS_PER_RUN, multiply
from hail_strat.kernels.loops.lookup_microkernel import N_COLUMNS, N_VECTORS, add_lookups
from hail_strat.kernels.loops.lookups import N_STEPS, N_TRIPLES
from hail_strat.kernels.loops.processor import instruction_sets
from hail_strat.kernels.loops.simd import load_words, popcount, total, words
from hail_strat.kernels.products import CenteredCalls, Columns, accumulator
from hail_strat.methods.standardized import Standardized
from plink_adapter.bed import pack

N_SAMPLES, N_VARIANTS, MISSING = 20_480, 40_960, 0.005
REPEATS = 100_000


def rate(work: float, function: Callable[[], object]) -> float:
    """Units of work a nanosecond, in the best of five runs."""
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return work / min(seconds) / 1e9


@numba.njit
def _multiply_in_cache(dosages, limbs, sums):
    for _ in range(REPEATS):
        multiply(dosages, (0, 0), limbs, (0, 0), (dosages.shape[1], 4), 2, sums)


@numba.njit
def _look_up_in_cache(indices, tables, sums):
    for _ in range(REPEATS):
        add_lookups(indices, (0, 0), tables, (0, 0), sums, (0, 0), N_STEPS)


@numba.njit
def _count_in_cache(bits):
    even = odd = words(0)
    for repeat in range(REPEATS):
        for first in range(0, 512, 16):
            even += popcount(load_words(bits, first) ^ repeat)
            odd += popcount(load_words(bits, first + 8) ^ repeat)
    return total(even + odd)


def product_limit() -> float:
    """Of the microkernel that this processor uses."""
    if instruction_sets().quick_lookups:
        operands = [aligned((N_VECTORS * N_TRIPLES, 64), np.uint8) for _ in range(3)]
        return rate(
            REPEATS * 3 * N_TRIPLES * 32 * N_VECTORS * N_COLUMNS, lambda: _look_up_in_cache(*operands)
        )
    operands = [aligned((8, 576), np.uint8), aligned((128, 128), np.int8), aligned((8, 16), np.int32)]
    return rate(REPEATS * 2 * STEPS_PER_RUN * ROWS * 64, lambda: _multiply_in_cache(*operands))


def limits(packed: np.ndarray) -> dict[str, float]:
    bits, square = aligned((512,), np.uint64), np.ones((2048, 2048), np.float32)
    return {
        "16-bit products": product_limit(),
        "float32 products": rate(2048**3, lambda: square @ square),
        "bits counted": rate(REPEATS * 512 * 64, lambda: _count_in_cache(bits)),
        "bytes read": rate(packed.nbytes, lambda: np.bitwise_or.reduce(packed.view(np.uint64).ravel())),
    }


def kernel_rates(packed: np.ndarray) -> Iterator[tuple[str, str, float]]:
    """The kernel, the limit that binds it, and its rate in that limit's unit."""
    random, mask = np.random.default_rng(1), SampleMask.everyone(N_SAMPLES)
    calls, n_calls = Calls(packed, np.arange(N_VARIANTS), N_SAMPLES), N_SAMPLES * N_VARIANTS
    n_missing, tiles = calls.count(mask)[:, 0], list(calls.tiles())

    def centered(tile: slice) -> CenteredCalls:
        part = calls[tile]
        return CenteredCalls(part, mask, np.ones(len(part)), part.find_missing(mask, n_missing[tile]))

    yield "counts by variant", "bytes read", rate(packed.nbytes, lambda: calls.count(mask))
    yield "counts by sample", "bytes read", rate(packed.nbytes, lambda: calls.count_by_sample(mask))
    yield "lists of missing calls", "bytes read", rate(packed.nbytes, lambda: [centered(t) for t in tiles])

    tile, out = centered(tiles[0]), accumulator(N_SAMPLES, 16)
    work = 16 * N_SAMPLES * len(tile.calls)
    thin, tall = (Columns.of(random.normal(size=(n, 16))) for n in (N_SAMPLES, len(tile.calls)))
    yield "X V", "16-bit products", rate(work, lambda: tile.times(thin))
    yield "X' W", "16-bit products", rate(work, lambda: tile.add_transposed_times(tall, out))
    genotypes = Genotypes.of([ArrayReader(packed, N_SAMPLES)], ThreadEngine(1))
    matrix, vectors = Standardized.of(genotypes), random.normal(size=(N_SAMPLES, 16))
    yield "a whole Lanczos pass", "16-bit products", rate(32 * n_calls, lambda: matrix.gram_times(vectors))
    few = Standardized.of(genotypes.select(samples=np.arange(2000), variants=np.arange(8192)).in_memory())
    yield "Gram matrix", "float32 products", rate(2000**2 / 2 * 8192, few.gram)

    planes, later = pairs.bit_planes(calls[:2048], mask), np.arange(2048)
    window = np.maximum(later - 50, 0), later, np.ones(2048)
    n_bits = 7 * N_SAMPLES * int((window[1] - window[0]).sum())
    yield "LD pruning", "bits counted", rate(n_bits, lambda: pairs.prune(planes, *window, 1.0))
    by_sample = pairs.bit_planes(calls[:8192].transposed(), SampleMask.everyone(8192))
    screen = pairs.KinshipScreen.of(by_sample, 0.0884, 2.2)
    bands = range(2048), range(2048, 4096)
    n_bits = 2 * pairs.MIN_SCREENED * 2048**2
    yield "kinship screen", "bits counted", rate(n_bits, lambda: screen.candidates(*bands))


def main() -> None:
    random = np.random.default_rng(0)
    dosages = random.binomial(2, 0.4, (8192, N_SAMPLES)).astype(np.int8)
    dosages[random.random(dosages.shape, np.float32) < MISSING] = -1
    packed = np.tile(pack(dosages), (N_VARIANTS // 8192, 1))
    with threadpool_limits(1):
        limit = limits(packed)
        print("| Kernel | Bound by | Per ns | Limit | Share |\n|---|---|---|---|---|")
        for kernel, unit, reached in kernel_rates(packed):
            print(f"| {kernel} | {unit} | {reached:.0f} | {limit[unit]:.0f} | {reached / limit[unit]:.0%} |")


if __name__ == "__main__":
    main()

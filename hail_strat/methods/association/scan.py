"""Tests every variant against many phenotypes, in one pass."""

import bisect
from collections.abc import Sequence

import numpy as np

from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.source import VARIANTS_PER_BLOCK, Genotypes
from hail_strat.kernels.calls import Tile
from hail_strat.methods.association.design import Design, design_bytes, design_bytes_of, share_a_design
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.statistics import Field
from hail_strat.methods.association.tiles import variant_statistics
from plink_adapter.frozen import frozen

#: Designs are prepared once if they fit in this. If not, each block prepares one after the other.
DESIGN_BYTES = 256 << 20
#: Blocks are then this many times as long, to spread that cost.
LONGER_BLOCKS = 4
#: So many models may share a design however large it is, since each design repeats the basis.
MIN_SHARING = 8
#: Preparing a design takes this many times its own size.
PREPARATION_FACTOR = 3
#: A null model with a random effect is four vectors of floats and two of flags.
MODEL_BYTES_PER_SAMPLE = 34
RESULT_BYTES = 4 * len(Field)


def block_test(genotypes: Genotypes, models: Sequence[NullModel]) -> tuple["BlockTest", list[slice]]:
    """A task that gives a block's float32 (n_variants, n_models, ``Field``), and the blocks to run it on."""
    spans = genotypes.dosage_spans if genotypes.has_dosages else genotypes.spans
    length = spans[0].stop
    groups = _sharing_groups(models)
    members = [[models[index] for index in group] for group in groups]
    designs: Sequence[Design | list[NullModel]] = members
    if fit_in_memory([models]):
        designs = [Design.of(group, for_dosages=genotypes.has_dosages) for group in members]
    else:
        # No longer than leaves a block for each of two cores.
        spans = genotypes.spans_of(length * min(LONGER_BLOCKS, -(-len(spans) // 2)))
    return BlockTest(groups, designs, length if genotypes.has_dosages else None), spans


def fit_in_memory(model_sets: Sequence[Sequence[NullModel]]) -> bool:
    """Whether the designs of all these scans may be held at once."""
    designs = ([models[i] for i in group] for models in model_sets for group in _sharing_groups(models))
    # An exact mixed model's phenotypes share one float32 inverse.
    inverses = [4 * int(models[0].included.sum()) ** 2 for models in model_sets if models[0].has_precision]
    return sum(map(design_bytes_of, designs)) + sum(inverses) <= DESIGN_BYTES


def joint_test(tests: Sequence[tuple["BlockTest", list[slice]]]) -> tuple["JointTest", list[slice]]:
    """One `block_test` from those of consecutive runs of variants, with the same blocks."""
    starts, joined = [0], []
    for _, spans in tests:
        joined += [slice(starts[-1] + span.start, starts[-1] + span.stop) for span in spans]
        starts.append(joined[-1].stop)
    return JointTest(starts, [task for task, _ in tests]), joined


def scan_bytes(
    n_samples: int, n_predictors: int, *, n_linear: int, n_logistic: int, n_threads: int, max_joined: int = 1
) -> int:
    """About the most that one scan holds, with its null models but without the blocks of genotypes.

    It is the `joint_test` of up to ``max_joined``.
    """
    n_models, rank = n_linear + n_logistic, n_predictors + 1
    alone = design_bytes(n_samples, rank, 1, is_weighted=True, n_tails=2)
    fewest, most = (
        design_bytes(n_samples, rank, count, is_weighted=False, n_tails=count)
        for count in (min(n_linear, MIN_SHARING), n_linear)
    )
    preparing = PREPARATION_FACTOR * max(alone, fewest, min(most, DESIGN_BYTES // 2))
    designs = min(n_models * alone, DESIGN_BYTES) + preparing
    if n_models * alone > DESIGN_BYTES:
        designs = max(designs, n_threads * preparing)
    results = (n_threads + 2) * LONGER_BLOCKS * VARIANTS_PER_BLOCK * RESULT_BYTES * n_models
    n_joined = min(max_joined, max(1, 2 * DESIGN_BYTES // (n_logistic * alone + most)))
    return n_joined * (MODEL_BYTES_PER_SAMPLE * n_samples * n_models + designs) + results


def _sharing_groups(models: Sequence[NullModel]) -> list[list[int]]:
    """The numbers of the models of each design."""
    groups: list[list[int]] = []
    for index, model in enumerate(models):
        for group in groups:
            if share_a_design(models[group[0]], model) and (
                len(group) < MIN_SHARING
                or design_bytes_of([model, *(models[other] for other in group)]) <= DESIGN_BYTES // 2
            ):
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


@frozen
class BlockTest:
    groups: list[list[int]]
    #: For each group, its design or the models from which to prepare it.
    designs: Sequence[Design | list[NullModel]]
    #: The length of a tile of dosages; None for hard calls.
    dosages_per_tile: int | None

    def __call__(self, recipe: BlockRecipe) -> np.ndarray:
        tiles = self._tiles(recipe)
        # Each model's rows lie together, as they are stored.
        shape = sum(map(len, self.groups)), len(recipe.rows), len(Field)
        statistics = np.empty(shape, np.float32).swapaxes(0, 1)
        for group, design in zip(self.groups, self.designs, strict=True):
            if not isinstance(design, Design):
                design = Design.of(design, for_dosages=self.dosages_per_tile is not None)
            refits: dict[bytes, Design] = {}
            for place, tile in tiles:
                statistics[place, group] = variant_statistics(tile, design, refits)
        return statistics

    def _tiles(self, recipe: BlockRecipe) -> list[tuple[slice, Tile]]:
        if self.dosages_per_tile is None:
            calls = recipe.read().calls
            return [(place, calls[place]) for place in calls.tiles()]
        dosages, step = recipe.read_dosages().dosages, self.dosages_per_tile
        places = [slice(start, start + step) for start in range(0, len(dosages), step)]
        return [(place, dosages[place]) for place in places]


@frozen
class JointTest:
    """Each of the ``tasks`` tests the blocks from its start on."""

    starts: list[int]
    tasks: list[BlockTest]

    def __call__(self, recipe: BlockRecipe) -> np.ndarray:
        return self.tasks[bisect.bisect(self.starts, recipe.variants.start) - 1](recipe)

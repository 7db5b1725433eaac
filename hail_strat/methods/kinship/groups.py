"""Groups in which everyone looks related to everyone, though they are no family.

Children of two populations are such a group, and so are poorly imputed samples. No two of them pass for
strangers, so no axis of unrelated samples describes them. Two things tell them from half-sibs. They are more
heterozygous than the cohort's strangers. And they break a rule that holds for the children of one parent:
where both homozygotes occur that parent is heterozygous, so each child is too with a chance of exactly 1/2.
"""

from collections.abc import Iterator

import numpy as np

from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Counts, SampleMask
from hail_strat.kernels.pairs import column_counts
from hail_strat.kernels.unrelated import relatives_of_each
from hail_strat.methods.kinship.ancestry import MIN_REFERENCE
from hail_strat.methods.kinship.king import RelatedPairs, kinship_in, sample_planes
from hail_strat.methods.kinship.unrelated import choose_relatives_to_drop

#: Fewer members say too little about a group, and more add little.
MIN_MEMBERS, MAX_MEMBERS = 6, 64
#: Members have at least this many times the heterozygosity of the median stranger.
MIN_EXCESS = 1.02
#: The typical kinship in a group. Cousins have less, and sibs more.
MIN_BASELINE, MAX_BASELINE = 0.065, 0.21
#: A pair that is further than this from the typical kinship does not describe the group.
MAX_DEVIATION = 0.045
#: A group this large must show each homozygote twice, which a wrong call or one uncle does not bring about.
LARGE_GROUP = 16
#: The `departure_from_one_parent` counts from this size, and this many standard errors.
MIN_DEPARTURE, MIN_DEPARTURE_ERRORS = 0.005, 4.0


def kinship_beyond_groups(sketch: Genotypes, measured: RelatedPairs, unrelated: np.ndarray) -> np.ndarray:
    """Each pair's kinship, less what both samples have with any member of their group."""
    baseline = np.zeros(len(measured.pairs))
    are_heterozygous = np.logical_and(*_is_heterozygous(sketch, unrelated)[measured.pairs.T])
    inside = np.flatnonzero(are_heterozygous & (measured.kinship > MIN_BASELINE))
    pairs = measured.pairs[inside]
    starts, listed = relatives_of_each(pairs, sketch.n_samples)
    partners = {s: listed[starts[s] : starts[s + 1]] for s in np.flatnonzero(np.diff(starts)).tolist()}
    if not (circles := list(_circles(partners))):
        return measured.kinship
    planes = sample_planes(sketch, np.arange(sketch.n_samples))
    of_circles = sketch.engine.scatter(circles).map(lambda circle: _members(planes, circle))
    for circle, members in zip(circles, of_circles, strict=True):
        if members is None:
            continue
        # Where the group's kinship is near the threshold, a circle holds only a part of the group.
        near = np.unique(np.concatenate([partners[sample] for sample in circle]))
        own = np.zeros(sketch.n_samples)
        own[near] = _typical_kinship(planes, near, members)
        baseline[inside] = np.fmax(baseline[inside], np.minimum(*own[pairs.T]))
    # The distance between the two, 1/2 - kinship, as a share of that between strangers of the group.
    return np.asarray((measured.kinship - baseline) / (1 - 2 * baseline))


def departure_from_one_parent(counts: Counts, n_each: int) -> tuple[float, float]:
    """The correlation in heterozygosity of two samples, where others have each homozygote ``n_each`` times.

    It is taken about 1/2, so it is 0 among the children of one parent. Also returns its standard error.
    """
    n_first, n_mixed = counts.table[:, 2].astype(float), counts.n_heterozygous.astype(float)
    n_second = counts.n_called - n_mixed - n_first
    n_ways = np.prod([(n_first - taken) * (n_second - taken) for taken in range(n_each)], axis=0)
    n_others = counts.n_called - 2.0 * n_each
    products = n_ways * ((2 * n_mixed - n_others) ** 2 - n_others)
    total = max(float(n_ways @ (n_others * (n_others - 1))), 1)
    return float(products.sum()) / total, float(np.linalg.norm(products)) / total


def _is_heterozygous(sketch: Genotypes, unrelated: np.ndarray) -> np.ndarray:
    """Flags the samples with an excess over the ``unrelated``; all, if those are too few to compare with."""
    if len(unrelated) < MIN_REFERENCE:
        return np.ones(sketch.n_samples, bool)
    mask = SampleMask.everyone(sketch.n_samples)
    n_missing, n_heterozygous = sketch.sum(
        lambda block: np.array([block.calls.count_by_sample(mask, heterozygous=on) for on in (False, True)])
    )
    rate = n_heterozygous / np.maximum(sketch.n_variants - n_missing, 1)
    return np.asarray(rate > MIN_EXCESS * np.median(rate[unrelated]))


def _circles(partners: dict[int, np.ndarray]) -> Iterator[np.ndarray]:
    """A sample with its partners, for each that has enough and is in no earlier circle. Largest first."""
    seen: set[int] = set()
    for sample in sorted(partners, key=lambda sample: -len(partners[sample])):
        if len(partners[sample]) >= MIN_MEMBERS - 1 and sample not in seen:
            circle = np.union1d(partners[sample], [sample])
            seen.update(circle.tolist())
            yield circle


def _members(planes: np.ndarray, circle: np.ndarray) -> np.ndarray | None:
    """Some of the ``circle`` who are all equally alike, unless it may be a family."""
    chosen = circle[:: -(-len(circle) // MAX_MEMBERS)]
    pairs = np.transpose(np.triu_indices(len(chosen), 1))
    kinship = np.nan_to_num(kinship_in(planes, chosen[pairs]))
    baseline = np.median(kinship)
    unusual = pairs[np.abs(kinship - baseline) > MAX_DEVIATION]
    members = np.delete(chosen, list(choose_relatives_to_drop(unusual, np.zeros(len(chosen)))))
    if len(members) < MIN_MEMBERS or not MIN_BASELINE < baseline < MAX_BASELINE:
        return None
    counts = column_counts(planes[members])
    departure, error = departure_from_one_parent(counts, 2 if len(members) >= LARGE_GROUP else 1)
    return members if departure > max(MIN_DEPARTURE, MIN_DEPARTURE_ERRORS * error) else None


def _typical_kinship(planes: np.ndarray, samples: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Of each sample with the members. The median passes over itself and its relatives."""
    pairs = np.column_stack([samples.repeat(len(members)), np.tile(members, len(samples))])
    kinship = np.nan_to_num(kinship_in(planes, pairs)).reshape(len(samples), -1)
    return np.asarray(np.minimum(np.median(kinship, axis=1), MAX_BASELINE))

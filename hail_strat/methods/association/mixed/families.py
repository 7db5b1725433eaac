"""The covariance of an environment that relatives share, as one small block for each family."""

import numpy as np

from plink_adapter.frozen import frozen

#: A larger set of connected relatives is a pedigree or a colony, not a household.
MAX_FAMILY_SIZE = 100


@frozen
class Families:
    """H: 1 on the diagonal and 4 x kinship between relatives, so 1 throughout a sibship.

    Negative eigenvalues of a block, which twins or parents bring, are set to 0. Any sum of H, K and a
    positive diagonal is therefore a covariance.
    """

    #: For each size of family, the members (n_families, size) and their blocks (n_families, size, size).
    by_size: tuple[tuple[np.ndarray, np.ndarray], ...]

    @classmethod
    def of(cls, pairs: np.ndarray, kinship: np.ndarray, n_samples: int) -> "Families":
        family = _connected_components(pairs, n_samples)
        size = np.bincount(family)[family]
        by_size = []
        for n_members in np.unique(size[(size > 1) & (size <= MAX_FAMILY_SIZE)]):
            samples = np.flatnonzero(size == n_members)
            samples = samples[np.argsort(family[samples], kind="stable")]
            place = np.zeros(n_samples, np.int64)
            place[samples] = np.arange(len(samples))
            is_here = size[pairs[:, 0]] == n_members
            block, (first, second) = (
                place[pairs[is_here, 0]] // n_members,
                place[pairs[is_here]].T % n_members,
            )
            blocks = np.tile(np.eye(n_members), (len(samples) // n_members, 1, 1))
            blocks[block, first, second] = blocks[block, second, first] = 4 * kinship[is_here]
            values, vectors = np.linalg.eigh(blocks)
            blocks = vectors * np.maximum(values, 0)[:, None] @ vectors.swapaxes(1, 2)
            by_size.append((samples.reshape(-1, n_members), blocks.astype(np.float32)))
        return cls(tuple(by_size))

    @property
    def members(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *(members.ravel() for members, _ in self.by_size)])

    def times(self, rows: np.ndarray) -> np.ndarray:
        """H times each row of (c, n_samples)."""
        product = rows.copy()
        for members, blocks in self.by_size:
            product.T[members] = blocks @ rows.T[members]
        return product

    def inverse_diagonal(self, shared: float, own: float, is_present: np.ndarray) -> np.ndarray:
        """That of the inverse of ``shared`` H + ``own`` I over the flagged samples alone."""
        diagonal = np.full(len(is_present), 1 / (shared + own))
        for members, blocks in self.by_size:
            both = is_present[members][:, :, None] & is_present[members][:, None, :]
            inverses = np.linalg.inv(shared * blocks * both + own * np.eye(members.shape[1]))
            diagonal[members] = np.diagonal(inverses, axis1=1, axis2=2)
        return diagonal[is_present]

    def entries(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and values of H - I, among these ``samples`` (sorted) and numbered as they."""
        places, values = [np.empty((2, 0), np.int64)], [np.empty(0, np.float32)]
        for members, blocks in self.by_size:
            place = np.where(np.isin(members, samples), np.searchsorted(samples, members), -1)
            both = np.array(np.broadcast_arrays(place[:, :, None], place[:, None, :]))
            are_present = (both >= 0).all(axis=0)
            places.append(both[:, are_present])
            values.append((blocks - np.eye(members.shape[1], dtype=np.float32))[are_present])
        rows, columns = np.hstack(places)
        return rows, columns, np.concatenate(values)


def _connected_components(pairs: np.ndarray, n_samples: int) -> np.ndarray:
    """For each sample, the first sample of its family."""
    label = np.arange(n_samples)
    while (label[pairs[:, 0]] != label[pairs[:, 1]]).any():
        np.minimum.at(label, pairs, label[pairs[:, ::-1]])
        label = label[label]
    return label

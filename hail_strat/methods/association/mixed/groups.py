"""The variants that the mixed model is asked about, and its answer."""

from typing import NamedTuple

from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.null_model import NullModel


class VariantGroup(NamedTuple):
    """Variants that are tested under one kinship, such as a chromosome's."""

    genotypes: Genotypes
    #: The segment that the kinship goes without; None keeps it whole.
    left_out: int | None


class GroupModels(NamedTuple):
    """The models with which to scan the group of this number, by the number of their phenotype."""

    group: int
    models: dict[int, NullModel]

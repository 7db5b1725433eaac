"""Relatives, without an N x N matrix.

Every pair is screened on a sketch of common variants (`screen`). The few candidates are measured on all
variants (`king`), and are relatives if neither chance (`chance`) nor ancestry (`ancestry`, `groups`) explains
them. Imputed duplicates are told by their dosages (`copies`).
"""

from hail_strat.methods.kinship.chance import Extent, why_meaningless
from hail_strat.methods.kinship.copies import DOSAGE_VARIANTS
from hail_strat.methods.kinship.king import DUPLICATE_KINSHIP, RelatedPairs, measure_kinship
from hail_strat.methods.kinship.screen import sketch_variants
from hail_strat.methods.kinship.search import RelativeSearch
from hail_strat.methods.kinship.unrelated import choose_relatives_to_drop

__all__ = [
    "DOSAGE_VARIANTS",
    "DUPLICATE_KINSHIP",
    "Extent",
    "RelatedPairs",
    "RelativeSearch",
    "choose_relatives_to_drop",
    "measure_kinship",
    "sketch_variants",
    "why_meaningless",
]

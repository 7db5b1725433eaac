"""Results as Hail Tables, annotations and a BlockMatrix."""

from hail_strat.output.views.hail.annotations import annotate, residualize
from hail_strat.output.views.hail.block_matrix import gram, gram_bytes
from hail_strat.output.views.hail.reference import genome_build
from hail_strat.output.views.hail.tables import ancestry, assoc, samples

__all__ = ["ancestry", "annotate", "assoc", "genome_build", "gram", "gram_bytes", "residualize", "samples"]

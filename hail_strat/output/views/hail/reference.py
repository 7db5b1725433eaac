"""The reference genome of a MatrixTable."""

import re

from hail_strat.inputs.hail.matrix_table import MatrixTableSource


def genome_build(source: MatrixTableSource) -> str | None:
    """From the type's text, since a result that was pickled may have no session. None for a plain struct."""
    found = re.fullmatch(r"locus<`?(.+?)`?>", source.key_types["locus"])
    return found[1] if found else None

"""The one place that asks what kind of data a user gave."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from hail_strat.data.settings import Settings
from hail_strat.inputs.arrays import open_array
from hail_strat.inputs.files import open_files
from hail_strat.inputs.formats import GenotypeFiles
from hail_strat.inputs.hail import is_hail_object
from hail_strat.inputs.interface import Input
from plink_adapter.errors import InputError


def open_input(data: Any, settings: Settings) -> AbstractContextManager[Input]:
    """``data`` is a MatrixTable, an array, or genotype files. Temporary data goes on leaving."""
    if not isinstance(data, np.ndarray | GenotypeFiles) and not is_hail_object(data):
        data = GenotypeFiles.of(data)
    is_vcf = isinstance(data, GenotypeFiles) and data.format == "vcf"
    if settings.output.genome_build is not None and not (settings.output.ssf or is_vcf):
        raise InputError("--genome-build has no effect without --ssf or a VCF. Leave it out.")
    if isinstance(data, GenotypeFiles):
        return open_files(data, settings)
    if isinstance(data, np.ndarray):
        return open_array(data, settings)
    from hail_strat.inputs.hail.matrix_table import open_matrix_table

    return open_matrix_table(data, settings)


def count_samples(data: Any) -> int | None:
    """Those of a MatrixTable, which tells them without the export that opening it takes."""
    return int(data.count_cols()) if is_hail_object(data) else None

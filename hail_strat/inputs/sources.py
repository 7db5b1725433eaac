"""The one place that asks what kind of data a user gave."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from hail_strat.data.settings import Settings
from hail_strat.inputs.arrays import open_array
from hail_strat.inputs.files import open_files
from hail_strat.inputs.formats import GenotypeFiles
from hail_strat.inputs.interface import Input


def open_input(data: Any, settings: Settings) -> AbstractContextManager[Input]:
    """``data`` is a MatrixTable, an array, or genotype files. Temporary data goes on leaving."""
    # By its module's name, since Hail may not be installed.
    if type(data).__module__.partition(".")[0] == "hail":
        from hail_strat.inputs.hail.matrix_table import open_matrix_table

        return open_matrix_table(data, settings)
    if isinstance(data, np.ndarray):
        return open_array(data, settings)
    return open_files(data if isinstance(data, GenotypeFiles) else GenotypeFiles.of(data), settings)
